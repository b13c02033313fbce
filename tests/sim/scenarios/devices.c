/* What real devices and hosts do, and ibsim does not. */
#include "ha/ha.h"
#include "ib/sa.h"
#include "scenario.h"

static bool is(const uint8_t *mad, unsigned method, unsigned attribute)
{
	return wire_get(mad, MAD_METHOD) == method && wire_get(mad, MAD_ATTRIBUTE) == attribute;
}

START_TEST(devices_that_lack_capabilities_come_up)
{
	sim = sim_new(1);
	struct sim_node *enhanced = sim_add(sim, "enhanced", .type = NODE_SWITCH,
					    .enhanced_port0 = true, .mtu = MTU_2048);
	struct sim_node *old =
		sim_add(sim, "old", .type = NODE_SWITCH, .mode = { 4, SPEED_SDR }, .vl_code = 1,
			.no_enforcement = true, .capabilities_off = CAP_MULTICAST_TOP);
	struct sim_port *plain =
		&sim_add(sim, "plain", .capabilities_off = CAP_CLIENT_REREGISTER)->ports[1];

	sim_plug(&enhanced->ports[1], &old->ports[1]);
	sim_plug(plain, &old->ports[2]);
	bring_up_from(sim_add_host(&enhanced->ports[2], "home"), "lmc: 2");
	ck_assert(says_up());
	ck_assert_uint_eq(plain->lmc, 2);
}

START_TEST(a_single_vl15_buffer_is_enough)
{
	sim = sim_from_shape("ft2:3,2,2", 1);
	sim->conditions.vl15_buffers = 1;
	bring_up_from(sim_host(sim, 0), "");
	ck_assert_uint_gt(sim->vl15_drops, 0);
}

START_TEST(devices_slower_than_a_quick_try_are_not_given_up)
{
	sim = sim_from_shape("ft2:2,2,2", 1);
	sim->conditions.service_us = 45000;
	bring_up_from(sim_host(sim, 0), "");
	sim_unplug(trunk("s1", 0));
	sim_reboot(sim_host(sim, 3)->node);
	sim_assert_settles_in(sim, 10000);
	ck_assert_uint_eq(sim_events(master, "switch_down") + sim_events(master, "node_blocked"),
			  0);
}

START_TEST(a_fifth_of_all_packets_may_be_lost)
{
	sim = sim_from_shape("ft2:8,4,8", 1);
	sim->conditions.loss_percent = 20;
	master = sim_start(sim_host(sim, 0), "");
	sim_assert_settles_in(sim, 300000);
	sim_unplug(trunk("s1", 0));
	sim_assert_settles(sim);
}

START_TEST(late_and_duplicate_replies_do_no_harm)
{
	sim = sim_from_shape("ft3:4", 1);
	sim->conditions.late_percent = 10;
	sim->conditions.duplicate_percent = 50;
	bring_up_from(sim_host(sim, 0), "");
	sim_reboot(sim_node(sim, "s10"));
	sim_assert_settles(sim);
}

START_TEST(keyed_ports_are_repaired_and_their_traps_repressed)
{
	sim = sim_from_shape("ft2:3,2,2", 1);
	bring_up_from(sim_host(sim, 0), "m_key: 0x1234\nm_key_protection: 2");
	sim_reboot(sim_node(sim, "s3"));
	assert_repaired_within(2000);
	ck_assert_uint_eq(wire_get(sim_port(sim, "s3", 0)->info, PI_M_KEY), 0x1234);
	ck_assert_uint_eq(sim_unrepressed(sim_port(sim, "s1", 0)), 0);
}

static const struct {
	const char *yaml;
	bool reregisters;
} new_addresses[] = { { "sm_sl: 3", false }, { "subnet_prefix: 0xfec0000000000007", true } };

START_TEST(hosts_are_made_to_read_a_new_sl_or_prefix)
{
	bring_up("ft2:2,2,2");
	struct sim_port *host = sim_host(sim, 3);

	sim_reconfigure(master, new_addresses[_i].yaml);
	sim_assert_settles(sim);
	ck_assert(host->cached.sm_sl == 3 || host->cached.prefix != LINK_LOCAL_PREFIX);
	ck_assert_int_eq(sim->counts.reregisters > 0, new_addresses[_i].reregisters);
}

START_TEST(a_switch_may_ignore_routes_above_its_top)
{
	sim = sim_from_shape("ft2:2,2,2", 1);
	for (guint i = 0; i < sim->switches->len; i++)
		((struct sim_node *)sim->switches->pdata[i])->ignores_above_top = true;
	sim_power(sim_host(sim, 3)->node, false);
	bring_up_from(sim_host(sim, 0), "");
	ck_assert_uint_eq(master->counts.sets_of[ATTR_LFT], sim->switches->len);
	sim_power(sim_host(sim, 3)->node, true);
	assert_repaired_within(500);
	ck_assert_uint_eq(sim_events(master, "table_refused"), 0);
}

START_TEST(a_block_that_a_switch_did_not_keep_is_written_again)
{
	bring_up("ft2:2,2,2");
	sim_node(sim, "s1")->ignored_blocks = 1;
	sim_unplug(trunk("s1", 0));
	assert_repaired_within(500);
	assert_said("table_refused", "s1");
}

START_TEST(a_route_that_a_switch_did_not_erase_is_erased_again)
{
	bring_up("ft2:3,1,2");
	unsigned gone = sim_port(sim, "s1", 0)->lid;

	sim_node(sim, "s0")->ignored_blocks = 1;
	sim_power(sim_node(sim, "s1"), false);
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_route(sim_node(sim, "s0"), gone), NO_ROUTE);
}

/* Drops the Set that raises a switch's top, and from then on every Get of it. */
static bool drop_switch_info(void *node, struct sim_port *from, struct sim_port *to,
			     const uint8_t *mad)
{
	const struct sim_node *victim = node;

	if (to->node != victim || wire_get(mad, MAD_ATTRIBUTE) != ATTR_SWITCH_INFO)
		return true;
	if (is(mad, METHOD_SET, ATTR_SWITCH_INFO))
		return wire_get(mad + SMP_DATA, SI_LINEAR_TOP) <= victim->linear_top;
	return !sim->lost;
}

static void create_group(struct sim_port *port, unsigned number)
{
	enum { CREATE_MASK = 0x130c7, MGID = 0, PORT_GID = 16, PKEY = 40, JOIN_STATE = 48 };
	uint8_t record[JOIN_STATE + 1] = { [MGID] = 0xff, 0x12, [JOIN_STATE] = 1 }, mad[MAD_SIZE];

	wire_set(record, WIRE_BYTES(MGID + 8, 8), number);
	wire_set(record, WIRE_BYTES(PORT_GID, 8), LINK_LOCAL_PREFIX);
	wire_set(record, WIRE_BYTES(PORT_GID + 8, 8), port->guid);
	wire_set(record, WIRE_BYTES(PKEY, 2), PKEY_FULL | PKEY_DEFAULT);
	sim_sa_mad(mad, METHOD_SET, SA_MCMEMBER_RECORD, CREATE_MASK, record, sizeof(record));
	sim_send(port, 0, mad, 1000, NULL, NULL);
}

/* Both tops are in SwitchInfo, so neither can be written while the other is unknown. */
START_TEST(a_new_multicast_top_does_not_wipe_the_linear_one)
{
	sim = sim_from_shape("ft2:2,2,2", 1);
	sim_power(sim_host(sim, 3)->node, false);
	bring_up_from(sim_host(sim, 0), "");

	struct sim_node *spine = sim_node(sim, "s2");

	sim->tap = drop_switch_info;
	sim->arg = spine;
	sim_power(sim_host(sim, 3)->node, true);
	ck_assert(sim_wait(sim, 5000, sim_events(master, "timeout")));
	for (unsigned number = 1; number <= MFT_BLOCK_SIZE + 1; number++)
		create_group(sim_host(sim, 1), number);
	sim_run(sim, 100);
	ck_assert_uint_gt(sim_node(sim, "s0")->multicast_top, spine->multicast_top);
	sim->tap = NULL;
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_node(sim, "s0")->multicast_top, spine->multicast_top);
}

static bool deafen_spines(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	bool spine = to->node == sim_node(sim, "s3") || to->node == sim_node(sim, "s4");

	return !spine || !is(mad, METHOD_GET, ATTR_PORT_INFO) ||
	       (uint8_t)wire_get(mad, MAD_MODIFIER) != 2;
}

/* Each is asked again because of the other's silence, and each answers just enough. */
START_TEST(half_silent_switches_cannot_hold_a_look)
{
	sim = sim_from_shape("ft2:3,3,1", 1);
	sim_unplug(sim_port(sim, "s3", 3));
	sim_unplug(sim_port(sim, "s4", 3));
	sim_plug(sim_port(sim, "s3", 3), sim_port(sim, "s4", 3));
	bring_up_from(sim_host(sim, 0), "");

	const struct sweeper_status *status = sweeper_status(master->manager->sweeper);

	sim->tap = deafen_spines;
	sweeper_read_all(master->manager->sweeper);
	ck_assert(sim_wait(sim, 1000, status->busy));
	ck_assert(sim_wait(sim, 60000, !status->busy));
	sim->tap = NULL;
	sim_assert_settles(sim);
}

static bool drop_first_descriptions(void *dropped, struct sim_port *from, struct sim_port *to,
				    const uint8_t *mad)
{
	return !is(mad, METHOD_GET, ATTR_NODE_DESCRIPTION) || !g_hash_table_add(dropped, to);
}

/* At protection level 0 any Get is answered, so only PortInfo shows that there is a key. */
START_TEST(a_foreign_m_key_is_learnt_before_the_first_set)
{
	g_autoptr(GHashTable) dropped = g_hash_table_new(NULL, NULL);

	sim = sim_from_shape("ft2:2,2,2", 1);
	bring_up_from(sim_host(sim, 0), "m_key: 0x1234\nm_key_protection: 0");
	sim_kill(master);

	struct sim_port *uplink = trunk("s1", 0);

	sim_unplug(trunk("s1", 1));
	sim_unplug(uplink);
	sim->tap = _i ? drop_first_descriptions : NULL;
	sim->arg = dropped;
	bring_up_from(sim_host(sim, 1), "m_key: 0x5678");
	sim_replug(uplink);
	sim_assert_settles(sim);
	ck_assert_uint_eq(wire_get(sim_port(sim, "s1", 0)->info, PI_M_KEY), 0x5678);
	ck_assert_uint_eq(sim->wrong_m_keys, 0);
	sim->tap = NULL;
}

static bool speak_when_active(void *arg, struct sim_port *from, struct sim_port *to,
			      const uint8_t *mad)
{
	uint8_t request[MAD_SIZE];

	if (!is(mad, METHOD_SET, ATTR_PORT_INFO) ||
	    wire_get(mad + SMP_DATA, PI_STATE) != PORT_ACTIVE)
		return true;
	sim_sa_mad(request, METHOD_GET, SA_CLASS_PORT_INFO, 0, NULL, 0);
	for (guint i = 0; i < sim->hosts->len; i++)
		if (sim_host(sim, i)->state == PORT_ACTIVE)
			sim_send(sim_host(sim, i), sim_host(sim, (i + 1) % sim->hosts->len)->lid,
				 request, 100, NULL, NULL);
	return true;
}

START_TEST(ports_may_turn_active_by_themselves)
{
	sim = sim_from_shape("ft2:2,2,8", 1);
	sim->tap = speak_when_active;
	bring_up_from(sim_host(sim, 0), "");
	ck_assert_uint_gt(sim->refusals, 0);
	ck_assert(says_up());
	ck_assert_uint_eq(sim_events(master, "port_refused"), 0);
}

START_TEST(replication_finds_the_default_partition_at_any_index)
{
	static const uint8_t keys[] = { 0x80, 0x05, 0xff, 0xff };
	const char *yaml =
		"priority: 5\npartitions:\n- {name: ours, pkey: 5, members: {self: full}}";

	sim = sim_from_shape("star:3", 1);
	memcpy(sim_block(sim_host(sim, 0), ATTR_PKEY_TABLE, 0), keys, sizeof(keys));
	bring_up_from(sim_host(sim, 0), yaml);
	ck_assert_mem_eq(sim_block(sim_host(sim, 0), ATTR_PKEY_TABLE, 0), keys, sizeof(keys));

	const struct sim_manager *standby = sim_start(sim_host(sim, 1), "");

	ck_assert(sim_wait(sim, 10000, ha_self(standby->manager->ha).replica == REPLICA_IN_STEP));
}

void add_device_scenarios(TCase *tests)
{
	tcase_add_test(tests, devices_that_lack_capabilities_come_up);
	tcase_add_test(tests, a_single_vl15_buffer_is_enough);
	tcase_add_test(tests, devices_slower_than_a_quick_try_are_not_given_up);
	tcase_add_test(tests, a_fifth_of_all_packets_may_be_lost);
	tcase_add_test(tests, late_and_duplicate_replies_do_no_harm);
	tcase_add_test(tests, keyed_ports_are_repaired_and_their_traps_repressed);
	tcase_add_loop_test(tests, hosts_are_made_to_read_a_new_sl_or_prefix, 0,
			    G_N_ELEMENTS(new_addresses));
	tcase_add_test(tests, a_switch_may_ignore_routes_above_its_top);
	tcase_add_test(tests, a_block_that_a_switch_did_not_keep_is_written_again);
	tcase_add_test(tests, a_route_that_a_switch_did_not_erase_is_erased_again);
	tcase_add_test(tests, a_new_multicast_top_does_not_wipe_the_linear_one);
	tcase_add_test(tests, half_silent_switches_cannot_hold_a_look);
	tcase_add_loop_test(tests, a_foreign_m_key_is_learnt_before_the_first_set, 0, 2);
	tcase_add_test(tests, ports_may_turn_active_by_themselves);
	tcase_add_test(tests, replication_finds_the_default_partition_at_any_index);
}
