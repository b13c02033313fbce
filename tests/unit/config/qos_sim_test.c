/* SL2VL and arbitration tables on the modelled fabric, whose ports have 8 VLs. */
#include "site.h"

#include "apply/reconciler.h"
#include "manager/manager.h"
#include "sim/sim.h"

static uint64_t qos_sets(const struct sim *sim)
{
	return sim->counts.sets_of[SIM_KIND(ATTR_SL2VL)] +
	       sim->counts.sets_of[SIM_KIND(ATTR_VL_ARBITRATION)];
}

/* A hexadecimal digit for each SL. */
static uint64_t sl2vl(struct sim_port *port, unsigned input)
{
	return wire_get(sim_block(port, ATTR_SL2VL, input), WIRE_BYTES(0, 8));
}

START_TEST(nothing_is_written_without_qos_or_lanes)
{
	struct sim *sim = sim_from_shape("ft2:2,2,2", 1);

	sim_start(sim_host(sim, 0), "");
	sim_assert_settles(sim);
	ck_assert_uint_eq(qos_sets(sim), 0);
	sim_free(sim);
}
END_TEST

START_TEST(each_kind_of_port_gets_its_tables)
{
	struct sim *sim = sim_new(1);
	struct sim_node *leaf = sim_add(sim, "leaf", .type = NODE_SWITCH, .port_count = 6,
					.enhanced_port0 = true, .optimized_sl2vl = _i);
	struct sim_port *host = &sim_add(sim, "host", .type = NODE_CA)->ports[1];
	struct sim_port *router = &sim_add(sim, "router", .type = NODE_ROUTER)->ports[1];
	struct sim_port *narrow = &sim_add(sim, "narrow", .vl_code = 2)->ports[1];

	sim_plug(host, &leaf->ports[1]);
	sim_plug(router, &leaf->ports[2]);
	sim_plug(narrow, &leaf->ports[3]);

	struct sim_manager *manager =
		sim_start(host, "qos:\n"
				"  sl2vl: [0, 1, 2, 3, 15, 9]\n"
				"  vlarb_low: 0:10, 3:20\n"
				"  adapters: {high_limit: 6, vlarb_high: ['2:30']}\n"
				"  routers: {sl2vl: [1]}\n"
				"  switch_ports: {sl2vl: [3, 2, 1]}\n"
				"  switch_port0: {max_vls: 2}\n");

	sim_assert_settles(sim);
	ck_assert_uint_eq(sl2vl(host, 0), 0x0123f10000000000);
	ck_assert_uint_eq(sl2vl(narrow, 0), 0x0101f10000000000);
	ck_assert_uint_eq(sl2vl(router, 0), 0x1000000000000000);
	for (unsigned input = 0; input <= 6; input++) {
		ck_assert_uint_eq(sl2vl(&leaf->ports[0], input), 0x0101f10000000000);
		ck_assert_uint_eq(sl2vl(&leaf->ports[1], input), 0x3210000000000000);
		ck_assert_uint_eq(sl2vl(&leaf->ports[3], input), 0x1010000000000000);
	}
	ck_assert_uint_eq(sim->counts.sets_of[SIM_KIND(ATTR_SL2VL)], 3 + 4 * (_i ? 1 : 7));
	ck_assert_mem_eq(sim_block(host, ATTR_VL_ARBITRATION, 1), "\0\x0a\x03\x14\0\0", 6);
	ck_assert_mem_eq(sim_block(narrow, ATTR_VL_ARBITRATION, 1), "\0\x0a\x01\x14\0\0", 6);
	ck_assert_mem_eq(sim_block(host, ATTR_VL_ARBITRATION, 3), "\x02\x1e\0\0", 4);
	ck_assert_mem_eq(sim_block(host->peer, ATTR_VL_ARBITRATION, 3), "\0\x04\x01\0", 4);
	ck_assert_uint_eq(wire_get(host->info, PI_VL_HIGH_LIMIT), 6);
	ck_assert_uint_eq(wire_get(router->info, PI_VL_HIGH_LIMIT), 0);

	sim->counts = (struct sim_counts){ 0 };
	sim_restart(manager);
	sim_assert_settles(sim);
	ck_assert_uint_eq(qos_sets(sim), _i ? 4 : 0); /* one wildcard is cheaper than reading */

	sim_reconfigure(manager, "");
	sim_assert_settles(sim);
	ck_assert_uint_eq(sl2vl(host, 0), 0x0123456701234567);
	sim_free(sim);
}
END_TEST

START_TEST(a_table_that_is_refused_is_neither_believed_nor_sent_again)
{
	struct sim *sim = sim_from_shape("star:3", 1);
	struct sim_port *host = sim_host(sim, 2);
	uint16_t attribute = _i / 2 ? ATTR_VL_ARBITRATION : ATTR_SL2VL;
	uint16_t *fault = _i % 2 ? &host->node->ignores_sets_of : &host->node->refuses_sets_of;
	unsigned block = _i / 2;

	*fault = attribute;

	struct sim_manager *manager =
		sim_start(sim_host(sim, 0), "qos: {sl2vl: [3, 2], vlarb_low: ['1:10']}");

	sim_assert_settles(sim);
	ck_assert_uint_ge(sim_events(manager, "qos_table_refused"), 1);

	const struct port *port = fabric_port(manager->manager->sm.fabric, host->guid);
	const uint8_t *held = block_held(port, attribute, block);

	ck_assert(_i % 2 ? held && !memcmp(held, sim_block(host, attribute, block), 8) : !held);

	sim->counts = (struct sim_counts){ 0 };
	sim_reconfigure(manager, "qos: {sl2vl: [3, 2], vlarb_low: ['1:10'], high_limit: 2}");
	sim_assert_settles(sim);
	ck_assert_uint_eq(wire_get(host->info, PI_VL_HIGH_LIMIT), 2);
	ck_assert_uint_eq(qos_sets(sim), 0);

	*fault = 0;
	sim_reconfigure(manager, "qos: {sl2vl: [2, 1], vlarb_low: ['2:10']}");
	sim_assert_settles(sim);
	ck_assert_uint_eq(sim_block(host, attribute, block)[0], _i / 2 ? 2 : 0x21);
	ck_assert_mem_eq(block_held(port, attribute, block), sim_block(host, attribute, block), 8);
	sim_free(sim);
}
END_TEST

static bool has_weight(struct sim_port *port, unsigned vl)
{
	for (unsigned block = 1; block <= 3; block += 2)
		for (size_t i = 0;
		     i < wire_get(port->info, block == 1 ? PI_VL_ARB_LOW_CAP : PI_VL_ARB_HIGH_CAP);
		     i++)
			if (sim_block(port, ATTR_VL_ARBITRATION, block)[2 * i] == vl &&
			    sim_block(port, ATTR_VL_ARBITRATION, block)[2 * i + 1])
				return true;
	return false;
}

static void assert_lanes_apart(struct sim_port *port, unsigned lanes)
{
	for (unsigned input = 1; input <= port->node->spec.port_count; input++) {
		if (input == port->number || !port->node->ports[input].peer)
			continue;
		for (unsigned sl = 0; sl < SL_COUNT; sl++) {
			unsigned vl = sl2vl(port, input) >> (60 - 4 * sl) & 0xf;

			ck_assert(vl < 8 && vl % lanes == sl % lanes && has_weight(port, vl));
		}
	}
}

START_TEST(a_vl_carries_one_lane)
{
	static const char *const configs[] = {
		"max_lanes: 8", "max_lanes: 4\nqos: {sl2vl: [0, 0, 5, 3], rules: [{sl: 2}]}"
	};
	struct sim *sim = sim_from_shape("torus:5,5,1,1", 1);
	struct sim_manager *manager = sim_start(sim_host(sim, 0), configs[_i]);

	sim_assert_settles(sim);
	sim_reboot(sim_node(sim, "s7"));
	sim_assert_settles(sim);

	unsigned lanes = manager->manager->sm.routes->lanes;

	ck_assert_uint_gt(lanes, 1);
	for (guint i = 0; i < sim->switches->len; i++) {
		struct sim_node *node = sim->switches->pdata[i];

		for (unsigned number = 1; number <= node->spec.port_count; number++)
			if (node->ports[number].peer)
				assert_lanes_apart(&node->ports[number], lanes);
	}
	sim_free(sim);
}
END_TEST

void add_qos_sim_tests(TCase *tests)
{
	tcase_add_test(tests, nothing_is_written_without_qos_or_lanes);
	tcase_add_loop_test(tests, each_kind_of_port_gets_its_tables, 0, 2);
	tcase_add_loop_test(tests, a_table_that_is_refused_is_neither_believed_nor_sent_again, 0,
			    4);
	tcase_add_loop_test(tests, a_vl_carries_one_lane, 0, 2);
}
