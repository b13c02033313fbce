#include "console/metrics_port.h"

#include <microhttpd.h>
#include <string.h>

#include "console/commands.h"
#include "console/health.h"

#define TEXT_FORMAT "text/plain; version=0.0.4; charset=utf-8"

static void say(struct http_request *request, unsigned status, const char *text)
{
	char *line = g_strconcat(text, "\n", NULL);

	http_reply(request, status, TEXT_FORMAT, g_bytes_new_take(line, strlen(line)));
}

static bool is_for(const struct http_request *request, const char *path)
{
	return g_str_has_prefix(request->target, path) &&
	       strcspn(request->target, "?") == strlen(path);
}

/* Faults of the fabric do not count: restarting the manager would mend none of them. */
static void tell_health(const struct sm *sm, struct http_request *request)
{
	bool well = sm_is_watching(sm) || sm->state == SM_STANDBY;

	if (own_link_is_down(sm))
		say(request, MHD_HTTP_SERVICE_UNAVAILABLE, "no link");
	else
		say(request, well ? MHD_HTTP_OK : MHD_HTTP_SERVICE_UNAVAILABLE, own_state_name(sm));
}

static void begin(void *sm, struct http_request *request)
{
	static const char hint[] = "ibsmd answers only GET /metrics and GET /healthz";
	const char *traffic = http_argument(request, "traffic");

	if (!is_for(request, "/metrics") && !is_for(request, "/healthz"))
		say(request, MHD_HTTP_NOT_FOUND, hint);
	else if (!g_str_equal(request->method, "GET") && !g_str_equal(request->method, "HEAD"))
		say(request, MHD_HTTP_METHOD_NOT_ALLOWED, hint);
	else if (is_for(request, "/healthz"))
		tell_health(sm, request);
	else if (traffic && !g_strv_contains(traffic_details, traffic))
		say(request, MHD_HTTP_BAD_REQUEST, TRAFFIC_HINT);
	else
		http_admit(request);
}

static void serve(void *sm, struct http_request *request)
{
	g_autofree char *command = g_strdup_printf("{\"command\":\"metrics\",\"traffic\":\"%s\"}",
						   http_argument(request, "brief")   ? "none" :
						   http_argument(request, "traffic") ?:
										       "ports");

	http_reply_with_command(request, TEXT_FORMAT, command, true);
}

static struct http_settings settings(const struct config *config)
{
	return (struct http_settings){ config->metrics_listen };
}

const struct http_service metrics_service = {
	.name = "the metrics port",
	.option = "metrics_listen",
	.settings = settings,
	.connections_max = 32,
	.idle_limit_s = 15,
	.body_bytes_max = 4096,
	.begin = begin,
	.serve = serve,
};
