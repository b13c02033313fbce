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

/* A reference to the policy that the fabric runs by: on a standby, the master's. */
const struct policy *sm_policy_in_force(const struct sm *sm);

/* Those of the kind LEDGER_POLICY with a longer key are tenants: tenants/records.c. */
static inline bool is_policy_record(const struct ledger_record *record)
{
	return (record->kind == LEDGER_POLICY && record->key_size == 1) ||
	       record->kind == LEDGER_POLICY_INDEX || record->kind == LEDGER_PARTITION ||
	       record->kind == LEDGER_TABLE_DUMP;
}
