/* Finding and reading files: usual places, missing ones, reloads, encodings and limits. */
#include "site.h"

#include <sys/stat.h>
#include <unistd.h>

#include "config/codec.h"
#include "config/show.h"

#define CLOSED "Default=0x7fff: ALL=limited;"
#define OPEN "Default=0x7fff, ipoib: ALL=full;"

START_TEST(usual_places_are_used_without_yaml)
{
	site_write("etc/rdma/opensm.conf", "lmc 1");
	site_write("etc/opensm/partitions.conf", CLOSED);
	site_write("etc/opensm/ib-node-name-map", sample("node-name-map"));
	site_write("etc/opensm/qos-policy.conf", sample("qos-policy.conf"));
	site_write("etc/opensm/torus-2QoS.conf", "torus 4 4 1");
	site_write("etc/rdma/prefix-routes.conf", "* *");

	const struct config *config = site_load("");

	ck_assert(config->policy->lmc == 1 && policy_isolates(config->policy));
	ck_assert_str_eq(g_hash_table_lookup(config->node_names, &(uint64_t){ 0xa01 }), "leaf #1");
	ck_assert_str_eq(g_hash_table_lookup(config->node_names, &(uint64_t){ 0xa02 }), "spine");
	ck_assert_uint_eq(config->files->len, 4);
	ck_assert_uint_eq(site_load("-Q")->files->len, 5);
	assert_contains(warnings_of(config), "routing finds the torus from its cabling");
	ck_assert_uint_eq(config->policy->prefix_routes->len, 1);

	site_write("etc/ibsmd/ibsmd.yaml", "priority: 1");
	assert_contains(site_refusal(""),
			"states no partitions, but there are some in etc/opensm/partitions.conf");
	site_write("etc/ibsmd/ibsmd.yaml", "partition_file: ../opensm/partitions.conf");
	config = site_load("");
	ck_assert(!config->policy->lmc && policy_isolates(config->policy) && !config->node_names);
}
END_TEST

START_TEST(a_null_partition_file_is_the_usual_one)
{
	site_write("c", "partition_config_file (null)\nqos TRUE\nqos_policy_file (null)");
	site_write("etc/opensm/partitions.conf", CLOSED);
	site_write("etc/opensm/qos-policy.conf", sample("qos-policy.conf"));

	const struct policy *policy = site_load("-F c")->policy;

	ck_assert(policy_isolates(policy) && !policy->qos_rules->len);
}
END_TEST

START_TEST(a_missing_or_empty_partition_file_is_refused)
{
	ck_assert_str_eq(site_refusal("-P p"), "p: No such file or directory");
	site_write("c.yaml", "partition_file: p");
	ck_assert_str_eq(site_refusal("-F c.yaml"), "p: No such file or directory");

	site_write("p", "# nothing\n");
	site_write("c", "partition_config_file p");
	assert_contains(site_refusal("-P p"), "p: defines no partition");
	assert_contains(site_refusal("-F c"), "p: defines no partition");

	unlink(site_path("p"));
	ck_assert(!symlink("unmounted/p", site_path("p")));
	ck_assert_str_eq(site_refusal("-F c"), "p: No such file or directory");

	ck_assert(!mkfifo(site_path("pipe"), 0600));
	assert_contains(site_refusal("-P pipe"), "is a pipe");
	assert_contains(site_refusal("-P ."), "Is a directory");

	site_write("q", OPEN);
	site_write("c.yaml", "partitions: [{name: Default}]");
	assert_contains(site_refusal("-F c.yaml -P q"), "keep them in one place");
}
END_TEST

START_TEST(files_of_a_generated_opensm_conf_may_be_absent)
{
	site_write(
		"c",
		"partition_config_file p\nroot_guid_file r\nqos TRUE\nqos_policy_file q\nprefix_routes_file x");

	const struct config *config = site_load("-F c");
	g_autoptr(GError) error = NULL;

	ck_assert_uint_eq(config->warnings->len, 3);
	ck_assert(config_may_replace(config, NULL, NULL) &&
		  config_may_replace(config, config->policy, NULL));
	ck_assert(!config_may_replace(config, from_yaml("partitions: [{name: Default}]")->policy,
				      &error));
	assert_contains(error->message, "/p: does not exist, and going on would open the fabric");
	assert_round_trips(config);
}
END_TEST

START_TEST(partitions_do_not_vanish_at_a_reload)
{
	site_write("c.yaml", "partitions: [{name: Default}]");

	const struct config *running = site_load("-F c.yaml");

	site_write("c.yaml", "");
	assert_contains(site_reload_refusal(running), "c.yaml: no longer gives the partitions");
	ck_assert(!config_may_replace(site_load("-F c.yaml"), running->policy, NULL));
	ck_assert(config_may_replace(site_load("-F /dev/null"), running->policy, NULL));
	ck_assert(!config_may_replace(site_reload(site_load("")), running->policy, NULL));
	ck_assert(config_states_partitions(running) && !config_states_partitions(site_load("")));

	site_write("etc/opensm/partitions.conf", CLOSED);
	running = site_load("");
	unlink(site_path("etc/opensm/partitions.conf"));
	assert_contains(site_reload_refusal(running), "partitions.conf: does not exist");
	site_write("etc/opensm/partitions.conf", OPEN);
	ck_assert(!policy_isolates(site_reload(running)->policy));
}
END_TEST

START_TEST(a_reload_keeps_what_needs_a_restart)
{
	site_write("c.yaml", "device: a\nport: 1\npriority: 1");

	const struct config *running = site_load("-F c.yaml -l 1");

	site_write("c.yaml", "device: b\npriority: 2");

	const struct config *next = site_reload(running);

	ck_assert_str_eq(next->device, "a");
	ck_assert(next->device_port == 1 && next->priority == 2 && next->policy->lmc == 1);
	assert_contains(warnings_of(next), "the change of device takes effect at the next start");
}
END_TEST

START_TEST(routing_files_travel_with_the_policy)
{
	site_write(
		"dump",
		"Unicast lids [0-1] of switch Lid 1 guid 0x0000000000000a01 ('leaf'):\n0x0001 000\n");

	const struct config *config =
		site_load("-R file -U dump -a " SAMPLES "root-guids -G " SAMPLES "root-guids");
	const struct routing_options *routing = &config->policy->routing;

	ck_assert(routing->root_guids->len == 2 && routing->io_guids->len == 2 &&
		  !routing->compute_guids);
	ck_assert_uint_eq(g_array_index(routing->root_guids, uint64_t, 1), 0xa03);
	ck_assert_uint_gt(g_bytes_get_size(routing->table_dump), 0);
	assert_round_trips(config);
}
END_TEST

static char *replaced(const char *text, const char *old, const char *new)
{
	GString *result = g_string_new(text);

	g_string_replace(result, old, new, 0);
	return keep(g_string_free(result, false));
}

START_TEST(files_read_the_same_however_they_were_saved)
{
	static const struct {
		const char *sample, *name, *flags;
	} kinds[] = {
		{ "opensm.conf", "f", "-F f" },
		{ "partitions.conf", "f", "-QP f" },
		{ "qos-policy.conf", "f", "-QY f" },
		{ "root-guids", "f", "-a f" },
		{ "../../../../etc/ibsmd.yaml", "f.yaml", "-F f.yaml" },
	};
	const char *clean = sample(kinds[_i].sample);
	const char *saved[] = {
		replaced(clean, "\n", "\r\n"),
		replaced(clean, "\n", "\r"),
		replaced(clean, "\n", " \t\n\n"),
		replaced(clean, g_str_has_suffix(kinds[_i].name, ".yaml") ? "  " : " ", "\t"),
		replaced(clean, g_str_has_suffix(kinds[_i].name, ".yaml") ? "- " : "    ",
			 g_str_has_suffix(kinds[_i].name, ".yaml") ? "-\t" : "\t"),
		replaced(clean, " ", "\xc2\xa0"),
		keep(g_strconcat("\xef\xbb\xbf", clean, NULL)),
		keep(g_strchomp(g_strdup(clean))),
		keep(g_ascii_strup(clean, -1)),
		keep(g_ascii_strdown(clean, -1)),
	};

	site_write(kinds[_i].name, clean);

	const char *expected = keep(config_to_yaml(site_load(kinds[_i].flags)));

	for (size_t i = 0; i < G_N_ELEMENTS(saved); i++) {
		/* A tab inside a name makes another name. */
		site_write(kinds[_i].name, replaced(saved[i], "login1\tHCA", "login1 HCA"));
		ck_assert_msg(!g_ascii_strcasecmp(keep(config_to_yaml(site_load(kinds[_i].flags))),
						  expected),
			      "form %zu", i);
	}
}
END_TEST

START_TEST(oversized_input_is_refused)
{
	GString *bomb = g_string_new("a0: &a0 [x, x, x, x, x, x, x, x, x]\n");

	for (unsigned i = 1; i < 14; i++)
		g_string_append_printf(bomb, "a%u: &a%u [*a%u, *a%u, *a%u, *a%u, *a%u, *a%u]\n", i,
				       i, i - 1, i - 1, i - 1, i - 1, i - 1, i - 1);
	site_write("c.yaml", keep(g_string_free(bomb, false)));
	assert_contains(site_refusal("-F c.yaml"), "with its aliases written out");

	site_write("c.yaml", keep(g_strnfill(1000000, '[')));
	assert_contains(site_refusal("-F c.yaml"), "nested more than 16 deep");

	ck_assert(!truncate(site_path("c.yaml"), 1LL << 32));
	assert_contains(site_refusal("-F c.yaml"), "larger than the limit of 32 MiB");
	assert_contains(site_refusal("-P /dev/zero"), "NUL bytes");

	GString *product = g_string_new("groups: {g: [1");

	for (unsigned i = 0; i < 3000; i++)
		g_string_append(product, ",1");
	g_string_append(product, "]}\npartitions: [{pkey: 1, members: [g");
	for (unsigned i = 0; i < 3000; i++)
		g_string_append(product, ",g");
	site_write("c.yaml", keep(g_string_free(g_string_append(product, "]}]"), false)));
	assert_contains(site_refusal("-F c.yaml"), "more than 4000000 members");
}
END_TEST

START_TEST(the_shipped_example_loads)
{
	const struct config *config = site_load("-F " SOURCE_DIR "/etc/ibsmd.yaml");

	ck_assert_str_eq(warnings_of(config), "");
	ck_assert_str_eq(keys_of(config, 0x0002c90300a00001, NODE_CA, false), "ffff 8010 0020");
	ck_assert_str_eq(keys_of(config, 0x0002c90300c00001, NODE_CA, false), "7fff 8020");
	assert_round_trips(config);
}
END_TEST

START_TEST(a_damaged_policy_is_refused)
{
	g_autoptr(GBytes) whole =
		policy_encode(site_load("-F " SOURCE_DIR "/etc/ibsmd.yaml")->policy);

	for (size_t size = 0; size < g_bytes_get_size(whole); size++) {
		g_autoptr(GBytes) cut = g_bytes_new_from_bytes(whole, 0, size);

		ck_assert_ptr_null(policy_decode(cut));
	}

	struct policy *wild = policy_new();

	wild->max_vls = wild->routing.max_lanes = 1;
	wild->lmc = 9;

	g_autoptr(GBytes) bytes = policy_encode(wild);

	ck_assert_ptr_null(policy_decode(bytes));
	policy_unref(wild);
}
END_TEST

void add_files_tests(TCase *tests)
{
	tcase_add_test(tests, usual_places_are_used_without_yaml);
	tcase_add_test(tests, a_null_partition_file_is_the_usual_one);
	tcase_add_test(tests, a_missing_or_empty_partition_file_is_refused);
	tcase_add_test(tests, files_of_a_generated_opensm_conf_may_be_absent);
	tcase_add_test(tests, partitions_do_not_vanish_at_a_reload);
	tcase_add_test(tests, a_reload_keeps_what_needs_a_restart);
	tcase_add_test(tests, routing_files_travel_with_the_policy);
	tcase_add_loop_test(tests, files_read_the_same_however_they_were_saved, 0, 5);
	tcase_add_test(tests, oversized_input_is_refused);
	tcase_add_test(tests, the_shipped_example_loads);
	tcase_add_test(tests, a_damaged_policy_is_refused);
}
