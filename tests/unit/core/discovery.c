/* Every kind of node and cable comes up, and what cannot is named and left out. */
#include "core_test.h"

static struct sim_node *add_switch(struct sim *sim, const char *name, unsigned ports)
{
	return sim_add(sim, name, .type = NODE_SWITCH, .port_count = ports);
}

START_TEST(shapes_come_up_with_one_line)
{
	static const char *const shapes[] = { "pair",	   "star:5",	    "ft3:4",
					      "dfp:3,2,2", "torus:5,1,1,1", "random:12,4,1" };
	struct sim *sim = sim_from_shape(shapes[_i], _i + 1);

	sim->conditions.dirty_tables = true;

	struct sim_manager *master = bring_up(sim, "");

	ck_assert(status_of(master)->up);
	ck_assert_uint_eq(sim_events(master, "subnet_up"), 1);
	ck_assert_uint_eq(sim_events(master, "subnet_incomplete") +
				  sim_events(master, "lid_moved") + sim_events(master, "link_up") +
				  sim_events(master, "timeout"),
			  0);
	ck_assert_uint_eq(sim->refusals, 0);
	ck_assert_uint_le(master->counts.most_in_flight, 64 + 1);

	uint64_t writes = sim->counts.writes, said = sim_events(master, NULL);

	sweeper_read_all(master->manager->sweeper);
	sim_run(sim, 400000);
	ck_assert_uint_eq(sim->counts.writes, writes);
	ck_assert_uint_eq(sim_events(master, NULL), said);
	sim_free(sim);
}

START_TEST(odd_nodes_and_cables_come_up)
{
	struct sim *sim = sim_new(1);
	struct sim_node *big = add_switch(sim, "big", 254), *other = add_switch(sim, "other", 8);
	struct sim_node *dual = sim_add(sim, "dual", .port_count = 3);
	struct sim_node *router = sim_add(sim, "router", .type = NODE_ROUTER, .port_count = 2);
	struct sim_node *old =
		sim_add(sim, "old", .mode = { 4, SPEED_DDR }, .mtu = MTU_1024, .vl_code = 2,
			.capabilities_off = CAP_EXTENDED_SPEEDS | CAP_MASK2);

	sim_plug(&dual->ports[2], &big->ports[254]);
	sim_plug(&dual->ports[3], &other->ports[1]);
	sim_plug(&big->ports[200], &other->ports[2]);
	sim_plug(&big->ports[7], &big->ports[9]);
	sim_plug(&router->ports[1], &big->ports[1]);
	sim_plug(&router->ports[2], &other->ports[3]);
	sim_plug(&old->ports[1], &other->ports[4]);

	struct sim_manager *master = sim_start(&dual->ports[2], "");

	sim_assert_settles(sim);
	ck_assert(status_of(master)->up);
	ck_assert_uint_ne(dual->ports[2].lid, dual->ports[3].lid);
	ck_assert_ptr_eq(sim_trace(&dual->ports[3], router->ports[1].lid), &router->ports[1]);
	ck_assert_uint_eq(big->ports[7].state, PORT_ACTIVE);
	ck_assert_uint_eq(link_mtu(seen(master, &old->ports[1])), MTU_1024);
	sim_free(sim);
}

START_TEST(runs_on_a_switch)
{
	struct sim *sim = sim_new(2);
	struct sim_node *home = sim_add(sim, "home", .type = NODE_SWITCH, .enhanced_port0 = _i);
	struct sim_node *far = sim_add(sim, "far", .type = NODE_SWITCH, .enhanced_port0 = !_i);
	struct sim_port *a = sim_add_host(&home->ports[1], "a");

	sim_plug(&home->ports[2], &far->ports[2]);
	sim_start(&home->ports[0], "");
	sim_assert_settles(sim);

	struct sim_port *b = sim_add_host(&far->ports[1], "b");

	sim_unplug(a);
	sim_replug(a);
	sim_assert_settles_in(sim, 3000);
	ck_assert_uint_eq(b->sm_lid, home->ports[0].lid);
	ck_assert_ptr_eq(sim_trace(a, b->lid), b);
	sim_free(sim);
}

START_TEST(every_speed_is_read)
{
	struct link_mode mode = { _i == SPEED_HDR ? 2 : 4, _i };
	struct sim *sim = sim_new(3);
	struct sim_node *a = sim_add(sim, "a", .mode = mode), *b = sim_add(sim, "b", .mode = mode);

	sim_plug(&a->ports[1], &b->ports[1]);

	struct sim_manager *master = bring_up(sim, "");
	struct link_mode read = port_mode(seen(master, &b->ports[1]));

	ck_assert_uint_eq(read.speed, mode.speed);
	ck_assert_uint_eq(read.width, mode.width);
	ck_assert_uint_eq(sim_events(master, "link_degraded"), 0);
	sim_free(sim);
}

START_TEST(a_silent_node_is_named_and_waited_for)
{
	struct sim *sim = sim_from_shape("ft2:2,2,3", 4);

	sim_node(sim, "h4")->silent = true;

	struct sim_manager *master = bring_up(sim, "");

	ck_assert_uint_eq(sim_host(sim, 5)->state, PORT_ACTIVE);
	ck_assert(!status_of(master)->up);
	assert_contains(status_of(master)->missing, "behind s1 port 2 does not answer");
	sim_run(sim, 60000);
	ck_assert_uint_eq(sim_events(master, "node_blocked"), 1);
	ck_assert_uint_eq(sim_events(master, "subnet_up"), 0);

	sim_node(sim, "h4")->silent = false;
	sim_assert_settles_in(sim, 5000);
	ck_assert_uint_eq(sim_events(master, "subnet_up"), 1);
	sim_free(sim);
}

START_TEST(a_silent_newcomer_does_not_delay_a_repair)
{
	struct sim *sim = sim_from_shape("ft2:2,2,3", 5);
	struct sim_manager *master = bring_up(sim, "");
	struct sim_port *from = sim_host(sim, 0), *to = sim_host(sim, 4);
	struct sim_node *leaf = sim_node(sim, "s0");

	sim_node(sim, "h5")->silent = true;
	sim_reboot(sim_node(sim, "h5"));
	sim_run(sim, 10);
	sim_unplug(&leaf->ports[sim_route(leaf, to->lid)]);
	ck_assert(sim_wait(sim, 200, sim_trace(from, to->lid) == to));
	ck_assert(sim_wait(sim, 3000, sim_events(master, "node_blocked")));
	sim_free(sim);
}

START_TEST(a_twin_host_is_named_and_left_out)
{
	struct sim *sim = sim_new(6);
	struct sim_node *sw = add_switch(sim, "leaf", 8);
	struct sim_port *other = sim_add_host(&sw->ports[2], "other");
	struct sim_port *first = sim_add_host(&sw->ports[3], "first");
	struct sim_node *twin = sim_add(sim, "twin", .guid = first->node->spec.guid);
	struct sim_manager *master = sim_start(other, "");

	if (_i)
		sim_assert_settles(sim);
	sim_plug(&twin->ports[1], &sw->ports[4]);
	sim_run(sim, 60000);
	ck_assert_uint_eq(sim_events(master, "node_blocked"), 1);
	assert_contains(sim_last_event(master, "node_blocked"), "leaf port 4 has a duplicate GUID");
	ck_assert_uint_eq(first->state, PORT_ACTIVE);
	ck_assert_uint_eq(twin->ports[1].state, PORT_INIT);
	ck_assert(!status_of(master)->up);

	sim_unplug(first);
	ck_assert(sim_wait(sim, 15000, twin->ports[1].state == PORT_ACTIVE));
	ck_assert(sim_wait(sim, 1000, status_of(master)->up));
	sim_free(sim);
}

/* The twins may enter the spines by the same ports of theirs or by others. */
START_TEST(a_twin_switch_is_not_mixed_up_with_the_first)
{
	struct sim *sim = sim_new(7 + _i);
	struct sim_node *home = add_switch(sim, "home", 8), *leaf = add_switch(sim, "leaf", 8);
	struct sim_node *twin =
		sim_add(sim, "twin", .type = NODE_SWITCH, .port_count = 8, .guid = leaf->spec.guid);
	struct sim_port *own = sim_add_host(&home->ports[1], "own");
	struct sim_port *hosts[] = { sim_add_host(&leaf->ports[1], "a"),
				     sim_add_host(&twin->ports[2], "b") };

	for (unsigned i = 0; i < 2; i++) {
		struct sim_node *spine = add_switch(sim, i ? "spine1" : "spine0", 8);

		sim_plug(&spine->ports[1], &home->ports[5 + i]);
		sim_plug(&spine->ports[2 + i], &leaf->ports[5 + i]);
		sim_plug(&spine->ports[3 - i], &twin->ports[_i % 3 * 2 + 3 + i]);
	}

	struct sim_manager *master = sim_start(own, "");

	sim_run(sim, 30000);
	assert_contains(sim_last_event(master, "node_blocked"), "duplicate GUID");
	ck_assert_uint_eq((hosts[0]->state == PORT_ACTIVE) + (hosts[1]->state == PORT_ACTIVE), 1);

	struct sim_port *winner = hosts[hosts[1]->state == PORT_ACTIVE];

	ck_assert_ptr_eq(sim_trace(own, winner->lid), winner);
	ck_assert_ptr_eq(sim_trace(winner, own->lid), own);
	sim_free(sim);
}

START_TEST(twins_back_to_back_are_not_a_loopback)
{
	struct sim *sim = sim_new(8);
	struct sim_node *a = sim_add(sim, "a"), *b = sim_add(sim, "b", .guid = a->spec.guid);

	sim_plug(&a->ports[1], &b->ports[1]);

	struct sim_manager *master = sim_start(&a->ports[1], "");

	sim_run(sim, 5000);
	assert_contains(status_of(master)->missing, "duplicate GUID");
	sim_free(sim);
}

START_TEST(what_lies_past_63_hops_is_named)
{
	struct sim *sim = sim_from_shape("mesh:65,1,1,1", 9);
	struct sim_manager *master = sim_start(sim_host(sim, 0), "");

	sim_run(sim, 15000);
	ck_assert_uint_eq(sim_host(sim, 61)->state, PORT_ACTIVE);
	ck_assert_uint_eq(sim_host(sim, 62)->state, PORT_INIT);
	assert_contains(status_of(master)->missing, "63 hops");
	sim_free(sim);
}

START_TEST(a_port_that_is_down_is_waited_for)
{
	struct sim *sim = sim_from_shape(_i ? "pair" : "star:3", 10);

	sim_unplug(sim_host(sim, 0));

	struct sim_manager *master = sim_start(sim_host(sim, 0), "");

	for (unsigned time = 1; time <= 2; time++) {
		sim_run(sim, 60000);
		ck_assert_uint_eq(sim_events(master, "own_link_down"), time);
		ck_assert(!status_of(master)->up);
		sim_replug(sim_host(sim, 0));
		sim_assert_settles_in(sim, 5000);
		ck_assert_uint_eq(sim_events(master, "own_link_up"), time);
		ck_assert_uint_eq(sim_events(master, "subnet_up"), time);
		sim_unplug(sim_host(sim, 0));
	}
	sim_free(sim);
}

static bool drop_table_writes(void *node, struct sim_port *from, struct sim_port *to,
			      const uint8_t *mad)
{
	return to->node != node || wire_get(mad, MAD_METHOD) != METHOD_SET ||
	       wire_get(mad, MAD_ATTRIBUTE) != ATTR_LFT;
}

START_TEST(a_switch_that_takes_no_table_is_routed_around)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", 11);

	sim->tap = drop_table_writes;
	sim->arg = sim_node(sim, "s2");

	struct sim_manager *master = sim_start(sim_host(sim, 0), "");

	ck_assert(sim_wait(sim, 20000, sim_host(sim, 3)->state == PORT_ACTIVE));
	sim_run(sim, 1000);
	for (unsigned i = 2; i < 4; i++)
		ck_assert_ptr_eq(sim_trace(sim_host(sim, 0), sim_host(sim, i)->lid),
				 sim_host(sim, i));
	assert_contains(status_of(master)->missing, "does not accept its settings");
	sim->tap = NULL;
	sim_assert_settles(sim);
	sim_free(sim);
}

void add_discovery_tests(TCase *tests)
{
	tcase_add_loop_test(tests, shapes_come_up_with_one_line, 0, 6);
	tcase_add_test(tests, odd_nodes_and_cables_come_up);
	tcase_add_loop_test(tests, runs_on_a_switch, 0, 2);
	tcase_add_loop_test(tests, every_speed_is_read, SPEED_SDR, SPEED_COUNT);
	tcase_add_test(tests, a_silent_node_is_named_and_waited_for);
	tcase_add_test(tests, a_silent_newcomer_does_not_delay_a_repair);
	tcase_add_loop_test(tests, a_twin_host_is_named_and_left_out, 0, 2);
	tcase_add_loop_test(tests, a_twin_switch_is_not_mixed_up_with_the_first, 0, 12);
	tcase_add_test(tests, twins_back_to_back_are_not_a_loopback);
	tcase_add_test(tests, what_lies_past_63_hops_is_named);
	tcase_add_loop_test(tests, a_port_that_is_down_is_waited_for, 0, 2);
	tcase_add_test(tests, a_switch_that_takes_no_table_is_routed_around);
}
