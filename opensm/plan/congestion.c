#include "plan/congestion.h"

#include <string.h>
#include <xxhash.h>

#include "model/cache.h"

/* The data of a Set, and a mask of the bits in it that the device should show afterwards. */
struct setting {
	uint8_t data[CC_DATA_SIZE], checked[CC_DATA_SIZE];
};

static void put(struct setting *setting, wire_field field, uint64_t value)
{
	wire_set(setting->data, field, value);
	wire_set(setting->checked, field, UINT64_MAX);
}

static unsigned value_at(GBytes *values, unsigned index)
{
	return values ? ((const uint16_t *)g_bytes_get_data(values, NULL))[index] : 0;
}

static void put_mask(struct setting *setting, unsigned offset, GBytes *ports,
		     const struct node *node)
{
	const uint8_t *mask = ports ? g_bytes_get_data(ports, NULL) : NULL;

	for_each_port (port, node)
		if (port->number || port_has_link(port))
			put(setting, WIRE_AT(offset, CC_MASK_PORT(port->number)),
			    mask && wire_get(mask, CC_MASK_PORT(port->number)));
}

static void put_switch(struct setting *setting, const struct congestion_settings *wanted,
		       const struct node *node)
{
	wire_set(setting->data, CCS_CONTROL_MAP, wanted->switch_map);
	if (wanted->switch_map & CCS_SETS_VICTIM_MASK)
		put_mask(setting, CCS_VICTIM_MASK, wanted->victim_ports, node);
	if (wanted->switch_map & CCS_SETS_CREDIT_MASK)
		put_mask(setting, CCS_CREDIT_MASK, wanted->starvation_ports, node);
	if (wanted->switch_map & CCS_SETS_THRESHOLD) {
		put(setting, CCS_THRESHOLD, wanted->threshold);
		put(setting, CCS_PACKET_SIZE, wanted->packet_size);
	}
	if (wanted->switch_map & CCS_SETS_STARVATION) {
		put(setting, CCS_STARVATION_THRESHOLD, wanted->starvation_threshold);
		put(setting, CCS_RETURN_DELAY, value_at(wanted->return_delay, 0));
	}
	if (wanted->switch_map & CCS_SETS_MARKING_RATE)
		put(setting, CCS_MARKING_RATE, wanted->marking_rate);
}

static void put_adapter(struct setting *setting, const struct congestion_settings *wanted)
{
	put(setting, CCA_PER_SL, wanted->per_sl);
	wire_set(setting->data, CCA_CONTROL_MAP, wanted->sl_map);
	for (unsigned sl = 0; sl < SL_COUNT; sl++)
		if (wanted->sl_map >> sl & 1) {
			put(setting, CCA_TIMER(sl), value_at(wanted->timers, sl));
			put(setting, CCA_INCREASE(sl), value_at(wanted->increases, sl));
			put(setting, CCA_TRIGGER_THRESHOLD(sl), value_at(wanted->triggers, sl));
			put(setting, CCA_MINIMUM(sl), value_at(wanted->minimums, sl));
		}
}

/* No table is one with a single entry of no delay. */
unsigned congestion_table_length(const struct policy *policy)
{
	GBytes *table = policy->congestion.table;

	return table ? g_bytes_get_size(table) / sizeof(uint16_t) : 1;
}

unsigned congestion_table_room(const struct port *port)
{
	const uint8_t *info = cache_get(port, CONGESTION_INFO, 0, CACHED_HELD);

	return info ? wire_get(info, CCI_TABLE_BLOCKS) * CCT_BLOCK_SIZE : 0;
}

static unsigned length_at(const struct policy *policy, const struct port *port)
{
	return MIN(congestion_table_length(policy), congestion_table_room(port));
}

static void put_table(struct setting *setting, const struct policy *policy, const struct port *port,
		      unsigned block)
{
	unsigned length = length_at(policy, port), first = block * CCT_BLOCK_SIZE;

	put(setting, CCT_LAST_INDEX, length - 1);
	for (unsigned i = 0; i < CCT_BLOCK_SIZE && first + i < length; i++)
		put(setting, CCT_ENTRY(i), value_at(policy->congestion.table, first + i));
}

static struct setting setting_of(const struct policy *policy, const struct port *port,
				 enum congestion_row row, unsigned block)
{
	struct setting setting = { 0 };

	if (row == CONGESTION_SWITCH)
		put_switch(&setting, &policy->congestion, port->node);
	else if (row == CONGESTION_ADAPTER)
		put_adapter(&setting, &policy->congestion);
	else
		put_table(&setting, policy, port, block);
	return setting;
}

void congestion_encode(const struct policy *policy, const struct port *port,
		       enum congestion_row row, unsigned block, uint8_t *data)
{
	memcpy(data, setting_of(policy, port, row, block).data, CC_DATA_SIZE);
}

/* The mask is part of the digest, since a zero that was never checked proves nothing. */
static void digest_of(const struct setting *setting, uint8_t *digest)
{
	XXH128_hash_t hash = XXH3_128bits(setting, sizeof(*setting));

	memset(digest, 0, SMP_DATA_SIZE);
	memcpy(digest, &hash, sizeof(hash));
}

void congestion_digest(const struct policy *policy, const struct port *port,
		       enum congestion_row row, unsigned block, const uint8_t *shown,
		       uint8_t *digest)
{
	struct setting setting = setting_of(policy, port, row, block);
	unsigned last = wire_get(setting.data, CCT_LAST_INDEX),
		 block_end = (block + 1) * CCT_BLOCK_SIZE - 1;

	for (unsigned i = 0; i < CC_DATA_SIZE; i++)
		setting.data[i] = shown[i] & setting.checked[i];
	/* Linux's qib shows where the block ends, though the table goes on. */
	if (row == CONGESTION_TABLE && last > block_end &&
	    wire_get(shown, CCT_LAST_INDEX) == block_end)
		wire_set(setting.data, CCT_LAST_INDEX, last);
	digest_of(&setting, digest);
}

static void want(struct desired *desired, struct port *port, enum congestion_row row,
		 unsigned block)
{
	uint8_t data[CC_DATA_SIZE], digest[SMP_DATA_SIZE];

	congestion_encode(desired->sm->policy, port, row, block, data);
	congestion_digest(desired->sm->policy, port, row, block, data, digest);
	desired->want(desired, port, block, digest);
}

void plan_congestion_switch(struct desired *desired, struct port *port)
{
	if (port->end && port->node->sw && desired->sm->policy->congestion.switch_map)
		want(desired, port, CONGESTION_SWITCH, 0);
}

void plan_congestion_adapter(struct desired *desired, struct port *port)
{
	if (port->node->type == NODE_CA)
		want(desired, port, CONGESTION_ADAPTER, 0);
}

void plan_congestion_table(struct desired *desired, struct port *port)
{
	unsigned length = port->node->type == NODE_CA ? length_at(desired->sm->policy, port) : 0;

	for (unsigned block = 0; block * CCT_BLOCK_SIZE < length; block++)
		want(desired, port, CONGESTION_TABLE, block);
}
