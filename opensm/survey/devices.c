/* The questions for every device, and the facts that one or two answers decide. */
#include <xxhash.h>

#include "survey/private.h"
#include "sweep/planes.h"
#include "sweep/vendor_reads.h"

enum { GI_OLD_ADAPTIVE_ROUTING = 1 << 1 };

void survey_device(struct pass *pass, struct node *node)
{
	struct survey *survey = pass->arg;
	struct port *port = node->ports + !node->sw;

	while (port < node->ports + node->port_count && !port_reachable(port))
		port++;
	if (!port_reachable(port))
		return;
	model_of(survey, node)->count++;
	survey_get(pass, port, ATTR_NODE_INFO, 0);
	survey_get(pass, port, ATTR_PORT_INFO, port_modifier(port));
	if (vendor_reads_apply(node))
		survey_get(pass, port, ATTR_GENERAL_INFO, GENERAL_INFO_CAPABILITIES);
	if (!node->sw && port_can2(port, CAP2_VIRTUALIZATION) && vendor_reads_apply(node))
		survey_get(pass, port, ATTR_VIRTUALIZATION_INFO, 0);
	if (!node->sw)
		return;
	survey_get(pass, port, ATTR_LFT, 0);
	if (port_can2(port, CAP2_PORT_STATES))
		survey_get(pass, port, ATTR_PORT_STATES, 0);
	if (node->plane_signs & PLANES_SHOWN)
		survey_judge(survey, node, FACT_PLANES,
			     (node->plane_signs & PLANES_SHOWN) == PLANES_SHOWN);
}

static bool shows_port_states(const struct node *node, const uint8_t *states)
{
	for (unsigned number = 1; number <= MIN(node->port_count, PORT_STATES_BLOCK_SIZE - 1);
	     number++)
		if (MAX(wire_get(states, PORT_STATES_ENTRY(number)), PORT_DOWN) !=
		    port_state(&node->ports[number]))
			return false;
	return true;
}

static void take_capabilities(struct pass *pass, struct port *port, uint32_t mask)
{
	struct survey *survey = pass->arg;
	struct node *node = port->node;
	bool adaptive = mask & GI_ADAPTIVE_ROUTING;

	g_hash_table_insert(survey->capabilities, g_memdup2(&node->guid, sizeof(node->guid)),
			    GUINT_TO_POINTER(mask));
	if (mask)
		survey_judge(survey, node, FACT_CAPABILITIES,
			     !adaptive || (node->sw && !(mask & GI_OLD_ADAPTIVE_ROUTING)));
	if (node->sw && adaptive)
		survey_get(pass, port, ATTR_AR_INFO, 0);
	if (!node->sw && mask & GI_VIRTUALIZATION && !port_can2(port, CAP2_VIRTUALIZATION))
		survey_get(pass, port, ATTR_VIRTUALIZATION_INFO, 0);
}

/* Index 0 is the physical port. The first other one that is up is asked too. */
static void take_vport_states(struct pass *pass, struct port *port, const uint8_t *states)
{
	bool holds = states && wire_get(states, VPORT_STATE(0)) == port_state(port);

	survey_judge(pass->arg, port->node, FACT_VPORT_STATES, holds);
	for (unsigned index = 1; holds && index < VPORT_STATES_PER_BLOCK; index++)
		if (wire_get(states, VPORT_STATE(index)) > PORT_DOWN) {
			survey_get(pass, port, ATTR_VPORT_INFO, index << VPORT_INDEX_SHIFT);
			return;
		}
}

static void take_vport(struct pass *pass, struct port *port, uint32_t modifier, const uint8_t *data)
{
	if (!data) {
		survey_judge(pass->arg, port->node, modifier ? FACT_VPORT_INDEX : FACT_VPORT_LAYOUT,
			     false);
		return;
	}

	bool own = wire_get(data, VPI_GUID) == port->end->own.guid;

	if (modifier) {
		survey_judge(pass->arg, port->node, FACT_VPORT_INDEX, !own);
		return;
	}
	survey_judge(pass->arg, port->node, FACT_VPORT_LAYOUT,
		     own && wire_get(data, VPI_STATE) == port_state(port));
	if (!own)
		return;
	survey_get(pass, port, ATTR_VPORT_STATE, 0);
	survey_get(pass, port, ATTR_PKEY_TABLE, 0);
}

/*
 * Index 0 must show the physical port's first blocks, and an index that cannot exist must not.
 * Each request has the digest of the physical port's block as its tag.
 */
static void take_pkeys(struct pass *pass, struct port *port, const struct smp_request *request,
		       const uint8_t *data)
{
	static const uint32_t impossible = 0xffffU << VPORT_INDEX_SHIFT;
	uint32_t digest = data ? XXH32(data, SMP_DATA_SIZE, 0) : 0, modifier = request->modifier;
	bool same = data && digest == request->tag;

	if (request->attribute == ATTR_PKEY_TABLE) {
		if (data)
			survey_get_tagged(pass, port, ATTR_VPORT_PKEY_TABLE, modifier, digest);
	} else if (!modifier && same) {
		survey_get_tagged(pass, port, ATTR_VPORT_PKEY_TABLE, impossible, digest);
	} else if (modifier == impossible && !same && port_pkey_capacity(port) > PKEY_BLOCK_SIZE) {
		survey_get(pass, port, ATTR_PKEY_TABLE, 1);
	} else {
		survey_judge(pass->arg, port->node, FACT_VPORT_PKEYS,
			     same != (modifier == impossible));
	}
}

void take_device_answer(struct pass *pass, struct port *port, const struct smp_request *request,
			const uint8_t *data)
{
	struct survey *survey = pass->arg;

	switch (request->attribute) {
	case ATTR_PORT_STATES:
		if (data)
			survey_judge(survey, port->node, FACT_PORT_STATES,
				     shows_port_states(port->node, data));
		break;
	case ATTR_GENERAL_INFO:
		if (data)
			take_capabilities(pass, port, wire_get(data, GI_CAPABILITIES));
		break;
	case ATTR_VIRTUALIZATION_INFO:
		survey_judge(survey, port->node, FACT_VPORT_SUPPORT, data);
		if (data && wire_get(data, VI_ENABLED))
			survey_get(pass, port, ATTR_VPORT_INFO, 0);
		break;
	case ATTR_VPORT_INFO:
		take_vport(pass, port, request->modifier, data);
		break;
	case ATTR_PKEY_TABLE:
	case ATTR_VPORT_PKEY_TABLE:
		take_pkeys(pass, port, request, data);
		break;
	case ATTR_VPORT_STATE:
		take_vport_states(pass, port, data);
		break;
	default:
		take_adaptive_answer(pass, port, request, data);
	}
}
