/*
 * Growth is reviewed as if all faults were undone. That can be done at once, as the outcome holds
 * whether or not they are. Faults themselves are reviewed later, and then taken to be for good.
 */
#include "routing/review.h"

#include "engines.h"
#include "growth.h"
#include "repair.h"
#include "routing/rollout.h"
#include "tree/share.h"

/* Beyond this, new routes are worth their writes. */
static const struct tolerance measurably = { .random = 0.98, .shift = 0.98, .busiest = 1.5 };

/* Fewer new hosts than one in this many must wait for the later review to move all routes. */
enum { LATE_SHARE = 32 };

struct trial {
	const struct routing_options *options;
	const struct solution *kept;
	const struct graph *graph; /* its own, at_rest() */
	struct quality *quality;
	bool grown;
	bool few_hosts; /* have come, and more may follow */
};

/* All cables are Active by now. Hosts that are off keep their routes, so they count. */
static const struct graph *at_rest(const struct graph *graph)
{
	struct graph *copy = graph_copy(graph);

	for (uint32_t e = 0; e < copy->end_count; e++)
		copy->ends[e].absent = false;
	for (uint32_t port = 0; port < copy->port_count; port++)
		copy->ports[port].flags &= ~LINK_PENDING;
	return copy;
}

/* Routes for this graph, from before jobs were placed if any were. NULL if there are none. */
static struct solution *routes_to_judge(const struct solution *current, const struct graph *graph,
					const struct routing_options *options)
{
	const struct solution *from = current->jobless ?: current;

	if (graph == from->routes.graph)
		return solution_ref(from);
	return repair_routes(from, graph, options, NULL);
}

static struct solution *fresh_routes(const struct trial *trial, const struct solution *current)
{
	struct routing_options options = *trial->options;
	const struct graph *graph = engines_set_aside(trial->graph, &options);
	g_autofree struct fixed_lanes *fixed = fixed_lanes_of(current, graph);
	struct network *net = network_new(graph);

	options.no_more_lanes = true;

	struct solution *fresh = engines_route(net, &options, fixed, NULL);

	network_free(net);
	graph_unref(graph);
	if (fresh && fresh->routes.lanes != current->routes.lanes)
		g_clear_pointer(&fresh, solution_unref);
	return fresh;
}

static bool have_same_tables(const struct solution *a, const struct solution *b)
{
	for (uint32_t sw = 0; sw < a->routes.graph->switch_count; sw++)
		if (memcmp(a->tables[sw], b->tables[sw], graph_table_size(a->routes.graph)) != 0)
			return false;
	return true;
}

/* Nobody has asked for these routes, so no host may notice their coming. */
static bool can_be_rolled_out(const struct solution *better, const struct solution *kept)
{
	struct rollout *rollout = rollout_new(&better->routes, kept->routes.tables, &kept->routes);
	bool gentle = !rollout->cuts_hosts;

	rollout_free(rollout);
	return gentle;
}

static struct bandwidths bandwidths_of(const struct quality *quality)
{
	return (struct bandwidths){ quality->shift_bandwidth, quality->random_bandwidth };
}

static bool propose(struct review *review, const struct trial *trial, const struct solution *better,
		    const struct quality *quality)
{
	if (!can_be_rolled_out(better, trial->kept))
		return false;
	review->better = &solution_ref(better)->routes;
	review->before = bandwidths_of(trial->quality);
	review->after = bandwidths_of(quality);
	return true;
}

static bool try_sharing(struct review *review, const struct trial *trial,
			const struct solution *fresh, const struct quality *fresh_quality)
{
	struct network *net = network_new(trial->kept->routes.graph);
	struct solution *shared =
		solution_verify(share_links(net, trial->kept, trial->quality, fresh, fresh_quality),
				trial->kept, NULL);
	struct quality *quality = shared ? quality_new(trial->graph, shared->routes.tables) : NULL;
	bool good = shared && !quality_is_worse(quality, fresh_quality, measurably) &&
		    propose(review, trial, shared, quality);

	quality_free(quality);
	solution_unref(shared);
	network_free(net);
	return good;
}

/* Whatever the figures: a table dump is to be followed, and a tree is repaired best as one. */
static bool is_called_for(const struct solution *fresh, const struct solution *kept, bool grown)
{
	return g_str_equal(fresh->engine, "file") ? grown : can_grow(fresh) && !kept->levels;
}

/* A relieved link does not make up for lost bandwidth. */
static bool is_a_gain(const struct quality *fresh, const struct quality *kept,
		      struct tolerance tolerance)
{
	return quality_is_worse(kept, fresh, tolerance) &&
	       (kept->shift_bandwidth < tolerance.shift * fresh->shift_bandwidth ||
		kept->random_bandwidth < tolerance.random * fresh->random_bandwidth ||
		fresh->shift_bandwidth + fresh->random_bandwidth >=
			kept->shift_bandwidth + kept->random_bandwidth);
}

static void compare(struct review *review, struct trial *trial, const struct solution *fresh)
{
	const struct solution *kept = trial->kept;
	bool inherited = g_str_equal(kept->engine, "inherited");
	bool may_share = trial->grown && !inherited && can_grow(kept) && can_grow(fresh);
	struct quality *quality = quality_new(trial->graph, fresh->routes.tables);

	trial->quality = quality_new(trial->graph, kept->routes.tables);

	bool wanted = is_a_gain(quality, trial->quality, inherited ? clearly : measurably) ||
		      (!inherited && is_called_for(fresh, kept, trial->grown));

	if (!may_share || !try_sharing(review, trial, fresh, quality))
		review->afresh = wanted && !(may_share && trial->few_hosts) &&
				 propose(review, trial, fresh, quality);
	quality_free(trial->quality);
	quality_free(quality);
}

bool routes_await_a_switch(const struct routes *routes)
{
	return solution_baseline(solution_of(routes))->routes.graph->switch_count >
	       routes->graph->switch_count;
}

struct review *review_new(const struct routes *routes, const struct routing_options *options)
{
	const struct solution *current = solution_of(routes);
	struct review *review = g_new0(struct review, 1);
	bool grown = routes->drift == DRIFT_GROWTH;
	bool undo_faults = grown && current->baseline;

	if (undo_faults || (grown && current->late_hosts))
		review->drift = DRIFT_FAULTS;
	/* Lanes cannot be chosen for hosts that are out of sight. */
	if (!routes->graph->switch_count || (undo_faults && routes->lanes > 1))
		return review;

	const struct graph *graph =
		undo_faults ?
			graph_with_faults_undone(routes->graph, current->baseline->routes.graph) :
			graph_ref(routes->graph);
	struct solution *kept = routes_to_judge(current, graph, options);
	struct trial trial = { options, kept, at_rest(graph), .grown = grown,
			       .few_hosts = current->late_hosts &&
					    current->late_hosts < graph->end_count / LATE_SHARE };
	struct solution *fresh = kept ? fresh_routes(&trial, current) : NULL;

	if (fresh && !have_same_tables(fresh, kept))
		compare(review, &trial, fresh);
	solution_unref(fresh);
	solution_unref(kept);
	graph_unref(trial.graph);
	graph_unref(graph);
	return review;
}

void review_free(struct review *review)
{
	if (review)
		routes_unref(review->better);
	g_free(review);
}
