/*
 * Each lane cuts each ring at a dateline: one switch that its routes do not pass through. A
 * shortest route cannot pass through two opposite switches, so two lanes serve a dimension, and
 * each bit of a lane's number says where the dateline of one dimension is.
 */
#include "dor.h"

#include "routing/parallel.h"

struct job {
	const struct grid *grid;
	const struct network *net;
	const struct distances *distances;
	uint8_t *const *tables;
};

/* No route passes through a switch of a ring of three. */
static bool needs_bit(const struct grid *grid, unsigned dimension)
{
	return grid->wraps[dimension] && grid->sizes[dimension] > 3;
}

unsigned dor_lanes_needed(const struct grid *grid)
{
	unsigned lanes = 1;

	for (unsigned d = 0; d < grid->dimensions; d++)
		lanes <<= needs_bit(grid, d);
	return lanes;
}

/* Opposite switches of a ring use the same half of it both ways; their neighbours the other. */
static bool goes_backward(const struct grid *grid, unsigned dimension, int32_t from, int32_t to)
{
	int32_t size = grid->sizes[dimension], ahead = to - from + (to < from ? size : 0);

	if (!grid->wraps[dimension])
		return to < from;
	if (2 * ahead != size)
		return 2 * ahead > size;
	return (to < from) != MIN(from, to) % 2;
}

/* Parallel cables, which follow one another in the list of links. */
struct bundle {
	const struct link *first;
	unsigned count;
};

static struct bundle best_bundle(const struct job *job, uint32_t sw, uint32_t target)
{
	const struct grid *grid = job->grid;
	struct bundle best = { 0 };
	unsigned least = UINT_MAX;

	for_each_link (link, job->net, sw) {
		if (!leads_closer(job->distances, sw, link, target))
			continue;

		unsigned heading = grid->headings[link - job->net->links], d = heading / 2;
		int32_t from = grid->places[sw][d], to = grid->places[target][d];
		unsigned rank = (from == to ? 2 * GRID_DIMENSIONS_MAX : 0) +
				(heading ^ goes_backward(grid, d, from, to));

		if (rank < least) {
			least = rank;
			best = (struct bundle){ link };
		}
		best.count += rank == least;
	}
	return best;
}

static uint8_t lightest_port(struct bundle bundle, const uint32_t *load)
{
	const struct link *cables[PORT_LIMIT];

	if (bundle.count == 1)
		return bundle.first->port;
	for (unsigned i = 0; i < bundle.count; i++)
		cables[i] = bundle.first + i;
	return least_loaded(cables, bundle.count, load, 0)->port;
}

static void fill_row(void *context, uint32_t sw)
{
	const struct job *job = context;
	const struct graph *graph = job->net->graph;
	g_autofree struct bundle *bundles = g_new0(struct bundle, job->net->size); /* by target */
	uint32_t load[PORT_LIMIT] = { 0 };

	for (uint32_t target = 0; target < job->net->size; target++)
		bundles[target] = best_bundle(job, sw, target);
	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++) {
		if (end->sw == GRAPH_NONE)
			continue;

		uint8_t port = bundles[end->sw].count ? lightest_port(bundles[end->sw], load) :
							end->sw_port;

		job->tables[sw][end->lid] = port;
		load[port] += end_carries_data(end);
	}
}

void dor_fill(const struct grid *grid, const struct network *net, const struct distances *distances,
	      uint8_t *const *tables)
{
	struct job job = { grid, net, distances, tables };

	parallel_for(net->size, 16UL * net->graph->end_count, fill_row, &job);
}

static uint64_t order_key(const struct grid *grid, unsigned lane, uint32_t sw, unsigned heading)
{
	unsigned d = heading / 2, bit = 0, round = lane / dor_lanes_needed(grid);

	for (unsigned before = 0; before < d; before++)
		bit += needs_bit(grid, before);

	int32_t size = grid->sizes[d],
		opening = needs_bit(grid, d) && lane >> bit & 1 ? size / 2 : 0;
	int32_t place = (grid->places[sw][d] - opening + size) % size;
	/* Spare lanes take the dimensions in other orders, which suits the detours. */
	uint64_t turn = (d + round / 2) % grid->dimensions;

	return (round % 2 ? grid->dimensions - turn : turn) << 32 |
	       (heading % 2 ? (size - place) % size : place);
}

void dor_order_lanes(const struct grid *grid, struct cdg *cdg)
{
	const struct network *net = cdg->net;
	g_autofree uint64_t *keys = g_new0(uint64_t, net->link_count);

	for (unsigned lane = 0; lane < cdg->lanes; lane++) {
		for (uint32_t l = 0; l < net->link_count; l++)
			keys[l] = order_key(grid, lane, net->links[net->links[l].back].peer,
					    grid->headings[l]);
		cdg_order_by(cdg, lane, keys);
	}
}

bool *dor_spanning_tree(const struct grid *grid, const struct network *net)
{
	bool *preferred = g_new0(bool, net->graph->port_count);

	for (uint32_t sw = 0; sw < net->size; sw++) {
		int last = (int)grid->dimensions - 1;

		while (last >= 0 && !grid->places[sw][last])
			last--;
		for_each_link (link, net, sw)
			if (grid->headings[link - net->links] == 2 * last + 1)
				preferred[net->graph->switches[sw].first_port + link->port] = true;
	}
	return preferred;
}
