/*
 * MLIDs: which group gets which, and the ports of each.
 *
 * IPv6 gives every host a solicited-node group of its own. Those of one partition share an MLID,
 * whose ports are the union of their members; adapters filter by MGID.
 */
#include "mcast/private.h"

/* How many of a port's memberships in one MLID there are, and how many of them receive. */
struct mlid_port {
	uint64_t guid;
	unsigned members, receivers;
};

struct mlid {
	GQueue groups;
	GHashTable *ports;
};

struct mlids {
	struct mlid *slots[MLID_COUNT];
	unsigned used;
	unsigned end;	     /* all slots from here up are free */
	unsigned first_free; /* none below it is */
	unsigned capacity;   /* as of `fabric_version`; 0 before the first use */
	uint64_t fabric_version;
};

struct mlids *mlids_new(void)
{
	return g_new0(struct mlids, 1);
}

void mlids_free(struct mlids *mlids)
{
	g_free(mlids);
}

static bool is_mlid(unsigned lid)
{
	return lid >= LID_MULTICAST_MIN && lid <= LID_MULTICAST_MAX;
}

static struct mlid *slot_of(const struct groups *groups, uint16_t mlid)
{
	return is_mlid(mlid) ? groups->mlids->slots[mlid - LID_MULTICAST_MIN] : NULL;
}

unsigned groups_mlid_capacity(const struct groups *groups)
{
	const struct fabric *fabric = groups->sm->fabric;
	struct mlids *mlids = groups->mlids;

	if (mlids->capacity && mlids->fabric_version == fabric->version)
		return mlids->capacity;
	mlids->capacity = MLID_COUNT;
	mlids->fabric_version = fabric->version;
	for_each_node (node, fabric) {
		unsigned entries =
			node->sw && node->present ? wire_get(node->sw->info, SI_MULTICAST_CAP) : 0;

		/* A switch with no table at all takes no part in multicast. */
		if (entries)
			mlids->capacity = MIN(mlids->capacity, entries);
	}
	return mlids->capacity;
}

unsigned mlids_used(const struct groups *groups)
{
	return groups->mlids->used;
}

static bool may_share(const uint8_t *mgid, const struct group *other)
{
	return other && mgid_is_solicited_node(mgid) &&
	       !memcmp(mgid, other->terms.mgid, SOLICITED_PREFIX_SIZE);
}

uint16_t mlid_choose(const struct groups *groups, const uint8_t *mgid)
{
	struct mlids *mlids = groups->mlids;
	uint8_t lowest[GID_SIZE] = {};

	memcpy(lowest, mgid, SOLICITED_PREFIX_SIZE);
	const struct group *sibling = groups_find(groups, lowest) ?: groups_next(groups, lowest);

	if (may_share(mgid, sibling))
		return sibling->mlid;
	while (mlids->first_free < mlids->end && mlids->slots[mlids->first_free])
		mlids->first_free++;
	if (mlids->first_free >= groups_mlid_capacity(groups))
		return 0;
	return LID_MULTICAST_MIN + mlids->first_free;
}

bool mlid_is_open_to(const struct groups *groups, const struct group *group)
{
	const struct group *holder = groups_at(groups, group->mlid);

	return is_mlid(group->mlid) && (!holder || may_share(group->terms.mgid, holder));
}

void mlid_add_group(struct groups *groups, struct group *group)
{
	struct mlids *mlids = groups->mlids;
	unsigned index = group->mlid - LID_MULTICAST_MIN;

	if (!mlids->slots[index]) {
		mlids->slots[index] = g_new0(struct mlid, 1);
		mlids->slots[index]->ports = guid_set_new();
		mlids->used++;
		mlids->end = MAX(mlids->end, index + 1);
	}
	group->in_mlid.data = group;
	g_queue_push_tail_link(&mlids->slots[index]->groups, &group->in_mlid);
}

void mlid_remove_group(struct groups *groups, struct group *group)
{
	struct mlids *mlids = groups->mlids;
	unsigned index = group->mlid - LID_MULTICAST_MIN;
	struct mlid *slot = mlids->slots[index];

	g_queue_unlink(&slot->groups, &group->in_mlid);
	if (slot->groups.length)
		return;
	g_hash_table_unref(slot->ports);
	g_clear_pointer(&mlids->slots[index], g_free);
	mlids->used--;
	mlids->first_free = MIN(mlids->first_free, index);
	while (mlids->end && !mlids->slots[mlids->end - 1])
		mlids->end--;
}

static enum mlid_role role_of(const struct mlid_port *port)
{
	return port->receivers ? MLID_RECEIVES : port->members ? MLID_SENDS : MLID_NONE;
}

void mlid_update(struct groups *groups, const struct member *member, unsigned before)
{
	uint16_t mlid = member->group->mlid;
	GHashTable *ports = slot_of(groups, mlid)->ports;
	struct mlid_port *port = guid_set_obtain(ports, member->port_guid, sizeof(*port));
	enum mlid_role old_role = role_of(port);

	port->members += !!member->join_state - !!before;
	port->receivers += !!(member->join_state & JOIN_RECEIVES) - !!(before & JOIN_RECEIVES);

	enum mlid_role role = role_of(port);

	if (role == MLID_NONE)
		g_hash_table_remove(ports, port);
	if (role != old_role && !groups->quiet)
		sm_notify(groups->sm, mlid_changed, mlid, member->port_guid, role == MLID_RECEIVES);
}

struct group *groups_at(const struct groups *groups, uint16_t mlid)
{
	struct mlid *slot = slot_of(groups, mlid);

	return slot ? g_queue_peek_head(&slot->groups) : NULL;
}

uint16_t groups_top_mlid(const struct groups *groups)
{
	return LID_UNICAST_MAX + groups->mlids->end;
}

void groups_each_port(const struct groups *groups, uint16_t mlid, mlid_port_fn *visit, void *arg)
{
	struct mlid *slot = slot_of(groups, mlid);
	struct mlid_port *port;
	GHashTableIter each;

	if (!slot)
		return;
	g_hash_table_iter_init(&each, slot->ports);
	while (g_hash_table_iter_next(&each, (void **)&port, NULL))
		visit(arg, mlid, port->guid, role_of(port));
}
