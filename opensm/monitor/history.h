/*
 * The latest events, numbered, and what follows from them: how many of each type there have been,
 * and which cables keep dropping. All is read from memory; a worker copies the events to SQLite
 * in the state folder, so that they outlive the process.
 */
#pragma once

#include "core/sm.h"

enum { HISTORY_CAPACITY = 20000 };

struct history;

struct past_event {
	uint64_t number; /* from 1, with no gaps, across restarts */
	uint64_t wall_ms;
	unsigned count; /* 1, unless it sums up others; `wall_ms` is then that of the last */
	struct event_place places[2];
	enum severity severity;
	bool copied; /* from another manager, by this process */
	const char *type;
	char text[];
};

/*
 * Needs only the loop, events, fabric, transport and config of `sm`: open it first and close it
 * last. It records the events `started` and `stopped`. It never fails: with no usable file, it says
 * so and keeps events in memory alone.
 */
struct history *history_open(struct sm *sm);
void history_close(struct history *history);

/* Events are numbered from history_first() up to, but not including, history_end(). */
uint64_t history_first(const struct history *history);
uint64_t history_end(const struct history *history);
/* NULL outside that range. */
const struct past_event *history_at(const struct history *history, uint64_t number);

/* A new list of the events that are still held back, one for each type and place. */
GList *history_held(const struct history *history);

/* Numbers an event, and takes over the reference to it. */
void history_add(struct history *history, struct past_event *event);

struct event_count {
	const struct event_type *type;
	uint64_t count; /* since this process started */
};

/* Of struct event_count, one for each name. */
const GArray *history_counts(const struct history *history);

/* Forgets the drops of a cable, of a node (port 0) or, with no place, of everything. */
extern const struct event_type counters_cleared;
/* The same, and a node that is absent leaves the model. */
extern const struct event_type forgotten;
/* The node at the first place is forgotten, and its cables are expected at the second. */
extern const struct event_type node_replaced;

/* For tables keyed by a struct event_place. */
guint place_hash(const void *key);
gboolean place_equal(const void *a, const void *b);

struct drops {
	unsigned in_hour, in_day;
	unsigned asked;	     /* not among those: the port was drained, disabled or reset */
	bool recent;	     /* the last, asked for or not, was within the day */
	uint64_t cleared_ms; /* when any were last cleared */
	const struct past_event *last; /* NULL if none; valid until the next event */
	struct event_place peer;       /* at the last */
};

/* Of a port's cable or, for port 0, of the whole switch. */
struct drops history_drops(const struct history *history, const struct port *port);

/* A cable that dropped within the day, seen from one end. */
struct dropped_cable {
	struct event_place place, peer;
};

/* A new array of them all. NULL if no link has come up with a new peer since the last call. */
GArray *history_recabled(struct history *history);
