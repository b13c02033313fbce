/*
 * Everything that the manager has to say is a typed event. The log, the history, the console's
 * stream and the metrics are listeners. Emit when state changes, never per sweep.
 */
#pragma once

#include <glib.h>
#include <jansson.h>

#include "loop.h"
#include "model/fabric.h"

enum severity { SEVERITY_ERROR, SEVERITY_WARNING, SEVERITY_INFO, SEVERITY_DEBUG };

/*
 * RATE_LIMITED is for what a port can cause at will. The first few events of the type about one
 * port are emitted and the rest are summed up once a minute, so a storm hides nothing elsewhere.
 */
enum event_rate { UNLIMITED, RATE_LIMITED };

/* Each module defines its own, as static constants. The name is public: `link_down`. */
struct event_type {
	const char *name;
	enum severity severity;
	enum event_rate rate;
};

struct event_place {
	uint64_t node_guid; /* 0: none */
	uint8_t port;
};

struct event {
	const struct event_type *type;
	uint64_t wall_ms;
	struct event_place places[2]; /* what it is about; for a cable, both ends */
	const char *text;	      /* one line of valid UTF-8 without control characters */
	/* For one that sums up others: how many, and when the last of them happened. Else 0. */
	unsigned sum;
	uint64_t last_ms;
};

struct events;

typedef void event_listener_fn(void *arg, const struct event *event);

struct events *events_new(struct loop *loop);
void events_free(struct events *events);
void events_listen(struct events *events, event_listener_fn *listener, void *arg);
void events_unlisten(struct events *events, event_listener_fn *listener, void *arg);
/* One listener may also hear each event that is held back, with the sum so far. NULL removes it. */
void events_listen_to_held(struct events *events, event_listener_fn *listener, void *arg);
/* Sums up what is held back now, rather than at the end of the minute. */
void events_sum_up(struct events *events);

/* `about` may be NULL; the far end of its cable is recorded with it. */
void emit(struct events *events, const struct event_type *type, const struct port *about,
	  const char *format, ...) G_GNUC_PRINTF(4, 5);
void emit_at(struct events *events, const struct event_type *type,
	     const struct event_place places[2], const char *format, ...) G_GNUC_PRINTF(4, 5);

/* A port and the far end of its cable; either may be missing. */
void event_places(const struct port *about, struct event_place places[2]);

const char *severity_name(enum severity severity);
/* With the keys of `ibsmctl --json events`, and the time in ISO 8601 too. */
json_t *event_json(const struct event *event);

/* A copy of untrusted bytes, up to a NUL, that is safe to print on one line. */
char *printable(const void *bytes, size_t size);
