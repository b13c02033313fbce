/* What each port is charged for, and its share of a pool. */
#include "mcast/quota.h"

#include "model/fabric.h"

enum { RESERVE_PARTS = 32 };

struct quota_account {
	uint64_t port_guid;
	unsigned held;
};

struct quota {
	GHashTable *accounts; /* a set, by port GUID; none is empty */
	unsigned total;
};

unsigned pool_share(struct pool_level pool)
{
	unsigned quarter = pool_quarter(pool);
	unsigned above_reserve = pool.free - MIN(pool.free, quarter);
	unsigned of_reserve = (pool.free + RESERVE_PARTS - 1) / RESERVE_PARTS;

	return CLAMP(above_reserve, of_reserve, quarter);
}

struct quota *quota_new(void)
{
	struct quota *quota = g_new0(struct quota, 1);

	quota->accounts = guid_set_new();
	return quota;
}

void quota_free(struct quota *quota)
{
	g_hash_table_unref(quota->accounts);
	g_free(quota);
}

void quota_charge(struct quota *quota, uint64_t port_guid, int amount)
{
	struct quota_account *account =
		guid_set_obtain(quota->accounts, port_guid, sizeof(*account));

	account->held += amount;
	quota->total += amount;
	if (!account->held)
		g_hash_table_remove(quota->accounts, account);
}

unsigned quota_held(const struct quota *quota, uint64_t port_guid)
{
	const struct quota_account *account = g_hash_table_lookup(quota->accounts, &port_guid);

	return account ? account->held : 0;
}

unsigned quota_total(const struct quota *quota)
{
	return quota->total;
}
