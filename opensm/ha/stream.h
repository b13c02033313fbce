/*
 * Replication: a stream of ledger batches from the master to one standby, each cut into pieces
 * that travel as Sets of CLASS_REPLICATION. The first batch of a stream is a full copy.
 * docs/internals/replication.md draws both ends.
 */
#pragma once

#include "core/sm.h"
#include "ha/ha.h"

enum { STREAM_VERSION = 1, ATTR_PIECE = 0x10 };

/* The modifier is the number of the piece in its batch. */
enum {
	PIECE_TICKET = WIRE_BYTES(24, 8),
	PIECE_STREAM = WIRE_BYTES(32, 8),
	PIECE_BATCH = WIRE_BYTES(40, 4), /* in the reply: how many batches have been applied */
	PIECE_BATCH_SIZE = WIRE_BYTES(44, 4),
};

/* A piece ends at byte 224, since some transports carry no more. */
enum { PIECE_DATA = 48, PIECE_DATA_SIZE = 224 - PIECE_DATA };
enum { MAX_BATCH_BYTES = 256 << 20 };

/* For this long after guaranteeing a stream, a master acknowledges nothing that it lacks. */
enum { GUARANTEE_MS = 1500 };

static inline uint32_t pieces_in(size_t batch_size)
{
	return (batch_size + PIECE_DATA_SIZE - 1) / PIECE_DATA_SIZE;
}

/* The master's end. */
struct sender;

enum sender_news { SENDER_IN_STEP, SENDER_FELL_BEHIND, SENDER_PIECE_FAILED };

/* It may not call the sender. */
typedef void sender_news_fn(void *arg, enum sender_news news);

struct sender *sender_new(struct sm *sm, sender_news_fn *tell, void *arg);
/* Only when idle, or when the MAD engine goes too. */
void sender_free(struct sender *sender);
bool sender_is_idle(const struct sender *sender);
bool sender_is_in_step(const struct sender *sender);
/* For how long, if it is. */
uint64_t sender_in_step_ms(const struct sender *sender);

/* The standby is alive and asks for state: starts the stream, or carries on with it. */
void sender_serve(struct sender *sender, uint16_t lid, uint64_t ticket);
/* Whether that is the standby which it serves. */
bool sender_serves(const struct sender *sender, uint16_t lid, uint64_t ticket);
/* The stream's ID if we can guarantee it, because the standby is in step. Otherwise 0. */
uint64_t sender_guarantee(const struct sender *sender);
/* The standby is out of reach: ends the stream once the last guarantee has run out. */
void sender_wind_down(struct sender *sender);
/* Ends it at once: the standby has died, or we will acknowledge nothing more. */
void sender_stop(struct sender *sender);
/* True once, when the standby has asked for state for a minute and is not in step. */
bool sender_has_got_stuck(struct sender *sender);
/* Fills in the replica's state and lag. */
void sender_describe(const struct sender *sender, struct manager_info *info);

/* Only receiver.c's set_state() changes it. */
enum receiver_state {
	RECEIVER_COLLECTING, /* the pieces of a batch */
	RECEIVER_APPLYING,   /* it, in slices */
	RECEIVER_APPLIED,    /* the reply to the next piece confirms it */
};

/* A standby's end. Starts zeroed. */
struct receiver {
	enum receiver_state state;
	uint64_t ticket; /* 0: nothing is accepted */
	uint64_t stream;
	uint32_t batches; /* applied */

	uint8_t *bytes; /* of the batch under way, then a flag for each of its pieces */
	uint32_t size, pieces_missing;

	struct update *update; /* unless collecting */
	struct timer *slicer;
};

/* A batch that is partly applied is finished first. */
void receiver_reset(struct receiver *receiver, uint64_t ticket);
/* Answers a replication MAD. True if the reply is the first to confirm a batch. */
bool receiver_take(struct receiver *receiver, struct sm *sm, uint16_t master_lid,
		   const struct mad_message *request);
