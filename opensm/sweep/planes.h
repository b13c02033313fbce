/*
 * Recognises NVIDIA's multi-plane XDR switches, which we cannot run: no open source says whether
 * planes must be routed alike, in what order they come up, or what follows when one fails.
 */
#pragma once

#include "sweep/sweeper.h"

/* Bits of node->plane_signs. Either sign is enough, since each rests on an inferred fact. */
enum {
	PLANES_ASKED = 1 << 0,
	PLANES_BY_TEMPLATE = 1 << 1,	/* of its HierarchyInfo */
	PLANES_BY_SYSTEM_GUID = 1 << 2, /* another XDR switch has the same: they are chips of one */
	PLANES_SHOWN = PLANES_BY_TEMPLATE | PLANES_BY_SYSTEM_GUID,
};
