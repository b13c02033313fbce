/* What a sweep works towards. It is `pass->arg` for the visits that write tables. */
#pragma once

#include "apply/inherited_trees.h"
#include "routing/rollout.h"

struct goal {
	const struct graph *graph;
	const struct routes *routes;  /* NULL until they are computed */
	unsigned sl_stride;	      /* that goes with them: plan/sl_layout.h */
	const struct wave *wave;      /* of table writes, while one is being sent */
	size_t next_write;	      /* in the wave */
	struct inherited_trees trees; /* empty unless they had to be read */
	const bool
		*reorders; /* by LID, for adaptive routing: its port takes packets out of order */
};
