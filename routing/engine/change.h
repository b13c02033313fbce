/* How a graph differs from an earlier one. Switches are matched by GUID and cables by port. */
#pragma once

#include "net.h"

struct change {
	const struct graph *before;
	int32_t *was;	/* by switch: its index before, or GRAPH_NONE */
	bool *rewired;	/* by switch: it lost or gained a usable cable to another */
	bool *new_lids; /* by LID, for a whole table: its owner came, went or moved */

	bool lost;   /* a switch or a usable cable */
	bool gained; /* likewise; a cable whose rate, VLs or far end changed counts as new */
	bool same_lids;
	uint32_t new_hosts;
};

void change_init(struct change *change, const struct graph *before, const struct graph *now);
void change_clear(struct change *change);

static inline bool change_is_none(const struct change *change)
{
	return !change->lost && !change->gained && change->same_lids;
}
