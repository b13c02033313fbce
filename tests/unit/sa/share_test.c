/* What a request takes is charged to its sender, under any master, and others keep their share. */
#include "client.h"
#include "mcast/quota.h"
#include "sa/notice_log.h"

static unsigned join_as(struct sim_port *requester, const struct sim_port *member, unsigned number)
{
	return set(requester,
		   joining(member, numbered("ff12:a01c:", number).text, JOIN_RDMA_CM, JOIN_FULL));
}

static void leave_numbered(struct sim_port *member, unsigned number)
{
	EQ(leave(member, numbered("ff12:a01c:", number).text, JOIN_FULL), SA_OK);
}

START_TEST(a_proxy_is_charged_for_the_mlids_that_it_takes)
{
	start_for(_i, "star:8");
	for (unsigned i = 0; i < 256; i++) {
		EQ(join_as(host(1), host(5 + i % 2), i), SA_OK);
		if (i % 3 == 0)
			EQ(join_as(host(2), host(2), i), SA_OK);
	}
	succeed(_i);
	EQ(join_as(host(1), host(4), 1000), SA_NO_RESOURCES);
	SAYS("join_refused", "its proxy", "256 MLIDs", "came from h1");
	EQ(join_as(host(1), host(1), 1000), SA_NO_RESOURCES);

	/* A member that joins for itself takes the charge over. */
	EQ(join_as(host(6), host(6), 1), SA_OK);
	succeed(_i == RESTART ? RESTART : SAME_MASTER);
	EQ(join_as(host(1), host(1), 1000), SA_OK);
	EQ(join_as(host(1), host(1), 1001), SA_NO_RESOURCES);
	for (unsigned i = 0; i < 255; i++)
		EQ(join_as(host(5), host(5), 2000 + i), SA_OK);
}

START_TEST(a_port_that_keeps_abandoned_groups_alive_is_charged_for_them)
{
	unsigned kept = 0;

	start("star:3", "");
	for (unsigned i = 0; i < 2000; i++) {
		EQ(join_as(host(1), host(1), i), SA_OK);
		kept += !join_as(host(2), host(2), i);
		leave_numbered(host(1), i);
	}
	EQ(kept, 257);
}

START_TEST(ports_that_pass_groups_on_cannot_empty_the_reserve)
{
	unsigned next = 0;

	start("star:10", "");
	for (unsigned heir = 3; heir <= 8; heir++)
		for (unsigned pass = 0; pass < 40; pass++) {
			unsigned first = next;

			while (!join_as(host(1), host(1), next))
				next++;
			for (unsigned i = first; i < next; i++)
				join_as(host(heir), host(heir), i);
			for (unsigned i = first; i < next; i++)
				leave_numbered(host(1), i);
		}
	ck_assert_uint_gt(groups_count(groups()), 700);
	for (unsigned i = 0; i < 4; i++)
		EQ(join_as(host(9), host(9), next + i), SA_OK);
}

START_TEST(a_proxy_cannot_fill_a_port_s_own_memberships)
{
	start_for(_i, "star:4");
	for (unsigned i = 0; i <= MEMBERSHIPS_PER_PORT; i++)
		EQ(set(host(1), joining(host(2), numbered("ff12:601b:ffff::1:ff00", i).text,
					JOIN_IPOIB, JOIN_FULL)),
		   i < MEMBERSHIPS_PER_PORT ? SA_OK : SA_NO_RESOURCES);
	SAYS("join_refused", "8192 groups by proxy");
	succeed(_i);
	EQ(join(host(2), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
}

static unsigned take_all(struct quota *quota, uint64_t guid, unsigned capacity)
{
	while (quota_has_room(quota, guid, pool_level(capacity, quota_total(quota))))
		quota_charge(quota, guid, 1);
	return quota_held(quota, guid);
}

START_TEST(twenty_proxies_leave_a_port_all_its_memberships)
{
	struct quota *quota = quota_new();

	EQ(take_all(quota, 1, MEMBERSHIPS_IN_ALL), 524288);
	for (unsigned guid = 2; guid <= 20; guid++)
		take_all(quota, guid, MEMBERSHIPS_IN_ALL);
	ck_assert_uint_ge(take_all(quota, 21, MEMBERSHIPS_IN_ALL), MEMBERSHIPS_PER_PORT);
	quota_free(quota);
}

START_TEST(a_trusted_registrar_cannot_fill_a_port_s_own_services)
{
	start_for(_i, "star:4");
	for (unsigned i = 0; i < 300; i++) {
		struct question question = service(host(2), 1000 + i, "for h2");

		question.key = SA_WELL_KNOWN_KEY;
		EQ(set(host(1), question), SA_OK);
	}
	succeed(_i);
	EQ(counters()->services, 300);
	for (unsigned i = 0; i <= 256; i++)
		EQ(set(host(2), service(host(2), i, "own")), i < 256 ? SA_OK : SA_NO_RESOURCES);
}

static void assert_reports_are_prompt(void)
{
	unsigned before = reports_to(host(1));

	for (unsigned i = 0; i < 20; i++)
		EQ(join(host(1), "::", JOIN_RDMA_CM, JOIN_FULL), SA_OK);
	sim_run(sim, 10);
	EQ(reports_to(host(1)), before + 20);
}

/* More than the MAD engine's window holds are harmless once each has missed a Report. */
START_TEST(mute_ports_do_not_delay_reports_to_others)
{
	unsigned mute = _i ? 40 : 12;
	struct question question = subscription(TRAP_GROUP_CREATED);

	start("star:42", "");
	for (unsigned i = 0; i < 64 * mute; i++) {
		wire_set(question.record, II_LAST_LID, i % 64);
		EQ(set(host(2 + i / 64), question), SA_OK);
		host(2 + i / 64)->ignores_reports = true;
	}
	EQ(set(host(1), question), SA_OK);
	if (_i) {
		EQ(join(host(1), "::", JOIN_RDMA_CM, JOIN_FULL), SA_OK);
		sim_run(sim, 20000);
	}
	assert_reports_are_prompt();
}

START_TEST(a_flood_of_notices_pushes_out_only_its_own)
{
	struct notice_log log = { g_array_new(false, false, sizeof(struct log_entry)) };

	for (unsigned i = 0; i < 3 * NOTICE_LOG_MAX; i++)
		notice_log_append(&log,
				  &(struct log_entry){ .cause_guid = i % 10000 ? 2 + i % 6 : 1 });
	ck_assert_uint_le(log.entries->len, NOTICE_LOG_MAX);
	for (unsigned i = 0; i < 3 * NOTICE_LOG_MAX; i += 10000)
		EQ(notice_log_at(&log, notice_log_find(&log, i))->number, i);
	g_array_unref(log.entries);
}

void add_share_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_proxy_is_charged_for_the_mlids_that_it_takes, 0, SUCCESSIONS);
	tcase_add_test(tests, a_port_that_keeps_abandoned_groups_alive_is_charged_for_them);
	tcase_add_test(tests, ports_that_pass_groups_on_cannot_empty_the_reserve);
	tcase_add_loop_test(tests, a_proxy_cannot_fill_a_port_s_own_memberships, 0, SUCCESSIONS);
	tcase_add_test(tests, twenty_proxies_leave_a_port_all_its_memberships);
	tcase_add_loop_test(tests, a_trusted_registrar_cannot_fill_a_port_s_own_services, 0,
			    SUCCESSIONS);
	tcase_add_loop_test(tests, mute_ports_do_not_delay_reports_to_others, 0, 2);
	tcase_add_test(tests, a_flood_of_notices_pushes_out_only_its_own);
}
