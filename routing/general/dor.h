/* Dimension-order routing (DOR) on a grid, and the lanes that break the cycles of its rings. */
#pragma once

#include "common/cdg.h"
#include "common/distances.h"
#include "grid.h"

unsigned dor_lanes_needed(const struct grid *grid);

/* Shortest routes for all base LIDs, in the order of dimensions wherever the cables allow. */
void dor_fill(const struct grid *grid, const struct network *net, const struct distances *distances,
	      uint8_t *const *tables);

/* On a whole grid, every pair of switches then has a lane on which its routes go forward. */
void dor_order_lanes(const struct grid *grid, struct cdg *cdg);

/*
 * For spanning_tree_grow(): a comb, which closes no cycle with those routes. The caller frees it.
 */
bool *dor_spanning_tree(const struct grid *grid, const struct network *net);
