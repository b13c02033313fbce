/* New routes from those in force, after a change to the fabric. */
#pragma once

#include "common/solution.h"

/* Verified routes, or NULL where starting afresh is better or nothing else helps. */
struct solution *repair_routes(const struct solution *previous, const struct graph *graph);
