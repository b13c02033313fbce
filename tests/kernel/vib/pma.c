// SPDX-License-Identifier: MIT OR GPL-2.0
/* The performance management agent. A Set clears the counters that it selects. */
#include <rdma/ib_pma.h>

#include "agent.h"

static int access_class_port_info(const struct query *query)
{
	struct ib_class_port_info *info = (void *)query->data;

	memset(info, 0, IB_MGMT_DEVICE_DATA);
	info->base_version = info->class_version = 1;
	info->capability_mask = IB_PMA_CLASS_CAP_EXT_WIDTH;
	ib_set_cpi_resp_time(info, 18);
	return OK;
}

static int access_counters(const struct query *query)
{
	struct ib_pma_portcounters *wire = (void *)query->data;
	struct port *port = port_named(query->node, wire->port_select);
	__be16 clear = query->set ? wire->counter_select : 0;
	struct counters *c;

	if (!port)
		return BAD_VALUE;
	c = &port->counters;
	c->downed *= !(clear & IB_PMA_SEL_LINK_DOWNED);
	c->relay_errors *= !(clear & cpu_to_be16(BIT(5)));
	c->discards *= !(clear & IB_PMA_SEL_PORT_XMIT_DISCARDS);
	c->sent_constraint *= !(clear & cpu_to_be16(BIT(7)));
	c->received_constraint *= !(clear & cpu_to_be16(BIT(8)));
	c->sent_words *= !(clear & IB_PMA_SEL_PORT_XMIT_DATA);
	c->received_words *= !(clear & IB_PMA_SEL_PORT_RCV_DATA);
	c->sent *= !(clear & IB_PMA_SEL_PORT_XMIT_PACKETS);
	c->received *= !(clear & IB_PMA_SEL_PORT_RCV_PACKETS);
	memset(query->data + 4, 0, IB_MGMT_DEVICE_DATA - 4);
	wire->link_downed_counter = min_t(u32, c->downed, U8_MAX);
	wire->port_rcv_switch_relay_errors = cpu_to_be16(min_t(u32, c->relay_errors, U16_MAX));
	wire->port_xmit_discards = cpu_to_be16(min_t(u32, c->discards, U16_MAX));
	wire->port_xmit_constraint_errors = min_t(u32, c->sent_constraint, U8_MAX);
	wire->port_rcv_constraint_errors = min_t(u32, c->received_constraint, U8_MAX);
	wire->port_xmit_data = cpu_to_be32(min_t(u64, c->sent_words, U32_MAX));
	wire->port_rcv_data = cpu_to_be32(min_t(u64, c->received_words, U32_MAX));
	wire->port_xmit_packets = cpu_to_be32(min_t(u64, c->sent, U32_MAX));
	wire->port_rcv_packets = cpu_to_be32(min_t(u64, c->received, U32_MAX));
	return OK;
}

static int access_extended_counters(const struct query *query)
{
	struct ib_pma_portcounters_ext *wire = (void *)query->data;
	struct port *port = port_named(query->node, wire->port_select);
	__be16 clear = query->set ? wire->counter_select : 0;
	struct counters *c;

	if (!port)
		return BAD_VALUE;
	c = &port->counters;
	c->sent_words *= !(clear & IB_PMA_SELX_PORT_XMIT_DATA);
	c->received_words *= !(clear & IB_PMA_SELX_PORT_RCV_DATA);
	c->sent *= !(clear & IB_PMA_SELX_PORT_XMIT_PACKETS);
	c->received *= !(clear & IB_PMA_SELX_PORT_RCV_PACKETS);
	memset(query->data + 4, 0, IB_MGMT_DEVICE_DATA - 4);
	wire->port_xmit_data = cpu_to_be64(c->sent_words);
	wire->port_rcv_data = cpu_to_be64(c->received_words);
	wire->port_xmit_packets = cpu_to_be64(c->sent);
	wire->port_rcv_packets = cpu_to_be64(c->received);
	return OK;
}

const struct mad_attribute performance_attributes[] = {
	{ IB_PMA_CLASS_PORT_INFO, ON_ALL, access_class_port_info },
	{ IB_PMA_PORT_COUNTERS, ON_ALL, access_counters },
	{ IB_PMA_PORT_COUNTERS_EXT, ON_ALL, access_extended_counters },
	{},
};
