/* The requests of Linux's clients, replayed. Masks and offsets are literal, as they send them. */
#include <stdio.h>

#include "client.h"

static const char *const common_groups[] = {
	"ff12:401b:ffff::1",  /* 224.0.0.1 */
	"ff12:601b:ffff::1",  /* ff02::1 */
	"ff12:401b:ffff::fb", /* mDNS */
};

static struct label solicited_node(const struct sim_port *port)
{
	struct label label;

	snprintf(label.text, sizeof(label.text), "ff12:601b:ffff::1:ff%02x:%04x",
		 (unsigned)(port->guid >> 16 & 0xff), (unsigned)(port->guid & 0xffff));
	return label;
}

/* IPoIB copies what the broadcast join returned into all later joins. */
static unsigned ipoib_join(struct sim_port *port, const uint8_t *broadcast, const char *mgid,
			   unsigned join_state)
{
	struct question question = { 0x02, 0x38, 0x173f7 };

	memcpy(question.record, broadcast, 48);
	parse_gid(question.record, mgid);
	question.record[36] = question.record[37] = question.record[43] = 0;
	question.record[48] = join_state;
	return ask(port, &question);
}

static void boot(struct sim_port *port)
{
	struct question first = { 0x02, 0x38, 0x10083, .record[40] = 0xff, 0xff, .record[48] = 1 };
	uint8_t broadcast[56];

	EQ(ask(port, &(struct question){ 0x01, 0x01 }), 0);
	ck_assert(field(WIRE_BYTES(4, 4)) >> 5 & 1 << 12);

	parse_gid(first.record, BROADCAST);
	put_gid(first.record + 16, port);
	EQ(ask(port, &first), 0);
	memcpy(broadcast, record(0), sizeof(broadcast));
	ck_assert_mem_eq(broadcast, first.record, 32);
	ck_assert_mem_eq(broadcast + 32, "\0\0\x0b\x1b\xc0\x00\x84\0\xff\xff\x83\x92\0\0\0\0\x21\0",
			 18);

	for (size_t i = 0; i < G_N_ELEMENTS(common_groups); i++)
		EQ(ipoib_join(port, broadcast, common_groups[i], 1), 0);
	EQ(ipoib_join(port, broadcast, solicited_node(port).text, 1), 0);
	EQ(ipoib_join(port, broadcast, "ff12:601b:ffff::2", 8), 0);  /* a router solicitation */
	EQ(ipoib_join(port, broadcast, "ff12:601b:ffff::16", 8), 0); /* an MLD report */
}

/* A packet from host 1 must reach each other host that is up once, and no other. */
static void assert_delivered(const char *mgid, unsigned hosts_up)
{
	sim_assert_settles(sim);
	ck_assert(sim_multicast(host(1), group(mgid)->mlid));
	for (unsigned i = 0; i < sim->hosts->len; i++)
		EQ(host(i)->multicasts, i != 1 && i < hosts_up);
}

static unsigned ipoib_path(struct sim_port *from, const struct sim_port *to)
{
	struct question question = path_between(from, to);

	question.mask = 0x340c;
	question.record[49] = 1;
	question.record[50] = question.record[51] = 0xff;
	return ask(from, &question);
}

START_TEST(ten_hosts_boot_and_one_loses_its_link)
{
	start("ft2:2,2,5", "");
	host(3)->uses_grh = true;
	for (unsigned i = 0; i < 10; i++)
		boot(host(i));
	EQ(groups_count(groups()), 1 + 3 + 10 + 2);
	EQ(groups_top_mlid(groups()), 0xc000 + 3 + 1 + 2);
	assert_delivered(BROADCAST, 10);
	assert_delivered("ff12:601b:ffff::1", 10);
	assert_delivered(solicited_node(host(7)).text, 10);
	assert_delivered("ff12:601b:ffff::2", 0);
	EQ(ipoib_path(host(1), host(9)), 0);
	EQ(field(WIRE_BYTES(40, 2)), host(9)->lid);
	EQ(field(WIRE_BYTES(42, 2)), host(1)->lid);
	ck_assert_mem_eq(record(0) + 44, "\0\0\0\0\0\x80\xff\xff\0\0\x85\x91\x92\0", 14);

	sim_unplug(host(9));
	assert_delivered(BROADCAST, 9);
	assert_delivered(solicited_node(host(7)).text, 9);
	ck_assert_ptr_null(group(solicited_node(host(9)).text));
	EQ(groups_member_count(groups()), 9 * 7);
	EQ(ipoib_path(host(1), host(9)), 0x0300);

	sim_replug(host(9));
	sim_assert_settles(sim);
	boot(host(9));
	assert_delivered(BROADCAST, 10);
	EQ(sim_events(master, "join_refused"), 0);
	EQ(counters()->refusals, 0);
}

START_TEST(a_sender_to_a_group_without_listeners_is_counted_not_logged)
{
	start("star:2", "");
	EQ(join(host(1), "ff12:401b:ffff::16", 0x10083, 1), 0x0600);
	EQ(join(host(1), "ff12:601b:ffff::2", 0x173f7, 4), 0x0200);
	EQ(counters()->joins_unheard, 2);
	EQ(sim_events(master, "join_refused"), 0);
	EQ(groups_count(groups()), 1);
}

START_TEST(rdma_cm_resolves_routes)
{
	start("ft2:2,2,2", "");

	struct question question = path_between(host(1), host(3));

	wire_set(question.record, WIRE_BYTES(0, 8),
		 0x0106ULL << 16 | 20049); /* NFS over TCP space */
	question.record[49] = 0x81;
	question.record[50] = question.record[51] = 0xff;
	question.record[48] = 0x60;
	question.record[53] = 0x20;
	question.mask = _i ? 0x3c0f : 0x780f;
	EQ(ask(host(1), &question), 0);
	ck_assert_mem_eq(record(0) + 8, question.record + 8, 32);
	EQ(field(WIRE_BYTES(40, 2)), host(3)->lid);
	EQ(record(0)[47], 0); /* or Linux would add a GRH */
	EQ(record(0)[49] & 0x80, 0x80);
}

START_TEST(rdma_cm_joins_with_its_own_qkey)
{
	start("star:3", "");
	for (unsigned i = 1; i <= 2; i++) {
		struct question question = joining(host(i), "ff12:4001:ffff::101:101", 0x130c7, 1);

		wire_set(question.record, WIRE_BYTES(32, 4), 0x01234567);
		EQ(ask(host(i), &question), 0);
		EQ(field(WIRE_BYTES(32, 4)), 0x01234567);
		EQ(field(WIRE_BYTES(36, 2)), 0xc001);
	}
	EQ(leave(host(1), "ff12:4001:ffff::101:101", 1), 0);
	EQ(leave(host(2), "ff12:4001:ffff::101:101", 1), 0);
	EQ(groups_count(groups()), 1);
}

static void srp_subscribe(struct sim_port *port, unsigned trap, unsigned type, unsigned producer)
{
	struct question question = { 0x02, 0x03, .record[16] = 0xff, 0xff, .record[22] = 1, 1 };

	wire_set(question.record, WIRE_BYTES(24, 2), type);
	wire_set(question.record, WIRE_BYTES(26, 2), trap);
	wire_set(question.record, WIRE_BYTES(33, 3), producer);
	EQ(ask(port, &question), 0);
	ck_assert_mem_eq(record(0), question.record, 36);
}

START_TEST(srp_daemon_finds_a_target_and_hears_of_the_next)
{
	struct sim *fabric = sim_new(1);
	struct sim_node *leaf = sim_add(fabric, "leaf", .type = NODE_SWITCH);
	struct sim_port *target, *next;
	uint8_t mad[MAD_SIZE];

	sim_plug(&sim_add(fabric, "manager")->ports[1], &leaf->ports[1]);
	sim_plug(&sim_add(fabric, "initiator")->ports[1], &leaf->ports[2]);
	target = &sim_add(fabric, "target", .capabilities_on = 1 << 19)->ports[1];
	next = &sim_add(fabric, "next", .capabilities_on = 1 << 19)->ports[1];
	sim_plug(target, &leaf->ports[3]);
	start_on(fabric, "");
	srp_subscribe(host(1), 64, 3, 4);
	srp_subscribe(host(1), 144, 4, 1);
	EQ(ask(host(1), &(struct question){ 0x01, 0x01 }), 0);
	ck_assert(field(WIRE_BYTES(2, 2)) & 1 << 13);

	encode(&(struct question){ 0x12, 0x12, 0x80, .modifier = 1U << 31, .record[25] = 0x08 },
	       mad);
	mad[24] = mad[25] = 1; /* RMPP's version and type, without its Active flag */
	EQ(send_mad(host(1), mad), 0);
	EQ(answer.count, 1);
	EQ(field(WIRE_BYTES(0, 2)), target->lid);
	EQ(list(host(1), 0x11), 4);

	struct question by_lid = { 0x01, 0x11, 0x1 }, path = { 0x01, 0x35, 0x2030 };

	wire_set(by_lid.record, WIRE_BYTES(0, 2), target->lid);
	EQ(ask(host(1), &by_lid), 0);
	EQ(field(WIRE_BYTES(24, 8)), target->guid);
	by_lid.attribute = 0x12;
	EQ(ask(host(1), &by_lid), 0);
	EQ(field(WIRE_BYTES(12, 8)), 0xfe80ULL << 48);
	wire_set(path.record, WIRE_BYTES(40, 4), target->lid << 16 | host(1)->lid);
	wire_set(path.record, WIRE_BYTES(50, 2), 0xffff);
	EQ(ask(host(1), &path), 0);
	EQ(field(WIRE_BYTES(16, 8)), target->guid);
	wire_set(path.record, WIRE_BYTES(50, 2), 0x8001);
	EQ(ask(host(1), &path), 0x0300);

	sim_plug(next, &leaf->ports[4]);
	ck_assert(sim_wait(sim, 10000, host(1)->reports));

	const uint8_t *notice = g_array_index(host(1)->reports, struct sim_report, 0).notice;

	ck_assert_mem_eq(notice, "\x83\0\0\x04\0\x40", 6);
	EQ(wire_get(notice, WIRE_BYTES(6, 2)), host(0)->lid);
	EQ(wire_get(notice, WIRE_BYTES(24, 8)), next->guid);
	EQ(wire_get(notice, WIRE_BYTES(72, 8)), host(0)->guid);
	EQ(next->state, PORT_ACTIVE);
	EQ(ipoib_path(host(1), next), 0);
}

START_TEST(ibacm_joins_its_group_and_loads_paths)
{
	start("ft2:2,2,2", "");
	for (unsigned i = 1; i <= 2; i++) {
		struct question question =
			joining(host(i), "ff15:4001:ffff:3:400::", 0x1b3f7, 0x51);

		wire_set(question.record, WIRE_BYTES(32, 4), 0x80010000);
		EQ(ask(host(i), &question), 0);
		ck_assert_mem_eq(record(0) + 36, "\xc0\x01\x84\0\xff\xff\x83", 7);
		EQ(record(0)[48], 0x51);
	}

	struct question path = path_between(host(1), host(3));

	path.mask = 0x280c;
	path.record[49] = 0x80;
	path.record[50] = path.record[51] = 0xff;
	EQ(ask(host(1), &path), 0);
	path.mask = 0x3808;
	path.record[49] = 0x81;
	EQ(count_of(host(1), path), sim->nodes->len);
}

void add_client_tests(TCase *tests)
{
	tcase_add_test(tests, ten_hosts_boot_and_one_loses_its_link);
	tcase_add_test(tests, a_sender_to_a_group_without_listeners_is_counted_not_logged);
	tcase_add_loop_test(tests, rdma_cm_resolves_routes, 0, 2);
	tcase_add_test(tests, rdma_cm_joins_with_its_own_qkey);
	tcase_add_test(tests, srp_daemon_finds_a_target_and_hears_of_the_next);
	tcase_add_test(tests, ibacm_joins_its_group_and_loads_paths);
}
