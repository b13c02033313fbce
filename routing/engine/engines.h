/* The engines by name, and fresh routes from the first of those asked for that suits the fabric. */
#pragma once

#include "general/fixed_lanes.h"

/* Verified routes for a fabric with switches. `fixed` may be NULL. */
struct solution *engines_route(struct network *net, const struct routing_options *options,
			       const struct fixed_lanes *fixed, GError **error);

/*
 * The same for a tree that has grown, with ranks near the `prior` ones. It may be too incomplete
 * to be routed as a tree otherwise. NULL if it has no levels, or the options ask for a file.
 */
struct solution *engines_route_tree(struct network *net, const struct routing_options *options,
				    const uint32_t *prior);

/* A reference to the graph to be routed afresh, which has its odd cables set aside. */
const struct graph *engines_set_aside(const struct graph *graph,
				      const struct routing_options *options);

/* For routes that version 0.2.0 recorded: puts the reason that status shows in today's words. */
void engines_reword(struct solution *solution, const struct network *net);

bool engines_ask_for_file(const struct routing_options *options);
