/*
 * With no port named, the state folder's file `port` holds the GUID last used, followed by
 * "running" or "stopped". A start returns to that port if it has a link. After a crash or a power
 * cut it does so even without one, since nobody can have meant to move the manager.
 */
#include "daemon/port_keeper.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <unistd.h>

enum { CHECK_MS = 500, RECORD_SIZE = 64 };
/* A port that the last run used, and that this one has not seen for so long, was removed. */
enum { REMOVED_AFTER_MS = 30 * 1000 };

static const struct event_type device_failed = { "device_failed", SEVERITY_ERROR };
static const struct event_type port_awaited = { "port_awaited", SEVERITY_WARNING };
static const struct event_type port_changed = { "port_changed", SEVERITY_WARNING };

struct port_keeper {
	struct loop *loop;
	struct events *events;
	loop_fn *outdated;
	void *arg;
	struct timer *timer;
	const struct config *config;

	struct transport *port;
	bool port_outdated;
	uint64_t kept_guid;  /* 0: any port that the configuration allows */
	uint64_t last_guid;  /* of the last run; 0 if unknown */
	uint64_t give_up_ms; /* on kept_guid; 0 once this run has seen it */
	int record;	     /* the file, or -1 */
	char *trouble;	     /* why there is no port, as last logged */
};

static struct port_filter filter_of(const struct port_keeper *keeper)
{
	const struct config *config = keeper->config;

	if (keeper->kept_guid)
		return (struct port_filter){ .guid = keeper->kept_guid,
					     .as_client = config->observe };
	return (struct port_filter){ config->port_guid, config->device, config->device_port,
				     config->observe };
}

/* The store reports a state folder that cannot be written, so a failure here is not told. */
static void write_record(const struct port_keeper *keeper, const char *state)
{
	char text[RECORD_SIZE];
	int length =
		snprintf(text, sizeof(text), "0x%016" PRIx64 " %s\n", keeper->kept_guid, state);

	if (keeper->record >= 0 && keeper->kept_guid && pwrite(keeper->record, text, length, 0) > 0)
		fdatasync(keeper->record);
}

/* The record of another ibsmd that runs with this folder is not ours to read. */
static void open_record(struct port_keeper *keeper)
{
	g_autofree char *path = g_build_filename(keeper->config->state_dir, "port", NULL);

	g_mkdir_with_parents(keeper->config->state_dir, 0700);
	keeper->record = open(path, O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
	if (keeper->record >= 0 && flock(keeper->record, LOCK_EX | LOCK_NB)) {
		close(keeper->record);
		keeper->record = -1;
	}
}

static void read_record(struct port_keeper *keeper)
{
	char text[RECORD_SIZE] = "", *state;

	if (keeper->record < 0 || pread(keeper->record, text, sizeof(text) - 1, 0) <= 0)
		return;
	keeper->last_guid = g_ascii_strtoull(text, &state, 16);
	if (!keeper->last_guid)
		return;
	if (g_str_has_prefix(state, " running") ||
	    port_find(&(struct port_filter){ .guid = keeper->last_guid }) == PORT_LINKED) {
		keeper->kept_guid = keeper->last_guid;
		keeper->give_up_ms = loop_now_ms(keeper->loop) + REMOVED_AFTER_MS;
	}
}

static void keep_to_port(struct port_keeper *keeper)
{
	uint64_t guid = keeper->port->port_guid;

	if (keeper->last_guid && keeper->last_guid != guid)
		emit(keeper->events, &port_changed, NULL,
		     "running on %s, since port 0x%016" PRIx64
		     " of the last run has no link; if that is another subnet, name the port with -g",
		     umad_transport_name(keeper->port), keeper->last_guid);
	keeper->kept_guid = keeper->last_guid = guid;
	write_record(keeper, "running");
}

static void outdate(struct port_keeper *keeper)
{
	timer_stop(keeper->timer);
	keeper->port_outdated = true;
	keeper->outdated(keeper->arg);
}

static void failed(void *arg, int error)
{
	struct port_keeper *keeper = arg;

	emit(keeper->events, &device_failed, NULL,
	     "%s failed: %s; was its adapter reset, or its driver unloaded?",
	     umad_transport_name(keeper->port), g_strerror(abs(error)));
	outdate(keeper);
}

static bool open_port(struct port_keeper *keeper, GError **error)
{
	const struct port_filter filter = filter_of(keeper);

	keeper->port = umad_transport_open(keeper->loop, &filter, error);
	if (!keeper->port)
		return false;
	umad_transport_on_failure(keeper->port, failed, keeper);
	g_clear_pointer(&keeper->trouble, g_free);
	keeper->give_up_ms = 0;
	if (umad_transport_linked(keeper->port))
		keep_to_port(keeper);
	else
		timer_start(keeper->timer, CHECK_MS);
	return true;
}

static void tell_trouble(struct port_keeper *keeper, const char *trouble)
{
	if (!g_strcmp0(keeper->trouble, trouble))
		return;
	g_free(keeper->trouble);
	keeper->trouble = g_strdup(trouble);
	if (keeper->kept_guid)
		emit(keeper->events, &port_awaited, NULL,
		     "waiting for port 0x%016" PRIx64
		     ", which ran this subnet (restart ibsmd to choose another): %s",
		     keeper->kept_guid, trouble);
	else
		emit(keeper->events, &port_awaited, NULL, "waiting for a port: %s", trouble);
}

static void await_port(struct port_keeper *keeper)
{
	g_autoptr(GError) error = NULL;

	if (keeper->give_up_ms && loop_now_ms(keeper->loop) >= keeper->give_up_ms)
		keeper->kept_guid = keeper->give_up_ms = 0;
	if (open_port(keeper, &error)) {
		keeper->outdated(keeper->arg);
		return;
	}
	tell_trouble(keeper, error->message);
	timer_start(keeper->timer, CHECK_MS);
}

static void await_link(struct port_keeper *keeper)
{
	const struct port_filter filter = filter_of(keeper);
	bool some_link = port_find(&filter) == PORT_LINKED;

	if (umad_transport_linked(keeper->port)) {
		keep_to_port(keeper);
	} else if (some_link) {
		outdate(keeper);
	} else {
		if (keeper->record >= 0 && keeper->kept_guid &&
		    port_find(&(struct port_filter){ 0 }) == PORT_LINKED)
			tell_trouble(keeper, "it has no link, though another port has");
		timer_start(keeper->timer, CHECK_MS);
	}
}

static void check_ports(void *arg)
{
	struct port_keeper *keeper = arg;

	if (keeper->port)
		await_link(keeper);
	else
		await_port(keeper);
}

struct transport *port_keeper_port(struct port_keeper *keeper)
{
	if (keeper->port_outdated) {
		keeper->port_outdated = false;
		g_clear_pointer(&keeper->port, umad_transport_close);
		timer_start(keeper->timer, CHECK_MS); /* not at once: it may fail each time */
	}
	return keeper->port;
}

struct port_keeper *port_keeper_new(struct loop *loop, struct events *events,
				    const struct config *config, loop_fn *outdated, void *arg,
				    GError **error)
{
	struct port_keeper *keeper = g_new(struct port_keeper, 1);

	*keeper = (struct port_keeper){ .loop = loop,
					.events = events,
					.outdated = outdated,
					.arg = arg,
					.timer = timer_new(loop, check_ports, keeper),
					.config = config_ref(config),
					.record = -1 };
	if (config->state_dir && !config->port_guid && !config->device && !config->device_port)
		open_record(keeper);
	read_record(keeper);

	const struct port_filter filter = filter_of(keeper);

	if (keeper->kept_guid && port_find(&filter) == PORT_ABSENT)
		timer_start(keeper->timer, 0);
	else if (!open_port(keeper, error))
		g_clear_pointer(&keeper, port_keeper_free);
	return keeper;
}

void port_keeper_release(struct port_keeper *keeper)
{
	write_record(keeper, "stopped");
}

void port_keeper_free(struct port_keeper *keeper)
{
	if (keeper->record >= 0)
		close(keeper->record);
	g_clear_pointer(&keeper->port, umad_transport_close);
	timer_free(keeper->timer);
	config_unref(keeper->config);
	g_free(keeper->trouble);
	g_free(keeper);
}
