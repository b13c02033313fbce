/* PathRecords and MultiPathRecords. */
#include "client.h"

static unsigned path(struct sim_port *asker, struct sim_port *source, struct sim_port *destination)
{
	struct question question = path_between(source, destination);

	return ask(asker, &question);
}

/* Two hosts on two switches, with a cable between these that may be worse. */
static void start_chain(struct link_mode hosts, struct link_mode trunk, unsigned mtu)
{
	struct sim *fabric = sim_new(1);
	struct sim_node *near = sim_add(fabric, "near", .type = NODE_SWITCH, .mode = hosts);
	struct sim_node *far =
		sim_add(fabric, "far", .type = NODE_SWITCH, .mode = hosts, .mtu = mtu);

	sim_plug(&sim_add(fabric, "a", .mode = hosts)->ports[1], &near->ports[1]);
	sim_plug(&sim_add(fabric, "b", .mode = hosts)->ports[1], &far->ports[1]);
	sim_plug(&near->ports[2], &far->ports[2]);
	sim_degrade(&near->ports[2], trunk);
	start_on(fabric, "");
}

static const struct {
	struct link_mode hosts, trunk;
	unsigned rate;
} rates[] = {
	{ { 4, SPEED_QDR }, { 1, SPEED_SDR }, 2 },  { { 4, SPEED_FDR }, { 4, SPEED_FDR }, 12 },
	{ { 4, SPEED_EDR }, { 4, SPEED_QDR }, 7 },  { { 4, SPEED_HDR }, { 1, SPEED_HDR }, 20 },
	{ { 4, SPEED_NDR }, { 4, SPEED_NDR }, 21 }, { { 4, SPEED_XDR }, { 4, SPEED_XDR }, 23 },
};

START_TEST(a_path_is_as_good_as_its_worst_link)
{
	start_chain(rates[_i].hosts, rates[_i].trunk, MTU_2048);
	EQ(path(host(0), host(0), host(1)), SA_OK);
	EQ(record(0)[54], 0x80 | MTU_2048);
	EQ(record(0)[55], 0x80 | rates[_i].rate);
	EQ(record(0)[56], 0x80 | 18);
	EQ(path(host(0), host(0), host(0)), SA_OK);
	EQ(record(0)[54], 0x80 | MTU_4096);
	EQ(record(0)[56], 0x80);
}

START_TEST(paths_follow_a_cable_that_retrains)
{
	start_chain((struct link_mode){ 4, SPEED_EDR }, (struct link_mode){}, MTU_4096);
	EQ(path(host(1), host(1), host(0)), SA_OK);
	EQ(field(PR_RATE), 16);
	sim_degrade(sim_port(sim, "near", 2), (struct link_mode){ 1, SPEED_EDR });
	sim_assert_settles(sim);
	EQ(path(host(1), host(1), host(0)), SA_OK);
	EQ(field(PR_RATE), 15);
}

START_TEST(selectors_lower_or_exclude)
{
	/* The path has MTU 2048 (4), 100 Gb/s (16) and lifetime 18. Byte 54, 55 or 56 is asked. */
	static const struct {
		uint8_t offset, asked;
		unsigned result; /* the byte, or a status */
	} cases[] = {
		{ 54, 0x03, 0x84 },	     { 54, 0x04, SA_NO_RECORDS },
		{ 54, 0x44, 0x83 },	     { 54, 0x45, 0x84 },
		{ 54, 0x41, SA_NO_RECORDS }, { 54, 0x82, 0x82 },
		{ 54, 0x85, SA_NO_RECORDS }, { 54, 0xc0, 0x84 },
		{ 54, 0x86, SA_INVALID },    { 55, 0x09, 0x90 },
		{ 55, 0x0a, SA_NO_RECORDS }, { 55, 0x50, 0x89 },
		{ 55, 0x43, 0x85 },	     { 55, 0x87, 0x87 },
		{ 55, 0x8d, SA_NO_RECORDS }, { 55, 0x81, SA_INVALID },
		{ 56, 0x11, 0x92 },	     { 56, 0x12, SA_NO_RECORDS },
		{ 56, 0x52, 0x91 },	     { 56, 0x8a, 0x8a },
	};

	start_chain((struct link_mode){ 4, SPEED_EDR }, (struct link_mode){}, MTU_2048);
	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
		struct question question = path_between(host(0), host(1));
		unsigned offset = cases[i].offset;

		question.record[offset] = cases[i].asked;
		question.mask |= 3 << (16 + 2 * (offset - 54));
		ck_assert_msg((ask(host(1), &question) ?: record(0)[offset]) == cases[i].result,
			      "case %zu", i);
	}
}

START_TEST(ends_are_named_by_gid_or_lid)
{
	start("star:3", "subnet_prefix: 0xfec0000000000001");

	struct question question = path_between(host(1), host(2));

	EQ(ask(host(1), &question), SA_OK);
	ck_assert_mem_eq(record(0) + PR_DGID, question.record + PR_DGID, 32);
	wire_set(question.record + PR_DGID, GID_PREFIX, 0xfec0000000000001);
	EQ(ask(host(1), &question), SA_OK);
	question.mask |= SA_BIT(PR_DLID_BIT);
	wire_set(question.record, PR_DLID, host(0)->lid);
	EQ(ask(host(1), &question), SA_NO_RECORDS);
	question.mask &= ~SA_BIT(PR_DGID_BIT);
	EQ(ask(host(1), &question), SA_OK);
	EQ(wire_get(record(0) + PR_DGID, GID_PREFIX), 0xfec0000000000001);
	question.mask = PATH_BY_GIDS;
	wire_set(question.record + PR_DGID, GID_PREFIX, 0xfec0000000000002);
	EQ(ask(host(1), &question), SA_NO_RECORDS);
	question.mask |= 1;
	EQ(ask(host(1), &question), SA_INSUFFICIENT_COMPONENTS);
	EQ(list(host(1), SA_PATH_RECORD), 4 * 4);
}

START_TEST(an_lmc_gives_every_pair_of_lids_once)
{
	start("ft2:2,2,2", "lmc: 2");

	struct question question = path_between(host(1), host(3));
	unsigned seen = 0;

	EQ(count_of(host(1), question), 16);
	for (unsigned i = 0; i < 16; i++) {
		unsigned from = wire_get(record(i), PR_SLID) - host(1)->lid;
		unsigned to = wire_get(record(i), PR_DLID) - host(3)->lid;

		ck_assert(from < 4 && to < 4 && (i >= 4 || from == to));
		EQ(record(i)[57], i < 4 ? 0 : 2);
		seen |= 1U << (from * 4 + to);
	}
	EQ(seen, 0xffff);
	question.mask |= SA_BIT(PR_PATH_COUNT_BIT);
	wire_set(question.record, PR_PATH_COUNT, 3);
	EQ(count_of(host(1), question), 3);
	EQ(ask(host(1), &question), SA_OK);
	EQ(field(PR_DLID), host(3)->lid);
}

START_TEST(paths_need_a_shared_partition)
{
	struct sa_path found;

	start_tenants("");
	EQ(path(host(1), host(1), host(2)), SA_OK);
	EQ(field(PR_PKEY), 0x8010);
	EQ(path(host(1), host(1), host(5)), SA_OK);
	EQ(field(PR_PKEY), 0x7fff);
	EQ(path(host(1), host(1), host(3)), SA_NO_RECORDS);
	EQ(path(host(1), host(3), host(4)), SA_NO_RECORDS);
	EQ(path(host(5), host(1), host(3)), SA_NO_RECORDS);

	struct question question = path_between(host(1), host(2));

	question.mask |= SA_BIT(PR_PKEY_BIT);
	wire_set(question.record, PR_PKEY, 0xffff); /* both are limited members */
	EQ(ask(host(1), &question), SA_NO_RECORDS);
	wire_set(question.record, PR_PKEY, 0x0010);
	EQ(ask(host(1), &question), SA_OK);
	EQ(field(PR_PKEY), 0x0010);

	struct fabric *fabric = master->manager->sm.fabric;
	const struct endpoint *source = fabric_endpoint(fabric, host(1)->guid);

	ck_assert_ptr_null(sa_path(master->manager->sa, source,
				   fabric_endpoint(fabric, host(2)->guid), 0, &found));
	EQ(found.dlid, host(2)->lid);
	ck_assert(strstr(sa_path(master->manager->sa, source,
				 fabric_endpoint(fabric, host(3)->guid), 0, &found),
			 "no partition"));
}

START_TEST(qos_rules_shape_paths)
{
	start_tenants("qos: {rules: [{pkey: 0x0020, sl: 2, mtu: 2048, rate: 56}]}");
	EQ(path(host(3), host(3), host(4)), SA_OK);
	EQ(field(PR_SL), 2);
	EQ(field(PR_MTU), MTU_2048);
	EQ(field(PR_RATE), 12);
	EQ(path(host(1), host(1), host(2)), SA_OK);
	EQ(field(PR_SL), 0);
	EQ(field(PR_RATE), 17);
}

START_TEST(a_path_leads_to_a_group)
{
	start_tenants("");

	struct question question = path_between(host(1), host(1));

	parse_gid(question.record + PR_DGID, "ff12:401b:8010::ffff:ffff");
	EQ(ask(host(1), &question), SA_OK);
	EQ(field(PR_DLID), group("ff12:401b:8010::ffff:ffff")->mlid);
	EQ(field(PR_SLID), host(1)->lid);
	EQ(field(PR_PKEY), 0x8010);
	EQ(field(PR_MTU), MTU_2048);
	wire_set(question.record, PR_DLID, field(PR_DLID));
	question.mask = SA_BIT(PR_DLID_BIT);
	EQ(ask(host(2), &question), SA_OK);
	ck_assert_mem_eq(record(0) + PR_DGID, question.record + PR_DGID, GID_SIZE);
	EQ(ask(host(3), &question), SA_NO_RECORDS);
}

START_TEST(multipath_spreads_over_the_pairs)
{
	struct question question = {
		METHOD_GET_MULTI,   SA_MULTIPATH_RECORD, 0x180c40, .record[5] = 6,
		.record[10] = 0x83, .record[15] = 2,	 2
	};

	start("ft2:2,2,2", "lmc: 1");
	for (size_t i = 0; i < 4; i++)
		put_gid(question.record + 24 + i * GID_SIZE, host(i));
	EQ(ask(host(1), &question), SA_OK);
	EQ(wire_get(answer.mad, MAD_ATTRIBUTE), SA_PATH_RECORD);
	EQ(answer.count, 6);
	for (unsigned i = 0; i < 4; i++) {
		EQ(wire_get(record(i), PR_SLID), host(i / 2)->lid);
		EQ(wire_get(record(i), PR_DLID), host(2 + i % 2)->lid);
		EQ(wire_get(record(i), PR_MTU), MTU_1024);
	}
	question.record[16] = 3;
	EQ(ask(host(1), &question), SA_INVALID_GID);
	question.record[16] = 10;
	EQ(ask(host(1), &question), SA_INVALID);
	question.mask = 0;
	EQ(ask(host(1), &question), SA_INSUFFICIENT_COMPONENTS);
}

void add_path_tests(TCase *tests)
{
	tcase_add_loop_test(tests, a_path_is_as_good_as_its_worst_link, 0, G_N_ELEMENTS(rates));
	tcase_add_test(tests, paths_follow_a_cable_that_retrains);
	tcase_add_test(tests, selectors_lower_or_exclude);
	tcase_add_test(tests, ends_are_named_by_gid_or_lid);
	tcase_add_test(tests, an_lmc_gives_every_pair_of_lids_once);
	tcase_add_test(tests, paths_need_a_shared_partition);
	tcase_add_test(tests, qos_rules_shape_paths);
	tcase_add_test(tests, a_path_leads_to_a_group);
	tcase_add_test(tests, multipath_spreads_over_the_pairs);
}
