/* Tells systemd that the loop runs and how the fabric is, and the log when the loop stalls. */
#pragma once

#include "daemon/log.h"
#include "manager/manager.h"

struct heartbeat;

struct heartbeat *heartbeat_start(struct manager *manager, struct log *log);
void heartbeat_stop(struct heartbeat *heartbeat);
