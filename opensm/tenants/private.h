/* What the files of this folder share. */
#pragma once

#include "model/vport.h"
#include "tenants/tenants.h"

struct tenants {
	struct sm *sm;
	struct groups *groups;
	struct tenant_table *table;

	/* pkey_sweep.c */
	GQueue queued, made; /* of struct tenant_request */
	GHashTable *touched; /* GUIDs of the endpoints whose rights have changed */
	GPtrArray *nodes;    /* that the running P_Key sweep visits */
	struct pass *pass, *probe;
	uint64_t serving_since_ms;
	uint64_t connected_until_ms; /* when our own link has to be probed again */
	unsigned stage;
	bool swept;  /* since the last takeover or reload */
	bool paused; /* or about to be, once `pass` has ended */
	waiter_fn *pauser;
	void *pauser_arg;
	struct timer *starter, *stopper;

	GTree *revocations;	/* revocations.c */
	GHashTable *unverified; /* withhold.c */
};

/* An endpoint that is in the model with its port, reachable or not; else NULL. */
struct endpoint *known_endpoint(const struct sm *sm, uint64_t guid);
/* Its P_Key table, if that is up to date. */
const struct pkey_table *known_table(const struct endpoint *endpoint);

/* Ports, named for a message: the first few, and how many more. */
struct port_list {
	GString *text;
	unsigned count;
	struct event_place places[2];
};

/* `note` may be NULL. */
void port_list_add(struct port_list *list, const struct sm *sm,
		   const struct partition_member *member, const char *note);
/* Appends "; VERB a, b and 3 more" unless the list is empty, and clears it. */
void port_list_tell(struct port_list *list, const char *verb, GString *text,
		    struct event_place places[2]);

extern const struct event_type partition_changed;

/* records.c. The table follows the ledger, so these are the only way to change it. */
void records_load(struct tenants *tenants);
void record_tenant(struct sm *sm, uint16_t pkey, const struct tenant_settings *settings);
void record_member(struct sm *sm, const struct tenant_member *member);
void record_next_revision(struct sm *sm);
bool tenant_name_is_sound(const char *name);

/* changes.c. Makes the whole change, or sets the request's error and makes none of it. */
bool change_make(struct tenants *tenants, struct tenant_request *request);

/* withhold.c */
void set_undelivered(struct sm *sm, const struct tenant_member *member, bool undelivered);
/* Clears that flag of the members on these nodes whose tables hold their keys. */
void note_deliveries(struct sm *sm, const GPtrArray *nodes);

/* revocations.c */
enum { ANY_PKEY = 0 };
GTree *revocations_new(void);
/* As tenants_revoke(), but also where the link is not Active: a sweep may be about to activate it.
 */
pass_visit_fn revoke_from_all;
/* No port gains the partition until tenants_review_revocations() allows it. */
void hold_pkey(struct sm *sm, uint16_t pkey);
/* The endpoint may hold more of a partition than it has a right to. */
void revocation_add(struct tenants *tenants, uint64_t guid, uint16_t pkey);
bool revocation_is_pending(const struct tenants *tenants, uint64_t guid, uint16_t pkey);
/* An endpoint for which the partition's new members wait; 0 if there is none. */
uint64_t revocation_holding(const struct tenants *tenants, uint16_t pkey);
