/*
 * Which partitions a port is in.
 *
 * Member lists are inverted into an index by port when the policy is finalised, so that finding a
 * port's keys costs in proportion to their number, however many partitions and members there are.
 */
#include "policy/internal.h"

#include <inttypes.h>

#include "ib/guid.h"
#include "ib/rate.h"
#include "ib/smp.h"

/* One entry of a member list. */
struct grant {
	uint64_t guid;
	uint32_t position; /* in the list */
	uint16_t pkey;
	uint8_t membership;
};

/* These form an interval tree: the middle one of any part of the sorted array is its root. */
struct range_grant {
	struct grant grant; /* has the first GUID */
	uint64_t last_guid;
	uint64_t highest_guid; /* of all in its subtree */
};

struct partition_index {
	GHashTable *by_pkey;
	GArray *by_guid;	     /* of struct grant, by GUID and then table_rank() */
	GArray *by_kind[PORT_KINDS]; /* the same for keywords */
	GArray *ranges;		     /* of struct range_grant */
};

const char *selector_name(enum port_selector selector)
{
	static const char *const names[SELECTOR_COUNT] = { "",	  "adapters", "switches", "routers",
							   "all", "self",     "all_vcas", "" };

	return names[selector];
}

void format_member(GString *out, const struct partition_member *member)
{
	if (member->guid)
		g_string_append_printf(out, "0x%016" PRIx64, member->guid);
	if (member->last_guid)
		g_string_append_printf(out, "-0x%016" PRIx64, member->last_guid);
	g_string_append(out, selector_name(member->selector));
}

const char *membership_name(enum membership membership)
{
	static const char *const names[] = { "none", "limited", "full", "both" };

	return names[membership];
}

bool selector_fits(enum port_selector selector, const struct policy_port *port)
{
	if (selector == SELECT_SELF)
		return port->is_manager;
	if (port->is_virtual)
		return selector == SELECT_ALL || selector == SELECT_VIRTUAL;
	return selector == SELECT_ALL || (selector != SELECT_GUID && selector <= SELECT_ROUTERS &&
					  selector == port->node_type);
}

struct partition *partition_new(const char *name, uint16_t pkey)
{
	struct partition *partition = g_new0(struct partition, 1);

	partition->name = g_strdup(name);
	partition->pkey = pkey;
	partition->members = g_array_new(false, false, sizeof(struct partition_member));
	partition->groups = g_array_new(false, false, sizeof(struct policy_group));
	return partition;
}

struct partition *policy_add_partition(struct policy *policy, const char *name, uint16_t pkey)
{
	struct partition *partition = partition_new(name, pkey);

	g_ptr_array_add(policy->partitions, partition);
	return partition;
}

void partition_free(void *data)
{
	struct partition *partition = data;

	g_free(partition->name);
	g_array_unref(partition->members);
	g_array_unref(partition->groups);
	g_free(partition);
}

void partition_add_member(struct partition *partition, enum port_selector selector, uint64_t guid,
			  enum membership membership)
{
	struct partition_member member = { guid, selector, membership };

	g_array_append_val(partition->members, member);
}

void partition_add_range(struct partition *partition, struct range guids,
			 enum membership membership)
{
	struct partition_member range = { guids.first, SELECT_RANGE, membership, guids.last };

	if (guids.first == guids.last)
		partition_add_member(partition, SELECT_GUID, guids.first, membership);
	else
		g_array_append_val(partition->members, range);
}

struct policy_group broadcast_group(uint16_t pkey, unsigned scope)
{
	pkey |= PKEY_FULL;
	return (struct policy_group){
		.mgid = { 0xff, 0x10 | scope, 0x40, 0x1b, pkey >> 8, pkey & 0xff, [12] = 0xff, 0xff,
			  0xff, 0xff },
		.qkey = IPOIB_QKEY,
		.pkey = pkey,
		.mtu = MTU_2048,
		.rate = IPOIB_RATE,
		.scope = scope,
	};
}

/*
 * The order in which keys fill an empty table: the default, then by low byte and high byte. It is
 * the one that OpenSM gives, and sites have written the resulting indexes into their job scripts.
 */
static unsigned table_rank(uint16_t pkey)
{
	return pkey == PKEY_DEFAULT ? 0 : GUINT16_SWAP_LE_BE(pkey);
}

static int member_order(const void *a, const void *b, void *unused)
{
	return guid_order(((const struct partition_member *)a)->guid,
			  ((const struct partition_member *)b)->guid);
}

static gboolean same_guids(const void *left, const void *right)
{
	const struct partition_member *a = left, *b = right;

	return a->guid == b->guid && a->last_guid == b->last_guid;
}

static guint hash_guids(const void *entry)
{
	const struct partition_member *member = entry;

	return guid_hash(&member->guid) + 31 * guid_hash(&member->last_guid);
}

/* Drops the entries that later ones override, and sorts each run of GUIDs. */
static void tidy_members(struct partition *partition, bool allow_both)
{
	g_autoptr(GHashTable) guids = g_hash_table_new(hash_guids, same_guids);
	g_autoptr(GArray) old = partition->members;
	struct partition_member *kept = g_new(struct partition_member, old->len + 1),
				*end = kept + old->len;
	struct partition_member *first = end;
	unsigned keywords = 0;

	for (guint i = old->len; i-- > 0 && !(keywords & 1U << SELECT_ALL);) {
		struct partition_member *member = &g_array_index(old, struct partition_member, i);

		if (member->guid ? !g_hash_table_add(guids, member) :
				   keywords & 1U << member->selector)
			continue;
		keywords |= 1U << member->selector;
		*--first = *member;
		if (first->membership == MEMBER_BOTH && !allow_both)
			first->membership = MEMBER_FULL;
	}
	for (struct partition_member *run = first, *at = first; at <= end; at++) {
		if (at < end && at->selector == SELECT_GUID)
			continue;
		g_qsort_with_data(run, (gint)(at - run), sizeof(*run), member_order, NULL);
		run = at + 1;
	}
	partition->members = g_array_new(false, false, sizeof(struct partition_member));
	g_array_append_vals(partition->members, first, end - first);
	g_free(kept);
}

/* Every port needs the default partition to reach the SA, whose own port must be a full member. */
static void complete_default(struct policy *policy)
{
	const struct partition_member everyone = { 0, SELECT_ALL, MEMBER_LIMITED };
	const struct policy_port manager = { .is_manager = true };
	struct partition *found = NULL;
	enum membership own = MEMBER_FULL;

	for (guint i = 0; i < policy->partitions->len; i++)
		if (((struct partition *)policy->partitions->pdata[i])->pkey == PKEY_DEFAULT)
			found = policy->partitions->pdata[i];
	if (!found)
		found = policy_add_partition(policy, "Default", PKEY_DEFAULT);
	g_array_prepend_val(found->members, everyone);
	for (guint i = 0; i < found->members->len; i++) {
		const struct partition_member *member =
			&g_array_index(found->members, struct partition_member, i);

		if (selector_fits(member->selector, &manager))
			own = MAX(member->membership, MEMBER_FULL);
	}
	partition_add_member(found, SELECT_SELF, 0, own);
}

static void index_members(struct partition_index *index, const struct partition *partition)
{
	for (guint i = 0; i < partition->members->len; i++) {
		const struct partition_member *member =
			&g_array_index(partition->members, struct partition_member, i);
		struct grant grant = { member->guid, i, partition->pkey, member->membership };

		if (member->selector == SELECT_GUID) {
			g_array_append_val(index->by_guid, grant);
			continue;
		}
		if (member->selector == SELECT_RANGE) {
			struct range_grant range = { grant, member->last_guid };

			g_array_append_val(index->ranges, range);
			continue;
		}
		for (unsigned kind = 0; kind < PORT_KINDS; kind++) {
			struct policy_port port = port_of_kind(kind, 0);
			GArray *grants = index->by_kind[kind];

			if (!selector_fits(member->selector, &port))
				continue;
			if (grants->len &&
			    g_array_index(grants, struct grant, grants->len - 1).pkey == grant.pkey)
				g_array_set_size(grants, grants->len - 1);
			g_array_append_val(grants, grant);
		}
	}
}

static int grant_order(const void *a, const void *b)
{
	const struct grant *left = a, *right = b;

	if (left->guid != right->guid)
		return guid_order(left->guid, right->guid);
	return (int)table_rank(left->pkey) - (int)table_rank(right->pkey);
}

/* Returns the highest GUID of all. */
static uint64_t link_ranges(struct range_grant *ranges, guint count)
{
	if (!count)
		return 0;

	struct range_grant *root = &ranges[count / 2];
	uint64_t before = link_ranges(ranges, count / 2);
	uint64_t after = link_ranges(root + 1, count - count / 2 - 1);

	root->highest_guid = MAX(root->last_guid, MAX(before, after));
	return root->highest_guid;
}

void partitions_finalise(struct policy *policy)
{
	struct partition_index *index = policy->index = g_new0(struct partition_index, 1);

	complete_default(policy);
	index->by_pkey = g_hash_table_new(NULL, NULL);
	index->by_guid = g_array_new(false, false, sizeof(struct grant));
	index->ranges = g_array_new(false, false, sizeof(struct range_grant));
	for (unsigned kind = 0; kind < PORT_KINDS; kind++)
		index->by_kind[kind] = g_array_new(false, false, sizeof(struct grant));
	for (guint i = 0; i < policy->partitions->len; i++) {
		struct partition *partition = policy->partitions->pdata[i];

		tidy_members(partition, policy->allow_both_pkeys);
		index_members(index, partition);
		g_hash_table_insert(index->by_pkey, GUINT_TO_POINTER(partition->pkey), partition);
		g_array_append_vals(policy->groups, partition->groups->data,
				    partition->groups->len);
	}
	g_array_sort(index->by_guid, grant_order);
	for (unsigned kind = 0; kind < PORT_KINDS; kind++)
		g_array_sort(index->by_kind[kind], grant_order);
	g_array_sort(index->ranges, grant_order);
	link_ranges((struct range_grant *)index->ranges->data, index->ranges->len);
}

void partition_index_free(struct partition_index *index)
{
	g_hash_table_unref(index->by_pkey);
	g_array_unref(index->by_guid);
	g_array_unref(index->ranges);
	for (unsigned kind = 0; kind < PORT_KINDS; kind++)
		g_array_unref(index->by_kind[kind]);
	g_free(index);
}

const struct partition *policy_partition(const struct policy *policy, uint16_t pkey)
{
	return g_hash_table_lookup(policy->index->by_pkey, GUINT_TO_POINTER(pkey & PKEY_BASE));
}

/* The first place in a sorted list whose grant is not before this GUID and key. */
static guint first_grant(const GArray *grants, uint64_t guid, uint16_t pkey)
{
	const struct grant wanted = { .guid = guid, .pkey = pkey };
	guint low = 0, high = grants->len;

	while (low < high) {
		guint middle = low + (high - low) / 2;

		if (grant_order(&g_array_index(grants, struct grant, middle), &wanted) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static const struct grant *grant_at(const GArray *grants, guint at, uint64_t guid)
{
	if (at >= grants->len || g_array_index(grants, struct grant, at).guid != guid)
		return NULL;
	return &g_array_index(grants, struct grant, at);
}

static const GArray *keyword_grants(const struct policy *policy, const struct policy_port *port)
{
	unsigned type = port->node_type <= NODE_ROUTER ? port->node_type : 0;

	return policy->index
		->by_kind[port->is_virtual ? KIND_VIRTUAL : type * 2 + port->is_manager];
}

/* Appends those that hold the GUID, as grants to it alone. */
static void find_ranges(const struct range_grant *ranges, guint count, uint64_t guid, GArray *found)
{
	if (!count || ranges[count / 2].highest_guid < guid)
		return;

	const struct range_grant *root = &ranges[count / 2];
	struct grant grant = root->grant;

	find_ranges(ranges, count / 2, guid, found);
	if (grant.guid > guid)
		return;
	grant.guid = guid;
	if (root->last_guid >= guid)
		g_array_append_val(found, grant);
	find_ranges(root + 1, count - count / 2 - 1, guid, found);
}

static int latest_first(const void *a, const void *b)
{
	return grant_order(a, b) ?:
				   guid_order(((const struct grant *)b)->position,
					      ((const struct grant *)a)->position);
}

/* A reference to a list like `by_guid` that has what the GUID is granted, by ranges too. */
static GArray *named_grants(const struct partition_index *index, uint64_t guid)
{
	if (!index->ranges->len)
		return g_array_ref(index->by_guid);

	GArray *found = g_array_new(false, false, sizeof(struct grant));
	guint kept = 0;

	find_ranges((const struct range_grant *)index->ranges->data, index->ranges->len, guid,
		    found);
	for (guint at = first_grant(index->by_guid, guid, PKEY_DEFAULT);
	     grant_at(index->by_guid, at, guid); at++)
		g_array_append_vals(found, grant_at(index->by_guid, at, guid), 1);
	g_array_sort(found, latest_first);

	struct grant *grants = (struct grant *)found->data;

	for (guint i = 0; i < found->len; i++)
		if (!kept || grants[i].pkey != grants[kept - 1].pkey)
			grants[kept++] = grants[i];
	return g_array_set_size(found, kept);
}

/* What the later of two grants of one partition gives; either may be NULL. */
static enum membership decide(const struct grant *a, const struct grant *b)
{
	if (a && (!b || a->position > b->position))
		return a->membership;
	return b ? b->membership : MEMBER_NONE;
}

static const struct grant *find_grant(const GArray *grants, uint64_t guid, uint16_t pkey)
{
	const struct grant *grant = grant_at(grants, first_grant(grants, guid, pkey), guid);

	return grant && grant->pkey == pkey ? grant : NULL;
}

enum membership policy_membership(const struct policy *policy, const struct partition *partition,
				  const struct policy_port *port)
{
	g_autoptr(GArray) by_guid = named_grants(policy->index, port->guid);

	return decide(find_grant(by_guid, port->guid, partition->pkey),
		      find_grant(keyword_grants(policy, port), 0, partition->pkey));
}

void partitions_pkeys(const struct policy *policy, const struct policy_port *port, GArray *keys)
{
	g_autoptr(GArray) by_guid = named_grants(policy->index, port->guid);
	const GArray *by_kind = keyword_grants(policy, port);
	guint named_at = first_grant(by_guid, port->guid, PKEY_DEFAULT), kind_at = 0;

	for (;;) {
		const struct grant *named = grant_at(by_guid, named_at, port->guid);
		const struct grant *kind = grant_at(by_kind, kind_at, 0);

		if (!named && !kind)
			return;
		if (named && kind && named->pkey != kind->pkey) {
			if (table_rank(named->pkey) < table_rank(kind->pkey))
				kind = NULL;
			else
				named = NULL;
		}
		named_at += named != NULL;
		kind_at += kind != NULL;
		append_keys(keys, named ? named->pkey : kind->pkey, decide(named, kind));
	}
}

bool policy_isolates(const struct policy *policy)
{
	const GArray *members = policy_partition(policy, PKEY_DEFAULT)->members;

	for (guint i = 0; i < members->len; i++)
		if (g_array_index(members, struct partition_member, i).membership == MEMBER_LIMITED)
			return true;
	return policy->partitions->len > 1;
}
