/*
 * Carries the master's events into the standbys' histories, through the ledger, so that a new
 * master knows what happened before it.
 */
#pragma once

#include "monitor/history.h"

struct shared_events;

struct shared_events *shared_events_new(struct sm *sm, struct history *history);
void shared_events_free(struct shared_events *shared);
/* Called by manager/order.c. */
void shared_events_on_record_changed(struct shared_events *shared,
				     const struct ledger_record *record);
