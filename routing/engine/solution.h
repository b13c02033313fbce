/* Routes with all that the engines keep about them for the next repair. */
#pragma once

#include "change.h"
#include "reach.h"

#define ROUTING_ERROR g_quark_from_static_string("routing")

enum method {
	METHOD_UP_DOWN, /* one lane; every entry keeps to reach->ranks */
	METHOD_LANES,	/* any entries; each pair of switches has a lane on which they are safe */
};

/* Reference-counted. */
struct solution {
	struct routes routes;
	enum method method;
	uint8_t **tables; /* each reference-counted, and never written once shared */
	bool *upward;	  /* for the verifier */
	char *engine, *reason, *structure;
	uint64_t options_digest;

	/* The routes from before any fault that is still there; NULL if that is these. */
	struct solution *home;
	uint32_t late_hosts; /* fitted in one by one since the last fresh start */

	struct reach *reach;
	uint8_t *levels; /* NULL unless a tree */
	/* Made elsewhere: they passed the verifier, but need not keep to the ranks. */
	bool foreign;
	bool *strays; /* by LID, for a whole table: an entry for it breaks the ranks; or NULL */

	uint8_t *pair_lanes;
	bool escapes; /* the backbone has room on every lane, and repairs keep it so */
	/* Connections may be running on SLs that we did not give out, so one lane must do. */
	bool unknown_sls;
};

/* With no tables yet. */
struct solution *solution_new(const struct graph *graph, enum method method);
struct solution *solution_ref(const struct solution *solution);
void solution_unref(struct solution *solution);

static inline const struct solution *solution_of(const struct routes *routes)
{
	return (const struct solution *)routes;
}

static inline const struct solution *solution_home(const struct solution *solution)
{
	return solution->home ?: solution;
}

/* Gives each switch a table of its own: a copy from `tables`, or blank where that has none. */
void solution_own_tables(struct solution *solution, const uint8_t *const *tables);

/* Sets these words of the routes. They may be its own. */
void solution_explain(struct solution *solution, const char *engine, const char *structure,
		      const char *reason);

/* Takes over the names and the home of the routes that it is a repair of. */
void solution_inherit(struct solution *solution, const struct solution *previous,
		      const struct change *from_home);

/*
 * Returns how many entries differ from the `tables` of change->before. If they are `shareable`,
 * which a solution's are, those that are equal take the place of its own.
 */
uint64_t solution_share(struct solution *solution, const uint8_t *const *tables,
			const struct change *change, bool shareable);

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

/* Whether verified routes fall short of others, for the same graph, in any figure. */
bool solution_is_worse(const struct solution *solution, const struct solution *other,
		       struct tolerance tolerance);

/* A table for `graph` that starts with `size` bytes of `from`, and is blank after them. */
uint8_t *shared_table_new(const struct graph *graph, const uint8_t *from, size_t size);
