/* Routes with all that the engines keep about them for the next repair. */
#pragma once

#include "distances.h"
#include "graph_diff.h"
#include "routing/quality.h"

#define ROUTING_ERROR g_quark_from_static_string("routing")

enum method {
	METHOD_UP_DOWN, /* one lane; every entry obeys distances->ranks */
	METHOD_LANES,	/* any entries; each pair of switches has a lane with no cycle */
};

/* Reference-counted. */
struct solution {
	struct routes routes;
	enum method method;
	uint8_t **tables; /* each reference-counted, and never written once shared */
	bool *upward;	  /* for the verifier */
	char *engine, *reason, *structure;
	uint64_t options_digest;

	/* The baseline: the routes from before every fault that persists. NULL if it is these. */
	struct solution *baseline;
	uint32_t late_hosts; /* added or renamed since the routes last had no drift */

	struct distances *distances;
	uint8_t *levels; /* NULL unless a tree */
	/* Another manager's, or from a file: verified, but they need not obey the ranks. */
	bool foreign;
	bool *off_rank; /* by LID: some entry for it disobeys the ranks; may be NULL */

	GHashTable *placed_jobs;  /* the ids of those that have their routes; may be NULL */
	struct solution *jobless; /* routes that no job has changed; NULL if it is these */
	bool *own_tables;	  /* by switch, in a draft: solution_set_entry() has copied it */

	uint8_t *pair_lanes;
	struct known_lanes *known_lanes; /* reference-counted; NULL on one lane */
	bool escapes; /* the spanning tree is allowed on every lane, also after repairs */
	/* Connections may be running on SLs that we did not give out, so one lane must do. */
	bool unknown_sls;
};

/* An outline: a solution that has no tables yet. */
struct solution *solution_new(const struct graph *graph, enum method method);
struct solution *solution_ref(const struct solution *solution);
void solution_unref(struct solution *solution);

static inline const struct solution *solution_of(const struct routes *routes)
{
	return (const struct solution *)routes;
}

static inline const struct solution *solution_baseline(const struct solution *solution)
{
	return solution->baseline ?: solution;
}

/* Gives each switch a table of its own: a copy from `tables`, or blank where that has none. */
void solution_own_tables(struct solution *solution, const uint8_t *const *tables);

/* Shares the tables, for a graph of the same switches, cables and LIDs. It is not verified. */
struct solution *solution_copy(const struct solution *from, const struct graph *graph);
/* A copy in every respect, to be changed by solution_set_entry() and then verified. */
struct solution *solution_draft(const struct solution *from);
void solution_set_entry(struct solution *draft, uint32_t sw, unsigned lid, uint8_t port);

/* Sets the texts that status shows. The arguments may be its present ones. */
void solution_explain(struct solution *solution, const char *engine, const char *structure,
		      const char *reason);

/* Takes the texts of the routes that it is made from, and what they knew of SLs. */
void solution_inherit(struct solution *solution, const struct solution *from);

/*
 * Returns how many entries differ from `tables`, which are for change->before. If those are
 * `shareable` (reference-counted), each that equals the solution's replaces it.
 */
uint64_t solution_share(struct solution *solution, const uint8_t *const *tables,
			const struct graph_diff *change, bool shareable);

/*
 * Returns the solution, which may be NULL, if the verifier passes it; otherwise drops it. With an
 * `earlier` one, only the differences are examined.
 */
struct solution *solution_verify(struct solution *solution, const struct solution *earlier,
				 GError **error);

/* Factors on the figures of other routes. */
struct tolerance {
	double random, shift; /* the least bandwidths */
	double busiest;	      /* the most load on a link */
};

/* Routes that are only a little worse than others are not worth replacing at once. */
static const struct tolerance clearly = { .random = 0.9, .shift = 0.75, .busiest = 2 };

bool quality_is_worse(const struct quality *quality, const struct quality *other,
		      struct tolerance tolerance);
/* Whether verified routes fall short of others, for the same graph, in any figure. */
bool solution_is_worse(const struct solution *solution, const struct solution *other,
		       struct tolerance tolerance);

/* A table for `graph` that starts with `size` bytes of `from`, and is blank after them. */
uint8_t *shared_table_new(const struct graph *graph, const uint8_t *from, size_t size);
