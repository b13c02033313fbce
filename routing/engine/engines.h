/* The engines by name, and fresh routes from the first of those asked for that suits the fabric. */
#pragma once

#include "general/fixed_lanes.h"

/* Verified routes for a fabric with switches. `fixed` may be NULL. */
struct solution *engines_route(struct network *net, const struct routing_options *options,
			       const struct fixed_lanes *fixed, GError **error);

bool engines_ask_for_file(const struct routing_options *options);
