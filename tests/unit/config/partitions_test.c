/* Partitions in both formats: who gets which keys and groups, and what is refused. */
#include "site.h"

#include "config/show.h"
#include "policy/access.h"

static const struct config *from_conf(const char *text)
{
	site_write("p", text);
	return site_load("-P p");
}

START_TEST(the_whole_grammar_is_read)
{
	const struct config *config = site_load("-QWP " SAMPLES "partitions.conf");
	size_t count;
	const struct policy_group *groups = policy_groups(config->policy, &count);

	ck_assert_str_eq(keys_of(config, 0x11, NODE_CA, false), "7fff 8010 0030");
	ck_assert_str_eq(keys_of(config, 0x12, NODE_CA, false), "7fff 0010 8020 0020 8030");
	ck_assert_str_eq(keys_of(config, 19, NODE_CA, true), "ffff 8010 8030");
	ck_assert_str_eq(keys_of(config, 0x14, NODE_ROUTER, false), "7fff 0010 8020");
	ck_assert_str_eq(keys_of(config, 0x99, NODE_SWITCH, false), "ffff");
	ck_assert(policy_partition(config->policy, 0x8020)->goes_first &&
		  !policy_partition(config->policy, 0x10)->goes_first);

	ck_assert_uint_eq(count, 6);
	ck_assert_mem_eq(groups[1].mgid, "\xff\x12\x40\x1b\xff\xff\0\0\0\0\0\0\0\0\0\x16",
			 GID_SIZE);
	ck_assert(groups[1].mtu == 5 && groups[1].rate == 16 && groups[1].qkey == 0xb1b);
	ck_assert(groups[2].qkey == 0xdeadbeef && groups[2].mtu == 2 && groups[2].sl == 1);
	ck_assert(groups[2].traffic_class == 4 && groups[2].flow_label == 7);
	ck_assert(groups[3].pkey == 0x8010 && groups[3].sl == 2);
	ck_assert(groups[4].scope == 2 && groups[5].scope == 5 && groups[5].mgid[1] == 0x15);
	assert_round_trips(config);

	config = site_load("-P " SAMPLES "partitions.conf");
	ck_assert_str_eq(keys_of(config, 0x12, NODE_CA, false), "7fff 0010 8020 8030");
	ck_assert_uint_eq(policy_groups(config->policy, &count)[3].sl, 0);
	assert_contains(warnings_of(config), "QoS is off");
}
END_TEST

START_TEST(the_default_partition_is_always_there)
{
	const struct config *config = from_conf("a=1: 0x11=full;");
	size_t count;

	ck_assert_str_eq(keys_of(config, 0x11, NODE_CA, false), "7fff 8001");
	ck_assert_str_eq(keys_of(config, 0x12, NODE_SWITCH, true), "ffff");
	policy_groups(config->policy, &count);
	ck_assert_uint_eq(count, 0);
	ck_assert_str_eq(keys_of(from_conf("Default: SELF=limited, 0x11;"), 0x11, NODE_CA, true),
			 "ffff");
	ck_assert(
		!policy_isolates(from_conf("Default=0xffff, ipoib: ALL=full, SELF=full;")->policy));
}
END_TEST

START_TEST(a_generated_key_is_nobody_elses)
{
	const struct config *config = from_conf("a: 0x11; b=1: 0x12; a: 0x13;");

	ck_assert_str_eq(keys_of(config, 0x11, NODE_CA, false), "7fff 0002");
	ck_assert_str_eq(keys_of(config, 0x12, NODE_CA, false), "7fff 0001");
	ck_assert_str_eq(keys_of(config, 0x13, NODE_CA, false), "7fff 0002");
}
END_TEST

START_TEST(spellings_of_one_policy_are_equal)
{
	const struct policy *policy =
		from_conf("a=0x10,ipoib,mtu=5,rate=16: 0x11=full, 0x12=full;")->policy;

	assert_same_policy(
		policy,
		from_conf("a=0x8010,ipoib,mtu=4096,rate=100,defmember=full:\n18,17,17;")->policy);
	assert_same_policy(
		policy,
		from_yaml(
			"groups: {g: [0x12, 0x11]}\n"
			"partitions: [{name: a, pkey: 16, ipoib: yes, mtu: 4096, rate: 100Gb/s, members: [g: full]}]")
			->policy);
	assert_same_policy(
		policy,
		from_yaml(
			"groups: {g: &g [0x12, 0x11]}\n"
			"partitions: [{name: a, pkey: 16, ipoib: true, mtu: 5, rate: 100, membership: full, members: *g}]")
			->policy);
}
END_TEST

/* Against the plain reading: walk each list, and let the last entry that fits decide. */
START_TEST(the_index_agrees_with_the_lists)
{
	enum { PARTITIONS = 6, PORTS = 12, PHYSICAL = 9 };
	g_autoptr(GRand) random = g_rand_new_with_seed(_i);
	GString *text = g_string_new(NULL);
	unsigned expected[PORTS + 1][PARTITIONS + 1] = { 0 };

	for (unsigned entry = 0; entry < 40; entry++) {
		unsigned pkey = g_rand_int_range(random, 1, PARTITIONS + 1);
		unsigned membership = g_rand_int_range(random, MEMBER_LIMITED, MEMBER_BOTH + 1);
		unsigned who = g_rand_int_range(random, 1, PORTS + SELECT_RANGE);
		unsigned last =
			who + g_rand_int_range(random, 0, 2) * g_rand_int_range(random, 0, 6);

		g_string_append_printf(text, "%u: %s=%s;\n", pkey,
				       who > PORTS ? selector_name(who - PORTS) :
				       who == last ? keep(g_strdup_printf("%u", who)) :
						     keep(g_strdup_printf("%u-%u", who, last)),
				       membership_name(membership));
		for (unsigned guid = 1; guid <= PORTS; guid++)
			if ((who <= guid && guid <= last) || who == PORTS + SELECT_ALL ||
			    who == PORTS + (guid > PHYSICAL ? SELECT_VIRTUAL : 1 + guid % 3) ||
			    (who == PORTS + SELECT_SELF && guid == 1))
				expected[guid][pkey] = membership;
	}
	site_write("p", keep(g_string_free(text, false)));

	const struct config *config = site_load("-WP p");

	for (unsigned guid = 1; guid <= PORTS; guid++) {
		struct policy_port port = { guid, 1 + guid % 3, guid == 1,
					    .is_virtual = guid > PHYSICAL };
		g_autoptr(GArray) held = g_array_new(false, false, sizeof(uint16_t));
		g_autoptr(GString) found = g_string_new(NULL);
		g_autoptr(GString) keys = g_string_new(guid == 1 ? "ffff" : "7fff");

		for (unsigned pkey = 1; pkey <= PARTITIONS; pkey++) {
			const struct partition *partition = policy_partition(config->policy, pkey);

			if (expected[guid][pkey] & MEMBER_FULL)
				g_string_append_printf(keys, " 800%u", pkey);
			if (expected[guid][pkey] & MEMBER_LIMITED)
				g_string_append_printf(keys, " 000%u", pkey);
			if (partition)
				ck_assert_uint_eq(
					policy_membership(config->policy, partition, &port),
					expected[guid][pkey]);
		}
		policy_pkeys(config->policy, &port, held);
		for (guint i = 0; i < held->len; i++)
			g_string_append_printf(found, "%s%04x", i ? " " : "",
					       g_array_index(held, uint16_t, i));
		ck_assert_str_eq(found->str, keys->str);
	}
	assert_round_trips(config);
}
END_TEST

START_TEST(virtual_ports_and_ranges_read_the_same_in_both_formats)
{
	const struct policy *policy =
		from_conf("a=1: ALL_VCAS, 0x0200000000000000-0x02ffffffffffffff=full;")->policy;

	assert_same_policy(policy,
			   from_yaml("partitions: [{name: a, pkey: 1, members: {all_vcas: limited, "
				     "0x0200000000000000-0x02ffffffffffffff: full}}]")
				   ->policy);
}
END_TEST

START_TEST(a_wider_range_widens_access)
{
	const struct policy *named = from_conf("a=1: 0x10, 0x11, 0x13;")->policy;
	const struct policy *range = from_conf("a=1: 0x10-0x13;")->policy;

	ck_assert(access_widens(range, named) && !access_widens(named, range));
	ck_assert(access_widens(from_conf("a=1: 0x10-0x14;")->policy, range));
	ck_assert(!access_widens(from_conf("a=1: 0x10-0x11, 0x12-0x13;")->policy, range));
	ck_assert(access_widens(from_conf("a=1: 0x10-0x13, ALL_VCAS;")->policy, range));
}
END_TEST

START_TEST(changes_are_listed)
{
	const struct config *old = from_conf("a=1: 0x11; b=2: 0x11; c=3,ipoib: ALL;");
	g_autoptr(GPtrArray) changes = config_changes(
		old, old->policy, from_conf("a=1: 0x12; c=3,ipoib,mtu=5: ALL; d=4:;"));

	ck_assert_uint_eq(changes->len, 4);
	ck_assert_str_eq(changes->pdata[0], "partition 0x0001: the member list changes");
	ck_assert_str_eq(changes->pdata[1], "partition 0x0002: name: b, pkey: 0x0002 -> none");
	assert_contains(changes->pdata[2], "mtu: 4096");
	assert_contains(changes->pdata[3], "none -> name: d");
}
END_TEST

static const struct {
	const char *text, *message;
} conf_mistakes[] = {
	{ "a=1: 0x11\n\nb=2: 0x12;", "p:1: expected ';' after the member list" },
	{ "a=1:\n0x11,\n0x12\nb=2,ipoib: ALL;", "p:3: expected ';' after the member list" },
	{ "a=1: 0x11 b=2: 0x12;", "p:1: expected ';'" },
	{ "a=1: ALL;\nb=2: 0x12\n# end\n", "p:2: expected ';'" },
	{ "a=1: mgid=ff12::1\nb=2: 0x12;", "p:1: expected ';'" },
	{ "a=1 0x11;", "p:1: expected ':' between" },
	{ "a=1, ipoib ALL=full;", "p:1: expected ':' between" },
	{ "a=1, ipoib\n0x11,\n0x12;", "p:2: no ':' after the partition yet" },
	{ "a=1", "p:1: expected ':' between" },
	{ "a=1: 0x11;\n0x12;", "p:2: expected ':' between" },
	{ "a=1: 0x11 0x12;", "expected ',' between members" },
	{ "a=1: 0x11=full 0x12=full;", "expected ',' between members" },
	{ "a=1: 0x2c9030000g001;", "'0x2c9030000g001' is not a GUID" },
	{ "a=1: 0x10002c90300000001;", "is not a GUID" },
	{ "a=1: 0002090300000001;", "is not a GUID" },
	{ "a=1: 0x0002c903000000011;", "is not a GUID" },
	{ "a=1: 0x0;", "is not a GUID" },
	{ "a=1: 0x12-0x11;", "neither a GUID nor a rising range" },
	{ "a=1: 0x12-;", "neither a GUID nor a rising range" },
	{ "a=1: ALL=limted;", "p:1: unknown membership 'limted'; did you mean 'limited'?" },
	{ "a=1: ALL=;", "unknown membership ''" },
	{ "a=1: ALL_CA;", "did you mean 'ALL_CAS'?" },
	{ "a=0x10010: ALL;", "'0x10010' is not a P_Key" },
	{ "a=0x8000: ALL;", "is not a P_Key" },
	{ "a=: ALL;", "is not a P_Key" },
	{ "a=1, ipiob: ALL;", "did you mean 'ipoib'?" },
	{ "a=1, ipoib=0: ALL;", "takes no value" },
	{ "a=1, defmember=ful1: ALL;", "did you mean 'full'?" },
	{ "a=1, ipoib, mtu=1500: ALL;", "mtu: '1500' is not an MTU" },
	{ "a=1, ipoib, rate=99: ALL;", "is not an InfiniBand rate" },
	{ "a=1, sl=16: ALL;", "out of range" },
	{ "a=1: mgid=fe80::1;", "is not a multicast GID" },
	{ "a=1:\nmgid=ff12:401b::1;", "p:2: an IP group needs ipoib" },
	{ "a=1,ipoib: mgid=ff12:401b:8002::1;", "has P_Key 0x0002 in it" },
	{ "a=1,ipoib: mgid=ff12:401b::1,mtu=5;", "must have the MTU and rate" },
	{ "a=1: mgid=ff12::1; b=2: mgid=ff12::1;", "is in partition 0x0001 already" },
}, yaml_mistakes[] = {
	{ "partitions:", "p.yaml:1: partitions is empty" },
	{ "partitions:\n- name: a", "p.yaml:2: the partition needs a pkey" },
	{ "partitions:\n- pkey: 0x10010", "is not a P_Key" },
	{ "partitions:\n- pkey: 1\n- pkey: 0x8001", "p.yaml:3: partition '' has the P_Key 0x0001 already" },
	{ "partitions:\n- pkey: 1\n  member: all", "p.yaml:3: unknown key 'member'; did you mean 'members'?" },
	{ "partitions:\n- pkey: 1\n  members: [all]\n  pkey: 2", "p.yaml:4: 'pkey' is given twice" },
	{ "partitions:\n- pkey: 1\n  members:\n    all: limted", "p.yaml:4: unknown membership" },
	{ "partitions:\n- pkey: 1\n  members: [all=full]", "as in 'all: full'" },
	{ "partitions:\n- pkey: 1\n  members: [0x1g]", "is not a GUID" },
	{ "partitions:\n- pkey: 1\n  members: [[1]]", "expected a single value" },
	{ "partitions:\n- pkey: 1\n  mtu: 4096", "add 'ipoib: true'" },
	{ "partitions:\n- {pkey: 1, ipoib: true, rate: 3}", "rate: '3' is not an InfiniBand rate" },
	{ "groups: {storage: 1}\npartitions: [{pkey: 1, members: storge}]", "did you mean 'storage'?" },
	{ "groups: {g: port=a/P1}\npartitions: [{pkey: 1, members: g}]", "cannot be a member" },
	{ "partitions: [{pkey: 1, members: adaptors}]", "did you mean 'adapters'?" },
	{ "qos: {rules: [{source: partition=red}]}", "unknown partition 'red'" },
	{ "groups: {a: 1, b: a}", "a group cannot hold groups" },
	{ "groups: {all: 1}", "cannot name a group" },
	{ "groups: {unused: 0xg}", "neither a GUID" },
};

START_TEST(mistakes_are_named)
{
	for (size_t i = 0; i < G_N_ELEMENTS(conf_mistakes); i++) {
		site_write("p", conf_mistakes[i].text);
		assert_contains(site_refusal("-P p"), conf_mistakes[i].message);
	}
	for (size_t i = 0; i < G_N_ELEMENTS(yaml_mistakes); i++) {
		site_write("p.yaml", yaml_mistakes[i].text);
		assert_contains(site_refusal("-F p.yaml"), yaml_mistakes[i].message);
	}
}
END_TEST

/* Whichever ':' or ';' is lost, the file is refused. */
START_TEST(no_lost_delimiter_goes_unnoticed)
{
	const char *text =
		"Default=0x7fff:ALL;\na=0x10,ipoib: 0x11=full,\n0x12;\n0x20 :\n 0x13 ;\nb: SELF;c=3:;\n";

	for (const char *at = text; (at = strpbrk(at, ":;")); at++) {
		site_write("p", keep(g_strdup_printf("%.*s%s", (int)(at - text), text, at + 1)));
		assert_contains(site_refusal("-P p"), "p:");
	}
}
END_TEST

void add_partitions_tests(TCase *tests)
{
	tcase_add_test(tests, the_whole_grammar_is_read);
	tcase_add_test(tests, the_default_partition_is_always_there);
	tcase_add_test(tests, a_generated_key_is_nobody_elses);
	tcase_add_test(tests, spellings_of_one_policy_are_equal);
	tcase_add_loop_test(tests, the_index_agrees_with_the_lists, 0, 8);
	tcase_add_test(tests, virtual_ports_and_ranges_read_the_same_in_both_formats);
	tcase_add_test(tests, a_wider_range_widens_access);
	tcase_add_test(tests, changes_are_listed);
	tcase_add_test(tests, mistakes_are_named);
	tcase_add_test(tests, no_lost_delimiter_goes_unnoticed);
}
