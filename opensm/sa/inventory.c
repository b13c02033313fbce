/* What the SA can do, and the records of nodes, ports, cables, switches and managers. */
#include "sa/private.h"

#define INFO(field) WIRE_AT(RECORD_INFO, field)

enum { RESPONSE_TIME_CODE = 16 }; /* 268 ms */

static bool list_class_port_info(struct query *query)
{
	uint8_t record[CLASS_PORT_INFO_SIZE] = {};

	wire_set(record, CPI_BASE_VERSION, 1);
	wire_set(record, CPI_CLASS_VERSION, SA_CLASS_VERSION);
	wire_set(record, CPI_CAPABILITIES,
		 SA_CAN_GET_NOTICE | SA_CAN_MULTICAST | SA_CAN_MULTIPATH |
			 SA_CAN_MATCH_CAPABILITIES);
	wire_set(record, CPI_CAPABILITIES2,
		 (query->request.sm->policy->qos ? SA_CAN2_QOS : 0) | SA_CAN2_MULTICAST_TOP |
			 SA_CAN2_ALIAS_GUIDS | SA_CAN2_EXTENDED_SPEEDS |
			 SA_CAN2_MATCH_CAPABILITIES2 | SA_CAN2_SEND_ONLY_FULL | SA_CAN2_WIDTH_2X |
			 SA_CAN2_HDR | SA_CAN2_MATCH_ALL_PORT_INFO | SA_CAN2_MULTICAST_SERVICES);
	wire_set(record, CPI_RESPONSE_TIME, RESPONSE_TIME_CODE);
	wire_set(record, CPI_REDIRECT_QPN, 1);
	wire_set(record, CPI_REDIRECT_QKEY, GSI_QKEY);
	wire_set(record, CPI_TRAP_QKEY, GSI_QKEY);
	query_add(query, record);
	return false;
}

const struct record_type class_port_info = {
	"ClassPortInfo",	   SA_CLASS_PORT_INFO,		 CLASS_PORT_INFO_SIZE,
	.only_method = METHOD_GET, .step = list_class_port_info,
};

/* NodeRecord. In all of these the LID has narrowed the query already. */

static const struct component node_components[] = {
	[2] = { INFO(NI_BASE_VERSION) },
	{ INFO(NI_CLASS_VERSION) },
	{ INFO(NI_TYPE) },
	{ INFO(NI_PORT_COUNT) },
	{ INFO(NI_SYSTEM_GUID) },
	[NR_NODE_GUID_BIT] = { INFO(NI_NODE_GUID) },
	[NR_PORT_GUID_BIT] = { INFO(NI_PORT_GUID) },
	{ INFO(NI_PARTITION_CAP) },
	{ INFO(NI_DEVICE_ID) },
	{ INFO(NI_REVISION) },
	{ INFO(NI_LOCAL_PORT) },
	{ INFO(NI_VENDOR_ID) },
	{ WIRE_BYTES(NR_DESCRIPTION, NODE_DESCRIPTION_SIZE), MATCH_TEXT },
};

static enum sa_status open_nodes(struct query *query)
{
	const struct pattern *pattern = &query->request.pattern;

	if (pattern_has(pattern, NR_PORT_GUID_BIT))
		query_narrow(query,
			     fabric_base_endpoint(pattern->fabric,
						  wire_get(pattern->wanted, INFO(NI_PORT_GUID))));

	const struct node *node =
		fabric_node(pattern->fabric, wire_get(pattern->wanted, INFO(NI_NODE_GUID)));

	/* A virtual port's node is in no index. */
	if (pattern_has(pattern, NR_NODE_GUID_BIT) &&
	    (node || !ledger_count(query->request.sm->ledger, LEDGER_VPORT)))
		query_narrow_to_node(query, node);
	return SA_OK;
}

static void list_node(struct query *query, const struct port *port, uint8_t *record)
{
	memcpy(record + RECORD_INFO, port->node->info, NODE_INFO_SIZE);
	wire_set(record, INFO(NI_PORT_GUID), port_endpoint(port)->guid);
	wire_set(record, INFO(NI_LOCAL_PORT), port->number);
	memcpy(record + NR_DESCRIPTION, port->node->description, NODE_DESCRIPTION_SIZE);
	query_offer(query, record);
}

const struct record_type node_records = {
	"NodeRecord",
	SA_NODE_RECORD,
	NODE_RECORD_SIZE,
	COMPONENTS(node_components),
	.open = open_nodes,
	.of_port = list_node,
	.of_vport = list_vport_node,
};

/* PortInfoRecord */

static const struct component port_info_components[] = {
	[1] = { PIR_PORT },
	[3] = { INFO(PI_M_KEY) },
	{ INFO(PI_PREFIX) },
	{ INFO(PI_LID) },
	{ INFO(PI_SM_LID) },
	{ INFO(PI_CAPABILITIES), MATCH_CAPABILITIES },
	{ INFO(PI_DIAG_CODE) },
	{ INFO(PI_M_KEY_LEASE) },
	[10] = { INFO(PI_LOCAL_PORT) },
	{ INFO(PI_WIDTH_ENABLED) },
	{ INFO(PI_WIDTH_SUPPORTED) },
	{ INFO(PI_WIDTH_ACTIVE) },
	{ INFO(PI_SPEED_SUPPORTED) },
	{ INFO(PI_STATE) },
	{ INFO(PI_PHYS_STATE) },
	{ INFO(PI_DOWN_DEFAULT) },
	{ INFO(PI_M_KEY_PROTECTION) },
	[20] = { INFO(PI_LMC) },
	{ INFO(PI_SPEED_ACTIVE) },
	{ INFO(PI_SPEED_ENABLED) },
	{ INFO(PI_NEIGHBOR_MTU) },
	{ INFO(PI_SM_SL) },
	{ INFO(PI_VL_CAP) },
	{ INFO(PI_INIT_TYPE) },
	{ INFO(PI_VL_HIGH_LIMIT) },
	{ INFO(PI_VL_ARB_HIGH_CAP) },
	{ INFO(PI_VL_ARB_LOW_CAP) },
	[30] = { INFO(PI_INIT_TYPE_REPLY) },
	{ INFO(PI_MTU_CAP) },
	{ INFO(PI_VL_STALL_COUNT) },
	{ INFO(PI_HOQ_LIFE) },
	{ INFO(PI_OPERATIONAL_VLS) },
	{ INFO(PI_ENFORCE_INBOUND) },
	{ INFO(PI_ENFORCE_OUTBOUND) },
	{ INFO(PI_FILTER_RAW_INBOUND) },
	{ INFO(PI_FILTER_RAW_OUTBOUND) },
	{ INFO(PI_M_KEY_VIOLATIONS) },
	[40] = { INFO(PI_PKEY_VIOLATIONS) },
	{ INFO(PI_QKEY_VIOLATIONS) },
	{ INFO(PI_GUID_CAP) },
	{ INFO(PI_CLIENT_REREGISTER) },
	[45] = { INFO(PI_SUBNET_TIMEOUT) },
	[47] = { INFO(PI_RESPONSE_TIME) },
	{ INFO(PI_PHY_ERRORS) },
	{ INFO(PI_OVERRUN_ERRORS) },
	[50] = { INFO(PI_MAX_CREDIT_HINT) },
	[52] = { INFO(PI_ROUND_TRIP) },
	{ INFO(PI_CAPABILITIES2), MATCH_CAPABILITIES },
	{ INFO(PI_SPEED_EXT_ACTIVE) },
	{ INFO(PI_SPEED_EXT_SUPPORTED) },
	[57] = { INFO(PI_SPEED_EXT_ENABLED) },
};

/* A client that predates extended speeds is shown the fastest that it knows. */
static void show_as_qdr(uint8_t *info)
{
	enum { QDR = 1 << SPEED_QDR };

	wire_set(info, PI_SPEED_SUPPORTED, wire_get(info, PI_SPEED_SUPPORTED) | QDR);
	wire_set(info, PI_SPEED_ENABLED, wire_get(info, PI_SPEED_ENABLED) | QDR);
	wire_set(info, PI_SPEED_ACTIVE, QDR);
}

void show_port_info(const struct query *query, const struct port *port, uint8_t *info)
{
	const struct pattern *pattern = &query->request.pattern;
	bool modern = pattern_has(pattern, PIR_OPTIONS_BIT) &&
		      wire_get(pattern->wanted, PIR_KNOWS_EXTENDED_SPEEDS);

	memcpy(info, port->info, PORT_INFO_SIZE);
	wire_set(info, PI_M_KEY, 0);
	if (!modern && port_mode(port).speed >= SPEED_FDR)
		show_as_qdr(info);
}

static void list_port_info(struct query *query, const struct port *end, uint8_t *record)
{
	for_each_port (port, end->node) {
		if (port_owner(port) != end || !port->known)
			continue;
		wire_set(record, PIR_PORT, port->number);
		show_port_info(query, port, record + RECORD_INFO);
		query_offer(query, record);
	}
}

const struct record_type port_info_records = {
	"PortInfoRecord",	   SA_PORT_INFO_RECORD,
	PORT_INFO_RECORD_SIZE,	   COMPONENTS(port_info_components),
	.of_port = list_port_info, .of_vport = list_vport_info,
};

/* LinkRecord */

static const struct component link_components[] = {
	[1] = { LR_PORT },
	{ LR_TO_PORT },
	{ LR_TO_LID, MATCH_LID },
};

static void list_links(struct query *query, const struct port *end, uint8_t *record)
{
	for_each_port (port, end->node) {
		const struct endpoint *far =
			port->peer ? port_endpoint(port_owner(port->peer)) : NULL;

		if (!far || port_owner(port) != end || !request_sees(&query->request, far))
			continue;
		wire_set(record, LR_PORT, port->number);
		wire_set(record, LR_TO_PORT, port->peer->number);
		wire_set(record, LR_TO_LID, far->lid);
		query_offer(query, record);
	}
}

const struct record_type link_records = {
	"LinkRecord",	       SA_LINK_RECORD, LINK_RECORD_SIZE, COMPONENTS(link_components),
	.of_port = list_links,
};

/* SwitchInfoRecord */

static const struct component switch_info_components[] = {
	[2] = { INFO(SI_LINEAR_CAP) },
	{ INFO(WIRE_BYTES(2, 2)) }, /* RandomFDBCap */
	{ INFO(SI_MULTICAST_CAP) },
	{ INFO(SI_LINEAR_TOP) },
	{ INFO(WIRE_BYTES(8, 1)) }, /* the three default ports */
	{ INFO(WIRE_BYTES(9, 1)) },
	{ INFO(WIRE_BYTES(10, 1)) },
	{ INFO(SI_LIFETIME) },
	{ INFO(SI_PORT_STATE_CHANGE) },
	{ INFO(SI_OPTIMIZED_SL2VL) },
	{ INFO(WIRE_BYTES(12, 2)) }, /* LIDsPerPort */
	{ INFO(SI_ENFORCEMENT_CAP) },
	{ INFO(SI_CAN_ENFORCE_INBOUND) },
	{ INFO(SI_CAN_ENFORCE_OUTBOUND) },
	{ INFO(WIRE_BITS(16, 2, 1)) }, /* can filter raw packets, inbound and outbound */
	{ INFO(WIRE_BITS(16, 3, 1)) },
	{ INFO(SI_ENHANCED_PORT0) },
};

static void list_switch_info(struct query *query, const struct port *port, uint8_t *record)
{
	if (!port->node->sw)
		return;
	memcpy(record + RECORD_INFO, port->node->sw->info, SWITCH_INFO_SIZE);
	query_offer(query, record);
}

const struct record_type switch_info_records = {
	"SwitchInfoRecord",	     SA_SWITCH_INFO_RECORD,
	SWITCH_INFO_RECORD_SIZE,     COMPONENTS(switch_info_components),
	.of_port = list_switch_info,
};

/* SMInfoRecord */

static const struct component sm_info_components[] = {
	{ RECORD_LID, MATCH_LID }, [2] = { INFO(SMI_GUID) }, { INFO(SMI_KEY) },
	{ INFO(SMI_ACTIVITY) },	   { INFO(SMI_PRIORITY) },   { INFO(SMI_STATE) },
};

static bool list_sm_info(struct query *query)
{
	const struct sa *sa = query->request.sa;
	struct sm *sm = sa->sm;
	GArray *managers = g_array_new(false, false, sizeof(struct sa_manager));

	sm_notify(sm, list_managers, managers);
	for_each_element (const struct sa_manager, manager, managers) {
		const struct endpoint *base = fabric_base_endpoint(sm->fabric, manager->port_guid);
		uint8_t record[SM_INFO_RECORD_SIZE] = {};

		if (!request_sees(&query->request, base))
			continue;
		wire_set(record, RECORD_LID, base->lid);
		wire_set(record, INFO(SMI_GUID), manager->port_guid);
		wire_set(record, INFO(SMI_ACTIVITY), manager->activity);
		wire_set(record, INFO(SMI_PRIORITY), manager->priority);
		wire_set(record, INFO(SMI_STATE), manager->state);
		query_offer(query, record);
	}
	g_array_unref(managers);
	return false;
}

const struct record_type sm_info_records = {
	"SMInfoRecord",	      SA_SM_INFO_RECORD,
	SM_INFO_RECORD_SIZE,  COMPONENTS(sm_info_components),
	.step = list_sm_info,
};
