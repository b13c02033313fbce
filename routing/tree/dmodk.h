/*
 * Gives each destination one uplink at every level, which all senders take if they can. On a
 * perfect tree this is D-mod-K (Zahavi, "D-Mod-K Routing Providing Non-Blocking Traffic for Shift
 * Permutations on Real Life Fat Trees", 2010).
 */
#pragma once

#include "common/distances.h"
#include "spine_groups.h"

struct dmodk_step {
	uint8_t uplink; /* of the group that its lower steps lead to, or NO_UPLINK */
	uint8_t cable;	/* which of the parallel cables traffic comes down by */
	int32_t sw;	/* that it climbs from, or GRAPH_NONE */
};

/* By level (all but the top), then place in net->hosts. The caller frees them. */
struct dmodk_step *dmodk_assign(const struct network *net, const struct distances *distances,
				const struct spine_groups *groups);
