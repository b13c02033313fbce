/* The steps of a round that decide: whether to go on, LIDs, the graph, the routes. */
#include "apply/lft.h"
#include "apply/qos.h"
#include "plan/graph.h"
#include "plan/lids.h"
#include "sweep/report.h"
#include "sweep/state.h"

static GPtrArray *take_unsettled(struct fabric *fabric)
{
	GPtrArray *nodes = g_ptr_array_new();

	for_each_node (node, fabric)
		if (node->present && node->unsettled)
			g_ptr_array_add(nodes, node);
	return nodes;
}

/* A switch that cannot hold the LIDs in use, or has none, would cut paths. */
static bool exile_cramped_switches(struct sweep *sweep)
{
	struct fabric *fabric = sweep->sm->fabric;
	unsigned top = fabric->top_lid;
	bool any = false;

	while (top && !(fabric->by_lid[top] && fabric->by_lid[top]->end->reachable))
		top--;
	for_each_node (node, fabric) {
		if (!node->sw || !node->present || node == fabric->self->node ||
		    (node->ports[0].end->lid && top < wire_get(node->sw->info, SI_LINEAR_CAP)))
			continue;
		observer_exile(sweep->observer, node, BLOCK_NO_ROOM);
		any = true;
	}
	return any;
}

static bool assign_lids(struct sweep *sweep)
{
	struct sm *sm = sweep->sm;
	bool afresh = sm->policy->reassign_lids && !sweep->has_assigned && !sweep->followed;

	sweep->has_assigned = true;
	lids_assign(sm, sweep->round.nodes, afresh);
	if (exile_cramped_switches(sweep)) {
		sweep->wanted = true;
		return false;
	}
	if (sweep->own_lid != sm->fabric->self->end->lid) { /* every port holds it */
		sweep->own_lid = sm->fabric->self->end->lid;
		sweep_unsettle_all(sweep);
		g_ptr_array_unref(sweep->round.nodes);
		sweep->round.nodes = take_unsettled(sm->fabric);
	}
	note_reregistration(sweep);
	return sweep->own_lid;
}

/* A standby keeps a snapshot ready, once it knows that an ibsmd has routed the fabric. */
static bool observe_lids(struct sweep *sweep)
{
	struct sm *sm = sweep->sm;

	if (sm->state != SM_STANDBY || !ledger_count(sm->ledger, LEDGER_ROUTING))
		return false;
	lids_observe(sm, sweep->round.nodes);
	for_each_node (node, sm->fabric)
		if (node->present && node->sw && !node->ports[0].end->lid)
			return false;
	return true;
}

static bool may_plan(struct sweep *sweep)
{
	struct sm *sm = sweep->sm;

	if (!observer_connected(sweep->observer) || !sm->fabric->self->known)
		return false;
	sm_notify(sm, observed);
	return !sweep->round.aborted && (sm->state != SM_MASTER || mad_engine_may_write(sm->mad));
}

enum progress plan_round(struct sweep *sweep)
{
	struct round *round = &sweep->round;
	struct sm *sm = sweep->sm;

	if (!may_plan(sweep))
		return STEP_ENDS_ROUND;
	if (sweep->target_void)
		g_clear_pointer(&sweep->target, routes_unref);
	sweep->target_void = false;
	round->as_master = sm->state == SM_MASTER;
	round->nodes = take_unsettled(sm->fabric);
	if (!(round->as_master ? assign_lids(sweep) : observe_lids(sweep))) {
		round->incomplete = round->as_master;
		return STEP_ENDS_ROUND;
	}
	for (guint i = 0; i < round->nodes->len; i++)
		((struct node *)round->nodes->pdata[i])->unsettled = false;

	uint64_t due_ms = shun_links(sm);

	if (due_ms)
		timer_start(sweep->undamper, due_ms);
	round->job.reuse = sweep->target && sweep->planned_version == sm->fabric->version &&
			   !sweep->rebalance && round->as_master;
	if (round->job.reuse && sweep->target == sm->routes && !round->nodes->len &&
	    !sweep->new_lanes) {
		round->published = true;
		round->published_us = loop_now_us(sm->loop);
		return STEP_ENDS_ROUND;
	}
	round->switches = plan_switches(sm->fabric);
	round->job.graph = round->job.reuse ? graph_ref(sweep->target->graph) :
					      plan_graph(sm, round->switches);
	round->version = sm->fabric->version;
	round->goal.graph = round->job.graph;
	return STEP_DONE;
}

static void compute(void *arg)
{
	struct routing_job *job = &((struct sweep *)arg)->round.job;
	struct routing_options options = job->policy->routing;
	struct routing_request request = { .graph = job->graph,
					   .options = &options,
					   .previous = job->previous,
					   .rebalance = job->rebalance != REBALANCE_NOTHING,
					   .inherited = job->adopt ? job->in_force : NULL,
					   .record = job->memo,
					   .as_found = !job->order_writes };

	options.no_more_lanes = job->sl_layout.fixed || job->policy->qos;
	job->routes =
		job->reuse ? routes_ref(job->previous) : routes_compute(&request, &job->error);
	if (!job->routes)
		return;
	job->sl_layout = sl_layout_next(job->sl_layout, job->routes->lanes, job->policy->qos);
	if (!qos_verify(job->policy, job->routes, job->sl_layout.stride, &job->error))
		g_clear_pointer(&job->routes, routes_unref);
	else if (job->order_writes)
		job->rollout = rollout_new(job->routes, job->in_force, job->published);
}

static void computed(void *arg)
{
	struct sweep *sweep = arg;
	struct round *round = &sweep->round;
	struct routing_job *job = &round->job;

	round->routing = false;
	sweep->status.last_routing_us = loop_now_us(sweep->sm->loop) - round->routing_started_us;
	g_clear_pointer(&sweep->routing_error, g_free);
	if (!job->routes) {
		sweep->routing_error = g_strdup(job->error->message);
		sweep->rebalance = MAX(sweep->rebalance, job->rebalance);
	} else if (!job->reuse) {
		g_clear_pointer(&sweep->target, routes_unref);
		sweep->target = routes_ref(job->routes);
		sweep->planned_version = round->version;
		if (round->as_master)
			report_routes_moved(sweep->report, job->routes->moved);
	}
	if (job->routes)
		sweep->sl_layout = job->sl_layout;
	g_clear_pointer(&job->previous, routes_unref);
	if (round->awaiting)
		round_continue(sweep);
}

/* A record of LEDGER_ROUTING. Key: a zero byte. Value: routes_record(). */
static GBytes *last_routes_record(const struct ledger *ledger)
{
	size_t size;
	const void *record = ledger_get(ledger, LEDGER_ROUTING, "", 1, &size);

	return record ? g_bytes_new(record, size) : NULL;
}

void record_memo(struct sm *sm)
{
	g_autoptr(GBytes) record = routes_record(sm->routes);

	ledger_put(sm->ledger, LEDGER_ROUTING, "", 1, g_bytes_get_data(record, NULL),
		   g_bytes_get_size(record));
}

enum progress start_routing(struct sweep *sweep)
{
	struct round *round = &sweep->round;
	struct routing_job *job = &round->job;
	bool running = false;

	job->in_force = g_new(const uint8_t *, round->switches->len);
	for (guint i = 0; i < round->switches->len; i++) {
		struct node *node = round->switches->pdata[i];

		job->in_force[i] = lft_in_force(node, job->graph);
		running = running || port_carries_traffic(&node->ports[0]);
	}
	job->policy = policy_ref(sweep->sm->policy);
	job->order_writes = round->as_master;
	job->published = sweep->sm->serving ? routes_ref(sweep->sm->routes) : NULL;
	if (round->as_master) {
		job->rebalance = sweep->rebalance;
		sweep->rebalance = REBALANCE_NOTHING;
	}
	job->reuse &= job->rebalance == REBALANCE_NOTHING;
	if (job->rebalance != REBALANCE_LANES) {
		job->previous =
			round->as_master && sweep->target ? routes_ref(sweep->target) : NULL;
		job->adopt = running && !job->previous;
	}
	if (job->adopt) {
		job->memo = last_routes_record(sweep->sm->ledger);
		job->sl_layout = sl_layout_load(sweep->sm->ledger, job->memo, job->policy->qos);
	} else if (job->previous) {
		job->sl_layout = sweep->sl_layout;
	}
	round->routing = true;
	round->routing_started_us = loop_now_us(sweep->sm->loop);
	loop_offload(sweep->sm->loop, compute, computed, sweep);
	return STEP_DONE;
}

static void reorder(void *arg)
{
	struct round *round = &((struct sweep *)arg)->round;
	struct routing_job *job = &round->job;

	rollout_free(job->rollout);
	job->rollout = rollout_around_trees(job->routes, job->in_force, job->published,
					    &round->goal.trees.tables);
}

static void reordered(void *arg)
{
	struct sweep *sweep = arg;

	sweep->round.routing = false;
	round_continue(sweep);
}

enum progress order_around_trees(struct sweep *sweep)
{
	if (!sweep->round.goal.trees.tables.blocks)
		return STEP_DONE;
	sweep->round.routing = true;
	loop_offload(sweep->sm->loop, reorder, reordered, sweep);
	return STEP_WAITS;
}

/* Every port's QoS tables depend on the SL stride, so the round takes in all nodes. */
static void follow_lane_count(const struct sm *sm, struct round *round)
{
	if (!round->as_master || !sm->routes || sm->sl_stride == round->goal.sl_stride)
		return;
	g_ptr_array_unref(round->nodes);
	round->nodes = fabric_present_nodes(sm->fabric);
}

enum progress await_routing(struct sweep *sweep)
{
	struct round *round = &sweep->round;

	round->awaiting = round->routing;
	if (round->awaiting)
		return STEP_WAITS_AGAIN;
	if (!round->job.routes) {
		round->incomplete = true;
		return STEP_ENDS_ROUND;
	}
	round->goal.routes = round->job.routes;
	round->goal.sl_stride = round->job.sl_layout.stride;
	follow_lane_count(sweep->sm, round);
	return STEP_DONE;
}
