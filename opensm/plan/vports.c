#include "plan/vports.h"

static const struct event_type refused_event = { "virtual_port_refused", SEVERITY_WARNING,
						 RATE_LIMITED };

/* An alias keeps its GUID until it is deleted, and a virtual port until it is Down. */
static bool is_in_use(const struct fabric *fabric, uint64_t guid, const struct vport *claimant)
{
	const struct endpoint *holder = fabric_guest(fabric, guid);

	return holder && holder != &claimant->endpoint &&
	       (!as_vport(holder) || vport_is_admitted(as_vport(holder)));
}

/* A physical port's GUID stays its own while it is away: the ledger has it with its LID. */
enum vport_refusal vport_judge(const struct sm *sm, const struct vport *vport)
{
	uint64_t guid = wire_get(vport->info, VPI_GUID);

	if (vport->endpoint.port->end->virtualization.objection)
		return VPORT_LEFT_ALONE;
	if (!guid)
		return VPORT_NO_GUID;
	if (fabric_port(sm->fabric, guid) ||
	    ledger_get(sm->ledger, LEDGER_LID, NUMBER_KEY(guid), NULL))
		return VPORT_PHYSICAL_GUID;
	return vport_check_place(sm, guid, vport->endpoint.port) ?:
		       is_in_use(sm->fabric, guid, vport)	 ? VPORT_GUID_IN_USE :
								   VPORT_ADMITTED;
}

/* A guest that has moved brings its LID along, so the paths that its peers hold stay right. */
static void take_guid(struct sm *sm, struct vport *vport, uint64_t guid)
{
	struct vport *former = fabric_vport(sm->fabric, guid);
	unsigned lid = former && !former->endpoint.shares_lid ? former->endpoint.lid : 0;

	vport_retire(sm, vport);
	if (former && vport_is_live(former)) { /* with another GUID by now */
		vport_retire(sm, former);
		vport_set_guid(sm->fabric, former, 0);
		vport_lose_lid(sm, former);
	} else if (former) {
		vport_remove(sm, former);
	}
	vport_set_guid(sm->fabric, vport, guid);
	if (lid && wire_get(vport->info, VPI_NEEDS_LID))
		fabric_set_lid(sm->fabric, &vport->endpoint, lid, 0);
	vport_record(sm, vport);
	node_request_setup(vport->endpoint.port->node);
}

static void decide(struct sm *sm, struct vport *vport)
{
	enum vport_refusal refusal = vport_judge(sm, vport);
	uint64_t claimed = wire_get(vport->info, VPI_GUID), guid = refusal ? 0 : claimed;

	if (guid != vport->endpoint.guid)
		take_guid(sm, vport, guid);
	if (refusal > VPORT_LEFT_ALONE && refusal != vport->refusal)
		emit(sm->events, &refused_event, vport->endpoint.port,
		     "virtual port refused: %s (GUID 0x%016" PRIx64 ") gets no P_Key, since %s",
		     endpoint_label(&vport->endpoint).text, claimed, vport_refusal_reason(refusal));
	vport->refusal = refusal;
}

static bool is_running(const struct endpoint *endpoint)
{
	if (as_vport(endpoint))
		return vport_is_live(as_vport(endpoint)) &&
		       vport_state(as_vport(endpoint)) == PORT_ACTIVE;
	return port_reachable(endpoint->port) && port_carries_traffic(endpoint->port);
}

/*
 * In a takeover, an endpoint that is not running has less right to a LID than one that is. At any
 * other time we have given out the LIDs ourselves, and a host that shows another's is not believed.
 */
static void keep_running_lid(struct sm *sm, struct vport *vport, bool taking_over)
{
	unsigned lid = wire_get(vport->info, VPI_LID);
	struct endpoint *holder = fabric_endpoint_at(sm->fabric, lid);

	if (vport_state(vport) != PORT_ACTIVE || !wire_get(vport->info, VPI_NEEDS_LID) ||
	    !lid_is_unicast(lid) || (holder && (!taking_over || is_running(holder))))
		return;
	if (as_vport(holder))
		vport_lose_lid(sm, as_vport(holder));
	else if (holder)
		node_request_setup(holder->port->node);
	fabric_set_lid(sm->fabric, &vport->endpoint, lid, 0);
	vport_record(sm, vport);
}

bool vports_admit(struct sm *sm, struct port *port, enum port_state least, bool taking_over)
{
	struct vport *namesake = fabric_vport(sm->fabric, port->end->own.guid);
	bool waits = false;

	if (namesake && vport_is_live(namesake))
		decide(sm, namesake);
	else if (namesake)
		vport_remove(sm, namesake);

	/* A decision may remove another of them, so each is looked up afresh. */
	for (struct vport *vport = port_vport_after(sm->fabric, port, 0); vport;
	     vport = port_vport_after(sm->fabric, port, vport->endpoint.index)) {
		if (vport_state(vport) < least)
			continue;
		decide(sm, vport);
		keep_running_lid(sm, vport, taking_over);
		waits |= vport->refusal == VPORT_GUID_IN_USE;
	}
	return waits;
}

void vport_wanted_pkeys(const struct sm *sm, const struct vport *vport, GArray *keys)
{
	/* Its place is checked again, since tenants change between sweeps. */
	if (!vport_is_admitted(vport) ||
	    vport_check_place(sm, vport->endpoint.guid, vport->endpoint.port))
		return;

	struct policy_port member = sm_policy_port(sm, &vport->endpoint);

	policy_pkeys(sm->policy, &member, keys);
}

/* A full key stands for the limited one too. */
static void add_key(GArray *keys, uint16_t key)
{
	for_each_element (uint16_t, held, keys)
		if (!((*held ^ key) & PKEY_BASE)) {
			*held |= key;
			return;
		}
	g_array_insert_val(keys, (key & PKEY_BASE) == PKEY_DEFAULT ? 0 : keys->len, key);
}

void add_guests_pkeys(const struct sm *sm, const struct port *port, GArray *keys)
{
	for_each_vport (vport, sm->fabric, port) {
		g_autoptr(GArray) wanted = g_array_new(false, false, sizeof(uint16_t));

		vport_wanted_pkeys(sm, vport, wanted);
		for_each_element (const uint16_t, key, wanted)
			add_key(keys, *key);
	}
}
