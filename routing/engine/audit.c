/* Follows each LID from every switch, once: a walk ends where it meets an earlier one. */
#include "routing/audit.h"

#include <string.h>

#include "common/solution.h"
#include "glib_extras.h"
#include "ib/guid.h"
#include "routing/verify.h"

/* A switch's fate is one of these, or else the switch at which its packets are lost. */
enum { ARRIVES = -1, UNSEEN = -2, ON_THIS_WALK = -3 };

struct auditor {
	struct audit *audit;
	const struct graph *graph;
	uint8_t **tables;  /* the solution's */
	GHashTable *holes; /* by switch and entry: the index in audit->black_holes, plus 1 */

	/* By switch. The first three are for one LID at a time. */
	int32_t *fates;
	uint8_t *causes;
	uint32_t *queue;
	uint32_t *senders; /* its hosts and routers that are in use */
};

static bool is_in_use(const struct graph *graph, const struct graph_end *end)
{
	return !end->absent && end->sw != GRAPH_NONE &&
	       !(graph_port(graph, end->sw, end->sw_port)->flags & LINK_PENDING);
}

/* The switch that a packet goes on to; otherwise ARRIVES, or UNSEEN with the cause noted. */
static int32_t take_hop(struct auditor *auditor, int32_t sw, unsigned lid)
{
	const struct graph *graph = auditor->graph;
	const struct graph_end *to = lid_owner(graph, lid);
	unsigned out = auditor->tables[sw][lid];
	const struct graph_port *port =
		out <= graph->switches[sw].port_count ? graph_port(graph, sw, out) : NULL;
	bool active = port && !(port->flags & LINK_PENDING);

	if (sw == to->sw && out == to->sw_port)
		return ARRIVES;
	if (active && port->peer != GRAPH_NONE)
		return port->peer;
	if (out == NO_ROUTE)
		auditor->causes[sw] = HOLE_NO_ENTRY;
	else if (active && port->end != GRAPH_NONE && !graph->ends[port->end].absent)
		auditor->causes[sw] = HOLE_WRONG_END;
	else
		auditor->causes[sw] = HOLE_DEAD_PORT;
	return UNSEEN;
}

static void walk(struct auditor *auditor, int32_t sw, unsigned lid)
{
	int32_t *fates = auditor->fates, last = sw;
	uint32_t length = 0;

	for (; sw >= 0 && fates[sw] == UNSEEN; sw = take_hop(auditor, sw, lid)) {
		fates[sw] = ON_THIS_WALK;
		auditor->queue[length++] = last = sw;
	}

	int32_t fate = sw == ARRIVES ? ARRIVES : sw == UNSEEN ? last : fates[sw];

	if (fate == ON_THIS_WALK) {
		fate = last;
		auditor->causes[last] = HOLE_CIRCLE;
	}
	while (length)
		fates[auditor->queue[--length]] = fate;
}

static void count_loss(struct auditor *auditor, uint32_t sw, unsigned lid, uint32_t pairs)
{
	GArray *holes = auditor->audit->black_holes;
	struct black_hole hole = { sw, auditor->tables[sw][lid], auditor->causes[sw], lid };
	void *key = GUINT_TO_POINTER(sw << 8 | hole.port);
	guint number = GPOINTER_TO_UINT(g_hash_table_lookup(auditor->holes, key));

	if (!number) {
		number = g_array_append_val(holes, hole)->len;
		g_hash_table_insert(auditor->holes, key, GUINT_TO_POINTER(number));
	}
	g_array_index(holes, struct black_hole, number - 1).pairs += pairs;
	auditor->audit->lost_pairs += pairs;
}

/* Leads the switches whose packets are lost to the nearest one whose packets arrive. */
static void fill_holes(struct auditor *auditor, unsigned lid)
{
	const struct graph *graph = auditor->graph;
	const struct graph_end *to = lid_owner(graph, lid);
	uint32_t length = 0;

	auditor->tables[to->sw][lid] = to->sw_port;
	auditor->fates[to->sw] = ARRIVES;
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		if (auditor->fates[sw] == ARRIVES)
			auditor->queue[length++] = sw;
	for (uint32_t head = 0; head < length && length < graph->switch_count; head++) {
		uint32_t sw = auditor->queue[head];

		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
			const struct graph_port *port = graph_port(graph, sw, p);

			if (port->peer == GRAPH_NONE || auditor->fates[port->peer] == ARRIVES)
				continue;
			auditor->tables[port->peer][lid] = port->peer_port;
			auditor->fates[port->peer] = ARRIVES;
			auditor->queue[length++] = port->peer;
		}
	}
}

/* Returns whether the LID is in use, and every adapter reaches it. */
static bool audit_lid(struct auditor *auditor, unsigned lid)
{
	const struct graph *graph = auditor->graph;
	const struct graph_end *to = lid_owner(graph, lid);
	bool in_use = is_in_use(graph, to), reached = in_use;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		auditor->fates[sw] = UNSEEN;
	for (int32_t sw = 0; sw < (int32_t)graph->switch_count; sw++) {
		walk(auditor, sw, lid);
		if (!in_use || auditor->fates[sw] == ARRIVES)
			continue;

		uint32_t pairs = end_carries_data(to) ? auditor->senders[sw] - (sw == to->sw) : 0;

		if (pairs)
			count_loss(auditor, auditor->fates[sw], lid, pairs);
		else
			auditor->audit->other_lost_entries++;
		reached = reached && !graph_has_senders(graph, sw);
	}
	fill_holes(auditor, lid);
	return reached;
}

/* The verifier passes only whole tables, so `graph` has lost the LIDs that are not. */
static char *find_credit_loop(const struct graph *graph, const uint8_t *const *tables)
{
	g_autoptr(GPtrArray) whole = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GError) error = NULL;
	size_t size = graph_table_size(graph);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		uint8_t *table = g_memdup2(tables[sw], size);

		for (unsigned lid = 0; lid < size; lid++)
			table[lid] = lid_owner(graph, lid) ? table[lid] : NO_ROUTE;
		g_ptr_array_add(whole, table);
	}

	struct forwarding forwarding = { graph, (const uint8_t *const *)whole->pdata, 1,
					 .adapters_only = true };

	verified_free(verify_forwarding(&forwarding, NULL, &error));
	return error ? g_strdup(error->message) : NULL;
}

static int compare_holes(const void *a, const void *b)
{
	return guid_order(((const struct black_hole *)b)->pairs,
			  ((const struct black_hole *)a)->pairs);
}

static void audit_tables(struct audit *audit, const struct graph *graph, uint8_t **tables)
{
	g_autofree int32_t *fates = g_new(int32_t, graph->switch_count);
	g_autofree uint8_t *causes = g_new0(uint8_t, graph->switch_count);
	g_autofree uint32_t *queue = g_new(uint32_t, graph->switch_count);
	g_autofree uint32_t *senders = g_new0(uint32_t, graph->switch_count);
	g_autoptr(GHashTable) holes = g_hash_table_new(NULL, NULL);
	struct auditor auditor = { audit, graph, tables, holes, fates, causes, queue, senders };
	struct graph *reached = graph_copy(graph);

	for (const struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (end_carries_data(end) && is_in_use(graph, end))
			senders[end->sw]++;
	for (unsigned lid = 1; lid <= graph->top_lid; lid++)
		if (lid_owner(graph, lid) && !audit_lid(&auditor, lid))
			reached->end_of_lid[lid] = GRAPH_NONE;
	g_array_sort(audit->black_holes, compare_holes);
	audit->credit_loop = find_credit_loop(reached, (const uint8_t *const *)tables);
	graph_unref(reached);
}

struct audit *audit_new(const struct graph *graph, const uint8_t *const *tables)
{
	struct audit *audit = g_new0(struct audit, 1);
	struct solution *solution = solution_new(graph, METHOD_LANES);

	solution_own_tables(solution, tables);
	solution_explain(
		solution, "observed", "routed by another manager",
		"these are the tables that the switches hold; `ibsmctl audit` judges them");
	audit->routes = &solution->routes;
	audit->black_holes = g_array_new(false, false, sizeof(struct black_hole));
	if (graph->switch_count)
		audit_tables(audit, graph, solution->tables);
	return audit;
}

void audit_free(struct audit *audit)
{
	if (!audit)
		return;
	routes_unref(audit->routes);
	g_array_unref(audit->black_holes);
	g_free(audit->credit_loop);
	g_free(audit);
}
