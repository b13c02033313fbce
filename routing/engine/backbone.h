/* The spanning tree that multicast may use where routes do not go up and down. */
#pragma once

#include "dag.h"

/*
 * Adds the turns of a tree, in both directions, to the first `lanes`. `wishes` flags, by port of
 * the graph, those that should lead to the root. Returns the flags of those that do, or NULL on
 * failure.
 */
bool *backbone_grow(struct dag *dag, const bool *wishes, unsigned lanes);

/* The port of a switch that is flagged, or 0. */
uint8_t backbone_port(const struct graph *graph, const bool *upward, uint32_t sw);
/* Flags that port, if the switch has it. */
void backbone_flag(const struct graph *graph, bool *upward, uint32_t sw, unsigned port);
