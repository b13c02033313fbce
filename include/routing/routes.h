/*
 * Unicast routes: a graph in, verified tables out. Pure and thread-safe; the result depends
 * neither on the number of threads nor on the order of discovery.
 */
#pragma once

#include <glib.h>

#include "routing/graph.h"

struct routing_options {
	char **engines; /* names as given to -R, tried in order; NULL means auto */
	/*
	 * VLs that routing may use; the fabric may offer fewer. Routes on one are free of credit
	 * loops on any SL. Routes on more are so only if every sender takes its SL from the SA.
	 */
	unsigned max_lanes;
	GArray *root_guids, *compute_guids, *io_guids; /* of uint64_t; NULL when not given */
	GBytes *table_dump;			       /* the text that the file engine loads */
	bool adaptive;				       /* make port groups too */
	/* Not a setting: the SLs in use leave no room for more lanes than are in force. */
	bool no_more_lanes;
	const char *why_static; /* nor this: a clause that overrules `adaptive`, or NULL */
};

enum { ROUTES_MAX_LANES = 8 };

/* Why routes may be worse than fresh ones, so that a review is due once the fabric is calm. */
enum drift {
	DRIFT_NONE,   /* they are fresh or reviewed */
	DRIFT_FAULTS, /* repaired, adopted, or reviewed once after growth */
	DRIFT_GROWTH, /* extended to new hosts, cables or switches; or hosts have other names */
};

/* Immutable and reference-counted. */
struct routes {
	const struct graph *graph; /* the request's, or a copy with LINK_ODD on some cables */
	/*
	 * By switch, graph_table_size() bytes: the exit port by LID. A table that a repair leaves
	 * alone keeps its address.
	 */
	const uint8_t *const *tables;
	/* A path's lane is below this. With 1, SL2VL is none of routing's concern. */
	unsigned lanes;
	const uint8_t *pair_lanes; /* read with routes_lane() */
	const uint8_t *levels;	   /* by switch, 0 for a leaf; NULL unless a tree */
	/* Any cable between switches, if all have its rate and MTU: paths then need no walk. */
	const struct graph_port *typical_trunk;
	struct verified *verified; /* the write order and multicast trees build on it */
	/* routing/adaptive.h. If it was asked for and there are none, a clause says why. */
	struct port_groups *groups;
	const char *why_static;

	const char *engine;    /* the one used */
	const char *reason;    /* why, in a sentence */
	const char *structure; /* what the fabric was recognised as */
	uint64_t moved;	       /* entries that had a route before and have another now */
	enum drift drift;
	bool same_fabric; /* as the previous routes had, and nothing was computed afresh */
};

/* Each of those tables is reference-counted by itself. Nobody writes to one that is shared. */
static inline uint8_t *shared_table_ref(const uint8_t *table)
{
	return g_atomic_rc_box_acquire((uint8_t *)table);
}

static inline void shared_table_unref(uint8_t *table)
{
	if (table)
		g_atomic_rc_box_release(table);
}

/* The lane of every path between the ends of two switches, in both directions, for all LIDs. */
static inline unsigned routes_lane(const struct routes *routes, uint32_t a, uint32_t b)
{
	return routes->pair_lanes ?
		       routes->pair_lanes[(size_t)a * routes->graph->switch_count + b] :
		       0;
}

struct review;

struct routing_request {
	const struct graph *graph;
	const struct routing_options *options;

	/*
	 * Repair: keep what still works of these, or with `rebalance` only their lanes, which
	 * running connections rely on. With neither `previous` nor `inherited`, lanes are assigned
	 * anew.
	 */
	const struct routes *previous;
	bool rebalance;
	/* Of `previous`, or of earlier routes for the same fabric; may be NULL. See review.h. */
	const struct review *review;

	/*
	 * Adoption, with no `previous`: what the switches hold, by switch (graph_table_size()
	 * bytes, or NULL if blank). It is kept if it verifies and is not clearly worse than ours.
	 * `record` is routes_record() of the manager that wrote it, if that was an ibsmd.
	 */
	const uint8_t *const *inherited;
	GBytes *record;
	/* For a standby: the master's routes and lanes as they are, whatever the options say. */
	bool as_found;

	/* Of struct job (routing/jobs.h); may be NULL. Those new since `previous` get routes to
	 * suit. */
	const GPtrArray *jobs;
};

/* Returns only what the verifier has passed; otherwise NULL, with the cause. */
const struct routes *routes_compute(const struct routing_request *request, GError **error);
const struct routes *routes_ref(const struct routes *routes);
void routes_unref(const struct routes *routes);

/* What a successor needs beside the tables to keep these routes and their lanes. Versioned. */
GBytes *routes_record(const struct routes *routes);
/* The number of lanes that those routes had; 0 if the record cannot be read. */
unsigned routes_record_lanes(GBytes *record);

struct route_path {
	uint32_t rate_mbps; /* nominal; like the MTU, the least there and back */
	uint8_t mtu;
	uint8_t lane; /* the same in both directions */
};

/* Follows the tables between two LIDs, both ways. False if either way has no route. */
bool routes_path(const struct routes *routes, uint16_t slid, uint16_t dlid,
		 struct route_path *path);

/* Whether the routes to a job's hosts can be fitted to it: on trees, but not from a file. */
bool routes_can_follow_jobs(const struct routes *routes);

bool routing_knows_engine(const char *name);
/* Whether one of them is NVIDIA's name for an engine with adaptive routing. */
bool routing_names_adaptive(char *const *engines);
/* max_lanes where it is not given: 1, unless the name of one of the engines stands for lanes. */
unsigned routing_default_lanes(char *const *engines);
