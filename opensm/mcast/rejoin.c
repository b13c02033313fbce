/*
 * Ends the memberships that hosts do not renew when a new master asks them to register again.
 *
 * Such a membership keeps its traffic flowing meanwhile, but is taken out of the ledger, where a
 * join puts it back. So a successor never inherits one that its host has given up.
 */
#include "mcast/private.h"

static void await_rejoin(void *groups, const struct member *member)
{
	struct member ended = *member;

	/* A proxy joined for this port, and may not have been asked. */
	if (member->proxy)
		return;
	ended.join_state = 0;
	store_member(groups, &ended);
}

void groups_await_rejoins(struct groups *groups)
{
	for_each_node (node, groups->sm->fabric)
		for_each_port (port, node)
			if (port->end && port->end->must_reregister &&
			    port_can(port, CAP_CLIENT_REREGISTER))
				groups_each_membership(groups, port->end->own.guid, await_rejoin,
						       groups);
}

static bool is_unrenewed(void *groups, const struct member *member)
{
	return !member_is_stored(groups, member);
}

void groups_expel_unrenewed(struct groups *groups)
{
	for_each_node (node, groups->sm->fabric)
		for_each_port (port, node)
			if (port->end)
				groups_expel_if(groups, port->end->own.guid, is_unrenewed, groups);
}
