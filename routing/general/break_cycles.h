/* Breaks cycles: moves routes until every turn fits in the channel dependency graph of its lane. */
#pragma once

#include "common/cdg.h"
#include "fixed_lanes.h"

struct cycle_breaker;

/* Adds the turns of all routes that arrive and go forward. */
struct cycle_breaker *cycle_breaker_new(struct solution *solution, struct cdg *cdg);

enum break_strategy {
	BREAK_BY_DETOUR,	   /* a longer route is better than a change to the order */
	BREAK_BY_REORDER,	   /* the entries are good ones, and worth such changes */
	BREAK_IN_REPAIR,	   /* a shortest route is worth them, and no lane may change */
	BREAK_BY_ESCAPE,	   /* routes that fit nowhere take the spanning tree */
	BREAK_BY_ESCAPE_IN_REPAIR, /* likewise, and no lane may change */
};

/*
 * Reroutes the others; a pair that is not in `fixed` may change its lane as a last resort. False if
 * some route cannot be made safe with bounded effort, which never happens with escapes.
 */
bool break_cycles(struct cycle_breaker *breaker, enum break_strategy strategy,
		  const struct fixed_lanes *fixed);
bool cycle_breaker_is_done(const struct cycle_breaker *breaker);
void cycle_breaker_free(struct cycle_breaker *breaker);
