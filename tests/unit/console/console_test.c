#include "console_test.h"

#include <string.h>

#include "console/call.h"

enum { PATIENCE_MS = 200000, SLICE_BYTES_MAX = 128 * 1024 };

struct sim *sim;
struct sim_manager *master;

static json_t *replies;
static unsigned log_level = SEVERITY_INFO;

void bring_up(const char *shape, const char *yaml)
{
	sim = sim_from_shape(shape, 1);
	master = sim_start_with_state(sim_host(sim, 0), yaml);
	sim_assert_settles(sim);
}

void bounce(struct sim_port *port)
{
	sim_unplug(port);
	sim_run(sim, 10000);
	sim_replug(port);
	sim_run(sim, 10000);
}

struct exchange {
	struct console_scheduler *scheduler;
	struct call *call;
	struct turn turn;
	json_t *lines;
	bool done;
};

static void take_turn(void *arg)
{
	struct exchange *exchange = arg;
	g_autoptr(GString) out = g_string_new(NULL);
	enum call_progress progress = call_run(exchange->call, out);

	ck_assert(out->len < SLICE_BYTES_MAX);
	for (const char *line = out->str, *end; (end = strchr(line, '\n')); line = end + 1)
		if (json_array_append_new(exchange->lines, json_loadb(line, end - line, 0, NULL)))
			ck_abort_msg("not JSON: %.200s", line);
	exchange->done = progress == CALL_DONE;
	if (progress == CALL_MORE)
		scheduler_queue(exchange->scheduler, &exchange->turn);
}

json_t *ask_as(struct sim_manager *manager, bool may_change, const char *request)
{
	g_autofree char *line = g_strdelimit(g_strdup(request), "'", '"');
	struct exchange exchange = {
		.scheduler = console_scheduler_new(manager->manager,
						   &(struct console_host){ "test0", &log_level }),
		.turn = { take_turn, &exchange },
		.lines = json_array(),
	};

	exchange.call =
		call_new(exchange.scheduler, line, strlen(line), may_change, &exchange.turn);
	scheduler_queue(exchange.scheduler, &exchange.turn);
	ck_assert_msg(sim_wait(sim, PATIENCE_MS, exchange.done), "no answer to %s", request);
	call_free(exchange.call);
	console_scheduler_free(exchange.scheduler);

	size_t last = json_array_size(exchange.lines) - 1;
	json_t *reply = json_array_get(exchange.lines, last);

	json_array_append(replies, reply);
	json_array_remove(exchange.lines, last);
	json_object_set_new(reply, "rows", exchange.lines);
	return reply;
}

G_GNUC_PRINTF(2, 0)
static json_t *ask_for(const char *part, const char *format, va_list arguments)
{
	g_autofree char *request = g_strdup_vprintf(format, arguments);
	json_t *reply = ask_as(master, true, request);

	ck_assert_msg(json_is_true(at(reply, "ok")), "%s: %s", request, text_at(reply, "message"));
	return at(reply, part);
}

json_t *ask(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	json_t *result = ask_for("result", format, arguments);

	va_end(arguments);
	return result;
}

json_t *ask_rows(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);

	json_t *rows = ask_for("rows", format, arguments);

	va_end(arguments);
	return rows;
}

const char *ask_in_vain(const char *fault, const char *request)
{
	json_t *reply = ask_as(master, true, request);

	ck_assert_msg(!strcmp(text_at(reply, "error"), fault), "%s: %s", request,
		      text_at(reply, "error"));
	return text_at(reply, "message");
}

json_t *at(const json_t *value, const char *path)
{
	g_auto(GStrv) steps = g_strsplit(path, ".", -1);

	for (GStrv step = steps; *step; step++)
		value = json_is_array(value) ?
				json_array_get(value, g_ascii_strtoull(*step, NULL, 10)) :
				json_object_get(value, *step);
	return (json_t *)value;
}

json_t *row_with(const json_t *rows, const char *key, const char *text)
{
	for (size_t i = 0; i < json_array_size(rows); i++)
		if (!strcmp(text_at(json_array_get(rows, i), key), text))
			return json_array_get(rows, i);
	return NULL;
}

static void set_up(void)
{
	replies = json_array();
}

static void tear_down(void)
{
	g_clear_pointer(&sim, sim_free);
	json_decref(replies);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	add_calm_tests(tests);
	add_command_tests(tests);
	add_counter_tests(tests);
	add_doctor_tests(tests);
	add_history_tests(tests);
	add_tenant_tests(tests);
	add_verdict_tests(tests);
	add_vport_tests(tests);
	add_job_tests(tests);
	add_key_tests(tests);
	add_observer_tests(tests);
	add_survey_tests(tests);
	add_inventory_tests(tests);
	add_reroute_tests(tests);
	add_slow_job_tests(tests);
}
