#include "plan/virtual_lids.h"

/* LEDGER_VIRTUAL_LID. Key: the LID. Value: the GUID of the physical port. */
enum { KEY_SIZE = 2, VALUE_SIZE = 8 };

uint64_t virtual_lid_owner(const struct sm *sm, unsigned lid)
{
	uint16_t key = GUINT16_TO_BE(lid);
	size_t size;
	const void *value = ledger_get(sm->ledger, LEDGER_VIRTUAL_LID, &key, KEY_SIZE, &size);

	return value && size == VALUE_SIZE ? wire_get(value, WIRE_BYTES(0, VALUE_SIZE)) : 0;
}

bool virtual_lid_reserve(struct sm *sm, unsigned lid, const struct port *owner)
{
	struct port *holder = fabric_port_at(sm->fabric, lid);
	uint16_t key = GUINT16_TO_BE(lid);
	uint64_t value = GUINT64_TO_BE(owner->end->own.guid);

	if (virtual_lid_owner(sm, lid) ||
	    (holder && holder->end->reachable && port_carries_traffic(holder)))
		return false;
	if (holder) {
		fabric_set_lid(sm->fabric, port_endpoint(holder), 0, 0);
		holder->node->unsettled = true;
	}
	ledger_put(sm->ledger, LEDGER_VIRTUAL_LID, &key, KEY_SIZE, &value, VALUE_SIZE);
	sm->fabric->version++;
	return true;
}

void virtual_lid_release(struct sm *sm, unsigned lid)
{
	uint16_t key = GUINT16_TO_BE(lid);

	if (!virtual_lid_owner(sm, lid))
		return;
	ledger_delete(sm->ledger, LEDGER_VIRTUAL_LID, &key, KEY_SIZE);
	sm->fabric->version++;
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
