/* The policy in force outlives its master, so that a takeover never changes who may talk. */
#include "config/codec.h"
#include "core/policy_record.h"
#include "ha/internal.h"

static const struct event_type config_differs = { "config_differs", SEVERITY_WARNING };
static const struct event_type config_agrees = { "config_agrees", SEVERITY_INFO };
static const struct event_type policy_kept = { "policy_inherited", SEVERITY_WARNING };
static const struct event_type policy_unreadable = { "policy_unreadable", SEVERITY_ERROR };

static bool holds_running_policy(const struct ha *ha)
{
	return ha->replica.has_copy &&
	       ledger_get(ha->sm->ledger, LEDGER_POLICY, "", 1, &(size_t){ 0 });
}

void inherit_note_config(struct ha *ha)
{
	ha->policy.changed = true;
}

void ha_on_record_changed(struct ha *ha, const struct ledger_record *record)
{
	ha->policy.changed |= is_policy_record(record);
	ha->policy.files_record_due |= is_policy_record(record) && record->value;
}

static bool recorded_policy_is_own(const struct sm *sm)
{
	const struct policy *recorded = sm_recorded_policy(sm);
	bool equal = recorded && policy_equal(recorded, sm->config->policy);

	policy_unref(recorded);
	return equal;
}

void inherit_compare(struct ha *ha)
{
	if (!ha->policy.changed || ha->replica.receiver.state != RECEIVER_COLLECTING)
		return; /* half a batch is no policy */

	bool running = holds_running_policy(ha);
	bool differs = running && !recorded_policy_is_own(ha->sm);

	if (differs && !ha->policy.differs)
		emit(ha->sm->events, &config_differs, NULL,
		     "this manager's files give other partitions, QoS or routing than the master's; "
		     "if it takes over, it keeps the master's until 'ibsmctl reload'");
	else if (running && !differs && ha->policy.differs)
		emit(ha->sm->events, &config_agrees, NULL,
		     "this manager's files now give the policy that is in force");
	ha->policy.differs = differs;
	ha->policy.changed = false;
}

void inherit_policy(struct ha *ha)
{
	struct sm *sm = ha->sm;

	if (holds_running_policy(ha)) {
		const struct policy *policy = sm_recorded_policy(sm);

		if (!policy) {
			emit(sm->events, &policy_unreadable, NULL,
			     "cannot read the last master's policy, which is damaged or from a "
			     "later version of ibsmd; using this manager's own");
			return;
		}
		if (!policy_equal(policy, sm->policy))
			sm_set_policy(sm, policy);
		policy_unref(policy);
	}
	inherit_compare(ha);
	if (ha->policy.differs)
		emit(sm->events, &policy_kept, NULL,
		     "keeping the last master's partitions, QoS and routing; 'ibsmctl reload' puts "
		     "this manager's own files in force");
}
