#include "monitor/history.h"

#include <string.h>

#include "monitor/archive.h"
#include "monitor/monitor.h"

enum { SAVE_GAP_MS = 50, RETRY_GAP_MS = 30 * 1000, HOUR_MS = 60 * 60 * 1000 };
enum { TIMES_KEPT = 250, ACTION_MS = 5000, TAKEOVER_MS = 5000 };

static const struct event_type started = { "started", SEVERITY_INFO };
static const struct event_type stopped = { "stopped", SEVERITY_INFO };
static const struct event_type history_unsaved = { "history_unsaved", SEVERITY_WARNING };
static const struct event_type history_lost = { "history_lost", SEVERITY_WARNING };
const struct event_type counters_cleared = { "counters_cleared", SEVERITY_INFO };
const struct event_type forgotten = { "forgotten", SEVERITY_INFO };
const struct event_type node_replaced = { "node_replaced", SEVERITY_INFO };

struct drop_time {
	uint64_t wall_ms;
	unsigned count;
};

struct drop_log {
	struct event_place place, peer;
	struct past_event *last;
	unsigned asked;
	GArray *times; /* of struct drop_time, oldest first */
};

struct history {
	struct loop *loop;
	struct events *events;
	const struct fabric *fabric;
	GHashTable *held; /* a set of past events, by type and place */
	bool recabled;
	struct past_event *ring[HISTORY_CAPACITY];
	uint64_t first, end;
	GArray *counts;
	GHashTable *drop_logs; /* by place */
	uint64_t pruned_ms, cleared_ms;
	struct event_place acted_on; /* by the last port action, which may drop its link */
	uint64_t acted_ms;

	struct archive *archive; /* NULL: memory alone */
	uint64_t saved_end;
	struct timer *saver;
	GPtrArray *batch; /* with the worker, like `archive` and `error`, unless NULL */
	GError *error;
	bool failing;
};

guint place_hash(const void *key)
{
	const struct event_place *place = key;

	return place_digest(place->node_guid, place->port);
}

gboolean place_equal(const void *a, const void *b)
{
	const struct event_place *one = a, *other = b;

	return one->node_guid == other->node_guid && one->port == other->port;
}

static guint held_hash(const void *event)
{
	return place_hash(((const struct past_event *)event)->places);
}

static gboolean held_equal(const void *a, const void *b)
{
	const struct past_event *one = a, *other = b;

	return place_equal(one->places, other->places) && one->severity == other->severity &&
	       g_str_equal(one->type, other->type);
}

static void free_drop_log(void *arg)
{
	struct drop_log *log = arg;

	g_atomic_rc_box_release(log->last);
	g_array_unref(log->times);
	g_free(log);
}

static gboolean has_lapsed(void *place, void *value, void *now_ms)
{
	const struct drop_log *log = value;

	return log->last->wall_ms + TROUBLE_MEMORY_MS < *(uint64_t *)now_ms;
}

static bool covers(const struct event_place *scope, const struct event_place *place)
{
	return !scope->node_guid || (scope->node_guid == place->node_guid &&
				     (!scope->port || scope->port == place->port));
}

static gboolean is_cleared(void *place, void *value, void *scope)
{
	const struct drop_log *log = value;

	return covers(scope, &log->place) || covers(scope, &log->peer);
}

/* Its neighbours keep their last drop, so that a cable which has not been moved over is missed. */
static gboolean pass_to_replacement(void *place, void *value, void *arg)
{
	const struct event_place *nodes = arg;
	struct drop_log *log = value;

	if (log->peer.node_guid == nodes[0].node_guid) {
		log->peer.node_guid = nodes[1].node_guid;
		for_each_element (const struct drop_time, time, log->times)
			log->asked += time->count;
		g_array_set_size(log->times, 0);
	}
	return log->place.node_guid == nodes[0].node_guid;
}

/* When there are too many times, the two that are closest become one, so no drop is lost. */
static void add_times(GArray *times, uint64_t wall_ms, unsigned count)
{
	struct drop_time *all =
		(void *)g_array_append_vals(times, &(struct drop_time){ wall_ms, count }, 1)->data;
	guint closest = 1;

	if (times->len <= TIMES_KEPT)
		return;
	if (all[0].wall_ms + TROUBLE_MEMORY_MS < wall_ms) {
		g_array_remove_index(times, 0);
		return;
	}
	for (guint i = 2; i < times->len; i++)
		if (all[i].wall_ms - all[i - 1].wall_ms <
		    all[closest].wall_ms - all[closest - 1].wall_ms)
			closest = i;
	all[closest - 1].count += all[closest].count;
	g_array_remove_index(times, closest);
}

static void note_drops(struct history *history, struct past_event *event, unsigned end,
		       unsigned count, bool asked)
{
	struct drop_log *log = g_hash_table_lookup(history->drop_logs, &event->places[end]);

	if (!log) {
		log = g_new0(struct drop_log, 1);
		log->place = event->places[end];
		log->times = g_array_new(false, false, sizeof(struct drop_time));
		g_hash_table_insert(history->drop_logs, &log->place, log);
	} else {
		g_atomic_rc_box_release(log->last);
	}
	log->last = g_atomic_rc_box_acquire(event);
	log->peer = event->places[!end];
	log->asked += asked ? count : 0;
	if (!asked)
		add_times(log->times, event->wall_ms, count);
}

static bool was_asked_for(struct history *history, const struct past_event *drop)
{
	if (drop->wall_ms > history->acted_ms + ACTION_MS ||
	    (!place_equal(&history->acted_on, &drop->places[0]) &&
	     !place_equal(&history->acted_on, &drop->places[1])))
		return false;
	history->acted_ms = 0;
	return true;
}

static void note_link_up(struct history *history, const struct past_event *event)
{
	for (unsigned end = 0; end < G_N_ELEMENTS(event->places); end++) {
		const struct drop_log *log =
			g_hash_table_lookup(history->drop_logs, &event->places[end]);

		history->recabled |= log && log->peer.node_guid != event->places[!end].node_guid;
	}
}

/* `count` is how many times it has happened that have not been tracked yet. */
static void track_drops(struct history *history, struct past_event *event, unsigned count)
{
	bool replaced = !strcmp(event->type, node_replaced.name);
	bool forgot = !strcmp(event->type, forgotten.name);
	struct node *node = fabric_node(history->fabric, event->places[0].node_guid);

	if (node && (replaced || forgot))
		node->forgotten = !node->present;
	if (replaced)
		g_hash_table_foreach_remove(history->drop_logs, pass_to_replacement, event->places);
	if (!strcmp(event->type, "link_up"))
		note_link_up(history, event);
	if (forgot || !strcmp(event->type, counters_cleared.name)) {
		g_hash_table_foreach_remove(history->drop_logs, is_cleared, event->places);
		history->cleared_ms = event->wall_ms;
	}
	if (!strcmp(event->type, "port_action")) {
		history->acted_on = event->places[0];
		history->acted_ms = event->wall_ms;
	}
	if (strcmp(event->type, "link_down") != 0 && strcmp(event->type, "switch_down") != 0)
		return;
	if (event->wall_ms > history->pruned_ms + HOUR_MS) {
		history->pruned_ms = event->wall_ms;
		g_hash_table_foreach_remove(history->drop_logs, has_lapsed, &event->wall_ms);
	}
	/* What is drained drops with an event that is no warning. */
	bool asked = was_asked_for(history, event) || event->severity == SEVERITY_INFO;

	for (unsigned end = 0; end < G_N_ELEMENTS(event->places); end++)
		if (event->places[end].node_guid)
			note_drops(history, event, end, count, asked);
}

struct drops history_drops(const struct history *history, const struct port *port)
{
	struct event_place place = { port->node->guid, port->number };
	const struct drop_log *log = g_hash_table_lookup(history->drop_logs, &place);

	if (!log)
		return (struct drops){ .cleared_ms = history->cleared_ms };

	struct drops drops = { .last = log->last,
			       .peer = log->peer,
			       .asked = log->asked,
			       .cleared_ms = history->cleared_ms };
	uint64_t now_ms = loop_wall_ms(history->loop);

	for_each_element (const struct drop_time, time, log->times) {
		drops.in_hour += time->wall_ms + HOUR_MS >= now_ms ? time->count : 0;
		drops.in_day += time->wall_ms + TROUBLE_MEMORY_MS >= now_ms ? time->count : 0;
	}
	drops.recent = log->last->wall_ms + TROUBLE_MEMORY_MS >= now_ms;
	return drops;
}

GArray *history_recabled(struct history *history)
{
	if (!history->recabled)
		return NULL;

	GArray *cables = g_array_new(false, false, sizeof(struct dropped_cable));
	g_autoptr(GList) logs = g_hash_table_get_values(history->drop_logs);

	history->recabled = false;
	for (const GList *at = logs; at; at = at->next) {
		const struct drop_log *log = at->data;

		g_array_append_vals(cables, &(struct dropped_cable){ log->place, log->peer }, 1);
	}
	return cables;
}

static void append(struct history *history, struct past_event *event)
{
	struct past_event **slot = &history->ring[history->end % HISTORY_CAPACITY];

	if (*slot) {
		g_atomic_rc_box_release(*slot);
		history->first++;
	}
	event->number = history->end++;
	*slot = event;
	if (event->copied || !g_hash_table_remove(history->held, event))
		track_drops(history, event, event->count);
}

static void count(struct history *history, const struct event_type *type)
{
	for_each_element (struct event_count, known, history->counts) {
		if (known->type == type || !strcmp(known->type->name, type->name)) {
			known->count++;
			return;
		}
	}
	g_array_append_vals(history->counts, &(struct event_count){ type, 1 }, 1);
}

static void plan_save(struct history *history)
{
	if (history->archive && history->saved_end < history->end && !history->batch &&
	    !timer_running(history->saver))
		timer_start(history->saver, history->failing ? RETRY_GAP_MS : SAVE_GAP_MS);
}

/* A new master may itself find a loss that the old one logged just before it gave way. */
static bool repeats_other_manager(const struct history *history, const struct past_event *event)
{
	const struct drop_log *log = g_hash_table_lookup(history->drop_logs, &event->places[0]);

	return log && log->last->copied != event->copied && !strcmp(log->last->type, event->type) &&
	       MAX(log->last->wall_ms, event->wall_ms) - MIN(log->last->wall_ms, event->wall_ms) <
		       TAKEOVER_MS;
}

void history_add(struct history *history, struct past_event *event)
{
	if (event->count == 1 && repeats_other_manager(history, event)) {
		g_hash_table_remove(history->held, event);
		g_atomic_rc_box_release(event);
		return;
	}
	append(history, event);
	plan_save(history);
}

static struct past_event *past_event_of(const struct event *event)
{
	struct past_event *past = past_event_new(event->type->name, event->text);

	past->wall_ms = event->last_ms ?: event->wall_ms;
	past->count = event->sum ?: 1;
	past->severity = event->type->severity;
	memcpy(past->places, event->places, sizeof(past->places));
	return past;
}

static void record(void *arg, const struct event *event)
{
	struct history *history = arg;

	if (!event->sum)
		count(history, event->type);
	if (event->type->severity != SEVERITY_DEBUG)
		history_add(history, past_event_of(event));
}

/* It counts at once, and is numbered when it has been summed up. */
static void record_held(void *arg, const struct event *event)
{
	struct history *history = arg;
	struct past_event *past = past_event_of(event);

	count(history, event->type);
	track_drops(history, past, 1);
	g_hash_table_add(history->held, past);
}

GList *history_held(const struct history *history)
{
	return g_hash_table_get_keys(history->held);
}

static void gather_batch(struct history *history)
{
	history->batch = g_ptr_array_new_with_free_func(g_atomic_rc_box_release);
	for (uint64_t at = MAX(history->saved_end, history->first); at < history->end; at++)
		g_ptr_array_add(history->batch,
				g_atomic_rc_box_acquire(history->ring[at % HISTORY_CAPACITY]));
}

static void write_batch(void *arg)
{
	struct history *history = arg;

	archive_save(history->archive, history->batch, &history->error);
}

static void batch_written(void *arg)
{
	struct history *history = arg;
	g_autoptr(GError) error = g_steal_pointer(&history->error);
	g_autoptr(GPtrArray) batch = g_steal_pointer(&history->batch);
	const struct past_event *last = batch->pdata[batch->len - 1];
	bool news = error && !history->failing;

	history->failing = error != NULL;
	if (!error)
		history->saved_end = last->number + 1;
	if (news)
		emit(history->events, &history_unsaved, NULL,
		     "cannot save the event history: %s; until that is fixed, a restart loses it",
		     error->message);
	plan_save(history);
}

static void save(void *arg)
{
	struct history *history = arg;

	gather_batch(history);
	loop_offload(history->loop, write_batch, batch_written, history);
}

static void load(struct history *history, GError **error)
{
	g_autoptr(GPtrArray) events = g_ptr_array_new();
	bool whole = archive_load(history->archive, events, error);

	/* Counted back from the last, in case a failed write left a gap. */
	if (events->len) {
		const struct past_event *last = events->pdata[events->len - 1];

		history->first = history->end = last->number + 1 - events->len;
	}
	for (guint i = 0; i < events->len; i++)
		append(history, events->pdata[i]);
	history->saved_end = whole ? history->end : history->first;
}

struct history *history_open(struct sm *sm)
{
	struct history *history = g_new0(struct history, 1);
	g_autoptr(GError) error = NULL;

	history->loop = sm->loop;
	history->events = sm->events;
	history->fabric = sm->fabric;
	history->held = g_hash_table_new_full(held_hash, held_equal, g_atomic_rc_box_release, NULL);
	history->recabled = true; /* perhaps while no manager ran */
	history->first = history->end = 1;
	history->counts = g_array_new(false, false, sizeof(struct event_count));
	history->drop_logs = g_hash_table_new_full(place_hash, place_equal, NULL, free_drop_log);
	history->saver = timer_new(sm->loop, save, history);
	if (sm->config->state_dir) {
		history->archive = archive_new(sm->config->state_dir, sm->transport->port_guid);
		load(history, &error);
	}
	events_listen(sm->events, record, history);
	events_listen_to_held(sm->events, record_held, history);
	emit(sm->events, &started, NULL, "ibsmd " IBSMD_VERSION " started on port 0x%016" PRIx64,
	     sm->transport->port_guid);
	if (error)
		emit(sm->events, &history_lost, NULL, "cannot read the event history: %s",
		     error->message);
	return history;
}

void history_close(struct history *history)
{
	if (history->batch)
		loop_drain(history->loop);
	events_sum_up(history->events);
	events_listen_to_held(history->events, NULL, NULL);
	emit(history->events, &stopped, NULL, "ibsmd stopped");
	events_unlisten(history->events, record, history);
	if (history->archive) {
		gather_batch(history);
		write_batch(history);
		batch_written(history);
		archive_free(history->archive);
	}
	for (uint64_t at = history->first; at < history->end; at++)
		g_atomic_rc_box_release(history->ring[at % HISTORY_CAPACITY]);
	timer_free(history->saver);
	g_hash_table_unref(history->drop_logs);
	g_hash_table_unref(history->held);
	g_array_unref(history->counts);
	g_free(history);
}

uint64_t history_first(const struct history *history)
{
	return history->first;
}

uint64_t history_end(const struct history *history)
{
	return history->end;
}

const struct past_event *history_at(const struct history *history, uint64_t number)
{
	if (number < history->first || number >= history->end)
		return NULL;
	return history->ring[number % HISTORY_CAPACITY];
}

const GArray *history_counts(const struct history *history)
{
	return history->counts;
}
