/* When rounds run, and what the election and the configuration ask of them. */
#include "sweep/digests.h"
#include "sweep/leftovers.h"
#include "sweep/patrol.h"
#include "sweep/report.h"
#include "sweep/state.h"

/*
 * After a calm, a round starts at once. While they follow each other closely, each waits twice as
 * long as the last, so that a burst of changes is repaired in a few rounds.
 */
enum { CALM_MS = 500, LONGEST_HOLD_OFF_MS = 250 };
/* A round that has not ended this long after news of a change may be waiting for the dead. */
enum { INTERRUPT_AFTER_MS = 50 };
enum { ROUNDS_WITHOUT_VERDICT = 10 };
enum { FIRST_RETRY_MS = 100, LONGEST_RETRY_MS = 10 * 1000 };

static const struct event_type round_event = { "round", SEVERITY_DEBUG };
static const struct event_type own_link_down_event = { "own_link_down", SEVERITY_ERROR };
static const struct event_type own_link_up_event = { "own_link_up", SEVERITY_INFO };

struct waiter {
	loop_fn *then;
	void *arg;
	uint64_t after_round;
};

static void start(void *arg)
{
	struct sweep *sweep = arg;

	if (sweep->status.busy || sweep->claim || sweep->halted) {
		sweep->wanted = true;
		return;
	}
	if (loop_now_ms(sweep->sm->loop) - sweep->ended_ms > CALM_MS)
		sweep->hold_off_ms = 0;
	else
		sweep->hold_off_ms = MIN(sweep->hold_off_ms * 2 + 1, LONGEST_HOLD_OFF_MS);
	sweep->wanted = false;
	sweep->status.busy = true;
	sweep->status.rounds++;
	round_start(sweep);
}

static void start_in(struct sweep *sweep, uint64_t delay_ms)
{
	uint64_t at_ms = loop_now_ms(sweep->sm->loop) + delay_ms;

	if (timer_running(sweep->starter) && sweep->start_ms <= at_ms)
		return;
	sweep->start_ms = at_ms;
	timer_start(sweep->starter, delay_ms);
}

void sweep_start_soon(struct sweep *sweep)
{
	uint64_t idle_ms = loop_now_ms(sweep->sm->loop) - sweep->ended_ms;

	if (sweep->status.busy)
		sweep->wanted = true;
	else
		start_in(sweep, sweep->hold_off_ms > idle_ms ? sweep->hold_off_ms - idle_ms : 0);
}

static void start_soon(void *sweep)
{
	sweep_start_soon(sweep);
}

static void interrupt(void *arg)
{
	struct sweep *sweep = arg;

	/* Never two in a row, so that a storm cannot keep new ports from coming up. */
	if (sweep->interrupted || !sweep->round.as_master ||
	    !observer_has_requests(sweep->observer))
		return;
	sweep->round.interrupted = true;
	round_abort(sweep);
}

void sweep_suspect(struct sweep *sweep, struct node *node, enum check checks)
{
	observer_request(sweep->observer, node, checks);
	if (sweep->status.paused)
		return;
	if (!sweep->status.busy)
		sweep_start_soon(sweep);
	else if (checks & CHECK_SWITCH && !timer_running(sweep->interrupter))
		timer_start(sweep->interrupter, INTERRUPT_AFTER_MS);
}

static void wake_waiters(struct sweep *sweep)
{
	for (guint i = 0; i < sweep->waiters->len;) {
		struct waiter waiter = g_array_index(sweep->waiters, struct waiter, i++);

		if (waiter.after_round >= sweep->status.rounds)
			continue;
		g_array_remove_index(sweep->waiters, i - 1);
		waiter.then(waiter.arg);
		i = 0;
	}
}

static void conclude_as_master(struct sweep *sweep)
{
	struct round *round = &sweep->round;
	g_autofree char *trouble = NULL;

	if (round->published) {
		announce_ports(sweep);
		digests_record(sweep->digests, round->nodes);
	}
	report_changes(sweep->report, round->published_us);
	if (round->published && sweep->recheck) {
		sweep->recheck = false;
		observer_request_all(sweep->observer, CHECK_SWITCH);
	}
	if (sweep->routing_error)
		trouble = g_strdup_printf("no routes: %s", sweep->routing_error);
	else if (round->incomplete)
		trouble = g_strdup("some settings have not been taken yet; still trying");

	/* While more is to come the verdict waits, but not for ever. */
	bool more = round->aborted || sweep->wanted || observer_has_requests(sweep->observer);

	if (more && ++sweep->unjudged_rounds < ROUNDS_WITHOUT_VERDICT) {
		report_note_blocks(sweep->report);
	} else {
		sweep->unjudged_rounds = 0;
		report_health(sweep->report, trouble);
	}
	if (round->published && !round->aborted)
		sm_notify(sweep->sm, settled);
}

static void conclude(struct sweep *sweep)
{
	struct sm *sm = sweep->sm;

	if (sweep->round.as_master && sm->state == SM_MASTER) {
		conclude_as_master(sweep);
		return;
	}
	report_changes(sweep->report, 0);
	report_note_blocks(sweep->report);
	if (!sm->fabric->self || !sm->fabric->self->known) {
		report_not_up(sweep->report,
			      "our own port does not answer; if it has an M_Key, configure it",
			      true);
		sweep->round.incomplete = true;
		if (sm->fabric->self)
			observer_request(sweep->observer, sm->fabric->self->node, CHECK_ALL);
	}
}

/* A round passes over a port that is to be read again, or that cannot come up yet. */
static bool was_passed_over(const struct node *node)
{
	for_each_port (port, node)
		if ((port->stale && port_reachable(port)) ||
		    (port->peer && port_state(port) != PORT_ACTIVE))
			return true;
	return false;
}

static void tell_round(const struct sweep *sweep)
{
	const struct mad_counters *now = mad_engine_counters(sweep->sm->mad);
	const struct round *round = &sweep->round;

	emit(sweep->sm->events, &round_event, NULL,
	     "round %" PRIu64 " %s after %.1f ms: %u nodes to set up, %" PRIu64 " Gets, %" PRIu64
	     " Sets",
	     sweep->status.rounds,
	     round->aborted    ? "was cut short" :
	     round->incomplete ? "left work undone" :
				 "ended",
	     (double)sweep->status.last_round_us / 1000, round->nodes ? round->nodes->len : 0,
	     now->smp_gets - round->before.smp_gets, now->smp_sets - round->before.smp_sets);
}

void sweep_round_ended(struct sweep *sweep)
{
	struct round *round = &sweep->round;

	round->incomplete |= round->aborted;
	for (guint i = 0; round->nodes && i < round->nodes->len; i++) {
		struct node *node = round->nodes->pdata[i];

		node->unsettled |= round->incomplete || was_passed_over(node);
	}
	timer_stop(sweep->interrupter);
	sweep->interrupted = round->interrupted;
	sweep->ended_ms = loop_now_ms(sweep->sm->loop);
	sweep->status.last_round_us = loop_now_us(sweep->sm->loop) - round->started_us;
	conclude(sweep);
	tell_round(sweep);

	bool aborted = round->aborted, incomplete = round->incomplete;

	round_clear(round);
	sweep->status.busy = false;
	sweep->retry_ms =
		incomplete ? CLAMP(sweep->retry_ms * 2, FIRST_RETRY_MS, LONGEST_RETRY_MS) : 0;
	if (incomplete)
		start_in(sweep, sweep->retry_ms);
	if (sweep->wanted ||
	    (observer_has_requests(sweep->observer) && (aborted || !sweep->status.paused)))
		sweep_start_soon(sweep);
	if (!aborted)
		wake_waiters(sweep);
}

struct pass *sweep_pass(struct sweep *sweep, GPtrArray *nodes, pass_visit_fn *visit,
			pass_done_fn *done)
{
	struct pass *pass = pass_start(sweep->sm, nodes, visit, done, sweep);

	g_ptr_array_add(sweep->passes, pass);
	return pass;
}

void sweep_pass_ended(struct pass *pass)
{
	struct sweep *sweep = pass->arg;

	g_ptr_array_remove(sweep->passes, pass);
}

void sweep_unsettle_all(struct sweep *sweep)
{
	for_each_node (node, sweep->sm->fabric)
		node->unsettled |= node->present;
}

/* Whatever was planned in the old role is void. */
static void change_role(struct sweep *sweep)
{
	round_abort(sweep);
	if (sweep->claim)
		pass_stop(sweep->claim);
	sweep->hold_off_ms = 0;
	sweep->target_void = true;
	sweep_start_soon(sweep);
}

void sweep_lead(struct sweep *sweep, bool state_whole)
{
	struct sm *sm = sweep->sm;

	change_role(sweep);
	sweep->followed |= sm->serving;
	sweep->state_whole = state_whole && (sweep->state_whole || !sweep->inheriting);
	sweep->inheriting = sweep->recheck = true;
	sm_record_policy(sm);
	report_not_up(sweep->report, "the fabric is being set up", false);
	sweep_unsettle_all(sweep);
	if (sweep->followed) {
		for_each_node (node, sm->fabric) {
			if (!node->present)
				continue;
			node_distrust(node);
			if (node->sw)
				node->sw->info_stale = true;
		}
		sweep_everything(sweep);
	}
	if (claim_is_possible(sweep))
		claim_start(sweep);
}

void sweep_follow(struct sweep *sweep)
{
	change_role(sweep);
	sweep->followed = true;
	sweep->inheriting = false;
	keys_record(sweep->sm); /* the master gives it to the ports, and we may be given another */
	set_serving(sweep->sm, false);
	report_not_up(sweep->report, "this manager is not the master", false);
}

void sweep_resume(struct sweep *sweep)
{
	sweep_start_soon(sweep);
}

void sweep_pause(struct sweep *sweep, bool paused)
{
	sweep->status.paused = paused;
	if (!paused)
		sweep_start_soon(sweep);
}

void sweep_everything(struct sweep *sweep)
{
	sweep->status.full_sweeps++;
	observer_request_all(sweep->observer, CHECK_ALL);
	sweep_start_soon(sweep);
}

void sweep_node(struct sweep *sweep, struct node *node)
{
	observer_request(sweep->observer, node, CHECK_IDENTITY | CHECK_SWITCH | CHECK_OWN_PORTS);
	sweep_start_soon(sweep);
}

void sweep_when_settled(struct sweep *sweep, loop_fn *then, void *arg)
{
	struct waiter waiter = { then, arg, sweep->status.rounds };

	g_array_append_val(sweep->waiters, waiter);
	sweep->hold_off_ms = 0; /* that is for storms, and here somebody is waiting */
	sweep_start_soon(sweep);
}

void sweep_cancel_wait(struct sweep *sweep, void *arg)
{
	for (guint i = sweep->waiters->len; i--;)
		if (g_array_index(sweep->waiters, struct waiter, i).arg == arg)
			g_array_remove_index(sweep->waiters, i);
}

static void changed(void *arg, struct change *change)
{
	struct sweep *sweep = arg;

	if (change->kind == LINK_WENT_DOWN || change->kind == LINK_CAME_UP)
		flaps_note(sweep->sm, change->places, change->kind == LINK_WENT_DOWN,
			   sweep->status.rounds);
	if (sweep->sm->state == SM_MASTER)
		report_change(sweep->report, change, sweep->round.started_us);
	else
		g_free(change->what);
}

static void in_doubt(void *sweep, struct node *node)
{
	observer_request(((struct sweep *)sweep)->observer, node, CHECK_IDENTITY | CHECK_SWITCH);
	sweep_start_soon(sweep);
}

static void own_link_changed(void *arg, bool up)
{
	struct sweep *sweep = arg;
	struct port *own = sweep->sm->fabric->self;

	if (up) {
		emit(sweep->sm->events, &own_link_up_event, own, "our own port is up again: %s",
		     port_label(own).text);
		report_not_up(sweep->report, "the fabric is being discovered", false);
		return;
	}
	emit(sweep->sm->events, &own_link_down_event, own,
	     "our own port is down: %s; waiting for its link", link_label(own).text);
	report_not_up(sweep->report, "our own port is down; check its cable", false);
}

static void reconfigured(void *arg)
{
	struct sweep *sweep = arg;
	struct sm *sm = sweep->sm;

	keys_refresh(sm);
	if (sm->state != SM_MASTER && sweep->followed)
		keys_record(sm);
	for_each_node (node, sm->fabric)
		sm_name_node(sm, node);
	sweep_unsettle_all(sweep);
	sm->fabric->version++;
	round_abort(sweep); /* its steps must all work from one policy */
	sweep_start_soon(sweep);
}

static const struct sm_hooks hooks = {
	.in_doubt = in_doubt,
	.own_link_changed = own_link_changed,
	.reconfigured = reconfigured,
};

struct sweep *sweep_new(struct sm *sm, struct mft *mft)
{
	struct sweep *sweep = g_new0(struct sweep, 1);

	sweep->sm = sm;
	sweep->mft = mft;
	sweep->observer = observer_new(sm, changed, round_continue, sweep);
	sweep->report = report_new(sm, &sweep->status);
	sweep->patrol = patrol_new(sweep);
	sweep->digests = digests_new(sweep);
	sweep->leftovers = leftovers_new(sweep);
	sweep->starter = timer_new(sm->loop, start, sweep);
	sweep->interrupter = timer_new(sm->loop, interrupt, sweep);
	sweep->undamper = timer_new(sm->loop, start_soon, sweep);
	sweep->passes = g_ptr_array_new();
	sweep->waiters = g_array_new(false, false, sizeof(struct waiter));
	sweep->status.full_sweeps = 1;
	keys_refresh(sm);
	sm_listen(sm, &hooks, sweep);
	mad_listen(sm->mad, CLASS_SMP_LID, ATTR_NOTICE, handle_trap, sweep);
	start_in(sweep, 0);
	return sweep;
}

void sweep_halt(struct sweep *sweep)
{
	sweep->halted = true;
}

void sweep_free(struct sweep *sweep)
{
	sm_unlisten(sweep->sm, &hooks, sweep);
	ledger_cancel_waits(sweep->sm->ledger, sweep);
	for (guint i = 0; i < sweep->passes->len; i++)
		pass_abandon(sweep->passes->pdata[i]);
	if (sweep->round.pass)
		pass_abandon(sweep->round.pass);
	round_clear(&sweep->round);
	leftovers_free(sweep->leftovers);
	digests_free(sweep->digests);
	patrol_free(sweep->patrol);
	report_free(sweep->report);
	observer_free(sweep->observer);
	timer_free(sweep->starter);
	timer_free(sweep->interrupter);
	timer_free(sweep->undamper);
	g_ptr_array_unref(sweep->passes);
	g_array_unref(sweep->waiters);
	g_clear_pointer(&sweep->target, routes_unref);
	g_free(sweep->routing_error);
	g_free(sweep);
}

const struct sweep_status *sweep_status(const struct sweep *sweep)
{
	return &sweep->status;
}
