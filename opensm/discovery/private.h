/* What discovery's files share. */
#pragma once

#include "core/pass.h"
#include "discovery/discovery.h"

/* More bits of `checks` and `requested`. */
enum {
	CHECK_CLEAR = 1 << 5,  /* clear PortStateChange, then read the ports */
	CHECK_STALE = 1 << 6,  /* some port is stale */
	CHECK_QUEUED = 1 << 7, /* it is in the list */
};

/* The probes sent out of one port. */
struct probe {
	uint8_t tries;	    /* in a row that proved nothing */
	bool next_pass : 1; /* the next one waits until then */
	bool answered : 1;  /* one in this discovery gave the port's `last_peer` */
	bool retrained : 1; /* the link led to a switch, and retrained between two discoveries */
};

/* What discovery keeps for each node. */
struct node_scan {
	uint64_t left_ms;	   /* when it last came or went */
	uint16_t reads;		   /* outstanding */
	uint8_t checks, requested; /* enum check: what to read in this discovery and in the next */
	bool next_pass : 1;	   /* a read has failed, so the rest wait until then */
	bool may_have_twin : 1;	   /* only probes from its own side are believed */
	bool guid_reused : 1;	   /* a different device has shown its GUID */
	bool carried_traffic : 1;  /* a switch that had an Active link when last seen */
	bool just_cleared : 1;	   /* its ports are being read, after PortStateChange was cleared */
	bool change_found : 1;	   /* a port has shown a new state since that was last done */
	struct probe probes[];	   /* by port number */
};

static inline struct probe *probe_of(const struct port *port)
{
	return &port->node->scan->probes[port->number];
}

struct discovery {
	struct sm *sm;
	GPtrArray *requested, *queued; /* nodes, for the next discovery and for this one */
	struct smp_queue own_queue;    /* until our own node is known */
	unsigned passes;
	unsigned quick_ms;  /* the timeout of a first try in this pass */
	bool was_too_quick; /* a node that missed its first try has answered in this pass */
	bool has_run;
	bool own_link_down;
	bool routes_broken;
	bool misdirected; /* Sets may have reached the wrong switch */
	void (*changed)(void *arg, struct change *change);
	loop_fn *finished;
	void *arg;
};

/* discovery.c */
/* Has this discovery read a node, in a later pass. */
void discover_node(struct discovery *discovery, struct node *node, unsigned checks);
void discover_port(struct discovery *discovery, struct port *port);
/* The same for a port near a fault: a switch that may be dead gets the quick try first. */
void discover_near_fault(struct discovery *discovery, struct port *port);
/* Reports a change of a port's cable or, with port 0, of its switch. */
void record_change(struct discovery *discovery, enum change_kind kind, const struct port *port);
/* Makes a request a brief first try, so that a route through a dead cable costs no full timeout. */
void try_quickly(const struct discovery *discovery, struct smp_request *request, unsigned attempts);
/* A port through which the node can be reached, if there is one. */
struct port *way_in(const struct fabric *fabric, struct node *node);

/* read.c */
pass_visit_fn read_node;
/* Sends one of a node's reads; a Get, unless the request says otherwise. */
void read_send(struct pass *pass, struct port *port, struct smp_request *request,
	       pass_reply_fn *then);
/* Every reply ends with this; the node's next stage starts after its last. */
void read_ended(struct pass *pass, struct node *node);

/* port_states.c */
/* After PortStateChange is cleared: makes the ports stale that may have changed. */
void port_states_read(struct pass *pass, struct node *node);
/* Once those are read: whether that was not enough, in which case the rest are stale too. */
bool port_states_misled(struct node *node);

/* probe.c */
/* Probes the node's links whose far end is not known. Returns whether there were any. */
bool probe_links(struct pass *pass, struct node *node);
bool node_info_is_sound(const uint8_t *node_info);
/* Enters the end port that a NodeInfo describes, reached through `from` (NULL: our own). */
struct port *admit_port(struct discovery *discovery, const uint8_t *node_info, struct port *from,
			uint64_t m_key);
/* Takes out the cable of a port that is down, or has retrained. */
void link_lost(struct discovery *discovery, struct port *port);
/* Takes out the cable of a port that is up, and leaves its far end alone until it is unblocked. */
void link_block(struct discovery *discovery, struct port *port, enum port_block why);

/* reach.c */
/* Gives an end port the directed route that leaves by `from`; with NULL it is our own. */
void route_through(struct port *end, struct port *from);
/* Finds all directed routes anew, the shortest there are. */
void find_routes(struct discovery *discovery);
/* Ends a discovery: decides who is present, and reports what came and went. */
void update_presence(struct discovery *discovery);
