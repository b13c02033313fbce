/*
 * What the files of the election share. docs/internals/election.md draws its state machines.
 *
 * poll.c keeps asking the other managers who they are, and responder.c answers them. Whatever they
 * learn ends in ha_decide(), which looks at the whole picture: master.c decides for a master, and
 * standby.c in every other role.
 */
#pragma once

#include "ha/ha.h"
#include "ha/peers.h"

/* A master writes for this long after it last ran: well below a standby's patience. */
enum { LEASE_MS = 2000 };
/*
 * A master whose link drops is replaced sooner than that. So after a stall of this length, its
 * SMPs wait until it has polled the other managers, but no longer than this again.
 */
enum { SHORT_STALL_MS = 500 };

/* Only ha_set_role() changes it. sm->state, the standard's coarser state, follows from it. */
enum role {
	ROLE_STARTING,	/* discovering; may become master with the state in its store */
	ROLE_DEFERRING, /* discovering, but another manager may have served since */
	ROLE_STANDBY,
	ROLE_MASTER,
	/* Masters in doubt: they may have been replaced unawares, so neither write nor answer. */
	ROLE_MASTER_WAS_FROZEN,
	ROLE_MASTER_WAS_CUT_OFF,
	ROLE_NOT_ACTIVE, /* disabled by the master, or stopped */
};

/* Whether the model is good enough to hold an election on. */
enum view { VIEW_STALE, VIEW_CURRENT, VIEW_LINK_DOWN };

struct standby {
	struct peer *master; /* NULL while the subnet has none that we can follow */
	uint32_t master_instance;
	uint64_t waiting_since_ms; /* for another to take the vacant subnet; 0 if we are not */
	uint64_t successor, handed_over_ms; /* the GUID that we handed over to, and when */
	bool warned;			    /* of a master that we can neither follow nor replace */
};

/* How far our ledger can be relied on. */
struct replica {
	struct receiver receiver;
	uint64_t distrusted_ms;	      /* guarantees asked for before this do not count */
	uint64_t guaranteed_until_ms; /* by the master */
	uint64_t complete_until_ms;   /* until then it has acknowledged nothing that we lack */
	int64_t served_ms; /* when hosts were last answered from this ledger, by us or its master */
	bool has_copy;	   /* of a running master's ledger */
	bool complete;	   /* with no master: it holds all that the last one acknowledged */
};

/* Whether the master has had to ask hosts to register again. Only master.c's set_reregistration()
 * changes it. */
enum reregistration {
	REREGISTRATION_ASKED,	   /* incomplete, so hosts have been asked to register again */
	REREGISTRATION_DUE,	   /* they will be, once the SA answers */
	REREGISTRATION_REFRESHING, /* complete, but hosts may still know only the old master's LID
				    */
	REREGISTRATION_NONE,	   /* complete, and no host was asked */
};

/* The ledger's list of registered ports. */
enum registered {
	REGISTERED_CURRENT,
	REGISTERED_OUTDATED,  /* to be rebuilt when the sweep has settled */
	REGISTERED_INHERITED, /* still being compared with the running ports; outdated next */
};

struct master {
	enum reregistration reregistration;
	enum registered registered;
	bool contested; /* another master has been at work */
	bool has_lease;
	uint64_t wary_until_ms; /* after a short stall */
	struct feed *last_run;	/* see standby_list_honour_last_run() */
};

/* Only handover.c's set_stage() changes it. */
enum handover_stage {
	HANDOVER_NONE,
	HANDOVER_DRAINING, /* we write nothing, and the standby catches up */
	HANDOVER_OFFERED,  /* we stand by, and HANDOVER is not answered yet */
};

struct handover {
	enum handover_stage stage;
	struct peer *to;
	bool chosen; /* by the administrator */
	struct timer *timer;
	uint64_t began_ms;
	ha_handover_fn *then;
	void *arg;
};

struct responder {
	uint64_t predecessor, took_over_ms; /* the GUID whose HANDOVER we last took, and when */
	uint32_t activity;	      /* the ActCount in its HANDOVER, which a repeat has too */
	struct mad_message held_poll; /* see responder_release() */
	uint8_t held_bytes[MAD_SIZE];
};

/* See inherit.c and access.c. */
struct inheritance {
	bool differs; /* the policy of our own files, from the one in force */
	bool changed; /* one of the two, since they were compared */
	bool files_record_due, tables_check_due;
};

/* The managers as an observer sees them. */
struct onlooker {
	GArray *managers,
		*draft; /* of struct manager_info: from the last poll, and from this one */
	struct pass *pass;
	uint64_t polled_ms;
	uint64_t master; /* its port GUID, or 0 */
	bool due;
};

struct ha {
	struct sm *sm;
	struct sweeper *sweeper;
	struct store *store;
	struct timer *ticker, *decider;
	struct smp_queue own_queue;
	uint64_t started_ms;
	uint64_t awake_ms; /* when the loop was last seen to run */
	uint32_t instance, activity, ticks;
	unsigned priority, configured_priority;

	enum role role;
	enum view view;
	bool link_active; /* our own port, when last seen */
	bool stopping;
	loop_fn *stopped;
	void *stopped_arg;

	struct peers peers;
	struct standby standby;
	struct replica replica;
	struct master master;
	struct handover handover;
	struct responder responder;
	struct inheritance policy;
	struct onlooker onlooker;
	struct relay *relay;
};

#define for_each_reachable_port(port, fabric) for_each_end_port (port, (fabric)->nodes)

static inline uint64_t ha_now_ms(const struct ha *ha)
{
	return loop_now_ms(ha->sm->loop);
}

static inline bool is_in_doubt(const struct ha *ha)
{
	return ha->role == ROLE_MASTER_WAS_FROZEN || ha->role == ROLE_MASTER_WAS_CUT_OFF;
}

/* ha.c */
void ha_set_role(struct ha *ha, enum role role);
void ha_decide(struct ha *ha);
void ha_decide_soon(struct ha *ha);
/* Notices a freeze. To be called before speaking for ourselves. */
void ha_check_clock(struct ha *ha);
/* Reads the whole fabric before deciding anything more. */
void ha_rediscover(struct ha *ha);
struct sm_info ha_own_info(struct ha *ha);

/* onlooker.c */
void onlooker_poll(struct ha *ha, bool even_if_early);

/* own_port.c */
void own_port_check(struct ha *ha); /* at the start */
void own_port_watch(struct ha *ha); /* now and then */

/* responder.c: listens for SMInfo. */
mad_listener_fn responder_take;
/* Answers a poll that was held back, once its reason has passed. */
void responder_release(struct ha *ha);

/* standby.c */
void standby_decide(struct ha *ha);
/* Standby from now on, with no master yet. */
void standby_begin(struct ha *ha);
void standby_leave_master(struct ha *ha);
/* Listens for replication MADs. */
mad_listener_fn standby_take_piece;

/* replica.c */
void replica_note_answer(struct ha *ha, const struct peer *master);
void replica_note_hung_master(struct ha *ha);
/* A peer has died, restarted, fallen silent or shown itself as master. */
void replica_note_loss(struct ha *ha, const struct peer *peer);
/* It may lack something, until a master's next guarantee. */
void replica_mark_incomplete(struct ha *ha);
bool replica_holds_stream(const struct ha *ha, uint64_t stream);
bool fabric_points_at_us(const struct fabric *fabric);

/* master.c */
/* Unless the state is `complete`, hosts are asked to register again. */
void master_begin(struct ha *ha, bool complete, const char *why);
void master_decide(struct ha *ha);
/* Gives the MAD engine its lease if we may write, and withdraws it if not. */
void master_set_lease(struct ha *ha);
/* The same, and restarts the sweeps if they lacked it. */
void master_renew_lease(struct ha *ha);
void master_note_settled(struct ha *ha);
void master_note_port(struct ha *ha, const struct peer *peer, const uint8_t *port_info);

/* registered.c */
void registered_inherit(struct ha *ha, bool complete);
/* After each discovery: flags the running ports that an inherited list lacks. */
void registered_check(struct ha *ha);
void registered_update(struct ha *ha);

/* standby_list.c */
void standby_list_update(struct ha *ha);
/* For a master after a restart: keeps the guarantees that the last run may have given. */
void standby_list_honour_last_run(struct ha *ha);
/* Looks for the standbys that the master lists. True if we know them all. */
bool standby_list_seek(struct ha *ha);
/* Records the policy in a form that every standby can read. */
void standby_list_suit_policy(struct ha *ha);
/* Whether the peer says that its files differ from the policy in force, and is able to tell. */
bool peer_files_differ(const struct peer *peer);
/* Whether it may know nothing of our adaptive routing. */
bool peer_lacks_adaptive(const struct peer *peer);
sender_news_fn standby_list_hear_sender;

/* handover.c */
void handover_begin(struct ha *ha, struct peer *to, bool chosen);
void handover_proceed(void *ha);
void handover_end(struct ha *ha, const char *failure);
/* The standby that would serve best; NULL if there is none. */
struct peer *handover_candidate(const struct ha *ha);

/* inherit.c: the policy that outlives a master. */
void inherit_note_config(struct ha *ha);
void inherit_compare(struct ha *ha);
void inherit_policy(struct ha *ha);
