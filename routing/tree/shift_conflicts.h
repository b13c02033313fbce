/*
 * In a shift permutation each compute node sends to the one a fixed number of places further on, in
 * order of name. If two senders under one switch are n places apart, so are their destinations.
 * Destinations that far apart conflict: they should not share an uplink.
 */
#pragma once

#include "common/distances.h"

struct shift_conflict {
	uint32_t distance; /* in the order of names */
	float share;	   /* of the compute nodes, those with a conflict at that distance */
};

struct shift_conflicts {
	float crowd; /* conflicts per compute node, at any distance */
	unsigned count;
	struct shift_conflict list[]; /* the commonest first */
};

/* For senders under the same switch of `level`. Keeps the `limit` commonest. Free with g_free(). */
struct shift_conflicts *shift_conflicts_new(const struct network *net,
					    const struct distances *distances,
					    const uint8_t *levels, unsigned level, unsigned limit);
