#include "console/common/host_list.h"

#include <string.h>

#include "config/text.h"

#define SEPARATORS ", \t\r\n"

enum { RANGE_DIGITS_MAX = 18, UNKNOWN_SHOWN = 20 };

static bool read_bound(const char **at, uint64_t *number, int *digits)
{
	*digits = (int)strspn(*at, G_CSET_DIGITS);
	*number = g_ascii_strtoull(*at, NULL, 10);
	*at += *digits;
	return *digits && *digits <= RANGE_DIGITS_MAX;
}

static bool expand_name(GPtrArray *names, GString *name, const char *rest, const char *end,
			GError **error);

/* `at` is just inside a '['. As in Slurm, the first number of a range gives its width. */
static bool expand_ranges(GPtrArray *names, GString *name, const char *at, const char *end,
			  GError **error)
{
	const char *close = memchr(at, ']', end - at);
	size_t length = name->len;

	if (!close)
		return fail(error, "a '[' is not closed");
	do {
		const char *range = at;
		uint64_t first, last;
		int width, digits;
		bool sound = read_bound(&at, &first, &width);

		last = first;
		if (sound && *at == '-') {
			at++;
			sound = read_bound(&at, &last, &digits);
		}
		if (!sound || last < first || (at != close && *at != ','))
			return fail(error,
				    "expected a number, or a rising range such as 01-16, at %s",
				    quote(range).text);
		for (; first <= last; first++) {
			g_string_truncate(name, length);
			g_string_append_printf(name, "%0*" G_GUINT64_FORMAT, width, first);
			if (!expand_name(names, name, close + 1, end, error))
				return false;
		}
	} while (at++ != close);
	return true;
}

/* Adds every name that starts with `name` and goes on as the text from `rest` to `end` says. */
static bool expand_name(GPtrArray *names, GString *name, const char *rest, const char *end,
			GError **error)
{
	for (; rest < end && *rest != '[' && name->len <= HOST_NAME_BYTES_MAX; rest++) {
		if (*rest == ']')
			return fail(error, "a ']' has no '['");
		g_string_append_c(name, *rest);
	}
	if (name->len > HOST_NAME_BYTES_MAX)
		return fail(error, "a name has over %d bytes", HOST_NAME_BYTES_MAX);
	if (rest < end)
		return expand_ranges(names, name, rest + 1, end, error);
	if (names->len == HOST_LIST_MAX)
		return fail(error, "the list has over %d hosts", HOST_LIST_MAX);
	g_ptr_array_add(names, g_strdup(name->str));
	return true;
}

static const char *end_of_item(const char *at, const char *separators)
{
	for (bool inside = false; *at && (inside || !strchr(separators, *at)); at++)
		inside = *at == '[' || (inside && *at != ']');
	return at;
}

GStrv host_list_expand(const char *list, GError **error)
{
	return host_list_split(list, SEPARATORS, error);
}

GStrv host_list_split(const char *list, const char *separators, GError **error)
{
	g_autoptr(GPtrArray) names = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GString) name = g_string_new(NULL);

	for (const char *at = list, *end; *(at += strspn(at, separators)); at = end) {
		end = end_of_item(at, separators);
		if (!expand_name(names, g_string_truncate(name, 0), at, end, error)) {
			g_prefix_error(error, "in the host list at %s: ", quote(at).text);
			return NULL;
		}
	}
	g_ptr_array_add(names, NULL);
	return (GStrv)g_ptr_array_steal(names, NULL);
}

/* A name, as a stem and the number that ends it. */
struct numbered {
	const char *name, *digits;
	size_t stem_length;
	uint64_t number;
};

static struct numbered numbered(const char *name)
{
	size_t length = strlen(name), stem = length;

	while (stem && g_ascii_isdigit(name[stem - 1]))
		stem--;
	if (length - stem > RANGE_DIGITS_MAX)
		stem = length;
	return (struct numbered){ name, name + stem, stem,
				  g_ascii_strtoull(name + stem, NULL, 10) };
}

static bool same_stem(struct numbered a, struct numbered b)
{
	return *a.digits && *b.digits && a.stem_length == b.stem_length &&
	       !strncmp(a.name, b.name, a.stem_length);
}

static int compare_numbered(const void *first, const void *second)
{
	struct numbered a = numbered(*(char *const *)first), b = numbered(*(char *const *)second);

	return strncmp(a.name, b.name, MIN(a.stem_length, b.stem_length)) ?:
		       (int)(a.stem_length - b.stem_length)		  ?:
		       (int)(strlen(a.digits) - strlen(b.digits))	  ?:
		       strcmp(a.digits, b.digits);
}

/* Whether a range from `first` gives `next` after `last`, or has given it already. */
static bool extends_range(struct numbered first, struct numbered last, struct numbered next)
{
	size_t width = strlen(first.digits), digits = strlen(next.digits);

	return same_stem(first, next) && next.number - last.number <= 1 &&
	       (digits == width || *next.digits != '0');
}

char *host_list_text(GPtrArray *names)
{
	GString *out = g_string_new(NULL);
	bool open = false;

	g_ptr_array_sort(names, compare_numbered);
	for (guint i = 0; i < names->len;) {
		struct numbered first = numbered(names->pdata[i]), last = first;

		while (++i < names->len && (g_str_equal(last.name, names->pdata[i]) ||
					    extends_range(first, last, numbered(names->pdata[i]))))
			last = numbered(names->pdata[i]);

		bool more = i < names->len && same_stem(first, numbered(names->pdata[i]));
		bool range = last.number != first.number;

		g_string_append(out, out->len ? "," : "");
		if (!open)
			g_string_append_printf(out, "%.*s%s", (int)first.stem_length, first.name,
					       more || range ? "[" : "");
		g_string_append_printf(out, "%s%s%s%s", first.digits, range ? "-" : "",
				       range ? last.digits : "",
				       !more && (open || range) ? "]" : "");
		open = more;
	}
	return g_string_free(out, false);
}

/* A host's name without its domain. */
static size_t short_length(const char *name)
{
	return strcspn(name, ". ");
}

guint host_hash(const void *name)
{
	guint hash = 0;

	for (size_t i = 0, length = short_length(name); i < length; i++)
		hash = hash * 31 + g_ascii_tolower(((const char *)name)[i]);
	return hash;
}

/* Either may be an adapter's name, which goes on after a blank. */
gboolean same_host(const void *first, const void *second)
{
	const char *a = first, *b = second;
	bool domains = a[short_length(a)] == '.' && b[short_length(b)] == '.';
	size_t length = domains ? strcspn(a, " ") : short_length(a);

	return length == (domains ? strcspn(b, " ") : short_length(b)) &&
	       !g_ascii_strncasecmp(a, b, length);
}

/* An adapter that was replaced leaves an absent namesake behind. */
static bool was_replaced(const GPtrArray *ends, const struct graph_end *end)
{
	for (guint i = 0; end->absent && i < ends->len; i++) {
		const struct graph_end *other = ends->pdata[i];

		if (!other->absent && other->node_guid != end->node_guid &&
		    g_str_equal(other->name, end->name))
			return true;
	}
	return false;
}

static struct job_host *host_new(const char *name, GPtrArray *ends)
{
	struct job_host *host = job_host_new(name);

	g_ptr_array_sort(ends, compare_end_names);
	for (guint i = 0; i < ends->len; i++)
		if (!was_replaced(ends, ends->pdata[i]))
			g_array_append_val(host->guids, ((struct graph_end *)ends->pdata[i])->guid);
	return host;
}

GPtrArray *hosts_find(const struct graph *graph, char *const *names, GPtrArray *unknown)
{
	g_autoptr(GHashTable) ends_of = g_hash_table_new_full(host_hash, same_host, NULL,
							      (GDestroyNotify)g_ptr_array_unref);
	GPtrArray *hosts = g_ptr_array_new_with_free_func(job_host_free), *ends;

	for (char *const *name = names; *name; name++)
		if (!g_hash_table_contains(ends_of, *name))
			g_hash_table_insert(ends_of, *name, g_ptr_array_new());
	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (end->kind == END_HOST && (ends = g_hash_table_lookup(ends_of, end->name)))
			g_ptr_array_add(ends, end);
	for (char *const *name = names; *name; name++) {
		ends = g_hash_table_lookup(ends_of, *name);
		if (ends && ends->len)
			g_ptr_array_add(hosts, host_new(*name, ends));
		else if (ends)
			g_ptr_array_add(unknown, *name);
		g_hash_table_remove(ends_of, *name);
	}
	return hosts;
}

char *list_names(const char *opening, const GPtrArray *names)
{
	GString *text = g_string_new(opening);

	for (guint i = 0; i < MIN(names->len, UNKNOWN_SHOWN); i++)
		g_string_append_printf(text, "%s%s", i ? ", " : "", (char *)names->pdata[i]);
	if (names->len > UNKNOWN_SHOWN)
		g_string_append_printf(text, " and %u more", names->len - UNKNOWN_SHOWN);
	return g_string_free(text, false);
}

char *hosts_unknown_text(const GPtrArray *unknown)
{
	return list_names("no adapter is named after ", unknown);
}
