/* The other managers: peers.c keeps the set, poll.c polls them, and trust.c judges them. */
#pragma once

#include "ha/sminfo.h"
#include "ha/stream.h"

/* A poll is an SMInfo Get. While it is unanswered, probes read the peer's PortInfo. */
struct poll {
	struct timer *timer;
	uint64_t sent_ms;
	unsigned round;	      /* in which it was sent; 0 if its answer is outdated already */
	unsigned ended_round; /* that of the last poll that ended; 0 if none has */
	unsigned silent_probes;
	bool in_flight, checking;
	bool repeat;	    /* as soon as this one has ended */
	bool port_answered; /* a check of its IsSM bit, during this poll */
};

/* Another port with the IsSM bit. */
struct peer {
	struct ha *ha;
	uint64_t guid;
	struct sm_info info; /* its last answer to our own poll */
	enum manager_trust trust;
	uint64_t shown_m_key; /* the last that it sent us and that we accepted */
	bool answered;
	bool gone;     /* freed once nothing refers to it */
	bool followed; /* it is or has been our master */

	struct poll poll;
	unsigned requests;  /* in flight, of any kind */
	unsigned silent_ms; /* how long it has missed polls */
	unsigned hung_ms;   /* the part of that during which its port did answer */
	unsigned paused_ms; /* a master that stays paused is of no more use than a silent one */

	/* As seen by a master */
	struct sender *sender;
	bool passed_over;    /* not to be handed the subnet for its rank alone */
	bool disabled;	     /* by us */
	uint64_t trap144_ms; /* when we last sent it one */
	uint64_t outbid_ms;  /* since when tie_outbid() has held; 0 if it does not */
};

struct peers {
	GPtrArray *list; /* in order of GUID */
	GHashTable *by_guid;
	unsigned round;	    /* rises when all must be polled afresh */
	uint64_t sought_ms; /* when we last read the whole fabric to find a manager */
};

/* Skips those that are gone. Not for `break`. */
#define for_each_peer(each, ha)                                                                   \
	for (guint each##_at = 0; each##_at < (ha)->peers.list->len; each##_at++)                 \
		for (struct peer *each = (ha)->peers.list->pdata[each##_at]; each && !each->gone; \
		     each = NULL)

/* peers.c */
struct peer *peer_find(const struct ha *ha, uint64_t guid);
/* Begins to poll a port that is said to be a manager's. NULL while we know of no way to it. */
struct peer *peer_seek(struct ha *ha, uint64_t guid);
/* NULL if we cannot reach it. */
struct port *peer_port(const struct peer *peer);
struct label peer_label(const struct peer *peer);
/* Silent for longer than a slow manager may be. */
bool peer_is_lost(const struct peer *peer);
bool peer_is(const struct peer *peer, enum sm_state state);
/* `how` ends the event's sentence. */
void peer_mark_gone(struct peer *peer, const char *how);
/* The best trusted one that is master; NULL if none is. */
struct peer *peers_master(const struct ha *ha);
void peers_take_from_model(struct ha *ha);
void peers_reap(struct ha *ha);
void peer_free(void *peer);

/* poll.c */
void peer_poll(struct peer *peer);
loop_fn peer_timer_expired;
/* Takes a peer's own request as its answer, and ignores the reply to a poll under way. */
void peer_take_word(struct peer *peer, const struct sm_info *info);
/* Begins a round of polls. */
void peers_poll_all(struct ha *ha);
/* Whether each has answered in this round, or has been silent for `patience_ms`. */
bool peers_all_polled(const struct ha *ha, unsigned patience_ms);
/* Whether the first poll of any is still under way. */
bool peers_unpolled(const struct ha *ha);
/* An SMInfo Set. `done` may be NULL. */
typedef void peer_command_fn(struct peer *peer, enum mad_outcome outcome);
void peer_command(struct peer *peer, enum sm_control control, const struct sm_info *info,
		  peer_command_fn *done);
/* "My priority has changed": it makes another vendor's master poll us again. */
void peer_send_trap144(struct peer *peer);

/* admission.c */
enum manager_trust trust_in(const struct config *config, const struct sm_info *info);
bool peer_is_unknown(const struct peer *peer);
/* After an answer or a reload. Emits an event if the peer is new or its trust has changed. */
void peer_update_trust(struct peer *peer, bool is_new);
