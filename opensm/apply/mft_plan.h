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
 * Where another receiver keeps a port's switch in the tree, only the port's own bit in `wanted`
 * has to change. Changes it and returns the switch; or NULL, if the MLID needs mft_plan().
 */
struct node *mft_patch(const struct sm *sm, unsigned index, uint64_t port_guid, bool receives);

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
