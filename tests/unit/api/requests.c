/* The routes, their description, and the requests about the fabric. */
#include "api/routes.h"
#include "api_test.h"

static char *query_names(const json_t *operation)
{
	const json_t *parameters = json_object_get(operation, "parameters");
	GString *names = g_string_new(NULL);

	for (size_t i = 0; i < json_array_size(parameters); i++)
		if (g_str_equal(text_in(json_array_get(parameters, i), "in"), "query"))
			g_string_append_printf(names, "%s%s", names->len ? " " : "",
					       text_in(json_array_get(parameters, i), "name"));
	return g_string_free(names, false);
}

START_TEST(the_description_has_exactly_the_routes)
{
	struct server *server = start_server(0, api_yaml(TOKEN, "", ""));
	json_t *paths =
		json_object_get(expect(200, server, "GET", DESCRIPTION_PATH, NULL), "paths");
	size_t routes = 0, operations = 0;
	const char *path;
	json_t *methods;

	for (const struct route *route = api_routes; route->method; route++, routes++) {
		g_autofree char *method = g_ascii_strdown(route->method, -1);
		const json_t *operation =
			json_object_get(json_object_get(paths, route->path), method);
		g_autofree char *described = query_names(operation),
				*taken = g_strjoinv(" ", (char **)route->query);

		ck_assert_msg(operation, "%s %s is not described", route->method, route->path);
		ck_assert_str_eq(described, taken);
		ck_assert_ptr_eq(route_find(route->method, route->path, NULL), route);
	}
	json_object_foreach (paths, path, methods)
		operations += json_object_size(methods);
	ck_assert_uint_eq(operations, routes);
}

static void assert_shown(const char *yaml, const char *m_key, const char *sm_key,
			 const char *sa_key)
{
	struct server *server = start_server(0, api_yaml(TOKEN, "", yaml));
	const json_t *shown = expect(200, server, "GET", "/ufmRestV3/app/smconf/", NULL);

	ck_assert_str_eq(text_in(shown, "subnet_prefix"), "0xfe80000000000000");
	ck_assert_str_eq(text_in(shown, "m_key"), m_key);
	ck_assert_str_eq(text_in(shown, "sm_key"), sm_key);
	ck_assert_str_eq(text_in(shown, "sa_key"), sa_key);
	ck_assert_int_eq(json_is_true(json_object_get(shown, "m_key_per_port")),
			 strstr(yaml, "per_port") != NULL);
}

#define NONE "0x0000000000000000"
#define PUBLIC "0x0000000000000001"
#define HIDDEN "0xffffffffffffffff"

static const char *const key_cases[][4] = {
	{ "", NONE, PUBLIC, PUBLIC },
	{ "m_key: 0x1234\nsm_key: 0x55", HIDDEN, HIDDEN, PUBLIC },
	{ "sm_key: 0\nsa_key: 0x77", NONE, PUBLIC, HIDDEN },
};

START_TEST(keys_show_only_whether_they_protect)
{
	assert_shown(key_cases[_i][0], key_cases[_i][1], key_cases[_i][2], key_cases[_i][3]);
}

START_TEST(ports_are_listed_as_ufm_lists_them)
{
	struct server *server = start_server(0, api_yaml(TOKEN, "", ""));
	const struct sim_port *host = sim_host(sim, 3);
	g_autofree char *guid = g_strdup_printf("%016" PRIx64, host->guid);
	unsigned found = 0;

	sim_rename(host->node, "gpu\"3 mlx5_0");
	sim_run(sim, 20000);

	const json_t *ports =
		expect(200, server, "GET", "/ufmRest/resources/ports?sys_type=Computer", NULL);

	ck_assert_uint_eq(json_array_size(ports), sim->hosts->len);
	for (size_t i = 0; i < json_array_size(ports); i++) {
		const json_t *port = json_array_get(ports, i);

		if (!g_str_equal(text_in(port, "guid"), guid))
			continue;
		found++;
		ck_assert_int_eq(json_integer_value(json_object_get(port, "lid")), host->lid);
		ck_assert_str_eq(text_in(port, "system_name"), "gpu\"3");
		ck_assert_str_eq(text_in(port, "dname"), "mlx5_0/1");
		ck_assert_str_eq(text_in(port, "logical_state"), "Active");
	}
	ck_assert_uint_eq(found, 1);
	expect(400, server, "GET", "/ufmRest/resources/ports?sys_type=Toaster", NULL);
	expect(400, server, "GET", "/ufmRest/resources/ports?sys_type", NULL);
	expect(404, server, "GET", "/ufmRest/resources/ports%00/x", NULL);
	expect(404, server, "GET", "/ufmRestV3", NULL);
}

void add_request_tests(TCase *tests)
{
	tcase_add_test(tests, the_description_has_exactly_the_routes);
	tcase_add_loop_test(tests, keys_show_only_whether_they_protect, 0, G_N_ELEMENTS(key_cases));
	tcase_add_test(tests, ports_are_listed_as_ufm_lists_them);
}
