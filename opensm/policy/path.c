/*
 * QoS: the rules that give a path its SL and limits, and the VL settings of each kind of port.
 *
 * When routing needs several lanes, an SL carries both (plan/sl_layout.h). Its level is the SL that
 * the policy names. apply/qos.c gives each lane VLs that no other lane uses.
 */
#include "policy/internal.h"

#include <stdlib.h>
#include <string.h>

#include "ib/guid.h"
#include "ib/rate.h"
#include "policy/tenant_table.h"

struct qos_rule *qos_rule_new(void)
{
	struct qos_rule *rule = g_new0(struct qos_rule, 1);

	rule->sl = rule->lifetime = UNSET;
	return rule;
}

struct qos_rule *policy_add_rule(struct policy *policy)
{
	struct qos_rule *rule = qos_rule_new();

	g_ptr_array_add(policy->qos_rules, rule);
	return rule;
}

void qos_rule_free(void *data)
{
	struct qos_rule *rule = data;

	for (unsigned side = 0; side < SIDE_COUNT; side++)
		g_clear_pointer(&rule->ports[side], port_selection_free);
	for (unsigned list = 0; list < LIST_COUNT; list++)
		g_clear_pointer(&rule->lists[list], g_array_unref);
	g_free(rule);
}

struct port_selection *port_selection_new(void)
{
	struct port_selection *set = g_new0(struct port_selection, 1);

	set->guids = g_array_new(false, false, sizeof(struct range));
	set->pkeys = g_array_new(false, false, sizeof(struct range));
	set->names = g_ptr_array_new_with_free_func(g_free);
	return set;
}

void port_selection_free(void *data)
{
	struct port_selection *set = data;

	g_array_unref(set->guids);
	g_array_unref(set->pkeys);
	g_ptr_array_unref(set->names);
	g_free(set);
}

void ranges_add(GArray **ranges, uint64_t first, uint64_t last)
{
	struct range range = { first, last };

	if (!*ranges)
		*ranges = g_array_new(false, false, sizeof(range));
	g_array_append_val(*ranges, range);
}

static int range_order(const void *a, const void *b)
{
	return guid_order(((const struct range *)a)->first, ((const struct range *)b)->first);
}

/* Sorts, and joins those that overlap. */
static void tidy_ranges(GArray *ranges)
{
	if (!ranges || !ranges->len)
		return;
	g_array_sort(ranges, range_order);

	struct range *all = (struct range *)ranges->data, *last = all;

	for (guint i = 1; i < ranges->len; i++) {
		if (all[i].first <= last->last)
			last->last = MAX(last->last, all[i].last);
		else
			*++last = all[i];
	}
	g_array_set_size(ranges, last - all + 1);
}

static int name_order(const void *a, const void *b)
{
	return strcmp(*(char *const *)a, *(char *const *)b);
}

void qos_rules_finalise(struct policy *policy)
{
	for (guint i = 0; i < policy->qos_rules->len; i++) {
		struct qos_rule *rule = policy->qos_rules->pdata[i];

		for (unsigned list = 0; list < LIST_COUNT; list++)
			tidy_ranges(rule->lists[list]);
		for (unsigned side = 0; side < SIDE_COUNT; side++) {
			if (!rule->ports[side])
				continue;
			tidy_ranges(rule->ports[side]->guids);
			tidy_ranges(rule->ports[side]->pkeys);
			g_ptr_array_sort(rule->ports[side]->names, name_order);
		}
	}
}

static int place_in_range(const void *value, const void *element)
{
	const struct range *range = element;

	return (*(const uint64_t *)value > range->last) - (*(const uint64_t *)value < range->first);
}

static bool in_ranges(const GArray *ranges, uint64_t value)
{
	return ranges->len &&
	       bsearch(&value, ranges->data, ranges->len, sizeof(struct range), place_in_range);
}

static bool is_named(const GPtrArray *names, const struct policy_port *port)
{
	if (!names->len || !port->name)
		return false;

	g_autofree char *name = g_strdup_printf("%s/P%u", port->name, port->number);

	return bsearch(&name, names->pdata, names->len, sizeof(name), name_order);
}

static bool holds_one_of(const struct policy *policy, const GArray *pkeys,
			 const struct policy_port *port)
{
	if (!pkeys->len)
		return false;

	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));

	policy_pkeys(policy, port, keys);
	for (guint i = 0; i < keys->len; i++)
		if (in_ranges(pkeys, g_array_index(keys, uint16_t, i) & PKEY_BASE))
			return true;
	return false;
}

static bool in_set(const struct policy *policy, const struct port_selection *set,
		   const struct policy_port *port)
{
	if (!set)
		return true;
	for_each_keyword (selector)
		if (set->selectors & 1U << selector && selector_fits(selector, port))
			return true;
	return in_ranges(set->guids, port->guid) || is_named(set->names, port) ||
	       holds_one_of(policy, set->pkeys, port);
}

static bool listed(const struct qos_rule *rule, enum rule_list list, bool known, uint64_t value)
{
	return !rule->lists[list] || (known && in_ranges(rule->lists[list], value));
}

static bool matches(const struct policy *policy, const struct qos_rule *rule,
		    const struct path_query *query)
{
	return listed(rule, LIST_SERVICE_IDS, query->has_service_id, query->service_id) &&
	       listed(rule, LIST_QOS_CLASSES, query->has_qos_class, query->qos_class) &&
	       listed(rule, LIST_PKEYS, true, query->pkey & PKEY_BASE) &&
	       in_set(policy, rule->ports[SIDE_SOURCE], &query->source) &&
	       in_set(policy, rule->ports[SIDE_DESTINATION], &query->destination) &&
	       (in_set(policy, rule->ports[SIDE_EITHER], &query->source) ||
		in_set(policy, rule->ports[SIDE_EITHER], &query->destination));
}

static const struct qos_rule *find_rule(const struct policy *policy, const struct path_query *query)
{
	static const struct qos_rule no_rule = { .sl = UNSET, .lifetime = UNSET };

	for (guint i = 0; policy->qos && i < policy->qos_rules->len; i++)
		if (matches(policy, policy->qos_rules->pdata[i], query))
			return policy->qos_rules->pdata[i];
	return &no_rule;
}

/* SLs from 8 on move up by one, since a policy for torus-2QoS has its two classes on 0 and 8. */
uint8_t policy_lane_sl(unsigned sl, unsigned lane, unsigned lanes)
{
	return lanes > 1 ? (sl + sl / 8) % (SL_COUNT / lanes) * lanes + lane : sl;
}

static bool drops(const struct policy *policy, enum qos_port_kind kind, unsigned sl)
{
	GBytes *table = policy_vl_settings(policy, kind).sl2vl;

	return table && ((const uint8_t *)g_bytes_get_data(table, NULL))[sl] == VL_DROP;
}

bool policy_drops_sl(const struct policy *policy, unsigned sl)
{
	return policy->qos &&
	       (drops(policy, QOS_ADAPTER, sl) || drops(policy, QOS_SWITCH_PORT, sl));
}

bool policy_path(const struct policy *policy, const struct path_query *query, struct path_qos *qos)
{
	const struct qos_rule *rule = find_rule(policy, query);
	unsigned lanes = MAX(query->lanes, 1), level = 0;

	if (rule->sl != UNSET) {
		level = rule->sl;
	} else if (query->has_sl) {
		level = query->sl / lanes;
	} else if (policy->qos) {
		const struct partition *partition = policy_partition(policy, query->pkey);
		const struct tenant *tenant = tenant_find(query->source.tenants, query->pkey);

		level = partition ? partition->sl : tenant ? tenant->settings.sl : 0;
	}
	*qos = (struct path_qos){
		.sl = policy_lane_sl(level, query->lane, lanes),
		.mtu_limit = rule->mtu,
		.rate_limit = rule->rate,
		.lifetime = rule->lifetime != UNSET ? rule->lifetime : policy->subnet_timeout,
	};
	if (policy_drops_sl(policy, qos->sl / lanes))
		return false;
	return (!query->has_sl || query->sl == qos->sl) &&
	       listed(rule, LIST_ALLOWED_PKEYS, true, query->pkey & PKEY_BASE);
}

struct vl_settings policy_vl_settings(const struct policy *policy, enum qos_port_kind kind)
{
	const struct vl_settings *own = &policy->vls[kind], *any = &policy->vls[QOS_ANY];

	if (!policy->qos)
		return (struct vl_settings){ .high_limit = UNSET };
	return (struct vl_settings){
		.max_vls = own->max_vls ?: any->max_vls,
		.high_limit = own->high_limit != UNSET ? own->high_limit : any->high_limit,
		.sl2vl = own->sl2vl ?: any->sl2vl,
		.vlarb_high = own->vlarb_high ?: any->vlarb_high,
		.vlarb_low = own->vlarb_low ?: any->vlarb_low,
	};
}
