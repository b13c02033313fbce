/*
 * The cache of blocks: what a port has answered, by attribute and block number. A block that the
 * cache does not hold is unknown. Ports whose caches are alike share one copy.
 *
 * The forwarding tables, PortInfo and SwitchInfo have forms of their own, in model/fabric.h.
 */
#pragma once

#include "model/fabric.h"

enum cached {
	CACHED_HELD,	 /* the device has shown these bytes */
	CACHED_IN_DOUBT, /* an SMP went unanswered, or a Get was refused; there are no bytes */
	CACHED_REFUSED,	 /* it would not take these bytes, so what it was seen to hold stands */
};

/* `data` has SMP_DATA_SIZE bytes, or is NULL for zeros. */
void cache_put(struct fabric *fabric, struct port *port, uint16_t attribute, unsigned block,
	       enum cached state, const uint8_t *data);
/* NULL unless the block is in that state. The bytes last until the port's cache next changes. */
const uint8_t *cache_get(const struct port *port, uint16_t attribute, unsigned block,
			 enum cached state);
unsigned cache_count_held(const struct port *port, uint16_t attribute);
/* Whether any block of the attribute was asked for or written, whatever came of it. */
bool cache_has_tried(const struct port *port, uint16_t attribute);
void cache_forget(struct port *port, uint16_t attribute);
void cache_clear(struct port *port);

/* For `caches` in struct fabric. */
GHashTable *cache_pool_new(void);
