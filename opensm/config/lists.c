/* Files with a GUID on each line: the lists for routing, and the node name map. */
#include "config/builder.h"

#include <string.h>

#include "ib/guid.h"

enum { LOCATION_BYTES_MAX = 256 };

/* Whatever follows the GUID on a line is a remark, as in OpenSM. */
static bool parse_guids(struct builder *builder, const char *option, const char *file, char *text,
			GError **error)
{
	GArray **guids = option_field(option_named(option), NULL, builder->policy);
	struct origin *origin = builder_origin(builder, option);
	struct lines lines = { text };
	bool may_name_groups = g_str_equal(option, "root_guids");

	if (*guids)
		return fail(error, "%s: %s are given here and in %s; keep them in one place",
			    origin->place, option, file);
	for (char *line; (line = next_line(&lines));) {
		uint64_t guid = 0;
		const char *word = next_word(&line);

		/* Some of the roots would give worse routes than none. */
		if (may_name_groups && g_ascii_isalpha(*word) && !parse_guid(word, &guid, NULL)) {
			builder_warn(
				builder,
				"%s:%u: %s is no GUID, and port groups are not read, so the file is not used; the top switches are found from the cabling",
				file, lines.number, quote(word).text);
			g_clear_pointer(guids, g_array_unref);
			return true;
		}
		if (!parse_guid(word, &guid, error) || !builder_count(builder, 1, error))
			return fail_in(error, file, lines.number);
		if (!*guids)
			*guids = g_array_new(false, false, sizeof(guid));
		g_array_append_val(*guids, guid);
	}
	origin_set(origin, FROM_COMMAND_LINE, file);
	return true;
}

bool parse_root_guids(struct builder *builder, const char *file, char *text, GError **error)
{
	return parse_guids(builder, "root_guids", file, text, error);
}

bool parse_compute_guids(struct builder *builder, const char *file, char *text, GError **error)
{
	return parse_guids(builder, "compute_guids", file, text, error);
}

bool parse_io_guids(struct builder *builder, const char *file, char *text, GError **error)
{
	return parse_guids(builder, "io_guids", file, text, error);
}

/* It is in a comment, so that the diagnostics can read the same file. */
static void add_location(struct config *config, uint64_t guid, const char *comment)
{
	static const char word[] = "location";

	if (!comment || g_ascii_strncasecmp(comment, word, strlen(word)) != 0)
		return;
	comment += strlen(word);

	size_t gap = strspn(comment, ":= \t");

	if (gap && comment[gap])
		g_hash_table_insert(config->node_locations, g_memdup2(&guid, sizeof(guid)),
				    g_strndup(comment + gap, LOCATION_BYTES_MAX));
}

static bool add_name(struct config *config, char *line, const char *comment, GError **error)
{
	uint64_t guid = 0;

	if (!parse_guid(next_word(&line), &guid, error))
		return false;
	if (*line == '"' && !strchr(line + 1, '"'))
		return fail(error, "the name has no closing '\"'");
	if (*line == '"')
		*strchr(++line, '"') = '\0';
	if (!*line)
		return fail(error, "expected a name after the GUID");
	if (!check_name(line, error))
		return false;
	if (g_hash_table_contains(config->node_names, &guid))
		return true; /* the first stands, as in the diagnostics */
	g_hash_table_insert(config->node_names, g_memdup2(&guid, sizeof(guid)), g_strdup(line));
	add_location(config, guid, comment);
	return true;
}

bool parse_node_name_map(struct builder *builder, const char *file, char *text, GError **error)
{
	enum { FAULTS_NAMED = 5 };
	struct lines lines = { text };
	unsigned faults = 0;

	builder->config->node_names =
		g_hash_table_new_full(guid_hash, g_int64_equal, g_free, g_free);
	builder->config->node_locations =
		g_hash_table_new_full(guid_hash, g_int64_equal, g_free, g_free);
	for (char *line; (line = next_line(&lines));) {
		g_autoptr(GError) fault = NULL;

		if (!add_name(builder->config, line, lines.comment, &fault) &&
		    ++faults <= FAULTS_NAMED)
			builder_warn(builder, "%s:%u: %s; the line is skipped", file, lines.number,
				     fault->message);
	}
	if (faults > FAULTS_NAMED)
		builder_warn(builder, "%s: %u more lines are skipped", file, faults - FAULTS_NAMED);
	return true;
}
