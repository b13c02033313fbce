/* The first lanes for fresh tables of shortest routes. */
#pragma once

#include "common/cdg.h"
#include "common/solution.h"

/* Which to take where several lanes suit a pair. */
enum lane_preference {
	PREFER_LOWEST,
	PREFER_NOT_FIRST, /* the lowest but lane 0 */
	PREFER_SPREAD,	  /* any, so that each lane has room for repairs */
};

/* Gives each pair of switches a lane on which most of its routes go forward in the order. */
void assign_lanes(struct solution *solution, const struct cdg *cdg,
		  enum lane_preference preference);
