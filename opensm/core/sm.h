/* What the parts of one subnet manager share, and how lower parts notify higher ones. */
#pragma once

#include "config/config.h"
#include "core/events.h"
#include "ledger/ledger.h"
#include "mad_engine.h"
#include "model/fabric.h"
#include "routing/routes.h"

#define SM_ERROR g_quark_from_static_string("ibsmd")

struct sm {
	struct loop *loop;
	struct transport *transport;
	struct mad_engine *mad;
	struct events *events;
	struct ledger *ledger;
	struct fabric *fabric;

	const struct config *config; /* from our own files */
	const struct policy *policy; /* in force: after a takeover, the old master's */
	const struct routes
		*routes;    /* the snapshot of the tables in force; NULL before the first */
	unsigned sl_stride; /* of the routes: SL = QoS level * sl_stride + lane */
	GArray *m_keys;	    /* of uint64_t: those that ports may hold, the configured one first */

	enum sm_state state;
	uint16_t predecessor_lid; /* of the master that we last stood by for; 0 if none */
	bool serving;		  /* master, with routes: the SA answers */

	GArray *listeners;
};

/* Any hook may be NULL. They run in the order in which they were added. */
struct sm_hooks {
	/* A discovery at the fabric has finished, in any role. No Set of this sweep has been
	 * planned. */
	void (*discovered)(void *arg);
	/* The master's sweep has read the P_Key tables, and is about to write them. */
	void (*pkeys_known)(void *arg);
	/* sm->serving changed. On becoming true: load state from the ledger. On false: drop it. */
	void (*serving_changed)(void *arg);
	/* sm->routes was replaced. */
	void (*published)(void *arg);
	/* The master finished a sweep. Ports not in_service now are not on the fabric. */
	void (*settled)(void *arg);
	/* Only while serving: an end port became usable, or left (a bounce is both). */
	void (*port_arrived)(void *arg, struct port *port);
	void (*port_left)(void *arg, struct port *port);
	/* A trap, already repressed, repeats left out. `notice` has NOTICE_SIZE bytes. */
	void (*trapped)(void *arg, struct port *issuer, const uint8_t *notice);
	/* A node did not answer, or not as the model says that it should. */
	void (*in_doubt)(void *arg, struct node *node);
	/* The switches that we found deliver multicast to a port that the ledger has as no member.
	 */
	void (*unknown_member)(void *arg, struct port *port);
	/* Our own port lost its link or got it back. */
	void (*own_link_changed)(void *arg, bool up);
	/* sm->config or sm->policy was replaced. */
	void (*reconfigured)(void *arg);
};

struct sm_listener {
	const struct sm_hooks *hooks;
	void *arg;
};

void sm_listen(struct sm *sm, const struct sm_hooks *hooks, void *arg);
void sm_unlisten(struct sm *sm, const struct sm_hooks *hooks, void *arg);

#define sm_notify(sm, hook, ...)                                                         \
	do {                                                                             \
		for (guint at = 0; at < (sm)->listeners->len; at++) {                    \
			struct sm_listener *to =                                         \
				&g_array_index((sm)->listeners, struct sm_listener, at); \
			if (to->hooks->hook)                                             \
				to->hooks->hook(to->arg, ##__VA_ARGS__);                 \
		}                                                                        \
	} while (0)

/* An endpoint as the policy sees it. The name is the node's own string. */
struct policy_port sm_policy_port(const struct sm *sm, const struct endpoint *endpoint);
/* Whether a port names a master that is neither this one nor the one whose state it holds. */
bool sm_port_has_strayed(const struct sm *sm, const struct port *port);
/* Names a node after the name map, or else its description. */
void sm_name_node(struct sm *sm, struct node *node);
/* Where to send a request of our own for QP1 at a LID: in the default partition, on its lane. */
struct mad_address sm_address_of(const struct sm *sm, uint16_t lid);
/* Takes an end port out of service, if it was in. */
void sm_retire_port(struct sm *sm, struct port *port);

/* Takes a reference, records the policy in the ledger if we are master, and notifies. */
void sm_set_policy(struct sm *sm, const struct policy *policy);
/* For a new master. */
void sm_record_policy(struct sm *sm);
/* A reference to the policy in the ledger; NULL if there is none that can be read. */
const struct policy *sm_recorded_policy(const struct sm *sm);
