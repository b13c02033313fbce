/* What the files of this test program share: seeded fabrics, and faults that come and go. */
#pragma once

#include "oracle.h"
#include "routing/quality.h"
#include "routing/review.h"
#include "routing/rollout.h"
#include "support/shapes.h"
#include "support/suite.h"

void add_fresh_tests(TCase *tests);
void add_odd_cable_tests(TCase *tests);
void add_repair_tests(TCase *tests);
void add_growth_tests(TCase *tests);
void add_adoption_tests(TCase *tests);
void add_verifier_tests(TCase *tests);
void add_rollout_tests(TCase *tests);
void add_multicast_tests(TCase *tests);
void add_quality_tests(TCase *tests);
void add_job_tests(TCase *tests);
void add_adaptive_tests(TCase *tests);
void add_mft_tests(TCase *tests);

/* Runs a test with `_i` from 1 to `count`, or over SEEDS=FIRST-LAST from the environment. */
void add_seeded_test(TCase *tests, const TTest *test, int count);

extern const struct routing_options defaults;

/* These take the reference to the graph, and fail the test if there are no routes. */
const struct routes *route_with(struct graph *graph, const struct routing_options *options);
const struct routes *route(struct graph *graph);
const struct routes *repair(const struct routes *previous, const struct graph *graph);
const struct routes *route_on(struct graph *graph, const struct routes *previous,
			      unsigned max_lanes);
/* Takes the routes, and returns what a review of them leads to. */
const struct routes *reviewed(const struct routes *routes, const struct routing_options *options);
/* The same, until no review is due. */
const struct routes *calmed(const struct routes *routes, const struct routing_options *options);

/* The first cable from the switch named s<a> to s<b>. */
struct graph_place cable(const struct graph *graph, unsigned a, unsigned b);
struct graph_place whole_switch(const struct graph *graph, unsigned number);

struct figures {
	double shift, random, stretch;
	uint64_t busiest;
};

struct figures figures_of(const struct routes *routes);

/* Blocks that differ, over the switches and LIDs that both have. */
unsigned changed_blocks(const struct routes *a, const struct routes *b);
void assert_same_lanes(const struct routes *a, const struct routes *b);

struct story {
	GRand *rand;
	char *name; /* for messages */
	unsigned max_lanes;
	struct graph *whole;
	GArray *lost, *drained; /* of struct graph_place, in `whole` */
	const char *last_change;
	const struct routes *routes, *previous;
};

/* A small fabric of a random shape, routed. */
struct story story_begin(int seed);
/* One thing fails, returns or is drained. Cables that the last routes lacked are LINK_PENDING. */
void story_step(struct story *story);
void story_end(struct story *story);

static inline unsigned pick(GRand *rand, unsigned count)
{
	return g_rand_int_range(rand, 0, (int)count);
}
