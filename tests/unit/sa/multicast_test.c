/* Creating, joining and leaving groups; MLIDs; limits; and what a reload does to them. */
#include "client.h"

#define GROUP "ff12:a01c::1"
#define TENANT_BROADCAST "ff12:401b:8010::ffff:ffff"

START_TEST(rounds_of_joining_and_leaving_free_every_mlid)
{
	start("star:3", "");
	for (unsigned round = 0; round < 2000; round++) {
		struct label mgid = numbered("ff12:a01c:", round);

		EQ(join(host(1), mgid.text, JOIN_RDMA_CM, 9), SA_OK);
		EQ(field(MCM_MLID), 0xc001);
		EQ(leave(host(1), mgid.text, 1), SA_OK);
		EQ(field(MCM_JOIN_STATE), 8);
		EQ(leave(host(1), mgid.text, 8), SA_OK);
	}
	EQ(groups_top_mlid(groups()), 0xc000);
	EQ(ledger_count(master->manager->sm.ledger, LEDGER_GROUP), 1);
	EQ(ledger_count(master->manager->sm.ledger, LEDGER_MEMBER), 0);
}

START_TEST(join_states_decide_who_receives_and_who_sustains)
{
	start("ft2:2,2,3", "");
	EQ(join(host(1), GROUP, JOIN_RDMA_CM, JOIN_NON_MEMBER), SA_INVALID);
	EQ(join(host(1), GROUP, LEAVE, JOIN_FULL), SA_INSUFFICIENT_COMPONENTS);
	EQ(join(host(1), GROUP, JOIN_RDMA_CM, 0), SA_INVALID);
	for (unsigned i = 1; i <= 4; i++)
		EQ(join(host(i), GROUP, JOIN_RDMA_CM, 1U << (i - 1)), SA_OK);
	sim_assert_settles(sim);
	ck_assert(sim_multicast(host(3), group(GROUP)->mlid));
	for (unsigned i = 0; i < 6; i++)
		EQ(host(i)->multicasts, i == 1 || i == 2);

	EQ(join(host(3), GROUP, LEAVE, JOIN_NON_MEMBER), SA_OK);
	EQ(field(MCM_JOIN_STATE), JOIN_SEND_ONLY | JOIN_NON_MEMBER);
	EQ(leave(host(3), GROUP, JOIN_FULL | JOIN_NON_MEMBER), SA_INVALID);
	EQ(leave(host(5), GROUP, JOIN_FULL), SA_INVALID);
	EQ(leave(host(1), GROUP, JOIN_FULL), SA_OK);
	EQ(group(GROUP)->members.length, 3);
	EQ(leave(host(4), GROUP, JOIN_SEND_ONLY_FULL), SA_OK);
	ck_assert_ptr_null(group(GROUP));
	EQ(groups_member_count(groups()), 0);
}

START_TEST(mgids_are_assigned_or_checked)
{
	uint8_t first[GID_SIZE];

	start("star:2", "");
	EQ(join(host(1), "::", JOIN_RDMA_CM, JOIN_FULL), SA_OK);
	memcpy(first, record(0), GID_SIZE);
	ck_assert_mem_eq(first, "\xff\x12\xa0\x1b\xfe\x80", 6);
	EQ(field(MCM_MTU), MTU_4096);
	EQ(field(MCM_RATE), 17);
	EQ(join(host(1), "::", JOIN_RDMA_CM | SA_BIT(MCM_SCOPE_BIT), 0x50 | JOIN_FULL), SA_OK);
	EQ(record(0)[1], 0x15);
	ck_assert_mem_ne(first + 2, record(0) + 2, GID_SIZE - 2);
	EQ(join(host(0), gid_label(first).text, LEAVE, JOIN_FULL), SA_OK);
	EQ(join(host(1), "fa12::1", JOIN_RDMA_CM, JOIN_FULL), SA_INVALID);
	EQ(join(host(1), "ff22::1", JOIN_RDMA_CM, JOIN_FULL), SA_INVALID);
	EQ(join(host(1), "ff12:a01b::1", JOIN_RDMA_CM, JOIN_FULL), SA_INVALID);

	struct question foreign = joining(host(1), BROADCAST, JOIN_BROADCAST, JOIN_FULL);

	foreign.record[MCM_PORT_GID + 7] = 1;
	EQ(ask(host(1), &foreign), SA_INVALID_GID);
}

START_TEST(a_refusal_says_what_would_fit)
{
	start("star:4", "");

	struct question question = joining(host(1), BROADCAST, JOIN_IPOIB, JOIN_FULL);

	question.record[38] = 0x85;
	EQ(ask(host(1), &question), SA_INVALID);
	SAYS("join_refused", "h1", BROADCAST, "MTU 4096", "has 2048");

	question = joining(host(2), "ff12:401b:ffff::1", JOIN_IPOIB, JOIN_FULL);
	wire_set(question.record, MCM_QKEY, 0x1234);
	EQ(ask(host(2), &question), SA_INVALID);
	SAYS("join_refused", "h2", "Q_Key 0x1234", "broadcast group's 0xb1b");
	EQ(join(host(2), "ff12:401b:8033::ffff:ffff", JOIN_BROADCAST, JOIN_FULL),
	   SA_INSUFFICIENT_COMPONENTS);
	SAYS("join_refused", "h2", "partition 0x0033 has no IPoIB");

	sim_degrade(host(3), (struct link_mode){ 1, SPEED_SDR });
	sim_assert_settles(sim);
	EQ(join(host(3), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_INVALID);
	SAYS("join_refused", "h3 runs at 2.5 Gb/s (1x SDR)", "needs 10 Gb/s", "check its cable");
	EQ(counters()->joins_refused, 4);
}

START_TEST(proxies_alter_only_what_proxies_made)
{
	start_tenants("");

	struct question question = joining(host(2), TENANT_BROADCAST, JOIN_BROADCAST, JOIN_FULL);

	EQ(ask(host(3), &question), SA_INVALID);
	EQ(ask(host(0), &question), SA_INVALID); /* it sees h2, but is outside the partition */
	EQ(ask(host(1), &question), SA_OK);
	EQ(field(MCM_PROXY), 1);
	question.method = METHOD_DELETE;
	EQ(ask(host(0), &question), SA_INVALID);
	EQ(ask(host(5), &question), SA_OK);
	EQ(join(host(2), TENANT_BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
	EQ(field(MCM_PROXY), 0);
	EQ(ask(host(1), &question), SA_INVALID);
	SAYS("leave_refused", "h2", "came from h1");
	EQ(join(host(3), TENANT_BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_INVALID);
	SAYS("join_refused", "h3 is not in partition 0x0010");
}

START_TEST(only_the_trusted_see_members)
{
	struct question question = { .attribute = SA_MCMEMBER_RECORD };

	start("star:4", "");
	for (unsigned i = 1; i < 4; i++)
		EQ(join(host(i), BROADCAST, JOIN_BROADCAST, i), SA_OK);
	EQ(count_of(host(1), question), 1);
	ck_assert(gid_is_zero(record(0) + MCM_PORT_GID));
	EQ(field(MCM_JOIN_STATE), 0);
	question.key = SA_WELL_KNOWN_KEY;
	EQ(count_of(host(1), question), 3);
	question.mask = SA_BIT(MCM_JOIN_STATE_BIT);
	wire_set(question.record, MCM_JOIN_STATE, JOIN_NON_MEMBER);
	EQ(count_of(host(1), question), 2);
	question.mask = SA_BIT(MCM_PORT_GID_BIT);
	put_gid(question.record + MCM_PORT_GID, host(3));
	EQ(count_of(host(1), question), 1);
	EQ(field(MCM_JOIN_STATE), 3);
}

START_TEST(mlids_run_out_only_among_many_ports_and_are_used_again)
{
	static const unsigned shares[] = { 256, 256, 128, 64 };
	unsigned made = 0, hosts = 0;

	start("ft2:12,2,12", "");
	while (made < 1023) {
		struct sim_port *port = host(++hosts);
		unsigned before = made;

		while (!join(port, numbered("ff12:a01c:", made).text, JOIN_RDMA_CM, JOIN_FULL))
			made++;
		EQ(answer.status, SA_NO_RESOURCES);
		if (hosts <= G_N_ELEMENTS(shares))
			EQ(made - before, shares[hosts - 1]);
		if (hosts == 1)
			SAYS("join_refused", "h1", "256 MLIDs, the limit");
		sim_run(sim, 60000);
	}
	EQ(hosts, 96);
	SAYS("join_refused", "all 1024 MLIDs");
	EQ(join(host(1), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
	sim_unplug(host(2));
	sim_assert_settles(sim);
	EQ(join(host(143), "::", JOIN_RDMA_CM, JOIN_FULL), SA_OK);
	EQ(field(MCM_MLID), 0xc101);
}

/* How many hosts get a packet from h0. */
static unsigned receivers(uint16_t mlid)
{
	unsigned count = 0;

	sim_assert_settles(sim);
	ck_assert(sim_multicast(host(0), mlid));
	for (unsigned i = 0; i < sim->hosts->len; i++)
		count += host(i)->multicasts;
	return count;
}

START_TEST(forty_thousand_solicited_node_groups_take_one_mlid)
{
	start("star:6", "");
	for (unsigned i = 0; i < 40000; i++)
		ck_assert(!join(host(1 + i / MEMBERSHIPS_PER_PORT),
				numbered("ff12:601b:ffff::1:ff00", i).text, JOIN_IPOIB, JOIN_FULL));
	EQ(groups_top_mlid(groups()), 0xc001);
	EQ(receivers(0xc001), 5);
	EQ(join(host(1), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_NO_RESOURCES);
	SAYS("join_refused", "h1", "8192 groups");
	EQ(list(host(1), SA_MCMEMBER_RECORD), 40001);

	EQ(leave(host(1), "ff12:601b:ffff::1:ff00:0", JOIN_FULL), SA_OK);
	EQ(receivers(0xc001), 5);
	for (unsigned i = 1; i <= 5; i++)
		sim_unplug(host(i));
	sim_assert_settles(sim);
	EQ(groups_count(groups()), 1);
	EQ(groups_top_mlid(groups()), 0xc000);
}

START_TEST(a_port_that_loses_its_partition_loses_its_groups)
{
	start_tenants("");
	for (unsigned i = 1; i <= 2; i++) {
		EQ(join(host(i), TENANT_BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
		EQ(join(host(i), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
	}
	sim_assert_settles(sim);

	char *yaml = tenants_yaml(host(4), "");

	sim_reconfigure(master, yaml);
	g_free(yaml);
	EQ(group(TENANT_BROADCAST)->members.length, 1); /* before any table is written */
	EQ(join(host(2), TENANT_BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_INVALID);
	sim_assert_settles(sim);
	EQ(group(TENANT_BROADCAST)->members.length, 1);
	EQ(group(BROADCAST)->members.length, 2);
	ck_assert(sim_multicast(host(1), group(TENANT_BROADCAST)->mlid));
	EQ(host(2)->multicasts, 0);

	sim_reconfigure(master, "partitions: [{name: Default, ipoib: true, members: {all: full}}]");
	sim_assert_settles(sim);
	EQ(groups_count(groups()), 1);
	EQ(group(BROADCAST)->mlid, 0xc000);
}

START_TEST(new_terms_reach_all_ipoib_groups_and_their_members)
{
	start("star:3", "");
	EQ(join(host(1), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
	EQ(join(host(1), "ff12:401b:ffff::1", JOIN_IPOIB, JOIN_FULL), SA_OK);
	EQ(join(host(1), "ff12:601b:ffff:1::5", JOIN_IPOIB, JOIN_FULL), SA_OK);
	host(1)->reregistrations = host(2)->reregistrations = 0;
	sim_reconfigure(
		master,
		"partitions: [{name: Default, ipoib: true, mtu: 4096, members: {all: full}}]");
	sim_assert_settles(sim);
	EQ(group(BROADCAST)->terms.mtu, MTU_4096);
	EQ(group("ff12:401b:ffff::1")->terms.mtu, MTU_4096);
	EQ(group("ff12:601b:ffff:1::5")->terms.mtu, MTU_4096);
	EQ(host(1)->reregistrations, 1);
	EQ(host(2)->reregistrations, 0);
}

START_TEST(a_group_that_outlived_its_broadcast_group_follows_the_next)
{
	start("star:2", "");
	EQ(join(host(1), "ff12:401b:ffff::1", JOIN_IPOIB, JOIN_FULL), SA_OK);
	sim_reconfigure(master,
			"partitions: [{name: Default, ipoib: false, members: {all: full}}]");
	ck_assert_ptr_null(group(BROADCAST));
	sim_reconfigure(
		master,
		"partitions: [{name: Default, ipoib: true, mtu: 4096, members: {all: full}}]");
	EQ(group("ff12:401b:ffff::1")->terms.mtu, MTU_4096);
}

START_TEST(groups_stay_on_the_first_lane)
{
	start("torus:5,5,1,1", "max_lanes: 8");
	ck_assert_uint_gt(master->manager->sm.routes->lanes, 1);

	struct question question = joining(host(1), GROUP, JOIN_RDMA_CM, JOIN_FULL);

	wire_set(question.record, MCM_SL, 1);
	EQ(ask(host(1), &question), SA_INVALID);
	SAYS("join_refused", "SL 1", "can only have 0");

	EQ(join(host(1), GROUP, JOIN_RDMA_CM, JOIN_FULL), SA_OK);
	group(GROUP)->terms.sl = 1; /* as if it dated from when there was one lane */
	host(1)->reregistrations = 0;
	sim_reconfigure(master, "subnet_timeout: 19");
	sim_assert_settles(sim);
	EQ(group(GROUP)->terms.sl, 0);
	EQ(host(1)->reregistrations, 1);
}

void add_multicast_tests(TCase *tests)
{
	tcase_add_test(tests, rounds_of_joining_and_leaving_free_every_mlid);
	tcase_add_test(tests, join_states_decide_who_receives_and_who_sustains);
	tcase_add_test(tests, mgids_are_assigned_or_checked);
	tcase_add_test(tests, a_refusal_says_what_would_fit);
	tcase_add_test(tests, proxies_alter_only_what_proxies_made);
	tcase_add_test(tests, only_the_trusted_see_members);
	tcase_add_test(tests, mlids_run_out_only_among_many_ports_and_are_used_again);
	tcase_add_test(tests, forty_thousand_solicited_node_groups_take_one_mlid);
	tcase_add_test(tests, a_port_that_loses_its_partition_loses_its_groups);
	tcase_add_test(tests, new_terms_reach_all_ipoib_groups_and_their_members);
	tcase_add_test(tests, a_group_that_outlived_its_broadcast_group_follows_the_next);
	tcase_add_test(tests, groups_stay_on_the_first_lane);
}
