/* What the readers of the dumps of a fabric share. */
#pragma once

#include "routing/topology.h"
#include "scanner.h"

enum { NODE_PORTS_MAX = 254, NAME_BYTES_MAX = 256, WIDTH_MAX = 12 };

/* One end's account of a cable. */
struct claim {
	struct topology_node *node;
	char *peer_id;
	uint64_t peer_guid; /* of the far port, if given */
	unsigned port, peer_port, line;
	struct link_mode mode;
};

/* The key=value lines in front of a node. */
struct preamble {
	uint64_t vendor_id, device_id, system_guid, guid, port_guid;
};

struct topology_reader {
	struct scanner in;
	struct topology *topology;
	GHashTable *by_id;
	GArray *claims;
	struct preamble preamble;
	struct topology_node *node; /* whose record is open */
	unsigned stray_line;	    /* one in that record that made no sense */

	/* The last heading of iblinkinfo. */
	char heading[NAME_BYTES_MAX + 2];
	enum node_type heading_type; /* 0: there has been none */
	uint64_t heading_guid;
};

/* ibnetdiscover.c. Claims find the node by `id`. NULL after an error. */
struct topology_node *reader_add_node(struct topology_reader *reader, enum node_type type,
				      const char *id, uint64_t guid, unsigned port_count,
				      const char *name);
bool scan_width(struct scanner *in, unsigned *width);	    /* 4x */
bool scan_mode(struct scanner *in, struct link_mode *mode); /* 4xHDR */

/* port_lists.c */
typedef bool list_line_fn(struct topology_reader *reader);

/* What reads this line; NULL if it is not from a list of ports. */
list_line_fn *port_list_reader(struct scanner line);
