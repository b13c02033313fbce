/*
 * Records that are blocks of a device's table: forwarding, P_Keys, SL2VL and VL arbitration.
 * What the cache does not hold is read from the device when it is asked for.
 */
#include "apply/mft.h"
#include "apply/reconciler.h"
#include "plan/qos.h"
#include "routing/multicast.h"
#include "sa/private.h"

static unsigned blocks_for(unsigned entries, unsigned block_size)
{
	return (entries + block_size - 1) / block_size;
}

struct port *record_port(const struct sa *sa, uint8_t *record, wire_field number_field)
{
	const struct endpoint *base = sa_sender(sa, wire_get(record, RECORD_LID));
	struct port *end = base ? base->port : NULL;
	unsigned number = number_field ? wire_get(record, number_field) : 0;

	if (end && (number <= end->node->port_count || as_vport(base)))
		return end->node->sw ? &end->node->ports[number] : end;
	wire_set(record, RECORD_LID, 0);
	return NULL;
}

struct port *locate_block(struct port *port, uint16_t attribute, unsigned block, uint8_t *record,
			  struct smp_request *smp)
{
	unsigned size = port ? block_size(port, attribute, block) : 0;
	const uint8_t *held = size ? block_held(port, attribute, block) : NULL;

	if (held)
		memcpy(record + RECORD_BLOCK, held, size);
	if (held || !size)
		return NULL;
	smp->attribute = attribute;
	smp->modifier = block_modifier(port, attribute, block);
	return port;
}

/* An adapter's LID names the port already, so clients leave its number 0. */
static void offer_block(struct query *query, const struct port *end, uint64_t port_bits,
			const uint8_t *record)
{
	query_offer_by(query, end->node->sw ? UINT64_MAX : ~port_bits, record);
}

/* LinearForwardingTableRecord */

static const struct component lft_components[] = { [1] = { LFTR_BLOCK } };

static void list_lft(struct query *query, const struct port *port, uint8_t *record)
{
	const struct switch_state *sw = port->node->sw;

	if (!sw)
		return;

	unsigned top = MIN(wire_get(sw->info, SI_LINEAR_TOP), LID_UNICAST_MAX);

	for (unsigned block = 0; block <= top / LFT_BLOCK_SIZE; block++) {
		unsigned first = block * LFT_BLOCK_SIZE;

		wire_set(record, LFTR_BLOCK, block);
		memset(record + RECORD_BLOCK, NO_ROUTE, LFT_BLOCK_SIZE);
		if (sw->lft && first < sw->lft_size)
			memcpy(record + RECORD_BLOCK, sw->lft + first,
			       MIN(LFT_BLOCK_SIZE, sw->lft_size - first));
		query_offer(query, record);
	}
}

const struct record_type lft_records = {
	"LFTRecord",	     SA_LFT_RECORD, BLOCK_RECORD_SIZE, COMPONENTS(lft_components),
	.of_port = list_lft,
};

/* MulticastForwardingTableRecord */

static const struct component mft_components[] = { [1] = { MFTR_POSITION }, [3] = { MFTR_BLOCK } };

static unsigned mft_positions(const struct node *node)
{
	return node->port_count / MASK_PORTS + 1;
}

/* Up to the last in which the switch forwards anything. */
static unsigned mft_blocks_used(struct sa *sa, const struct node *node)
{
	static const uint8_t empty[SMP_DATA_SIZE];
	unsigned blocks = blocks_for(groups_top_mlid(sa->groups) - LID_UNICAST_MAX, MFT_BLOCK_SIZE);
	uint8_t data[SMP_DATA_SIZE];

	for (; blocks; blocks--, sa->work++)
		for (unsigned position = 0; position < mft_positions(node); position++)
			if (mft_block(node, blocks - 1, position, data) &&
			    memcmp(data, empty, sizeof(data)) != 0)
				return blocks;
	return 0;
}

static void list_mft(struct query *query, const struct port *port, uint8_t *record)
{
	const struct node *node = port->node;
	unsigned blocks = node->sw ? mft_blocks_used(query->request.sa, node) : 0;

	for (unsigned block = 0; block < blocks; block++)
		for (unsigned position = 0; position < mft_positions(node); position++) {
			wire_set(record, MFTR_POSITION, position);
			wire_set(record, MFTR_BLOCK, block);
			mft_block(node, block, position, record + RECORD_BLOCK);
			query_offer(query, record);
		}
}

const struct record_type mft_records = {
	"MFTRecord",	     SA_MFT_RECORD, BLOCK_RECORD_SIZE, COMPONENTS(mft_components),
	.of_port = list_mft,
};

/* P_KeyTableRecord */

static const struct component pkey_components[] = {
	[1] = { PKR_BLOCK }, [PKR_PORT_BIT] = { PKR_PORT }
};

static void list_pkey_tables(struct query *query, const struct port *end, uint8_t *record)
{
	const struct node *node = end->node;

	for_each_port (port, node) {
		if (port_owner(port) != end || (port != end && !port->peer))
			continue;
		wire_set(record, PKR_PORT, port->number);
		for (unsigned block = 0; block_size(port, ATTR_PKEY_TABLE, block); block++) {
			wire_set(record, PKR_BLOCK, block);
			offer_block(query, end, SA_BIT(PKR_PORT_BIT), record);
		}
	}
}

static struct port *locate_pkeys(struct sa *sa, uint8_t *record, struct smp_request *smp)
{
	if (record_vport(sa, record)) /* it was listed with its data */
		return NULL;
	return locate_block(record_port(sa, record, PKR_PORT), ATTR_PKEY_TABLE,
			    wire_get(record, PKR_BLOCK), record, smp);
}

/*
 * OpenSM sends this one number with its low byte first, and saquery, the record's only reader,
 * prints it on that understanding. In requests it is big-endian like any other.
 */
static void swap_block_number(struct sa *sa, uint8_t *record)
{
	wire_set(record, PKR_BLOCK, GUINT16_SWAP_LE_BE(wire_get(record, PKR_BLOCK)));
}

const struct record_type pkey_table_records = {
	"PKeyTableRecord",	     SA_PKEY_TABLE_RECORD,	 BLOCK_RECORD_SIZE,
	COMPONENTS(pkey_components), .trusted_only = true,	 .of_port = list_pkey_tables,
	.locate = locate_pkeys,	     .amend = swap_block_number, .of_vport = list_vport_pkeys,
};

/* SLtoVLMappingTableRecord */

static const struct component sl2vl_components[] = {
	[SLR_INPUT_BIT] = { SLR_INPUT }, [SLR_OUTPUT_BIT] = { SLR_OUTPUT }
};

static void list_sl2vl(struct query *query, const struct port *end, uint8_t *record)
{
	const struct node *node = end->node;

	for_each_port (port, node) {
		if (port_owner(port) != end)
			continue;
		wire_set(record, SLR_OUTPUT, node->sw ? port->number : 0);
		for (unsigned input = 0; input <= (node->sw ? node->port_count : 0U); input++) {
			wire_set(record, SLR_INPUT, input);
			offer_block(query, end, SA_BIT(SLR_INPUT_BIT) | SA_BIT(SLR_OUTPUT_BIT),
				    record);
		}
	}
}

static struct port *locate_sl2vl(struct sa *sa, uint8_t *record, struct smp_request *smp)
{
	return locate_block(record_port(sa, record, SLR_OUTPUT), ATTR_SL2VL,
			    wire_get(record, SLR_INPUT), record, smp);
}

const struct record_type sl2vl_records = {
	"SL2VLTableRecord",	      SA_SL2VL_RECORD,	     SL2VL_RECORD_SIZE,
	COMPONENTS(sl2vl_components), .of_port = list_sl2vl, .locate = locate_sl2vl,
	.of_vport = list_vport_link,
};

/* VLArbitrationTableRecord */

static const struct component vl_arbitration_components[] = { [VLR_PORT_BIT] = { VLR_PORT },
							      { VLR_BLOCK } };

static void list_vl_arbitration(struct query *query, const struct port *end, uint8_t *record)
{
	for_each_port (port, end->node) {
		if (port_owner(port) != end)
			continue;
		wire_set(record, VLR_PORT, port->number);
		for (unsigned block = ARBITRATION_LOW; block <= ARBITRATION_HIGH + 1; block++) {
			wire_set(record, VLR_BLOCK, block);
			offer_block(query, end, SA_BIT(VLR_PORT_BIT), record);
		}
	}
}

static struct port *locate_vl_arbitration(struct sa *sa, uint8_t *record, struct smp_request *smp)
{
	return locate_block(record_port(sa, record, VLR_PORT), ATTR_VL_ARBITRATION,
			    wire_get(record, VLR_BLOCK), record, smp);
}

const struct record_type vl_arbitration_records = {
	"VLArbitrationTableRecord",
	SA_VL_ARBITRATION_RECORD,
	BLOCK_RECORD_SIZE,
	COMPONENTS(vl_arbitration_components),
	.of_port = list_vl_arbitration,
	.locate = locate_vl_arbitration,
	.of_vport = list_vport_link,
};
