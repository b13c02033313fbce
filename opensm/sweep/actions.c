/* What an administrator can ask of the sweeps. */
#include "apply/ports.h"
#include "sweep/state.h"

static const struct event_type action_event = { "port_action", SEVERITY_INFO };
static const struct event_type action_failed_event = { "port_action_failed", SEVERITY_ERROR };

GPtrArray *release_absent_hosts(struct fabric *fabric)
{
	GPtrArray *released = g_ptr_array_new();

	for_each_node (node, fabric) {
		for_each_port (port, node) {
			if (!port->end || port->end->reachable || port->end->routes_released)
				continue;
			port->end->routes_released = true;
			g_ptr_array_add(released, port->end);
		}
	}
	return released;
}

void sweeper_rebalance(struct sweeper *sweeper, enum rebalance what)
{
	g_ptr_array_unref(release_absent_hosts(sweeper->sm->fabric));
	sweeper->rebalance = MAX(sweeper->rebalance, what);
	sweeper_start_soon(sweeper);
}

static bool refuse(GError **error, const char *verb, const struct port *port, const char *why)
{
	g_set_error(error, SM_ERROR, 0, "cannot %s %s: %s", verb, link_label(port).text, why);
	return false;
}

bool sweeper_drain(struct sweeper *sweeper, struct port *port, bool drain, GError **error)
{
	if (!sweeper->sm->serving)
		return refuse(error, drain ? "drain" : "undrain", port,
			      "this manager is not the master");
	if (!drain_set(sweeper->sm, port, drain, error))
		return false;
	sweeper->drains_changed = true;
	sweeper_start_soon(sweeper);
	return true;
}

static void acted(struct pass *pass, struct port *port, const struct smp_request *request,
		  const struct smp_reply *reply)
{
	/* Silence says nothing: the answer may have had to cross the link that it took down. */
	bool failed = reply->outcome == MAD_REFUSED || !reply->attempts;

	if (failed && wire_get(request->data, PI_PHYS_STATE) == PHYS_DISABLED &&
	    wire_get(port->info, PI_PHYS_STATE) != PHYS_DISABLED && pass->sm->state == SM_MASTER)
		disable_set(pass->sm, port, false);
	if (failed)
		emit(pass->sm->events, &action_failed_event, port, "%s is unchanged: %s",
		     port_label(port).text,
		     reply->attempts ? "its switch refused" : "we may not write just now");
	port->stale = true;
	sweeper_read_node(pass->arg, port->node);
}

/* The switch's end of a port's cable, also of a host that is away. */
static struct port *switch_end(const struct fabric *fabric, struct port *port)
{
	if (port->node->sw)
		return port;
	return port->peer ?: fabric_last_place(fabric, port);
}

/* Of a cable's two ends, the one whose answer does not have to come back over it. */
static struct port *near_end(struct port *port)
{
	return port_is_trunk(port) && port_upstream(port_owner(port)) == port->peer ? port->peer :
										      port;
}

/* A link that trained although it was to be disabled has been left in Init. */
static void cancel_disable(struct sweeper *sweeper, struct port *port)
{
	struct port *ends[] = { port, port->peer };

	for (size_t i = 0; i < G_N_ELEMENTS(ends) && ends[i]; i++) {
		disable_set(sweeper->sm, ends[i], false);
		if (port_state(port) != PORT_ACTIVE)
			node_request_setup(ends[i]->node);
	}
	sweeper_start_soon(sweeper);
}

bool sweeper_port_action(struct sweeper *sweeper, struct port *port, enum port_action action,
			 GError **error)
{
	static const struct {
		const char *verb, *doing;
		unsigned physical_state;
	} actions[] = {
		[PORT_ACTION_ENABLE] = { "enable", "enabling", PHYS_POLLING },
		[PORT_ACTION_DISABLE] = { "disable", "disabling", PHYS_DISABLED },
		[PORT_ACTION_RESET] = { "reset", "resetting", PHYS_NO_CHANGE },
	};
	struct sm *sm = sweeper->sm;
	struct port *end = switch_end(sm->fabric, port);
	const char *verb = actions[action].verb;

	if (!sm->serving)
		return refuse(error, verb, port, "this manager is not the master");
	if (end && end->peer && end != port && end->peer != port)
		return refuse(error, verb, port, "another node is cabled to its last place now");
	if (!end || !end->node->sw || !end->number || !port_reachable(end) || !end->known)
		return refuse(error, verb, port,
			      "it is not on an external port of a switch that we can reach");
	if (action == PORT_ACTION_ENABLE)
		cancel_disable(sweeper, end);
	if (action == PORT_ACTION_ENABLE && port_state(end) != PORT_DOWN)
		return true; /* polling would retrain it */
	if (action != PORT_ACTION_ENABLE && end->peer == sm->fabric->self)
		return refuse(error, verb, port, "that would cut this manager off from the fabric");
	if (action != PORT_ACTION_ENABLE && link_is_bridge(sm->fabric, end))
		return refuse(error, verb, port,
			      "that would cut this manager off from switches beyond it");
	if (action == PORT_ACTION_DISABLE)
		disable_set(sm, end, true);
	if (action == PORT_ACTION_RESET)
		end = near_end(end);
	emit(sm->events, &action_event, end, "%s %s", actions[action].doing, link_label(end).text);
	port_set_physical(pass_start(sm, NULL, NULL, NULL, sweeper), end,
			  actions[action].physical_state, acted);
	return true;
}
