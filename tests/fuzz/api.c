/*
 * Requests to the API of a manager on the modelled fabric. An input is requests with a NUL between
 * them. Each is a byte that picks the route, a line with the path's parameters and the query, and
 * the body. Every reply must be JSON, and 400 must leave the partitions as they were.
 *
 * The whole input is also tried as an Authorization header, and as the files of credentials.
 */
#include "api/login.h"
#include "api/routes.h"
#include "fuzz/config_fuzz.h"
#include "sim/sim.h"

enum { PATIENCE_MS = 60000, INPUTS_PER_FABRIC = 500 };

static struct sim *sim;
static struct console_scheduler *scheduler;

struct reply {
	unsigned status;
	GBytes *json;
};

static void take_reply(void *arg, enum api_status status, GBytes *json)
{
	*(struct reply *)arg = (struct reply){ status, json };
}

static struct reply ask(const char *method, const char *target, const char *body)
{
	struct api_request request = { "", "::1", method, target, body, strlen(body) };
	struct reply reply = { 0 };
	struct exchange *exchange = exchange_new(scheduler, &request, take_reply, &reply);
	bool answered = sim_wait(sim, PATIENCE_MS, reply.status);

	g_assert(answered);
	exchange_free(exchange);

	json_auto_t *json = json_loadb(g_bytes_get_data(reply.json, NULL),
				       g_bytes_get_size(reply.json), JSON_DECODE_ANY, NULL);

	g_assert(json && (reply.status < API_BAD_REQUEST || json_object_get(json, "error")));
	return reply;
}

static GBytes *list_partitions(void)
{
	return ask("GET", "/ufmRest/resources/pkeys?guids_data=true&qos_conf=true", "").json;
}

static void try_request(const char *text)
{
	size_t count = 1, line = strcspn(text + 1, "\n");

	while (api_routes[count].method)
		count++;

	const struct route *route = &api_routes[(uint8_t)*text % count];
	g_autofree char *target = g_strdup_printf("%.*s%.*s", (int)strcspn(route->path, "{"),
						  route->path, (int)line, text + 1);
	g_autoptr(GBytes) before = list_partitions();
	struct reply reply = ask(route->method, target, text + 1 + line + !!text[1 + line]);
	g_autoptr(GBytes) after = list_partitions();

	g_assert(reply.status != API_BAD_REQUEST || g_bytes_equal(before, after));
	g_bytes_unref(reply.json);
}

static void refused(void *done, enum api_status status, const char *user)
{
	g_assert(status == API_UNAUTHORIZED && !user);
	*(bool *)done = true;
}

static void try_login(const char *header)
{
	struct logins *logins = logins_new(scheduler->sm);
	bool done = false;

	login_check(logins, "::1", header, TAKES_TOKEN | TAKES_PASSWORD, refused, &done);
	done = sim_wait(sim, PATIENCE_MS, done);
	g_assert(done);
	logins_free(logins);
}

/* Partitions pile up, so the fabric is made anew now and then. */
static void renew_fabric(void)
{
	static unsigned inputs, log_level;

	if (inputs++ % INPUTS_PER_FABRIC)
		return;
	g_clear_pointer(&scheduler, console_scheduler_free);
	g_clear_pointer(&sim, sim_free);
	sim = sim_from_shape("ft2:2,1,2", 1);

	struct sim_manager *master = sim_start(sim_host(sim, 0), "");
	const char *flaw = sim_settle(sim, PATIENCE_MS);

	g_assert_null(flaw);
	scheduler = console_scheduler_new(master->manager,
					  &(struct console_host){ "fuzz0", &log_level });
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GString) text = g_string_new_len((const char *)data, (gssize)size);

	renew_fabric();
	for (const char *at = text->str; at < text->str + size && *at; at += strlen(at) + 1)
		try_request(at);
	try_login(text->str);
	fuzz_parser(parse_api_token, data, size);
	fuzz_parser(parse_api_users, data, size);
	return 0;
}
