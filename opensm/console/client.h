/*
 * One connection to the console socket. It holds at most one request and one slice of a reply:
 * nothing more is read or made until the peer has taken that.
 */
#pragma once

#include <uv.h>

#include "console/scheduler.h"

struct client;

/* Takes the descriptor. The client is in `clients`, least recently served first, until closed. */
void client_open(uv_loop_t *uv, struct console_scheduler *scheduler, GQueue *clients, int fd);
void client_close(struct client *client);
/* The one that will be missed least. */
struct client *client_to_evict(const GQueue *clients);
