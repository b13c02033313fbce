/* The history's SQLite file. One thread at a time may use an archive. Private to the monitor. */
#pragma once

#include "monitor/history.h"

struct archive;

/* One block, counted with g_atomic_rc_box; the caller fills the rest. */
struct past_event *past_event_new(const char *type, const char *text);

/* Touches nothing yet. */
struct archive *archive_new(const char *folder, uint64_t port_guid);
void archive_free(struct archive *archive);

/* Appends the latest events, oldest first. A damaged file is set aside, and the error says so. */
bool archive_load(struct archive *archive, GPtrArray *events, GError **error);
/* Adds events and deletes those that they push out. */
bool archive_save(struct archive *archive, const GPtrArray *events, GError **error);
