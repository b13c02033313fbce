/*
 * A policy as bytes, for the store and for standbys: a little-endian GVariant. What is decoded
 * came from a disk or another host, so every value is checked.
 */
#include "config/codec.h"

#include <string.h>

#include "config/builder.h"
#include "ib/rate.h"

#define NUMBERS_TYPE "a{su}"
#define ROUTING_TYPE "(masmatmatmatmay)"
#define GROUP_TYPE "(ayuuyyyy)"
#define PARTITION_TYPE "(sqybatayaya" GROUP_TYPE ")"
#define VLS_TYPE "(uumaymaymay)"
#define SELECTION_TYPE "(uatatas)"
#define RULE_TYPE "(am" SELECTION_TYPE "amatuuuu)"
#define POLICY_TYPE \
	"(yt" NUMBERS_TYPE ROUTING_TYPE "a" PARTITION_TYPE "a" VLS_TYPE "a" RULE_TYPE ")"

enum { FORMAT_VERSION = 1 };

/*
 * Options that are numbers travel by name, so that versions which know different ones can work
 * together. One that is missing has its default. These are always written, in this order, because
 * 0.2.0 compares bytes. Any other is written under its own name, unless it has its default.
 */
static const struct {
	const char *option, *stored_as;
} always_written[] = {
	{ "lmc" },
	{ "lmc_on_switches" },
	{ "reassign_lids" },
	{ "sm_sl" },
	{ "max_vls" },
	{ "subnet_timeout" },
	{ "packet_lifetime" },
	{ "hoq_lifetime", "hoq_life" },
	{ "leaf_hoq_lifetime", "leaf_hoq_life" },
	{ "vl_stall_count" },
	{ "leaf_vl_stall_count" },
	{ "phy_errors_threshold" },
	{ "overrun_errors_threshold" },
	{ "link_width" },
	{ "link_speed" },
	{ "link_speed_ext" },
	{ "max_lanes", "routing.max_lanes" },
	{ "partition_enforcement", "enforcement" },
	{ "allow_both_pkeys" },
	{ "qos.enabled", "qos" },
};

/* NULL unless the option is always written. */
static const char *fixed_name(const struct option_row *row)
{
	for (size_t i = 0; i < G_N_ELEMENTS(always_written); i++)
		if (g_str_equal(always_written[i].option, row->name))
			return always_written[i].stored_as ?: row->name;
	return NULL;
}

static bool is_policy_number(const struct option_row *row)
{
	return row->home == HOME_POLICY && row->type->size <= sizeof(unsigned);
}

/* The VL settings have a structure of their own in the encoding. */
static bool travels_by_name(const struct option_row *row)
{
	return is_policy_number(row) &&
	       row->offset - offsetof(struct policy, vls) >= sizeof((struct policy){ 0 }.vls);
}

static unsigned number_in(const struct option_row *row, const void *field)
{
	return row->type == &type_bool ? *(const bool *)field : *(const unsigned *)field;
}

static unsigned default_number(const struct option_row *row)
{
	unsigned field = 0;

	row->type->parse(row, row->fallback ?: "", &field, NULL);
	return number_in(row, &field);
}

/*
 * Version 0.2.0 records ROUTES_MAX_LANES by default. Where that value was asked for, and no engine
 * says so, this further number does.
 */
#define LANES_ASKED "routing.lanes_asked"

static bool looks_like_old_default(const struct routing_options *routing)
{
	return routing->max_lanes == ROUTES_MAX_LANES &&
	       routing_default_lanes(routing->engines) == 1;
}

bool lanes_encode_as_in_0_2_0(const struct config *config)
{
	const struct routing_options *routing = &config->policy->routing;

	if (config->provenance->origins[option_named("max_lanes") - option_rows].source)
		return !looks_like_old_default(routing);
	return routing->max_lanes == ROUTES_MAX_LANES;
}

static GVariant *pack_bytes(const void *data, size_t size)
{
	return g_variant_new_fixed_array(G_VARIANT_TYPE_BYTE, data, size, 1);
}

static GVariant *pack_table(GBytes *bytes)
{
	return bytes ? g_variant_new_from_bytes(G_VARIANT_TYPE_BYTESTRING, bytes, true) : NULL;
}

/* An array of GUIDs or of ranges. */
static GVariant *pack_words(GArray *array)
{
	if (!array)
		return NULL;
	return g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, array->data,
					 array->len * (g_array_get_element_size(array) / 8UL), 8);
}

/* A list goes among the numbers as a name, `OPTION=TEXT`, which 0.2.0 passes over. */
static void pack_text(GVariantBuilder *all, const struct option_row *row,
		      const struct policy *policy)
{
	g_autofree char *text = option_text(row, NULL, policy), *usual = option_default(row);
	g_autofree char *name = g_strconcat(row->name, "=", text, NULL);

	if (!g_str_equal(text, usual))
		g_variant_builder_add(all, "{su}", g_strdelimit(name, "[]\"\n", ' '), 0);
}

static GVariant *pack_numbers(const struct policy *policy)
{
	GVariantBuilder all = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE(NUMBERS_TYPE));

	for (size_t i = 0; i < G_N_ELEMENTS(always_written); i++) {
		const struct option_row *row = option_named(always_written[i].option);

		g_variant_builder_add(&all, "{su}", fixed_name(row),
				      number_in(row, option_field(row, NULL, policy)));
	}
	for_each_option (row) {
		if (row->type->travels_as_text)
			pack_text(&all, row, policy);
		if (!travels_by_name(row) || fixed_name(row))
			continue;

		unsigned value = number_in(row, option_field(row, NULL, policy));

		if (value != default_number(row))
			g_variant_builder_add(&all, "{su}", row->name, value);
	}
	if (looks_like_old_default(&policy->routing))
		g_variant_builder_add(&all, "{su}", LANES_ASKED, 1);
	return g_variant_builder_end(&all);
}

static GVariant *pack_routing(const struct routing_options *routing)
{
	const char *const *engines = (const char *const *)routing->engines;

	return g_variant_new("(m@asm@atm@atm@atm@ay)",
			     engines ? g_variant_new_strv(engines, -1) : NULL,
			     pack_words(routing->root_guids), pack_words(routing->compute_guids),
			     pack_words(routing->io_guids), pack_table(routing->table_dump));
}

/* A range of GUIDs takes two entries, the second for its last GUID. */
static GVariant *pack_partition(const struct partition *partition)
{
	GVariantBuilder groups = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" GROUP_TYPE));
	gsize count = 0, most = 2UL * partition->members->len;
	g_autofree uint64_t *guids = g_new(uint64_t, most);
	g_autofree uint8_t *selectors = g_malloc(most), *memberships = g_malloc(most);

	for (guint i = 0; i < partition->members->len; i++) {
		const struct partition_member *member =
			&g_array_index(partition->members, struct partition_member, i);

		for (int end = 0; end <= (member->selector == SELECT_RANGE); end++) {
			guids[count] = end ? member->last_guid : member->guid;
			selectors[count] = member->selector;
			memberships[count++] = member->membership;
		}
	}
	for (guint i = 0; i < partition->groups->len; i++) {
		const struct policy_group *group =
			&g_array_index(partition->groups, struct policy_group, i);

		g_variant_builder_add(&groups, "(@ayuuyyyy)", pack_bytes(group->mgid, GID_SIZE),
				      group->qkey, group->flow_label, group->mtu, group->rate,
				      group->sl, group->traffic_class);
	}
	return g_variant_new("(sqyb@at@ay@aya" GROUP_TYPE ")", partition->name, partition->pkey,
			     partition->sl, partition->goes_first,
			     g_variant_new_fixed_array(G_VARIANT_TYPE_UINT64, guids, count, 8),
			     pack_bytes(selectors, count), pack_bytes(memberships, count), &groups);
}

static GVariant *pack_selection(const struct port_selection *set)
{
	if (!set)
		return NULL;
	return g_variant_new(
		"(u@at@at@as)", set->selectors, pack_words(set->guids), pack_words(set->pkeys),
		g_variant_new_strv((const char *const *)set->names->pdata, set->names->len));
}

static GVariant *pack_rule(const struct qos_rule *rule)
{
	GVariantBuilder sets = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("am" SELECTION_TYPE));
	GVariantBuilder lists = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("amat"));

	for (unsigned side = 0; side < SIDE_COUNT; side++)
		g_variant_builder_add(&sets, "m@" SELECTION_TYPE,
				      pack_selection(rule->ports[side]));
	for (unsigned list = 0; list < LIST_COUNT; list++)
		g_variant_builder_add(&lists, "m@at", pack_words(rule->lists[list]));
	return g_variant_new(RULE_TYPE, &sets, &lists, rule->sl, rule->lifetime, rule->mtu,
			     rule->rate);
}

/* To or from the order in which it travels. */
static GVariant *little_endian(GVariant *value)
{
	return G_BYTE_ORDER == G_LITTLE_ENDIAN ? g_variant_ref(value) : g_variant_byteswap(value);
}

static GBytes *serialise(GVariant *floating)
{
	g_autoptr(GVariant) value = g_variant_ref_sink(floating);
	g_autoptr(GVariant) ordered = little_endian(value);

	return g_variant_get_data_as_bytes(ordered);
}

/* NULL if the bytes are not of that type. */
static GVariant *deserialise(const char *type, GBytes *bytes)
{
	g_autoptr(GVariant) received =
		g_variant_ref_sink(g_variant_new_from_bytes(G_VARIANT_TYPE(type), bytes, false));

	return g_variant_is_normal_form(received) ? little_endian(received) : NULL;
}

GBytes *partition_encode(const struct partition *partition)
{
	return serialise(pack_partition(partition));
}

GBytes *policy_encode(const struct policy *policy)
{
	GVariantBuilder partitions = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" PARTITION_TYPE));
	GVariantBuilder kinds = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" VLS_TYPE));
	GVariantBuilder rules = G_VARIANT_BUILDER_INIT(G_VARIANT_TYPE("a" RULE_TYPE));

	for (guint i = 0; i < policy->partitions->len; i++)
		g_variant_builder_add_value(&partitions,
					    pack_partition(policy->partitions->pdata[i]));
	for (const struct vl_settings *vls = policy->vls; vls < policy->vls + QOS_KINDS; vls++)
		g_variant_builder_add(&kinds, "(uum@aym@aym@ay)", vls->max_vls, vls->high_limit,
				      pack_table(vls->sl2vl), pack_table(vls->vlarb_high),
				      pack_table(vls->vlarb_low));
	for (guint i = 0; i < policy->qos_rules->len; i++)
		g_variant_builder_add_value(&rules, pack_rule(policy->qos_rules->pdata[i]));
	return serialise(g_variant_new(
		"(yt@*@*a*a*a*)", FORMAT_VERSION, (guint64)policy->subnet_prefix,
		pack_numbers(policy), pack_routing(&policy->routing), &partitions, &kinds, &rules));
}

/* The dumps are compared in place, since they may have a gigabyte each. */
bool policy_equal(const struct policy *a, const struct policy *b)
{
	struct policy left = *a, right = *b;
	GBytes *left_dump = g_steal_pointer(&left.routing.table_dump);
	GBytes *right_dump = g_steal_pointer(&right.routing.table_dump);

	if (left_dump != right_dump &&
	    !(left_dump && right_dump && g_bytes_equal(left_dump, right_dump)))
		return false;

	g_autoptr(GBytes) left_bytes = policy_encode(&left), right_bytes = policy_encode(&right);

	return g_bytes_equal(left_bytes, right_bytes);
}

/* The unpack_ functions that return data consume their argument, which may be NULL. */
static GBytes *unpack_table(GVariant *consumed)
{
	g_autoptr(GVariant) value = consumed;

	return value ? g_bytes_new(g_variant_get_data(value), g_variant_get_size(value)) : NULL;
}

static GArray *unpack_words(GVariant *consumed, guint element_size)
{
	g_autoptr(GVariant) value = consumed;

	if (!value)
		return NULL;
	return g_array_append_vals(g_array_new(false, false, element_size),
				   g_variant_get_data(value),
				   g_variant_get_size(value) / element_size);
}

static bool unpack_text(struct policy *policy, const struct option_row *row, GVariant *all)
{
	g_autofree char *start = g_strconcat(row->name, "=", NULL);
	const char *name, *text = row->fallback ?: "";
	GVariantIter names;

	g_variant_iter_init(&names, all);
	while (g_variant_iter_next(&names, "{&su}", &name, NULL))
		if (g_str_has_prefix(name, start))
			text = name + strlen(start);
	return row->type->parse(row, text, option_field(row, NULL, policy), NULL);
}

/* Also checks the numbers of the VL settings, which must have been unpacked. */
static bool unpack_numbers(struct policy *policy, GVariant *all)
{
	for_each_option (row) {
		if (row->type->travels_as_text && !unpack_text(policy, row, all))
			return false;
		if (!is_policy_number(row))
			continue;

		void *field = option_field(row, NULL, policy);
		guint32 usual = default_number(row), value = usual;

		if (travels_by_name(row))
			g_variant_lookup(all, fixed_name(row) ?: row->name, "u", &value);
		else
			value = number_in(row, field);
		if (value != usual && !option_in_range(row, value))
			return false;
		if (row->type == &type_bool)
			*(bool *)field = value;
		else
			*(unsigned *)field = value;
	}
	return true;
}

static void unpack_routing(struct routing_options *routing, GVariant *value)
{
	g_autoptr(GVariant) engines = NULL;
	GVariant *roots, *compute, *io, *dump;

	g_variant_get(value, "(m@asm@atm@atm@atm@ay)", &engines, &roots, &compute, &io, &dump);
	routing->engines = engines ? g_variant_dup_strv(engines, NULL) : NULL;
	routing->root_guids = unpack_words(roots, sizeof(uint64_t));
	routing->compute_guids = unpack_words(compute, sizeof(uint64_t));
	routing->io_guids = unpack_words(io, sizeof(uint64_t));
	routing->table_dump = unpack_table(dump);
}

static bool unpack_group(struct partition *partition, GVariant *value)
{
	struct policy_group group = { .pkey = partition->pkey | PKEY_FULL };
	g_autoptr(GVariant) mgid = NULL;

	g_variant_get(value, "(@ayuuyyyy)", &mgid, &group.qkey, &group.flow_label, &group.mtu,
		      &group.rate, &group.sl, &group.traffic_class);
	if (g_variant_get_size(mgid) != GID_SIZE)
		return false;
	memcpy(group.mgid, g_variant_get_data(mgid), GID_SIZE);
	group.scope = group.mgid[1] & 0xf;
	g_array_append_val(partition->groups, group);
	return group.mgid[0] == 0xff && group.mtu >= MTU_256 && group.mtu <= MTU_4096 &&
	       rate_code_mbps(group.rate) && group.sl < SL_COUNT;
}

static bool unpack_members(struct partition *partition, GVariant *guids, GVariant *selectors,
			   GVariant *memberships)
{
	const uint64_t *guid = g_variant_get_data(guids);
	const uint8_t *selector = g_variant_get_data(selectors);
	const uint8_t *membership = g_variant_get_data(memberships);
	size_t count = g_variant_n_children(guids);

	if (g_variant_get_size(selectors) != count || g_variant_get_size(memberships) != count)
		return false;
	for (size_t i = 0; i < count; i++) {
		bool has_guid = selector[i] == SELECT_GUID || selector[i] == SELECT_RANGE;

		if (selector[i] >= SELECTOR_COUNT || has_guid == !guid[i] ||
		    membership[i] == MEMBER_NONE || membership[i] > MEMBER_BOTH)
			return false;
		if (selector[i] != SELECT_RANGE) {
			partition_add_member(partition, selector[i], guid[i], membership[i]);
			continue;
		}
		if (++i == count || guid[i] <= guid[i - 1])
			return false;
		partition_add_range(partition, (struct range){ guid[i - 1], guid[i] },
				    membership[i - 1]);
	}
	return true;
}

static bool unpack_partition(struct policy *policy, GVariant *value, guint place)
{
	g_autoptr(GVariant) guids = NULL, selectors = NULL, memberships = NULL, groups = NULL;
	const char *name;
	gboolean goes_first;
	guint16 pkey;
	guint8 sl;

	g_variant_get(value, "(&sqyb@at@ay@ay@*)", &name, &pkey, &sl, &goes_first, &guids,
		      &selectors, &memberships, &groups);

	struct partition *partition = policy_add_partition(policy, name, pkey);

	partition->sl = sl;
	partition->goes_first = goes_first;
	for (size_t i = 0; i < g_variant_n_children(groups); i++) {
		g_autoptr(GVariant) group = g_variant_get_child_value(groups, i);

		if (!unpack_group(partition, group))
			return false;
	}
	return pkey && pkey <= PKEY_BASE && sl < SL_COUNT &&
	       unpack_members(partition, guids, selectors, memberships);
}

/* Every `stride` bytes of such a table start with a VL. */
static bool table_is_sound(GBytes *table, size_t stride, size_t least, size_t most)
{
	size_t size = 0;
	const uint8_t *bytes = table ? g_bytes_get_data(table, &size) : NULL;

	for (size_t i = 0; i < size; i += stride)
		if (bytes[i] > VL_DROP)
			return false;
	return !table || (size % stride == 0 && size / stride >= least && size / stride <= most);
}

static bool unpack_vls(struct policy *policy, GVariant *value, guint place)
{
	GVariant *sl2vl, *high, *low;

	if (place >= QOS_KINDS)
		return false;

	struct vl_settings *vls = &policy->vls[place];

	g_variant_get(value, "(uum@aym@aym@ay)", &vls->max_vls, &vls->high_limit, &sl2vl, &high,
		      &low);
	vls->sl2vl = unpack_table(sl2vl);
	vls->vlarb_high = unpack_table(high);
	vls->vlarb_low = unpack_table(low);
	return table_is_sound(vls->sl2vl, 1, SL_COUNT, SL_COUNT) &&
	       table_is_sound(vls->vlarb_high, 2, 1, VL_ARBITRATION_MAX) &&
	       table_is_sound(vls->vlarb_low, 2, 1, VL_ARBITRATION_MAX);
}

static struct port_selection *unpack_selection(GVariant *consumed)
{
	g_autoptr(GVariant) value = consumed;
	g_autoptr(GVariantIter) names = NULL;
	GVariant *guids, *pkeys;

	if (!value)
		return NULL;

	struct port_selection *set = g_new0(struct port_selection, 1);

	g_variant_get(value, "(u@at@atas)", &set->selectors, &guids, &pkeys, &names);
	set->guids = unpack_words(guids, sizeof(struct range));
	set->pkeys = unpack_words(pkeys, sizeof(struct range));
	set->names = g_ptr_array_new_with_free_func(g_free);
	for (char *name; g_variant_iter_next(names, "s", &name);)
		g_ptr_array_add(set->names, name);
	return set;
}

static bool unpack_rule(struct policy *policy, GVariant *value, guint place)
{
	struct qos_rule *rule = policy_add_rule(policy);
	g_autoptr(GVariantIter) sets = NULL, lists = NULL;
	GVariant *item;

	g_variant_get(value, RULE_TYPE, &sets, &lists, &rule->sl, &rule->lifetime, &rule->mtu,
		      &rule->rate);
	for (unsigned i = 0; i < SIDE_COUNT && g_variant_iter_next(sets, "m@*", &item); i++)
		rule->ports[i] = unpack_selection(item);
	for (unsigned i = 0; i < LIST_COUNT && g_variant_iter_next(lists, "m@at", &item); i++)
		rule->lists[i] = unpack_words(item, sizeof(struct range));
	return (rule->sl < SL_COUNT || rule->sl == UNSET) &&
	       (rule->lifetime <= TIME_CODE_MAX || rule->lifetime == UNSET) &&
	       rule->mtu <= MTU_4096 && (!rule->rate || rate_code_mbps(rule->rate));
}

static bool unpack_each(struct policy *policy, GVariant *array,
			bool (*unpack)(struct policy *, GVariant *, guint place))
{
	for (guint i = 0; i < g_variant_n_children(array); i++) {
		g_autoptr(GVariant) item = g_variant_get_child_value(array, i);

		if (!unpack(policy, item, i))
			return false;
	}
	return true;
}

static bool pkeys_are_distinct(const struct policy *policy)
{
	for (guint i = 0; i < policy->partitions->len; i++) {
		const struct partition *partition = policy->partitions->pdata[i];

		if (policy_partition(policy, partition->pkey) != partition)
			return false;
	}
	return true;
}

static bool unpack_policy(struct policy *policy, GVariant *whole, bool own_lanes)
{
	g_autoptr(GVariant) all = NULL, routing = NULL, partitions = NULL, vls = NULL, rules = NULL;
	guint64 prefix;
	guint8 version;

	g_variant_get(whole, "(yt@*@*@*@*@*)", &version, &prefix, &all, &routing, &partitions, &vls,
		      &rules);
	policy->subnet_prefix = prefix;
	unpack_routing(&policy->routing, routing);
	if (version != FORMAT_VERSION || !unpack_each(policy, vls, unpack_vls) ||
	    !unpack_numbers(policy, all) || !unpack_each(policy, partitions, unpack_partition) ||
	    !unpack_each(policy, rules, unpack_rule))
		return false;
	if (looks_like_old_default(&policy->routing) && !own_lanes &&
	    !g_variant_lookup(all, LANES_ASKED, "u", NULL))
		policy->routing.max_lanes = 1;
	return true;
}

struct policy *policy_decode_begin(GBytes *bytes, const struct policy *own)
{
	g_autoptr(GVariant) whole = deserialise(POLICY_TYPE, bytes);
	struct policy *policy = policy_new();

	if (whole && unpack_policy(policy, whole, own && own->routing.max_lanes > 1))
		return policy;
	policy_unref(policy);
	return NULL;
}

void policy_decode_partition(struct policy *policy, GBytes *bytes)
{
	g_autoptr(GVariant) value = deserialise(PARTITION_TYPE, bytes);

	if (value && !unpack_partition(policy, value, 0))
		g_ptr_array_remove_index(policy->partitions, policy->partitions->len - 1);
}

const struct policy *policy_decode_end(struct policy *policy)
{
	if (!policy)
		return NULL;
	policy_finalise(policy);
	if (pkeys_are_distinct(policy))
		return policy;
	policy_unref(policy);
	return NULL;
}

const struct policy *policy_decode(GBytes *bytes)
{
	return policy_decode_end(policy_decode_begin(bytes, NULL));
}
