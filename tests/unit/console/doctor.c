/* Each fault gives its finding, at the right place, in order of harm; a sound fabric gives none. */
#include <infiniband/mad.h>
#include <string.h>

#include "console_test.h"
#include "ib/nvidia.h"

#define TREE "ft2:2,2,3"

enum { HOUR_MS = 60 * 60 * 1000 };

static json_t *findings(void)
{
	return ask_rows("{'command':'doctor'}");
}

static json_t *finding(const char *kind)
{
	json_t *all = findings(), *found = row_with(all, "kind", kind);

	ck_assert_msg(found, "no %s; the first is %s", kind, text_at(all, "0.problem"));
	return found;
}

static void assert_sound(void)
{
	const json_t *all = findings();

	ck_assert_str_eq(text_at(all, "0.kind"), "no_standby");
	ck_assert_uint_eq(json_array_size(all), 1);
}

START_TEST(a_dropping_host_comes_first_despite_restarts)
{
	bring_up("star:10", "");
	assert_sound();
	for (unsigned i = 0; i < 3; i++) {
		bounce(sim_host(sim, 6));
		sim_restart(master);
		sim_assert_settles(sim);
	}

	const json_t *all = findings();

	ck_assert_str_eq(text_at(all, "0.severity"), "critical");
	ck_assert_str_eq(text_at(all, "0.problem"), "h6 keeps dropping off s0 port 7");
	assert_has(text_at(all, "0.evidence"), "3 times");
	ck_assert_str_eq(text_at(all, "1.kind"), "frequent_restarts");

	/* Gone, and never seen by this run. */
	sim_unplug(sim_host(sim, 6));
	sim_run(sim, 1000);
	sim_restart(master);
	sim_assert_settles(sim);
	all = findings();
	assert_has(text_at(all, "0.place"), "s0 port 7");
	assert_has(text_at(all, "0.evidence"), "h6");

	sim_replug(sim_host(sim, 6));
	sim_run(sim, 2 * HOUR_MS);
	ck_assert_str_eq(text_at(finding("dropping_host"), "severity"), "warning");
	ask("{'command':'counters-clear','node':'s0','port':7}");
	assert_sound();
}

START_TEST(resets_that_were_asked_for_are_no_fault)
{
	bring_up(TREE, "");
	for (unsigned i = 0; i < 4; i++) {
		ask("{'command':'port-reset','node':'h4'}");
		sim_run(sim, 20000);
	}
	assert_sound();
}

START_TEST(a_flapping_cable_is_told_once_up_or_down)
{
	bring_up(TREE, "");
	for (unsigned i = 0; i < 3; i++)
		bounce(sim_port(sim, "s1", 4));
	if (_i)
		sim_unplug(sim_port(sim, "s1", 4));
	sim_run(sim, 1000);

	const json_t *all = findings();

	ck_assert_str_eq(text_at(all, "0.kind"), "flapping_link");
	assert_has(text_at(all, "0.place"), "s1 port 4");
	assert_has(text_at(all, "0.place"), "s2 port 2");
	assert_has(text_at(all, "0.evidence"), _i ? "is down" : "is up");
	ck_assert_str_eq(text_at(all, "1.kind"), "no_standby");
}

START_TEST(a_switch_that_drops_is_blamed_rather_than_its_cables)
{
	bring_up("ft2:3,2,3", "");
	for (unsigned i = 0; i < 3; i++) {
		sim_power(sim_node(sim, "s2"), false);
		sim_run(sim, 20000);

		const json_t *all = findings();

		ck_assert_str_eq(text_at(all, "0.kind"), i < 2 ? "lost_switch" : "dropping_switch");
		assert_has(text_at(all, "0.evidence"), "3 hosts are cut off");
		ck_assert_str_eq(text_at(all, "1.severity"), "note");
		sim_power(sim_node(sim, "s2"), true);
		sim_run(sim, 20000);
	}
}

START_TEST(a_switch_s_only_cable_is_blamed_rather_than_the_switch)
{
	bring_up("ft2:2,1,3", "");
	for (unsigned i = 0; i < 3; i++)
		bounce(sim_port(sim, "s1", 4));
	ck_assert_str_eq(text_at(findings(), "0.kind"), "flapping_link");
}

START_TEST(a_host_that_falls_silent_is_noticed)
{
	bring_up(TREE, "");
	sim_host(sim, 4)->node->silent = true;
	ck_assert_str_eq(text_at(findings(), "0.problem"), "h4 has stopped answering");
	sim_host(sim, 4)->node->silent = false;
	assert_sound();
}

START_TEST(with_our_own_link_down_nothing_else_is_claimed)
{
	bring_up(TREE, "");
	sim_unplug(sim_host(sim, 0));
	sim_run(sim, 20000);
	ck_assert_str_eq(text_at(finding("own_link_down"), "place"), "h0 <-> s0 port 1");
	ck_assert_uint_eq(json_array_size(findings()), 1);
}

START_TEST(findings_are_in_order_of_rank)
{
	static const char *const order[] = { "duplicate_guid", "silent_node", "link_errors",
					     "degraded_link",  "discards",    "lost_link",
					     "no_standby",     "drained" };

	bring_up("ft2:2,2,6", "");

	struct sim_port *twin_port = sim_host(sim, 2)->peer;

	ask("{'command':'drain','node':'s3'}");
	sim_unplug(sim_host(sim, 1));
	sim_unplug(twin_port);
	sim_unplug(sim_host(sim, 3));
	sim_degrade(sim_host(sim, 4), (struct link_mode){ 1, SPEED_HDR });
	sim_count(sim_host(sim, 5), IB_PC_ERR_SYM_F, 50);
	sim_count(sim_port(sim, "s1", 2), IB_PC_XMT_DISCARDS_F, 500);
	sim_run(sim, 1000);
	sim_plug(twin_port,
		 &sim_add(sim, "twin", .guid = sim_host(sim, 8)->node->spec.guid)->ports[1]);
	sim_host(sim, 3)->node->silent = true;
	sim_replug(sim_host(sim, 3));
	sim_run(sim, 60000);

	const json_t *all = findings();

	for (size_t i = 0; i < G_N_ELEMENTS(order); i++)
		ck_assert_str_eq(text_at(json_array_get(all, i), "kind"), order[i]);
	ck_assert_str_eq(text_at(all, "0.place"), "s0 port 3");
	ck_assert_str_eq(text_at(all, "1.place"), "s0 port 4");
	assert_has(text_at(all, "2.evidence"), "50 symbol errors at h5");
	assert_has(text_at(all, "3.problem"), "1x HDR instead of 4x HDR");
	assert_has(text_at(all, "3.remedy"), "`ibsmctl port reset s0 5`");
	ck_assert_uint_eq(json_array_size(all), G_N_ELEMENTS(order));
}

START_TEST(errors_are_forgotten_after_a_quiet_day)
{
	bring_up("star:2", "sweep_interval: 10m");
	sim_count(sim_host(sim, 1), IB_PC_ERR_RCV_F, 5000);
	ck_assert_str_eq(text_at(finding("link_errors"), "severity"), "critical");
	ck_assert_uint_eq(sim_events(master, "port_errors"), 1);
	sim_run(sim, 25ULL * HOUR_MS);
	assert_sound();
}

static bool drop_sets_to(void *port, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	return to != port || wire_get(mad, MAD_METHOD) != METHOD_SET ||
	       wire_get(mad, MAD_ATTRIBUTE) != ATTR_PORT_INFO ||
	       !wire_get(mad + SMP_DATA, PI_STATE);
}

START_TEST(a_port_that_stays_in_init_is_named)
{
	bring_up(TREE, "");
	bool named = false;

	sim->tap = drop_sets_to;
	sim->arg = sim_host(sim, 4);
	sim_reboot(sim_host(sim, 4)->node);
	for (unsigned i = 0; i < 10; i++) {
		sim_run(sim, 3000);

		const json_t *all = findings();

		ck_assert_str_eq(text_at(all, "0.severity"), "critical");
		assert_has(text_at(all, "0.place"), "s1 port 2");
		named |= !strcmp(text_at(all, "0.problem"), "h4 is stuck in Init");
	}
	ck_assert(named);
}

START_TEST(a_refused_join_names_the_host)
{
	enum { MC_MEMBER_RECORD = 0x38, JOIN_MASK = 0x10083 };
	uint8_t record[56] = { 0xff, 0x12, 0x40, 0x1b, 0xff,	    0xff, [12] = 0xff, 0xff,
			       0xff, 0xff, 0xfe, 0x80, [40] = 0xff, 0xff, [48] = 1 },
		mad[MAD_SIZE];

	bring_up(TREE, "");

	/* Another host, whose place hashes to the same value. */
	struct sim_port *place = sim_host(sim, 5)->peer;
	uint64_t guid = sim_host(sim, 4)->node->spec.guid, alike = guid + 0xf1de83e19937733dULL;

	ck_assert_uint_eq(place_digest(guid, 1), place_digest(alike, 1));
	sim_unplug(place);
	sim_plug(place, &sim_add(sim, "bystander", .guid = alike)->ports[1]);
	sim_degrade(sim_host(sim, 4), (struct link_mode){ 1, SPEED_SDR });
	sim_assert_settles(sim);
	wire_set(record, WIRE_BYTES(24, 8), sim_host(sim, 4)->guid);
	sim_sa_mad(mad, METHOD_SET, MC_MEMBER_RECORD, JOIN_MASK, record, sizeof(record));
	g_bytes_unref(sim_call(sim_host(sim, 4), 0, mad));

	const json_t *found = finding("refused_join");

	assert_has(text_at(found, "problem"), "h4");
	assert_has(text_at(found, "evidence"), "2.5 Gb/s");
	ck_assert_ptr_null(
		row_with(findings(), "problem", "bystander was refused a multicast join"));
}

START_TEST(other_managers_are_judged)
{
	bring_up(TREE, "priority: 5");
	sim_start(sim_host(sim, 3), "sm_sl: 1");
	sim_start(sim_host(sim, 4), "sm_key: 77");
	sim_run(sim, 30000);
	assert_has(text_at(finding("config_differs"), "problem"), "h3");

	const json_t *all = findings();

	assert_has(text_at(all, "0.problem"), "h4");
	assert_has(text_at(all, "0.evidence"), "SM_Key");
	ck_assert_ptr_null(row_with(all, "kind", "no_standby"));
}

START_TEST(a_remedy_never_quotes_a_hostile_name)
{
	static const char *const names[] = { "$(reboot) x", "x'; reboot; '", "MF0;`reboot`:x",
					     "off" };

	bring_up(TREE, "");
	sim_rename(sim_node(sim, "s1"), names[_i]);
	sim_degrade(sim_host(sim, 4), (struct link_mode){ 1, SPEED_HDR });
	sim_assert_settles(sim);

	const char *remedy = text_at(finding("degraded_link"), "remedy");

	assert_has(remedy, "`ibsmctl port reset 0x");
	ck_assert_ptr_null(strstr(remedy, "reboot"));
}

START_TEST(only_the_worst_of_very_many_are_kept)
{
	bring_up("ft3:8", "");
	for (unsigned i = 0; i < sim->hosts->len; i++)
		sim_count(sim_host(sim, i), IB_PC_ERR_SYM_F, 100 + i);

	const json_t *reply = ask_as(master, false, "{'command':'doctor'}");

	ck_assert_int_eq(number_at(reply, "result.left_out.link_errors"), 28);
	assert_has(text_at(reply, "rows.0.evidence"), "227 symbol");
	assert_has(text_at(reply, "rows.99.evidence"), "128 symbol");
}

START_TEST(a_switch_that_keeps_adaptive_routing_on_is_named)
{
	bring_up(TREE, "");

	struct sim_node *spine = sim_node(sim, "s3");

	sim_kill(master);
	spine->nvidia = (struct sim_nvidia){ NVIDIA_ANSWERS, .ar_flags = 1 };
	spine->refuses_sets_of = ATTR_AR_INFO;
	spine->ports[0].sm_lid = sim_host(sim, 4)->lid;
	sim_restart(master);
	sim_assert_settles(sim);
	assert_has(text_at(finding("adaptive_routing_stuck"), "problem"), "s3");
	sim_reboot(spine);
	sim_assert_settles(sim);
	ck_assert_ptr_null(row_with(findings(), "kind", "adaptive_routing_stuck"));
}

START_TEST(adaptive_routing_is_shown_and_a_switch_that_declines_is_named)
{
	bring_up(TREE, "");
	sim_offer_adaptive(sim);
	sim_node(sim, "s1")->refuses_sets_of = ATTR_AR_LFT;
	ck_assert_ptr_null(at(ask("{'command':'status'}"), "routing.adaptive"));
	sim_reconfigure(master, "adaptive_routing: true");
	sim_assert_settles(sim);
	assert_has(text_at(finding("adaptive_routing_declined"), "problem"), "s1");

	const json_t *status = at(ask("{'command':'status'}"), "routing.adaptive");
	const json_t *path = ask("{'command':'path','from':'h1','to':'h5'}");
	const json_t *routes = ask_rows("{'command':'routes','node':'s0'}");

	ck_assert_str_eq(text_at(status, "groups"), "tree");
	ck_assert(number_at(status, "switches") == 1 && number_at(status, "declined") == 1);
	ck_assert_str_eq(text_at(path, "hops.1.adaptive_ports"), "4-5");
	ck_assert_ptr_null(at(path, "hops.2.adaptive_ports"));
	ck_assert_ptr_nonnull(row_with(routes, "adaptive_ports", "4-5"));
}

void add_doctor_tests(TCase *tests)
{
	tcase_add_test(tests, adaptive_routing_is_shown_and_a_switch_that_declines_is_named);
	tcase_add_test(tests, a_dropping_host_comes_first_despite_restarts);
	tcase_add_test(tests, resets_that_were_asked_for_are_no_fault);
	tcase_add_loop_test(tests, a_flapping_cable_is_told_once_up_or_down, 0, 2);
	tcase_add_test(tests, a_switch_that_drops_is_blamed_rather_than_its_cables);
	tcase_add_test(tests, a_switch_s_only_cable_is_blamed_rather_than_the_switch);
	tcase_add_test(tests, a_host_that_falls_silent_is_noticed);
	tcase_add_test(tests, with_our_own_link_down_nothing_else_is_claimed);
	tcase_add_test(tests, findings_are_in_order_of_rank);
	tcase_add_test(tests, errors_are_forgotten_after_a_quiet_day);
	tcase_add_test(tests, a_port_that_stays_in_init_is_named);
	tcase_add_test(tests, a_switch_that_keeps_adaptive_routing_on_is_named);
	tcase_add_test(tests, a_refused_join_names_the_host);
	tcase_add_test(tests, other_managers_are_judged);
	tcase_add_loop_test(tests, a_remedy_never_quotes_a_hostile_name, 0, 4);
	tcase_add_test(tests, only_the_worst_of_very_many_are_kept);
}
