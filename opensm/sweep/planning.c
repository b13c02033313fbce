/* The steps of a sweep that decide: whether to go on, LIDs, the graph, the routes. */
#include "apply/lft.h"
#include "plan/graph.h"
#include "plan/jobs.h"
#include "plan/lids.h"
#include "plan/qos.h"
#include "plan/vports.h"
#include "routing/adaptive.h"
#include "sweep/calm.h"
#include "sweep/digests.h"
#include "sweep/report.h"
#include "sweep/state.h"

static GPtrArray *nodes_needing_setup(struct fabric *fabric)
{
	GPtrArray *nodes = g_ptr_array_new();

	for_each_node (node, fabric)
		if (node->present && node->needs_setup)
			g_ptr_array_add(nodes, node);
	return nodes;
}

/* A switch that cannot hold the LIDs in use, or has none, would cut paths. */
static bool leave_out_small_switches(struct sweeper *sweeper)
{
	struct fabric *fabric = sweeper->sm->fabric;
	unsigned top = fabric->top_lid;
	bool any = false;

	while (top && !(fabric_port_at(fabric, top) && port_reachable(fabric_port_at(fabric, top))))
		top--;
	for_each_node (node, fabric) {
		if (!node->sw || !node->present || node == fabric->self->node ||
		    (node->ports[0].end->own.lid && top < wire_get(node->sw->info, SI_LINEAR_CAP)))
			continue;
		discovery_leave_out(sweeper->discovery, node, BLOCK_NO_ROOM);
		any = true;
	}
	return any;
}

static void report_moved_lid(struct sm *sm, const struct port *port, unsigned old_lid, bool afresh)
{
	static const struct event_type lid_moved = { "lid_moved", SEVERITY_WARNING, RATE_LIMITED };

	emit(sm->events, &lid_moved, port, "LID moved: %s gets %u in place of %u, %s",
	     port_label(port).text, port_endpoint(port)->lid, old_lid,
	     afresh ? "as reassign_lids asks" : "which is taken or does not suit its LMC");
}

static bool assign_lids(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;
	bool afresh = sm->policy->reassign_lids && !sweeper->lids_settled;

	sweeper->lids_settled = true;
	lids_assign(sm, sweeper->sweep.nodes, afresh, report_moved_lid, vport_lose_lid);
	vports_assign_lids(sm, sweeper->sweep.nodes);
	if (leave_out_small_switches(sweeper)) {
		sweeper->wanted = true;
		return false;
	}
	if (sweeper->own_lid != sm->fabric->self->end->own.lid) { /* every port holds it */
		sweeper->own_lid = sm->fabric->self->end->own.lid;
		sweeper_set_up_all(sweeper);
		g_ptr_array_unref(sweeper->sweep.nodes);
		sweeper->sweep.nodes = nodes_needing_setup(sm->fabric);
	}
	note_reregistration(sweeper);
	return sweeper->own_lid;
}

/* A standby keeps a snapshot ready, once it knows that an ibsmd has routed the fabric. */
static bool learn_lids(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;

	if (sm->state != SM_STANDBY)
		return false;
	lids_observe(sm, sweeper->sweep.nodes);
	if (!ledger_count(sm->ledger, LEDGER_ROUTING))
		return false;
	vports_load(sm);
	for_each_node (node, sm->fabric)
		if (node->present && node->sw && !node->ports[0].end->own.lid)
			return false;
	return true;
}

/* The election decides on what discovery found. A change of role aborts the sweep. */
enum progress hold_election(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;

	if (!discovery_connected(sweeper->discovery) || !sm->fabric->self->known)
		return STEP_ENDS_SWEEP;
	sm_notify(sm, discovered);
	return sm->state != SM_MASTER || mad_engine_may_write(sm->mad) ? STEP_DONE :
									 STEP_ENDS_SWEEP;
}

enum progress plan_sweep(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;
	struct sm *sm = sweeper->sm;

	if (sweeper->target_void)
		g_clear_pointer(&sweeper->target, routes_unref);
	sweeper->target_void = false;
	sweep->as_master = sm->state == SM_MASTER;
	sweep->nodes = nodes_needing_setup(sm->fabric);
	if (!(sweep->as_master ? assign_lids(sweeper) : learn_lids(sweeper))) {
		if (sweep->as_master)
			sweep_set_state(sweeper, SWEEP_INCOMPLETE);
		return STEP_ENDS_SWEEP;
	}
	for_each_pointer (struct node, node, sweep->nodes)
		node->needs_setup = false;

	uint64_t due_ms = exclude_links(sm);

	sweeper->drains_changed = false;
	if (due_ms)
		timer_start(sweeper->undamper, due_ms);
	sweep->task.reuse = sweeper->target && sweeper->planned_version == sm->fabric->version &&
			    !sweeper->rebalance && !calm_has_review(sweeper->calm) &&
			    sweep->as_master;
	if (sweep->task.reuse && sweeper->target == sm->routes && !sweep->nodes->len &&
	    !sweeper->new_lanes) {
		sweep->published_us = loop_now_us(sm->loop);
		return STEP_ENDS_SWEEP;
	}
	sweep->switches = plan_switches(sm->fabric);
	sweep->task.graph = sweep->task.reuse ? graph_ref(sweeper->target->graph) :
						plan_graph(sm, sweep->switches);
	sweep->version = sm->fabric->version;
	sweep->goal.graph = sweep->task.graph;
	return STEP_DONE;
}

static void start_worker(struct sweeper *sweeper, loop_fn *work, loop_fn *done)
{
	sweeper->sweep.worker = WORKER_BUSY;
	loop_offload(sweeper->sm->loop, work, done, sweeper);
}

bool must_await_worker(struct sweep *sweep)
{
	if (sweep->worker == WORKER_BUSY)
		sweep->worker = WORKER_AWAITED;
	return sweep->worker == WORKER_AWAITED;
}

static void worker_done(void *arg)
{
	struct sweeper *sweeper = arg;
	bool awaited = sweeper->sweep.worker == WORKER_AWAITED;

	sweeper->sweep.worker = WORKER_IDLE;
	if (awaited)
		sweep_continue(sweeper);
}

void routing_task_run(struct routing_task *task)
{
	struct routing_options options = task->policy->routing;
	struct routing_request request = { .graph = task->graph,
					   .options = &options,
					   .previous = task->previous,
					   .rebalance = task->rebalance != REBALANCE_NOTHING,
					   .review = task->review,
					   .inherited = task->adopt ? task->in_force : NULL,
					   .record = task->memo,
					   .jobs = task->jobs,
					   .as_found = !task->order_writes };

	options.no_more_lanes = task->sl_layout.fixed || task->policy->qos;
	if (task->keeps_static)
		options.why_static = "a standby is not ibsmd 0.3.0 or later";
	task->routes =
		task->reuse ? routes_ref(task->previous) : routes_compute(&request, &task->error);
	if (!task->routes)
		return;
	task->sl_layout = sl_layout_next(task->sl_layout, task->routes->lanes, task->policy->qos);
	if (!qos_verify(task->policy, task->routes, task->sl_layout.stride, &task->error))
		g_clear_pointer(&task->routes, routes_unref);
	else if (task->order_writes)
		task->rollout = rollout_new(task->routes, task->in_force, task->published);
	task->groups_last = task->routes && task->rollout && task->published &&
			    verify_groups_during(task->rollout, task->in_force,
						 task->published->groups, task->routes->groups);
}

void routing_task_clear(struct routing_task *task)
{
	g_clear_pointer(&task->rollout, rollout_free);
	g_clear_pointer(&task->routes, routes_unref);
	g_clear_pointer(&task->previous, routes_unref);
	g_clear_pointer(&task->review, review_free);
	g_clear_pointer(&task->published, routes_unref);
	g_clear_pointer(&task->policy, policy_unref);
	g_clear_pointer(&task->memo, g_bytes_unref);
	g_clear_pointer(&task->jobs, g_ptr_array_unref);
	g_clear_error(&task->error);
	graph_unref(task->graph);
	g_free(task->in_force);
}

static void compute(void *arg)
{
	routing_task_run(&((struct sweeper *)arg)->sweep.task);
}

static void computed(void *arg)
{
	struct sweeper *sweeper = arg;
	struct sweep *sweep = &sweeper->sweep;
	struct routing_task *task = &sweep->task;

	sweeper->status.last_routing_us =
		loop_now_us(sweeper->sm->loop) - sweep->routing_started_us;
	g_clear_pointer(&sweeper->routing_error, g_free);
	if (!task->routes) {
		sweeper->routing_error = g_strdup(task->error->message);
		sweeper->rebalance = MAX(sweeper->rebalance, task->rebalance);
	} else if (!task->reuse) {
		g_clear_pointer(&sweeper->target, routes_unref);
		sweeper->target = routes_ref(task->routes);
		sweeper->planned_version = sweep->version;
		if (sweep->as_master) {
			report_routes_moved(sweeper->report, task->routes->moved);
			calm_note_routes(sweeper->calm, task->routes, task->review);
		}
	}
	if (task->routes)
		sweeper->sl_layout = task->sl_layout;
	g_clear_pointer(&task->previous, routes_unref);
	worker_done(sweeper);
}

/* A record of LEDGER_ROUTING. Key: a zero byte. Value: routes_record(). */
void record_routing_state(struct sm *sm)
{
	g_autoptr(GBytes) record = routes_record(sm->routes);

	ledger_put_bytes(sm->ledger, LEDGER_ROUTING, "", 1, record);
}

void routing_task_init(struct routing_task *task, const struct sweeper *sweeper, bool running)
{
	task->policy = policy_ref(sweeper->sm->policy);
	task->published = sweeper->sm->serving ? routes_ref(sweeper->sm->routes) : NULL;
	task->keeps_static = sweeper->adaptive.held;
	task->reuse &= task->rebalance == REBALANCE_NOTHING;
	if (task->order_writes && !task->reuse)
		task->jobs = jobs_load(sweeper->sm->ledger);
	if (task->rebalance != REBALANCE_LANES) {
		task->previous =
			task->order_writes && sweeper->target ? routes_ref(sweeper->target) : NULL;
		task->adopt = running && !task->previous;
	}
	if (task->adopt) {
		task->memo = ledger_copy(sweeper->sm->ledger, LEDGER_ROUTING, "", 1);
		task->sl_layout =
			sl_layout_load(sweeper->sm->ledger, task->memo, task->policy->qos);
	} else if (task->previous) {
		task->sl_layout = sweeper->sl_layout;
	}
}

enum progress start_routing(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;
	struct routing_task *task = &sweep->task;
	bool running = false;

	digests_expire(sweeper->digests);
	task->in_force = g_new(const uint8_t *, sweep->switches->len);
	for (guint i = 0; i < sweep->switches->len; i++) {
		struct node *node = sweep->switches->pdata[i];

		task->in_force[i] = lft_in_force(node, task->graph);
		running = running || port_carries_traffic(&node->ports[0]);
	}
	task->order_writes = sweep->as_master;
	if (sweep->as_master) {
		task->rebalance = sweeper->rebalance;
		sweeper->rebalance = REBALANCE_NOTHING;
		task->review = task->reuse ? NULL : calm_take_review(sweeper->calm);
	}
	routing_task_init(task, sweeper, running);
	sweep->routing_started_us = loop_now_us(sweeper->sm->loop);
	start_worker(sweeper, compute, computed);
	return STEP_DONE;
}

static void reorder(void *arg)
{
	struct sweep *sweep = &((struct sweeper *)arg)->sweep;
	struct routing_task *task = &sweep->task;

	rollout_free(task->rollout);
	task->rollout = rollout_around_trees(task->routes, task->in_force, task->published,
					     &sweep->goal.trees.tables);
}

enum progress order_around_trees(struct sweeper *sweeper)
{
	if (!sweeper->sweep.goal.trees.tables.blocks)
		return STEP_DONE;
	start_worker(sweeper, reorder, worker_done);
	return must_await_worker(&sweeper->sweep) ? STEP_WAITS : STEP_DONE;
}

/* All ports' QoS tables depend on the SL stride, and new lanes need those that were refused. */
static void follow_lane_count(const struct sm *sm, struct sweep *sweep)
{
	if (!sweep->as_master || !sm->routes ||
	    (sm->sl_stride == sweep->goal.sl_stride &&
	     sm->routes->lanes >= sweep->goal.routes->lanes))
		return;
	g_ptr_array_unref(sweep->nodes);
	sweep->nodes = fabric_present_nodes(sm->fabric);
}

enum progress await_routing(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;

	if (must_await_worker(sweep))
		return STEP_WAITS_AGAIN;
	if (!sweep->task.routes) {
		sweep_set_state(sweeper, SWEEP_INCOMPLETE);
		return STEP_ENDS_SWEEP;
	}
	if (sweeper->status.repairs_first && sweep->task.routes->lanes > 1)
		return STEP_ENDS_SWEEP; /* lanes rest on the ports' SL2VL tables */
	sweep->goal.routes = sweep->task.routes;
	sweep->goal.sl_stride = sweep->task.sl_layout.stride;
	follow_lane_count(sweeper->sm, sweep);
	return STEP_DONE;
}
