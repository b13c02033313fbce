/* What several commands say about partitions. */
#pragma once

#include "core/sm.h"

#define DEFAULT_IS_OPEN \
	"all hosts are full members of the default partition, so no partition keeps them apart; make them limited members in the files"

/* Whether hosts in general reach each other through the default partition. */
bool default_is_open(const struct policy *policy);
bool guid_is_absent(const struct sm *sm, uint64_t port_guid);

/* Ports that the files name by GUID, but that are not on the fabric. Starts zeroed. */
struct absentees {
	unsigned count;
	struct absentee {
		uint64_t port_guid;
		char partition[64];
	} first[5];
	guint next_partition;
};

/* Looks through one more partition. False once there are no more. */
bool absentees_count(struct absentees *absentees, const struct sm *sm);
