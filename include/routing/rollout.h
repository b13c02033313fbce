/*
 * The order in which to change forwarding tables under traffic.
 *
 * Writes come in waves. Those of one wave may land in any order, and a wave starts when the one
 * before has landed. No state on the way has a forwarding loop or a credit loop, unless the first
 * had one. On one lane, no route that works is interrupted if the old turns and the new are free of
 * cycles together. Otherwise entries that block one another are withdrawn for a while, unless
 * rollout_new() can spare the hosts that with a detour. On one lane it can, if nothing has failed.
 */
#pragma once

#include "routing/routes.h"

struct table_write {
	uint32_t sw;
	uint16_t block;
	uint16_t block_count;
	const uint8_t *ports; /* block_count blocks; may point into the target's tables */
};

struct wave {
	const struct table_write *writes; /* in order of switch; a block appears once */
	size_t count;
};

struct rollout {
	struct wave *waves;
	size_t wave_count;
	/* LINK_PENDING cables between switches go Active after this many waves; hosts after all. */
	size_t waves_before_activation;
	uint64_t interrupted; /* working entries that must be withdrawn on the way */
	bool cuts_hosts;      /* packets between hosts use some of those */
	/*
	 * By port of the graph, at both ends: cables that every multicast tree must have left
	 * before that activation and the waves after it. NULL unless the allowed turns change.
	 */
	bool *barred;
};

/*
 * `in_force` has, by switch of the target's graph, the graph_table_size() bytes that it holds:
 * anything at all, such as a half-finished rollout or another manager's work. NULL stands for a
 * switch with unknown contents and no Active link, which is written whole.
 * The multicast trees in force stay as they were planned on `trees_planned_on`, which is NULL if
 * there are none that we know. The target must outlive the rollout.
 */
struct rollout *rollout_new(const struct routes *target, const uint8_t *const *in_force,
			    const struct routes *trees_planned_on);

/* The switches' multicast tables, as read. */
struct multicast_tables {
	unsigned blocks; /* of 32 MLIDs */
	uint32_t *mlids; /* by block, then port of the graph: those sent out of it, a bit each */
};

/* The same, if `trees` are in force as well. They may be anything, and are on lane 0. */
struct rollout *rollout_around_trees(const struct routes *target, const uint8_t *const *in_force,
				     const struct routes *trees_planned_on,
				     const struct multicast_tables *trees);
void rollout_free(struct rollout *rollout);

/* Packets for a LID that enter the fabric at a switch. */
struct cut_route {
	uint32_t sw;
	uint16_t lid;
};

/*
 * Of struct cut_route: the routes from switches with hosts to hosts' base LIDs that lead nowhere
 * at some moment of a rollout, in some order of its writes. No table in force may be NULL.
 */
GArray *rollout_cuts(const struct rollout *rollout, const struct graph *graph,
		     const uint8_t *const *in_force);
