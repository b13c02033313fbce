/*
 * Decides which of the host's ports the manager runs on, for as long as the daemon runs.
 *
 * Until the port in use has had a link, the first that gets one takes its place. From then on only
 * its GUID will do, under whatever name it returns after a reset: another may be on another subnet.
 */
#pragma once

#include "config/config.h"
#include "core/events.h"
#include "host.h"

struct port_keeper;

/*
 * `outdated` is called when port_keeper_port() would give something else than it last did. Fails
 * if the host has no usable port and none is known that could return.
 */
struct port_keeper *port_keeper_new(struct loop *loop, struct events *events,
				    const struct config *config, loop_fn *outdated, void *arg,
				    GError **error);
/* The port to run on, or NULL while it is away. Free the last one's manager first. */
struct transport *port_keeper_port(struct port_keeper *keeper);
/* Says that the daemon stops on purpose, so that the next start may choose another port. */
void port_keeper_release(struct port_keeper *keeper);
/* Closes the port too. */
void port_keeper_free(struct port_keeper *keeper);
