#include "apply/port_info.h"

/* The part of a Set that nothing works without. Some devices drop the rest without a word. */
bool port_info_took(const struct port *port, unsigned block, const uint8_t *sent,
		    const uint8_t *now)
{
	static const wire_field address[] = { PI_LID, PI_LMC, PI_SM_LID, PI_PREFIX };

	for (size_t i = 0; port->end && i < G_N_ELEMENTS(address); i++)
		if (wire_get(sent, address[i]) != wire_get(now, address[i]))
			return false;
	return wire_get(now, PI_STATE) >= wire_get(sent, PI_STATE);
}

/* It has turned Active since we read it, under another manager, which its clients still ask. */
static bool was_activated_for_another(const struct answer *answer)
{
	const struct port *port = answer->port;

	return port_state(port) != PORT_ACTIVE &&
	       wire_get(answer->shown, PI_STATE) == PORT_ACTIVE &&
	       !(answer->is_set && wire_get(answer->sent, PI_STATE)) &&
	       wire_get(port->info, PI_SM_LID) !=
		       port_endpoint(answer->pass->sm->fabric->self)->lid;
}

/* The only Get is the one that follows a refusal. */
void port_info_answered(struct answer *answer)
{
	struct port *port = answer->port;
	enum port_state before = port_state(port);

	if (answer->is_set && answer->verdict == VERDICT_UNSENT)
		return;
	/* A repeated Set is refused if its first attempt got through, so only the port can tell. */
	if (answer->is_set && answer->verdict == VERDICT_REFUSED) {
		answer->refusal = REFUSAL_EXCUSED;
		reconcile_get(answer->pass, port, ATTR_PORT_INFO, 0, NULL);
		return;
	}
	/* A link that has dropped or retrained is left for discovery to find. */
	if (!answer->shown || (port->number && wire_get(answer->shown, PI_STATE) < before)) {
		answer->refusal = REFUSAL_EXCUSED;
		port_doubt(answer->pass, port);
		return;
	}
	if (port->end && was_activated_for_another(answer))
		port->end->must_reregister = true;
	port_update(answer->pass->sm->fabric, port, answer->shown);
	if (!answer->is_set && port_state(port) == before)
		answer->verdict = VERDICT_IGNORED;
	if (answer->verdict != VERDICT_TAKEN)
		return;
	port->accepted = port_info_digest(answer->sent);
	if (port_state(port) == PORT_ACTIVE)
		port->refusals = 0;
	if (wire_get(answer->sent, PI_CLIENT_REREGISTER))
		port->end->must_reregister = false;
}

void port_write(struct pass *pass, struct port *port, enum port_state state, bool reregister)
{
	uint8_t info[PORT_INFO_SIZE];

	plan_port_info(pass->sm, port, info);
	if (!state && !reregister && !port_info_differs(port, info))
		return;
	if (port->end && port_carries_traffic(port) &&
	    wire_get(info, PI_SM_SL) != wire_get(port->info, PI_SM_SL))
		port->end->must_refresh_sm = true;
	wire_set(info, PI_STATE, state);
	wire_set(info, PI_CLIENT_REREGISTER, reregister);
	reconcile_set(pass, port, ATTR_PORT_INFO, 0, info, NULL);
}

bool port_is_writable(const struct port *port)
{
	return port->known && !port->stale && port_reachable(port) &&
	       (!port->end || port->end->own.lid);
}
