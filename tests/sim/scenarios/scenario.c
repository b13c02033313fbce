/* The fixture and the helpers that the scenarios share. */
#include "scenario.h"

struct sim *sim;
struct sim_manager *master;

void bring_up_from(struct sim_port *home, const char *yaml)
{
	master = sim_start(home, yaml);
	sim_assert_settles(sim);
	sim->counts = (struct sim_counts){ 0 };
}

void bring_up(const char *shape)
{
	sim = sim_from_shape(shape, 1);
	bring_up_from(sim_host(sim, 0), "");
}

struct sim_port *trunk(const char *name, unsigned nth)
{
	for (unsigned number = 1;; number++) {
		struct sim_port *port = sim_port(sim, name, number);

		if (port->peer && port->peer->node->spec.type == NODE_SWITCH && !nth--)
			return port;
	}
}

bool is_used(const struct sim_port *port)
{
	for (unsigned lid = 1; lid <= port->node->linear_top; lid++)
		if (sim_route(port->node, lid) == port->number ||
		    sim_route(port->last_peer->node, lid) == port->last_peer->number)
			return true;
	return false;
}

GBytes *snapshot(void)
{
	GString *text = g_string_new(NULL);

	for (guint i = 0; i < sim->nodes->len; i++) {
		const struct sim_node *node = sim->nodes->pdata[i];

		g_string_append_printf(text,
				       "\n%u:", node->ports[node->spec.type != NODE_SWITCH].lid);
		for (unsigned lid = 1; lid <= node->linear_top; lid++)
			g_string_append_printf(text, " %u", sim_route(node, lid));
	}
	return g_string_free_to_bytes(text);
}

bool says_up(void)
{
	return sweeper_status(master->manager->sweeper)->up;
}

static void tear_down(void)
{
	ck_assert_msg(!sim->violation, "%s", sim->violation);
	sim_free(sim);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, tear_down);
	add_device_scenarios(tests);
	add_repair_scenarios(tests);
	add_trap_scenarios(tests);
}
