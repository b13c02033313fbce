/* The protocol, trust, visibility, and the records that describe the fabric. */
#include "client.h"

#define AT_LID(port) .record = { (port)->lid >> 8, (port)->lid & 0xff }

static struct question about(uint16_t attribute, const struct sim_port *port)
{
	return (struct question){ METHOD_GET, attribute, SA_BIT(RECORD_LID_BIT), AT_LID(port) };
}

static struct sim_port *leaf(void)
{
	return sim_port(sim, "s0", 0);
}

START_TEST(every_well_formed_request_is_answered)
{
	start("star:2", "");
	for (unsigned method = 1; method < 0x20; method++)
		for (unsigned attribute = 0; attribute < 0x100; attribute++) {
			if (method == METHOD_SEND || method == METHOD_TRAP ||
			    method == METHOD_TRAP_REPRESS || (method > 6 && method < 0x11))
				break;
			ck_assert_msg(ask(host(1), &(struct question){ method, attribute }) !=
					      NO_ANSWER,
				      "method 0x%x, attribute 0x%x", method, attribute);
		}
	EQ(ask(host(1), &(struct question){ 0x13, SA_PATH_RECORD }), STATUS_BAD_METHOD);
	EQ(ask(host(1), &(struct question){ METHOD_GET, 0x39 }), STATUS_BAD_ATTRIBUTE);
	EQ(ask(host(1), &(struct question){ METHOD_SET, SA_NODE_RECORD }), STATUS_BAD_ATTRIBUTE);
	EQ(ask(host(1), &(struct question){ METHOD_GET, SA_NODE_RECORD }), SA_TOO_MANY_RECORDS);
	EQ(ask(host(1), &(struct question){ METHOD_GET, SA_NODE_RECORD, 1 }), SA_NO_RECORDS);
	EQ(list(host(1), SA_NODE_RECORD, .mask = 1), 0);
	EQ(list(host(1), SA_NODE_RECORD, .mask = 1, .record = { 0xff, 0xff }), 0);
}

START_TEST(nodes_match_on_each_component)
{
	/* Offset and size, by mask bit. */
	static const uint8_t places[][2] = {
		{ 0, 2 },  { 0, 0 },  { 4, 1 },	 { 5, 1 },  { 6, 1 },
		{ 7, 1 },  { 8, 8 },  { 16, 8 }, { 24, 8 }, { 32, 2 },
		{ 34, 2 }, { 36, 4 }, { 40, 1 }, { 41, 3 }, { 44, 2 },
	};

	start("ft2:2,2,2", "");

	struct question question = about(SA_NODE_RECORD, host(2));

	EQ(ask(host(1), &question), SA_OK);
	ck_assert_str_eq((const char *)record(0) + 44, "h2");
	memcpy(question.record, record(0), NODE_RECORD_SIZE);
	question.mask = UINT64_MAX;
	EQ(ask(host(1), &question), SA_OK);
	for (unsigned bit = 0; bit < G_N_ELEMENTS(places); bit++)
		for (unsigned i = 0; i < places[bit][1]; i++) {
			question.record[places[bit][0] + i] ^= 0x40;
			question.mask = UINT64_MAX;
			EQ(ask(host(1), &question), SA_NO_RECORDS);
			question.mask = ~SA_BIT(bit);
			EQ(ask(host(1), &question), SA_OK);
			question.record[places[bit][0] + i] ^= 0x40;
		}
	EQ(list(host(1), SA_NODE_RECORD, .mask = SA_BIT(4), .record[6] = NODE_SWITCH), 4);
}

START_TEST(an_adapter_with_two_ports_has_two_records)
{
	struct sim *fabric = sim_from_shape("star:2", 1);
	struct sim_node *far = sim_add(fabric, "far", .type = NODE_SWITCH);
	struct sim_node *dual = sim_add(fabric, "dual", .port_count = 3);
	struct question question = { .attribute = SA_NODE_RECORD, SA_BIT(NR_NODE_GUID_BIT) };
	struct sim_port *moved = sim_host(fabric, 1), *uplink = moved->peer;

	sim_unplug(moved);
	sim_plug(uplink, &far->ports[1]);
	sim_plug(&dual->ports[1], &far->ports[2]);
	sim_plug(moved, &far->ports[3]);
	sim_plug(&dual->ports[3], &far->ports[4]);
	start_on(fabric, "");
	wire_set(question.record, WIRE_AT(RECORD_INFO, NI_NODE_GUID), dual->spec.guid);
	EQ(count_of(host(0), question), 2);
	for (unsigned i = 0; i < 2; i++) {
		unsigned number = wire_get(record(i), WIRE_AT(RECORD_INFO, NI_LOCAL_PORT));

		EQ(wire_get(record(i), RECORD_LID), dual->ports[number].lid);
		EQ(wire_get(record(i), WIRE_AT(RECORD_INFO, NI_PORT_GUID)),
		   dual->ports[number].guid);
	}
}

START_TEST(ports_links_and_managers_are_listed)
{
	start("ft2:2,2,2", "priority: 7\nlmc: 1");
	EQ(list(host(1), SA_PORT_INFO_RECORD, .mask = 1, AT_LID(leaf())),
	   leaf()->node->spec.port_count + 1U);
	EQ(list(host(1), SA_PORT_INFO_RECORD, .mask = 0x80, .modifier = 1U << 31, .record[27] = 2),
	   1);
	EQ(field(RECORD_LID), host(0)->lid);
	EQ(list(host(1), SA_PORT_INFO_RECORD, .mask = 0x80, .record[27] = 2), 0);
	EQ(list(host(1), SA_SWITCH_INFO_RECORD), 4);
	EQ(list(host(1), SA_LINK_RECORD), 2 * (4 + 4));

	struct question to_host = { METHOD_GET, SA_LINK_RECORD, SA_BIT(3) };

	wire_set(to_host.record, LR_TO_LID, host(1)->lid + 1);
	EQ(ask(host(1), &to_host), SA_OK);
	EQ(field(RECORD_LID), leaf()->lid);
	EQ(field(LR_PORT), host(1)->peer->number);

	sim_start(host(3), "priority: 2\nlmc: 1");
	sim_assert_settles(sim);
	EQ(list(host(1), SA_SM_INFO_RECORD), 2);
	EQ(list(host(1), SA_SM_INFO_RECORD, .mask = SA_BIT(6), .record[24] = SM_MASTER), 1);
	EQ(field(WIRE_AT(4, SMI_GUID)), host(0)->guid);
	EQ(field(WIRE_AT(4, SMI_PRIORITY)), 7);
}

START_TEST(forwarding_tables_are_those_of_the_switch)
{
	start("ft2:2,2,2", "");
	EQ(join(host(1), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
	EQ(join(host(2), BROADCAST, JOIN_BROADCAST, JOIN_FULL), SA_OK);
	sim_assert_settles(sim);
	EQ(count_of(host(1), about(SA_LFT_RECORD, leaf())), 1);
	for (unsigned lid = 1; lid <= leaf()->node->linear_top; lid++)
		EQ(record(0)[8 + lid], sim_route(leaf()->node, lid));
	EQ(count_of(host(1), about(SA_MFT_RECORD, leaf())), 1);
	ck_assert(field(WIRE_BYTES(8, 2)) & 1 << host(1)->peer->number);
	ck_assert_mem_eq(record(0) + 8, sim_block(leaf(), ATTR_MFT, 0), 64);
	EQ(count_of(host(1), about(SA_LFT_RECORD, host(1))), 0);
}

START_TEST(tables_that_the_model_lacks_are_read_when_asked_for)
{
	start("ft2:2,2,2", "");
	EQ(sim->counts.gets_of[ATTR_GUID_INFO] + sim->counts.gets_of[ATTR_VL_ARBITRATION], 0);

	struct question sl2vl = about(SA_SL2VL_RECORD, leaf());
	struct question arbitration = about(SA_VL_ARBITRATION_RECORD, host(2));
	struct question guids = { .attribute = SA_GUID_INFO_RECORD, SA_BIT(GIR_GUID_BIT) };

	memcpy(sim_block(sim_port(sim, "s0", 3), ATTR_SL2VL, 2), "\x01\x23\x45\x67\x76\x54\x32\x10",
	       8);
	sl2vl.mask = 7;
	sl2vl.record[2] = 2;
	sl2vl.record[3] = 3;
	sim->counts.gets_of[ATTR_SL2VL] = 0;
	EQ(ask(host(1), &sl2vl), SA_OK);
	EQ(field(WIRE_BYTES(8, 8)), 0x0123456776543210);
	sl2vl.mask = 0;
	EQ(ask(host(1), &sl2vl), SA_TOO_MANY_RECORDS);
	EQ(sim->counts.gets_of[ATTR_SL2VL], 1);

	sim_block(host(2), ATTR_VL_ARBITRATION, 3)[1] = 77;
	arbitration.mask |= SA_BIT(2);
	arbitration.record[3] = 3;
	EQ(ask(host(1), &arbitration), SA_OK);
	EQ(record(0)[9], 77);

	wire_set(guids.record, GIR_GUID(0), host(3)->guid);
	EQ(count_of(host(1), guids), 1);
	EQ(field(RECORD_LID), host(3)->lid);
}

static void keep_status(void *status, const uint8_t *reply, size_t length)
{
	*(unsigned *)status = reply ? wire_get(reply, MAD_STATUS) : NO_ANSWER;
}

START_TEST(a_silent_device_fails_the_table_instead_of_leaving_a_hole)
{
	struct question question = { METHOD_GET_TABLE, SA_GUID_INFO_RECORD };
	uint8_t mad[MAD_SIZE];
	unsigned status = 1;

	start("star:3", "");
	host(2)->node->silent = true;
	encode(&question, mad);
	sim_send(host(1), 0, mad, 30000, keep_status, &status);
	if (_i) { /* the manager ends with SMPs in flight */
		sim_run(sim, 50);
		return;
	}
	ck_assert(sim_wait(sim, 40000, status != 1));
	EQ(status, SA_NO_RESOURCES);
}

START_TEST(a_tenant_sees_only_its_own)
{
	start_tenants("");
	EQ(list(host(1), SA_NODE_RECORD, .mask = SA_BIT(4), .record[6] = NODE_CA), 4);
	for (unsigned i = 0; i < answer.count; i++)
		ck_assert(!strpbrk((const char *)record(i) + NR_DESCRIPTION, "34"));

	static const uint16_t by_lid[] = {
		SA_NODE_RECORD,	 SA_PORT_INFO_RECORD, SA_LINK_RECORD,
		SA_SL2VL_RECORD, SA_GUID_INFO_RECORD, SA_VL_ARBITRATION_RECORD,
	};

	for (size_t i = 0; i < G_N_ELEMENTS(by_lid); i++) {
		struct question question = about(by_lid[i], host(3));

		question.key = SA_WELL_KNOWN_KEY;
		EQ(count_of(host(1), question), 0);
		if (by_lid[i] !=
		    SA_LINK_RECORD) /* to a tenant, a switch is another limited member */
			ck_assert_uint_gt(count_of(host(4), question), 0);
	}
	EQ(list(host(1), SA_MCMEMBER_RECORD), 2);
	EQ(wire_get(record(0), MCM_PKEY), 0x8010);
	EQ(wire_get(record(1), MCM_PKEY), 0xffff);
}

START_TEST(the_well_known_key_counts_only_from_a_full_member)
{
	start_tenants("");

	struct question question = about(SA_PKEY_TABLE_RECORD, host(1));

	question.method = METHOD_GET_TABLE;
	EQ(ask(host(5), &question), SA_INVALID);
	question.key = SA_WELL_KNOWN_KEY;
	EQ(ask(host(1), &question), SA_INVALID);
	SAYS("sa_refused", "h1", "full membership");
	EQ(ask(host(5), &question), SA_OK);
	EQ(answer.count, 4);
	ck_assert_mem_eq(record(0) + 8, "\x7f\xff\x80\x10\0\0", 6);
	question.key = 2;
	EQ(ask(host(5), &question), NO_ANSWER);
	SAYS("sa_wrong_key", "h5");
}

START_TEST(a_private_key_counts_from_anyone_and_reveals_no_key)
{
	start_tenants("sa_key: 0x5ec2e7\nm_key: 0x1234\nsm_key: 0x77");

	struct question question = about(SA_PKEY_TABLE_RECORD, host(1));

	question.key = PRIVATE_KEY;
	EQ(count_of(host(1), question), 4);
	question.attribute = SA_PORT_INFO_RECORD;
	EQ(ask(host(1), &question), SA_OK);
	EQ(field(WIRE_AT(4, PI_M_KEY)), 0);
	question.mask |= SA_BIT(3); /* nor does a guess tell */
	wire_set(question.record, WIRE_AT(4, PI_M_KEY), 0x1234);
	EQ(ask(host(1), &question), SA_NO_RECORDS);
	EQ(list(host(1), SA_SM_INFO_RECORD, .key = PRIVATE_KEY), 1);
	EQ(field(WIRE_AT(4, SMI_KEY)), 0);
	question.key = SA_WELL_KNOWN_KEY;
	EQ(ask(host(5), &question), NO_ANSWER);
}

START_TEST(a_standby_does_not_answer)
{
	uint8_t mad[MAD_SIZE];

	start("star:3", "priority: 5");
	sim_start(host(2), "");
	sim_assert_settles(sim);
	encode(&(struct question){ METHOD_GET, SA_CLASS_PORT_INFO }, mad);
	ck_assert_ptr_null(sim_call(host(1), host(2)->lid, mad));
}

void add_record_tests(TCase *tests)
{
	tcase_add_test(tests, every_well_formed_request_is_answered);
	tcase_add_test(tests, nodes_match_on_each_component);
	tcase_add_test(tests, an_adapter_with_two_ports_has_two_records);
	tcase_add_test(tests, ports_links_and_managers_are_listed);
	tcase_add_test(tests, forwarding_tables_are_those_of_the_switch);
	tcase_add_test(tests, tables_that_the_model_lacks_are_read_when_asked_for);
	tcase_add_loop_test(tests, a_silent_device_fails_the_table_instead_of_leaving_a_hole, 0, 2);
	tcase_add_test(tests, a_tenant_sees_only_its_own);
	tcase_add_test(tests, the_well_known_key_counts_only_from_a_full_member);
	tcase_add_test(tests, a_private_key_counts_from_anyone_and_reveals_no_key);
	tcase_add_test(tests, a_standby_does_not_answer);
}
