/*
 * High availability: the election, and the replication of the ledger to standbys. It owns
 * sm->state and the MAD engine's lease. docs/internals/election.md describes both.
 */
#pragma once

#include "core/sm.h"

struct ha;
struct store;
struct sweeper;

enum manager_trust {
	MANAGER_TRUSTED,
	MANAGER_WRONG_KEY,
	MANAGER_NOT_ALLOWED, /* missing from the allow-list */
};

enum replica_state {
	REPLICA_NONE,
	REPLICA_COPYING,
	REPLICA_IN_STEP, /* holds everything that the master has acknowledged */
};

/* A manager on the subnet, as it last described itself. */
struct manager_info {
	uint64_t guid; /* of its port: fabric_port() gives its host and LID */
	enum sm_state state;
	unsigned priority;
	uint32_t activity;
	enum manager_trust trust;
	bool is_self;
	bool is_ibsmd;
	bool answered;	    /* false: it never has, and the fields above mean little */
	bool unknown;	    /* not trusted or, with no allow-list, not an ibsmd */
	uint64_t silent_ms; /* since the first poll that it left unanswered; 0 if it answers */

	/* Of a standby. */
	enum replica_state replica;
	uint64_t lag_records, lag_ms; /* what it has yet to confirm; only the master knows */
	bool config_differs;	      /* its own policy is not the one in force */
	bool lacks_secret; /* it could not derive the ports' M_Keys; only the master knows */
};

/* `store` may be NULL. */
struct ha *ha_new(struct sm *sm, struct sweeper *sweeper, struct store *store);
/* Free it before the sweep, the SA and the store: it ends all ledger_when_safe() waits. */
void ha_free(struct ha *ha);
/* Hands over if it can, leaves the election and calls back, within about a second. */
void ha_stop(struct ha *ha, loop_fn *then, void *arg);

/* Called by manager/order.c; core/sm.h says when. */
void ha_on_discovered(struct ha *ha);
void ha_on_pkeys_known(struct ha *ha);
void ha_on_published(struct ha *ha);
void ha_on_settled(struct ha *ha);
void ha_on_port_arrived(struct ha *ha, struct port *port);
void ha_on_port_left(struct ha *ha, struct port *port);
void ha_on_unknown_member(struct ha *ha, struct port *port);
void ha_on_own_link_changed(struct ha *ha, bool up);
void ha_on_reconfigured(struct ha *ha);
void ha_on_record_changed(struct ha *ha, const struct ledger_record *record);
enum ledger_standing ha_standing(const struct ha *ha);

/* Of struct manager_info: ourselves, then the others by GUID. The caller unrefs it. */
GArray *ha_managers(const struct ha *ha);
/* Ourselves alone. */
struct manager_info ha_self(const struct ha *ha);

/* `error` is NULL if the standby took the subnet. */
typedef void ha_handover_fn(void *arg, const GError *error);

/*
 * Hands the subnet to the standby with this port GUID, or with 0 to the best. If it returns true,
 * `then` (which may be NULL) is called later, within about a second or by ha_free().
 */
bool ha_handover(struct ha *ha, uint64_t port_guid, ha_handover_fn *then, void *arg,
		 GError **error);
/* Lasts until a restart, or a reload that changes the configured priority. */
bool ha_set_priority(struct ha *ha, unsigned priority, GError **error);
