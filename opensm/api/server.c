#include "api/server.h"

#include "api/dispatch.h"
#include "api/login.h"
#include "api/page.h"
#include "api/routes.h"

#define JSON_TYPE "application/json"

struct server {
	const struct sm *sm;
	struct logins *logins;
	struct dispatcher *dispatcher;
};

/* A request's state, from its login on. */
struct visit {
	char *user;
	struct dispatch *dispatch;
};

static void reply(void *request, enum api_status status, GBytes *json)
{
	http_reply(request, status, JSON_TYPE, json);
	if (status == API_UNAUTHORIZED)
		http_add_header(request, "WWW-Authenticate", "Basic realm=\"ibsmd\"");
	else if (status == API_TOO_MANY_FAILURES || status == API_UNAVAILABLE)
		http_add_header(request, "Retry-After", "1");
}

static void admit(struct http_request *request, const char *user)
{
	struct visit *visit = request->state = g_new0(struct visit, 1);

	visit->user = g_strdup(user);
	http_admit(request);
}

static void logged_in(void *arg, enum api_status status, const char *user)
{
	struct http_request *request = arg;

	if (status == API_OK)
		admit(request, user);
	else if (status == API_TOO_MANY_FAILURES)
		reply(request, status, api_error("too many failed logins from this address"));
	else
		reply(request, status,
		      api_error(
			      "wrong or missing credentials: /ufmRest takes a user and password, /ufmRestV3 the header 'Authorization: Basic TOKEN', and /ibsmd either"));
}

static void begin(void *arg, struct http_request *request)
{
	struct server *server = arg;

	/* A browser that has been given a password would send it for any site's page. */
	if (http_header(request, "Origin") && !g_str_equal(request->method, "GET"))
		reply(request, API_FORBIDDEN, api_error("a web page may change nothing"));
	else
		login_check(server->logins, request->address, http_header(request, "Authorization"),
			    route_credentials(request->target), logged_in, request);
}

static bool refuse_method(struct http_request *request)
{
	if (route_find(request->method, request->target, NULL))
		return false;

	g_autofree char *methods = route_methods(request->target);
	g_autofree char *message = g_strconcat("this path takes only ", methods, NULL);

	if (!*methods)
		return false;
	reply(request, API_WRONG_METHOD, api_error(message));
	http_add_header(request, "Allow", methods);
	return true;
}

static void serve(void *arg, struct http_request *request)
{
	struct server *server = arg;
	struct visit *visit = request->state;
	struct api_request whole = { visit->user,     request->address,	  request->method,
				     request->target, request->body->str, request->body->len };

	if (page_has(request->target))
		page_serve(request);
	else if (login_is_viewer(server->sm->config, visit->user))
		reply(request, API_FORBIDDEN, api_error("a viewer may only see the page, at /"));
	else if (!refuse_method(request))
		visit->dispatch = dispatch_new(server->dispatcher, &whole, reply, request);
}

static void refuse_body(void *arg, struct http_request *request)
{
	g_autofree char *message =
		g_strdup_printf("a body may have at most %d MiB", API_BODY_BYTES_MAX >> 20);

	reply(request, API_TOO_LARGE, api_error(message));
}

static void end(void *arg, struct http_request *request)
{
	struct server *server = arg;
	g_autofree struct visit *visit = request->state;

	if (!visit) {
		login_cancel(server->logins, request);
		return;
	}
	g_clear_pointer(&visit->dispatch, dispatch_free);
	g_free(visit->user);
}

static void free_server(void *arg)
{
	g_autofree struct server *server = arg;

	dispatcher_free(server->dispatcher);
	logins_free(server->logins);
}

static struct http_settings settings(const struct config *config)
{
	return (struct http_settings){ config->api.listen, config->api.certificate,
				       config->api.key };
}

static const struct http_service service = {
	.name = "the API",
	.option = "api_listen",
	.settings = settings,
	.connections_max = 128,
	/* Go's and Rust's clients close an idle connection after 90 s, so they do it first. */
	.idle_limit_s = 120,
	.body_bytes_max = API_BODY_BYTES_MAX,
	.begin = begin,
	.serve = serve,
	.refuse_body = refuse_body,
	.end = end,
	.free = free_server,
};

void api_serve(struct console *console)
{
	struct console_scheduler *scheduler = console_scheduler(console);
	struct server *server = g_new(struct server, 1);

	*server = (struct server){ scheduler->sm, logins_new(scheduler->sm),
				   dispatcher_new(scheduler) };
	console_add_service(console, &service, server);
}
