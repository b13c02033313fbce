/* The write order, judged after every single write, with each wave shuffled. */
#include <string.h>

#include "cases.h"

enum { STEPS = 6 };

struct replay {
	const char *name;
	GRand *rand;
	struct copy *state;
	struct trial trial;
	bool *arrived;		/* throughout this wave */
	struct verdict allowed; /* what the tables in force were guilty of */

	unsigned writes, waves, cut_off, hosts_cut_off;
	uint64_t interrupted;
};

static bool joins_hosts(const struct graph *graph, uint32_t sw, unsigned lid)
{
	int32_t first = graph_port(graph, sw, 1)->end;

	return first != GRAPH_NONE && graph->ends[first].kind == END_HOST &&
	       graph->ends[graph->end_of_lid[lid]].kind == END_HOST;
}

static void look(struct replay *replay)
{
	const struct graph *graph = replay->trial.forwarding.graph;
	size_t size = graph->switch_count * graph_table_size(graph);
	struct verdict verdict = judge(&replay->trial);

	ck_assert_msg(verdict.forwarding_loop <= replay->allowed.forwarding_loop,
		      "%s: forwarding loop after %u writes", replay->name, replay->writes);
	ck_assert_msg(verdict.credit_loop <= replay->allowed.credit_loop,
		      "%s: credit loop after %u writes", replay->name, replay->writes);
	for (size_t i = 0; i < size; i++) {
		bool lost = replay->arrived[i] && !replay->trial.arrives[i];

		replay->cut_off += lost;
		replay->hosts_cut_off += lost && joins_hosts(graph, i / graph_table_size(graph),
							     i % graph_table_size(graph));
		replay->arrived[i] &= replay->trial.arrives[i];
	}
}

static void land_wave(struct replay *replay, const struct wave *wave)
{
	size_t size = graph_table_size(replay->trial.forwarding.graph);
	g_autoptr(GArray) blocks = g_array_new(false, false, sizeof(struct table_write));

	ck_assert_uint_gt(wave->count, 0);
	for (const struct table_write *write = wave->writes; write < wave->writes + wave->count;
	     write++) {
		uint8_t **table = &replay->state->tables[write->sw];

		ck_assert(write == wave->writes || write[-1].sw < write->sw ||
			  (write[-1].sw == write->sw &&
			   write[-1].block + write[-1].block_count <= write->block));
		if (!*table) {
			ck_assert_uint_eq((size_t)write->block_count * LFT_BLOCK_SIZE, size);
			*table = memset(g_malloc(size), NO_ROUTE, size);
		}
		for (size_t i = 0; i < write->block_count; i++) {
			struct table_write one = { write->sw, write->block + i, 1,
						   write->ports + i * LFT_BLOCK_SIZE };

			g_array_append_val(blocks, one);
		}
	}
	while (blocks->len) {
		guint at = pick(replay->rand, blocks->len);
		const struct table_write *write = &g_array_index(blocks, struct table_write, at);

		memcpy(replay->state->tables[write->sw] + (size_t)write->block * LFT_BLOCK_SIZE,
		       write->ports, LFT_BLOCK_SIZE);
		g_array_remove_index_fast(blocks, at);
		replay->writes++;
		look(replay);
	}
}

/* A tree that joins all switches of `old`, as far as its cables are left in `graph`. */
static struct tree_switch *old_tree(const struct routes *old, const struct graph *graph,
				    uint16_t mlid)
{
	g_autofree struct tree_switch *planned =
		g_new0(struct tree_switch, old->graph->switch_count);
	struct tree_switch *tree = g_new0(struct tree_switch, graph->switch_count);

	for (uint32_t sw = 0; sw < old->graph->switch_count; sw++) {
		planned[sw].has_member = true;
		port_set_add(&planned[sw].wanted, 0);
	}
	multicast_plan(verified_forwarding(old->verified), mlid, planned);
	for (uint32_t sw = 0; sw < old->graph->switch_count; sw++) {
		int32_t now = graph_find_switch(graph, old->graph->switches[sw].guid);

		if (now != GRAPH_NONE)
			tree[now] = planned[sw];
	}
	return tree;
}

static void bar_cables(struct tree_switch *tree, const struct graph *graph, const bool *barred)
{
	for (uint32_t sw = 0; tree && barred && sw < graph->switch_count; sw++)
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
			if (barred[graph->switches[sw].first_port + p])
				tree[sw].wanted.masks[p / MASK_PORTS] &= ~(1U << p % MASK_PORTS);
}

/*
 * Takes `state` to the target, beside a multicast tree of `old` if that is given. Loops that the
 * state has at first may last until cables are activated.
 */
static struct replay roll_out(const char *name, const struct routes *target, struct copy *state,
			      const struct routes *old)
{
	const struct graph *graph = target->graph;
	size_t size = graph_table_size(graph);
	g_autoptr(GRand) rand = g_rand_new_with_seed(g_str_hash(name));
	g_autofree bool *arrives = g_new(bool, graph->switch_count *size);
	g_autofree bool *arrived = g_new0(bool, graph->switch_count *size);
	struct rollout *rollout = rollout_new(target, state->forwarding.tables, old);
	g_autofree struct tree_switch *tree = old ? old_tree(old, graph, g_rand_int(rand)) : NULL;
	struct replay replay = { name,
				 rand,
				 state,
				 { *verified_forwarding(target->verified), true, arrives, tree },
				 arrived };

	replay.trial.forwarding.tables = state->forwarding.tables;
	replay.allowed = judge(&replay.trial);
	for (size_t wave = 0; wave <= rollout->wave_count; wave++) {
		if (wave == rollout->waves_before_activation) {
			bar_cables(tree, graph, rollout->barred);
			replay.trial.pending_drops = false;
			replay.allowed = (struct verdict){ 0 };
			look(&replay);
		}
		memcpy(arrived, arrives, graph->switch_count * size);
		if (wave < rollout->wave_count)
			land_wave(&replay, &rollout->waves[wave]);
	}
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		ck_assert_msg(!memcmp(state->tables[sw], target->tables[sw], size),
			      "%s: unfinished", name);
	ck_assert_msg(!replay.cut_off == !rollout->interrupted,
		      "%s: %u routes cut off, %u owned up to", name, replay.cut_off,
		      (unsigned)rollout->interrupted);
	ck_assert_msg(rollout->cuts_hosts || !replay.hosts_cut_off, "%s: hosts cut off", name);
	replay.waves = rollout->wave_count;
	replay.interrupted = rollout->interrupted;
	rollout_free(rollout);
	return replay;
}

static struct replay roll_over(const char *name, const struct routes *from, const struct routes *to)
{
	struct copy state =
		copy_tables(to->graph, from ? verified_forwarding(from->verified) : NULL);
	struct replay replay = roll_out(name, to, &state, from);

	copy_free(&state);
	return replay;
}

START_TEST(no_prefix_of_a_repair_has_a_loop)
{
	struct story story = story_begin(_i);

	for (int step = 0; step < STEPS; step++) {
		story_step(&story);

		struct trial trial = { *verified_forwarding(story.routes->verified) };
		struct replay replay = roll_over(story.name, story.previous, story.routes);

		ck_assert_msg(is_sound(judge(&trial)), "%s: step %d", story.name, step);
		g_debug("%s %s, %u lanes: %u writes, %u waves, %u cut off", story.name,
			story.last_change, story.routes->lanes, replay.writes, replay.waves,
			replay.hosts_cut_off);
	}
	story_end(&story);
}

static void scramble(GRand *rand, struct copy *state, unsigned one_in)
{
	const struct graph *graph = state->forwarding.graph;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (size_t lid = 0; state->tables[sw] && lid < graph_table_size(graph); lid++)
			if (!pick(rand, one_in))
				state->tables[sw][lid] =
					pick(rand, graph->switches[sw].port_count + 3) - 1;
}

/* Rubbish also points at cables that are not active yet, and has routes to LIDs that nobody has. */
START_TEST(any_tables_are_a_safe_start)
{
	struct story story = story_begin(_i);

	for (int step = 0; step < STEPS; step++)
		story_step(&story);

	struct copy state =
		copy_tables(story.routes->graph, verified_forwarding(story.previous->verified));
	struct forwarding lax = *verified_forwarding(story.routes->verified);
	struct routes target = *story.routes;

	lax.adapters_only = _i % 3 == 0;
	target.verified = verify_forwarding(&lax, NULL, NULL);
	scramble(story.rand, &state, 1U << pick(story.rand, 8));
	roll_out(story.name, &target, &state, NULL);
	verified_free(target.verified);
	copy_free(&state);
	story_end(&story);
}

START_TEST(a_cold_start_is_one_wave_of_the_targets_own_tables)
{
	const struct routes *routes = route_on(shape("ft3:8"), NULL, 1);
	struct copy state = copy_tables(routes->graph, NULL);
	struct rollout *rollout = rollout_new(routes, state.forwarding.tables, NULL);

	ck_assert_uint_eq(rollout->wave_count, 1);
	ck_assert_uint_eq(rollout->waves_before_activation, 1);
	ck_assert_uint_eq(rollout->waves[0].count, routes->graph->switch_count);
	for (uint32_t sw = 0; sw < routes->graph->switch_count; sw++)
		ck_assert_ptr_eq(rollout->waves[0].writes[sw].ports, routes->tables[sw]);
	rollout_free(rollout);

	rollout = rollout_new(routes, routes->tables, routes);
	ck_assert_uint_eq(rollout->wave_count, 0);
	rollout_free(rollout);
	copy_free(&state);
	routes_unref(routes);
}

struct cost {
	unsigned changed, written;
};

static void assert_gentle(const char *name, const struct routes *from, const struct routes *to,
			  struct cost *cost)
{
	struct replay replay = roll_over(name, from, to);

	cost->changed += changed_blocks(from, to);
	cost->written += replay.writes;
	ck_assert_msg(!replay.hosts_cut_off, "%s cut off %u routes", name, replay.hosts_cut_off);

	ck_assert_msg(replay.waves <= 8, "%s: %u waves", name, replay.waves);
}

static void drain_lose_and_restore(const struct routes *whole, struct graph_place place,
				   struct cost *cost)
{
	struct graph *graph = graph_without(whole->graph, NULL, 0);

	shape_flag_cable(graph, place, LINK_EXCLUDED);

	const struct routes *drained = route_on(graph, whole, 1);
	const struct routes *damaged = route_on(graph_without(whole->graph, &place, 1), whole, 1);

	graph = graph_without(whole->graph, NULL, 0);
	shape_flag_cable(graph, place, LINK_PENDING);

	const struct routes *restored = route_on(graph, damaged, 1);

	assert_gentle("the drain", whole, drained, cost);
	assert_gentle("the loss", whole, damaged, cost);
	assert_gentle("the return", damaged, restored, cost);
	routes_unref(drained);
	routes_unref(damaged);
	routes_unref(restored);
}

/* Also those next to the root, whose loss changes the allowed turns. */
START_TEST(any_cable_of_a_tree_comes_and_goes_without_harm_to_hosts)
{
	const struct routes *whole =
		route_on(shape(_i % 2 ? "ft3:4" : "ft2:4,3,4", .seed = _i), NULL, 1);
	struct cost cost = { 0 };

	for (uint32_t sw = 0; sw < whole->graph->switch_count; sw++)
		for (unsigned p = 1; p <= whole->graph->switches[sw].port_count; p++)
			if (graph_port(whole->graph, sw, p)->peer > (int32_t)sw)
				drain_lose_and_restore(whole, (struct graph_place){ sw, p }, &cost);
	ck_assert_uint_gt(cost.changed, 0);
	ck_assert_uint_le(cost.written, cost.changed + cost.changed / 10);
	routes_unref(whole);
}

static const struct {
	const char *shape;
	double cut_percent;
	unsigned max_lanes;
} general[] = {
	{ "torus:7,1,1,1", 0, 1 },  { "torus:5,5,1,1", 0, 1 }, { "torus:5,5,1,1", 0, 8 },
	{ "torus:5,5,1,1", 10, 1 }, { "random:18,4,1", 0, 1 }, { "random:18,4,1", 0, 8 },
};

static void assert_spares_hosts(const char *name, const struct routes *from,
				const struct routes *to)
{
	ck_assert_msg(!roll_over(name, from, to).hosts_cut_off, "%s cut hosts off", name);
}

START_TEST(planned_changes_to_a_general_graph_cut_no_hosts_off)
{
	const struct routing_options options = { .max_lanes = general[_i].max_lanes };
	const struct routes *whole = route_with(
		shape(general[_i].shape, .cut_percent = general[_i].cut_percent), &options);

	for (uint32_t sw = 0; sw < whole->graph->switch_count; sw += 3) {
		struct graph *graph = graph_without(whole->graph, NULL, 0);
		struct graph_place place = { sw, graph->switches[sw].port_count };

		while (graph_port(graph, sw, place.port)->peer == GRAPH_NONE)
			place.port--;
		shape_flag_cable(graph, place, LINK_EXCLUDED);

		const struct routes *drained = route_on(graph, whole, options.max_lanes);
		const struct routes *fresh = routes_compute(
			&(struct routing_request){ graph, &options, drained, .rebalance = true },
			NULL);

		assert_spares_hosts("the drain", whole, drained);
		assert_spares_hosts("the undrain", drained, whole);
		assert_spares_hosts("the rebalance", drained, fresh);
		routes_unref(fresh);
		routes_unref(drained);
	}
	routes_unref(whole);
}

void add_rollout_tests(TCase *tests)
{
	tcase_add_test(tests, a_cold_start_is_one_wave_of_the_targets_own_tables);
	tcase_add_loop_test(tests, planned_changes_to_a_general_graph_cut_no_hosts_off, 0,
			    G_N_ELEMENTS(general));
	add_seeded_test(tests, no_prefix_of_a_repair_has_a_loop, 30);
	add_seeded_test(tests, any_tables_are_a_safe_start, 15);
	add_seeded_test(tests, any_cable_of_a_tree_comes_and_goes_without_harm_to_hosts, 2);
}
