#include "apply/ports.h"

#include "apply/port_info.h"
#include "plan/port_info.h"

static void address(struct pass *pass, struct node *node, bool own)
{
	for_each_port (port, node)
		if (port->end && port_is_writable(port) && own == (port == pass->sm->fabric->self))
			port_write(pass, port, PORT_NO_CHANGE, false);
}

void ports_address_own(struct pass *pass, struct node *node)
{
	if (node == pass->sm->fabric->self->node)
		address(pass, node, true);
}

void ports_address(struct pass *pass, struct node *node)
{
	address(pass, node, false);
}

/* What a running link could take as well is left to the Set that arms the port. */
void ports_configure(struct pass *pass, struct node *node)
{
	for_each_port (port, node)
		if (!port->end && port->peer && port_is_writable(port) &&
		    (port_state(port) != PORT_INIT || port_needs_link_parameters(pass->sm, port)))
			port_write(pass, port, PORT_NO_CHANGE, false);
}

void ports_reregister(struct pass *pass, struct node *node)
{
	for_each_port (port, node) {
		if (!port->end || !port->end->must_reregister || !port->end->own.in_service ||
		    !port_is_writable(port))
			continue;
		if (port_can(port, CAP_CLIENT_REREGISTER))
			port_write(pass, port, PORT_NO_CHANGE, true);
		else
			port->end->must_reregister = false;
	}
}

void port_set_physical(struct pass *pass, struct port *port, unsigned physical_state,
		       pass_reply_fn *then)
{
	uint8_t info[PORT_INFO_SIZE];

	port_info_start(port, info);
	wire_set(info, PI_PHYS_STATE, physical_state);
	wire_set(info, PI_STATE, physical_state == PHYS_POLLING ? PORT_NO_CHANGE : PORT_DOWN);
	pass_set(pass, port, ATTR_PORT_INFO, port_modifier(port), info, then);
}
