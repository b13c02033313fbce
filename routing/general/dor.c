/*
 * Each lane cuts each ring at a dateline: one switch that its routes do not pass through. A
 * shortest route cannot pass through two opposite switches, so two lanes serve a dimension.
 *
 * The spanning tree is a comb around the centre of the grid, whose teeth end at lane 0's datelines.
 * Its way inward takes the dimensions in reverse, so the order puts the links that lead into the
 * central plane of a dimension before that plane's, and those that lead out of it after them.
 */
#include "dor.h"

/* No route passes through a switch of a ring of three. */
static bool needs_dateline(const struct grid *grid, unsigned dimension)
{
	return grid->wraps[dimension] && grid->sizes[dimension] > 3;
}

unsigned dor_lanes_needed(const struct grid *grid)
{
	unsigned lanes = 1;

	for (unsigned d = 0; d < grid->dimensions; d++)
		lanes <<= needs_dateline(grid, d);
	return lanes;
}

/*
 * With enough lanes, each bit of a lane's number picks one of two datelines in one dimension.
 * With fewer, the lanes' datelines are spaced round each ring. The comb passes through all but the
 * two ends of a tooth.
 */
static int32_t dateline(const struct dor *dor, unsigned lane, unsigned dimension)
{
	int32_t size = dor->grid->sizes[dimension];
	unsigned bit = 0;

	if (!needs_dateline(dor->grid, dimension))
		return 0;
	if (!dor->escapes && dor->lanes < dor_lanes_needed(dor->grid))
		return size * (int32_t)lane / (int32_t)dor->lanes;
	for (unsigned before = 0; before < dimension; before++)
		bit += needs_dateline(dor->grid, before);
	if (!(lane >> bit & 1))
		return 0;
	return dor->escapes ? size - 1 : size / 2;
}

/* The last dimension in which a switch is off the centre, or -1. */
static int last_off_centre(const struct grid *grid, uint32_t sw)
{
	int last = (int)grid->dimensions - 1;

	while (last >= 0 && grid->places[sw][last] == grid->sizes[last] / 2)
		last--;
	return last;
}

/* The place at which the cables along a heading end, or -1 if they make a whole ring. */
static int32_t last_place(const struct grid *grid, const struct network *net, uint32_t sw,
			  unsigned heading)
{
	for (int32_t steps = 0; steps < grid->sizes[heading / 2]; steps++) {
		uint32_t from = sw;

		for_each_link (link, net, from)
			if (grid->headings[link - net->links] == heading)
				sw = link->peer;
		if (sw == from)
			return grid->places[sw][heading / 2];
	}
	return -1;
}

static uint64_t steps_between(const struct grid *grid, unsigned heading, int32_t from, int32_t to)
{
	int32_t size = grid->sizes[heading / 2];

	return ((heading % 2 ? from - to : to - from) + size) % size;
}

/* Links are counted from `start`, the far end of their line. A whole ring has its dateline. */
static uint64_t order_key(const struct dor *dor, unsigned lane, uint32_t sw, unsigned heading,
			  int32_t start)
{
	const struct grid *grid = dor->grid;
	int d = (int)heading / 2, plane = MAX(last_off_centre(grid, sw), d);

	start = start < 0 ? dateline(dor, lane, d) : start;

	uint64_t steps = steps_between(grid, heading, start, grid->places[sw][d]);
	bool outward =
		plane == d && steps >= steps_between(grid, heading, start, grid->sizes[d] / 2);
	uint64_t phase = outward ? GRID_DIMENSIONS_MAX + 1 : GRID_DIMENSIONS_MAX - plane;

	return phase << 48 | (uint64_t)d << 32 | steps;
}

static bool reaches_centre(const struct grid *grid, const struct network *net, uint32_t sw,
			   unsigned heading)
{
	int32_t from = grid->places[sw][heading / 2], last = last_place(grid, net, sw, heading);

	return last < 0 || steps_between(grid, heading, from, last) >=
				   steps_between(grid, heading, from, grid->sizes[heading / 2] / 2);
}

/* A tooth that is broken goes on from the other side of its ring. */
static bool *find_comb(const struct grid *grid, const struct network *net)
{
	bool *preferred = g_new0(bool, net->graph->port_count);

	for (uint32_t sw = 0; sw < net->size; sw++) {
		int d = last_off_centre(grid, sw);

		if (d < 0)
			continue;

		unsigned heading = 2 * d + (grid->places[sw][d] > grid->sizes[d] / 2);

		heading ^= !reaches_centre(grid, net, sw, heading) &&
			   reaches_centre(grid, net, sw, heading ^ 1);
		for_each_link (link, net, sw)
			if (grid->headings[link - net->links] == heading)
				preferred[net->graph->switches[sw].first_port + link->port] = true;
	}
	return preferred;
}

bool *dor_order(const struct dor *dor, struct cdg *cdg)
{
	const struct network *net = cdg->net;
	g_autofree uint64_t *keys = g_new0(uint64_t, (size_t)net->link_count * cdg->lanes);

	for (uint32_t l = 0; l < net->link_count; l++) {
		uint32_t sw = net->links[net->links[l].back].peer;
		unsigned heading = dor->grid->headings[l];
		int32_t start = last_place(dor->grid, net, sw, heading ^ 1);

		for (size_t lane = 0; lane < cdg->lanes; lane++)
			keys[lane * net->link_count + l] = order_key(dor, lane, sw, heading, start);
	}
	for (size_t lane = 0; lane < cdg->lanes; lane++)
		cdg_order_by(cdg, lane, keys + lane * net->link_count);
	return find_comb(dor->grid, net);
}

/* Opposite switches of a ring use the same half of it both ways; their neighbours the other. */
static bool wraps_round(const struct grid *grid, unsigned dimension, int32_t from, int32_t to)
{
	int32_t twice = 2 * abs(to - from), size = grid->sizes[dimension];

	return grid->wraps[dimension] && (twice == size ? MIN(from, to) % 2 : twice > size);
}

int dor_heading(const struct grid *grid, uint32_t sw, uint32_t target)
{
	for (unsigned d = 0; d < grid->dimensions; d++) {
		int32_t from = grid->places[sw][d], to = grid->places[target][d];

		if (from != to)
			return 2 * (int)d + ((to < from) != wraps_round(grid, d, from, to));
	}
	return -1;
}

static bool meets_dateline(const struct dor *dor, unsigned lane, unsigned dimension, uint32_t a,
			   uint32_t b)
{
	int32_t from = dor->grid->places[a][dimension], to = dor->grid->places[b][dimension];
	int32_t place = dateline(dor, lane, dimension);

	return place != from && place != to &&
	       ((place < from) != (place < to)) != wraps_round(dor->grid, dimension, from, to);
}

unsigned dor_lane(const struct dor *dor, uint32_t a, uint32_t b)
{
	const struct grid *grid = dor->grid;
	unsigned best = 0, fewest = UINT_MAX;

	for (unsigned i = 0; fewest && i < dor->lanes; i++) {
		unsigned lane = dor->escapes ? (a + b + i) % dor->lanes : i, count = 0;

		for (unsigned d = 0; d < grid->dimensions; d++)
			count += meets_dateline(dor, lane, d, a, b);
		if (count < fewest) {
			fewest = count;
			best = lane;
		}
	}
	return best;
}
