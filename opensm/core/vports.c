/*
 * The ledger has enough of each virtual port for a successor to route it and answer for it before
 * having read it, and the LIDs of those that are Down.
 *
 * LEDGER_VPORT. Key: SLOT_*. Value: STORED_*.
 * LEDGER_VIRTUALIZATION. Key: the GUID of a port at which virtual ports are on. Value: a zero byte.
 */
#include "core/vports.h"

#include "policy/rules.h"
#include "policy/tenant_table.h"

enum { SLOT_PORT_GUID = WIRE_BYTES(0, 8), SLOT_INDEX = WIRE_BYTES(8, 2), SLOT_SIZE = 10 };
enum {
	STORED_GUID = WIRE_BYTES(0, 8),
	STORED_LID = WIRE_BYTES(8, 2),
	STORED_REGISTERED_WITH = WIRE_BYTES(10, 2),
	STORED_ANNOUNCED = WIRE_BITS(12, 7, 1),
	STORED_SHARES_LID = WIRE_BITS(12, 6, 1),
	STORED_SIZE = 13,
};

static const struct event_type up_event = { "virtual_port_up", SEVERITY_INFO, RATE_LIMITED };
static const struct event_type down_event = { "virtual_port_down", SEVERITY_INFO, RATE_LIMITED };

/* Fills `slot` with its key. */
static const uint8_t *find_record(const struct sm *sm, const struct vport *vport, uint8_t *slot)
{
	size_t size;

	memset(slot, 0, SLOT_SIZE);
	wire_set(slot, SLOT_PORT_GUID, vport->endpoint.port_guid);
	wire_set(slot, SLOT_INDEX, vport->endpoint.index);

	const uint8_t *stored = ledger_get(sm->ledger, LEDGER_VPORT, slot, SLOT_SIZE, &size);

	return stored && size >= STORED_SIZE ? stored : NULL;
}

void vport_record(struct sm *sm, const struct vport *vport)
{
	const struct endpoint *endpoint = &vport->endpoint;
	uint8_t slot[SLOT_SIZE], value[STORED_SIZE] = { 0 };

	if (sm->state != SM_MASTER)
		return;
	find_record(sm, vport, slot);
	wire_set(value, STORED_GUID, endpoint->guid);
	wire_set(value, STORED_LID, endpoint->lid);
	wire_set(value, STORED_REGISTERED_WITH, vport->registered_with);
	wire_set(value, STORED_ANNOUNCED, vport->announced);
	wire_set(value, STORED_SHARES_LID, endpoint->shares_lid);
	if (endpoint->guid || endpoint->lid)
		ledger_put(sm->ledger, LEDGER_VPORT, slot, SLOT_SIZE, value, STORED_SIZE);
	else
		ledger_delete(sm->ledger, LEDGER_VPORT, slot, SLOT_SIZE);
}

bool virtualization_is_recorded(const struct sm *sm, const struct port *port)
{
	return ledger_get(sm->ledger, LEDGER_VIRTUALIZATION, NUMBER_KEY(port->end->own.guid), NULL);
}

void virtualization_record(struct sm *sm, const struct port *port, bool on)
{
	if (sm->state != SM_MASTER)
		return;
	if (on)
		ledger_put(sm->ledger, LEDGER_VIRTUALIZATION, NUMBER_KEY(port->end->own.guid), "",
			   1);
	else
		ledger_delete(sm->ledger, LEDGER_VIRTUALIZATION, NUMBER_KEY(port->end->own.guid));
}

/* Loading */

static void load_lid(struct fabric *fabric, struct vport *vport, const uint8_t *stored)
{
	unsigned lid = wire_get(stored, STORED_LID);
	const struct port *holder = fabric_port_at(fabric, lid);

	if (!lid_is_unicast(lid))
		lid = 0;
	if (wire_get(stored, STORED_SHARES_LID))
		vport_share_lid(fabric, vport, lid);
	else
		fabric_set_lid(fabric, &vport->endpoint, holder && port_reachable(holder) ? 0 : lid,
			       0);
}

static void load_vport(void *arg, const struct ledger_record *record)
{
	struct fabric *fabric = arg;
	const uint8_t *stored = record->value;
	unsigned index = record->key_size == SLOT_SIZE ? wire_get(record->key, SLOT_INDEX) : 0;

	if (!index || index > VPORT_INDEX_MAX || record->value_size < STORED_SIZE)
		return;

	struct vport *vport =
		fabric_add_vport(fabric, wire_get(record->key, SLOT_PORT_GUID), index);
	struct endpoint *endpoint = &vport->endpoint;

	vport_forget(vport);
	vport_set_guid(fabric, vport, wire_get(stored, STORED_GUID));
	load_lid(fabric, vport, stored);
	vport->stale = true;
	vport->refusal = VPORT_ADMITTED;
	vport->announced = wire_get(stored, STORED_ANNOUNCED) && endpoint->guid && endpoint->lid;
	vport->registered_with = wire_get(stored, STORED_REGISTERED_WITH);
	endpoint->in_service =
		vport->announced && endpoint->port && endpoint->port->end->own.in_service;
	wire_set(vport->info, VPI_STATE, vport->announced ? PORT_ACTIVE : PORT_DOWN);
	wire_set(vport->info, VPI_GUID, endpoint->guid);
	wire_set(vport->info, VPI_LID, endpoint->lid);
	wire_set(vport->info, VPI_NEEDS_LID, !endpoint->shares_lid);
}

/* The value of a LEDGER_VIRTUAL_LID is the GUID of a port, whose survey finds the LID again. */
static void convert_lid_record(void *arg, const struct ledger_record *record)
{
	struct sm *sm = arg;

	if (record->value_size == sizeof(uint64_t))
		ledger_put(sm->ledger, LEDGER_VIRTUALIZATION, record->value, sizeof(uint64_t), "",
			   1);
	ledger_delete(sm->ledger, LEDGER_VIRTUAL_LID, record->key, record->key_size);
}

void vports_load(struct sm *sm)
{
	uint8_t slot[SLOT_SIZE];

	for (struct endpoint *guest = fabric_next_guest(sm->fabric, NULL), *next; guest;
	     guest = next) {
		next = fabric_next_guest(sm->fabric, guest);
		if (as_vport(guest) && !find_record(sm, as_vport(guest), slot))
			fabric_remove_guest(sm->fabric, guest);
	}
	ledger_each(sm->ledger, LEDGER_VPORT, load_vport, sm->fabric);
	if (sm->state == SM_MASTER)
		ledger_each(sm->ledger, LEDGER_VIRTUAL_LID, convert_lid_record, sm);
}

/* Whose GUID it is */

/* Whether the GUID opens a partition further than it is open to its host, or to any guest. */
static bool guid_adds_access(const struct sm *sm, uint64_t guid, const struct endpoint *host)
{
	struct policy_port as_host = sm_policy_port(sm, host);
	struct policy_port any = { 0, NODE_CA, .is_virtual = true, .tenants = sm->tenant_table };
	struct policy_port guest = any;
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));

	guest.guid = guid;
	policy_pkeys(sm->policy, &guest, keys);
	for_each_element (const uint16_t, key, keys) {
		uint16_t pkey = *key & PKEY_BASE;

		if (keys_membership(key, 1, pkey) > MAX(policy_grant(sm->policy, &as_host, pkey),
							policy_grant(sm->policy, &any, pkey)))
			return true;
	}
	return false;
}

enum vport_refusal vport_check_place(const struct sm *sm, uint64_t guid, const struct port *host)
{
	const GArray *bindings = sm->config->virtual_guid_hosts;
	uint64_t port_guid = host->end->own.guid;
	bool bound = false;

	for (guint i = 0; bindings && i < bindings->len; i++) {
		const struct guid_binding *binding =
			&g_array_index(bindings, struct guid_binding, i);

		if (guid < binding->guids.first || guid > binding->guids.last)
			continue;
		if (port_guid >= binding->hosts.first && port_guid <= binding->hosts.last)
			return VPORT_ADMITTED;
		bound = true;
	}
	if (bound)
		return VPORT_WRONG_HOST;

	/* A host in a tenant is run by that tenant, who chooses its guests' GUIDs. */
	if (tenant_next_membership(sm->tenant_table, port_guid, 0) &&
	    guid_adds_access(sm, guid, &host->end->own))
		return VPORT_OTHER_TENANT;
	return VPORT_ADMITTED;
}

/* Coming and going */

void vport_announce(struct sm *sm, struct vport *vport)
{
	struct endpoint *endpoint = &vport->endpoint;

	if (vport->announced || !endpoint->in_service)
		return;
	vport->announced = true;
	vport_record(sm, vport);
	emit(sm->events, &up_event, endpoint->port,
	     "virtual port up: %s (GUID 0x%016" PRIx64 ", LID %u)", endpoint_label(endpoint).text,
	     endpoint->guid, endpoint->lid);
	sm_notify(sm, vport_arrived, endpoint);
}

void vport_retire(struct sm *sm, struct vport *vport)
{
	struct endpoint *endpoint = &vport->endpoint;
	bool was_in_service = endpoint->in_service, was_announced = vport->announced;

	endpoint->in_service = vport->announced = false;
	vport->registered_with = 0;
	if (was_announced)
		vport_record(sm, vport);
	if (!was_in_service || !sm->serving)
		return;
	if (was_announced)
		emit(sm->events, &down_event, endpoint->port,
		     "virtual port down: %s (GUID 0x%016" PRIx64 ")", endpoint_label(endpoint).text,
		     endpoint->guid);
	sm_notify(sm, vport_left, endpoint);
}

void vport_went_down(struct sm *sm, struct vport *vport)
{
	vport_retire(sm, vport);
	vport_forget(vport);
	wire_set(vport->info, VPI_STATE, PORT_DOWN);
	vport->refusal = VPORT_ADMITTED;
	if (!vport->endpoint.guid)
		vport_remove(sm, vport);
}

void vport_lose_lid(struct sm *sm, struct vport *vport)
{
	vport_retire(sm, vport);
	fabric_set_lid(sm->fabric, &vport->endpoint, 0, 0);
	vport_record(sm, vport);
	if (vport_is_live(vport))
		node_request_setup(vport->endpoint.port->node);
}

void vport_remove(struct sm *sm, struct vport *vport)
{
	vport_retire(sm, vport);
	vport_set_guid(sm->fabric, vport, 0);
	vport_lose_lid(sm, vport);
	fabric_remove_guest(sm->fabric, &vport->endpoint);
}

void sm_retire_port(struct sm *sm, struct port *port)
{
	if (!port->end || !port->end->own.in_service)
		return;
	for_each_vport (vport, sm->fabric, port)
		vport_went_down(sm, vport);
	end_port_set_state(port, END_PORT_OUT_OF_SERVICE);
	if (sm->serving)
		sm_notify(sm, port_left, port);
}
