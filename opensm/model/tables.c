/*
 * Tables that the model keeps in a form of their own. Nearly always a switch's unicast table is
 * what routing computed, so the two share one block of memory; a private copy lasts while they
 * differ.
 */
#include <string.h>

#include "model/cache.h"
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

uint16_t pkey_in_block(const uint8_t *data, unsigned slot, unsigned capacity)
{
	uint16_t key = wire_get(data, WIRE_BYTES(slot % PKEY_BLOCK_SIZE * 2, 2));

	return key & PKEY_BASE && slot < capacity ? key : 0;
}

/* It never shrinks, so holes at its end are known. */
void pkey_table_store(struct pkey_table **table, unsigned capacity, unsigned block,
		      const uint8_t *data)
{
	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++) {
		unsigned slot = block * PKEY_BLOCK_SIZE + i, count = (*table)->count;
		uint16_t key = pkey_in_block(data, slot, capacity);

		if (key && slot >= count) {
			*table = g_realloc(*table, sizeof(**table) + (slot + 1) * sizeof(key));
			memset((*table)->keys + count, 0, (slot - count) * sizeof(key));
			(*table)->count = slot + 1;
		}
		if (slot < (*table)->count)
			(*table)->keys[slot] = key;
	}
}

unsigned port_pkey_capacity(const struct port *port)
{
	if (port->end)
		return MAX(wire_get(port->node->info, NI_PARTITION_CAP), 1);
	return port->node->sw ? wire_get(port->node->sw->info, SI_ENFORCEMENT_CAP) : 0;
}

bool port_pkeys_known(const struct port *port)
{
	return port->pkeys && cache_count_held(port, ATTR_PKEY_TABLE) * PKEY_BLOCK_SIZE >=
				      port_pkey_capacity(port);
}

void port_doubt_pkeys(struct port *port)
{
	cache_forget(port, ATTR_PKEY_TABLE);
	if (port->peer && !port->peer->end)
		cache_forget(port->peer, ATTR_PKEY_TABLE);
}
