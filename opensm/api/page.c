#include "api/page.h"

#include <string.h>

#include "api/request.h"
#include "console/common/json.h"
#include "console/page/frame.h"

#define COMMANDS_BASE "/page/"

static const char *const commands[] = { "topology", "losses", "doctor", "top", "jobs", NULL };

static bool is_root(const char *target)
{
	return *target == '/' && strcspn(target, "?") == 1;
}

bool page_has(const char *target)
{
	return is_root(target) || g_str_has_prefix(target, COMMANDS_BASE);
}

static void serve_command(struct http_request *request, const char *name)
{
	static const char *const keys[] = { "job", "hosts" };
	json_auto_t *command = json_pack("{ss}", "command", name);

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
		if (http_argument(request, keys[i]))
			json_object_set_new(command, keys[i],
					    json_foreign_text(http_argument(request, keys[i])));
	if (g_str_equal(name, "top"))
		json_object_set_new(
			command, "top",
			json_integer(json_object_size(command) > 1 ? 0 : PAGE_PORTS_RANKED));

	g_autofree char *line = json_dumps(command, JSON_COMPACT);

	http_reply_with_command(request, "application/x-ndjson", line, false);
}

static void refuse(struct http_request *request, enum api_status status, const char *message)
{
	http_reply(request, status, "application/json", api_error(message));
}

void page_serve(struct http_request *request)
{
	const char *tail = is_root(request->target) ? "" : request->target + strlen(COMMANDS_BASE);
	g_autofree char *name = g_strndup(tail, strcspn(tail, "?"));

	if (!g_str_equal(request->method, "GET") && !g_str_equal(request->method, "HEAD")) {
		refuse(request, API_WRONG_METHOD, "the page takes only GET");
		http_add_header(request, "Allow", "GET, HEAD");
	} else if (is_root(request->target)) {
		char *page = page_frame(NULL);

		http_reply(request, API_OK, "text/html; charset=utf-8",
			   g_bytes_new_take(page, strlen(page)));
	} else if (g_strv_contains(commands, name)) {
		serve_command(request, name);
	} else {
		refuse(request, API_NOT_FOUND, "the page is at /");
	}
	http_add_header(request, "Cache-Control", "no-store");
	http_add_header(request, "X-Content-Type-Options", "nosniff");
	http_add_header(request, "X-Frame-Options", "DENY");
}
