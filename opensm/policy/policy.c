/* The life of a policy: made, finalised, shared and freed. */
#include "policy/internal.h"

struct policy *policy_new(void)
{
	struct policy *policy = g_atomic_rc_box_new0(struct policy);

	policy->partitions = g_ptr_array_new_with_free_func(partition_free);
	policy->qos_rules = g_ptr_array_new_with_free_func(qos_rule_free);
	policy->groups = g_array_new(false, false, sizeof(struct policy_group));
	for (unsigned kind = 0; kind < QOS_KINDS; kind++)
		policy->vls[kind].high_limit = UNSET;
	return policy;
}

struct policy *policy_derive(const struct policy *base)
{
	struct policy *policy = g_atomic_rc_box_new(struct policy);

	*policy = *base;
	policy->base = policy_ref(base);
	policy->partitions = g_ptr_array_new_with_free_func(partition_free);
	policy->groups = g_array_new(false, false, sizeof(struct policy_group));
	policy->index = NULL;
	return policy;
}

void policy_finalise(struct policy *policy)
{
	partitions_finalise(policy);
	if (!policy->base)
		qos_rules_finalise(policy);
}

static void clear_congestion(const struct congestion_settings *congestion)
{
	GBytes *all[] = { congestion->victim_ports, congestion->starvation_ports,
			  congestion->return_delay, congestion->timers,
			  congestion->increases,    congestion->triggers,
			  congestion->minimums,	    congestion->table };

	for (size_t i = 0; i < G_N_ELEMENTS(all); i++)
		g_bytes_unref(all[i]);
}

static void clear_policy(void *data)
{
	struct policy *policy = data;

	g_ptr_array_unref(policy->partitions);
	g_array_unref(policy->groups);
	g_clear_pointer(&policy->index, partition_index_free);
	if (policy->base) {
		policy_unref(policy->base);
		return;
	}
	g_strfreev(policy->routing.engines);
	g_clear_pointer(&policy->routing.root_guids, g_array_unref);
	g_clear_pointer(&policy->routing.compute_guids, g_array_unref);
	g_clear_pointer(&policy->routing.io_guids, g_array_unref);
	g_bytes_unref(policy->routing.table_dump);
	clear_congestion(&policy->congestion);
	g_clear_pointer(&policy->prefix_routes, g_array_unref);
	for (unsigned kind = 0; kind < QOS_KINDS; kind++) {
		g_bytes_unref(policy->vls[kind].sl2vl);
		g_bytes_unref(policy->vls[kind].vlarb_high);
		g_bytes_unref(policy->vls[kind].vlarb_low);
	}
	g_ptr_array_unref(policy->qos_rules);
}

const struct policy *policy_ref(const struct policy *policy)
{
	return g_atomic_rc_box_acquire((struct policy *)policy);
}

void policy_unref(const struct policy *policy)
{
	if (policy)
		g_atomic_rc_box_release_full((struct policy *)policy, clear_policy);
}

const struct policy_group *policy_groups(const struct policy *policy, size_t *count)
{
	*count = policy->groups->len;
	return (const struct policy_group *)policy->groups->data;
}
