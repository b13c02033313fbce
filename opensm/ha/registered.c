/*
 * The list of the ports whose registrations the ledger holds in full.
 *
 * A complete ledger is complete for those alone. A port that its master could not reach, or had yet
 * to ask, runs on with registrations that are not in it, so the next master must ask that port.
 *
 * LEDGER_REGISTERED_PORT. Key: the port GUID. Value: empty.
 */
#include "ha/internal.h"
#include "sweep/sweeper.h"

void ha_on_port_arrived(struct ha *ha, struct port *port)
{
	if (!port->end->must_reregister && !ha->master.contested)
		ledger_put(ha->sm->ledger, LEDGER_REGISTERED_PORT, NUMBER_KEY(port->end->own.guid),
			   "", 0);
	else if (ha->master.registered == REGISTERED_CURRENT)
		ha->master.registered = REGISTERED_OUTDATED;
}

void ha_on_port_left(struct ha *ha, struct port *port)
{
	ledger_delete(ha->sm->ledger, LEDGER_REGISTERED_PORT, NUMBER_KEY(port->end->own.guid));
}

void registered_inherit(struct ha *ha, bool complete)
{
	if (!complete)
		ledger_clear(ha->sm->ledger, LEDGER_REGISTERED_PORT);
	ha->master.registered = complete ? REGISTERED_INHERITED : REGISTERED_OUTDATED;
}

void registered_check(struct ha *ha)
{
	if (ha->master.registered != REGISTERED_INHERITED || ha->sm->state != SM_MASTER)
		return;
	for_each_reachable_port (port, ha->sm->fabric)
		if (port_carries_traffic(port) &&
		    !ledger_get(ha->sm->ledger, LEDGER_REGISTERED_PORT,
				NUMBER_KEY(port->end->own.guid), NULL))
			endpoint_ask_to_reregister(port_endpoint(port));
}

/* From here on the sweeps themselves ask each port that they meet running. */
void ha_on_published(struct ha *ha)
{
	if (ha->master.registered == REGISTERED_INHERITED &&
	    !sweeper_status(ha->sweeper)->repairs_first)
		ha->master.registered = REGISTERED_OUTDATED;
}

static void drop_if_absent(void *arg, const struct ledger_record *record)
{
	struct sm *sm = arg;
	const struct port *port = fabric_port(sm->fabric, ledger_key_number(record));

	if (!port || !port->end->own.in_service)
		ledger_delete(sm->ledger, LEDGER_REGISTERED_PORT, record->key, record->key_size);
}

void registered_update(struct ha *ha)
{
	if (ha->master.registered != REGISTERED_OUTDATED)
		return;
	ha->master.registered = REGISTERED_CURRENT;
	ledger_each(ha->sm->ledger, LEDGER_REGISTERED_PORT, drop_if_absent, ha->sm);
	for_each_node (node, ha->sm->fabric)
		for_each_port (port, node)
			if (port->end && port->end->own.in_service)
				ha_on_port_arrived(ha, port);
}
