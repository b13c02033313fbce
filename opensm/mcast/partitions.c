/* Membership of partitions, as the P_Key tables have it. */
#include "mcast/partitions.h"

#include "model/vport.h"

struct keys {
	const uint16_t *at;
	unsigned count;
	GArray *planned; /* holds them, when they come from the policy */
};

static struct keys planned_keys(const struct sm *sm, const struct endpoint *endpoint)
{
	struct policy_port subject = sm_policy_port(sm, endpoint);
	GArray *planned = g_array_new(false, false, sizeof(uint16_t));

	policy_pkeys(sm->policy, &subject, planned);
	return (struct keys){ (const uint16_t *)planned->data, planned->len, planned };
}

static inline struct keys keys_of(const struct sm *sm, const struct endpoint *endpoint)
{
	const struct pkey_table *table = endpoint_pkeys(endpoint);

	if (!table)
		return planned_keys(sm, endpoint);
	return (struct keys){ table->keys, table->count };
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

uint16_t endpoint_pkey(const struct sm *sm, const struct endpoint *endpoint, uint16_t pkey)
{
	struct keys keys = keys_of(sm, endpoint);
	uint16_t found = find(&keys, pkey);

	release(&keys);
	return found;
}

bool endpoint_belongs(const struct sm *sm, const struct endpoint *endpoint, uint16_t pkey)
{
	struct keys planned = planned_keys(sm, endpoint);
	bool granted = find(&planned, pkey);

	release(&planned);
	return granted && endpoint_pkey(sm, endpoint, pkey);
}

uint32_t endpoint_pkeys_digest(const struct endpoint *endpoint)
{
	const struct pkey_table *table = endpoint_pkeys(endpoint);
	uint32_t digest = 0;

	for (unsigned i = 0; table && i < table->count; i++)
		digest = (digest ^ table->keys[i]) * 0x9e3779b1U + 1;
	return digest;
}

static uint16_t shared_key(const struct keys *ours, const struct keys *theirs, uint16_t pkey,
			   bool same)
{
	uint16_t other = find(theirs, pkey), own = other ? find(ours, pkey) : 0;

	return same || (own | other) & PKEY_FULL ? own : 0;
}

uint16_t endpoints_share_next(const struct sm *sm, const struct endpoint *a,
			      const struct endpoint *b, uint16_t pkey, unsigned *next)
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
