/* Up/down routing: free of credit loops on any graph and any SL. On a tree it follows D-mod-K. */
#pragma once

#include "common/solution.h"

/* Takes the levels, which may be NULL, and distances with ranks. The result has no tables yet. */
struct solution *updown_outline(const struct network *net, uint8_t *levels,
				struct distances *distances);
/* Likewise, with ranks that suit the levels. */
struct solution *updown_outline_afresh(const struct network *net, uint8_t *levels);
/* Likewise, for the same switches and cables as `other` has. */
struct solution *updown_outline_like(const struct solution *other, const struct network *net);

/* Fills the tables of an outline, and returns it. */
struct solution *updown_fill(struct solution *solution, const struct network *net);
