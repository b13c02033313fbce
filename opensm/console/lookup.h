/* From the nodes and ports that a request names, as common/naming.h reads them, to the model's. */
#pragma once

#include "console/call.h"

/* Sets call->nodes and call->port from "node" and "port", if given. False if the call failed. */
bool select_nodes(struct call *call);
/* Whether the model has the node that the request names. */
bool knows_node(const struct call *call);
/* Whether a place is among those selected. */
bool is_selected(const struct call *call, uint64_t node_guid, unsigned port);

/* Whether a listing has this port: one with a connector, on a node that is there or asked for. */
bool is_listed(const struct call *call, const struct port *port);

/*
 * The one port that an argument means, with "port" if that is given: for a switch alone, port 0;
 * for an adapter alone, its only cabled port. NULL if the call failed.
 */
struct port *select_port(struct call *call, const char *key);

/* How to name a port in a command that a user will paste: as one shell word, and the number. */
struct label port_argument(const struct fabric *fabric, const struct port *port);
