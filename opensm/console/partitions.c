/* The commands that list partitions and their members, and what a reload would do to them. */
#include "console/partitions.h"

#include "console/commands.h"
#include "console/lookup.h"
#include "core/policy_record.h"
#include "model/vport.h"
#include "tenants/tenants.h"

enum { MEMBERS_PER_STEP = 32 };

bool default_is_open(const struct policy *policy)
{
	return policy_grant(policy, &(struct policy_port){ .node_type = NODE_CA }, PKEY_DEFAULT) &
	       MEMBER_FULL;
}

bool guid_is_absent(const struct sm *sm, uint64_t port_guid)
{
	const struct endpoint *endpoint = fabric_base_endpoint(sm->fabric, port_guid);

	return !endpoint || !endpoint->port || !port_reachable(endpoint->port) ||
	       (as_vport(endpoint) && !vport_is_live(as_vport(endpoint)));
}

static bool is_absent(const struct sm *sm, const struct partition_member *member)
{
	return member->selector == SELECT_GUID && guid_is_absent(sm, member->guid);
}

bool absentees_count(struct absentees *absentees, const struct sm *sm)
{
	if (absentees->next_partition >= sm->policy->partitions->len)
		return false;

	const struct partition *partition =
		sm->policy->partitions->pdata[absentees->next_partition++];

	for_each_element (const struct partition_member, member, partition->members) {
		if (is_absent(sm, member) && absentees->count++ < G_N_ELEMENTS(absentees->first)) {
			struct absentee *absentee = &absentees->first[absentees->count - 1];

			absentee->port_guid = member->guid;
			g_strlcpy(absentee->partition, partition->name,
				  sizeof(absentee->partition));
		}
	}
	return true;
}

/* On a standby, SELF is the master's port too. */
static struct policy_port member_for(const struct sm *sm, const struct endpoint *endpoint)
{
	struct policy_port who = sm_policy_port(sm, endpoint);

	if (sm->state == SM_STANDBY)
		who.is_manager = !who.is_virtual && endpoint->lid == sm->predecessor_lid;
	return who;
}

/* A call keeps the policy that it began with. Tenants may change between its steps. */
struct listing {
	const struct policy *policy, *next;
	guint next_stated; /* in the policy's list */
	uint16_t last_tenant;

	/* The partition that is being listed: the policy's, or a copy of a tenant. */
	const struct partition *partition;
	struct partition *copy;
	bool only_this;
};

static void free_listing(void *arg)
{
	struct listing *listing = arg;

	policy_unref(listing->policy);
	policy_unref(listing->next);
	g_clear_pointer(&listing->copy, partition_free);
	g_free(listing);
}

static struct listing *begin_listing(struct call *call)
{
	struct listing *listing = call_keep(call, g_new0(struct listing, 1), free_listing);

	listing->policy = sm_policy_in_force(call->sm);
	return listing;
}

static void select_tenant(struct call *call, const struct tenant *tenant)
{
	struct listing *listing = call->state;

	listing->last_tenant = tenant->pkey;
	listing->partition = listing->copy =
		tenant_as_partition(listing->policy, call->sm->tenant_table, tenant);
}

/* Those of the files, then the tenants. False after the last. */
static bool select_next(struct call *call)
{
	struct listing *listing = call->state;
	const struct tenant *tenant = tenant_next(call->sm->tenant_table, listing->last_tenant);

	g_clear_pointer(&listing->copy, partition_free);
	listing->partition = NULL;
	call->cursor = 0;
	if (listing->next_stated < listing->policy->partitions->len)
		listing->partition = listing->policy->partitions->pdata[listing->next_stated++];
	else if (tenant)
		select_tenant(call, tenant);
	return listing->partition;
}

/* False if the call failed. */
static bool select_named(struct call *call)
{
	struct listing *listing = call->state;
	const char *text = call_string(call, "partition");
	uint16_t pkey = tenants_look_up(listing->policy, call->sm->tenant_table, text);

	if (!pkey)
		return call_fail(
			call, FAULT_NOT_FOUND,
			"no partition has the name or P_Key '%s'; `ibsmctl partitions` lists them",
			text);
	listing->only_this = true;
	listing->partition = policy_partition(listing->policy, pkey);
	if (!listing->partition)
		select_tenant(call, tenant_find(call->sm->tenant_table, pkey));
	return true;
}

static json_t *json_rate(unsigned code)
{
	unsigned mbps = rate_code_mbps(code);

	return mbps % 1000 ? json_real(mbps / 1e3) : json_integer(mbps / 1000);
}

/* A tenant keeps its MTU, rate and SL while they have no effect. */
static struct tenant_settings settings_of(const struct call *call)
{
	const struct listing *listing = call->state;
	const struct partition *partition = listing->partition;
	struct tenant_settings settings = { .index0 = partition->goes_first,
					    .mtu = MTU_2048,
					    .rate = IPOIB_RATE,
					    .sl = partition->sl };

	if (listing->copy)
		return tenant_find(call->sm->tenant_table, partition->pkey)->settings;
	for (guint i = partition->groups->len; i--;) {
		const struct policy_group *group =
			&g_array_index(partition->groups, struct policy_group, i);

		if (memcmp(group->mgid, broadcast_group(partition->pkey, group->scope).mgid,
			   GID_SIZE) != 0)
			continue;
		settings.ipoib = true;
		settings.mtu = group->mtu;
		settings.rate = group->rate;
	}
	return settings;
}

/* In the step that selected it. */
static json_t *describe_partition(struct call *call)
{
	const struct listing *listing = call->state;
	const struct partition *partition = listing->partition;
	struct tenant_settings settings = settings_of(call);
	g_autoptr(GString) classes = g_string_new(NULL);
	unsigned named = 0, absent = 0, withheld = 0;

	for (guint i = 0; i < partition->members->len; i++) {
		const struct partition_member *member =
			&g_array_index(partition->members, struct partition_member, i);

		named += member->selector == SELECT_GUID;
		absent += is_absent(call->sm, member);
		if (member->selector == SELECT_GUID)
			continue;
		format_member(g_string_append(classes, classes->len ? ", " : ""), member);
		g_string_append_printf(classes, "=%s", membership_name(member->membership));
	}
	for_each_tenant_member (member, listing->copy ? call->sm->tenant_table : NULL,
				partition->pkey)
		withheld += member->withheld;
	return json_pack(
		"{so so ss sb si so si sb si ss si si si}", "partition",
		json_foreign_text(partition->name), "pkey", json_sprintf("0x%04x", partition->pkey),
		"source", listing->copy ? "commands" : "files", "ipoib", settings.ipoib, "mtu",
		mtu_bytes(settings.mtu), "rate", json_rate(settings.rate), "sl", settings.sl,
		"index0", settings.index0, "groups", partition->groups->len, "classes",
		classes->str, "named", named, "absent", absent, "withheld", withheld);
}

static void write_partitions(struct call *call)
{
	if (!select_next(call))
		return;
	call_row(call, describe_partition(call));
	call->step = write_partitions;
}

static bool asks_for_index0(const struct call *call, const struct partition *stated, uint16_t pkey,
			    uint64_t guid)
{
	const struct tenant_member *member = tenant_member(call->sm->tenant_table, pkey, guid);

	return stated ? stated->goes_first : member && member->index0;
}

static void write_member(struct call *call, uint64_t guid, enum membership membership,
			 const char *state)
{
	const struct listing *listing = call->state;
	const struct endpoint *endpoint = fabric_base_endpoint(call->sm->fabric, guid);
	uint16_t pkey = listing->partition->pkey;

	row_begin(call->out);
	row_hex(call->out, "pkey", pkey, 4);
	row_text(call->out, "node",
		 endpoint && endpoint->port ? endpoint_label(endpoint).text : "");
	row_guid(call->out, "port_guid", guid);
	row_text(call->out, "membership", membership_name(membership));
	row_flag(call->out, "index0",
		 asks_for_index0(call, listing->copy ? NULL : listing->partition, pkey, guid));
	row_text(call->out, "state", state ?: guid_is_absent(call->sm, guid) ? "absent" : "up");
	row_end(call->out);
}

/* False once all are written. */
static bool write_some_named(struct call *call, bool only_absent)
{
	const GArray *members = ((struct listing *)call->state)->partition->members;

	for (unsigned i = 0; i < MEMBERS_PER_STEP && call->cursor < members->len; i++) {
		const struct partition_member *member =
			&g_array_index(members, struct partition_member, call->cursor++);

		if (only_absent ? is_absent(call->sm, member) : member->selector == SELECT_GUID)
			write_member(call, member->guid, member->membership, NULL);
	}
	return call->cursor < members->len;
}

static void write_absent_members(struct call *call)
{
	if (write_some_named(call, true))
		call->step = write_absent_members;
}

typedef void endpoint_fn(struct call *call, const struct endpoint *endpoint);

/* The port's own endpoint, and those of its virtual ports that are in the subnet. */
static void visit_endpoints(struct call *call, const struct port *port, endpoint_fn *visit)
{
	visit(call, port_endpoint(port));
	for_each_vport (vport, call->sm->fabric, port)
		if (vport_is_admitted(vport))
			visit(call, &vport->endpoint);
}

static void write_if_member(struct call *call, const struct endpoint *endpoint)
{
	const struct listing *listing = call->state;
	struct policy_port who = member_for(call->sm, endpoint);
	enum membership membership = policy_membership(listing->policy, listing->partition, &who);

	if (membership)
		write_member(call, who.guid, membership, "up");
}

static void write_present_members(struct call *call, struct node *node)
{
	for_each_port (port, node)
		if (port->end && port->end->reachable)
			visit_endpoints(call, port, write_if_member);
}

/* The cursor is the GUID of the last one. */
static void write_tenant_members(struct call *call)
{
	const struct listing *listing = call->state;
	const struct tenant_member *member =
		tenant_next_member(call->sm->tenant_table, listing->last_tenant, call->cursor);

	if (!member)
		return;
	write_member(call, member->guid, member->membership, member->withheld ? "withheld" : NULL);
	call->cursor = member->guid;
	call->step = write_tenant_members;
}

void show_partitions(struct call *call)
{
	const struct listing *listing = begin_listing(call);

	if (!call_string(call, "partition"))
		call->step = write_partitions;
	else if (select_named(call) && listing->copy)
		call->step = write_tenant_members;
	else if (listing->partition)
		call_visit(call, write_present_members, write_absent_members);
}

static void write_named_members(struct call *call)
{
	const struct listing *listing = call->state;

	if (write_some_named(call, false) || (!listing->only_this && select_next(call)))
		call->step = write_named_members;
}

void show_partition_members(struct call *call)
{
	const struct listing *listing = begin_listing(call);

	if (!(call_string(call, "partition") ? select_named(call) : select_next(call)))
		return;
	if (listing->only_this)
		call->result = describe_partition(call);
	call->step = write_named_members;
}

static void write_key(struct call *call, const struct endpoint *endpoint, uint16_t key)
{
	const struct listing *listing = call->state;
	const struct partition *stated = policy_partition(listing->policy, key);
	const struct pkey_table *table = endpoint_pkeys(endpoint);
	unsigned slot = 0;

	while (table && slot < table->count && table->keys[slot] != key)
		slot++;
	row_begin(call->out);
	row_text(call->out, "node", endpoint_label(endpoint).text);
	row_guid(call->out, "port_guid", endpoint->guid);
	row_foreign_text(call->out, "partition",
			 stated ? stated->name :
				  tenant_find(call->sm->tenant_table, key)->settings.name);
	row_hex(call->out, "pkey", key & PKEY_BASE, 4);
	row_text(call->out, "membership", key & PKEY_FULL ? "full" : "limited");
	row_text(call->out, "source", stated ? "files" : "commands");
	if (table && slot < table->count)
		row_number(call->out, "index", slot);
	row_end(call->out);
}

static void write_keys(struct call *call, const struct endpoint *endpoint)
{
	const struct listing *listing = call->state;
	struct policy_port who = member_for(call->sm, endpoint);
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));

	policy_pkeys(listing->policy, &who, keys);
	for (guint i = 0; i < keys->len; i++)
		write_key(call, endpoint, g_array_index(keys, uint16_t, i));
}

static void write_keys_of(struct call *call, struct node *node)
{
	for_each_port (port, node)
		if (port->end && port_endpoint(port)->guid &&
		    is_selected(call, node->guid, port->number))
			visit_endpoints(call, port, write_keys);
}

void show_partitions_of(struct call *call)
{
	begin_listing(call);
	if (select_nodes(call))
		call_visit(call, write_keys_of, NULL);
}

static int compare_keys(const void *a, const void *b)
{
	return (*(const uint16_t *)a & PKEY_BASE) - (*(const uint16_t *)b & PKEY_BASE);
}

static GArray *sorted_keys(const struct policy *policy, const struct policy_port *who)
{
	GArray *keys = g_array_new(true, false, sizeof(uint16_t));

	policy_pkeys(policy, who, keys);
	g_array_sort(keys, compare_keys);
	return keys;
}

/* Takes the keys of one partition from the head of a sorted list that ends with 0. */
static enum membership take_membership(const uint16_t **keys, unsigned base)
{
	unsigned membership = MEMBER_NONE;

	for (; (**keys & PKEY_BASE) == base; ++*keys)
		membership |= **keys & PKEY_FULL ? MEMBER_FULL : MEMBER_LIMITED;
	return membership;
}

static void write_changes_of(struct call *call, const struct endpoint *endpoint)
{
	const struct listing *listing = call->state;
	struct policy_port who = member_for(call->sm, endpoint);
	g_autoptr(GArray) old_keys = sorted_keys(listing->policy, &who);
	g_autoptr(GArray) new_keys = sorted_keys(listing->next, &who);
	const uint16_t *old = (const void *)old_keys->data, *new = (const void *)new_keys->data;

	while (*old || *new) {
		unsigned base = MIN(*old & PKEY_BASE ?: PKEY_FULL, *new &PKEY_BASE ?: PKEY_FULL);
		enum membership before = take_membership(&old, base),
				after = take_membership(&new, base);
		const struct partition *partition =
			policy_partition(after ? listing->next : listing->policy, base);

		if (before == after)
			continue;
		row_begin(call->out);
		row_text(call->out, "node", endpoint_label(endpoint).text);
		row_guid(call->out, "port_guid", endpoint->guid);
		row_text(call->out, "change", after > before ? "gains" : "loses");
		row_foreign_text(call->out, "partition", partition ? partition->name : "");
		row_hex(call->out, "pkey", base, 4);
		row_text(call->out, "before", membership_name(before));
		row_text(call->out, "after", membership_name(after));
		row_end(call->out);
	}
}

static void write_changes(struct call *call, struct node *node)
{
	for_each_port (port, node)
		if (port->end)
			visit_endpoints(call, port, write_changes_of);
}

void list_membership_changes(struct call *call, const struct policy *next)
{
	begin_listing(call)->next = policy_ref(next);
	call_visit(call, write_changes, NULL);
}
