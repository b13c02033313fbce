/*
 * The log. A thread of its own does the writing, so a stuck pipe or a full disk never holds up
 * the fabric: lines are dropped instead, and their number is logged when writing works again.
 */
#pragma once

#include "core/events.h"

enum { LOG_BACKLOG_BYTES_MAX = 8 << 20 };

enum log_format { LOG_FORMAT_TEXT, LOG_FORMAT_JSON };

struct log;

/*
 * The destination is a path, "stdout", "syslog", "journal", or "stderr" or NULL, which mean the
 * journal if standard error leads there. A file that cannot be opened is reported on standard
 * error, which then stands in for it.
 */
struct log *log_open(const char *destination, enum severity level, enum log_format format);
/* Also after the file was rotated. Lines already logged go to the old destination. */
void log_reopen(struct log *log, const char *destination);
/* Waits a moment for the backlog to be written, and no longer. */
void log_close(struct log *log);

/* The least severity that is written; to be changed on the loop's thread. */
unsigned *log_level(struct log *log);

/* An event listener, whose argument is the log. */
event_listener_fn log_event;
/* Logs whatever the level, from any thread. */
void log_urgent(struct log *log, const struct event_type *type, const char *text);
