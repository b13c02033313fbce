/* What the readers of the sections of ibsmd.yaml share. */
#pragma once

#include "config/builder.h"
#include "config/yaml_tree.h"

struct yaml_file {
	struct builder *builder;
	const char *name;
	unsigned line;	    /* of the item last looked at, which an error is about */
	GHashTable *groups; /* by name in lower case: the list of ports, a struct yaml_item */
};

/* Each is called with the section's value; groups come first, then partitions. */
bool read_yaml_groups(struct yaml_file *file, const struct yaml_item *section, GError **error);
bool read_yaml_partitions(struct yaml_file *file, const struct yaml_item *section, GError **error);
bool read_yaml_rules(struct yaml_file *file, const struct yaml_item *section, GError **error);

bool yaml_expect(struct yaml_file *file, const struct yaml_item *item, enum yaml_kind kind,
		 GError **error);

/* A list may be written as its only item. */
static inline guint yaml_list_length(const struct yaml_item *list)
{
	return list->kind == YAML_SEQUENCE ? list->count : !yaml_is_null(list);
}

static inline const struct yaml_item *yaml_list_item(const struct yaml_item *list, guint index)
{
	return list->kind == YAML_SEQUENCE ? list->children[index] : list;
}
