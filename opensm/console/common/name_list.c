#include "console/common/name_list.h"

#include <fnmatch.h>
#include <string.h>

#include "config/text.h"
#include "console/common/host_list.h"

#define WILDCARDS "*?"

/* Each of these is tried on every node whose name starts as they do. */
enum { ALIKE_PATTERNS_MAX = 16, ALIKE_NAMES_MAX = 256 };

struct list_item {
	const char *text;
	struct list_item *alike; /* the one before with the same stem */
	unsigned alike_count, alike_patterns;
	bool is_pattern, matched;
};

struct name_list {
	GStrv texts;
	struct list_item *items;
	GHashTable *by_stem; /* what comes before a wildcard, domain or blank, in lower case */
	bool has_stem_of[HOST_NAME_BYTES_MAX + 1]; /* by length */
};

struct name_list *name_list_new(const char *text, GError **error)
{
	GStrv texts = host_list_split(text, ",", error);

	if (!texts)
		return NULL;

	struct name_list *list = g_new(struct name_list, 1);

	*list = (struct name_list){ texts, g_new(struct list_item, g_strv_length(texts)),
				    g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL) };
	for (struct list_item *item = list->items; *texts; item++, texts++) {
		size_t length = strcspn(g_strstrip(*texts), WILDCARDS ". ");
		char *stem = g_ascii_strdown(*texts, (gssize)length);
		struct list_item *alike = g_hash_table_lookup(list->by_stem, stem);
		bool is_pattern = strpbrk(*texts, WILDCARDS);

		*item = (struct list_item){ *texts, alike, (alike ? alike->alike_count : 0) + 1,
					    (alike ? alike->alike_patterns : 0) + is_pattern,
					    is_pattern };
		g_hash_table_replace(list->by_stem, stem, item);
		list->has_stem_of[length] = true;
		if (item->alike_patterns > ALIKE_PATTERNS_MAX ||
		    item->alike_count > ALIKE_NAMES_MAX) {
			fail(error,
			     "too many items of the list start alike; put the range before any wildcard or blank");
			name_list_free(list);
			return NULL;
		}
	}
	return list;
}

void name_list_free(struct name_list *list)
{
	g_strfreev(list->texts);
	g_free(list->items);
	g_hash_table_unref(list->by_stem);
	g_free(list);
}

bool pattern_fits(const char *pattern, const char *name)
{
	char word[HOST_NAME_BYTES_MAX + 1];

	if (!fnmatch(pattern, name, FNM_CASEFOLD))
		return true;
	g_strlcpy(word, name, sizeof(word));
	for (const char *mark = " ."; *mark; mark++) {
		char *end = strchr(word, *mark);

		if (!end)
			continue;
		*end = 0;
		if (!fnmatch(pattern, word, FNM_CASEFOLD))
			return true;
	}
	return false;
}

static bool fits(const struct list_item *item, const char *name)
{
	if (item->is_pattern)
		return pattern_fits(item->text, name);
	return strchr(item->text, ' ') ? !g_ascii_strcasecmp(item->text, name) :
					 same_host(item->text, name);
}

bool name_list_has(struct name_list *list, const char *name)
{
	char stem[HOST_NAME_BYTES_MAX + 1];
	size_t longest = MIN(strcspn(name, ". "), HOST_NAME_BYTES_MAX);
	bool found = false;

	for (size_t length = 0; length <= longest; length++) {
		stem[length] = 0;
		for (struct list_item *item = list->has_stem_of[length] ?
						      g_hash_table_lookup(list->by_stem, stem) :
						      NULL;
		     item; item = item->alike)
			if (fits(item, name))
				item->matched = found = true;
		stem[length] = g_ascii_tolower(name[length]);
	}
	return found;
}

char *name_list_unmatched(const struct name_list *list)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new();

	for (size_t i = 0; list->texts[i]; i++)
		if (!list->items[i].matched)
			g_ptr_array_add(names, list->texts[i]);
	return names->len ? list_names("no node goes by ", names) : NULL;
}
