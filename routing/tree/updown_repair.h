/* Fits up/down tables to a changed graph, keeping each entry that still leads closer. */
#pragma once

#include "common/solution.h"

/*
 * Fills the tables of an outline from those of `previous`. An entry goes back to what it was in the
 * baseline as soon as it can. That may be another than the baseline of `previous`.
 */
void updown_repair(struct solution *outline, const struct network *net,
		   const struct solution *previous, const struct graph_diff *from_previous,
		   const struct solution *baseline, const struct graph_diff *from_baseline);

enum repair_scope {
	REPAIR_ALL,	    /* every entry that does not lead closer */
	REPAIR_DEAD,	    /* only entries that lead nowhere */
	REPAIR_DEAD_SWITCH, /* of those, only the ones for switches' own LIDs */
};

/*
 * Repairs the solution's own tables, which may hold anything, and notes the LIDs that still disobey
 * the ranks.
 */
void updown_repair_in_place(struct solution *solution, const struct network *net,
			    enum repair_scope scope);
