/* The real system under a manager: its loop on libuv, and a port opened through libibumad. */
#pragma once

#include <glib.h>
#include <uv.h>

#include "loop.h"
#include "transport.h"

/* Starts no thread yet, but fork before this all the same. */
struct loop *loop_new(void);
/* Returns after loop_stop(), and may then be called again. */
void loop_run(struct loop *loop);
void loop_stop(struct loop *loop);
/* For signals and sockets. Call uv_close() on your handles before loop_free(), which ends them. */
uv_loop_t *loop_uv(struct loop *loop);
void loop_free(struct loop *loop);

#define PORT_ERROR g_quark_from_static_string("port")
enum port_error {
	PORT_ERROR_NO_ADAPTER,
	PORT_ERROR_ONLY_ETHERNET,
	PORT_ERROR_NO_SUCH_PORT, /* the one asked for is not there, or cannot run a manager */
	PORT_ERROR_NO_UMAD,
	PORT_ERROR_PERMISSION,
	PORT_ERROR_BUSY, /* another manager holds it */
	PORT_ERROR_SYSTEM,
};

/* All zero: the first InfiniBand port with a link or, if none has one, the first of them. */
struct port_filter {
	uint64_t guid;
	const char *device;
	unsigned number;
	/* Open it as the diagnostic tools do: with no IsSM, and beside a manager that has it. */
	bool as_client;
};

enum port_presence { PORT_ABSENT, PORT_UNLINKED, PORT_LINKED };

/* How it stands with the port that umad_transport_open() would take. */
enum port_presence port_find(const struct port_filter *filter);

/*
 * Opens a port, linked or not, and marks it as a manager's. The error names the cause and the
 * remedy. Nothing is delivered until the loop runs.
 */
struct transport *umad_transport_open(struct loop *loop, const struct port_filter *filter,
				      GError **error);
/* Such as "mlx5_0 port 1". */
const char *umad_transport_name(const struct transport *transport);
/* Whether the port has a link at this moment. */
bool umad_transport_linked(const struct transport *transport);
/* Calls back, once, if the device fails for good (its driver was unloaded, for one). */
void umad_transport_on_failure(struct transport *transport, void (*failed)(void *arg, int error),
			       void *arg);
/* Not from inside one of its own callbacks. */
void umad_transport_close(struct transport *transport);
