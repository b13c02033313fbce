/*
 * What the files of the election share.
 *
 * peers.c keeps asking the other managers who they are, and responder.c answers them. Whatever
 * they learn ends in ha_decide(), which looks at the whole picture: follower.c decides for a
 * manager that is not master, leader.c for one that is.
 */
#pragma once

#include "ha/ha.h"
#include "ha/sminfo.h"
#include "ha/stream.h"

/* A master writes for this long after it last ran: well below a standby's patience. */
enum { LEASE_MS = 2000 };

/* Another port with the IsSM bit. */
struct peer {
	struct ha *ha;
	uint64_t guid;
	struct sm_info info; /* its last answer to our own poll */
	bool answered;
	bool gone;     /* freed once nothing refers to it */
	bool followed; /* it is or has been our master */
	enum manager_trust trust;
	uint64_t shown_m_key; /* the last that it sent us and that we accepted */

	/* Polling */
	struct timer *timer;
	uint64_t asked_ms;
	unsigned asked_canvass, known_canvass; /* that of the poll under way, and of the last */
	unsigned requests;		       /* in flight, of any kind */
	bool asking, probing;		       /* an SMInfo Get is in flight; a PortInfo Get is */
	bool ask_again;			       /* as soon as this poll has ended */
	bool port_answers;		       /* a probe was answered during this poll */
	unsigned silent_ms;		       /* the polls that it has missed in a row, in time */
	unsigned mute_ms;		       /* those of them during which its port did answer */
	unsigned paused_ms; /* a master that stays paused is of no more use than a silent one */
	unsigned silent_probes;

	/* As seen by a master */
	struct sender *sender;
	bool in_step;
	uint64_t in_step_ms; /* since when */
	bool passed_over;    /* not to be handed the subnet for its rank alone */
	bool disabled;	     /* by us */
	uint64_t nudged_ms;
	uint64_t outbid_ms; /* since when tie_outbid() has held; 0 if it does not */
};

struct handover {
	struct peer *to; /* NULL: none is under way */
	bool chosen, offered;
	struct timer *timer;
	uint64_t began_ms;
	ha_handover_fn *then;
	void *arg;
};

struct ha {
	struct sm *sm;
	struct sweeper *sweeper;
	struct store *store;
	struct timer *ticker, *decider;
	uint64_t started_ms;
	struct smp_queue own_queue;
	uint64_t awake_ms; /* when the loop was last seen to run */
	int64_t served_ms; /* when hosts were last answered from this ledger, by us or its master */
	uint32_t instance, activity, ticks;
	unsigned priority, configured_priority;

	GPtrArray *peers; /* by GUID */
	GHashTable *peers_by_guid;
	unsigned canvass; /* rises when all must be asked afresh */
	bool sees_fabric; /* the model is good enough to hold an election on */
	bool link_down, link_active;
	uint64_t sought_ms; /* when we last read the whole fabric to find a manager */

	/* Not master */
	struct peer *master;
	uint32_t followed_instance;
	struct receiver receiver;
	bool has_copy;
	uint64_t voided_ms;	    /* promises asked for before this do not count */
	uint64_t promised_until_ms; /* by the master */
	uint64_t covered_until_ms;  /* until then it has acknowledged nothing that we lack */
	bool proven;		    /* with no master: our ledger is the last one's, whole */
	uint64_t waiting_since_ms;  /* for another to take the vacant subnet; 0 if we are not */
	uint64_t successor, handed_over_ms;
	bool deferred; /* to another manager, at any time since the start */
	bool told_of_key;

	/* Master */
	bool vouch_due;	       /* for the store, once a takeover is complete */
	bool began_whole;      /* no host was asked to register when we began to lead */
	bool asking_all;       /* hosts will be asked to register once the SA answers */
	bool roster_unchecked; /* inherited, and not yet compared with the running ports */
	bool roster_outdated;  /* to be rebuilt when the sweep has settled */
	const char *doubt;     /* what befell us, if we may have been replaced without knowing */
	bool contested;	       /* another master has been at work */
	bool writing;
	uint64_t predecessor, took_over_ms;
	struct handover handover;
	struct feed *old_promises;    /* see standbys_honour_last_run() */
	struct mad_message held_poll; /* see responder_release() */
	uint8_t held_bytes[MAD_SIZE];

	/* The policy */
	bool config_differs, policy_changed;
	bool files_record_due, tables_check_due; /* see access.c */

	bool stopping;
	loop_fn *stopped;
	void *stopped_arg;
};

/* Skips those that are gone. Not for `break`. */
#define for_each_peer(each, ha)                                                              \
	for (guint each##_at = 0; each##_at < (ha)->peers->len; each##_at++)                 \
		for (struct peer *each = (ha)->peers->pdata[each##_at]; each && !each->gone; \
		     each = NULL)

/* ha.c */
void ha_decide(struct ha *ha);
void ha_decide_soon(struct ha *ha);
/* Notices a freeze. To be called before speaking for ourselves. */
void ha_check_clock(struct ha *ha);
/* Reads the whole fabric before deciding anything more. */
void ha_rediscover(struct ha *ha);
struct sm_info ha_own_info(struct ha *ha);

/* peers.c */
struct peer *peer_find(const struct ha *ha, uint64_t guid);
/* Begins to poll a port that is said to be a manager's. NULL while we know of no way to it. */
struct peer *peer_seek(struct ha *ha, uint64_t guid);
/* NULL if we cannot reach it. */
struct port *peer_port(const struct peer *peer);
struct label peer_label(const struct peer *peer);
void peer_ask(struct peer *peer);
/* Takes what a peer says of itself for true, and the reply to a poll under way for outdated. */
void peer_believe(struct peer *peer, const struct sm_info *info);
/* Silent for longer than a slow manager may be. */
bool peer_is_lost(const struct peer *peer);
bool peer_is(const struct peer *peer, enum sm_state state);
/* An SMInfo Set. `done` may be NULL. */
typedef void peer_told_fn(struct peer *peer, enum mad_outcome outcome);
void peer_tell(struct peer *peer, enum sm_control control, const struct sm_info *info,
	       peer_told_fn *done);
/* Prompts another vendor's master to look at us again. */
void peer_nudge(struct peer *peer);
void peers_canvass(struct ha *ha);
/* Whether each has answered since the canvass began, or has been silent for `patience_ms`. */
bool peers_canvassed(const struct ha *ha, unsigned patience_ms);
/* Whether the first poll of any is still under way. */
bool peers_unpolled(const struct ha *ha);
/* The best trusted one that is master; NULL if none is. */
struct peer *peers_master(const struct ha *ha);
void peers_take_from_model(struct ha *ha);
void peers_reap(struct ha *ha);
void peer_free(void *peer);

/* trust.c */
enum manager_trust trust_in(const struct config *config, const struct sm_info *info);
bool peer_is_unknown(const struct peer *peer);
/* After an answer or a reload; says so if the peer is new or the verdict has changed. */
void peer_judge(struct peer *peer, bool is_new);

/* own_port.c */
void own_port_check(struct ha *ha); /* at the start */
void own_port_watch(struct ha *ha); /* now and then */

/* standbys.c */
void standbys_update(struct ha *ha);
/* Records the policy in a form that every standby can read. */
void standbys_suit_policy(struct ha *ha);
/* Whether the peer says that its files differ from the policy in force, and is able to tell. */
bool peer_files_differ(const struct peer *peer);
/* On leading after a restart: keeps the promises that the last run may have made. */
void standbys_honour_last_run(struct ha *ha);
/* Looks for those that the master lists. True if we know them all. */
bool standbys_seek(struct ha *ha);

/* responder.c: listens for SMInfo. */
void responder_take(void *ha, const struct mad_message *request);
/* Answers a poll that was held back, once its reason has passed. */
void responder_release(struct ha *ha);

/* follower.c */
void follower_decide(struct ha *ha);
/* Standby from now on, with no master yet. */
void follower_begin(struct ha *ha);
/* Listens for replication MADs. */
void follower_take_piece(void *ha, const struct mad_message *request);

/* proof.c: whether our ledger holds all that was ever acknowledged. */
void proof_note_answer(struct ha *ha, const struct peer *master);
void proof_note_mute_port(struct ha *ha);
/* A peer has died, restarted, fallen silent or shown itself as master. */
void proof_note_loss(struct ha *ha, const struct peer *peer);
void proof_void(struct ha *ha);
bool proof_holds_stream(const struct ha *ha, uint64_t stream);
/* Whether hosts have gone unanswered for so long that they may have given up a request. */
bool outage_is_long(const struct ha *ha);
void outage_note_served(struct ha *ha);
bool fabric_points_at_us(const struct fabric *fabric);

/* roster.c */
void roster_inherit(struct ha *ha, bool whole);
/* After each look: flags the running ports that an inherited roster lacks. */
void roster_check(struct ha *ha);
void roster_update(struct ha *ha);

/* leader.c */
void leader_note_settled(struct ha *ha);
void leader_begin(struct ha *ha, bool whole, const char *why);
void leader_end(struct ha *ha);
void leader_decide(struct ha *ha);
void leader_note_port(struct ha *ha, const struct peer *peer, const uint8_t *port_info);
void leader_renew_lease(struct ha *ha);
void leader_doubt(struct ha *ha, const char *doubt);
void leader_sender_changed(void *peer);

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
