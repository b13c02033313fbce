/* The commands about port counters: listing, reading and clearing them, and their interval. */
#include "console/commands.h"
#include "console/lookup.h"
#include "console/places.h"
#include "monitor/history.h"
#include "monitor/monitor.h"

enum { INTERVAL_MIN_MS = 100, POLL_CHECK_MS = 2 };

/* Reading this many ports' counters takes about a tenth of a second. */
enum { FRESH_PORTS_MAX = 2048, FRESH_WAIT_MS = 1500 };

static void write_counters(struct call *call, struct node *node)
{
	bool problems = call_flag(call, "problems");

	for_each_port (port, node) {
		const struct port_counters *counters =
			monitor_counters(call->manager->monitor, port);
		uint64_t errors = 0;

		if (!counters || !is_listed(call, port))
			continue;
		for (enum counter counter = 0; counter < ERROR_COUNTERS; counter++)
			errors += counter_total(counters, counter);
		if (problems && !errors)
			continue;
		row_begin(call->out);
		row_port(call->out, port);
		row_number(call->out, "read_ms", counters->read_ms);
		for (enum counter counter = 0; counter < COUNTER_COUNT; counter++)
			if (counter >= ERROR_COUNTERS || counter_total(counters, counter))
				row_number(call->out, counter_facts(counter)->name,
					   counter_total(counters, counter));
		row_number(call->out, "errors", errors);
		row_end(call->out);
	}
}

static void list_counters(struct call *call)
{
	/* Otherwise an empty list would pass for a clean fabric. */
	if (!sm_is_watching(call->sm))
		call_say(call, "only the master reads counters");
	else if (!monitor_status(call->manager->monitor)->polls)
		call_say(
			call,
			"not all ports have been read yet; `ibsmctl counters poll` reads them now");
	call_visit(call, write_counters, NULL);
}

void show_counters(struct call *call)
{
	if (select_nodes(call))
		freshen_counters(call, list_counters);
}

static void await_counters(struct call *call)
{
	if (monitor_status(call->manager->monitor)->polls >= call->cursor ||
	    loop_now_ms(call->sm->loop) >= call->deadline_ms)
		call->step = call->then;
	else
		call_sleep(call, POLL_CHECK_MS, await_counters);
}

void freshen_counters(struct call *call, call_step_fn *then)
{
	const struct monitor_status *status = monitor_status(call->manager->monitor);

	call->step = then;
	if (!status->interval_ms || !status->polling || status->ports > FRESH_PORTS_MAX)
		return;
	call->cursor = monitor_poll_now(call->manager->monitor);
	call->deadline_ms = loop_now_ms(call->sm->loop) + FRESH_WAIT_MS;
	call->then = then;
	call->step = await_counters;
}

void do_interval(struct call *call)
{
	int64_t interval_ms = call_integer(call, "interval_ms", -1);
	const struct monitor_status *status = monitor_status(call->manager->monitor);

	if (interval_ms > 0 && (interval_ms < INTERVAL_MIN_MS || interval_ms > TROUBLE_MEMORY_MS)) {
		call_fail(call, FAULT_USAGE, "the interval is from %d ms to a day, or 0 for off",
			  INTERVAL_MIN_MS);
		return;
	}
	if (interval_ms >= 0)
		monitor_set_interval(call->manager->monitor, interval_ms);
	call->result = json_pack("{si}", "interval_ms", status->interval_ms);
	if (status->interval_ms)
		call_say(call, "counters are read every %g s", status->interval_ms / 1000.0);
	else
		call_say(call, "counters are not polled");
}

/* Takes this step again in a moment, for as long as this manager polls. */
static void await_monitor(struct call *call, call_step_fn *again)
{
	if (sm_is_watching(call->sm))
		call_sleep(call, POLL_CHECK_MS, again);
	else
		call_fail(call, FAULT_NOT_MASTER, "this manager stopped being master meanwhile");
}

static void await_poll(struct call *call)
{
	const struct monitor_status *status = monitor_status(call->manager->monitor);

	if (status->polls < call->cursor)
		await_monitor(call, await_poll);
	else
		call_say(call, "read the counters of %u ports", status->ports);
}

void do_poll(struct call *call)
{
	call->cursor = monitor_poll_now(call->manager->monitor);
	call->step = await_poll;
}

static void clear_node(struct call *call, struct node *node)
{
	struct event_place places[2] = { { node->guid, call->port } };

	for_each_port (port, node) {
		if (call->port && port->number != call->port)
			continue;
		monitor_clear(call->manager->monitor, port);
		if (port->peer)
			monitor_clear(call->manager->monitor, port->peer);
	}
	if (call->named && call->port <= node->port_count)
		emit_at(call->sm->events, &counters_cleared, places, "errors and drops cleared: %s",
			call->port ? link_label(&node->ports[call->port]).text : node->name);
}

static void await_clearing(struct call *call)
{
	if (monitor_status(call->manager->monitor)->urgent)
		await_monitor(call, await_clearing);
	else
		call_say(call, "errors and drops are cleared, at both ends of each cable");
}

void do_clear(struct call *call)
{
	if (!select_nodes(call))
		return;
	events_sum_up(call->sm->events); /* or a restart would find them after the clearing */
	if (!call->named)
		emit(call->sm->events, &counters_cleared, NULL,
		     "errors and drops cleared everywhere");
	call_visit(call, clear_node, await_clearing);
}
