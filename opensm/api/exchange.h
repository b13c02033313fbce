/*
 * An exchange: one request to the API and its reply, worked out on this manager. A route's handler
 * translates the request into console commands, and their rows and results into the reply.
 *
 * The handler is the first step. A step may start one command or wait, which names the next step;
 * after a step that does not, the exchange ends. The first failure stands, and later calls do
 * nothing, so a step may read all its input before it looks for one.
 */
#pragma once

#include "api/request.h"
#include "console/call.h"

enum { PATH_PARAMETERS_MAX = 2 };

struct exchange;

typedef void exchange_fn(struct exchange *exchange);
/* `row` is a line of JSON, which the callee may cut up. */
typedef void exchange_row_fn(struct exchange *exchange, char *row);

struct exchange {
	struct sm *sm;
	char *parameters[PATH_PARAMETERS_MAX]; /* the path's parts that its route has in braces */
	GHashTable *query;
	json_t *body;	/* an object; NULL if the request has none */
	json_t *result; /* of the last command; NULL if it found nothing */
	bool failed;
	enum api_status status;
	GString *reply;
	void *state; /* the handler's own, with its `free_state` */
	GDestroyNotify free_state;

	/* Private. */
	struct console_scheduler *scheduler;
	struct turn turn;
	char *who;
	exchange_fn *step;
	exchange_row_fn *take_row;
	struct call *call;
	GString *lines;
	bool may_find_nothing, awaits_ledger;
	api_reply_fn *replied;
	void *arg;
};

/* `replied` is called once, on a later turn, unless the exchange is freed first. */
struct exchange *exchange_new(struct console_scheduler *scheduler,
			      const struct api_request *request, api_reply_fn *replied, void *arg);
void exchange_free(struct exchange *exchange);

/* For handlers. */

/* Returns false. */
bool exchange_fail(struct exchange *exchange, enum api_status status, const char *format, ...)
	G_GNUC_PRINTF(3, 4);
/* Frees the value. */
void exchange_reply(struct exchange *exchange, json_t *value);
/* A step: replies with the last command's result. */
exchange_fn reply_with_result;
/* A step: ends the array or object with which the reply starts. */
exchange_fn close_reply;
/* Adds a comma to the reply, unless it ends in the start of an array or object. */
void exchange_separate(struct exchange *exchange);

/* These free the command, and fail the exchange if that fails. `take_row` may be NULL. */
void exchange_ask(struct exchange *exchange, json_t *command, exchange_row_fn *take_row,
		  exchange_fn *then);
/* The same, but goes on if what the command names does not exist. */
void exchange_try(struct exchange *exchange, json_t *command, exchange_fn *then);
/* Goes on when all that is in the ledger would outlive this manager. */
void exchange_await_ledger(struct exchange *exchange, exchange_fn *then);
