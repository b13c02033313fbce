/* Who may talk to whom: compares that between policies, and with what ports hold. */
#pragma once

#include "policy/policy.h"

enum { ACCESS_DIGEST_SIZE = 32 };

/* Equal for policies with the same P_Keys, members and enforcement. */
void access_digest(const struct policy *policy, uint8_t digest[ACCESS_DIGEST_SIZE]);
/* Whether `next` may give some port an access that it lacks under `last`. */
bool access_widens(const struct policy *next, const struct policy *last);

/* An end port, and its P_Key table. */
struct key_holder {
	struct policy_port port;
	const uint16_t *keys; /* NULL: the table says nothing of its access */
	size_t key_count;
};

/*
 * The policy without those memberships that the holders' tables lack; NULL if they lack none.
 * `first` is set to a holder that lacks one.
 */
const struct policy *access_restrict(const struct policy *policy, const GArray *holders,
				     const struct key_holder **first);
