/* Tells systemd that the loop runs and how the fabric is, and the log when the loop stalls. */
#pragma once

#include "daemon/log.h"
#include "manager/manager.h"

struct heartbeat;

/* `*manager` is read at each beat, and is NULL while there is no port. */
struct heartbeat *heartbeat_start(struct loop *loop, struct events *events, struct log *log,
				  struct manager *const *manager);
void heartbeat_stop(struct heartbeat *heartbeat);
