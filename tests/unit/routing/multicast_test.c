/* Multicast trees: who gets a packet, where the trees lie, and how little they change. */
#include <string.h>

#include "cases.h"

enum { MLID = 0xc000, LIDS = 512 };
enum role { NONE, SENDS, RECEIVES, ROLES };

struct group {
	uint8_t roles[LIDS]; /* by base LID */
	const struct graph *graph;
	struct tree_switch *tree;
};

/* Plans the tree anew, from what the last one left in the switches. */
static void replan(struct group *group, const struct routes *routes, unsigned mlid)
{
	const struct graph *graph = routes->graph;
	struct tree_switch *tree = g_new0(struct tree_switch, graph->switch_count);

	for (uint32_t sw = 0; group->tree && sw < graph->switch_count; sw++) {
		int32_t old = graph_find_switch(group->graph, graph->switches[sw].guid);

		if (old != GRAPH_NONE)
			tree[sw].held = group->tree[old].wanted;
	}
	for (const struct graph_end *end = graph->ends; end < graph->ends + graph->end_count;
	     end++) {
		tree[end->sw].has_member |= group->roles[end->lid] != NONE;
		if (group->roles[end->lid] == RECEIVES)
			port_set_add(&tree[end->sw].wanted, end->sw_port);
	}
	multicast_plan(verified_forwarding(routes->verified), mlid, tree);
	g_free(group->tree);
	group->tree = tree;
	group->graph = graph;
}

/* Counts the copies by LID. Returns how many ends got one from here on. */
static unsigned flood(const struct group *group, int32_t sw, unsigned in, unsigned hops,
		      unsigned *copies)
{
	const struct graph *graph = group->graph;
	unsigned reached = 0;

	ck_assert_msg(hops < graph->switch_count, "a multicast loop");
	for (unsigned p = 0; p <= graph->switches[sw].port_count; p++) {
		const struct graph_port *port = graph_port(graph, sw, p);
		unsigned more = 1;

		if (p == in || !port_set_has(&group->tree[sw].wanted, p))
			continue;
		if (port->peer != GRAPH_NONE)
			more = flood(group, port->peer, port->peer_port, hops + 1, copies);
		else if (port->end != GRAPH_NONE)
			copies[graph->ends[port->end].lid]++;
		else
			more = 0;
		if (!more)
			ck_abort_msg("a branch leads to no receiver");
		reached += more;
	}
	return reached;
}

static void assert_serves(const struct group *group, const char *name)
{
	const struct graph_end *ends = group->graph->ends, *stop = ends + group->graph->end_count;

	for (const struct graph_end *from = ends; from < stop; from++) {
		unsigned copies[LIDS] = { 0 };

		if (group->roles[from->lid] == NONE)
			continue;
		flood(group, from->sw, from->sw_port, 0, copies);
		for (const struct graph_end *to = ends; to < stop; to++)
			if (copies[to->lid] != (to != from && group->roles[to->lid] == RECEIVES))
				ck_abort_msg("%s: %s gets %u copies from %s", name, to->name,
					     copies[to->lid], from->name);
	}
}

struct change {
	unsigned added, removed;
};

static struct change last_change(const struct group *group)
{
	struct change change = { 0 };

	for (uint32_t sw = 0; sw < group->graph->switch_count; sw++)
		for (unsigned i = 0; i < MASK_POSITIONS; i++) {
			unsigned held = group->tree[sw].held.masks[i],
				 wanted = group->tree[sw].wanted.masks[i];

			change.added += __builtin_popcount(wanted & ~held);
			change.removed += __builtin_popcount(held & ~wanted);
		}
	return change;
}

START_TEST(trees_serve_through_joins_leaves_and_faults)
{
	struct story story = story_begin(_i);
	struct group group = { 0 };

	for (int step = 0; step < 40; step++) {
		const struct graph *graph = story.routes->graph;
		uint8_t *role = &group.roles[graph->ends[pick(story.rand, graph->end_count)].lid];
		uint8_t before = *role;
		bool fault = step % 8 == 7;

		*role = pick(story.rand, ROLES);
		if (fault)
			story_step(&story);
		replan(&group, story.routes, MLID + _i % 100);
		assert_serves(&group, story.name);
		if (fault) {
			struct trial trial = { *verified_forwarding(story.routes->verified),
					       .tree = group.tree };

			ck_assert_msg(is_sound(judge(&trial)), "%s: unsafe tree", story.name);
			continue;
		}
		ck_assert_msg(*role < before || !last_change(&group).removed, "%s: a join cut",
			      story.name);
		ck_assert_msg(*role > before || !last_change(&group).added, "%s: a leave grafted",
			      story.name);
	}
	g_free(group.tree);
	story_end(&story);
}

static void join_all_hosts(struct group *group, const struct graph *graph)
{
	for (uint32_t e = 0; e < graph->end_count; e++)
		if (graph->ends[e].kind == END_HOST)
			group->roles[graph->ends[e].lid] = RECEIVES;
}

START_TEST(rubbish_in_the_tables_becomes_a_tree)
{
	struct story story = story_begin(_i);
	const struct graph *graph = story.routes->graph;
	struct group group = { .graph = graph,
			       .tree = g_new0(struct tree_switch, graph->switch_count) };

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned i = 0; i < MASK_POSITIONS; i++)
			group.tree[sw].wanted.masks[i] = g_rand_int(story.rand);
	join_all_hosts(&group, graph);
	replan(&group, story.routes, MLID);
	assert_serves(&group, story.name);
	g_free(group.tree);
	story_end(&story);
}

/* ft3:8 has 32 leaves in 8 pods, 32 spines, and the 16 top switches s64 to s79. */
START_TEST(trees_are_small_and_spread_over_the_top_switches)
{
	const struct routes *routes = route_on(shape("ft3:8", .seed = _i), NULL, 1);
	unsigned trees[16] = { 0 };

	for (unsigned mlid = MLID; mlid < MLID + 64; mlid++) {
		struct group group = { 0 };

		join_all_hosts(&group, routes->graph);
		replan(&group, routes, mlid);
		ck_assert_uint_eq(last_change(&group).added, 128 + 2 * (32 + 8));
		for (unsigned top = 0; top < 16; top++)
			trees[top] += port_set_has(
				&group.tree[shape_switch(routes->graph, 64 + top)].wanted, 1);
		g_free(group.tree);
	}
	for (unsigned top = 0; top < 16; top++)
		ck_assert_uint_eq(trees[top], 4);
	routes_unref(routes);
}

START_TEST(a_lost_cable_changes_only_its_branch)
{
	const struct routes *whole = route_on(shape("ft3:8"), NULL, 1);
	struct graph_place place = { shape_switch(whole->graph, 5 * _i), 5 };
	struct group group = { 0 };

	join_all_hosts(&group, whole->graph);
	replan(&group, whole, MLID);
	while (!port_set_has(&group.tree[place.sw].wanted, place.port))
		place.port++;

	const struct routes *damaged = route_on(graph_without(whole->graph, &place, 1), whole, 1);

	replan(&group, damaged, MLID);
	assert_serves(&group, "damaged");
	ck_assert_uint_eq(last_change(&group).removed, 2);
	ck_assert_uint_le(last_change(&group).added, 10);
	g_free(group.tree);
	routes_unref(damaged);
	routes_unref(whole);
}

void add_multicast_tests(TCase *tests)
{
	add_seeded_test(tests, trees_serve_through_joins_leaves_and_faults, 20);
	add_seeded_test(tests, rubbish_in_the_tables_becomes_a_tree, 8);
	tcase_add_loop_test(tests, trees_are_small_and_spread_over_the_top_switches, 1, 4);
	tcase_add_loop_test(tests, a_lost_cable_changes_only_its_branch, 0, 6);
}
