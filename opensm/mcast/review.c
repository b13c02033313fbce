/* Keeps the groups in line with the policy, the P_Key tables and the ports that are present. */
#include "mcast/partitions.h"
#include "mcast/private.h"
#include "policy/tenant_table.h"

static const struct event_type group_changed = { "group_changed", SEVERITY_INFO };
static const struct event_type group_no_mlid = { "group_no_mlid", SEVERITY_ERROR };

static bool terms_equal(const struct policy_group *a, const struct policy_group *b)
{
	return a->qkey == b->qkey && a->flow_label == b->flow_label && a->pkey == b->pkey &&
	       a->mtu == b->mtu && a->rate == b->rate && a->sl == b->sl &&
	       a->traffic_class == b->traffic_class && a->scope == b->scope;
}

static void ask_to_rejoin(void *arg, const struct member *member)
{
	struct groups *groups = arg;
	struct member_port *holder = member_port(groups, member->port_guid);
	struct endpoint *base = fabric_base_endpoint(groups->sm->fabric, member->port_guid);

	holder->pkeys_digest = 0;
	if (base)
		endpoint_ask_to_reregister(base);
}

/* Members keep using the terms that their join returned, so they are asked to join again. */
static bool set_terms(struct groups *groups, struct group *group, struct policy_group terms)
{
	if (terms_equal(&group->terms, &terms))
		return false;
	memcpy(terms.mgid, group->terms.mgid, GID_SIZE);
	group->terms = terms;
	store_group(groups, group, true);
	group_each_member(group, ask_to_rejoin, groups);
	return true;
}

/* False if there is no MLID for it. */
static bool apply_configured(struct groups *groups, const struct policy_group *wanted)
{
	struct group *group = groups_find(groups, wanted->mgid);
	struct group like = { *wanted, .lifetime = groups->sm->policy->subnet_timeout };
	const struct policy_group *terms = &like.terms;

	like.terms.sl = policy_lane_sl(wanted->sl, 0, groups->sl_stride);
	if (group && set_terms(groups, group, *terms))
		emit(groups->sm->events, &group_changed, NULL,
		     "group %s now has MTU %u, %g Gb/s, SL %u and Q_Key 0x%x; its %u members are asked to join again",
		     gid_label(terms->mgid).text, mtu_bytes(terms->mtu),
		     rate_code_mbps(terms->rate) / 1e3, terms->sl, terms->qkey,
		     group->members.length);
	group = group ?: groups_create(groups, &like);
	if (!group)
		return false;
	group->permanent = true;
	charge_group(groups, group, 0);
	return true;
}

static bool has_broadcast_group(const struct sm *sm, uint16_t pkey)
{
	const struct tenant *tenant = tenant_in_force(sm->policy, sm->tenant_table, pkey);

	return tenant && tenant->settings.ipoib;
}

/* Of struct policy_group: the policy's, then the tenants'. */
static GArray *list_configured(const struct sm *sm)
{
	GArray *wanted = g_array_copy(sm->policy->groups);

	for_each_tenant (tenant, sm->tenant_table) {
		struct policy_group group = tenant_group(sm->policy, tenant);

		if (has_broadcast_group(sm, tenant->pkey))
			g_array_append_val(wanted, group);
	}
	return wanted;
}

/* Broadcast groups go first, so that they have the lowest MLIDs and are the last to lack one. */
static void create_configured(struct groups *groups)
{
	g_autoptr(GArray) configured = list_configured(groups->sm);
	const struct policy_group *wanted = (const struct policy_group *)configured->data;
	const struct policy_group *first_missing = NULL;
	unsigned missing = 0;

	for (int broadcast = true; broadcast >= false; broadcast--)
		for (size_t i = 0; i < configured->len; i++)
			if (mgid_is_broadcast(wanted[i].mgid) == broadcast &&
			    !apply_configured(groups, &wanted[i]) && !missing++)
				first_missing = &wanted[i];
	if (first_missing && !groups->incomplete)
		emit(groups->sm->events, &group_no_mlid, NULL,
		     "no MLID is free for %u configured groups, %s among them: the switches hold %u; configure fewer IPoIB partitions",
		     missing, gid_label(first_missing->mgid).text, groups_mlid_capacity(groups));
	groups->incomplete = missing;
}

unsigned groups_first_lane_sl(const struct groups *groups, unsigned sl)
{
	return sl - sl % groups->sl_stride;
}

/* For a group that hosts created, or that the policy no longer has. */
static void update_terms(struct groups *groups, struct group *group)
{
	const struct group *broadcast = groups_broadcast(groups, group->terms.mgid);
	struct policy_group terms = (broadcast ?: group)->terms;

	terms.sl = groups_first_lane_sl(groups, terms.sl);
	set_terms(groups, group, terms);
	if (!group->payer_guid)
		choose_payer(groups, group);
}

/* Groups are deleted before any is created, so that their MLIDs can be used again. */
static void follow_policy(struct groups *groups)
{
	g_autoptr(GArray) configured = list_configured(groups->sm);
	const struct policy_group *wanted = (const struct policy_group *)configured->data;
	g_autoptr(GPtrArray) all = g_ptr_array_sized_new(groups_count(groups));

	groups->sl_stride = groups->sm->sl_stride;
	for (GTreeNode *at = g_tree_node_first(groups->by_mgid); at; at = g_tree_node_next(at)) {
		struct group *group = g_tree_node_value(at);

		group->permanent = false;
		g_ptr_array_add(all, group);
	}
	for (size_t i = 0; i < configured->len; i++)
		if (groups_find(groups, wanted[i].mgid))
			apply_configured(groups, &wanted[i]);
	for (guint i = 0; i < all->len; i++) {
		const struct group *group = all->pdata[i];

		if (!group->permanent && !group->sustainers)
			group_delete(groups, g_steal_pointer(&all->pdata[i]));
	}
	create_configured(groups);
	for (guint i = 0; i < all->len; i++) {
		struct group *group = all->pdata[i];

		if (group && !group->permanent)
			update_terms(groups, group);
	}
}

static bool lost_partition(void *arg, const struct member *member)
{
	const struct sm *sm = arg;
	const struct endpoint *base = fabric_base_endpoint(sm->fabric, member->port_guid);

	return base && !endpoint_belongs(sm, base, member->group->terms.pkey);
}

void groups_follow_tenant(struct groups *groups, uint16_t pkey)
{
	const struct sm *sm = groups->sm;
	struct group *group = groups_find(groups, broadcast_group(pkey, SCOPE_LINK_LOCAL).mgid);
	bool had_members = group && group->members.length;

	if (policy_partition(sm->policy, pkey))
		return;
	if (has_broadcast_group(sm, pkey)) {
		struct policy_group wanted =
			tenant_group(sm->policy, tenant_find(sm->tenant_table, pkey));

		if (!apply_configured(groups, &wanted) && !groups->incomplete)
			create_configured(groups); /* which reports it */
	} else if (group) {
		group->permanent = false;
		if (!group->sustainers)
			group_delete(groups, group);
	}
	for (group = had_members ? groups_next(groups, NULL) : NULL; group;
	     group = groups_next(groups, group->terms.mgid))
		if (!group->permanent && (group->terms.pkey & PKEY_BASE) == pkey)
			update_terms(groups, group);
}

void groups_review_port(struct groups *groups, uint64_t port_guid)
{
	groups_expel_if(groups, port_guid, lost_partition, groups->sm);
}

/*
 * Expels members that have lost their partition and, after a sweep, those that are gone. A sweep
 * leaves the policy as it was, so then only ports whose P_Key table has changed are checked.
 */
static void review_members(struct groups *groups, bool after_sweep)
{
	struct sm *sm = groups->sm;
	g_autoptr(GArray) guids = groups_port_guids(groups);

	for (guint i = 0; i < guids->len; i++) {
		uint64_t guid = g_array_index(guids, uint64_t, i);
		struct member_port *holder = member_port(groups, guid);
		const struct endpoint *base = fabric_base_endpoint(sm->fabric, guid);
		bool present = base && base->in_service;
		uint32_t digest = present ? endpoint_pkeys_digest(base) : 0;

		if (!holder || (after_sweep && digest && digest == holder->pkeys_digest))
			continue;
		holder->pkeys_digest = digest;
		if (after_sweep && !present)
			groups_expel(groups, guid, 0);
		else
			groups_expel_if(groups, guid, lost_partition, sm);
	}
}

void groups_on_serving_changed(struct groups *groups)
{
	groups_clear(groups);
	groups->incomplete = false;
	groups->sl_stride = 0;
	if (!groups->sm->serving)
		return;
	load_groups(groups);
	follow_policy(groups);
}

void groups_on_settled(struct groups *groups)
{
	if (!groups->sm->serving)
		return;
	review_members(groups, true);
	if (groups->incomplete)
		create_configured(groups);
}

void groups_on_port_left(struct groups *groups, const struct endpoint *base)
{
	groups_expel(groups, base->guid, 0);
}

void groups_on_reconfigured(struct groups *groups)
{
	if (!groups->sm->serving)
		return;
	review_members(groups, false);
	follow_policy(groups);
}

void groups_on_published(struct groups *groups)
{
	if (groups->sl_stride && groups->sl_stride != groups->sm->sl_stride)
		follow_policy(groups);
}
