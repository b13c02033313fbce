/* The `partitions` command, and what a reload would do to who is in which. */
#include "console/partitions.h"

#include "console/commands.h"
#include "policy/rules.h"

enum { MEMBERS_PER_STEP = 32 };

static bool is_absent(const struct sm *sm, const struct partition_member *member)
{
	const struct port *port = fabric_port(sm->fabric, member->guid);

	return member->selector == SELECT_GUID && !(port && port->end->reachable);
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

/* A call keeps the policy that it began with. */
struct listing {
	const struct policy *policy, *next;
	const struct partition *partition;
};

static void free_listing(void *arg)
{
	struct listing *listing = arg;

	policy_unref(listing->policy);
	policy_unref(listing->next);
	g_free(listing);
}

static struct listing *begin_listing(struct call *call)
{
	struct listing *listing = call_keep(call, g_new0(struct listing, 1), free_listing);

	listing->policy = policy_ref(call->sm->policy);
	return listing;
}

static void write_partition(struct call *call)
{
	const struct listing *listing = call->state;

	if (call->cursor == listing->policy->partitions->len)
		return;

	const struct partition *partition = listing->policy->partitions->pdata[call->cursor++];
	g_autoptr(GString) classes = g_string_new(NULL);
	unsigned named = 0, absent = 0;

	for_each_element (const struct partition_member, member, partition->members) {
		named += member->selector == SELECT_GUID;
		absent += is_absent(call->sm, member);
		if (member->selector == SELECT_GUID)
			continue;
		format_member(g_string_append(classes, classes->len ? ", " : ""), member);
		g_string_append_printf(classes, "=%s", membership_name(member->membership));
	}
	row_begin(call->out);
	row_foreign_text(call->out, "partition", partition->name);
	row_hex(call->out, "pkey", partition->pkey, 4);
	row_number(call->out, "sl", partition->sl);
	row_number(call->out, "groups", partition->groups->len);
	row_text(call->out, "classes", classes->str);
	row_number(call->out, "named", named);
	row_number(call->out, "absent", absent);
	row_end(call->out);
	call->step = write_partition;
}

static void write_absent_members(struct call *call)
{
	const GArray *members = ((struct listing *)call->state)->partition->members;

	for (unsigned i = 0; i < MEMBERS_PER_STEP && call->cursor < members->len; i++) {
		const struct partition_member *member =
			&g_array_index(members, struct partition_member, call->cursor++);
		const struct port *port = fabric_port(call->sm->fabric, member->guid);

		if (!is_absent(call->sm, member))
			continue;
		row_begin(call->out);
		row_text(call->out, "node", port ? port_label(port).text : "");
		row_guid(call->out, "port_guid", member->guid);
		row_text(call->out, "membership", membership_name(member->membership));
		row_text(call->out, "state", "absent");
		row_end(call->out);
	}
	if (call->cursor < members->len)
		call->step = write_absent_members;
}

static void write_members(struct call *call, struct node *node)
{
	const struct listing *listing = call->state;

	for_each_port (port, node) {
		if (!port->end || !port->end->reachable)
			continue;

		struct policy_port who = sm_policy_port(call->sm, port_endpoint(port));
		enum membership membership =
			policy_membership(listing->policy, listing->partition, &who);

		if (membership == MEMBER_NONE)
			continue;
		row_begin(call->out);
		row_text(call->out, "node", port_label(port).text);
		row_guid(call->out, "port_guid", port->end->own.guid);
		row_text(call->out, "membership", membership_name(membership));
		row_text(call->out, "state", "up");
		row_end(call->out);
	}
}

static const struct partition *find_partition(const struct policy *policy, const char *text)
{
	char *end;
	guint64 pkey = g_ascii_strtoull(text, &end, 0);

	for_each_pointer (const struct partition, partition, policy->partitions)
		if (!g_ascii_strcasecmp(partition->name, text))
			return partition;
	return *end || pkey > UINT16_MAX ? NULL : policy_partition(policy, pkey & PKEY_BASE);
}

void show_partitions(struct call *call)
{
	struct listing *listing = begin_listing(call);
	const char *text = call_string(call, "partition");

	if (!text)
		call->step = write_partition;
	else if ((listing->partition = find_partition(listing->policy, text)))
		call_visit(call, write_members, write_absent_members);
	else
		call_fail(
			call, FAULT_NOT_FOUND,
			"no partition has the name or P_Key '%s'; `ibsmctl partitions` lists them",
			text);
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

static void write_changes_of(struct call *call, const struct port *port)
{
	const struct listing *listing = call->state;
	struct policy_port who = sm_policy_port(call->sm, port_endpoint(port));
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
		row_text(call->out, "node", port_label(port).text);
		row_guid(call->out, "port_guid", port->end->own.guid);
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
			write_changes_of(call, port);
}

void list_membership_changes(struct call *call, const struct policy *next)
{
	begin_listing(call)->next = policy_ref(next);
	call_visit(call, write_changes, NULL);
}
