/*
 * A shelf: a GTree of items whose keys are bytes of one size. A key begins with a big-endian
 * 64-bit number, its lead, which is mostly a port's GUID. So all that belongs to one port lies
 * together, and a listing can resume after any key.
 */
#pragma once

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

#include "ib/wire.h"

enum { SHELF_LEAD = WIRE_BYTES(0, 8), SHELF_LEAD_SIZE = 8, SHELF_KEY_MAX = 48 };

/* `free_item` may be NULL. A key must live as long as its item is on the shelf. */
GTree *shelf_new(size_t key_size, GDestroyNotify free_item);

/* The items whose leads are in a range. */
struct shelf_part {
	GTree *shelf;
	uint64_t first, last;
};

static inline struct shelf_part shelf_all(GTree *shelf)
{
	return (struct shelf_part){ shelf, 0, UINT64_MAX };
}

static inline struct shelf_part shelf_at(GTree *shelf, uint64_t lead)
{
	return (struct shelf_part){ shelf, lead, lead };
}

/* These give NULL at the end of the part. */
GTreeNode *shelf_start(struct shelf_part part);
GTreeNode *shelf_step(struct shelf_part part, GTreeNode *node);
GTreeNode *shelf_after(struct shelf_part part, const uint8_t *key);
void *shelf_first(struct shelf_part part);

unsigned shelf_count(struct shelf_part part);

/* `part` is evaluated for each step. The body must not add or remove items. */
#define for_each_shelved(at, part) \
	for (GTreeNode *at = shelf_start(part); at; at = shelf_step(part, at))
