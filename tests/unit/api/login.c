/* The files of credentials, and logging in. */
#include "api/login.h"

#include "api/routes.h"
#include "api_test.h"

#define ALICE "Basic YWxpY2U6c2VjcmV0"	     /* alice:secret */
#define ALICE_OTHER "Basic YWxpY2U6b3RoZXI=" /* alice:other */
#define BOB "Basic Ym9iOnNlY3JldA=="	     /* bob:secret */

enum { EITHER = TAKES_TOKEN | TAKES_PASSWORD };

static void assert_refused(const char *yaml, const char *words)
{
	g_autoptr(GError) error = NULL;

	ck_assert_msg(!config_from_yaml(yaml, &error), "accepted: %s", yaml);
	assert_has(error->message, words);
	ck_assert(!strstr(error->message, "hunter2"));
}

START_TEST(unsafe_settings_are_refused)
{
	assert_refused("api_listen: 8080", "needs credentials");
	assert_refused("api_listen: http", "neither PORT nor ADDRESS:PORT");
	assert_refused("api_listen: ufm.example:443", "numeric address");
	assert_refused("api_listen: 0.0.0.0:8080\napi_token_file: t", "needs TLS");
	assert_refused("api_listen: '[::]:8080'\napi_token_file: t", "needs TLS");
	assert_refused("api_listen: 8080\napi_token_file: /no/such", "/no/such");
	assert_refused(api_yaml(TOKEN, "", "api_key_file: k"), "needs both");
	assert_refused(api_yaml(" \n", "", ""), "the token alone");
	assert_refused(api_yaml("hunter2\nhunter2\n", "", ""), "the token alone");
	assert_refused(api_yaml(TOKEN, "\nalice:hunter2", ""), "users:2: expected NAME:HASH");
	assert_refused(api_yaml(TOKEN, "alice:" HASH ":veiwer", ""), "only the word viewer");
	assert_refused(api_yaml(TOKEN, "hunter2", ""), "expected NAME:HASH");
	assert_refused(api_yaml(TOKEN, ":" HASH, ""), "expected NAME:HASH");
	assert_refused(api_yaml(TOKEN, "alice:$6$salt$cutshort", ""), "expected NAME:HASH");
	assert_refused(api_yaml(TOKEN, "a:" HASH "\na:" HASH, ""), "users:2: the user 'a' is");

	const char *junk = write_file("junk", "hunter2");
	g_autofree char *tls =
		g_strdup_printf("api_certificate_file: %s\napi_key_file: %s", junk, junk);

	assert_refused(api_yaml(TOKEN, "", tls), "not a certificate and its key");
}

START_TEST(files_are_read_as_people_save_them)
{
	const struct config *config = config_from_yaml(
		api_yaml("\xef\xbb\xbf" TOKEN " \r\n\r\n",
			 "\xef\xbb\xbf# users\r\n\r\n\talice : " HASH " \r\nbob:" OTHER_HASH, ""),
		NULL);

	ck_assert_str_eq(login_secret(config, ""), TOKEN);
	ck_assert_str_eq(login_secret(config, "alice"), HASH);
	ck_assert_str_eq(login_secret(config, "bob"), OTHER_HASH);
	config_unref(config);
}

static void take_status(void *status, enum api_status outcome, const char *user)
{
	*(unsigned *)status = outcome;
}

static unsigned log_in(struct logins *logins, const char *address, const char *header,
		       unsigned accepted)
{
	unsigned status = 0;

	login_check(logins, address, header, accepted, take_status, &status);
	ck_assert(sim_wait(sim, 1000, status));
	return status;
}

START_TEST(each_path_takes_its_own_credentials)
{
	struct server *server = start_server(0, api_yaml(TOKEN, "alice:" HASH, ""));
	struct logins *logins = logins_new(server->scheduler->sm);
	static const struct {
		const char *header, *target;
		unsigned status;
	} cases[] = {
		{ ALICE, "/ufmRest/x", 200 },
		{ ALICE, "/ibsmd/v1/status", 200 },
		{ ALICE, "//ufmRestV3/x", 401 },
		{ ALICE_OTHER, "/ufmRest/x", 401 },
		{ BOB, "/ufmRest/x", 401 }, /* no such user, with the password of one */
		{ "Basic " TOKEN, "/ufmRestV3/x", 200 },
		{ "bearer  " TOKEN, "/ibsmd/v1/status", 200 },
		{ "Basic " TOKEN, "/ufmRest/x", 401 },
		{ "Basic " TOKEN "0", "/ufmRestV3/x", 401 },
		{ "Basic 0123", "/ufmRestV3/x", 401 },
		{ "Basic ", "/ibsmd", 401 },
		{ "Basic Og==", "/ibsmd", 401 }, /* a colon alone */
		{ TOKEN, "/ibsmd", 401 },
		{ NULL, "/", 401 },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		ck_assert_msg(log_in(logins, "::1", cases[i].header,
				     route_credentials(cases[i].target)) == cases[i].status,
			      "case %zu", i);
	logins_free(logins);
}

START_TEST(a_password_is_remembered_until_a_reload_changes_it)
{
	struct server *server = start_server(0, api_yaml(TOKEN, "alice:" HASH, ""));
	struct logins *logins = logins_new(server->scheduler->sm);
	unsigned first = 0, second = 0, cancelled = 0, later = 0;

	login_check(logins, "::1", ALICE, EITHER, take_status, &first);
	login_check(logins, "::1", ALICE, EITHER, take_status, &cancelled);
	login_check(logins, "::1", ALICE, EITHER, take_status, &second);
	login_cancel(logins, &cancelled);
	ck_assert(!first && sim_wait(sim, 1000, first));
	login_check(logins, "::1", ALICE, EITHER, take_status, &later);
	ck_assert(first == 200 && second == 200 && later == 200 && !cancelled);

	sim_reconfigure(server->manager, api_yaml("another-token-0123", "alice:" OTHER_HASH, ""));
	ck_assert_uint_eq(log_in(logins, "::1", ALICE, EITHER), 401);
	ck_assert_uint_eq(log_in(logins, "::1", "Basic " TOKEN, EITHER), 401);
	ck_assert_uint_eq(log_in(logins, "::1", ALICE_OTHER, EITHER), 200);
	sim_reconfigure(server->manager, api_yaml(TOKEN, "", ""));
	ck_assert_uint_eq(log_in(logins, "::1", ALICE_OTHER, EITHER), 401);
	logins_free(logins);
}

START_TEST(failed_logins_bar_their_source_for_a_while)
{
	struct server *server = start_server(0, api_yaml(TOKEN, "alice:" HASH, ""));
	struct logins *logins = logins_new(server->scheduler->sm);

	ck_assert_uint_eq(log_in(logins, "2001:db8::1", ALICE, EITHER), 200);
	for (unsigned i = 0; i < LOGIN_FAILURES_MAX; i++) {
		ck_assert_uint_eq(log_in(logins, "2001:db8::1", NULL, EITHER), 401);
		ck_assert_uint_eq(log_in(logins, "2001:db8::1", i % 2 ? BOB : "Basic x", EITHER),
				  401);
	}
	ck_assert_uint_eq(log_in(logins, "2001:db8::2", ALICE, EITHER), 429);
	ck_assert_uint_eq(log_in(logins, "2001:db8::1", "Basic " TOKEN, EITHER), 429);
	ck_assert_uint_eq(log_in(logins, "2001:db8:1::1", ALICE, EITHER), 200);
	assert_has(sim_last_event(server->manager, "api_login_failed"), "2001:db8::/64");

	sim_run(sim, LOGIN_FAILURE_INTERVAL_MS);
	ck_assert_uint_eq(log_in(logins, "2001:db8::1", ALICE, EITHER), 200);
	ck_assert_uint_eq(log_in(logins, "2001:db8::1", BOB, EITHER), 401);
	ck_assert_uint_eq(log_in(logins, "2001:db8::1", BOB, EITHER), 429);
	logins_free(logins);
}

void add_login_tests(TCase *tests)
{
	tcase_add_test(tests, unsafe_settings_are_refused);
	tcase_add_test(tests, files_are_read_as_people_save_them);
	tcase_add_test(tests, each_path_takes_its_own_credentials);
	tcase_add_test(tests, a_password_is_remembered_until_a_reload_changes_it);
	tcase_add_test(tests, failed_logins_bar_their_source_for_a_while);
}
