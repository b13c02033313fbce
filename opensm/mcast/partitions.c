/* Membership of partitions, as the P_Key tables have it. */
#include "mcast/partitions.h"

struct keys {
	const uint16_t *at;
	unsigned count;
	GArray *planned; /* holds them, when they come from the policy */
};

static struct keys planned_keys(const struct sm *sm, const struct port *port)
{
	struct policy_port subject = sm_policy_port(sm, port_endpoint(port));
	GArray *planned = g_array_new(false, false, sizeof(uint16_t));

	policy_pkeys(sm->policy, &subject, planned);
	return (struct keys){ (const uint16_t *)planned->data, planned->len, planned };
}

static inline struct keys keys_of(const struct sm *sm, const struct port *port)
{
	if (!port->pkeys)
		return planned_keys(sm, port);
	return (struct keys){ port->pkeys->keys, port->pkeys->count };
}

static inline void release(struct keys *keys)
{
	if (keys->planned)
		g_array_unref(keys->planned);
}

static uint16_t find(const struct keys *keys, uint16_t pkey)
{
	uint16_t found = 0;

	if (!(pkey & PKEY_BASE))
		return 0;
	for (unsigned i = 0; i < keys->count && !(found & PKEY_FULL); i++)
		if (!((keys->at[i] ^ pkey) & PKEY_BASE))
			found = keys->at[i];
	return found;
}

uint16_t port_pkey(const struct sm *sm, const struct port *port, uint16_t pkey)
{
	struct keys keys = keys_of(sm, port);
	uint16_t found = find(&keys, pkey);

	release(&keys);
	return found;
}

bool port_belongs(const struct sm *sm, const struct port *port, uint16_t pkey)
{
	struct keys planned = planned_keys(sm, port);
	bool granted = find(&planned, pkey);

	release(&planned);
	return granted && port_pkey(sm, port, pkey);
}

static uint16_t shared_key(const struct keys *ours, const struct keys *theirs, uint16_t pkey,
			   bool same_port)
{
	uint16_t other = find(theirs, pkey), own = other ? find(ours, pkey) : 0;

	return same_port || (own | other) & PKEY_FULL ? own : 0;
}

uint16_t ports_share_next(const struct sm *sm, const struct port *a, const struct port *b,
			  uint16_t pkey, unsigned *next)
{
	struct keys ours = keys_of(sm, a), theirs = keys_of(sm, b);
	uint16_t shared = 0;

	if (pkey && !(*next)++)
		shared = shared_key(&ours, &theirs, pkey, a == b);
	while (!pkey && !shared && *next < ours.count)
		shared = shared_key(&ours, &theirs, ours.at[(*next)++], a == b);
	release(&ours);
	release(&theirs);
	return shared;
}
