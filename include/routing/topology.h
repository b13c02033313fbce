/*
 * A plain description of a fabric, its nodes and cables, as ibnetdiscover prints it.
 * docs/planning.md lists the accepted forms.
 */
#pragma once

#include <glib.h>

#include "routing/graph.h"

enum {
	TOPOLOGY_BYTES_MAX = 256 << 20,
	TOPOLOGY_NODES_MAX = 100000,
	TOPOLOGY_PORTS_MAX = 2000000, /* of all nodes together */
};

struct topology_port {
	struct topology_node *peer; /* NULL: no cable */
	uint64_t guid;		    /* of an end port; 0 on a switch's external ports */
	uint16_t lid;		    /* the file's, until plan_offline() */
	uint8_t lmc;
	uint8_t peer_port;
	struct link_mode mode; /* the same at both ends */
};

struct topology_node {
	uint64_t guid, system_guid;
	char *name; /* valid UTF-8 without control characters */
	uint32_t index;
	uint32_t vendor_id;
	uint16_t device_id;
	uint8_t type; /* enum node_type */
	uint8_t port_count;
	bool enhanced_port0;
	struct topology_port *ports; /* by number; 0 is unused unless a switch */
};

struct topology {
	struct topology_node **nodes; /* in the file's order */
	uint32_t node_count;
	uint32_t port_count;
	uint32_t unrated_cables; /* no rate was given: they got the commonest of the others */
	/* From `ibnetdiscover -p` or `iblinkinfo`, with no node GUIDs: each adapter port is a node.
	 */
	bool ports_only;
	bool keeps_lids; /* write: plan_offline() keeps those of the file where it can */
	GHashTable *by_guid;
};

/* Errors read "ORIGIN:LINE: cause". The path "-" is standard input. */
struct topology *topology_parse(const char *text, size_t size, const char *origin, GError **error);
struct topology *topology_load(const char *path, GError **error);
void topology_free(struct topology *topology);

struct topology *topology_new(void);
/* NULL if the GUID is taken. The name may be any bytes. */
struct topology_node *topology_add(struct topology *topology, enum node_type type, uint64_t guid,
				   unsigned port_count, const char *name);
/* Gives the node as many ports as it takes to have this one. */
void topology_widen(struct topology *topology, struct topology_node *node, unsigned port);
struct topology_node *topology_find(const struct topology *topology, uint64_t node_guid);
void topology_link(struct topology_node *a, unsigned a_port, struct topology_node *b,
		   unsigned b_port, struct link_mode mode);

/* What the node with this index gets if its file has only names. */
static inline uint64_t topology_made_up_guid(uint32_t index)
{
	return (index + 1ULL) * 256;
}

/* Whether this is the end from which to count a cable, so that each is seen once. */
static inline bool topology_cable_starts(const struct topology_node *node, unsigned port)
{
	const struct topology_port *at = &node->ports[port];

	return at->peer &&
	       (at->peer == node ? port < at->peer_port : node->index < at->peer->index);
}

enum end_kind topology_kind(const struct topology_node *node);

/* As ibnetdiscover would print it; ibsim loads it too. */
char *topology_text(const struct topology *topology);
