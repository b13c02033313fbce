/*
 * The ledger: all state that the fabric cannot tell a successor, as keyed records.
 *
 * The master's parts write it and never learn where it goes; the store and the standbys follow
 * it. Keys and values are opaque bytes in a layout that does not depend on the machine. Each
 * layout is part of the stored format and is documented where it is written.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "glib_extras.h"
#include "ib/wire.h"
#include "ledger/waiters.h"

/* These numbers are stored and sent: never reuse one. */
enum ledger_kind {
	LEDGER_LID = 1,
	LEDGER_SWITCH = 2, /* digests that tell a standby what to read again */
	LEDGER_ROUTING = 3,
	LEDGER_DAMPED = 4,
	LEDGER_DRAINED = 5,
	LEDGER_GROUP = 6,
	LEDGER_MEMBER = 7,
	LEDGER_SERVICE = 8,
	LEDGER_SUBSCRIPTION = 9,
	LEDGER_ALIAS = 10,
	LEDGER_POLICY = 11,
	LEDGER_M_KEY = 12,	     /* stored, never replicated */
	LEDGER_REGISTERED_PORT = 13, /* the ports whose registrations are all here */
	LEDGER_STANDBY = 14,
	LEDGER_DISABLED = 15,
	LEDGER_OWN_FILES = 16,	  /* stored, never replicated */
	LEDGER_VIRTUAL_LID = 18,  /* only read: core/vports.c converts it */
	LEDGER_ADAPTIVE = 19,	  /* switches with adaptive routing, ours or another's */
	LEDGER_POLICY_INDEX = 20, /* these three hold what is too large for LEDGER_POLICY */
	LEDGER_PARTITION = 21,
	LEDGER_TABLE_DUMP = 22,
	LEDGER_JOB = 23,
	LEDGER_NEUTRON = 24, /* OpenStack's networks and ports */
	LEDGER_VPORT = 28,
	LEDGER_VIRTUALIZATION = 29,
	LEDGER_HOST_CABLE = 30,
	LEDGER_M_KEY_SECRET = 31, /* stored, never replicated */
	LEDGER_EVENT = 38,
	LEDGER_AT_REST = 40,
	LEDGER_ACCEPTED = 41,
	LEDGER_KIND_END,
};

static inline bool ledger_kind_is_known(int64_t kind)
{
	return kind >= LEDGER_LID && kind < LEDGER_KIND_END;
}

static inline bool ledger_kind_is_secret(enum ledger_kind kind)
{
	return kind == LEDGER_M_KEY || kind == LEDGER_M_KEY_SECRET;
}

/* Whether records of this kind are about one manager, and stay in its store. */
static inline bool ledger_kind_is_local(enum ledger_kind kind)
{
	return ledger_kind_is_secret(kind) || kind == LEDGER_OWN_FILES;
}

/* LEDGER_LID. Key: the port's GUID. Value: these fields. */
enum { LID_RECORD_BASE = WIRE_BYTES(0, 2), LID_RECORD_LMC = WIRE_BYTES(2, 1), LID_RECORD_SIZE = 3 };

struct ledger;

struct ledger_record {
	enum ledger_kind kind;
	const void *key;
	size_t key_size;   /* 1 to 65535 */
	const void *value; /* NULL: the record was deleted */
	size_t value_size;
};

/* The `key` and `key_size` arguments for a key that is one 64-bit number, such as a GUID. */
#define NUMBER_KEY(number) &(uint64_t){ GUINT64_TO_BE(number) }, sizeof(uint64_t)

/* 0 if the key is not such a number. */
static inline uint64_t ledger_key_number(const struct ledger_record *record)
{
	return record->key_size == sizeof(uint64_t) ? wire_get(record->key, WIRE_BYTES(0, 8)) : 0;
}

typedef void ledger_record_fn(void *arg, const struct ledger_record *record);

struct ledger *ledger_new(void);
void ledger_free(struct ledger *ledger);

/* Writing the value that a record already has does nothing. */
void ledger_put(struct ledger *ledger, enum ledger_kind kind, const void *key, size_t key_size,
		const void *value, size_t value_size);
/* The same; NULL deletes the record. */
void ledger_put_bytes(struct ledger *ledger, enum ledger_kind kind, const void *key,
		      size_t key_size, GBytes *value);
void ledger_delete(struct ledger *ledger, enum ledger_kind kind, const void *key, size_t key_size);
/* Valid until the record changes. Check the size: a record may come from a disk or a peer. */
const void *ledger_get(const struct ledger *ledger, enum ledger_kind kind, const void *key,
		       size_t key_size, size_t *value_size);
/* A copy of the value; NULL if there is no such record. */
GBytes *ledger_copy(const struct ledger *ledger, enum ledger_kind kind, const void *key,
		    size_t key_size);
/* In a repeatable order. `visit` may change or delete the record that it is given. */
void ledger_each(struct ledger *ledger, enum ledger_kind kind, ledger_record_fn *visit, void *arg);

/* Reports every change from now on. There is one watcher; NULL removes it. */
void ledger_watch(struct ledger *ledger, ledger_record_fn *changed, void *arg);
size_t ledger_count(const struct ledger *ledger, enum ledger_kind kind);
void ledger_clear(struct ledger *ledger, enum ledger_kind kind);

/*
 * Calls back, at once if it can, when all changes so far would survive our death: they are in the
 * store and on every standby that is in step. One that fails or lags is given up on within
 * a bounded time. `reached` is false if we stopped being master first; acknowledge nothing then.
 */
void ledger_when_safe(struct ledger *ledger, waiter_fn *then, void *arg);
/* Ends the waits that have this `arg` without a call. */
void ledger_cancel_waits(struct ledger *ledger, void *arg);

/* Whether this ledger is the subnet's. Without an election, as in unit tests, it always is. */
enum ledger_standing {
	LEDGER_NOT_MASTER,
	LEDGER_IN_DOUBT, /* a master that was frozen or cut off, and may have been replaced */
	LEDGER_MASTER,
};

/* Asked afresh at each call, so it is right on the first MAD after a freeze. */
enum ledger_standing ledger_standing(const struct ledger *ledger);
void ledger_ask_standing(struct ledger *ledger, enum ledger_standing (*ask)(void *arg), void *arg);
/* Ends all waits, now and later, as not safe. ledger_free() does this too. */
void ledger_resign(struct ledger *ledger);
/* Ends the waits that can end. To be called when the standing has changed. */
void ledger_review(struct ledger *ledger);
