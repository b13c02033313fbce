/* Gets each request answered by the master: here, or through the relay if another manager is. */
#pragma once

#include "api/request.h"
#include "console/scheduler.h"

struct dispatcher;
struct dispatch;

/* It also answers what other managers pass on, for the users in our own config. */
struct dispatcher *dispatcher_new(struct console_scheduler *scheduler);
/* After every dispatch has been freed. */
void dispatcher_free(struct dispatcher *dispatcher);

/*
 * The request's user has logged in, and its strings outlive the dispatch. `replied` is called once,
 * on a later turn, unless the dispatch is freed first.
 */
struct dispatch *dispatch_new(struct dispatcher *dispatcher, const struct api_request *request,
			      api_reply_fn *replied, void *arg);
void dispatch_free(struct dispatch *dispatch);
