/*
 * The roster: the ports whose registrations the ledger holds in full.
 *
 * A whole ledger is whole for those alone. A port that its master could not reach, or had yet to
 * ask, runs on with registrations that are not in it, so the next master must ask that port.
 *
 * LEDGER_ROSTER. Key: the port GUID. Value: empty.
 */
#include "ha/internal.h"

static bool is_listed(const struct sm *sm, const struct port *port)
{
	uint64_t key = GUINT64_TO_BE(port->end->own.guid);

	return ledger_get(sm->ledger, LEDGER_ROSTER, &key, sizeof(key), NULL);
}

void ha_on_port_arrived(struct ha *ha, struct port *port)
{
	uint64_t key = GUINT64_TO_BE(port->end->own.guid);

	if (port->end->must_reregister || ha->contested)
		ha->roster_outdated = true;
	else
		ledger_put(ha->sm->ledger, LEDGER_ROSTER, &key, sizeof(key), "", 0);
}

void ha_on_port_left(struct ha *ha, struct port *port)
{
	uint64_t key = GUINT64_TO_BE(port->end->own.guid);

	ledger_delete(ha->sm->ledger, LEDGER_ROSTER, &key, sizeof(key));
}

void roster_inherit(struct ha *ha, bool whole)
{
	if (!whole)
		ledger_clear(ha->sm->ledger, LEDGER_ROSTER);
	ha->roster_unchecked = whole;
	ha->roster_outdated = true;
}

void roster_check(struct ha *ha)
{
	if (!ha->roster_unchecked || ha->sm->state != SM_MASTER)
		return;
	for_each_node (node, ha->sm->fabric)
		for_each_port (port, node)
			if (port->end && port->end->reachable && port_carries_traffic(port) &&
			    !is_listed(ha->sm, port))
				port->end->must_reregister = node->unsettled = true;
}

/* From here on the sweeps themselves ask each port that they meet running. */
void ha_on_published(struct ha *ha)
{
	ha->roster_unchecked = false;
}

static void drop_if_absent(void *arg, const struct ledger_record *record)
{
	struct sm *sm = arg;
	const struct port *port = NULL;

	if (record->key_size == sizeof(uint64_t))
		port = fabric_port(sm->fabric, wire_get(record->key, WIRE_BYTES(0, 8)));
	if (!port || !port->end->own.in_service)
		ledger_delete(sm->ledger, LEDGER_ROSTER, record->key, record->key_size);
}

void roster_update(struct ha *ha)
{
	if (!ha->roster_outdated || ha->roster_unchecked)
		return;
	ha->roster_outdated = false;
	ledger_each(ha->sm->ledger, LEDGER_ROSTER, drop_if_absent, ha->sm);
	for_each_node (node, ha->sm->fabric)
		for_each_port (port, node)
			if (port->end && port->end->own.in_service)
				ha_on_port_arrived(ha, port);
}
