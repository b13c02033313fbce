/* Has a worker audit the tables that an observer has read, publishes them, and tells of faults. */
#include "plan/graph.h"
#include "sweep/watch_private.h"

static const struct event_type holes_event = { "black_hole", SEVERITY_ERROR };
static const struct event_type loop_event = { "credit_loop", SEVERITY_WARNING };
static const struct event_type sound_event = { "tables_sound", SEVERITY_INFO };

char *black_hole_text(const struct graph *graph, const struct black_hole *hole)
{
	static const char *const causes[] = {
		[HOLE_DEAD_PORT] = "has no Active link",
		[HOLE_WRONG_END] = "leads to another node",
		[HOLE_CIRCLE] = "leads in a circle",
	};
	const char *name = graph->ends[graph_port(graph, hole->sw, 0)->end].name;
	const char *to = lid_owner(graph, hole->lid)->name;

	if (hole->cause == HOLE_NO_ENTRY)
		return g_strdup_printf("%s has no route to %s (LID %u)", name, to, hole->lid);
	return g_strdup_printf("%s sends packets for %s (LID %u) to port %u, which %s", name, to,
			       hole->lid, hole->port, causes[hole->cause]);
}

static bool table_is_known(const struct node *node, unsigned top_lid)
{
	for (unsigned block = 0; node && node->sw && block <= top_lid / LFT_BLOCK_SIZE; block++)
		if (block_is_stale(node->sw, block))
			return false;
	return node && node->sw;
}

GPtrArray *watch_tables(const struct fabric *fabric, const struct graph *graph)
{
	g_autoptr(GPtrArray) tables =
		g_ptr_array_new_with_free_func((GDestroyNotify)shared_table_unref);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		const struct node *node = fabric_node(fabric, graph->switches[sw].guid);

		if (!table_is_known(node, graph->top_lid))
			return NULL;
		node->sw->lft_shared = true;
		g_ptr_array_add(tables, shared_table_ref(node->sw->lft));
	}
	return g_steal_pointer(&tables);
}

static char *find_obstacle(const struct fabric *fabric, const GPtrArray *switches)
{
	for_each_pointer (const struct node, node, switches) {
		if (!node->ports[0].end->own.lid)
			return g_strdup_printf("%s has no LID of its own", node->name);
		if (!table_is_known(node, fabric->top_lid))
			return g_strdup_printf("%s has not shown its whole table", node->name);
	}
	return NULL;
}

static void tell_faults(struct watch *watch)
{
	const struct audit *audit = watch->status.audit;
	struct events *events = watch->sm->events;
	bool had_faults = watch->told_of_holes || watch->told_of_loop;

	if (audit->lost_pairs && !watch->told_of_holes) {
		g_autofree char *worst =
			black_hole_text(audit->routes->graph,
					&g_array_index(audit->black_holes, struct black_hole, 0));

		emit(events, &holes_event, NULL,
		     "black hole: %s; %" PRIu64 " routes between hosts do not arrive", worst,
		     audit->lost_pairs);
	}
	if (audit->credit_loop && !watch->told_of_loop)
		emit(events, &loop_event, NULL, "the master's tables have a %s",
		     audit->credit_loop);
	watch->told_of_holes = audit->lost_pairs;
	watch->told_of_loop = audit->credit_loop;
	if (had_faults && !watch->told_of_holes && !watch->told_of_loop)
		emit(events, &sound_event, NULL,
		     "the master's tables have no black hole or credit loop any more");
}

static void run_audit(void *arg)
{
	struct watch *watch = arg;

	watch->draft = audit_new(watch->graph, (const uint8_t *const *)watch->tables->pdata);
}

/* Tables that changed while they were read may show faults that never were, so those wait. */
static void audited(void *arg)
{
	struct watch *watch = arg;
	struct sm *sm = watch->sm;

	graph_unref(watch->graph);
	g_ptr_array_unref(watch->tables);
	audit_free((struct audit *)watch->status.audit);
	watch->status.audit = watch->draft;
	watch->status.audited_ms = loop_wall_ms(sm->loop);
	watch->status.current = !watch->changed;
	g_clear_pointer(&sm->routes, routes_unref);
	sm->routes = routes_ref(watch->status.audit->routes);
	watch_end_hurry(watch);
	if (watch->status.current)
		tell_faults(watch);
	sm_notify(sm, published);
}

void watch_audit(struct watch *watch)
{
	struct sm *sm = watch->sm;
	g_autoptr(GPtrArray) switches = plan_switches(sm->fabric);

	g_free(watch->status.obstacle);
	watch->status.obstacle = g_strdup(sm->refusal) ?: find_obstacle(sm->fabric, switches);
	if (watch->status.obstacle) {
		watch_end_hurry(watch);
		return;
	}
	watch->graph = plan_graph(sm, switches);
	watch->tables = watch_tables(sm->fabric, watch->graph);
	loop_offload(sm->loop, run_audit, audited, watch);
}
