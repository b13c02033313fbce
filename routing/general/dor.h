/* Dimension-order routing (DOR) on a grid, as an order of the links for each lane. */
#pragma once

#include "common/cdg.h"
#include "grid.h"

struct dor {
	const struct grid *grid;
	unsigned lanes;
	bool escapes; /* every lane must suit the spanning tree, and not only lane 0 */
};

/* With so many, every pair of switches of a whole grid has a lane for its shortest routes. */
unsigned dor_lanes_needed(const struct grid *grid);

/* Returns the ports that the spanning tree should prefer, for g_free(). */
bool *dor_order(const struct dor *dor, struct cdg *cdg);

/* The heading of a whole grid's route from a switch, or -1 at the target. */
int dor_heading(const struct grid *grid, uint32_t sw, uint32_t target);

/* The lane with the fewest datelines in the way between two switches. */
unsigned dor_lane(const struct dor *dor, uint32_t a, uint32_t b);
