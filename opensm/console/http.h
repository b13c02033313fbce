/* The HTTP listener for Prometheus: GET /metrics, and nothing else. */
#pragma once

#include <uv.h>

#include "console/scheduler.h"

struct http;

/* `address` is PORT (on loopback), HOST:PORT or [HOST]:PORT. */
struct http *http_open(uv_loop_t *uv, struct console_scheduler *scheduler, const char *address,
		       GError **error);
void http_close(struct http *http);
