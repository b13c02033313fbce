/* Builds the tree of a YAML document from libyaml's events. */
#include "config/yaml_tree.h"

#include <string.h>
#include <yaml.h>

enum { DEPTH_MAX = 16, ITEMS_MAX = 2000000, WEIGHT_MAX = 2 * FILE_SIZE_MAX, ITEM_WEIGHT = 8 };

struct yaml_reader {
	struct yaml_tree *tree;
	yaml_parser_t parser;
	GHashTable *anchors;
	size_t weight;
	unsigned line;
};

static bool next_event(struct yaml_reader *reader, yaml_event_t *event, GError **error)
{
	const yaml_parser_t *parser = &reader->parser;

	if (yaml_parser_parse(&reader->parser, event)) {
		reader->line = event->start_mark.line + 1;
		return true;
	}
	reader->line = parser->problem_mark.line + 1;
	if (!parser->context)
		return fail(error, "%s", parser->problem);
	return fail(error, "%s %s that starts on line %zu", parser->problem, parser->context,
		    parser->context_mark.line + 1);
}

static bool weigh(struct yaml_reader *reader, size_t weight, GError **error)
{
	reader->weight += weight;
	if (reader->tree->items->len > ITEMS_MAX)
		return fail(error, "more than %u items", ITEMS_MAX);
	return reader->weight <= WEIGHT_MAX ||
	       fail(error, "with its aliases written out, the file would be over %u MiB",
		    WEIGHT_MAX >> 20);
}

static bool check_keys(struct yaml_reader *reader, const struct yaml_item *mapping, GError **error)
{
	g_autoptr(GHashTable) seen = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);

	for (guint i = 0; i < mapping->count; i += 2) {
		const struct yaml_item *key = mapping->children[i];

		reader->line = key->line;
		if (!*key->text)
			return fail(error, "expected a name before the ':'");
		if (!g_hash_table_add(seen, g_strdelimit(g_ascii_strdown(key->text, -1), "-", '_')))
			return fail(error, "%s is given twice", quote(key->text).text);
	}
	return true;
}

static bool read_scalar(struct yaml_reader *reader, struct yaml_item *item,
			const yaml_event_t *event, GError **error)
{
	const char *text = (const char *)event->data.scalar.value;

	if (strlen(text) != event->data.scalar.length)
		return fail(error, "the text has a NUL in it");
	if (!event->data.scalar.plain_implicit ||
	    !(same_word(text, "null") || same_word(text, "~")))
		item->text = g_string_chunk_insert(reader->tree->texts, text);
	return weigh(reader, event->data.scalar.length, error);
}

static bool read_item(struct yaml_reader *reader, unsigned depth, struct yaml_item **item,
		      GError **error);

static bool read_children(struct yaml_reader *reader, struct yaml_item *item, unsigned depth,
			  GError **error)
{
	g_autoptr(GPtrArray) children = g_ptr_array_new();

	if (depth == DEPTH_MAX)
		return fail(error, "nested more than %u deep", DEPTH_MAX);
	for (;;) {
		struct yaml_item *child = NULL;

		if (!read_item(reader, depth + 1, &child, error))
			return false;
		if (!child)
			break;
		g_ptr_array_add(children, child);
	}
	item->count = children->len;
	item->children = (struct yaml_item **)g_ptr_array_steal(children, NULL);
	return item->kind != YAML_MAPPING || check_keys(reader, item, error);
}

/* An anchor is known only once its item is whole, so the tree has no cycle. */
static bool build_item(struct yaml_reader *reader, const yaml_event_t *event, unsigned depth,
		       struct yaml_item *item, GError **error)
{
	size_t before = reader->weight;
	const yaml_char_t *anchor;
	bool whole;

	g_ptr_array_add(reader->tree->items, item);
	*item = (struct yaml_item){ YAML_SCALAR, reader->line, "" };
	if (event->type == YAML_SCALAR_EVENT) {
		anchor = event->data.scalar.anchor;
		whole = read_scalar(reader, item, event, error);
	} else {
		item->kind = event->type == YAML_MAPPING_START_EVENT ? YAML_MAPPING : YAML_SEQUENCE;
		anchor = item->kind == YAML_MAPPING ? event->data.mapping_start.anchor :
						      event->data.sequence_start.anchor;
		whole = read_children(reader, item, depth, error);
	}
	if (!whole || !weigh(reader, ITEM_WEIGHT, error))
		return false;
	item->weight = reader->weight - before;
	if (anchor)
		g_hash_table_insert(reader->anchors, g_strdup((const char *)anchor), item);
	return true;
}

/* Leaves *item alone at an event that starts none. */
static bool read_item(struct yaml_reader *reader, unsigned depth, struct yaml_item **item,
		      GError **error)
{
	__attribute__((cleanup(yaml_event_delete))) yaml_event_t event = { 0 };

	if (!next_event(reader, &event, error))
		return false;
	if (event.type == YAML_SCALAR_EVENT || event.type == YAML_SEQUENCE_START_EVENT ||
	    event.type == YAML_MAPPING_START_EVENT) {
		*item = g_new(struct yaml_item, 1);
		return build_item(reader, &event, depth, *item, error);
	}
	if (event.type != YAML_ALIAS_EVENT)
		return true;

	const char *name = (const char *)event.data.alias.anchor;

	*item = g_hash_table_lookup(reader->anchors, name);
	if (!*item)
		return fail(error, "no anchor %s is defined above", quote(name).text);
	return weigh(reader, (*item)->weight, error);
}

/* A document after the first may only be empty, as after a last `---`. */
static bool read_documents(struct yaml_reader *reader, GError **error)
{
	while (!reader->parser.stream_end_produced) {
		struct yaml_item *item = NULL;

		if (!read_item(reader, 0, &item, error))
			return false;
		if (!item || yaml_is_null(item))
			continue;
		reader->line = item->line;
		if (reader->tree->root)
			return fail(error, "a second document starts here; remove the '---'");
		reader->tree->root = item;
	}
	return true;
}

/*
 * YAML forbids tabs for indentation, but people type them. Where only tabs indent, each is one
 * level. Beside spaces, what a tab means depends on the editor.
 */
static bool expand_tabs(struct yaml_reader *reader, const char *text, GString *out, GError **error)
{
	bool tabs = false, spaces = false;

	for (reader->line = 1; *text; reader->line++) {
		const char *end = line_after(text);
		bool blank = strchr("#\r\n", text[strspn(text, " \t")]);

		for (; *text == ' ' || *text == '\t'; text++) {
			g_string_append(out, *text == '\t' ? "  " : " ");
			*(*text == '\t' ? &tabs : &spaces) |= !blank;
		}
		if (tabs && spaces)
			return fail(error,
				    "the indentation mixes tabs and spaces; use only spaces");
		for (; text[0] == '-' && text[1] == '\t'; text += 2)
			g_string_append(out, "- ");
		if (!g_utf8_validate_len(text, end - text, NULL))
			return fail(error, "this is not UTF-8; save the file as that");
		if (!strncmp(text, "%TAG",
			     strlen("%TAG"))) /* libyaml takes quadratic time over many */
			return fail(error, "tags have no meaning here; remove the line");
		if (out->len > WEIGHT_MAX)
			return fail(error,
				    "with its tabs written out, the file would be over %u MiB",
				    WEIGHT_MAX >> 20);
		g_string_append_len(out, text, end - text);
		text = end;
	}
	return true;
}

static void free_item(void *item)
{
	g_free(((struct yaml_item *)item)->children);
	g_free(item);
}

bool yaml_tree_read(struct yaml_tree *tree, const char *file, const char *text, GError **error)
{
	g_autoptr(GHashTable) anchors =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GString) expanded = g_string_new(NULL);
	struct yaml_reader reader = { tree, .anchors = anchors };

	*tree = (struct yaml_tree){ NULL, g_ptr_array_new_with_free_func(free_item),
				    g_string_chunk_new(1 << 12) };
	if (!expand_tabs(&reader, text, expanded, error))
		return fail_in(error, file, reader.line);
	yaml_parser_initialize(&reader.parser);
	yaml_parser_set_input_string(&reader.parser, (const yaml_char_t *)expanded->str,
				     expanded->len);

	bool whole = read_documents(&reader, error);

	yaml_parser_delete(&reader.parser);
	return whole || fail_in(error, file, reader.line);
}

void yaml_tree_clear(struct yaml_tree *tree)
{
	g_ptr_array_unref(tree->items);
	g_string_chunk_free(tree->texts);
}
