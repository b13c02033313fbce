/*
 * A rollout in the making. It goes in stages. Each has one ranking of the channels, in which every
 * turn of every state ascends. So no state has a loop, and the blocks of 64 LIDs can be ordered one
 * by one. Mostly one ranking suits the old tables and the new, and there is one stage.
 */
#pragma once

#include "../verify/turns.h"
#include "routing/rollout.h"

/* What a stage gives up if it cannot suit everything. Each follows when the one before is stuck. */
enum stage_kind {
	STAGE_PATIENT,	  /* turns of the target that nothing makes yet: they must wait */
	STAGE_HOSTS_ONLY, /* the same, once the old entries that no host's packet uses are withdrawn
			   */
	STAGE_FORCED,	  /* turns in force, with their routes */
};

struct transition {
	const struct verified *verified;
	const struct forwarding *target;
	const struct graph *graph;
	size_t block_count;
	bool *senders;
	const uint8_t *const *in_force;

	bool *old_upward;	  /* by port: what the multicast trees in force may use; or NULL */
	struct turns inherited;	  /* the turns of the trees that were read, if any */
	const struct turns *goal; /* ranked: the turns of the target and of those trees */
	struct turns widened;	  /* the goal, if those trees add to the target's turns */

	const uint8_t **state; /* by switch: what it holds after the waves so far */
	uint8_t **copies;      /* by switch: `state`, if that is our own */
	bool *changed;	       /* by block, then switch: it may differ between state and target */
	bool activated;

	struct turns turns; /* this stage's */
	bool is_last;	    /* it ends at the target, withdrawing entries if it must */

	GPtrArray *waves;     /* of GArray of struct table_write, in no order */
	GStringChunk *memory; /* for contents that are not the target's */
	bool is_a_stop;	      /* the target is one on a detour, whose tables do not last */
	uint64_t interrupted;
	bool cuts_hosts;
};

/* Makes room for the trees that were planned on these routes. Returns rollout->barred. */
bool *admit_trees(struct transition *transition, const struct routes *planned_on);
/* Then for trees that were read from the switches. May add to `barred`, or make it. */
void admit_inherited_trees(struct transition *transition, const struct multicast_tables *trees,
			   bool **barred);
bool trees_may_turn(const struct transition *transition, uint32_t from, uint32_t to);

/* Ranks the channels, and withdraws what goes against the ranks. */
void begin_stage(struct transition *transition, enum stage_kind kind);
/* Adds the waves that change all that the stage allows. True if they reach the target. */
bool order_changes(struct transition *transition);

uint8_t *edit_state(struct transition *transition, uint32_t sw);
void set_state(struct transition *transition, uint32_t sw, size_t block, const uint8_t *ports);
/* Copies `ports` unless they are those of a target that lasts. */
void add_write(struct transition *transition, unsigned wave, struct table_write write);

static inline bool *changed_in(const struct transition *transition, size_t block)
{
	return &transition->changed[block * transition->graph->switch_count];
}

/* The first switch from `sw` on at which a block has changed, or else the number of switches. */
static inline uint32_t next_changed(const struct transition *transition, size_t block, uint32_t sw)
{
	uint32_t count = transition->graph->switch_count;
	const bool *changed = changed_in(transition, block);
	const bool *found = memchr(changed + sw, true, count - sw);

	return found ? found - changed : count;
}

#define for_each_changed(sw, transition, block)                \
	for (uint32_t sw = next_changed(transition, block, 0); \
	     (sw) < (transition)->graph->switch_count;         \
	     (sw) = next_changed(transition, block, (sw) + 1))

/* A bit for each entry in which two blocks differ. */
static inline uint64_t block_differences(const uint8_t *a, const uint8_t *b)
{
	uint64_t differences = 0;

	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		differences |= (uint64_t)(a[i] != b[i]) << i;
	return differences;
}

/* The cable to another switch that an entry, which may hold anything, points at; or NULL. */
static inline const struct graph_port *trunk_at(const struct graph *graph, uint32_t sw,
						unsigned out)
{
	if (out > graph->switches[sw].port_count || out == NO_ROUTE)
		return NULL;

	const struct graph_port *port = graph_port(graph, sw, out);

	return port->peer == GRAPH_NONE ? NULL : port;
}

static inline uint32_t trunk_channel(const struct transition *transition,
				     const struct graph_port *trunk, unsigned lane)
{
	return lane_channel(transition->verified, trunk - transition->graph->ports, lane);
}

static inline bool is_host_lid(const struct graph *graph, unsigned lid)
{
	return lid_owner(graph, lid) && end_carries_data(lid_owner(graph, lid));
}

static inline bool delivers(const struct graph_end *end, uint32_t sw, unsigned out)
{
	return end && end->sw == (int32_t)sw && end->sw_port == out;
}

/* The lane on which a switch sends to an end, which may be gone; GRAPH_NONE if none counts. */
static inline int sending_lane(const struct transition *transition, uint32_t sw,
			       const struct graph_end *end)
{
	if (forwarding_has_one_lane(transition->target))
		return 0;
	return end && transition->senders[sw] ? forwarding_lane(transition->target, sw, end) :
						GRAPH_NONE;
}
