/*
 * Seeded runs on fabrics whose devices take up to the full timeout over each SMP, and lose none.
 * Whatever cable or node then fails, the links and routes that still work must be left alone.
 *
 * SIM_SEEDS=17 replays one run, and SIM_SEEDS=1-1000 runs many; add SIM_LOG=1 to watch.
 */
#include "manager/manager.h"
#include "sim/sim.h"
#include "support/suite.h"

enum { QUICK_SEEDS = 24, FAULTS = 5, TIMEOUT_US = 200000, SETTLE_MS = 900000 };

static struct sim *sim;
static struct sim_manager *manager;
static bool is_tree;
static GPtrArray *unharmed; /* hosts that kept an Active way to the manager's switch */

static void *any(const GPtrArray *array)
{
	return array->pdata[sim_random(sim, array->len)];
}

static struct sim_node *own_switch(void)
{
	return manager->port->peer->node;
}

static struct sim_port *any_cable(void)
{
	for (;;) {
		struct sim_node *node = any(sim->switches);
		struct sim_port *port = &node->ports[1 + sim_random(sim, node->spec.port_count)];

		if (port->peer && port->peer != manager->port)
			return port;
	}
}

static void find_unharmed(void)
{
	g_autoptr(GPtrArray) switches = g_ptr_array_new();

	g_ptr_array_set_size(unharmed, 0);
	g_ptr_array_add(switches, own_switch());
	for (guint i = 0; i < switches->len; i++) {
		struct sim_node *node = switches->pdata[i];

		for (unsigned number = 1; number <= node->spec.port_count; number++) {
			struct sim_port *far = node->ports[number].peer;

			if (node->ports[number].state != PORT_ACTIVE)
				continue;
			if (far->node->spec.type != NODE_SWITCH)
				g_ptr_array_add(unharmed, far);
			else if (!g_ptr_array_find(switches, far->node, NULL))
				g_ptr_array_add(switches, far->node);
		}
	}
}

static void assert_no_active_link_is_blocked(void)
{
	for (guint i = 0; i < sim->switches->len; i++) {
		const struct sim_node *node = sim->switches->pdata[i];

		for (unsigned number = 1; number <= node->spec.port_count; number++) {
			const struct port *port =
				fabric_place(manager->manager->sm.fabric, node->spec.guid, number);

			if (port && port->blocked && node->ports[number].state == PORT_ACTIVE)
				ck_abort_msg("seed %u: %s port %u is Active, and blocked",
					     (unsigned)sim->seed, node->name, number);
		}
	}
}

/*
 * A tree's switch may send a LID into a dead cable until it is repaired, but never nowhere. On
 * other fabrics a change of routes may withdraw some for a moment, to avoid a credit loop.
 */
static void assert_hosts_keep_their_routes(void)
{
	for (guint i = 0; i < unharmed->len; i++) {
		const struct sim_port *host = unharmed->pdata[i];

		if (!fabric_node(manager->manager->sm.fabric, host->node->spec.guid)->present ||
		    (is_tree && sim_route(own_switch(), host->lid) == NO_ROUTE) ||
		    sim_route(host->peer->node, host->lid) != host->peer->number)
			ck_abort_msg("seed %u: %s has lost its routes", (unsigned)sim->seed,
				     host->node->name);
	}
}

static bool watch(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	assert_no_active_link_is_blocked();
	assert_hosts_keep_their_routes();
	return true;
}

static void watch_the_repair(void)
{
	find_unharmed();
	sim->counts.link_resets = 0;
	sim->tap = watch;
	sim_run(sim, 15000); /* the periodic check finds what no trap could tell of */
	sim_assert_settles_in(sim, SETTLE_MS);
	sim->tap = NULL;
	ck_assert_msg(!sim->counts.link_resets, "seed %u: a link was reset", (unsigned)sim->seed);
}

static void cause_fault(void)
{
	struct sim_port *cable = sim_random(sim, 4) ? any_cable() : manager->port;
	struct sim_node *node = cable->node;

	if (sim_random(sim, 3) || cable == manager->port || node == own_switch()) {
		sim_unplug(cable);
		if (cable != manager->port && sim_random(sim, 2))
			watch_the_repair();
		sim_replug(cable);
	} else {
		sim_power(node, false);
		if (sim_random(sim, 2))
			watch_the_repair();
		sim_power(node, true);
	}
	watch_the_repair();
}

static void slow_down_some(void)
{
	for (guint i = 0; i < sim->nodes->len; i++) {
		struct sim_node *node = sim->nodes->pdata[i];

		if (node != manager->port->node && !sim_random(sim, 3))
			node->service_us = sim_random(sim, TIMEOUT_US - 100);
	}
}

START_TEST(what_works_is_left_alone_with_seed)
{
	static const char *const shapes[] = { "ft2:4,2,2",     "ft2:3,1,2",    "ft3:4",
					      "torus:5,1,1,1", "random:8,3,1", "dfp:3,2,1" };
	const char *shape = shapes[_i % G_N_ELEMENTS(shapes)];

	is_tree = g_str_has_prefix(shape, "ft");
	sim = sim_from_shape(shape, _i);
	sim->conditions.vl15_buffers = 2 + sim_random(sim, 3);
	unharmed = g_ptr_array_new();
	manager = sim_start(sim_host(sim, 0), "");
	if (sim_random(sim, 2))
		slow_down_some();
	sim_assert_settles_in(sim, SETTLE_MS);
	for (unsigned i = 0; i < FAULTS; i++) {
		if (!sim_random(sim, 2)) /* which the manager has had no chance to measure */
			slow_down_some();
		cause_fault();
	}
	ck_assert_msg(!sim_events(manager, "node_blocked"), "seed %d: %s", _i,
		      sim_last_event(manager, "node_blocked"));
	g_ptr_array_unref(unharmed);
	sim_free(sim);
}

void add_tests(TCase *tests)
{
	int first = 1, last = QUICK_SEEDS;

	/* A slow switch returns, and is asked over all its links at once. */
	static const int hard_seeds[] = { 129, 250 };

	for (size_t i = 0; i < G_N_ELEMENTS(hard_seeds) && !g_getenv("SIM_SEEDS"); i++)
		tcase_add_loop_test(tests, what_works_is_left_alone_with_seed, hard_seeds[i],
				    hard_seeds[i] + 1);
	sim_seeds(&first, &last);
	tcase_add_loop_test(tests, what_works_is_left_alone_with_seed, first, last + 1);
}
