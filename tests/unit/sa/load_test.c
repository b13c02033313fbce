/*
 * Floods, stale requests, huge tables and slow storage. Here the test is the manager's transport
 * for the SA: it hands requests in directly, with any age, and notes the order of the replies.
 */
#include "client.h"
#include "ledger/feed.h"
#include "sa/private.h"

struct sent {
	uint16_t lid, status;
	size_t length;
};

static GArray *replies;
static typeof(((struct transport *)NULL)->send) send_on;

static int note_reply(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		      size_t length, unsigned timeout_ms, unsigned retries)
{
	struct sent sent = { to->lid, wire_get(mad, MAD_STATUS), length };

	if (wire_get(mad, MAD_CLASS) != CLASS_SA)
		return send_on(transport, to, mad, length, timeout_ms, retries);
	g_array_append_val(replies, sent);
	return 0;
}

static void intercept(void)
{
	sim_run(sim, 10000);
	replies = g_array_new(false, false, sizeof(struct sent));
	send_on = master->transport->send;
	master->transport->send = note_reply;
}

static void hand_in_mad(const struct sim_port *from, const uint8_t *mad, unsigned age_ms)
{
	struct mad_message message = { { .lid = from->lid, .qpn = 1 },
				       mad,
				       MAD_SIZE,
				       loop_now_us(master->loop) - age_ms * 1000ULL };

	master->transport->receive(master->transport->receiver, &message);
}

static void hand_in(const struct sim_port *from, struct question question, unsigned age_ms)
{
	uint8_t mad[MAD_SIZE];

	encode(&question, mad);
	hand_in_mad(from, mad, age_ms);
}

static struct sent reply(unsigned index)
{
	ck_assert_uint_lt(index, replies->len);
	return g_array_index(replies, struct sent, index);
}

START_TEST(a_flood_delays_only_its_sender)
{
	start("star:4", "");
	intercept();
	for (unsigned i = 0; i < 20000; i++)
		hand_in(host(1), path_between(host(1), host(2)), 10);
	hand_in(host(2), path_between(host(2), host(1)), 10);
	hand_in(host(3), path_between(host(3), host(1)), 0);
	EQ(counters()->waiting, 4096 + 2);
	sim_run(sim, 100);
	EQ(reply(1).lid, host(2)->lid);
	EQ(reply(2).lid, host(3)->lid);
	EQ(replies->len, 4096 + 2);
	EQ(counters()->shed, 20000 - 4096);
	EQ(counters()->waiting, 0);
	SAYS("sa_flooded", "h1");
	ck_assert_uint_lt(sim_events(master, "sa_flooded"), 10);
}

START_TEST(many_floods_leave_room_for_a_quiet_port)
{
	start("star:20", "");
	intercept();
	for (unsigned i = 0; i < 18 * 4096; i++)
		hand_in(host(i % 18), path_between(host(1), host(2)), 10);
	EQ(counters()->waiting, 65536);
	hand_in(host(19), path_between(host(19), host(1)), 10);
	sim_wait(sim, 100, replies->len > 18);
	EQ(reply(18).lid, host(19)->lid);
}

START_TEST(stale_and_alien_requests_get_their_due)
{
	uint8_t mad[MAD_SIZE];

	start("star:3", "");
	intercept();
	hand_in(host(1), path_between(host(1), host(2)), 6000);
	hand_in(&(struct sim_port){ .lid = 999 }, path_between(host(1), host(2)), 0);
	hand_in(&(struct sim_port){ .lid = 0xffff }, path_between(host(1), host(2)), 0);
	encode(&(struct question){ METHOD_GET, SA_CLASS_PORT_INFO }, mad);
	wire_set(mad, MAD_CLASS_VERSION, 1);
	hand_in_mad(host(2), mad, 0);
	sim_run(sim, 100);
	EQ(replies->len, 1);
	EQ(reply(0).status, STATUS_BAD_VERSION);
	EQ(counters()->shed, 1);
	EQ(counters()->dropped, 2);
}

START_TEST(a_huge_table_neither_blocks_nor_outgrows_its_limit)
{
	start("star:20", "lmc: 6");
	intercept();

	struct question everything = { METHOD_GET_TABLE, SA_PATH_RECORD };
	struct question own = path_between(host(2), host(3));

	own.method = METHOD_GET_TABLE;
	for (unsigned i = 0; i < 8; i++)
		hand_in(host(1), everything, 0);
	hand_in(host(2), own, 0);
	sim_wait(sim, 100, replies->len);
	EQ(reply(0).lid, host(2)->lid);
	EQ(reply(0).length, 56 + 64 * 64 * 64);

	hand_in(host(3), path_between(host(3), host(1)), 0);
	EQ(reply(1).lid, host(3)->lid);
	sim_wait(sim, 1000, replies->len > 2);
	EQ(reply(2).status, SA_NO_RESOURCES);
	SAYS("sa_refused", "h1", "64 MiB");
}

START_TEST(tables_for_one_port_are_paced_after_a_burst)
{
	start("star:3", "lmc: 7");
	intercept();

	struct question megabyte = path_between(host(1), host(2));
	uint64_t began_us = sim_now_us(sim);

	megabyte.method = METHOD_GET_TABLE;
	for (unsigned i = 0; i < 256 + 16; i++) {
		hand_in(host(1), megabyte, 0);
		ck_assert(sim_wait(sim, 1000, replies->len > i));
	}
	ck_assert_uint_ge(sim_now_us(sim) - began_us, 500000);
	hand_in(host(2), megabyte, 0);
	hand_in(host(1), path_between(host(1), host(2)), 0);
	EQ(replies->len, 256 + 16 + 2);
}

static unsigned replies_to(const struct sim_port *port)
{
	unsigned count = 0;

	for (unsigned i = 0; i < replies->len; i++)
		count += reply(i).lid == port->lid;
	return count;
}

static uint64_t work_done(void)
{
	return master->manager->sa->work;
}

/* Computing takes no virtual time, so the wait is measured in the SA's units of work. */
static uint64_t work_until_answered(struct sim_port *port, struct question question)
{
	uint64_t before = work_done();
	unsigned answered = replies_to(port);

	hand_in(port, question, 0);
	ck_assert(sim_wait(sim, 100, replies_to(port) > answered));
	EQ(reply(replies->len - 1).status, SA_OK);
	return work_done() - before;
}

/* The noisy ask for all paths, which takes millions of units, or for all SL2VL tables. */
START_TEST(a_quiet_port_gets_its_table_beside_noisy_ones)
{
	unsigned noisy = _i % 2 ? 100 : 6;
	struct question everything = { METHOD_GET_TABLE,
				       _i / 2 ? SA_SL2VL_RECORD : SA_PATH_RECORD };

	start("ft2:12,2,12", "lmc: 3");
	intercept();

	struct question own = path_between(host(1), host(1));

	own.method = METHOD_GET_TABLE;
	own.mask = SA_BIT(PR_SGID_BIT) | SA_BIT(PR_PATH_COUNT_BIT);
	wire_set(own.record, PR_PATH_COUNT, 1);

	uint64_t began = work_done(), smps = sim->counts.gets;

	for (unsigned i = 0; i < 4 * noisy; i++)
		hand_in(host(2 + i % noisy), everything, 0);
	ck_assert(sim_wait(sim, 1000,
			   _i / 2 ? sim->counts.gets > smps + 250 * noisy :
				    work_done() > began + 25000 * noisy));
	for (unsigned i = 0; i < 3; i++)
		ck_assert_uint_lt(work_until_answered(host(1), own), 150000);
}

START_TEST(long_tables_all_end_though_they_preempt_each_other)
{
	start("ft2:12,2,12", "");
	intercept();
	for (unsigned i = 1; i <= 20; i++)
		hand_in(host(i), (struct question){ METHOD_GET_TABLE, SA_PATH_RECORD }, 0);
	ck_assert(sim_wait(sim, 1000, replies->len == 20));
	for (unsigned i = 1; i <= 20; i++) {
		EQ(replies_to(host(i)), 1);
		EQ(reply(i - 1).length, 56 + 158 * 158 * 64);
	}
}

START_TEST(costly_requests_get_fewer_turns)
{
	start("star:40", "");
	intercept();
	for (unsigned i = 0; i < 100; i++) {
		hand_in(host(1), (struct question){ METHOD_GET_TABLE, SA_NODE_RECORD }, 10);
		hand_in(host(2), path_between(host(2), host(1)), 10);
	}
	ck_assert(sim_wait(sim, 100, replies_to(host(2)) == 100));
	ck_assert_uint_lt(replies_to(host(1)), 40);
	ck_assert(sim_wait(sim, 100, replies->len == 200));
}

static void ignore(void *unused)
{
}

START_TEST(a_change_is_acknowledged_only_once_it_is_safe)
{
	start("star:3", "");
	intercept();

	struct feed *follower = feed_new(master->manager->sm.ledger, 0, ignore, NULL);

	feed_set_awaited(follower, true);
	for (unsigned i = 0; i < 5000; i++)
		hand_in(host(1), joining(host(1), BROADCAST, JOIN_BROADCAST, JOIN_FULL), 0);
	hand_in(host(2), service(host(2), 1, "a"), 0);
	hand_in(host(2), path_between(host(2), host(1)), 0);
	sim_run(sim, 100);
	EQ(replies->len, 1);
	g_bytes_unref(feed_take(follower));
	feed_confirm(follower);
	EQ(replies->len, 1 + 4096 + 1);

	hand_in(host(2), subscription(TRAP_PORT_LEFT), 0);
	ledger_resign(master->manager->sm.ledger);
	feed_free(follower);
	EQ(replies->len, 1 + 4096 + 1);
}

static void forget_replies(void)
{
	g_clear_pointer(&replies, g_array_unref);
}

void add_load_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, NULL, forget_replies);
	tcase_add_test(tests, a_flood_delays_only_its_sender);
	tcase_add_test(tests, many_floods_leave_room_for_a_quiet_port);
	tcase_add_test(tests, stale_and_alien_requests_get_their_due);
	tcase_add_test(tests, a_huge_table_neither_blocks_nor_outgrows_its_limit);
	tcase_add_test(tests, tables_for_one_port_are_paced_after_a_burst);
	tcase_add_loop_test(tests, a_quiet_port_gets_its_table_beside_noisy_ones, 0, 4);
	tcase_add_test(tests, long_tables_all_end_though_they_preempt_each_other);
	tcase_add_test(tests, costly_requests_get_fewer_turns);
	tcase_add_test(tests, a_change_is_acknowledged_only_once_it_is_safe);
}
