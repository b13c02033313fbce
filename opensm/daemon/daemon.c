/* Puts the port, the manager, the console and the log together, and answers signals. */
#include "daemon/daemon.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "api/server.h"
#include "console/console.h"
#include "daemon/heartbeat.h"
#include "daemon/log.h"
#include "daemon/port_keeper.h"
#include "daemon/process.h"
#include "daemon/webhook.h"
#include "host.h"
#include "sweep/sweeper.h"

enum { EXIT_LIMIT_S = 10, REPLY_MS = 50 };

static const int handled_signals[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR1 };

struct daemon {
	const struct config *config; /* that the log follows */
	bool detached;
	struct loop *loop;
	struct events *events;
	struct log *log;
	struct webhook *webhook;
	struct port_keeper *keeper;
	struct manager *manager; /* NULL, as is the console, while there is no port */
	struct console *console;
	struct timer *once, *restart;
	uv_signal_t signals[G_N_ELEMENTS(handled_signals)];
	bool stopping;
	bool reload_due; /* it was asked for while there was no manager */
};

static const struct event_type start_failed = { "start_failed", SEVERITY_ERROR };

static const char *log_destination(const struct daemon *daemon)
{
	return daemon->config->log_file ?: daemon->detached ? "syslog" : NULL;
}

static void leave_loop(void *arg)
{
	struct daemon *daemon = arg;

	loop_stop(daemon->loop);
}

/* Asked a second time, it no longer waits for a standby to take over. */
static void stop(struct daemon *daemon)
{
	bool waits = daemon->manager && !daemon->stopping;

	if (!daemon->stopping)
		sd_notify(false, "STOPPING=1");
	daemon->stopping = true;
	if (waits)
		manager_stop(daemon->manager, leave_loop, daemon);
	else
		leave_loop(daemon);
}

static void on_signal(uv_signal_t *handle, int number)
{
	struct daemon *daemon = handle->data;

	if (number == SIGUSR1)
		log_reopen(daemon->log, log_destination(daemon));
	else if (number != SIGHUP)
		stop(daemon);
	else if (!daemon->manager)
		daemon->reload_due = true;
	else if (!daemon->stopping)
		manager_reload(daemon->manager, "SIGHUP", NULL); /* it reports the outcome itself */
}

static void stop_if_up(void *arg)
{
	struct daemon *daemon = arg;

	if (!daemon->stopping && sweeper_status(daemon->manager->sweeper)->up)
		stop(daemon);
}

static void on_settled(void *arg)
{
	struct daemon *daemon = arg;

	if (daemon->config->once)
		timer_start(daemon->once, 0); /* not from inside the sweep */
}

/* A level set on the console holds until the files name another. */
static void on_reconfigured(void *arg)
{
	struct daemon *daemon = arg;
	const struct config *before = daemon->config;

	daemon->config = config_ref(daemon->manager->sm.config);
	if (daemon->config->log_level != before->log_level)
		*log_level(daemon->log) = daemon->config->log_level;
	webhook_configure(daemon->webhook, daemon->config);
	config_unref(before);
}

static const struct sm_observer observer = { .settled = on_settled,
					     .reconfigured = on_reconfigured };

/* Standard error is about to lead nowhere, so syslog stands in if the log file cannot be opened. */
static void detach(struct daemon *daemon, int parent)
{
	log_reopen(daemon->log, "syslog");
	log_reopen(daemon->log, log_destination(daemon));
	process_detach(parent);
}

/* The command that asks for it is answered first. serve() does the rest. */
static void restart_soon(void *arg)
{
	struct daemon *daemon = arg;

	timer_start(daemon->restart, REPLY_MS);
}

static bool start_manager(struct daemon *daemon, GError **error)
{
	struct transport *port = port_keeper_port(daemon->keeper);

	if (!port)
		return true;
	daemon->manager = manager_new(daemon->loop, port, daemon->events, daemon->config, error);
	if (!daemon->manager)
		return false;

	const struct console_host host = { .port_name = umad_transport_name(port),
					   .log_level = log_level(daemon->log),
					   .restart = restart_soon,
					   .arg = daemon };

	daemon->console = console_open(loop_uv(daemon->loop), daemon->manager, &host);
	api_serve(daemon->console);
	sm_observe(&daemon->manager->sm, &observer, daemon);
	if (daemon->reload_due)
		manager_reload(daemon->manager, "SIGHUP", NULL);
	daemon->reload_due = false;
	return true;
}

static void end_manager(struct daemon *daemon)
{
	if (!daemon->manager)
		return;
	sm_unobserve(&daemon->manager->sm, daemon);
	timer_stop(daemon->once);
	g_clear_pointer(&daemon->console, console_close);
	g_clear_pointer(&daemon->manager, manager_free);
}

static void handle_signals(struct daemon *daemon)
{
	for (size_t i = 0; i < G_N_ELEMENTS(handled_signals); i++) {
		uv_signal_init(loop_uv(daemon->loop), &daemon->signals[i]);
		daemon->signals[i].data = daemon;
		uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
	}
}

static void ignore_signals(struct daemon *daemon)
{
	for (size_t i = 0; i < G_N_ELEMENTS(handled_signals); i++) {
		uv_close((uv_handle_t *)&daemon->signals[i], NULL);
		signal(handled_signals[i], SIG_IGN);
	}
}

/* A manager, its store and its console belong to one port, so each port gets new ones. */
static bool serve(struct daemon *daemon, int parent, GError **error)
{
	struct heartbeat *heartbeat =
		heartbeat_start(daemon->loop, daemon->events, daemon->log, &daemon->manager);
	bool started = true;

	handle_signals(daemon);
	/* Ready does not mean that the subnet is up: a port without a link may wait for days. */
	sd_notify(false, "READY=1");
	if (daemon->detached)
		detach(daemon, parent);
	while (started) {
		loop_run(daemon->loop);
		if (daemon->stopping)
			break;
		end_manager(daemon);
		started = start_manager(daemon, error);
	}
	heartbeat_stop(heartbeat);
	ignore_signals(daemon); /* let the state be saved */
	if (started)
		port_keeper_release(daemon->keeper);
	return started;
}

static bool run(struct daemon *daemon, const struct config *config, int parent, GError **error)
{
	int pid_fd = config->pid_file ? pid_file_write(config->pid_file, error) : -1;

	if (config->pid_file && pid_fd < 0)
		return false;
	daemon->once = timer_new(daemon->loop, stop_if_up, daemon);
	daemon->restart = timer_new(daemon->loop, leave_loop, daemon);

	bool ran = start_manager(daemon, error) && serve(daemon, parent, error);

	end_manager(daemon);
	timer_free(daemon->once);
	timer_free(daemon->restart);
	if (config->pid_file)
		pid_file_remove(config->pid_file, pid_fd);
	return ran;
}

static void report_failed_start(struct daemon *daemon, const GError *error)
{
	const char *destination = log_destination(daemon);

	fprintf(stderr, "ibsmd: %s\n", error->message);
	if (destination && !g_str_has_prefix(destination, "std"))
		emit(daemon->events, &start_failed, NULL, "%s", error->message);
}

/* Closing a port waits for its device, which may be wedged. By then nothing is left to save. */
static void limit_exit(void)
{
	signal(SIGTERM, SIG_DFL);
	signal(SIGINT, SIG_DFL);
	alarm(EXIT_LIMIT_S);
}

int daemon_run(const struct config *config, int parent)
{
	struct daemon daemon = { .config = config_ref(config), .detached = parent >= 0 };
	g_autoptr(GError) error = NULL;

	daemon.loop = loop_new();
	daemon.log = log_open(log_destination(&daemon), config->log_level, config->log_format);
	daemon.webhook = webhook_new(daemon.log, config);
	daemon.events = events_new(daemon.loop);
	events_listen(daemon.events, log_event, daemon.log);
	events_listen(daemon.events, webhook_event, daemon.webhook);

	daemon.keeper =
		port_keeper_new(daemon.loop, daemon.events, config, leave_loop, &daemon, &error);
	if (!daemon.keeper || !run(&daemon, config, parent, &error))
		report_failed_start(&daemon, error);

	events_free(daemon.events);
	webhook_free(daemon.webhook);
	log_close(daemon.log);
	limit_exit();
	g_clear_pointer(&daemon.keeper, port_keeper_free);
	loop_free(daemon.loop);
	config_unref(daemon.config);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
