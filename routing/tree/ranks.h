/*
 * The order of switches for Up/Down routing (Schroeder et al., "Autonet: A High-Speed,
 * Self-Configuring Local Area Network Using Point-to-Point Links", 1991). A route may step to lower
 * ranks and then to higher ones, never the reverse. An order is sound if every switch but the first
 * has a neighbour of lower rank; then all pairs have such a route.
 */
#pragma once

#include "common/network.h"

/* In a `prior` order, a new switch has this plus its index. */
enum { RANK_OF_NEW = 1 << 30 };

/*
 * A sound order, by switch. With `levels`, it allows the routes that climb the tree and descend.
 * With `prior`, the order before a fault, it stays as near to that as it can.
 */
uint32_t *ranks_new(const struct network *net, const uint8_t *levels, const uint32_t *prior);
bool ranks_are_sound(const struct network *net, const uint32_t *ranks);

/* By port of the graph: whether it leads to a lower rank. */
bool *ranks_upward(const struct network *net, const uint32_t *ranks);
