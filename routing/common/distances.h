/*
 * Hop counts between all pairs of switches, and from them the links that lead closer to a switch.
 * With ranks, only up/down routes count. Any choice among those links gives routes with no
 * forwarding loop.
 */
#pragma once

#include "graph_diff.h"

/*
 * Reference-counted. After a repair, most rows are shared with the baseline's, in the same layout.
 */
struct distances {
	/*
	 * Keys, by switch and then column: twice the hops, plus 1 if a shortest route starts
	 * towards a lower rank. A route that has stepped to a higher rank cannot go on through such
	 * a switch.
	 */
	uint16_t **rows;
	uint32_t *columns; /* by target; its own number unless a repair has lost a switch */
	uint32_t width;	   /* columns in a row */
	uint32_t *ranks;   /* NULL: every turn is allowed */

	struct distances *baseline;
	GPtrArray *memory; /* of the rows that are not the baseline's */
};

/* Both take the ranks, which must be sound. */
struct distances *distances_new(const struct network *net, uint32_t *ranks);
/*
 * For a network that has only lost parts since `baseline`. Searches only where distances have
 * changed.
 */
struct distances *distances_repair(const struct network *net, uint32_t *ranks,
				   struct distances *baseline,
				   const struct graph_diff *from_baseline);
struct distances *distances_ref(struct distances *distances);
void distances_unref(struct distances *distances);

static inline const uint16_t *distance_row(const struct distances *distances, uint32_t sw)
{
	return distances->rows[sw];
}

static inline uint16_t distance_key(const struct distances *distances, uint32_t sw, uint32_t target)
{
	return distances->rows[sw][distances->columns[target]];
}

static inline unsigned distance_hops(const struct distances *distances, uint32_t sw,
				     uint32_t target)
{
	return distance_key(distances, sw, target) >> 1;
}

/*
 * The bits of the peer's key that count. After a step to a higher rank, an odd key never matches.
 */
static inline uint16_t distance_mask(const struct distances *distances, uint32_t sw, uint32_t peer)
{
	return distances->ranks && distances->ranks[peer] > distances->ranks[sw] ? 0xffff : 0xfffe;
}

static inline bool keys_lead_closer(uint16_t key, uint16_t peer_key, uint16_t mask)
{
	return (uint16_t)((peer_key & mask) + 2) == (uint16_t)(key & 0xfffe);
}

static inline bool leads_closer(const struct distances *distances, uint32_t sw,
				const struct link *link, uint32_t target)
{
	return keys_lead_closer(distance_key(distances, sw, target),
				distance_key(distances, link->peer, target),
				distance_mask(distances, sw, link->peer));
}

/* Whether a switch has other cables than it had, or a neighbour has passed it in the ranks. */
bool neighbours_changed(const struct distances *distances, const struct network *net, uint32_t sw,
			const struct distances *before, const struct graph_diff *change);

/* Lists the links of a switch that lead closer to the target, and returns how many. */
unsigned list_next_hops(const struct distances *distances, const struct network *net, uint32_t sw,
			uint32_t target, const struct link **choices);

/* Lists the switches, nearest to the target first. Only for distances with no ranks. */
void sort_by_distance(const struct distances *distances, uint32_t size, uint32_t target,
		      uint32_t *nearest);
