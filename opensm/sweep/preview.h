/* Dry runs: the routes that a sweep would compute after a planned change. Nothing is changed. */
#pragma once

#include "sweep/sweeper.h"

enum { CUT_PAIRS_NAMED = 10 };

/* Either a rebalance, or a cable or switch to drain or undrain. */
struct planned_change {
	enum rebalance rebalance;
	struct port *place;
	bool drain;
};

struct bandwidths {
	double shift, random; /* as in struct quality */
};

struct effects {
	uint64_t moved;	   /* entries */
	unsigned switches; /* that hold those */
	struct bandwidths before, after;
	/* Senders and receivers that may have no route for a moment, and the first of them. */
	uint64_t pairs_cut;
	const struct graph_end *cut[CUT_PAIRS_NAMED][2];
};

struct preview;

/* Whether no sweep is under way, and the routes in force take in every change asked for. */
bool preview_is_possible(const struct sweeper *sweeper);
/* Only while that holds. NULL, with the real command's error, if the change is refused outright. */
struct preview *preview_new(struct sweeper *sweeper, const struct planned_change *change,
			    GError **error);
/* For a worker. */
loop_fn preview_compute;
/* After that. NULL if the sweep would fail. They last as long as the preview. */
const struct effects *preview_effects(const struct preview *preview, GError **error);
/* Whether the change, if made now, would start from the routes that the preview did. */
bool preview_still_holds(const struct preview *preview, const struct sweeper *sweeper);
void preview_free(struct preview *preview);
