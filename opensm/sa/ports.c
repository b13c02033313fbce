/* Finds ports by what requests call them, and says which of them a requester may know of. */
#include "sa/private.h"

struct port *sa_sender(const struct sa *sa, unsigned lid)
{
	struct port *port = fabric_port_at(sa->sm->fabric, lid);

	return port && (port->end->own.in_service || port->end->reachable) ? port : NULL;
}

bool request_sees(const struct request *request, const struct port *port)
{
	return port &&
	       (port == request->port || (port->end && port->end->own.in_service &&
					  ports_share(request->sm, request->port, port, 0)));
}

struct port *sa_port_by_guid(const struct sa *sa, uint64_t guid)
{
	struct port *port = fabric_port(sa->sm->fabric, guid);
	uint64_t holder = port ? 0 : alias_holder(sa->aliases, guid);

	return holder ? fabric_port(sa->sm->fabric, holder) : port;
}

bool gid_is_local(const struct sm *sm, const uint8_t *gid)
{
	uint64_t prefix = wire_get(gid, GID_PREFIX);

	return prefix == sm->policy->subnet_prefix || prefix == LINK_LOCAL_PREFIX;
}

void sa_note_registration(struct sa *sa, const struct port *port)
{
	sa->unreviewed |= !port->end->own.in_service;
}

bool sa_port_is_present(const struct sa *sa, uint64_t port_guid)
{
	const struct port *port = fabric_port(sa->sm->fabric, port_guid);

	return port && port->end->own.in_service;
}
