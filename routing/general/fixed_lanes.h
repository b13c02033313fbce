/*
 * Lanes that must not change. A connection keeps the SL that it was set up with for as long as it
 * lives, so routes that were safe only on other lanes would put it into a credit loop.
 */
#pragma once

#include "common/solution.h"

enum { NOT_FIXED = 0xff };

struct fixed_lanes {
	unsigned lanes;	   /* SLs are reckoned from this number, so it must not shrink */
	bool unknown_sls;  /* as in struct solution */
	uint8_t of_pair[]; /* like pair_lanes, or NOT_FIXED */
};

/* None fixed yet. All are freed with g_free(). */
struct fixed_lanes *fixed_lanes_new(const struct graph *graph, unsigned lanes);

/* The pairs of the graph that these routes or their baseline know. */
struct fixed_lanes *fixed_lanes_of(const struct solution *solution, const struct graph *graph);

/*
 * Whether connections may be running on SLs that we do not know. That includes running hosts on a
 * switch with no fixed lanes, as when a split fabric rejoins.
 */
bool has_unknown_sls(const struct fixed_lanes *fixed, const struct graph *graph);

void fixed_lanes_apply(const struct fixed_lanes *fixed, struct solution *solution);
