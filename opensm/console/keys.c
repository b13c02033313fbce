/* The commands for M_Keys that differ from port to port. */
#include "console/commands.h"
#include "console/lookup.h"
#include "sweep/sweeper.h"

void show_port_key(struct call *call)
{
	const struct port *port = select_port(call, "node");
	const struct port *end = port ? port_owner(port) : NULL;

	if (!end)
		return;
	if (!port_reachable(end)) {
		call_fail(call, FAULT_REFUSED, "%s is not on the fabric", port_label(end).text);
	} else if (end->end->m_key_unknown) {
		call_fail(call, FAULT_REFUSED, "%s holds an M_Key that this manager does not know",
			  port_label(end).text);
	} else {
		call_say(call, "0x%016" PRIx64, end->end->m_key);
	}
}

void do_port_trust(struct call *call)
{
	struct port *port = select_port(call, "node");
	GError *error = NULL;

	if (!port)
		return;
	if (!port->number)
		call_fail(call, FAULT_USAGE, "%s is a switch: say which port", port->node->name);
	else if (sweeper_trust_cable(call->manager->sweeper, port, &error))
		await_sweep(call, "trusted %s", link_label(port).text);
	else
		call_refuse(call, error);
}
