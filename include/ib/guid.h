/* GUIDs as keys of GLib's containers. */
#pragma once

#include <glib.h>
#include <inttypes.h>

/* For tables keyed by a pointer to a uint64_t, with g_int64_equal(). Mixes all 64 bits. */
static inline guint guid_hash(const void *guid)
{
	return (guint)(*(const uint64_t *)guid * 0x9e3779b97f4a7c15ULL >> 32);
}

/* A set of structures that begin with a GUID. It frees them. */
static inline GHashTable *guid_set_new(void)
{
	return g_hash_table_new_full(guid_hash, g_int64_equal, g_free, NULL);
}

/* The set's structure for a GUID. If there is none, a zeroed one of `size` bytes is added. */
static inline void *guid_set_obtain(GHashTable *set, uint64_t guid, size_t size)
{
	uint64_t *item = g_hash_table_lookup(set, &guid);

	if (!item) {
		item = g_malloc0(size);
		*item = guid;
		g_hash_table_add(set, item);
	}
	return item;
}

static inline void guid_set_add(GHashTable *set, uint64_t guid)
{
	guid_set_obtain(set, guid, sizeof(guid));
}

static inline int guid_order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

/* For sorting an array of GUIDs. */
static inline int guid_compare(const void *a, const void *b)
{
	return guid_order(*(const uint64_t *)a, *(const uint64_t *)b);
}
