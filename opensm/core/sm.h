/* What the parts of one subnet manager share, and how lower parts notify higher ones. */
#pragma once

#include "config/config.h"
#include "core/events.h"
#include "ledger/ledger.h"
#include "mad_engine.h"
#include "model/fabric.h"
#include "routing/routes.h"

#define SM_ERROR g_quark_from_static_string("ibsmd")

struct group;

struct sm {
	struct loop *loop;
	struct transport *transport;
	struct mad_engine *mad;
	struct events *events;
	struct ledger *ledger;
	struct fabric *fabric;

	const struct config *config;		 /* from our own files */
	const struct policy *policy;		 /* in force: after a takeover, the old master's */
	bool policy_whole;			 /* see sm_record_policy_whole() */
	const struct tenant_table *tenant_table; /* the partitions that commands have made */
	uint64_t tenant_revision;		 /* rises with their changes */
	GHashTable *held_pkeys; /* which no port may gain yet, 0 for all: tenants/revocations.c */
	const struct routes
		*routes;    /* the snapshot of the tables in force; NULL before the first */
	unsigned sl_stride; /* of the routes: SL = QoS level * sl_stride + lane */
	GArray *m_keys;	    /* of uint64_t: those that ports may hold, the configured one first */
	GPtrArray *m_key_secrets; /* of char *: the same for keys that differ from port to port */

	enum sm_state state;
	char *refusal;		  /* why we leave this fabric alone until a restart; or NULL */
	uint16_t predecessor_lid; /* of the master that we last stood by for; 0 if none */
	bool serving;		  /* master, with routes: the SA answers */

	const struct sm_hooks *hooks; /* NULL while the manager is built or freed */
	GArray *observers;
	GQueue passes; /* core/pass.c: those that are running */
};

/* How a lower part tells the higher ones. manager/order.c says who is called, in which order. */
struct sm_hooks {
	/* Discovery has finished, in any role. No Set of this sweep has been planned. */
	void (*discovered)(struct sm *sm);
	/* The master's sweep has read the P_Key tables, and is about to write them. */
	void (*pkeys_known)(struct sm *sm);
	/* sm->serving changed. On becoming true: load state from the ledger. On false: drop it. */
	void (*serving_changed)(struct sm *sm);
	/* sm->routes was replaced. */
	void (*published)(struct sm *sm);
	/* The master, or an observer, finished a sweep. Ports not in_service now are not on the
	 * fabric. */
	void (*settled)(struct sm *sm);
	/* Only while serving: an end port became usable, or left (a bounce is both). */
	void (*port_arrived)(struct sm *sm, struct port *port);
	void (*port_left)(struct sm *sm, struct port *port);
	/* The same for a virtual port. */
	void (*vport_arrived)(struct sm *sm, struct endpoint *endpoint);
	void (*vport_left)(struct sm *sm, struct endpoint *endpoint);
	/* A port's virtual ports, and the one with an index above 0, are to be read again. */
	void (*vport_suspected)(struct sm *sm, struct port *port, unsigned index);
	/* A trap, already repressed, repeats left out. `notice` has NOTICE_SIZE bytes. */
	void (*trapped)(struct sm *sm, struct port *issuer, const uint8_t *notice);
	/* A node did not answer, or not as the model says that it should. */
	void (*node_suspected)(struct sm *sm, struct node *node);
	/* Inherited multicast tables deliver to a port that the ledger has as no member. */
	void (*unknown_member)(struct sm *sm, struct port *port);
	/* Our own port lost its link or got it back. */
	void (*own_link_changed)(struct sm *sm, bool up);
	/* sm->config or sm->policy was replaced. */
	void (*reconfigured)(struct sm *sm);
	/* A multicast group was created or deleted. */
	void (*group_changed)(struct sm *sm, const struct group *group, bool created);
	/*
	 * A port's role in an MLID has changed, in the middle of a join or leave: note it and act
	 * later. An MLID loses all its ports before it is given to another group.
	 */
	void (*mlid_changed)(struct sm *sm, uint16_t mlid, uint64_t port_guid, bool receives);
	/* Appends a struct sa_manager for each manager that answers, ourselves included. */
	void (*list_managers)(struct sm *sm, GArray *managers);
	/* Counts the managers that could take over, but that the ledger does not wait for. */
	void (*count_lagging_standbys)(struct sm *sm, unsigned *count);
};

#define sm_notify(sm, hook, ...) ((sm)->hooks ? (sm)->hooks->hook(sm, ##__VA_ARGS__) : (void)0)

/*
 * For what stands outside the manager, such as the console. Observers are called after its parts,
 * and change nothing in it, so their order does not matter. Any function may be NULL.
 */
struct sm_observer {
	loop_fn *published, *settled, *reconfigured;
	void *arg; /* set by sm_observe() */
};

void sm_observe(struct sm *sm, const struct sm_observer *observer, void *arg);
void sm_unobserve(struct sm *sm, void *arg);

/* Whether this one keeps up with the whole fabric and its counters: the master, or an observer. */
static inline bool sm_is_watching(const struct sm *sm)
{
	return sm->serving || sm->config->observe;
}

/* An endpoint as the policy sees it. The name is the node's own string. */
struct policy_port sm_policy_port(const struct sm *sm, const struct endpoint *endpoint);
/* Whether a port names a master that is neither this one nor the one whose state it holds. */
bool sm_port_has_strayed(const struct sm *sm, const struct port *port);
/* Names a node after the name map, or else its description. */
void sm_name_node(struct sm *sm, struct node *node);
/* Where the node name map says that a node is; NULL if it does not. */
const char *sm_location_of(const struct sm *sm, uint64_t node_guid);
/* Where to send a request of our own for QP1 at a LID: in the default partition, on its lane. */
struct mad_address sm_address_of(const struct sm *sm, uint16_t lid);
/* Takes an end port and its virtual ports out of service, if it was in: core/vports.c. */
void sm_retire_port(struct sm *sm, struct port *port);
