/*
 * How an observer finds changes. Traps go to the master, which also clears PortStateChange, so
 * everything is polled, in three rounds that repeat: cables, end ports, and forwarding tables.
 * After a change they run once at full speed, and the tables are audited.
 */
#pragma once

#include "routing/audit.h"
#include "sweep/sweeper.h"

struct watch;

enum round_kind { ROUND_CABLES, ROUND_ENDS, ROUND_TABLES, ROUND_KINDS };

struct watch_status {
	const struct audit *audit;	/* the latest; NULL before the first */
	uint64_t audited_ms;		/* wall clock */
	bool current;			/* nothing has changed since before its tables were read */
	char *obstacle;			/* why the last reading could not be audited; or NULL */
	bool reading;			/* after a change, and another audit will follow */
	uint64_t spans_ms[ROUND_KINDS]; /* in which each notices a change; 0 if polling is off */
};

struct watch *watch_new(struct sweeper *sweeper);
/* After the loop has been drained. */
void watch_free(struct watch *watch);
/* Takes in what a sweep's discovery has found. */
void watch_note_discovery(struct watch *watch);

/* NULL unless this is an observer. */
const struct watch_status *sweeper_watch_status(const struct sweeper *sweeper);
/* References to the switches' tables as last read, by switch of `graph`; NULL if one is unknown. */
GPtrArray *watch_tables(const struct fabric *fabric, const struct graph *graph);
/* A hole's place and cause, as a sentence without its end. For g_free(). */
char *black_hole_text(const struct graph *graph, const struct black_hole *hole);
