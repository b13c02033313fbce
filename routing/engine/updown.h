/* The one-lane engine: right on any graph, and the best there is on trees. */
#pragma once

#include "solution.h"

/* Takes the levels, which may be NULL, and a reach with ranks. The result has no tables yet. */
struct solution *updown_outline(const struct net *net, uint8_t *levels, struct reach *reach);
/* Likewise, with ranks that suit the levels. */
struct solution *updown_outline_afresh(const struct net *net, uint8_t *levels);
/* Likewise, for the same switches and cables as `other` has. */
struct solution *updown_outline_like(const struct solution *other, const struct net *net);

void updown_fill(struct solution *solution, const struct net *net);
