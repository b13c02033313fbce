/* A port's cache never changes in place: a changed copy is looked up in the pool (hash consing). */
#include "model/cache.h"

#include <string.h>
#include <xxhash.h>

enum { GROUP_SIZE = 32 };

/* Those blocks of one group that are alike. It has no padding, so that it can be hashed. */
struct entry {
	uint32_t blocks; /* a bit each, from block number group * GROUP_SIZE */
	uint16_t attribute;
	uint16_t group : 14, state : 2;
	uint8_t data[SMP_DATA_SIZE];
};

struct block_cache {
	GHashTable *pool;
	unsigned users, count;
	struct entry entries[];
};

#define for_each_entry(at, cache)                                        \
	for (const struct entry *at = (cache) ? (cache)->entries : NULL; \
	     (at) && (at) < (cache)->entries + (cache)->count; (at)++)

static guint hash(const void *key)
{
	const struct block_cache *cache = key;

	return (guint)XXH3_64bits(cache->entries, cache->count * sizeof(struct entry));
}

static gboolean equal(const void *one, const void *other)
{
	const struct block_cache *a = one, *b = other;

	return a->count == b->count &&
	       !memcmp(a->entries, b->entries, a->count * sizeof(struct entry));
}

GHashTable *cache_pool_new(void)
{
	return g_hash_table_new_full(hash, equal, g_free, NULL);
}

void cache_clear(struct port *port)
{
	struct block_cache *cache = g_steal_pointer(&port->cache);

	if (cache && !--cache->users)
		g_hash_table_remove(cache->pool, cache);
}

/* An empty cache, with room for the port's entries and one more. */
static struct block_cache *new_draft(GHashTable *pool, const struct port *port)
{
	size_t room = (port->cache ? port->cache->count : 0) + 1;
	struct block_cache *draft = g_malloc(sizeof(*draft) + room * sizeof(struct entry));

	*draft = (struct block_cache){ .pool = pool };
	return draft;
}

static void commit(struct port *port, struct block_cache *draft)
{
	struct block_cache *shared = g_hash_table_lookup(draft->pool, draft);

	if (shared)
		g_free(draft);
	else
		g_hash_table_add(draft->pool, shared = draft);
	shared->users++;
	cache_clear(port);
	port->cache = shared;
}

void cache_put(struct fabric *fabric, struct port *port, uint16_t attribute, unsigned block,
	       enum cached state, const uint8_t *data)
{
	struct block_cache *draft = new_draft(fabric->caches, port);
	struct entry news = { 1U << block % GROUP_SIZE, attribute, block / GROUP_SIZE, state };
	bool joined = false;

	if (data)
		memcpy(news.data, data, SMP_DATA_SIZE);
	for_each_entry (old, port->cache) {
		struct entry *entry = memcpy(&draft->entries[draft->count], old, sizeof(*old));
		bool in_group = old->attribute == attribute && old->group == news.group;

		if (in_group && old->state == state &&
		    !memcmp(old->data, news.data, SMP_DATA_SIZE)) {
			entry->blocks |= news.blocks;
			joined = true;
		} else if (in_group && (state != CACHED_REFUSED || old->state != CACHED_HELD)) {
			entry->blocks &= ~news.blocks;
		}
		draft->count += entry->blocks != 0;
	}
	if (!joined)
		draft->entries[draft->count++] = news;
	commit(port, draft);
}

void cache_forget(struct port *port, uint16_t attribute)
{
	if (!cache_has_tried(port, attribute))
		return;

	struct block_cache *draft = new_draft(port->cache->pool, port);

	for_each_entry (entry, port->cache)
		if (entry->attribute != attribute)
			draft->entries[draft->count++] = *entry;
	commit(port, draft);
}

const uint8_t *cache_get(const struct port *port, uint16_t attribute, unsigned block,
			 enum cached state)
{
	for_each_entry (entry, port->cache)
		if (entry->attribute == attribute && entry->group == block / GROUP_SIZE &&
		    entry->state == state && entry->blocks >> block % GROUP_SIZE & 1)
			return entry->data;
	return NULL;
}

unsigned cache_count_held(const struct port *port, uint16_t attribute)
{
	unsigned count = 0;

	for_each_entry (entry, port->cache)
		if (entry->attribute == attribute && entry->state == CACHED_HELD)
			count += __builtin_popcount(entry->blocks);
	return count;
}

bool cache_has_tried(const struct port *port, uint16_t attribute)
{
	for_each_entry (entry, port->cache)
		if (entry->attribute == attribute)
			return true;
	return false;
}
