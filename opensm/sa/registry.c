#include "sa/private.h"

struct registry registry_new(struct sa *sa, const struct registry_type *type, unsigned *count)
{
	return (struct registry){ sa, type, count, index_new(type->key_size, NULL) };
}

static void forget(struct registry *registry, void *item)
{
	g_tree_remove(registry->index, item);
	--*registry->count;
	registry->type->release(registry->sa, item);
}

static void forget_all(struct registry *registry)
{
	for (void *item; (item = index_first(index_all(registry->index)));)
		forget(registry, item);
}

void registry_free(struct registry *registry)
{
	forget_all(registry);
	g_tree_unref(registry->index);
}

void registry_load(struct registry *registry)
{
	const struct registry_type *type = registry->type;

	forget_all(registry);
	restore(registry->sa->sm, type->kind, type->plural, type->load, registry->sa);
}

void registry_store(struct registry *registry, const struct endpoint *owner, const uint8_t *key,
		    const uint8_t *value, size_t value_size)
{
	ledger_put(registry->sa->sm->ledger, registry->type->kind, key, registry->type->key_size,
		   value, value_size);
	registry->sa->unreviewed |= !owner->in_service;
}

void registry_add(struct registry *registry, void *item)
{
	void *old = g_tree_lookup(registry->index, item);

	if (old)
		forget(registry, old);
	g_tree_insert(registry->index, item, item);
	++*registry->count;
}

void registry_drop(struct registry *registry, void *item)
{
	ledger_delete(registry->sa->sm->ledger, registry->type->kind, item,
		      registry->type->key_size);
	forget(registry, item);
}

void registry_drop_range(struct registry *registry, struct index_range range)
{
	for (void *item; (item = index_first(range));)
		registry_drop(registry, item);
}

void registry_drop_orphans(struct registry *registry)
{
	struct index_range all = index_all(registry->index);

	for (void *item = index_first(all), *next; item; item = next) {
		GTreeNode *after = index_after(all, item);

		next = after ? g_tree_node_value(after) : NULL;
		if (registry->type->is_orphan(registry->sa, item))
			registry_drop(registry, item);
	}
}
