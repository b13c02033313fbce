/* The commands for M_Keys, and what the doctor says of tenants. */
#include <string.h>

#include "console_test.h"

#define TREE "ft2:2,2,3"
#define TENANTS "partitions: [{name: default, pkey: 0x7fff, members: {all: limited}}]\n"
#define PORT_KEYS "m_key_per_port: true\nm_key_secrets: 000102030405060708090a0b0c0d0e0f\n"
#define OTHER_KEYS "sm_key: 0x77\nsa_key: 0x88\n"
#define GUARDED TENANTS PORT_KEYS OTHER_KEYS "allowed_managers: none\n"

static void assert_findings(const char *expected)
{
	const json_t *rows = ask_rows("{'command':'doctor'}");
	g_autoptr(GString) kinds = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(rows); i++)
		if (strstr(text_at(json_array_get(rows, i), "problem"), "only by trust"))
			g_string_append_printf(kinds, "%s ",
					       text_at(json_array_get(rows, i), "kind"));
	ck_assert_str_eq(g_strchomp(kinds->str), expected);
}

static const struct {
	const char *yaml, *findings;
} sites[] = {
	{ "", "" },
	{ "partitions: [{name: default, pkey: 0x7fff, members: {all: full}}, {name: storage, pkey: 2, members: {all: full}}]",
	  "" },
	{ GUARDED, "" },
	{ TENANTS OTHER_KEYS "allowed_managers: none", "no_m_key" },
	{ TENANTS OTHER_KEYS "allowed_managers: none\nm_key: 0x99", "shared_m_key" },
	{ TENANTS PORT_KEYS "allowed_managers: none\nsa_key: 0x88", "well_known_sm_key" },
	{ TENANTS PORT_KEYS "allowed_managers: none\nsm_key: 0x77", "well_known_sa_key" },
	{ TENANTS PORT_KEYS OTHER_KEYS, "any_manager_allowed" },
	{ GUARDED "partition_enforcement: off", "no_enforcement" },
};

START_TEST(the_doctor_says_when_tenants_are_only_trusted)
{
	bring_up(TREE, sites[_i].yaml);
	assert_findings(sites[_i].findings);
}

START_TEST(a_switch_that_cannot_enforce_matters_once_it_has_a_tenant)
{
	bring_up(TREE, GUARDED);

	struct sim_node *old = sim_add(sim, "old", .type = NODE_SWITCH, .no_enforcement = true);
	struct sim_port *trunk = sim_port(sim, "s1", 4);

	sim_unplug(trunk);
	sim_plug(trunk, &old->ports[1]);
	sim_assert_settles(sim);
	assert_findings("");
	sim_add_host(&old->ports[2], "tenant");
	sim_assert_settles(sim);
	assert_findings("no_enforcement");
	assert_has(text_at(row_with(ask_rows("{'command':'doctor'}"), "kind", "no_enforcement"),
			   "problem"),
		   "old cannot enforce");
}

START_TEST(only_root_is_told_a_ports_key)
{
	bring_up(TREE, PORT_KEYS);

	const char *key = text_at(ask("{'command':'port-key','node':'s1','port':2}"), "message");

	ck_assert_uint_eq(g_ascii_strtoull(key, NULL, 16),
			  wire_get(sim_port(sim, "s1", 0)->info, PI_M_KEY));
	ck_assert_uint_eq(strlen(key), 18);
	ck_assert_str_eq(
		text_at(ask_as(master, false, "{'command':'port-key','node':'s1'}"), "error"),
		"denied");
}

START_TEST(a_moved_host_comes_up_once_its_cable_is_trusted)
{
	bring_up(TREE, PORT_KEYS);

	struct sim_port *host = sim_host(sim, 1), *place = sim_host(sim, 4)->peer;

	sim_unplug(host);
	sim_unplug(place);
	sim_run(sim, 3000);
	sim_plug(host, place);
	sim_run(sim, 30000);
	ask_in_vain("refused", "{'command':'port-key','node':'h1'}");
	assert_has(ask_in_vain("refused", "{'command':'port-trust','node':'s2','port':1}"),
		   "no host has been seen");
	ck_assert_uint_eq(host->state, PORT_INIT);
	ask(_i ? "{'command':'port-trust','node':'h1'}" :
		 "{'command':'port-trust','node':'s1','port':2}");
	ck_assert_uint_eq(host->state, PORT_ACTIVE);
}

void add_key_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_doctor_says_when_tenants_are_only_trusted, 0,
			    G_N_ELEMENTS(sites));
	tcase_add_test(tests, a_switch_that_cannot_enforce_matters_once_it_has_a_tenant);
	tcase_add_test(tests, only_root_is_told_a_ports_key);
	tcase_add_loop_test(tests, a_moved_host_comes_up_once_its_cable_is_trusted, 0, 2);
}
