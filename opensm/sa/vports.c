/* The records in which a virtual port shows as an adapter of its own, on its host's link. */
#include "sa/private.h"

#define INFO(field) WIRE_AT(RECORD_INFO, field)

const struct vport *record_vport(const struct sa *sa, const uint8_t *record)
{
	return as_vport(fabric_endpoint_at(sa->sm->fabric, wire_get(record, RECORD_LID)));
}

/* After a takeover it is served before it has been read again. */
static unsigned local_port(const struct vport *vport)
{
	return wire_get(vport->node_info, VNI_LOCAL_PORT) ?: 1;
}

void list_vport_node(struct query *query, const struct vport *vport, uint8_t *record)
{
	memcpy(record + RECORD_INFO, vport->endpoint.port->node->info, NODE_INFO_SIZE);
	wire_set(record, INFO(NI_PORT_COUNT), wire_get(vport->node_info, VNI_PORT_COUNT) ?: 1);
	wire_set(record, INFO(NI_NODE_GUID), wire_get(vport->node_info, VNI_NODE_GUID));
	wire_set(record, INFO(NI_PORT_GUID), vport->endpoint.guid);
	wire_set(record, INFO(NI_PARTITION_CAP), vport_pkey_capacity(vport));
	wire_set(record, INFO(NI_LOCAL_PORT), local_port(vport));
	memcpy(record + NR_DESCRIPTION, vport->description, NODE_DESCRIPTION_SIZE);
	query_offer(query, record);
}

void list_vport_info(struct query *query, const struct vport *vport, uint8_t *record)
{
	const struct port *port = vport->endpoint.port;
	uint32_t capabilities = wire_get(port->info, PI_CAPABILITIES) & ~(CAP_IS_SM | CAP_CM);

	wire_set(record, PIR_PORT, local_port(vport));
	show_port_info(query, port, record + RECORD_INFO);
	wire_set(record, INFO(PI_LID), vport->endpoint.lid);
	wire_set(record, INFO(PI_LMC), 0);
	wire_set(record, INFO(PI_LOCAL_PORT), local_port(vport));
	wire_set(record, INFO(PI_CAPABILITIES),
		 capabilities | (wire_get(vport->info, VPI_HAS_CM) ? CAP_CM : 0));
	wire_set(record, INFO(PI_GUID_CAP), 1);
	wire_set(record, INFO(PI_PKEY_VIOLATIONS), wire_get(vport->info, VPI_PKEY_VIOLATIONS));
	wire_set(record, INFO(PI_QKEY_VIOLATIONS), wire_get(vport->info, VPI_QKEY_VIOLATIONS));
	query_offer(query, record);
}

void list_vport_pkeys(struct query *query, const struct vport *vport, uint8_t *record)
{
	const uint8_t *data;

	wire_set(record, PKR_PORT, local_port(vport));
	for (unsigned block = 0; (data = vport_pkey_block(vport, block)); block++) {
		wire_set(record, PKR_BLOCK, block);
		memcpy(record + RECORD_BLOCK, data, SMP_DATA_SIZE);
		query_offer_by(query, ~SA_BIT(PKR_PORT_BIT), record);
	}
}

void list_vport_guids(struct query *query, const struct vport *vport, uint8_t *record)
{
	wire_set(record, GIR_GUID(0), vport->endpoint.guid);
	query_offer(query, record);
}

void list_vport_link(struct query *query, const struct vport *vport, uint8_t *record)
{
	query->request.type->of_port(query, vport->endpoint.port, record);
}
