/* The verifier catches what is planted, names the place, and agrees with the oracle. */
#include <string.h>

#include "cases.h"

enum { RING = 4, HOST_PORT = 1, MUTATIONS = 12 };

/* Four switches with a host each (LIDs 1 to 4), and tables written by hand. */
struct ring {
	struct graph *graph;
	uint32_t at[RING];
	uint8_t tables[RING][LFT_BLOCK_SIZE];
	const uint8_t *rows[RING];
	uint8_t lanes[RING * RING];
	struct forwarding forwarding;
};

static unsigned port_to(const struct ring *ring, unsigned from, unsigned to)
{
	return graph_port(ring->graph, ring->at[from], 2)->peer == (int32_t)ring->at[to % RING] ?
		       2 :
		       3;
}

/* Clockwise, or else as on a line from s0 to s3. Paths from s3 on to s0 are on lane 1. */
static void ring_init(struct ring *ring, bool clockwise)
{
	ring->graph = shape("torus:4,1,1,1", .vls = 2);
	ring->forwarding = (struct forwarding){ ring->graph, ring->rows, .lanes = 1 };
	memset(ring->tables, NO_ROUTE, sizeof(ring->tables));
	for (unsigned i = 0; i < RING; i++) {
		ring->at[i] = shape_switch(ring->graph, i);
		ring->rows[i] = ring->tables[i];
	}
	for (unsigned from = 0; from < RING; from++)
		for (unsigned to = 0; to < RING; to++) {
			uint8_t *table = ring->tables[ring->at[from]];
			unsigned out = port_to(ring, from,
					       clockwise || to > from ? from + 1 : from + RING - 1);

			table[1 + to] = from == to ? HOST_PORT : out;
			table[1 + RING + to] = from == to ? 0 : out;
			ring->lanes[ring->at[from] * RING + ring->at[to]] = to < from && to;
		}
}

static void assert_passes(const struct forwarding *forwarding)
{
	g_autoptr(GError) error = NULL;

	verified_free(verify_forwarding(forwarding, NULL, &error));
	ck_assert_msg(!error, "%s", error ? error->message : "");
}

static void assert_refused(const struct forwarding *forwarding, enum verify_error code,
			   const char *pattern)
{
	g_autoptr(GError) error = NULL;

	ck_assert_ptr_null(verify_forwarding(forwarding, NULL, &error));
	ck_assert_msg(error->code == (int)code && g_pattern_match_simple(pattern, error->message),
		      "%s", error->message);
}

START_TEST(black_holes_are_named)
{
	struct ring ring;

	ring_init(&ring, false);
	assert_passes(&ring.forwarding);

	uint8_t *table = ring.tables[ring.at[1]], right = table[4];

	table[4] = NO_ROUTE;
	assert_refused(&ring.forwarding, VERIFY_NO_ROUTE, "s1 (0x*) has no route to h3 (LID 4)");
	table[4] = HOST_PORT;
	assert_refused(&ring.forwarding, VERIFY_NO_ROUTE,
		       "s1 * LID 4 to port 1, which does not lead to h3");
	table[4] = 200;
	assert_refused(&ring.forwarding, VERIFY_NO_ROUTE, "s1 * LID 4 to port 200, *");
	table[4] = right;
	table[40] = right;
	assert_refused(&ring.forwarding, VERIFY_NO_ROUTE, "s1 * LID 40, which no port has, *");
	table[40] = table[1 + RING] = NO_ROUTE;
	assert_refused(&ring.forwarding, VERIFY_NO_ROUTE, "s1 * has no route to s0 (LID 5)");
	graph_unref(ring.graph);
}

START_TEST(a_forwarding_loop_is_named)
{
	struct ring ring;

	ring_init(&ring, false);
	ring.tables[ring.at[2]][4] = port_to(&ring, 2, 1);
	assert_refused(&ring.forwarding, VERIFY_FORWARDING_LOOP,
		       "*packets for h3 (LID 4) leave s*");
	ring.forwarding.lanes = 2;
	assert_refused(&ring.forwarding, VERIFY_FORWARDING_LOOP,
		       "*packets for h3 (LID 4) leave s*");
	graph_unref(ring.graph);
}

START_TEST(an_excluded_cable_must_not_be_used)
{
	struct ring ring;

	ring_init(&ring, false);
	shape_flag_cable(ring.graph, (struct graph_place){ ring.at[3], port_to(&ring, 3, 0) },
			 LINK_EXCLUDED);
	assert_passes(&ring.forwarding);
	shape_flag_cable(ring.graph, (struct graph_place){ ring.at[1], port_to(&ring, 1, 2) },
			 LINK_EXCLUDED);
	assert_refused(&ring.forwarding, VERIFY_EXCLUDED, "s*drained or damped*");
	graph_unref(ring.graph);
}

START_TEST(a_credit_loop_is_named)
{
	struct ring ring;

	ring_init(&ring, true);
	assert_refused(&ring.forwarding, VERIFY_CREDIT_LOOP,
		       "credit loop of 4 cables: *s2 (0x*) port 3 VL 0*");
	graph_unref(ring.graph);
}

/* Only the packets from s2 for s0 turn at s3, and only those from s3 for s1 turn at s0. */
static void take_shortest_ways(struct ring *ring)
{
	for (unsigned from = 0; from < RING; from++) {
		unsigned to = (from + RING - 1) % RING;
		uint8_t *table = ring->tables[ring->at[from]];

		table[1 + to] = table[1 + RING + to] = port_to(ring, from, to);
	}
}

START_TEST(lanes_break_a_credit_loop_where_the_cables_have_them)
{
	struct ring ring;

	ring_init(&ring, true);
	take_shortest_ways(&ring);
	ring.forwarding.pair_lanes = ring.lanes;
	assert_refused(&ring.forwarding, VERIFY_BAD_LANE, "the path from s* is on lane 1, *");
	ring.forwarding.lanes = 2;
	assert_passes(&ring.forwarding);
	ring.forwarding.pair_lanes = NULL;
	assert_refused(&ring.forwarding, VERIFY_CREDIT_LOOP, "credit loop of 4 cables: * VL 0");
	ring.forwarding.pair_lanes = ring.lanes;
	graph_port(ring.graph, ring.at[3], port_to(&ring, 3, 0))->vls = 1;
	assert_refused(&ring.forwarding, VERIFY_BAD_LANE,
		       "s3 * carries lane 1, but its cable has 1 VLs");
	graph_unref(ring.graph);
}

static void map_sl(const struct ring *ring, struct sl2vl *tables, unsigned sl, unsigned vl)
{
	for (uint32_t port = 0; port < ring->graph->port_count; port++)
		tables[port].vls[sl] = vl;
}

START_TEST(the_sl2vl_tables_must_keep_the_lanes_apart)
{
	static const struct {
		unsigned sl, vl;
		const char *refusal;
	} changes[] = {
		{ 5, 15 },
		{ 1, 0, "credit loop of 4 cables: * VL 0" },
		{ 6, 1, "credit loop of 4 cables: * VL 1" },
		{ 3, 2, "s* port * maps SL 3 to VL 2, but its cable has 2 VLs" },
	};
	g_autoptr(GError) error = NULL;
	struct ring ring;

	ring_init(&ring, true);
	take_shortest_ways(&ring);
	ring.forwarding.pair_lanes = ring.lanes;
	ring.forwarding.lanes = 2;

	struct verified *verified = verify_forwarding(&ring.forwarding, NULL, NULL);
	g_autofree struct sl2vl *tables = g_new(struct sl2vl, ring.graph->port_count);

	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		map_sl(&ring, tables, sl, sl % 2);
	map_sl(&ring, tables, changes[_i].sl, changes[_i].vl);
	ck_assert(verify_sl2vl(verified, tables, 2, &error) == !changes[_i].refusal);
	ck_assert_msg(!error || g_pattern_match_simple(changes[_i].refusal, error->message), "%s",
		      error ? error->message : "");
	verified_free(verified);
	graph_unref(ring.graph);
}

START_TEST(foreign_tables_may_loop_among_switch_lids)
{
	struct ring ring;

	ring_init(&ring, false);
	for (unsigned from = 0; from < RING; from++)
		for (unsigned to = (from + 1) % RING; to != from; to = (to + 1) % RING)
			ring.tables[ring.at[from]][1 + RING + to] = port_to(&ring, from, from + 1);
	assert_refused(&ring.forwarding, VERIFY_CREDIT_LOOP, "*");
	ring.forwarding.adapters_only = true;
	assert_passes(&ring.forwarding);
	graph_unref(ring.graph);
}

static bool *upward_port(const struct ring *ring, bool *upward, unsigned from, unsigned to)
{
	return &upward[ring->graph->switches[ring->at[from]].first_port + port_to(ring, from, to)];
}

/* Unicast turns at s1 and s2; a tree with its top at s0 would add the turns at s3 and s0. */
START_TEST(multicast_turns_are_part_of_the_check)
{
	struct ring ring;
	bool upward[RING * 4] = { false };

	ring_init(&ring, false);
	ring.forwarding.upward = upward;
	*upward_port(&ring, upward, 1, 0) = *upward_port(&ring, upward, 2, 1) = true;
	assert_refused(&ring.forwarding, VERIFY_BAD_MULTICAST, "*cannot reach every switch");
	*upward_port(&ring, upward, 3, 2) = true;
	assert_passes(&ring.forwarding);
	*upward_port(&ring, upward, 2, 3) = true;
	assert_refused(&ring.forwarding, VERIFY_BAD_MULTICAST, "*no clear direction at s*");
	*upward_port(&ring, upward, 3, 2) = *upward_port(&ring, upward, 2, 1) = false;
	*upward_port(&ring, upward, 3, 0) = true;
	assert_refused(&ring.forwarding, VERIFY_CREDIT_LOOP, "credit loop of 4 cables*");
	graph_unref(ring.graph);
}

/* Mostly to another cable between switches, for that is what is hard to judge. */
static void mutate(GRand *rand, struct copy *copy)
{
	const struct graph *graph = copy->forwarding.graph;
	const struct graph_end *end = &graph->ends[pick(rand, graph->end_count)];
	uint32_t sw = pick(rand, graph->switch_count);
	unsigned out = 0;

	for (unsigned tries = 0; tries < 4 && graph_port(graph, sw, out)->peer == GRAPH_NONE;
	     tries++)
		out = pick(rand, graph->switches[sw].port_count + 1);
	copy->tables[sw][end->lid] = out;
}

static struct copy copy_routes(const struct graph *graph, const struct forwarding *routes)
{
	struct copy copy = copy_tables(graph, routes);

	copy.forwarding = *routes;
	copy.forwarding.graph = graph;
	copy.forwarding.tables = (const uint8_t *const *)copy.tables;
	return copy;
}

static void assert_agreed(const char *name, const struct forwarding *forwarding,
			  const struct verified *earlier)
{
	bool sound = is_sound(judge(&(struct trial){ *forwarding }));
	struct verified *full = verify_forwarding(forwarding, NULL, NULL);
	struct verified *quick = verify_forwarding(forwarding, earlier, NULL);

	ck_assert_msg(!!full == sound && !!quick == sound, "%s: oracle %d, full %d, incremental %d",
		      name, sound, !!full, !!quick);
	verified_free(full);
	verified_free(quick);
}

START_TEST(changed_entries_get_the_oracles_verdict)
{
	struct story story = story_begin(_i);
	struct forwarding base = *verified_forwarding(story.routes->verified);

	base.upward = NULL;
	base.adapters_only = _i % 4 == 0;

	struct verified *earlier = verify_forwarding(&base, NULL, NULL);

	for (int i = 0; i < MUTATIONS; i++) {
		struct copy copy = copy_routes(base.graph, &base);

		for (int count = 0; count <= i % 3; count++)
			mutate(story.rand, &copy);
		assert_agreed(story.name, &copy.forwarding, earlier);
		copy_free(&copy);
	}
	verified_free(earlier);
	story_end(&story);
}

/* Switches come and go between the two, so the earlier verified numbers them differently. */
START_TEST(a_result_for_another_graph_changes_no_verdict)
{
	struct story story = story_begin(_i);

	for (int step = 0; step < MUTATIONS; step++) {
		story_step(&story);

		const struct graph *graph = story.routes->graph;
		struct forwarding before = *verified_forwarding(story.previous->verified);
		struct copy copy = copy_routes(graph, verified_forwarding(story.routes->verified));

		before.upward = copy.forwarding.upward = NULL;

		struct verified *earlier = verify_forwarding(&before, NULL, NULL);
		uint32_t sw = pick(story.rand, graph->switch_count);
		struct copy old = copy_tables(graph, &before);

		/* A table that the repair overlooked, or an entry that it spoilt. */
		for (unsigned lid = 1; step % 2 && old.tables[sw] && lid <= graph->top_lid; lid++)
			if (lid_owner(graph, lid))
				copy.tables[sw][lid] = old.tables[sw][lid];
		if (step % 2 == 0)
			mutate(story.rand, &copy);
		assert_agreed(story.name, &copy.forwarding, earlier);
		verified_free(earlier);
		copy_free(&old);
		copy_free(&copy);
	}
	story_end(&story);
}

static void swap_cables(struct graph *graph, uint32_t sw, unsigned a, unsigned b)
{
	struct graph_port *ports = graph_port(graph, sw, 0), kept = ports[a];

	ports[a] = ports[b];
	ports[b] = kept;
	for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
		if (ports[p].peer != GRAPH_NONE)
			graph_port(graph, ports[p].peer, ports[p].peer_port)->peer_port = p;
		else if (ports[p].end != GRAPH_NONE)
			graph->ends[ports[p].end].sw_port = p;
}

START_TEST(changed_cables_get_the_oracles_verdict)
{
	struct story story = story_begin(_i);
	struct forwarding base = *verified_forwarding(story.routes->verified);

	base.upward = NULL;

	struct verified *earlier = verify_forwarding(&base, NULL, NULL);

	for (int i = 0; i < MUTATIONS; i++) {
		struct graph *graph = graph_without(base.graph, NULL, 0);
		struct forwarding changed = base;
		uint32_t sw = pick(story.rand, graph->switch_count);
		unsigned a = 1 + pick(story.rand, graph->switches[sw].port_count);
		unsigned b = 1 + pick(story.rand, graph->switches[sw].port_count);

		if (i % 3 == 0 || graph_port(graph, sw, a)->peer == GRAPH_NONE)
			swap_cables(graph, sw, a, b);
		else if (i % 3 == 1)
			shape_flag_cable(graph, (struct graph_place){ sw, a }, LINK_EXCLUDED);
		else
			graph_port(graph, sw, a)->vls = 1;
		changed.graph = graph;
		assert_agreed(story.name, &changed, earlier);
		graph_unref(graph);
	}
	verified_free(earlier);
	story_end(&story);
}

void add_verifier_tests(TCase *tests)
{
	tcase_add_test(tests, black_holes_are_named);
	tcase_add_test(tests, a_forwarding_loop_is_named);
	tcase_add_test(tests, an_excluded_cable_must_not_be_used);
	tcase_add_test(tests, a_credit_loop_is_named);
	tcase_add_test(tests, lanes_break_a_credit_loop_where_the_cables_have_them);
	tcase_add_loop_test(tests, the_sl2vl_tables_must_keep_the_lanes_apart, 0, 4);
	tcase_add_test(tests, foreign_tables_may_loop_among_switch_lids);
	tcase_add_test(tests, multicast_turns_are_part_of_the_check);
	add_seeded_test(tests, changed_entries_get_the_oracles_verdict, 25);
	add_seeded_test(tests, a_result_for_another_graph_changes_no_verdict, 15);
	add_seeded_test(tests, changed_cables_get_the_oracles_verdict, 15);
}
