/* Which end ports are in service, who must register again, and the snapshot that the SA sees. */
#include "apply/mft.h"
#include "apply/port_info.h"
#include "sweep/state.h"
#include "sweep/vports.h"

void set_serving(struct sm *sm, bool serving)
{
	if (sm->serving == serving)
		return;
	sm->serving = serving;
	sm_notify(sm, serving_changed);
}

/*
 * A port that ran on while we did not know it has registrations that we lack, and one whose
 * prefix changes has them under the wrong GID. The others need at most our address.
 */
void note_reregistration(struct sweeper *sweeper)
{
	const struct policy *policy = sweeper->sm->policy;

	for_each_end_port (port, sweeper->sweep.nodes) {
		unsigned sm_lid = wire_get(port->info, PI_SM_LID);
		bool elsewhere = sm_lid != sweeper->own_lid;
		bool unknown = is_taking_over(sweeper) ?
				       sweeper->role == SWEEPER_TAKING_OVER_COLD ||
					       sm_port_has_strayed(sweeper->sm, port) :
				       !port->end->own.in_service || elsewhere;

		if (!lid_is_unicast(sm_lid) || !port_carries_traffic(port))
			continue;
		if (unknown || wire_get(port->info, PI_PREFIX) != policy->subnet_prefix ||
		    (elsewhere && sweeper->sm->config->reregister_on_takeover))
			port->end->must_reregister = true;
		port->end->must_refresh_sm |= elsewhere;
	}
}

bool end_port_is_usable(const struct port *port)
{
	return port->end->own.lid && wire_get(port->info, PI_LID) == port->end->own.lid &&
	       (port->node->sw || port_state(port) == PORT_ACTIVE);
}

/* What the ledger says of a port that has retrained since is out of date. */
static void retire_retrained_ports(struct sweeper *sweeper)
{
	for_each_end_port (port, sweeper->sweep.nodes)
		if (!port->end->own.in_service)
			sm_notify(sweeper->sm, port_left, port);
}

enum progress publish(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;
	struct sm *sm = sweeper->sm;
	bool taking_over =
		is_taking_over(sweeper) && sweep->as_master && !sweeper->status.repairs_first;
	bool waits_for_joins = false;

	for_each_end_port (port, sweep->nodes) {
		if (!end_port_is_usable(port)) {
			sm_retire_port(sm, port);
			continue;
		}
		end_port_set_state(port, END_PORT_IN_SERVICE);
		if ((is_taking_over(sweeper) || !sweep->as_master) && port_carries_traffic(port))
			end_port_set_state(port, END_PORT_ANNOUNCED); /* by the master before us */
		waits_for_joins |= port->end->must_reregister;
	}
	publish_vports(sweeper);
	sweep->published_us = loop_now_us(sm->loop);

	const struct routes *old = sm->routes;

	sm->routes = routes_ref(sweeper->target);
	sweeper->new_lanes |=
		old != sm->routes && (!old || sm->sl_stride > 1 || sweeper->sl_layout.stride > 1);
	sm->sl_stride = sweeper->sl_layout.stride;
	for (guint i = 0; i < sweep->switches->len; i++)
		lft_share(sm->routes, sweep->switches->pdata[i]);
	if (sweep->as_master) {
		record_routing_state(sm);
		sl_layout_store(sm->ledger, sweeper->sl_layout, sm->routes->lanes);
		set_serving(sm, true);
	}
	if (taking_over && waits_for_joins)
		mft_keep_inherited(sweeper->mft);
	if (taking_over) {
		retire_retrained_ports(sweeper);
		sweeper_set_role(sweeper, SWEEPER_LEADING);
	}
	if (old != sm->routes || taking_over)
		sm_notify(sm, published);
	if (old)
		routes_unref(old);
	return STEP_DONE;
}

/* A port's SL for reaching us is that of its path, so new lanes may need another sweep. */
enum progress follow_lanes(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;

	if (!sweeper->new_lanes)
		return STEP_DONE;
	sweeper->new_lanes = false;
	for_each_end_port (port, sm->fabric->nodes)
		if (port_is_writable(port) && port_needs_settings(sm, port)) {
			node_request_setup(port->node);
			sweeper->wanted = true;
		}
	return STEP_DONE;
}

void announce_ports(struct sweeper *sweeper)
{
	for_each_end_port (port, sweeper->sweep.nodes) {
		if (port->end->state != END_PORT_IN_SERVICE || !end_port_is_usable(port))
			continue;
		end_port_set_state(port, END_PORT_ANNOUNCED);
		sm_notify(sweeper->sm, port_arrived, port);
	}
}
