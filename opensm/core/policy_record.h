/* The policy in force, and its records in the ledger. */
#pragma once

#include "core/sm.h"

/* Takes a reference, records the policy in the ledger if we are master, and notifies. */
void sm_set_policy(struct sm *sm, const struct policy *policy);
/* For a new master. */
void sm_record_policy(struct sm *sm);
/* A reference to the policy in the ledger; NULL if there is none that can be read. */
const struct policy *sm_recorded_policy(const struct sm *sm);

/* For a master: whether a standby can read the policy only as one record, as 0.2.0 does. */
void sm_record_policy_whole(struct sm *sm, bool whole);

static inline bool ledger_kind_is_policy(enum ledger_kind kind)
{
	return kind == LEDGER_POLICY || kind == LEDGER_POLICY_INDEX || kind == LEDGER_PARTITION ||
	       kind == LEDGER_TABLE_DUMP;
}
