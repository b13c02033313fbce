/* Which managers may have the subnet, and what is said when one appears. */
#include "ha/internal.h"

static const struct event_type manager_found = { "manager_found", SEVERITY_INFO, RATE_LIMITED };
static const struct event_type unknown_manager = { "unknown_manager", SEVERITY_WARNING,
						   RATE_LIMITED };

static bool is_allowed(const struct config *config, uint64_t guid)
{
	const GArray *allowed = config->allowed_managers;

	for (guint i = 0; allowed && i < allowed->len; i++)
		if (g_array_index(allowed, uint64_t, i) == guid)
			return true;
	return !allowed;
}

enum manager_trust trust_in(const struct config *config, const struct sm_info *info)
{
	if (!is_allowed(config, info->guid))
		return MANAGER_NOT_ALLOWED;
	return config->sm_key && info->key != config->sm_key ? MANAGER_WRONG_KEY : MANAGER_TRUSTED;
}

bool peer_is_unknown(const struct peer *peer)
{
	return peer->answered &&
	       (peer->trust != MANAGER_TRUSTED ||
		(!peer->info.is_ibsmd && !peer->ha->sm->config->allowed_managers));
}

void peer_update_trust(struct peer *peer, bool is_new)
{
	static const char *const verdicts[] = {
		[MANAGER_TRUSTED] = "is not ibsmd and takes part in the election; if it does not "
				    "belong there, stop it or set allowed_managers",
		[MANAGER_WRONG_KEY] = "has another SM_Key and is refused the subnet; stop it, or "
				      "give both the same sm_key",
		[MANAGER_NOT_ALLOWED] = "is not among the allowed_managers and is refused the "
					"subnet; stop it, or add its GUID",
	};
	struct sm *sm = peer->ha->sm;
	enum manager_trust trust = trust_in(sm->config, &peer->info);

	if (!is_new && trust == peer->trust)
		return;
	peer->trust = trust;
	if (peer_is_unknown(peer))
		emit(sm->events, &unknown_manager, peer_port(peer),
		     "unknown manager: the one on %s, priority %u, %s", peer_label(peer).text,
		     peer->info.priority, verdicts[trust]);
	else
		emit(sm->events, &manager_found, peer_port(peer), "found %s on %s, priority %u",
		     peer->info.is_ibsmd ? "ibsmd" : "a manager", peer_label(peer).text,
		     peer->info.priority);
}
