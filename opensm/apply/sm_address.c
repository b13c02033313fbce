#include "apply/sm_address.h"

#include <string.h>

static wire_field key_field(unsigned slot)
{
	return WIRE_BYTES(2 * slot, 2);
}

static void ask_to_register(struct port *port)
{
	port->end->must_refresh_sm = false;
	endpoint_ask_to_reregister(&port->end->own);
}

/* The Set's tag is the slot in its block. */
static void write_slot(struct pass *pass, struct port *port, const uint8_t *block,
		       uint32_t modifier, unsigned slot, uint16_t key, pass_reply_fn *then)
{
	struct smp_request request = { .method = METHOD_SET,
				       .attribute = ATTR_PKEY_TABLE,
				       .modifier = modifier,
				       .tag = slot };

	memcpy(request.data, block, SMP_DATA_SIZE);
	wire_set(request.data, key_field(slot), key);
	pass_send(pass, port, &request, then);
}

/* After a failure the key may be in the table, so a later sweep reads that and cleans it. */
static bool slot_was_written(struct pass *pass, struct port *port,
			     const struct smp_request *request, const struct smp_reply *reply)
{
	wire_field key = key_field(request->tag);

	if (reply->outcome == MAD_OK &&
	    !((wire_get(reply->data, key) ^ wire_get(request->data, key)) & PKEY_BASE))
		return true;
	if (reply->outcome == MAD_OK || reply->outcome == MAD_REFUSED)
		ask_to_register(port);
	port_doubt_pkeys(port);
	node_request_setup(port->node);
	pass->incomplete = true;
	return false;
}

static void key_removed(struct pass *pass, struct port *port, const struct smp_request *request,
			const struct smp_reply *reply)
{
	if (slot_was_written(pass, port, request, reply))
		port->end->must_refresh_sm = false;
}

static void key_added(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	if (slot_was_written(pass, port, request, reply))
		write_slot(pass, port, request->data, request->modifier, request->tag, 0,
			   key_removed);
}

/* The last slot of a block with this key, or -1. Never index 0, which IPoIB and MPI use. */
static int find_slot(const struct port *port, unsigned block, const uint8_t *keys, uint16_t key)
{
	unsigned first = block * PKEY_BLOCK_SIZE;

	for (int slot = (int)MIN(port_pkey_capacity(port) - first, PKEY_BLOCK_SIZE) - 1;
	     slot >= !first; slot--)
		if ((wire_get(keys, key_field(slot)) & PKEY_BASE) == key)
			return slot;
	return -1;
}

static pass_reply_fn got_block;

static void use_block(struct pass *pass, struct port *port, unsigned block, const uint8_t *keys)
{
	uint16_t key = policy_unused_pkey(pass->sm->policy, pass->sm->tenant_table, PKEY_BASE);
	int left_behind = find_slot(port, block, keys, key),
	    empty = find_slot(port, block, keys, 0);

	if (key && left_behind >= 0) /* its removal is an event too */
		write_slot(pass, port, keys, block, left_behind, 0, key_removed);
	else if (key && empty >= 0)
		write_slot(pass, port, keys, block, empty, key, key_added);
	else if (key && block)
		pass_get(pass, port, ATTR_PKEY_TABLE, block - 1, got_block);
	else
		ask_to_register(port);
}

/* After silence, a later sweep tries again. */
static void got_block(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	if (reply->outcome == MAD_OK)
		use_block(pass, port, request->modifier, reply->data);
	else if (reply->outcome == MAD_REFUSED)
		ask_to_register(port);
}

/* A block with keys comes from the port, so that no outdated copy can give a key back. */
static void toggle_key(struct pass *pass, struct port *port)
{
	static const uint8_t no_keys[SMP_DATA_SIZE];
	unsigned last = (port_pkey_capacity(port) - 1) / PKEY_BLOCK_SIZE;

	if (last && port_pkeys_known(port) && port->pkeys->count < last * PKEY_BLOCK_SIZE)
		use_block(pass, port, last, no_keys);
	else
		pass_get(pass, port, ATTR_PKEY_TABLE, last, got_block);
}

void refresh_sm_address(struct pass *pass, struct port *port)
{
	struct end_port *end = port->end;

	/* No client runs on a base port 0, and a link that is yet to come up is an event itself. */
	end->must_refresh_sm &= !end->must_reregister && port_carries_traffic(port) &&
				(port->number || wire_get(port->node->sw->info, SI_ENHANCED_PORT0));
	if (end->must_refresh_sm &&
	    wire_get(port->info, PI_SM_LID) == pass->sm->fabric->self->end->own.lid)
		toggle_key(pass, port);
}

void refresh_sm_addresses(struct pass *pass, struct node *node)
{
	for_each_port (port, node)
		if (port->end && port->end->reachable)
			refresh_sm_address(pass, port);
}
