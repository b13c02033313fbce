/* A switch, cable or adapter that takes the place of another inherits its routes. */
#pragma once

#include "common/solution.h"

/*
 * The baseline of `previous`, with the GUIDs, ports and LIDs of the parts that have replaced its
 * own in `graph`. It is not verified. NULL if nothing was replaced, or if a lane would change.
 */
struct solution *with_replacements(const struct solution *previous, const struct graph *graph);
