/* Options from each source, and the mistakes in them. */
#include "site.h"

#include <sys/stat.h>

#include "config/show.h"

START_TEST(no_config_gives_an_open_fabric_with_ipoib)
{
	const struct config *config = site_load("");
	size_t count;
	const struct policy_group *group = policy_groups(config->policy, &count);

	ck_assert_str_eq(keys_of(config, 1, NODE_CA, false), "ffff");
	ck_assert(!policy_isolates(config->policy));
	ck_assert_uint_eq(count, 1);
	ck_assert_mem_eq(group->mgid, "\xff\x12\x40\x1b\xff\xff\0\0\0\0\0\0\xff\xff\xff\xff",
			 GID_SIZE);
	ck_assert(group->qkey == 0xb1b && group->mtu == 4 && group->rate == 3 &&
		  group->pkey == 0xffff);
	ck_assert_str_eq(config->state_dir, "/var/lib/ibsmd");
	ck_assert_str_eq(config->runtime_dir, "/run/ibsmd");
	ck_assert(config->mad.node_window == 2 && config->mad.total_window == 64);
	ck_assert(config->sm_key == 1 && config->sweep_interval_ms == 10000 && !config->log_file);
	ck_assert_str_eq(warnings_of(config), "");
	ck_assert_ptr_null(from_yaml("")->state_dir);
	assert_round_trips(config);
}
END_TEST

START_TEST(every_default_is_sound)
{
	for_each_option (row) {
		auto_builder builder;

		builder_init(&builder);
		ck_assert_msg(!row->fallback || builder_set(&builder, row, row->fallback,
							    &(struct setting){ 0 }, NULL),
			      "%s", row->name);
		ck_assert_ptr_eq(option_named(row->name), row);
	}
}
END_TEST

START_TEST(virtual_guids_are_bound_to_hosts)
{
	site_write("c.yaml", "virtual_guid_hosts:\n- 0x10-0x1f on 0xa0\n- 0x30  ON\t0xB0 - 0xb4\n");

	const struct config *config = site_load("-F c.yaml");
	static const uint64_t bounds[] = { 0x10, 0x1f, 0xa0, 0xa0, 0x30, 0x30, 0xb0, 0xb4 };

	ck_assert_uint_eq(config->virtual_guid_hosts->len, 2);
	ck_assert_mem_eq(config->virtual_guid_hosts->data, bounds, sizeof(bounds));
	assert_round_trips(config);
}
END_TEST

START_TEST(flags_read_as_in_opensm)
{
	const struct config *config = site_load(
		"-f sm.log -g 2c903000a1 -l2 -op 5 -s 0 -R FTree,torus-2qos,no_fallback -BJ /p.pid -t 50 --maxsmps 0 -smkey 0x7 -N --subnet_prefix 0xfec0000000000001 -v");

	ck_assert_str_eq(config->log_file, site_path("sm.log"));
	ck_assert_uint_eq(config->port_guid, 0x2c903000a1);
	ck_assert(config->policy->lmc == 2 && config->once && config->priority == 5 &&
		  config->background);
	ck_assert(!config->sweep_interval_ms && config->mad.timeout_ms == 50 &&
		  config->sm_key == 7);
	ck_assert_str_eq(config->policy->routing.engines[0], "ftree");
	ck_assert_str_eq(config->policy->routing.engines[1], "torus-2QoS");
	assert_contains(warnings_of(config), "-R: no_fallback is not supported");
	ck_assert_uint_eq(site_load("--prio 3")->priority, 3);
	ck_assert_str_eq(config->pid_file, "/p.pid");
	ck_assert(config->mad.total_window == 128 && config->log_level == 3);
	ck_assert_uint_eq(config->policy->enforcement, ENFORCE_OFF);
	ck_assert_uint_eq(config->policy->subnet_prefix, 0xfec0000000000001);
	assert_round_trips(config);

	config = site_load(
		"--device mlx5_1 --port 2 --sweep-interval 1.5s --flap_damping=no -f stdout --check-config");
	ck_assert_str_eq(config->device, "mlx5_1");
	ck_assert_str_eq(config->log_file, "stdout");
	ck_assert(config->device_port == 2 && config->sweep_interval_ms == 1500 &&
		  !config->flap_damping);
	ck_assert_int_eq(config->action, CONFIG_CHECK);
	ck_assert_int_eq(site_load("-F missing --help")->action, CONFIG_HELP);
	ck_assert_int_eq(site_load("--version")->action, CONFIG_VERSION);
	config = site_load("-k 10 --subnet_prefix fec0000000000001 --sa-key 10");
	ck_assert(config->sm_key == 0x10 && config->sa_key == 10);
	ck_assert_uint_eq(config->policy->subnet_prefix, 0xfec0000000000001);
	assert_contains(warnings_of(site_load("-R dfp2,updn")),
			"-R: the routing engine dfp2 is not");
	assert_contains(warnings_of(site_load("-S dump")),
			"-S: sa_db_file 'dump' is not supported");
	assert_round_trips(site_load("-R dfp2,no_fallback"));
	assert_contains(keep(config_usage()), "-p, --priority N");
	assert_contains(warnings_of(site_load("-A -z --console local")),
			"--console: console 'local' is not supported");
}
END_TEST

START_TEST(later_sources_override_earlier_ones)
{
	site_write("a.conf", "lmc 1\nsm_priority 1\nsm_sl 1\n");
	site_write("sub/b.yaml", "lmc: 2\npriority: 2\nstate_dir: state\nruntime_dir: /yaml\n");
	site_setenv("RUNTIME_DIRECTORY", "/environment");

	const struct config *config = site_load("-p 3 -F sub/b.yaml -F a.conf");
	const char *shown = keep(config_show(config, config->policy));

	ck_assert(config->policy->sm_sl == 1 && config->policy->lmc == 2 && config->priority == 3);
	ck_assert_str_eq(config->state_dir, site_path("sub/state"));
	ck_assert_str_eq(config->runtime_dir, "/environment");
	ck_assert(g_regex_match_simple("^sm_sl: 1 +# .*a.conf:3$", shown, G_REGEX_MULTILINE, 0));
	ck_assert(g_regex_match_simple("^priority: 3 +# -p$", shown, G_REGEX_MULTILINE, 0));
	ck_assert(g_regex_match_simple("^max_vls: 15 +# default$", shown, G_REGEX_MULTILINE, 0));
	ck_assert(g_regex_match_simple("^lmc: 0 +# inherited",
				       keep(config_show(config, from_yaml("")->policy)),
				       G_REGEX_MULTILINE, 0));
	ck_assert_str_eq(site_load("--runtime-dir /flag")->runtime_dir, "/flag");
}
END_TEST

START_TEST(opensm_conf_is_honoured)
{
	site_write("opensm.conf", sample("opensm.conf"));

	const struct config *config = site_load("-F opensm.conf");
	const struct policy *policy = config->policy;

	ck_assert(config->m_key == 0xc0ffee01 && config->m_key_lease_s == 60 &&
		  config->priority == 7);
	ck_assert(config->sweep_interval_ms == 5000 && config->log_level == 2);
	ck_assert(policy->max_vls == 4 && policy->packet_lifetime == 20 && policy->qos);
	ck_assert_uint_eq(policy->enforcement, ENFORCE_INBOUND);
	ck_assert_uint_eq(policy_vl_settings(policy, QOS_ADAPTER).high_limit, 6);
	ck_assert_uint_eq(policy_vl_settings(policy, QOS_ROUTER).high_limit, UNSET);
	ck_assert_uint_eq(policy->virtual_ports, VIRTUAL_PORTS_ON);
	ck_assert_uint_eq(config->warnings->len, 1);
	assert_contains(warnings_of(config),
			"opensm.conf:24: sweep_on_trap 'FALSE' is not supported");
	assert_round_trips(config);

	site_write(
		"c",
		"sweep_on_trap FALSE\nsweep_on_trap FALSE\nbrand_new 1\nuse_ucast_cach TRUE\nrouting_engine dfp2\n"
		"perfmgr TRUE\nperfmgr_sweep_time_s 5\nnue_max_num_vls 2\nallowed_sm_guids 0\n");
	config = site_load("-F c");
	ck_assert_uint_eq(config->warnings->len, 4);
	assert_contains(warnings_of(config), "did you mean 'use_ucast_cache'");
	ck_assert(config->counter_interval_ms == 5000 && !config->allowed_managers->len);
	ck_assert_uint_eq(config->policy->routing.max_lanes, 1);
	ck_assert_uint_eq(site_load("-F c -R nue")->policy->routing.max_lanes, 2);
	assert_round_trips(config);

	site_write("c", "ar_mode 3\nshield_mode 3\nar_sl_mask 0xFFFF\nhbf_sl_mask 0xFFFF\n"
			"adv_routing_engine auto\nuse_mfttop FALSE\n");
	ck_assert_uint_eq(site_load("-F c")->warnings->len, 1);
	ck_assert(!site_load("-F c")->policy->routing.adaptive);
	ck_assert(site_load("-F c -R ar_torus")->policy->routing.adaptive);
	assert_round_trips(site_load("-F c -R ar_minhop"));
	ck_assert(!site_load("-F c -R ar_updn --adaptive-routing=false")->policy->routing.adaptive);
	assert_contains(warnings_of(site_load("-R ar_updn")), "unless adaptive_routing");
	ck_assert(config->use_mfttop && !site_load("-F c")->use_mfttop);
	site_write("c", "ar_mode 0\nshield_mode 0\nar_sl_mask 0x0\n");
	ck_assert_uint_eq(site_load("-F c")->warnings->len, 0);
	ck_assert(!site_load("-F c -R ar_updn")->policy->routing.adaptive);
	ck_assert(!site_load("-F c")->policy->adaptive_fast_recovery);

	ck_assert(config->clear_stuck_counters);
	site_write("c", "perfmgr FALSE\n");
	ck_assert(!site_load("-F c")->clear_stuck_counters);
}
END_TEST

START_TEST(keys_stay_secret)
{
	const struct config *config =
		from_yaml("m_key: 0xabc123\nsm_key: 0xabc124\nsa_key: 0xabc125");
	g_autoptr(GPtrArray) changes = config_changes(config, config->policy, from_yaml("lmc: 1"));

	ck_assert_ptr_null(strstr(keep(config_show(config, config->policy)), "abc12"));
	assert_contains(keep(config_to_yaml(config)), "m_key: 0x0000000000abc123");
	assert_same_policy(config->policy, from_yaml("")->policy);
	ck_assert_uint_eq(changes->len, 4);
	ck_assert_str_eq(changes->pdata[2], "m_key: changes");
	ck_assert_str_eq(changes->pdata[3], "lmc: 0 -> 1");
}
END_TEST

#define SECRET "abc123abc123abc123abc123abc123ab"

START_TEST(secrets_are_read_converted_and_never_shown)
{
	site_write("c", "m_key_per_port TRUE\nm_key_secrets 0x" SECRET ", " SECRET "EF");

	const struct config *config = site_load("-F c");

	assert_contains(warnings_of(config), "protection level 1, not 2");
	ck_assert_ptr_null(strstr(keep(config_show(config, config->policy)), "abc12"));
	config = from_yaml(keep(config_to_yaml(config)));
	ck_assert(config->m_key_per_port && config->m_key_protection == 1);
	ck_assert_str_eq(config->m_key_secrets[0], SECRET);
	ck_assert_str_eq(config->m_key_secrets[1], SECRET "ef");
}
END_TEST

START_TEST(no_error_quotes_a_key)
{
	static const char *const texts[] = {
		"m_key 0xabc123x",
		"m_key=0xabc123",
		"m_key_secrets abc123",
		"m_key_secrets: [abc123abc123abc123abc123abc123ab, abc123]",
		"m_key0xabc123",
		"guid 0\nsm_key 0xabc123\nlmc 9",
		"lmc 1 sa_key 0xabc123",
		"lmc 9\nM_KEY 0xabc123",
		"lmc 9\ncc_key 0xabc123",
		"m_key: \"0xabc123\"\nlmc: 9",
		"lmc: 1\n  m-key 0xabc123",
		"{m_key:0xabc123}",
	};
	static const char *const flags[] = { "-F c",  "-F c.yaml", "-P c",
					     "-QY c", "-u c",	   "-R file -U c" };

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++) {
		site_write("c", texts[i]);
		site_write("c.yaml", texts[i]);
		for (size_t j = 0; j < G_N_ELEMENTS(flags); j++) {
			const char *message = site_refusal(flags[j]);

			ck_assert_msg(!strstr(message, "abc12"), "%s: %s", flags[j], message);
		}
		ck_assert_ptr_null(strstr(warnings_of(site_load("--node-name-map c")), "abc12"));
	}
	ck_assert_ptr_null(strstr(site_refusal("--smkey0xabc123"), "abc12"));
	ck_assert_ptr_null(strstr(site_refusal("-k 0x 0abc123"), "abc12"));
	ck_assert_ptr_null(strstr(site_refusal("-k 1 0xabc123"), "abc12"));
	site_write("c", "lmc 1\nm_key 0xabc123");
	ck_assert_str_eq(site_refusal("-P c"),
			 "c: sets m_key, so it is a config file, which goes after -F");
	site_write("c", "# needs an m_key too\nteam_key=1: ALL;");
	ck_assert(policy_isolates(site_load("-P c")->policy));
}
END_TEST

START_TEST(a_file_with_keys_that_all_may_read_is_reported)
{
	site_write("c", "m_key 0\nsm_key 1");
	site_write("c.yaml", "m_key: 0xabc123");
	ck_assert(!chmod(site_path("c"), 0644));
	ck_assert_str_eq(warnings_of(site_load("-F c -F c.yaml -k 0x7")), "");
	ck_assert(!chmod(site_path("c.yaml"), 0644));
	assert_contains(warnings_of(site_load("-F c -F c.yaml")),
			"c.yaml: has keys, and every user");
}
END_TEST

START_TEST(time_codes_survive_as_durations)
{
	for (unsigned code = 0; code < 32; code++)
		assert_round_trips(site_load(keep(g_strdup_printf("--hoq-lifetime %u", code))));
	ck_assert_uint_eq(from_yaml("subnet_timeout: 500ms")->policy->subnet_timeout, 17);
}
END_TEST

static const struct {
	const char *flags, *text, *message;
} mistakes[] = {
	{ "-F c", "\nsm_sl 77", "c:2: sm_sl: '77' is out of range (0 to 15)" },
	{ "-F c", "virt_enabled 3", "c:1: virt_enabled: '3' is out of range (0 to 2)" },
	{ "-F c.yaml", "virtual_guid_hosts: [0x10]", "expected GUIDS on HOSTS, not '0x10'" },
	{ "-F c.yaml", "virtual_guid_hosts: [0x20-0x10 on 1]", "nor a rising range" },
	{ "-F c.yaml", "virtual_guid_hosts:", "has no value" },
	{ "-F c", "lmc 9", "c:1: lmc: '9' is out of range (0 to 7)" },
	{ "-F c", "lmc -1", "'-1' is not a number" },
	{ "-F c", "lmc", "'' is not a number" },
	{ "-F c", "lmc 1 2", "'1 2' is not a number" },
	{ "-F c", "sm_priority 010", "could be octal" },
	{ "-F c", "sweep_interval 1O", "c:1: sweep_interval: '1O' is not a time" },
	{ "-F c", "qos TURE", "neither true nor false" },
	{ "-F c", "part_enforce bot", "did you mean 'both'?" },
	{ "-F c", "partition_config_fiel /x", "did you mean 'partition_config_file'?" },
	{ "-F c", "partition_file /x", "did you mean 'partition_config_file'?" },
	{ "-F c", "tenants_policy_enabled TRUE", "not safe to ignore" },
	{ "-F c", "m_key_per_port TRUE\nm_key 0x1234", "c:1: m_key_per_port needs m_key_secrets" },
	{ "-F c", "m_key_secrets 0x1234", "secret 1 is not 32 to 128 hexadecimal digits" },
	{ "-F c", "m_key_per_port TRUE\nm_key_secrets " SECRET "\nm_key_protection_level 2",
	  "c:3: with m_key_per_port the protection level must be 1" },
	{ "-F c", "0x2c903000a1 leaf", "is it an opensm.conf?" },
	{ "-F c", "lmc: 1", "end the file's name with .yaml" },
	{ "-F c", "Default=0x7fff:ALL=full;", "a partition file goes after -P" },
	{ "-F c", "lmc=1", "expected a key, a space and a value, at 'lmc'" },
	{ "--routing ftree", "", "starts several flags, such as '--routing-engine'" },
	{ "-F c", "qos_sl2vl 0,16", "out of range" },
	{ "-F c", "qos_vlarb_low 0:4,1", "expected VL:WEIGHT" },
	{ "-F c", "qos TRUE\nqos_sl2vl 15,0", "drops SL 0, on which hosts reach the SA" },
	{ "-F c", "subnet_prefix 0", "c:1: the subnet prefix" },
	{ "-F c.yaml", "\n\npriorty: 1",
	  "c.yaml:3: unknown option 'priorty'; did you mean 'priority'?" },
	{ "-F c.yaml", "sm_priority: 1", "did you mean 'priority'?" },
	{ "-F c.yaml", "partitons: []", "did you mean 'partitions'?" },
	{ "-F c.yaml", "qos:\n  adaptors: {}", "did you mean 'qos.adapters'?" },
	{ "-F c.yaml", "lmc: 1\nLMC: 2", "c.yaml:2: 'LMC' is given twice" },
	{ "-F c.yaml", "lmc: [1]", "expected a single value" },
	{ "-F c.yaml", "m_key:", "has no value" },
	{ "-F c.yaml", "partition_file:", "has no value" },
	{ "-F c.yaml", "allowed_managers: []", "has no value" },
	{ "-F c.yaml", "lmc 1", "expected lines of 'name: value'" },
	{ "-F c.yaml", "lmc: 1\n---\nlmc: 2", "c.yaml:3: a second document" },
	{ "-F c.yaml", "lmc: [1\npriority: 2", "that starts on line 1" },
	{ "-F c.yaml", "a: &a [*a]", "no anchor 'a'" },
	{ "-F c.yaml", "qos:\n  max_vls: 1\n\tenabled: no",
	  "c.yaml:3: the indentation mixes tabs" },
	{ "-F c.yaml", "qos:\n\trules:\n\t  - sl: 1", "c.yaml:3: the indentation mixes tabs" },
	{ "-F c.yaml", "smp_timeout: 0", "out of range (1ms to 1min)" },
	{ "-F c.yaml", "metrics_listen: localhost", "neither PORT nor ADDRESS:PORT" },
	{ "-p c", "", "-p: 'c' is not a priority (0 to 15); a partition file goes after -P" },
	{ "-p 16", "", "-p: '16' is out of range" },
	{ "-f opensm.conf", "", "a config file goes after -F" },
	{ "-P ''", "", "-P: the value is empty" },
	{ "-l", "", "'-l' needs a value" },
	{ "--priorty 1", "", "did you mean '--priority'?" },
	{ "-j", "", "unknown flag '-j'" },
	{ "c", "", "unexpected argument 'c'" },
	{ "-R fttree", "", "unknown routing engine 'fttree'" },
	{ "-R file", "", "needs a table dump" },
	{ "-R file -U c", "nothing", "c: table dump: no tables found" },
	{ "-I", "", "not safe to ignore" },
	{ "-c c", "", "ibsmctl config convert" },
	{ "-F c -F c", "", "at most one" },
	{ "-u c", "0x1\nspine", "c:2: 'spine' is not a GUID" },
	{ "-a c", "0x1\n0xg", "c:2: '0xg' is not a GUID" },
	{ "-F c", "guid 0x1,0x2", "one ibsmd runs on one port" },
	{ "--flap-damping maybe", "", "unexpected argument" },
	{ "--check-config --expected-topology nowhere", "", "nowhere" },
};

START_TEST(mistakes_are_named)
{
	for (size_t i = 0; i < G_N_ELEMENTS(mistakes); i++) {
		site_write("c", mistakes[i].text);
		site_write("c.yaml", mistakes[i].text);
		assert_contains(site_refusal(mistakes[i].flags), mistakes[i].message);
	}
}
END_TEST

static const struct {
	const char *flags, *text, *warning;
} lesser_faults[] = {
	{ "--node-name-map c", "0x1 \"leaf", "c:1: the name has no closing" },
	{ "--node-name-map c", "0x1 \"a\033[2J\"", "control character" },
	{ "--node-name-map nowhere", "", "nowhere: No such file or directory; going on" },
	{ "-a c", "0x1\nspines", "c:2: 'spines' is no GUID, and port groups are not read" },
	{ "--check-config -F c", "log_file /var/log/opensm.log", "unit cannot write" },
	{ "--check-config -f /var/log/ibsmd/../x", "", "unit cannot write" },
	{ "-F c", "routing_engine kdor-ghc", "kdor-ghc" },
};

START_TEST(lesser_faults_are_warned_of)
{
	for (size_t i = 0; i < G_N_ELEMENTS(lesser_faults); i++) {
		site_write("c", lesser_faults[i].text);

		const struct config *config = site_load(lesser_faults[i].flags);

		assert_contains(warnings_of(config), lesser_faults[i].warning);
		ck_assert_ptr_null(config->policy->routing.root_guids);
	}
	ck_assert_str_eq(warnings_of(site_load("--check-config -f /var/log/ibsmd/log")), "");
	site_write("c", "<guid> \"to come\"\n0x2 \"spine\"");
	ck_assert_str_eq(
		g_hash_table_lookup(site_load("--node-name-map c")->node_names, &(uint64_t){ 2 }),
		"spine");
}
END_TEST

START_TEST(a_boolean_flag_takes_its_value_after_a_blank_too)
{
	const struct config *config = site_load("--flap-damping false --once --daemon true -p 3");

	ck_assert(!config->flap_damping && config->once && config->background);
	ck_assert_uint_eq(config->priority, 3);
}
END_TEST

void add_options_tests(TCase *tests)
{
	tcase_add_test(tests, no_config_gives_an_open_fabric_with_ipoib);
	tcase_add_test(tests, every_default_is_sound);
	tcase_add_test(tests, virtual_guids_are_bound_to_hosts);
	tcase_add_test(tests, flags_read_as_in_opensm);
	tcase_add_test(tests, later_sources_override_earlier_ones);
	tcase_add_test(tests, opensm_conf_is_honoured);
	tcase_add_test(tests, keys_stay_secret);
	tcase_add_test(tests, secrets_are_read_converted_and_never_shown);
	tcase_add_test(tests, no_error_quotes_a_key);
	tcase_add_test(tests, a_file_with_keys_that_all_may_read_is_reported);
	tcase_add_test(tests, time_codes_survive_as_durations);
	tcase_add_test(tests, mistakes_are_named);
	tcase_add_test(tests, lesser_faults_are_warned_of);
	tcase_add_test(tests, a_boolean_flag_takes_its_value_after_a_blank_too);
}
