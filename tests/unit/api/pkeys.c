/* UFM's requests about P_Keys. tests/system/test_api_clients.py has those that its clients make. */
#include "api_test.h"

#define PKEYS "/ufmRest/resources/pkeys"
#define EVERYTHING PKEYS "?guids_data=true&qos_conf=true"

static const char *members(const char *pkey, unsigned host, const char *rest)
{
	return format("{'pkey':'%s','guids':['%016" PRIx64 "']%s}", pkey, sim_host(sim, host)->guid,
		      rest);
}

START_TEST(a_change_through_a_standby_outlives_the_master)
{
	struct server *master = start_server(0, api_yaml(TOKEN, "", CLOSED_DEFAULT "priority: 9"));
	struct server *standby = start_server(5, api_yaml(TOKEN, "", CLOSED_DEFAULT));

	expect(200, standby, "POST", PKEYS, members("0x5", 2, ",'index0':true"));
	ck_assert_str_eq(keys_of(2), "8005 7fff");
	assert_has(sim_last_event(master->manager, NULL), "the API token from 192.0.2.1");

	const json_t *before = expect(200, standby, "GET", EVERYTHING, NULL);

	kill_server(master);
	ck_assert(json_equal(before, expect(200, standby, "GET", EVERYTHING, NULL)));
	expect(200, standby, "PUT", PKEYS, members("5", 3, ",'membership':'limited'"));
	ck_assert_str_eq(keys_of(2), "7fff");
	ck_assert_str_eq(keys_of(3), "7fff 0005");
}

START_TEST(a_large_request_and_its_listing_cross_the_relay)
{
	enum { COUNT = 3000 };
	g_autoptr(GString) body = g_string_new("{'pkey':'0x7','guids':[");

	start_server(0, api_yaml(TOKEN, "", CLOSED_DEFAULT "priority: 9"));

	struct server *standby = start_server(5, api_yaml(TOKEN, "", CLOSED_DEFAULT));

	for (unsigned i = 1; i <= COUNT; i++)
		g_string_append_printf(body, "'02000000%08x'%s", i, i < COUNT ? "," : "]}");
	expect(200, standby, "POST", PKEYS, body->str);

	const json_t *all = expect(200, standby, "GET", EVERYTHING, NULL);

	ck_assert_uint_eq(json_array_size(json_object_get(json_object_get(all, "0x7"), "guids")),
			  COUNT);
}

START_TEST(bad_input_gets_its_cause_and_changes_nothing)
{
#define GOOD "'0200000000000001'"
	static const char *const cases[][4] = {
		{ "POST", PKEYS, "", "not JSON" },
		{ "POST", PKEYS, "{'pkey':'0x6',", "line 1" },
		{ "POST", PKEYS, "[]", "JSON object" },
		{ "POST", PKEYS, "{'pkey':'0x6','pkey':'0x7','guids':[]}", "duplicate" },
		{ "POST", PKEYS, "{'guids':[" GOOD "]}", "\"pkey\" is missing" },
		{ "POST", PKEYS, "{'pkey':6,'guids':[]}", "\"pkey\" must be a string" },
		{ "POST", PKEYS, "{'pkey':'0x0','guids':[]}", "not a P_Key" },
		{ "POST", PKEYS, "{'pkey':'0x10005','guids':[]}", "not a P_Key" },
		{ "POST", PKEYS, "{'pkey':'red','guids':[]}", "not a P_Key" },
		{ "POST", PKEYS, "{'pkey':'0x7fff','guids':[" GOOD "]}", "files" },
		{ "POST", PKEYS, "{'pkey':'0x6','guids':[" GOOD ",'xyz']}", "xyz" },
		{ "POST", PKEYS, "{'pkey':'0x6','guids':[" GOOD ",7]}", "guids" },
		{ "POST", PKEYS, "{'pkey':'0x6','guids':[],'membership':'half'}", "half" },
		{ "POST", PKEYS, "{'pkey':'0x6','guids':[],'membersip':'limited'}", "'membersip'" },
		{ "POST", PKEYS, "{'pkey':'0x6','guids':[],'index0':'yes'}", "true or false" },
		{ "POST", PKEYS, "{'pkey':'0x6','guids':[],'partition_name':'a\\nb'}", "name" },
		{ "PUT", PKEYS, "{'pkey':'0x5'}", "\"guids\" is missing" },
		{ "PUT", PKEYS, "{'pkey':'0x5','guids':['0']}", "GUID" },
		{ "PUT", PKEYS "/qos_conf", "{'pkey':'0x5','mtu_limit':3}", "2 or 4" },
		{ "PUT", PKEYS "/qos_conf", "{'pkey':'0x5','mtu_limit':4,'service_level':16}",
		  "15" },
		{ "PUT", PKEYS "/qos_conf", "{'pkey':'0x5','mtu_limit':4,'rate_limit':7}", "rate" },
		{ "DELETE", PKEYS "/0x5/guids/0200000000000001,", NULL, "GUID" },
		{ "DELETE", PKEYS "/0x7fff", NULL, "files" },
		{ "GET", PKEYS "?guids_data=perhaps", NULL, "true or false" },
	};
	struct server *server = start_server(0, api_yaml(TOKEN, "", CLOSED_DEFAULT));

	expect(200, server, "POST", PKEYS, "{'pkey':'0x5','guids':[" GOOD "]}");

	const json_t *before = expect(200, server, "GET", EVERYTHING, NULL);

	for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
		assert_has(text_in(expect(400, server, cases[i][0], cases[i][1], cases[i][2]),
				   "error"),
			   cases[i][3]);
	expect(404, server, "PUT", PKEYS "/qos_conf", "{'pkey':'0x6','mtu_limit':4}");
	expect(404, server, "DELETE", PKEYS "/0x5%00/guids/0200000000000001", NULL);
	expect(400, server, "DELETE", PKEYS "/0x5%2fguids", NULL);
	ck_assert(json_equal(before, expect(200, server, "GET", EVERYTHING, NULL)));
}

static const char *const default_cases[][2] = {
	{ "", "full" },
	{ CLOSED_DEFAULT, "limited" },
	{ "partitions:\n- {name: red, pkey: 1}\n", "limited" },
	{ "partitions:\n- {name: Default, members: {all: limited, all_switches: full}}\n",
	  "limited" },
	{ "partitions:\n- {name: Default, members: {all: limited, all_cas: both}}\n", "full" },
	{ "partitions:\n- {name: Default, members: {all: full, all_cas: limited}}\n", "full" },
	{ "partitions:\n- {name: Default, members: {all: limited, all_vcas: full}}\n", "full" },
	{ "partitions:\n- {name: Default, members: {all_cas: full, all: limited}}\n", "limited" },
};

START_TEST(the_default_membership_is_full_if_any_kind_of_host_has_that)
{
	struct server *server = start_server(0, api_yaml(TOKEN, "", default_cases[_i][0]));

	ck_assert_str_eq(text_in(expect(200, server, "GET", PKEYS "/0x7fff", NULL), "membership"),
			 default_cases[_i][1]);
}

void add_pkey_tests(TCase *tests)
{
	tcase_add_test(tests, a_change_through_a_standby_outlives_the_master);
	tcase_add_test(tests, a_large_request_and_its_listing_cross_the_relay);
	tcase_add_test(tests, bad_input_gets_its_cause_and_changes_nothing);
	tcase_add_loop_test(tests, the_default_membership_is_full_if_any_kind_of_host_has_that, 0,
			    G_N_ELEMENTS(default_cases));
}
