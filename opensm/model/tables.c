/*
 * The model's copy of a switch's unicast table. Nearly always the switch holds what routing
 * computed, so the two share one block of memory, and a private copy lasts only while they differ.
 */
#include <string.h>

#include "model/fabric.h"
#include "routing/routes.h"

static void hold(struct switch_state *sw, const uint8_t *table, size_t size, bool shared)
{
	shared_table_unref((uint8_t *)sw->lft);
	for (size_t at = size; at < sw->lft_size; at += LFT_BLOCK_SIZE)
		block_set_stale(sw, at / LFT_BLOCK_SIZE, true);
	sw->lft = table;
	sw->lft_size = size;
	sw->lft_shared = shared;
}

void switch_forget_table(struct switch_state *sw)
{
	hold(sw, NULL, 0, false);
	memset(sw->stale_blocks, 0xff, sizeof(sw->stale_blocks));
}

uint8_t *switch_own_table(struct switch_state *sw, size_t size)
{
	if (sw->lft_shared || sw->lft_size < size) {
		size = MAX(size, sw->lft_size);

		uint8_t *copy = g_atomic_rc_box_alloc(size);

		if (sw->lft)
			memcpy(copy, sw->lft, sw->lft_size);
		memset(copy + sw->lft_size, NO_ROUTE, size - sw->lft_size);
		hold(sw, copy, size, false);
	}
	return (uint8_t *)sw->lft;
}

void switch_share_table(struct switch_state *sw, const uint8_t *table, size_t size)
{
	if (sw->lft != table && sw->lft_size >= size && !memcmp(sw->lft, table, size))
		hold(sw, shared_table_ref(table), size, true);
}
