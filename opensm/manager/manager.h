/* One whole subnet manager, put together on a loop and a transport. */
#pragma once

#include "core/sm.h"

struct manager {
	struct sm sm;
	struct history *history;
	struct store *store; /* NULL when the config has no state_dir */
	struct groups *groups;
	struct mft *mft;
	struct tenants *tenants;
	struct sweeper *sweeper;
	struct sa *sa;
	struct ha *ha;
	struct monitor *monitor;
	struct shared_events *shared_events;
	struct lost_routes *lost_routes;
	struct survey *survey;
	GError *reload_error; /* why the last reload was refused, if it was */
	uint64_t started_ms;  /* wall clock */
};

/* References the config. The loop, transport and events are the caller's, and outlive it. */
struct manager *manager_new(struct loop *loop, struct transport *transport, struct events *events,
			    const struct config *config, GError **error);
/* The config that a reload would put in force, or NULL with the cause. */
const struct config *manager_read_config(struct manager *manager, GError **error);
/* Reads the files again. On any error the running config stays. */
bool manager_reload(struct manager *manager, const char *who, GError **error);
void manager_reconfigure(struct manager *manager, const struct config *config, const char *who);
/* Hands over if there is a standby, then calls back; bounded in time. */
void manager_stop(struct manager *manager, loop_fn *stopped, void *arg);
/* Sends nothing, so without manager_stop() it looks to the fabric like a crash. */
void manager_free(struct manager *manager);
