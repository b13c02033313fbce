/*
 * A pool that ports draw on, and how much of it is charged to each.
 *
 * A port's share shrinks as the pool empties (dynamic thresholds: Choudhury and Hahne, 1998). No
 * port gets more than a quarter of the pool. The last quarter is a reserve, of which a port gets a
 * 32nd of what is left, so that only a large number of ports can empty it.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

struct pool_level {
	unsigned capacity, free;
};

static inline unsigned pool_quarter(struct pool_level pool)
{
	return MAX(pool.capacity / 4, 1);
}

/* A port that is charged this much gets no more for now. */
unsigned pool_share(struct pool_level pool);

struct quota;

struct quota *quota_new(void);
void quota_free(struct quota *quota);
/* A negative amount is a refund. Loaded records are charged even beyond a port's share. */
void quota_charge(struct quota *quota, uint64_t port_guid, int amount);
unsigned quota_held(const struct quota *quota, uint64_t port_guid);
unsigned quota_total(const struct quota *quota);

static inline bool quota_has_room(const struct quota *quota, uint64_t port_guid,
				  struct pool_level pool)
{
	return quota_held(quota, port_guid) < pool_share(pool);
}

static inline struct pool_level pool_level(unsigned capacity, unsigned used)
{
	return (struct pool_level){ capacity, capacity - MIN(used, capacity) };
}
