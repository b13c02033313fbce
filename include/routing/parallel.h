/* Spreads independent pieces of work over the processors. */
#pragma once

#include "routing/graph.h"

/*
 * Calls work(context, i) for each i below count, in any order, and returns when all are done.
 * `steps_each` is a rough count of inner steps per call: small jobs are not worth a thread.
 */
void parallel_for(uint32_t count, size_t steps_each, void (*work)(void *context, uint32_t i),
		  void *context);

/*
 * Likewise for each switch of a graph. Those with the same neighbours come one after another, so
 * work that reads the neighbours' tables finds them in the cache.
 */
void parallel_for_switches(const struct graph *graph, size_t steps_each,
			   void (*work)(void *context, uint32_t sw), void *context);
