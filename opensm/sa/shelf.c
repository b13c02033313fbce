/* Items in order of a key that begins with a 64-bit number. */
#include "sa/shelf.h"

#include <string.h>

static int key_order(const void *a, const void *b, void *size)
{
	return memcmp(a, b, GPOINTER_TO_SIZE(size));
}

GTree *shelf_new(size_t key_size, GDestroyNotify free_item)
{
	g_assert(key_size <= SHELF_KEY_MAX);
	return g_tree_new_full(key_order, GSIZE_TO_POINTER(key_size), NULL, free_item);
}

static GTreeNode *if_within(struct shelf_part part, GTreeNode *node)
{
	return node && wire_get(g_tree_node_key(node), SHELF_LEAD) <= part.last ? node : NULL;
}

GTreeNode *shelf_start(struct shelf_part part)
{
	uint8_t lowest[SHELF_KEY_MAX] = {};

	wire_set(lowest, SHELF_LEAD, part.first);
	return if_within(part, g_tree_lower_bound(part.shelf, lowest));
}

GTreeNode *shelf_step(struct shelf_part part, GTreeNode *node)
{
	return if_within(part, g_tree_node_next(node));
}

GTreeNode *shelf_after(struct shelf_part part, const uint8_t *key)
{
	return if_within(part, g_tree_upper_bound(part.shelf, key));
}

void *shelf_first(struct shelf_part part)
{
	GTreeNode *node = shelf_start(part);

	return node ? g_tree_node_value(node) : NULL;
}

unsigned shelf_count(struct shelf_part part)
{
	unsigned count = 0;

	for_each_shelved (at, part)
		count++;
	return count;
}
