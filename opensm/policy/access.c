#include "policy/access.h"

#include "ib/guid.h"
#include "ib/smp.h"
#include "policy/internal.h"

static void digest_number(GChecksum *checksum, uint64_t number)
{
	uint64_t bytes = GUINT64_TO_BE(number);

	g_checksum_update(checksum, (const guchar *)&bytes, sizeof(bytes));
}

void access_digest(const struct policy *policy, uint8_t digest[ACCESS_DIGEST_SIZE])
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	gsize size = ACCESS_DIGEST_SIZE;

	digest_number(checksum, policy->enforcement);
	for (unsigned pkey = 1; pkey <= PKEY_BASE; pkey++) {
		const struct partition *partition = policy_partition(policy, pkey);

		for (guint i = 0; partition && i < partition->members->len; i++) {
			const struct partition_member *member =
				&g_array_index(partition->members, struct partition_member, i);

			digest_number(checksum, member->guid);
			if (member->last_guid)
				digest_number(checksum, member->last_guid);
			digest_number(checksum,
				      pkey << 16 | member->selector << 8 | member->membership);
		}
	}
	g_checksum_get_digest(checksum, digest, &size);
}

/* Tenants have their own way of giving no more than before: tenants/withhold.c. */
static enum membership reach(const struct policy *policy, uint16_t pkey,
			     const struct policy_port *port)
{
	const struct partition *partition = policy_partition(policy, pkey);

	return partition ? membership_reach(policy_membership(policy, partition, port)) :
			   MEMBER_NONE;
}

/* A policy does not tell what kind of port a GUID is, so each kind is tried. */
static bool guid_gains(const struct policy *next, const struct policy *last, uint16_t pkey,
		       uint64_t guid)
{
	for (unsigned kind = NODE_CA * 2; kind < PORT_KINDS; kind++) {
		struct policy_port port = port_of_kind(kind, guid);

		if (reach(next, pkey, &port) > reach(last, pkey, &port))
			return true;
	}
	return false;
}

/* Membership changes only where an entry begins, or just after one ends. */
static bool member_gains(const struct policy *next, const struct policy *last,
			 const struct partition *partition)
{
	for (guint i = 0; partition && i < partition->members->len; i++) {
		const struct partition_member *member =
			&g_array_index(partition->members, struct partition_member, i);

		if (guid_gains(next, last, partition->pkey, member->guid) ||
		    guid_gains(next, last, partition->pkey,
			       (member->last_guid ?: member->guid) + 1))
			return true;
	}
	return false;
}

bool access_widens(const struct policy *next, const struct policy *last)
{
	if (!policy_isolates(last))
		return false;
	if (last->enforcement & ~next->enforcement)
		return true;
	for (guint i = 0; i < next->partitions->len; i++) {
		const struct partition *partition = next->partitions->pdata[i];

		if (member_gains(next, last, partition) ||
		    member_gains(next, last, policy_partition(last, partition->pkey)))
			return true;
	}
	return false;
}

static enum membership held(const struct key_holder *holder, uint16_t pkey)
{
	enum membership membership =
		holder->keys ?
			membership_reach(keys_membership(holder->keys, holder->key_count, pkey)) :
			MEMBER_FULL;

	return pkey == PKEY_DEFAULT ? MAX(membership, MEMBER_LIMITED) : membership;
}

/*
 * A member list cannot make an exception to a keyword or a range, so the holders are named in its
 * place. The default partition keeps its keywords: no port can be less than a limited member of it.
 */
static void restrict_partition(struct partition *partition, const struct policy *policy,
			       const GArray *holders, GHashTable *holder_guids)
{
	const struct partition *stated = policy_partition(policy, partition->pkey);
	bool is_default = partition->pkey == PKEY_DEFAULT;

	for (guint i = 0; i < stated->members->len; i++) {
		const struct partition_member *member =
			&g_array_index(stated->members, struct partition_member, i);

		if (is_default || member->selector == SELECT_SELF ||
		    (member->selector == SELECT_GUID &&
		     !g_hash_table_contains(holder_guids, &member->guid)))
			g_array_append_val(partition->members, *member);
	}
	for (guint i = 0; i < holders->len; i++) {
		const struct key_holder *holder = &g_array_index(holders, struct key_holder, i);
		enum membership membership = policy_membership(policy, stated, &holder->port);

		if (held(holder, partition->pkey) < MIN(membership, MEMBER_FULL))
			membership = held(holder, partition->pkey);
		else if (is_default)
			continue;
		if (membership)
			partition_add_member(partition, SELECT_GUID, holder->port.guid, membership);
	}
}

/* Adds the P_Keys of which its table gives less than the policy. Returns whether there are any. */
static bool find_lacking(const struct policy *policy, const struct key_holder *holder,
			 GHashTable *lacking)
{
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));
	bool any = false;

	policy_pkeys(policy, &holder->port, keys);
	for (guint i = 0; i < keys->len; i++) {
		uint16_t pkey = g_array_index(keys, uint16_t, i) & PKEY_BASE;

		if (held(holder, pkey) < reach(policy, pkey, &holder->port)) {
			g_hash_table_add(lacking, GUINT_TO_POINTER(pkey));
			any = true;
		}
	}
	return any;
}

const struct policy *access_restrict(const struct policy *policy, const GArray *holders,
				     const struct key_holder **first)
{
	g_autoptr(GHashTable) lacking = g_hash_table_new(NULL, NULL);
	g_autoptr(GHashTable) guids = g_hash_table_new(guid_hash, g_int64_equal);

	for (guint i = holders->len; i--;) {
		struct key_holder *holder = &g_array_index(holders, struct key_holder, i);

		g_hash_table_add(guids, &holder->port.guid);
		if (find_lacking(policy, holder, lacking))
			*first = holder;
	}
	if (!g_hash_table_size(lacking))
		return NULL;

	struct policy *restricted = policy_derive(policy);

	for (guint i = 0; i < policy->partitions->len; i++) {
		const struct partition *stated = policy->partitions->pdata[i];
		struct partition *copy =
			policy_add_partition(restricted, stated->name, stated->pkey);

		copy->sl = stated->sl;
		copy->goes_first = stated->goes_first;
		g_array_append_vals(copy->groups, stated->groups->data, stated->groups->len);
		if (g_hash_table_contains(lacking, GUINT_TO_POINTER(stated->pkey)))
			restrict_partition(copy, policy, holders, guids);
		else
			g_array_append_vals(copy->members, stated->members->data,
					    stated->members->len);
	}
	policy_finalise(restricted);
	return restricted;
}
