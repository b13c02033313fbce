/*
 * A manager that allowed_managers leaves out is sent only the keys that it has shown us itself.
 * That tells it nothing, and it still stands by: OpenSM would ignore a master whose SM_Key is not
 * its own, and become a second one.
 */
#include "ha/secrets.h"

#include "core/m_keys.h"

enum { PUBLIC_SM_KEY = 1 }; /* every manager's default */

bool is_not_allowed(const struct ha *ha, uint64_t guid)
{
	return guid != ha->sm->transport->port_guid &&
	       trust_in(ha->sm->config, &(struct sm_info){ .guid = guid }) == MANAGER_NOT_ALLOWED;
}

uint64_t sm_key_for(const struct ha *ha, uint64_t guid)
{
	const struct peer *peer = peer_find(ha, guid);
	uint64_t key = ha->sm->config->sm_key;

	if (!is_not_allowed(ha, guid))
		return key;
	if (peer && peer->info.key)
		return peer->info.key;
	return key == PUBLIC_SM_KEY ? key : 0;
}

uint64_t m_key_for(const struct peer *peer, uint64_t m_key)
{
	bool is_its_own = m_key_is_private(peer->ha->sm, m_key);

	return is_not_allowed(peer->ha, peer->guid) && !is_its_own ? peer->shown_m_key : m_key;
}

/* A standby's model may have assigned no LIDs, but has read those of the managers. */
static const struct port *port_with_lid(const struct ha *ha, unsigned lid)
{
	const struct port *self = ha->sm->fabric->self;

	if (lid == wire_get(self->info, PI_LID))
		return self;
	for_each_peer (peer, ha) {
		const struct port *port = peer_port(peer);

		if (port && lid == wire_get(port->info, PI_LID))
			return port;
	}
	return fabric_port_at(ha->sm->fabric, lid);
}

static const struct port *end_of_return_path(const struct port *at, const uint8_t *mad)
{
	unsigned hops = wire_get(mad, SMP_HOP_COUNT);

	if (hops > SMP_MAX_HOPS)
		return NULL;
	for (; at && hops; hops--) {
		unsigned exit = mad[SMP_RETURN_PATH + hops];

		if (at->node->sw)
			at = exit <= at->node->port_count ? at->node->ports[exit].peer : NULL;
		else
			at = hops == wire_get(mad, SMP_HOP_COUNT) ? at->peer : NULL;
	}
	return at && port_owner(at)->end ? port_owner(at) : NULL;
}

const struct port *request_origin(const struct ha *ha, const struct mad_message *request)
{
	const struct port *self = ha->sm->fabric->self;
	const uint8_t *mad = request->mad;

	if (!self)
		return NULL;
	if (wire_get(mad, MAD_CLASS) == CLASS_SMP_LID)
		return port_with_lid(ha, request->address.lid);
	if (wire_get(mad, SMP_DR_SLID) != LID_PERMISSIVE)
		return port_with_lid(ha, wire_get(mad, SMP_DR_SLID));
	/* A route that ended by LID goes back from a switch that the MAD does not name. */
	return wire_get(mad, SMP_DR_DLID) == LID_PERMISSIVE ? end_of_return_path(self, mad) : NULL;
}

struct protection {
	uint64_t key; /* 0: none */
	unsigned level;
	bool pending; /* it is the configured one, which our port does not show */
};

static uint64_t configured_m_key(const struct sm *sm)
{
	if (!sm->config->m_key_per_port)
		return sm->config->m_key;

	uint64_t key = sm->fabric->self ? m_key_wanted(sm, sm->fabric->self) : 0;

	/* Until our cable is known the key is not, and no request has it. */
	return key ?: loop_random(sm->loop) | 1;
}

static struct protection own_protection(const struct sm *sm)
{
	const struct port *self = sm->fabric->self;
	struct protection configured = { configured_m_key(sm), sm->config->m_key_protection, true };

	if (!self || !self->known)
		return configured;

	struct protection own = { wire_get(self->info, PI_M_KEY),
				  wire_get(self->info, PI_M_KEY_PROTECTION) };

	if (!own.key && own.level == M_KEY_HIDDEN)
		own.key = self->end->m_key;
	return own.key ? own : configured;
}

/* The configured key counts too, for our port may have been given it since we last looked. */
static bool bears_m_key(const struct sm *sm, const uint8_t *mad)
{
	uint64_t key = wire_get(mad, SMP_M_KEY);

	return key && (key == own_protection(sm).key || key == configured_m_key(sm));
}

static const struct peer *trusted_peer_at(const struct ha *ha, const struct port *origin)
{
	const struct peer *peer = origin ? peer_find(ha, port_endpoint(origin)->guid) : NULL;

	return peer && peer->answered && peer->trust == MANAGER_TRUSTED ? peer : NULL;
}

/*
 * A manager learns of a new M_Key later than the ports do. Its polls are answered meanwhile, or it
 * would take over. They tell it nothing, since it has shown us the SM_Key.
 */
static bool is_behind_on_m_key(const struct peer *peer, const uint8_t *mad)
{
	const GArray *keys = peer->ha->sm->m_keys;
	uint64_t key = wire_get(mad, SMP_M_KEY);

	for (guint i = 0; key && i < keys->len; i++)
		if (key == g_array_index(keys, uint64_t, i))
			return true;
	return peer->info.is_ibsmd && sm_info_read(mad + SMP_DATA, SM_INFO_REQUEST).is_ibsmd;
}

enum admission secrets_admit(const struct ha *ha, const uint8_t *mad, const struct port *origin)
{
	struct protection own = own_protection(ha->sm);
	const struct peer *peer = trusted_peer_at(ha, origin);

	/* No other manager can be expected to know a key that is not yet in force. */
	if (!own.key || bears_m_key(ha->sm, mad) || (peer && own.pending))
		return ADMIT;
	if (wire_get(mad, MAD_METHOD) != METHOD_GET)
		return ADMIT_NOT;
	if (own.level == M_KEY_SHOWN || (peer && is_behind_on_m_key(peer, mad)))
		return ADMIT;
	return own.level == M_KEY_HIDDEN ? ADMIT_WITHOUT_SM_KEY : ADMIT_NOT;
}

void secrets_note_request(struct ha *ha, const uint8_t *mad, const struct port *origin)
{
	struct peer *peer = origin ? peer_find(ha, port_endpoint(origin)->guid) : NULL;

	if (!peer || !bears_m_key(ha->sm, mad) || peer->shown_m_key == wire_get(mad, SMP_M_KEY))
		return;
	peer->shown_m_key = wire_get(mad, SMP_M_KEY);
	if (!is_not_allowed(ha, peer->guid))
		return;
	/* What we sent it without the key may have been dropped. */
	peer->poll.ended_round = peer->poll.round = 0;
	peer->disabled = false;
	peer_poll(peer);
}

bool holds_private_m_key(const struct sm *sm)
{
	const struct port *self = sm->fabric->self;

	return self && !self->end->m_key_unknown && m_key_is_private(sm, self->end->m_key);
}

bool peer_lacks_secret(const struct peer *peer)
{
	return peer->ha->sm->config->m_key_per_port && !(peer->info.flags & SM_HAS_SECRET);
}
