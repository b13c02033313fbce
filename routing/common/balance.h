/* Improves the balance of fresh tables, within a fixed amount of work. */
#pragma once

#include "cdg.h"
#include "solution.h"

/*
 * Changes entries for compute nodes' base LIDs, each to another link that leads closer. With a
 * `cdg`, every route still goes forward in the order of its lane.
 */
void balance_tables(struct solution *solution, const struct network *net, const struct cdg *cdg);
