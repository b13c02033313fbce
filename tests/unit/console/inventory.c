/* The inventory: firmware, models and the labels of cables, on devices that tell and on others. */
#include "console_test.h"

static json_t *inventory(const char *request)
{
	sim->counts.sets = 0;

	json_t *rows = ask_rows("%s", request);

	ck_assert_uint_eq(sim->counts.sets, 0);
	return rows;
}

START_TEST(odd_firmware_and_rare_models_stand_out)
{
	sim = sim_from_shape("ft2:2,2,8", 1);
	for_each_pointer (struct sim_node, node, sim->hosts)
		memcpy(node->firmware, (uint32_t[]){ 20, 31, 1014 }, sizeof(node->firmware));
	sim_host(sim, 3)->node->firmware[2] = 998;
	sim_host(sim, 4)->node->firmware[1] = 100;
	sim_host(sim, 5)->node->spec.device_id = 0x1017;
	sim_host(sim, 6)->node->firmware[0] = 0;
	master = sim_start(sim_host(sim, 0), "");
	sim_assert_settles(sim);

	json_t *lots = inventory("{'command':'inventory'}");
	json_t *old = row_with(lots, "firmware", "20.31.998");

	ck_assert_str_eq(text_at(old, "model"), "ConnectX-6");
	ck_assert_str_eq(text_at(old, "odd"), "older than the usual 20.31.1014");
	ck_assert_str_eq(text_at(old, "examples"), sim_host(sim, 3)->node->name);
	ck_assert_str_eq(text_at(row_with(lots, "firmware", "20.100.1014"), "odd"),
			 "newer than the usual 20.31.1014");
	ck_assert_str_eq(text_at(row_with(lots, "model", "ConnectX-5"), "odd"),
			 "a rare model; the usual is ConnectX-6");
	ck_assert_int_eq(number_at(row_with(lots, "unread", "runs a manager"), "count"), 1);
	ck_assert_int_eq(number_at(row_with(lots, "type", "switch"), "count"), 4);
	ck_assert_uint_eq(
		json_array_size(inventory("{'command':'inventory-nodes','problems':true}")), 3);

	json_t *one = inventory("{'command':'inventory-nodes','node':'h3'}");

	ck_assert_uint_eq(json_array_size(one), 1);
	ck_assert_str_eq(text_at(one, "0.psid"), "MT_0000000223");
	assert_has(text_at(one, "0.odd"), "older");
	ck_assert_str_eq(
		text_at(inventory("{'command':'inventory-nodes','node':'h6'}"), "0.unread"),
		"no answer");
}
END_TEST

START_TEST(a_cable_shows_its_label_or_why_not)
{
	static const struct {
		enum sim_modules kind;
		const char *key, *value;
	} cases[] = { { MODULES_QSFP, "0.serial", "s1-2" },
		      { MODULES_OSFP, "0.serial", "s1-2" },
		      { MODULES_QSFP, "0.part", "MFS1S00-H030E-LL" },
		      { MODULES_OSFP, "0.part", "MFS1S00-H030E-LL" },
		      { MODULES_QSFP, "0.vendor", "Mellanox" },
		      { MODULES_OSFP, "0.vendor", "Mellanox" },
		      { MODULES_REFUSED, "0.unread", "not supported" },
		      { MODULES_SILENT, "0.unread", "no answer" },
		      { MODULES_PORT_IGNORED, "0.unread", "ignores the port" },
		      { MODULES_DATA_ELSEWHERE, "0.unread", "unknown layout" },
		      { MODULES_GARBLED, "0.unread", "unknown layout" } };

	bring_up("ft2:2,2,3", "m_key: 0x1122334455667788");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		sim_node(sim, "s1")->modules = cases[i].kind;

		json_t *rows = inventory("{'command':'inventory-cables','node':'s1','port':2}");

		ck_assert_uint_eq(json_array_size(rows), 1);
		ck_assert_str_eq(text_at(rows, cases[i].key), cases[i].value);
	}
	ck_assert_uint_eq(sim_events(master, "timeout"), 0);
}
END_TEST

START_TEST(both_ends_of_every_cable_are_listed)
{
	bring_up("ft2:2,2,3", "");
	for_each_pointer (struct sim_node, node, sim->hosts)
		node->modules = MODULES_QSFP;
	for_each_pointer (struct sim_node, node, sim->switches)
		node->modules = MODULES_OSFP;

	json_t *rows = inventory("{'command':'inventory-cables'}"), *row;
	size_t i;

	ck_assert_uint_eq(json_array_size(rows), 2 * (6 + 4));
	json_array_foreach (rows, i, row) {
		g_autofree char *serial =
			g_strdup_printf("%s-%d", text_at(row, "node"), (int)number_at(row, "port"));

		ck_assert_str_eq(text_at(row, "serial"), serial);
	}
}
END_TEST

void add_inventory_tests(TCase *tests)
{
	tcase_add_test(tests, odd_firmware_and_rare_models_stand_out);
	tcase_add_test(tests, a_cable_shows_its_label_or_why_not);
	tcase_add_test(tests, both_ends_of_every_cable_are_listed);
}
