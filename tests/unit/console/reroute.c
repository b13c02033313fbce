/* Dry runs of drain, undrain and rebalance, and the refusal of those that would cut hosts off. */
#include "console_test.h"

enum { RING_HOSTS = 8 };

static double real_at(const json_t *value, const char *path)
{
	return json_real_value(at(value, path));
}

/* Makes a dry run, which must write nothing, and then the change, which must go as foretold. */
static json_t *foretell(const char *arguments)
{
	uint64_t writes = sim->counts.writes;
	json_t *dry = ask("{%s,'dry_run':true}", arguments);

	ask("{'command':'sweep'}");
	ck_assert_uint_eq(sim->counts.writes, writes);
	ck_assert_int_eq(number_at(dry, "pairs_cut"), 0);
	ck_assert_int_eq(number_at(ask("{%s}", arguments), "routes_moved"),
			 number_at(dry, "routes_moved"));
	return dry;
}

START_TEST(a_dry_run_changes_nothing_and_foretells_the_change)
{
	bring_up(_i ? "torus:4,3,1,2" : "ft2:4,4,4", _i == 2 ? "max_lanes: 8" : "");

	json_t *drain = foretell("'command':'drain','node':'s0','port':5");
	json_t *undrain = foretell("'command':'undrain','node':'s0','port':5");

	ck_assert_int_gt(number_at(drain, "routes_moved"), 0);
	ck_assert_int_ge(number_at(drain, "switches"), 2);
	ck_assert_double_lt(real_at(drain, "after.random_bandwidth"),
			    real_at(drain, "before.random_bandwidth"));
	ck_assert(json_equal(at(drain, "after"), at(undrain, "before")));
	ck_assert(json_equal(at(drain, "before"), at(undrain, "after")));
	sim_assert_settles(sim);
}

START_TEST(a_dry_rebalance_keeps_the_routes_of_absent_hosts)
{
	bring_up("ft2:4,4,4", "");
	sim_unplug(sim_host(sim, 5));
	sim_assert_settles(sim);
	ck_assert_int_gt(number_at(foretell("'command':'rebalance'"), "routes_moved"), 0);
}

START_TEST(a_dry_run_is_refused_as_the_change_would_be)
{
	bring_up("ft2:4,4,4", "");
	assert_has(ask_in_vain("refused", "{'command':'drain','node':'s0','dry_run':true}"),
		   "hosts are cabled to it");
}

/* Notes each pair of hosts that has no route, between any two MADs. */
static bool watch_pairs(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	uint64_t *cut = arg;

	for (unsigned a = 0; a < RING_HOSTS; a++)
		for (unsigned b = 0; b < RING_HOSTS; b++)
			if (a != b &&
			    sim_trace(sim_host(sim, a), sim_host(sim, b)->lid) != sim_host(sim, b))
				*cut |= UINT64_C(1) << (a * RING_HOSTS + b);
	return true;
}

/* On one lane a detour always spares the hosts. Two lanes on a ring leave no room for one. */
START_TEST(a_drain_on_a_ring_cuts_no_host_off_or_is_refused)
{
	uint64_t cut = 0;
	unsigned cutting = 0;

	bring_up("torus:8,1,1,1", _i ? "max_lanes: 8" : "");
	sim->tap = watch_pairs;
	sim->arg = &cut;
	for (unsigned i = 0; i < 2 * RING_HOSTS; i++) {
		g_autofree char *arguments = g_strdup_printf("'command':'%sdrain','node':'s%u:3'",
							     i % 2 ? "un" : "", i / 2);
		g_autofree char *request = g_strdup_printf("{%s}", arguments);
		json_t *dry = ask("{%s,'dry_run':true}", arguments);
		int64_t foretold = number_at(dry, "pairs_cut");

		cut = 0;
		if (foretold) {
			assert_has(ask_in_vain("refused", request), text_at(dry, "cut.0.to"));
			ask("{'command':'sweep'}");
			ck_assert_uint_eq(cut, 0);
		}
		ck_assert_int_eq(
			number_at(ask("{%s,'force':%s}", arguments, foretold ? "true" : "false"),
				  "routes_moved"),
			number_at(dry, "routes_moved"));
		ck_assert_int_le(__builtin_popcountll(cut), foretold);
		ck_assert_int_eq(cut != 0, foretold != 0);
		cutting += cut != 0;
	}
	ck_assert_int_eq(cutting > 0, _i);
	sim->tap = NULL;
	sim_assert_settles(sim);
}

void add_reroute_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_dry_run_changes_nothing_and_foretells_the_change, 0, 3);
	tcase_add_test(tests, a_dry_rebalance_keeps_the_routes_of_absent_hosts);
	tcase_add_test(tests, a_dry_run_is_refused_as_the_change_would_be);
	tcase_add_loop_test(tests, a_drain_on_a_ring_cuts_no_host_off_or_is_refused, 0, 2);
}
