/* Requests that a standby passes to its master. */
#include "ha/relay.h"

#include "api_test.h"

#define STATUS "/ibsmd/v1/status"

static struct server *master, *standby;

static void start_pair(const char *standby_token)
{
	master = start_server(0, api_yaml(TOKEN, "", "priority: 9"));
	standby = start_server(5, api_yaml(standby_token, "", ""));
}

static struct relay *relay_of(const struct server *server)
{
	return ha_relay(server->manager->manager->ha);
}

START_TEST(a_standby_gives_the_answers_of_the_master)
{
	start_pair(TOKEN);
	ck_assert_str_eq(text_in(expect(200, standby, "GET", STATUS, NULL), "state"), "master");
	ck_assert_str_eq(
		text_in(expect(200, standby, "GET", "/ibsmd/v1/local-status", NULL), "state"),
		"standby");
	ck_assert(json_equal(expect(200, standby, "GET", "/ufmRest/resources/ports", NULL),
			     expect(200, master, "GET", "/ufmRest/resources/ports", NULL)));
	assert_has(text_in(expect(400, standby, "GET", STATUS "?x=1", NULL), "error"), "'x'");
}

START_TEST(a_standby_may_be_in_a_tenant_and_limited_otherwise)
{
	static const char partitions[] =
		"partitions:\n"
		"- {name: Default, members: {all: limited, self: full}}\n"
		"- {name: red, pkey: 0x10, index0: true, members: {all: limited}}\n";

	master = start_server(0, api_yaml(TOKEN, "", partitions));
	standby = start_server(5, api_yaml(TOKEN, "", partitions));
	expect(200, standby, "GET", STATUS, NULL);
}

START_TEST(a_standby_with_other_credentials_is_not_obeyed)
{
	start_pair("a-token-of-its-own");
	assert_has(text_in(expect(503, standby, "GET", STATUS, NULL), "error"), "credentials");
}

START_TEST(a_master_without_the_api_takes_no_request)
{
	start_pair(TOKEN);
	sim_reconfigure(master->manager, "priority: 9");
	assert_has(text_in(expect(503, standby, "GET", STATUS, NULL), "error"), "api_listen");
	relay_listen(relay_of(master), NULL, NULL);
	assert_has(text_in(expect(503, standby, "GET", STATUS, NULL), "error"), "older ibsmd");
}

START_TEST(a_request_waits_for_a_takeover)
{
	start_pair(TOKEN);
	if (_i)
		sim_freeze(master->manager);
	else
		kill_server(master);
	expect(200, standby, "GET", STATUS, NULL);
	ck_assert(standby->manager->manager->sm.serving);
}

static unsigned questions, answers;

static void echo(void *relay, const struct relay_origin *origin, GBytes *question)
{
	questions++;
	relay_answer(relay, origin, question);
}

static void check_echo(void *question, enum relay_outcome outcome, GBytes *answer)
{
	ck_assert_uint_eq(outcome, RELAY_ANSWERED);
	ck_assert(g_bytes_equal(question, answer));
	g_bytes_unref(question);
	answers++;
}

static void ask_for_echo(size_t size)
{
	uint8_t *bytes = g_malloc(size);

	for (size_t i = 0; i < size; i++)
		bytes[i] = sim_random(sim, 256);

	GBytes *question = g_bytes_new_take(bytes, size);

	relay_ask(relay_of(standby), question, check_echo, question);
}

START_TEST(each_question_arrives_once_and_whole_despite_loss)
{
	enum { COUNT = 60 };

	start_pair(TOKEN);
	relay_listen(relay_of(master), echo, relay_of(master));
	questions = answers = 0;
	sim->conditions.loss_percent = 10;
	sim->conditions.duplicate_percent = 10;
	for (unsigned i = 0; i < COUNT; i++)
		ask_for_echo(i % 4 ? 174 + i % 4 : 1 + sim_random(sim, 4000));
	ck_assert(sim_wait(sim, 30000, answers == COUNT));
	sim_run(sim, 3000);
	ck_assert_uint_eq(questions, COUNT);
}

static uint8_t overheard[MAD_SIZE];

static bool overhear(void *arg, struct sim_port *from, struct sim_port *to, const uint8_t *mad)
{
	if (from != standby->manager->port || wire_get(mad, MAD_CLASS) != CLASS_REPLICATION ||
	    wire_get(mad, MAD_METHOD) != METHOD_SET)
		return true;
	memcpy(overheard, mad, MAD_SIZE);
	return false;
}

static unsigned status_of_overheard(struct sim_port *from)
{
	g_autoptr(GBytes) reply = sim_call(from, master->manager->port->lid, overheard);

	return wire_get(g_bytes_get_data(reply, NULL), MAD_STATUS);
}

START_TEST(only_a_standby_with_its_ticket_may_ask)
{
	start_pair(TOKEN);
	relay_listen(relay_of(master), echo, relay_of(master));
	questions = answers = 0;
	sim->tap = overhear;
	ask_for_echo(10);
	sim_run(sim, 1);
	sim->tap = NULL;
	ck_assert_uint_eq(status_of_overheard(sim_host(sim, 2)), STATUS_BAD_VALUE);
	overheard[MAD_HEADER_SIZE] ^= 1; /* in the ticket */
	ck_assert_uint_eq(status_of_overheard(standby->manager->port), STATUS_BAD_VALUE);
	ck_assert_uint_eq(questions, 0);
	ck_assert(sim_wait(sim, 1000, answers));
}

void add_relay_tests(TCase *tests)
{
	tcase_add_test(tests, a_standby_gives_the_answers_of_the_master);
	tcase_add_test(tests, a_standby_may_be_in_a_tenant_and_limited_otherwise);
	tcase_add_test(tests, a_standby_with_other_credentials_is_not_obeyed);
	tcase_add_test(tests, a_master_without_the_api_takes_no_request);
	tcase_add_loop_test(tests, a_request_waits_for_a_takeover, 0, 2);
	tcase_add_test(tests, each_question_arrives_once_and_whole_despite_loss);
	tcase_add_test(tests, only_a_standby_with_its_ticket_may_ask);
}
