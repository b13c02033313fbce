/* What policy.c asks of the other files of this folder. */
#pragma once

#include "ib/smp.h"
#include "policy/rules.h"

/* The kinds of port that keywords tell apart. */
enum { KIND_VIRTUAL = (NODE_ROUTER + 1) * 2, PORT_KINDS };

static inline struct policy_port port_of_kind(unsigned kind, uint64_t guid)
{
	if (kind == KIND_VIRTUAL)
		return (struct policy_port){ guid, NODE_CA, .is_virtual = true };
	return (struct policy_port){ guid, kind / 2, .is_manager = kind % 2 };
}

/* policy_pkeys() without the tenants. */
void partitions_pkeys(const struct policy *policy, const struct policy_port *port, GArray *keys);
void partitions_finalise(struct policy *policy);
void partition_index_free(struct partition_index *index);

void qos_rules_finalise(struct policy *policy);
