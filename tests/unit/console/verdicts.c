/* The doctor is neither calm while something is wrong, nor alarmed by what was meant. */
#include <string.h>

#include "console_test.h"
#include "monitor/history.h"

#define TREE "ft2:4,2,3" /* the spines are s4 and s5 */

enum { MINUTE_MS = 60 * 1000 };

static json_t *findings_of(struct sim_manager *manager)
{
	return at(ask_as(manager, false, "{'command':'doctor'}"), "rows");
}

/* The kinds of all findings but no_standby, worst first. */
static const char *kinds_of(struct sim_manager *manager)
{
	const json_t *all = findings_of(manager);
	g_autoptr(GString) kinds = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(all); i++)
		if (!g_str_equal(text_at(json_array_get(all, i), "kind"), "no_standby"))
			g_string_append_printf(kinds, "%s%s", kinds->len ? " " : "",
					       text_at(json_array_get(all, i), "kind"));
	return g_intern_string(kinds->str);
}

#define assert_kinds(expected) ck_assert_str_eq(kinds_of(master), expected)

static void restart(void)
{
	sim_restart(master);
	sim_assert_settles(sim);
}

static void set_power(const char *name, bool on)
{
	sim_power(sim_node(sim, name), on);
	sim_run(sim, 5000);
}

static struct sim_manager *add_standby(const char *yaml)
{
	struct sim_manager *standby = sim_start_with_state(sim_host(sim, 7), yaml);

	sim_run(sim, 5000);
	return standby;
}

static bool drop_port_info(void *port, struct sim_port *from, struct sim_port *to,
			   const uint8_t *mad)
{
	return to != port || wire_get(mad, MAD_ATTRIBUTE) != ATTR_PORT_INFO;
}

START_TEST(a_host_that_answers_only_node_info_is_named_each_time)
{
	bring_up(TREE, "");
	sim->tap = drop_port_info;
	sim->arg = sim_host(sim, 4);
	bounce(sim_host(sim, 4));
	for (unsigned i = 0; i < 40; i++) {
		ck_assert_str_eq(text_at(findings_of(master), "0.kind"), "silent_node");
		sim_run(sim, 370);
	}
	ck_assert_uint_eq(sim_events(master, "node_blocked"), 1);
	sim->tap = NULL;
	sim_assert_settles(sim);
	assert_kinds("");
}

static void assert_drops(struct sim_manager *manager, const char *count, const char *age)
{
	const char *evidence = text_at(findings_of(manager), "0.evidence");

	assert_has(evidence, count);
	assert_has(evidence, age);
}

START_TEST(drops_that_the_log_sums_up_are_counted_and_timed)
{
	bring_up(TREE, "priority: 5");

	struct sim_manager *standby = add_standby("");

	for (unsigned i = 0; i < 25; i++) {
		sim_run(sim, 500);
		sim_unplug(sim_host(sim, 4));
		sim_run(sim, 500);
		sim_replug(sim_host(sim, 4));
	}
	sim_run(sim, 3000);
	ck_assert_uint_eq(sim_events(master, "link_down"), 8);
	assert_drops(master, "25 times", "recently 3");
	ck_assert_int_eq(
		number_at(row_with(ask_rows("{'command':'changes'}"), "subject", "cable"), "count"),
		25);
	assert_has(text_at(ask_rows("{'command':'doctor','since_ms':1}"), "0.problem"), "25 times");
	sim_run(sim, 20 * MINUTE_MS);
	assert_drops(master, "25 times", "recently 20 min");
	assert_drops(standby, "25 times", "recently 20 min");
	sim_kill(standby);
	restart();
	assert_drops(master, "25 times", "recently 20 min");
}

START_TEST(a_long_storm_loses_no_drop)
{
	bring_up("star:3", "");
	for (unsigned i = 0; i < 400; i++)
		bounce(sim_host(sim, 1));
	assert_drops(master, "400 times", "recently 20");
}

START_TEST(a_drained_spine_may_reboot)
{
	bring_up(TREE, "");
	ask("{'command':'drain','node':'s5'}");
	for (unsigned i = 0; i < 4; i++) {
		set_power("s5", false);
		assert_kinds("drained");
		set_power("s5", true);
		assert_kinds("drained");
	}
	restart();
	ck_assert_int_gt(number_at(ask("{'command':'undrain','node':'s5'}"), "routes_moved"), 0);
	ck_assert_uint_eq(sim_events(master, "link_damped"), 0);
	assert_kinds("");
}

START_TEST(what_is_still_down_when_undrained_is_missed)
{
	bring_up(TREE, "");
	ask("{'command':'drain','node':'s5'}");
	set_power("s5", false);
	ask("{'command':'undrain','node':'s5'}");
	assert_kinds("lost_switch");
	sim_unplug(sim_port(sim, "s5", 2));
	set_power("s5", true);
	assert_kinds("lost_link");
}

START_TEST(undrain_ends_damping)
{
	bring_up(TREE, "");
	for (unsigned i = 0; i < 5; i++)
		bounce(sim_port(sim, "s1", 4));
	ask("{'command':'drain','node':'s1','port':4}");
	ck_assert_int_gt(
		number_at(ask("{'command':'undrain','node':'s1','port':4}"), "routes_moved"), 0);
}

START_TEST(a_host_that_does_not_return_with_its_switch_is_missed)
{
	bring_up(TREE, "");
	set_power("s1", false);
	sim_unplug(sim_host(sim, 4));
	set_power("s1", true);
	assert_kinds("lost_host");
	ask("{'command':'forget','node':'h4'}");
	assert_kinds("");
}

static void move_cable(struct sim_port *from, struct sim_port *to)
{
	struct sim_port *peer = from->peer;

	sim_unplug(from);
	sim_run(sim, 2000);
	sim_plug(peer, to);
	sim_run(sim, 2000);
}

static json_int_t absent_nodes(void)
{
	ask("{'command':'sweep'}");
	return number_at(ask("{'command':'status'}"), "fabric.absent");
}

static unsigned changes_that_are(const char *change)
{
	const json_t *rows = ask_rows("{'command':'changes'}");
	unsigned count = 0;

	for (size_t i = 0; i < json_array_size(rows); i++)
		count += !g_strcmp0(json_string_value(at(json_array_get(rows, i), "change")),
				    change);
	return count;
}

/* As it is, drained, or across a restart. */
START_TEST(a_replaced_switch_is_not_missed_but_its_last_cable_is)
{
	bring_up(TREE, "");

	struct sim_node *old = sim_node(sim, "s5");
	struct sim_node *new = sim_add(sim, "new", .type = NODE_SWITCH);

	if (_i == 1)
		ask("{'command':'drain','node':'s5'}");
	set_power("s5", false);
	if (_i == 2)
		restart();
	for (unsigned port = 1; port <= 3; port++)
		move_cable(&old->ports[port], &new->ports[port]);
	assert_has(sim_last_event(master, "node_replaced"), "replaced: new (0x");
	assert_kinds("lost_link");
	ck_assert_uint_eq(changes_that_are("replaced"), 1);
	ck_assert_uint_eq(changes_that_are("gone"), 0);
	ck_assert_uint_eq(changes_that_are("down"), 1);
	move_cable(&old->ports[4], &new->ports[4]);
	ck_assert_uint_eq(changes_that_are("down"), 0);
	assert_kinds("");
	ck_assert_int_eq(absent_nodes(), 0);
	restart();
	assert_kinds("");
	ck_assert_uint_eq(sim_events(master, "node_replaced"), 1);
}

START_TEST(a_new_adapter_does_not_inherit_the_drops_of_the_old)
{
	bring_up(TREE, "");
	for (unsigned i = 0; i < 3; i++)
		bounce(sim_host(sim, 4));
	assert_kinds("dropping_host");
	move_cable(sim_host(sim, 4), &sim_add(sim, "h4")->ports[1]);
	assert_kinds("");
	ck_assert_int_eq(absent_nodes(), 0);
}

START_TEST(a_host_that_was_moved_replaces_none)
{
	bring_up(TREE, "");
	sim_unplug(sim_host(sim, 5));
	move_cable(sim_host(sim, 4), sim_host(sim, 5));
	ck_assert_uint_eq(sim_events(master, "node_replaced"), 0);
	ck_assert_str_eq(text_at(findings_of(master), "0.problem"), "h4 has left the fabric");
}

START_TEST(what_is_forgotten_stays_so)
{
	bring_up(TREE, "priority: 5");

	struct sim_manager *standby = add_standby("");

	assert_has(ask_in_vain("refused", "{'command':'forget','node':'s5'}"), "on the fabric");
	assert_has(ask_in_vain("refused", "{'command':'forget','node':'s1','port':2}"), "a link");
	sim_unplug(sim_host(sim, 4));
	set_power("s5", false);
	assert_kinds("lost_switch lost_link");
	assert_has(text_at(findings_of(master), "1.remedy"), "`ibsmctl forget s1 2`");
	ask("{'command':'forget','node':'s1','port':2}");
	ask("{'command':'forget','node':'s[4-5]'}");
	assert_kinds("");
	ck_assert_int_eq(absent_nodes(), 0);
	sim_kill(master);
	master = standby;
	sim_assert_settles(sim);
	assert_kinds("");
	ck_assert_int_eq(absent_nodes(), 0);
	set_power("s5", true);
	sim_assert_settles(sim);
}

START_TEST(roots_that_are_not_on_the_fabric_are_named)
{
	bring_up(TREE, "root_guids: [0xaaaaa0]");
	assert_kinds("absent_root");
	assert_has(text_at(findings_of(master), "0.evidence"), "aaaaa0. So they have no effect");

	g_autofree char *yaml =
		g_strdup_printf("root_guids: [%#" PRIx64 ", %#" PRIx64 "]",
				sim_node(sim, "s4")->spec.guid, sim_node(sim, "s5")->spec.guid);

	sim_reconfigure(master, yaml);
	sim_assert_settles(sim);
	assert_kinds("");
}

START_TEST(a_policy_in_which_no_two_hosts_can_talk_is_named)
{
	bring_up(TREE, "partitions:\n  - {name: Default, pkey: 0x7fff, members: {all: limited}}");
	assert_has(kinds_of(master), "no_shared_partition");
	ask("{'command':'partition-create','partition':'a','hosts':'h[4-5]','membership':'limited'}");
	ask("{'command':'partition-create','partition':'b','hosts':'h6'}");
	assert_has(kinds_of(master), "no_shared_partition");
	ask("{'command':'partition-add','partition':'a','hosts':'h8'}");
	ck_assert_ptr_null(strstr(kinds_of(master), "no_shared_partition"));
}

START_TEST(a_hung_master_is_named_before_and_after_the_takeover)
{
	bring_up(TREE, "priority: 5");

	struct sim_manager *standby = add_standby("");

	ck_assert_str_eq(kinds_of(standby), "");
	sim_freeze(master);
	sim_run(sim, 1500);
	ck_assert_str_eq(kinds_of(standby), "silent_master");
	ck_assert_str_eq(text_at(findings_of(standby), "0.severity"), "critical");
	sim_run(sim, 20000);
	ck_assert_str_eq(kinds_of(standby), "silent_master");
	ck_assert_str_eq(text_at(findings_of(standby), "0.severity"), "warning");
}

START_TEST(a_second_cable_between_two_hosts_is_not_called_down)
{
	sim = sim_new(1);

	struct sim_node *one = sim_add(sim, "one", .port_count = 2);
	struct sim_node *other = sim_add(sim, "other", .port_count = 2);

	for (unsigned port = 1; port <= 2; port++)
		sim_plug(&one->ports[port], &other->ports[port]);
	master = sim_start(&one->ports[1], "");
	sim_run(sim, 5000);

	const json_t *ports = ask_rows("{'command':'ports','node':'other'}");

	ck_assert_str_eq(text_at(ports, "1.state"), "unknown");
	ck_assert_str_eq(text_at(ports, "1.health"), "unseen");
	assert_has(text_at(ask("{'command':'path','from':'one:2','to':'other:2'}"), "reason"),
		   "not on this subnet");
}

static unsigned drops_logged(const struct sim_manager *manager)
{
	const struct history *history = manager->manager->history;
	unsigned count = 0;

	for (uint64_t at = history_first(history); at < history_end(history); at++)
		count += g_str_equal(history_at(history, at)->type, "link_down");
	return count;
}

/* It was cut off, frozen, killed, or had handed over. Meanwhile one host has left. */
START_TEST(a_returning_master_logs_no_drop_of_its_own)
{
	bring_up(TREE, "priority: 5");

	struct sim_manager *standby = add_standby("");

	if (_i == 0)
		sim_unplug(sim_host(sim, 0));
	else if (_i == 1)
		sim_freeze(master);
	else if (_i == 2)
		sim_kill(master);
	else
		ask("{'command':'handover'}");
	sim_run(sim, 20000);
	sim_unplug(sim_host(sim, 4));
	sim_run(sim, 20000);
	if (_i == 0)
		sim_replug(sim_host(sim, 0));
	else if (_i == 1)
		sim_thaw(master);
	else if (_i == 2)
		sim_restart(master);
	sim_run(sim, 20000);
	ask_as(standby, true, "{'command':'priority','priority':1}");
	sim_assert_settles(sim);
	ck_assert_ptr_eq(sim_master(sim), master);
	ck_assert_str_eq(sim_last_event(master, "link_down"), "");
	ck_assert_uint_eq(drops_logged(master), drops_logged(standby));
}

START_TEST(priority_returns_once_the_takeover_has_ended)
{
	bring_up(TREE, "priority: 5");

	struct sim_manager *standby = add_standby("priority: 3");
	const json_t *reply = _i ? ask_as(standby, true, "{'command':'priority','priority':9}") :
				   ask_as(master, true, "{'command':'priority','priority':1}");

	assert_has(text_at(reply, "result.message"), "the master is now h7");
	ck_assert(standby->manager->sm.serving);
	ck_assert_uint_eq(sim_host(sim, 0)->sm_lid, sim_host(sim, 7)->lid);
	ck_assert_str_eq(text_at(ask("{'command':'priority','priority':2}"), "message"),
			 "priority 2, until the next restart");
}

void add_verdict_tests(TCase *tests)
{
	tcase_add_test(tests, a_host_that_answers_only_node_info_is_named_each_time);
	tcase_add_test(tests, drops_that_the_log_sums_up_are_counted_and_timed);
	tcase_add_test(tests, a_long_storm_loses_no_drop);
	tcase_add_test(tests, a_drained_spine_may_reboot);
	tcase_add_test(tests, what_is_still_down_when_undrained_is_missed);
	tcase_add_test(tests, undrain_ends_damping);
	tcase_add_test(tests, a_host_that_does_not_return_with_its_switch_is_missed);
	tcase_add_loop_test(tests, a_replaced_switch_is_not_missed_but_its_last_cable_is, 0, 3);
	tcase_add_test(tests, a_new_adapter_does_not_inherit_the_drops_of_the_old);
	tcase_add_test(tests, a_host_that_was_moved_replaces_none);
	tcase_add_test(tests, what_is_forgotten_stays_so);
	tcase_add_test(tests, roots_that_are_not_on_the_fabric_are_named);
	tcase_add_test(tests, a_policy_in_which_no_two_hosts_can_talk_is_named);
	tcase_add_test(tests, a_hung_master_is_named_before_and_after_the_takeover);
	tcase_add_test(tests, a_second_cable_between_two_hosts_is_not_called_down);
	tcase_add_loop_test(tests, a_returning_master_logs_no_drop_of_its_own, 0, 4);
	tcase_add_loop_test(tests, priority_returns_once_the_takeover_has_ended, 0, 2);
}
