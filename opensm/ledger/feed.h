/*
 * Feeds: how the store and the standbys follow the ledger, one batch at a time.
 *
 * A batch leads from one state of the ledger to a later one, and is applied whole or not at all.
 * What waits in a feed never outgrows the ledger by much: past that, a full copy replaces it.
 */
#pragma once

#include "ledger/ledger.h"

struct feed;

enum feed_flags {
	FEED_COPY_FIRST = 1,  /* its reader starts with nothing */
	FEED_LOCAL_KINDS = 2, /* those that are never replicated too */
};

/* `changed` is called from inside a change to the ledger: it should only start a timer. */
struct feed *feed_new(struct ledger *ledger, enum feed_flags flags, void (*changed)(void *arg),
		      void *arg);
void feed_free(struct feed *feed);

/* The next batch; NULL if there is nothing new, or the last one is still unconfirmed. */
GBytes *feed_take(struct feed *feed);
void feed_confirm(struct feed *feed);
/* The batch last taken was lost: the next is a full copy. */
void feed_restart(struct feed *feed);
/* Whether ledger_when_safe() waits for this feed. At first it does not. */
void feed_set_awaited(struct feed *feed, bool awaited);
bool feed_is_drained(const struct feed *feed);
/* How many changes are unconfirmed; during a full copy, the records in it too. */
uint64_t feed_lag(const struct feed *feed);
