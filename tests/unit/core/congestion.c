/* Congestion control, read back from the modelled devices by libibmad's layouts. */
#include <infiniband/mad.h>

#include "core_test.h"

#define SWITCH(port, name, index) \
	*sim_congestion(port, IB_CC_SWITCH_CONGESTION_SETTING_##name##_F, index)
#define BY_SL(port, name, sl) *sim_congestion(port, IB_CC_CA_CONGESTION_ENTRY_##name##_F, sl)
#define TABLE(port, name, index) \
	*sim_congestion(port, IB_CC_CONGESTION_CONTROL_TABLE_##name##_F, index)

enum { ENTRIES = 128, RETRIES_END_MS = 15000 };

static struct sim *sim;

/* Entry N of the table has the shift N mod 4 and the multiplier 100 N. */
static const char *settings(unsigned threshold, unsigned timer, unsigned entries)
{
	static char text[4096];
	g_autoptr(GString) table = g_string_new(NULL);

	for (unsigned i = 0; i < entries; i++)
		g_string_append_printf(table, "%u:%u,", i % 4, i * 100);
	g_snprintf(text, sizeof(text),
		   "cc_key: 0x77\n"
		   "congestion_control:\n"
		   "  switches: {threshold: %u, packet_size: 8, marking_rate: 65535,\n"
		   "             victim_ports: [0-2, 200], starvation_ports: 3,\n"
		   "             starvation_threshold: 5, starvation_return_delay: '2:300'}\n"
		   "  adapters: {per_sl: true, ccti_timer: %u, ccti_increase: '0:1, 15:2',\n"
		   "             ccti_min: 3, trigger_threshold: 4, table: '%s'}\n",
		   threshold, timer, table->str);
	return text;
}

static void assert_switch_holds(struct sim_port *port, unsigned threshold)
{
	ck_assert_uint_eq(SWITCH(port, THRESHOLD, 0), threshold);
	ck_assert_uint_eq(SWITCH(port, PACKET_SIZE, 0), 8);
	ck_assert_uint_eq(SWITCH(port, MARKING_RATE, 0), 65535);
	ck_assert_uint_eq(SWITCH(port, CS_THRESHOLD, 0), 5);
	ck_assert_uint_eq(SWITCH(port, CS_RETURN_DELAY, 0), 0x8000 + 300);
	for (unsigned number = 1; number <= port->node->spec.port_count; number++) {
		ck_assert_uint_eq(SWITCH(port, VICTIM_MASK, number), number <= 2);
		ck_assert_uint_eq(SWITCH(port, CREDIT_MASK, number), number == 3);
	}
}

static void assert_adapter_holds(struct sim_port *port, unsigned timer, unsigned entries)
{
	ck_assert_uint_eq(*sim_congestion(port, IB_CC_CA_CONGESTION_SETTING_PORT_CONTROL_F, 0), 1);
	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		ck_assert_uint_eq(BY_SL(port, CCTI_TIMER, sl), timer);
		ck_assert_uint_eq(BY_SL(port, CCTI_INCREASE, sl), (sl == 0) + 2 * (sl == 15));
		ck_assert(BY_SL(port, CCTI_MIN, sl) == 3 &&
			  BY_SL(port, TRIGGER_THRESHOLD, sl) == 4);
	}
	ck_assert_uint_eq(TABLE(port, CCTI_LIMIT, 0), entries - 1);
	for (unsigned i = 0; i < entries; i++)
		ck_assert(TABLE(port, ENTRY_CCT_SHIFT, i) == i % 4 &&
			  TABLE(port, ENTRY_CCT_MULTIPLIER, i) == i * 100);
}

static void assert_all_hold(unsigned threshold, unsigned timer, unsigned entries)
{
	sim_assert_settles(sim);
	sim_run(sim, RETRIES_END_MS);
	for_each_pointer (struct sim_node, node, sim->switches)
		assert_switch_holds(node->ports, threshold);
	for_each_pointer (struct sim_node, node, sim->hosts)
		assert_adapter_holds(&node->ports[1], timer, entries);
}

/* Since the last call. */
static unsigned count_sets(void)
{
	unsigned sets = 0;

	for_each_pointer (struct sim_node, node, sim->nodes) {
		sets += node->congestion.sets;
		node->congestion.sets = node->congestion.gets = 0;
	}
	return sets;
}

/* Four switches and six hosts, all of which want the key. */
static void build(uint64_t seed, enum sim_congestion_agent adapters)
{
	sim = sim_from_shape("ft2:2,2,3", seed);
	for_each_pointer (struct sim_node, node, sim->nodes)
		node->congestion.key = 0x77;
	for_each_pointer (struct sim_node, node, sim->hosts)
		node->congestion.agent = adapters;
}

START_TEST(nothing_is_sent_unless_it_is_on)
{
	build(1, CONGESTION_KEPT);
	bring_up(sim, "congestion_control: {enabled: false, switches: {threshold: 3}}");
	for_each_pointer (struct sim_node, node, sim->nodes)
		ck_assert_uint_eq(node->congestion.gets + node->congestion.sets, 0);
	sim_free(sim);
}

START_TEST(only_what_differs_is_written)
{
	build(1, _i ? CONGESTION_AS_QIB : CONGESTION_KEPT);

	struct sim_manager *master = bring_up(sim, settings(15, 150, ENTRIES));

	assert_all_hold(15, 150, ENTRIES);
	ck_assert_uint_eq(count_sets(), 4 + 6 * 3);
	assert_contains(sim_last_event(master, "congestion_control_set"), "22 settings");
	sim_reconfigure(master, settings(15, 150, ENTRIES));
	assert_all_hold(15, 150, ENTRIES);
	ck_assert_uint_eq(count_sets(), 0);
	sim_reconfigure(master, settings(0, 150, ENTRIES));
	assert_all_hold(0, 150, ENTRIES);
	ck_assert_uint_eq(count_sets(), 4);
	sim_reconfigure(master, settings(0, 75, ENTRIES));
	assert_all_hold(0, 75, ENTRIES);
	count_sets();
	sim_restart(master);
	assert_all_hold(0, 75, ENTRIES);
	ck_assert_uint_eq(count_sets(), 0);
	sim_reconfigure(master, settings(0, 75, 64));
	assert_all_hold(0, 75, 64);
	ck_assert_uint_eq(count_sets(), 6);
	ck_assert_uint_eq(sim_events(master, "congestion_control_refused"), 0);
	sim_free(sim);
}

START_TEST(what_is_not_stated_is_left)
{
	build(1, CONGESTION_KEPT);

	struct sim_port *leaf = sim_port(sim, "s0", 0);

	SWITCH(leaf, MARKING_RATE, 0) = BY_SL(sim_host(sim, 1), CCTI_TIMER, 1) = 9;
	bring_up(sim, "cc_key: 0x77\ncongestion_control:\n  switches: {threshold: 3}\n"
		      "  adapters: {control_map: 1, ccti_timer: 20}");
	ck_assert(SWITCH(leaf, THRESHOLD, 0) == 3 && SWITCH(leaf, MARKING_RATE, 0) == 9);
	ck_assert_uint_eq(BY_SL(sim_host(sim, 1), CCTI_TIMER, 0), 20);
	ck_assert_uint_eq(BY_SL(sim_host(sim, 1), CCTI_TIMER, 1), 9);
	sim_free(sim);
}

START_TEST(a_successor_keeps_the_settings_without_a_file)
{
	build(1, CONGESTION_KEPT);

	struct sim_manager *master = bring_up(sim, settings(15, 150, 100));

	sim_start(sim_host(sim, 5), "cc_key: 0x77");
	assert_all_hold(15, 150, 100);
	count_sets();
	sim_kill(master);
	assert_all_hold(15, 150, 100);
	ck_assert_uint_eq(count_sets(), 0);
	sim_reboot(sim_node(sim, "s2"));
	sim_reboot(sim_host(sim, 2)->node);
	assert_all_hold(15, 150, 100);
	ck_assert_uint_eq(count_sets(), 1 + 3);
	sim_free(sim);
}

static const struct {
	enum sim_congestion_agent agent;
	uint64_t key;
	const char *event;
	unsigned most_mads;
} misfits[] = {
	{ CONGESTION_LACKED, 0, "congestion_control_refused", 1 },
	{ CONGESTION_IGNORES_SETS, 0, "congestion_control_refused", 5 },
	{ CONGESTION_SILENT, 0, "congestion_control_silent", 6 },
	{ CONGESTION_KEPT, 0x78, "congestion_control_silent", 6 },
};

START_TEST(a_device_that_will_not_is_named_and_left)
{
	build(1, CONGESTION_KEPT);

	struct sim_node *odd = sim_host(sim, 3)->node;

	odd->congestion.agent = misfits[_i].agent;
	odd->congestion.key = misfits[_i].key;

	struct sim_manager *master = bring_up(sim, settings(15, 150, ENTRIES));

	sim_run(sim, 120000);
	assert_contains(sim_last_event(master, misfits[_i].event), "h3");
	ck_assert_uint_le(odd->congestion.gets + odd->congestion.sets, misfits[_i].most_mads);
	ck_assert(status_of(master)->up);
	assert_adapter_holds(sim_host(sim, 4), 150, ENTRIES);
	sim_free(sim);
}

START_TEST(a_table_is_cut_to_the_room_that_there_is)
{
	build(1, CONGESTION_KEPT);
	sim_host(sim, 3)->node->congestion.table_blocks = 1;

	struct sim_manager *master = bring_up(sim, settings(15, 150, ENTRIES));

	assert_adapter_holds(sim_host(sim, 3), 150, 64);
	assert_contains(sim_last_event(master, "congestion_table_cut"), "first 64 of the 128");
	sim_free(sim);
}

START_TEST(no_repair_waits_for_silent_devices)
{
	sim = sim_from_shape("ft2:8,4,16", 1);
	for_each_pointer (struct sim_node, node, sim->nodes)
		node->congestion.agent = CONGESTION_SILENT;

	struct sim_manager *master = bring_up(sim, settings(15, 150, ENTRIES));

	sim_unplug(sim_port(sim, "s8", 1));
	ck_assert(sim_wait(sim, 100, sim_events(master, "link_down") && !status_of(master)->busy));
	ck_assert_ptr_null(sim_flaw(sim));
	ck_assert_uint_eq(sim_events(master, "congestion_control_silent"), 0); /* still asking */
	sim_free(sim);
}

/* Each step falls at a random moment of the writes that the one before it has caused. */
START_TEST(reloads_and_faults_end_in_the_last_settings)
{
	build(_i, _i % 2 ? CONGESTION_AS_QIB : CONGESTION_KEPT);

	struct sim_manager *master = bring_up(sim, settings(1, 1, ENTRIES));
	unsigned last = 1;

	sim->conditions.loss_percent = 5;
	for (unsigned step = 0; step < 12; step++) {
		unsigned kind = sim_random(sim, 8);

		if (kind == 0)
			sim_restart(master);
		else if (kind == 1)
			sim_reboot(sim_node(sim, "s3"));
		else if (kind == 2)
			sim_reboot(sim_host(sim, 1 + sim_random(sim, 5))->node);
		else {
			last = 1 + sim_random(sim, 3);
			sim_reconfigure(master, settings(last, last, ENTRIES));
		}
		sim_run_us(sim,
			   sim_random(sim, 2) ? sim_random(sim, 300) : sim_random(sim, 900000));
	}
	sim->conditions.loss_percent = 0;
	assert_all_hold(last, last, ENTRIES);
	ck_assert_uint_eq(sim_events(master, "congestion_control_refused"), 0);
	sim_free(sim);
}

void add_congestion_tests(TCase *tests)
{
	int first = 1, last = 20;

	sim_seeds(&first, &last);
	tcase_add_test(tests, nothing_is_sent_unless_it_is_on);
	tcase_add_loop_test(tests, only_what_differs_is_written, 0, 2);
	tcase_add_test(tests, what_is_not_stated_is_left);
	tcase_add_test(tests, a_successor_keeps_the_settings_without_a_file);
	tcase_add_loop_test(tests, a_device_that_will_not_is_named_and_left, 0,
			    G_N_ELEMENTS(misfits));
	tcase_add_test(tests, a_table_is_cut_to_the_room_that_there_is);
	tcase_add_test(tests, no_repair_waits_for_silent_devices);
	tcase_add_loop_test(tests, reloads_and_faults_end_in_the_last_settings, first, last + 1);
}
