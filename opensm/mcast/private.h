/* What the files of this folder share. */
#pragma once

#include "ib/sa.h"
#include "mcast/groups.h"
#include "mcast/quota.h"

enum { MLID_COUNT = LID_MULTICAST_MAX - LID_MULTICAST_MIN + 1 };

/* The memberships of one port. */
struct member_port {
	uint64_t port_guid;
	GQueue members;
	unsigned proxied;      /* how many of them are charged to other ports */
	uint32_t pkeys_digest; /* of the table that they were last checked against; 0: none */
};

struct groups {
	struct sm *sm;
	GTree *by_mgid;
	GHashTable *members; /* a set, by group and GUID; never iterated */
	GHashTable *ports;   /* by port GUID */
	struct mlids *mlids;
	struct quota *mlid_quota, *membership_quota;
	uint32_t mgid_serial;
	unsigned sl_stride; /* the one in force when the groups got their SLs; 0 unless serving */
	bool quiet;	    /* loading or dropping: neither the ledger nor a hook is told */
	bool incomplete;    /* a group of the policy found no MLID */
};

/* NULL if the port is in no group. */
static inline struct member_port *member_port(const struct groups *groups, uint64_t port_guid)
{
	return g_hash_table_lookup(groups->ports, &port_guid);
}

/* charges.c */
void charge_member(struct groups *groups, const struct member *member, int amount);
/* Moves the charge for the group's MLID; to nobody with 0. */
void charge_group(struct groups *groups, struct group *group, uint64_t payer_guid);
/* Charges the MLID to a port that sustains the group. */
void choose_payer(struct groups *groups, struct group *group);
/* To be called when a sustaining membership of this requester has come or gone. */
void review_payer(struct groups *groups, struct group *group, uint64_t requester_guid);

/* groups.c */
/* The ports that are in any group, as a copy: expelling one may empty others. */
GArray *groups_port_guids(const struct groups *groups);
typedef bool member_test_fn(void *arg, const struct member *member);
void groups_expel_if(struct groups *groups, uint64_t port_guid, member_test_fn *must_go, void *arg);
struct group *group_add(struct groups *groups, const struct group *like);
void group_delete(struct groups *groups, struct group *group);
void groups_clear(struct groups *groups);

/* mgid.c */
enum { SOLICITED_PREFIX_SIZE = 13 };
bool mgid_is_solicited_node(const uint8_t *mgid);

/* mlids.c */
struct mlids *mlids_new(void);
void mlids_free(struct mlids *mlids);
unsigned mlids_used(const struct groups *groups);
/* The MLID that a new group would get; 0 if there is none. */
uint16_t mlid_choose(const struct groups *groups, const uint8_t *mgid);
/* Whether a stored group may have the MLID that it names. */
bool mlid_is_open_to(const struct groups *groups, const struct group *group);
void mlid_add_group(struct groups *groups, struct group *group);
void mlid_remove_group(struct groups *groups, struct group *group);
/* A member's join state has changed from `before`. */
void mlid_update(struct groups *groups, const struct member *member, unsigned before);

/* stored.c */
void store_group(struct groups *groups, const struct group *group, bool exists);
void record_membership(struct groups *groups, const struct member *member);
bool member_is_stored(const struct groups *groups, const struct member *member);
void load_groups(struct groups *groups);
