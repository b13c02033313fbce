/*
 * OpenSM's partitions.conf: `NAME=PKEY, FLAGS : MEMBERS ;`, over any number of lines.
 *
 * OpenSM skips what it does not understand. Here that is an error, since a skipped member, flag or
 * definition changes who can reach whom.
 */
#include "config/policy_syntax.h"

#include <string.h>

static const char *const flag_names[] = { "mtu",   "rate",	"sl",	     "scope",
					  "Q_Key", "TClass",	"FlowLabel", "ipoib",
					  "indx0", "defmember", NULL };
enum { FLAG_IPOIB = GROUP_SETTINGS, FLAG_INDEX0, FLAG_DEFAULT_MEMBERSHIP };

/* Groups wait for the end of the file, when every partition has its P_Key. */
struct pending_group {
	struct partition *partition;
	unsigned line;
	bool is_broadcast;
	uint8_t mgid[GID_SIZE];
	struct group_settings settings;
};

struct parser {
	struct builder *builder;
	struct lines lines;
	GArray *groups; /* of struct pending_group */

	/* The definition being read. */
	unsigned first_line, last_line; /* 0 between definitions */
	struct partition *partition;	/* NULL before its name */
	bool in_members, ipoib;
	enum membership membership;
	struct group_settings settings;
};

static bool start_partition(struct parser *parser, char *item, GError **error)
{
	struct builder *builder = parser->builder;
	const char *name = next_item(&item, '='), *key = item ? g_strstrip(item) : NULL;
	uint16_t pkey = 0;

	if (!key && g_ascii_isdigit(*name)) {
		key = name;
		name = "";
	}
	if ((key && !parse_pkey(key, &pkey, error)) || !check_name(name, error))
		return false;
	if (!key && same_word(name, "Default"))
		pkey = PKEY_DEFAULT;
	if (builder->policy->partitions->len > PKEY_BASE)
		return fail(error, "more partitions than there are P_Keys");
	parser->partition = pkey ? builder_partition_keyed(builder, pkey) :
				   builder_partition_named(builder, name);
	if (!parser->partition)
		parser->partition = builder_add_partition(builder, name, pkey);
	return true;
}

static int find_flag(const char *name, GError **error)
{
	return find_word(same_word(name, "qkey") ? "Q_Key" : name, flag_names, "flag", error);
}

static bool set_group_flag(struct group_settings *settings, int flag, char *value, GError **error)
{
	if (!value)
		return fail(error, "%s needs a value, after '='", flag_names[flag]);
	return parse_group_setting(settings, flag, g_strstrip(value), DIALECT_OPENSM, error) ||
	       fail_in(error, flag_names[flag], 0);
}

static bool read_flag(struct parser *parser, char *item, GError **error)
{
	int flag = find_flag(next_item(&item, '='), error);

	if (flag < 0)
		return false;
	if (flag < GROUP_SETTINGS)
		return set_group_flag(&parser->settings, flag, item, error);
	if (flag == FLAG_DEFAULT_MEMBERSHIP)
		return parse_membership(item ? g_strstrip(item) : "", true, &parser->membership,
					error);
	parser->ipoib |= flag == FLAG_IPOIB;
	parser->partition->goes_first |= flag == FLAG_INDEX0;
	return !item || fail(error, "%s takes no value", flag_names[flag]);
}

static bool defer_group(struct parser *parser, const struct pending_group *group, GError **error)
{
	g_array_append_vals(parser->groups, group, 1);
	return builder_count(parser->builder, sizeof(*group) / sizeof(struct partition_member),
			     error);
}

/* Reads up to the ':' or the end of the line, and leaves *rest after it. */
static bool read_header(struct parser *parser, char **rest, GError **error)
{
	char *header = *rest, *end = header + strcspn(header, ":;");

	if (*end == ';')
		return fail(error, "expected ':' between the partition and its members");
	parser->in_members = *end == ':';
	*rest = end + parser->in_members;
	*end = '\0';
	while (header) {
		char *item = next_item(&header, ',');

		if (!parser->partition ? !start_partition(parser, item, error) :
					 *item && !read_flag(parser, item, error)) {
			if (!parser->in_members)
				g_prefix_error(error, "no ':' after the partition yet, and ");
			return false;
		}
	}
	if (!parser->in_members)
		return true;
	if (parser->settings.given & 1U << GROUP_SL)
		parser->partition->sl = parser->settings.values[GROUP_SL];
	return !parser->ipoib ||
	       defer_group(parser,
			   &(struct pending_group){ parser->partition, parser->first_line, true,
						    .settings = parser->settings },
			   error);
}

static bool read_member(struct parser *parser, const char *name, char *value, GError **error)
{
	enum port_selector selector = keyword_selector(name);
	enum membership membership = parser->membership;
	struct guess guess = { name };

	if (same_word(name, "NONE"))
		return true;
	if (strpbrk(name, " \t") || (value && strchr(value, '=')))
		return fail(error, "expected ',' between members, at %s", quote(name).text);
	if (selector == SELECT_GUID && !g_ascii_isdigit(*name)) {
		guess_keyword(&guess);
		return fail_unknown(error, "member", &guess);
	}
	return (!value || parse_membership(g_strstrip(value), true, &membership, error)) &&
	       add_member(parser->builder, parser->partition, name, membership, error);
}

static bool starts_group(const char *item)
{
	item += strspn(item, " \t");
	return !g_ascii_strncasecmp(item, "mgid", 4) && item[4 + strspn(item + 4, " \t")] == '=';
}

/* Outside an MGID, a ':' among members belongs to the next definition. */
static bool has_header(const char *list)
{
	for (const char *item = list; *item; item += *item == ',') {
		size_t length = strcspn(item, ",");

		if (!starts_group(item) && memchr(item, ':', length))
			return true;
		item += length;
	}
	return false;
}

/* The part of a member list that is on one line. A group's flags follow it on its line. */
static bool read_members(struct parser *parser, char *list, GError **error)
{
	struct pending_group *group = NULL;

	while (list) {
		char *value = next_item(&list, ',');
		bool is_group = starts_group(value);
		const char *name = next_item(&value, '=');
		int flag = group ? find_flag(name, NULL) : -1;
		bool read = true;

		if (is_group) {
			read = defer_group(
				parser,
				&(struct pending_group){ parser->partition, parser->lines.number },
				error);
			group = &g_array_index(parser->groups, struct pending_group,
					       parser->groups->len - 1);
			read = read && parse_mgid(g_strstrip(value), group->mgid, error);
		} else if (flag >= 0 && flag < GROUP_SETTINGS) {
			read = set_group_flag(&group->settings, flag, value, error);
		} else if (*name || value) {
			read = read_member(parser, name, value, error);
		}
		if (!read)
			return false;
	}
	return true;
}

static bool lacks_semicolon(struct parser *parser, GError **error)
{
	parser->lines.number = parser->last_line;
	return fail(error, "expected ';' after the member list");
}

static bool read_line(struct parser *parser, char *rest, GError **error)
{
	while (rest && *(rest += strspn(rest, parser->first_line ? " \t" : " \t;"))) {
		if (!parser->first_line)
			parser->first_line = parser->lines.number;
		if (!parser->in_members) {
			parser->last_line = parser->lines.number;
			if (!read_header(parser, &rest, error))
				return false;
			continue;
		}

		char *list = next_item(&rest, ';');

		if (has_header(list))
			return lacks_semicolon(parser, error);
		parser->last_line = parser->lines.number;
		if (!read_members(parser, list, error))
			return false;
		if (rest)
			*parser = (struct parser){ parser->builder, parser->lines, parser->groups,
						   .membership = MEMBER_LIMITED };
	}
	return true;
}

/* The lowest keys that no definition names, so that one cannot land in another's partition. */
static bool assign_pkeys(struct builder *builder, const char *file, GError **error)
{
	uint16_t next = 1;

	for (guint i = 0; i < builder->policy->partitions->len; i++) {
		struct partition *partition = builder->policy->partitions->pdata[i];

		if (partition->pkey)
			continue;
		while (builder_partition_keyed(builder, next))
			next++;
		if (next >= PKEY_DEFAULT)
			return fail(error, "%s: more partitions than there are P_Keys", file);
		builder_key_partition(builder, partition, next);
		builder_warn(
			builder,
			"%s: partition %s has no P_Key and gets 0x%04x; write that in, or it may change with the file",
			file, quote(partition->name).text, next);
	}
	return true;
}

static bool add_groups(struct parser *parser, bool broadcast, const char *file, GError **error)
{
	for (guint i = 0; i < parser->groups->len; i++) {
		const struct pending_group *group =
			&g_array_index(parser->groups, struct pending_group, i);

		if (group->is_broadcast == broadcast &&
		    !add_group(parser->builder, group->partition, broadcast ? NULL : group->mgid,
			       &group->settings, error))
			return fail_in(error, file, group->line);
	}
	return true;
}

bool parse_partitions_conf(struct builder *builder, const char *file, char *text, GError **error)
{
	g_autoptr(GArray) groups = g_array_new(false, false, sizeof(struct pending_group));
	struct parser parser = { builder, { text }, groups, .membership = MEMBER_LIMITED };

	for (char *line; (line = next_line(&parser.lines));)
		if (!read_line(&parser, line, error))
			return fail_in(error, file, parser.lines.number);
	if (parser.first_line) {
		fail(error, parser.in_members ?
				    "expected ';' after the member list" :
				    "expected ':' between the partition and its members");
		return fail_in(error, file, parser.last_line);
	}
	if (!builder->policy->partitions->len)
		return fail(
			error,
			"%s: defines no partition; for an open fabric write 'Default=0x7fff, ipoib: ALL=full;'",
			file);
	builder->config->provenance->partitions_from = g_strdup(file);
	/* Broadcast groups go first, since the IP groups of any line follow their settings. */
	return assign_pkeys(builder, file, error) && add_groups(&parser, true, file, error) &&
	       add_groups(&parser, false, file, error);
}
