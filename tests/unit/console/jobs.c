/* job start, job end and jobs. */
#include "console/call.h"
#include "console/common/host_list.h"
#include "console_test.h"

/* A ring that leaves the first leaf four times, and whose flows meet under plain routes. */
#define CROWDED "h0,h4,h1,h8,h2,h12,h3,h5,h9,h13"

static double ring_of(const char *name)
{
	return json_real_value(
		at(row_with(ask_rows("{'command':'jobs'}"), "job", name), "ring_bandwidth"));
}

static json_t *start(const char *name, const char *hosts)
{
	return ask("{'command':'job-start','job':'%s','hosts':'%s'}", name, hosts);
}

START_TEST(a_start_returns_once_its_routes_are_written_and_an_end_moves_none)
{
	bring_up("ft2:4,4,4", "");
	ck_assert_int_gt(number_at(start("a", CROWDED), "routes_moved"), 0);
	sim->counts = (struct sim_counts){ 0 };
	ck_assert_double_eq(ring_of("a"), 1);
	assert_has(text_at(ask("{'command':'job-end','job':'a'}"), "message"), "job a ended");
	assert_has(text_at(ask("{'command':'job-end','job':'a'}"), "message"), "no job 'a'");
	ask("{'command':'sweep'}");
	sim_run(sim, 60000);
	ck_assert_uint_eq(sim->counts.sets_of[SIM_KIND(ATTR_LFT)], 0);
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'jobs'}")), 0);
	sim_assert_settles(sim);
}

START_TEST(a_client_may_leave_while_a_worker_has_its_request)
{
	static const char line[] = "{\"command\":\"jobs\"}";

	bring_up("ft2:4,4,4", "");

	struct console_scheduler *scheduler =
		console_scheduler_new(master->manager, &(struct console_host){ 0 });
	struct call *call = call_new(scheduler, line, strlen(line), false, &(struct turn){ 0 });
	g_autoptr(GString) out = g_string_new(NULL);

	ck_assert_int_eq(call_run(call, out), CALL_ASLEEP);
	call_free(call);
	ck_assert(sim_wait(sim, 1000, !scheduler->offloads.length));
	console_scheduler_free(scheduler);
}

START_TEST(a_job_outlasts_its_manager)
{
	bring_up("ft2:4,4,4", "priority: 9");

	struct sim_manager *standby = _i ? sim_start(sim_host(sim, 15), "priority: 1") : NULL;

	sim_run(sim, 5000);
	start("a", CROWDED);
	sim->counts = (struct sim_counts){ 0 };
	if (standby) {
		sim_kill(master);
		master = standby;
	} else {
		sim_restart(master);
	}
	sim_run(sim, 600000);
	sim_assert_settles(sim);
	ck_assert_double_eq(ring_of("a"), 1);
	ck_assert_uint_eq(sim->counts.sets_of[SIM_KIND(ATTR_LFT)], 0);
}

START_TEST(a_job_that_a_fault_slows_names_its_worst_cable_and_recovers)
{
	bring_up("ft2:4,4,4", "");
	start("a", CROWDED);
	sim_unplug(sim_port(sim, "s0", 5));
	sim_assert_settles(sim);

	json_t *row = at(ask_rows("{'command':'jobs'}"), "0");

	ck_assert_double_eq(json_real_value(at(row, "ring_bandwidth")), 0.5);
	assert_has(text_at(row, "worst_cable"), "s0 port");
	sim_replug(sim_port(sim, "s0", 5));
	sim_assert_settles(sim);
	ck_assert_double_eq(ring_of("a"), 1);
	ask("{'command':'rebalance'}");
	ck_assert_double_eq(ring_of("a"), 1);
}

START_TEST(hosts_move_to_the_newest_job_and_strangers_are_named)
{
	bring_up("ft2:4,4,4", "");
	start("never-ends", "h[0-5]");
	ck_assert_str_eq(text_at(start("b", "H[4-7],gpu9,h4"), "warnings.0"),
			 "no adapter is named after gpu9");

	json_t *rows = ask_rows("{'command':'jobs'}");

	ck_assert_int_eq(number_at(row_with(rows, "job", "never-ends"), "hosts"), 4);
	ck_assert_int_eq(number_at(row_with(rows, "job", "b"), "hosts"), 4);
	start("c", CROWDED);
	ck_assert_double_eq(ring_of("c"), 1);
	ck_assert_ptr_null(row_with(ask_rows("{'command':'jobs'}"), "job", "never-ends"));
	assert_has(ask_in_vain("not-found", "{'command':'job-start','job':'c','hosts':'x[1-2]'}"),
		   "x1, x2");
	assert_has(ask_in_vain("usage", "{'command':'job-start','job':'c','hosts':'h[3-1]'}"),
		   "rising range");
	ask_in_vain("usage", "{'command':'job-start','job':'a\\nb','hosts':'h1'}");
	ck_assert_double_eq(ring_of("c"), 1);
}

START_TEST(host_lists_are_written_with_ranges)
{
	static const char *const cases[][2] = {
		{ "n3,n1,n2,n2,n5", "n[1-3,5]" },
		{ "n8,n9,n10,n011,n012", "n[8-10,011-012]" },
		{ "n9,n09,n10,n010", "n[9,09-10,010]" },
		{ "n099,n100,n,n,m7", "m7,n,n[099-100]" },
		{ "r1n1,r2n2,r1n2,r1", "r1,r1n[1-2],r2n2" },
		{ "n1234567890123456789,n1234567890123456788",
		  "n1234567890123456788,n1234567890123456789" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		g_auto(GStrv) given = host_list_expand(cases[i][0], NULL);
		g_autoptr(GPtrArray) names = g_ptr_array_new();

		for (GStrv name = given; *name; name++)
			g_ptr_array_add(names, *name);

		g_autofree char *text = host_list_text(names);

		ck_assert_str_eq(text, cases[i][1]);
	}
}
END_TEST

START_TEST(host_lists_expand_as_slurms_do)
{
	static const char *const lists[][2] = {
		{ "gpu[008-010],gpu070", "gpu008 gpu009 gpu010 gpu070" },
		{ "r[1-2]n[9-10,3]-ib", "r1n9-ib r1n10-ib r1n3-ib r2n9-ib r2n10-ib r2n3-ib" },
		{ " b,a\r\n", "b a" },
		{ "a[1-2", "is not closed" },
		{ "a]", "has no '['" },
		{ "a[]", "expected a number" },
		{ "a[0-999999999999]", "over 65536 hosts" },
		{ "[1][1][0-999][0-999][0-999]", "over 65536 hosts" },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(lists); i++) {
		g_autoptr(GError) error = NULL;
		g_auto(GStrv) names = host_list_expand(lists[i][0], &error);
		g_autofree char *text = names ? g_strjoinv(" ", names) : NULL;

		if (text)
			ck_assert_str_eq(text, lists[i][1]);
		else
			assert_has(error->message, lists[i][1]);
	}
}

START_TEST(a_node_may_be_a_host_list)
{
	static const char *const names[] = { "luna-0009 mlx5_0", "luna-0009 mlx5_1",
					     "luna-0031.example.org mlx5_0", "luna-0065 mlx5_0" };
	static const struct {
		const char *text;
		size_t count;
	} cases[] = {
		{ "luna-[0001-0064]*", 3 },
		{ "luna-[0001-0064]", 3 },
		{ "luna-003?", 1 },
		{ "LUNA-0031", 1 },
		{ "luna-0065,h5,s0", 3 },
		{ "luna-0009 mlx5_[0-1]", 2 },
		{ "luna-[0009,0065] *_0", 2 },
		{ "h[56]", 2 },
		{ "h[10]", 1 },
		{ "[h-k]1*", 2 },
	};

	sim = sim_from_shape("star:12", 1);
	for (unsigned i = 0; i < G_N_ELEMENTS(names); i++)
		sim_rename(sim_host(sim, i + 1)->node, names[i]);
	master = sim_start(sim_host(sim, 0), "");
	sim_assert_settles(sim);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		ck_assert_msg(json_array_size(ask_rows("{'command':'nodes','node':'%s'}",
						       cases[i].text)) == cases[i].count,
			      "%s", cases[i].text);
	ck_assert_str_eq(text_at(ask("{'command':'nodes','node':'h[10-13]'}"), "message"),
			 "no node goes by h12, h13");
	ask_in_vain("not-found", "{'command':'nodes','node':'luna-[0100-0164]*'}");
	assert_has(ask_in_vain("not-found", "{'command':'nodes','node':'h[11-10]'}"), "rising");
	assert_has(ask_in_vain("not-found", "{'command':'nodes','node':'*[01-99]'}"), "too many");
}

void add_job_tests(TCase *tests)
{
	tcase_add_test(tests, a_client_may_leave_while_a_worker_has_its_request);
	tcase_add_test(tests, a_node_may_be_a_host_list);
	tcase_add_test(tests, a_start_returns_once_its_routes_are_written_and_an_end_moves_none);
	tcase_add_loop_test(tests, a_job_outlasts_its_manager, 0, 2);
	tcase_add_test(tests, a_job_that_a_fault_slows_names_its_worst_cable_and_recovers);
	tcase_add_test(tests, hosts_move_to_the_newest_job_and_strangers_are_named);
	tcase_add_test(tests, host_lists_are_written_with_ranges);
	tcase_add_test(tests, host_lists_expand_as_slurms_do);
}
