#include "api/exchange.h"

#include "api/routes.h"
#include "config/text.h"

GBytes *api_error(const char *message)
{
	GString *out = g_string_new(NULL);

	row_begin(out);
	row_foreign_text(out, "error", message);
	row_end(out);
	return g_string_free_to_bytes(out);
}

bool exchange_fail(struct exchange *exchange, enum api_status status, const char *format, ...)
{
	va_list arguments;

	if (exchange->failed)
		return false;
	exchange->failed = true;
	exchange->status = status;
	va_start(arguments, format);
	g_string_vprintf(exchange->reply, format, arguments);
	va_end(arguments);
	return false;
}

static int take_dump(const char *bytes, size_t size, void *out)
{
	append_bytes(out, bytes, size);
	return 0;
}

void exchange_reply(struct exchange *exchange, json_t *value)
{
	if (!exchange->failed)
		json_dump_callback(value, take_dump, exchange->reply,
				   JSON_COMPACT | JSON_ENCODE_ANY);
	json_decref(value);
}

void reply_with_result(struct exchange *exchange)
{
	exchange_reply(exchange, json_incref(exchange->result));
}

void close_reply(struct exchange *exchange)
{
	append_text(exchange->reply, *exchange->reply->str == '[' ? "]" : "}");
}

void exchange_separate(struct exchange *exchange)
{
	if (!strchr("[{", exchange->reply->str[exchange->reply->len - 1]))
		g_string_append_c(exchange->reply, ',');
}

void exchange_ask(struct exchange *exchange, json_t *command, exchange_row_fn *take_row,
		  exchange_fn *then)
{
	if (!exchange->failed) {
		g_autoptr(GString) line = g_string_new(NULL);

		json_dump_callback(command, take_dump, line, JSON_COMPACT);
		exchange->call =
			call_new(exchange->scheduler, line->str, line->len, true, &exchange->turn);
		exchange->call->who = exchange->who;
		exchange->take_row = take_row;
		exchange->step = then;
		exchange->may_find_nothing = false;
	}
	json_decref(command);
}

void exchange_try(struct exchange *exchange, json_t *command, exchange_fn *then)
{
	exchange_ask(exchange, command, NULL, then);
	exchange->may_find_nothing = true;
}

static void ledger_is_safe(void *arg, bool reached)
{
	struct exchange *exchange = arg;

	if (!reached)
		exchange_fail(exchange, API_UNAVAILABLE, "the master has changed; ask again");
	exchange->awaits_ledger = false;
	scheduler_queue(exchange->scheduler, &exchange->turn);
}

void exchange_await_ledger(struct exchange *exchange, exchange_fn *then)
{
	if (exchange->failed)
		return;
	exchange->step = then;
	exchange->awaits_ledger = true;
	ledger_when_safe(exchange->sm->ledger, ledger_is_safe, exchange);
}

static void take_last_line(struct exchange *exchange, const char *line)
{
	json_auto_t *last = json_loads(line, 0, NULL);
	const char *fault = json_string_value(json_object_get(last, "error")),
		   *message = json_string_value(json_object_get(last, "message"));

	json_decref(exchange->result);
	exchange->result = json_incref(json_object_get(last, "result"));
	if (!fault || (exchange->may_find_nothing && g_str_equal(fault, "not-found")))
		return;
	if (g_str_equal(fault, "not-found"))
		exchange_fail(exchange, API_NOT_FOUND, "%s", message);
	else if (g_str_equal(fault, "usage") || g_str_equal(fault, "refused"))
		exchange_fail(exchange, API_BAD_REQUEST, "%s", message);
	else
		exchange_fail(exchange, API_UNAVAILABLE, "%s", message);
}

/* Runs a slice of the command. True once it has ended. */
static bool run_command(struct exchange *exchange)
{
	GString *lines = g_string_truncate(exchange->lines, 0);
	enum call_progress progress = call_run(exchange->call, lines);

	for (char *line = lines->str, *end; (end = strchr(line, '\n')); line = end + 1) {
		*end = 0;
		if (progress == CALL_DONE && !end[1])
			take_last_line(exchange, line);
		else if (exchange->take_row)
			exchange->take_row(exchange, line);
	}
	if (progress == CALL_MORE)
		scheduler_queue(exchange->scheduler, &exchange->turn);
	else if (progress == CALL_DONE)
		g_clear_pointer(&exchange->call, call_free);
	return progress == CALL_DONE;
}

static void take_turn(void *arg)
{
	struct exchange *exchange = arg;

	for (;;) {
		if (exchange->awaits_ledger || (exchange->call && !run_command(exchange)))
			return;
		if (exchange->failed || !exchange->step)
			break;

		exchange_fn *step = exchange->step;

		exchange->step = NULL;
		step(exchange);
	}
	scheduler_leave(exchange->scheduler, &exchange->turn);
	exchange->replied(exchange->arg, exchange->status,
			  exchange->failed ?
				  api_error(exchange->reply->str) :
				  g_string_free_to_bytes(g_steal_pointer(&exchange->reply)));
}

static bool read_query(struct exchange *exchange, const struct route *route, const char *target)
{
	const char *query = strchr(target, '?') ?: "?";
	GHashTableIter each;
	const char *name;

	exchange->query = g_uri_parse_params(query + 1, -1, "&", G_URI_PARAMS_NONE, NULL);
	if (!exchange->query)
		return exchange_fail(exchange, API_BAD_REQUEST,
				     "the query must be pairs of NAME=VALUE, joined by &");
	g_hash_table_iter_init(&each, exchange->query);
	while (g_hash_table_iter_next(&each, (void **)&name, NULL))
		if (!g_strv_contains(route->query, name))
			return exchange_fail(exchange, API_BAD_REQUEST, "%s takes no parameter %s",
					     route->path, quote(name).text);
	return true;
}

static bool read_body(struct exchange *exchange, const struct api_request *request)
{
	json_error_t flaw;

	if (!request->body_size && *request->method != 'P')
		return true; /* only POST and PUT need one */
	exchange->body =
		json_loadb(request->body, request->body_size, JSON_REJECT_DUPLICATES, &flaw);
	if (!exchange->body)
		return exchange_fail(exchange, API_BAD_REQUEST,
				     "the body is not JSON: line %d, column %d: %s", flaw.line,
				     flaw.column, flaw.text);
	return json_is_object(exchange->body) ||
	       exchange_fail(exchange, API_BAD_REQUEST, "the body must be a JSON object");
}

struct exchange *exchange_new(struct console_scheduler *scheduler,
			      const struct api_request *request, api_reply_fn *replied, void *arg)
{
	struct exchange *exchange = g_new(struct exchange, 1);

	*exchange = (struct exchange){
		.sm = scheduler->sm,
		.status = API_OK,
		.reply = g_string_new(NULL),
		.scheduler = scheduler,
		.turn = { take_turn, exchange },
		.who = g_strdup_printf("%s from %s",
				       *request->user ? request->user : "the API token",
				       request->address),
		.lines = g_string_new(NULL),
		.replied = replied,
		.arg = arg,
	};

	const struct route *route =
		route_find(request->method, request->target, exchange->parameters);

	if (!route)
		exchange_fail(exchange, API_NOT_FOUND,
			      "no such request; " DESCRIPTION_PATH " describes the API");
	else if (read_query(exchange, route, request->target) && read_body(exchange, request))
		exchange->step = route->handler;
	scheduler_queue(scheduler, &exchange->turn);
	return exchange;
}

void exchange_free(struct exchange *exchange)
{
	if (exchange->awaits_ledger)
		ledger_cancel_waits(exchange->sm->ledger, exchange);
	g_clear_pointer(&exchange->call, call_free);
	scheduler_leave(exchange->scheduler, &exchange->turn);
	if (exchange->state)
		exchange->free_state(exchange->state);
	for (size_t i = 0; i < PATH_PARAMETERS_MAX; i++)
		g_free(exchange->parameters[i]);
	g_clear_pointer(&exchange->query, g_hash_table_unref);
	json_decref(exchange->body);
	json_decref(exchange->result);
	if (exchange->reply)
		g_string_free(exchange->reply, true);
	g_string_free(exchange->lines, true);
	g_free(exchange->who);
	g_free(exchange);
}
