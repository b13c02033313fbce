/* The sections of ibsmd.yaml that name ports: groups, partitions and QoS rules. */
#include <string.h>

#include "config/policy_syntax.h"
#include "config/yaml_file.h"

#define GROUP_SETTING_NAMES "mtu", "rate", "sl", "scope", "qkey", "traffic_class", "flow_label"

/* Puts each value of a mapping at the place of its key in `names`. */
static bool sort_fields(struct yaml_file *file, const struct yaml_item *mapping,
			const char *const *names, const struct yaml_item **fields, GError **error)
{
	if (!yaml_expect(file, mapping, YAML_MAPPING, error))
		return false;
	for (guint i = 0; i < mapping->count; i += 2) {
		file->line = mapping->children[i]->line;

		int found = find_word(mapping->children[i]->text, names, "key", error);

		if (found < 0)
			return false;
		fields[found] = mapping->children[i + 1];
	}
	file->line = mapping->line;
	return true;
}

static bool is_scalar(struct yaml_file *file, const struct yaml_item *item, GError **error)
{
	return yaml_expect(file, item, YAML_SCALAR, error);
}

/* What is no group's name may also be a slip for a keyword. */
static const struct yaml_item *find_group(const struct yaml_file *file, const char *name,
					  GError **error)
{
	struct guess keyword = { name };
	const struct yaml_item *group = find_named(file->groups, name, "group", error);

	if (group)
		return group;
	guess_keyword(&keyword);
	if (keyword.best) {
		g_clear_error(error);
		fail_unknown(error, "group", &keyword);
	}
	return NULL;
}

/* Anything but a GUID, a range of them, a keyword or a `kind=value`. */
static bool names_a_group(const char *text)
{
	return !g_ascii_isdigit(*text) && !strchr(text, '=') &&
	       keyword_selector(text) == SELECT_GUID;
}

/* Calls `take` for one port, or for each in the group that the text names. */
typedef bool port_fn(struct yaml_file *file, const char *text, void *arg, GError **error);

static bool expand(struct yaml_file *file, const struct yaml_item *item, port_fn *take, void *arg,
		   GError **error)
{
	if (!is_scalar(file, item, error))
		return false;
	if (!names_a_group(item->text))
		return take(file, item->text, arg, error);

	const struct yaml_item *group = find_group(file, item->text, error);

	for (guint i = 0; group && i < yaml_list_length(group); i++) {
		file->line = yaml_list_item(group, i)->line;
		if (!take(file, yaml_list_item(group, i)->text, arg, error))
			return false;
	}
	return group;
}

static bool take_port(struct yaml_file *file, const char *text, void *arg, GError **error)
{
	static const char *const kinds[] = { "pkey", "partition", "port", NULL };
	g_autofree char *copy = g_strdup(text);
	char *value = copy, *kind = next_item(&value, '=');
	struct port_selection *set = arg;

	if (keyword_selector(text) != SELECT_GUID) {
		set->selectors |= 1U << keyword_selector(text);
		return builder_count(file->builder, 1, error);
	}
	if (!value)
		return add_guid_range(file->builder, set, text, error);
	switch (find_word(kind, kinds, "way to name ports", error)) {
	case 0:
		return add_range(file->builder, &set->pkeys, LIST_PKEYS, value, error);
	case 1:
		return add_partition_members(file->builder, set, g_strstrip(value), error);
	case 2:
		return add_port_name(file->builder, set, value, error);
	default:
		return false;
	}
}

/* A group that nothing uses is checked too, but for partitions, which are not yet known. */
static bool check_group(struct yaml_file *file, const struct yaml_item *ports, GError **error)
{
	struct port_selection *scratch = port_selection_new();
	bool sound = true;

	for (guint i = 0; sound && i < yaml_list_length(ports); i++) {
		const struct yaml_item *port = yaml_list_item(ports, i);

		/* The text is read again at each use of the group. */
		sound = is_scalar(file, port, error) &&
			(strlen(port->text) <= 2UL * NAME_LENGTH_MAX ||
			 fail(error, "%s is too long", quote(port->text).text));
		if (sound && names_a_group(port->text))
			sound = fail(
				error,
				"%s is neither a GUID nor a keyword, and a group cannot hold groups",
				quote(port->text).text);
		else if (sound && g_ascii_strncasecmp(port->text, "partition", strlen("partition")))
			sound = take_port(file, port->text, scratch, error);
	}
	port_selection_free(scratch);
	return sound;
}

bool read_yaml_groups(struct yaml_file *file, const struct yaml_item *section, GError **error)
{
	if (!yaml_is_null(section) && !yaml_expect(file, section, YAML_MAPPING, error))
		return false;
	for (guint i = 0; i < section->count; i += 2) {
		const struct yaml_item *name = section->children[i],
				       *ports = section->children[i + 1];

		file->line = name->line;
		if (!names_a_group(name->text))
			return fail(
				error,
				"%s cannot name a group: it is a keyword, starts with a digit or has '='",
				quote(name->text).text);
		if (!check_name(name->text, error) || !check_group(file, ports, error))
			return false;
		g_hash_table_insert(file->groups, g_ascii_strdown(name->text, -1), (void *)ports);
	}
	return true;
}

struct joining {
	struct partition *partition;
	enum membership membership;
};

/* Names are no way into a partition: a host sets its own. */
static bool take_member(struct yaml_file *file, const char *text, void *arg, GError **error)
{
	const struct joining *joining = arg;

	if (strchr(text, '='))
		return fail(
			error,
			"%s cannot be a member of a partition; write GUIDs, ranges or keywords, as in 'all: full'",
			quote(text).text);
	return add_member(file->builder, joining->partition, text, joining->membership, error);
}

static bool read_membership(struct yaml_file *file, const struct yaml_item *item,
			    enum membership *membership, GError **error)
{
	return is_scalar(file, item, error) &&
	       parse_membership(item->text, false, membership, error);
}

/* Each item is `WHO`, or any number of `WHO: MEMBERSHIP`. */
static bool read_members(struct yaml_file *file, const struct yaml_item *members,
			 struct joining usual, GError **error)
{
	for (guint i = 0; i < yaml_list_length(members); i++) {
		const struct yaml_item *item = yaml_list_item(members, i);
		struct joining stated = usual;

		if (item->kind != YAML_MAPPING && !expand(file, item, take_member, &usual, error))
			return false;
		for (guint j = 0; j < item->count; j += 2)
			if (!read_membership(file, item->children[j + 1], &stated.membership,
					     error) ||
			    !expand(file, item->children[j], take_member, &stated, error))
				return false;
	}
	return true;
}

static bool read_group_settings(struct yaml_file *file, const struct yaml_item *const *fields,
				struct group_settings *settings, GError **error)
{
	static const char *const names[] = { GROUP_SETTING_NAMES };

	for (unsigned which = 0; which < GROUP_SETTINGS; which++)
		if (fields[which] && !(is_scalar(file, fields[which], error) &&
				       parse_group_setting(settings, which, fields[which]->text,
							   DIALECT_NATIVE, error)))
			return fail_in(error, names[which], 0);
	return true;
}

static bool read_multicast(struct yaml_file *file, const struct yaml_item *item,
			   struct partition *partition, GError **error)
{
	static const char *const names[] = { GROUP_SETTING_NAMES, "mgid", NULL };
	const struct yaml_item *fields[GROUP_SETTINGS + 1] = { 0 },
							**address = &fields[GROUP_SETTINGS];
	struct group_settings settings = { 0 };
	uint8_t mgid[GID_SIZE];

	if (item->kind == YAML_SCALAR)
		*address = item;
	else if (!sort_fields(file, item, names, fields, error))
		return false;
	if (!*address)
		return fail(error, "a multicast group needs an mgid");
	return read_group_settings(file, fields, &settings, error) &&
	       is_scalar(file, *address, error) && parse_mgid((*address)->text, mgid, error) &&
	       add_group(file->builder, partition, mgid, &settings, error);
}

enum {
	NAME = GROUP_SETTINGS,
	PKEY,
	IPOIB,
	INDEX0,
	MEMBERSHIP,
	MEMBERS,
	MULTICAST,
	PARTITION_FIELDS
};

static struct partition *start_partition(struct yaml_file *file,
					 const struct yaml_item *const *fields, GError **error)
{
	const char *name = fields[NAME] ? fields[NAME]->text : "";
	uint16_t pkey = PKEY_DEFAULT;

	if (!fields[PKEY] && !same_word(name, "Default")) {
		fail(error, "the partition needs a pkey");
		return NULL;
	}
	if ((fields[NAME] && !(is_scalar(file, fields[NAME], error) && check_name(name, error))) ||
	    (fields[PKEY] && !(is_scalar(file, fields[PKEY], error) &&
			       parse_pkey(fields[PKEY]->text, &pkey, error))))
		return NULL;
	if (builder_partition_keyed(file->builder, pkey)) {
		fail(error, "partition %s has the P_Key 0x%04x already",
		     quote(builder_partition_keyed(file->builder, pkey)->name).text, pkey);
		return NULL;
	}
	return builder_add_partition(file->builder, name, pkey);
}

static bool read_flag(struct yaml_file *file, const struct yaml_item *item, bool *flag,
		      GError **error)
{
	return !item || (is_scalar(file, item, error) && parse_bool(item->text, flag, error));
}

static bool read_partition(struct yaml_file *file, const struct yaml_item *item, GError **error)
{
	static const char *const names[] = {
		GROUP_SETTING_NAMES, "name",	"pkey",	     "ipoib", "index0",
		"membership",	     "members", "multicast", NULL
	};
	const struct yaml_item *fields[PARTITION_FIELDS] = { 0 };
	struct joining joining = { .membership = MEMBER_LIMITED };
	struct group_settings settings = { 0 };
	bool ipoib = false;

	if (!sort_fields(file, item, names, fields, error))
		return false;
	joining.partition = start_partition(file, fields, error);
	if (!joining.partition || !read_flag(file, fields[IPOIB], &ipoib, error) ||
	    !read_flag(file, fields[INDEX0], &joining.partition->goes_first, error) ||
	    !read_group_settings(file, fields, &settings, error))
		return false;
	if (!ipoib && settings.given & ~(1U << GROUP_SL))
		return fail(error,
			    "this is a setting of the IPoIB broadcast group; add 'ipoib: true'");
	joining.partition->sl = settings.values[GROUP_SL];
	if ((ipoib && !add_group(file->builder, joining.partition, NULL, &settings, error)) ||
	    (fields[MEMBERSHIP] &&
	     !read_membership(file, fields[MEMBERSHIP], &joining.membership, error)) ||
	    (fields[MEMBERS] && !read_members(file, fields[MEMBERS], joining, error)))
		return false;
	for (guint i = 0; fields[MULTICAST] && i < yaml_list_length(fields[MULTICAST]); i++)
		if (!read_multicast(file, yaml_list_item(fields[MULTICAST], i), joining.partition,
				    error))
			return false;
	return true;
}

bool read_yaml_partitions(struct yaml_file *file, const struct yaml_item *section, GError **error)
{
	file->line = section->line;
	if (!yaml_list_length(section))
		return fail(
			error,
			"partitions is empty; for an open fabric list {name: Default, ipoib: true, members: {all: full}}");
	if (!yaml_expect(file, section, YAML_SEQUENCE, error))
		return false;
	file->builder->config->provenance->partitions_from = g_strdup(file->name);
	for (guint i = 0; i < section->count; i++)
		if (!read_partition(file, section->children[i], error))
			return false;
	return true;
}

/* A rule's fields: its port sets, its lists, then these. */
enum {
	LISTS = SIDE_COUNT,
	TCP_PORT = LISTS + LIST_COUNT,
	ULP,
	SETTINGS,
	RULE_FIELDS = SETTINGS + RULE_SETTINGS
};

static bool read_ranges(struct yaml_file *file, const struct yaml_item *list, enum rule_list kind,
			GArray **ranges, GError **error)
{
	for (guint i = 0; list && i < MAX(yaml_list_length(list), 1); i++) {
		const struct yaml_item *item = list->count ? yaml_list_item(list, i) : list;

		if (!is_scalar(file, item, error) ||
		    !add_range(file->builder, ranges, kind, item->text, error))
			return false;
	}
	return true;
}

static bool read_criteria(struct yaml_file *file, const struct yaml_item *const *fields,
			  struct qos_rule *rule, GError **error)
{
	g_autoptr(GArray) tcp_ports = NULL;

	for (unsigned side = 0; side < SIDE_COUNT; side++) {
		if (fields[side])
			rule->ports[side] = port_selection_new();
		for (guint i = 0; fields[side] && i < yaml_list_length(fields[side]); i++)
			if (!expand(file, yaml_list_item(fields[side], i), take_port,
				    rule->ports[side], error))
				return false;
	}
	for (unsigned list = 0; list < LIST_COUNT; list++)
		if (!read_ranges(file, fields[LISTS + list], list, &rule->lists[list], error))
			return false;
	if (!read_ranges(file, fields[TCP_PORT], LIST_SERVICE_IDS, &tcp_ports, error))
		return false;
	if (fields[ULP])
		return is_scalar(file, fields[ULP], error) &&
		       match_ulp(rule, fields[ULP]->text, tcp_ports, error);
	/* Every protocol on rdma_cm shares one space of ports. */
	return !tcp_ports || match_ulp(rule, "iser", tcp_ports, error);
}

static bool read_rule(struct yaml_file *file, const struct yaml_item *item, GError **error)
{
	static const char *const names[] = {
		RULE_PORTS_NAMES, RULE_LIST_NAMES, "tcp_port", "ulp", "sl", "mtu",
		"rate",		  "lifetime",	   NULL
	};
	const struct yaml_item *fields[RULE_FIELDS] = { 0 };

	if (!sort_fields(file, item, names, fields, error))
		return false;

	struct qos_rule *rule = builder_add_rule(file->builder, error);

	for (unsigned field = SETTINGS; rule && field < RULE_FIELDS; field++)
		if (fields[field] &&
		    !(is_scalar(file, fields[field], error) &&
		      parse_rule_setting(rule, field - SETTINGS, fields[field]->text,
					 DIALECT_NATIVE, error)))
			return fail_in(error, names[field], 0);
	return rule && read_criteria(file, fields, rule, error);
}

bool read_yaml_rules(struct yaml_file *file, const struct yaml_item *section, GError **error)
{
	if (!yaml_is_null(section) && !yaml_expect(file, section, YAML_SEQUENCE, error))
		return false;
	if (section->count)
		file->builder->config->provenance->qos_rules_from = g_strdup(file->name);
	for (guint i = 0; i < section->count; i++)
		if (!read_rule(file, section->children[i], error))
			return false;
	return true;
}
