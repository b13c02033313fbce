/*
 * The scheduler: what all of the console's clients share. It hands out turns on the loop, one at a
 * time and in order, so that MADs are handled between any two however many clients there are.
 */
#pragma once

#include "manager/manager.h"

/* What the console needs of the process around the manager. Both outlive the console. */
struct console_host {
	const char *port_name; /* such as "mlx5_0 port 1" */
	unsigned *log_level;   /* enum severity, as the log reads it; `log-level` writes it */
	loop_fn *restart;      /* soon frees the manager and its console, and makes new ones */
	void *arg;
};

struct console_scheduler {
	struct manager *manager;
	struct sm *sm;
	struct console_host host;
	struct load_cache *load_cache;
	GBytes *config_text; /* with its NUL; NULL until someone asks, and after a reload */

	GQueue offloads; /* offload.c's */
	GQueue turns;
	struct timer *timer;
};

/* Set the first two fields and zero the rest. */
struct turn {
	loop_fn *take;
	void *arg;
	GList link;
};

struct console_scheduler *console_scheduler_new(struct manager *manager,
						const struct console_host *host);
/* After every call has been freed. */
void console_scheduler_free(struct console_scheduler *scheduler);

/* Joins the queue, unless it is in it. */
void scheduler_queue(struct console_scheduler *scheduler, struct turn *turn);
void scheduler_leave(struct console_scheduler *scheduler, struct turn *turn);
