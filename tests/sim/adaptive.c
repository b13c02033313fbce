/*
 * A switch's adaptive routing: ARInfo, its port groups and its adaptive forwarding table. The
 * layouts are spelt out here, apart from the product's. What no source settles is a field of
 * struct sim_nvidia.
 */
#include "fields.h"

enum { AR_INFO = 0xff20, GROUP_TABLE = 0xff21, AR_LFT = 0xff23 };

/* Bytes 0, 3 and 22 of ARInfo. */
enum { PER_SL_CAPABLE = 0x08, PER_SL_ON = 0x10, PER_TRANSPORT_CAPABLE = 0x20 };
enum { AR_ENABLE = 0x01, AR_ENABLES = 0x31, AR_SUPPORTED = 0x0e, HASHING_ENABLES = 0xd0 };

enum { ENTRY_SIZE = 4, ENTRIES = 16, SUBGROUP_SIZE = 32, STATE_STATIC = 2 };

static bool is_on(const struct sim_node *node)
{
	return node->nvidia.ar_flags & AR_ENABLE;
}

static bool uses_tables(const struct sim_node *node)
{
	return is_on(node) && node->nvidia.group_cap;
}

static void show_ar_info(const struct sim_nvidia *nvidia, uint8_t *data)
{
	unsigned sls = nvidia->group_cap ? nvidia->sl_mask : 0xfffe;

	memset(data, 0, SMP_DATA_SIZE);
	if (nvidia->group_cap && !nvidia->lacks_masks)
		data[0] = PER_SL_CAPABLE | PER_TRANSPORT_CAPABLE | (nvidia->per_sl ? PER_SL_ON : 0);
	data[2] = nvidia->subgroups;
	data[3] = nvidia->ar_flags | AR_SUPPORTED;
	data[5] = nvidia->group_top >> 4;
	data[6] = (nvidia->group_top << 4 | nvidia->group_cap >> 8) & 0xff;
	data[7] = nvidia->group_cap & 0xff;
	data[8] = sls >> 8;
	data[9] = sls & 0xff;
	data[15] = nvidia->excluded_transports;
	data[22] = nvidia->hashing_flags;
}

static void take_settings(struct sim_nvidia *nvidia, const uint8_t *data)
{
	nvidia->subgroups = MAX(data[2] & 15, nvidia->layout == SUBGROUPS_COUNTED_ROUNDING_UP);
	nvidia->group_top = data[5] << 4 | data[6] >> 4;
	if (nvidia->lacks_masks)
		return;
	nvidia->per_sl = data[0] & PER_SL_ON;
	nvidia->sl_mask = data[8] << 8 | data[9];
	nvidia->excluded_transports = data[15] & 15;
}

static int set_ar_info(struct sim_node *node, const uint8_t *data)
{
	struct sim_nvidia *nvidia = &node->nvidia;
	uint8_t held[SMP_DATA_SIZE];
	bool was_on = is_on(node);

	show_ar_info(nvidia, held);
	held[3] = (held[3] & ~AR_ENABLE) | (data[3] & AR_ENABLE);
	if (nvidia->locked_while_on && was_on && memcmp(held, data, SMP_DATA_SIZE) != 0)
		return STATUS_BAD_VALUE;
	if (nvidia->group_cap && nvidia->layout == SUBGROUPS_COUNTED && !(data[2] & 15))
		return STATUS_BAD_VALUE;
	show_ar_info(nvidia, held);
	held[3] &= data[3] | ~AR_ENABLES;
	held[22] &= data[22] | ~HASHING_ENABLES;
	if (nvidia->group_cap)
		take_settings(nvidia, data);
	else if (memcmp(held, data, SMP_DATA_SIZE) != 0)
		violate(node->sim, "%s was sent an ARInfo that does more than turn things off",
			node->name);
	nvidia->ar_flags = data[3] & AR_ENABLES;
	nvidia->hashing_flags = data[22] & HASHING_ENABLES;
	if (was_on && !is_on(node) && nvidia->lft == LFT_LOST_WITH_AR)
		memset(node->lft, NO_ROUTE, node->lft_size);
	for (unsigned i = 0; i < 2 && was_on && !is_on(node) && nvidia->forgets_when_off; i++)
		g_clear_pointer(&node->adaptive_tables[i], g_byte_array_unref);
	if (was_on != is_on(node) && nvidia->group_cap)
		watch_loops(node, 1, LID_UNICAST_MAX);
	return 0;
}

/* What was never written holds zeros, or rubbish. */
static uint8_t *table_block(const struct sim_node *node, unsigned attribute, unsigned block)
{
	GByteArray **table = &((struct sim_node *)node)->adaptive_tables[attribute == AR_LFT];

	*table = *table ?: g_byte_array_new();
	while ((*table)->len < (block + 1) * SMP_DATA_SIZE) {
		uint32_t hash = ((*table)->len + node->index * 977) * 2654435761U;
		uint8_t byte = node->sim->conditions.dirty_tables ? hash >> 24 & 0x47 : 0;

		g_byte_array_append(*table, &byte, 1);
	}
	return (*table)->data + (size_t)block * SMP_DATA_SIZE;
}

static uint8_t *entry_of(const struct sim_node *node, unsigned lid)
{
	return table_block(node, AR_LFT, lid / ENTRIES) + (size_t)(lid % ENTRIES) * ENTRY_SIZE;
}

static unsigned subgroup_count(const struct sim_nvidia *nvidia)
{
	bool counted = nvidia->layout == SUBGROUPS_COUNTED ||
		       nvidia->layout == SUBGROUPS_COUNTED_ROUNDING_UP;

	return nvidia->subgroups + !counted;
}

static unsigned groups_per_block(const struct sim_nvidia *nvidia)
{
	return subgroup_count(nvidia) > 1 || nvidia->layout == ONE_GROUP_PER_BLOCK ? 1 : 2;
}

/* The static ports of these entries are the LFT's, in both directions. */
static void share_with_lft(struct sim_node *node, unsigned block, bool set)
{
	unsigned first = block * ENTRIES, in_lft = first - first % LFT_BLOCK_SIZE;
	uint8_t ports[LFT_BLOCK_SIZE];

	for (unsigned i = 0; i < LFT_BLOCK_SIZE; i++)
		ports[i] = stored_route(node, in_lft + i);
	for (unsigned lid = first; lid < first + ENTRIES; lid++)
		if (set)
			ports[lid - in_lft] = entry_of(node, lid)[1];
		else
			entry_of(node, lid)[1] = ports[lid - in_lft];
	if (set)
		store_routes(node, in_lft, ports);
}

static int serve_table(struct sim_node *node, unsigned attribute, uint32_t modifier, bool set,
		       uint8_t *data)
{
	const struct sim_nvidia *nvidia = &node->nvidia;
	unsigned block = nvidia->layout == BLOCK_IN_HIGH_HALF ? modifier >> 16 : modifier;
	bool entries = attribute == AR_LFT, shared = entries && nvidia->static_port == PORT_OF_BOTH;
	unsigned first = block * (entries ? ENTRIES : groups_per_block(nvidia));

	if (!nvidia->group_cap || first >= (entries ? node->spec.linear_cap : nvidia->group_cap)) {
		if (set)
			violate(node->sim, "%s was sent an adaptive block that it lacks",
				node->name);
		return STATUS_BAD_VALUE;
	}
	if (set && ((is_on(node) && nvidia->tables_fixed_while_on) ||
		    (!entries && first > nvidia->group_top)))
		return STATUS_BAD_VALUE;
	if (shared)
		share_with_lft(node, block, false);

	uint8_t *stored = table_block(node, attribute, block);

	if (!set) {
		memcpy(data, stored, SMP_DATA_SIZE);
	} else if (memcmp(stored, data, SMP_DATA_SIZE) != 0 && attribute != nvidia->only_echoes) {
		memcpy(stored, data, SMP_DATA_SIZE);
		if (shared)
			share_with_lft(node, block, true);
		if (is_on(node))
			watch_loops(node, entries ? first : 1,
				    entries ? first + ENTRIES - 1 : LID_UNICAST_MAX);
	}
	return 0;
}

bool is_adaptive_attribute(unsigned attribute)
{
	return attribute == AR_INFO || attribute == GROUP_TABLE || attribute == AR_LFT;
}

int adaptive_serve(struct sim_node *node, unsigned attribute, uint32_t modifier, bool set,
		   uint8_t *data)
{
	if (attribute != AR_INFO)
		return serve_table(node, attribute, modifier, set, data);

	int status = set ? set_ar_info(node, data) : 0;

	show_ar_info(&node->nvidia, data);
	return status;
}

unsigned static_route(const struct sim_node *node, unsigned lid)
{
	if (uses_tables(node) && node->nvidia.static_port == PORT_OF_ENTRY)
		return entry_of(node, lid)[1];
	return stored_route(node, lid);
}

bool sim_is_adaptive(const struct sim_node *node, unsigned lid)
{
	return uses_tables(node) && lid && lid <= node->linear_top &&
	       entry_of(node, lid)[0] >> 6 != STATE_STATIC;
}

/* A group with no port drops what it is given. */
unsigned sim_exits(const struct sim_node *node, unsigned lid, uint8_t exits[SIM_EXITS_MAX])
{
	unsigned count = 1;

	exits[0] = sim_route(node, lid);
	if (!sim_is_adaptive(node, lid))
		return count;

	unsigned group = entry_of(node, lid)[2] << 8 | entry_of(node, lid)[3];
	unsigned per_block = groups_per_block(&node->nvidia);
	unsigned subgroups = group <= node->nvidia.group_top ? subgroup_count(&node->nvidia) : 0;
	const uint8_t *masks = subgroups ? table_block(node, GROUP_TABLE, group / per_block) : NULL;

	for (unsigned byte = 0; byte <= node->spec.port_count / 8U; byte++) {
		unsigned bits = 0;

		for (unsigned sub = group % per_block; sub < MIN(group % per_block + subgroups, 2);
		     sub++)
			bits |= masks[(sub + 1) * SUBGROUP_SIZE - 1 - byte];
		for (; bits; bits &= bits - 1)
			if (8 * byte + __builtin_ctz(bits) <= node->spec.port_count)
				exits[count++] = 8 * byte + __builtin_ctz(bits);
	}
	if (count == 1)
		exits[count++] = NO_ROUTE;
	return count;
}

bool sim_holds_groups(const struct sim_node *node)
{
	const GByteArray *groups = node->adaptive_tables[0], *entries = node->adaptive_tables[1];
	bool any = node->nvidia.per_sl || node->nvidia.sl_mask || node->nvidia.group_top;

	for (guint i = 0; groups && i < groups->len; i++)
		any |= groups->data[i];
	for (guint i = 0; entries && i < entries->len; i += ENTRY_SIZE)
		any |= entries->data[i + 2] || entries->data[i + 3];
	return any || node->nvidia.ar_flags || node->nvidia.excluded_transports;
}

bool ar_bars_lft(const struct sim_node *node)
{
	return is_on(node) && node->nvidia.lft == LFT_REFUSED_UNDER_AR;
}

void adaptive_blank(struct sim_node *node)
{
	struct sim_nvidia *nvidia = &node->nvidia;

	nvidia->ar_flags = nvidia->hashing_flags = nvidia->subgroups = 0;
	nvidia->excluded_transports = nvidia->sl_mask = nvidia->group_top = nvidia->per_sl = 0;
	g_clear_pointer(&node->adaptive_tables[0], g_byte_array_unref);
	g_clear_pointer(&node->adaptive_tables[1], g_byte_array_unref);
}

void sim_offer_adaptive(struct sim *sim)
{
	for_each_node (node, sim->nodes) {
		node->nvidia.support = NVIDIA_ANSWERS;
		node->nvidia.reorders = !is_switch(node);
		node->nvidia.group_cap = is_switch(node) ? 2048 : 0;
	}
}
