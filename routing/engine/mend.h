/* Fits up/down tables to a changed graph, keeping each entry that still leads closer. */
#pragma once

#include "solution.h"

/*
 * Fills the tables of an outline from those of `previous`. An entry goes back to what it was in
 * the home routes as soon as it can.
 */
void mend_repair(struct solution *outline, const struct net *net, const struct solution *previous,
		 const struct change *from_previous, const struct change *from_home);

enum mend_scope {
	MEND_ALL,	  /* every entry that does not lead closer */
	MEND_DEAD,	  /* only entries that lead nowhere */
	MEND_DEAD_SWITCH, /* of those, only the ones for switches' own LIDs */
};

/* Mends the solution's own tables, which may hold anything, and notes the strays that are left. */
void mend_tables(struct solution *solution, const struct net *net, enum mend_scope scope);
