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

/* The lanes given out, also to switches that are cut off now, as their hosts may be running. */
struct known_lanes {
	size_t count;
	uint8_t *of_pair; /* by known_pair(), or NOT_FIXED; in the same allocation */
	uint64_t guids[]; /* in order */
};

static inline size_t known_pair(size_t a, size_t b)
{
	return MAX(a, b) * (MAX(a, b) - 1) / 2 + MIN(a, b);
}

/* For g_atomic_rc_box_release(). The caller fills `of_pair`. */
struct known_lanes *known_lanes_new(const uint64_t *guids, size_t count);
/* Sets solution->known_lanes, from its own and those known before, which may be NULL. */
void known_lanes_update(struct solution *solution, struct known_lanes *before);
/* Fixes the pairs of a graph that are known. */
void fixed_lanes_add(struct fixed_lanes *fixed, const struct known_lanes *known,
		     const struct graph *graph);

/* None fixed yet. All are freed with g_free(). */
struct fixed_lanes *fixed_lanes_new(const struct graph *graph, unsigned lanes);

/* The pairs of the graph that these routes or those before them know. */
struct fixed_lanes *fixed_lanes_of(const struct solution *solution, const struct graph *graph);

/*
 * Whether connections may be running on SLs that we do not know. That includes running hosts on a
 * switch with no fixed lanes, as when a split fabric rejoins.
 */
bool has_unknown_sls(const struct fixed_lanes *fixed, const struct graph *graph);

void fixed_lanes_apply(const struct fixed_lanes *fixed, struct solution *solution);
