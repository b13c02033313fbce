/* The policy in force outlives its master, so that a takeover never changes who may talk. */
#include "ha/internal.h"

static const struct event_type config_differs = { "config_differs", SEVERITY_WARNING };
static const struct event_type config_agrees = { "config_agrees", SEVERITY_INFO };
static const struct event_type policy_kept = { "policy_inherited", SEVERITY_WARNING };
static const struct event_type policy_unreadable = { "policy_unreadable", SEVERITY_ERROR };

/* NULL unless we hold a running master's. Valid until the record changes. */
static GBytes *running_policy(const struct ha *ha)
{
	size_t size;
	const void *bytes = ledger_get(ha->sm->ledger, LEDGER_POLICY, "", 1, &size);

	return bytes && ha->has_copy ? g_bytes_new_static(bytes, size) : NULL;
}

void inherit_note_config(struct ha *ha)
{
	g_clear_pointer(&ha->own_policy, g_bytes_unref);
	ha->own_policy = policy_encode(ha->sm->config->policy);
	ha->policy_changed = true;
}

void ha_on_record_changed(struct ha *ha, const struct ledger_record *record)
{
	ha->policy_changed |= record->kind == LEDGER_POLICY;
	ha->files_record_due |= record->kind == LEDGER_POLICY && record->value;
}

/* Another version may record the same policy in other bytes. */
static bool is_own_policy(const struct ha *ha, GBytes *running)
{
	if (g_bytes_equal(running, ha->own_policy))
		return true;

	const struct policy *policy = policy_inherit(running, ha->sm->config->policy, NULL);

	if (!policy)
		return false;

	g_autoptr(GBytes) encoded = policy_encode(policy);

	policy_unref(policy);
	return g_bytes_equal(encoded, ha->own_policy);
}

void inherit_compare(struct ha *ha)
{
	if (!ha->policy_changed)
		return;

	g_autoptr(GBytes) running = running_policy(ha);
	bool differs = running && !is_own_policy(ha, running);

	if (differs && !ha->config_differs)
		emit(ha->sm->events, &config_differs, NULL,
		     "this manager's files give other partitions, QoS or routing than the master's; "
		     "if it takes over, it keeps the master's until 'ibsmctl reload'");
	else if (running && !differs && ha->config_differs)
		emit(ha->sm->events, &config_agrees, NULL,
		     "this manager's files now give the policy that is in force");
	ha->config_differs = differs;
	ha->policy_changed = false;
}

void inherit_policy(struct ha *ha)
{
	struct sm *sm = ha->sm;
	g_autoptr(GBytes) running = running_policy(ha);
	g_autoptr(GBytes) current = running ? policy_encode(sm->policy) : NULL;
	g_autoptr(GError) error = NULL;

	if (running && !g_bytes_equal(running, current)) {
		g_autoptr(GBytes) copy =
			g_bytes_new(g_bytes_get_data(running, NULL), g_bytes_get_size(running));
		const struct policy *policy = policy_inherit(copy, sm->config->policy, &error);

		if (!policy) {
			emit(sm->events, &policy_unreadable, NULL,
			     "cannot read the last master's policy (%s); using this manager's own",
			     error->message);
			return;
		}
		sm_set_policy(sm, policy);
		policy_unref(policy);
	}
	inherit_compare(ha);
	if (ha->config_differs)
		emit(sm->events, &policy_kept, NULL,
		     "keeping the last master's partitions, QoS and routing; 'ibsmctl reload' puts "
		     "this manager's own files in force");
}
