/* LEDGER_ACCEPTED. Key: a switch's GUID. Value: a 32-bit digest. No record if all ports show right.
 */
#include "sweep/accepted.h"

#include "apply/port_info.h"
#include "plan/port_info.h"

enum { DIGEST_SIZE = 4, DIGEST = WIRE_BYTES(0, DIGEST_SIZE) };

static GPtrArray *running_ports(struct node *node)
{
	GPtrArray *ports = g_ptr_array_new();

	for_each_port (port, node) {
		struct port *both[] = { port, port_far_end(port) };

		for (size_t i = 0; i < G_N_ELEMENTS(both); i++)
			if (both[i] && (!port->number || port->peer) && port_is_writable(both[i]) &&
			    port_carries_traffic(both[i]))
				g_ptr_array_add(ports, both[i]);
	}
	return ports;
}

/* A takeover changes the manager's address, and nothing else. */
static uint32_t digest_without_sm(uint8_t *info)
{
	wire_set(info, PI_SM_LID, 0);
	wire_set(info, PI_SM_SL, 0);
	return port_info_digest(info);
}

/* Of what is wanted and what is shown, where the two differ; 0 if nowhere. */
static uint32_t digest_differences(const struct sm *sm, const GPtrArray *ports)
{
	uint32_t digest = 0;

	for_each_pointer (struct port, port, ports) {
		uint8_t wanted[PORT_INFO_SIZE], shown[PORT_INFO_SIZE];

		plan_port_info(sm, port, wanted);
		port_info_shown(port, shown);

		uint32_t of_wanted = digest_without_sm(wanted), of_shown = digest_without_sm(shown);

		if (of_wanted != of_shown)
			digest = ((digest * 31 + port->number) * 31 + of_wanted) * 31 + of_shown;
	}
	return digest;
}

void accepted_record(struct sm *sm, struct node *node)
{
	g_autoptr(GPtrArray) ports = running_ports(node);
	uint32_t digest = digest_differences(sm, ports);
	uint8_t record[DIGEST_SIZE] = { 0 };

	for_each_pointer (struct port, port, ports)
		if (digest && port_needs_settings(sm, port))
			digest = 0;
	wire_set(record, DIGEST, digest);
	if (digest)
		ledger_put(sm->ledger, LEDGER_ACCEPTED, NUMBER_KEY(node->guid), record,
			   sizeof(record));
	else
		ledger_delete(sm->ledger, LEDGER_ACCEPTED, NUMBER_KEY(node->guid));
}

void accepted_inherit(struct sm *sm, struct node *node)
{
	size_t size;
	const uint8_t *record =
		ledger_get(sm->ledger, LEDGER_ACCEPTED, NUMBER_KEY(node->guid), &size);

	if (!record || size != DIGEST_SIZE)
		return;

	g_autoptr(GPtrArray) ports = running_ports(node);

	if (digest_differences(sm, ports) != wire_get(record, DIGEST))
		return;
	for_each_pointer (struct port, port, ports) {
		uint8_t wanted[PORT_INFO_SIZE];

		plan_port_info(sm, port, wanted);
		if (wire_get(wanted, PI_SM_LID) == wire_get(port->info, PI_SM_LID) &&
		    wire_get(wanted, PI_SM_SL) == wire_get(port->info, PI_SM_SL))
			port->accepted = port_info_digest(wanted);
	}
}
