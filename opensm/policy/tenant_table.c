#include "policy/tenant_table.h"

#include "ib/guid.h"
#include "ib/smp.h"

struct tenant_table {
	GTree *tenants;	     /* by P_Key; those without a name too, while they have members */
	GHashTable *by_name; /* in lower case */
	GTree *members;	     /* of all tenants, by GUID and P_Key; owns them */
};

static int pkey_order(const void *a, const void *b, void *unused)
{
	return GPOINTER_TO_INT(a) - GPOINTER_TO_INT(b);
}

static int member_order(const void *a, const void *b, void *unused)
{
	const struct tenant_member *left = a, *right = b;

	return guid_order(left->guid, right->guid) ?: left->pkey - right->pkey;
}

static void tenant_free(void *data)
{
	struct tenant *tenant = data;

	g_free(tenant->settings.name);
	g_tree_unref(tenant->members);
	g_free(tenant);
}

struct tenant_table *tenant_table_new(void)
{
	struct tenant_table *table = g_new(struct tenant_table, 1);

	table->tenants = g_tree_new_full(pkey_order, NULL, NULL, tenant_free);
	table->by_name = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	table->members = g_tree_new_full(member_order, NULL, NULL, g_free);
	return table;
}

void tenant_table_free(struct tenant_table *table)
{
	g_tree_unref(table->tenants);
	g_hash_table_unref(table->by_name);
	g_tree_unref(table->members);
	g_free(table);
}

static struct tenant *entry(const struct tenant_table *table, uint16_t pkey)
{
	return table ? g_tree_lookup(table->tenants, GINT_TO_POINTER(pkey & PKEY_BASE)) : NULL;
}

static struct tenant *make_entry(struct tenant_table *table, uint16_t pkey)
{
	struct tenant *tenant = entry(table, pkey);

	if (tenant)
		return tenant;
	tenant = g_new0(struct tenant, 1);
	tenant->pkey = pkey;
	tenant->members = g_tree_new_with_data(member_order, NULL);
	g_tree_insert(table->tenants, GINT_TO_POINTER(pkey), tenant);
	return tenant;
}

static void drop_if_unused(struct tenant_table *table, const struct tenant *tenant)
{
	if (!tenant->settings.name && !g_tree_nnodes(tenant->members))
		g_tree_remove(table->tenants, GINT_TO_POINTER(tenant->pkey));
}

void tenant_table_define(struct tenant_table *table, uint16_t pkey,
			 const struct tenant_settings *settings)
{
	struct tenant *tenant = make_entry(table, pkey);
	g_autofree char *old_name = tenant->settings.name;
	g_autofree char *lower = old_name ? g_ascii_strdown(old_name, -1) : NULL;

	/* A standby may hear of a name's new owner before it hears that the old one has gone. */
	if (lower && g_hash_table_lookup(table->by_name, lower) == tenant)
		g_hash_table_remove(table->by_name, lower);
	tenant->settings = *settings;
	tenant->settings.name = g_strdup(settings->name);
	if (settings->name)
		g_hash_table_insert(table->by_name, g_ascii_strdown(settings->name, -1), tenant);
	drop_if_unused(table, tenant);
}

void tenant_table_set_member(struct tenant_table *table, const struct tenant_member *member)
{
	struct tenant *tenant = make_entry(table, member->pkey);

	if (g_tree_remove(tenant->members, member))
		g_tree_remove(table->members, member);
	if (member->membership) {
		struct tenant_member *copy = g_memdup2(member, sizeof(*member));

		g_tree_insert(tenant->members, copy, copy);
		g_tree_insert(table->members, copy, copy);
	}
	drop_if_unused(table, tenant);
}

const struct tenant *tenant_find(const struct tenant_table *table, uint16_t pkey)
{
	const struct tenant *tenant = entry(table, pkey);

	return tenant && tenant->settings.name ? tenant : NULL;
}

const struct tenant *tenant_named(const struct tenant_table *table, const char *name)
{
	g_autofree char *lower = g_ascii_strdown(name, -1);

	return table ? g_hash_table_lookup(table->by_name, lower) : NULL;
}

static void *value_after(GTree *tree, const void *key)
{
	GTreeNode *node = g_tree_upper_bound(tree, key);

	return node ? g_tree_node_value(node) : NULL;
}

const struct tenant *tenant_next(const struct tenant_table *table, uint16_t pkey)
{
	const struct tenant *tenant = NULL;

	while (table && (tenant = value_after(table->tenants, GINT_TO_POINTER(pkey))) &&
	       !tenant->settings.name)
		pkey = tenant->pkey;
	return tenant;
}

const struct tenant_member *tenant_member(const struct tenant_table *table, uint16_t pkey,
					  uint64_t guid)
{
	const struct tenant *tenant = entry(table, pkey);

	return tenant ? g_tree_lookup(tenant->members,
				      &(struct tenant_member){ guid, tenant->pkey }) :
			NULL;
}

const struct tenant_member *tenant_next_member(const struct tenant_table *table, uint16_t pkey,
					       uint64_t guid)
{
	const struct tenant *tenant = entry(table, pkey);

	return tenant ?
		       value_after(tenant->members, &(struct tenant_member){ guid, tenant->pkey }) :
		       NULL;
}

const struct tenant_member *tenant_next_membership(const struct tenant_table *table, uint64_t guid,
						   uint16_t pkey)
{
	const struct tenant_member *member =
		table ? value_after(table->members, &(struct tenant_member){ guid, pkey }) : NULL;

	return member && member->guid == guid ? member : NULL;
}

const struct tenant *tenant_in_force(const struct policy *policy, const struct tenant_table *table,
				     uint16_t pkey)
{
	return policy_partition(policy, pkey) ? NULL : tenant_find(table, pkey);
}

enum membership tenant_grant(const struct policy *policy, const struct tenant_table *table,
			     const struct tenant_member *member)
{
	if (!member || member->withheld || !tenant_in_force(policy, table, member->pkey))
		return MEMBER_NONE;
	return policy->allow_both_pkeys ? member->membership : MIN(member->membership, MEMBER_FULL);
}

struct policy_group tenant_group(const struct policy *policy, const struct tenant *tenant)
{
	struct policy_group group = broadcast_group(tenant->pkey, SCOPE_LINK_LOCAL);

	group.mtu = tenant->settings.mtu;
	group.rate = tenant->settings.rate;
	group.sl = policy->qos ? tenant->settings.sl : 0;
	return group;
}

struct partition *tenant_as_partition(const struct policy *policy, const struct tenant_table *table,
				      const struct tenant *tenant)
{
	struct partition *partition = partition_new(tenant->settings.name, tenant->pkey);
	struct policy_group group = tenant_group(policy, tenant);
	bool all_first = true;

	partition->sl = group.sl;
	if (tenant->settings.ipoib)
		g_array_append_val(partition->groups, group);
	for_each_tenant_member (member, table, tenant->pkey) {
		if (member->withheld)
			continue;
		all_first &= member->index0;
		partition_add_member(partition, SELECT_GUID, member->guid, member->membership);
	}
	partition->goes_first = partition->members->len ? all_first : tenant->settings.index0;
	return partition;
}
