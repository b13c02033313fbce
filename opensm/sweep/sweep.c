/*
 * One sweep: the steps from discovery to ports going Active, in the order that
 * hardware needs. Every step works from the difference between the model and what is wanted, so
 * a sweep can be cut short anywhere and the next one carries on.
 */
#include "apply/adaptive.h"
#include "apply/disabled.h"
#include "apply/lft.h"
#include "apply/links.h"
#include "apply/mft.h"
#include "apply/pkeys.h"
#include "apply/ports.h"
#include "apply/sm_address.h"
#include "sweep/adaptive.h"
#include "sweep/digests.h"
#include "sweep/leftovers.h"
#include "sweep/state.h"
#include "sweep/vports.h"

enum step_flag {
	READS = 1,    /* a standby takes this step too */
	SWITCHES = 2, /* visits every switch rather than the nodes that need setup */
	VITAL = 4,    /* the sweep cannot go on if it is incomplete */
	PORTS = 8,    /* sets up ports, which a new master that repairs first leaves for later */
};

/* Either a pass or a function. */
struct step {
	pass_visit_fn *visit;
	unsigned flags;
	step_fn *run;
};

static void pass_ended(struct pass *pass)
{
	struct sweeper *sweeper = pass->creator;

	if (pass->incomplete)
		sweep_set_state(sweeper, pass->stopped ? SWEEP_ABORTED : SWEEP_INCOMPLETE);
	sweep_continue(sweeper);
}

static void vital_pass_ended(struct pass *pass)
{
	if (pass->incomplete)
		sweep_set_state(pass->creator, SWEEP_ABORTED);
	sweep_continue(pass->creator);
}

struct pass *sweep_start_pass(struct sweeper *sweeper, GPtrArray *nodes, pass_visit_fn *visit,
			      pass_done_fn *done, void *arg)
{
	struct pass *pass = pass_start(sweeper->sm, nodes, visit, done, arg);

	pass->creator = sweeper;
	return pass_keep(&sweeper->sweep.pass, pass);
}

static enum progress start_pass(struct sweeper *sweeper, pass_visit_fn *visit, unsigned flags)
{
	struct sweep *sweep = &sweeper->sweep;
	GPtrArray *nodes = flags & SWITCHES ? sweep->switches : sweep->nodes;

	if (!nodes->len)
		return STEP_DONE;
	sweep_start_pass(sweeper, nodes, visit, flags & VITAL ? vital_pass_ended : pass_ended,
			 &sweep->goal);
	return STEP_WAITS;
}

static enum progress discover(struct sweeper *sweeper)
{
	discovery_start(sweeper->discovery);
	return STEP_WAITS;
}

static void wait_ended(void *sweeper, bool reached)
{
	if (!reached)
		sweep_set_state(sweeper, SWEEP_ABORTED);
	sweep_continue(sweeper);
}

/* A key that a port holds and the store does not would lock the next run out. */
static enum progress store_key(struct sweeper *sweeper)
{
	if (!keys_record(sweeper->sm))
		return STEP_DONE;
	ledger_when_safe(sweeper->sm->ledger, wait_ended, sweeper);
	return STEP_WAITS;
}

static enum progress pause_tenants(struct sweeper *sweeper)
{
	return tenants_pause(sweeper->tenants, wait_ended, sweeper) ? STEP_DONE : STEP_WAITS;
}

/* The next pass writes the same tables, and finds out what is incomplete. */
static void revoking_ended(struct pass *pass)
{
	if (pass->stopped || !tenants_review_revocations(pass->arg))
		sweep_set_state(pass->creator, SWEEP_ABORTED);
	sweep_continue(pass->creator);
}

static enum progress revoke_pkeys(struct sweeper *sweeper)
{
	sweep_start_pass(sweeper, sweeper->sweep.nodes, tenants_revoke, revoking_ended,
			 sweeper->tenants);
	return STEP_WAITS;
}

static enum progress announce_pkeys(struct sweeper *sweeper)
{
	tenants_withhold(sweeper->tenants, sweeper->sweep.nodes,
			 sweeper->role == SWEEPER_TAKING_OVER_COLD);
	sm_notify(sweeper->sm, pkeys_known);
	return STEP_DONE;
}

static enum progress resume_tenants(struct sweeper *sweeper)
{
	tenants_resume(sweeper->tenants, sweeper->sweep.nodes);
	return STEP_DONE;
}

static enum progress write_waves(struct sweeper *sweeper, size_t until)
{
	struct sweep *sweep = &sweeper->sweep;

	if (sweep->waves_done >= until)
		return STEP_DONE;
	sweep->goal.wave = &sweep->task.rollout->waves[sweep->waves_done++];
	sweep->goal.next_write = 0;
	start_pass(sweeper, lft_write_wave, SWITCHES | VITAL);
	return STEP_WAITS_AGAIN;
}

static enum progress write_early_waves(struct sweeper *sweeper)
{
	return write_waves(sweeper, sweeper->sweep.task.rollout->waves_before_activation);
}

static enum progress write_late_waves(struct sweeper *sweeper)
{
	return write_waves(sweeper, sweeper->sweep.task.rollout->wave_count);
}

/* Aborts unless every trunk is Active, since the late waves route over them. */
static enum progress require_trunks(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;

	for_each_pointer (struct node, node, sweep->nodes)
		for_each_port (port, node)
			if (port_joins_switches(port) && port_state(port) != PORT_ACTIVE)
				sweep_set_state(sweeper, SWEEP_ABORTED);
	return STEP_DONE;
}

static void continue_anyway(void *sweeper, bool reached)
{
	sweep_continue(sweeper);
}

/* Hosts do not wait for a silent switch's multicast table. */
static enum progress write_multicast(struct sweeper *sweeper)
{
	mft_when_written(sweeper->mft, continue_anyway, sweeper);
	return STEP_WAITS;
}

bool changes_routes(const struct routing_task *task)
{
	for (uint32_t port = 0; port < task->graph->port_count; port++)
		if (task->graph->ports[port].peer != GRAPH_NONE &&
		    task->graph->ports[port].flags & LINK_PENDING)
			return true;
	return task->rollout->wave_count;
}

/* A sweep that changes no route and activates no cable adds nothing to what is in force. */
static enum progress read_inherited_trees(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;

	if (!inherited_trees_exist(sweeper->sm, sweep->switches) || !changes_routes(&sweep->task) ||
	    !inherited_trees_grow(&sweep->goal.trees, sweep->goal.graph))
		return STEP_DONE;
	start_pass(sweeper, inherited_trees_read, SWITCHES | VITAL);
	return STEP_WAITS_AGAIN;
}

static enum progress cut_inherited_trees(struct sweeper *sweeper)
{
	struct inherited_trees *trees = &sweeper->sweep.goal.trees;

	trees->barred = sweeper->sweep.task.rollout->barred;
	return trees->tables.blocks ? start_pass(sweeper, inherited_trees_cut, SWITCHES | VITAL) :
				      STEP_DONE;
}

static enum progress cut_multicast(struct sweeper *sweeper)
{
	const struct routing_task *task = &sweeper->sweep.task;

	mft_bar(sweeper->mft, task->routes->graph, task->rollout->barred);
	if (!mft_blocks_activation(sweeper->mft))
		return STEP_DONE;
	mft_when_written(sweeper->mft, wait_ended, sweeper);
	return STEP_WAITS;
}

static const struct step steps[] = {
	/* Discover */
	{ .run = discover, .flags = READS },
	{ .run = planes_read, .flags = READS },
	{ .run = planes_refuse, .flags = READS },
	{ .run = end_needless_first_repair, .flags = READS },
	/* Decide */
	{ .run = leftovers_read, .flags = READS },
	{ .run = hold_election, .flags = READS },
	{ .run = survey_vports, .flags = READS },
	{ .run = plan_sweep, .flags = READS },
	{ adaptive_stop_early, SWITCHES | VITAL },
	{ ports_keep_disabled, VITAL },
	{ digests_read, READS | SWITCHES | VITAL },
	{ lft_read, READS | SWITCHES | VITAL },
	{ .run = start_routing, .flags = READS },
	/* P_Keys and LIDs, while a worker routes */
	{ .run = store_key },
	{ .run = pause_tenants, .flags = PORTS },
	{ pkeys_read, READS | PORTS },
	{ .run = announce_pkeys, .flags = PORTS },
	{ .run = revoke_pkeys, .flags = PORTS },
	{ reconcile_partitions, PORTS },
	{ .run = inherit_accepted, .flags = PORTS },
	{ ports_address_own, PORTS },
	{ ports_address, PORTS },
	{ refresh_sm_addresses, PORTS },
	{ .run = resume_tenants, .flags = PORTS },
	/* Make the tables safe for new cables */
	{ .run = await_routing, .flags = READS },
	{ .run = read_inherited_trees },
	{ .run = order_around_trees },
	{ .run = make_way_for_routes },
	{ trunks_fence, SWITCHES | VITAL },
	{ lft_set_idle_top, SWITCHES | VITAL },
	{ .run = write_early_waves },
	{ lft_fill_idle, SWITCHES | VITAL },
	/* Bring up the cables between switches */
	{ reconcile_links, PORTS },
	{ ports_configure, PORTS },
	{ .run = cut_inherited_trees },
	{ .run = cut_multicast },
	{ trunks_arm, PORTS },
	{ links_confirm, PORTS },
	{ trunks_activate, PORTS },
	{ .run = require_trunks },
	/* Move the routes, and publish */
	{ .run = write_late_waves },
	{ adaptive_doubt_table, SWITCHES },
	{ reconcile_routes, SWITCHES | VITAL },
	{ lft_set_top, SWITCHES | VITAL },
	{ adaptive_stop, SWITCHES },
	{ .run = publish, .flags = READS },
	{ .run = write_multicast },
	/* Bring up the hosts */
	{ hosts_arm, PORTS },
	{ links_confirm, PORTS },
	{ hosts_activate, PORTS },
	{ ports_reregister, PORTS },
	{ .run = activate_vports, .flags = PORTS },
	{ .run = follow_lanes, .flags = PORTS },
};

static enum progress take_step(struct sweeper *sweeper, const struct step *step)
{
	if ((!sweeper->sweep.as_master && !(step->flags & READS)) ||
	    (sweeper->status.repairs_first && step->flags & PORTS))
		return STEP_DONE;
	return step->run ? step->run(sweeper) : start_pass(sweeper, step->visit, step->flags);
}

static void sweep_clear(struct sweep *sweep)
{
	g_clear_pointer(&sweep->nodes, g_ptr_array_unref);
	g_clear_pointer(&sweep->switches, g_ptr_array_unref);
	inherited_trees_clear(&sweep->goal.trees);
	routing_task_clear(&sweep->task);
	*sweep = (struct sweep){ 0 };
}

void sweep_set_state(struct sweeper *sweeper, enum sweep_state state)
{
	struct sweep *sweep = &sweeper->sweep;

	if (state == SWEEP_IDLE)
		sweep_clear(sweep);
	sweep->state = MAX(sweep->state, state);
	sweeper->status.busy = sweep->state != SWEEP_IDLE;
}

void sweep_continue(void *arg)
{
	struct sweeper *sweeper = arg;
	struct sweep *sweep = &sweeper->sweep;

	if (sweeper->halted)
		return;
	while (sweep->state < SWEEP_ABORTED && sweep->next_step < G_N_ELEMENTS(steps)) {
		enum progress progress = take_step(sweeper, &steps[sweep->next_step++]);

		if (progress == STEP_WAITS_AGAIN)
			sweep->next_step--;
		else if (progress == STEP_ENDS_SWEEP)
			sweep->next_step = G_N_ELEMENTS(steps);
		if (progress == STEP_WAITS || progress == STEP_WAITS_AGAIN)
			return;
	}
	tenants_resume(sweeper->tenants, NULL);
	if (!must_await_worker(sweep)) /* it reads tables that the next discovery may free */
		sweeper_sweep_ended(sweeper);
}

void sweep_start(struct sweeper *sweeper)
{
	sweep_set_state(sweeper, SWEEP_RUNNING);
	sweeper->sweep.before = *mad_engine_counters(sweeper->sm->mad);
	sweeper->sweep.started_us = loop_now_us(sweeper->sm->loop);
	sweep_continue(sweeper);
}

void sweep_abort(struct sweeper *sweeper)
{
	if (!sweeper->status.busy)
		return;
	sweep_set_state(sweeper, SWEEP_ABORTED);
	if (sweeper->sweep.pass)
		pass_stop(sweeper->sweep.pass);
}
