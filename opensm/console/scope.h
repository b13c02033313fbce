/*
 * What `doctor` and `top` are asked about: the whole fabric or the cables of a job ("job" or
 * "hosts"), now or at a time in the past ("since_ms" and "until_ms").
 */
#pragma once

#include "console/call.h"
#include "monitor/usage.h"
#include "routing/jobs.h"

/* Counted with g_rc_box. */
struct scope {
	const struct routes *routes;
	GPtrArray *jobs;       /* all that run, and `job`; NULL for the whole fabric */
	const struct job *job; /* for a host list it has no name, and is the last */
	GPtrArray *missing;    /* the names of its hosts that lack a route, or are unknown */

	uint64_t since_ms, until_ms;
	uint64_t covered_ms; /* how much of that time this manager has rates for */
	GHashTable *past;    /* NULL for the present */
	unsigned unread;     /* nodes whose counters were not read afresh in time */

	/* Private. */
	GHashTable *nodes;
	GPtrArray *lost_routes;
	uint64_t lost_since_ms;
	char *job_name, *host_list, *folder;
	GError *error;
	bool has_period;
	call_step_fn *then;
};

/*
 * Takes the next step with a struct scope in call->state, and with a job's nodes in call->nodes.
 * The counters of a job, or of nodes that select_nodes() has named, are read afresh first.
 */
void await_scope(struct call *call, call_step_fn *then);
void scope_unref(void *scope);

/* Whether the job uses a port's cable, or did until it failed; for port 0, the switch. */
bool scope_has(const struct scope *scope, const struct port *port);
/* Whether the job's packets leave by it. */
bool scope_sends_by(const struct scope *scope, const struct port *port);

struct port_rates {
	struct usage usage;  /* for the present, over five to ten minutes */
	struct usage latest; /* between the last two readings; for the past, the same as `usage` */
	float worst_waited;  /* the share in one reading or period */
	uint64_t worst_ms;   /* for the past: when that period ended */
	uint64_t read_ms;    /* for the present */
};

/* All 0 if nothing is known. */
struct port_rates scope_rates(const struct scope *scope, const struct manager *manager,
			      const struct port *port);
/* Puts into the result what the reader should know of the rates, as "message". */
void scope_describe(struct call *call, const struct scope *scope);
