/* Graphs derived from another: what a fabric would be after a fault. */
#pragma once

#include "routing/graph.h"

/* The cable at a switch's port, to another switch or to a host; with port 0, the whole switch. */
struct graph_place {
	uint32_t sw;
	uint8_t port;
};

/*
 * A finalised copy without these places. If the rest falls apart, the part with the most hosts is
 * kept. GUIDs, LIDs and port numbers stay; indices change when a switch or an end is left out.
 */
struct graph *graph_without(const struct graph *graph, const struct graph_place *lost,
			    size_t count);
