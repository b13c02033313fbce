/* Moves the routes to some of the jobs' adapters onto the cables where their flows do least harm.
 */
#pragma once

#include "common/solution.h"
#include "traffic.h"

struct job_destination {
	const struct rail *rail;
	unsigned rank;
};

/* The traffic must be loaded by the solution's tables. Entries change only to next hops. */
void reroute_bundles(struct solution *solution, const struct network *net, struct traffic *traffic,
		     const GArray *destinations);
