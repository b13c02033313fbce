/*
 * Multicast trees. A tree has no state but the port masks that the switches hold, so a join, a
 * leave, a fault and a takeover are all the same step: keep the branches that still serve, and
 * graft on what is missing.
 */
#pragma once

#include "routing/verify.h"

enum { MASK_PORTS = 16, MASK_POSITIONS = 16 };

/* A switch's ports, divided as the MFT divides them. */
struct port_set {
	uint16_t masks[MASK_POSITIONS];
};

static inline void port_set_add(struct port_set *set, unsigned port)
{
	set->masks[port / MASK_PORTS] |= 1U << port % MASK_PORTS;
}

static inline bool port_set_has(const struct port_set *set, unsigned port)
{
	return set->masks[port / MASK_PORTS] >> port % MASK_PORTS & 1;
}

/* One switch's part in one MLID. */
struct tree_switch {
	struct port_set held;	/* the entry in force: anything at all */
	struct port_set wanted; /* given with the receivers' ports; the tree's cables are added */
	bool has_member;	/* a port here sends or receives */
};

/*
 * Completes `wanted`, by switch, so that what a member sends reaches each receiver once, and goes
 * nowhere else. The tree is one of those that were verified with `forwarding`.
 */
void multicast_plan(const struct forwarding *forwarding, uint16_t mlid, struct tree_switch *tree);

typedef bool in_tree_fn(void *arg, int32_t sw);

struct branch_end {
	int32_t sw;
	unsigned port;
};

/*
 * Of struct branch_end, from the tree down: both ends of the fewest cables that lead up from
 * `start`, which is outside a tree, to a switch in it. NULL if the tree has to grow upward.
 */
GArray *multicast_branch(const struct forwarding *forwarding, uint16_t mlid, int32_t start,
			 in_tree_fn *in_tree, void *arg);
