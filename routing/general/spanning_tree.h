/* The spanning tree that multicast may use where routes do not go up and down. */
#pragma once

#include "common/cdg.h"

/*
 * Adds the turns of a tree, in both directions, to the first `lanes`. `preferred` flags, by port of
 * the graph, those that should lead to the root. Returns the flags of those that do, or NULL on
 * failure.
 */
bool *spanning_tree_grow(struct cdg *cdg, const bool *preferred, unsigned lanes);

/* Adds the turns of a grown tree to all lanes, or else to none. */
bool spanning_tree_add(struct cdg *cdg, const bool *upward);

/* The port of a switch that is flagged, or 0. */
uint8_t spanning_tree_port(const struct graph *graph, const bool *upward, uint32_t sw);
/* Flags that port, if the switch has it. */
void spanning_tree_flag(const struct graph *graph, bool *upward, uint32_t sw, unsigned port);

/* Lists the links from one switch to another, and returns how many. Needs room for two a switch. */
uint32_t spanning_tree_path(const struct network *net, const bool *upward, uint32_t from,
			    uint32_t to, const struct link **path);
