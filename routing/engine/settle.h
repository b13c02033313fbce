/* Makes routes safe on their lanes: each turn of each route goes into the lane's cycle-free set. */
#pragma once

#include "dag.h"
#include "pins.h"

struct settlement;

/* Adds the turns of all routes that arrive and go forward. */
struct settlement *settle_begin(struct solution *solution, struct dag *dag);

enum settle_manner {
	SETTLE_THRIFTY,	 /* a longer route is better than a change to the order */
	SETTLE_KEEPING,	 /* the entries are good ones, and worth such changes */
	SETTLE_REPAIR,	 /* a shortest route is worth them, and no lane may change */
	SETTLE_ESCAPING, /* the backbone is on every lane, and takes the routes that fit nowhere */
	SETTLE_ESCAPING_REPAIR, /* likewise, and no lane may change */
};

/*
 * Reroutes the others; a pair that is not in `pins` may change its lane as a last resort. False if
 * some route cannot be made safe with bounded effort, which never happens when escaping.
 */
bool settle_rest(struct settlement *settlement, enum settle_manner manner, const struct pins *pins);
bool settle_is_complete(const struct settlement *settlement);
void settle_end(struct settlement *settlement);
