// SPDX-License-Identifier: MIT OR GPL-2.0
/* The congestion control agent of annex A10. It keeps the settings; no traffic is slowed. */
#include "agent.h"

#define CONGESTION_INFO cpu_to_be16(0x11)
#define SWITCH_SETTING cpu_to_be16(0x14)
#define CA_SETTING cpu_to_be16(0x16)
#define TABLE cpu_to_be16(0x17)

static int access_info(const struct query *query)
{
	memset(query->data, 0, IB_MGMT_DEVICE_DATA);
	query->data[2] = query->node->is_switch ? 0 : CONGESTION_BLOCKS;
	return query->set ? BAD_ATTRIBUTE : OK;
}

static int access_switch_setting(const struct query *query)
{
	/* Where the part that each bit of the control map stands for begins, and then the end. */
	static const u8 starts[] = { 4, 36, 68, 70, 74, 76 };
	u8 *stored = query->node->congestion.setting;

	for (int bit = 0; query->set && bit < ARRAY_SIZE(starts) - 1; bit++)
		if (get32(query->data) & BIT(bit))
			memcpy(stored + starts[bit], query->data + starts[bit],
			       starts[bit + 1] - starts[bit]);
	memcpy(query->data, stored, sizeof(query->node->congestion.setting));
	return OK;
}

static int access_ca_setting(const struct query *query)
{
	u8 *stored = query->node->congestion.setting;

	if (query->set)
		memcpy(stored, query->data, 4);
	for (int sl = 0; query->set && sl < 16; sl++)
		if (get16(query->data + 2) & BIT(sl))
			memcpy(stored + 4 + 8 * sl, query->data + 4 + 8 * sl, 8);
	memcpy(query->data, stored, sizeof(query->node->congestion.setting));
	return OK;
}

static int access_table(const struct query *query)
{
	struct congestion *stored = &query->node->congestion;

	if (query->modifier >= CONGESTION_BLOCKS ||
	    (query->set && get16(query->data) >= 64 * CONGESTION_BLOCKS))
		return BAD_VALUE;
	if (query->set) {
		stored->last_index = get16(query->data);
		memcpy(stored->table[query->modifier], query->data + 4, sizeof(stored->table[0]));
	}
	put16(query->data, stored->last_index);
	memcpy(query->data + 4, stored->table[query->modifier], sizeof(stored->table[0]));
	return OK;
}

const struct mad_attribute congestion_attributes[] = {
	{ CONGESTION_INFO, ON_ALL, access_info },
	{ SWITCH_SETTING, ON_SWITCHES, access_switch_setting },
	{ CA_SETTING, ON_ADAPTERS, access_ca_setting },
	{ TABLE, ON_ADAPTERS, access_table },
	{},
};
