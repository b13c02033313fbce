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
	record_membership(groups, &ended);
}

void groups_await_rejoins(struct groups *groups)
{
	g_autoptr(GArray) guids = groups_port_guids(groups);

	for (guint i = 0; i < guids->len; i++) {
		uint64_t guid = g_array_index(guids, uint64_t, i);
		const struct endpoint *base = fabric_base_endpoint(groups->sm->fabric, guid);

		if (base && endpoint_will_reregister(base))
			groups_each_membership(groups, guid, await_rejoin, groups);
	}
}

static bool is_unrenewed(void *groups, const struct member *member)
{
	return !member_is_stored(groups, member);
}

void groups_expel_unrenewed(struct groups *groups)
{
	g_autoptr(GArray) guids = groups_port_guids(groups);

	for (guint i = 0; i < guids->len; i++)
		groups_expel_if(groups, g_array_index(guids, uint64_t, i), is_unrenewed, groups);
}
