/* The multicast tables of a modelled fabric, as a real manager writes them. */
#include <string.h>

#include "apply/mft.h"
#include "cases.h"
#include "manager/manager.h"
#include "mcast/groups.h"
#include "sim/sim.h"

enum { BROADCAST = LID_MULTICAST_MIN };

struct bed {
	struct sim *sim;
	struct sim_manager *master;
	unsigned drop_sets; /* so many MFT Sets are lost */
	const struct graph
		*cabling; /* if given, credit loops over these cables are looked for too */
};

static struct groups *groups_of(const struct bed *bed)
{
	return bed->master->manager->groups;
}

static void assert_no_loop(struct sim *sim)
{
	for (unsigned h = 0; h < sim->hosts->len; h++)
		if (!sim_multicast(sim_host(sim, h), BROADCAST))
			ck_abort_msg("seed %u: a multicast loop", (unsigned)sim->seed);
}

/* In the unicast tables and the broadcast tree together, as the switches hold them. */
static void assert_no_credit_loop(struct sim *sim, const struct graph *cabling)
{
	struct graph *graph = graph_without(cabling, NULL, 0);
	struct copy state = copy_tables(graph, NULL);
	g_autofree struct tree_switch *tree = g_new0(struct tree_switch, graph->switch_count);

	for (unsigned i = 0; i < sim->switches->len; i++) {
		struct sim_node *node = sim->switches->pdata[i];
		int32_t sw = graph_find_switch(graph, node->spec.guid);
		const uint8_t *masks = sim_block(node->ports, ATTR_MFT, 0);

		state.tables[sw] = g_malloc(graph_table_size(graph));
		for (unsigned lid = 0; lid < graph_table_size(graph); lid++)
			state.tables[sw][lid] = sim_route(node, lid);
		tree[sw].wanted.masks[0] = masks[0] << 8 | masks[1];
		for (unsigned p = 1; p <= node->spec.port_count; p++)
			if (node->ports[p].state != PORT_ACTIVE)
				graph_port(graph, sw, p)->flags |= LINK_PENDING;
	}
	ck_assert_msg(
		!judge(&(struct trial){ state.forwarding, .pending_drops = true, .tree = tree })
			 .credit_loop,
		"seed %u: a credit loop", (unsigned)sim->seed);
	copy_free(&state);
	graph_unref(graph);
}

/* Each MAD that follows a write sees its effect. */
static bool watch(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	struct bed *bed = arg;
	unsigned attribute = wire_get(mad, MAD_ATTRIBUTE);

	if (attribute == ATTR_MFT || attribute == ATTR_PORT_INFO)
		assert_no_loop(bed->sim);
	if (bed->cabling && (attribute == ATTR_MFT || attribute == ATTR_LFT))
		assert_no_credit_loop(bed->sim, bed->cabling);
	if (attribute != ATTR_MFT || wire_get(mad, MAD_METHOD) != METHOD_SET || !bed->drop_sets)
		return true;
	bed->drop_sets--;
	return false;
}

static void bed_start(struct bed *bed, struct sim *sim)
{
	*bed = (struct bed){ sim, sim_start_with_state(sim_host(sim, 0), "") };
	sim_assert_settles(sim);
	sim->tap = watch;
	sim->arg = bed;
	sim->counts = (struct sim_counts){ 0 };
}

static uint64_t mft_sets(const struct bed *bed)
{
	return bed->sim->counts.sets_of[SIM_KIND(ATTR_MFT)];
}

static void join(const struct bed *bed, unsigned mlid, unsigned host, unsigned state)
{
	uint64_t guid = sim_host(bed->sim, host)->guid;

	groups_join(groups_of(bed),
		    &(struct member){ groups_at(groups_of(bed), mlid), guid, guid, state });
}

static void join_all(const struct bed *bed)
{
	for (unsigned h = 0; h < bed->sim->hosts->len; h++)
		join(bed, BROADCAST, h, JOIN_FULL);
	sim_run(bed->sim, 100);
}

static struct member *member_at(const struct bed *bed, unsigned mlid, unsigned host)
{
	return groups_member(groups_of(bed), groups_at(groups_of(bed), mlid),
			     sim_host(bed->sim, host)->guid);
}

static unsigned reached_from(struct sim *sim, unsigned host, unsigned mlid)
{
	unsigned copies = 0;

	ck_assert(sim_multicast(sim_host(sim, host), mlid));
	for (unsigned h = 0; h < sim->hosts->len; h++)
		copies += sim_host(sim, h)->multicasts;
	return copies;
}

static void assert_delivers(const struct bed *bed, unsigned mlid)
{
	struct sim *sim = bed->sim;

	for (unsigned from = 0; from < sim->hosts->len; from++) {
		if (!member_at(bed, mlid, from))
			continue;
		ck_assert(sim_multicast(sim_host(sim, from), mlid));
		for (unsigned to = 0; to < sim->hosts->len; to++) {
			const struct member *member = member_at(bed, mlid, to);
			bool receives = to != from && member && member->join_state & JOIN_RECEIVES;

			if (sim_host(sim, to)->multicasts != receives)
				ck_abort_msg("seed %u: h%u gets %u copies from h%u",
					     (unsigned)sim->seed, to, sim_host(sim, to)->multicasts,
					     from);
		}
	}
}

START_TEST(a_lone_join_is_written_at_once_and_alone)
{
	struct bed bed;

	bed_start(&bed, sim_from_shape("ft3:4", 1));
	join(&bed, BROADCAST, 0, JOIN_FULL);
	join(&bed, BROADCAST, 9, JOIN_SEND_ONLY);
	sim_run(bed.sim, 4);
	assert_delivers(&bed, BROADCAST);
	ck_assert_uint_eq(mft_sets(&bed), 5);

	join(&bed, BROADCAST, 1, JOIN_FULL);
	sim_run(bed.sim, 4);
	assert_delivers(&bed, BROADCAST);
	ck_assert_uint_eq(mft_sets(&bed), 6);

	groups_leave(groups_of(&bed), member_at(&bed, BROADCAST, 9), JOIN_SEND_ONLY);
	sim_run(bed.sim, 4);
	ck_assert_uint_eq(reached_from(bed.sim, 9, BROADCAST), 0);
	assert_delivers(&bed, BROADCAST);
	sim_free(bed.sim);
}

/* 4 leaves, with a block for each of two positions, and a spine. */
START_TEST(a_stream_of_joins_is_batched)
{
	struct bed bed;

	bed_start(&bed, sim_from_shape("ft2:4,2,20", 1));
	bed.sim->tap = NULL;
	for (unsigned h = 0; h < 80; h++) {
		join(&bed, BROADCAST, h * 21 % 80, JOIN_FULL);
		sim_run(bed.sim, 1);
	}
	ck_assert_uint_gt(mft_sets(&bed), 0);
	sim_run(bed.sim, 10);
	assert_delivers(&bed, BROADCAST);
	ck_assert_uint_le(mft_sets(&bed), 2 * (4 * 2 + 1));
	sim_free(bed.sim);
}

/* Some of these only change a bit of one switch, and others move cables, also in mid-round. */
START_TEST(random_joins_and_leaves_leave_the_right_tree)
{
	struct bed bed;

	bed_start(&bed, sim_from_shape("ft2:3,16,3", _i));
	for (unsigned step = 1; step <= 200; step++) {
		unsigned host = sim_random(bed.sim, 9);
		struct member *member = member_at(&bed, BROADCAST, host);

		if (member && sim_random(bed.sim, 4))
			groups_leave(groups_of(&bed), member,
				     member->join_state & (step % 3 ? 0xf : JOIN_FULL));
		else
			join(&bed, BROADCAST, host,
			     sim_random(bed.sim, 4) ? JOIN_FULL : JOIN_SEND_ONLY);
		sim_run_us(bed.sim, 1990 + sim_random(bed.sim, 100));
		if (step % 2)
			continue;
		sim_run(bed.sim, 10);
		assert_delivers(&bed, BROADCAST);
	}
	sim_free(bed.sim);
}

static const struct routes *routes_of(const struct bed *bed)
{
	return bed->master->manager->sm.routes;
}

/* The broadcast tree that the switches hold, and its members, as multicast_plan() takes them. */
static struct tree_switch *read_tree(const struct bed *bed)
{
	const struct graph *graph = routes_of(bed)->graph;
	struct tree_switch *tree = g_new0(struct tree_switch, graph->switch_count);

	for (unsigned i = 0; i < bed->sim->switches->len; i++) {
		struct sim_node *node = bed->sim->switches->pdata[i];
		const uint8_t *masks = sim_block(node->ports, ATTR_MFT, 0);

		tree[graph_find_switch(graph, node->spec.guid)].held.masks[0] =
			masks[0] << 8 | masks[1];
	}
	for (unsigned h = 0; h < bed->sim->hosts->len; h++) {
		const struct member *member = member_at(bed, BROADCAST, h);
		const struct sim_port *port = sim_host(bed->sim, h)->peer;
		struct tree_switch *part = &tree[graph_find_switch(graph, port->node->spec.guid)];

		part->has_member |= !!member;
		if (member && member->join_state & JOIN_RECEIVES)
			port_set_add(&part->wanted, port - port->node->ports);
	}
	return tree;
}

START_TEST(a_patched_tree_equals_the_full_plan)
{
	static const char *const shapes[] = { "ft3:6", "ft2:8,4,2", "torus:4,4,1,1",
					      "random:16,3,1" };
	struct bed bed;

	bed_start(&bed, sim_from_shape(shapes[_i % G_N_ELEMENTS(shapes)], _i));
	for (unsigned step = 0; step < 60; step++) {
		unsigned host = sim_random(bed.sim, bed.sim->hosts->len);
		struct member *member = member_at(&bed, BROADCAST, host);

		if (member && sim_random(bed.sim, 4))
			groups_leave(groups_of(&bed), member, member->join_state);
		else
			join(&bed, BROADCAST, host,
			     sim_random(bed.sim, 3) ? JOIN_FULL : JOIN_SEND_ONLY);

		g_autofree struct tree_switch *planned = read_tree(&bed);

		multicast_plan(verified_forwarding(routes_of(&bed)->verified), BROADCAST, planned);
		sim_run(bed.sim, 10);

		g_autofree struct tree_switch *written = read_tree(&bed);

		for (unsigned sw = 0; sw < bed.sim->switches->len; sw++)
			ck_assert_uint_eq(written[sw].held.masks[0], planned[sw].wanted.masks[0]);
	}
	assert_delivers(&bed, BROADCAST);
	sim_free(bed.sim);
}

static unsigned create_group(const struct bed *bed, unsigned host)
{
	struct group like = { groups_at(groups_of(bed), BROADCAST)->terms };

	groups_choose_mgid(groups_of(bed), 2, like.terms.mgid);

	unsigned mlid = groups_create(groups_of(bed), &like)->mlid;

	join(bed, mlid, host, JOIN_FULL);
	return mlid;
}

START_TEST(the_top_covers_every_group_and_rubbish_is_cleared)
{
	struct sim *sim = sim_from_shape("ft2:3,2,2", _i);
	unsigned mlid = 0;
	struct bed bed;

	sim->conditions.dirty_tables = true;
	bed_start(&bed, sim);
	for (unsigned i = 0; i < 70; i++) {
		mlid = create_group(&bed, i % 6);
		join(&bed, mlid, (i + 3) % 6, JOIN_FULL);
		sim_run(sim, 5);
		assert_delivers(&bed, mlid);
	}
	ck_assert_uint_ge(sim_node(sim, "s4")->multicast_top, mlid);
	ck_assert_uint_eq(reached_from(sim, 0, mlid + 1), 0);
	ck_assert_uint_eq(sim->counts.sets_of[SIM_KIND(ATTR_SWITCH_INFO)], 2 * sim->switches->len);
	sim_assert_settles(sim);
	sim_free(sim);
}

START_TEST(lost_writes_are_tried_again)
{
	struct bed bed;

	bed_start(&bed, sim_from_shape("ft2:2,2,2", 1));
	bed.drop_sets = 30;
	join_all(&bed);
	sim_run(bed.sim, 30000);
	sim_assert_settles(bed.sim);
	ck_assert_uint_eq(bed.drop_sets, 0);
	join_all(&bed);
	assert_delivers(&bed, BROADCAST);

	bed.drop_sets = 10; /* now for a change of one bit */
	groups_leave(groups_of(&bed), member_at(&bed, BROADCAST, 1), JOIN_FULL);
	sim_run(bed.sim, 30000);
	ck_assert_uint_eq(bed.drop_sets, 0);
	assert_delivers(&bed, BROADCAST);
	sim_free(bed.sim);
}

START_TEST(a_restart_writes_nothing)
{
	struct bed bed;
	uint8_t data[SMP_DATA_SIZE];

	bed_start(&bed, sim_from_shape("ft3:4", _i));
	for (unsigned h = 0; h < 16; h++) {
		join(&bed, BROADCAST, (h * 7 + _i) % 16, JOIN_FULL);
		sim_run(bed.sim, 100);
	}
	sim_assert_settles(bed.sim);
	bed.sim->counts = (struct sim_counts){ 0 };
	sim_restart(bed.master);
	sim_assert_settles(bed.sim);
	ck_assert_uint_eq(mft_sets(&bed), 0);
	ck_assert_uint_eq(reached_from(bed.sim, 3, BROADCAST), 15);

	struct sim_node *leaf = sim_node(bed.sim, "s1");

	ck_assert(mft_block(fabric_node(bed.master->manager->sm.fabric, leaf->spec.guid), 0, 0,
			    data));
	ck_assert_mem_eq(data, sim_block(leaf->ports, ATTR_MFT, 0), SMP_DATA_SIZE);
	sim_free(bed.sim);
}

START_TEST(inherited_trees_last_until_hosts_had_time_to_join_again)
{
	struct bed bed;

	bed_start(&bed, sim_from_shape("ft3:4", 1));
	join_all(&bed);
	sim_kill(bed.master);
	bed.master = sim_start(sim_host(bed.sim, 5), "");
	sim_assert_settles(bed.sim);
	ck_assert_uint_eq(groups_member_count(groups_of(&bed)), 0);
	join(&bed, BROADCAST, 2, JOIN_FULL);
	join(&bed, BROADCAST, 12, JOIN_FULL);
	sim_run(bed.sim, 1000);
	ck_assert_uint_eq(reached_from(bed.sim, 3, BROADCAST), 15);
	sim_run(bed.sim, 60000);
	assert_delivers(&bed, BROADCAST);
	sim_free(bed.sim);
}

static struct sim_port *random_trunk(struct sim *sim)
{
	for (;;) {
		struct sim_node *node = sim->switches->pdata[sim_random(sim, sim->switches->len)];
		struct sim_port *port = &node->ports[1 + sim_random(sim, node->spec.port_count)];

		if (port->peer && port->peer->node->spec.type == NODE_SWITCH)
			return port;
	}
}

static void swap_two_cables(struct sim *sim)
{
	struct sim_port *a = random_trunk(sim), *b = random_trunk(sim);
	struct sim_port *far_a = a->peer, *far_b = b->peer;

	if (a->node == far_b->node || b->node == far_a->node || a == b)
		return;
	sim_unplug(a);
	sim_unplug(b);
	sim_plug(a, far_b);
	sim_plug(b, far_a);
}

START_TEST(trees_follow_faults_and_never_loop)
{
	static const char *const shapes[] = { "ft2:4,4,2", "torus:3,3,1,1", "dfp:3,3,1" };
	struct bed bed;

	bed_start(&bed, sim_from_shape(shapes[_i % G_N_ELEMENTS(shapes)], _i));
	for (unsigned step = 0; step < 6; step++) {
		struct sim_port *port = random_trunk(bed.sim);

		for (unsigned h = 0; h < bed.sim->hosts->len; h++)
			if (!member_at(&bed, BROADCAST, h))
				join(&bed, BROADCAST, h,
				     sim_random(bed.sim, 3) ? JOIN_FULL : JOIN_SEND_ONLY);
		sim_run(bed.sim, sim_random(bed.sim, 5));
		if (step % 3 == 0) {
			sim_unplug(port);
			sim_assert_settles(bed.sim);
			assert_delivers(&bed, BROADCAST);
			sim_replug(port);
		} else if (step % 3 == 1) {
			swap_two_cables(bed.sim);
		} else {
			sim_reboot(port->node);
		}
		sim_assert_settles(bed.sim);
		assert_delivers(&bed, BROADCAST);
	}
	sim_free(bed.sim);
}

/* Those next to the root change the allowed turns. In half the runs, the first cuts are lost. */
START_TEST(an_old_tree_makes_no_credit_loop_with_new_routes)
{
	struct bed bed;

	bed_start(&bed, sim_from_shape(_i % 2 ? "ft2:4,3,1" : "mesh:3,3,1,1", _i));
	join_all(&bed);
	bed.cabling = graph_ref(bed.master->manager->sm.routes->graph);
	for (unsigned step = 0; step < 12; step++) {
		struct sim_port *port = random_trunk(bed.sim);

		bed.drop_sets = _i / 2 % 2 ? 16 : 0;
		sim_unplug(port);
		sim_assert_settles(bed.sim);
		bed.drop_sets = _i / 2 % 2 ? 16 : 0;
		sim_replug(port);
		sim_assert_settles(bed.sim);
	}
	bed.drop_sets = 0;
	sim_run(bed.sim, 70000);
	join_all(&bed);
	assert_delivers(&bed, BROADCAST);
	graph_unref(g_steal_pointer(&bed.cabling));
	sim_free(bed.sim);
}

/* The successor has no store and other routing, so its turns have nothing to do with the tree's. */
START_TEST(an_inherited_tree_makes_no_credit_loop_with_the_first_routes)
{
	static const char *const shapes[] = { "torus:5,5,1,1", "random:12,3,1", "torus:3,3,1,1" };
	struct sim *sim = sim_from_shape(shapes[_i % G_N_ELEMENTS(shapes)], _i);
	struct bed bed = { sim, sim_start(sim_host(sim, 0), _i % 2 ? "max_lanes: 8" : "") };

	sim_assert_settles(sim);
	join_all(&bed);
	sim_kill(bed.master);
	sim_unplug(&sim_host(sim, sim_random(sim, sim->hosts->len))->peer->node->ports[2]);
	bed.master = sim_start(sim_host(sim, 1), "");
	sim_assert_settles(sim);
	join_all(&bed);
	assert_delivers(&bed, BROADCAST);
	sim_free(sim);
}

void add_mft_tests(TCase *tests)
{
	tcase_add_test(tests, a_lone_join_is_written_at_once_and_alone);
	tcase_add_test(tests, a_stream_of_joins_is_batched);
	tcase_add_test(tests, lost_writes_are_tried_again);
	tcase_add_test(tests, inherited_trees_last_until_hosts_had_time_to_join_again);
	add_seeded_test(tests, the_top_covers_every_group_and_rubbish_is_cleared, 1);
	add_seeded_test(tests, random_joins_and_leaves_leave_the_right_tree, 2);
	add_seeded_test(tests, a_patched_tree_equals_the_full_plan, 8);
	add_seeded_test(tests, a_restart_writes_nothing, 2);
	add_seeded_test(tests, an_old_tree_makes_no_credit_loop_with_new_routes, 8);
	add_seeded_test(tests, an_inherited_tree_makes_no_credit_loop_with_the_first_routes, 12);
	add_seeded_test(tests, trees_follow_faults_and_never_loop, 9);
}
