/* Plans a fabric that is described in a file, with the planner that the daemon uses. */
#pragma once

#include "routing/topology.h"

/*
 * Numbers `topology` as a fresh subnet and returns its graph; NULL if the LIDs run out. If the
 * fabric is in pieces, the graph has the one with most hosts. A dump tells neither MTUs nor VLs:
 * links get 4096 bytes and 8.
 */
const struct graph *plan_offline(struct topology *topology, unsigned lmc, GError **error);
