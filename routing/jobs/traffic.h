/*
 * The flows of jobs' collectives, and the load that they put on cables. A switch forwards by
 * destination alone, so the flows to one adapter from one switch go together, as a bundle.
 */
#pragma once

#include "glib_extras.h"
#include "routing/jobs.h"

/*
 * A phase is a time in which each adapter sends at most one flow. A butterfly (recursive doubling)
 * takes the bits of the rank in turn. Jobs with different numbers of bits drift past one another,
 * so there are enough phases for them to meet in many ways. A ring has only one.
 */
enum { BUTTERFLY_PHASES = 24, RING_PHASE = BUTTERFLY_PHASES, PHASES };

#define LOAD_ROUNDING 1e-3F /* sums of all-to-all shares are not exact */

struct bundle {
	uint32_t source;  /* a switch */
	uint32_t phases;  /* a bit for each in which it has a flow at full rate */
	float all_to_all; /* in adapters' worth of traffic */
};

/* Of the cable out of one port. Most bundles have only all-to-all, so this is kept small. */
struct load {
	float all_to_all;
	float slowness; /* 1 at the fastest rate between switches, 2 at half of it */
};

/* Of that cable in one phase. */
struct phase_load {
	uint16_t flows;
	uint16_t jobs; /* their indexes, XORed: with one flow, its job */
};

/* The nth adapters of a job's hosts, which talk to one another. */
struct rail {
	guint job;
	unsigned host_count, bits;
	const struct graph_end **ends; /* by rank; NULL where a host has none */
	GArray *sources;	       /* of struct bundle: its all-to-all, by switch */
	uint32_t *source_of;	       /* by rank: the index there */
};

struct job_load {
	float weight; /* the root of its number of hosts: small jobs are easier to help */
	uint32_t conflicts[PHASES]; /* one for each flow and each cable that it shares */
};

struct traffic {
	const struct graph *graph;
	GArray *rails;				  /* of struct rail, job by job */
	struct load *loads;			  /* by port of the graph */
	struct phase_load (*phase_loads)[PHASES]; /* likewise */
	struct job_load *jobs;			  /* by job */
	struct bundle *bundles;			  /* those that traffic_bundles() listed last */
};

/* With no load yet. */
struct traffic *traffic_new(const struct graph *graph, const GPtrArray *jobs);
void traffic_free(struct traffic *traffic);

/* Lists the bundles to one rank of a rail in traffic->bundles, and returns how many. */
unsigned traffic_bundles(struct traffic *traffic, const struct rail *rail, unsigned rank);

#define for_each_rail(each, traffic) for_each_element (struct rail, each, (traffic)->rails)

/* The graph's index of the port by which a switch sends to an adapter on another switch. */
static inline uint32_t exit_towards(const struct graph *graph, const uint8_t *const *tables,
				    uint32_t sw, const struct graph_end *to)
{
	return graph->switches[sw].first_port + tables[sw][to->lid];
}

/* Sets `port` to each of those on the way. */
#define for_each_exit(port, graph, tables, from, to)                      \
	for (uint32_t port, port##_at = (from);                           \
	     port##_at != (uint32_t)(to)->sw &&                           \
	     ((port) = exit_towards(graph, tables, port##_at, to), true); \
	     port##_at = (graph)->ports[port].peer)

/* `sign` is 1 to add the bundle, and -1 to take it off. */
static inline void load_change(struct traffic *traffic, uint32_t port, guint job,
			       const struct bundle *bundle, int sign)
{
	for_each_bit (phase, bundle->phases) {
		struct phase_load *load = &traffic->phase_loads[port][phase];
		unsigned others = load->flows - (sign < 0);
		guint lone_job = others == 1 ? load->jobs ^ (sign < 0 ? job : 0) : job;

		traffic->jobs[job].conflicts[phase] += sign * (others > 0);
		traffic->jobs[lone_job].conflicts[phase] += sign * (others == 1);
		load->flows += sign;
		load->jobs ^= job;
	}
	traffic->loads[port].all_to_all += (float)sign * bundle->all_to_all;
}

/* Adds all flows to the cables that the tables send them over. */
void traffic_add_all(struct traffic *traffic, const uint8_t *const *tables);
