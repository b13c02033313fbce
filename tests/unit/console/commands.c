/* Requests, the naming of nodes, and the commands that look and act. */
#include <string.h>

#include "console_test.h"

/* Leaves s0 and s1 with three hosts each on ports 1 to 3, and spines s2 and s3. */
#define TREE "ft2:2,2,3"

START_TEST(bad_requests_are_explained)
{
	static const char *const cases[][2] = {
		{ "status", "one line of JSON" },
		{ "[1]", "no such command" },
		{ "{'command':'stat'}", "no such command" },
		{ "{'command':'status','command':'sweep'}", "duplicate" },
		{ "{'command':'nodes','nod':'s0'}", "unknown argument" },
		{ "{'command':'ports','node':'s0','port':'1'}", "\"port\" must be a whole number" },
		{ "{'command':'ports','port':1}", "needs a node" },
		{ "{'command':'path','from':'h0'}", "\"to\" must be" },
		{ "{'command':'path','from':'h0','to':'h1','pkey':65536}", "P_Key" },
		{ "{'command':'nodes','type':'toaster'}", "no node type" },
		{ "{'command':'priority','priority':4294967297}", "0 to 15" },
		{ "{'command':'counters-interval','interval_ms':1}", "from 100 ms" },
		{ "{'command':'log-level','level':'loud'}", "no level" },
		{ "{'command':'routes','node':'h1'}", "not a switch" },
		{ "{'command':'port-disable','node':'s0'}", "which port" },
	};

	bring_up(TREE, "");
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		const char *message = ask_in_vain("usage", cases[i][0]);

		assert_has(message, cases[i][1]);
	}
}

START_TEST(a_reader_can_change_nothing)
{
	bring_up(TREE, "");

	const json_t *commands = ask_rows("{'command':'help'}");
	static const char *const samples[][2] = {
		{ "node:", ",'node':'s2'" },
		{ "level:", ",'level':'debug'" },
		{ "priority:", ",'priority':3" },
		{ "interval_ms:", ",'interval_ms':0" },
		{ "from:", ",'from':'h0','to':'h1'" },
		{ "partition:S", ",'partition':'p'" },
		{ "job:S", ",'job':'j'" },
		{ "hosts:", ",'hosts':'h1'" },
		{ "group:", ",'group':'ff12:401b:ffff::ffff:ffff'" },
	};
	unsigned denied = 0;

	sim->counts.writes = 0;
	for (size_t i = 0; i < json_array_size(commands); i++) {
		const json_t *command = json_array_get(commands, i);
		g_autoptr(GString) request = g_string_new(NULL);

		if (g_str_equal(text_at(command, "command"), "audit")) /* an observer's */
			continue;
		g_string_printf(request, "{'command':'%s'", text_at(command, "command"));
		for (size_t j = 0; j < G_N_ELEMENTS(samples); j++)
			if (strstr(text_at(command, "arguments"), samples[j][0]))
				g_string_append(request, samples[j][1]);

		const json_t *reply = ask_as(master, false, g_string_append_c(request, '}')->str);

		ck_assert_str_eq(text_at(reply, "error"),
				 json_is_true(at(command, "changes")) ? "denied" : "(none)");
		denied += json_is_true(at(command, "changes"));
	}
	ck_assert_uint_eq(denied, 34);
	ck_assert_uint_eq(sim->counts.writes, 0);
	ck_assert_int_eq(
		number_at(ask_as(master, false, "{'command':'priority'}"), "result.priority"), 0);
}

static const char *found(const char *text)
{
	const json_t *rows = ask_rows("{'command':'nodes','node':'%s'}", text);

	ck_assert_uint_eq(json_array_size(rows), 1);
	return text_at(rows, "0.node");
}

START_TEST(a_node_has_many_names)
{
	bring_up(TREE, "");

	struct sim_port *host = sim_host(sim, 4);
	const unsigned long long guid = host->guid;
	g_autofree char *list = g_strdup_printf(
		"Blue mlx5_0,blue,BLUE MLX5_0,Bl*,blue:1,%u,0x%x,0x%llx,0X%016llX,%016llx,%04llx:%04llx:%04llx:%04llx",
		host->lid, host->lid, guid, (unsigned long long)host->node->spec.guid, guid,
		guid >> 48, guid >> 32 & 0xffff, guid >> 16 & 0xffff, guid & 0xffff);
	g_auto(GStrv) names = g_strsplit(list, ",", -1);

	sim_rename(host->node, names[0]);
	sim_rename(sim_host(sim, 1)->node, names[5]); /* its LID */
	sim_rename(sim_host(sim, 2)->node, names[7]); /* its GUID */
	sim_run(sim, 1000);
	for (GStrv name = names; *name; name++)
		ck_assert_str_eq(found(*name), names[0]);
	ck_assert_str_eq(text_at(ask_rows("{'command':'nodes','node':%u}", host->lid), "0.node"),
			 names[0]);
	ck_assert_str_eq(
		text_at(ask_rows("{'command':'nodes','node':'H-%016llx'}", guid), "0.node"),
		names[0]);
	ask_in_vain("not-found", "{'command':'nodes','node':'blu'}");
	ask_in_vain("not-found", "{'command':'ports','node':'s0','port':4294967297}");

	sim_rename(sim_host(sim, 3)->node, "Blue mlx5_1");
	sim_run(sim, 1000);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'nodes','node':'blue'}")), 2);

	const char *message = ask_in_vain("not-found", "{'command':'port-reset','node':'blue'}");

	assert_has(message, "2 nodes go by 'blue'");
}

START_TEST(a_managed_switch_goes_by_its_system_name)
{
	static const char name[] = "MF0;leaf1:MQM8700/U1";

	bring_up(TREE, "");
	sim_rename(sim_node(sim, "s1"), name);
	sim_degrade(sim_host(sim, 4), (struct link_mode){ 1, SPEED_HDR });
	ask("{'command':'sweep'}");
	ck_assert_str_eq(found("LEAF1"), name);
	ck_assert_str_eq(found("leaf?"), name);
	assert_has(text_at(ask_rows("{'command':'doctor'}"), "0.remedy"),
		   "`ibsmctl port reset leaf1 2`");
}

START_TEST(a_port_is_named_in_many_ways_but_never_guessed)
{
	static const char *const ways[] = { "s0:2", "s0 port 2", "s0[2]", "s0/2", "s0 2" };

	bring_up(TREE, "");
	sim_rename(sim_node(sim, "s1"), "leaf 2");
	sim_rename(sim_node(sim, "s2"), "s34");
	ask("{'command':'sweep'}");
	for (size_t i = 0; i < G_N_ELEMENTS(ways); i++)
		ck_assert_str_eq(
			text_at(ask_rows("{'command':'ports','node':'%s'}", ways[i]), "0.peer"),
			"h1");
	ask_in_vain("usage", "{'command':'port-disable','node':'s0:2','port':3}");
	ask_in_vain("not-found", "{'command':'port-disable','node':'leaf 1'}");
	ask_in_vain("not-found", "{'command':'events','node':'s0','port':99}");

	/* As a pattern this is s34, and a listing takes it so. */
	ck_assert_str_eq(found("s3[4]"), "s34");
	ask_in_vain("not-found", "{'command':'drain','node':'s3[4]'}");
}

/* ask_as() fails on any line that is not JSON, and so on any that is not UTF-8. */
START_TEST(any_description_stays_text)
{
	static const char *const commands[] = { "sms",	    "nodes",   "ports",	 "links",
						"counters", "balance", "events", "doctor",
						"topology", "metrics" };

	bring_up(TREE, "");
	for (unsigned i = 0; i < 2; i++)
		sim_rename(i ? sim_node(sim, "s1") : sim_host(sim, 0)->node,
			   "a\"b\\c\nd\033[2J\xff\xc3");
	sim_degrade(sim_host(sim, 4), (struct link_mode){ 1, SPEED_HDR });
	ask("{'command':'sweep'}");
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		g_autofree char *rows = json_dumps(ask_rows("{'command':'%s'}", commands[i]), 0);

		assert_has(rows, "c d?[2J\uFFFD\uFFFD");
	}
	ck_assert_str_eq(text_at(ask("{'command':'path','from':1,'to':'h4'}"), "hops.3.node"),
			 "a\"b\\c d?[2J\uFFFD\uFFFD");
}

START_TEST(listings_agree_with_the_fabric)
{
	bring_up("ft3:8", "");

	const json_t *status = ask("{'command':'status'}");

	ck_assert(json_is_true(at(status, "up")));
	ck_assert_int_eq(number_at(status, "fabric.switches"), 80);
	ck_assert_int_eq(number_at(status, "fabric.hosts"), 128);
	ck_assert_int_eq(number_at(status, "fabric.links"), 384);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'nodes'}")), 208);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'ports'}")), 768);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'links'}")), 384);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'links','node':'s*'}")), 384);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'links','node':'s40'}")), 8);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'links','problems':true}")), 0);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'topology'}")), 208 + 384);

	const json_t *routes = ask_rows("{'command':'routes','node':'s40'}");

	ck_assert_uint_eq(json_array_size(routes), 208);
	for (size_t i = 0; i < json_array_size(routes); i++)
		ck_assert_int_eq(number_at(json_array_get(routes, i), "port"),
				 sim_route(sim_node(sim, "s40"),
					   number_at(json_array_get(routes, i), "lid")));

	/* A leaf's 4 hosts send to 124 others over 4 uplinks. */
	ck_assert_int_eq(number_at(ask_rows("{'command':'balance','node':'s0'}"), "0.pairs"), 124);
}

START_TEST(a_sharp_node_is_no_host_by_any_name)
{
	bring_up(TREE, "");

	struct sim_node *node = sim_host(sim, 4)->node;
	GHashTable *names = g_hash_table_new(guid_hash, g_int64_equal);

	g_hash_table_insert(names, &node->spec.guid, "mapped");
	((struct config *)master->manager->sm.config)->node_names = names;
	sim_rename(node, "Mellanox Technologies Aggregation Node");
	ask("{'command':'sweep'}");
	ck_assert_str_eq(text_at(ask_rows("{'command':'nodes','type':'helper'}"), "0.node"),
			 "mapped");

	const json_t *status = ask("{'command':'status'}");

	ck_assert_int_eq(number_at(status, "fabric.hosts"), 5);
	ck_assert_int_eq(number_at(status, "fabric.helpers"), 1);
}

START_TEST(a_path_is_shown_or_its_lack_explained)
{
	bring_up(TREE, "");
	sim_degrade(sim_host(sim, 5), (struct link_mode){ 4, SPEED_EDR });
	sim_assert_settles(sim);

	const json_t *path = ask("{'command':'path','from':'h1','to':'h5'}");

	ck_assert_uint_eq(json_array_size(at(path, "hops")), 4);
	ck_assert_int_eq(number_at(path, "hops.1.port"),
			 sim_route(sim_node(sim, "s0"), sim_host(sim, 5)->lid));
	ck_assert_str_eq(text_at(path, "hops.3.health"), "degraded");
	ck_assert_int_eq(number_at(path, "rate_mbps"), 100000);
	ck_assert_int_eq(number_at(path, "mtu"), 4096);
	ck_assert_str_eq(text_at(path, "pkey"), "0xffff");

	sim_unplug(sim_host(sim, 5));
	sim_assert_settles(sim);
	path = ask("{'command':'path','from':'h1','to':'h5'}");
	assert_has(text_at(path, "reason"), "last cabled to s1 port 3");

	sim_reconfigure(
		master,
		"partitions: [{name: default, pkey: 0x7fff, members: {all: limited, self: full}}]");
	sim_assert_settles(sim);
	path = ask("{'command':'path','from':'h1','to':'h4'}");
	ck_assert(json_is_false(at(path, "found")));
	assert_has(text_at(path, "reason"), "partition");
}

START_TEST(actions_have_taken_effect_when_they_answer)
{
	bring_up(TREE, "");

	const struct sim_port *uplink = sim_port(sim, "s0", 4), *host = sim_host(sim, 4);

	ck_assert_int_gt(number_at(ask("{'command':'drain','node':'s0','port':4}"), "routes_moved"),
			 0);
	for (unsigned i = 0; i < sim->hosts->len; i++)
		ck_assert_uint_ne(sim_route(uplink->node, sim_host(sim, i)->lid), uplink->number);
	ck_assert_str_eq(text_at(ask_rows("{'command':'links','node':'s0:4'}"), "0.health"),
			 "drained");
	ask_in_vain("refused", "{'command':'drain','node':'s0','port':5}");
	ask("{'command':'undrain','node':'s0:4'}");
	ck_assert_str_eq(text_at(ask_rows("{'command':'links','node':'s0:4'}"), "0.health"), "ok");

	ask("{'command':'port-disable','node':'h4'}");
	ck_assert_uint_eq(host->state, PORT_DOWN);
	ask("{'command':'port-enable','node':'h4'}");
	ck_assert(sim_wait(sim, 10000, host->state == PORT_ACTIVE));
	ask_in_vain("refused", "{'command':'port-disable','node':'h0'}");

	ask("{'command':'port-disable','node':'s1:4'}");
	ask("{'command':'port-enable','node':'s1:4'}");
	sim_assert_settles(sim);

	sim_node(sim, "s1")->silent = true;
	ask_in_vain("refused", "{'command':'port-disable','node':'s1:2'}");
	ask_in_vain("refused", "{'command':'port-reset','node':'s1:1'}");
}

static bool takes_link_down(const uint8_t *mad)
{
	return wire_get(mad, MAD_METHOD) == METHOD_SET &&
	       wire_get(mad, MAD_ATTRIBUTE) == ATTR_PORT_INFO &&
	       wire_get(mad + SMP_DATA, PI_STATE) == PORT_DOWN;
}

/* The Set reaches the switch as a Get, and its answer comes back as a refusal. */
static bool refuse_resets(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	uint32_t *tid = arg;

	if (takes_link_down(mad)) {
		*tid = wire_get(mad, MAD_TID_LOW);
		wire_set((uint8_t *)mad, MAD_METHOD, METHOD_GET);
	} else if (wire_get(mad, MAD_TID_LOW) == *tid) {
		wire_set((uint8_t *)mad, MAD_STATUS, wire_get(mad, MAD_STATUS) | STATUS_BAD_VALUE);
	}
	return true;
}

START_TEST(a_refused_reset_fails_from_either_end)
{
	uint32_t tid = 0;

	bring_up(TREE, "");
	sim->tap = refuse_resets;
	sim->arg = &tid;
	ask_in_vain("refused", "{'command':'port-reset','node':'s0:4'}");
	ask_in_vain("refused", "{'command':'port-reset','node':'s2:1'}");
	ask_in_vain("refused", "{'command':'port-reset','node':'h4'}");
	ck_assert_uint_eq(sim_events(master, "port_action_failed"), 3);
	sim->tap = NULL;
}

static bool fail_elsewhere(void *other, struct sim_port *from, struct sim_port *to,
			   const uint8_t *mad)
{
	static const struct event_type failed = { "port_action_failed", SEVERITY_ERROR };

	if (takes_link_down(mad))
		emit(master->events, &failed, other, "another port is unchanged");
	return true;
}

START_TEST(another_port_s_failure_fails_no_action)
{
	bring_up(TREE, "");
	sim->tap = fail_elsewhere;
	sim->arg = fabric_port(master->manager->sm.fabric, sim_host(sim, 5)->guid)->peer;
	ask("{'command':'port-reset','node':'h4'}");
	ck_assert_uint_gt(sim_events(master, "port_action_failed"), 0);
}

START_TEST(sweeps_can_be_held_and_asked_for)
{
	bring_up(TREE, "");
	ask("{'command':'sweep-off'}");
	sim_unplug(sim_host(sim, 4));
	sim_run(sim, 60000);
	ck_assert_int_eq(number_at(ask("{'command':'status'}"), "fabric.hosts"), 6);
	ck_assert_ptr_nonnull(row_with(ask_rows("{'command':'doctor'}"), "kind", "sweeps_off"));
	ask("{'command':'sweep'}");
	ck_assert_int_eq(number_at(ask("{'command':'status'}"), "fabric.hosts"), 5);
	sim_replug(sim_host(sim, 4));
	ask("{'command':'sweep-on'}");
	sim_assert_settles(sim);
}

START_TEST(a_standby_answers_and_takes_a_handover)
{
	bring_up(TREE, "");
	ask_in_vain("refused", "{'command':'handover'}");

	struct sim_manager *standby = sim_start(sim_host(sim, 5), "");

	sim_run(sim, 10000);
	if (sim_master(sim) != master) {
		standby = master;
		master = sim_master(sim);
	}
	ck_assert_str_eq(text_at(ask_rows("{'command':'sms'}"), "1.replica"), "in-step");
	ck_assert_str_eq(text_at(ask_as(standby, true, "{'command':'status'}"), "result.state"),
			 "standby");
	ck_assert_uint_eq(json_array_size(at(ask_as(standby, true, "{'command':'links'}"), "rows")),
			  10);
	ck_assert_uint_eq(
		json_array_size(
			at(ask_as(standby, true, "{'command':'links','problems':true}"), "rows")),
		0);
	ck_assert_uint_eq(
		json_array_size(at(ask_as(standby, true, "{'command':'doctor'}"), "rows")), 0);
	ck_assert_str_eq(text_at(ask_as(standby, true, "{'command':'counters'}"), "result.message"),
			 "only the master reads counters");
	ck_assert_str_eq(text_at(ask_as(standby, true, "{'command':'drain','node':'s2'}"), "error"),
			 "not-master");
	ask("{'command':'handover','node':'%u'}", standby->port->lid);
	ck_assert_ptr_eq(sim_master(sim), standby);
}

START_TEST(services_are_listed_with_safe_names)
{
	enum { SERVICE_RECORD = 0x31, ID_GID_PKEY_LEASE_NAME = 0x57 };
	uint8_t record[176] = {
		[8] = 0xfe, 0x80, [24] = 0xff, 0xff, [31] = 100, [48] = 'n', '"', '\033'
	};
	uint8_t mad[MAD_SIZE];

	bring_up(TREE, "");
	wire_set(record, WIRE_BYTES(16, 8), sim_host(sim, 4)->guid);
	for (unsigned id = 1; id <= 3; id++) {
		wire_set(record, WIRE_BYTES(0, 8), id);
		sim_sa_mad(mad, METHOD_SET, SERVICE_RECORD, ID_GID_PKEY_LEASE_NAME, record,
			   sizeof(record));
		g_bytes_unref(sim_call(sim_host(sim, 4), 0, mad));
	}

	const json_t *services = ask_rows("{'command':'services'}");

	ck_assert_uint_eq(json_array_size(services), 3);
	ck_assert_str_eq(text_at(services, "2.id"), "0x0000000000000003");
	ck_assert_str_eq(text_at(services, "2.name"), "n\"?");
	ck_assert_str_eq(text_at(services, "2.node"), "h4");
	ck_assert_int_ge(number_at(services, "2.lease_s"), 99);
}

void add_command_tests(TCase *tests)
{
	tcase_add_test(tests, services_are_listed_with_safe_names);
	tcase_add_test(tests, bad_requests_are_explained);
	tcase_add_test(tests, a_reader_can_change_nothing);
	tcase_add_test(tests, a_node_has_many_names);
	tcase_add_test(tests, any_description_stays_text);
	tcase_add_test(tests, a_managed_switch_goes_by_its_system_name);
	tcase_add_test(tests, a_port_is_named_in_many_ways_but_never_guessed);
	tcase_add_test(tests, listings_agree_with_the_fabric);
	tcase_add_test(tests, a_sharp_node_is_no_host_by_any_name);
	tcase_add_test(tests, a_path_is_shown_or_its_lack_explained);
	tcase_add_test(tests, actions_have_taken_effect_when_they_answer);
	tcase_add_test(tests, a_refused_reset_fails_from_either_end);
	tcase_add_test(tests, another_port_s_failure_fails_no_action);
	tcase_add_test(tests, sweeps_can_be_held_and_asked_for);
	tcase_add_test(tests, a_standby_answers_and_takes_a_handover);
}
