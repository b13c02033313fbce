/* Puts the port, the manager, the console and the log together, and answers signals. */
#include "daemon/daemon.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <systemd/sd-daemon.h>
#include <unistd.h>

#include "console/console.h"
#include "daemon/heartbeat.h"
#include "daemon/log.h"
#include "daemon/process.h"
#include "host.h"
#include "sweep/sweep.h"

enum { EXIT_LIMIT_S = 10 };

static const int handled_signals[] = { SIGTERM, SIGINT, SIGHUP, SIGUSR1 };

struct daemon {
	const struct config *config; /* that the log follows */
	bool detached;
	struct loop *loop;
	struct events *events;
	struct log *log;
	struct transport *transport;
	struct manager *manager;
	struct timer *once;
	uv_signal_t signals[G_N_ELEMENTS(handled_signals)];
	bool stopping;
	int exit_status;
};

static const struct event_type start_failed = { "start_failed", SEVERITY_ERROR };
static const struct event_type device_failed = { "device_failed", SEVERITY_ERROR };

static const char *log_destination(const struct daemon *daemon)
{
	return daemon->config->log_file ?: daemon->detached ? "syslog" : NULL;
}

static void stopped(void *arg)
{
	struct daemon *daemon = arg;

	loop_stop(daemon->loop);
}

/* Asked a second time, it no longer waits for a standby to take over. */
static void stop(struct daemon *daemon)
{
	if (daemon->stopping) {
		stopped(daemon);
		return;
	}
	daemon->stopping = true;
	sd_notify(false, "STOPPING=1");
	manager_stop(daemon->manager, stopped, daemon);
}

static void on_signal(uv_signal_t *handle, int number)
{
	struct daemon *daemon = handle->data;

	if (number == SIGUSR1)
		log_reopen(daemon->log, log_destination(daemon));
	else if (number != SIGHUP)
		stop(daemon);
	else if (!daemon->stopping)
		manager_reload(daemon->manager, NULL); /* it reports the outcome itself */
}

static void on_device_failure(void *arg, int error)
{
	struct daemon *daemon = arg;

	emit(daemon->events, &device_failed, NULL, "%s failed: %s; was its driver unloaded?",
	     umad_transport_name(daemon->transport), g_strerror(abs(error)));
	daemon->exit_status = EXIT_FAILURE;
	loop_stop(daemon->loop);
}

static void stop_if_up(void *arg)
{
	struct daemon *daemon = arg;

	if (!daemon->stopping && sweep_status(daemon->manager->sweep)->up)
		stop(daemon);
}

static void on_settled(void *arg)
{
	struct daemon *daemon = arg;

	if (daemon->config->once)
		timer_start(daemon->once, 0); /* not from inside the round */
}

/* A level set on the console holds until the files name another. */
static void on_reconfigured(void *arg)
{
	struct daemon *daemon = arg;
	const struct config *before = daemon->config;

	daemon->config = config_ref(daemon->manager->sm.config);
	if (daemon->config->log_level != before->log_level)
		*log_level(daemon->log) = daemon->config->log_level;
	config_unref(before);
}

static const struct sm_hooks hooks = { .settled = on_settled, .reconfigured = on_reconfigured };

/* Standard error is about to lead nowhere, so syslog stands in if the log file cannot be opened. */
static void detach(struct daemon *daemon, int parent)
{
	log_reopen(daemon->log, "syslog");
	log_reopen(daemon->log, log_destination(daemon));
	process_detach(parent);
}

static void serve(struct daemon *daemon, int parent)
{
	uv_loop_t *uv = loop_uv(daemon->loop);
	const struct console_host host = { .port_name = umad_transport_name(daemon->transport),
					   .log_level = log_level(daemon->log) };
	struct console *console = console_open(uv, daemon->manager, &host);
	struct heartbeat *heartbeat = heartbeat_start(daemon->manager, daemon->log);

	daemon->once = timer_new(daemon->loop, stop_if_up, daemon);
	sm_listen(&daemon->manager->sm, &hooks, daemon);
	umad_transport_on_failure(daemon->transport, on_device_failure, daemon);
	for (size_t i = 0; i < G_N_ELEMENTS(handled_signals); i++) {
		uv_signal_init(uv, &daemon->signals[i]);
		daemon->signals[i].data = daemon;
		uv_signal_start(&daemon->signals[i], on_signal, handled_signals[i]);
	}

	/* Ready does not mean that the subnet is up: a port without a link may wait for days. */
	sd_notify(false, "READY=1");
	if (daemon->detached)
		detach(daemon, parent);
	loop_run(daemon->loop);

	daemon->stopping = true;
	sm_unlisten(&daemon->manager->sm, &hooks, daemon);
	timer_free(daemon->once);
	heartbeat_stop(heartbeat);
	console_close(console);
	for (size_t i = 0; i < G_N_ELEMENTS(handled_signals); i++) {
		uv_close((uv_handle_t *)&daemon->signals[i], NULL);
		signal(handled_signals[i], SIG_IGN); /* let the state be saved */
	}
}

static bool run_on_port(struct daemon *daemon, const struct config *config, int parent,
			GError **error)
{
	int pid_fd = config->pid_file ? pid_file_write(config->pid_file, error) : -1;

	if (config->pid_file && pid_fd < 0)
		return false;
	daemon->manager =
		manager_new(daemon->loop, daemon->transport, daemon->events, config, error);

	bool started = daemon->manager;

	if (started) {
		serve(daemon, parent);
		manager_free(daemon->manager);
	}
	if (config->pid_file)
		pid_file_remove(config->pid_file, pid_fd);
	return started;
}

static void report_failed_start(struct daemon *daemon, const GError *error)
{
	const char *destination = log_destination(daemon);

	fprintf(stderr, "ibsmd: %s\n", error->message);
	if (destination && !g_str_has_prefix(destination, "std"))
		emit(daemon->events, &start_failed, NULL, "%s", error->message);
	daemon->exit_status = EXIT_FAILURE;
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
	const struct port_wish wish = { config->port_guid, config->device, config->device_port };
	struct daemon daemon = { .config = config_ref(config), .detached = parent >= 0 };
	g_autoptr(GError) error = NULL;

	daemon.loop = loop_new();
	daemon.log = log_open(log_destination(&daemon), config->log_level);
	daemon.events = events_new(daemon.loop);
	events_listen(daemon.events, log_event, daemon.log);

	daemon.transport = umad_transport_open(daemon.loop, &wish, &error);
	if (!daemon.transport || !run_on_port(&daemon, config, parent, &error))
		report_failed_start(&daemon, error);

	events_free(daemon.events);
	log_close(daemon.log);
	limit_exit();
	if (daemon.transport)
		umad_transport_close(daemon.transport);
	loop_free(daemon.loop);
	config_unref(daemon.config);
	return daemon.exit_status;
}
