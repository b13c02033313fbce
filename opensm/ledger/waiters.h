/*
 * Callbacks that wait for a counter to reach a number: a ledger sequence, or the number of a sweep.
 * A zeroed list is empty. Numbers are added in rising order.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/* `reached` is false if the wait was given up. */
typedef void waiter_fn(void *arg, bool reached);

struct waiters {
	GQueue queue;
};

void waiters_add(struct waiters *waiters, uint64_t number, waiter_fn *then, void *arg);
/* Calls and removes the oldest, if it waits for no more than `up_to`. It may change the list. */
bool waiters_wake_one(struct waiters *waiters, uint64_t up_to, bool reached);
/* The same for all of them. */
void waiters_wake(struct waiters *waiters, uint64_t up_to, bool reached);
/* These two remove without a call. */
void waiters_cancel(struct waiters *waiters, void *arg);
void waiters_clear(struct waiters *waiters);
