#include "core_test.h"

struct sim_manager *bring_up(struct sim *sim, const char *yaml)
{
	struct sim_manager *manager = sim_start(sim_host(sim, 0), yaml);

	sim_assert_settles(sim);
	return manager;
}

struct port *seen(const struct sim_manager *manager, const struct sim_port *port)
{
	struct port *found =
		fabric_place(manager->manager->sm.fabric, port->node->spec.guid, port->number);

	ck_assert_ptr_nonnull(found);
	return found;
}

const struct sweeper_status *status_of(const struct sim_manager *manager)
{
	return sweeper_status(manager->manager->sweeper);
}

START_TEST(untrusted_text_is_made_printable)
{
	static const char hostile[] = "a\nb\033[2J\tc\xff\xe2\x80\xae\xc3\xa9\0hidden";
	g_autofree char *text = printable(hostile, sizeof(hostile));

	ck_assert_str_eq(text, "a b?[2J c\xef\xbf\xbd?\xc3\xa9");
}

void add_tests(TCase *tests)
{
	tcase_add_test(tests, untrusted_text_is_made_printable);
	add_discovery_tests(tests);
	add_lid_tests(tests);
	add_table_tests(tests);
	add_timeout_tests(tests);
	add_misfit_tests(tests);
	add_port_state_tests(tests);
	add_refusal_tests(tests);
	add_leftover_tests(tests);
	add_congestion_tests(tests);
	add_lane_tests(tests);
	add_sl_layout_tests(tests);
	add_key_tests(tests);
	add_port_key_tests(tests);
	add_port_key_cable_tests(tests);
	add_action_tests(tests);
}
