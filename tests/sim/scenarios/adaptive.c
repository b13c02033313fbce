/* Adaptive routing from end to end. After every write the model looks for loops over all choices.
 */
#include <string.h>

#include "ha/sminfo.h"
#include "ib/nvidia.h"
#include "manager/manager.h"
#include "sim/sim.h"
#include "support/shapes.h"
#include "support/suite.h"
#include "sweep/sweeper.h"

#define OFF "counter_interval: 0\n"
#define ON OFF "adaptive_routing: true\n"

#define for_each_switch(node) for_each_pointer (struct sim_node, node, sim->switches)

static struct sim *sim;
static struct sim_manager *master;

static void build(const char *name, uint64_t seed)
{
	sim = sim_from_shape(name, seed);
	sim_offer_adaptive(sim);
}

static void settle(void)
{
	sim_assert_settles(sim);
}

static void bring_up_by(typeof(sim_start) *start, const char *yaml)
{
	master = start(sim_host(sim, 0), yaml);
	settle();
	sim->counts = (struct sim_counts){ 0 };
}

static void bring_up(const char *yaml)
{
	bring_up_by(sim_start, yaml);
}

static uint64_t sets(unsigned attribute)
{
	return sim->counts.sets_of[SIM_KIND(attribute)];
}

static unsigned switches_on(void)
{
	unsigned count = 0;

	for_each_switch(node) count += node->nvidia.ar_flags & AR_ON;
	return count;
}

/* The ports in a switch's group for a host. */
static unsigned choices(const char *name, unsigned host)
{
	uint8_t exits[SIM_EXITS_MAX];

	return sim_exits(sim_node(sim, name), sim_host(sim, host)->lid, exits) - 1;
}

static struct sim_port *cable(const char *from, const char *to)
{
	struct sim_port *port = sim_port(sim, from, 1);

	while (!port->peer || port->peer->node != sim_node(sim, to))
		port++;
	return port;
}

#define assert_said(type, words)                                         \
	ck_assert_msg(strstr(sim_last_event(master, type), words), "%s", \
		      sim_last_event(master, type))

START_TEST(it_is_off_unless_asked_for)
{
	build("ft2:4,3,2", 1);
	master = sim_start(sim_host(sim, 0), OFF "routing_engine: ar_updn");
	settle();
	ck_assert_uint_eq(sets(ATTR_AR_INFO) + sets(ATTR_AR_GROUPS) + sets(ATTR_AR_LFT), 0);
}

START_TEST(leaves_choose_among_all_spines)
{
	build("ft2:4,3,2", 1);
	sim_host(sim, 7)->node->nvidia.reorders = false;
	sim_node(sim, "s1")->nvidia.support = _i ? NVIDIA_SILENT : NVIDIA_REFUSES;
	bring_up(ON "adaptive_sl_mask: 0x0006\nadaptive_transport_mask: 2");
	ck_assert(sim_wait(sim, 10000, sim_events(master, "adaptive_routing_on")));

	const struct sim_node *leaf = sim_node(sim, "s0");

	ck_assert_uint_eq(choices("s0", 6), 3);
	ck_assert_uint_eq(choices("s0", 7) + choices("s0", 1) + choices("s1", 6), 0);
	ck_assert(!sim_is_adaptive(leaf, sim_node(sim, "s3")->ports[0].lid));
	ck_assert_uint_eq(leaf->nvidia.ar_flags, AR_ON | AR_FAST_RECOVERY_ON);
	ck_assert(leaf->nvidia.per_sl && leaf->nvidia.sl_mask == 6);
	ck_assert_uint_eq(leaf->nvidia.excluded_transports, 0xd);
	assert_said("adaptive_routing_on", "3 of 7");

	sim->counts.writes = 0;
	sim_run(sim, 400000);
	ck_assert_uint_eq(sim->counts.writes, 0);

	sim_reconfigure(master, ON "adaptive_fast_recovery: false");
	settle();
	ck_assert(leaf->nvidia.ar_flags == AR_ON && leaf->nvidia.sl_mask == 0xffff);
}

START_TEST(parallel_cables_share_the_load_on_any_graph)
{
	struct graph *ring = shape("torus:5,1,1,2");

	for (unsigned i = 0; i < 10; i++)
		ring = shape_with_cable(ring, i % 5, (i + 1) % 5);
	sim = sim_from_graph(ring, 1);
	graph_unref(ring);
	sim_offer_adaptive(sim);
	bring_up(ON);
	ck_assert_uint_eq(choices("s1", 4), 3);

	struct sim_port *port = cable("s1", "s2");

	sim_unplug(port);
	settle();
	ck_assert_uint_ge(switches_on(), 4);
	ck_assert_uint_le(choices("s1", 4), 2);
	sim_replug(port);
	settle();
	ck_assert_uint_eq(choices("s1", 4), 3);
}

/* By switch and host: whether packets have arrived so far, whichever way they took. */
static bool arrived[20][16];

static bool watch_arrivals(void *arg, struct sim_port *from, struct sim_port *to,
			   const uint8_t *mad)
{
	for (unsigned leaf = 0; leaf < 8; leaf++)
		for (unsigned i = 0; i < sim->hosts->len; i++) {
			struct sim_port *host = sim_host(sim, i);
			bool arrives = sim_always_arrives(sim_host(sim, 2 * leaf)->peer->node, host,
							  host->lid);

			if (!arrives && arrived[leaf][i])
				ck_abort_msg("a write has cut leaf %u off from host %u", leaf, i);
			arrived[leaf][i] = arrives;
		}
	return true;
}

static void drain(const struct sim_port *port, bool drained)
{
	struct sm *sm = &master->manager->sm;

	ck_assert(sweeper_drain(master->manager->sweeper,
				fabric_place(sm->fabric, port->node->spec.guid, port->number),
				drained, NULL));
}

/* A cable of each level fails or is drained, and returns, under each reading of the static port. */
START_TEST(repairs_edit_groups_and_no_write_opens_a_hole)
{
	build("ft3:4", 1);
	for_each_switch(node) node->nvidia.static_port = _i % 3;
	bring_up(ON);

	struct sim_port *port = _i / 3 % 2 ? cable("s5", "s13") : sim_port(sim, "s13", 4);
	unsigned on = switches_on();

	for (unsigned back = 0; back < 2; back++) {
		if (_i / 6)
			drain(port, !back);
		else
			(back ? sim_replug : sim_unplug)(port);
		memset(arrived, 0, sizeof(arrived));
		sim->tap = watch_arrivals;
		settle();
		for (unsigned i = 0, seen = 0; i <= sim->hosts->len; i++) {
			uint8_t exits[SIM_EXITS_MAX];

			if (i == sim->hosts->len)
				ck_assert_uint_eq(seen > 0, back);
			else
				seen += !!memchr(
					exits, port->number,
					sim_exits(port->node, sim_host(sim, i)->lid, exits));
		}
	}
	ck_assert_uint_gt(sets(ATTR_AR_GROUPS), 0);
	ck_assert_uint_eq(sets(ATTR_AR_INFO), 2UL * (switches_on() - on));
	ck_assert_uint_eq(choices("s5", 0) * choices("s13", 0), 4);
}

/* Every combination of what no source settles, through a fault, a restart and turning it off. */
START_TEST(every_reading_ends_in_correct_routes)
{
	unsigned layout = _i % 5, quirks = _i / 5;

	build("ft2:3,3,2", _i + 1);
	sim->conditions.dirty_tables = _i % 2;
	for_each_switch(node)
	{
		node->nvidia.layout = layout;
		node->nvidia.static_port = quirks % 3;
		node->nvidia.lft = quirks / 3 % 3;
		node->nvidia.tables_fixed_while_on = quirks / 9 % 2;
		node->nvidia.locked_while_on = node->nvidia.forgets_when_off = quirks / 18;
	}
	bring_up(ON);

	bool understood = layout < ONE_GROUP_PER_BLOCK;
	struct sim_port *port = cable("s1", "s4");

	ck_assert_uint_eq(choices("s2", 2), understood ? 3 : 0);
	ck_assert_uint_eq(sim_events(master, "adaptive_routing_declined") > 0, !understood);
	sim_unplug(port);
	settle();
	ck_assert_uint_eq(choices("s2", 2), understood ? 2 : 0);
	sim_kill(master);
	sim_replug(port);
	sim_restart(master);
	settle();
	ck_assert_uint_eq(choices("s2", 2), understood ? 3 : 0);
	sim_reconfigure(master, OFF);
	settle();
	for_each_switch(node) ck_assert(sim->conditions.dirty_tables ? !node->nvidia.ar_flags :
								       !sim_holds_groups(node));
	ck_assert_uint_eq(ledger_count(master->manager->sm.ledger, LEDGER_ADAPTIVE), 0);
	ck_assert_uint_eq(sim_events(master, "adaptive_routing_stuck"), 0);
}

static bool drop_entries(void *node, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	return to->node != node || wire_get(mad, MAD_ATTRIBUTE) != ATTR_AR_LFT;
}

START_TEST(a_switch_that_disagrees_stays_static_and_is_named)
{
	static const char *const causes[] = { "shows other",	"shows other",	 "shows other",
					      "refuses its",	"does not take", "cannot keep to",
					      "does not answer" };

	build("ft2:3,3,2", 1);

	struct sim_node *odd = sim->arg = sim_node(sim, "s1");

	odd->nvidia.only_echoes = _i == 0 ? ATTR_AR_LFT : _i == 1 ? ATTR_AR_GROUPS : 0;
	odd->ignores_sets_of = _i == 2 ? ATTR_AR_LFT : _i == 4 ? ATTR_AR_INFO : 0;
	odd->refuses_sets_of = _i == 3 ? ATTR_AR_GROUPS : 0;
	odd->nvidia.lacks_masks = _i == 5;
	sim->tap = _i == 6 ? drop_entries : NULL;
	bring_up(ON);
	sim_run(sim, 20000);
	settle();
	assert_said("adaptive_routing_declined", "s1 ");
	assert_said("adaptive_routing_declined", causes[_i]);
	ck_assert(!odd->nvidia.ar_flags);
	ck_assert_uint_eq(switches_on(), 2);
}

START_TEST(leaves_beyond_a_switchs_capacity_stay_static)
{
	unsigned adaptive = 0;

	build("ft2:6,2,1", 1);
	sim_node(sim, "s0")->nvidia.group_cap = 3;
	bring_up(ON);
	for (unsigned host = 0; host < 6; host++)
		adaptive += choices("s0", host) > 0;
	ck_assert(adaptive == 1 || adaptive == 2);
}

/* A restart, a failover, and a successor that has no state. */
START_TEST(a_successor_leaves_it_running)
{
	build("ft3:4", 1);
	bring_up_by(sim_start_with_state, ON);
	if (_i == 1)
		sim_start(sim_host(sim, 9), ON);
	sim_run(sim, 5000);
	(_i ? sim_kill : sim_restart)(master);
	if (_i == 2)
		sim_start(sim_host(sim, 9), ON);
	sim_run(sim, 5000);
	settle();
	ck_assert_uint_eq(sets(ATTR_AR_INFO) + sets(ATTR_AR_GROUPS) + sets(ATTR_AR_LFT), 0);
	sim_unplug(cable("s5", "s13"));
	settle();
	ck_assert_uint_eq(choices("s5", 0), 1);
	ck_assert_uint_eq(sets(ATTR_AR_INFO), 0);
}

START_TEST(a_successor_without_it_clears_it_away)
{
	build("ft3:4", 1);
	bring_up_by(sim_start_with_state, ON);
	sim_kill(master);
	sim_unplug(cable("s5", "s13"));
	sim_reconfigure(master, OFF);
	sim_restart(master);
	settle();
	for_each_switch(node) ck_assert_msg(!sim_holds_groups(node), "%s", node->name);
}

static typeof(((struct transport *)NULL)->send) real_send;
static bool poses_as_opensm;

static int send_as_older(struct transport *transport, const struct mad_address *to,
			 const uint8_t *mad, size_t length, unsigned timeout_ms, unsigned retries)
{
	enum { STANDARD_END = SMP_DATA + 21, FLAGS = SMP_DATA + 31 };
	g_autofree uint8_t *copy = g_memdup2(mad, length);

	if (wire_get(mad, MAD_ATTRIBUTE) == ATTR_SM_INFO) {
		copy[FLAGS] &= ~SM_READS_POLICY_PARTS;
		if (poses_as_opensm)
			memset(copy + STANDARD_END, 0, SMP_DATA + SMP_DATA_SIZE - STANDARD_END);
	}
	return real_send(transport, to, copy, length, timeout_ms, retries);
}

/* Its SMInfo is that of 0.2.0, or of OpenSM. */
static struct sim_manager *start_older(bool opensm, const char *yaml)
{
	struct sim_manager *older = sim_start(sim_host(sim, 5), yaml);

	poses_as_opensm = opensm;
	real_send = older->transport->send;
	older->transport->send = send_as_older;
	return older;
}

START_TEST(it_is_off_while_a_standby_could_not_keep_it_up)
{
	build("ft2:4,3,2", 1);
	bring_up(_i / 2 ? OFF "priority: 9" : ON "priority: 9");

	struct sim_manager *standby = start_older(_i % 2, OFF);

	sim_run(sim, 5000);
	if (_i / 2) {
		ck_assert_uint_eq(sim_events(master, "adaptive_routing_held"), 0);
		sim_reconfigure(master, ON "priority: 9");
		sim_run(sim, 5000);
		ck_assert_uint_eq(sets(ATTR_AR_INFO), 0);
	}
	ck_assert_uint_eq(switches_on(), 0);
	ck_assert_uint_eq(sim_events(master, "adaptive_routing_held"), 1);
	assert_said("adaptive_routing_held", sim_host(sim, 5)->node->name);
	sim_kill(standby);
	ck_assert(sim_wait(sim, 60000, switches_on() == 4));
	settle();
}

START_TEST(it_is_off_before_such_a_standby_gets_the_subnet)
{
	build("ft2:4,3,2", 1);
	bring_up(ON "priority: 1");
	sim->conditions.service_us = 2000;

	struct sim_manager *standby = start_older(_i, OFF "priority: 9");

	ck_assert(sim_wait(sim, 60000, sim_events(standby, "became_master")));
	ck_assert_uint_eq(switches_on(), 0);
}

/* Switches take 2 ms over an SMP, so setting them up takes seconds. */
START_TEST(a_repair_does_not_wait_for_the_setting_up)
{
	build("ft2:16,4,16", 1);
	sim->conditions.watch_loops = false;
	bring_up(OFF);
	sim->conditions.service_us = 2000;
	sim_reconfigure(master, ON);
	ck_assert(sim_wait(sim, 10000, sets(ATTR_AR_GROUPS)));
	sim_unplug(cable("s3", "s17"));
	ck_assert(sim_wait(sim, 10000, sim_events(master, "link_down")));
	ck_assert_uint_eq(switches_on(), 0);
	settle();
	ck_assert_uint_eq(switches_on(), 16);
}

static void tear_down(void)
{
	ck_assert_msg(!sim->violation, "%s", sim->violation);
	sim_free(sim);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, tear_down);
	tcase_add_test(tests, it_is_off_unless_asked_for);
	tcase_add_loop_test(tests, leaves_choose_among_all_spines, 0, 2);
	tcase_add_test(tests, parallel_cables_share_the_load_on_any_graph);
	tcase_add_loop_test(tests, repairs_edit_groups_and_no_write_opens_a_hole, 0, 12);
	tcase_add_loop_test(tests, every_reading_ends_in_correct_routes, 0, 180);
	tcase_add_loop_test(tests, a_switch_that_disagrees_stays_static_and_is_named, 0, 7);
	tcase_add_test(tests, leaves_beyond_a_switchs_capacity_stay_static);
	tcase_add_loop_test(tests, a_successor_leaves_it_running, 0, 3);
	tcase_add_test(tests, a_successor_without_it_clears_it_away);
	tcase_add_loop_test(tests, it_is_off_while_a_standby_could_not_keep_it_up, 0, 4);
	tcase_add_loop_test(tests, it_is_off_before_such_a_standby_gets_the_subnet, 0, 2);
	tcase_add_test(tests, a_repair_does_not_wait_for_the_setting_up);
}
