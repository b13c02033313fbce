/* The survey, on devices that behave as we infer and on others; and multi-plane switches. */
#include "console_test.h"

static json_t *survey(void)
{
	sim->counts.sets = 0;

	json_t *result = ask("{'command':'survey'}");

	ck_assert_uint_eq(sim->counts.sets, 0);
	return result;
}

static const char *verdict(const json_t *result, const char *fact)
{
	return text_at(row_with(at(result, "facts"), "fact", fact), "verdict");
}

START_TEST(models_are_counted_and_nothing_identifies_the_site)
{
	bring_up("ft2:2,2,3", "m_key: 0x1122334455667788");
	for_each_pointer (struct sim_node, node, sim->hosts) {
		memcpy(node->firmware, (uint32_t[]){ 20, 31, 1014 }, sizeof(node->firmware));
		sim_rename(node, "secret");
	}
	sim_host(sim, 3)->node->firmware[2] = 2006;
	sim_node(sim, "s1")->service_us = 700;
	sim_run(sim, 1000);

	json_t *result = survey(), *adapters = row_with(at(result, "models"), "type", "adapter");
	json_t *firmware = at(adapters, "firmware");
	json_t *switches = row_with(at(result, "models"), "type", "switch");
	json_t *tables = row_with(at(switches, "smps"), "attribute", "0x0019");
	g_autofree char *text = json_dumps(result, 0);

	ck_assert_int_eq(number_at(adapters, "count"), 6);
	ck_assert_int_eq(json_integer_value(json_object_get(firmware, "20.31.1014")), 4);
	ck_assert_int_eq(json_integer_value(json_object_get(firmware, "20.31.2006")), 1);
	ck_assert_uint_eq(json_object_size(at(switches, "firmware")), 0);
	ck_assert_int_eq(number_at(tables, "answered"), 4);
	ck_assert(number_at(tables, "least_us") < 100 && number_at(tables, "most_us") >= 700);
	ck_assert(!g_regex_match_simple("secret|[0-9a-f]{8}", text, 0, 0));
	ck_assert_str_eq(verdict(result, "ar_groups"), "not testable here");
}
END_TEST

START_TEST(port_states_are_judged)
{
	static const struct {
		enum sim_port_states kind;
		const char *verdict;
	} cases[] = { { PORT_STATES_SHOWN, "confirmed" },
		      { PORT_STATES_SWAPPED, "refuted" },
		      { PORT_STATES_SILENT, "not testable here" },
		      { PORT_STATES_LACKED, "not testable here" } };

	sim = sim_from_shape("ft2:2,2,3", 1);
	for_each_pointer (struct sim_node, node, sim->switches)
		node->port_states = cases[_i].kind;
	sim_unplug(sim_host(sim, 4));
	master = sim_start(sim_host(sim, 0), "");
	sim_assert_settles(sim);
	ck_assert_str_eq(verdict(survey(), "port_states"), cases[_i].verdict);
}
END_TEST

START_TEST(virtual_ports_are_judged)
{
	static const char *const refuted[DISAGREEMENTS] = {
		[DISAGREES_INDEX_IN_LOW_HALF] = "vport_index",
		[DISAGREES_INDEX_IGNORED] = "vport_index",
		[DISAGREES_GUID_ELSEWHERE] = "vport_layout",
		[DISAGREES_STATE_IN_LOW_NIBBLE] = "vport_layout",
		[DISAGREES_STATES_SWAPPED] = "vport_states",
		[DISAGREES_PKEY_HALVES_SWAPPED] = "vport_pkeys",
		[DISAGREES_PKEY_INDEX_IGNORED] = "vport_pkeys",
	};

	bring_up("ft2:2,2,3", "");

	struct sim_port *host = sim_host(sim, 2);

	host->node->nvidia.support = NVIDIA_ANSWERS;
	host->node->nvidia.reading.disagrees = _i;
	sim_vport_running(host, 7, 0x0200000000000007, 100);
	sim_kill(master);
	master = sim_start(sim_host(sim, 1), "observe: true");
	sim_run(sim, 3000);

	json_t *result = survey(), *facts = at(result, "facts"), *fact;
	size_t i;

	if (refuted[_i])
		ck_assert_str_eq(verdict(result, refuted[_i]), "refuted");
	json_array_foreach (facts, i, fact)
		if (!refuted[_i] && g_str_has_prefix(text_at(fact, "fact"), "vport_"))
			ck_assert_str_eq(text_at(fact, "verdict"), "confirmed");
}
END_TEST

enum flaw { AS_INFERRED, FIELD_COUNTS, PORTS_MIRRORED, OTHER_STATIC_PORT, HOST_IN_ORDER, FLAWS };

/* An observer surveys what a master has set up, after one switch or host was made to differ. */
START_TEST(adaptive_tables_are_judged)
{
	static const char *const refuted[] = { "none", "ar_subgroups", "ar_groups",
					       "ar_static_ports", "ar_out_of_order" };

	sim = sim_from_shape("ft2:4,2,3", 1);
	sim_offer_adaptive(sim);

	struct sim_node *leaf = sim_node(sim, "s1");
	struct sim_port *far_host = sim_host(sim, 11);

	if (_i == FIELD_COUNTS)
		leaf->nvidia.layout = SUBGROUPS_COUNTED;
	master = sim_start(sim_host(sim, 0), "adaptive_routing: true");
	sim_assert_settles(sim);
	ck_assert(sim_is_adaptive(leaf, far_host->lid));
	sim_kill(master);
	for (guint i = 0; _i == PORTS_MIRRORED && i < leaf->adaptive_tables[0]->len; i++)
		leaf->adaptive_tables[0]->data[i] = leaf->adaptive_tables[0]->data[i] ? 0x0c : 0;
	leaf->adaptive_tables[1]->data[far_host->lid * 4 + 1] ^= _i == OTHER_STATIC_PORT;
	far_host->node->nvidia.reorders = _i != HOST_IN_ORDER;
	master = sim_start(sim_host(sim, 1), "observe: true");
	sim_run(sim, 3000);

	json_t *facts = at(survey(), "facts"), *fact;
	size_t i;

	json_array_foreach (facts, i, fact)
		if (g_str_has_prefix(text_at(fact, "fact"), "ar_"))
			ck_assert_str_eq(text_at(fact, "verdict"),
					 strcmp(text_at(fact, "fact"), refuted[_i]) ? "confirmed" :
										      "refuted");
}
END_TEST

enum sign { NO_SIGN, BY_TEMPLATE, BY_SYSTEM_GUID, SIGNS };

/* Two XDR switches, cabled to each other. Returns the first. */
static struct sim_node *add_xdr_switches(enum sign sign)
{
	struct sim_node *chips[2];

	for (int i = 0; i < 2; i++) {
		chips[i] = sim_add(sim, i ? "chip1" : "chip0", .type = NODE_SWITCH,
				   .mode = { .width = 4, .speed = SPEED_XDR },
				   .capabilities_on = 1U << 31);
		chips[i]->has_planes = sign == BY_TEMPLATE;
		chips[i]->system_guid = sign == BY_SYSTEM_GUID ? chips[0]->spec.guid : 0;
	}
	sim_plug(&chips[0]->ports[9], &chips[1]->ports[9]);
	return chips[0];
}

START_TEST(a_multi_plane_fabric_is_refused)
{
	sim = sim_new(1);
	master = sim_start(sim_add_host(&add_xdr_switches(_i)->ports[1], "h0"), "");
	if (_i == NO_SIGN) {
		sim_assert_settles(sim);
		return;
	}
	sim_run(sim, 120000);
	ck_assert_uint_eq(sim->counts.sets, 0);
	ck_assert_uint_eq(sim_events(master, "multi_plane"), 1);
	ck_assert_str_eq(text_at(ask("{'command':'status'}"), "state"), "inactive");
	assert_has(text_at(ask("{'command':'status'}"), "missing"), "multi-plane XDR");
	ck_assert_str_eq(text_at(ask_rows("{'command':'doctor'}"), "0.kind"), "multi_plane");
	ck_assert_str_eq(verdict(survey(), "planes"), "refuted"); /* it showed only one sign */
}
END_TEST

/* It may have come from another fabric, with its other links still Active. */
START_TEST(a_stray_multi_plane_switch_is_left_out)
{
	bring_up("ft2:2,2,3", "");

	struct sim_manager *standby = sim_start(sim_host(sim, 1), "");
	struct sim_node *chip = add_xdr_switches(BY_TEMPLATE + _i % 2);
	struct sim_port *socket = sim_host(sim, 5)->peer;

	sim_run(sim, 5000);
	if (_i / 2)
		chip->ports[9].state = chip->ports[9].peer->state = PORT_ACTIVE;
	sim_unplug(socket);
	sim_plug(socket, &chip->ports[1]);
	sim_run(sim, 5000);
	ck_assert_uint_eq(chip->ports[1].state, PORT_INIT);
	assert_has(text_at(ask("{'command':'status'}"), "missing"), "multi-plane XDR");
	sim_kill(master);
	sim_run(sim, 150000);
	ck_assert_ptr_eq(sim_master(sim), standby);
	ck_assert_uint_eq(chip->ports[1].state, PORT_INIT);
	ck_assert(sim_trace(sim_host(sim, 1), sim_host(sim, 4)->lid));
}
END_TEST

void add_survey_tests(TCase *tests)
{
	tcase_add_test(tests, models_are_counted_and_nothing_identifies_the_site);
	tcase_add_loop_test(tests, port_states_are_judged, 0, 4);
	tcase_add_loop_test(tests, virtual_ports_are_judged, 0, DISAGREEMENTS);
	tcase_add_loop_test(tests, adaptive_tables_are_judged, 0, FLAWS);
	tcase_add_loop_test(tests, a_multi_plane_fabric_is_refused, 0, SIGNS);
	tcase_add_loop_test(tests, a_stray_multi_plane_switch_is_left_out, 0, 4);
}
