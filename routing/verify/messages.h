/* How the verifier names the places that it refuses. */
#pragma once

#include "turns.h"

struct name {
	char text[GRAPH_NAME_SIZE + 48];
};

struct name switch_name(const struct graph *graph, uint32_t sw);
/* `port` is a port of the graph with a cable to another switch. */
struct name trunk_name(const struct graph *graph, uint32_t port);
/* Sets VERIFY_CREDIT_LOOP for a cycle from turns_rank(). */
void report_credit_loop(const struct turns *turns, const GArray *cycle, GError **error);
