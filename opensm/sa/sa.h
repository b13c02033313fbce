/* The subnet administrator. It answers while sm->serving. */
#pragma once

#include "core/sm.h"

struct group;
struct groups;
struct sa;

struct sa *sa_new(struct sm *sm, struct groups *groups);
/* Sends nothing. Free it before the groups, the ledger and the MAD engine. */
void sa_free(struct sa *sa);

/* Called by manager/order.c; core/sm.h says when. */
void sa_on_serving_changed(struct sa *sa);
void sa_on_settled(struct sa *sa);
void sa_on_port_arrived(struct sa *sa, const struct endpoint *own);
void sa_on_port_left(struct sa *sa, const struct endpoint *own);
void sa_on_trapped(struct sa *sa, struct port *issuer, const uint8_t *notice);
void sa_on_group_changed(struct sa *sa, const struct group *group, bool created);

/* Managers, for SMInfoRecords. The SA never reveals an SM_Key, so none is given. */
struct sa_manager {
	uint64_t port_guid;
	uint32_t activity;
	uint8_t priority;
	enum sm_state state;
};

/* What the console shows. */

struct sa_service {
	uint64_t id;
	uint8_t gid[GID_SIZE];
	uint64_t port_guid; /* of its owner, with which it leaves the fabric */
	uint16_t pkey;
	char name[257]; /* safe to print */
	bool has_key;
	bool forever;
	uint32_t lease_left_s;
};

/* Only the ID, GID and P_Key of `previous` are read; NULL gives the first. False at the end. */
bool sa_service_after(const struct sa *sa, const struct sa_service *previous,
		      struct sa_service *next);

struct sa_path {
	uint16_t slid, dlid, pkey;
	uint8_t sl, mtu, rate, lifetime; /* the last three are codes */
};

/* What a PathRecord between two base endpoints would say; P_Key 0 is any. NULL, or why there is
 * none. */
const char *sa_path(struct sa *sa, const struct endpoint *source,
		    const struct endpoint *destination, uint16_t pkey, struct sa_path *path);

enum { SA_ATTRIBUTE_COUNT = 18 };

struct sa_attribute_counters {
	const char *name; /* PathRecord */
	uint64_t requests;
	uint64_t refusals; /* answered with a status other than "no records" or success */
};

struct sa_counters {
	struct sa_attribute_counters attributes[SA_ATTRIBUTE_COUNT];
	uint64_t requests, refusals; /* in all, unsupported attributes included */
	uint64_t dropped;	     /* unanswered: not serving, unknown sender or wrong SA key */
	uint64_t shed;		     /* unanswered: stale, or a flood overran its queue */
	uint64_t joins, leaves, joins_refused;
	uint64_t joins_unheard; /* send-only, to a group with no listeners: ordinary */
	uint64_t reports, reports_lost;

	/* Now. */
	unsigned waiting, services, subscriptions, aliases;
};

const struct sa_counters *sa_counters(const struct sa *sa);
