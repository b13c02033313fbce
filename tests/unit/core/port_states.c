/* Switches that have SwitchPortStateTable, lack it, or only claim it. None hides a change. */
#include "core_test.h"

#define QUIET "counter_interval: 0\nsweep_interval: 0\n"
#define TABLE_GETS counts.gets_of[ATTR_PORT_STATES]

static struct sim *sim;
static struct sim_node *leaf;
static struct sim_manager *master;

/* The manager is on port 1. There are more hosts on ports 2 to 6, and on the last. */
static void start(unsigned port_count, enum sim_port_states kind)
{
	sim = sim_new(1);
	leaf = sim_add(sim, "leaf", .type = NODE_SWITCH, .port_count = port_count);
	leaf->port_states = kind;
	for (unsigned i = 1; i <= 7; i++) {
		g_autofree char *name = g_strdup_printf("h%u", i);

		sim_add_host(&leaf->ports[i < 7 ? i : port_count], name);
	}
	master = bring_up(sim, QUIET);
	sim->counts = (struct sim_counts){ 0 };
}

static void assert_model_is_right(void)
{
	const struct node *node = seen(master, leaf->ports)->node;

	sim_assert_settles(sim);
	for (unsigned number = 1; number <= node->port_count; number++)
		ck_assert_uint_eq(port_state(&node->ports[number]), leaf->ports[number].state);
}

static const struct {
	enum sim_port_states kind;
	unsigned ports, table_gets, port_gets;
} costs[] = {
	{ PORT_STATES_SHOWN, 40, 1, 2 },   { PORT_STATES_SHOWN, 127, 1, 2 },
	{ PORT_STATES_SHOWN, 128, 2, 2 },  { PORT_STATES_SHOWN, 254, 2, 2 },
	{ PORT_STATES_LACKED, 40, 0, 41 }, { PORT_STATES_REFUSED, 40, 0, 41 },
	{ PORT_STATES_SILENT, 40, 0, 41 },
};

static bool count_port_gets(void *count, struct sim_port *from, struct sim_port *to,
			    const uint8_t *mad)
{
	*(unsigned *)count += to->node == leaf && wire_get(mad, MAD_METHOD) == METHOD_GET &&
			      wire_get(mad, MAD_ATTRIBUTE) == ATTR_PORT_INFO;
	return true;
}

/* Those that only claim the table have been found out while the fabric came up. */
START_TEST(a_pulled_cable_costs_what_the_switch_allows)
{
	unsigned port_gets = 0;

	start(costs[_i].ports, costs[_i].kind);
	sim->tap = count_port_gets;
	sim->arg = &port_gets;
	sim_unplug(&leaf->ports[costs[_i].ports]);
	assert_model_is_right();
	ck_assert_uint_eq(sim->TABLE_GETS, costs[_i].table_gets);
	ck_assert_uint_eq(port_gets, costs[_i].port_gets);
	ck_assert_uint_eq(sim_events(master, "link_down"), 1);
	ck_assert_uint_eq(sim_events(master, "port_states_refused"),
			  costs[_i].kind == PORT_STATES_REFUSED);
	sim_free(sim);
}

/* Each set of ports 2 to 5 goes down and comes back. The switch worked well until then. */
START_TEST(no_table_hides_a_change)
{
	for (unsigned set = 1; set < 16; set++) {
		start(12, PORT_STATES_SHOWN);
		leaf->port_states = _i;
		for (unsigned turn = 0; turn < 2; turn++) {
			for (unsigned i = 0; i < 4; i++)
				if (set >> i & 1)
					(turn ? sim_replug : sim_unplug)(&leaf->ports[2 + i]);
			assert_model_is_right();
		}
		ck_assert_uint_gt(sim->TABLE_GETS, 0);
		ck_assert_uint_eq(sim_events(master, "node_blocked"), 0);
		sim_free(sim);
	}
}

void add_port_state_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_pulled_cable_costs_what_the_switch_allows, 0,
			    G_N_ELEMENTS(costs));
	tcase_add_loop_test(tests, no_table_hides_a_change, PORT_STATES_SHOWN, PORT_STATES_KINDS);
}
