/* Taking over from NVIDIA's manager, which leaves adaptive routing behind. */
#include "core_test.h"
#include "ib/nvidia.h"

enum { RECHECK_MS = 301 * 1000 };

#define QUIET "counter_interval: 0\n"

static struct sim_node *switch_at(struct sim *sim, unsigned index)
{
	return sim->switches->pdata[index];
}

static bool count_general_info(void *arg, struct sim_port *from, struct sim_port *to,
			       const uint8_t *mad)
{
	*(unsigned *)arg += wire_get(mad, MAD_ATTRIBUTE) == ATTR_GENERAL_INFO &&
			    wire_get(mad, MAD_METHOD) == METHOD_GET;
	return true;
}

/* A running fabric whose manager, on the last host, has gone and left us no state. */
static struct sim *abandoned(const char *shape, uint64_t seed, int support)
{
	struct sim *sim = sim_from_shape(shape, seed);
	struct sim_manager *other = sim_start(sim_host(sim, sim->hosts->len - 1), QUIET);

	sim_assert_settles(sim);
	sim_kill(other);
	for (guint i = 0; i < sim->nodes->len; i++)
		((struct sim_node *)sim->nodes->pdata[i])->nvidia.support = support;
	sim->counts = (struct sim_counts){ 0 };
	return sim;
}

static struct sim_manager *take_over(struct sim *sim)
{
	struct sim_manager *master = sim_start_with_state(sim_host(sim, 0), QUIET);

	sim_assert_settles(sim);
	return master;
}

static const char *const shapes[] = { "ft2:4,2,3", "ft3:4", "torus:3,3,1,1" };

START_TEST(a_blank_fabric_is_asked_nothing)
{
	struct sim *sim = sim_from_shape(shapes[0], _i + 1);
	unsigned asked = 0;

	sim->tap = count_general_info;
	sim->arg = &asked;
	sim->conditions.loss_percent = 5 * _i;
	bring_up(sim, QUIET);
	sim_reboot(switch_at(sim, 2));
	sim_reboot(sim_host(sim, 3)->node);
	sim_assert_settles(sim);
	ck_assert_uint_eq(asked, 0);
	sim_free(sim);
}

START_TEST(devices_that_refuse_or_are_silent_cost_little)
{
	struct sim *sim = abandoned("ft2:16,8,16", 1, _i ? NVIDIA_SILENT : NVIDIA_REFUSES);
	unsigned asked = 0;

	sim_host(sim, 0)->node->nvidia.support = NVIDIA_REFUSES;
	sim->tap = count_general_info;
	sim->arg = &asked;

	struct sim_manager *master = take_over(sim);

	ck_assert_uint_gt(asked, 0);
	ck_assert_uint_le(asked, sim->nodes->len);
	ck_assert_uint_eq(sim_events(master, "timeout") + sim_events(master, "node_blocked"), 0);
	ck_assert_uint_eq(sim->counts.sets_of[SIM_KIND(ATTR_LFT)], 0);
	sim_free(sim);
}

static void turn_on(struct sim_node *sw)
{
	sw->nvidia.ar_flags = AR_ON | AR_FAST_RECOVERY_ON;
	sw->nvidia.hashing_flags = AR_HASHING_ON;
}

static bool is_on(const struct sim_node *sw)
{
	return sw->nvidia.ar_flags || sw->nvidia.hashing_flags;
}

struct order {
	struct sim_node *sw;
	unsigned blocks_before; /* written before the first Set of ARInfo */
	bool stopping;
};

static bool watch_order(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	struct order *order = arg;

	if (to->node == order->sw && wire_get(mad, MAD_METHOD) == METHOD_SET) {
		order->stopping |= wire_get(mad, MAD_ATTRIBUTE) == ATTR_AR_INFO;
		order->blocks_before +=
			!order->stopping && wire_get(mad, MAD_ATTRIBUTE) == ATTR_LFT;
	}
	return true;
}

START_TEST(the_whole_table_is_written_before_adaptive_routing_stops)
{
	struct sim *sim = abandoned("ft2:16,8,8", 1, NVIDIA_ANSWERS);
	struct order order = { switch_at(sim, 3) };
	unsigned blocks = order.sw->linear_top / LFT_BLOCK_SIZE + 1;

	turn_on(order.sw);
	sim->tap = watch_order;
	sim->arg = &order;

	struct sim_manager *master = take_over(sim);

	assert_contains(sim_last_event(master, "adaptive_routing_stopped"), order.sw->name);
	ck_assert(!is_on(order.sw));
	ck_assert_uint_eq(order.blocks_before, blocks);
	ck_assert_uint_eq(sim->counts.sets_of[SIM_KIND(ATTR_LFT)], blocks);
	sim_free(sim);
}

/* Each reading of what a switch does while it is on, without loss and with. */
START_TEST(adaptive_routing_ends_on_our_tables)
{
	struct sim *sim = abandoned(shapes[0], _i + 1, NVIDIA_ANSWERS);

	for (guint i = 0; i < sim->switches->len; i++) {
		turn_on(switch_at(sim, i));
		switch_at(sim, i)->nvidia.lft = _i % 3;
		switch_at(sim, i)->nvidia.locked_while_on = _i / 3 % 2;
	}
	sim->conditions.loss_percent = _i < 6 ? 0 : 5;

	struct sim_manager *master = take_over(sim);

	sim_run(sim, 20000);
	sim_assert_settles(sim);
	for (guint i = 0; i < sim->switches->len; i++)
		ck_assert(!is_on(switch_at(sim, i)));
	ck_assert_uint_eq(sim_events(master, "adaptive_routing_stuck"), 0);
	ck_assert_uint_eq(sim_events(master, "table_refused"), 0);
	sim_free(sim);
}

START_TEST(a_switch_that_was_cut_off_stops_before_it_carries_traffic)
{
	struct sim *sim = abandoned("ft2:2,2,2", 1, NVIDIA_ANSWERS);
	struct sim_node *spine = switch_at(sim, 3);

	turn_on(spine);
	sim_unplug(&spine->ports[1]);
	sim_unplug(&spine->ports[2]);
	take_over(sim);
	sim_replug(&spine->ports[1]);
	ck_assert(sim_wait(sim, 5000, spine->ports[1].state == PORT_ACTIVE));
	ck_assert(!is_on(spine));
	sim_free(sim);
}

START_TEST(a_switch_that_will_not_stop_is_named_and_a_successor_tries_again)
{
	struct sim *sim = abandoned(shapes[0], 1, NVIDIA_ANSWERS);
	struct sim_node *sw = switch_at(sim, 2);
	uint16_t *fault = _i ? &sw->ignores_sets_of : &sw->refuses_sets_of;

	turn_on(sw);
	*fault = ATTR_AR_INFO;

	struct sim_manager *master = take_over(sim);

	assert_contains(sim_last_event(master, "adaptive_routing_stuck"), sw->name);
	ck_assert(status_of(master)->up);
	sim->counts.writes = 0;
	sim_run(sim, RECHECK_MS);
	ck_assert_uint_eq(sim->counts.writes, 0);

	*fault = 0;
	sim_restart(master);
	sim_run(sim, 5000);
	ck_assert(!is_on(sw));
	sim_free(sim);
}

static bool drop_after_first_answer(void *arg, struct sim_port *from, struct sim_port *to,
				    const uint8_t *mad)
{
	return wire_get(mad, MAD_ATTRIBUTE) != ATTR_AR_INFO || ++*(unsigned *)arg <= 2;
}

START_TEST(a_switch_that_falls_silent_about_it_holds_up_nothing)
{
	struct sim *sim = abandoned("ft2:2,2,2", 1, NVIDIA_ANSWERS);
	struct sim_node *spine = sim_node(sim, "s3");
	unsigned seen = 0;

	turn_on(spine);
	sim_unplug(&spine->ports[1]);
	sim_unplug(&spine->ports[2]);

	struct sim_manager *master = take_over(sim);

	sim->tap = drop_after_first_answer;
	sim->arg = &seen;
	sim_replug(&spine->ports[1]);
	sim_assert_settles(sim);
	assert_contains(sim_last_event(master, "adaptive_routing_stuck"), "s3");
	sim_free(sim);
}

void add_leftover_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_blank_fabric_is_asked_nothing, 0, 2);
	tcase_add_loop_test(tests, devices_that_refuse_or_are_silent_cost_little, 0, 2);
	tcase_add_test(tests, the_whole_table_is_written_before_adaptive_routing_stops);
	tcase_add_loop_test(tests, adaptive_routing_ends_on_our_tables, 0, 12);
	tcase_add_test(tests, a_switch_that_falls_silent_about_it_holds_up_nothing);
	tcase_add_test(tests, a_switch_that_was_cut_off_stops_before_it_carries_traffic);
	tcase_add_loop_test(tests, a_switch_that_will_not_stop_is_named_and_a_successor_tries_again,
			    0, 2);
}
