/* Prints partitions and QoS rules as YAML. */
#include "config/print_policy.h"

#include <arpa/inet.h>
#include <inttypes.h>
#include <string.h>

#include "config/policy_syntax.h"
#include "config/units.h"
#include "ib/rate.h"

/* The Q_Key is always printed for a listed group, whose default depends on the others. */
static void print_group_settings(GString *out, const struct policy_group *group, bool listed,
				 const char *separator)
{
	g_string_append_printf(out, "%smtu: %u%srate: ", separator, mtu_bytes(group->mtu),
			       separator);
	format_rate(out, group->rate);
	if (listed && group->sl)
		g_string_append_printf(out, "%ssl: %u", separator, group->sl);
	if (!listed && group->scope != SCOPE_LINK_LOCAL)
		g_string_append_printf(out, "%sscope: %u", separator, group->scope);
	if (listed || group->qkey != IPOIB_QKEY)
		g_string_append_printf(out, "%sqkey: 0x%x", separator, group->qkey);
	if (group->traffic_class)
		g_string_append_printf(out, "%straffic_class: %u", separator, group->traffic_class);
	if (group->flow_label)
		g_string_append_printf(out, "%sflow_label: %u", separator, group->flow_label);
}

/* Whether `ipoib: true` gives the partition's first group. */
static bool starts_with_broadcast(const struct partition *partition)
{
	const struct policy_group *first = (const struct policy_group *)partition->groups->data;

	return partition->groups->len && first->scope && first->sl == partition->sl &&
	       !memcmp(first->mgid, broadcast_group(partition->pkey, first->scope).mgid, GID_SIZE);
}

void print_partition_settings(GString *out, const struct partition *partition,
			      const char *separator)
{
	const struct policy_group *groups = (const struct policy_group *)partition->groups->data;
	guint first_listed = starts_with_broadcast(partition);

	g_string_append(out, "name: ");
	format_text(out, partition->name);
	g_string_append_printf(out, "%spkey: 0x%04x", separator, partition->pkey);
	if (partition->goes_first)
		g_string_append_printf(out, "%sindex0: true", separator);
	if (partition->sl)
		g_string_append_printf(out, "%ssl: %u", separator, partition->sl);
	if (first_listed) {
		g_string_append_printf(out, "%sipoib: true", separator);
		print_group_settings(out, groups, false, separator);
	}
	for (guint i = first_listed; i < partition->groups->len; i++) {
		char mgid[INET6_ADDRSTRLEN];

		if (i == first_listed)
			g_string_append_printf(out, "%smulticast: [", separator);
		else
			g_string_append(out, *separator == '\n' ? ",\n                " : ", ");
		g_string_append_printf(out, "{mgid: \"%s\"",
				       inet_ntop(AF_INET6, groups[i].mgid, mgid, sizeof(mgid)));
		print_group_settings(out, &groups[i], true, ", ");
		g_string_append(out, i + 1 == partition->groups->len ? "}]" : "}");
	}
}

void print_partition(GString *out, const struct partition *partition)
{
	const struct partition_member *members =
		(const struct partition_member *)partition->members->data;

	g_string_append(out, "  - ");
	print_partition_settings(out, partition, "\n    ");
	g_string_append(out, partition->members->len ? "\n    members:\n" : "\n");
	for (guint i = 0; i < partition->members->len; i++) {
		format_member(g_string_append(out, "      "), &members[i]);
		g_string_append_printf(out, ": %s\n", membership_name(members[i].membership));
	}
}

void print_partitions(GString *out, const struct policy *policy)
{
	for (guint i = 0; i < policy->partitions->len; i++)
		print_partition(out, policy->partitions->pdata[i]);
}

static void print_conf_group(GString *out, const struct policy_group *group)
{
	g_string_append_printf(out, ", mtu=%u, rate=%u, scope=%u, Q_Key=0x%x", group->mtu,
			       group->rate, group->scope, group->qkey);
	if (group->traffic_class)
		g_string_append_printf(out, ", TClass=%u", group->traffic_class);
	if (group->flow_label)
		g_string_append_printf(out, ", FlowLabel=%u", group->flow_label);
}

void print_partition_conf(GString *out, const struct partition *partition)
{
	const struct policy_group *groups = (const struct policy_group *)partition->groups->data;
	guint first_listed = starts_with_broadcast(partition);
	g_autofree char *name = g_strdelimit(g_strdup(partition->name), "=,:;# ", '_');

	g_string_append_printf(out, "%s=0x%04x%s", name, partition->pkey,
			       partition->goes_first ? ", indx0" : "");
	if (partition->sl)
		g_string_append_printf(out, ", sl=%u", partition->sl);
	if (first_listed)
		print_conf_group(g_string_append(out, ", ipoib"), groups);
	g_string_append(out, " :");
	for (guint i = first_listed; i < partition->groups->len; i++) {
		char mgid[INET6_ADDRSTRLEN];

		g_string_append_printf(out, "\n    mgid=%s, sl=%u",
				       inet_ntop(AF_INET6, groups[i].mgid, mgid, sizeof(mgid)),
				       groups[i].sl);
		print_conf_group(out, &groups[i]);
	}
	for (guint i = 0; i < partition->members->len; i++) {
		const struct partition_member *member =
			&g_array_index(partition->members, struct partition_member, i);

		g_string_append(out, i ? ",\n    " : "\n    ");
		if (member->guid)
			format_member(out, member);
		else
			g_string_append(out, opensm_keyword(member->selector));
		g_string_append_printf(out, "=%s", membership_name(member->membership));
	}
	g_string_append(out, partition->members->len ? " ;\n" : "\n    NONE ;\n");
}

/* Starts an item of a flow list or mapping. */
static GString *next(GString *out)
{
	return strchr("[{", out->str[out->len - 1]) ? out : g_string_append(out, ", ");
}

static void print_ranges(GString *out, const GArray *ranges, const char *prefix)
{
	for (guint i = 0; i < ranges->len; i++) {
		const struct range *range = &g_array_index(ranges, struct range, i);

		g_string_append_printf(next(out), "%s0x%" PRIx64, prefix, range->first);
		if (range->last != range->first)
			g_string_append_printf(out, "-0x%" PRIx64, range->last);
	}
}

static void print_selection(GString *out, const struct port_selection *set)
{
	for_each_keyword (selector)
		if (set->selectors & 1U << selector)
			g_string_append(next(out), selector_name(selector));
	print_ranges(out, set->guids, "");
	print_ranges(out, set->pkeys, "pkey=");
	for (guint i = 0; i < set->names->len; i++) {
		g_autofree char *item = g_strconcat("port=", set->names->pdata[i], NULL);

		format_text(next(out), item);
	}
}

static void print_rule(GString *out, const struct qos_rule *rule)
{
	static const char *const sides[] = { RULE_PORTS_NAMES }, *const lists[] = {
		RULE_LIST_NAMES
	};

	for (unsigned side = 0; side < SIDE_COUNT; side++) {
		if (!rule->ports[side])
			continue;
		g_string_append_printf(next(out), "%s: [", sides[side]);
		print_selection(out, rule->ports[side]);
		g_string_append_c(out, ']');
	}
	for (unsigned list = 0; list < LIST_COUNT; list++) {
		if (!rule->lists[list])
			continue;
		g_string_append_printf(next(out), "%s: [", lists[list]);
		print_ranges(out, rule->lists[list], "");
		g_string_append_c(out, ']');
	}
	if (rule->sl != UNSET)
		g_string_append_printf(next(out), "sl: %u", rule->sl);
	if (rule->mtu)
		g_string_append_printf(next(out), "mtu: %u", mtu_bytes(rule->mtu));
	if (rule->rate)
		format_rate(g_string_append(next(out), "rate: "), rule->rate);
	if (rule->lifetime != UNSET)
		format_time_code(g_string_append(next(out), "lifetime: "), rule->lifetime);
}

void print_rules(GString *out, const struct policy *policy)
{
	for (guint i = 0; i < policy->qos_rules->len; i++) {
		print_rule(g_string_append(out, "    - {"), policy->qos_rules->pdata[i]);
		g_string_append(out, "}\n");
	}
}
