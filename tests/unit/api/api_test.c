#include "api_test.h"

#include <glib/gstdio.h>

#include "ha/ha.h"

enum { PATIENCE_MS = 60000 };

struct sim *sim;

static GPtrArray *servers, *replies, *files, *texts;
static char *folder;
static unsigned log_level = SEVERITY_INFO;

const char *write_file(const char *name, const char *text)
{
	char *path = g_build_filename(folder, name, NULL);

	ck_assert(g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600,
					   NULL));
	g_ptr_array_add(files, path);
	return path;
}

const char *format(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_ptr_array_add(texts, g_strdup_vprintf(format, arguments));
	va_end(arguments);
	return texts->pdata[texts->len - 1];
}

const char *api_yaml(const char *token, const char *users, const char *rest)
{
	return format("api_listen: 8080\napi_token_file: %s\napi_users_file: %s\n%s",
		      write_file("token", token), write_file("users", users), rest);
}

const char *keys_of(unsigned host)
{
	const uint8_t *table = sim_block(sim_host(sim, host), ATTR_PKEY_TABLE, 0);
	const char *keys = "";

	for (size_t at = 0; at < SMP_DATA_SIZE; at += sizeof(uint16_t)) {
		unsigned key = table[at] << 8 | table[at + 1];

		if (key & PKEY_BASE || !at)
			keys = format("%s%s%04x", keys, at ? " " : "", key);
	}
	return keys;
}

struct server *start_server(unsigned host, const char *yaml)
{
	struct server *server = g_new(struct server, 1);

	sim = sim ?: sim_from_shape("ft2:2,2,3", 1);
	server->manager = sim_start_with_state(sim_host(sim, host), yaml);
	sim_assert_settles(sim);

	struct manager *manager = server->manager->manager;

	ck_assert(sim_wait(sim, PATIENCE_MS,
			   manager->sm.serving || ha_self(manager->ha).replica == REPLICA_IN_STEP));
	server->scheduler =
		console_scheduler_new(manager, &(struct console_host){ "test0", &log_level });
	server->dispatcher = dispatcher_new(server->scheduler);
	g_ptr_array_add(servers, server);
	return server;
}

static void close_server(struct server *server)
{
	g_clear_pointer(&server->dispatcher, dispatcher_free);
	g_clear_pointer(&server->scheduler, console_scheduler_free);
}

void kill_server(struct server *server)
{
	close_server(server);
	sim_kill(server->manager);
}

static void take_reply(void *arg, enum api_status status, GBytes *json)
{
	struct reply *reply = arg;

	reply->status = status;
	reply->json = json_loadb(g_bytes_get_data(json, NULL), g_bytes_get_size(json),
				 JSON_DECODE_ANY | JSON_REJECT_DUPLICATES, NULL);
	ck_assert(reply->json);
	g_bytes_unref(json);
	g_clear_pointer(&reply->dispatch, dispatch_free);
}

struct reply *begin_request(struct server *server, const char *method, const char *target,
			    const char *body)
{
	struct reply *reply = g_new0(struct reply, 1);

	reply->body = g_strdelimit(g_strdup(body ?: ""), "'", '"');
	reply->dispatch = dispatch_new(server->dispatcher,
				       &(struct api_request){ "", "192.0.2.1", method, target,
							      reply->body, strlen(reply->body) },
				       take_reply, reply);
	g_ptr_array_add(replies, reply);
	return reply;
}

struct reply *await_reply(struct reply *reply)
{
	ck_assert(sim_wait(sim, PATIENCE_MS, reply->status));
	return reply;
}

json_t *expect(unsigned status, struct server *server, const char *method, const char *target,
	       const char *body)
{
	const struct reply *reply = await_reply(begin_request(server, method, target, body));

	ck_assert_msg(reply->status == status, "%s %s %.200s: %u %s", method, target, body ?: "",
		      reply->status, text_in(reply->json, "error"));
	return reply->json;
}

static void free_server(void *server)
{
	close_server(server);
	g_free(server);
}

static void free_reply(void *arg)
{
	g_autofree struct reply *reply = arg;

	g_clear_pointer(&reply->dispatch, dispatch_free);
	json_decref(reply->json);
	g_free(reply->body);
}

static void remove_file(void *path)
{
	g_remove(path);
	g_free(path);
}

static void set_up(void)
{
	servers = g_ptr_array_new_with_free_func(free_server);
	replies = g_ptr_array_new_with_free_func(free_reply);
	files = g_ptr_array_new_with_free_func(remove_file);
	texts = g_ptr_array_new_with_free_func(g_free);
	folder = g_dir_make_tmp("ibsmd-api-XXXXXX", NULL);
}

static void tear_down(void)
{
	g_ptr_array_unref(replies);
	g_ptr_array_unref(servers);
	g_clear_pointer(&sim, sim_free);
	g_ptr_array_unref(files);
	g_ptr_array_unref(texts);
	remove_file(folder);
}

void add_tests(TCase *tests)
{
	tcase_add_checked_fixture(tests, set_up, tear_down);
	add_login_tests(tests);
	add_neutron_tests(tests);
	add_pkey_tests(tests);
	add_relay_tests(tests);
	add_request_tests(tests);
}
