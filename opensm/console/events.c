/* The `events` command: the history, filtered, and then what happens next. */
#include <string.h>

#include "config/text.h"
#include "console/commands.h"
#include "console/common/naming.h"
#include "console/lookup.h"
#include "console/places.h"
#include "monitor/history.h"

enum { EVENTS_PER_STEP = 32 };

struct filter {
	struct call *call;
	enum severity severity;
	uint64_t since_ms;
	const char *type;
	const char *name; /* of a node that the model does not have: look for it in the text */
	uint64_t left;	  /* matches still to be counted back */
	bool listening;
	bool mentioned; /* the name is in some event */
};

static bool mentions(const char *text, const char *name)
{
	for (const char *at = text; (at = strstr(at, name)); at++)
		if ((at == text || at[-1] == ' ') && !g_ascii_isalnum(at[strlen(name)]))
			return true;
	return false;
}

static bool is_about(const struct call *call, const struct event_place *place)
{
	return is_selected(call, place->node_guid, place->port ?: call->port);
}

static bool passes(const struct call *call, const struct past_event *event)
{
	struct filter *filter = call->state;

	if (filter->name && !mentions(event->text, filter->name))
		return false;
	filter->mentioned = true;

	if (event->wall_ms < filter->since_ms || event->severity > filter->severity ||
	    (filter->type && !same_word(filter->type, event->type)))
		return false;
	return filter->name || is_about(call, &event->places[0]) ||
	       is_about(call, &event->places[1]);
}

static void write_event(GString *out, const struct past_event *event)
{
	row_begin(out);
	row_number(out, "number", event->number);
	row_number(out, "time_ms", event->wall_ms);
	row_text(out, "severity", severity_name(event->severity));
	row_text(out, "type", event->type);
	row_text(out, "text", event->text);
	row_places(out, event->places);
	row_end(out);
}

static void write_gap(struct call *call, uint64_t missed)
{
	g_autofree char *text = g_strdup_printf(
		"%" PRIu64 " events left the history before this client had read them", missed);

	row_begin(call->out);
	row_number(call->out, "time_ms", loop_wall_ms(call->sm->loop));
	row_text(call->out, "severity", severity_name(SEVERITY_WARNING));
	row_text(call->out, "type", "events_missed");
	row_text(call->out, "text", text);
	row_end(call->out);
}

static void go_forward(struct call *call)
{
	const struct filter *filter = call->state;
	const struct history *history = call->manager->history;

	if (call->cursor < history_first(history)) {
		write_gap(call, history_first(history) - call->cursor);
		call->cursor = history_first(history);
	}
	for (unsigned i = 0; i < EVENTS_PER_STEP && call->cursor < history_end(history); i++) {
		const struct past_event *event = history_at(history, call->cursor++);

		if (passes(call, event))
			write_event(call->out, event);
	}
	if (call->cursor < history_end(history))
		call->step = go_forward;
	else if (call_flag(call, "follow"))
		call_sleep(call, 0, go_forward);
	else if (filter->name && !filter->mentioned)
		call_fail(call, FAULT_NOT_FOUND,
			  "no node and no event has the name '%s'; `ibsmctl nodes` lists them",
			  filter->name);
}

/* Finds where the last so many matches begin. */
static void go_back(struct call *call)
{
	const struct history *history = call->manager->history;
	struct filter *filter = call->state;

	call->step = go_back;
	for (unsigned i = 0; i < EVENTS_PER_STEP; i++) {
		if (!filter->left || call->cursor <= history_first(history)) {
			call->step = go_forward;
			return;
		}
		filter->left -= passes(call, history_at(history, --call->cursor));
	}
}

static void wake(void *call, const struct event *event)
{
	call_wake(call);
}

static void free_filter(void *arg)
{
	struct filter *filter = arg;

	if (filter->listening)
		events_unlisten(filter->call->sm->events, wake, filter->call);
	g_free(filter);
}

/* The node that matters most may be one that has not been seen since a restart. */
static bool select_subject(struct call *call, struct filter *filter)
{
	const char *text = call_string(call, "node");

	if (!text || knows_node(call))
		return select_nodes(call);

	uint64_t number = node_number(text);

	if (number <= LID_UNICAST_MAX) {
		filter->name = text;
		return true;
	}
	call->named = true;
	call->port = MIN(call_integer(call, "port", 0), UINT16_MAX);
	call->nodes = g_array_append_val(g_array_new(false, false, sizeof(number)), number);
	return true;
}

/* The history may also hold types of other versions. False if the call failed. */
static bool check_type(struct call *call, const char *name)
{
	const struct history *history = call->manager->history;
	struct guess guess = { name };

	for (const struct event_type *type = all_event_types; type->name; type++) {
		if (same_word(type->name, name))
			return true;
		guess_consider(&guess, type->name);
	}
	for (uint64_t at = history_first(history); at < history_end(history); at++)
		if (same_word(history_at(history, at)->type, name))
			return true;
	return call_fail(call, FAULT_USAGE,
			 "there is no event type %s; %s%s%s`ibsmctl event-types` lists them",
			 quote(name).text, guess.best ? "perhaps " : "", guess.best ?: "",
			 guess.best ? "? " : "");
}

void show_event_types(struct call *call)
{
	const struct history *history = call->manager->history;
	g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);

	for (uint64_t at = history_first(history); at < history_end(history); at++)
		g_hash_table_insert(latest, (char *)history_at(history, at)->type,
				    (void *)history_at(history, at));
	for (const struct event_type *type = all_event_types; type->name; type++) {
		const struct past_event *event = g_hash_table_lookup(latest, type->name);

		row_begin(call->out);
		row_text(call->out, "type", type->name);
		row_text(call->out, "severity", severity_name(type->severity));
		if (event)
			row_text(call->out, "latest", event->text);
		row_end(call->out);
	}
}

void show_events(struct call *call)
{
	struct filter *filter = call_keep(call, g_new(struct filter, 1), free_filter);
	const char *severity = call_string(call, "severity");

	*filter = (struct filter){ .call = call,
				   .severity = SEVERITY_DEBUG,
				   .since_ms = call_integer(call, "since_ms", 0),
				   .type = call_string(call, "type"),
				   .left = call_integer(call, "last", HISTORY_CAPACITY) };
	if (severity && !parse_severity(call, severity, &filter->severity))
		return;

	if ((filter->type && !check_type(call, filter->type)) || !select_subject(call, filter))
		return;
	filter->listening = call_flag(call, "follow");
	if (filter->listening)
		events_listen(call->sm->events, wake, call);
	call->cursor = history_end(call->manager->history);
	call->step = go_back;

	/* A number beyond the end is from a history that was lost, so all of this one is new. */
	int64_t after = call_integer(call, "after", -1);

	if (after < 0)
		return;
	call->cursor = (uint64_t)after < call->cursor ? (uint64_t)after + 1 :
							history_first(call->manager->history);
	call->step = go_forward;
}

bool parse_severity(struct call *call, const char *name, enum severity *severity)
{
	for (*severity = SEVERITY_ERROR; *severity <= SEVERITY_DEBUG; ++*severity)
		if (!g_ascii_strncasecmp(name, severity_name(*severity), strlen(name)))
			return true;
	return call_fail(call, FAULT_USAGE, "no level '%s': use error, warning, info or debug",
			 name);
}
