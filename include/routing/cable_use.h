/* Whose packets cross which cable, under verified tables. */
#pragma once

#include "routing/jobs.h"
#include "routing/routes.h"

/* By end: 1 + the index of its job, or 0 if it is in none. For g_free(). */
uint32_t *jobs_of_ends(const struct graph *graph, const GPtrArray *jobs);

/*
 * By port of the graph: whether it sends packets of a job in which any adapter may talk to any
 * adapter of another host. The ports that face its adapters always count. For g_free().
 */
bool *job_exits(const struct routes *routes, const struct job *job);

/* `sources` are the switches from which the packets may come. It lasts for the call. */
typedef void crossing_fn(void *arg, const struct graph_end *to, const uint32_t *sources,
			 unsigned count);

/* Calls back for each host or router whose packets leave a switch by a port. */
void each_crossing(const struct routes *routes, uint32_t sw, unsigned port, crossing_fn *visit,
		   void *arg);
