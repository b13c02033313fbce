/* A host list whose items may be any node's name or a shell pattern, for a search of all nodes. */
#pragma once

#include <glib.h>
#include <stdbool.h>

struct name_list;

/* Only commas separate, since names have blanks. */
struct name_list *name_list_new(const char *text, GError **error);
void name_list_free(struct name_list *list);

/* Its time does not grow with the list. */
bool name_list_has(struct name_list *list, const char *name);
/* Says which items no name has matched so far; NULL if there are none. For g_free(). */
char *name_list_unmatched(const struct name_list *list);

/* Whether a shell pattern fits a name, its first word, or that without its domain. */
bool pattern_fits(const char *pattern, const char *name);
