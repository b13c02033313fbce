/* Which MLIDs need a new tree, and what the switches should hold for it. Private to mft*.c. */
#pragma once

#include "apply/mft_state.h"
#include "mcast/groups.h"

/*
 * Sets `wanted` in the switches' cells for the MLIDs in `mlids`, a bit each by block. With
 * `inheriting`, whatever the tables in force serve counts as a member. MLIDs with a member that the
 * routes cannot serve are added to `wanting`.
 */
void mft_plan(const struct sm *sm, const struct groups *groups, const uint32_t *mlids,
	      unsigned blocks, bool inheriting, uint32_t *wanting);

/*
 * Changes `wanted` for one port's join or leave, where that takes no cable out of the tree and adds
 * at most a branch, to a tree that is `whole`: not wanting. Adds the switches' GUIDs to `patched`.
 * If false, the MLID needs mft_plan().
 */
bool mft_patch(const struct sm *sm, unsigned index, uint64_t port_guid, bool receives, bool whole,
	       GArray *patched);

/* Adds the MLIDs that use a port which is not in sm->routes what it was in `before`. */
void mft_find_affected(const struct sm *sm, const struct routes *before, uint32_t *mlids);

/* Keeps trees off a port. Adds the MLIDs that may use it, and says if there are any. */
bool mft_bar_port(struct node *node, unsigned port, unsigned blocks, uint32_t *mlids);
/* Likewise for ports whose cable leads elsewhere than in `graph`, and would close a loop. */
bool mft_bar_rewired(struct node *node, const struct graph *graph, unsigned blocks,
		     uint32_t *mlids);

static inline void mlids_add(uint32_t *mlids, unsigned index)
{
	mlids[index / MFT_BLOCK_SIZE] |= 1U << index % MFT_BLOCK_SIZE;
}

static inline bool mlids_has(const uint32_t *mlids, unsigned index)
{
	return mlids[index / MFT_BLOCK_SIZE] >> index % MFT_BLOCK_SIZE & 1;
}
