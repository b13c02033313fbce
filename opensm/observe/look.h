/* What the observer's files share. */
#pragma once

#include "core/pass.h"
#include "observe/observer.h"

/* More bits of node->checks and node->requested. */
enum {
	CHECK_CLEAR = 1 << 5,  /* clear PortStateChange, then read the ports */
	CHECK_STALE = 1 << 6,  /* some port is stale */
	CHECK_QUEUED = 1 << 7, /* it is in the list */
};

struct observer {
	struct sm *sm;
	GPtrArray *requested, *queued; /* nodes, for the next look and for this one */
	struct pass *pass;
	struct smp_queue own_queue; /* until our own node is known */
	unsigned waves;
	unsigned quick_ms;  /* the timeout of a first try in this wave */
	bool was_too_quick; /* a node that missed its first try has answered in this wave */
	bool has_looked;
	bool own_link_down;
	bool routes_broken;
	bool misdirected; /* Sets may have reached the wrong switch */
	void (*changed)(void *arg, struct change *change);
	loop_fn *looked;
	void *arg;
};

/* observer.c */
/* Has this look read a node, in a later wave. */
void look_at(struct observer *observer, struct node *node, unsigned checks);
void look_at_port(struct observer *observer, struct port *port);
/* The same for a port near a fault: a switch that may be dead gets the quick try first. */
void look_warily(struct observer *observer, struct port *port);
/* Reports a change of a port's cable or, with port 0, of its switch. */
void look_record(struct observer *observer, enum change_kind kind, const struct port *port);
/* Makes a request a brief first try, so that a route through a dead cable costs no full timeout. */
void try_quickly(const struct observer *observer, struct smp_request *request, unsigned attempts);
/* A port through which the node can be reached, if there is one. */
struct port *way_in(const struct fabric *fabric, struct node *node);

/* read.c */
pass_visit_fn read_node;
/* Sends one of a node's reads; a Get, unless the request says otherwise. */
void read_send(struct pass *pass, struct port *port, struct smp_request *request,
	       pass_reply_fn *then);
/* Every reply ends with this; the node's next stage starts after its last. */
void read_ended(struct pass *pass, struct node *node);

/* probe.c */
/* Probes the node's links whose far end is not known. Returns whether there were any. */
bool probe_links(struct pass *pass, struct node *node);
bool node_info_is_sound(const uint8_t *node_info);
/* Enters the end port that a NodeInfo describes, reached through `from` (NULL: our own). */
struct port *admit_port(struct observer *observer, const uint8_t *node_info, struct port *from,
			uint64_t m_key);
/* Takes out the cable of a port that is down, or has retrained. */
void link_lost(struct observer *observer, struct port *port);
/* Takes out the cable of a port that is up, and leaves its far end alone until it is unblocked. */
void link_block(struct observer *observer, struct port *port, enum port_block why);

/* reach.c */
/* Gives an end port the directed route that leaves by `from`; with NULL it is our own. */
void route_through(struct port *end, struct port *from);
/* Finds all directed routes anew, the shortest there are. */
void find_routes(struct observer *observer);
/* Ends a look: settles who is present, and reports what came and went. */
void take_stock(struct observer *observer);
