/* Paths to other subnets, by prefix routes. */
#include "client.h"

enum { LOW = 3, HIGH = 2 }; /* the routers among the hosts, by their port GUIDs: 0xa1 and 0xb1 */

/* h0, h1, two routers and h4 on one switch. */
static void start_routers(const char *yaml)
{
	struct sim *fabric = sim_new(1);
	struct sim_port *ports = sim_add(fabric, "leaf", .type = NODE_SWITCH)->ports;

	sim_plug(&sim_add(fabric, "h0", .guid = 0x10)->ports[1], &ports[1]);
	sim_plug(&sim_add(fabric, "h1", .guid = 0x20)->ports[1], &ports[2]);
	sim_plug(&sim_add(fabric, "high", .type = NODE_ROUTER, .guid = 0xb0)->ports[1], &ports[3]);
	sim_plug(&sim_add(fabric, "low", .type = NODE_ROUTER, .guid = 0xa0)->ports[1], &ports[4]);
	sim_add_host(&ports[5], "h4");
	sim_node(fabric, "h1")->nvidia.support = NVIDIA_ANSWERS;
	start_on(fabric, yaml);
}

static struct question path_to(const char *gid)
{
	struct question question = path_between(host(1), host(1));

	parse_gid(question.record + PR_DGID, gid);
	return question;
}

static void assert_goes_by(const char *gid, unsigned router)
{
	struct question question = path_to(gid);

	EQ(ask(host(1), &question), SA_OK);
	EQ(field(PR_SLID), host(1)->lid);
	EQ(field(PR_DLID), host(router)->lid);
	EQ(record(0)[47], 255);
	ck_assert_mem_eq(record(0) + PR_DGID, question.record + PR_DGID, GID_SIZE);
}

static unsigned status_for(const char *gid)
{
	struct question question = path_to(gid);

	return ask(host(1), &question);
}

START_TEST(the_first_route_that_matches_wins)
{
	start_routers(
		"prefix_routes: [fec0000000000002 b1, fec0000000000002 a1, 0xfec0000000000003 any, fec0000000000004 0x11]");
	assert_goes_by("fec0:0:0:2::99", HIGH);
	assert_goes_by("fec0:0:0:3::21", LOW);		 /* though a port of ours has that GUID */
	EQ(status_for("fec0:0:0:4::99"), SA_NO_RECORDS); /* its router is an adapter */
	EQ(status_for("fec0:0:0:5::99"), SA_NO_RECORDS);
	EQ(status_for("fe80::b1"), SA_OK);
	EQ(field(PR_HOP_LIMIT), 0);
	sim_reconfigure(master, "prefix_routes: '* 0xb1'");
	sim_assert_settles(sim);
	assert_goes_by("fec0:0:0:5::99", HIGH);
	EQ(status_for("fe80::99"), SA_NO_RECORDS);
}

START_TEST(a_router_that_is_away_gives_way)
{
	start_routers(_i ? "prefix_routes: any any" : "prefix_routes: [any a1, any b1]");
	assert_goes_by("fec0::1", LOW);
	sim_unplug(host(LOW));
	sim_assert_settles(sim);
	assert_goes_by("fec0::1", HIGH);
	sim_unplug(host(HIGH));
	sim_assert_settles(sim);
	EQ(status_for("fec0::1"), SA_NO_RECORDS);
	sim_replug(host(LOW));
	sim_assert_settles(sim);
	assert_goes_by("fec0::1", LOW);
}

START_TEST(a_tenant_gets_only_its_own_router)
{
	start_routers("prefix_routes: [fec0000000000002 a1, fec0000000000003 any]\n"
		      "partitions:\n"
		      "- {name: Default, members: {all: limited, self: full}}\n"
		      "- {name: red, pkey: 0x10, members: {0x21: full, 0xb1: full}}");
	EQ(status_for("fec0:0:0:2::1"), SA_NO_RECORDS);
	assert_goes_by("fec0:0:0:3::1", HIGH);
	EQ(field(PR_PKEY), 0x8010);
}

START_TEST(a_dlid_picks_among_the_routers)
{
	start_routers("prefix_routes: any any");

	struct question question = path_to("fec0::1");

	question.mask |= SA_BIT(PR_DLID_BIT);
	wire_set(question.record, PR_DLID, host(HIGH)->lid);
	EQ(ask(host(1), &question), SA_OK);
	EQ(field(PR_DLID), host(HIGH)->lid);
	wire_set(question.record, PR_DLID, host(0)->lid);
	EQ(ask(host(1), &question), SA_NO_RECORDS);
}

START_TEST(a_guest_gets_the_hop_limit_of_a_routed_path)
{
	start_routers("prefix_routes: any any\nvirtual_ports: on");

	struct sim_vport *guest = sim_vport_start(host(1), 1, 0x77);
	struct question question = path_to("fec0::1");
	uint8_t mad[MAD_SIZE];

	sim_assert_settles(sim);
	wire_set(question.record + PR_SGID, GID_GUID, 0x77);
	encode(&question, mad);

	g_autoptr(GBytes) reply = sim_vport_call(guest, mad);
	const uint8_t *path = (const uint8_t *)g_bytes_get_data(reply, NULL) + SA_HEADER_SIZE;

	EQ(wire_get(path, PR_DLID), host(LOW)->lid);
	EQ(wire_get(path, PR_HOP_LIMIT), 255);
}

START_TEST(a_successor_has_the_routes_without_a_file)
{
	start_routers("prefix_routes: [fec0000000000002 b1, any a1]");

	struct sim_manager *standby = sim_start(host(4), "");

	sim_assert_settles(sim);
	sim_run(sim, 5000);
	sim_kill(master);
	sim_assert_settles(sim);
	ck_assert_ptr_eq(sim_master(sim), standby);
	assert_goes_by("fec0:0:0:2::1", HIGH);
	assert_goes_by("fec0:0:0:3::1", LOW);
}

void add_router_tests(TCase *tests)
{
	tcase_add_test(tests, the_first_route_that_matches_wins);
	tcase_add_loop_test(tests, a_router_that_is_away_gives_way, 0, 2);
	tcase_add_test(tests, a_tenant_gets_only_its_own_router);
	tcase_add_test(tests, a_dlid_picks_among_the_routers);
	tcase_add_test(tests, a_guest_gets_the_hop_limit_of_a_routed_path);
	tcase_add_test(tests, a_successor_has_the_routes_without_a_file);
}
