/*
 * An SL is level * stride + lane (plan/sl_layout.h). The policy's tables map levels to groups of
 * `stride` VLs, and the lane picks the VL within a group. So the policy cannot put two lanes on one
 * VL, which qos_verify() has the verifier confirm.
 */
#include "plan/qos.h"

#include <string.h>

#include "model/cache.h"
#include "routing/verify.h"

enum { DEFAULT_WEIGHT = 4, ONE_PACKET_WEIGHT = 64 };

struct vl_plan {
	struct vl_settings settings;
	bool qos;
	unsigned vls, stride, groups;
};

static enum qos_port_kind kind_of(const struct port *port)
{
	if (port->node->sw)
		return port->number ? QOS_SWITCH_PORT : QOS_PORT0;
	return port->node->type == NODE_ROUTER ? QOS_ROUTER : QOS_ADAPTER;
}

static struct vl_plan plan_vls(const struct policy *policy, enum qos_port_kind kind, unsigned vls,
			       unsigned stride)
{
	struct vl_settings settings = policy_vl_settings(policy, kind);
	unsigned groups = MAX(MIN(vls, settings.max_vls ?: DATA_VLS_MAX) / stride, 1);

	return (struct vl_plan){ settings, policy->qos, vls, stride, groups };
}

static struct sl2vl make_sl2vl(const struct vl_plan *plan)
{
	GBytes *given = plan->settings.sl2vl;
	struct sl2vl table;

	for (unsigned sl = 0; sl < SL_COUNT; sl++) {
		unsigned level = sl / plan->stride, vl = level == VL_DROP ? 7 : level;

		if (given)
			vl = ((const uint8_t *)g_bytes_get_data(given, NULL))[level];
		if (vl != VL_DROP)
			vl = (vl % plan->groups * plan->stride + sl % plan->stride) % plan->vls;
		table.vls[sl] = vl;
	}
	return table;
}

bool qos_verify(const struct policy *policy, const struct routes *routes, unsigned sl_stride,
		GError **error)
{
	const struct graph *graph = routes->graph;

	if (routes->lanes == 1) /* such routes are safe on any VLs */
		return true;

	g_autofree struct sl2vl *tables = g_new(struct sl2vl, graph->port_count);

	for (uint32_t port = 0; port < graph->port_count; port++) {
		struct vl_plan plan = plan_vls(policy, QOS_SWITCH_PORT,
					       MAX(graph->ports[port].vls, 1), sl_stride);

		tables[port] = make_sl2vl(&plan);
	}
	return verify_sl2vl(routes->verified, tables, sl_stride, error);
}

/* Fills pairs of VL and weight as the policy has them, or by default; returns how many. */
static size_t stated_arbitration(const struct vl_plan *plan, bool high, uint8_t *pairs)
{
	GBytes *given = high ? plan->settings.vlarb_high : plan->settings.vlarb_low;

	if (given) {
		memcpy(pairs, g_bytes_get_data(given, NULL), g_bytes_get_size(given));
		return g_bytes_get_size(given) / 2;
	}
	for (size_t vl = 0; vl < DATA_VLS_MAX; vl++) {
		pairs[2 * vl] = vl;
		if (plan->qos)
			pairs[2 * vl + 1] = high == (vl == 0) ? DEFAULT_WEIGHT : 0;
		else
			pairs[2 * vl + 1] = !high && vl < plan->groups ? ONE_PACKET_WEIGHT : 0;
	}
	return DATA_VLS_MAX;
}

/* With several lanes, a group's entries become one for each of its VLs: tables are short. */
static void make_arbitration(const struct vl_plan *plan, bool high, uint8_t *table)
{
	uint8_t stated[2 * VL_ARBITRATION_MAX];
	unsigned weights[DATA_VLS_MAX] = { 0 };
	size_t count = stated_arbitration(plan, high, stated);

	for (size_t i = 0; i < count; i++) {
		unsigned group = stated[2 * i] % plan->groups;

		weights[group] += stated[2 * i + 1];
		if (plan->stride == 1) {
			*table++ = group;
			*table++ = stated[2 * i + 1];
		}
	}
	for (unsigned vl = 0; plan->stride > 1 && vl < MIN(plan->groups * plan->stride, plan->vls);
	     vl++) {
		if (weights[vl / plan->stride]) {
			*table++ = vl;
			*table++ = MIN(weights[vl / plan->stride], UINT8_MAX);
		}
	}
}

/* False if the port is left alone. Tables that we wrote go back to the defaults with QoS off. */
static bool plan_port(const struct desired *desired, const struct port *port, uint16_t attribute,
		      struct vl_plan *plan)
{
	const struct policy *policy = desired->sm->policy;

	if ((!policy->qos && desired->sl_stride <= 1 && !cache_has_tried(port, attribute)) ||
	    !port->known || !port_has_link(port))
		return false;
	*plan = plan_vls(policy, kind_of(port), vl_count(link_vls(port, policy->max_vls)),
			 desired->sl_stride);
	return true;
}

void plan_sl2vl(struct desired *desired, struct port *port)
{
	const struct node *node = port->node;
	uint8_t data[SMP_DATA_SIZE] = { 0 };
	struct vl_plan plan;

	if (!plan_port(desired, port, ATTR_SL2VL, &plan))
		return;

	struct sl2vl table = make_sl2vl(&plan);
	bool at_once = node->sw && wire_get(node->sw->info, SI_OPTIMIZED_SL2VL) & 1;

	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		wire_set(data, WIRE_BITS(0, 4 * sl, 4), table.vls[sl]);
	desired->want(desired, port, at_once ? SL2VL_ALL_INPUTS : 0, data);
	/* Routing's lanes alone need only the turns that a packet can take. */
	for (unsigned input = 1; node->sw && !at_once && input <= node->port_count; input++)
		if (plan.qos || (input != port->number && node->ports[input].peer))
			desired->want(desired, port, input, data);
}

void plan_vl_arbitration(struct desired *desired, struct port *port)
{
	struct vl_plan plan;

	if (!plan_port(desired, port, ATTR_VL_ARBITRATION, &plan) || plan.vls <= 1)
		return;
	for (unsigned block = ARBITRATION_LOW; block <= ARBITRATION_HIGH; block += 2) {
		uint8_t table[2 * VL_ARBITRATION_MAX] = { 0 };

		make_arbitration(&plan, block == ARBITRATION_HIGH, table);
		desired->want(desired, port, block, table);
		desired->want(desired, port, block + 1, table + SMP_DATA_SIZE);
	}
}

void qos_port_settings(const struct sm *sm, const struct port *port, uint8_t *port_info)
{
	unsigned limit = policy_vl_settings(sm->policy, kind_of(port)).high_limit;

	if (sm->policy->qos)
		wire_set(port_info, PI_VL_HIGH_LIMIT, limit == UNSET ? 0 : limit);
}
