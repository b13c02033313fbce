/* Groups and their members in memory. */
#include "mcast/private.h"

static int mgid_order(const void *a, const void *b)
{
	return memcmp(a, b, GID_SIZE);
}

static guint member_hash(const void *key)
{
	const struct member *member = key;
	uint64_t both = member->guid ^ (uintptr_t)member->group << 16;

	return guid_hash(&both);
}

static gboolean member_equal(const void *key, const void *other_key)
{
	const struct member *a = key, *b = other_key;

	return a->group == b->group && a->guid == b->guid;
}

struct groups *groups_new(struct sm *sm)
{
	struct groups *groups = g_new0(struct groups, 1);

	groups->sm = sm;
	groups->by_mgid = g_tree_new(mgid_order);
	groups->members = g_hash_table_new(member_hash, member_equal);
	groups->ports = guid_set_new();
	groups->mlids = mlids_new();
	groups->mlid_quota = quota_new();
	groups->membership_quota = quota_new();
	return groups;
}

void groups_clear(struct groups *groups)
{
	groups->quiet = true;
	for (struct group *group; (group = groups_next(groups, NULL));)
		group_delete(groups, group);
	groups->quiet = false;
}

void groups_free(struct groups *groups)
{
	groups_clear(groups);
	quota_free(groups->membership_quota);
	quota_free(groups->mlid_quota);
	mlids_free(groups->mlids);
	g_hash_table_unref(groups->ports);
	g_hash_table_unref(groups->members);
	g_tree_unref(groups->by_mgid);
	g_free(groups);
}

unsigned groups_count(const struct groups *groups)
{
	return g_tree_nnodes(groups->by_mgid);
}

unsigned groups_member_count(const struct groups *groups)
{
	return g_hash_table_size(groups->members);
}

struct group *groups_find(const struct groups *groups, const uint8_t *mgid)
{
	return g_tree_lookup(groups->by_mgid, mgid);
}

struct group *groups_next(const struct groups *groups, const uint8_t *mgid)
{
	GTreeNode *node = mgid ? g_tree_upper_bound(groups->by_mgid, mgid) :
				 g_tree_node_first(groups->by_mgid);

	return node ? g_tree_node_value(node) : NULL;
}

void groups_each(const struct groups *groups, group_fn *visit, void *arg)
{
	for (GTreeNode *at = g_tree_node_first(groups->by_mgid); at; at = g_tree_node_next(at))
		visit(arg, g_tree_node_value(at));
}

void group_each_member(const struct group *group, member_fn *visit, void *arg)
{
	for (GList *at = group->members.head; at; at = at->next)
		visit(arg, at->data);
}

GArray *groups_port_guids(const struct groups *groups)
{
	GArray *guids = g_array_new(false, false, sizeof(uint64_t));
	struct member_port *holder;
	GHashTableIter each;

	g_hash_table_iter_init(&each, groups->ports);
	while (g_hash_table_iter_next(&each, (void **)&holder, NULL))
		g_array_append_val(guids, holder->port_guid);
	return guids;
}

static GList *memberships(const struct groups *groups, uint64_t port_guid)
{
	struct member_port *holder = member_port(groups, port_guid);

	return holder ? holder->members.head : NULL;
}

void groups_each_membership(const struct groups *groups, uint64_t port_guid, member_fn *visit,
			    void *arg)
{
	for (GList *at = memberships(groups, port_guid); at; at = at->next)
		visit(arg, at->data);
}

struct member *groups_member(const struct groups *groups, const struct group *group, uint64_t guid)
{
	struct member like = { .group = (struct group *)group, .guid = guid };

	return g_hash_table_lookup(groups->members, &like);
}

static void publish_group(struct groups *groups, const struct group *group, bool exists)
{
	if (groups->quiet)
		return;
	store_group(groups, group, exists);
	sm_notify(groups->sm, group_changed, group, exists);
}

struct group *group_add(struct groups *groups, const struct group *like)
{
	struct group *group = g_new(struct group, 1);

	*group = (struct group){ like->terms, like->hop_limit, like->lifetime,
				 like->mlid,  like->permanent, .names_payer = like->names_payer };
	charge_group(groups, group, like->payer_guid);
	g_tree_insert(groups->by_mgid, group->terms.mgid, group);
	mlid_add_group(groups, group);
	publish_group(groups, group, true);
	return group;
}

struct group *groups_create(struct groups *groups, const struct group *like)
{
	struct group placed = *like;

	placed.mlid = mlid_choose(groups, like->terms.mgid);
	return placed.mlid ? group_add(groups, &placed) : NULL;
}

static struct member *member_new(struct groups *groups, const struct member *like)
{
	struct member_port *holder =
		guid_set_obtain(groups->ports, like->port_guid, sizeof(*holder));
	struct member *member = g_new(struct member, 1);

	*member = (struct member){ like->group,
				   like->guid,
				   like->port_guid,
				   .proxy = like->proxy,
				   .requester_guid = like->requester_guid ?: like->port_guid,
				   .in_group.data = member,
				   .in_port.data = member };
	g_queue_push_tail_link(&member->group->members, &member->in_group);
	g_queue_push_tail_link(&holder->members, &member->in_port);
	g_hash_table_add(groups->members, member);
	charge_member(groups, member, 1);
	return member;
}

static void member_free(struct groups *groups, struct member *member)
{
	struct member_port *holder = member_port(groups, member->port_guid);

	charge_member(groups, member, -1);
	g_hash_table_remove(groups->members, member);
	g_queue_unlink(&member->group->members, &member->in_group);
	g_queue_unlink(&holder->members, &member->in_port);
	if (!holder->members.length)
		g_hash_table_remove(groups->ports, holder);
	g_free(member);
}

static void set_join_state(struct groups *groups, struct member *member, unsigned join_state)
{
	unsigned before = member->join_state;
	int gained = !!(join_state & JOIN_SUSTAINS) - !!(before & JOIN_SUSTAINS);

	member->join_state = join_state;
	member->group->sustainers += gained;
	if (!groups->quiet) {
		if (gained < 0 || (gained && member->requester_guid != member->group->payer_guid))
			review_payer(groups, member->group, member->requester_guid);
		record_membership(groups, member);
	}
	mlid_update(groups, member, before);
}

/* A port that joins for itself takes the membership over from its proxy. */
static void end_proxy(struct groups *groups, struct member *member)
{
	uint64_t proxy_guid = member->requester_guid;

	charge_member(groups, member, -1);
	member->proxy = false;
	member->requester_guid = member->port_guid;
	charge_member(groups, member, 1);
	if (member->join_state & JOIN_SUSTAINS) {
		review_payer(groups, member->group, member->port_guid);
		review_payer(groups, member->group, proxy_guid);
	}
}

struct member *groups_join(struct groups *groups, const struct member *like)
{
	struct member *member =
		groups_member(groups, like->group, like->guid) ?: member_new(groups, like);

	if (member->proxy && !like->proxy)
		end_proxy(groups, member);
	set_join_state(groups, member, member->join_state | like->join_state);
	return member;
}

void group_delete(struct groups *groups, struct group *group)
{
	for (GList *at = group->members.head, *next; at; at = next) {
		next = at->next;
		set_join_state(groups, at->data, 0);
		member_free(groups, at->data);
	}
	g_tree_remove(groups->by_mgid, group->terms.mgid);
	mlid_remove_group(groups, group);
	charge_group(groups, group, 0);
	publish_group(groups, group, false);
	g_free(group);
}

void groups_leave(struct groups *groups, struct member *member, unsigned join_state)
{
	struct group *group = member->group;

	set_join_state(groups, member, member->join_state & ~join_state);
	if (!member->join_state)
		member_free(groups, member);
	if (!group->sustainers && !group->permanent)
		group_delete(groups, group);
}

void groups_expel_if(struct groups *groups, uint64_t port_guid, member_test_fn *must_go, void *arg)
{
	GPtrArray *unsustained = g_ptr_array_new();

	/* Deleting a group frees its other members, perhaps the next in this list; so it waits. */
	for (GList *at = memberships(groups, port_guid), *next; at; at = next) {
		struct member *member = at->data;
		struct group *group = member->group;
		bool sustained = member->join_state & JOIN_SUSTAINS;

		next = at->next;
		if (!must_go(arg, member))
			continue;
		set_join_state(groups, member, 0);
		member_free(groups, member);
		if (sustained && !group->sustainers && !group->permanent)
			g_ptr_array_add(unsustained, group);
	}
	for (guint i = 0; i < unsustained->len; i++)
		group_delete(groups, unsustained->pdata[i]);
	g_ptr_array_unref(unsustained);
}

static bool has_guid(void *guid, const struct member *member)
{
	return !*(uint64_t *)guid || member->guid == *(uint64_t *)guid;
}

void groups_expel(struct groups *groups, uint64_t port_guid, uint64_t guid)
{
	groups_expel_if(groups, port_guid, has_guid, &guid);
}
