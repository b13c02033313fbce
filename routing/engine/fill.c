/* Fills each switch's table by itself, so the switches can be shared among threads. */
#include "fill.h"

#include "routing/parallel.h"
#include "solution.h"
#include "stripes.h"

enum { TURN_SLACK = 4 }; /* clearly lighter: by more than one part in this many */

struct destination {
	uint32_t sw;
	uint16_t lid;
};

struct job {
	const struct net *net;
	const struct reach *reach;
	const struct planes *planes;
	uint8_t **tables;
	const struct stripe *stripes;
	struct destination *hosts, *others;
	uint32_t other_count;
	uint32_t *unsettled; /* by switch */
};

/* One switch's table in the making. */
struct row {
	const struct job *job;
	uint32_t sw;
	uint8_t *table;
	/* By target: the links that lead closer, how many of those are whole ways, and one of them.
	 */
	uint8_t *counts, *whole_ways, *any_ports;
	uint32_t load[PORT_LIMIT]; /* hosts by port */
	struct exit {
		const uint16_t *keys; /* the peer's; NULL if this way is missing */
		uint16_t mask;
		uint8_t port;
		float share; /* of its hosts that it can carry, if slower than its way */
	} exits[PORT_LIMIT]; /* by way */
	unsigned way_count;
};

/* Whether a link is one of its switch's ways up, at the full rate of that way. */
static bool is_whole_way(const struct row *row, const struct link *link)
{
	const struct planes *planes = row->job->planes;

	return planes && row->exits[planes->way_of_link[link - row->job->net->links]].share >= 1;
}

static void count_choices(struct row *row)
{
	const struct net *net = row->job->net;
	const struct reach *reach = row->job->reach;
	const uint16_t *restrict keys = reach_row(reach, row->sw);
	uint8_t *restrict counts = row->counts, *restrict whole_ways = row->whole_ways;
	uint8_t *restrict any_ports = row->any_ports;
	uint32_t degree = net_degree(net, row->sw), salt = switch_salt(net, row->sw);
	size_t size = net->size;

	for (uint32_t i = 0; i < degree; i++) {
		const struct link *link =
			&net->links[net->first_link[row->sw] + (salt + i) % degree];
		const uint16_t *restrict peer_keys = reach_row(reach, link->peer);
		uint16_t mask = reach_mask(reach, row->sw, link->peer);
		uint8_t port = link->port, whole = is_whole_way(row, link);

		for (size_t target = 0; target < size; target++) {
			uint8_t leads = -reach_keys_step(keys[target], peer_keys[target], mask);

			counts[target] -= leads;
			whole_ways[target] += whole & leads;
			any_ports[target] = (port & leads) | (any_ports[target] & ~leads);
		}
	}
}

/* A stripe that belongs to another plane is read as the way of the same number in this one. */
static void list_exits(struct row *row)
{
	const struct job *job = row->job;
	const struct plane *plane = &job->planes->list[job->planes->of_switch[row->sw]];

	row->way_count = plane->way_count;
	for_each_link (link, job->net, row->sw) {
		unsigned way = job->planes->way_of_link[link - job->net->links];

		for (unsigned i = way; i < NO_WAY; i += plane->way_count)
			row->exits[i] = (struct exit){
				.keys = reach_row(job->reach, link->peer),
				.mask = reach_mask(job->reach, row->sw, link->peer),
				.port = link->port,
				.share = plane->ways[way].cost / link->cost,
			};
	}
}

static uint8_t port_down(const struct row *row, uint32_t host)
{
	const struct job *job = row->job;
	const struct net *net = job->net;
	uint32_t target = job->hosts[host].sw;
	unsigned below = job->planes->levels[net_link(net, row->sw, row->any_ports[target])->peer];

	if (below >= job->planes->levels[row->sw])
		return NO_ROUTE;

	const struct link *choices[PORT_LIMIT];
	const struct stripe *stripe = &job->stripes[(size_t)below * net->host_count + host];
	unsigned count = reach_choices(job->reach, net, row->sw, target, choices), first = 0;
	bool several = choices[0]->peer != choices[count - 1]->peer;

	/* Where several switches lead down to the host, its stripe names one. */
	while (several && first < count && (int32_t)choices[first]->peer != stripe->sw)
		first++;

	unsigned at = first + stripe->cable;

	return at < count && choices[at]->peer == choices[first]->peer ? choices[at]->port :
									 NO_ROUTE;
}

/* For a host with several choices, where some way is missing, slow or of no use; or NO_ROUTE. */
static uint8_t port_of_stripe(const struct row *row, uint32_t host, const struct exit *exit)
{
	/* A number that is scattered evenly over the hosts picks those that a slow link carries. */
	enum { SCATTER_STEP = 89, SCATTER_RANGE = 251 };
	uint32_t target = row->job->hosts[host].sw;

	if (!exit->keys || !reach_keys_step(reach_row(row->job->reach, row->sw)[target],
					    exit->keys[target], exit->mask))
		return port_down(row, host);
	return (float)(host * SCATTER_STEP % SCATTER_RANGE) < exit->share * SCATTER_RANGE ?
		       exit->port :
		       NO_ROUTE;
}

/* Returns how many hosts are left without an entry, and lists them. */
static uint32_t follow_stripes(const struct row *row, uint32_t *restrict left)
{
	const struct job *job = row->job;
	const struct destination *hosts = job->hosts;
	const uint8_t *counts = row->counts, *whole_ways = row->whole_ways,
		      *any_ports = row->any_ports;
	uint8_t *table = row->table;
	uint32_t count = 0, host_count = job->net->host_count, way_count = row->way_count;
	const struct stripe *stripes =
		job->planes ? job->stripes + (size_t)job->planes->levels[row->sw] * host_count :
			      NULL;

	for (uint32_t host = 0; host < host_count; host++) {
		struct destination to = hosts[host];
		uint8_t port = counts[to.sw] > 1 ? NO_ROUTE : any_ports[to.sw];

		if (port == NO_ROUTE && stripes) {
			const struct exit *exit = &row->exits[stripes[host].way];

			port = G_LIKELY(exit->keys && whole_ways[to.sw] == way_count) ?
				       exit->port :
				       port_of_stripe(row, host, exit);
		}
		table[to.lid] = port;
		if (G_UNLIKELY(port == NO_ROUTE))
			left[count++] = host;
	}
	return count;
}

const struct link *least_loaded(const struct link *const *choices, unsigned count,
				const uint32_t *load, unsigned start)
{
	const struct link *best = NULL;
	float least = G_MAXFLOAT;

	g_assert(count);
	for (unsigned i = 0, at = start % count; i < count; i++, at = at + 1 < count ? at + 1 : 0) {
		float weight = (float)(load[choices[at]->port] + 1) * choices[at]->cost;

		if (weight < least) {
			least = weight;
			best = choices[at];
		}
	}
	return best;
}

/*
 * Switches of one level have much the same loads, and would all pick the same link for a host and
 * crowd the way down. So each takes the links in a turn of its own, unless one is clearly lighter.
 */
static const struct link *next_in_turn(const struct row *row, const struct link *const *choices,
				       unsigned count, unsigned turn)
{
	const struct link *lightest = least_loaded(choices, count, row->load, turn);
	const struct link *next = choices[turn % count];
	uint32_t least = row->load[lightest->port];

	return row->job->planes && next->cost == lightest->cost &&
			       row->load[next->port] <= least + least / TURN_SLACK ?
		       next :
		       lightest;
}

static void share_out(struct row *row, const uint32_t *hosts, uint32_t count)
{
	const struct job *job = row->job;
	const struct link *choices[PORT_LIMIT];
	unsigned choice_count = 0, salt = switch_salt(job->net, row->sw);

	for (uint32_t host = 0; host < job->net->host_count; host++)
		row->load[row->table[job->hosts[host].lid]]++;
	for (uint32_t i = 0; i < count; i++) {
		struct destination to = job->hosts[hosts[i]];

		if (!i || to.sw != job->hosts[hosts[i - 1]].sw)
			choice_count = reach_choices(job->reach, job->net, row->sw, to.sw, choices);

		uint8_t port = next_in_turn(row, choices, choice_count, salt + i)->port;

		row->table[to.lid] = port;
		row->load[port]++;
	}
}

static void fill_row(void *context, uint32_t sw)
{
	const struct job *job = context;
	const struct graph *graph = job->net->graph;
	size_t size = job->net->size;
	g_autofree uint8_t *scratch = g_malloc0(3 * size);
	g_autofree uint32_t *left = g_new(uint32_t, job->net->host_count + 1);
	uint8_t *table = job->tables[sw] = shared_table_new(graph, NULL, 0);
	struct row row = { job, sw, table, scratch, scratch + size, scratch + 2 * size };

	if (job->planes)
		list_exits(&row);
	count_choices(&row);
	job->unsettled[sw] = follow_stripes(&row, left);
	if (job->unsettled[sw])
		share_out(&row, left, job->unsettled[sw]);
	for (uint32_t i = 0; i < job->other_count; i++)
		row.table[job->others[i].lid] = row.any_ports[job->others[i].sw];
	for (unsigned p = 0; p <= graph->switches[sw].port_count; p++)
		if (graph_port(graph, sw, p)->end != GRAPH_NONE)
			row.table[graph->ends[graph_port(graph, sw, p)->end].lid] = p;
}

uint64_t fill_tables(const struct net *net, const struct reach *reach, const struct planes *planes,
		     uint8_t **tables)
{
	const struct graph *graph = net->graph;
	g_autofree struct stripe *stripes = planes ? stripes_new(net, reach, planes) : NULL;
	g_autofree struct destination *all = g_new(struct destination, graph->end_count + 1);
	g_autofree uint32_t *unsettled = g_new0(uint32_t, net->size);
	struct job job = { net, reach, planes, tables, stripes, all, all + net->host_count };
	uint64_t sum = 0;

	job.unsettled = unsettled;
	for (uint32_t host = 0; host < net->host_count; host++)
		job.hosts[host] =
			(struct destination){ net->hosts[host]->sw, net->hosts[host]->lid };
	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (!end_carries_data(end) && end->sw != GRAPH_NONE)
			job.others[job.other_count++] = (struct destination){ end->sw, end->lid };
	parallel_for_switches(graph, 4UL * graph->end_count, fill_row, &job);
	for (uint32_t sw = 0; sw < net->size; sw++)
		sum += unsettled[sw];
	return sum;
}

/* Different neighbours come before parallel cables, and a tree's ways in one order everywhere. */
static unsigned turn_of(const struct job *job, uint32_t sw, const struct link *link)
{
	unsigned way = job->planes ? job->planes->way_of_link[link - job->net->links] : NO_WAY;
	unsigned cable = 0;

	while (way == NO_WAY && net_is_parallel(job->net, sw, link - cable))
		cable++;
	return way + cable;
}

static unsigned list_in_turn(const struct job *job, uint32_t sw, uint32_t target, uint8_t *ports)
{
	const struct link *choices[PORT_LIMIT];
	unsigned turns[PORT_LIMIT];
	unsigned count = reach_choices(job->reach, job->net, sw, target, choices);

	for (unsigned i = 0; i < count; i++) {
		unsigned turn = turn_of(job, sw, choices[i]), at = i;

		for (; at && turns[at - 1] > turn; at--) {
			turns[at] = turns[at - 1];
			ports[at] = ports[at - 1];
		}
		turns[at] = turn;
		ports[at] = choices[i]->port;
	}
	return count;
}

static void fill_further_row(void *context, uint32_t sw)
{
	const struct job *job = context;
	const struct graph *graph = job->net->graph;
	bool upper = job->planes && job->planes->levels[sw];
	uint8_t ports[PORT_LIMIT] = { 0 };
	unsigned count = 0;
	int32_t target = GRAPH_NONE;

	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++) {
		uint8_t *entries = job->tables[sw] + end->lid;
		unsigned base = 0;

		if (!end->lmc || end->sw == GRAPH_NONE)
			continue;
		if (end->sw != target) {
			target = end->sw;
			count = list_in_turn(job, sw, target, ports);
		}
		while (base < count && ports[base] != entries[0])
			base++;
		/* LIDs that meet again after a full round at the leaf part ways above it. */
		for (unsigned i = 1; i < 1U << end->lmc; i++)
			entries[i] = count ? ports[(base + i + (upper ? i / count : 0)) % count] :
					     entries[0];
	}
}

void fill_further_lids(const struct net *net, const struct reach *reach,
		       const struct planes *planes, uint8_t **tables)
{
	const struct graph *graph = net->graph;
	struct job job = { net, reach, planes, tables };
	bool any = false;

	for (uint32_t e = 0; e < graph->end_count; e++)
		any |= graph->ends[e].lmc > 0;
	if (any)
		parallel_for(net->size, 4UL * graph->top_lid, fill_further_row, &job);
}
