/* ibsmd.yaml: its options, and the order of its sections. */
#include "config/yaml_file.h"

#include <string.h>

static const struct section {
	const char *name;
	bool (*read)(struct yaml_file *file, const struct yaml_item *section, GError **error);
} sections[] = {
	{ "groups", read_yaml_groups },
	{ "partitions", read_yaml_partitions },
	{ "qos.rules", read_yaml_rules },
};

struct walk {
	struct yaml_file file;
	const char *directory;
	const struct yaml_item *sections[G_N_ELEMENTS(sections)];
};

bool yaml_expect(struct yaml_file *file, const struct yaml_item *item, enum yaml_kind kind,
		 GError **error)
{
	static const char *const kinds[] = { "a single value", "a list", "lines of 'name: value'" };

	file->line = item->line;
	return item->kind == kind || fail(error, "expected %s here", kinds[kind]);
}

static bool set_text(struct walk *walk, const struct option_row *row, const char *text,
		     GError **error)
{
	g_autofree char *place = g_strdup_printf("%s:%u", walk->file.name, walk->file.line);
	struct setting setting = { FROM_YAML, DIALECT_NATIVE, place, walk->directory };

	return builder_set(walk->file.builder, row, text, &setting, error);
}

static bool set_option(struct walk *walk, const struct option_row *row,
		       const struct yaml_item *value, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);
	unsigned line = walk->file.line;

	if (!row->type->is_list && !yaml_expect(&walk->file, value, YAML_SCALAR, error))
		return false;
	for (guint i = 0; i < yaml_list_length(value); i++) {
		if (!yaml_expect(&walk->file, yaml_list_item(value, i), YAML_SCALAR, error))
			return false;
		g_string_append_printf(text, "%s%s", i ? "," : "", yaml_list_item(value, i)->text);
	}
	walk->file.line = line;
	if (!text->len && (row->fallback || row->type == &type_path || row->type == &type_guids ||
			   row->type == &type_bindings))
		return fail(error, "has no value; give one, or remove the line");
	return set_text(walk, row, text->str, error);
}

/* Whether options are nested under this name. */
static bool is_parent(const char *name)
{
	for_each_option (row) {
		const char *dot = strrchr(row->name, '.');
		g_autofree char *parent = dot ? g_strndup(row->name, dot - row->name) : NULL;

		if (parent && same_word(parent, name))
			return true;
	}
	return false;
}

/* OpenSM's name for an option leads to ours. */
static bool refuse_key(const char *name, GError **error)
{
	g_autoptr(GStringChunk) parents = g_string_chunk_new(256);
	struct guess guess = { name };

	for_each_option (row) {
		const char *dot = strrchr(row->name, '.');

		if (!row->help)
			continue;
		if (row->key && same_word(row->key, name))
			return fail_unknown(error, "option", &(struct guess){ name, row->name });
		guess_consider(&guess, row->name);
		if (dot)
			guess_consider(&guess, g_string_chunk_insert_len(parents, row->name,
									 dot - row->name));
	}
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		guess_consider(&guess, sections[i].name);
	return fail_unknown(error, "option", &guess);
}

static bool read_mapping(struct walk *walk, const char *parent, const struct yaml_item *mapping,
			 GError **error);

static bool read_entry(struct walk *walk, const char *name, const struct yaml_item *value,
		       GError **error)
{
	const struct option_row *row = option_named(name);
	g_autofree char *switch_name = g_strconcat(name, ".enabled", NULL);

	if (option_named(switch_name)) {
		row = option_named(switch_name);
		if (value->kind == YAML_MAPPING)
			return set_text(walk, row, "true", error) &&
			       read_mapping(walk, name, value, error);
	}
	if (row && row->help)
		return set_option(walk, row, value, error) || fail_in(error, name, 0);
	if (is_parent(name))
		return yaml_is_null(value) || read_mapping(walk, name, value, error);
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++) {
		if (!same_word(name, sections[i].name))
			continue;
		if (walk->sections[i])
			return fail(error, "%s is given twice", quote(name).text);
		walk->sections[i] = value;
		return true;
	}
	return refuse_key(name, error);
}

static bool read_mapping(struct walk *walk, const char *parent, const struct yaml_item *mapping,
			 GError **error)
{
	if (!yaml_expect(&walk->file, mapping, YAML_MAPPING, error))
		return false;
	for (guint i = 0; i < mapping->count; i += 2) {
		const struct yaml_item *key = mapping->children[i];
		g_autofree char *name = g_strconcat(parent, *parent ? "." : "", key->text, NULL);

		walk->file.line = key->line;
		if (!read_entry(walk, name, mapping->children[i + 1], error))
			return false;
	}
	return true;
}

bool parse_yaml(struct builder *builder, const char *file, char *text, GError **error)
{
	__attribute__((cleanup(yaml_tree_clear))) struct yaml_tree tree;
	g_autoptr(GHashTable) groups = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree char *directory = g_path_is_absolute(file) ? g_path_get_dirname(file) : NULL;
	struct walk walk = { { builder, file, 0, groups }, directory };

	if (!yaml_tree_read(&tree, file, text, error))
		return false;
	if (tree.root && !read_mapping(&walk, "", tree.root, error))
		return fail_in(error, file, walk.file.line);
	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		if (walk.sections[i] && !sections[i].read(&walk.file, walk.sections[i], error))
			return fail_in(error, file, walk.file.line);
	return true;
}
