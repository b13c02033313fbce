/* SPDX-License-Identifier: MIT OR GPL-2.0 */
/*
 * Virtual functions. Each is a struct vnode with an ib_device of its own, outside `nodes`, that
 * uses its adapter's cable.
 */
#pragma once

#include "vib.h"

#define FUNCTIONS 16
#define VPORT_CAPACITY 127

struct function {
	struct vnode node; /* `adapter` is NULL while this is unused */
	struct port ports[2];
	u16 index;
	bool needs_lid;
	u16 own_lid;
};

extern struct function functions[FUNCTIONS];

#define for_each_function(f, of)                                             \
	for (struct function *f = functions; f < functions + FUNCTIONS; f++) \
		if (f->node.adapter == (of))
