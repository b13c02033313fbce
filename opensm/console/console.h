/* The console socket and the HTTP ports that are configured. */
#pragma once

#include <uv.h>

#include "console/http.h"

struct console;

/*
 * Listens in config->runtime_dir, which it creates, and ignores SIGPIPE. A socket that cannot be
 * opened is reported as an event and does not stop the manager.
 */
struct console *console_open(uv_loop_t *uv, struct manager *manager,
			     const struct console_host *host);
struct console_scheduler *console_scheduler(const struct console *console);
/* Keeps a port open for the service, whenever the config gives it an address. */
void console_add_service(struct console *console, const struct http_service *service, void *arg);
/* Call it before manager_free(). The handles are freed on libuv's next turn. */
void console_close(struct console *console);
