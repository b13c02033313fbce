/* What must be examined again, given something that has been verified. */
#pragma once

#include "routing/verify.h"

struct changes {
	bool *blocks;	/* by switch, then block */
	bool *switches; /* whose multicast turns may be new */
};

/* Marks them. `was` matches the switches. False if the two are too different to compare. */
bool mark_changes(const struct forwarding *before, const struct forwarding *now, const int32_t *was,
		  const struct changes *changes);
