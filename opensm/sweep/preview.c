#include "sweep/preview.h"

#include "plan/graph.h"
#include "routing/quality.h"
#include "sweep/state.h"

struct preview {
	struct routing_task task;
	struct effects effects;
};

bool preview_is_possible(const struct sweeper *sweeper)
{
	return sweeper->sm->serving && !sweeper->status.busy && !sweeper->rebalance &&
	       !sweeper->drains_changed && sweeper->target == sweeper->sm->routes;
}

bool preview_still_holds(const struct preview *preview, const struct sweeper *sweeper)
{
	return preview_is_possible(sweeper) && preview->task.published == sweeper->sm->routes &&
	       preview->task.policy == sweeper->sm->policy;
}

/* The model is marked as the change would mark it, for as long as it takes to build the graph. */
static const struct graph *graph_after(struct sm *sm, const struct planned_change *change)
{
	g_autoptr(GPtrArray) switches = plan_switches(sm->fabric);
	g_autoptr(GPtrArray) released =
		change->rebalance ? release_absent_hosts(sm->fabric) : g_ptr_array_new();

	exclude_links_as_if(sm, change->place, change->drain);

	const struct graph *graph = plan_graph(sm, switches);

	exclude_links(sm);
	for (guint i = 0; i < released->len; i++)
		((struct end_port *)released->pdata[i])->routes_released = false;
	return graph;
}

/*
 * By switch of `graph`, its published table; NULL if those do not cover the graph. The model's
 * tables would not do, since a sweep may change them while the worker reads.
 */
static const uint8_t **published_tables(const struct routes *published, const struct graph *graph)
{
	g_autofree int32_t *was = graph_match_switches(graph, published->graph);
	g_autofree const uint8_t **tables = g_new(const uint8_t *, graph->switch_count + 1);

	if (graph_table_size(graph) > graph_table_size(published->graph))
		return NULL;
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		if (was[sw] == GRAPH_NONE)
			return NULL;
		tables[sw] = published->tables[was[sw]];
	}
	return g_steal_pointer(&tables);
}

struct preview *preview_new(struct sweeper *sweeper, const struct planned_change *change,
			    GError **error)
{
	if (change->drain && !drain_check(sweeper->sm, change->place, error))
		return NULL;

	struct preview *preview = g_new0(struct preview, 1);
	struct routing_task *task = &preview->task;

	task->graph = graph_after(sweeper->sm, change);
	task->in_force = published_tables(sweeper->sm->routes, task->graph);
	if (!task->in_force) {
		g_set_error(
			error, SM_ERROR, 0,
			"the fabric has changed since it was last routed; try again after `ibsmctl sweep`");
		preview_free(preview);
		return NULL;
	}
	task->order_writes = true;
	task->rebalance = change->rebalance;
	routing_task_init(task, sweeper, true);
	return preview;
}

static struct bandwidths bandwidths_of(const struct routes *routes)
{
	struct quality *quality = quality_new(routes->graph, routes->tables);
	struct bandwidths bandwidths = { quality->shift_bandwidth, quality->random_bandwidth };

	quality_free(quality);
	return bandwidths;
}

static void count_moves(struct effects *effects, const struct graph *graph, const uint8_t *before,
			const uint8_t *after)
{
	unsigned moved = 0;

	for (unsigned lid = 1; before != after && lid <= graph->top_lid; lid++)
		moved += before[lid] != after[lid] && before[lid] != NO_ROUTE &&
			 after[lid] != NO_ROUTE;
	effects->moved += moved;
	effects->switches += moved > 0;
}

static void count_cut_pairs(struct effects *effects, const struct graph *graph,
			    const struct cut_route *cut)
{
	const struct graph_end *to = lid_owner(graph, cut->lid);

	for (unsigned port = 1; port <= graph->switches[cut->sw].port_count; port++) {
		int32_t end = graph_port(graph, cut->sw, port)->end;
		const struct graph_end *from = end == GRAPH_NONE ? NULL : &graph->ends[end];

		if (!from || from == to || from->absent || !end_carries_data(from))
			continue;
		if (effects->pairs_cut < CUT_PAIRS_NAMED) {
			effects->cut[effects->pairs_cut][0] = from;
			effects->cut[effects->pairs_cut][1] = to;
		}
		effects->pairs_cut++;
	}
}

void preview_compute(void *arg)
{
	struct routing_task *task = &((struct preview *)arg)->task;
	struct effects *effects = &((struct preview *)arg)->effects;

	routing_task_run(task);
	if (!task->routes)
		return;

	g_autoptr(GArray) cuts = rollout_cuts(task->rollout, task->graph, task->in_force);

	for (guint i = 0; i < cuts->len; i++)
		count_cut_pairs(effects, task->graph, &g_array_index(cuts, struct cut_route, i));
	for (uint32_t sw = 0; sw < task->graph->switch_count; sw++)
		count_moves(effects, task->graph, task->in_force[sw], task->routes->tables[sw]);
	effects->before = bandwidths_of(task->published);
	effects->after = bandwidths_of(task->routes);
}

const struct effects *preview_effects(const struct preview *preview, GError **error)
{
	if (preview->task.routes)
		return &preview->effects;
	g_propagate_error(error, g_error_copy(preview->task.error));
	return NULL;
}

void preview_free(struct preview *preview)
{
	if (preview)
		routing_task_clear(&preview->task);
	g_free(preview);
}
