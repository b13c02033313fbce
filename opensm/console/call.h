/*
 * A call: one request and its reply, made in small steps so that the loop is never held.
 *
 * A command's handler is the first step. A step does a few microseconds' worth of work, and names
 * the next in call->step; when none is named, the call ends. The loop may turn between any two
 * steps, so a step keeps GUIDs and numbers, never pointers into the model.
 */
#pragma once

#include "console/common/json.h"
#include "console/common/row.h"
#include "console/scheduler.h"

/* Those who may change things send lists of hosts and GUIDs; others only name a node or two. */
static inline size_t request_bytes_max(bool may_change)
{
	return may_change ? 4 << 20 : 4096;
}

enum call_fault {
	FAULT_USAGE,
	FAULT_NOT_FOUND,
	FAULT_DENIED,
	FAULT_NOT_MASTER,
	FAULT_REFUSED,
	FAULT_INCOMPLETE, /* the change is made, and has not taken full effect */
};

struct call;

typedef void call_step_fn(struct call *call);
typedef void call_visit_fn(struct call *call, struct node *node);

struct call {
	struct console_scheduler *scheduler;
	struct manager *manager;
	struct sm *sm;
	const char *who; /* for events; whoever carries the call sets it, and keeps the text */
	json_t *request;
	GString *out;	/* rows are written here */
	json_t *result; /* goes into the last line; may stay NULL */
	call_step_fn *step;
	bool plain; /* for HTTP: no framing, only what call_text() is given */

	/* The nodes that the request is about, sorted by GUID if it names any, and their port. */
	GArray *nodes; /* of uint64_t */
	bool named;
	unsigned port; /* 0: all */

	/* The handler's own. */
	uint64_t cursor, deadline_ms;
	call_step_fn *then; /* what follows a visit or a wait */
	void *state;

	/* Private. */
	GDestroyNotify free_state;
	struct turn *turn;
	struct timer *alarm;
	bool asleep;
	GError *error;
	guint next_node;
	call_visit_fn *visit;
};

/* For whoever carries the call. */

enum call_progress { CALL_MORE, CALL_ASLEEP, CALL_DONE };

/* `turn` is queued whenever the call wakes. A bad request gives a call that reports it. */
struct call *call_new(struct console_scheduler *scheduler, const char *line, size_t length,
		      bool may_change, struct turn *turn);
/* Appends the next slice of the reply: about a millisecond's worth, and at most about 64 kB. */
enum call_progress call_run(struct call *call, GString *out);
void call_free(struct call *call);

/* For handlers. */

/* The request's arguments, whose types have been checked: NULL, `absent` or false if not given. */
const char *call_string(const struct call *call, const char *key);
int64_t call_integer(const struct call *call, const char *key, int64_t absent);
bool call_flag(const struct call *call, const char *key);

/* Whether the request is for this command. */
bool call_is(const struct call *call, const char *command);
/* Makes `state` call->state until the call ends, and frees the one before. Returns it. */
void *call_keep(struct call *call, void *state, GDestroyNotify free_state);

/* These end the call. The first returns false, and the second frees the error. */
bool call_fail(struct call *call, enum call_fault fault, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
void call_refuse(struct call *call, GError *error);
/* Makes a sentence for the user the result's "message". */
void call_say(struct call *call, const char *format, ...) G_GNUC_PRINTF(2, 3);
/* Writes a piece of a reply that is text. */
void call_text(struct call *call, const char *text);

/* Takes the next step after call_wake() or after the delay; with 0, only after call_wake(). */
void call_sleep(struct call *call, uint64_t delay_ms, call_step_fn *then);
void call_wake(void *call);
/* Visits those of call->nodes that still exist, one in a step. `then` may be NULL. */
void call_visit(struct call *call, call_visit_fn *visit, call_step_fn *then);

/* Writes a flat object as a row, and frees it. */
void call_row(struct call *call, json_t *row);
