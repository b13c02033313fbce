/* The commands that change the fabric or its manager. Each answers once it has taken effect. */
#include "console/commands.h"
#include "console/common/words.h"
#include "console/lookup.h"
#include "ha/ha.h"
#include "monitor/history.h"
#include "sweep/sweeper.h"

enum { PATIENCE_MS = 120 * 1000, PRIORITY_MAX = 15, ACTION_CHECK_MS = 5, TAKEOVER_CHECK_MS = 50 };

const struct event_type console_action = { "console", SEVERITY_INFO };

/* The sweep that a command is waiting for, and what to say after it. */
struct awaited_sweep {
	uint64_t began_us, moved_before;
	bool settled;
	struct event_place disabled; /* a port that must read so afterwards */
	char what[sizeof(struct label) + 16];
};

static void sweep_settled(void *arg, bool reached)
{
	struct call *call = arg;
	struct awaited_sweep *sweep = call->state;

	sweep->settled = true;
	call_wake(call);
}

static void report_sweep(struct call *call)
{
	const struct awaited_sweep *sweep = call->state;
	const struct sweeper_status *status = sweeper_status(call->manager->sweeper);
	uint64_t moved = status->routes_moved - sweep->moved_before;
	uint64_t took_us = loop_now_us(call->sm->loop) - sweep->began_us;
	bool incomplete = call->sm->serving && !status->up && status->missing;

	if (!sweep->settled) {
		call_fail(
			call, FAULT_REFUSED,
			"accepted, but not finished after %d s; `ibsmctl status` says what is missing",
			PATIENCE_MS / 1000);
		return;
	}
	/* The answer to a Set cannot return over the cable that it disables, so read back. */
	const struct port *port =
		fabric_place(call->sm->fabric, sweep->disabled.node_guid, sweep->disabled.port);

	if (port && wire_get(port->info, PI_PHYS_STATE) != PHYS_DISABLED) {
		call_fail(call, FAULT_REFUSED, "%s did not carry out the change",
			  port_label(port).text);
		return;
	}

	g_autofree char *effect =
		moved ? g_strdup_printf("%s moved, ", count_text(moved, "route", "s").text) : NULL;

	call_say(call, "%s (%s%" PRIu64 " ms)%s%s", sweep->what, effect ?: "",
		 (took_us + 999) / 1000, incomplete ? "; the subnet is incomplete: " : "",
		 incomplete ? status->missing : "");
	json_object_update_new(call->result,
			       json_pack("{sI sI sb}", "routes_moved", (json_int_t)moved, "took_us",
					 (json_int_t)took_us, "up",
					 call->sm->serving && status->up));
}

void await_sweep(struct call *call, const char *format, ...)
{
	struct awaited_sweep *sweep = g_new0(struct awaited_sweep, 1);
	va_list arguments;

	sweep->began_us = loop_now_us(call->sm->loop);
	sweep->moved_before = sweeper_status(call->manager->sweeper)->routes_moved;
	va_start(arguments, format);
	g_vsnprintf(sweep->what, sizeof(sweep->what), format, arguments);
	va_end(arguments);
	call_keep(call, sweep, g_free);
	call_sleep(call, PATIENCE_MS, report_sweep);
	sweeper_when_settled(call->manager->sweeper, sweep_settled, call);
}

static void sweep_one(struct call *call, struct node *node)
{
	sweeper_read_node(call->manager->sweeper, node);
}

static void await_named_sweep(struct call *call)
{
	await_sweep(call, "read %s again", count_text(call->nodes->len, "node", "s").text);
}

void do_sweep(struct call *call)
{
	if (!select_nodes(call))
		return;
	if (call->named) {
		call_visit(call, sweep_one, await_named_sweep);
		return;
	}
	sweeper_read_all(call->manager->sweeper);
	await_sweep(call, "read the whole fabric again");
}

void do_sweep_switch(struct call *call)
{
	bool paused = call_is(call, "sweep-off");
	const char *text =
		paused ?
			"sweeps are off: no fault is repaired until `ibsmctl sweep on`, or until this manager restarts or another takes over" :
			"sweeps are on";

	if (paused != sweeper_status(call->manager->sweeper)->paused)
		emit(call->sm->events, &console_action, NULL, "%s", text);
	sweeper_pause(call->manager->sweeper, paused);
	call_say(call, "%s", text);
}

/* What a port action is waiting for. The call's cursor is the first event since it began. */
struct action {
	enum port_action kind;
	struct event_place ends[2]; /* a switch's first */
	char what[sizeof(struct label) + 16];
};

/*
 * The Set has ended when both ends of the cable are idle; only an event tells if it failed. A reset
 * goes to the end that is nearer to us, whichever was named.
 */
static void await_action(struct call *call)
{
	const struct history *history = call->manager->history;
	struct action *action = call->state;

	for (size_t i = 0; i < G_N_ELEMENTS(action->ends); i++) {
		const struct node *node = fabric_node(call->sm->fabric, action->ends[i].node_guid);

		if (node && !smp_queue_idle(&node->queue)) {
			call_sleep(call, ACTION_CHECK_MS, await_action);
			return;
		}
	}
	for (uint64_t at = MAX(call->cursor, history_first(history)); at < history_end(history);
	     at++) {
		const struct past_event *event = history_at(history, at);

		if (action->kind != PORT_ACTION_DISABLE &&
		    g_str_equal(event->type, "port_action_failed") &&
		    (place_equal(&event->places[0], &action->ends[0]) ||
		     place_equal(&event->places[0], &action->ends[1]))) {
			call_fail(call, FAULT_REFUSED, "%s", event->text);
			return;
		}
	}

	struct event_place disabled =
		action->kind == PORT_ACTION_DISABLE ? action->ends[0] : (struct event_place){ 0 };

	await_sweep(call, "%s", action->what); /* which frees the action */
	((struct awaited_sweep *)call->state)->disabled = disabled;
}

void do_port_action(struct call *call)
{
	static const char *const done[] = { [PORT_ACTION_ENABLE] = "enabled",
					    [PORT_ACTION_DISABLE] = "disabled",
					    [PORT_ACTION_RESET] = "reset" };
	enum port_action kind = call_is(call, "port-enable")  ? PORT_ACTION_ENABLE :
				call_is(call, "port-disable") ? PORT_ACTION_DISABLE :
								PORT_ACTION_RESET;
	struct port *port = select_port(call, "node");
	GError *error = NULL;

	if (!port)
		return;
	if (!port->number) {
		call_fail(call, FAULT_USAGE, "%s is a switch: say which port", port->node->name);
		return;
	}

	struct action *action = call_keep(call, g_new(struct action, 1), g_free);

	action->kind = kind;
	event_places(port, action->ends);
	if (!port->peer)
		action->ends[1] = action->ends[0];
	if (!port->node->sw && port->end)
		action->ends[0] = (struct event_place){ port->end->last_switch_guid,
							port->end->last_switch_port };
	g_snprintf(action->what, sizeof(action->what), "%s %s", done[kind], link_label(port).text);
	call->cursor = history_end(call->manager->history);
	if (sweeper_port_action(call->manager->sweeper, port, kind, &error))
		call->step = await_action;
	else
		call_refuse(call, error);
}

/* Shared with the election, whose answer may come after the client has gone. */
struct awaited_handover {
	struct call *call;
	GError *error;
};

static void clear_handover(void *arg)
{
	struct awaited_handover *handover = arg;

	g_clear_error(&handover->error);
}

static void abandon_handover(void *arg)
{
	struct awaited_handover *handover = arg;

	handover->call = NULL;
	g_rc_box_release_full(handover, clear_handover);
}

static void handed_over(void *arg, const GError *error)
{
	struct awaited_handover *handover = arg;

	handover->error = error ? g_error_copy(error) : NULL;
	if (handover->call)
		call_wake(handover->call);
	g_rc_box_release_full(handover, clear_handover);
}

static void report_handover(struct call *call)
{
	struct awaited_handover *handover = call->state;

	if (handover->error)
		call_refuse(call, g_steal_pointer(&handover->error));
	else
		call_say(call, "handed over; this manager is now %s",
			 sm_state_name(call->sm->state));
}

void do_handover(struct call *call)
{
	const struct port *successor = NULL;
	GError *error = NULL;

	if (call_string(call, "node") && !(successor = select_port(call, "node")))
		return;
	if (successor && !port_owner(successor)->end) {
		call_fail(call, FAULT_REFUSED, "%s has no link", port_label(successor).text);
		return;
	}

	struct awaited_handover *handover =
		call_keep(call, g_rc_box_new0(struct awaited_handover), abandon_handover);

	handover->call = call;
	if (ha_handover(call->manager->ha, successor ? port_owner(successor)->end->own.guid : 0,
			handed_over, handover, &error)) {
		g_rc_box_acquire(handover);
		call_sleep(call, 0, report_handover);
	} else {
		call_refuse(call, error);
	}
}

static bool outranks(const struct manager_info *one, const struct manager_info *other)
{
	if (one->priority != other->priority)
		return one->priority > other->priority;
	return one->is_ibsmd && other->is_ibsmd && one->guid < other->guid;
}

/* Whether the ranks call for a handover from this manager, or to it. */
static bool handover_is_due(const struct call *call)
{
	g_autoptr(GArray) infos = ha_managers(call->manager->ha);
	const struct manager_info *master = NULL, *best = NULL;

	for_each_element (const struct manager_info, info, infos) {
		if (info->trust != MANAGER_TRUSTED || info->silent_ms || info->lacks_secret)
			continue;
		if (info->state == SM_MASTER)
			master = info;
		else if (info->state == SM_STANDBY && (!best || outranks(info, best)))
			best = info;
	}
	return master && best && (master->is_self || best->is_self) && outranks(best, master);
}

/* The port of the master once it has taken over, which it has when our port names it; or NULL. */
static const struct port *new_master(struct call *call)
{
	const struct port *self = call->sm->fabric->self;
	const struct sweeper_status *sweeper = sweeper_status(call->manager->sweeper);
	g_autoptr(GArray) infos = ha_managers(call->manager->ha);

	if (call->sm->state == SM_MASTER)
		return call->sm->serving && !sweeper->busy && !sweeper->repairs_first ? self : NULL;
	for_each_element (const struct manager_info, info, infos) {
		const struct port *port = fabric_port(call->sm->fabric, info->guid);

		if (port && info->state == SM_MASTER &&
		    wire_get(port->info, PI_LID) == wire_get(self->info, PI_SM_LID))
			return port;
	}
	sweeper_read_node(call->manager->sweeper, self->node);
	return NULL;
}

static void await_takeover(struct call *call)
{
	unsigned priority = ha_self(call->manager->ha).priority;
	const struct port *master = handover_is_due(call) ? NULL : new_master(call);

	if (master)
		call_say(call, "priority %u, until the next restart; the master is now %s",
			 priority, port_label(master).text);
	else if (loop_now_ms(call->sm->loop) < call->deadline_ms)
		call_sleep(call, TAKEOVER_CHECK_MS, await_takeover);
	else
		call_fail(
			call, FAULT_INCOMPLETE,
			"the priority is %u, but the takeover has not ended after %d s; see `ibsmctl sms`",
			priority, PATIENCE_MS / 1000);
}

void do_priority(struct call *call)
{
	int64_t priority = call_integer(call, "priority", -1);
	unsigned before = ha_self(call->manager->ha).priority;
	GError *error = NULL;

	if (priority > PRIORITY_MAX) {
		call_fail(call, FAULT_USAGE, "a priority is from 0 to %d", PRIORITY_MAX);
	} else if (priority >= 0 && !ha_set_priority(call->manager->ha, priority, &error)) {
		call_refuse(call, error);
	} else {
		unsigned now = ha_self(call->manager->ha).priority;

		call->result = json_pack("{si}", "priority", now);
		call_say(call, "priority %u%s", now,
			 priority < 0 ? "" : ", until the next restart");
		call->deadline_ms = loop_now_ms(call->sm->loop) + PATIENCE_MS;
		/* A master hears only of a standby's priority that has changed. */
		if (priority >= 0 && (now != before || call->sm->state == SM_MASTER) &&
		    handover_is_due(call))
			call->step = await_takeover;
	}
}
