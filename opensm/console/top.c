/* The `top` command: the ports that send the most, and those that wait the most. */
#include <math.h>

#include "console/commands.h"
#include "console/lookup.h"
#include "console/places.h"
#include "console/scope.h"
#include "monitor/monitor.h"

enum { TOP_DEFAULT = 10, TOP_MAX = 1000, PPM = 1000000 };

/* Whoever keeps asking about a large fabric has it read at about this pace. */
enum { POLL_MS_PER_PORT = 1 };

#define BUSY_SHARE 0.001F /* management packets alone stay below it */

struct ranked_port {
	float share;
	struct event_place place;
};

struct ranking {
	struct scope *scope;
	GArray *lists[2]; /* of struct ranked_port, highest first: by sending, and by waiting */
	unsigned limit;	  /* 0: every port is written at once */
	unsigned rated;
};

static void free_ranking(void *arg)
{
	g_autofree struct ranking *ranking = arg;

	scope_unref(ranking->scope);
	g_array_unref(ranking->lists[0]);
	g_array_unref(ranking->lists[1]);
}

static void write_port(struct call *call, const struct port *port, const char *list)
{
	const struct ranking *ranking = call->state;
	struct port_rates rates = scope_rates(ranking->scope, call->manager, port);
	float mbps = (float)link_usable_mbps(port_mode(port));

	row_begin(call->out);
	if (list)
		row_text(call->out, "list", list);
	row_port(call->out, port);
	if (port->peer) {
		row_peer(call->out, port->peer);
		row_number(call->out, "sent_mbps", lrintf(usage_sent(rates.latest) * mbps));
	}
	row_number(call->out, "sent_ppm", lrintf(usage_sent(rates.latest) * PPM));
	row_number(call->out, "waited_ppm", lrintf(usage_waited(rates.latest) * PPM));
	row_number(call->out, "worst_waited_ppm", lrintf(rates.worst_waited * PPM));
	row_number(call->out, "span_ms", rates.latest.span_ms);
	if (rates.read_ms)
		row_number(call->out, "read_ms", rates.read_ms);
	row_end(call->out);
}

static void rank(GArray *list, unsigned limit, const struct port *port, float share)
{
	guint at = list->len;

	while (at && g_array_index(list, struct ranked_port, at - 1).share < share)
		at--;
	if (at == limit)
		return;
	g_array_insert_vals(list, at,
			    &(struct ranked_port){ share, { port->node->guid, port->number } }, 1);
	g_array_set_size(list, MIN(list->len, limit));
}

static void rank_node(struct call *call, struct node *node)
{
	struct ranking *ranking = call->state;

	for_each_port (port, node) {
		if (!is_listed(call, port) || !scope_sends_by(ranking->scope, port))
			continue;

		struct port_rates rates = scope_rates(ranking->scope, call->manager, port);

		ranking->rated += rates.latest.span_ms > 0;
		if (!ranking->limit && port->peer)
			write_port(call, port, NULL);
		if (usage_sent(rates.latest) >= BUSY_SHARE)
			rank(ranking->lists[0], ranking->limit, port, usage_sent(rates.latest));
		if (rates.worst_waited >= WAITING_SHARE)
			rank(ranking->lists[1], ranking->limit, port, rates.worst_waited);
	}
}

static void write_next(struct call *call)
{
	const struct ranking *ranking = call->state;
	bool second = call->cursor >= ranking->lists[0]->len;
	guint at = call->cursor++ - (second ? ranking->lists[0]->len : 0);

	if (at == ranking->lists[second]->len) {
		if (!ranking->rated)
			call_say(call, "a rate takes two readings; ask again in a moment");
		scope_describe(call, ranking->scope);
		return;
	}

	struct event_place place =
		g_array_index(ranking->lists[second], struct ranked_port, at).place;
	const struct port *port = fabric_place(call->sm->fabric, place.node_guid, place.port);

	if (port)
		write_port(call, port, second ? "congested" : "busy");
	call->step = write_next;
}

static void begin_ranking(struct call *call)
{
	const struct monitor_status *status = monitor_status(call->manager->monitor);
	struct ranking *ranking = g_new(struct ranking, 1);

	*ranking = (struct ranking){ g_rc_box_acquire(call->state),
				     { g_array_new(false, false, sizeof(struct ranked_port)),
				       g_array_new(false, false, sizeof(struct ranked_port)) },
				     call_integer(call, "top", TOP_DEFAULT) };
	if (!call->nodes && !ranking->scope->past && status->interval_ms && !status->hurried &&
	    loop_now_ms(call->sm->loop) - status->polled_ms >
		    (uint64_t)status->ports * POLL_MS_PER_PORT)
		monitor_poll_now(call->manager->monitor);
	call_keep(call, ranking, free_ranking);
	call->cursor = 0;
	call_visit(call, rank_node, write_next);
}

void show_top(struct call *call)
{
	if (call_integer(call, "top", 0) > TOP_MAX)
		call_fail(call, FAULT_USAGE, "--top is at most %d, or 0 for every port", TOP_MAX);
	else if (select_nodes(call))
		await_scope(call, begin_ranking);
}
