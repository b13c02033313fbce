/*
 * An annex is a few switches with hosts that hang on some leaves of a tree, such as an older
 * cluster. They look like spines of those leaves, but the other leaves can reach them only by
 * descending to one of those and climbing again.
 */
#pragma once

#include "common/network.h"

/* By switch: whether it is in an annex of the tree that `leaf` is in. For g_free(). */
bool *annexes_find(const struct network *net, const uint8_t *levels, uint32_t leaf);
