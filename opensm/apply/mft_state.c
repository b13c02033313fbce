/* Keeps our copy of each switch's multicast table, as far as MLIDs are in use. */
#include "apply/mft_state.h"

#include <string.h>

#include "apply/mft.h"

static size_t state_size(unsigned blocks, unsigned positions)
{
	return sizeof(struct mft_state) + sizeof(struct mft_cell) * blocks * positions;
}

struct mft_state *mft_cover(struct node *node, unsigned blocks)
{
	struct mft_state *state = node->sw->mft;
	unsigned capacity = wire_get(node->sw->info, SI_MULTICAST_CAP);
	unsigned positions = node->port_count / MASK_PORTS + 1;
	size_t size = state ? state_size(state->blocks, positions) : 0;

	blocks = MIN(blocks, (capacity + MFT_BLOCK_SIZE - 1) / MFT_BLOCK_SIZE);
	if (state && state->blocks >= blocks)
		return state;
	state = node->sw->mft = g_realloc(state, state_size(blocks, positions));
	memset((char *)state + size, 0, state_size(blocks, positions) - size);
	state->blocks = blocks;
	state->positions = positions;
	return state;
}

struct mft_cell *mft_cell(const struct node *node, unsigned block, unsigned position)
{
	struct mft_state *state = node->sw->mft;

	if (!state || block >= state->blocks || position >= state->positions)
		return NULL;
	return &state->cells[block * state->positions + position];
}

uint16_t mft_end_ports(const struct node *node, unsigned position)
{
	unsigned first = position * MASK_PORTS;
	uint16_t mask = 0;

	for (unsigned p = first; p < first + MASK_PORTS && p <= node->port_count; p++)
		if (!p || (node->ports[p].peer && !port_is_trunk(&node->ports[p])))
			mask |= 1U << (p - first);
	return mask;
}

uint32_t mft_surplus(const struct node *node, const struct mft_cell *cell, unsigned position)
{
	uint32_t mlids = 0;

	if (!memcmp(cell->held, cell->wanted, sizeof(cell->held)))
		return 0;

	uint16_t ends = mft_end_ports(node, position);

	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		mlids |= (uint32_t) !!(cell->held[i] & ~cell->wanted[i] & ~ends) << i;
	return mlids;
}

static bool delivers_surplus(const struct node *node, unsigned port)
{
	const struct mft_cell *cell;
	unsigned surplus = 0;

	for (unsigned block = 0; (cell = mft_cell(node, block, port / MASK_PORTS)); block++)
		for (unsigned i = 0; cell->known && i < MFT_BLOCK_SIZE; i++)
			surplus |= cell->held[i] & ~cell->wanted[i];
	return surplus >> port % MASK_PORTS & 1;
}

struct port *mft_surplus_receiver(const struct node *node)
{
	for (unsigned p = 1; p <= node->port_count; p++) {
		struct port *far = node->ports[p].peer;

		if (far && far->end && far->end->own.in_service && !far->end->must_reregister &&
		    delivers_surplus(node, p))
			return far;
	}
	return NULL;
}

void mft_encode(const uint16_t masks[MFT_BLOCK_SIZE], uint8_t *data)
{
	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		wire_set(data, WIRE_BYTES(2 * i, 2), masks[i]);
}

void mft_decode(const uint8_t *data, uint16_t masks[MFT_BLOCK_SIZE])
{
	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		masks[i] = wire_get(data, WIRE_BYTES(2 * i, 2));
}

bool mft_block(const struct node *sw, unsigned block, unsigned position,
	       uint8_t data[SMP_DATA_SIZE])
{
	const struct mft_cell *cell = mft_cell(sw, block, position);

	memset(data, 0, SMP_DATA_SIZE);
	if (!cell || !cell->known)
		return false;
	mft_encode(cell->held, data);
	return true;
}

/* A table that cannot be read is taken as empty, for it must not hold up every other switch. */
void mft_answered(struct answer *answer)
{
	struct mft_cell *cell = mft_cell(answer->port->node, answer->block % MFT_BLOCKS_MAX,
					 answer->block / MFT_BLOCKS_MAX);

	if (!cell || !answer->is_set)
		answer->refusal = REFUSAL_EXCUSED;
	if (!cell)
		answer->pass->incomplete = true;
	else if (answer->verdict != VERDICT_UNSENT)
		cell->known = answer->verdict != VERDICT_LOST;
	if (cell && answer->held)
		mft_decode(answer->held, cell->held);
}

bool mft_top_took(const struct port *port, unsigned block, const uint8_t *sent, const uint8_t *now)
{
	return wire_get(sent, SI_MULTICAST_TOP) == wire_get(now, SI_MULTICAST_TOP);
}

/* The reply's other fields may be older than what the sweep has put in the model since. */
void mft_top_answered(struct answer *answer)
{
	struct switch_state *sw = answer->port->node->sw;
	bool answered = answer->shown || answer->verdict == VERDICT_REFUSED;

	switch_set_ended(answer->port->node);
	if (answer->shown)
		wire_set(sw->info, SI_MULTICAST_TOP, wire_get(answer->shown, SI_MULTICAST_TOP));

	unsigned held = wire_get(sw->info, SI_MULTICAST_TOP);
	unsigned wanted = wire_get(answer->sent, SI_MULTICAST_TOP);

	if (sw->mft) {
		sw->mft->top_unsure = !answered;
		sw->mft->top_refused |= answered && held != wanted;
	}
	/* A top that is higher than need be, or not in use, stops no packet. */
	if (!held || held >= wanted)
		answer->refusal = REFUSAL_EXCUSED;
}
