/* Checks a change, writes all its records in one turn of the loop, and tells of it. */
#include <string.h>

#include "config/units.h"
#include "mcast/groups.h"
#include "tenants/private.h"

/* Files and orchestrators number theirs from the bottom, so ours are chosen from near the top. */
enum { HIGHEST_CHOSEN_PKEY = 0x7eff };

#define refuse(request, code, ...) \
	(g_set_error(&(request)->error, TENANT_ERROR, TENANT_ERROR_##code, __VA_ARGS__), false)

struct edit {
	struct tenants *tenants;
	struct tenant_request *request;
	struct port_list added, removed, changed;
};

uint16_t tenants_look_up(const struct policy *policy, const struct tenant_table *table,
			 const char *text)
{
	const struct tenant *tenant = tenant_named(table, text);
	uint16_t pkey;

	if (tenant)
		return tenant->pkey;
	for (guint i = 0; i < policy->partitions->len; i++) {
		const struct partition *partition = policy->partitions->pdata[i];

		if (!g_ascii_strcasecmp(partition->name, text))
			return partition->pkey;
	}
	if (!parse_pkey(text, &pkey, NULL))
		return 0;
	return tenant_find(table, pkey) || policy_partition(policy, pkey) ? pkey : 0;
}

static bool belongs_to_files(struct tenant_request *request, const struct partition *partition)
{
	return refuse(request, CONFLICT,
		      "partition %s (0x%04x) belongs to the files; change it there and reload",
		      quote(partition->name).text, partition->pkey);
}

static bool choose_pkey(const struct sm *sm, struct tenant_request *request)
{
	const struct tenant_change *change = &request->change;
	bool keyed = parse_pkey(change->partition, &request->pkey, NULL);

	if (keyed && change->pkey != UNSET && change->pkey != request->pkey)
		return refuse(request, INVALID, "two P_Keys are given: 0x%04x and 0x%04x",
			      request->pkey, change->pkey);
	if (!keyed && !tenant_name_is_sound(change->partition) &&
	    g_ascii_isdigit(*change->partition))
		return refuse(request, INVALID, "%s is not a P_Key; those are 0x0001 to 0x7ffe",
			      quote(change->partition).text);
	if (!keyed)
		request->pkey = change->pkey != UNSET ?
					change->pkey :
					policy_unused_pkey(sm->policy, sm->tenant_table,
							   HIGHEST_CHOSEN_PKEY);
	if (!request->pkey)
		return refuse(request, CONFLICT, "no P_Key is free");

	const struct partition *partition = policy_partition(sm->policy, request->pkey);
	const struct tenant *tenant = tenant_find(sm->tenant_table, request->pkey);

	if (partition)
		return belongs_to_files(request, partition);
	if (tenant)
		return refuse(request, CONFLICT, "partition %s has the P_Key 0x%04x already",
			      tenant->settings.name, tenant->pkey);
	request->created = true;
	request->name =
		keyed ? g_strdup_printf("pkey-0x%04x", request->pkey) : g_strdup(change->partition);
	return true;
}

/* Sets the request's `pkey`, `name` and `created`. */
static bool find_tenant(const struct sm *sm, struct tenant_request *request)
{
	const struct tenant_change *change = &request->change;
	uint16_t pkey = tenants_look_up(sm->policy, sm->tenant_table, change->partition);

	if (!pkey && (change->may_create || change->action == TENANT_CREATE))
		return choose_pkey(sm, request);
	if (!pkey)
		return refuse(
			request, NOT_FOUND,
			"no partition has the name or P_Key %s; `ibsmctl partitions` lists them",
			quote(change->partition).text);

	const struct partition *partition = policy_partition(sm->policy, pkey);
	const struct tenant *tenant = tenant_find(sm->tenant_table, pkey);

	if (partition && !(tenant && change->action == TENANT_DELETE))
		return belongs_to_files(request, partition);
	if (change->action == TENANT_CREATE || (change->pkey != UNSET && change->pkey != pkey))
		return refuse(request, CONFLICT,
			      "partition %s exists already, with the P_Key 0x%04x",
			      tenant->settings.name, pkey);
	request->pkey = pkey;
	request->name = g_strdup(tenant->settings.name);
	return true;
}

static unsigned given_or(unsigned given, unsigned otherwise)
{
	return given != UNSET ? given : otherwise;
}

/* The name is the request's. */
static bool choose_settings(const struct sm *sm, struct tenant_request *request,
			    struct tenant_settings *settings)
{
	const struct tenant_change *change = &request->change;

	if (change->name)
		g_free(g_steal_pointer(&request->name));
	settings->name = request->name = request->name ?: g_strdup(change->name);
	settings->ipoib = given_or(change->ipoib, settings->ipoib);
	settings->mtu = given_or(change->mtu, settings->mtu);
	settings->rate = given_or(change->rate, settings->rate);
	settings->sl = given_or(change->sl, settings->sl);
	if (change->action == TENANT_CREATE)
		settings->index0 = given_or(change->index0, false);
	if (!tenant_name_is_sound(settings->name))
		return refuse(
			request, INVALID,
			"%s cannot name a partition; use up to %u letters, digits, '_', '.' and '-', and no number",
			quote(settings->name).text, NAME_LENGTH_MAX);

	uint16_t namesake = change->name || request->created ?
				    tenants_look_up(sm->policy, sm->tenant_table, settings->name) :
				    0;

	if (namesake && namesake != request->pkey)
		return refuse(request, CONFLICT, "partition 0x%04x has the name %s already",
			      namesake, settings->name);
	return change->sl == UNSET || !policy_drops_sl(sm->policy, change->sl) ||
	       refuse(request, CONFLICT, "the sl2vl tables drop SL %u", change->sl);
}

static void set_member(struct edit *edit, struct tenant_member member)
{
	struct sm *sm = edit->tenants->sm;
	const struct tenant_member *old = tenant_member(sm->tenant_table, member.pkey, member.guid);
	const struct endpoint *endpoint = known_endpoint(sm, member.guid);
	struct port_list *list = &edit->changed;

	member.undelivered = !endpoint || !endpoint->in_service;
	if (endpoint) {
		g_array_append_val(edit->request->awaited, member.guid);
		guid_set_add(edit->tenants->touched, member.guid);
	}
	if (!member.membership)
		list = old ? &edit->removed : NULL;
	else if (!old || old->withheld)
		list = &edit->added;
	else if (old->membership == member.membership && old->index0 == member.index0)
		list = NULL;
	if (!list)
		return;
	port_list_add(list, sm,
		      &(struct partition_member){ member.guid, SELECT_GUID, member.membership },
		      member.index0 ? " at index 0" : NULL);
	record_member(sm, &member);
}

/* A port has one index 0, and the latest to ask for it gets it. */
static void claim_index0(struct sm *sm, const struct tenant_member *member)
{
	for_each_membership (other, sm->tenant_table, member->guid) {
		struct tenant_member yielding = *other;

		if (other->pkey == member->pkey || !other->index0)
			continue;
		yielding.index0 = false;
		record_member(sm, &yielding);
		return;
	}
}

static void add_member(struct edit *edit, const struct tenant_settings *settings, uint64_t guid)
{
	struct sm *sm = edit->tenants->sm;
	const struct tenant_request *request = edit->request;
	const struct tenant_member *old = tenant_member(sm->tenant_table, request->pkey, guid);
	struct tenant_member member = {
		guid,
		request->pkey,
		given_or(request->change.membership, old ? old->membership : MEMBER_FULL),
		given_or(request->change.index0, old ? old->index0 : settings->index0),
	};

	if (member.index0)
		claim_index0(sm, &member);
	set_member(edit, member);
}

static void sort_without_repeats(GArray *guids)
{
	guint kept = 0;

	g_array_sort(guids, guid_compare);
	for (guint i = 0; i < guids->len; i++)
		if (!kept ||
		    g_array_index(guids, uint64_t, i) != g_array_index(guids, uint64_t, kept - 1))
			g_array_index(guids, uint64_t, kept++) = g_array_index(guids, uint64_t, i);
	g_array_set_size(guids, kept);
}

/* With `kept` NULL, all members go. */
static void remove_others(struct edit *edit, GArray *kept)
{
	const struct tenant_member *member;
	uint16_t pkey = edit->request->pkey;

	for (uint64_t guid = 0; (member = tenant_next_member(edit->tenants->table, pkey, guid));) {
		guid = member->guid;
		if (!kept || !g_array_binary_search(kept, &guid, guid_compare, NULL))
			set_member(edit, (struct tenant_member){ guid, pkey });
	}
}

static void restore_members(struct edit *edit, uint16_t pkey)
{
	const struct tenant_member *member;

	for (uint64_t guid = 0; (member = tenant_next_member(edit->tenants->table, pkey, guid));) {
		guid = member->guid;
		if (member->withheld)
			set_member(edit, (struct tenant_member){ guid, pkey, member->membership,
								 member->index0 });
	}
}

static void edit_members(struct edit *edit, const struct tenant_settings *settings)
{
	const struct tenant_request *request = edit->request;
	const struct tenant_change *change = &request->change;

	sort_without_repeats(change->guids);
	/* A damaged store may have left members behind, whom a new tenant must not inherit. */
	if (change->action == TENANT_DELETE || request->created)
		remove_others(edit, NULL);
	else if (change->replaces)
		remove_others(edit, change->guids);
	else if (change->action == TENANT_RESTORE)
		restore_members(edit, request->pkey);
	for (guint i = 0; i < change->guids->len; i++) {
		uint64_t guid = g_array_index(change->guids, uint64_t, i);

		if (change->action == TENANT_REMOVE)
			set_member(edit, (struct tenant_member){ guid, request->pkey });
		else
			add_member(edit, settings, guid);
	}
}

static bool same_settings(const struct tenant_settings *a, const struct tenant_settings *b)
{
	return !g_strcmp0(a->name, b->name) && a->ipoib == b->ipoib && a->mtu == b->mtu &&
	       a->rate == b->rate && a->sl == b->sl;
}

/* `settings` is NULL if they stay. A change that changes nothing is no event. */
static void tell(struct edit *edit, uint16_t pkey, const char *name,
		 const struct tenant_settings *settings)
{
	struct tenant_request *request = edit->request;
	g_autoptr(GString) text = g_string_new(NULL);
	struct event_place places[2] = { 0 };

	request->added += edit->added.count;
	request->removed += edit->removed.count;
	request->changed += edit->changed.count;
	if (settings && !settings->name) {
		g_string_append(text, "; deleted");
	} else if (settings) {
		g_string_append_printf(text, "; %s %s IPoIB, MTU %u, %g Gb/s, SL %u",
				       request->created ? "created" : "now",
				       settings->ipoib ? "with" : "without",
				       mtu_bytes(settings->mtu),
				       rate_code_mbps(settings->rate) / 1e3, settings->sl);
	}
	port_list_tell(&edit->added, "added", text, places);
	port_list_tell(&edit->removed, "removed", text, places);
	port_list_tell(&edit->changed, "now has", text, places);
	if (text->len)
		emit_at(edit->tenants->sm->events, &partition_changed, places,
			"partition %s (0x%04x), by %s:%s", name, pkey, request->change.who,
			text->str + 1);
}

bool change_make(struct tenants *tenants, struct tenant_request *request)
{
	struct sm *sm = tenants->sm;
	struct edit edit = { tenants, request };

	if (!request->change.partition) {
		for_each_tenant (tenant, tenants->table) {
			restore_members(&edit, tenant->pkey);
			tell(&edit, tenant->pkey, tenant->settings.name, NULL);
		}
		return true;
	}
	if (!find_tenant(sm, request))
		return false;

	const struct tenant *old = tenant_find(tenants->table, request->pkey);
	struct tenant_settings settings =
		old ? old->settings :
		      (struct tenant_settings){ .mtu = MTU_2048, .rate = IPOIB_RATE };

	if (request->change.action == TENANT_DELETE)
		settings.name = NULL;
	else if (!choose_settings(sm, request, &settings))
		return false;

	bool differs = !old || !same_settings(&old->settings, &settings);

	edit_members(&edit, &settings);
	record_tenant(sm, request->pkey, &settings);
	for (guint i = 0; edit.removed.count && i < request->awaited->len; i++)
		groups_review_port(tenants->groups, g_array_index(request->awaited, uint64_t, i));
	if (differs)
		groups_follow_tenant(tenants->groups, request->pkey);
	tell(&edit, request->pkey, request->name, differs ? &settings : NULL);
	return true;
}
