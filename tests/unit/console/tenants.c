/* Partitions made by commands. The master runs on h0. */
#include <string.h>

#include "console_test.h"
#include "ib/sa.h"
#include "mcast/groups.h"
#include "policy/rules.h"

#define SHAPE "ft2:2,2,3"
#define CLOSED "partitions: [{name: Default, members: {all: limited}}"
#define assert_table(host, keys) assert_keys(sim_host(sim, host), keys)
#define assert_guard(host, keys) assert_keys(sim_host(sim, host)->peer, keys)
#define assert_keys(port, keys)                     \
	do {                                        \
		struct label held = table_of(port); \
		ck_assert_str_eq(held.text, keys);  \
	} while (0)

/* The first block up to the last slot in use, as in "7fff - 8010". */
static struct label table_of(struct sim_port *port)
{
	struct label label = { 0 };
	size_t length = 0, used = 0;

	for (unsigned slot = 0; slot < PKEY_BLOCK_SIZE; slot++) {
		unsigned key =
			wire_get(sim_block(port, ATTR_PKEY_TABLE, 0), WIRE_BYTES(slot * 2, 2));

		length += key ? g_snprintf(label.text + length, 6, "%04x ", key) :
				g_snprintf(label.text + length, 6, "- ");
		used = key ? length - 1 : used;
	}
	label.text[used] = 0;
	return label;
}

static void write_slot(struct sim_port *port, unsigned slot, uint16_t key)
{
	wire_set(sim_block(port, ATTR_PKEY_TABLE, 0), WIRE_BYTES(slot * 2, 2), key);
}

static uint64_t guid(unsigned host)
{
	return sim_host(sim, host)->guid;
}

static json_t *change(const char *action, const char *partition, const char *rest)
{
	return ask("{'command':'partition-%s','partition':'%s'%s%s}", action, partition,
		   *rest ? "," : "", rest);
}

/* h1 and h2 are in red, which is 0x10. */
static void start_red(const char *more)
{
	bring_up(SHAPE, "priority: 9\n" CLOSED "]");
	change("create", "red", "'pkey':'0x10','hosts':'h[1-2]'");
	if (*more)
		change("set", "red", more);
	sim->counts = (struct sim_counts){ 0 };
}

static struct sim_manager *add_standby(const char *yaml)
{
	struct sim_manager *standby = sim_start_with_state(sim_host(sim, 5), yaml);

	ck_assert(sim_wait(sim, 60000, sim_events(master, "standby_in_step")));
	sim_run(sim, 3000);
	return standby;
}

static void succeed(struct sim_manager *successor)
{
	master = successor;
	ck_assert(sim_wait(sim, 60000, sim_master(sim) == successor));
	sim_assert_settles(sim);
}

START_TEST(a_change_costs_two_sets_and_no_sweep)
{
	start_red("");
	add_standby(CLOSED "]");

	unsigned sweeps = sim_events(master, "round");

	master->counts = (struct sim_counts){ 0 };
	sim->counts = (struct sim_counts){ 0 };
	ck_assert_int_eq(number_at(change("add", "red", "'hosts':'h3','index0':true"), "added"), 1);
	assert_table(3, "8010 7fff");
	assert_guard(3, "7fff 8010");
	ck_assert_uint_le(master->counts.gets, 5); /* two are polls of the standby */
	ck_assert_uint_eq(master->counts.sets, 2);
	sim_run(sim, 2000);
	ck_assert_uint_eq(sim->counts.writes, 2);
	ck_assert_uint_eq(sim->counts.gets_of[SIM_KIND(ATTR_PKEY_TABLE)], 0);
	ck_assert_uint_eq(sim_events(master, "round"), sweeps);

	change("remove", "0x8010", "'hosts':'h3','by':'alice'");
	assert_table(3, "7fff");
	assert_guard(3, "7fff");
	ck_assert_uint_eq(sim->counts.writes, 4);
	assert_has(sim_last_event(master, "partition_changed"),
		   "partition red (0x0010), by the console for alice: removed 0x");
	assert_has(sim_last_event(master, "partition_changed"), " (h3");
}

START_TEST(index0_goes_to_the_latest_and_others_stay)
{
	start_red("");
	change("create", "blue", "'pkey':'0x20','hosts':'h1','membership':'limited'");
	change("create", "green", "'pkey':'0x30','index0':true");
	change("add", "green", "'hosts':'h1'");
	assert_table(1, "8030 8010 0020 7fff");
	change("add", "blue", "'hosts':'h1','index0':true");
	assert_table(1, "0020 8010 8030 7fff");
	change("add", "blue", "'hosts':'h1','index0':false");
	assert_table(1, "7fff 8010 8030 0020");

	const json_t *rows = ask_rows("{'command':'partition-of','node':'h1'}");

	ck_assert_uint_eq(json_array_size(rows), 4);
	ck_assert_int_eq(number_at(row_with(rows, "partition", "blue"), "index"), 3);
	ck_assert_str_eq(text_at(row_with(rows, "partition", "blue"), "membership"), "limited");
	assert_has(text_at(change("add", "green", "'hosts':'h0'"), "warnings.0"),
		   "keeps its index 0");
	assert_table(0, "ffff 8030");
}

START_TEST(a_guid_may_be_named_before_it_exists)
{
	start_red("");

	json_t *result =
		change("add", "red", "'guids':['02:00:00:00:00:00:00:41','0200000000000041']");

	ck_assert_int_eq(number_at(result, "added"), 1);
	ck_assert_int_eq(number_at(result, "absent"), 1);
	sim_unplug(sim_host(sim, 4));
	sim_run(sim, 3000);

	struct sim_port *late = &sim_add(sim, "late", .guid = 0x0200000000000040)->ports[1];

	sim_plug(late, sim_host(sim, 4)->last_peer);
	ck_assert(sim_wait(sim, 10000, late->state == PORT_ACTIVE));
	assert_keys(late, "7fff 8010");
}

START_TEST(a_bad_change_changes_nothing)
{
	static const char *const cases[][3] = {
		{ "usage", "add','partition':'red','guids':['0x5','12']", "'12' is not a GUID" },
		{ "usage", "add','partition':'red','hosts':'h3,h99'", "named after h99" },
		{ "usage", "add','partition':'red','hosts':'h3','mtu':3000", "3000" },
		{ "usage", "add','partition':'red','hosts':'h3','sl':65535", "0 to 15" },
		{ "usage", "add','partition':'red','hosts':'h3','name':'a;b'", "cannot name" },
		{ "usage", "add','partition':'red','guids':[5]", "a list of strings" },
		{ "usage", "create','partition':'0x8000'", "not a P_Key" },
		{ "not-found", "add','partition':'blue','hosts':'h3'", "no partition" },
		{ "refused", "create','partition':'RED'", "exists already" },
		{ "refused", "create','partition':'blue','pkey':'0x8010'", "red has the P_Key" },
		{ "refused", "add','partition':'0x7fff','hosts':'h3','create':true", "the files" },
		{ "refused", "set','partition':'red','name':'default'", "has the name" },
	};

	start_red("");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_autofree char *request =
			g_strdup_printf("{'command':'partition-%s}", cases[i][1]);

		assert_has(ask_in_vain(cases[i][0], request), cases[i][2]);
	}
	ck_assert_str_eq(
		text_at(ask_as(master, false, "{'command':'partition-delete','partition':'red'}"),
			"error"),
		"denied");
	ck_assert_uint_eq(sim_events(master, "partition_changed"), 1);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'partition-members'}")), 2);
	ck_assert_uint_eq(sim->counts.writes, 0);
}

static struct group *broadcast(uint16_t pkey)
{
	return groups_find(master->manager->groups, broadcast_group(pkey, SCOPE_LINK_LOCAL).mgid);
}

START_TEST(a_tenant_cannot_join_another_under_a_borrowed_name)
{
	start_red("");
	sim_rename(sim_host(sim, 2)->node, "h4 HCA-2");
	sim_assert_settles(sim);
	assert_has(
		ask_in_vain("usage",
			    "{'command':'partition-create','partition':'blue','hosts':'h[3-4]'}"),
		"h4 HCA-2");
	assert_table(2, "7fff 8010");
	assert_table(3, "7fff");
	ck_assert_int_eq(number_at(change("add", "red", "'hosts':'h4'"), "added"), 1);
	ck_assert_int_eq(number_at(change("create", "blue", "'hosts':'h4'"), "added"), 2);
}

START_TEST(ipoib_and_qos_follow_the_settings)
{
	bring_up(SHAPE, "qos: {sl2vl: [0, 1, 2, 3]}\n" CLOSED "]");
	change("create", "red",
	       "'pkey':16,'hosts':'h1 h2','ipoib':true,'mtu':4096,'rate':2.5,'sl':3");
	ck_assert_uint_eq(broadcast(0x10)->terms.mtu, MTU_4096);
	ck_assert_uint_eq(rate_code_mbps(broadcast(0x10)->terms.rate), 2500);
	ck_assert_int_eq(number_at(ask("{'command':'path','from':'h1','to':'h2'}"), "sl"), 3);
	groups_join(master->manager->groups,
		    &(struct member){ broadcast(0x10), guid(1), guid(1), JOIN_FULL });
	change("set", "red", "'sl':1");
	ck_assert_uint_eq(broadcast(0x10)->terms.sl, 1);
	change("add", "red", "'hosts':'h2,h3','replace':true");
	ck_assert_uint_eq(broadcast(0x10)->members.length, 0);
	ck_assert(json_is_false(at(ask("{'command':'path','from':'h1','to':'h2'}"), "found")));

	sim_reconfigure(master, "qos: {sl2vl: [0, 1, 2]}\n" CLOSED "]");
	sim_assert_settles(sim);
	ck_assert(broadcast(0x10));
	assert_table(3, "7fff 8010");
	change("delete", "red", "");
	ck_assert(!broadcast(0x10));
	assert_table(3, "7fff");
}

static char *exported(const char *format)
{
	const json_t *rows = ask_rows("{'command':'partition-export','format':'%s'}", format);
	GString *text = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(rows); i++)
		g_string_append(text, text_at(json_array_get(rows, i), "text"));
	return g_string_free(text, false);
}

START_TEST(the_files_may_not_take_a_tenants_pkey)
{
	start_red("");
	sim_kill(master);
	config_unref(master->config);

	g_autofree char *clashing = g_strdup_printf(
		"state_dir: %s\n" CLOSED ", {name: mine, pkey: 0x10, members: {all: full}}]",
		master->state_dir);

	master->config = config_from_yaml(clashing, NULL);
	sim_restart(master);
	sim_assert_settles(sim);
	assert_has(sim_last_event(master, "reload_refused"), "which a command has given to red");
	assert_table(1, "7fff 8010");
	assert_table(3, "7fff");
}

START_TEST(a_reload_says_what_it_changed)
{
	bring_up(SHAPE, CLOSED ", {name: red, pkey: 1, members: {0x11: full, 0x12: full}}]");
	sim_reconfigure(master,
			CLOSED ", {name: red, pkey: 1, members: {0x12: limited, routers: full}}]");
	ck_assert_uint_eq(sim_events(master, "partition_changed"), 1);
	ck_assert_str_eq(
		sim_last_event(master, "partition_changed"),
		"partition red (0x0001), by test in a reload: added routers as full; removed 0x0000000000000011; now has 0x0000000000000012 as limited");
}

START_TEST(a_standby_shows_what_is_in_force_and_takes_it_over)
{
	start_red("'ipoib':true");

	struct sim_manager *first = master;
	struct sim_manager *standby = add_standby(CLOSED ", {name: stale, pkey: 9, members: all}]");

	change("add", "red", "'hosts':'h2,h3,h5','replace':true,'index0':true");

	g_autofree char *at_master = exported("conf");

	sim_kill(first);
	master = standby;

	g_autofree char *at_standby = exported("conf");

	ck_assert_str_eq(at_standby, at_master);
	assert_has(at_standby, "red=0x0010, indx0, ipoib");
	ck_assert(!row_with(ask_rows("{'command':'partitions'}"), "partition", "stale"));
	ask_in_vain("not-master", "{'command':'partition-delete','partition':'red'}");
	succeed(standby);
	assert_table(1, "7fff");
	assert_table(3, "8010 7fff");
	assert_table(5, "8010 ffff");
	ck_assert(broadcast(0x10));
	ck_assert_uint_eq(sim_events(master, "members_withheld"), 0);
}

START_TEST(an_outdated_master_does_not_undo_an_eviction)
{
	start_red("");

	struct sim_manager *first = master, *standby = add_standby(CLOSED "]");

	sim_kill(standby);
	change("remove", "red", "'hosts':'h2'");
	sim_kill(first);
	sim_restart(standby);
	succeed(standby);
	assert_table(1, "7fff 8010");
	assert_table(2, "7fff");
	assert_has(sim_last_event(master, "members_withheld"), "from 0x0010");
	ck_assert(row_with(ask_rows("{'command':'partitions','partition':'red'}"), "state",
			   "withheld"));
	ck_assert_int_eq(number_at(ask("{'command':'partition-restore'}"), "added"), 1);
	assert_table(2, "7fff 8010");
}

START_TEST(a_newcomer_waits_until_the_last_member_has_lost_its_key)
{
	start_red("");

	struct sim_node *host = sim_host(sim, 1)->node, *leaf = sim_host(sim, 1)->peer->node;

	host->refuses_sets_of = leaf->refuses_sets_of = ATTR_PKEY_TABLE;
	assert_has(
		ask_in_vain(
			"incomplete",
			"{'command':'partition-add','partition':'red','hosts':'h2,h4','replace':true}"),
		"has not given up a key");
	assert_table(4, "7fff");
	change("create", "blue", "'pkey':'0x20','hosts':'h4'");
	assert_table(4, "7fff 8020");

	leaf->refuses_sets_of = 0;
	ck_assert(sim_wait(sim, 30000, strstr(table_of(sim_host(sim, 4)).text, "8010")));
	assert_guard(1, "7fff");
}

START_TEST(a_silent_host_is_cut_off_when_it_is_removed)
{
	start_red("");
	sim_host(sim, 1)->node->silent = true;
	ask("{'command':'sweep'}");
	sim_run(sim, 30000);
	ck_assert_uint_eq(sim_host(sim, 1)->state, PORT_ACTIVE);
	change("remove", "red", "'hosts':'h1'");
	ck_assert_uint_ne(sim_host(sim, 1)->state, PORT_ACTIVE);
}

START_TEST(a_full_table_is_no_success)
{
	sim = sim_from_shape(SHAPE, 1);
	sim_host(sim, 1)->node->spec.partition_cap = 2;
	master = sim_start(sim_host(sim, 0), CLOSED "]");
	sim_assert_settles(sim);
	change("create", "red", "'pkey':'0x10','hosts':'h1'");
	assert_has(
		ask_in_vain(
			"incomplete",
			"{'command':'partition-create','partition':'blue','hosts':'h1','index0':true}"),
		"is full");
	assert_table(1, "7fff 8010");
	change("delete", "red", "");
	assert_table(1, "feff 7fff");
}

START_TEST(the_check_reads_the_devices)
{
	start_red("");
	ck_assert(json_is_true(at(ask("{'command':'partition-check'}"), "isolated")));
	write_slot(sim_host(sim, 3), 5, 0x8010);
	write_slot(sim_host(sim, 2)->peer, 1, 0);
	wire_set(sim_host(sim, 4)->peer->info, PI_ENFORCE_INBOUND, 0);

	json_t *reply = ask_as(master, true, "{'command':'partition-check'}");

	ck_assert(json_is_false(at(reply, "result.isolated")));
	ck_assert_uint_eq(json_array_size(at(reply, "rows")), 3);
	assert_has(text_at(row_with(at(reply, "rows"), "problem", "extra"), "node"), "h3");
	assert_has(text_at(row_with(at(reply, "rows"), "problem", "missing"), "node"), "h2");
	assert_has(text_at(row_with(at(reply, "rows"), "problem", "unenforced"), "node"), "h4");
	sim_assert_settles(sim);
	ck_assert_str_eq(text_at(ask_rows("{'command':'partition-check'}"), "0.problem"), "(none)");
}

START_TEST(an_open_default_partition_isolates_nobody)
{
	bring_up(SHAPE, "");
	assert_has(text_at(change("create", "red", "'hosts':'h1'"), "warnings.0"),
		   "no partition keeps them apart");
	assert_table(1, "ffff feff");
	ck_assert(json_is_false(at(ask("{'command':'partition-check'}"), "isolated")));
}

void add_tenant_tests(TCase *tests)
{
	tcase_add_test(tests, a_change_costs_two_sets_and_no_sweep);
	tcase_add_test(tests, index0_goes_to_the_latest_and_others_stay);
	tcase_add_test(tests, a_guid_may_be_named_before_it_exists);
	tcase_add_test(tests, a_bad_change_changes_nothing);
	tcase_add_test(tests, a_tenant_cannot_join_another_under_a_borrowed_name);
	tcase_add_test(tests, ipoib_and_qos_follow_the_settings);
	tcase_add_test(tests, the_files_may_not_take_a_tenants_pkey);
	tcase_add_test(tests, a_reload_says_what_it_changed);
	tcase_add_test(tests, a_standby_shows_what_is_in_force_and_takes_it_over);
	tcase_add_test(tests, an_outdated_master_does_not_undo_an_eviction);
	tcase_add_test(tests, a_newcomer_waits_until_the_last_member_has_lost_its_key);
	tcase_add_test(tests, a_silent_host_is_cut_off_when_it_is_removed);
	tcase_add_test(tests, a_full_table_is_no_success);
	tcase_add_test(tests, the_check_reads_the_devices);
	tcase_add_test(tests, an_open_default_partition_isolates_nobody);
}
