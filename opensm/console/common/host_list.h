/* Slurm's host lists, such as gpu[001-064],gpu070, and the adapters that a host's name means. */
#pragma once

#include <glib.h>

#include "routing/jobs.h"

enum { HOST_LIST_MAX = 65536, HOST_NAME_BYTES_MAX = NODE_DESCRIPTION_SIZE };

/* The names in the list's order. Commas or blanks separate; a name may have several ranges. */
GStrv host_list_expand(const char *list, GError **error);
/* The same, with these separators. */
GStrv host_list_split(const char *list, const char *separators, GError **error);
/* Whether two names start with one host's, by the rules below. */
gboolean same_host(const void *first, const void *second);
guint host_hash(const void *name);
/* The list of these names, with ranges. It sorts them, and drops repeats. */
char *host_list_text(GPtrArray *names);

/*
 * An array of struct job_host, in the order of `names` and without repeats. An adapter belongs to
 * the host that the first word of its name gives, whatever the letter case. A domain counts only
 * where both have one. Names that no adapter has go into `unknown`, as pointers into `names`.
 */
GPtrArray *hosts_find(const struct graph *graph, char *const *names, GPtrArray *unknown);

/* Names the first few: "no adapter is named after gpu7, gpu9 and 3 more". */
char *hosts_unknown_text(const GPtrArray *unknown);
/* The same, after another opening. */
char *list_names(const char *opening, const GPtrArray *names);
