/* The last step of routing: it fits up/down routes to the jobs that run. */
#pragma once

#include "common/solution.h"

/*
 * Takes verified routes, and returns verified ones. The entries that running jobs use stay as they
 * were wherever they still lead closer. Those of a new job, or that a fault broke, are searched
 * for.
 */
struct solution *jobs_place(struct solution *solution, const struct routing_request *request);
