/*
 * OpenSM's qos-policy.conf. Its sections may come in any order and refer to each other by name, so
 * the file is first cut into blocks, and those are then read by kind. Levels and port groups are
 * copied into the rules that use them: match rules, then ULP rules, then the default.
 */
#include <string.h>

#include "config/policy_syntax.h"
#include "ib/rate.h"

enum kind { PORT_GROUPS, LEVELS, MATCH_RULES, ULPS, SETUP, KINDS };

static const char *const section_names[] = { "port-groups", "qos-levels", "qos-match-rules",
					     "qos-ulps",    "qos-setup",  NULL };
static const char *const block_names[] = { "port-group", "qos-level", "qos-match-rule" };

/* A line inside a block, cut at its ':'. One with no key ends the block. */
struct field {
	unsigned line;
	char *key, *value;
};

struct qos_parser {
	struct builder *builder;
	const char *file;
	unsigned line; /* which an error is about */
	GArray *fields[KINDS];
	GHashTable *groups; /* of struct port_selection, by name in lower case */
	GHashTable *levels; /* the same, of struct qos_rule */
	unsigned default_sl;
};

static bool is_end(const char *line, const char *name)
{
	return !g_ascii_strncasecmp(line, "end", 3) && (line[3] == '-' || line[3] == '_') &&
	       same_word(line + 4, name);
}

static bool add_field(struct qos_parser *parser, enum kind kind, char *line, const char *end,
		      GError **error)
{
	struct field field = { parser->line };

	if (line && !strchr(line, ':'))
		return fail(error, "expected 'keyword: value' or end-%s, not %s", end,
			    quote(line).text);
	if (line) {
		field.key = next_item(&line, ':');
		field.value = g_strstrip(line);
	}
	g_array_append_val(parser->fields[kind], field);
	return builder_count(parser->builder, 1, error);
}

static bool cut_section(struct qos_parser *parser, struct lines *lines, enum kind kind,
			GError **error)
{
	const char *section = section_names[kind];
	bool in_block = false, cut = true;

	for (char *line; cut && (line = next_line(lines));) {
		parser->line = lines->number;
		if (!in_block && is_end(line, section))
			return true;
		if (kind == SETUP) {
			builder_warn(
				parser->builder,
				"%s: qos-setup is ignored, as it is by OpenSM; the qos_ keys of opensm.conf set the VL tables",
				parser->file);
		} else if (kind == ULPS) {
			cut = add_field(parser, kind, line, section, error);
		} else if (in_block) {
			in_block = !is_end(line, block_names[kind]);
			cut = add_field(parser, kind, in_block ? line : NULL, block_names[kind],
					error);
		} else {
			in_block = same_word(line, block_names[kind]);
			cut = in_block || fail(error, "expected %s or end-%s, not %s",
					       block_names[kind], section, quote(line).text);
		}
	}
	return cut &&
	       fail(error, "the file ends before end-%s", in_block ? block_names[kind] : section);
}

static bool cut_file(struct qos_parser *parser, char *text, GError **error)
{
	struct lines lines = { text };

	for (char *line; (line = next_line(&lines));) {
		int kind = find_word(line, section_names, "section", error);

		parser->line = lines.number;
		if (kind < 0 || !cut_section(parser, &lines, kind, error))
			return false;
	}
	return true;
}

/* Files `thing` under the name that its block gives, which ends at the field with no key. */
static bool keep_named(struct qos_parser *parser, GHashTable *table, const struct field *field,
		       void *thing, GError **error)
{
	while (field->key && !same_word(field->key, "name"))
		field++;
	parser->line = field->line;

	const char *name = field->key ? unquote(field->value) : "";

	if (!g_hash_table_replace(table, g_ascii_strdown(name, -1), thing))
		return fail(error, "the name %s is taken", quote(name).text);
	if (g_hash_table_size(table) > QOS_RULES_MAX)
		return fail(error, "more than %u of these blocks", QOS_RULES_MAX);
	return *name || fail(error, "the block has no name");
}

static bool add_ranges(struct qos_parser *parser, GArray **ranges, enum rule_list kind, char *list,
		       GError **error)
{
	while (list)
		if (!add_range(parser->builder, ranges, kind, next_item(&list, ','), error))
			return false;
	return true;
}

enum { GROUP_GUID, GROUP_PORT_NAME, GROUP_PARTITION, GROUP_PKEY, GROUP_NODE_TYPE, GROUP_NAME };

static bool add_to_group(struct qos_parser *parser, struct port_selection *set, int key, char *item,
			 GError **error)
{
	static const char *const types[] = { "CA", "SWITCH", "ROUTER", "ALL", "SELF", NULL };
	int type;

	switch (key) {
	case GROUP_GUID:
		return add_guid_range(parser->builder, set, item, error);
	case GROUP_PORT_NAME:
		return add_port_name(parser->builder, set, unquote(item), error);
	case GROUP_PARTITION:
		return add_partition_members(parser->builder, set, unquote(item), error);
	case GROUP_PKEY:
		return add_range(parser->builder, &set->pkeys, LIST_PKEYS, item, error);
	default:
		type = find_word(item, types, "node type", error);
		set->selectors |= 1U << (SELECT_ADAPTERS + type);
		return type >= 0;
	}
}

static bool read_group(struct qos_parser *parser, const struct field *field, GError **error)
{
	static const char *const keys[] = { "port-guid", "port-name", "partition", "pkey",
					    "node-type", "name",      "use",	   NULL };
	struct port_selection *set = port_selection_new();

	if (!keep_named(parser, parser->groups, field, set, error))
		return false;
	for (; field->key; field++) {
		int key = find_word(field->key, keys, "keyword", error);

		parser->line = field->line;
		if (key < 0)
			return false;
		for (char *list = field->value; key < GROUP_NAME && list;)
			if (!add_to_group(parser, set, key, next_item(&list, ','), error))
				return false;
	}
	return true;
}

static bool set_level_field(struct qos_parser *parser, struct qos_rule *level,
			    const struct field *field, GError **error)
{
	enum { PKEY = RULE_SETTINGS, PATH_BITS };
	static const char *const keys[] = { "sl",	   "mtu-limit", "rate-limit",
					    "packet-life", "pkey",	"path-bits",
					    "name",	   "use",	NULL };
	int key = find_word(field->key, keys, "keyword", error);

	if (key < 0)
		return false;
	if (key < RULE_SETTINGS)
		return parse_rule_setting(level, key, field->value, DIALECT_OPENSM, error);
	if (key == PKEY)
		return add_ranges(parser, &level->lists[LIST_ALLOWED_PKEYS], LIST_PKEYS,
				  field->value, error);
	if (key == PATH_BITS)
		builder_warn(parser->builder, "%s: path-bits is ignored, as it is by OpenSM",
			     parser->file);
	return true;
}

static bool read_level(struct qos_parser *parser, const struct field *field, GError **error)
{
	struct qos_rule *level = qos_rule_new();

	if (!keep_named(parser, parser->levels, field, level, error))
		return false;
	for (; field->key; field++) {
		parser->line = field->line;
		if (!set_level_field(parser, level, field, error))
			return false;
	}
	return true;
}

static bool apply_level(struct qos_parser *parser, struct qos_rule *rule,
			const struct qos_rule *level, GError **error)
{
	GArray *pkeys = level->lists[LIST_ALLOWED_PKEYS];

	rule->sl = level->sl;
	rule->mtu = level->mtu;
	rule->rate = level->rate;
	rule->lifetime = level->lifetime;
	rule->lists[LIST_ALLOWED_PKEYS] = pkeys ? g_array_copy(pkeys) : NULL;
	return builder_count(parser->builder, pkeys ? pkeys->len : 0, error);
}

static bool add_groups(struct qos_parser *parser, struct port_selection **set, char *list,
		       GError **error)
{
	while (list) {
		const struct port_selection *group = find_named(
			parser->groups, unquote(next_item(&list, ',')), "port group", error);

		if (!group || !add_selection(parser->builder, set, group, error))
			return false;
	}
	return true;
}

static bool read_match_rule(struct qos_parser *parser, const struct field *field, GError **error)
{
	enum { LISTS = SIDE_EITHER, LEVEL = LISTS + LIST_ALLOWED_PKEYS };
	static const char *const keys[] = { "source", "destination",	"service-id", "qos-class",
					    "pkey",   "qos-level-name", "use",	      NULL };
	struct qos_rule *rule = builder_add_rule(parser->builder, error);
	const struct qos_rule *level = NULL;
	bool read = rule;

	for (; read && field->key; field++) {
		int key = find_word(field->key, keys, "keyword", error);

		parser->line = field->line;
		if (key < 0)
			return false;
		if (key < LISTS) {
			read = add_groups(parser, &rule->ports[key], field->value, error);
		} else if (key < LEVEL) {
			read = add_ranges(parser, &rule->lists[key - LISTS], key - LISTS,
					  field->value, error);
		} else if (key == LEVEL) {
			level = find_named(parser->levels, unquote(field->value), "QoS level",
					   error);
			read = level;
		}
	}
	if (!read)
		return false;
	parser->line = field->line;
	return level ? apply_level(parser, rule, level, error) :
		       fail(error, "the rule has no qos-level-name");
}

/* `KEYWORD VALUE, ...`, after the name of a ULP. */
static bool read_ulp_criterion(struct qos_parser *parser, struct qos_rule *rule, char *text,
			       GArray **tcp_ports, GError **error)
{
	enum { SERVICE_ID = SIDE_COUNT, PKEY, TCP_PORT };
	static const char *const keys[] = { "source-port-guid",
					    "target-port-guid",
					    "source-target-port-guid",
					    "service-id",
					    "pkey",
					    "port-num",
					    NULL };
	int key = find_word(next_word(&text), keys, "keyword", error);

	if (key < 0)
		return false;
	if (key == TCP_PORT)
		return add_ranges(parser, tcp_ports, LIST_SERVICE_IDS, text, error);
	if (key >= SERVICE_ID) {
		enum rule_list list = key == PKEY ? LIST_PKEYS : LIST_SERVICE_IDS;

		return add_ranges(parser, &rule->lists[list], list, text, error);
	}
	rule->ports[key] = port_selection_new();
	while (text)
		if (!add_guid_range(parser->builder, rule->ports[key], next_item(&text, ','),
				    error))
			return false;
	return true;
}

static bool read_ulp(struct qos_parser *parser, const struct field *field, GError **error)
{
	g_autoptr(GArray) tcp_ports = NULL;
	char *criterion = field->key, *ulp = next_item(&criterion, ',');
	unsigned sl = 0;

	if (!parse_unsigned(field->value, 0, SL_COUNT - 1, &sl, error))
		return fail_in(error, "SL", 0);
	if (same_word(ulp, "default") && !criterion) {
		parser->default_sl = sl;
		return true;
	}
	if (same_word(ulp, "any") && !criterion)
		return fail(error, "any needs something to match, as in 'any, pkey 0x10 : 1'");

	struct qos_rule *rule = builder_add_rule(parser->builder, error);

	if (!rule)
		return false;
	rule->sl = sl;
	return (!criterion || read_ulp_criterion(parser, rule, criterion, &tcp_ports, error)) &&
	       match_ulp(rule, ulp, tcp_ports, error);
}

static bool read_blocks(struct qos_parser *parser, GError **error)
{
	static bool (*const readers[])(struct qos_parser *, const struct field *,
				       GError **) = { read_group, read_level, read_match_rule,
						      read_ulp };

	for (unsigned kind = 0; kind < G_N_ELEMENTS(readers); kind++) {
		const struct field *fields = (const struct field *)parser->fields[kind]->data;

		for (guint i = 0; i < parser->fields[kind]->len; i++) {
			parser->line = fields[i].line;
			if ((!i || kind == ULPS || !fields[i - 1].key) &&
			    !readers[kind](parser, &fields[i], error))
				return false;
		}
	}
	return true;
}

/* The level named DEFAULT outranks the default of qos-ulps. With neither, a path keeps its SL. */
static bool add_default(struct qos_parser *parser, GError **error)
{
	const struct qos_rule simple = { .sl = parser->default_sl, .lifetime = UNSET };
	const struct qos_rule *level = g_hash_table_lookup(parser->levels, "default");

	if (!level && parser->default_sl == UNSET)
		return true;

	struct qos_rule *rule = builder_add_rule(parser->builder, error);

	return rule && apply_level(parser, rule, level ?: &simple, error);
}

bool parse_qos_policy(struct builder *builder, const char *file, char *text, GError **error)
{
	g_autoptr(GHashTable) groups =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, port_selection_free);
	g_autoptr(GHashTable) levels =
		g_hash_table_new_full(g_str_hash, g_str_equal, g_free, qos_rule_free);
	struct qos_parser parser = { builder, file, .groups = groups, .levels = levels,
				     .default_sl = UNSET };

	for (unsigned kind = 0; kind < KINDS; kind++)
		parser.fields[kind] = g_array_new(false, false, sizeof(struct field));

	bool whole = cut_file(&parser, text, error) && read_blocks(&parser, error) &&
		     add_default(&parser, error);

	for (unsigned kind = 0; kind < KINDS; kind++)
		g_array_unref(parser.fields[kind]);
	builder->config->provenance->qos_rules_from = g_strdup(file);
	return whole || fail_in(error, file, parser.line);
}
