/* A node's performance agent: PortCounters and PortCountersExtended. */
#include "fields.h"

enum { COUNTER_BLOCKS = 0x100, EXTENDED_WIDTH = 1 << 9, XMIT_WAIT = 1 << 12, WIDE_ERRORS = 1 << 1 };

/* In the order of CounterSelect's bits. */
static const enum MAD_FIELDS plain_counters[] = {
	IB_PC_ERR_SYM_F,	IB_PC_LINK_RECOVERS_F,	IB_PC_LINK_DOWNED_F,
	IB_PC_ERR_RCV_F,	IB_PC_ERR_PHYSRCV_F,	IB_PC_ERR_SWITCH_REL_F,
	IB_PC_XMT_DISCARDS_F,	IB_PC_ERR_XMTCONSTR_F,	IB_PC_ERR_RCVCONSTR_F,
	IB_PC_ERR_LOCALINTEG_F, IB_PC_ERR_EXCESS_OVR_F, IB_PC_VL15_DROPPED_F,
	IB_PC_XMT_BYTES_F,	IB_PC_RCV_BYTES_F,	IB_PC_XMT_PKTS_F,
	IB_PC_RCV_PKTS_F,
};

/* The 64-bit twins of the first twelve and of the transmit wait, by CounterSelect2's bits. */
enum { ERRORS = 12, TWINS = ERRORS + 1, TRAFFIC_COUNTERS = 8 };

static wire_field wide_counter(struct sim_port *port, int field, uint8_t **block)
{
	enum { PER_BLOCK = SMP_DATA_SIZE / 8 };
	unsigned index = field < IB_PC_EXT_LAST_F ? field - IB_PC_EXT_XMT_BYTES_F :
						    TRAFFIC_COUNTERS + field - IB_PC_EXT_ERR_SYM_F;

	*block = sim_block(port, COUNTER_BLOCKS, IB_GSI_PORT_COUNTERS_EXT + index / PER_BLOCK);
	return WIRE_BYTES(index % PER_BLOCK * 8, 8);
}

/* Returns the new value. */
static uint64_t add_wide(struct sim_port *port, int field, uint64_t amount, bool reset)
{
	uint8_t *block;
	wire_field counter = wide_counter(port, field, &block);

	wire_set(block, counter, reset ? 0 : wire_get(block, counter) + amount);
	return wire_get(block, counter);
}

void sim_count(struct sim_port *port, int field, uint64_t amount)
{
	if (field >= IB_PC_EXT_XMT_BYTES_F && field < IB_PC_EXT_LAST_F) {
		add_wide(port, field, amount, false);
		return;
	}
	for (int i = 0; i < TWINS; i++)
		if (field == (i < ERRORS ? (int)plain_counters[i] : IB_PC_XMT_WAIT_F))
			add_wide(port, IB_PC_EXT_ERR_SYM_F + i, amount, false);

	uint8_t *block = sim_block(port, COUNTER_BLOCKS, IB_GSI_PORT_COUNTERS);
	uint64_t sum = get(block, field) + amount;

	put(block, field, UINT32_MAX);
	put(block, field, MIN(sum, get(block, field)));
}

static void serve_plain(uint8_t *block, uint8_t *data, bool reset)
{
	enum { SELECTORS_SIZE = 4 };

	for (unsigned i = 0; reset && i < G_N_ELEMENTS(plain_counters); i++)
		if (get(data, IB_PC_COUNTER_SELECT_F) >> i & 1)
			put(block, plain_counters[i], 0);
	if (reset && get(data, IB_PC_COUNTER_SELECT2_F) & 1)
		put(block, IB_PC_XMT_WAIT_F, 0);
	memcpy(data + SELECTORS_SIZE, block + SELECTORS_SIZE, SMP_DATA_SIZE - SELECTORS_SIZE);
}

static void serve_extended(struct sim_port *port, uint8_t *data, bool reset)
{
	unsigned select = reset ? get(data, IB_PC_EXT_COUNTER_SELECT_F) : 0,
		 select2 = reset ? get(data, IB_PC_EXT_COUNTER_SELECT2_F) : 0;

	for (int i = 0; i < TRAFFIC_COUNTERS; i++)
		mad_set_field64(data, 0, IB_PC_EXT_XMT_BYTES_F + i,
				add_wide(port, IB_PC_EXT_XMT_BYTES_F + i, 0, select >> i & 1));
	for (int i = 0; port->node->counts == COUNTS_ALL_WIDE && i < TWINS; i++)
		mad_set_field64(data, 0, IB_PC_EXT_ERR_SYM_F + i,
				add_wide(port, IB_PC_EXT_ERR_SYM_F + i, 0, select2 >> i & 1));
}

int counters_serve(struct packet *packet)
{
	struct sim_node *node = packet->to->node;
	uint8_t *data = packet->mad + IB_PC_DATA_OFFS;
	unsigned attribute = get(packet->mad, IB_MAD_ATTRID_F),
		 number = get(data, IB_PC_PORT_SELECT_F);
	bool reset = get(packet->mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_SET;

	if (attribute == CLASS_PORT_INFO) {
		put(data, IB_CPI_BASEVER_F, 1);
		put(data, IB_CPI_CLASSVER_F, 1);
		put(data, IB_CPI_CAPMASK_F, EXTENDED_WIDTH | XMIT_WAIT);
		put(data, IB_CPI_CAPMASK2_F, node->counts == COUNTS_DATA_WIDE ? 0 : WIDE_ERRORS);
		return 0;
	}
	if (attribute == IB_GSI_PORT_SAMPLES_CONTROL && node->tick) {
		put(data, IB_PSC_TICK_F, node->tick - 1);
		return 0;
	}
	if (attribute != IB_GSI_PORT_COUNTERS &&
	    (attribute != IB_GSI_PORT_COUNTERS_EXT || node->counts == COUNTS_NARROW_CLAIMS_WIDE))
		return STATUS_BAD_ATTRIBUTE;
	if (number > node->spec.port_count || !node->ports[number].node ||
	    is_base_port0(&node->ports[number]))
		return STATUS_BAD_VALUE;
	if (attribute == IB_GSI_PORT_COUNTERS)
		serve_plain(sim_block(&node->ports[number], COUNTER_BLOCKS, attribute), data,
			    reset);
	else
		serve_extended(&node->ports[number], data, reset);
	return 0;
}
