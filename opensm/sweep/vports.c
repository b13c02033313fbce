#include "sweep/vports.h"

#include "apply/virtualization.h"
#include "apply/vports.h"
#include "plan/vports.h"
#include "sweep/vendor_reads.h"

void sweeper_on_vport_suspected(struct sweeper *sweeper, struct port *port, unsigned index)
{
	struct virtualization *state = &port->end->virtualization;
	struct vport *vport = port_vport(sweeper->sm->fabric, port, index);

	if (sweeper->sm->state != SM_MASTER || port->node->sw || !vendor_reads_apply(port->node))
		return;
	if (vport)
		vport->stale = true;
	state->mode = MAX(state->mode, VIRTUALIZATION_OFF);
	state->stale = true;
	node_request_setup(port->node);
	if (!sweeper->status.paused)
		sweeper_start_soon(sweeper);
}

/* Reading */

/* Only an Active port is asked, as NVIDIA's manager does. One that keeps failing waits for a poll.
 */
static bool is_due(const struct sm *sm, const struct port *port)
{
	const struct virtualization *state = &port->end->virtualization;
	bool wanted = virtualization_is_wanted(sm, port);

	if (port->node->sw || !port_carries_traffic(port) ||
	    state->failures >= VPORT_FAILURES_TOLERATED)
		return false;
	if (state->mode == VIRTUALIZATION_UNKNOWN)
		return virtualization_is_recorded(sm, port);
	return state->mode != VIRTUALIZATION_ABSENT &&
	       (state->stale ||
		(!state->objection && wanted != (state->mode == VIRTUALIZATION_ON)));
}

bool vports_await_inquiry(const struct sm *sm, const struct port *port)
{
	const struct virtualization *state = &port->end->virtualization;

	return sm->policy->virtual_ports != VIRTUAL_PORTS_KEEP &&
	       state->mode == VIRTUALIZATION_UNKNOWN && !state->failures && !port->node->sw &&
	       vendor_reads_apply(port->node) && port_carries_traffic(port);
}

static void survey_node(struct pass *pass, struct node *node)
{
	for_each_port (port, node) {
		if (!port->end || !port->end->reachable || !is_due(pass->sm, port))
			continue;
		/* Nothing is known of a port that is found anew, whatever its guests were like. */
		if (port->end->virtualization.mode != VIRTUALIZATION_ON)
			for_each_vport (vport, pass->sm->fabric, port)
				vport_forget(vport);
		virtualization_survey(pass, port);
	}
}

/* Of two that claim one GUID, the one that is running goes first. */
static void admit(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;
	bool all = sweeper->vports_wait;

	sweeper->vports_wait = false;
	for (int running = true; running >= false; running--)
		for_each_end_port (port, sm->fabric->nodes)
			if (all || port->node->needs_setup)
				sweeper->vports_wait |=
					vports_admit(sm, port, running ? PORT_ACTIVE : PORT_INIT,
						     is_taking_over(sweeper));
}

/* LIDs wait one sweep for a port that has never been read, and no longer: it may never answer. */
static void survey_ended(struct pass *pass)
{
	struct sweeper *sweeper = pass->creator;

	for_each_end_port (port, pass->nodes) {
		const struct virtualization *state = &port->end->virtualization;

		if (!state->failures || !is_due(sweeper->sm, port))
			continue;
		sweeper->wanted = true;
		if (state->failures == 1 && state->mode != VIRTUALIZATION_ON &&
		    is_taking_over(sweeper))
			sweep_set_state(sweeper, SWEEP_ABORTED);
	}
	if (pass->stopped)
		sweep_set_state(sweeper, SWEEP_ABORTED);
	else
		admit(sweeper);
	sweep_continue(sweeper);
}

enum progress survey_vports(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	if (sm->state != SM_MASTER)
		return STEP_DONE;
	for_each_node (node, sm->fabric) {
		bool due = false;

		if (!node->needs_setup || node->sw)
			continue;
		for_each_port (port, node) {
			if (!port->end || !port->end->reachable)
				continue;
			due |= is_due(sm, port);
			if (!port_carries_traffic(port))
				for_each_vport (vport, sm->fabric, port)
					vport_went_down(sm, vport);
		}
		if (due)
			g_ptr_array_add(nodes, node);
	}
	if (!nodes->len) {
		if (sweeper->vports_wait || g_tree_nnodes(sm->fabric->guests))
			admit(sweeper);
		return STEP_DONE;
	}
	sweep_start_pass(sweeper, nodes, survey_node, survey_ended, sweeper->surveys)->patient =
		true;
	return STEP_WAITS;
}

/* Serving */

static bool is_usable(const struct vport *vport)
{
	return vport_is_admitted(vport) && vport_state(vport) == PORT_ACTIVE &&
	       vport_has_its_lid(vport) && vport->endpoint.port->end->own.in_service;
}

void publish_vports(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;

	for_each_end_port (port, sweeper->sweep.nodes)
		for_each_vport (vport, sm->fabric, port) {
			if (port->end->must_reregister)
				vport->registered_with = 0;
			if (is_usable(vport))
				vport->endpoint.in_service = true;
			else if (sweeper->sweep.as_master)
				vport_retire(sm, vport);
		}
}

static void activation_ended(struct pass *pass)
{
	struct sweeper *sweeper = pass->creator;

	if (pass->stopped)
		sweep_set_state(sweeper, SWEEP_ABORTED);
	sweep_continue(sweeper);
}

enum progress activate_vports(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;
	bool any = false;

	for_each_end_port (port, sweeper->sweep.nodes) {
		any |= port->end->virtualization.mode == VIRTUALIZATION_ON;
		if (is_due(sm, port) || vports_await_inquiry(sm, port)) {
			node_request_setup(port->node);
			sweeper->wanted = true;
		}
	}
	if (!any)
		return STEP_DONE;
	sweep_start_pass(sweeper, sweeper->sweep.nodes, vports_activate, activation_ended, NULL)
		->patient = true;
	return STEP_WAITS;
}

/* Polling, since a trap may be lost or never sent */

static void suspect(struct pass *pass, struct port *port, unsigned index)
{
	port->end->virtualization.failures = 0;
	sm_notify(pass->sm, vport_suspected, port, index);
}

static void compare_states(struct pass *pass, struct port *port, const struct smp_request *request,
			   const struct smp_reply *reply)
{
	const struct virtualization *state = &port->end->virtualization;
	unsigned first = request->modifier * VPORT_STATES_PER_BLOCK;
	unsigned last = MIN(first + VPORT_STATES_PER_BLOCK - 1, state->top_index);

	for (unsigned index = MAX(first, 1); reply->outcome == MAD_OK && index <= last; index++) {
		const struct vport *vport = port_vport(pass->sm->fabric, port, index);

		if (MAX(wire_get(reply->data, VPORT_STATE(index)), PORT_DOWN) !=
		    (vport ? vport_state(vport) : PORT_DOWN))
			suspect(pass, port, index);
	}
}

static void compare_settings(struct pass *pass, struct port *port,
			     const struct smp_request *request, const struct smp_reply *reply)
{
	const struct virtualization *state = &port->end->virtualization;

	if (reply->outcome != MAD_OK)
		return;
	if (state->stale || state->failures || !wire_get(reply->data, VI_ENABLED) ||
	    MIN(wire_get(reply->data, VI_TOP_INDEX), VPORT_INDEX_MAX) != state->top_index) {
		suspect(pass, port, 0);
		return;
	}
	for (unsigned first = 0; state->top_index && first <= state->top_index;
	     first += VPORT_STATES_PER_BLOCK)
		pass_get(pass, port, ATTR_VPORT_STATE, first / VPORT_STATES_PER_BLOCK,
			 compare_states);
}

static void compare_vport(struct pass *pass, struct port *port, const struct smp_request *request,
			  const struct smp_reply *reply)
{
	unsigned index = request->modifier >> VPORT_INDEX_SHIFT;
	struct vport *vport = port_vport(pass->sm->fabric, port, index);

	if (vport && reply->outcome == MAD_OK &&
	    (wire_get(reply->data, VPI_GUID) != wire_get(vport->info, VPI_GUID) ||
	     wire_get(reply->data, VPI_LID) != wire_get(vport->info, VPI_LID)))
		suspect(pass, port, index);
}

static void got_capabilities(struct pass *pass, struct port *port,
			     const struct smp_request *request, const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK && wire_get(reply->data, GI_CAPABILITIES) & GI_VIRTUALIZATION)
		suspect(pass, port, 0);
}

void vports_poll(struct pass *pass, struct port *port, bool audit)
{
	const struct virtualization *state = &port->end->virtualization;

	if (!port_carries_traffic(port) || (state->mode != VIRTUALIZATION_ON && !state->failures))
		return;
	if (state->mode == VIRTUALIZATION_UNKNOWN && !virtualization_is_recorded(pass->sm, port)) {
		if (audit && pass->sm->policy->virtual_ports != VIRTUAL_PORTS_KEEP)
			pass_get(pass, port, ATTR_GENERAL_INFO, GENERAL_INFO_CAPABILITIES,
				 got_capabilities);
		return;
	}
	if (state->objection) {
		if (audit)
			suspect(pass, port, 0);
		return;
	}
	pass_get(pass, port, ATTR_VIRTUALIZATION_INFO, 0, compare_settings);
	for_each_vport (vport, pass->sm->fabric, port) {
		if (!vport_is_live(vport))
			continue;
		/* A change of tenants or aliases starts no sweep. */
		if (vport_judge(pass->sm, vport) != vport->refusal)
			suspect(pass, port, vport->endpoint.index);
		if (!audit && !vport->refusal)
			continue;
		if (audit && (vport->failures || (vport->endpoint.guid && !vport->endpoint.lid))) {
			vport->failures = MIN(vport->failures, VPORT_FAILURES_TOLERATED - 1);
			suspect(pass, port, vport->endpoint.index);
		} else {
			pass_get(pass, port, ATTR_VPORT_INFO,
				 vport->endpoint.index << VPORT_INDEX_SHIFT, compare_vport);
		}
	}
}

/* Traps */

unsigned vport_trap_number(const uint8_t *notice)
{
	unsigned number = wire_get(notice, wire_get(notice, NOTICE_GENERIC) ? NOTICE_TRAP :
									      NOTICE_VENDOR_TRAP);

	return number == TRAP_VPORT_CHANGE || number == TRAP_VPORT_STATE ||
			       number == TRAP_VPORT_BAD_PKEY || number == TRAP_VPORT_BAD_QKEY ?
		       number :
		       0;
}

void vports_take_trap(struct sweeper *sweeper, struct port *issuer, const uint8_t *notice)
{
	unsigned number = vport_trap_number(notice);
	struct vport *changed =
		port_vport(sweeper->sm->fabric, issuer, wire_get(notice, NOTICE_CHANGED_VPORT));

	if (number == TRAP_VPORT_CHANGE && changed)
		changed->described = false;
	if (number == TRAP_VPORT_CHANGE || number == TRAP_VPORT_STATE)
		sweeper_on_vport_suspected(sweeper, issuer, 0);
}
