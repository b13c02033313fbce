/* `doctor` for a job, `top`, and the history of rates. */
#include <infiniband/mad.h>
#include <string.h>

#include "console_test.h"
#include "monitor/rate_history.h"

/* Pods of 16 hosts. The jobs cross the top level, each between two pods of its own. */
#define FABRIC "ft3:8"

enum { MINUTE_MS = 60 * 1000, HOUR_MS = 60 * MINUTE_MS };
enum { HDR_BYTES_PER_MS = 25 * 1000 * 1000, QUANTUM_TICK = 8 };
enum cause { SYMBOL_ERRORS, ONE_LANE, WAITS, FLAPPING, DEAD, CAUSES };

static void start_jobs(void)
{
	bring_up(FABRIC, "");
	ask("{'command':'job-start','job':'a','hosts':'h[1-2,17-18]'}");
	ask("{'command':'job-start','job':'b','hosts':'h[33-34,49-50]'}");
	sim_run(sim, 10 * MINUTE_MS);
}

/* The port by which the nth switch on the way sends from one host to another. */
static struct sim_port *exit_on_path(unsigned from, unsigned to, unsigned nth)
{
	struct sim_port *port = sim_host(sim, from);

	do
		port = &port->peer->node
				->ports[sim_route(port->peer->node, sim_host(sim, to)->lid)];
	while (nth--);
	return port;
}

/* Counts as a port at HDR does that sends and waits for these shares of a time. */
static void use(struct sim_port *port, uint64_t span_ms, double sent, double waited)
{
	double bytes = (double)span_ms * HDR_BYTES_PER_MS;

	sim_count(port, IB_PC_EXT_XMT_BYTES_F, (uint64_t)(bytes * sent / 4));
	sim_count(port, IB_PC_XMT_WAIT_F, (uint64_t)(bytes * waited / QUANTUM_TICK));
}

static bool is_at(const json_t *row, const char *guid, const char *number, struct sim_port *port)
{
	return g_ascii_strtoull(text_at(row, guid), NULL, 16) == port->node->spec.guid &&
	       number_at(row, number) == port->number;
}

static bool names(const json_t *row, struct sim_port *port)
{
	return is_at(row, "node_guid", "port", port) || is_at(row, "peer_guid", "peer_port", port);
}

static bool any_names(const json_t *rows, struct sim_port *port)
{
	for (size_t i = 0; i < json_array_size(rows); i++)
		if (names(json_array_get(rows, i), port))
			return true;
	return false;
}

static void plant(enum cause cause, struct sim_port *port)
{
	if (cause == SYMBOL_ERRORS)
		sim_count(port->peer, IB_PC_ERR_SYM_F, 500);
	else if (cause == ONE_LANE)
		sim_degrade(port, (struct link_mode){ 1, SPEED_HDR });
	else if (cause == WAITS)
		sim_count(port, IB_PC_XMT_WAIT_F, 900000000);
	else if (cause == DEAD)
		sim_unplug(port);
	for (int i = 0; cause == FLAPPING && i < 4; i++)
		bounce(port);
	sim_run(sim, 5000);
}

/* On the way up, on the way down, and at a host; and now or hours later. */
START_TEST(a_job_is_told_of_its_own_cable_first_and_another_job_not_at_all)
{
	static const unsigned hops[] = { 0, 3, 4 };

	start_jobs();

	struct sim_port *port = exit_on_path(1, 17, hops[_i / CAUSES]);
	uint64_t since_ms = loop_wall_ms(master->loop);

	plant(_i % CAUSES, port);
	ck_assert(names(at(ask_rows("{'command':'doctor','job':'a'}"), "0"), port));
	ck_assert(!any_names(ask_rows("{'command':'doctor','job':'b'}"), port));
	ask("{'command':'job-end','job':'a'}");
	ck_assert(names(at(ask_rows("{'command':'doctor','hosts':'h[1-2,17-18]'}"), "0"), port));

	static const char past[] = "{'command':'doctor','hosts':'%s','since_ms':%" PRIu64 "}";
	g_autofree char *of_a = g_strdup_printf(past, "h[1-2,17-18]", since_ms),
			*of_b = g_strdup_printf(past, "h[33-34,49-50]", since_ms);

	sim_run(sim, 20 * MINUTE_MS);
	ck_assert(names(at(ask_rows("%s", of_a), "0"), port));
	ck_assert(!any_names(ask_rows("%s", of_b), port));
}

static void bring_up_counting_wide(const char *shape)
{
	sim = sim_from_shape(shape, 1);
	for_each_pointer (struct sim_node, node, sim->nodes)
		node->counts = COUNTS_ALL_WIDE;
	master = sim_start_with_state(sim_host(sim, 0), "");
	sim_assert_settles(sim);
	ask("{'command':'counters-poll'}");
}

START_TEST(congestion_is_traced_to_its_traffic_and_its_root)
{
	bring_up_counting_wide("ft2:2,1,4");
	ask("{'command':'job-start','job':'victim','hosts':'h0,h4'}");
	ask("{'command':'job-start','job':'hog','hosts':'h1,h5'}");
	ask("{'command':'job-start','job':'local','hosts':'h2,h3'}");
	ask("{'command':'counters-poll'}");
	sim_run(sim, MINUTE_MS);
	use(sim_host(sim, 1), MINUTE_MS, 0.5, 0);
	use(exit_on_path(1, 5, 0), MINUTE_MS, 0.5, 0.4);
	use(exit_on_path(1, 5, 2), MINUTE_MS, 0.5, 0.5);
	use(sim_host(sim, 2), MINUTE_MS, 0.8, 0);
	use(exit_on_path(2, 3, 0), MINUTE_MS, 0.8, 0);
	ask("{'command':'counters-poll'}");

	json_t *finding = at(ask_rows("{'command':'doctor','job':'victim'}"), "0");

	ck_assert_str_eq(text_at(finding, "severity"), "warning");
	ck_assert_str_eq(text_at(finding, "problem"), "s0 port 5 is congested");
	assert_has(text_at(finding, "evidence"), "over it: job hog (about 100 Gb/s), job victim.");
	assert_has(text_at(finding, "evidence"), "start at s1 port 2 <-> h5");
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'doctor','job':'local'}")), 0);

	json_t *rows = ask_rows("{'command':'top','top':1}");

	ck_assert_uint_eq(json_array_size(rows), 2);
	ck_assert_int_eq((number_at(rows, "0.sent_mbps") + 500) / 1000, 160);
	ck_assert(names(at(rows, "1"), exit_on_path(1, 5, 2)));
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'top','job':'local','top':0}")), 4);
}

/* A Quantum counts 8 bytes a tick, an older switch 32 on each lane, and this one will not say. */
START_TEST(a_wait_is_as_long_as_the_device_says)
{
	static const unsigned ticks[] = { 8, 32, 0 }, percent[] = { 1, 16, 1 };

	bring_up_counting_wide("star:2");
	sim_node(sim, "s0")->tick = ticks[_i];
	sim_run(sim, MINUTE_MS);
	use(sim_port(sim, "s0", 2), MINUTE_MS, 0, 0.01);
	ck_assert_int_eq((number_at(ask_rows("{'command':'top'}"), "0.waited_ppm") + 5000) / 10000,
			 percent[_i]);
}

START_TEST(last_night_is_remembered_across_a_restart_and_for_a_week)
{
	bring_up_counting_wide("star:3");
	sim_reconfigure(master, "sweep_interval: 0");

	uint64_t began_ms = loop_wall_ms(master->loop);
	g_autofree char *night =
		g_strdup_printf("{'command':'top','since_ms':%" PRIu64 ",'until_ms':%" PRIu64 "}",
				began_ms, began_ms + HOUR_MS);

	sim_run(sim, 22 * MINUTE_MS);
	use(sim_port(sim, "s0", 2), 5 * MINUTE_MS, 0.6, 0.3);
	sim_run(sim, 2 * HOUR_MS);
	sim_restart(master);
	sim_assert_settles(sim);
	ask("{'command':'counters-poll'}");
	ck_assert_uint_eq(json_array_size(ask_rows("{'command':'top'}")), 0);

	json_t *row = row_with(ask_rows("%s", night), "list", "congested");

	ck_assert_int_eq((number_at(row, "worst_waited_ppm") + 5000) / 10000, 30);
	ck_assert_int_eq((number_at(row, "sent_ppm") + 5000) / 10000, 5);
	sim_reconfigure(master, "sweep_interval: 0\ncounter_interval: 6h");
	sim_run(sim, 8 * 24ULL * HOUR_MS);
	ck_assert_uint_eq(json_array_size(ask_rows("%s", night)), 0);
	assert_has(text_at(ask("%s", night), "message"), "rates for 0 ms of those 1 h");
}

START_TEST(a_damaged_file_of_rates_spoils_no_other)
{
	bring_up_counting_wide("star:3");
	use(sim_port(sim, "s0", 2), 5 * MINUTE_MS, 0.6, 0);
	sim_run(sim, 20 * MINUTE_MS);

	g_autofree char *folder = rate_history_folder(&master->manager->sm);
	uint8_t rubbish[64];

	memset(rubbish, UINT8_MAX, sizeof(rubbish));
	for (unsigned size = 0; size < sizeof(rubbish); size++) {
		g_autofree char *path = g_strdup_printf("%s/1-%u", folder, size);

		ck_assert(g_file_set_contents(path, (char *)rubbish, size, NULL));
	}

	json_t *rows = ask_rows("{'command':'top','since_ms':0}");

	ck_assert_uint_eq(json_array_size(rows), 1);
	ck_assert(names(at(rows, "0"), sim_port(sim, "s0", 2)));
}

START_TEST(routes_and_placement_are_notes_and_unknown_hosts_are_named)
{
	bring_up("ft2:4,4,4", "");

	json_t *rows =
		ask_rows("{'command':'doctor','hosts':'h0,h4,h1,h8,h2,h12,h3,h5,h9,h13,x7'}");

	ck_assert_str_eq(text_at(rows, "0.place"), "x7");
	ck_assert_str_eq(text_at(rows, "1.kind"), "poor_routes");
	assert_has(text_at(ask_rows("{'command':'doctor','hosts':'h[0,4,8,12]'}"), "0.problem"),
		   "over 4 leaves, where 1 would do");
	ask_in_vain("not-found", "{'command':'doctor','job':'gone'}");
	ask_in_vain("not-found", "{'command':'doctor','hosts':'x[1-2]'}");
	ask_in_vain("usage", "{'command':'doctor','hosts':'h[2-1]'}");
	ask_in_vain("usage", "{'command':'doctor','hosts':','}");
	ask_in_vain("usage", "{'command':'top','until_ms':5}");
}

void add_slow_job_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_job_is_told_of_its_own_cable_first_and_another_job_not_at_all,
			    0, 3 * CAUSES);
	tcase_add_test(tests, congestion_is_traced_to_its_traffic_and_its_root);
	tcase_add_loop_test(tests, a_wait_is_as_long_as_the_device_says, 0, 3);
	tcase_add_test(tests, last_night_is_remembered_across_a_restart_and_for_a_week);
	tcase_add_test(tests, a_damaged_file_of_rates_spoils_no_other);
	tcase_add_test(tests, routes_and_placement_are_notes_and_unknown_hosts_are_named);
}
