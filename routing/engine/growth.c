/*
 * Only the entries that are missing come from fresh routes: those of new switches and new LIDs.
 * Moving routes onto new cables waits for the review, as more of them may be about to come up.
 */
#include "growth.h"

#include "engines.h"
#include "routing/parallel.h"
#include "tree/ranks.h"
#include "tree/updown.h"

struct restoration {
	const struct graph *now, *before;
	struct graph *draft; /* the present graph, with what is restored after it */
	int32_t *places;     /* by switch before: its index in the draft, or GRAPH_NONE */
	bool changed;
};

static bool is_free(const struct graph_port *port)
{
	return port->peer == GRAPH_NONE && port->end == GRAPH_NONE;
}

static void restore_switch(struct restoration *job, uint32_t old)
{
	struct graph *draft = job->draft;
	struct graph_switch sw = job->before->switches[old];

	sw.first_port = draft->port_count;
	draft->port_count += sw.port_count + 1;
	job->places[old] = (int32_t)draft->switch_count;
	draft->switches[draft->switch_count++] = sw;
}

/* Returns whether that brought back the switch at the far end. */
static bool restore_cable(struct restoration *job, uint32_t old, unsigned number)
{
	const struct graph_port *cable = graph_port(job->before, old, number);
	struct graph_port *near = graph_port(job->draft, job->places[old], number);

	if (!port_is_usable(cable) || port_is_usable(near) || near->end != GRAPH_NONE)
		return false;

	bool was_gone =
		is_free(near) && job->places[cable->peer] == GRAPH_NONE &&
		graph_find_switch(job->now, job->before->switches[cable->peer].guid) == GRAPH_NONE;

	if (was_gone)
		restore_switch(job, cable->peer);
	if (job->places[cable->peer] == GRAPH_NONE)
		return false;

	struct graph_port *far = graph_port(job->draft, job->places[cable->peer], cable->peer_port);

	if ((is_free(near) && is_free(far)) || port_kept_cable(cable, near, job->places)) {
		*near = *far = *cable;
		near->peer = job->places[cable->peer];
		far->peer = job->places[old];
		far->peer_port = number;
		job->changed = true;
	}
	return was_gone;
}

static void restore_end(struct restoration *job, struct graph_end end)
{
	if (end.sw == GRAPH_NONE || job->places[end.sw] == GRAPH_NONE)
		return;
	end.sw = job->places[end.sw];
	for (unsigned i = 0; i < 1U << end.lmc; i++)
		if (lid_owner(job->now, end.lid + i))
			return;
	if (is_free(graph_port(job->draft, end.sw, end.sw_port))) {
		job->draft->ends[job->draft->end_count++] = end;
		job->changed = true;
	}
}

static struct graph *copy_with_room(const struct graph *now, const struct graph *before)
{
	struct graph *draft = graph_copy(now);

	draft->switches = g_renew(struct graph_switch, draft->switches,
				  now->switch_count + before->switch_count);
	draft->ports =
		g_renew(struct graph_port, draft->ports, now->port_count + before->port_count);
	draft->ends = g_renew(struct graph_end, draft->ends, now->end_count + before->end_count);
	for (uint32_t port = now->port_count; port < now->port_count + before->port_count; port++)
		draft->ports[port] = (struct graph_port){ .peer = GRAPH_NONE, .end = GRAPH_NONE };
	return draft;
}

const struct graph *graph_with_faults_undone(const struct graph *now, const struct graph *before)
{
	g_autofree int32_t *places = graph_match_switches(before, now);
	struct restoration job = { now, before, copy_with_room(now, before), places };

	for (bool more = true; more;) {
		more = false;
		for (uint32_t sw = 0; sw < before->switch_count; sw++)
			for (unsigned p = 1;
			     places[sw] != GRAPH_NONE && p <= before->switches[sw].port_count; p++)
				more |= restore_cable(&job, sw, p);
	}
	for (uint32_t e = 0; e < before->end_count; e++)
		restore_end(&job, before->ends[e]);

	const struct graph *whole = job.changed ? graph_sorted(job.draft) : graph_ref(now);

	graph_unref(job.draft);
	return whole;
}

struct overlay {
	struct solution *solution;
	const struct network *net;
	const struct solution *old;
	struct graph_diff change;
};

static void overlay_row(void *context, uint32_t sw)
{
	const struct overlay *job = context;
	const struct graph *graph = job->net->graph;

	if (job->change.was[sw] == GRAPH_NONE)
		return;

	const uint8_t *old = job->old->tables[job->change.was[sw]];
	uint8_t *table = job->solution->tables[sw];

	for (unsigned lid = 1; lid <= MIN(graph->top_lid, job->change.before->top_lid); lid++) {
		if (table[lid] == old[lid] || job->change.new_lids[lid] || !lid_owner(graph, lid))
			continue;

		const struct link *link = network_link(job->net, sw, old[lid]);

		if (link &&
		    leads_closer(job->solution->distances, sw, link, lid_switch(graph, lid)))
			table[lid] = old[lid];
	}
}

static void keep_entries(struct solution *solution, const struct network *net,
			 const struct solution *old)
{
	struct overlay job = { solution, net, old };

	graph_diff_init(&job.change, old->routes.graph, net->graph);
	parallel_for(net->size, 4UL * net->graph->top_lid, overlay_row, &job);
	graph_diff_clear(&job.change);
}

/* Routes between spines turn at the leaf of lowest rank, so new switches come after the old. */
static uint32_t *prior_ranks(const struct solution *baseline, const struct graph *graph)
{
	g_autofree int32_t *was = graph_match_switches(graph, baseline->routes.graph);
	uint32_t *prior = g_new(uint32_t, graph->switch_count);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		prior[sw] = was[sw] == GRAPH_NONE ? RANK_OF_NEW + sw :
						    baseline->distances->ranks[was[sw]];
	return prior;
}

static struct solution *extend(const struct solution *baseline, const struct solution *previous,
			       struct network *net, const struct routing_options *options)
{
	g_autofree uint32_t *prior = prior_ranks(baseline, net->graph);
	struct solution *fresh = engines_route_tree(net, options, prior);

	if (!fresh)
		return NULL;

	struct solution *grown = updown_outline_like(fresh, net);

	solution_own_tables(grown, fresh->routes.tables);
	solution_inherit(grown, fresh);
	grown->routes.drift = DRIFT_GROWTH;
	grown->unknown_sls = baseline->unknown_sls;
	solution_unref(fresh);
	if (previous != baseline)
		keep_entries(grown, net, previous);
	keep_entries(grown, net, baseline);
	return grown;
}

struct solution *grow_baseline(const struct solution *baseline, const struct solution *previous,
			       const struct graph *graph, const struct routing_options *options)
{
	const struct graph *whole = graph_with_faults_undone(graph, baseline->routes.graph);
	const struct graph *marked = engines_set_aside(whole, options);
	struct network *net = network_new(marked);
	struct solution *grown =
		network_is_connected(net) ? extend(baseline, previous, net, options) : NULL;

	network_free(net);
	graph_unref(marked);
	graph_unref(whole);
	return grown;
}
