/* What a switch's multicast table holds and should hold. */
#pragma once

#include "apply/reconciler.h"
#include "routing/multicast.h"

enum {
	MFT_BLOCKS_MAX = (LID_MULTICAST_MAX - LID_MULTICAST_MIN) / MFT_BLOCK_SIZE + 1,
	MFT_POSITION_SHIFT = 28,
};

/* What one SMP carries: the masks of 32 MLIDs for 16 ports. */
struct mft_cell {
	uint16_t held[MFT_BLOCK_SIZE], wanted[MFT_BLOCK_SIZE];
	bool known; /* otherwise `held` is a guess */
};

struct mft_state {
	unsigned blocks, positions;
	bool top_unsure;	/* a Set of MulticastFDBTop went unanswered */
	bool top_refused;	/* so it is written only where it would cut off groups */
	struct port_set barred; /* ports that no tree may use until the next routes are published */
	bool patched;		/* it is on the list for the next round */
	struct mft_cell cells[];
};

/* The switch's state, grown to so many blocks or as many as it has. New cells are unknown. */
struct mft_state *mft_cover(struct node *node, unsigned blocks);
/* NULL if the state is gone or does not reach that far. */
struct mft_cell *mft_cell(const struct node *node, unsigned block, unsigned position);

/* The ports of a position that lead to a host, or to the switch itself: no loop passes them. */
uint16_t mft_end_ports(const struct node *node, unsigned position);
/* The MLIDs for which a cell forwards to a switch, or to a dead port, and should not. */
uint32_t mft_surplus(const struct node *node, const struct mft_cell *cell, unsigned position);

/* A port that has run on, and that the switch delivers to and should not; or NULL. */
struct port *mft_surplus_receiver(const struct node *node);

/* A cell's block number for the reconciler. */
static inline unsigned mft_cell_number(unsigned block, unsigned position)
{
	return position * MFT_BLOCKS_MAX + block;
}

/* For the rows. */
compare_fn mft_top_took;
answered_fn mft_answered, mft_top_answered;

void mft_encode(const uint16_t masks[MFT_BLOCK_SIZE], uint8_t *data);
void mft_decode(const uint8_t *data, uint16_t masks[MFT_BLOCK_SIZE]);
