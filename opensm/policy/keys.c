/* The P_Keys of a port: those of the policy's partitions, and those of its tenants. */
#include "policy/internal.h"
#include "policy/tenant_table.h"

void append_keys(GArray *keys, uint16_t pkey, enum membership membership)
{
	uint16_t full = pkey | PKEY_FULL;

	if (membership & MEMBER_FULL)
		g_array_append_val(keys, full);
	if (membership & MEMBER_LIMITED)
		g_array_append_val(keys, pkey);
}

void policy_pkeys(const struct policy *policy, const struct policy_port *port, GArray *keys)
{
	partitions_pkeys(policy, port, keys);
	for_each_membership (member, port->tenants, port->guid)
		append_keys(keys, member->pkey, tenant_grant(policy, port->tenants, member));
}

enum membership policy_grant(const struct policy *policy, const struct policy_port *port,
			     uint16_t pkey)
{
	const struct partition *partition = policy_partition(policy, pkey);

	return partition ? policy_membership(policy, partition, port) :
			   tenant_grant(policy, port->tenants,
					tenant_member(port->tenants, pkey, port->guid));
}

enum membership keys_membership(const uint16_t *keys, size_t count, uint16_t pkey)
{
	unsigned membership = MEMBER_NONE;

	for (size_t i = 0; i < count; i++)
		if ((keys[i] & PKEY_BASE) == pkey)
			membership |= keys[i] & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
	return membership;
}

/* A key's claim to index 0. The strongest wins, and among equals the key that is there. */
enum claim { CLAIM_NONE, CLAIM_DEFAULT, CLAIM_IS_THERE, CLAIM_BY_FILE, CLAIM_BY_COMMAND };

static enum claim claim_of(const struct policy *policy, const struct policy_port *port,
			   uint16_t pkey, bool is_there)
{
	const struct partition *partition = policy_partition(policy, pkey);
	const struct tenant_member *member = tenant_member(port->tenants, pkey, port->guid);
	bool may_ask = port->node_type != NODE_SWITCH && !port->is_manager;

	if (may_ask && (partition ? partition->goes_first : member && member->index0))
		return partition ? CLAIM_BY_FILE : CLAIM_BY_COMMAND;
	if (is_there && (partition || !may_ask))
		return CLAIM_IS_THERE;
	return pkey == PKEY_DEFAULT ? CLAIM_DEFAULT : CLAIM_NONE;
}

uint16_t policy_first_pkey(const struct policy *policy, const struct policy_port *port,
			   const GArray *keys, uint16_t current)
{
	unsigned strongest = 0;
	uint16_t first = 0;

	for (guint i = 0; i < keys->len; i++) {
		uint16_t key = g_array_index(keys, uint16_t, i);
		bool is_there = !((key ^ current) & PKEY_BASE);
		unsigned strength = claim_of(policy, port, key & PKEY_BASE, is_there) * 2;

		if (strength && strength + is_there > strongest) {
			strongest = strength + is_there;
			first = key;
		}
	}
	return first;
}

uint16_t policy_unused_pkey(const struct policy *policy, const struct tenant_table *tenants,
			    uint16_t highest)
{
	while (highest && (policy_partition(policy, highest) || tenant_find(tenants, highest)))
		highest--;
	return highest;
}
