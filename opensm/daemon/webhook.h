/*
 * Posts events to webhook_url. A thread of its own does that, so a slow receiver never holds up the
 * fabric. libcurl is loaded only when there is something to post.
 */
#pragma once

#include "config/config.h"
#include "daemon/log.h"

struct webhook;

/* Failures go to the log. */
struct webhook *webhook_new(struct log *log, const struct config *config);
void webhook_configure(struct webhook *webhook, const struct config *config);
/* Gives what is left a moment to be posted. */
void webhook_free(struct webhook *webhook);

/* An event listener, whose argument is the webhook. */
event_listener_fn webhook_event;
