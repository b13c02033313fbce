/*
 * One round: the steps from a look at the fabric to its ports going Active, in the order that
 * hardware needs. Every step works from the difference between the model and what is wanted, so
 * a round can be cut short anywhere and the next one carries on.
 */
#include "apply/adaptive.h"
#include "apply/disabled.h"
#include "apply/lft.h"
#include "apply/links.h"
#include "apply/mft.h"
#include "apply/pkeys.h"
#include "apply/ports.h"
#include "apply/qos.h"
#include "apply/sm_address.h"
#include "sweep/digests.h"
#include "sweep/leftovers.h"
#include "sweep/state.h"

enum step_flag {
	READS = 1,    /* a standby takes this step too */
	SWITCHES = 2, /* visits every switch rather than the unsettled nodes */
	VITAL = 4,    /* the round cannot go on if it is incomplete */
	STANDBY_ONLY = 8,
};

/* Either a pass or a function. */
struct step {
	pass_visit_fn *visit;
	unsigned flags;
	step_fn *run;
};

static void pass_ended(struct pass *pass)
{
	struct sweep *sweep = pass->creator;
	struct round *round = &sweep->round;

	round->pass = NULL;
	round->incomplete |= pass->incomplete;
	round->aborted |= pass->stopped;
	round_continue(sweep);
}

static void vital_pass_ended(struct pass *pass)
{
	struct sweep *sweep = pass->creator;

	sweep->round.aborted |= pass->incomplete;
	pass_ended(pass);
}

static enum progress start_pass(struct sweep *sweep, pass_visit_fn *visit, unsigned flags)
{
	struct round *round = &sweep->round;
	GPtrArray *nodes = flags & SWITCHES ? round->switches : round->nodes;

	if (!nodes->len)
		return STEP_DONE;
	round->pass = pass_start(sweep->sm, nodes, visit,
				 flags & VITAL ? vital_pass_ended : pass_ended, &round->goal);
	round->pass->creator = sweep;
	return STEP_WAITS;
}

static enum progress look(struct sweep *sweep)
{
	observer_look(sweep->observer);
	return STEP_WAITS;
}

static void key_stored(void *arg, bool safe)
{
	struct sweep *sweep = arg;

	sweep->round.aborted |= !safe;
	round_continue(sweep);
}

/* A key that a port holds and the store does not would lock the next run out. */
static enum progress store_key(struct sweep *sweep)
{
	if (!keys_record(sweep->sm))
		return STEP_DONE;
	ledger_when_safe(sweep->sm->ledger, key_stored, sweep);
	return STEP_WAITS;
}

static enum progress announce_pkeys(struct sweep *sweep)
{
	sm_notify(sweep->sm, pkeys_known);
	return STEP_DONE;
}

static enum progress write_waves(struct sweep *sweep, size_t until)
{
	struct round *round = &sweep->round;

	if (round->waves_done >= until)
		return STEP_DONE;
	round->goal.wave = &round->job.rollout->waves[round->waves_done++];
	round->goal.next_write = 0;
	start_pass(sweep, lft_write_wave, SWITCHES | VITAL);
	return STEP_WAITS_AGAIN;
}

static enum progress write_early_waves(struct sweep *sweep)
{
	return write_waves(sweep, sweep->round.job.rollout->waves_before_activation);
}

static enum progress write_late_waves(struct sweep *sweep)
{
	return write_waves(sweep, sweep->round.job.rollout->wave_count);
}

/* The routes that follow rely on them. */
static enum progress require_trunks(struct sweep *sweep)
{
	struct round *round = &sweep->round;

	for (guint i = 0; i < round->nodes->len; i++)
		for_each_port (port, (struct node *)round->nodes->pdata[i])
			round->aborted |=
				port_joins_switches(port) && port_state(port) != PORT_ACTIVE;
	return STEP_DONE;
}

static enum progress write_multicast(struct sweep *sweep)
{
	mft_when_written(sweep->mft, round_continue, sweep);
	return STEP_WAITS;
}

static bool changes_routes(const struct routing_job *job)
{
	for (uint32_t port = 0; port < job->graph->port_count; port++)
		if (job->graph->ports[port].peer != GRAPH_NONE &&
		    job->graph->ports[port].flags & LINK_PENDING)
			return true;
	return job->rollout->wave_count;
}

/* A sweep that changes no route and activates no cable adds nothing to what is in force. */
static enum progress read_inherited_trees(struct sweep *sweep)
{
	struct round *round = &sweep->round;

	if (!inherited_trees_exist(sweep->sm, round->switches) || !changes_routes(&round->job) ||
	    !inherited_trees_grow(&round->goal.trees, round->goal.graph))
		return STEP_DONE;
	start_pass(sweep, inherited_trees_read, SWITCHES | VITAL);
	return STEP_WAITS_AGAIN;
}

static enum progress cut_inherited_trees(struct sweep *sweep)
{
	struct inherited_trees *trees = &sweep->round.goal.trees;

	trees->barred = sweep->round.job.rollout->barred;
	return trees->tables.blocks ? start_pass(sweep, inherited_trees_cut, SWITCHES | VITAL) :
				      STEP_DONE;
}

static enum progress cut_multicast(struct sweep *sweep)
{
	const struct routing_job *job = &sweep->round.job;

	mft_bar(sweep->mft, job->routes->graph, job->rollout->barred);
	return mft_blocks_activation(sweep->mft) ? write_multicast(sweep) : STEP_DONE;
}

static const struct step steps[] = {
	{ .run = look, .flags = READS },
	{ .run = leftovers_read, .flags = READS },
	{ .run = plan_round, .flags = READS },
	{ adaptive_stop_early, SWITCHES | VITAL },
	{ ports_keep_disabled, VITAL },
	{ digests_read, READS | STANDBY_ONLY | SWITCHES | VITAL },
	{ lft_read, READS | SWITCHES | VITAL },
	{ .run = start_routing, .flags = READS },
	{ .run = store_key },
	{ pkeys_read, READS },
	{ .run = announce_pkeys },
	{ pkeys_write },
	{ ports_address_own },
	{ ports_address },
	{ refresh_sm_addresses },
	{ .run = await_routing, .flags = READS },
	{ .run = read_inherited_trees },
	{ .run = order_around_trees },
	{ trunks_fence, SWITCHES | VITAL },
	{ lft_set_idle_top, SWITCHES | VITAL },
	{ .run = write_early_waves },
	{ lft_fill_idle, SWITCHES | VITAL },
	{ qos_write },
	{ ports_configure },
	{ .run = cut_inherited_trees },
	{ .run = cut_multicast },
	{ trunks_arm },
	{ links_confirm },
	{ trunks_activate },
	{ .run = require_trunks },
	{ .run = write_late_waves },
	{ adaptive_doubt_table, SWITCHES },
	{ lft_fill, SWITCHES | VITAL },
	{ lft_set_top, SWITCHES | VITAL },
	{ adaptive_stop, SWITCHES },
	{ .run = publish, .flags = READS },
	{ .run = write_multicast },
	{ hosts_arm },
	{ links_confirm },
	{ hosts_activate },
	{ ports_reregister },
	{ .run = follow_lanes },
};

static enum progress take_step(struct sweep *sweep, const struct step *step)
{
	if (sweep->round.as_master ? step->flags & STANDBY_ONLY : !(step->flags & READS))
		return STEP_DONE;
	return step->run ? step->run(sweep) : start_pass(sweep, step->visit, step->flags);
}

void round_clear(struct round *round)
{
	struct routing_job *job = &round->job;

	g_clear_pointer(&round->nodes, g_ptr_array_unref);
	g_clear_pointer(&round->switches, g_ptr_array_unref);
	g_clear_pointer(&job->rollout, rollout_free);
	g_clear_pointer(&job->routes, routes_unref);
	g_clear_pointer(&job->previous, routes_unref);
	g_clear_pointer(&job->published, routes_unref);
	g_clear_pointer(&job->policy, policy_unref);
	g_clear_pointer(&job->memo, g_bytes_unref);
	g_clear_error(&job->error);
	inherited_trees_clear(&round->goal.trees);
	graph_unref(job->graph);
	g_free(job->in_force);
	*round = (struct round){ 0 };
}

void round_continue(void *arg)
{
	struct sweep *sweep = arg;
	struct round *round = &sweep->round;

	if (sweep->halted)
		return;
	while (!round->aborted && round->next_step < G_N_ELEMENTS(steps)) {
		enum progress progress = take_step(sweep, &steps[round->next_step++]);

		if (progress == STEP_WAITS_AGAIN)
			round->next_step--;
		else if (progress == STEP_ENDS_ROUND)
			round->next_step = G_N_ELEMENTS(steps);
		if (progress == STEP_WAITS || progress == STEP_WAITS_AGAIN)
			return;
	}
	round->awaiting = round->routing; /* the worker reads the tables that a look may free */
	if (!round->awaiting)
		sweep_round_ended(sweep);
}

void round_start(struct sweep *sweep)
{
	sweep->round.before = *mad_engine_counters(sweep->sm->mad);
	sweep->round.started_us = loop_now_us(sweep->sm->loop);
	round_continue(sweep);
}

void round_abort(struct sweep *sweep)
{
	if (!sweep->status.busy)
		return;
	sweep->round.aborted = true;
	if (sweep->round.pass)
		pass_stop(sweep->round.pass);
}
