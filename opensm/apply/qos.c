/*
 * An SL is level * stride + lane (plan/sl_layout.h). The policy's tables map levels to groups of
 * `stride` VLs, and the lane picks the VL within a group. So the policy cannot put two lanes on one
 * VL, which qos_verify() has the verifier confirm.
 */
#include "apply/qos.h"

#include <string.h>
#include <xxhash.h>

#include "apply/goal.h"
#include "apply/port_info.h"
#include "routing/verify.h"

static const struct event_type table_refused = { "qos_table_refused", SEVERITY_WARNING,
						 RATE_LIMITED };

enum {
	SL2VL_SIZE = SL_COUNT / 2,
	SL2VL_INPUT_SHIFT = 8,
	SL2VL_ALL_INPUTS = 1 << 17,
	WILDCARD_TIMEOUT_MS = 500,

	ARBITRATION_BLOCK_SHIFT = 16,
	ARBITRATION_BLOCK_SIZE = 32,
	ARBITRATION_LOW = 1, /* the first of each table's two blocks */
	ARBITRATION_HIGH = 3,
	DEFAULT_WEIGHT = 4,
	ONE_PACKET_WEIGHT = 64,
};

/* What an output port is known to hold. */
struct port_qos {
	uint8_t sl2vl[SL2VL_SIZE];
	uint64_t inputs[4];	 /* a bit for each input port that has `sl2vl` */
	uint64_t arbitration[4]; /* a digest of each block; 0: unknown */
};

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

static unsigned stride_of(const struct pass *pass)
{
	const struct goal *goal = pass->arg;

	return goal->sl_stride;
}

static struct vl_plan plan_vls(const struct policy *policy, enum qos_port_kind kind, unsigned vls,
			       unsigned stride)
{
	struct vl_settings settings = policy_vl_settings(policy, kind);
	unsigned groups = MAX(MIN(vls, settings.max_vls ?: DATA_VLS_MAX) / stride, 1);

	return (struct vl_plan){ settings, policy->qos, vls, stride, groups };
}

static struct vl_plan plan_port(const struct pass *pass, const struct port *port)
{
	const struct policy *policy = pass->sm->policy;

	return plan_vls(policy, kind_of(port), vl_count(link_vls(port, policy->max_vls)),
			stride_of(pass));
}

static struct sl2vl plan_sl2vl(const struct vl_plan *plan)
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

static void make_sl2vl(const struct vl_plan *plan, uint8_t *data)
{
	struct sl2vl table = plan_sl2vl(plan);

	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		wire_set(data, WIRE_BITS(0, 4 * sl, 4), table.vls[sl]);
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

		tables[port] = plan_sl2vl(&plan);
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

static uint64_t digest(const uint8_t *data)
{
	return XXH3_64bits(data, SMP_DATA_SIZE) | 1;
}

/* A table that is refused is not sent again, unless the lanes depend on it. */
static bool settled(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	const struct goal *goal = pass->arg;
	bool vital =
		goal->routes->lanes > 1 && port_is_trunk(port) && request->attribute == ATTR_SL2VL;
	/* The answer to a wildcard need not show any one table. */
	bool ignored = reply->outcome == MAD_OK && request->attribute == ATTR_SL2VL &&
		       !(request->modifier & SL2VL_ALL_INPUTS) &&
		       memcmp(reply->data, request->data, SL2VL_SIZE) != 0;
	bool refused = ignored || reply->outcome == MAD_REFUSED;

	if (refused)
		emit(pass->sm->events, &table_refused, port,
		     "%s refuses its %s table (status 0x%04x)%s", port_label(port).text,
		     request->attribute == ATTR_SL2VL ? "SL2VL" : "VL arbitration", reply->status,
		     vital ? "; set max_lanes to 1 to route without it" : "");
	if (refused ? !vital : reply->outcome == MAD_OK)
		return port->qos != NULL;
	if (refused) { /* the cable stays down, and is soon left out */
		port->refusals += port->refusals < UINT8_MAX;
		port_doubt(pass, port);
	}
	pass->incomplete = true;
	return false;
}

static void mark_input(struct port_qos *qos, uint32_t modifier)
{
	uint8_t input = modifier >> SL2VL_INPUT_SHIFT;

	if (modifier & SL2VL_ALL_INPUTS)
		memset(qos->inputs, 0xff, sizeof(qos->inputs));
	qos->inputs[input / 64] |= 1ULL << input % 64;
}

static void sl2vl_written(struct pass *pass, struct port *port, const struct smp_request *request,
			  const struct smp_reply *reply)
{
	if (settled(pass, port, request, reply))
		mark_input(port->qos, request->modifier);
}

static void set_sl2vl(struct pass *pass, struct port *port, uint32_t modifier)
{
	struct smp_request request = {
		.method = METHOD_SET,
		.attribute = ATTR_SL2VL,
		.modifier = modifier,
		.timeout_ms = modifier & SL2VL_ALL_INPUTS ?
				      MAX(WILDCARD_TIMEOUT_MS, pass->sm->config->mad.timeout_ms) :
				      0,
	};

	memcpy(request.data, port->qos->sl2vl, SL2VL_SIZE);
	pass_send(pass, port, &request, sl2vl_written);
}

static void sl2vl_read(struct pass *pass, struct port *port, const struct smp_request *request,
		       const struct smp_reply *reply)
{
	if (!port->qos || (reply->outcome != MAD_OK && reply->outcome != MAD_REFUSED))
		pass->incomplete = true;
	else if (reply->outcome == MAD_OK && !memcmp(reply->data, port->qos->sl2vl, SL2VL_SIZE))
		mark_input(port->qos, request->modifier);
	else
		set_sl2vl(pass, port, request->modifier);
}

/* Routing's lanes alone need only the turns that a packet can take. */
static bool input_matters(const struct vl_plan *plan, const struct port *port, unsigned input)
{
	return plan->qos || !input || (input != port->number && port->node->ports[input].peer);
}

static void write_sl2vl(struct pass *pass, struct port *port, const struct vl_plan *plan,
			bool adopted)
{
	const struct switch_state *sw = port->node->sw;
	struct port_qos *qos = port->qos;
	uint8_t table[SL2VL_SIZE] = { 0 };

	if (!port_can(port, CAP_SL_MAPPING) && (port->end || wire_get(port->info, PI_VL_CAP) <= 1))
		return;
	make_sl2vl(plan, table);
	if (memcmp(table, qos->sl2vl, SL2VL_SIZE) != 0) {
		memcpy(qos->sl2vl, table, SL2VL_SIZE);
		memset(qos->inputs, 0, sizeof(qos->inputs));
	}
	for (unsigned input = 0; input <= (sw ? port->node->port_count : 0); input++) {
		uint32_t modifier = sw ? input << SL2VL_INPUT_SHIFT | port->number : 0;

		if (qos->inputs[input / 64] >> input % 64 & 1 || !input_matters(plan, port, input))
			continue;
		if (sw && wire_get(sw->info, SI_OPTIMIZED_SL2VL) & 1) {
			set_sl2vl(pass, port, SL2VL_ALL_INPUTS | port->number);
			return;
		}
		if (adopted)
			pass_get(pass, port, ATTR_SL2VL, modifier, sl2vl_read);
		else
			set_sl2vl(pass, port, modifier);
	}
}

static uint64_t *known_block(const struct port *port, uint32_t modifier)
{
	return &port->qos->arbitration[(modifier >> ARBITRATION_BLOCK_SHIFT) - ARBITRATION_LOW];
}

/* Returns how many of the block's bytes the port has room for. */
static size_t make_block(const struct pass *pass, const struct port *port, uint32_t modifier,
			 uint8_t *data)
{
	unsigned block = modifier >> ARBITRATION_BLOCK_SHIFT;
	bool high = block >= ARBITRATION_HIGH;
	size_t first = (size_t)(block - ARBITRATION_LOW) % 2 * ARBITRATION_BLOCK_SIZE;
	size_t capacity = wire_get(port->info, high ? PI_VL_ARB_HIGH_CAP : PI_VL_ARB_LOW_CAP);
	size_t size = capacity > first ? 2 * MIN(capacity - first, ARBITRATION_BLOCK_SIZE) : 0;
	uint8_t table[2 * VL_ARBITRATION_MAX] = { 0 };
	struct vl_plan plan = plan_port(pass, port);

	make_arbitration(&plan, high, table);
	memset(data, 0, SMP_DATA_SIZE);
	memcpy(data, table + 2 * first, size);
	return size;
}

static void block_written(struct pass *pass, struct port *port, const struct smp_request *request,
			  const struct smp_reply *reply)
{
	if (settled(pass, port, request, reply))
		*known_block(port, request->modifier) = digest(request->data);
}

static void block_read(struct pass *pass, struct port *port, const struct smp_request *request,
		       const struct smp_reply *reply)
{
	uint8_t data[SMP_DATA_SIZE];
	size_t size = make_block(pass, port, request->modifier, data);

	if (!port->qos || (reply->outcome != MAD_OK && reply->outcome != MAD_REFUSED))
		pass->incomplete = true;
	else if (reply->outcome == MAD_OK && !memcmp(reply->data, data, size))
		*known_block(port, request->modifier) = digest(data);
	else
		pass_set(pass, port, ATTR_VL_ARBITRATION, request->modifier, data, block_written);
}

static void write_arbitration(struct pass *pass, struct port *port, bool adopted)
{
	for (unsigned block = ARBITRATION_LOW; block <= ARBITRATION_HIGH + 1; block++) {
		uint32_t modifier =
			block << ARBITRATION_BLOCK_SHIFT | (port->end ? 0 : port->number);
		uint8_t data[SMP_DATA_SIZE];

		if (!make_block(pass, port, modifier, data) ||
		    *known_block(port, modifier) == digest(data))
			continue;
		*known_block(port, modifier) = 0;
		if (adopted)
			pass_get(pass, port, ATTR_VL_ARBITRATION, modifier, block_read);
		else
			pass_set(pass, port, ATTR_VL_ARBITRATION, modifier, data, block_written);
	}
}

static bool has_vls(const struct port *port)
{
	if (!port->known || !port_reachable(port))
		return false;
	if (port->node->sw && !port->number)
		return wire_get(port->node->sw->info, SI_ENHANCED_PORT0);
	return port->peer;
}

void qos_write(struct pass *pass, struct node *node)
{
	bool wanted = pass->sm->policy->qos || stride_of(pass) > 1;

	for_each_port (port, node) {
		/* Tables that we wrote go back to the defaults when QoS is turned off. */
		if ((!wanted && !port->qos) || !has_vls(port))
			continue;

		/* A port that was running before we came probably has them already: look first. */
		bool adopted = !port->qos && port_carries_traffic(port);
		struct vl_plan plan = plan_port(pass, port);

		if (!port->qos)
			port->qos = g_new0(struct port_qos, 1);
		write_sl2vl(pass, port, &plan, adopted);
		if (plan.vls > 1)
			write_arbitration(pass, port, adopted);
	}
}

void qos_port_settings(const struct sm *sm, const struct port *port, uint8_t *port_info)
{
	unsigned limit = policy_vl_settings(sm->policy, kind_of(port)).high_limit;

	if (sm->policy->qos)
		wire_set(port_info, PI_VL_HIGH_LIMIT, limit == UNSET ? 0 : limit);
}
