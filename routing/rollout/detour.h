/*
 * A way between two sets of routes that block one another: all traffic moves onto a spanning tree
 * that suits the old routes, the tree changes level by level into one that suits the new, and
 * traffic leaves it again. On one lane, no step's turns have a cycle with those of the step before.
 */
#pragma once

#include "routing/verify.h"

struct detour;

/* NULL if the fabric has lost or gained more than the use of some cables since `old`. */
struct detour *detour_new(const struct forwarding *old, const struct forwarding *target);
void detour_free(struct detour *detour);

/*
 * The routes over the next tree, on the target's lanes at first and then on one; NULL after the
 * last. Each lasts until the second call after it.
 */
const struct verified *detour_next(struct detour *detour);

/* By port, like `upward`: the cables of the old multicast trees that are in all of these. */
bool *detour_lasting(const struct detour *detour);
