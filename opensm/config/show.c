/* Prints a config as YAML, and lists what a reload would change. */
#include "config/show.h"

#include <string.h>

#include "config/builder.h"
#include "config/print_policy.h"

enum { ORIGIN_COLUMN = 44, CHANGE_LENGTH_MAX = 120 };

#define INHERITED "inherited from the previous master"

struct printer {
	GString *out;
	const struct config *config;
	const struct policy *policy;
	bool everything;     /* defaults and origins, but no secrets */
	const char *section; /* the name of the last option printed */
};

/* Ends a line. A file's name may hold anything, so it is kept from leaving the comment. */
static void print_origin(struct printer *printer, const char *origin)
{
	GString *out = printer->out;

	if (printer->everything) {
		const char *newline = memrchr(out->str, '\n', out->len);
		size_t column = out->str + out->len - (newline ? newline + 1 : out->str);
		g_autofree char *valid = g_utf8_make_valid(origin ?: "default", -1);

		g_string_append_printf(out, "%*s # ",
				       (int)(ORIGIN_COLUMN - MIN(column, ORIGIN_COLUMN)), "");
		for (const char *at = valid; *at; at = g_utf8_next_char(at))
			g_string_append_unichar(
				out, g_unichar_isgraph(g_utf8_get_char(at)) &&
						     !g_unichar_isspace(g_utf8_get_char(at)) ?
					     g_utf8_get_char(at) :
					     ' ');
	}
	g_string_append_c(out, '\n');
}

/* Opens the sections of a dotted name that the one before it was not in, and prints its key. */
static void print_key(struct printer *printer, const char *name)
{
	const char *part = name;
	int indent = 0;

	for (const char *dot; (dot = strchr(part, '.')); part = dot + 1, indent += 2)
		if (strncmp(name, printer->section, dot + 1 - name) != 0)
			g_string_append_printf(printer->out, "%*s%.*s:\n", indent, "",
					       (int)(dot - part), part);
	g_string_append_printf(printer->out, "%*s%s:", indent, "", part);
	printer->section = name;
}

static bool is_printed(const struct option_row *row)
{
	return row->home != HOME_BUILDER;
}

static bool has_qos_section(const struct policy *policy)
{
	for (const struct vl_settings *vls = policy->vls; vls < policy->vls + QOS_KINDS; vls++)
		if (vls->max_vls || vls->high_limit != UNSET || vls->sl2vl || vls->vlarb_high ||
		    vls->vlarb_low)
			return true;
	return policy->qos_rules->len;
}

static bool section_has_values(const struct printer *printer, const struct option_row *gate)
{
	size_t length = strrchr(gate->name, '.') + 1 - gate->name;

	for_each_option (row) {
		if (!is_printed(row) || strncmp(row->name, gate->name, length) != 0)
			continue;

		g_autofree char *value = option_text(row, printer->config, printer->policy),
				*usual = option_default(row);

		if (!g_str_equal(value, usual))
			return true;
	}
	return false;
}

/* Whether leaving it out of a converted file would change anything. */
static bool matters(const struct printer *printer, const struct option_row *row, const char *value)
{
	const struct origin *origin = &printer->config->provenance->origins[row - option_rows];
	g_autofree char *usual = option_default(row);

	if (g_str_equal(row->name, "qos.enabled") && has_qos_section(printer->policy))
		return true;
	if (row->gates_section && section_has_values(printer, row))
		return true;
	if (g_str_equal(row->name, "max_lanes") && origin->source != FROM_DEFAULT)
		return true;
	return origin->source != FROM_ENVIRONMENT && !g_str_equal(value, usual);
}

static void print_option(struct printer *printer, const struct option_row *row)
{
	const struct config *config = printer->config;
	const char *origin = config->provenance->origins[row - option_rows].place;
	g_autofree char *value = option_text(row, config, printer->policy);
	g_autofree char *own = option_text(row, config, config->policy);

	if (!*value || (!printer->everything && !matters(printer, row, value)))
		return;
	if (row->secret && printer->everything) {
		g_string_append_printf(printer->out, "# %s is not shown", row->name);
	} else {
		print_key(printer, row->name);
		g_string_append_printf(printer->out, " %s", value);
	}
	print_origin(printer, g_str_equal(value, own) ? origin : INHERITED);
}

typedef void section_fn(GString *out, const struct policy *policy);

static GString *section_text(section_fn *print, const struct policy *policy)
{
	GString *text = g_string_new(NULL);

	print(text, policy);
	return text;
}

static void print_section(struct printer *printer, const char *name, section_fn *print,
			  const char *origin)
{
	g_autoptr(GString) text = section_text(print, printer->policy);
	g_autoptr(GString) own = NULL;

	if (!text->len)
		return;
	if (printer->policy != printer->config->policy)
		own = section_text(print, printer->config->policy);
	print_key(printer, name);
	print_origin(printer, !own || g_string_equal(text, own) ? origin : INHERITED);
	g_string_append_len(printer->out, text->str, (gssize)text->len);
}

static char *print_config(const struct config *config, const struct policy *policy, bool everything)
{
	struct printer printer = { g_string_new(NULL), config, policy, everything, "" };

	for_each_option (row)
		if (is_printed(row))
			print_option(&printer, row);
	print_section(&printer, "qos.rules", print_rules, config->provenance->qos_rules_from);
	print_section(&printer, "partitions", print_partitions,
		      config->provenance->partitions_from);
	return g_string_free(printer.out, false);
}

char *config_show(const struct config *config, const struct policy *in_force)
{
	return print_config(config, in_force, true);
}

char *config_to_yaml(const struct config *config)
{
	return print_config(config, config->policy, false);
}

static void add_change(GPtrArray *changes, const char *name, const char *was, const char *now,
		       bool hide)
{
	if (g_str_equal(was, now))
		return;
	if (hide || strchr(was, '\n') || strchr(now, '\n') ||
	    strlen(was) + strlen(now) > 2UL * CHANGE_LENGTH_MAX)
		g_ptr_array_add(changes, g_strconcat(name, ": changes", NULL));
	else
		g_ptr_array_add(changes, g_strdup_printf("%s: %s -> %s", name, *was ? was : "none",
							 *now ? now : "none"));
}

static bool same_members(const GArray *a, const GArray *b)
{
	for (guint i = 0; i < a->len && a->len == b->len; i++) {
		const struct partition_member *left = &g_array_index(a, struct partition_member, i);
		const struct partition_member *right =
			&g_array_index(b, struct partition_member, i);

		if (left->guid != right->guid || left->selector != right->selector ||
		    left->membership != right->membership || left->last_guid != right->last_guid)
			return false;
	}
	return a->len == b->len;
}

/* Either may be NULL. */
static void add_partition_changes(GPtrArray *changes, const struct partition *old,
				  const struct partition *new)
{
	g_autofree char *name = g_strdup_printf("partition 0x%04x", (old ?: new)->pkey);
	g_autoptr(GString) was = g_string_new(NULL), now = g_string_new(NULL);

	if (old)
		print_partition_settings(was, old, ", ");
	if (new)
		print_partition_settings(now, new, ", ");
	add_change(changes, name, was->str, now->str, false);
	if (old && new && !same_members(old->members, new->members))
		g_ptr_array_add(changes, g_strconcat(name, ": the member list changes", NULL));
}

static void add_policy_changes(GPtrArray *changes, const struct policy *old,
			       const struct policy *new)
{
	g_autoptr(GString) was = section_text(print_rules, old),
			   now = section_text(print_rules, new);
	GBytes *old_dump = old->routing.table_dump, *new_dump = new->routing.table_dump;

	add_change(changes, "qos.rules", was->str, now->str, true);
	if (old_dump && new_dump && !g_bytes_equal(old_dump, new_dump))
		g_ptr_array_add(changes, g_strdup("lfts_file: the tables change"));
	for (guint i = 0; i < old->partitions->len; i++) {
		const struct partition *partition = old->partitions->pdata[i];

		add_partition_changes(changes, partition, policy_partition(new, partition->pkey));
	}
	for (guint i = 0; i < new->partitions->len; i++) {
		const struct partition *partition = new->partitions->pdata[i];

		if (!policy_partition(old, partition->pkey))
			add_partition_changes(changes, NULL, partition);
	}
}

GPtrArray *config_changes(const struct config *running, const struct policy *in_force,
			  const struct config *next)
{
	GPtrArray *changes = g_ptr_array_new_with_free_func(g_free);

	for_each_option (row) {
		if (!is_printed(row))
			continue;

		g_autofree char *was = option_text(row, running, in_force);
		g_autofree char *now = option_text(row, next, next->policy);

		add_change(changes, row->name, was, now, row->secret);
	}
	add_policy_changes(changes, in_force, next->policy);
	return changes;
}
