/*
 * Numbers the uplinks of a tree, so that "uplink 3" means the same at every leaf, whichever ports
 * its cables are in. A spine group is a set of switches of one level that lead to the same switches
 * above. An uplink is a spine group and one of the parallel cables to it.
 */
#pragma once

#include "common/network.h"

enum { NO_UPLINK = 0xff };
enum { NO_GROUP = UINT32_MAX };

struct uplink {
	uint32_t group;
	uint8_t cable; /* counts from 0 among a switch's links to that group */
	float cost;    /* of its fastest link */
};

struct spine_group {
	struct uplink *uplinks; /* those that over a third of its switches have */
	unsigned uplink_count;
};

struct spine_groups {
	const uint8_t *levels;
	unsigned top_level;
	uint32_t count;
	struct spine_group *list; /* the leaves are group 0 */
	uint32_t *of_switch;
	uint8_t *uplink_of_link; /* NO_UPLINK unless it is an uplink of its switch's group */
};

struct spine_groups *spine_groups_new(const struct network *net, const uint8_t *levels);
void spine_groups_free(struct spine_groups *groups);
