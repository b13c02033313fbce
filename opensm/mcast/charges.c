/*
 * Who is charged for memberships and MLIDs, and whether a join fits its requester's share.
 *
 * A membership is charged to the port that asked for it. An MLID is charged to the port that
 * created its group and, once that has left, to one that keeps the group alive. The MLIDs of
 * configured and solicited-node groups are charged to nobody: the configuration bounds them.
 */
#include "mcast/private.h"

static struct pool_level mlid_pool(const struct groups *groups)
{
	return pool_level(groups_mlid_capacity(groups), mlids_used(groups));
}

static bool is_own(const struct member *member)
{
	return member->requester_guid == member->port_guid;
}

void charge_member(struct groups *groups, const struct member *member, int amount)
{
	quota_charge(groups->membership_quota, member->requester_guid, amount);
	member_port(groups, member->port_guid)->proxied += is_own(member) ? 0 : amount;
}

void charge_group(struct groups *groups, struct group *group, uint64_t payer_guid)
{
	if (group->payer_guid)
		quota_charge(groups->mlid_quota, group->payer_guid, -1);
	group->payer_guid = mgid_is_solicited_node(group->terms.mgid) ? 0 : payer_guid;
	if (group->payer_guid)
		quota_charge(groups->mlid_quota, group->payer_guid, 1);
}

/*
 * The requester of the oldest sustaining membership that has room for the MLID, or else of the
 * oldest. While MLIDs are short the charge rather stays where it is: otherwise two ports could
 * empty the reserve, one creating groups and the other inheriting them.
 */
static uint64_t next_payer(const struct groups *groups, const struct group *group)
{
	struct pool_level pool = mlid_pool(groups);
	uint64_t oldest = 0;

	for (GList *at = group->members.head; at; at = at->next) {
		const struct member *member = at->data;

		if (!(member->join_state & JOIN_SUSTAINS))
			continue;
		if (member->requester_guid == group->payer_guid ||
		    quota_has_room(groups->mlid_quota, member->requester_guid, pool))
			return member->requester_guid;
		oldest = oldest ?: member->requester_guid;
	}
	return pool.free > pool_quarter(pool) ? oldest : group->payer_guid ?: oldest;
}

void choose_payer(struct groups *groups, struct group *group)
{
	if (group->sustainers && !mgid_is_solicited_node(group->terms.mgid))
		charge_group(groups, group, next_payer(groups, group));
}

void review_payer(struct groups *groups, struct group *group, uint64_t requester_guid)
{
	uint64_t payer_guid = group->payer_guid;

	if (!payer_guid)
		return;
	if (requester_guid == payer_guid)
		choose_payer(groups, group);
	if (group->payer_guid != payer_guid ||
	    (requester_guid != payer_guid && !group->names_payer)) {
		group->names_payer = true;
		store_group(groups, group, true);
	}
}

static struct join_room membership_room(const struct groups *groups, const struct member *asked,
					const struct member *held)
{
	const struct member_port *port = member_port(groups, asked->port_guid);
	unsigned proxied = port ? port->proxied : 0,
		 own = port ? port->members.length - proxied : 0;
	struct pool_level pool = pool_level(MEMBERSHIPS_IN_ALL, groups_member_count(groups));
	const struct trust_model *model = &groups->sm->config->trust_model;
	unsigned limit = trust_model_limit(model, model->max_groups, MEMBERSHIPS_PER_PORT);

	if ((is_own(asked) ? own : proxied) >= limit)
		return (struct join_room){ ROOM_PORT_FULL, limit };
	if (held)
		return (struct join_room){ ROOM_ENOUGH };
	if (!pool.free)
		return (struct join_room){ ROOM_ALL_FULL, pool.capacity };
	if (!quota_has_room(groups->membership_quota, asked->requester_guid, pool))
		return (struct join_room){ ROOM_MEMBERSHIP_SHARE, pool_share(pool) };
	return (struct join_room){ ROOM_ENOUGH };
}

static struct join_room mlid_room(const struct groups *groups, const uint8_t *mgid,
				  const struct member *asked)
{
	struct pool_level pool = mlid_pool(groups);
	uint64_t requester = asked->requester_guid;

	if (!asked->group) {
		if (!mlid_choose(groups, mgid))
			return (struct join_room){ ROOM_NO_MLID, pool.capacity };
		if (!mgid_is_solicited_node(mgid) &&
		    !quota_has_room(groups->mlid_quota, requester, pool))
			return (struct join_room){ ROOM_MLID_SHARE, pool_share(pool) };
	} else if (asked->group->payer_guid && asked->join_state & JOIN_SUSTAINS &&
		   quota_held(groups->mlid_quota, requester) > pool_quarter(pool)) {
		/* It has inherited more than it could have created, and would inherit more. */
		return (struct join_room){ ROOM_MLID_SHARE, pool_quarter(pool) };
	}
	return (struct join_room){ ROOM_ENOUGH };
}

struct join_room groups_room(const struct groups *groups, const uint8_t *mgid,
			     const struct member *asked)
{
	const struct member *held = groups_member(groups, asked->group, asked->guid);
	struct join_room room = { ROOM_ENOUGH };

	if (!held || (is_own(asked) && !is_own(held)))
		room = membership_room(groups, asked, held);
	if (room.lack || (held && !(asked->join_state & JOIN_SUSTAINS & ~held->join_state)))
		return room;
	return mlid_room(groups, mgid, asked);
}
