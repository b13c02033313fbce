#include "console/metrics_port.h"

#include <microhttpd.h>
#include <string.h>

#define TEXT_FORMAT "text/plain; version=0.0.4; charset=utf-8"

static void refuse(struct http_request *request, unsigned status)
{
	static const char hint[] = "ibsmd answers only GET /metrics\n";

	http_reply(request, status, TEXT_FORMAT, g_bytes_new_static(hint, strlen(hint)));
}

static void begin(void *arg, struct http_request *request)
{
	if (!g_str_equal(request->target, "/metrics") &&
	    !g_str_has_prefix(request->target, "/metrics?"))
		refuse(request, MHD_HTTP_NOT_FOUND);
	else if (!g_str_equal(request->method, "GET") && !g_str_equal(request->method, "HEAD"))
		refuse(request, MHD_HTTP_METHOD_NOT_ALLOWED);
	else
		http_admit(request);
}

static void serve(void *arg, struct http_request *request)
{
	http_reply_with_text_of(request, TEXT_FORMAT,
				http_has_argument(request, "brief") ?
					"{\"command\":\"metrics\",\"brief\":true}" :
					"{\"command\":\"metrics\"}");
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
