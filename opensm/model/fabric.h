/*
 * The fabric as last seen: nodes, ports, cables and what their tables hold.
 *
 * Only the loop touches it. A node that leaves stays in the model, absent, so that it is known
 * when it returns; it may be freed between sweeps, so keep GUIDs rather than pointers across
 * turns of the loop (a pointer held by an SMP in the node's queue is safe).
 */
#pragma once

#include <glib.h>

#include "glib_extras.h"
#include "ib/guid.h"
#include "ib/rate.h"
#include "mad_engine.h"
#include "model/adaptive.h"
#include "model/endpoint.h"

/* How far the SA may use an end port. docs/internals/sweep.md has a drawing. */
enum end_port_state {
	END_PORT_OUT_OF_SERVICE,
	END_PORT_IN_SERVICE, /* it has its LID and its routes, and the SA answers for it */
	END_PORT_ANNOUNCED,  /* and subscribers have been told so (trap 64) */
};

/* Why a port's virtual ports are left alone: it does not behave as their attributes are read. */
enum objection {
	OBJECTION_NONE,
	OBJECTION_LAYOUT,
	OBJECTION_STATES,
	OBJECTION_INDEX,
	OBJECTION_PKEYS,
	OBJECTION_STRAY_SET,
	OBJECTION_NO_SWITCHING,
};

enum virtualization_mode {
	VIRTUALIZATION_UNKNOWN,
	VIRTUALIZATION_ABSENT, /* the port cannot have virtual ports */
	VIRTUALIZATION_OFF,    /* it can; with `stale`, they may turn out to be on */
	VIRTUALIZATION_ON,
};

/* What is known of a port's virtual ports as a whole, until its link retrains. */
struct virtualization {
	uint8_t mode;	      /* enum virtualization_mode */
	uint8_t objection;    /* enum objection */
	uint8_t index0_state; /* enum port_state; index 0 is the port itself */
	uint8_t failures;     /* readings in a row that went unanswered */
	uint16_t top_index;
	bool stale : 1;		    /* it is to be surveyed */
	bool proven : 1;	    /* Gets have shown where the modifiers hold the index */
	bool first_set_checked : 1; /* for where it has landed */
	bool arms_first : 1;	    /* a virtual port has refused to go from Init to Active */
	bool final : 1;		    /* a Set has led to the objection, so it is not reviewed */
};

/* What only a port with a LID has: a port of an adapter or router, or a switch's port 0. */
struct end_port {
	struct smp_route route; /* first, so that a route's `via` leads to its port */
	struct smp_identity identity;
	struct endpoint own;
	struct virtualization virtualization;
	const struct fabric *fabric; /* which has its guests */
	uint64_t m_key;		     /* the one that it accepts, as far as we know */
	uint64_t last_switch_guid;   /* where it was cabled when last seen */
	uint8_t last_switch_port;
	uint8_t hops;
	uint8_t state;		  /* enum end_port_state */
	bool reachable : 1;	  /* by directed route */
	bool cut_off : 1;	  /* it went with its switch, so no loss of its link was seen */
	bool routes_released : 1; /* it is away, and no routes are kept for its return */
	bool m_key_unknown : 1;	  /* it takes none of the keys that it may be sent */
	bool reorders : 1;	  /* it takes packets out of order, by its last answer */
	bool reorders_known : 1;  /* and it need not be asked again */
	bool must_reregister : 1;
	bool must_refresh_sm : 1; /* its host may still use the last manager's address */
	uint32_t last_trap;	  /* digest, to tell a repeat */
};

/* The same at both ends of a link. docs/internals/sweep.md has a drawing. */
enum link_state {
	LINK_NONE,	/* no `peer`: the port is down, `blocked`, or yet to be probed */
	LINK_FOUND,	/* a probe has named the far end */
	LINK_REPORTED,	/* discovery has reported its arrival, so it will report its loss */
	LINK_CONFIRMED, /* probed once more after both ends were armed, so it may go Active */
};

struct port {
	struct node *node;
	struct port *peer;
	struct end_port *end; /* NULL on a switch's external ports */

	/* What the device says of it. */
	uint8_t info[PORT_INFO_SIZE];
	uint8_t number;
	struct link_mode mode; /* derived from `info` and `fdr10` */
	bool known : 1;	       /* `info` has been read */
	bool stale : 1;	       /* and is to be read again */
	bool fdr10 : 1;
	bool vendor_known : 1; /* NVIDIA's attributes have been read, or need not be */

	/* Its link. A probe is a Get of NodeInfo sent out of this port. */
	bool peer_known : 1;	    /* `peer` or `blocked` is up to date, so no probe is due */
	bool found_peer : 1;	    /* the probe that found the far end left from this side */
	bool excluded : 1;	    /* routes avoid it */
	bool degraded : 1;	    /* it runs slower than both ends can */
	bool left_running : 1;	    /* a switch behind it is left out, and may still forward */
	uint8_t link : 2;	    /* enum link_state */
	uint8_t blocked : 4;	    /* enum port_block */
	uint8_t reported_block : 4; /* the last of those that an event has told of */
	uint32_t last_peer;	    /* place_digest() of where its cable last led */

	/* What it has answered to our reads and writes. */
	uint32_t accepted;   /* digest of the last PortInfo that it took; 0 if none */
	uint8_t refusals;    /* Sets in a row that it did not carry out */
	bool one_membership; /* it does not take a partition's full and limited keys together */
	struct block_cache *cache; /* model/cache.h */
	struct pkey_table *pkeys;  /* as last read whole; see port_pkeys_known() */
};

/* Why a link that is up leads to no node of the model. */
enum port_block {
	BLOCK_NONE,
	BLOCK_SILENT,
	BLOCK_DUPLICATE_GUID,
	BLOCK_MALFORMED,
	BLOCK_TOO_FAR,
	BLOCK_REFUSES,
	BLOCK_NO_ROOM,
	BLOCK_PLANES,
	BLOCK_WAS_HOST,
};

/* The cause and the remedy, as the end of a sentence about the node at the far end. */
const char *block_reason(enum port_block block);

/* The P_Key table in force. Slots from `count` up are empty. */
struct pkey_table {
	uint16_t count;
	uint16_t left_out; /* keys of the policy that did not fit */
	uint16_t keys[];
};

enum { TOP_UNKNOWN = 0xffff }; /* LinearFDBTop after a Set that may or may not have landed */

struct switch_state {
	uint8_t info[SWITCH_INFO_SIZE]; /* as the switch has given it */
	uint8_t sent[SWITCH_INFO_SIZE]; /* the last Set, while any is unanswered */
	uint8_t sets_unanswered;
	bool info_stale;    /* another manager may have changed it, and it is being read again */
	const uint8_t *lft; /* a g_atomic_rc_box; NULL if nothing of the table is known */
	uint32_t lft_size;
	bool lft_shared; /* others hold it too, so it is copied before it is changed */
	/* A bit for each block that may differ from `lft`. All from lft_size up do. */
	uint64_t stale_blocks[(LID_UNICAST_MAX + 1) / LFT_BLOCK_SIZE / 64];
	struct mft_state *mft; /* opensm/apply/mft.c: one g_free() block; NULL when unknown */
	enum adaptive adaptive;
	struct adaptive_switch ar;
	bool rewritten; /* its table changed since its digest was recorded */
	int32_t index;	/* in the graph of the current sweep */
};

struct node {
	uint64_t guid;
	uint8_t info[NODE_INFO_SIZE];
	uint8_t description[NODE_DESCRIPTION_SIZE]; /* as sent, for the SA: never print it */
	char *name;   /* valid UTF-8 without control characters; the name map's, if it has one */
	uint8_t type; /* enum node_type */
	uint8_t port_count;
	bool present : 1;	/* one of its ports is reachable */
	bool was_present : 1;	/* at the end of the last discovery */
	bool forgotten : 1;	/* it is absent, and the next discovery removes it */
	bool needs_setup : 1;	/* see node_request_setup() */
	uint8_t plane_signs;	/* sweep/planes.h */
	uint8_t read_failures;	/* Gets in a row that went unanswered */
	uint8_t write_failures; /* Sets in a row that were lost or refused */

	/* Private to higher layers, and freed with the node. Either may be NULL. */
	struct node_scan *scan; /* opensm/discovery: one g_free() block */
	GPtrArray *flaps;	/* opensm/plan/exclusion.c */

	struct smp_queue queue;
	struct switch_state *sw; /* NULL unless a switch */
	struct port ports[];	 /* by number; 0 is unused unless a switch */
};

struct fabric {
	GPtrArray *nodes;			  /* present and absent, in no particular order */
	GHashTable *by_guid;			  /* of nodes */
	GHashTable *by_port_guid, *by_guest_guid; /* of endpoints */
	GTree *guests;
	GHashTable *caches;	  /* the ports' block caches, one of each kind */
	struct endpoint **by_lid; /* every LID of every endpoint, absent ones too */
	uint16_t top_lid;	  /* no LID above it is assigned */
	struct port *self;	  /* ours; NULL until first read */
	unsigned excluded_count;
	uint64_t version; /* rises when a cable, a link's state or a name changes */
};

#define for_each_node(node, fabric) for_each_pointer (struct node, node, (fabric)->nodes)

#define for_each_port(port, owner)                                             \
	for (struct port *port = (struct port *)&(owner)->ports[!(owner)->sw]; \
	     port <= &(owner)->ports[(owner)->port_count]; port++)

/* The end ports that can be reached, of an array of nodes. */
#define for_each_end_port(port, nodes)                     \
	for_each_pointer (struct node, port##_node, nodes) \
		for_each_port (port, port##_node)          \
			if (port->end && port->end->reachable)

struct fabric *fabric_new(void);
void fabric_free(struct fabric *fabric);

struct node *fabric_node(const struct fabric *fabric, uint64_t node_guid);
struct port *fabric_port(const struct fabric *fabric, uint64_t port_guid);

/* A new array of the nodes that are present. */
GPtrArray *fabric_present_nodes(const struct fabric *fabric);

static inline struct endpoint *fabric_endpoint_at(const struct fabric *fabric, unsigned lid)
{
	return lid <= LID_UNICAST_MAX ? fabric->by_lid[lid] : NULL;
}

/* NULL for a guest's LID, so that a guest is never taken for its hypervisor. */
static inline struct port *fabric_port_at(const struct fabric *fabric, unsigned lid)
{
	const struct endpoint *endpoint = fabric_endpoint_at(fabric, lid);

	return endpoint && endpoint->kind == ENDPOINT_OWN ? endpoint->port : NULL;
}

/* A port's own endpoint; NULL for NULL, and for a switch's external port. */
static inline struct endpoint *port_endpoint(const struct port *port)
{
	return port && port->end ? &port->end->own : NULL;
}

/* The endpoint whose LIDs and P_Keys this one uses: itself, or for an alias its port's own. */
static inline struct endpoint *endpoint_base(const struct endpoint *endpoint)
{
	return endpoint && endpoint->kind == ENDPOINT_ALIAS ? port_endpoint(endpoint->port) :
							      (struct endpoint *)endpoint;
}

/* Adds the node that a NodeInfo describes, absent and without cables. */
struct node *fabric_add_node(struct fabric *fabric, const uint8_t *node_info);
/* Frees the node at an index of `nodes`. The last one takes its place. */
void fabric_remove_node(struct fabric *fabric, guint index);
void fabric_name_port(struct fabric *fabric, struct port *port, uint64_t port_guid);
void fabric_link(struct fabric *fabric, struct port *a, struct port *b);
void fabric_unlink(struct fabric *fabric, struct port *port);
/* For both ends of a link. LINK_NONE is fabric_unlink()'s to set. */
void link_set_state(struct port *port, enum link_state state);
/* Only END_PORT_OUT_OF_SERVICE lowers the state. To set that one, call sm_retire_port(). */
void end_port_set_state(struct port *port, enum end_port_state state);

/* The next sweep compares the node's settings with the plan, and writes what differs. */
static inline void node_request_setup(struct node *node)
{
	node->needs_setup = true;
}

/* The port with a number on the node with a GUID, if there is one. */
struct port *fabric_place(const struct fabric *fabric, uint64_t node_guid, unsigned number);

/* Where an adapter's or router's port was cabled when last seen; NULL if that is not known. */
struct port *fabric_last_place(const struct fabric *fabric, const struct port *port);

static inline uint32_t place_digest(uint64_t node_guid, unsigned number)
{
	return guid_hash(&node_guid) + number;
}

/* Drops our copy of a port's or node's tables, after it may have been reset. */
void port_forget(struct port *port);
void node_forget(struct node *node);
/* Keeps using our copy, but has it read again: another manager may have written. */
void node_distrust(struct node *node);

/* Both take a block of a table with so many slots. An empty slot may read as 0x8000. */
uint16_t pkey_in_block(const uint8_t *data, unsigned slot, unsigned capacity);
void pkey_table_store(struct pkey_table **table, unsigned capacity, unsigned block,
		      const uint8_t *data);
unsigned port_pkey_capacity(const struct port *port);
/* False while `pkeys` is missing, or is only the best that we know and is to be read again. */
bool port_pkeys_known(const struct port *port);
/* Has an end port's table read again, and that of the switch port which faces it. */
void port_doubt_pkeys(struct port *port);

void switch_forget_table(struct switch_state *sw);
/* `lft`, made safe to change and at least `size` bytes long. New entries have no route. */
uint8_t *switch_own_table(struct switch_state *sw, size_t size);
/* Swaps `lft` for a reference to one of routing's tables, if it starts with the same bytes. */
void switch_share_table(struct switch_state *sw, const uint8_t *table, size_t size);

static inline bool block_is_stale(const struct switch_state *sw, unsigned block)
{
	return sw->stale_blocks[block / 64] >> block % 64 & 1;
}

static inline void block_set_stale(struct switch_state *sw, unsigned block, bool stale)
{
	sw->stale_blocks[block / 64] &= ~(1ULL << block % 64);
	sw->stale_blocks[block / 64] |= (uint64_t)stale << block % 64;
}

/* The port that holds this one's LID, capabilities and M_Key: itself, or its switch's port 0. */
static inline struct port *port_owner(const struct port *port)
{
	return (struct port *)(port->node->sw ? &port->node->ports[0] : port);
}

static inline enum port_state port_state(const struct port *port)
{
	return wire_get(port->info, PI_STATE);
}

static inline bool port_can(const struct port *port, enum port_capability capability)
{
	return wire_get(port_owner(port)->info, PI_CAPABILITIES) & capability;
}

static inline bool port_can2(const struct port *port, enum port_capability2 capability)
{
	return port_can(port, CAP_MASK2) &&
	       wire_get(port_owner(port)->info, PI_CAPABILITIES2) & capability;
}

static inline bool port_reachable(const struct port *port)
{
	const struct end_port *end = port_owner(port)->end;

	return end && end->reachable;
}

/* A cable between two switches, or two ports of one. */
static inline bool port_is_trunk(const struct port *port)
{
	return port->node->sw && port->peer && port->peer->node->sw;
}

/* The end port that a port's cable leads to; NULL if it leads to a switch, or nowhere. */
static inline struct port *port_far_end(const struct port *port)
{
	return port->peer && port->peer->end ? port->peer : NULL;
}

/* The port that directed routes pass on their way to this end port; NULL for our own. */
static inline struct port *port_upstream(const struct port *port)
{
	const struct end_port *via = (const struct end_port *)port->end->route.via;

	return via ? &via->own.port->node->ports[port->end->route.exit_port] : NULL;
}

/* Whether traffic can pass: for a switch's port 0, through any port of the switch. */
bool port_carries_traffic(const struct port *port);
/* Whether it has a state, MTU and VLs to speak of: a switch's base port 0 has none. */
bool port_has_link(const struct port *port);
/* The modifier for its PortInfo. */
uint32_t port_modifier(const struct port *port);
/* A SwitchInfo, SMP_DATA_SIZE bytes, that changes nothing and undoes no Set that is on its way. */
void switch_settings(const struct node *node, uint8_t *data);
/* These enclose a Set of SwitchInfo that changes something, since several parts write it. */
void switch_set_begins(struct node *node, const uint8_t *data);
void switch_set_ended(struct node *node);
/* Whether a PortInfo has other LIDs, prefix or protection than the model. */
bool port_address_differs(const struct port *port, const uint8_t *port_info);
/* Takes in a PortInfo from the device. */
void port_update(struct fabric *fabric, struct port *port, const uint8_t *port_info);

void port_set_fdr10(struct fabric *fabric, struct port *port, bool fdr10);

static inline struct link_mode port_mode(const struct port *port)
{
	return port->mode;
}

/* The best that both ends of a cable support. */
struct link_mode link_best_mode(const struct port *port);
/* Codes: what an Active link runs with, or else what it will be given. */
unsigned link_mtu(const struct port *port);
unsigned link_vls(const struct port *port, unsigned max_vls);

/* Text for messages, by value: `port_label(port).text` lasts to the end of the statement. */
struct label {
	char text[448];
};

struct label port_label(const struct port *port); /* leaf3 port 7 */
struct label link_label(const struct port *port); /* leaf3 port 7 <-> spine1 port 3 */
struct label mode_label(struct link_mode mode);	  /* 4x HDR */
