#include "plan/virtual_lids.h"

/* LEDGER_VIRTUAL_LID. Key: the LID. Value: the GUID of the physical port. */
enum { KEY_SIZE = 2, VALUE_SIZE = 8 };

static uint64_t recorded_owner(const struct sm *sm, unsigned lid)
{
	uint16_t key = GUINT16_TO_BE(lid);
	size_t size;
	const void *value = ledger_get(sm->ledger, LEDGER_VIRTUAL_LID, &key, KEY_SIZE, &size);

	return value && size == VALUE_SIZE ? wire_get(value, WIRE_BYTES(0, VALUE_SIZE)) : 0;
}

/* Its index on its port is not known, so its LID stands in for that. */
static void add_endpoint(struct fabric *fabric, unsigned lid, uint64_t owner_guid)
{
	struct endpoint like = { .port_guid = owner_guid, .kind = ENDPOINT_VIRTUAL, .index = lid };
	struct endpoint *known = fabric_guest_at(fabric, owner_guid, ENDPOINT_VIRTUAL, lid);

	fabric_set_lid(fabric, known ?: fabric_add_guest(fabric, &like), lid, 0);
}

bool virtual_lid_reserve(struct sm *sm, unsigned lid, const struct port *owner)
{
	struct port *holder = fabric_port_at(sm->fabric, lid);
	uint16_t key = GUINT16_TO_BE(lid);
	uint64_t guid = port_endpoint(owner)->guid, value = GUINT64_TO_BE(guid);

	if (recorded_owner(sm, lid) ||
	    (holder && port_reachable(holder) && port_carries_traffic(holder)))
		return false;
	if (holder)
		node_request_setup(holder->node);
	ledger_put(sm->ledger, LEDGER_VIRTUAL_LID, &key, KEY_SIZE, &value, VALUE_SIZE);
	add_endpoint(sm->fabric, lid, guid);
	return true;
}

void virtual_lid_release(struct sm *sm, unsigned lid)
{
	uint16_t key = GUINT16_TO_BE(lid);
	struct endpoint *holder = fabric_endpoint_at(sm->fabric, lid);

	ledger_delete(sm->ledger, LEDGER_VIRTUAL_LID, &key, KEY_SIZE);
	if (holder && holder->kind == ENDPOINT_VIRTUAL)
		fabric_remove_guest(sm->fabric, holder);
}

static void load_one(void *fabric, unsigned lid, uint64_t owner_guid)
{
	const struct endpoint *holder = fabric_endpoint_at(fabric, lid);

	if (!holder || (holder->kind == ENDPOINT_OWN && !port_reachable(holder->port)))
		add_endpoint(fabric, lid, owner_guid);
}

void virtual_lids_load(struct sm *sm)
{
	for (struct endpoint *guest = fabric_next_guest(sm->fabric, NULL), *next; guest;
	     guest = next) {
		next = fabric_next_guest(sm->fabric, guest);
		if (guest->kind == ENDPOINT_VIRTUAL &&
		    (!guest->lid || recorded_owner(sm, guest->lid) != guest->port_guid))
			fabric_remove_guest(sm->fabric, guest);
	}
	virtual_lids_each(sm, load_one, sm->fabric);
}

struct visitor {
	virtual_lid_fn *visit;
	void *arg;
};

static void visit_record(void *arg, const struct ledger_record *record)
{
	const struct visitor *visitor = arg;
	unsigned lid = record->key_size == KEY_SIZE ? wire_get(record->key, WIRE_BYTES(0, 2)) : 0;

	if (lid_is_unicast(lid) && record->value_size == VALUE_SIZE)
		visitor->visit(visitor->arg, lid,
			       wire_get(record->value, WIRE_BYTES(0, VALUE_SIZE)));
}

void virtual_lids_each(const struct sm *sm, virtual_lid_fn *visit, void *arg)
{
	ledger_each(sm->ledger, LEDGER_VIRTUAL_LID, visit_record, &(struct visitor){ visit, arg });
}
