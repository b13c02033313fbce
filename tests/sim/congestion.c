/* A node's congestion control agent. It keeps the settings; no traffic is slowed by them. */
#include "fields.h"

enum { VALUES = 0x1000, PENDING = 0x100, MASK_BYTES = 32, ENTRIES_AT = 4, TABLE_BLOCK = 64 };
enum { SL_ENTRY_SIZE = 8, TABLE_ENTRY_SIZE = 2 };

#define SWITCH(name) IB_CC_SWITCH_CONGESTION_SETTING_##name##_F

uint32_t *sim_congestion(struct sim_port *port, int field, unsigned index)
{
	return (uint32_t *)(void *)sim_block(port, VALUES + field, index);
}

/* Stores a field if `set`, and in any case shows what is stored. */
static void serve_field(struct sim_port *port, uint8_t *data, int field, unsigned index, bool set)
{
	if (set)
		*sim_congestion(port, field, index) = get(data, field);
	put(data, field, *sim_congestion(port, field, index));
}

/* Bits of ports that the switch lacks read as 0. */
static void serve_mask(struct sim_port *port, uint8_t *data, int field, bool set)
{
	uint8_t sent[MASK_BYTES], shown[MASK_BYTES] = { 0 };

	mad_get_array(data, 0, field, sent);
	for (unsigned i = is_base_port0(port); i <= port->node->spec.port_count; i++) {
		unsigned byte = MASK_BYTES - 1 - i / 8;

		if (set)
			*sim_congestion(port, field, i) = sent[byte] >> i % 8 & 1;
		shown[byte] |= *sim_congestion(port, field, i) << i % 8;
	}
	mad_set_array(data, 0, field, shown);
}

static void serve_switch(struct sim_port *port, uint8_t *data, bool set)
{
	unsigned map = set ? get(data, SWITCH(CONTROL_MAP)) : 0;

	put(data, SWITCH(CONTROL_MAP), 0x1f);
	serve_mask(port, data, SWITCH(VICTIM_MASK), map & 1);
	serve_mask(port, data, SWITCH(CREDIT_MASK), map & 2);
	serve_field(port, data, SWITCH(THRESHOLD), 0, map & 4);
	serve_field(port, data, SWITCH(PACKET_SIZE), 0, map & 4);
	serve_field(port, data, SWITCH(CS_THRESHOLD), 0, map & 8);
	serve_field(port, data, SWITCH(CS_RETURN_DELAY), 0, map & 8);
	serve_field(port, data, SWITCH(MARKING_RATE), 0, map & 16);
}

#define for_each_sl_field(field)                            \
	for (int field = IB_CC_CA_CONGESTION_ENTRY_FIRST_F; \
	     field < IB_CC_CA_CONGESTION_ENTRY_LAST_F; field++)

static void serve_adapter(struct sim_port *port, uint8_t *data, bool set)
{
	unsigned map = set ? get(data, IB_CC_CA_CONGESTION_SETTING_CONTROL_MAP_F) : 0;
	unsigned place = set && port->node->congestion.agent == CONGESTION_AS_QIB ? PENDING : 0;

	serve_field(port, data, IB_CC_CA_CONGESTION_SETTING_PORT_CONTROL_F, 0, set);
	for (size_t sl = 0; sl < SL_COUNT; sl++)
		for_each_sl_field (field)
			serve_field(port, data + ENTRIES_AT + sl * SL_ENTRY_SIZE, field, place + sl,
				    map >> sl & 1);
}

static int serve_table(struct sim_port *port, uint8_t *data, unsigned block, bool set)
{
	const int limit = IB_CC_CONGESTION_CONTROL_TABLE_CCTI_LIMIT_F;
	unsigned room = (port->node->congestion.table_blocks ?: 2) * TABLE_BLOCK;
	bool as_qib = port->node->congestion.agent == CONGESTION_AS_QIB;

	if (block * TABLE_BLOCK >= room || (set && get(data, limit) >= room) ||
	    (!set && as_qib && block * TABLE_BLOCK > *sim_congestion(port, limit, 0)))
		return STATUS_BAD_VALUE;
	serve_field(port, data, limit, 0, set);
	for (size_t i = 0; i < TABLE_BLOCK; i++)
		for (int field = IB_CC_CONGESTION_CONTROL_TABLE_ENTRY_FIRST_F;
		     field < IB_CC_CONGESTION_CONTROL_TABLE_ENTRY_LAST_F; field++)
			serve_field(port, data + ENTRIES_AT + i * TABLE_ENTRY_SIZE, field,
				    block * TABLE_BLOCK + i, set);
	if (as_qib && !set)
		put(data, limit, (block + 1) * TABLE_BLOCK - 1);
	for (unsigned sl = 0; as_qib && set && sl < SL_COUNT; sl++)
		for_each_sl_field (field)
			*sim_congestion(port, field, sl) =
				*sim_congestion(port, field, PENDING + sl);
	return 0;
}

int congestion_serve(struct packet *packet)
{
	struct sim_port *port = packet->to;
	struct sim_node *node = port->node;
	uint8_t *mad = packet->mad, *data = mad + IB_CC_DATA_OFFS;
	unsigned attribute = get(mad, IB_MAD_ATTRID_F);
	bool set = get(mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_SET;

	*(set ? &node->congestion.sets : &node->congestion.gets) += 1;
	if (node->congestion.agent == CONGESTION_SILENT ||
	    (node->congestion.key && node->congestion.key != get64(mad, IB_CC_CCKEY_F)))
		return NO_REPLY;
	if (get(mad, IB_MAD_CLASSVER_F) != 2)
		return STATUS_BAD_VERSION;
	if (node->congestion.agent == CONGESTION_LACKED)
		return STATUS_BAD_ATTRIBUTE;
	set &= node->congestion.agent != CONGESTION_IGNORES_SETS;
	if (attribute == IB_CC_ATTR_CONGESTION_INFO)
		put(data, IB_CC_CONGESTION_INFO_CONTROL_TABLE_CAP_F,
		    is_switch(node)		  ? 0 :
		    node->congestion.table_blocks ?:
						    2);
	else if (attribute == IB_CC_ATTR_SWITCH_CONGESTION_SETTING && is_switch(node))
		serve_switch(port, data, set);
	else if (attribute == IB_CC_ATTR_CA_CONGESTION_SETTING && !is_switch(node))
		serve_adapter(port, data, set);
	else if (attribute == IB_CC_ATTR_CONGESTION_CONTROL_TABLE && !is_switch(node))
		return serve_table(port, data, get(mad, IB_MAD_ATTRMOD_F), set);
	else
		return STATUS_BAD_ATTRIBUTE;
	return 0;
}
