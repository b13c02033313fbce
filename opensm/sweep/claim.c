/*
 * The claim: a new master that answers from its snapshot points every port at itself, before the
 * sweep that sets ports up.
 */
#include "apply/pkeys.h"
#include "apply/port_info.h"
#include "apply/sm_address.h"
#include "sweep/state.h"

static void claimed(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	if (reply->outcome != MAD_OK)
		return;
	port->stale = false;
	wire_set(port->info, PI_SM_LID, wire_get(reply->data, PI_SM_LID));
	wire_set(port->info, PI_SM_SL, wire_get(reply->data, PI_SM_SL));
	refresh_sm_address(pass, port);
}

static void claim(struct pass *pass, struct port *port, const struct smp_request *request,
		  const struct smp_reply *reply)
{
	uint16_t own_lid = pass->sm->fabric->self->end->own.lid;
	uint8_t info[PORT_INFO_SIZE];

	/* The model may be old: a route that leads to the right LID leads to the right port. */
	if (reply->outcome != MAD_OK || wire_get(reply->data, PI_LID) != port->end->own.lid ||
	    wire_get(reply->data, PI_STATE) != port_state(port))
		return;
	smp_identify(pass->sm->mad, &port->end->identity, &port->end->route, port->end->own.guid);
	port_update(pass->sm->fabric, port, reply->data);
	port->end->m_key = wire_get(reply->data, PI_M_KEY) ?: port->end->m_key;
	if (wire_get(reply->data, PI_SM_LID) == own_lid) {
		port->stale = false;
		return;
	}
	port->end->must_refresh_sm = true;
	port->end->must_reregister |= sm_port_has_strayed(pass->sm, port);
	port_info_start(port, info);
	wire_set(info, PI_SM_LID, own_lid);
	wire_set(info, PI_SM_SL, sm_address_of(pass->sm, port->end->own.lid).sl);
	pass_set(pass, port, ATTR_PORT_INFO, port_modifier(port), info, claimed);
}

/* Points ports that are as the model has them at us, and raises a P_Key event there. */
static void claim_ports(struct pass *pass, struct node *node)
{
	for_each_port (port, node)
		if (port->end && port->end->own.in_service && port->end->reachable)
			pass_get_unchecked(pass, port, ATTR_PORT_INFO, port_modifier(port), claim);
}

/* Our own P_Keys come first: limited members cannot reach a port that is a limited one too. */
static const struct {
	pass_visit_fn *visit;
	bool own_node_only;
} stages[] = { { pkeys_read, true }, { reconcile_partitions, true }, { claim_ports } };

static pass_done_fn stage_ended;

static void start_stage(struct sweeper *sweeper, unsigned stage)
{
	struct fabric *fabric = sweeper->sm->fabric;
	bool own_only = stages[stage].own_node_only;
	g_autoptr(GPtrArray) nodes = own_only ? g_ptr_array_new() : fabric_present_nodes(fabric);

	if (own_only)
		g_ptr_array_add(nodes, fabric->self->node);
	else /* each is left for the next sweep to read, unless its claim succeeds */
		for_each_end_port (port, nodes)
			port->stale = true;
	sweeper->claim_stage = stage;
	pass_keep(&sweeper->claim,
		  pass_start(sweeper->sm, nodes, stages[stage].visit, stage_ended, sweeper));
}

static void stage_ended(struct pass *pass)
{
	struct sweeper *sweeper = pass->arg;

	if (!pass->stopped && sweeper->claim_stage + 1 < G_N_ELEMENTS(stages)) {
		start_stage(sweeper, sweeper->claim_stage + 1);
		return;
	}
	takeover_note_claimed(sweeper, !stages[sweeper->claim_stage].own_node_only);
	sweeper_start_soon(sweeper);
}

bool claim_is_possible(const struct sweeper *sweeper)
{
	const struct sm *sm = sweeper->sm;

	return sweeper->role == SWEEPER_TAKING_OVER && !sweeper->claim && !sm->serving &&
	       sm->routes && !sm->config->reregister_on_takeover &&
	       port_endpoint(sm->fabric->self)->in_service;
}

void claim_start(struct sweeper *sweeper)
{
	set_serving(sweeper->sm, true);
	start_stage(sweeper, 0);
}
