/* Orders of the links for any graph: a first one, and a better one for the turns that routes want.
 */
#pragma once

#include "common/cdg.h"
#include "common/distances.h"

/*
 * Every lane goes up and down around the centre. Returns the ports that the spanning tree
 * should prefer, for g_free().
 */
bool *order_up_and_down(struct cdg *cdg, const struct distances *distances);

/*
 * Lets more of the traffic go forward. `wanted` has it by turn, placed like cdg->used. The turns
 * that are in the graph stay forward.
 */
void order_by_sifting(struct cdg *cdg, unsigned lane, const float *wanted);
