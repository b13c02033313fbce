/*
 * The channel dependency graph (CDG) of each lane, kept acyclic: routes cannot deadlock if it has
 * no cycle (Dally and Seitz, "Deadlock-Free Message Routing in Multiprocessor Interconnection
 * Networks", 1987). Its edges are turns: a link followed by another. Each lane has a topological
 * order of the links, in which all its turns go forward.
 */
#pragma once

#include "network.h"

struct cdg {
	const struct network *net;
	unsigned lanes;
	uint32_t (*order)[ROUTES_MAX_LANES]; /* by link, then lane; all different within a lane */

	size_t *first_turn; /* by link: its turns, one for each link of its peer; then the total */
	uint8_t *used;	    /* by turn: lanes, a bit each */
	uint8_t *refused;   /* by turn: the lanes on which it would close a cycle */
	GArray *trial;	    /* turns added since the last cdg_end_trial() */
	GArray *found[2];   /* for searches */
	uint32_t *visits, visit;
	uint64_t steps; /* of all searches so far */
};

struct cdg *cdg_new(const struct network *net, unsigned lanes);
void cdg_free(struct cdg *cdg);

/* Orders a lane that has no turns yet by these keys, by link. */
void cdg_order_by(struct cdg *cdg, unsigned lane, const uint64_t *keys);
/* Sorts all lanes topologically, once turns were set with cdg_turn(). False if there is a cycle. */
bool cdg_sort(struct cdg *cdg);

/* The order stays. */
void cdg_forget_turns(struct cdg *cdg);

/* Adds a turn on trial. Unless it may `reorder`, only one that already goes forward. */
bool cdg_add(struct cdg *cdg, unsigned lane, const struct link *in, const struct link *out,
	     bool reorder);
/* Keeps the turns on trial or takes them back. Returns `keep`. */
bool cdg_end_trial(struct cdg *cdg, bool keep);

static inline uint8_t *cdg_turn(const struct cdg *cdg, const struct link *in,
				const struct link *out)
{
	const struct link *links = cdg->net->links;

	return &cdg->used[cdg->first_turn[in - links] + (out - links) -
			  cdg->net->first_link[in->peer]];
}

/* The lanes on which a turn goes forward. */
static inline unsigned cdg_forward(const struct cdg *cdg, const struct link *in,
				   const struct link *out)
{
	const uint32_t *from = cdg->order[in - cdg->net->links];
	const uint32_t *to = cdg->order[out - cdg->net->links];
	unsigned lanes = 0;

	for (unsigned lane = 0; lane < ROUTES_MAX_LANES; lane++)
		lanes |= (unsigned)(from[lane] < to[lane]) << lane;
	return lanes;
}
