/*
 * Partitions that commands make, and the order in which P_Keys are written, which also holds for
 * the partitions of the files. See docs/internals/tenants.md.
 */
#pragma once

#include "core/pass.h"
#include "policy/tenant_table.h"

struct groups;
struct tenants;

/* Loads them from the ledger, and sets sm->tenant_table. */
struct tenants *tenants_new(struct sm *sm, struct groups *groups);
/* Ends the requests that are left. */
void tenants_free(struct tenants *tenants);

/* Called by manager/order.c; core/sm.h says when. */
void tenants_on_record_changed(struct tenants *tenants, const struct ledger_record *record);
void tenants_on_serving_changed(struct tenants *tenants);

/* Changes */

#define TENANT_ERROR g_quark_from_static_string("tenants")

enum tenant_error {
	TENANT_ERROR_INVALID,
	TENANT_ERROR_NOT_FOUND,
	TENANT_ERROR_CONFLICT,
	TENANT_ERROR_NOT_MASTER, /* it may or may not have been made */
	TENANT_ERROR_INCOMPLETE, /* it is stored, but a port has no room for the key */
};

enum tenant_action {
	TENANT_CREATE,
	TENANT_ADD,
	TENANT_SET,
	TENANT_REMOVE,
	TENANT_DELETE,
	TENANT_RESTORE, /* gives withheld members their keys again */
};

/* Numbers are UNSET, and pointers NULL, where the change leaves things as they are. */
struct tenant_change {
	enum tenant_action action;
	const char *who;
	const char *partition; /* a name or a P_Key; NULL restores all tenants */
	bool may_create;
	bool replaces; /* all members that are not in `guids` are removed */

	const char *name;
	unsigned pkey; /* of a new one */
	unsigned ipoib, mtu, rate, sl;

	GArray *guids; /* of uint64_t; is sorted, and loses its repeats */
	unsigned membership, index0;
};

enum request_state {
	REQUEST_QUEUED,	 /* nothing has changed yet */
	REQUEST_WRITING, /* it is in the ledger, and ports have yet to take their keys */
	REQUEST_STORING, /* they have, and it waits for the store or a standby */
	REQUEST_ENDED,
};

/* A change on its way. Only read it. */
struct tenant_request {
	struct tenant_change change;
	enum request_state state;
	GError *error;

	uint16_t pkey;
	char *name;
	bool created;
	unsigned added, removed, changed; /* members */
	char *obstacle;			  /* while writing: what it last waited for */

	/* Private. */
	struct tenants *tenants;
	GArray *awaited; /* of uint64_t: the endpoints that have yet to take their keys */
	bool stored;
	loop_fn *ended;
	void *arg;
	GList link;
};

/*
 * For a master that is serving. What the change points to must last until the request is freed.
 * `ended` is called once, and never from within this call.
 */
struct tenant_request *tenants_request(struct tenants *tenants, const struct tenant_change *change,
				       loop_fn *ended, void *arg);
/* At any time. A change that has been made stays. */
void tenant_request_free(struct tenant_request *request);

/* The P_Key of the partition with this name or P_Key, a tenant if there is one; else 0. */
uint16_t tenants_look_up(const struct policy *policy, const struct tenant_table *table,
			 const char *text);

/* The files */

/* Fails if a partition of the policy would take a tenant's P_Key or name. */
bool tenants_allow_policy(const struct tenant_table *table, const struct policy *policy,
			  GError **error);
/* Before a reload puts `next` in force: says who gains and loses what. */
void tenants_note_reload(struct tenants *tenants, const struct policy *next, const char *who);

/* For the sweeper, in the order of a sweep's steps. */

/* No change is made from now until a sweep has called tenants_resume() with `swept`. */
void tenants_await_sweep(struct tenants *tenants);
/*
 * The caller is about to read and write P_Key tables, which only one may do at a time. Returns
 * whether it may go on at once; if not, `then` is called when it may.
 */
bool tenants_pause(struct tenants *tenants, waiter_fn *then, void *arg);
/* Once the tables are read. With `cold`, the ledger may lack the last master's changes. */
void tenants_withhold(struct tenants *tenants, const GPtrArray *nodes, bool cold);
/* Writes the tables without giving any port a new key. `pass->arg` is the tenants. */
pass_visit_fn tenants_revoke;
/* Sets sm->held_pkeys. False if no cable may go Active, since a port with a revoked key waits. */
bool tenants_review_revocations(struct tenants *tenants);
/* Ends a pause, if there is one. `swept`: the nodes whose tables were dealt with; NULL if cut
 * short. */
void tenants_resume(struct tenants *tenants, const GPtrArray *swept);
