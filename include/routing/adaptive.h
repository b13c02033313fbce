/*
 * Adaptive routing: for each switch and host, a group of ports of which the switch may pick any.
 * The static route is always one of them. Any switch, and any LID, may keep to the static routes
 * instead, since that only takes choices away. See docs/internals/adaptive.md.
 */
#pragma once

#include "routing/rollout.h"
#include "routing/walk.h"

enum { PORT_MASK_WORDS_MAX = 4 };

/* Immutable. It belongs to its routes. */
struct port_groups {
	const struct graph *graph;
	const uint8_t *const *tables;
	/*
	 * If set, a group is the cables parallel to one port, and has that port's number. Otherwise
	 * it is all the ways to one leaf, and has the number that the leaf has on every switch.
	 */
	bool by_port;
	unsigned count;	      /* numbers are below this; group 0 is empty */
	unsigned words;	      /* in a mask */
	uint64_t *masks;      /* by switch, then number: a bit for each port */
	uint16_t *numbers;    /* by LID: its leaf's, or 1 if `by_port`; 0 if it is always static */
	uint64_t *leaf_guids; /* by number, or 0 where it is free; NULL if `by_port` */
	struct turns *turns;  /* the verifier's */
};

static inline unsigned group_number(const struct port_groups *groups, uint32_t sw, unsigned lid)
{
	unsigned number = lid <= groups->graph->top_lid ? groups->numbers[lid] : 0;

	return number && groups->by_port ? groups->tables[sw][lid] : number;
}

static inline uint64_t *group_mask(const struct port_groups *groups, uint32_t sw, unsigned number)
{
	return &groups->masks[((size_t)sw * groups->count + number) * groups->words];
}

static inline unsigned group_size(const struct port_groups *groups, uint32_t sw, unsigned number)
{
	unsigned size = 0;

	for (unsigned word = 0; word < groups->words; word++)
		size += __builtin_popcountll(group_mask(groups, sw, number)[word]);
	return size;
}

/*
 * Returns only what the verifier has passed; otherwise NULL, with a clause that says why. Leaves
 * keep the numbers that they had in `previous`, which may be NULL.
 */
struct port_groups *port_groups_new(const struct routes *routes, const struct port_groups *previous,
				    const char **why_not);
void port_groups_free(struct port_groups *groups);

/* Whether any group of the switch has several ports. */
bool groups_offer_choice(const struct port_groups *groups, uint32_t sw);
/* The ports of a LID's group, written to `ports`, or else its static route. */
struct next_hops group_hops(const struct port_groups *groups, uint32_t sw, unsigned lid,
			    uint8_t ports[UINT8_MAX]);

/*
 * The verifier, for groups over verified routes on one lane: whichever ports switches pick, packets
 * arrive, over no excluded cable, and there is no credit loop. Sets groups->turns. If there is a
 * credit loop, `cycle` gets its ports of the graph, as uint32_t.
 */
bool verify_groups(struct port_groups *groups, const struct verified *verified, GArray **cycle,
		   GError **error);

/*
 * Whether a rollout to the routes of `to` is safe after every write while switches stay adaptive,
 * if each has first cut its groups down to the ports that are in both `from` and `to`.
 */
bool verify_groups_during(const struct rollout *rollout, const uint8_t *const *in_force,
			  const struct port_groups *from, const struct port_groups *to);
