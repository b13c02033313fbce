/*
 * Multicast trees that we did not plan: those that a new master finds, and those in a part of the
 * fabric that joins with its links running. They stay in force while the unicast tables are
 * written, so the write order must know them, and they must leave the cables that it bars.
 */
#pragma once

#include "core/pass.h"
#include "routing/rollout.h"

struct inherited_trees {
	struct multicast_tables tables;
	bool goes_on;	    /* the block after those read may be in use too */
	const bool *barred; /* the rollout's, for the cut; may be NULL */
};

/* Whether one of the switches forwards by trees that we did not plan. */
bool inherited_trees_exist(const struct sm *sm, const GPtrArray *switches);
/*
 * Makes room for the next block of MLIDs; false if there is no need to read it. They end at
 * MulticastFDBTop, or for a switch without one, at the first block that is empty everywhere.
 */
bool inherited_trees_grow(struct inherited_trees *trees, const struct graph *graph);
void inherited_trees_clear(struct inherited_trees *trees);

/* Reads that block; takes the barred ports out of every tree. `pass->arg` is a struct goal. */
pass_visit_fn inherited_trees_read, inherited_trees_cut;
