#include "daemon.h"

#include <errno.h>
#include <fcntl.h>
#include <glob.h>
#include <string.h>
#include <sys/time.h>
#include <unistd.h>

#include "console/common/fields.h"
#include "console_socket.h"

enum { BUFFER_BYTES = 256 * 1024, LINE_BYTES_MAX = 64 << 20 };

/* `status` is what watchers run, so it gives up on a frozen daemon soon. */
enum { STATUS_PATIENCE_S = 10, PATIENCE_S = 150 };

static const char last_line_start[] = "{\"ok\":";

static void list_sockets(const char *folder, bool and_below, glob_t *found)
{
	g_autofree char *beside = g_build_filename(folder, "*" CONSOLE_SOCKET_SUFFIX, NULL);
	g_autofree char *below = g_build_filename(folder, "*", CONSOLE_SOCKET, NULL);

	glob(beside, 0, NULL, found);
	if (and_below)
		glob(below, GLOB_APPEND, NULL, found);
}

/* The usual name first; otherwise the only socket in the folder or in one of its own. */
static char *find_in(const char *folder, GError **error)
{
	g_autofree char *usual = g_build_filename(folder, CONSOLE_SOCKET, NULL);
	glob_t found = { 0 };
	char *path = NULL;

	if (!access(usual, F_OK) || errno == EACCES)
		return g_steal_pointer(&usual);
	list_sockets(folder, true, &found);
	if (found.gl_pathc > 1) {
		g_autofree char *list = g_strjoinv(", ", found.gl_pathv);

		g_set_error(error, CLI_ERROR, EXIT_USAGE,
			    "several managers run on this host; choose one with -S: %s", list);
	} else {
		path = g_strdup(found.gl_pathc ? found.gl_pathv[0] : usual);
	}
	globfree(&found);
	return path;
}

static char *runtime_folder(void)
{
	const char *runtime = g_getenv("RUNTIME_DIRECTORY");

	return runtime && *runtime ? g_strndup(runtime, strcspn(runtime, ":")) :
				     g_strdup(CONSOLE_FOLDER);
}

static char *find_socket(const struct cli *cli, GError **error)
{
	g_autofree char *folder = runtime_folder();

	if (!cli->socket)
		return find_in(folder, error);
	if (g_file_test(cli->socket, G_FILE_TEST_IS_DIR))
		return find_in(cli->socket, error);

	/* A bare word may be an instance of the unit template. */
	g_autofree char *instance = g_build_filename(folder, cli->socket, NULL);

	if (!strchr(cli->socket, '/') && g_file_test(instance, G_FILE_TEST_IS_DIR))
		return find_in(instance, error);
	return g_strdup(cli->socket);
}

GPtrArray *daemon_neighbours(const struct cli *cli)
{
	g_autofree char *own = find_socket(cli, NULL), *runtime = runtime_folder();
	g_autofree char *folder = g_path_get_dirname(own ?: ""),
			*above = g_path_get_dirname(folder);
	bool usual = g_str_equal(folder, runtime) || g_str_equal(above, runtime);
	GPtrArray *paths = g_ptr_array_new_with_free_func(g_free);
	glob_t found = { 0 };

	list_sockets(usual ? runtime : folder, usual, &found);
	for (size_t i = 0; own && i < found.gl_pathc; i++)
		if (!g_str_equal(found.gl_pathv[i], own))
			g_ptr_array_add(paths, g_strdup(found.gl_pathv[i]));
	globfree(&found);
	return paths;
}

static int connect_to(const char *path, unsigned patience_s, GError **error)
{
	g_autofree char *folder = g_path_get_dirname(path), *name = g_path_get_basename(path);
	int folder_fd = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	int fd = folder_fd < 0 ? -1 : socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = console_address(folder, folder_fd, name);
	struct timeval limit = { .tv_sec = patience_s };
	bool good = fd >= 0 && !setsockopt(fd, SOL_SOCKET, SO_RCVTIMEO, &limit, sizeof(limit)) &&
		    !setsockopt(fd, SOL_SOCKET, SO_SNDTIMEO, &limit, sizeof(limit)) &&
		    !connect(fd, (struct sockaddr *)&address, sizeof(address));

	if (!good && errno == EACCES)
		g_set_error(
			error, CLI_ERROR, EXIT_DENIED,
			"you may not use %s: be root, or join the group that console_group names",
			path);
	else if (!good)
		g_set_error(error, CLI_ERROR, EXIT_NO_DAEMON,
			    "no ibsmd answers at %s (%s); start it, or name its socket with -S",
			    path, g_strerror(errno));
	if (folder_fd >= 0)
		close(folder_fd);
	if (!good && fd >= 0)
		close(fd);
	return good ? fd : -1;
}

static json_t *read_last_line(const char *line, GError **error)
{
	json_auto_t *reply = json_loads(line, 0, NULL);
	json_t *result = json_incref(json_object_get(reply, "result"));
	const char *fault = text_at(reply, "error");
	enum exit_code code = EXIT_REFUSED;

	if (g_str_equal(fault, "usage") || g_str_equal(fault, "not-found"))
		code = EXIT_USAGE;
	else if (g_str_equal(fault, "denied"))
		code = EXIT_DENIED;
	if (!result)
		g_set_error_literal(error, CLI_ERROR, code,
				    reply ? text_at(reply, "message") : "the reply is not JSON");
	return result;
}

static bool receive_more(int fd, GString *in, GError **error)
{
	size_t held = in->len;

	/* Whoever follows a stream must see each line before the wait for the next. */
	fflush(stdout);
	g_string_set_size(in, held + BUFFER_BYTES);

	ssize_t count;

	do
		count = cli_interrupted ? 0 : recv(fd, in->str + held, BUFFER_BYTES, 0);
	while (count < 0 && errno == EINTR);
	if (count > 0 && held < LINE_BYTES_MAX) {
		g_string_truncate(in, held + count);
		return true;
	}
	g_set_error_literal(
		error, CLI_ERROR, EXIT_NO_DAEMON,
		cli_interrupted ?
			"interrupted" :
		count < 0 && errno == EAGAIN ?
			"ibsmd does not answer: it may be stopped or stuck" :
			"ibsmd closed the connection: it has ended, or has too many clients");
	return false;
}

static json_t *read_reply(int fd, line_fn *take_row, void *arg, GError **error)
{
	g_autoptr(GString) in = g_string_new(NULL);

	while (receive_more(fd, in, error)) {
		char *line = in->str, *end;

		for (; (end = memchr(line, '\n', in->str + in->len - line)); line = end + 1) {
			*end = 0;
			if (!strncmp(line, last_line_start, strlen(last_line_start)))
				return read_last_line(line, error);
			if (take_row)
				take_row(arg, line, end - line);
		}
		g_string_erase(in, 0, line - in->str);
	}
	return NULL;
}

json_t *daemon_call(const struct cli *cli, const json_t *request, line_fn *take_row, void *arg,
		    GError **error)
{
	unsigned patience_s = flag_at(request, "follow") ? 0 :
			      g_str_equal(text_at(request, "command"), "status") ?
							   STATUS_PATIENCE_S :
							   PATIENCE_S;
	g_autofree char *path = find_socket(cli, error);
	g_autofree char *text = json_dumps(request, JSON_COMPACT);
	g_autofree char *line = g_strconcat(text, "\n", NULL);
	int fd = path ? connect_to(path, patience_s, error) : -1;

	if (fd < 0)
		return NULL;

	/* If this fails, so does the reading, with the better message. */
	send(fd, line, strlen(line), MSG_NOSIGNAL);

	json_t *result = read_reply(fd, take_row, arg, error);

	close(fd);
	return result;
}

static void gather(void *rows, char *line, size_t length)
{
	json_t *row = json_object();
	struct fields fields;

	fields_split(&fields, line);
	for (unsigned i = 0; i < fields.count; i++) {
		const char *text = fields.at[i].value;

		json_object_set_new_nocheck(
			row, fields.at[i].key,
			fields.at[i].is_text   ? json_string(text) :
			g_ascii_isdigit(*text) ? json_integer(g_ascii_strtoll(text, NULL, 10)) :
						 json_boolean(*text == 't'));
	}
	json_array_append_new(rows, row);
}

json_t *daemon_ask(const struct cli *cli, const json_t *request, GError **error)
{
	json_auto_t *rows = json_array();
	json_t *result = daemon_call(cli, request, gather, rows, error);

	if (result)
		json_object_set(result, "rows", rows);
	return result;
}

const char *text_of_row(char *line)
{
	struct fields row;

	fields_split(&row, line);
	return field(&row, "text") ?: "";
}
