/*
 * Every repair refers to a baseline: the routes from before every fault that persists. Where the
 * fabric has parts that the baseline lacks, the baseline is brought up to date first.
 */
#include "repair.h"

#include "general/lanes.h"
#include "growth.h"
#include "replacement.h"
#include "tree/odd_cables.h"
#include "tree/ranks.h"
#include "tree/updown.h"
#include "tree/updown_repair.h"

struct repair {
	const struct graph *graph; /* with the baseline's odd cables set aside */
	const struct solution *previous;
	struct solution *baseline;
	bool rebased; /* the baseline is not that of `previous` */
	struct graph_diff from_previous, from_baseline;
};

/* NULL if some switch is not in `from`. */
static uint32_t *ranks_of(const struct solution *from, const struct graph_diff *change,
			  uint32_t size)
{
	g_autofree uint32_t *ranks = g_new(uint32_t, size);

	for (uint32_t sw = 0; sw < size; sw++) {
		if (change->was[sw] == GRAPH_NONE)
			return NULL;
		ranks[sw] = from->distances->ranks[change->was[sw]];
	}
	return g_steal_pointer(&ranks);
}

/* The ranks stay as they are while they connect the fabric, and go back as cables return. */
static uint32_t *next_ranks(const struct repair *repair, const struct network *net,
			    const uint8_t *levels)
{
	g_autofree uint32_t *baseline =
		ranks_of(repair->baseline, &repair->from_baseline, net->size);
	g_autofree uint32_t *previous =
		repair->rebased ? NULL :
				  ranks_of(repair->previous, &repair->from_previous, net->size);

	if (ranks_are_sound(net, baseline))
		return g_steal_pointer(&baseline);
	if (previous && !repair->from_previous.gained && ranks_are_sound(net, previous))
		return g_steal_pointer(&previous);
	return ranks_new(net, levels, baseline);
}

static struct solution *next_outline(const struct repair *repair, const struct network *net)
{
	const struct solution *baseline = repair->baseline;

	if (!repair->rebased && !repair->from_previous.lost && !repair->from_previous.gained)
		return updown_outline_like(repair->previous, net);
	if (!repair->from_baseline.lost)
		return updown_outline_like(baseline, net);

	uint8_t *levels = baseline->levels ? g_new(uint8_t, net->size) : NULL;

	for (uint32_t sw = 0; levels && sw < net->size; sw++)
		levels[sw] = baseline->levels[repair->from_baseline.was[sw]];

	uint32_t *ranks = next_ranks(repair, net, levels);

	return updown_outline(
		net, levels,
		distances_repair(net, ranks, baseline->distances, &repair->from_baseline));
}

static struct solution *repair_with_ranks(const struct repair *repair, const struct network *net,
					  bool foreign)
{
	struct solution *outline = next_outline(repair, net);

	outline->foreign = foreign;
	updown_repair(outline, net, repair->previous, &repair->from_previous, repair->baseline,
		      &repair->from_baseline);
	return solution_verify(outline, repair->previous, NULL);
}

static struct solution *repair_up_down(const struct repair *repair, const struct network *net)
{
	/*
	 * Another manager's entries are kept if they verify, and otherwise made to obey the ranks.
	 */
	struct solution *solution = repair->previous->foreign && repair->baseline->foreign ?
					    repair_with_ranks(repair, net, true) :
					    NULL;

	return solution ?: repair_with_ranks(repair, net, false);
}

static struct solution *reroute(const struct repair *repair)
{
	const struct solution *previous = repair->previous;
	struct network *net = network_new(repair->graph);
	struct solution *solution;

	if (!network_is_connected(net))
		solution = NULL;
	else if (repair->baseline->method == METHOD_UP_DOWN)
		solution = repair_up_down(repair, net);
	else if (repair->rebased || repair->from_previous.gained)
		solution = lanes_repair(net, repair->baseline, &repair->from_baseline);
	else
		solution = lanes_repair(net, previous, &repair->from_previous);
	network_free(net);
	if (!solution)
		return NULL;
	if (repair->baseline != previous)
		solution_share(solution, repair->baseline->routes.tables, &repair->from_baseline,
			       true);
	solution->routes.moved =
		solution_share(solution, previous->routes.tables, &repair->from_previous, true);
	return solution->routes.verified ? solution : solution_verify(solution, previous, NULL);
}

static struct solution *next_routes(const struct repair *repair)
{
	const struct solution *previous = repair->previous, *baseline = repair->baseline;

	if (!repair->rebased && graph_diff_is_empty(&repair->from_previous))
		return solution_verify(solution_copy(previous, repair->graph), previous, NULL);
	if (repair->from_baseline.gained)
		return NULL;
	if (!graph_diff_is_empty(&repair->from_baseline))
		return reroute(repair);

	struct solution *solution = solution_copy(baseline, repair->graph);

	solution->routes.moved =
		solution_share(solution, previous->routes.tables, &repair->from_previous, true);
	return solution_verify(solution, baseline->routes.verified ? baseline : previous, NULL);
}

static void clear_repair(struct repair *repair)
{
	graph_diff_clear(&repair->from_previous);
	graph_diff_clear(&repair->from_baseline);
	graph_unref(repair->graph);
	solution_unref(repair->baseline);
}

/* Takes the baseline. */
static void set_baseline(struct repair *repair, struct solution *baseline,
			 const struct graph *graph)
{
	repair->baseline = baseline;
	repair->rebased = baseline != solution_baseline(repair->previous);
	repair->graph = odd_cables_keep(graph, baseline->routes.graph);
	graph_diff_init(&repair->from_previous, repair->previous->routes.graph, repair->graph);
	graph_diff_init(&repair->from_baseline, baseline->routes.graph, repair->graph);
}

/* With NULL, the baseline that there is stays. */
static void change_baseline(struct repair *repair, struct solution *baseline,
			    const struct graph *graph)
{
	if (!baseline)
		return;
	clear_repair(repair);
	set_baseline(repair, baseline, graph);
}

static bool has_new_hosts(const struct repair *repair)
{
	return repair->from_previous.new_hosts && repair->from_baseline.new_hosts;
}

/* Routes follow the order of names, and hosts often get theirs after their links are up. */
static uint32_t count_new_names(const struct repair *repair)
{
	const struct graph *graph = repair->graph;
	uint32_t count = 0;

	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++) {
		const struct graph_end *old =
			lid_owner(repair->previous->routes.graph, end->lid) ?:
				lid_owner(repair->baseline->routes.graph, end->lid);

		count += old && end_carries_data(end) && strcmp(old->name, end->name) != 0;
	}
	return count;
}

/* Returns whether the fabric has grown. */
static bool take_in_new_parts(struct repair *repair, const struct graph *graph,
			      const struct routing_options *options)
{
	if (repair->from_baseline.gained || has_new_hosts(repair))
		change_baseline(repair, with_replacements(repair->previous, graph), graph);
	if (!repair->from_baseline.gained)
		return has_new_hosts(repair);
	if (can_grow(repair->baseline))
		change_baseline(repair,
				grow_baseline(repair->baseline, repair->previous, graph, options),
				graph);
	return true;
}

/* A review's routes are a baseline in their own right. */
static struct solution *baseline_from(const struct review *review)
{
	const struct solution *better = solution_of(review->better);
	struct solution *baseline = solution_copy(better, better->routes.graph);

	solution_inherit(baseline, better);
	return baseline;
}

struct solution *repair_routes(const struct solution *previous, const struct graph *graph,
			       const struct routing_options *options, const struct review *review)
{
	struct repair repair = { .previous = previous };

	set_baseline(&repair, solution_ref(solution_baseline(previous)), graph);

	uint32_t renamed = count_new_names(&repair), late_hosts = previous->late_hosts;
	bool same_fabric = !renamed && graph_diff_is_empty(&repair.from_previous);
	bool mended = same_fabric && review && review->better;
	enum drift drift = same_fabric ? review ? review->drift : previous->routes.drift :
					 MAX(previous->routes.drift, DRIFT_FAULTS);

	if (mended)
		change_baseline(&repair, baseline_from(review), graph);
	if (!same_fabric && (take_in_new_parts(&repair, graph, options) || renamed)) {
		drift = DRIFT_GROWTH;
		late_hosts = MIN(late_hosts + renamed + repair.from_previous.new_hosts, UINT16_MAX);
	}
	/* Routes that are back as they were need no more review than they did then. */
	if (!same_fabric && drift == DRIFT_FAULTS && graph_diff_is_empty(&repair.from_baseline))
		drift = MIN(repair.baseline->routes.drift, DRIFT_FAULTS);

	struct solution *solution = next_routes(&repair);

	if (solution) {
		solution_inherit(solution, repair.baseline);
		if (repair.from_baseline.lost || repair.from_baseline.lost_lids)
			solution->baseline = solution_ref(repair.baseline);
		if (previous->jobless && !mended)
			solution->jobless = solution_ref(previous->jobless);
		solution->late_hosts = drift == DRIFT_NONE ? 0 : late_hosts;
		solution->routes.drift = drift;
		solution->routes.same_fabric = same_fabric;
	}
	clear_repair(&repair);
	return solution;
}
