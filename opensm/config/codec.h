/* A policy as bytes, for the ledger. Equal policies give equal bytes. */
#pragma once

#include "config/config.h"

struct partition;

GBytes *policy_encode(const struct policy *policy);
GBytes *partition_encode(const struct partition *partition);
bool policy_equal(const struct policy *a, const struct policy *b);

/* NULL if the bytes are damaged, or of a format that this version lacks. */
const struct policy *policy_decode(GBytes *bytes);

/*
 * The steps of policy_decode(), for a policy that comes in parts. Lanes that may be 0.2.0's default
 * stay allowed only if `own`, which may be NULL, asks for lanes too.
 */
struct policy *policy_decode_begin(GBytes *bytes, const struct policy *own);
/* Adds nothing if the bytes are damaged. */
void policy_decode_partition(struct policy *policy, GBytes *bytes);
/* Finalises the policy, or frees it and returns NULL. It may be NULL. */
const struct policy *policy_decode_end(struct policy *policy);

/* Whether 0.2.0 would record the same number of lanes as we do, given the same files. */
bool lanes_encode_as_in_0_2_0(const struct config *config);
