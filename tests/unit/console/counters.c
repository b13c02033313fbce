/* The poll of port counters. The model's agent uses libibmad's layouts, so it checks ours. */
#include <infiniband/mad.h>

#include "console_test.h"
#include "monitor/monitor.h"

static const struct port_counters *counters_of(const struct sim_port *port)
{
	return monitor_counters(
		master->manager->monitor,
		fabric_place(master->manager->sm.fabric, port->node->spec.guid, port->number));
}

static uint64_t total_after_poll(const struct sim_port *port, enum counter counter)
{
	ask("{'command':'counters-poll'}");
	return counter_total(counters_of(port), counter);
}

/* The nodes are new to the manager when it first asks what they can count. */
static void bring_up_counting(const char *shape, const char *yaml, int counts)
{
	sim = sim_from_shape(shape, 1);
	for (guint i = 0; i < sim->nodes->len; i++)
		((struct sim_node *)sim->nodes->pdata[i])->counts = counts;
	master = sim_start_with_state(sim_host(sim, 0), yaml);
	sim_assert_settles(sim);
}

START_TEST(each_counter_is_read_from_its_own_field)
{
	static const int fields[COUNTER_COUNT] = {
		IB_PC_ERR_SYM_F,	IB_PC_LINK_RECOVERS_F,	IB_PC_LINK_DOWNED_F,
		IB_PC_ERR_RCV_F,	IB_PC_ERR_PHYSRCV_F,	IB_PC_ERR_SWITCH_REL_F,
		IB_PC_XMT_DISCARDS_F,	IB_PC_ERR_XMTCONSTR_F,	IB_PC_ERR_RCVCONSTR_F,
		IB_PC_ERR_LOCALINTEG_F, IB_PC_ERR_EXCESS_OVR_F, IB_PC_VL15_DROPPED_F,
		IB_PC_EXT_XMT_BYTES_F,	IB_PC_EXT_RCV_BYTES_F,	IB_PC_EXT_XMT_PKTS_F,
		IB_PC_EXT_RCV_PKTS_F,	IB_PC_XMT_WAIT_F,
	};

	bring_up_counting("star:3", "", _i);

	struct sim_port *port = sim_port(sim, "s0", 2);

	for (unsigned i = 0; i < COUNTER_COUNT; i++)
		sim_count(port, fields[i], i + 1);
	ask("{'command':'counters-poll'}");
	for (unsigned i = 0; i < COUNTER_COUNT; i++)
		ck_assert_uint_eq(
			counter_total(counters_of(port), i),
			(i + 1ULL) * (i == COUNTER_TRANSMIT_BYTES || i == COUNTER_RECEIVE_BYTES ?
					      4 :
					      1));
}

START_TEST(totals_survive_saturation_and_resets)
{
	bring_up("star:3", "");

	struct sim_port *port = sim_host(sim, 1);

	for (uint64_t round = 1; round <= 3; round++) {
		sim_count(port, IB_PC_ERR_SYM_F, 100000);
		sim_count(port, IB_PC_ERR_LOCALINTEG_F, 100);
		sim_count(port, IB_PC_XMT_WAIT_F, UINT32_MAX);
		sim_count(port, IB_PC_ERR_RCV_F, 10);
		ck_assert_uint_eq(total_after_poll(port, COUNTER_SYMBOL), round * UINT16_MAX);
		ck_assert_uint_eq(total_after_poll(port, COUNTER_LINK_INTEGRITY), round * 15);
		ck_assert_uint_eq(total_after_poll(port, COUNTER_TRANSMIT_WAIT),
				  round * UINT32_MAX);
	}
	sim_reboot(port->node);
	sim_assert_settles(sim);
	sim_count(port, IB_PC_ERR_RCV_F, 7);
	ck_assert_uint_eq(total_after_poll(port, COUNTER_RECEIVE), 37);
}

static bool count_clearings(void *count, struct sim_port *from, struct sim_port *to,
			    const uint8_t *mad)
{
	*(unsigned *)count += wire_get(mad, MAD_CLASS) == CLASS_PERFORMANCE &&
			      wire_get(mad, MAD_METHOD) == METHOD_SET;
	return true;
}

static unsigned clearings_in_a_poll(void)
{
	unsigned count = 0;

	sim->tap = count_clearings;
	sim->arg = &count;
	ask("{'command':'counters-poll'}");
	sim->tap = NULL;
	return count;
}

START_TEST(a_narrow_counter_is_cleared_only_once_it_is_stuck)
{
	bring_up("star:3", "");
	sim_count(sim_host(sim, 1), IB_PC_ERR_SYM_F, UINT16_MAX - 1);
	sim_count(sim_host(sim, 1), IB_PC_ERR_RCV_F, 7);
	ck_assert_uint_eq(clearings_in_a_poll(), 0);
	sim_count(sim_host(sim, 1), IB_PC_ERR_SYM_F, 1);
	ck_assert_uint_eq(clearings_in_a_poll(), 1);

	/* A new manager sees what any other monitor does. */
	sim_restart(master);
	sim_assert_settles(sim);
	ck_assert_uint_eq(total_after_poll(sim_host(sim, 1), COUNTER_SYMBOL), 0);
	ck_assert_uint_eq(total_after_poll(sim_host(sim, 1), COUNTER_RECEIVE), 7);
}

START_TEST(wide_counters_are_exact_and_never_cleared)
{
	bring_up_counting("star:3", "", COUNTS_ALL_WIDE);
	sim_count(sim_host(sim, 1), IB_PC_ERR_SYM_F, 5000000000);
	sim_count(sim_host(sim, 1), IB_PC_XMT_WAIT_F, 6000000000);
	ck_assert_uint_eq(clearings_in_a_poll(), 0);
	ck_assert_uint_eq(total_after_poll(sim_host(sim, 1), COUNTER_SYMBOL), 5000000000);
	ck_assert_uint_eq(total_after_poll(sim_host(sim, 1), COUNTER_TRANSMIT_WAIT), 6000000000);
}

START_TEST(a_stuck_counter_that_may_not_be_cleared_keeps_counting_against_its_cable)
{
	bring_up("star:3", "clear_stuck_counters: false\nsweep_interval: 1h\ncounter_interval: 1h");
	ask("{'command':'counters-poll'}");
	sim_count(sim_host(sim, 1), IB_PC_ERR_SYM_F, 100000);
	ck_assert_uint_eq(clearings_in_a_poll(), 0);
	sim_run(sim, TROUBLE_MEMORY_MS + 60000);
	ck_assert_uint_eq(clearings_in_a_poll(), 0);
	ck_assert_str_eq(text_at(ask_rows("{'command':'links','node':'h1'}"), "0.health"),
			 "errors");
	ck_assert_uint_eq(monitor_status(master->manager->monitor)->saturations, 1);
}

START_TEST(clearing_outlasts_a_restart)
{
	bring_up_counting("star:3", "", _i);
	sim_count(sim_host(sim, 1), IB_PC_ERR_SYM_F, 500);
	sim_count(sim_host(sim, 2), IB_PC_ERR_SYM_F, 600);
	ask("{'command':'counters-clear','node':'s0','port':2}");
	ck_assert_uint_eq(total_after_poll(sim_host(sim, 1), COUNTER_SYMBOL), 0);
	sim_restart(master);
	sim_assert_settles(sim);
	ck_assert_uint_eq(total_after_poll(sim_host(sim, 1), COUNTER_SYMBOL), 0);
	ck_assert_uint_eq(total_after_poll(sim_host(sim, 2), COUNTER_SYMBOL), 600);
}

static bool count_queries(void *count, struct sim_port *from, struct sim_port *to,
			  const uint8_t *mad)
{
	*(unsigned *)count += wire_get(mad, MAD_CLASS) == CLASS_PERFORMANCE &&
			      wire_get(mad, MAD_METHOD) == METHOD_GET;
	return true;
}

START_TEST(clearing_a_cable_asks_only_its_two_ends)
{
	unsigned count = 0;

	bring_up("ft3:8", "counter_interval: 0");
	sim_count(sim_host(sim, 1), IB_PC_ERR_SYM_F, 500);
	ask("{'command':'counters-poll'}");
	sim->tap = count_queries;
	sim->arg = &count;
	ask("{'command':'counters-clear','node':'h1'}");
	sim->tap = NULL;
	ck_assert_uint_eq(count, 2 * 2);

	/* It sticks at its maximum, so 500 of these would be lost had it not been cleared. */
	sim_count(sim_host(sim, 1), IB_PC_ERR_SYM_F, UINT16_MAX);
	ck_assert_uint_eq(total_after_poll(sim_host(sim, 1), COUNTER_SYMBOL), UINT16_MAX);
}

START_TEST(the_poll_waits_for_the_fabric_and_is_spread_evenly)
{
	enum { QUERIES = 2 * 768 };
	unsigned count = 0;

	sim = sim_from_shape("ft3:8", 1);
	sim->tap = count_queries;
	sim->arg = &count;
	master = sim_start(sim_host(sim, 0), "counter_interval: 100s");
	ck_assert(sim_wait(sim, 10000, sim_events(master, "subnet_up")));
	ck_assert_uint_eq(count, 0);
	sim_run(sim, 105000);
	for (unsigned tenth = 0; tenth < 20; tenth++) {
		count = 0;
		sim_run(sim, 10000);
		ck_assert_uint_ge(count, QUERIES / 10 - 32);
		ck_assert_uint_le(count, QUERIES / 10 + 32);
	}
	ask("{'command':'counters-interval','interval_ms':0}");
	sim_run(sim, 1000);
	count = 0;
	ask("{'command':'doctor'}");
	sim_run(sim, 300000);
	ck_assert_uint_eq(count, 0);
	sim->tap = NULL;
}

START_TEST(loss_and_lateness_count_nothing_twice)
{
	/* A narrow counter is stuck for a while before it is cleared, unless it is hit exactly. */
	uint64_t step = _i == COUNTS_ALL_WIDE ? 5000 : UINT16_MAX / 5;

	bring_up_counting("ft2:2,2,3", "counter_interval: 1s", _i);
	sim->conditions.loss_percent = 15;
	sim->conditions.duplicate_percent = 20;
	for (unsigned round = 0; round < 30; round++) {
		sim_count(sim_host(sim, 4), IB_PC_ERR_SYM_F, step);
		sim_run(sim, 10000);
	}
	sim->conditions.loss_percent = 0;
	sim_assert_settles(sim);
	ck_assert_uint_eq(total_after_poll(sim_host(sim, 4), COUNTER_SYMBOL), 30 * step);
}

void add_counter_tests(TCase *tests)
{
	tcase_add_loop_test(tests, each_counter_is_read_from_its_own_field, 0, COUNTS_ALL_WIDE + 1);
	tcase_add_test(tests, totals_survive_saturation_and_resets);
	tcase_add_test(tests, a_narrow_counter_is_cleared_only_once_it_is_stuck);
	tcase_add_test(tests, wide_counters_are_exact_and_never_cleared);
	tcase_add_test(tests,
		       a_stuck_counter_that_may_not_be_cleared_keeps_counting_against_its_cable);
	tcase_add_loop_test(tests, clearing_outlasts_a_restart, 0, COUNTS_NARROW_CLAIMS_WIDE + 1);
	tcase_add_test(tests, clearing_a_cable_asks_only_its_two_ends);
	tcase_add_test(tests, the_poll_waits_for_the_fabric_and_is_spread_evenly);
	tcase_add_loop_test(tests, loss_and_lateness_count_nothing_twice, 0, COUNTS_ALL_WIDE + 1);
}
