/* What watch.c, which polls, shares with watch_audit.c, which judges the tables. */
#pragma once

#include "sweep/state.h"
#include "sweep/watch.h"

/* Visits that are spread evenly over a time. */
struct round {
	GArray *nodes;	      /* of uint64_t GUIDs */
	uint64_t next, count; /* visits: each node has count / nodes->len of them */
	uint64_t began_ms, span_ms;
	unsigned outstanding;
	bool hurried;
};

/* The state of the reading at full speed. */
enum hurry {
	HURRY_NONE,
	HURRY_DUE,
	HURRY_READING,
	HURRY_AUDITING,
};

struct watch {
	struct sweeper *sweeper;
	struct sm *sm;
	struct timer *timer;
	struct pass *pass; /* NULL while no poll is outstanding */
	struct round rounds[ROUND_KINDS];
	uint64_t version, full_sweeps; /* at the last discovery */

	enum hurry hurry;
	bool changed; /* since the last such reading began */
	uint64_t rested_ms;

	struct watch_status status;
	const struct graph *graph; /* these three are the worker's while it audits */
	GPtrArray *tables;
	struct audit *draft;
	bool told_of_holes, told_of_loop, told_of_rate;
};

/* Ends in watch_end_hurry(), perhaps at once. */
void watch_audit(struct watch *watch);
void watch_end_hurry(struct watch *watch);
