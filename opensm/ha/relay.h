/*
 * The relay: a standby asks its master a question over the fabric, and gets the answer. Both are
 * bytes that mean nothing here. docs/internals/api.md has the wire format.
 */
#pragma once

#include "ha/ha.h"

struct relay;

enum { RELAY_QUESTION_BYTES_MAX = 8 << 20, RELAY_ANSWER_BYTES_MAX = 256 << 20 };

enum relay_outcome {
	RELAY_ANSWERED,
	RELAY_NOT_TAKEN,   /* the master has not acted on it, and it may be asked again */
	RELAY_UNSUPPORTED, /* the master takes no questions, is not an ibsmd, or has just died */
	RELAY_LOST,	   /* the master may or may not have acted on it */
};

/* Where an answer goes. */
struct relay_origin {
	uint64_t ticket, id;
	uint16_t lid;
};

/* Neither keeps the bytes without a reference of its own. `answer` is NULL unless answered. */
typedef void relay_answer_fn(void *arg, enum relay_outcome outcome, GBytes *answer);
typedef void relay_question_fn(void *arg, const struct relay_origin *origin, GBytes *question);

struct relay *relay_new(struct ha *ha);
/* Only when the MAD engine goes too. */
void relay_free(struct relay *relay);
struct relay *ha_relay(const struct ha *ha);

/* `then` is called once, unless the question is cancelled. It may be called before this returns. */
void relay_ask(struct relay *relay, GBytes *question, relay_answer_fn *then, void *arg);
/* Forgets the questions that have this `arg`. The master may act on them all the same. */
void relay_cancel(struct relay *relay, void *arg);

/* Takes questions while we are master, each once. NULL ends that. */
void relay_listen(struct relay *relay, relay_question_fn *listener, void *arg);
void relay_answer(struct relay *relay, const struct relay_origin *origin, GBytes *answer);
