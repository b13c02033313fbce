/* Fills each switch's table by itself, so the switches can be shared among threads. */
#include "fill.h"

#include "common/solution.h"
#include "dmodk.h"
#include "routing/parallel.h"

enum { ROUND_ROBIN_SLACK = 4 }; /* clearly lighter: by more than one part in this many */

struct destination {
	uint32_t sw;
	uint16_t lid;
};

struct job {
	const struct network *net;
	const struct distances *distances;
	const struct spine_groups *groups;
	uint8_t **tables;
	const struct dmodk_step *steps;
	struct destination *hosts, *others;
	uint32_t other_count;
	uint32_t *left_over; /* by switch */
};

/* One switch's table in the making. */
struct row {
	const struct job *job;
	uint32_t sw;
	uint8_t *table;
	/*
	 * By target switch: how many links lead closer, how many of those are uplinks at full rate,
	 * and the port of one of them.
	 */
	uint8_t *counts, *full_uplinks, *any_ports;
	uint32_t load[PORT_LIMIT]; /* hosts by port */
	struct exit {
		const uint16_t *keys; /* the peer's; NULL if this cable is missing */
		uint16_t mask;
		uint8_t port;
		float share; /* of its hosts that it can carry: below 1 on a slow cable */
	} exits[PORT_LIMIT]; /* by uplink */
	unsigned uplink_count;
};

/*
 * Whether a link is an uplink, and as fast as the same uplink of the other switches in the group.
 */
static bool is_full_rate_uplink(const struct row *row, const struct link *link)
{
	const struct spine_groups *groups = row->job->groups;

	return groups && row->exits[groups->uplink_of_link[link - row->job->net->links]].share >= 1;
}

static void count_choices(struct row *row)
{
	const struct network *net = row->job->net;
	const struct distances *distances = row->job->distances;
	const uint16_t *restrict keys = distance_row(distances, row->sw);
	uint8_t *restrict counts = row->counts, *restrict full_uplinks = row->full_uplinks;
	uint8_t *restrict any_ports = row->any_ports;
	uint32_t degree = network_degree(net, row->sw), salt = switch_salt(net, row->sw);
	size_t size = net->size;

	for (uint32_t i = 0; i < degree; i++) {
		const struct link *link =
			&net->links[net->first_link[row->sw] + (salt + i) % degree];
		const uint16_t *restrict peer_keys = distance_row(distances, link->peer);
		uint16_t mask = distance_mask(distances, row->sw, link->peer);
		uint8_t port = link->port, full = is_full_rate_uplink(row, link);

		for (size_t target = 0; target < size; target++) {
			uint8_t leads = -keys_lead_closer(keys[target], peer_keys[target], mask);

			counts[target] -= leads;
			full_uplinks[target] += full & leads;
			any_ports[target] = (port & leads) | (any_ports[target] & ~leads);
		}
	}
}

/*
 * A host's uplink number may come from another spine group, with more uplinks than this switch's.
 * So `exits` is filled for every number, modulo the uplinks here.
 */
static void list_exits(struct row *row)
{
	const struct job *job = row->job;
	const struct spine_group *group = &job->groups->list[job->groups->of_switch[row->sw]];

	row->uplink_count = group->uplink_count;
	for_each_link (link, job->net, row->sw) {
		unsigned uplink = job->groups->uplink_of_link[link - job->net->links];

		for (unsigned i = uplink; i < NO_UPLINK; i += group->uplink_count)
			row->exits[i] = (struct exit){
				.keys = distance_row(job->distances, link->peer),
				.mask = distance_mask(job->distances, row->sw, link->peer),
				.port = link->port,
				.share = group->uplinks[uplink].cost / link->cost,
			};
	}
}

static uint8_t port_down(const struct row *row, uint32_t host)
{
	const struct job *job = row->job;
	const struct network *net = job->net;
	uint32_t target = job->hosts[host].sw;
	unsigned below =
		job->groups->levels[network_link(net, row->sw, row->any_ports[target])->peer];

	if (below >= job->groups->levels[row->sw])
		return NO_ROUTE;

	const struct link *choices[PORT_LIMIT];
	const struct dmodk_step *step = &job->steps[(size_t)below * net->host_count + host];
	unsigned count = list_next_hops(job->distances, net, row->sw, target, choices), first = 0;
	bool several = choices[0]->peer != choices[count - 1]->peer;

	/* Where several switches lead down to the host, take the one that it climbs from. */
	while (several && first < count && (int32_t)choices[first]->peer != step->sw)
		first++;

	unsigned at = first + step->cable;

	return at < count && choices[at]->peer == choices[first]->peer ? choices[at]->port :
									 NO_ROUTE;
}

/*
 * The port for a host whose D-mod-K uplink may be missing, slow, or not lead closer; or NO_ROUTE.
 */
static uint8_t port_of_step(const struct row *row, uint32_t host, const struct exit *exit)
{
	/* A slow link keeps a share of its hosts, picked by a hash that scatters them evenly. */
	enum { SCATTER_STEP = 89, SCATTER_RANGE = 251 };
	uint32_t target = row->job->hosts[host].sw;

	if (!exit->keys || !keys_lead_closer(distance_row(row->job->distances, row->sw)[target],
					     exit->keys[target], exit->mask))
		return port_down(row, host);
	return (float)(host * SCATTER_STEP % SCATTER_RANGE) < exit->share * SCATTER_RANGE ?
		       exit->port :
		       NO_ROUTE;
}

/* Returns how many hosts are left without an entry, and lists them. */
static uint32_t follow_dmodk(const struct row *row, uint32_t *restrict left)
{
	const struct job *job = row->job;
	const struct destination *hosts = job->hosts;
	const uint8_t *counts = row->counts, *full_uplinks = row->full_uplinks,
		      *any_ports = row->any_ports;
	uint8_t *table = row->table;
	uint32_t count = 0, host_count = job->net->host_count, uplink_count = row->uplink_count;
	const struct dmodk_step *steps =
		job->groups ? job->steps + (size_t)job->groups->levels[row->sw] * host_count : NULL;

	for (uint32_t host = 0; host < host_count; host++) {
		struct destination to = hosts[host];
		uint8_t port = counts[to.sw] > 1 ? NO_ROUTE : any_ports[to.sw];

		if (port == NO_ROUTE && steps) {
			const struct exit *exit = &row->exits[steps[host].uplink];

			port = G_LIKELY(exit->keys && full_uplinks[to.sw] == uplink_count) ?
				       exit->port :
				       port_of_step(row, host, exit);
		}
		table[to.lid] = port;
		if (G_UNLIKELY(port == NO_ROUTE))
			left[count++] = host;
	}
	return count;
}

/*
 * Switches of one level have much the same loads, so they would all pick the same uplink for a host
 * and overload the cable down to it. Each therefore goes round robin from a start of its own,
 * unless one link is clearly lighter.
 */
static const struct link *round_robin(const struct row *row, const struct link *const *choices,
				      unsigned count, unsigned start)
{
	const struct link *lightest = least_loaded(choices, count, row->load, start);
	const struct link *next = choices[start % count];
	uint32_t least = row->load[lightest->port];

	return row->job->groups && next->cost == lightest->cost &&
			       row->load[next->port] <= least + least / ROUND_ROBIN_SLACK ?
		       next :
		       lightest;
}

static void balance_rest(struct row *row, const uint32_t *hosts, uint32_t count)
{
	const struct job *job = row->job;
	const struct link *choices[PORT_LIMIT];
	unsigned choice_count = 0, salt = switch_salt(job->net, row->sw);

	for (uint32_t host = 0; host < job->net->host_count; host++)
		row->load[row->table[job->hosts[host].lid]]++;
	for (uint32_t i = 0; i < count; i++) {
		struct destination to = job->hosts[hosts[i]];

		if (!i || to.sw != job->hosts[hosts[i - 1]].sw)
			choice_count =
				list_next_hops(job->distances, job->net, row->sw, to.sw, choices);

		uint8_t port = round_robin(row, choices, choice_count, salt + i)->port;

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

	if (job->groups)
		list_exits(&row);
	count_choices(&row);
	job->left_over[sw] = follow_dmodk(&row, left);
	if (job->left_over[sw])
		balance_rest(&row, left, job->left_over[sw]);
	for (uint32_t i = 0; i < job->other_count; i++)
		row.table[job->others[i].lid] = row.any_ports[job->others[i].sw];
	for (unsigned p = 0; p <= graph->switches[sw].port_count; p++)
		if (graph_port(graph, sw, p)->end != GRAPH_NONE)
			row.table[graph->ends[graph_port(graph, sw, p)->end].lid] = p;
}

uint64_t fill_tables(const struct network *net, const struct distances *distances,
		     const struct spine_groups *groups, uint8_t **tables)
{
	const struct graph *graph = net->graph;
	g_autofree struct dmodk_step *steps = groups ? dmodk_assign(net, distances, groups) : NULL;
	g_autofree struct destination *all = g_new(struct destination, graph->end_count + 1);
	g_autofree uint32_t *left_over = g_new0(uint32_t, net->size);
	struct job job = { net, distances, groups, tables, steps, all, all + net->host_count };
	uint64_t sum = 0;

	job.left_over = left_over;
	for (uint32_t host = 0; host < net->host_count; host++)
		job.hosts[host] =
			(struct destination){ net->hosts[host]->sw, net->hosts[host]->lid };
	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (!end_carries_data(end) && end->sw != GRAPH_NONE)
			job.others[job.other_count++] = (struct destination){ end->sw, end->lid };
	parallel_for_switches(graph, 4UL * graph->end_count, fill_row, &job);
	for (uint32_t sw = 0; sw < net->size; sw++)
		sum += left_over[sw];
	return sum;
}

/*
 * The sort key for LMC: a tree's uplinks by number, otherwise different neighbours before parallel
 * cables.
 */
static unsigned lmc_order(const struct job *job, uint32_t sw, const struct link *link)
{
	unsigned uplink =
		job->groups ? job->groups->uplink_of_link[link - job->net->links] : NO_UPLINK;
	unsigned cable = 0;

	while (uplink == NO_UPLINK && network_is_parallel(job->net, sw, link - cable))
		cable++;
	return uplink + cable;
}

static unsigned list_in_lmc_order(const struct job *job, uint32_t sw, uint32_t target,
				  uint8_t *ports)
{
	const struct link *choices[PORT_LIMIT];
	unsigned orders[PORT_LIMIT];
	unsigned count = list_next_hops(job->distances, job->net, sw, target, choices);

	for (unsigned i = 0; i < count; i++) {
		unsigned order = lmc_order(job, sw, choices[i]), at = i;

		for (; at && orders[at - 1] > order; at--) {
			orders[at] = orders[at - 1];
			ports[at] = ports[at - 1];
		}
		orders[at] = order;
		ports[at] = choices[i]->port;
	}
	return count;
}

static void fill_further_row(void *context, uint32_t sw)
{
	const struct job *job = context;
	const struct graph *graph = job->net->graph;
	bool upper = job->groups && job->groups->levels[sw];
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
			count = list_in_lmc_order(job, sw, target, ports);
		}
		while (base < count && ports[base] != entries[0])
			base++;
		/* LIDs that share an uplink at the leaf take different ones above it. */
		for (unsigned i = 1; i < 1U << end->lmc; i++)
			entries[i] = count ? ports[(base + i + (upper ? i / count : 0)) % count] :
					     entries[0];
	}
}

void fill_further_lids(const struct network *net, const struct distances *distances,
		       const struct spine_groups *groups, uint8_t **tables)
{
	const struct graph *graph = net->graph;
	struct job job = { net, distances, groups, tables };
	bool any = false;

	for (uint32_t e = 0; e < graph->end_count; e++)
		any |= graph->ends[e].lmc > 0;
	if (any)
		parallel_for(net->size, 4UL * graph->top_lid, fill_further_row, &job);
}
