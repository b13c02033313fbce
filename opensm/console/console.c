/*
 * Opens the console socket, gives it to its group, and opens the HTTP ports. What one of them
 * needs (a folder, a group from a directory service, an address) may appear only after we start,
 * so whatever fails is tried again until it works.
 */
#include "console/console.h"

#include <grp.h>
#include <signal.h>

#include "console/listener.h"
#include "console/metrics_port.h"

enum { RETRY_MS = 2000, GROUP_ENTRY_BYTES = 4 << 20 };

static const struct event_type console_failed = { "console_failed", SEVERITY_ERROR };
static const struct event_type console_recovered = { "console_recovered", SEVERITY_INFO };

/* A directory service may take seconds over a name, so a worker asks it. */
struct group_lookup {
	struct console *console; /* NULL once nobody waits for the answer */
	char *name;
	gid_t id;
	bool found;
};

struct http_port {
	const struct http_service *service;
	void *arg;
	const struct config *config; /* whose settings it has */
	struct http *http;
	char *trouble; /* why it is not open, as last logged */
};

struct console {
	uv_loop_t *uv;
	struct console_scheduler *scheduler;
	struct listener *listener;
	GList *ports; /* of struct http_port */
	struct group_lookup *lookup;
	struct timer *retry;
	char *group; /* as configured */
	/* Why each is not open, as last logged; NULL if it is. */
	char *socket_trouble, *group_trouble;
};

/* Logs a failure once for each cause, and its end. `remedy` follows the cause. */
static void note_outcome(struct console *console, char **trouble, const char *subject,
			 const GError *error, const char *remedy)
{
	struct events *events = console->scheduler->sm->events;

	if (error)
		timer_start(console->retry, RETRY_MS);
	if (!g_strcmp0(*trouble, error ? error->message : NULL))
		return;
	g_free(*trouble);
	*trouble = error ? g_strdup(error->message) : NULL;
	if (error)
		emit(events, &console_failed, NULL, "%s does not work: %s; still trying, %s",
		     subject, error->message, remedy);
	else
		emit(events, &console_recovered, NULL, "%s works now", subject);
}

static void open_socket(struct console *console)
{
	g_autoptr(GError) error = NULL;

	console->listener = listener_open(console->uv, console->scheduler, &error);
	note_outcome(console, &console->socket_trouble, "the socket for ibsmctl", error,
		     "or set RUNTIME_DIRECTORY to a folder that ibsmd may write");
}

static void look_group_up(void *arg)
{
	struct group_lookup *lookup = arg;
	g_autofree char *buffer = g_malloc(GROUP_ENTRY_BYTES);
	struct group entry, *found = NULL;
	guint64 number = 0;

	getgrnam_r(lookup->name, &entry, buffer, GROUP_ENTRY_BYTES, &found);
	lookup->found =
		found || g_ascii_string_to_unsigned(lookup->name, 10, 0, INT32_MAX, &number, NULL);
	lookup->id = found ? found->gr_gid : number;
}

static void admit_group(void *arg)
{
	g_autofree struct group_lookup *lookup = arg;
	g_autofree char *name = lookup->name;
	g_autoptr(GError) error = NULL;
	struct console *console = lookup->console;

	if (!console)
		return;
	console->lookup = NULL;
	if (lookup->found)
		listener_admit(console->listener, lookup->id, name, &error);
	else
		g_set_error(&error, G_FILE_ERROR, G_FILE_ERROR_NOENT, "there is no group '%s'",
			    name);
	note_outcome(console, &console->group_trouble, "console_group", error,
		     "or change it and reload");
}

static void abandon_lookup(struct console *console)
{
	if (console->lookup)
		console->lookup->console = NULL;
	console->lookup = NULL;
}

static void open_to_group(struct console *console)
{
	if (!console->listener || !console->group || console->lookup)
		return;
	console->lookup = g_new(struct group_lookup, 1);
	*console->lookup = (struct group_lookup){ console, g_strdup(console->group) };
	loop_offload_brief(console->scheduler->sm->loop, look_group_up, admit_group,
			   console->lookup);
}

static void open_port(struct console *console, struct http_port *port)
{
	const char *address = port->service->settings(port->config).address;
	g_autoptr(GError) error = NULL;

	if (!address || port->http)
		return;

	g_autofree char *remedy = g_strdup_printf("or change %s and reload", port->service->option);

	port->http = http_open(console->uv, console->scheduler, port->service, port->arg, &error);
	g_prefix_error(&error, "%s: ", address);
	note_outcome(console, &port->trouble, port->service->name, error, remedy);
}

static void reconfigure_port(struct console *console, struct http_port *port)
{
	const struct config *config = config_ref(console->scheduler->sm->config);
	struct http_settings was = port->service->settings(port->config),
			     now = port->service->settings(config);

	if (g_strcmp0(was.address, now.address) || g_strcmp0(was.certificate, now.certificate) ||
	    g_strcmp0(was.key, now.key)) {
		g_clear_pointer(&port->http, http_close);
		g_clear_pointer(&port->trouble, g_free);
	}
	config_unref(port->config);
	port->config = config;
	open_port(console, port);
}

static void free_port(void *arg)
{
	g_autofree struct http_port *port = arg;

	g_clear_pointer(&port->http, http_close);
	if (port->service->free)
		port->service->free(port->arg);
	config_unref(port->config);
	g_free(port->trouble);
}

static void retry(void *arg)
{
	struct console *console = arg;
	bool had_socket = console->listener;

	if (!had_socket)
		open_socket(console);
	if (!had_socket || console->group_trouble)
		open_to_group(console);
	for (GList *at = console->ports; at; at = at->next)
		open_port(console, at->data);
}

static void reconfigured(void *arg)
{
	struct console *console = arg;
	const struct config *config = console->scheduler->sm->config;

	if (g_strcmp0(console->group, config->console_group)) {
		g_free(console->group);
		console->group = g_strdup(config->console_group);
		g_clear_pointer(&console->group_trouble, g_free);
		abandon_lookup(console);
		if (console->listener)
			listener_admit_nobody(console->listener);
		open_to_group(console);
	}
	for (GList *at = console->ports; at; at = at->next)
		reconfigure_port(console, at->data);
}

static const struct sm_observer observer = { .reconfigured = reconfigured };

struct console *console_open(uv_loop_t *uv, struct manager *manager,
			     const struct console_host *host)
{
	struct console *console = g_new0(struct console, 1);

	signal(SIGPIPE, SIG_IGN);
	console->uv = uv;
	console->scheduler = console_scheduler_new(manager, host);
	console->retry = timer_new(manager->sm.loop, retry, console);
	open_socket(console);
	reconfigured(console);
	console_add_service(console, &metrics_service, &manager->sm);
	sm_observe(&manager->sm, &observer, console);
	return console;
}

struct console_scheduler *console_scheduler(const struct console *console)
{
	return console->scheduler;
}

void console_add_service(struct console *console, const struct http_service *service, void *arg)
{
	struct http_port *port = g_new(struct http_port, 1);

	*port = (struct http_port){ service, arg, config_ref(console->scheduler->sm->config) };
	console->ports = g_list_append(console->ports, port);
	open_port(console, port);
}

void console_close(struct console *console)
{
	sm_unobserve(console->scheduler->sm, console);
	abandon_lookup(console);
	timer_free(console->retry);
	g_list_free_full(console->ports, free_port);
	g_clear_pointer(&console->listener, listener_close);
	console_scheduler_free(console->scheduler);
	g_free(console->group);
	g_free(console->socket_trouble);
	g_free(console->group_trouble);
	g_free(console);
}
