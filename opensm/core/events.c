#include "core/events.h"

#include <string.h>

enum { STORM_PERIOD_MS = 60 * 1000, STORM_ALLOWANCE = 8, STORMS_TRACKED = 1 << 17 };

struct event_listener {
	event_listener_fn *call;
	void *arg;
};

/* The limited events of one type about one port, in the current period. */
struct storm {
	const struct event_type *type;
	struct event_place places[2];
	unsigned count;
	char *latest; /* the last one held back */
	uint64_t latest_ms;
};

struct events {
	struct loop *loop;
	GArray *listeners;
	struct event_listener held;
	GHashTable *storm_index;
	GPtrArray *storms;
	struct timer *period;
};

char *printable(const void *bytes, size_t size)
{
	char *text = g_utf8_make_valid(bytes, (gssize)strnlen(bytes, size));
	char *out = text;

	for (const char *in = text; *in;) {
		const char *next = g_utf8_next_char(in);
		gunichar letter = g_utf8_get_char(in);

		if (letter == ' ' || (g_unichar_isprint(letter) && !g_unichar_isspace(letter)))
			out = (char *)memmove(out, in, next - in) + (next - in);
		else
			*out++ = g_unichar_isspace(letter) ? ' ' : '?';
		in = next;
	}
	*out = '\0';
	return text;
}

static void deliver(struct events *events, const struct event *event)
{
	for (guint i = 0; i < events->listeners->len; i++) {
		const struct event_listener *to =
			&g_array_index(events->listeners, struct event_listener, i);

		to->call(to->arg, event);
	}
}

static guint storm_hash(const void *key)
{
	const struct storm *storm = key;

	return guid_hash(&storm->places[0].node_guid) + storm->places[0].port * 31U;
}

static gboolean storm_equal(const void *left, const void *right)
{
	const struct storm *a = left, *b = right;

	return a->type == b->type && a->places[0].node_guid == b->places[0].node_guid &&
	       a->places[0].port == b->places[0].port;
}

static void storm_free(void *storm)
{
	g_free(((struct storm *)storm)->latest);
	g_free(storm);
}

void events_sum_up(struct events *events)
{
	for_each_pointer (const struct storm, storm, events->storms) {
		if (!storm->latest)
			continue;

		unsigned sum = storm->count - STORM_ALLOWANCE;
		g_autofree char *text =
			g_strdup_printf("%s [the last of %u more in a minute]", storm->latest, sum);

		deliver(events, &(struct event){ storm->type,
						 loop_wall_ms(events->loop),
						 { storm->places[0], storm->places[1] },
						 text,
						 sum,
						 storm->latest_ms });
	}
	g_hash_table_remove_all(events->storm_index);
	g_ptr_array_set_size(events->storms, 0);
}

static void end_period(void *events)
{
	events_sum_up(events);
}

static void deliver_limited(struct events *events, struct event *event)
{
	struct storm key = { .type = event->type };

	/* Past STORMS_TRACKED, all further ports share one allowance. */
	if (events->storms->len < STORMS_TRACKED)
		memcpy(key.places, event->places, sizeof(key.places));

	struct storm *storm = g_hash_table_lookup(events->storm_index, &key);

	if (!storm) {
		storm = g_memdup2(&key, sizeof(key));
		g_hash_table_add(events->storm_index, storm);
		g_ptr_array_add(events->storms, storm);
	}
	if (!timer_running(events->period))
		timer_start(events->period, STORM_PERIOD_MS);
	if (++storm->count <= STORM_ALLOWANCE) {
		deliver(events, event);
		return;
	}
	g_free(storm->latest);
	storm->latest = g_strdup(event->text);
	storm->latest_ms = event->last_ms = event->wall_ms;
	event->sum = storm->count - STORM_ALLOWANCE;
	memcpy(event->places, storm->places, sizeof(event->places));
	if (events->held.call)
		events->held.call(events->held.arg, event);
}

struct events *events_new(struct loop *loop)
{
	struct events *events = g_new0(struct events, 1);

	events->loop = loop;
	events->listeners = g_array_new(false, false, sizeof(struct event_listener));
	events->storm_index = g_hash_table_new(storm_hash, storm_equal);
	events->storms = g_ptr_array_new_with_free_func(storm_free);
	events->period = timer_new(loop, end_period, events);
	return events;
}

void events_free(struct events *events)
{
	timer_free(events->period);
	g_hash_table_unref(events->storm_index);
	g_ptr_array_unref(events->storms);
	g_array_unref(events->listeners);
	g_free(events);
}

void events_listen(struct events *events, event_listener_fn *listener, void *arg)
{
	struct event_listener entry = { listener, arg };

	g_array_append_val(events->listeners, entry);
}

void events_unlisten(struct events *events, event_listener_fn *listener, void *arg)
{
	for (guint i = events->listeners->len; i--;) {
		const struct event_listener *to =
			&g_array_index(events->listeners, struct event_listener, i);

		if (to->call == listener && to->arg == arg)
			g_array_remove_index(events->listeners, i);
	}
}

void events_listen_to_held(struct events *events, event_listener_fn *listener, void *arg)
{
	events->held = (struct event_listener){ listener, arg };
}

void event_places(const struct port *about, struct event_place places[2])
{
	const struct port *ends[] = { about, about ? about->peer : NULL };

	for (int i = 0; i < 2; i++) {
		places[i].node_guid = ends[i] ? ends[i]->node->guid : 0;
		places[i].port = ends[i] ? ends[i]->number : 0;
	}
}

void emit_at(struct events *events, const struct event_type *type,
	     const struct event_place places[2], const char *format, ...)
{
	g_autofree char *text = format_arguments(format);
	g_autofree char *clean = printable(text, strlen(text));
	struct event event = { .type = type, .wall_ms = loop_wall_ms(events->loop), .text = clean };

	if (places)
		memcpy(event.places, places, sizeof(event.places));
	if (type->rate == RATE_LIMITED)
		deliver_limited(events, &event);
	else
		deliver(events, &event);
}

void emit(struct events *events, const struct event_type *type, const struct port *about,
	  const char *format, ...)
{
	g_autofree char *text = format_arguments(format);
	struct event_place places[2];

	event_places(about, places);
	emit_at(events, type, places, "%s", text);
}
