/* Where routes need lanes, the switches must map them, and requests to the SA keep to theirs. */
#include "config/codec.h"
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

/* Some switches of a torus reach all others on lane 0. Returns a host of another. */
static struct sim_port *host_on_lanes(struct sim *sim)
{
	const struct routes *routes = sim_master(sim)->manager->sm.routes;
	struct route_path path;

	for (unsigned i = 1;; i++)
		for (unsigned other = 0; other < sim->hosts->len; other++)
			if (routes_path(routes, sim_host(sim, i)->lid, sim_host(sim, other)->lid,
					&path) &&
			    path.lane)
				return sim_host(sim, i);
}

START_TEST(the_sm_sl_follows_the_master_round_a_torus)
{
	struct sim *sim = sim_from_shape("torus:5,5,1,1", _i + 1);
	struct sim_manager *first =
		sim_start_with_state(sim_host(sim, 0), "priority: 5\nmax_lanes: 8");

	sim_assert_settles(sim);

	unsigned others = assert_hosts_ask_on_their_lane(sim);

	sim->counts = (struct sim_counts){ 0 };
	sim_restart(first);
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim->counts.sets_of[ATTR_PKEY_TABLE], 0);
	assert_hosts_ask_on_their_lane(sim);

	sim_start(host_on_lanes(sim), "max_lanes: 8");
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

	sim_reconfigure(master, "max_lanes: 8");
	sim_assert_settles(sim);
	ck_assert_uint_eq(sm->routes->lanes, 1);
	sim_end_connections(sim);
	sweeper_rebalance(master->manager->sweeper, REBALANCE_LANES);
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
	struct sim_manager *master = sim_start(sim_host(sim, 3), "priority: 5\nmax_lanes: 8");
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
	sim_start(host, "max_lanes: 8");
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

/* Records the master's policy as 0.2.0 would, with nothing to say that its lanes were asked for. */
static void record_lanes_as_default(struct sim_manager *master)
{
	static const char key[] = "lanes_asked";
	struct sm *sm = &master->manager->sm;
	size_t size;
	g_autofree char *bytes = g_bytes_unref_to_data(policy_encode(sm->policy), &size);
	char *found = memmem(bytes, size, key, sizeof(key));

	ck_assert(found);
	*found = '_';
	ledger_put(sm->ledger, LEDGER_POLICY, "", 1, bytes, size);
}

static const struct {
	const char *shape, *successor;
	bool takeover, was_default, keeps_lanes;
} upgrades[] = {
	{ "torus:6,6,1,1", "", false, true, false },
	{ "random:24,4,1", "", false, true, false },
	{ "torus:6,6,1,1", "", true, true, false },
	{ "random:24,4,1", "", true, true, false },
	{ "torus:6,1,1,1", "max_lanes: 8", true, true, true },
	{ "torus:6,1,1,1", "", true, false, true },
};

/* After every write, the model looks for a credit loop on the SLs that the hosts hold. */
START_TEST(lanes_outlast_their_master_only_if_asked_for)
{
	struct sim *sim = sim_from_shape(upgrades[_i].shape, 1);
	struct sim_manager *old =
		sim_start_with_state(sim_host(sim, 0), "priority: 5\nmax_lanes: 8");

	sim_assert_settles(sim);

	unsigned lanes = old->manager->sm.routes->lanes;

	ck_assert_uint_gt(lanes, 1);
	if (upgrades[_i].was_default)
		record_lanes_as_default(old);
	if (upgrades[_i].takeover) {
		struct sim_manager *standby = sim_start(sim_host(sim, 3), upgrades[_i].successor);

		sim_run(sim, 15000);
		/* Its SA answers from these routes until it has written others. */
		ck_assert_uint_eq(standby->manager->sm.routes->lanes, lanes);
		ck_assert_uint_eq(sim_events(standby, "config_differs"), !upgrades[_i].was_default);
		sim_kill(old);
	} else {
		sim_run(sim, 5000);
		sim_kill(old);
		sim_reconfigure(old, upgrades[_i].successor);
		sim_restart(old);
	}
	sim_assert_settles(sim);

	const struct sm *sm = &sim_master(sim)->manager->sm;

	ck_assert_uint_eq(sm->routes->lanes, upgrades[_i].keeps_lanes ? lanes : 1);
	ck_assert_uint_eq(sm->policy->routing.max_lanes, upgrades[_i].keeps_lanes ? 8 : 1);
	sim_free(sim);
}

static const struct {
	const char *yaml;
	bool lanes;
} requests[] = {
	{ "", false },
	{ "routing_engine: minhop", false },
	{ "routing_engine: dor", false },
	{ "routing_engine: nue", false },
	{ "routing_engine: dfsssp\nmax_lanes: 1", false },
	{ "routing_engine: dfsssp\nqos: {rules: [{sl: 2}]}", false },
	{ "routing_engine: dfsssp", true },
	{ "routing_engine: ftree,lash", true },
	{ "routing_engine: torus-2QoS", true },
	{ "routing_engine: torus-2QoS\nqos: {rules: [{sl: 8}]}", true },
	{ "max_lanes: 2", true },
};

START_TEST(lanes_are_used_only_when_asked_for)
{
	struct sim *sim = sim_from_shape("torus:6,1,1,1", 1);

	ck_assert_int_eq(bring_up(sim, requests[_i].yaml)->manager->sm.routes->lanes > 1,
			 requests[_i].lanes);
	sim_free(sim);
}

void add_lane_tests(TCase *tests)
{
	tcase_add_loop_test(tests, lanes_are_used_only_when_asked_for, 0, G_N_ELEMENTS(requests));
	tcase_add_loop_test(tests, lanes_outlast_their_master_only_if_asked_for, 0,
			    G_N_ELEMENTS(upgrades));
	tcase_add_loop_test(tests, the_sm_sl_follows_the_master_round_a_torus, 0, 2);
	tcase_add_test(tests, new_lanes_are_mapped_on_every_cable);
	tcase_add_test(tests, replication_keeps_to_its_lane);
	tcase_add_loop_test(tests, a_restart_puts_a_new_sm_sl_in_force, 0, 2);
}
