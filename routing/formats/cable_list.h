/* What the readers of dumps and of designs share. */
#pragma once

#include "routing/topology.h"
#include "scanner.h"

/* Adds the nodes and cables, which have no rates. */
bool read_cable_list(const struct scanner *in, struct topology *topology);

/* ibnetdiscover.c. These fail at the scanner's line. */
bool within_limits(const struct scanner *in, const struct topology *topology, unsigned claims);
/* Whether the port has no cable, or this one. */
bool end_is_free(const struct scanner *in, const struct topology_node *node, unsigned port,
		 const struct topology_node *peer, unsigned peer_port);
