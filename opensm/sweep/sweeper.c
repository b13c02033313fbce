/* When sweeps run, and what the election and the configuration ask of them. */
#include "apply/congestion.h"
#include "apply/virtualization.h"
#include "core/policy_record.h"
#include "core/vports.h"
#include "sweep/adaptive.h"
#include "sweep/calm.h"
#include "sweep/digests.h"
#include "sweep/leftovers.h"
#include "sweep/light_sweep.h"
#include "sweep/read_back.h"
#include "sweep/report.h"
#include "sweep/saved_tables.h"
#include "sweep/state.h"
#include "sweep/watch.h"

/*
 * After a calm, a sweep starts at once. While they follow each other closely, each waits twice as
 * long as the last, so that a burst of changes is repaired in a few sweeps.
 */
enum { CALM_MS = 500, LONGEST_HOLD_OFF_MS = 250 };
/* A sweep that has not ended this long after news of a change may be waiting for the dead. */
enum { INTERRUPT_AFTER_MS = 50 };
enum { MOST_SWEEPS_UNREPORTED = 10 };
enum { FIRST_RETRY_MS = 100, LONGEST_RETRY_MS = 10 * 1000 };

static const struct event_type sweep_event = { "round", SEVERITY_DEBUG };
static const struct event_type own_link_down_event = { "own_link_down", SEVERITY_ERROR };
static const struct event_type own_link_up_event = { "own_link_up", SEVERITY_INFO };

static void start(void *arg)
{
	struct sweeper *sweeper = arg;

	if (sweeper->status.busy || sweeper->claim || sweeper->halted ||
	    !adaptive_yields(sweeper)) {
		sweeper->wanted = true;
		return;
	}
	if (loop_now_ms(sweeper->sm->loop) - sweeper->ended_ms > CALM_MS)
		sweeper->hold_off_ms = 0;
	else
		sweeper->hold_off_ms = MIN(sweeper->hold_off_ms * 2 + 1, LONGEST_HOLD_OFF_MS);
	sweeper->wanted = false;
	sweeper->status.sweeps++;
	if (sweeper->sm->state == SM_MASTER)
		takeover_note_rest(sweeper, false);
	sweep_start(sweeper);
}

static void start_in(struct sweeper *sweeper, uint64_t delay_ms)
{
	uint64_t at_ms = loop_now_ms(sweeper->sm->loop) + delay_ms;

	if (timer_running(sweeper->starter) && sweeper->start_ms <= at_ms)
		return;
	sweeper->start_ms = at_ms;
	timer_start(sweeper->starter, delay_ms);
}

void sweeper_start_soon(struct sweeper *sweeper)
{
	uint64_t idle_ms = loop_now_ms(sweeper->sm->loop) - sweeper->ended_ms;

	if (sweeper->status.busy)
		sweeper->wanted = true;
	else
		start_in(sweeper,
			 sweeper->hold_off_ms > idle_ms ? sweeper->hold_off_ms - idle_ms : 0);
}

static void start_soon(void *sweeper)
{
	sweeper_start_soon(sweeper);
}

static void interrupt(void *arg)
{
	struct sweeper *sweeper = arg;

	if (sweeper->sm->state == SM_MASTER && !sweeper->sweep.as_master) { /* still discovering */
		timer_start(sweeper->interrupter, INTERRUPT_AFTER_MS);
		return;
	}
	/* Never two in a row, so that a storm cannot keep new ports from coming up. */
	if (sweeper->interrupted || !sweeper->sweep.as_master ||
	    !discovery_has_requests(sweeper->discovery))
		return;
	sweep_set_state(sweeper, SWEEP_INTERRUPTED);
	sweep_abort(sweeper);
}

void sweeper_suspect(struct sweeper *sweeper, struct node *node, enum check checks)
{
	discovery_request(sweeper->discovery, node, checks);
	if (sweeper->status.paused)
		return;
	if (!sweeper->status.busy)
		sweeper_start_soon(sweeper);
	else if (checks & CHECK_SWITCH && !timer_running(sweeper->interrupter))
		timer_start(sweeper->interrupter, INTERRUPT_AFTER_MS);
}

static void conclude_as_master(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;
	bool aborted = sweep->state >= SWEEP_ABORTED;
	g_autofree char *trouble = NULL;

	if (sweep->published_us) {
		announce_ports(sweeper);
		digests_record(sweeper->digests, sweep->nodes);
	}
	report_changes(sweeper->report, sweep->published_us);
	if (sweeper->status.repairs_first)
		return;
	if (sweep->published_us && !aborted)
		congestion_request(sweeper->congestion, sweep->nodes);
	if (sweep->published_us && sweep->state == SWEEP_RUNNING) {
		takeover_note_rest(sweeper, true);
		if (sweep->switches)
			saved_tables_note_change(sweeper->saved_tables);
	}
	if (sweep->published_us && sweeper->recheck) {
		sweeper->recheck = false;
		discovery_request_all(sweeper->discovery, CHECK_SWITCH);
	}
	if (sweeper->routing_error)
		trouble = g_strdup_printf("no routes: %s", sweeper->routing_error);
	else if (sweep->state >= SWEEP_INCOMPLETE)
		trouble = g_strdup("some settings have not been taken yet; still trying");

	/* Whether the subnet is up is not said while more sweeps are due, up to a limit. */
	bool more = aborted || sweeper->wanted || discovery_has_requests(sweeper->discovery);

	if (more && ++sweeper->sweeps_unreported < MOST_SWEEPS_UNREPORTED) {
		report_note_blocks(sweeper->report);
	} else {
		sweeper->sweeps_unreported = 0;
		report_health(sweeper->report, trouble);
	}
	if (sweep->published_us && !aborted)
		sm_notify(sweeper->sm, settled);
}

static void conclude(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;

	if (sweeper->sweep.as_master && sm->state == SM_MASTER) {
		conclude_as_master(sweeper);
		return;
	}
	if (sweeper->watch && discovery_connected(sweeper->discovery) && sm->fabric->self->known) {
		watch_note_discovery(sweeper->watch);
		report_observed(sweeper->report);
		sm_notify(sm, settled);
		return;
	}
	report_changes(sweeper->report, 0);
	report_note_blocks(sweeper->report);
	if (!sm->fabric->self || !sm->fabric->self->known) {
		report_not_up(sweeper->report,
			      "our own port does not answer; if it has an M_Key, configure it",
			      true);
		sweep_set_state(sweeper, SWEEP_INCOMPLETE);
		if (sm->fabric->self)
			discovery_request(sweeper->discovery, sm->fabric->self->node, CHECK_ALL);
	}
}

/* A sweep passes over a port that is to be read again, or that cannot come up yet. */
static bool was_passed_over(const struct node *node)
{
	for_each_port (port, node)
		if ((port->stale && port_reachable(port)) ||
		    (port->peer && port_state(port) != PORT_ACTIVE))
			return true;
	return false;
}

static void log_sweep(const struct sweeper *sweeper)
{
	const struct mad_counters *now = mad_engine_counters(sweeper->sm->mad);
	const struct sweep *sweep = &sweeper->sweep;

	emit(sweeper->sm->events, &sweep_event, NULL,
	     "sweep %" PRIu64 " %s after %.1f ms: %u nodes to set up, %" PRIu64 " Gets, %" PRIu64
	     " Sets",
	     sweeper->status.sweeps,
	     sweep->state >= SWEEP_ABORTED    ? "was cut short" :
	     sweep->state == SWEEP_INCOMPLETE ? "left work undone" :
						"ended",
	     (double)sweeper->status.last_sweep_us / 1000, sweep->nodes ? sweep->nodes->len : 0,
	     now->smp_gets - sweep->before.smp_gets, now->smp_sets - sweep->before.smp_sets);
}

void sweeper_sweep_ended(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;

	for (guint i = 0; sweep->nodes && i < sweep->nodes->len; i++) {
		struct node *node = sweep->nodes->pdata[i];

		if (sweep->state >= SWEEP_INCOMPLETE || was_passed_over(node))
			node_request_setup(node);
	}
	timer_stop(sweeper->interrupter);
	sweeper->interrupted = sweep->state == SWEEP_INTERRUPTED;
	sweeper->ended_ms = loop_now_ms(sweeper->sm->loop);
	sweeper->status.last_sweep_us = loop_now_us(sweeper->sm->loop) - sweep->started_us;
	conclude(sweeper);
	log_sweep(sweeper);

	bool aborted = sweep->state >= SWEEP_ABORTED, incomplete = sweep->state >= SWEEP_INCOMPLETE;
	bool partial = sweeper->status.repairs_first;
	bool published = sweep->as_master && sweep->published_us && !aborted && !partial;
	bool was_ours = sweeper->status.sweeps > sweeper->sweeps_before_role;

	sweep_set_state(sweeper, SWEEP_IDLE);
	if (was_ours)
		takeover_next_stage(sweeper);
	sweeper->retry_ms =
		incomplete ? CLAMP(sweeper->retry_ms * 2, FIRST_RETRY_MS, LONGEST_RETRY_MS) : 0;
	if (incomplete)
		start_in(sweeper, sweeper->retry_ms);
	if (sweeper->wanted ||
	    (discovery_has_requests(sweeper->discovery) && (aborted || !sweeper->status.paused)))
		sweeper_start_soon(sweeper);
	if (published)
		adaptive_resume(sweeper);
	if (!aborted && !partial)
		waiters_wake(&sweeper->waiters, sweeper->status.sweeps, true);
}

void sweeper_set_up_all(struct sweeper *sweeper)
{
	for_each_node (node, sweeper->sm->fabric)
		if (node->present)
			node_request_setup(node);
}

void sweeper_set_role(struct sweeper *sweeper, enum sweeper_role role)
{
	sweeper->role = role;
	sweeper->lids_settled |= role == SWEEPER_FOLLOWING;
	if (role == SWEEPER_LEADING) /* the sweep that took over has published, and goes on */
		return;

	/* Whatever was planned in the old role is void. */
	sweeper->sweeps_before_role = sweeper->status.sweeps;
	takeover_stop(sweeper);
	tenants_await_sweep(sweeper->tenants);
	sweep_abort(sweeper);
	congestion_stop(sweeper->congestion);
	if (sweeper->claim)
		pass_stop(sweeper->claim);
	sweeper->hold_off_ms = 0;
	sweeper->target_void = true;
	sweeper_start_soon(sweeper);
}

void sweeper_lead(struct sweeper *sweeper, bool ledger_complete)
{
	struct sm *sm = sweeper->sm;
	bool after_standby = sweeper->role != SWEEPER_STARTING;
	bool cold = !ledger_complete || sweeper->role == SWEEPER_TAKING_OVER_COLD;

	sweeper_set_role(sweeper, cold ? SWEEPER_TAKING_OVER_COLD : SWEEPER_TAKING_OVER);
	sm_record_policy(sm);
	vports_load(sm);
	report_not_up(sweeper->report, "the fabric is being set up", false);
	sweeper_set_up_all(sweeper);
	takeover_start(sweeper, after_standby);
}

void sweeper_follow(struct sweeper *sweeper)
{
	sweeper_set_role(sweeper, SWEEPER_FOLLOWING);
	/* The master gives our M_Key to the ports, and a reload may give us another. */
	keys_record(sweeper->sm);
	set_serving(sweeper->sm, false);
	report_not_up(sweeper->report, "this manager is not the master", false);
}

void sweeper_resume(struct sweeper *sweeper)
{
	sweeper_start_soon(sweeper);
}

void sweeper_pause(struct sweeper *sweeper, bool paused)
{
	sweeper->status.paused = paused;
	if (!paused)
		sweeper_start_soon(sweeper);
}

void sweeper_read_all(struct sweeper *sweeper)
{
	sweeper->status.full_sweeps++;
	discovery_request_all(sweeper->discovery, CHECK_ALL);
	sweeper_start_soon(sweeper);
}

void sweeper_read_node(struct sweeper *sweeper, struct node *node)
{
	discovery_request(sweeper->discovery, node,
			  CHECK_IDENTITY | CHECK_SWITCH | CHECK_OWN_PORTS);
	sweeper_start_soon(sweeper);
}

void sweeper_when_settled(struct sweeper *sweeper, waiter_fn *then, void *arg)
{
	waiters_add(&sweeper->waiters, sweeper->status.sweeps + 1, then, arg);
	sweeper->hold_off_ms = 0; /* that is for storms, and here somebody is waiting */
	sweeper_start_soon(sweeper);
}

void sweeper_cancel_wait(struct sweeper *sweeper, void *arg)
{
	waiters_cancel(&sweeper->waiters, arg);
}

static void changed(void *arg, struct change *change)
{
	struct sweeper *sweeper = arg;

	if (change->kind == LINK_WENT_DOWN || change->kind == LINK_CAME_UP)
		flaps_note(sweeper->sm, change->places, change->kind == LINK_WENT_DOWN,
			   sweeper->status.sweeps);
	if (sweeper->sm->state == SM_MASTER || sweeper->watch)
		report_change(sweeper->report, change, sweeper->sweep.started_us);
	else
		g_free(change->what);
}

void sweeper_on_node_suspected(struct sweeper *sweeper, struct node *node)
{
	discovery_request(sweeper->discovery, node, CHECK_IDENTITY | CHECK_SWITCH);
	sweeper_start_soon(sweeper);
}

void sweeper_on_own_link_changed(struct sweeper *sweeper, bool up)
{
	struct port *own = sweeper->sm->fabric->self;

	if (up) {
		emit(sweeper->sm->events, &own_link_up_event, own, "our own port is up again: %s",
		     port_label(own).text);
		report_not_up(sweeper->report, "the fabric is being discovered", false);
		return;
	}
	emit(sweeper->sm->events, &own_link_down_event, own,
	     "our own port is down: %s; waiting for its link", link_label(own).text);
	report_not_up(sweeper->report, "our own port is down; check its cable", false);
}

void sweeper_on_reconfigured(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;

	keys_refresh(sm);
	if (sweeper->role == SWEEPER_FOLLOWING)
		keys_record(sm);
	for_each_node (node, sm->fabric) {
		sm_name_node(sm, node);
		if (node->sw) { /* a reload tries adaptive routing again */
			node->sw->ar.declined = NULL;
			node->sw->ar.silences = 0;
		}
	}
	sweeper_set_up_all(sweeper);
	sm->fabric->version++;
	tenants_await_sweep(sweeper->tenants);
	sweep_abort(sweeper); /* its steps must all work from one policy */
	congestion_stop(sweeper->congestion);
	sweeper_start_soon(sweeper);
}

void sweeper_on_record_changed(struct sweeper *sweeper, const struct ledger_record *record)
{
	digests_note_record(sweeper->digests, record);
	keys_note_record(sweeper, record);
}

struct sweeper *sweeper_new(struct sm *sm, struct mft *mft, struct tenants *tenants)
{
	struct sweeper *sweeper = g_new0(struct sweeper, 1);

	sweeper->sm = sm;
	sweeper->mft = mft;
	sweeper->tenants = tenants;
	sweeper->discovery = discovery_new(sm, changed, sweep_continue, sweeper);
	sweeper->report = report_new(sm, &sweeper->status);
	sweeper->light_sweep = light_sweep_new(sweeper);
	sweeper->calm = calm_new(sweeper);
	sweeper->congestion = congestion_new(sm);
	sweeper->digests = digests_new(sweeper);
	sweeper->leftovers = leftovers_new(sweeper);
	sweeper->read_back = read_back_new(sweeper);
	sweeper->saved_tables = saved_tables_new(sm);
	sweeper->watch = sm->config->observe ? watch_new(sweeper) : NULL;
	sweeper->surveys = surveys_new();
	sweeper->starter = timer_new(sm->loop, start, sweeper);
	sweeper->interrupter = timer_new(sm->loop, interrupt, sweeper);
	sweeper->undamper = timer_new(sm->loop, start_soon, sweeper);
	sweeper->status.full_sweeps = 1;
	keys_refresh(sm);
	mad_listen(sm->mad, CLASS_SMP_LID, ATTR_NOTICE, handle_trap, sweeper);
	start_in(sweeper, 0);
	return sweeper;
}

void sweeper_halt(struct sweeper *sweeper)
{
	sweeper->halted = true;
}

void sweeper_free(struct sweeper *sweeper)
{
	ledger_cancel_waits(sweeper->sm->ledger, sweeper);
	sweep_set_state(sweeper, SWEEP_IDLE);
	g_clear_pointer(&sweeper->watch, watch_free);
	adaptive_work_clear(&sweeper->adaptive);
	leftovers_free(sweeper->leftovers);
	read_back_free(sweeper->read_back);
	saved_tables_free(sweeper->saved_tables);
	calm_free(sweeper->calm);
	g_hash_table_unref(sweeper->surveys);
	congestion_free(sweeper->congestion);
	digests_free(sweeper->digests);
	light_sweep_free(sweeper->light_sweep);
	report_free(sweeper->report);
	discovery_free(sweeper->discovery);
	timer_free(sweeper->starter);
	timer_free(sweeper->interrupter);
	timer_free(sweeper->undamper);
	waiters_clear(&sweeper->waiters);
	g_clear_pointer(&sweeper->target, routes_unref);
	g_free(sweeper->routing_error);
	g_free(sweeper);
}

const struct sweeper_status *sweeper_status(const struct sweeper *sweeper)
{
	return &sweeper->status;
}
