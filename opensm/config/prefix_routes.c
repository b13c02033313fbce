/* Prefix routes, from prefix-routes.conf or from the option that has its lines as a list. */
#include <inttypes.h>

#include "config/builder.h"

enum { PREFIX_ROUTES_MAX = 4096 };

/* Hexadecimal with or without 0x. YAML would take a bare * for an alias, hence the word. */
static bool parse_or_any(const char *word, const char *what, uint64_t *value, GError **error)
{
	g_autofree char *hex =
		g_strconcat(g_ascii_strncasecmp(word, "0x", 2) ? "0x" : "", word, NULL);

	return same_word(word, "*") || same_word(word, "any") ||
	       parse_number(hex, 0, UINT64_MAX, value, NULL) ||
	       fail(error, "%s is not a %s; write up to 16 hexadecimal digits, or * for any",
		    quote(word).text, what);
}

static bool add_route(GArray **routes, char *line, GError **error)
{
	const char *prefix = next_word(&line), *guid = next_word(&line);
	struct prefix_route route = { 0 };

	if (!*guid || *line)
		return fail(error, "expected a subnet prefix, a space and a router's port GUID");
	if (!parse_or_any(prefix, "subnet prefix", &route.prefix, error) ||
	    !parse_or_any(guid, "port GUID", &route.router_guid, error))
		return false;
	if (!*routes)
		*routes = g_array_new(false, false, sizeof(route));
	g_array_append_val(*routes, route);
	return (*routes)->len <= PREFIX_ROUTES_MAX ||
	       fail(error, "more than %u prefix routes", PREFIX_ROUTES_MAX);
}

bool parse_prefix_routes(struct builder *builder, const char *file, char *text, GError **error)
{
	struct origin *origin = builder_origin(builder, "prefix_routes");
	struct lines lines = { text };

	if (builder->policy->prefix_routes)
		return fail(error,
			    "%s: prefix routes are given here and in %s; keep them in one place",
			    origin->place, file);
	for (char *line; (line = next_line(&lines));)
		if (!add_route(&builder->policy->prefix_routes, line, error))
			return fail_in(error, file, lines.number);
	origin_set(origin, FROM_COMMAND_LINE, file);
	return true;
}

static bool read_routes(const struct option_row *row, const char *text, void *field, GError **error)
{
	g_autofree char *copy = g_strdup(text);

	for (char *rest = *text ? copy : NULL; rest;)
		if (!add_route(field, next_item(&rest, ','), error))
			return false;
	return true;
}

static void print_or_any(GString *out, const char *before, uint64_t value)
{
	g_string_append(out, before);
	if (value)
		g_string_append_printf(out, "0x%016" PRIx64, value);
	else
		g_string_append(out, "any");
}

static void print_routes(const struct option_row *row, const void *field, GString *out)
{
	const GArray *routes = *(GArray *const *)field;

	for (guint i = 0; routes && i < routes->len; i++) {
		const struct prefix_route *route = &g_array_index(routes, struct prefix_route, i);

		print_or_any(out, i ? ",\n  " : "[", route->prefix);
		print_or_any(out, " ", route->router_guid);
	}
	g_string_append(out, routes ? "]" : "");
}

const struct option_type type_prefix_routes = {
	sizeof(GArray *),	"PREFIX GUID,...", read_routes, print_routes, clear_array, true,
	.travels_as_text = true
};
