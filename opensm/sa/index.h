/*
 * An index: a GTree of items whose keys are bytes of one size. A key's prefix is a big-endian
 * 64-bit number, mostly a port's GUID. So all that belongs to one port lies together, and a
 * listing can resume after any key.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "ib/wire.h"

enum { INDEX_PREFIX = WIRE_BYTES(0, 8), INDEX_PREFIX_SIZE = 8, INDEX_KEY_MAX = 48 };

/* `free_item` may be NULL. A key must live as long as its item is in the index. */
GTree *index_new(size_t key_size, GDestroyNotify free_item);

/* The items whose prefixes are in a range. */
struct index_range {
	GTree *index;
	uint64_t first, last;
};

static inline struct index_range index_all(GTree *index)
{
	return (struct index_range){ index, 0, UINT64_MAX };
}

static inline struct index_range index_at(GTree *index, uint64_t prefix)
{
	return (struct index_range){ index, prefix, prefix };
}

/* These give NULL at the end of the range. */
GTreeNode *index_start(struct index_range range);
GTreeNode *index_step(struct index_range range, GTreeNode *node);
GTreeNode *index_after(struct index_range range, const uint8_t *key);
void *index_first(struct index_range range);

unsigned index_count(struct index_range range);

/* `range` is evaluated for each step. The body must not add or remove items. */
#define for_each_indexed(at, range) \
	for (GTreeNode *at = index_start(range); at; at = index_step(range, at))
