/* The event history: filtered, bounded, and kept across restarts and damage. */
#include <string.h>

#include "console_test.h"
#include "monitor/history.h"

static char *history_path(void)
{
	return g_strdup_printf("%s/events-%016" PRIx64 ".db", master->config->state_dir,
			       master->port->guid);
}

static size_t count_events(const char *arguments)
{
	return json_array_size(ask_rows("{'command':'events',%s}", arguments));
}

START_TEST(events_are_filtered)
{
	bring_up("star:12", "");
	bounce(sim_host(sim, 1));

	g_autofree char *since = g_strdup_printf("'type':'link_down','since_ms':%" PRIu64,
						 loop_wall_ms(master->loop));

	bounce(sim_host(sim, 10));
	sim_unplug(sim_host(sim, 1));
	sim_run(sim, 1000);
	ck_assert_uint_eq(count_events("'type':'link_down'"), 3);
	ck_assert_uint_eq(count_events(since), 2);
	ck_assert_uint_eq(count_events("'type':'link_down','node':'h1'"), 2);
	ck_assert_uint_eq(count_events("'type':'link_down','node':'s0','port':11"), 1);
	ck_assert_uint_eq(count_events("'severity':'error'"), 0);
	ck_assert_uint_eq(count_events("'last':0"), 0);
	assert_has(text_at(ask_rows("{'command':'events','type':'link_down','last':2}"), "0.text"),
		   "h10");

	/* The new run has never seen h1. */
	sim_restart(master);
	sim_assert_settles(sim);
	ck_assert_uint_eq(count_events("'type':'link_down','node':'h1'"), 2);
	ck_assert_uint_eq(count_events("'type':'started'"), 2);
	ask_in_vain("not-found", "{'command':'events','node':'h77'}");
}

START_TEST(the_history_is_bounded)
{
	static const struct event_type noise = { "noise", SEVERITY_INFO };

	bring_up("pair", "");
	for (unsigned i = 0; i < HISTORY_CAPACITY + 500; i++) {
		emit(master->events, &noise, NULL, "noise %u", i);
		if (i == HISTORY_CAPACITY / 2)
			sim_run(sim, 1000);
	}
	sim_run(sim, 1000);
	sim_restart(master);
	sim_assert_settles(sim);

	const struct history *history = master->manager->history;

	ck_assert_uint_eq(history_end(history) - history_first(history), HISTORY_CAPACITY);
	ck_assert_uint_gt(history_first(history), 500);
	ck_assert_str_eq(
		text_at(ask_rows("{'command':'events','type':'noise','last':1}"), "0.text"),
		"noise 20499");
}

START_TEST(a_damaged_history_is_set_aside)
{
	bring_up("pair", "");
	sim_kill(master);

	g_autofree char *path = history_path(), *aside = g_strconcat(path, ".damaged", NULL);

	ck_assert(g_file_set_contents(
		path, "this is no database, though long enough for its header", -1, NULL));
	sim_restart(master);
	sim_assert_settles(sim);
	ck_assert(g_file_test(aside, G_FILE_TEST_EXISTS));
	sim_restart(master);
	ck_assert_uint_eq(count_events("'type':'history_lost'"), 1);
}

/* The standby runs all along, or comes later; and it is restarted, so it gets all a second time. */
START_TEST(the_history_outlasts_its_master)
{
	bring_up("star:4", "priority: 9");

	struct sim_manager *standby = _i ? NULL : sim_start_with_state(sim_host(sim, 3), "");

	for (int i = 0; i < 3; i++)
		bounce(sim_host(sim, 1));
	standby = standby ?: sim_start_with_state(sim_host(sim, 3), "");
	sim_run(sim, 10000);
	sim_restart(standby);
	sim_run(sim, 10000);
	sim_kill(master);
	master = standby;
	sim_run(sim, 60000);
	ck_assert_uint_eq(count_events("'type':'link_down','node':'h1'"), 3);
	ck_assert_uint_eq(count_events("'type':'started'"), 2);
	assert_has(text_at(ask_rows("{'command':'events','type':'subnet_up'}"), "0.text"),
		   "[on h0");
	ck_assert_str_eq(text_at(ask_rows("{'command':'doctor'}"), "0.kind"), "dropping_host");
}

START_TEST(changes_are_the_net_of_the_events)
{
	bring_up("ft2:2,3,3", "");
	sim_unplug(sim_host(sim, 1));
	bounce(sim_host(sim, 4));
	sim_run(sim, 25 * 60 * 60 * 1000ULL);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'changes'}")), 0);
	sim_replug(sim_host(sim, 1));
	bounce(sim_host(sim, 2));
	bounce(sim_host(sim, 2));
	sim_unplug(sim_host(sim, 3));
	sim_power(sim_node(sim, "s4"), false);
	sim_run(sim, 60000);

	json_t *rows = ask_rows("{'command':'changes'}");

	assert_has(text_at(row_with(rows, "change", "new"), "text"), "h1");
	assert_has(text_at(row_with(rows, "change", "back"), "text"), "h2");
	ck_assert_int_eq(number_at(row_with(rows, "change", "back"), "count"), 2);
	assert_has(text_at(row_with(rows, "change", "gone"), "text"), "s4");
	ck_assert_ptr_nonnull(row_with(rows, "change", "down"));
}

START_TEST(event_types_are_listed_and_checked)
{
	bring_up("star:3", "");
	bounce(sim_host(sim, 1));

	json_t *types = ask_rows("{'command':'event-types'}");

	for_each_element (const struct event_count, seen, history_counts(master->manager->history))
		ck_assert_ptr_nonnull(row_with(types, "type", seen->type->name));
	ck_assert_uint_eq(count_events("'type':'switch_down'"), 0);
	assert_has(ask_in_vain("usage", "{'command':'events','type':'link_dwon'}"), "link_down");
}

void add_history_tests(TCase *tests)
{
	tcase_add_loop_test(tests, the_history_outlasts_its_master, 0, 2);
	tcase_add_test(tests, changes_are_the_net_of_the_events);
	tcase_add_test(tests, event_types_are_listed_and_checked);
	tcase_add_test(tests, events_are_filtered);
	tcase_add_test(tests, the_history_is_bounded);
	tcase_add_test(tests, a_damaged_history_is_set_aside);
}
