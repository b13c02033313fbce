#include "monitor/shared_events.h"

#include <string.h>

#include "monitor/archive.h"

/* Answers to hosts wait for the ledger, so a storm of events is let into it slowly. */
enum { SLOTS = 2048, EVENTS_PER_TICK = 64, TICK_MS = 20, TEXT_BYTES_MAX = 1024 };

/*
 * LEDGER_EVENT. Key: the event's number modulo SLOTS, so the ledger has the latest. Value: these
 * fields, the type, a NUL and the text.
 */
enum {
	EVENT_ORIGIN = WIRE_BYTES(0, 8), /* the master's port GUID */
	EVENT_NUMBER = WIRE_BYTES(8, 8),
	EVENT_WALL_MS = WIRE_BYTES(16, 8),
	EVENT_SEVERITY = WIRE_BYTES(24, 1),
	EVENT_COUNT = WIRE_BYTES(43, 4),
	EVENT_HEAD_SIZE = 47,
};
#define EVENT_NODE(end) WIRE_BYTES(25 + 9 * (end), 8)
#define EVENT_PORT(end) WIRE_BYTES(33 + 9 * (end), 1)

/* It is not kept, but wakes whoever follows the history. */
static const struct event_type copied = { "events_copied", SEVERITY_DEBUG };

struct shared_events {
	struct sm *sm;
	struct history *history;
	GQueue outgoing;     /* of GByteArray: values */
	GPtrArray *incoming; /* of struct past_event */
	struct timer *sender, *receiver;
};

static void send_some(void *arg)
{
	struct shared_events *shared = arg;
	struct sm *sm = shared->sm;

	if (sm->state != SM_MASTER)
		g_queue_clear_full(&shared->outgoing, (GDestroyNotify)g_byte_array_unref);
	for (unsigned i = 0; sm->serving && i < EVENTS_PER_TICK && shared->outgoing.length; i++) {
		g_autoptr(GByteArray) value = g_queue_pop_head(&shared->outgoing);

		ledger_put(sm->ledger, LEDGER_EVENT,
			   NUMBER_KEY(wire_get(value->data, EVENT_NUMBER) % SLOTS), value->data,
			   value->len);
	}
	if (shared->outgoing.length)
		timer_start(shared->sender, TICK_MS);
}

static void note_event(void *arg, const struct event *event)
{
	struct shared_events *shared = arg;
	const struct sm *sm = shared->sm;
	uint8_t head[EVENT_HEAD_SIZE] = { 0 };

	if (sm->state != SM_MASTER || event->type->severity == SEVERITY_DEBUG)
		return;
	wire_set(head, EVENT_ORIGIN, sm->transport->port_guid);
	wire_set(head, EVENT_NUMBER, history_end(shared->history));
	wire_set(head, EVENT_WALL_MS, event->last_ms ?: event->wall_ms);
	wire_set(head, EVENT_COUNT, event->sum);
	wire_set(head, EVENT_SEVERITY, event->type->severity);
	for (int end = 0; end < 2; end++) {
		wire_set(head, EVENT_NODE(end), event->places[end].node_guid);
		wire_set(head, EVENT_PORT(end), event->places[end].port);
	}

	/* An event with no place may be about the manager itself, so it says which. */
	bool signed_off = !event->places[0].node_guid && sm->fabric->self;
	g_autofree char *text = g_strdup_printf(
		"%.*s%s%s%s", TEXT_BYTES_MAX, event->text, signed_off ? " [on " : "",
		signed_off ? sm->fabric->self->node->name : "", signed_off ? "]" : "");
	GByteArray *value = g_byte_array_append(g_byte_array_new(), head, sizeof(head));

	g_byte_array_append(value, (const uint8_t *)event->type->name,
			    strlen(event->type->name) + 1);
	g_queue_push_tail(&shared->outgoing,
			  g_byte_array_append(value, (uint8_t *)text, strlen(text)));
	if (shared->outgoing.length > HISTORY_CAPACITY)
		g_byte_array_unref(g_queue_pop_head(&shared->outgoing));
	if (!timer_running(shared->sender))
		timer_start(shared->sender, 0);
}

static guint event_hash(const void *arg)
{
	const struct past_event *event = arg;

	return g_int64_hash(&event->wall_ms) + g_str_hash(event->text);
}

static gboolean same_event(const void *a, const void *b)
{
	const struct past_event *one = a, *other = b;

	return one->wall_ms == other->wall_ms && g_str_equal(one->text, other->text) &&
	       place_equal(one->places, other->places);
}

static int oldest_first(const void *a, const void *b)
{
	const struct past_event *one = *(struct past_event *const *)a,
				*other = *(struct past_event *const *)b;

	return guid_order(one->wall_ms, other->wall_ms) ?: guid_order(one->number, other->number);
}

/* A full copy of the ledger brings again what the history has already. */
static void take_incoming(void *arg)
{
	struct shared_events *shared = arg;
	g_autoptr(GHashTable) fresh = g_hash_table_new(event_hash, same_event);

	g_ptr_array_sort(shared->incoming, oldest_first);
	for_each_pointer (struct past_event, event, shared->incoming)
		g_hash_table_add(fresh, event);

	uint64_t oldest_ms = ((struct past_event *)shared->incoming->pdata[0])->wall_ms;

	for (uint64_t at = history_first(shared->history); at < history_end(shared->history); at++)
		if (history_at(shared->history, at)->wall_ms >= oldest_ms)
			g_hash_table_remove(fresh, history_at(shared->history, at));
	for_each_pointer (struct past_event, event, shared->incoming)
		if (g_hash_table_remove(fresh, event))
			history_add(shared->history, g_atomic_rc_box_acquire(event));
	g_ptr_array_set_size(shared->incoming, 0);
	emit(shared->sm->events, &copied, NULL, "copied the master's events");
}

void shared_events_on_record_changed(struct shared_events *shared,
				     const struct ledger_record *record)
{
	const uint8_t *head = record->value;

	if (record->kind != LEDGER_EVENT || !head || record->value_size <= EVENT_HEAD_SIZE ||
	    wire_get(head, EVENT_ORIGIN) == shared->sm->transport->port_guid)
		return;

	const char *words = (const char *)head + EVENT_HEAD_SIZE;
	size_t size = record->value_size - EVENT_HEAD_SIZE, type_size = strnlen(words, size) + 1;

	if (type_size > size)
		return;

	g_autofree char *type = printable(words, type_size);
	g_autofree char *text =
		printable(words + type_size, MIN(size - type_size, 2 * TEXT_BYTES_MAX));
	struct past_event *event = past_event_new(type, text);

	event->copied = true;
	event->count = MAX(wire_get(head, EVENT_COUNT), 1);
	event->number = wire_get(head, EVENT_NUMBER);
	event->wall_ms = wire_get(head, EVENT_WALL_MS);
	event->severity = MIN(wire_get(head, EVENT_SEVERITY), SEVERITY_INFO);
	for (int end = 0; end < 2; end++)
		event->places[end] = (struct event_place){ wire_get(head, EVENT_NODE(end)),
							   wire_get(head, EVENT_PORT(end)) };
	g_ptr_array_add(shared->incoming, event);
	if (!timer_running(shared->receiver))
		timer_start(shared->receiver, TICK_MS);
}

struct shared_events *shared_events_new(struct sm *sm, struct history *history)
{
	struct shared_events *shared = g_new(struct shared_events, 1);

	*shared = (struct shared_events){
		sm, history, .incoming = g_ptr_array_new_with_free_func(g_atomic_rc_box_release),
		timer_new(sm->loop, send_some, shared), timer_new(sm->loop, take_incoming, shared)
	};
	events_listen(sm->events, note_event, shared);
	return shared;
}

void shared_events_free(struct shared_events *shared)
{
	events_unlisten(shared->sm->events, note_event, shared);
	timer_free(shared->sender);
	timer_free(shared->receiver);
	g_queue_clear_full(&shared->outgoing, (GDestroyNotify)g_byte_array_unref);
	g_ptr_array_unref(shared->incoming);
	g_free(shared);
}
