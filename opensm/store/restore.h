/* What the store does with state that comes from elsewhere, before it opens its file. */
#pragma once

#include "core/events.h"

/* Makes a backup the store at `store_path`, which is not open. Events say how that went. */
bool restore_backup(struct events *events, const char *waiting, const char *store_path);
/* For a port without a store: names one of another port, which may have been copied here. */
void report_other_store(struct events *events, const char *state_dir);
