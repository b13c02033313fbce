/* The modelled fabric itself: each thing that it is to refuse or notice, it does. */
#include <string.h>

#include "ib/sa.h"
#include "mad_engine.h"
#include "sim/sim.h"
#include "support/suite.h"

/* A ring of four switches, s0 to s3, each with a host on port 1; port 2 leads to the next. */
enum { RING = 4, TO_HOST = 1, ONWARD = 2, BACK = 3, HOST_LID = 1, SWITCH_LID = 11, KEY = 0x77 };

static struct sim *sim;
static struct sim_node *switches[RING];
static struct mad_engine *engine;
static struct smp_route own, to_switch[RING], to_host[RING];
static struct transport *transport;
static uint64_t m_key;
static uint32_t speeds_flag;
static uint8_t reply_data[SMP_DATA_SIZE];

static void set_up(void)
{
	sim = sim_new(1);
	m_key = 0;
	speeds_flag = PORT_INFO_EXTENDED_SPEEDS;
	for (unsigned i = 0; i < RING; i++) {
		switches[i] = sim_add(sim, "switch", .type = NODE_SWITCH, .port_count = 3,
				      .linear_cap = 128);
		sim_plug(&sim_add(sim, "host")->ports[1], &switches[i]->ports[TO_HOST]);
		to_switch[i] = i ? (struct smp_route){ &to_switch[i - 1], ONWARD } :
				   (struct smp_route){ &own, 1 };
		to_host[i] = i ? (struct smp_route){ &to_switch[i], TO_HOST } : own;
	}
	for (unsigned i = 0; i < RING; i++)
		sim_plug(&switches[i]->ports[ONWARD], &switches[(i + 1) % RING]->ports[BACK]);
	transport = sim_open(sim_host(sim, 0), true);
	engine = mad_engine_new(sim->loop, transport, &(struct mad_limits){ 8, 16, 100, 0 });
	mad_engine_lease(engine, UINT64_MAX);
}

static void tear_down(void)
{
	mad_engine_free(engine);
	sim_free(sim);
}

static void ended(const struct smp_request *request, const struct smp_reply *reply)
{
	*(int *)request->owner = reply->outcome;
	if (reply->data)
		memcpy(reply_data, reply->data, SMP_DATA_SIZE);
}

/* A Get if there is no data. */
static int call(const struct smp_route *route, uint16_t attribute, uint32_t modifier,
		const uint8_t *data)
{
	struct smp_queue queue = { 0 };
	int outcome = -1;
	struct smp_request request = { &queue,
				       route,
				       .method = data ? METHOD_SET : METHOD_GET,
				       .attribute = attribute,
				       .modifier = modifier,
				       .m_key = m_key,
				       .done = ended,
				       .owner = &outcome };

	if (data)
		memcpy(request.data, data, SMP_DATA_SIZE);
	smp_submit(engine, &request);
	ck_assert(sim_wait(sim, 1000, outcome >= 0));
	return outcome;
}

static int set_port(const struct smp_route *route, const struct sim_port *port, wire_field field,
		    uint64_t value)
{
	uint8_t info[PORT_INFO_SIZE];

	sim_port_info(port, info);
	wire_set(info, PI_STATE, PORT_NO_CHANGE);
	wire_set(info, PI_PHYS_STATE, PHYS_NO_CHANGE);
	wire_set(info, PI_LID, port->node->index + (port->number ? HOST_LID : SWITCH_LID));
	wire_set(info, PI_SM_LID, HOST_LID);
	wire_set(info, field, value);
	return call(route, ATTR_PORT_INFO, port->number | speeds_flag, info);
}

static void set_routes(unsigned sw, uint8_t others)
{
	uint8_t table[SMP_DATA_SIZE], info[SMP_DATA_SIZE] = { 0 };

	memset(table, NO_ROUTE, sizeof(table));
	for (unsigned i = 0; i < RING; i++) {
		table[HOST_LID + i] = i == sw ? TO_HOST : others ?: i > sw ? ONWARD : BACK;
		table[SWITCH_LID + i] = i == sw ? 0 : table[HOST_LID + i];
	}
	wire_set(info, SI_LINEAR_TOP, SWITCH_LID + RING);
	ck_assert_int_eq(call(&to_switch[sw], ATTR_LFT, 0, table), MAD_OK);
	ck_assert_int_eq(call(&to_switch[sw], ATTR_SWITCH_INFO, 0, info), MAD_OK);
}

#define assert_violation(words)                                             \
	ck_assert_msg(sim->violation &&strstr(sim->violation, words), "%s", \
		      sim->violation ?: "none")

/* Routes it as a line. */
static void bring_up(void)
{
	for (unsigned state = PORT_ARMED; state <= PORT_ACTIVE; state++)
		for (unsigned i = 0; i < RING; i++) {
			ck_assert_ptr_null(sim_trace(sim_host(sim, 0), HOST_LID + RING - 1));
			set_routes(i, 0);
			set_port(&to_switch[i], switches[i]->ports, PI_LMC, 0);
			set_port(&to_host[i], sim_host(sim, i), PI_STATE, state);
			for (unsigned number = 1; number <= BACK; number++)
				set_port(&to_switch[i], &switches[i]->ports[number], PI_STATE,
					 state);
		}
	ck_assert_msg(!sim->violation, "%s", sim->violation);
	ck_assert_ptr_eq(sim_trace(sim_host(sim, 0), HOST_LID + RING - 1), sim_host(sim, RING - 1));
}

static const struct {
	bool port0;
	wire_field field;
	unsigned value;
} illegal_writes[] = {
	{ false, PI_STATE, PORT_INIT },
	{ false, PI_STATE, PORT_ACTIVE },
	{ false, PI_PHYS_STATE, PHYS_LINK_UP },
	{ false, PI_LID, 0 },
	{ false, PI_LID, LID_PERMISSIVE },
	{ false, PI_SM_LID, 0 },
	{ false, PI_LMC, 2 },
	{ false, PI_NEIGHBOR_MTU, 6 },
	{ false, PI_OPERATIONAL_VLS, 5 },
	{ false, PI_WIDTH_ENABLED, 8 },
	{ true, PI_STATE, PORT_ARMED },
	{ true, PI_LMC, 1 },
	{ true, PI_CLIENT_REREGISTER, 1 },
};

START_TEST(an_illegal_port_info_is_refused_and_recorded)
{
	bool port0 = illegal_writes[_i].port0;

	ck_assert_int_eq(set_port(port0 ? &to_switch[1] : &to_host[1],
				  port0 ? switches[1]->ports : sim_host(sim, 1),
				  illegal_writes[_i].field, illegal_writes[_i].value),
			 MAD_REFUSED);
	ck_assert_ptr_nonnull(sim_flaw(sim));
	ck_assert_uint_eq(sim_host(sim, 1)->lid, LID_PERMISSIVE);
}

START_TEST(a_write_must_admit_to_extended_speeds)
{
	speeds_flag = 0;
	ck_assert_int_eq(set_port(&to_host[1], sim_host(sim, 1), PI_LMC, 0), MAD_REFUSED);
	assert_violation("extended speeds");
}

static const struct {
	uint16_t attribute;
	uint32_t modifier;
} missing_blocks[] = {
	{ ATTR_LFT, 2 },
	{ ATTR_MFT, 32 },
	{ ATTR_MFT, 1 << 28 },
	{ ATTR_PKEY_TABLE, 1 },
	{ ATTR_GUID_INFO, 1 },
	{ ATTR_SL2VL, 1 << 16 },
	{ ATTR_VL_ARBITRATION, 2 << 16 | 1 },
	{ ATTR_NODE_INFO, 0 },
};

START_TEST(a_write_beyond_a_table_is_refused_and_recorded)
{
	static const uint8_t zeros[SMP_DATA_SIZE];

	ck_assert_int_eq(
		call(to_switch, missing_blocks[_i].attribute, missing_blocks[_i].modifier, zeros),
		MAD_REFUSED);
	ck_assert_uint_eq(sim->violations, 1);
}

START_TEST(the_m_key_is_enforced_until_its_lease_ends)
{
	struct sim_port *host = sim_host(sim, 1);

	set_port(&to_host[1], host, PI_M_KEY_LEASE, 2);
	set_port(&to_host[1], host, PI_M_KEY_PROTECTION, 2);
	set_port(&to_host[1], host, PI_M_KEY, KEY);
	ck_assert_int_eq(call(&to_host[1], ATTR_PORT_INFO, 1, NULL), MAD_SILENT);
	ck_assert_uint_eq(sim_unrepressed(host), 1);
	sim_run(sim, 2000);
	ck_assert_int_eq(call(&to_host[1], ATTR_PORT_INFO, 1, NULL), MAD_OK);
	ck_assert_uint_eq(wire_get(reply_data, PI_M_KEY), KEY);
	ck_assert_int_eq(set_port(&to_host[1], host, PI_LMC, 0), MAD_SILENT);
	ck_assert_uint_eq(sim->wrong_m_keys, 2);
	m_key = KEY;
	ck_assert_int_eq(set_port(&to_host[1], host, PI_LMC, 0), MAD_OK);
}

START_TEST(full_vl15_buffers_drop)
{
	struct smp_queue queue = { 0 };
	int outcome;

	for (unsigned i = 0; i < 7; i++)
		smp_submit(engine, &(struct smp_request){ &queue, to_switch, .method = METHOD_GET,
							  .attribute = ATTR_NODE_INFO,
							  .done = ended, .owner = &outcome });
	sim_run(sim, 1000);
	ck_assert_uint_eq(sim->vl15_drops, 7 - sim->conditions.vl15_buffers);
}

static void repress_the_third(void *heard, const struct mad_message *trap)
{
	uint8_t mad[MAD_SIZE];

	ck_assert_uint_eq(wire_get(trap->mad + SMP_DATA, NOTICE_TRAP), TRAP_LINK_CHANGE);
	ck_assert_uint_eq(wire_get(trap->mad + SMP_DATA, NOTICE_ISSUER_LID), SWITCH_LID + 2);
	wire_set(memcpy(mad, trap->mad, MAD_SIZE), MAD_METHOD, METHOD_TRAP_REPRESS);
	if (++*(unsigned *)heard == 3)
		mad_answer(engine, &trap->address, mad, MAD_SIZE);
}

START_TEST(a_trap_is_repeated_until_repressed)
{
	unsigned heard = 0;

	bring_up();
	mad_listen(engine, CLASS_SMP_LID, ATTR_NOTICE, repress_the_third, &heard);
	sim_unplug(sim_host(sim, 2));
	sim_run(sim, 10000);
	ck_assert_uint_eq(heard, 3);
}

START_TEST(only_smps_cross_a_link_that_is_not_active)
{
	unsigned heard = 0;

	bring_up();
	mad_listen(engine, CLASS_SMP_LID, ATTR_NOTICE, repress_the_third, &heard);
	sim->conditions.traps_lost = true;
	sim_unplug(&switches[1]->ports[ONWARD]);
	sim_replug(&switches[1]->ports[ONWARD]);
	sim->conditions.traps_lost = false;
	sim_trap(switches[2]->ports, TRAP_LINK_CHANGE);
	sim_run(sim, 1);
	ck_assert_uint_eq(heard, 1);
	ck_assert_ptr_null(sim_trace(switches[2]->ports, HOST_LID));
}

START_TEST(a_forwarding_loop_is_seen_at_the_write_that_makes_it)
{
	bring_up();
	set_routes(1, BACK);
	assert_violation("LID 3 circles");
}

START_TEST(a_credit_loop_is_seen_at_the_write_that_makes_it)
{
	bring_up();
	set_routes(3, ONWARD);
	ck_assert_ptr_null(sim->violation);
	set_routes(2, ONWARD);
	assert_violation("credit loop");
}

START_TEST(a_running_switch_refuses_a_top_of_0)
{
	static const uint8_t zeros[SMP_DATA_SIZE];

	set_routes(0, 0);
	ck_assert_int_eq(call(to_switch, ATTR_SWITCH_INFO, 0, zeros), MAD_OK);
	bring_up();
	ck_assert_int_eq(call(to_switch, ATTR_SWITCH_INFO, 0, zeros), MAD_REFUSED);
	assert_violation("LinearFDBTop of 0");
}

START_TEST(routes_that_a_switch_ignores_show_in_its_answer)
{
	uint8_t table[SMP_DATA_SIZE];

	set_routes(0, 0);
	memset(table, BACK, sizeof(table));
	switches[0]->ignored_blocks = 1;
	switches[0]->ignores_above_top = true;
	ck_assert_int_eq(call(to_switch, ATTR_LFT, 0, table), MAD_OK);
	ck_assert_uint_eq(reply_data[HOST_LID], TO_HOST);
	ck_assert_int_eq(call(to_switch, ATTR_LFT, 0, table), MAD_OK);
	ck_assert_uint_eq(reply_data[switches[0]->linear_top], BACK);
	ck_assert_uint_eq(reply_data[switches[0]->linear_top + 1], NO_ROUTE);
}

START_TEST(a_host_learns_of_changes_only_from_events)
{
	static const uint8_t no_new_key[SMP_DATA_SIZE] = { 0xff, 0xff, 0x80 };
	static const uint8_t other_keys[SMP_DATA_SIZE] = { 0xff, 0xff, 0x7f, 0xfe };
	struct sim_port *host = sim_host(sim, 1);

	bring_up();
	set_port(&to_host[1], host, PI_SM_SL, 3);
	set_port(&to_host[1], host, PI_PREFIX, 7);
	set_port(&to_host[1], host, PI_SM_LID, 9);
	ck_assert(host->cached.sm_lid == HOST_LID && host->cached.sm_sl == 0);
	sim->conditions.pkey_events = _i;
	call(&to_host[1], ATTR_PKEY_TABLE, 0, no_new_key);
	ck_assert_uint_eq(reply_data[2], _i == PKEY_EVENT_ON_KEY_ZEROING ? 0 : 0x80);
	ck_assert_uint_eq(host->cached.sm_lid, _i == PKEY_EVENT_ON_ANY_BIT ? 9 : HOST_LID);
	call(&to_host[1], ATTR_PKEY_TABLE, 0, other_keys);
	ck_assert(host->cached.sm_lid == 9 && host->cached.sm_sl == 3);
	ck_assert_uint_eq(host->cached.prefix, LINK_LOCAL_PREFIX);
	set_port(&to_host[1], host, PI_CLIENT_REREGISTER, 1);
	ck_assert_uint_eq(host->cached.prefix, 7);
}

START_TEST(the_first_packet_makes_an_armed_port_active)
{
	struct sim_port *host = sim_host(sim, 1), *socket = host->peer;
	uint8_t mad[MAD_SIZE];

	bring_up();
	sim_unplug(host);
	sim_replug(host);
	set_port(&to_host[1], host, PI_STATE, PORT_ARMED);
	set_port(&to_switch[1], socket, PI_STATE, PORT_ARMED);
	set_port(&to_host[1], host, PI_STATE, PORT_ACTIVE);
	ck_assert_uint_eq(socket->state, PORT_ARMED);
	mad_begin(mad, CLASS_SA, METHOD_GET, 1, 0);
	sim_send(host, 0, mad, 100, NULL, NULL);
	ck_assert_uint_eq(socket->state, PORT_ACTIVE);
	ck_assert_int_eq(set_port(&to_switch[1], socket, PI_STATE, PORT_ACTIVE), MAD_REFUSED);
}

static const struct {
	const char *says;
	enum mad_class mad_class;
	unsigned method, length, timeout_ms;
	bool rmpp;
} illegal_sends[] = {
	{ "length", CLASS_SA, METHOD_GET_RESP, MAD_SIZE + 8 },
	{ "length", CLASS_SA, METHOD_GET_RESP, MAD_HEADER_SIZE },
	{ "response with a timeout", CLASS_SA, METHOD_GET_RESP, MAD_SIZE, 100 },
	{ "table without RMPP", CLASS_SA, METHOD_GET_TABLE | METHOD_RESPONSE, MAD_SIZE },
	{ "table without RMPP", CLASS_SA, METHOD_GET_MULTI | METHOD_RESPONSE, MAD_SIZE },
	{ "single record with RMPP", CLASS_SA, METHOD_GET_RESP, MAD_SIZE, .rmpp = true },
	{ "whole number", CLASS_SA, METHOD_GET_TABLE | METHOD_RESPONSE, MAD_SIZE, .rmpp = true },
	{ "permissive", CLASS_SMP_DIRECTED, METHOD_GET, MAD_SIZE, 100 },
};

START_TEST(the_kernel_refuses_an_illegal_send)
{
	uint8_t mad[2 * MAD_SIZE] = { 0 };

	mad_begin(mad, illegal_sends[_i].mad_class, illegal_sends[_i].method, 1, 0);
	wire_set(mad, SA_RMPP_ACTIVE, illegal_sends[_i].rmpp);
	ck_assert_int_lt(transport->send(transport, &(struct mad_address){ .lid = 2 }, mad,
					 illegal_sends[_i].length, illegal_sends[_i].timeout_ms, 0),
			 0);
	assert_violation(illegal_sends[_i].says);
}

enum { RIGHT_WAY, WITH_GRH, TO_OTHER_LID, REPLY_WAYS };

static void reply_by(void *way, const struct mad_message *request)
{
	struct mad_address to = request->address;
	uint8_t mad[MAD_SIZE];

	to.has_grh = *(int *)way == WITH_GRH;
	to.lid += *(int *)way == TO_OTHER_LID;
	wire_set(memcpy(mad, request->mad, MAD_SIZE), MAD_METHOD, METHOD_GET_RESP);
	mad_answer(engine, &to, mad, MAD_SIZE);
}

START_TEST(the_kernel_discards_a_reply_that_comes_another_way)
{
	struct sim_port *host = sim_host(sim, 1);
	uint8_t mad[MAD_SIZE];

	bring_up();
	ck_assert_int_eq(set_port(&to_host[1], host, PI_LMC, 1), MAD_OK);
	switches[1]->lft[host->lid + 1] = TO_HOST;
	mad_listen(engine, CLASS_SA, 0, reply_by, &_i);
	mad_begin(mad, CLASS_SA, METHOD_GET, 1, 0);

	g_autoptr(GBytes) reply = sim_call(host, 0, mad);

	ck_assert_int_eq(reply != NULL, _i == RIGHT_WAY);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	tcase_add_loop_test(tests, an_illegal_port_info_is_refused_and_recorded, 0,
			    G_N_ELEMENTS(illegal_writes));
	tcase_add_loop_test(tests, a_write_beyond_a_table_is_refused_and_recorded, 0,
			    G_N_ELEMENTS(missing_blocks));
	tcase_add_test(tests, a_write_must_admit_to_extended_speeds);
	tcase_add_test(tests, a_running_switch_refuses_a_top_of_0);
	tcase_add_test(tests, routes_that_a_switch_ignores_show_in_its_answer);
	tcase_add_loop_test(tests, a_host_learns_of_changes_only_from_events, 0, PKEY_EVENT_KINDS);
	tcase_add_test(tests, the_first_packet_makes_an_armed_port_active);
	tcase_add_loop_test(tests, the_kernel_refuses_an_illegal_send, 0,
			    G_N_ELEMENTS(illegal_sends));
	tcase_add_loop_test(tests, the_kernel_discards_a_reply_that_comes_another_way, 0,
			    REPLY_WAYS);
	tcase_add_test(tests, the_m_key_is_enforced_until_its_lease_ends);
	tcase_add_test(tests, full_vl15_buffers_drop);
	tcase_add_test(tests, a_trap_is_repeated_until_repressed);
	tcase_add_test(tests, only_smps_cross_a_link_that_is_not_active);
	tcase_add_test(tests, a_forwarding_loop_is_seen_at_the_write_that_makes_it);
	tcase_add_test(tests, a_credit_loop_is_seen_at_the_write_that_makes_it);
}
