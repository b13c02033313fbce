/* Creates, shares, verifies and compares sets of routes, and follows the paths in them. */
#include "solution.h"

#include "routing/adaptive.h"
#include "routing/verify.h"

struct solution *solution_new(const struct graph *graph, enum method method)
{
	struct solution *solution = g_atomic_rc_box_new0(struct solution);

	solution->method = method;
	solution->tables = g_new0(uint8_t *, graph->switch_count + 1);
	solution->routes.graph = graph_ref(graph);
	solution->routes.tables = (const uint8_t *const *)solution->tables;
	solution->routes.lanes = 1;
	return solution;
}

struct solution *solution_ref(const struct solution *solution)
{
	return g_atomic_rc_box_acquire((struct solution *)solution);
}

static void clear_solution(void *memory)
{
	struct solution *solution = memory;

	port_groups_free(solution->routes.groups);
	verified_free(solution->routes.verified);
	for (uint32_t sw = 0; sw < solution->routes.graph->switch_count; sw++)
		shared_table_unref(solution->tables[sw]);
	graph_unref(solution->routes.graph);
	solution_unref(solution->baseline);
	distances_unref(solution->distances);
	g_free(solution->tables);
	g_free(solution->upward);
	g_free(solution->engine);
	g_free(solution->reason);
	g_free(solution->structure);
	g_free(solution->levels);
	g_free(solution->off_rank);
	solution_unref(solution->jobless);
	g_free(solution->own_tables);
	g_clear_pointer(&solution->placed_jobs, g_hash_table_unref);
	g_free(solution->pair_lanes);
	if (solution->known_lanes)
		g_atomic_rc_box_release(solution->known_lanes);
}

void solution_unref(struct solution *solution)
{
	if (solution)
		g_atomic_rc_box_release_full(solution, clear_solution);
}

const struct routes *routes_ref(const struct routes *routes)
{
	return &solution_ref(solution_of(routes))->routes;
}

void routes_unref(const struct routes *routes)
{
	solution_unref((struct solution *)routes);
}

uint8_t *shared_table_new(const struct graph *graph, const uint8_t *from, size_t size)
{
	size_t whole = graph_table_size(graph), kept = from ? MIN(size, whole) : 0;
	uint8_t *table = g_atomic_rc_box_alloc(whole);

	if (kept)
		memcpy(table, from, kept);
	memset(table + kept, NO_ROUTE, whole - kept);
	return table;
}

void solution_own_tables(struct solution *solution, const uint8_t *const *tables)
{
	const struct graph *graph = solution->routes.graph;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		solution->tables[sw] =
			shared_table_new(graph, tables ? tables[sw] : NULL, SIZE_MAX);
}

struct solution *solution_copy(const struct solution *from, const struct graph *graph)
{
	struct solution *copy = solution_new(graph, from->method);
	size_t size = graph->switch_count;

	for (uint32_t sw = 0; sw < size; sw++)
		copy->tables[sw] = shared_table_ref(from->tables[sw]);
	copy->routes.lanes = from->routes.lanes;
	copy->foreign = from->foreign;
	copy->escapes = from->escapes;
	copy->distances = distances_ref(from->distances);
	copy->upward = g_memdup2(from->upward, graph->port_count * sizeof(bool));
	copy->levels = g_memdup2(from->levels, size);
	copy->off_rank = g_memdup2(from->off_rank, graph_table_size(graph) * sizeof(bool));
	copy->pair_lanes = g_memdup2(from->pair_lanes, size * size);
	copy->routes.pair_lanes = copy->pair_lanes;
	return copy;
}

struct solution *solution_draft(const struct solution *from)
{
	struct solution *draft = solution_copy(from, from->routes.graph);

	solution_inherit(draft, from);
	draft->late_hosts = from->late_hosts;
	draft->baseline = from->baseline ? solution_ref(from->baseline) : NULL;
	draft->routes.drift = from->routes.drift;
	draft->routes.same_fabric = from->routes.same_fabric;
	draft->routes.moved = from->routes.moved;
	draft->own_tables = g_new0(bool, from->routes.graph->switch_count);
	return draft;
}

void solution_set_entry(struct solution *draft, uint32_t sw, unsigned lid, uint8_t port)
{
	uint8_t *shared = draft->tables[sw];

	if (shared[lid] == port)
		return;
	if (!draft->own_tables[sw]) {
		draft->tables[sw] = shared_table_new(draft->routes.graph, shared, SIZE_MAX);
		draft->own_tables[sw] = true;
		shared_table_unref(shared);
	}
	draft->tables[sw][lid] = port;
}

static const char *replace(char **text, const char *with)
{
	g_autofree char *old = *text;

	return *text = g_strdup(with);
}

void solution_explain(struct solution *solution, const char *engine, const char *structure,
		      const char *reason)
{
	solution->routes.engine = replace(&solution->engine, engine);
	solution->routes.structure = replace(&solution->structure, structure);
	solution->routes.reason = replace(&solution->reason, reason);
}

void solution_inherit(struct solution *solution, const struct solution *from)
{
	solution_explain(solution, from->engine, from->structure, from->reason);
	solution->unknown_sls = from->unknown_sls;
}

/* Entries of LIDs that came, went or moved do not count. */
static unsigned count_moved(const uint8_t *before, const uint8_t *now, const bool *new_lids,
			    size_t block)
{
	unsigned moved = 0;

	for (size_t lid = block * LFT_BLOCK_SIZE; lid < (block + 1) * LFT_BLOCK_SIZE; lid++)
		moved += (before[lid] != now[lid]) & (before[lid] != NO_ROUTE) &
			 !((const uint8_t *)new_lids)[lid];
	return moved;
}

uint64_t solution_share(struct solution *solution, const uint8_t *const *tables,
			const struct graph_diff *change, bool shareable)
{
	const struct graph *graph = solution->routes.graph;
	size_t blocks =
		MIN(graph_table_size(graph), graph_table_size(change->before)) / LFT_BLOCK_SIZE;
	uint64_t moved = 0;

	shareable &= graph_table_size(graph) == graph_table_size(change->before);
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		const uint8_t *old = change->was[sw] == GRAPH_NONE ? NULL : tables[change->was[sw]];
		bool same = true;

		if (!old || old == solution->tables[sw])
			continue;
		for_each_difference (block, old, solution->tables[sw], blocks) {
			moved += count_moved(old, solution->tables[sw], change->new_lids, block);
			same = false;
		}
		if (same && shareable) {
			shared_table_unref(solution->tables[sw]);
			solution->tables[sw] = shared_table_ref(old);
		}
	}
	return moved;
}

static const struct graph_port *find_typical_trunk(const struct graph *graph)
{
	const struct graph_port *first = NULL;

	for (uint32_t i = 0; i < graph->port_count; i++) {
		const struct graph_port *port = &graph->ports[i];

		if (port->peer == GRAPH_NONE)
			continue;
		first = first ?: port;
		if (port->mtu != first->mtu ||
		    link_nominal_mbps(port->mode) != link_nominal_mbps(first->mode))
			return NULL;
	}
	return first;
}

/* Whatever an engine made of a virtual LID, it ends with its port's routes, which add no turn. */
static void route_virtual_lids(struct solution *solution)
{
	const struct graph *graph = solution->routes.graph;
	const struct virtual_lid *first = graph->virtual_lids;
	uint32_t count = graph->virtual_lid_count;

	for (uint32_t sw = 0; count && sw < graph->switch_count; sw++) {
		uint8_t *table = solution->tables[sw]; /* it may be shared */

		for (const struct virtual_lid *at = first; at < first + count; at++) {
			if (table[at->lid] == table[at->base])
				continue;
			if (table == solution->tables[sw])
				table = shared_table_new(graph, table, SIZE_MAX);
			table[at->lid] = table[at->base];
		}
		if (table != solution->tables[sw]) {
			shared_table_unref(solution->tables[sw]);
			solution->tables[sw] = table;
		}
	}
	for (uint32_t i = 0; solution->off_rank && i < count; i++)
		solution->off_rank[first[i].lid] = solution->off_rank[first[i].base];
}

struct solution *solution_verify(struct solution *solution, const struct solution *earlier,
				 GError **error)
{
	if (!solution)
		return NULL;
	route_virtual_lids(solution);

	struct routes *routes = &solution->routes;
	struct forwarding forwarding = {
		.graph = routes->graph,
		.tables = routes->tables,
		.lanes = routes->lanes,
		.pair_lanes = routes->lanes > 1 ? solution->pair_lanes : NULL,
		.upward = solution->upward,
		.adapters_only = solution->foreign,
	};

	routes->pair_lanes = forwarding.pair_lanes;
	routes->levels = solution->levels;
	routes->typical_trunk = find_typical_trunk(routes->graph);
	routes->verified =
		verify_forwarding(&forwarding, earlier ? earlier->routes.verified : NULL, error);
	if (routes->verified)
		return solution;
	solution_unref(solution);
	return NULL;
}

bool quality_is_worse(const struct quality *quality, const struct quality *other,
		      struct tolerance tolerance)
{
	return quality->random_bandwidth < tolerance.random * other->random_bandwidth ||
	       quality->shift_bandwidth < tolerance.shift * other->shift_bandwidth ||
	       (double)quality->busiest_link > tolerance.busiest * (double)other->busiest_link;
}

bool solution_is_worse(const struct solution *solution, const struct solution *other,
		       struct tolerance tolerance)
{
	struct quality *a = quality_estimate(solution->routes.graph, solution->routes.tables);
	struct quality *b = quality_estimate(other->routes.graph, other->routes.tables);
	bool worse = quality_is_worse(a, b, tolerance);

	quality_free(a);
	quality_free(b);
	return worse;
}
