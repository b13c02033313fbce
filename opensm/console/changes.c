/* The `changes` command: the history since a time, summed up by cable, switch and subject. */
#include "console/commands.h"
#include "console/places.h"
#include "monitor/history.h"

enum { EVENTS_PER_STEP = 128, DAY_MS = 24 * 60 * 60 * 1000 };

/* Pairs of events that undo one another, with the word for each outcome. */
static const struct toggle {
	const char *subject, *went, *came;
	const char *outcomes[2][2]; /* by whether it began with a coming, and ended with one */
} toggles[] = {
	{ "switch",
	  "switch_down",
	  "switch_up",
	  { { "gone", "back" }, { "came and went", "new" } } },
	{ "cable", "link_down", "link_up", { { "down", "back" }, { "came and went", "new" } } },
};

/* What a busy fabric does all day, or what only follows from another event. */
static const char *const routine[] = {
	"group_changed",  "trap",	   "rerouted",	      "job_started",	    "job_ended",
	"job_lost_hosts", "leave_refused", "standby_in_step", "subscriber_dropped", NULL
};

struct summary {
	const struct toggle *toggle; /* NULL for events of one type about one place */
	bool began_with_coming;
	unsigned count; /* for a toggle, of its goings */
	uint64_t first_ms;
	struct past_event *last;
};

struct summaries {
	GHashTable *by_key;
	GPtrArray *all;
	GHashTable *replaced; /* a set of node GUIDs */
	uint64_t since_ms;
};

static void free_summary(void *summary)
{
	g_atomic_rc_box_release(((struct summary *)summary)->last);
	g_free(summary);
}

static void free_summaries(void *arg)
{
	g_autofree struct summaries *summaries = arg;

	g_hash_table_unref(summaries->by_key);
	g_ptr_array_unref(summaries->all);
	g_hash_table_unref(summaries->replaced);
}

static const struct toggle *toggle_of(const char *type)
{
	for (size_t i = 0; i < G_N_ELEMENTS(toggles); i++)
		if (g_str_equal(type, toggles[i].went) || g_str_equal(type, toggles[i].came))
			return &toggles[i];
	return NULL;
}

/* A cable is the same whichever end an event names first. */
static char *key_of(const struct past_event *event, const struct toggle *toggle)
{
	const struct event_place *ends = event->places;
	bool swap = ends[1].node_guid > ends[0].node_guid ||
		    (ends[1].node_guid == ends[0].node_guid && ends[1].port > ends[0].port);

	return g_strdup_printf("%s %" PRIx64 " %u %" PRIx64 " %u",
			       toggle ? toggle->subject : event->type, ends[swap].node_guid,
			       ends[swap].port, ends[!swap].node_guid, ends[!swap].port);
}

static void add_event(struct summaries *summaries, const struct past_event *event)
{
	if (event->wall_ms < summaries->since_ms || g_strv_contains(routine, event->type))
		return;
	if (g_str_equal(event->type, node_replaced.name))
		g_hash_table_add(summaries->replaced,
				 g_memdup2(&event->places[0].node_guid, sizeof(uint64_t)));

	const struct toggle *toggle = toggle_of(event->type);
	bool coming = toggle && g_str_equal(event->type, toggle->came);
	g_autofree char *key = key_of(event, toggle);
	struct summary *summary = g_hash_table_lookup(summaries->by_key, key);

	if (!summary) {
		summary = g_new(struct summary, 1);
		*summary = (struct summary){ toggle, coming, .first_ms = event->wall_ms };
		g_hash_table_insert(summaries->by_key, g_steal_pointer(&key), summary);
		g_ptr_array_add(summaries->all, summary);
	}
	summary->count += coming ? 0 : event->count;
	if (summary->last && summary->last->wall_ms > event->wall_ms)
		return; /* a standby may get the master's older events late */
	g_clear_pointer(&summary->last, g_atomic_rc_box_release);
	summary->last = g_atomic_rc_box_acquire((void *)event);
}

/* A replaced node is not missed, and nor is a cable of it that has a link again. */
static bool is_made_good(const struct call *call, const struct summary *summary)
{
	const struct summaries *summaries = call->state;
	const struct event_place *ends = summary->last->places;

	if (!summary->toggle || !g_str_equal(summary->last->type, summary->toggle->went))
		return false;
	for (unsigned end = 0; end < 2; end++) {
		if (!g_hash_table_contains(summaries->replaced, &ends[end].node_guid))
			continue;

		const struct port *far =
			fabric_place(call->sm->fabric, ends[!end].node_guid, ends[!end].port);

		if (!ends[!end].node_guid || (far && far->peer))
			return true;
	}
	return false;
}

static void write_summary(struct call *call)
{
	const struct summaries *summaries = call->state;

	if (call->cursor == summaries->all->len)
		return;

	const struct summary *summary = summaries->all->pdata[call->cursor++];
	const struct toggle *toggle = summary->toggle;
	const struct past_event *last = summary->last;

	call->step = write_summary;
	if (is_made_good(call, summary))
		return;
	row_begin(call->out);
	row_text(call->out, "subject", toggle ? toggle->subject : last->type);
	if (toggle)
		row_text(call->out, "change",
			 toggle->outcomes[summary->began_with_coming]
					 [g_str_equal(last->type, toggle->came)]);
	else if (g_str_equal(last->type, node_replaced.name))
		row_text(call->out, "change", "replaced");
	row_text(call->out, "severity", severity_name(last->severity));
	row_number(call->out, "count", MAX(summary->count, 1));
	row_number(call->out, "first_ms", summary->first_ms);
	row_number(call->out, "last_ms", last->wall_ms);
	row_text(call->out, "text", last->text);
	row_places(call->out, last->places);
	row_end(call->out);
}

static void sum_up(struct call *call)
{
	const struct history *history = call->manager->history;
	struct summaries *summaries = call->state;

	call->cursor = MAX(call->cursor, history_first(history));
	for (unsigned i = 0; i < EVENTS_PER_STEP && call->cursor < history_end(history); i++)
		add_event(summaries, history_at(history, call->cursor++));
	call->step = sum_up;
	if (call->cursor < history_end(history))
		return;

	g_autoptr(GList) held = history_held(history);

	for (const GList *at = held; at; at = at->next)
		add_event(summaries, at->data);
	call->cursor = 0;
	call->step = write_summary;
}

void show_changes(struct call *call)
{
	const struct history *history = call->manager->history;
	struct summaries *summaries = call_keep(call, g_new(struct summaries, 1), free_summaries);

	*summaries = (struct summaries){
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
		g_ptr_array_new_with_free_func(free_summary),
		g_hash_table_new_full(g_int64_hash, g_int64_equal, g_free, NULL),
		call_integer(call, "since_ms", (int64_t)loop_wall_ms(call->sm->loop) - DAY_MS)
	};
	if (history_first(history) > 1 &&
	    history_at(history, history_first(history))->wall_ms > summaries->since_ms)
		call_say(call, "the history does not reach back so far");
	call->step = sum_up;
}
