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
	sweep->job.reuse = sweeper->target && sweeper->planned_version == sm->fabric->version &&
			   !sweeper->rebalance && !calm_has_review(sweeper->calm) &&
			   sweep->as_master;
	if (sweep->job.reuse && sweeper->target == sm->routes && !sweep->nodes->len &&
	    !sweeper->new_lanes) {
		sweep->published_us = loop_now_us(sm->loop);
		return STEP_ENDS_SWEEP;
	}
	sweep->switches = plan_switches(sm->fabric);
	sweep->job.graph = sweep->job.reuse ? graph_ref(sweeper->target->graph) :
					      plan_graph(sm, sweep->switches);
	sweep->version = sm->fabric->version;
	sweep->goal.graph = sweep->job.graph;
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

void routing_job_run(struct routing_job *job)
{
	struct routing_options options = job->policy->routing;
	struct routing_request request = { .graph = job->graph,
					   .options = &options,
					   .previous = job->previous,
					   .rebalance = job->rebalance != REBALANCE_NOTHING,
					   .review = job->review,
					   .inherited = job->adopt ? job->in_force : NULL,
					   .record = job->memo,
					   .jobs = job->jobs,
					   .as_found = !job->order_writes };

	options.no_more_lanes = job->sl_layout.fixed || job->policy->qos;
	if (job->keeps_static)
		options.why_static = "a standby is not ibsmd 0.3.0 or later";
	job->routes =
		job->reuse ? routes_ref(job->previous) : routes_compute(&request, &job->error);
	if (!job->routes)
		return;
	job->sl_layout = sl_layout_next(job->sl_layout, job->routes->lanes, job->policy->qos);
	if (!qos_verify(job->policy, job->routes, job->sl_layout.stride, &job->error))
		g_clear_pointer(&job->routes, routes_unref);
	else if (job->order_writes)
		job->rollout = rollout_new(job->routes, job->in_force, job->published);
	job->groups_last = job->routes && job->rollout && job->published &&
			   verify_groups_during(job->rollout, job->in_force, job->published->groups,
						job->routes->groups);
}

void routing_job_clear(struct routing_job *job)
{
	g_clear_pointer(&job->rollout, rollout_free);
	g_clear_pointer(&job->routes, routes_unref);
	g_clear_pointer(&job->previous, routes_unref);
	g_clear_pointer(&job->review, review_free);
	g_clear_pointer(&job->published, routes_unref);
	g_clear_pointer(&job->policy, policy_unref);
	g_clear_pointer(&job->memo, g_bytes_unref);
	g_clear_pointer(&job->jobs, g_ptr_array_unref);
	g_clear_error(&job->error);
	graph_unref(job->graph);
	g_free(job->in_force);
}

static void compute(void *arg)
{
	routing_job_run(&((struct sweeper *)arg)->sweep.job);
}

static void computed(void *arg)
{
	struct sweeper *sweeper = arg;
	struct sweep *sweep = &sweeper->sweep;
	struct routing_job *job = &sweep->job;

	sweeper->status.last_routing_us =
		loop_now_us(sweeper->sm->loop) - sweep->routing_started_us;
	g_clear_pointer(&sweeper->routing_error, g_free);
	if (!job->routes) {
		sweeper->routing_error = g_strdup(job->error->message);
		sweeper->rebalance = MAX(sweeper->rebalance, job->rebalance);
	} else if (!job->reuse) {
		g_clear_pointer(&sweeper->target, routes_unref);
		sweeper->target = routes_ref(job->routes);
		sweeper->planned_version = sweep->version;
		if (sweep->as_master) {
			report_routes_moved(sweeper->report, job->routes->moved);
			calm_note_routes(sweeper->calm, job->routes, job->review);
		}
	}
	if (job->routes)
		sweeper->sl_layout = job->sl_layout;
	g_clear_pointer(&job->previous, routes_unref);
	worker_done(sweeper);
}

/* A record of LEDGER_ROUTING. Key: a zero byte. Value: routes_record(). */
void record_routing_state(struct sm *sm)
{
	g_autoptr(GBytes) record = routes_record(sm->routes);

	ledger_put_bytes(sm->ledger, LEDGER_ROUTING, "", 1, record);
}

void routing_job_init(struct routing_job *job, const struct sweeper *sweeper, bool running)
{
	job->policy = policy_ref(sweeper->sm->policy);
	job->published = sweeper->sm->serving ? routes_ref(sweeper->sm->routes) : NULL;
	job->keeps_static = sweeper->adaptive.held;
	job->reuse &= job->rebalance == REBALANCE_NOTHING;
	if (job->order_writes && !job->reuse)
		job->jobs = jobs_load(sweeper->sm->ledger);
	if (job->rebalance != REBALANCE_LANES) {
		job->previous =
			job->order_writes && sweeper->target ? routes_ref(sweeper->target) : NULL;
		job->adopt = running && !job->previous;
	}
	if (job->adopt) {
		job->memo = ledger_copy(sweeper->sm->ledger, LEDGER_ROUTING, "", 1);
		job->sl_layout = sl_layout_load(sweeper->sm->ledger, job->memo, job->policy->qos);
	} else if (job->previous) {
		job->sl_layout = sweeper->sl_layout;
	}
}

enum progress start_routing(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;
	struct routing_job *job = &sweep->job;
	bool running = false;

	digests_expire(sweeper->digests);
	job->in_force = g_new(const uint8_t *, sweep->switches->len);
	for (guint i = 0; i < sweep->switches->len; i++) {
		struct node *node = sweep->switches->pdata[i];

		job->in_force[i] = lft_in_force(node, job->graph);
		running = running || port_carries_traffic(&node->ports[0]);
	}
	job->order_writes = sweep->as_master;
	if (sweep->as_master) {
		job->rebalance = sweeper->rebalance;
		sweeper->rebalance = REBALANCE_NOTHING;
		job->review = job->reuse ? NULL : calm_take_review(sweeper->calm);
	}
	routing_job_init(job, sweeper, running);
	sweep->routing_started_us = loop_now_us(sweeper->sm->loop);
	start_worker(sweeper, compute, computed);
	return STEP_DONE;
}

static void reorder(void *arg)
{
	struct sweep *sweep = &((struct sweeper *)arg)->sweep;
	struct routing_job *job = &sweep->job;

	rollout_free(job->rollout);
	job->rollout = rollout_around_trees(job->routes, job->in_force, job->published,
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
	if (!sweep->job.routes) {
		sweep_set_state(sweeper, SWEEP_INCOMPLETE);
		return STEP_ENDS_SWEEP;
	}
	if (sweeper->status.repairs_first && sweep->job.routes->lanes > 1)
		return STEP_ENDS_SWEEP; /* lanes rest on the ports' SL2VL tables */
	sweep->goal.routes = sweep->job.routes;
	sweep->goal.sl_stride = sweep->job.sl_layout.stride;
	follow_lane_count(sweeper->sm, sweep);
	return STEP_DONE;
}
