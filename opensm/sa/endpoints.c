/* Finds endpoints by what requests call them, and says which of them a requester may know of. */
#include "sa/private.h"

struct endpoint *sa_sender(const struct sa *sa, unsigned lid)
{
	struct endpoint *endpoint = fabric_endpoint_at(sa->sm->fabric, lid);

	return endpoint && endpoint_can_send(endpoint) ? endpoint : NULL;
}

struct endpoint *sa_requester(const struct sa *sa, const struct mad_address *from)
{
	const struct endpoint *owner = fabric_endpoint_at(sa->sm->fabric, from->lid);

	if (!from->has_grh || !owner || !port_vport_after(sa->sm->fabric, owner->port, 0))
		return sa_sender(sa, from->lid);

	struct endpoint *named = sa_base_of(sa, wire_get(from->gid, GID_GUID));

	return named && named->port == owner->port && named->lid == owner->lid &&
			       endpoint_can_send(named) ?
		       named :
		       NULL;
}

struct endpoint *sa_base_of(const struct sa *sa, uint64_t guid)
{
	return endpoint_base(fabric_endpoint(sa->sm->fabric, guid));
}

bool sa_is_present(const struct sa *sa, uint64_t base_guid)
{
	const struct endpoint *base = fabric_base_endpoint(sa->sm->fabric, base_guid);

	return base && base->in_service;
}

bool request_sees(const struct request *request, const struct endpoint *base)
{
	return base &&
	       (base == request->requester ||
		(base->in_service && endpoints_share(request->sm, request->requester, base, 0)));
}

bool gid_is_local(const struct sm *sm, const uint8_t *gid)
{
	uint64_t prefix = wire_get(gid, GID_PREFIX);

	return prefix == sm->policy->subnet_prefix || prefix == LINK_LOCAL_PREFIX;
}
