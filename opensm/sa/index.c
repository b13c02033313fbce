/* Items in order of a key that begins with a 64-bit number. */
#include "sa/index.h"

#include <string.h>

static int key_order(const void *a, const void *b, void *size)
{
	return memcmp(a, b, GPOINTER_TO_SIZE(size));
}

GTree *index_new(size_t key_size, GDestroyNotify free_item)
{
	g_assert(key_size <= INDEX_KEY_MAX);
	return g_tree_new_full(key_order, GSIZE_TO_POINTER(key_size), NULL, free_item);
}

static GTreeNode *if_within(struct index_range range, GTreeNode *node)
{
	return node && wire_get(g_tree_node_key(node), INDEX_PREFIX) <= range.last ? node : NULL;
}

GTreeNode *index_start(struct index_range range)
{
	uint8_t lowest[INDEX_KEY_MAX] = {};

	wire_set(lowest, INDEX_PREFIX, range.first);
	return if_within(range, g_tree_lower_bound(range.index, lowest));
}

GTreeNode *index_step(struct index_range range, GTreeNode *node)
{
	return if_within(range, g_tree_node_next(node));
}

GTreeNode *index_after(struct index_range range, const uint8_t *key)
{
	return if_within(range, g_tree_upper_bound(range.index, key));
}

void *index_first(struct index_range range)
{
	GTreeNode *node = index_start(range);

	return node ? g_tree_node_value(node) : NULL;
}

unsigned index_count(struct index_range range)
{
	unsigned count = 0;

	for_each_indexed (at, range)
		count++;
	return count;
}
