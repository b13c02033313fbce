/*
 * Multicast groups, their members and their MLIDs. The SA decides who may join; this keeps the
 * result, in memory and in the ledger, and tells the trees which ports each MLID has.
 *
 * There are groups only while sm->serving. groups_on_serving_changed() loads and drops them
 * without calling a hook for each.
 */
#pragma once

#include "core/sm.h"

enum join_state {
	JOIN_FULL = 1,
	JOIN_NON_MEMBER = 2,
	JOIN_SEND_ONLY = 4,
	JOIN_SEND_ONLY_FULL = 8,
	JOIN_RECEIVES = JOIN_FULL | JOIN_NON_MEMBER,
	JOIN_SUSTAINS = JOIN_FULL | JOIN_SEND_ONLY_FULL, /* these create a group and keep it */
};

struct group {
	struct policy_group terms; /* MGID, P_Key, Q_Key, MTU, rate, SL and the like */
	uint8_t hop_limit;
	uint8_t lifetime; /* a time code */
	uint16_t mlid;	  /* the solicited-node groups of a partition share one */
	bool permanent;	  /* the policy's: it stays without members */
	unsigned sustainers;
	GQueue members;	     /* of struct member, oldest first */
	uint64_t payer_guid; /* the port that its MLID is charged to; 0 if none */

	/* Private. */
	bool names_payer; /* in its stored record; until then, all its sustainers are the payer's */
	GList in_mlid;
};

struct member {
	struct group *group;
	uint64_t guid;	    /* of its PortGID, which may be an alias */
	uint64_t port_guid; /* of its base endpoint */
	uint8_t join_state;
	bool proxy;
	uint64_t requester_guid; /* the port that it is charged to: its own, or the proxy */
	GList in_group, in_port; /* private */
};

struct groups;

struct groups *groups_new(struct sm *sm);
void groups_free(struct groups *groups);

/* Called by manager/order.c; core/sm.h says when. */
void groups_on_serving_changed(struct groups *groups);
void groups_on_published(struct groups *groups);
void groups_on_settled(struct groups *groups);
void groups_on_port_left(struct groups *groups, const struct endpoint *base);
void groups_on_reconfigured(struct groups *groups);

/* After a change by command: a tenant was made, set or deleted; a port has lost a partition. */
void groups_follow_tenant(struct groups *groups, uint16_t pkey);
void groups_review_port(struct groups *groups, uint64_t port_guid);

/* Groups and members. A visitor changes nothing. */

typedef void group_fn(void *arg, const struct group *group);
typedef void member_fn(void *arg, const struct member *member);

unsigned groups_count(const struct groups *groups);
unsigned groups_member_count(const struct groups *groups);
struct group *groups_find(const struct groups *groups, const uint8_t *mgid);
/* The first group whose MGID is above this one; with NULL, the first of all. */
struct group *groups_next(const struct groups *groups, const uint8_t *mgid);
/* In order of MGID. */
void groups_each(const struct groups *groups, group_fn *visit, void *arg);
void group_each_member(const struct group *group, member_fn *visit, void *arg);
void groups_each_membership(const struct groups *groups, uint64_t port_guid, member_fn *visit,
			    void *arg);

/* MLIDs, as the trees need them. */

/* The most that a port does in any group of an MLID. */
enum mlid_role { MLID_NONE, MLID_SENDS, MLID_RECEIVES };

/* Just after loading, a port may be unknown to the model or not in service yet. */
typedef void mlid_port_fn(void *arg, uint16_t mlid, uint64_t port_guid, enum mlid_role role);

/* The highest MLID that a group holds; LID_UNICAST_MAX if there is none. */
uint16_t groups_top_mlid(const struct groups *groups);
/* How many MLIDs every switch has room for. */
unsigned groups_mlid_capacity(const struct groups *groups);
/* Each port once, in a repeatable order; none if the MLID is free. */
void groups_each_port(const struct groups *groups, uint16_t mlid, mlid_port_fn *visit, void *arg);

/* Changes, for the SA. It has checked the request against the group and the partitions. */

enum { MEMBERSHIPS_PER_PORT = 8192, MEMBERSHIPS_IN_ALL = 1 << 21 };

struct member *groups_member(const struct groups *groups, const struct group *group, uint64_t guid);
/* One of the groups that hold an MLID, or NULL. */
struct group *groups_at(const struct groups *groups, uint16_t mlid);
/* The broadcast group that an MGID must agree with; NULL if there is none, or it is not IPoIB's. */
struct group *groups_broadcast(const struct groups *groups, const uint8_t *mgid);
/* An unused MGID of the kind that the SA assigns. */
void groups_choose_mgid(struct groups *groups, unsigned scope, uint8_t *mgid);

/* Multicast travels on routing's first lane: the SL of that lane which is nearest below `sl`. */
unsigned groups_first_lane_sl(const struct groups *groups, unsigned sl);

struct join_room {
	enum {
		ROOM_ENOUGH,
		ROOM_NO_MLID,
		ROOM_MLID_SHARE,
		ROOM_MEMBERSHIP_SHARE,
		ROOM_PORT_FULL,
		ROOM_ALL_FULL,
	} lack;
	unsigned limit; /* the one that was reached */
};

/* Whether a join fits the limits and its requester's share. With no group, it would create one. */
struct join_room groups_room(const struct groups *groups, const uint8_t *mgid,
			     const struct member *asked);

/* Copies the terms, hop limit, lifetime and payer. Join it next. NULL if no MLID is free. */
struct group *groups_create(struct groups *groups, const struct group *like);
/* Adds the join states of `like`, which also names the group, the port and the requester. */
struct member *groups_join(struct groups *groups, const struct member *like);
/* Takes states away. The member goes with its last, and a group with its last sustainer. */
void groups_leave(struct groups *groups, struct member *member, unsigned join_state);
/* Ends the memberships that a port holds under one GUID; with 0, all of them. */
void groups_expel(struct groups *groups, uint64_t port_guid, uint64_t guid);

/* The ports flagged `must_reregister` are about to be asked, and must join their groups again. */
void groups_await_rejoins(struct groups *groups);
/* They have had time to: ends the memberships that they did not renew. */
void groups_expel_unrenewed(struct groups *groups);

/* MGIDs */

/* Such a group has its broadcast group's terms. rdma_cm's UDP groups have another signature. */
bool mgid_is_ipoib(const uint8_t *mgid);
bool mgid_is_broadcast(const uint8_t *mgid);
struct label gid_label(const uint8_t *gid);
