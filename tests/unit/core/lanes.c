/* Where routes need lanes, the switches must map them, and requests to the SA keep to theirs. */
#include "core_test.h"

/* Returns how many hosts use an SL other than 0. */
static unsigned assert_hosts_ask_on_their_lane(struct sim *sim)
{
	const struct sim_manager *master = sim_master(sim);
	const struct routes *routes = master->manager->sm.routes;
	unsigned others = 0;

	for (unsigned i = 0; i < sim->hosts->len; i++) {
		const struct sim_port *host = sim_host(sim, i);
		struct route_path path;

		ck_assert(routes_path(routes, host->lid, master->port->lid, &path));
		ck_assert_uint_eq(host->cached.sm_sl, path.lane);
		ck_assert_uint_eq(host->reregistrations, 1);
		others += path.lane != 0;
	}
	return others;
}

START_TEST(the_sm_sl_follows_the_master_round_a_torus)
{
	struct sim *sim = sim_from_shape("torus:5,5,1,1", _i + 1);
	struct sim_manager *first = sim_start_with_state(sim_host(sim, 0), "priority: 5");

	sim_assert_settles(sim);

	unsigned others = assert_hosts_ask_on_their_lane(sim);

	sim->counts = (struct sim_counts){ 0 };
	sim_restart(first);
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim->counts.sets_of[ATTR_PKEY_TABLE], 0);
	assert_hosts_ask_on_their_lane(sim);

	sim_start(sim_host(sim, 13), "");
	sim_run(sim, 5000);
	sim_kill(first);
	sim_assert_settles(sim);
	ck_assert_uint_gt(others + assert_hosts_ask_on_their_lane(sim), 0);

	sim_reconfigure(sim_master(sim), "max_lanes: 1");
	sim_assert_settles(sim);
	ck_assert_uint_eq(assert_hosts_ask_on_their_lane(sim), 0);
	sim_free(sim);
}

START_TEST(new_lanes_are_mapped_on_every_cable)
{
	struct sim *sim = sim_from_shape("torus:5,5,1,1", 1);
	g_autoptr(GPtrArray) tables = g_ptr_array_new();

	/* From the host on port 1 to each neighbour, all SLs start out on VL 0. */
	for (guint i = 0; i < sim->switches->len; i++) {
		struct sim_node *node = sim->switches->pdata[i];

		for (unsigned out = 2; out <= 5; out++)
			g_ptr_array_add(tables, memset(sim_block(&node->ports[out], ATTR_SL2VL, 1),
						       0, SMP_DATA_SIZE));
	}

	struct sim_manager *master = bring_up(sim, "max_lanes: 1");
	const struct sm *sm = &master->manager->sm;

	sim_reconfigure(master, "");
	sim_assert_settles(sim);
	ck_assert_uint_eq(sm->routes->lanes, 1);
	sweep_rebalance(master->manager->sweep, REBALANCE_LANES);
	ck_assert(sim_wait(sim, 5000, sm->routes->lanes > 1));
	for (guint i = 0; i < tables->len; i++)
		for (unsigned sl = 0; sl < sm->routes->lanes; sl++)
			ck_assert_uint_eq(wire_get(tables->pdata[i], WIRE_BITS(0, 4 * sl, 4)), sl);
	sim_run(sim, 5000);
	ck_assert_uint_gt(assert_hosts_ask_on_their_lane(sim), 0);
	sim_free(sim);
}

static struct {
	typeof(((struct transport *)NULL)->send) send;
	unsigned sls; /* a bit for each that a replication MAD had */
} spy;

static int note_sl(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		   size_t length, unsigned timeout_ms, unsigned retries)
{
	if (wire_get(mad, MAD_CLASS) == CLASS_REPLICATION)
		spy.sls |= 1U << to->sl;
	return spy.send(transport, to, mad, length, timeout_ms, retries);
}

START_TEST(replication_keeps_to_its_lane)
{
	struct sim *sim = sim_from_shape("torus:5,5,1,1", 1);
	struct sim_manager *master = sim_start(sim_host(sim, 4), "priority: 5");
	struct sim_port *host = NULL;
	struct route_path path = { 0 };

	sim_assert_settles(sim);
	for (unsigned i = 0; !path.lane; i++) {
		host = sim_host(sim, i);
		ck_assert(routes_path(master->manager->sm.routes, master->port->lid, host->lid,
				      &path));
	}
	spy.send = master->transport->send;
	master->transport->send = note_sl;
	sim_start(host, "");
	sim_run(sim, 5000);
	ck_assert_uint_eq(spy.sls, 1U << path.lane);
	sim_free(sim);
}

START_TEST(a_restart_puts_a_new_sm_sl_in_force)
{
	struct sim *sim = sim_from_shape("star:3", 1);

	sim_kill(bring_up(sim, _i ? "sm_sl: 3" : ""));
	bring_up(sim, _i ? "" : "sm_sl: 3");
	ck_assert_uint_eq(sim_host(sim, 2)->cached.sm_sl, _i ? 0 : 3);
	sim_free(sim);
}

void add_lane_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_sm_sl_follows_the_master_round_a_torus, 0, 2);
	tcase_add_test(tests, new_lanes_are_mapped_on_every_cable);
	tcase_add_test(tests, replication_keeps_to_its_lane);
	tcase_add_loop_test(tests, a_restart_puts_a_new_sm_sl_in_force, 0, 2);
}
