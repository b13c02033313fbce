/* The console socket and, if one is configured, the metrics listener. */
#pragma once

#include <uv.h>

#include "console/scheduler.h"

struct console;

/*
 * Listens in config->runtime_dir, which it creates, and ignores SIGPIPE. A socket that cannot be
 * opened is reported as an event and does not stop the manager.
 */
struct console *console_open(uv_loop_t *uv, struct manager *manager,
			     const struct console_host *host);
/* Call it before manager_free(). The handles are freed on libuv's next turn. */
void console_close(struct console *console);
