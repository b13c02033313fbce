/* The SA and multicast, as guests use them. */
#include "vports_test.h"

static struct sim_vport *red, *neighbour, *far_red, *blue;
static uint8_t record[SA_DATA_SIZE];
static uint8_t answer[SA_DATA_SIZE]; /* the first record of the last reply */

/* With `shared`, the two red guests of h1 use its LID. */
static void start(bool shared)
{
	build_fabric("ft2:4,2,3", (struct sim_vport_reading){ 0 });
	red = start_guest(1, 1, RED + 1);
	neighbour = start_guest(1, 2, RED + 2);
	blue = start_guest(1, 3, BLUE + 1);
	far_red = start_guest(7, 1, RED + 3);
	red->shares_lid = neighbour->shares_lid = blue->shares_lid = shared;
	start_master(ON "priority: 9\nsa_key: 0x77\n" TENANTS);
}

/* Sends `record`, and clears it. Gives how many records came back, or -1 for a refusal. */
static int request(struct sim_vport *from, unsigned method, unsigned attribute, uint64_t mask)
{
	uint8_t mad[MAD_SIZE];

	sim_sa_mad(mad, method, attribute, mask, record, sizeof(record));
	memset(record, 0, sizeof(record));
	if (attribute == SA_PKEY_TABLE_RECORD)
		wire_set(mad, SA_KEY, 0x77);

	g_autoptr(GBytes) reply = sim_vport_call(from, mad);
	size_t size = 0;

	ck_assert(reply);

	const uint8_t *bytes = g_bytes_get_data(reply, &size);

	memcpy(answer, bytes + SA_HEADER_SIZE, MIN(size - SA_HEADER_SIZE, sizeof(answer)));
	if (wire_get(bytes, MAD_STATUS))
		return wire_get(bytes, MAD_STATUS) == SA_NO_RECORDS ? 0 : -1;
	return method != METHOD_GET_TABLE ?
		       1 :
		       (int)((size - SA_HEADER_SIZE) / MAX(8 * wire_get(bytes, SA_STRIDE), 1));
}

static bool has_path(struct sim_vport *from, uint64_t to)
{
	gid_set(record + PR_SGID, LINK_LOCAL_PREFIX, from->guid);
	gid_set(record + PR_DGID, LINK_LOCAL_PREFIX, to);
	return request(from, METHOD_GET, SA_PATH_RECORD,
		       SA_BIT(PR_SGID_BIT) | SA_BIT(PR_DGID_BIT)) == 1;
}

static int records_at(const struct sim_vport *vport, unsigned attribute)
{
	wire_set(record, RECORD_LID, vport->lid);
	return request(red, METHOD_GET_TABLE, attribute, SA_BIT(RECORD_LID_BIT));
}

/* Of red's broadcast group. Gives the MLID, or 0. */
static unsigned membership(struct sim_vport *vport, unsigned method)
{
	gid_set(record + MCM_MGID, 0xff12401b80100000, 0xffffffff);
	gid_set(record + MCM_PORT_GID, LINK_LOCAL_PREFIX, vport->guid);
	wire_set(record, MCM_JOIN_STATE, 1);
	if (request(vport, method, SA_MCMEMBER_RECORD,
		    SA_BIT(MCM_MGID_BIT) | SA_BIT(MCM_PORT_GID_BIT) | SA_BIT(MCM_JOIN_STATE_BIT)) !=
	    1)
		return 0;
	return wire_get(answer, MCM_MLID);
}

static bool hears(const struct sim_port *port, unsigned mlid)
{
	sim_assert_settles(sim);
	ck_assert(sim_multicast(far_red->port, mlid));
	return port->multicasts;
}

START_TEST(paths_have_a_hop_limit_and_stay_within_a_tenant)
{
	start(_i);
	ck_assert(has_path(red, far_red->guid));
	ck_assert_uint_eq(wire_get(answer, PR_SLID), sim_vport_lid(red));
	ck_assert_uint_eq(wire_get(answer, PR_DLID), far_red->lid);
	ck_assert_uint_eq(wire_get(answer, PR_PKEY), RED_KEY);
	ck_assert_uint_eq(wire_get(answer, PR_HOP_LIMIT), 2);
	ck_assert(has_path(far_red, red->guid) && has_path(red, neighbour->guid));
	ck_assert(!has_path(blue, far_red->guid) && !has_path(red, blue->guid));
	ck_assert(!has_path(red, red->port->guid));
	sim_vport_stop(far_red);
	sim_assert_settles(sim);
	ck_assert(!has_path(red, far_red->guid));
}

START_TEST(a_guest_shows_as_an_adapter_of_its_own)
{
	start(false);
	sim_vport_rename(far_red, "vm7 mlx5_0");
	sim_assert_settles(sim);
	ck_assert_int_eq(records_at(far_red, SA_NODE_RECORD), 1);
	ck_assert_uint_eq(wire_get(answer + RECORD_INFO, NI_PORT_GUID), far_red->guid);
	ck_assert_str_eq((char *)answer + NR_DESCRIPTION, "vm7 mlx5_0");
	wire_set(record + RECORD_INFO, NI_NODE_GUID, ~far_red->guid);
	ck_assert_int_eq(request(red, METHOD_GET, SA_NODE_RECORD, SA_BIT(NR_NODE_GUID_BIT)), 1);
	ck_assert_int_eq(records_at(far_red, SA_PORT_INFO_RECORD), 1);
	ck_assert_uint_eq(wire_get(answer + RECORD_INFO, PI_LID), far_red->lid);
	ck_assert_int_eq(records_at(far_red, SA_GUID_INFO_RECORD), 1);
	ck_assert_uint_eq(wire_get(answer, GIR_GUID(0)), far_red->guid);
	ck_assert_int_eq(records_at(far_red, SA_PKEY_TABLE_RECORD),
			 SIM_VPORT_PKEYS / PKEY_BLOCK_SIZE);
	ck_assert_uint_eq(wire_get(answer + RECORD_BLOCK, WIRE_BYTES(2, 2)), RED_KEY);
	ck_assert_int_eq(records_at(far_red, SA_SL2VL_RECORD), 1);
	ck_assert_int_eq(records_at(far_red, SA_VL_ARBITRATION_RECORD), 4);
	ck_assert_int_eq(records_at(far_red, SA_LINK_RECORD), 0);
	ck_assert_int_eq(records_at(blue, SA_NODE_RECORD), 0);
	/* Its tenant's three guests, and the manager. */
	ck_assert_int_eq(request(red, METHOD_GET_TABLE, SA_NODE_RECORD, 0), 4);

	wire_set(record, RECORD_LID, red->lid);
	wire_set(record, GIR_GUID(1), BLUE + 9);
	ck_assert_int_eq(
		request(red, METHOD_SET, SA_GUID_INFO_RECORD,
			SA_BIT(RECORD_LID_BIT) | SA_BIT(GIR_BLOCK_BIT) | SA_BIT(GIR_GUID_BIT + 1)),
		-1);
}

START_TEST(a_port_receives_while_any_of_its_guests_is_a_member)
{
	start(_i);

	struct sim_vport *beside = start_guest(2, 1, RED + 4); /* on the same switch */

	sim_assert_settles(sim);

	unsigned mlid = membership(far_red, METHOD_SET);

	ck_assert(mlid && membership(beside, METHOD_SET) && !membership(blue, METHOD_SET));
	ck_assert(!hears(red->port, mlid));
	ck_assert(membership(red, METHOD_SET) && membership(neighbour, METHOD_SET));
	ck_assert(hears(red->port, mlid));
	ck_assert(membership(red, METHOD_DELETE));
	ck_assert(hears(red->port, mlid));

	/* The member that is left moves, and joins again as its guest would. */
	sim_vport_stop(neighbour);
	ck_assert(!hears(red->port, mlid));
	neighbour = start_guest(10, 1, neighbour->guid);
	ck_assert(!hears(neighbour->port, mlid));
	ck_assert(membership(neighbour, METHOD_SET));
	ck_assert(hears(neighbour->port, mlid));

	sim_start(sim_host(sim, 8), "sa_key: 0x77");
	sim_run(sim, 5000);
	sim_kill(master);
	ck_assert(hears(neighbour->port, mlid) && !hears(red->port, mlid));
	ck_assert(has_path(red, neighbour->guid));
}

START_TEST(services_and_reports_follow_a_guest)
{
	start(_i);
	gid_set(record + SR_GID, LINK_LOCAL_PREFIX, far_red->guid);
	wire_set(record, SR_ID, 7);
	wire_set(record, SR_PKEY, RED_KEY);
	wire_set(record, SR_LEASE, UINT32_MAX);
	ck_assert_int_eq(request(far_red, METHOD_SET, SA_SERVICE_RECORD,
				 SA_BIT(SR_ID_BIT) | SA_BIT(SR_GID_BIT) | SA_BIT(SR_PKEY_BIT) |
					 SA_BIT(SR_LEASE_BIT)),
			 1);
	ck_assert_int_eq(request(red, METHOD_GET_TABLE, SA_SERVICE_RECORD, 0), 1);
	ck_assert_int_eq(request(blue, METHOD_GET_TABLE, SA_SERVICE_RECORD, 0), 0);
	for (int i = 0; i < 2; i++) {
		wire_set(record, II_FIRST_LID, LID_PERMISSIVE);
		wire_set(record, II_GENERIC, 1);
		wire_set(record, II_SUBSCRIBE, 1);
		wire_set(record, II_TYPE, UINT16_MAX);
		wire_set(record, II_TRAP, TRAP_PORT_LEFT);
		wire_set(record, II_PRODUCER, PRODUCER_CLASS_MANAGER);
		ck_assert_int_eq(request(i ? red : blue, METHOD_SET, SA_INFORM_INFO, 0), 1);
	}
	sim_vport_stop(far_red);
	sim_assert_settles(sim);
	ck_assert_int_eq(request(red, METHOD_GET_TABLE, SA_SERVICE_RECORD, 0), 0);
	ck_assert(red->port->reports);
	ck_assert_uint_eq(red->port->reports->len, 1);

	const uint8_t *notice = g_array_index(red->port->reports, struct sim_report, 0).notice;

	ck_assert_uint_eq(wire_get(notice + wire_offset(NOTICE_GID), GID_GUID), far_red->guid);
}

void add_vport_sa_tests(TCase *tests)
{
	tcase_add_loop_test(tests, paths_have_a_hop_limit_and_stay_within_a_tenant, 0, 2);
	tcase_add_test(tests, a_guest_shows_as_an_adapter_of_its_own);
	tcase_add_loop_test(tests, a_port_receives_while_any_of_its_guests_is_a_member, 0, 2);
	tcase_add_loop_test(tests, services_and_reports_follow_a_guest, 0, 2);
}
