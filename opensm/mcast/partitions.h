/*
 * Who shares a partition with whom, by the P_Key tables in force. Where a table is not known
 * just now, what the policy gives stands in. All endpoints here are base endpoints.
 */
#pragma once

#include "core/sm.h"

/* Its key for the partition of `pkey`, the full one if it has both; 0 if it has none. */
uint16_t endpoint_pkey(const struct sm *sm, const struct endpoint *endpoint, uint16_t pkey);

/* Whether it has the partition by right too: a revoked key stays in a table until it is written. */
bool endpoint_belongs(const struct sm *sm, const struct endpoint *endpoint, uint16_t pkey);

/* Changes with its table; 0 while that is not known. */
uint32_t endpoint_pkeys_digest(const struct endpoint *endpoint);

/*
 * The next key of `a` with which it can talk to `b`, one of them being a full member; or 0.
 * `next` starts at 0. Unless `pkey` is 0, only its partition counts.
 */
uint16_t endpoints_share_next(const struct sm *sm, const struct endpoint *a,
			      const struct endpoint *b, uint16_t pkey, unsigned *next);

static inline uint16_t endpoints_share(const struct sm *sm, const struct endpoint *a,
				       const struct endpoint *b, uint16_t pkey)
{
	return endpoints_share_next(sm, a, b, pkey, &(unsigned){ 0 });
}
