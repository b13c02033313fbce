#include "console/call.h"

#include "console/commands.h"
#include "console/offload.h"
#include "sweep/sweeper.h"

#define CALL_ERROR g_quark_from_static_string("call")

enum { SLICE_US = 500, SLICE_BYTES = 60 * 1024 };

static const char *const fault_names[] = {
	[FAULT_USAGE] = "usage",     [FAULT_NOT_FOUND] = "not-found",
	[FAULT_DENIED] = "denied",   [FAULT_NOT_MASTER] = "not-master",
	[FAULT_REFUSED] = "refused", [FAULT_INCOMPLETE] = "incomplete",
};

struct call *call_new(struct console_scheduler *scheduler, const char *line, size_t length,
		      bool may_change, struct turn *turn)
{
	struct call *call = g_new0(struct call, 1);
	json_error_t flaw;

	call->scheduler = scheduler;
	call->manager = scheduler->manager;
	call->sm = scheduler->sm;
	call->turn = turn;
	call->who = "the console";
	if (length > request_bytes_max(may_change)) {
		call_fail(call, FAULT_USAGE, "a request may have at most %zu bytes",
			  request_bytes_max(may_change));
		return call;
	}
	call->request = json_loadb(line, length, JSON_REJECT_DUPLICATES, &flaw);
	if (call->request)
		command_dispatch(call, may_change);
	else
		call_fail(
			call, FAULT_USAGE,
			"a request is one line of JSON, such as {\"command\":\"help\"}; at column %d: %s",
			flaw.column, flaw.text);
	return call;
}

void call_free(struct call *call)
{
	sweeper_cancel_wait(call->manager->sweeper, call);
	ledger_cancel_waits(call->sm->ledger, call);
	call_cancel_offload(call);
	call_keep(call, NULL, NULL);
	if (call->nodes)
		g_array_unref(call->nodes);
	timer_free(call->alarm);
	g_clear_error(&call->error);
	json_decref(call->request);
	json_decref(call->result);
	g_free(call);
}

static int take_dump(const char *bytes, size_t size, void *out)
{
	append_bytes(out, bytes, size);
	return 0;
}

void call_row(struct call *call, json_t *row)
{
	json_dump_callback(row, take_dump, call->out, JSON_COMPACT);
	g_string_append_c(call->out, '\n');
	json_decref(row);
}

static void write_last_line(struct call *call)
{
	if (call->error)
		call_row(call, json_pack("{sb ss so}", "ok", false, "error",
					 fault_names[call->error->code], "message",
					 json_foreign_text(call->error->message)));
	else
		call_row(call, json_pack("{sb so}", "ok", true, "result",
					 json_incref(call->result) ?: json_object()));
}

enum call_progress call_run(struct call *call, GString *out)
{
	uint64_t until_us = loop_now_us(call->sm->loop) + SLICE_US;

	call->out = out;
	while (call->step && !call->asleep) {
		call_step_fn *step = call->step;

		if (out->len >= SLICE_BYTES || loop_now_us(call->sm->loop) >= until_us)
			return CALL_MORE;
		call->step = NULL;
		step(call);
	}
	if (call->step)
		return CALL_ASLEEP;
	if (!call->plain)
		write_last_line(call);
	return CALL_DONE;
}

const char *call_string(const struct call *call, const char *key)
{
	return json_string_value(json_object_get(call->request, key));
}

int64_t call_integer(const struct call *call, const char *key, int64_t absent)
{
	const json_t *value = json_object_get(call->request, key);

	return value ? json_integer_value(value) : absent;
}

bool call_flag(const struct call *call, const char *key)
{
	return json_is_true(json_object_get(call->request, key));
}

bool call_is(const struct call *call, const char *command)
{
	return g_str_equal(call_string(call, "command"), command);
}

void *call_keep(struct call *call, void *state, GDestroyNotify free_state)
{
	if (call->state)
		call->free_state(call->state);
	call->free_state = free_state;
	return call->state = state;
}

bool call_fail(struct call *call, enum call_fault fault, const char *format, ...)
{
	g_autofree char *message = format_arguments(format);

	g_clear_error(&call->error);
	call->error = g_error_new_literal(CALL_ERROR, (int)fault, message);
	call->step = NULL;
	return false;
}

void call_refuse(struct call *call, GError *error)
{
	call_fail(call, FAULT_REFUSED, "%s", error->message);
	g_error_free(error);
}

void call_say(struct call *call, const char *format, ...)
{
	g_autofree char *message = format_arguments(format);

	if (!call->result)
		call->result = json_object();
	json_object_set_new(call->result, "message", json_foreign_text(message));
}

void call_text(struct call *call, const char *text)
{
	if (call->plain) {
		g_string_append(call->out, text);
	} else if (*text) {
		row_begin(call->out);
		row_text(call->out, "text", text);
		row_end(call->out);
	}
}

void call_sleep(struct call *call, uint64_t delay_ms, call_step_fn *then)
{
	call->step = then;
	call->asleep = true;
	if (!delay_ms)
		return;
	if (!call->alarm)
		call->alarm = timer_new(call->sm->loop, call_wake, call);
	timer_start(call->alarm, delay_ms);
}

void call_wake(void *arg)
{
	struct call *call = arg;

	if (!call->asleep)
		return;
	call->asleep = false;
	if (call->alarm)
		timer_stop(call->alarm);
	scheduler_queue(call->scheduler, call->turn);
}

static void visit_next(struct call *call)
{
	if (call->next_node == call->nodes->len) {
		call->step = call->then;
		return;
	}

	uint64_t guid = g_array_index(call->nodes, uint64_t, call->next_node++);
	struct node *node = fabric_node(call->sm->fabric, guid);

	call->step = visit_next;
	if (node)
		call->visit(call, node);
}

void call_visit(struct call *call, call_visit_fn *visit, call_step_fn *then)
{
	if (!call->nodes) {
		call->nodes = g_array_sized_new(false, false, sizeof(uint64_t),
						call->sm->fabric->nodes->len);
		for_each_node (node, call->sm->fabric)
			g_array_append_val(call->nodes, node->guid);
	}
	call->next_node = 0;
	call->visit = visit;
	call->then = then;
	call->step = visit_next;
}
