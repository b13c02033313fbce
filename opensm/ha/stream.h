/*
 * Replication: a stream of ledger batches from the master to one standby, each cut into pieces
 * that travel as Sets of CLASS_REPLICATION. The first batch of a stream is a full copy.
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

/* After vouching for a stream, a master acknowledges nothing that it lacks for this long. */
enum { PROMISE_MS = 1500 };

static inline uint32_t pieces_in(size_t batch_size)
{
	return (batch_size + PIECE_DATA_SIZE - 1) / PIECE_DATA_SIZE;
}

/* The master's end. */
struct sender;

/* `changed` hears when the standby's state changes or it stops answering. It may not call back. */
struct sender *sender_new(struct sm *sm, loop_fn *changed, void *arg);
/* Only when idle, or when the MAD engine goes too. */
void sender_free(struct sender *sender);
bool sender_is_idle(const struct sender *sender);
bool sender_is_in_step(const struct sender *sender);

/* The standby is alive and asks for state: starts the stream, or carries on with it. */
void sender_serve(struct sender *sender, uint16_t lid, uint64_t ticket);
/* Makes the promise and gives the stream's ID, if the standby is in step. Otherwise 0. */
uint64_t sender_vouch(const struct sender *sender);
/* The standby is out of reach: ends the stream once the last promise has run out. */
void sender_wind_down(struct sender *sender);
/* Ends it at once: the standby has died, or we will acknowledge nothing more. */
void sender_stop(struct sender *sender);
/* True once, when the standby has asked for state for a minute and is not in step. */
bool sender_has_got_stuck(struct sender *sender);
/* Fills in the replica's state and lag. */
void sender_describe(const struct sender *sender, struct manager_info *info);

/* A standby's end. Starts zeroed. */
struct receiver {
	uint64_t ticket; /* 0: nothing is accepted */
	uint64_t stream;
	uint32_t batches; /* applied */

	uint8_t *bytes; /* of the batch under way, then a flag for each of its pieces */
	uint32_t size, pieces_missing;

	struct update *update; /* of a batch that has arrived, and is partly applied */
	struct timer *slicer;
};

/* A batch that is partly applied is finished first. */
void receiver_reset(struct receiver *receiver, uint64_t ticket);
/* Answers a replication MAD. True if the reply is the first to confirm a batch. */
bool receiver_take(struct receiver *receiver, struct sm *sm, uint16_t master_lid,
		   const struct mad_message *request);
