/* How a graph differs from an earlier one. Switches are matched by GUID and cables by port. */
#pragma once

#include "network.h"

struct graph_diff {
	const struct graph *before;
	int32_t *was;	/* by switch: its index before, or GRAPH_NONE */
	bool *rewired;	/* by switch: it lost or gained a usable cable to another */
	bool *new_lids; /* by LID, for a whole table: its owner came, went or moved */

	bool lost;   /* a switch or a usable cable */
	bool gained; /* likewise; a cable with a new rate, VLs or far end counts as new */
	bool same_lids;
	uint32_t new_hosts;
	bool lost_lids; /* some have no owner now */
};

void graph_diff_init(struct graph_diff *change, const struct graph *before,
		     const struct graph *now);
void graph_diff_clear(struct graph_diff *change);

static inline bool graph_diff_is_empty(const struct graph_diff *change)
{
	return !change->lost && !change->gained && change->same_lids;
}
