/* Where tenants meet the partitions of the files: conflicts, and what a reload changes. */
#include <string.h>

#include "config/codec.h"
#include "config/text.h"
#include "tenants/private.h"

/* A tenant may move into the files as it is, and be deleted afterwards. */
static bool has_same_members(const struct policy *policy, const struct partition *partition,
			     const struct tenant_table *table)
{
	const struct tenant_member *member = NULL;

	for (guint i = 0;; i++) {
		do
			member = tenant_next_member(table, partition->pkey,
						    member ? member->guid : 0);
		while (member && member->withheld);
		if (!member || i == partition->members->len)
			return !member && i == partition->members->len;

		const struct partition_member *stated =
			&g_array_index(partition->members, struct partition_member, i);

		if (stated->selector != SELECT_GUID || stated->guid != member->guid ||
		    membership_reach(stated->membership) != membership_reach(member->membership))
			return false;
	}
}

bool tenants_allow_policy(const struct tenant_table *table, const struct policy *policy,
			  GError **error)
{
	for (guint i = 0; i < policy->partitions->len; i++) {
		const struct partition *partition = policy->partitions->pdata[i];
		const struct tenant *tenant = tenant_find(table, partition->pkey);
		const struct tenant *namesake = tenant_named(table, partition->name);

		if (tenant && !has_same_members(policy, partition, table))
			return fail(
				error,
				"the files give partition %s the P_Key 0x%04x, which a command has given to %s; choose another, or first run `ibsmctl partition delete 0x%04x`",
				quote(partition->name).text, partition->pkey, tenant->settings.name,
				partition->pkey);
		if (namesake && namesake != tenant)
			return fail(
				error,
				"the files call partition 0x%04x %s, as a command has called 0x%04x; choose another name",
				partition->pkey, quote(partition->name).text, namesake->pkey);
	}
	return true;
}

static guint entry_hash(const void *data)
{
	const struct partition_member *entry = data;

	return guid_hash(&entry->guid) + entry->selector;
}

static gboolean same_ports(const void *a, const void *b)
{
	const struct partition_member *left = a, *right = b;

	return left->guid == right->guid && left->last_guid == right->last_guid &&
	       left->selector == right->selector;
}

/* A set of the entries of its member list; empty for NULL. */
static GHashTable *entries_of(const struct partition *partition)
{
	GHashTable *entries = g_hash_table_new(entry_hash, same_ports);

	for (guint i = 0; partition && i < partition->members->len; i++)
		g_hash_table_add(entries,
				 &g_array_index(partition->members, struct partition_member, i));
	return entries;
}

static void tell_members(const struct sm *sm, const struct partition *old,
			 const struct partition *next, GString *text, struct event_place places[2])
{
	g_autoptr(GHashTable) before = entries_of(old), after = entries_of(next);
	struct port_list added = { 0 }, removed = { 0 }, changed = { 0 };

	for (guint i = 0; next && i < next->members->len; i++) {
		const struct partition_member *entry =
			&g_array_index(next->members, struct partition_member, i);
		const struct partition_member *was = g_hash_table_lookup(before, entry);

		if (!was || was->membership != entry->membership)
			port_list_add(was ? &changed : &added, sm, entry, NULL);
	}
	for (guint i = 0; old && i < old->members->len; i++) {
		struct partition_member entry =
			g_array_index(old->members, struct partition_member, i);

		entry.membership = MEMBER_NONE;
		if (!g_hash_table_contains(after, &entry))
			port_list_add(&removed, sm, &entry, NULL);
	}
	port_list_tell(&added, "added", text, places);
	port_list_tell(&removed, "removed", text, places);
	port_list_tell(&changed, "now has", text, places);
}

/* One of the two may be NULL. */
static void tell_difference(const struct sm *sm, const struct partition *old,
			    const struct partition *next, const char *who)
{
	g_autoptr(GBytes) before = old ? partition_encode(old) : NULL;
	g_autoptr(GBytes) after = next ? partition_encode(next) : NULL;

	if (old && next && g_bytes_equal(before, after))
		return;

	g_autoptr(GString) text = g_string_new(!old ? "; created" : !next ? "; deleted" : "");
	struct event_place places[2] = { 0 };

	tell_members(sm, old, next, text, places);
	emit_at(sm->events, &partition_changed, places,
		"partition %s (0x%04x), by %s in a reload:%s", (next ?: old)->name,
		(next ?: old)->pkey, who,
		text->len ? text->str + 1 : " its settings or the order of its members changed");
}

/* The sweep finds what is revoked in the tables, but cannot read that of a host which is left out.
 */
static void revoke_from_absent(struct tenants *tenants, const struct policy *next,
			       const struct endpoint *endpoint)
{
	const struct sm *sm = tenants->sm;
	struct policy_port port = sm_policy_port(sm, endpoint);
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));

	policy_pkeys(sm->policy, &port, keys);
	for (guint i = 0; i < keys->len; i++) {
		uint16_t pkey = g_array_index(keys, uint16_t, i) & PKEY_BASE;

		if (membership_reach(policy_grant(next, &port, pkey)) <
		    membership_reach(policy_grant(sm->policy, &port, pkey)))
			revocation_add(tenants, endpoint->guid, pkey);
	}
}

void tenants_note_reload(struct tenants *tenants, const struct policy *next, const char *who)
{
	const struct sm *sm = tenants->sm;

	if (sm->state != SM_MASTER)
		return;
	for (guint i = 0; i < sm->policy->partitions->len; i++) {
		const struct partition *old = sm->policy->partitions->pdata[i];

		tell_difference(sm, old, policy_partition(next, old->pkey), who);
	}
	for (guint i = 0; i < next->partitions->len; i++) {
		const struct partition *partition = next->partitions->pdata[i];

		if (!policy_partition(sm->policy, partition->pkey))
			tell_difference(sm, NULL, partition, who);
	}
	for_each_node (node, sm->fabric)
		for_each_port (port, node)
			if (port->end && !port->end->reachable)
				revoke_from_absent(tenants, next, port_endpoint(port));
}
