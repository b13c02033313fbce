/*
 * Distances between all switches, and from them the links that lead closer to a switch. Any
 * choice among those links gives routes with no forwarding loop, which keep to the ranks.
 */
#pragma once

#include "change.h"

/* Reference-counted. A repair's shares most rows with that of its home, and keeps their layout. */
struct reach {
	/* By switch, then column: twice the hops, plus 1 if a route may start to a lower rank. */
	uint16_t **rows;
	uint32_t *columns; /* by target; its own number unless a repair has lost a switch */
	uint32_t width;	   /* columns in a row */
	uint32_t *ranks;   /* NULL: every turn is allowed */

	struct reach *home;
	GPtrArray *memory; /* of the rows that are not the home's */
};

/* Both take the ranks, which must be sound. */
struct reach *reach_new(const struct net *net, uint32_t *ranks);
/* For a net that has only lost parts since `home`. Searches only where distances have changed. */
struct reach *reach_repair(const struct net *net, uint32_t *ranks, struct reach *home,
			   const struct change *from_home);
struct reach *reach_ref(struct reach *reach);
void reach_unref(struct reach *reach);

static inline const uint16_t *reach_row(const struct reach *reach, uint32_t sw)
{
	return reach->rows[sw];
}

static inline uint16_t reach_key(const struct reach *reach, uint32_t sw, uint32_t target)
{
	return reach->rows[sw][reach->columns[target]];
}

static inline unsigned reach_hops(const struct reach *reach, uint32_t sw, uint32_t target)
{
	return reach_key(reach, sw, target) >> 1;
}

/* After a step to a higher rank, the route must go on that way. */
static inline uint16_t reach_mask(const struct reach *reach, uint32_t sw, uint32_t peer)
{
	return reach->ranks && reach->ranks[peer] > reach->ranks[sw] ? 0xffff : 0xfffe;
}

static inline bool reach_keys_step(uint16_t key, uint16_t peer_key, uint16_t mask)
{
	return (uint16_t)((peer_key & mask) + 2) == (uint16_t)(key & 0xfffe);
}

static inline bool reach_leads(const struct reach *reach, uint32_t sw, const struct link *link,
			       uint32_t target)
{
	return reach_keys_step(reach_key(reach, sw, target), reach_key(reach, link->peer, target),
			       reach_mask(reach, sw, link->peer));
}

/* Whether a switch has other cables than it had, or a neighbour has passed it in the ranks. */
bool reach_is_upset(const struct reach *reach, const struct net *net, uint32_t sw,
		    const struct reach *before, const struct change *change);

/* Lists the links of a switch that lead closer to the target, and returns how many. */
unsigned reach_choices(const struct reach *reach, const struct net *net, uint32_t sw,
		       uint32_t target, const struct link **choices);

/* Lists the switches, nearest to the target first. Only for a reach with no ranks. */
void reach_sort(const struct reach *reach, uint32_t size, uint32_t target, uint32_t *nearest);
