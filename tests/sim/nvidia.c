/* The attributes by which NVIDIA's devices show adaptive routing and virtual ports. */
#include "fields.h"

enum { GENERAL_INFO = 0xff17, AR_INFO = 0xff20 };
enum { VIRTUALIZATION_INFO = 0xffb0, VPORT_INFO = 0xffb1, VPORT_STATE = 0xffb3 };

/* Byte 3 of ARInfo, and byte 22. The supported bits and the SL mask must survive a Set. */
enum { AR_ENABLE = 0x01, AR_ENABLES = 0x31, AR_SUPPORTED = 0x0e, HASHING_ENABLES = 0xd0 };

static void put_bytes(uint8_t *at, unsigned size, uint64_t value)
{
	for (; size--; value >>= 8)
		at[size] = value & 0xff;
}

static void show_ar_info(const struct sim_nvidia *nvidia, uint8_t *data)
{
	memset(data, 0, SMP_DATA_SIZE);
	data[3] = nvidia->ar_flags | AR_SUPPORTED;
	put_bytes(data + 8, 2, 0xfffe);
	data[22] = nvidia->hashing_flags;
}

static int set_ar_info(struct sim_node *node, const uint8_t *data)
{
	struct sim_nvidia *nvidia = &node->nvidia;
	uint8_t held[SMP_DATA_SIZE];
	bool was_on = nvidia->ar_flags & AR_ENABLE;

	show_ar_info(nvidia, held);
	if (nvidia->locked_while_on && was_on &&
	    ((held[3] ^ data[3]) & ~AR_ENABLE || held[22] != data[22]))
		return STATUS_BAD_VALUE;
	held[3] &= data[3] | ~AR_ENABLES;
	held[22] &= data[22] | ~HASHING_ENABLES;
	if (memcmp(held, data, SMP_DATA_SIZE) != 0)
		violate(node->sim, "%s was sent an ARInfo that does more than turn things off",
			node->name);
	nvidia->ar_flags = data[3] & AR_ENABLES;
	nvidia->hashing_flags = data[22] & HASHING_ENABLES;
	if (was_on && !(nvidia->ar_flags & AR_ENABLE) && nvidia->lft == LFT_LOST_WITH_AR)
		memset(node->lft, NO_ROUTE, node->lft_size);
	return 0;
}

static int vport_info(const struct sim_port *port, uint32_t modifier, uint8_t *data)
{
	const struct sim_nvidia *nvidia = &port->node->nvidia;
	unsigned index = nvidia->index_in_low_half ? modifier & 0xffff : modifier >> 16;
	unsigned lid = index < SIM_VPORTS ? nvidia->vport_lids[index] : 0;

	if (index && !lid)
		return STATUS_BAD_VALUE;
	data[0] = PORT_ACTIVE << 4 | (lid == SIM_SHARED_LID ? 0 : 1 << 2);
	put_bytes(data + 8, 2, !index ? port->lid : lid == SIM_SHARED_LID ? 0x1234 : lid);
	put_bytes(data + (nvidia->other_layout ? 16 : 12), 8, port->guid + ((uint64_t)index << 56));
	return 0;
}

static unsigned top_index(const struct sim_nvidia *nvidia)
{
	unsigned top = SIM_VPORTS - 1;

	while (top && !nvidia->vport_lids[top])
		top--;
	return top;
}

static void show_states(const struct sim_nvidia *nvidia, unsigned block, uint8_t *data)
{
	for (unsigned i = 0, index = block * 128; i < 128 && index < SIM_VPORTS; i++, index++)
		data[i / 2] |= (!index || nvidia->vport_lids[index] ? PORT_ACTIVE : PORT_DOWN)
			       << (i % 2 ? 0 : 4);
}

static int serve_adapter(struct sim_port *port, unsigned attribute, uint32_t modifier,
			 uint8_t *data)
{
	const struct sim_nvidia *nvidia = &port->node->nvidia;

	if (attribute == VPORT_INFO)
		return vport_info(port, modifier, data);
	if (attribute == VPORT_STATE) {
		show_states(nvidia, modifier, data);
	} else {
		put_bytes(data + 2, 2, top_index(nvidia));
		data[4] = top_index(nvidia) ? 0x80 : 0;
	}
	return 0;
}

bool is_nvidia_attribute(unsigned attribute)
{
	return attribute == GENERAL_INFO || attribute == AR_INFO ||
	       attribute == VIRTUALIZATION_INFO || attribute == VPORT_INFO ||
	       attribute == VPORT_STATE;
}

int nvidia_serve(struct sim_port *port, unsigned attribute, uint32_t modifier, bool set,
		 uint8_t *data)
{
	struct sim_node *node = port->node;

	if (attribute != GENERAL_INFO &&
	    (node->nvidia.support != NVIDIA_ANSWERS || (attribute == AR_INFO) != is_switch(node)))
		violate(node->sim, "%s was sent attribute %#x, which it never claimed", node->name,
			attribute);
	if (set && attribute != AR_INFO)
		violate(node->sim, "%s was sent a Set of attribute %#x", node->name, attribute);
	if (node->nvidia.support != NVIDIA_ANSWERS)
		return node->nvidia.support == NVIDIA_SILENT ? NO_REPLY : STATUS_BAD_ATTRIBUTE;
	if (attribute == GENERAL_INFO) {
		put_bytes(data, 4, modifier != 4 ? 0 : is_switch(node) ? 1 << 2 : 1 << 15);
		return 0;
	}
	if (attribute != AR_INFO)
		return serve_adapter(port, attribute, modifier, data);

	int status = set ? set_ar_info(node, data) : 0;

	show_ar_info(&node->nvidia, data);
	return status;
}

bool ar_bars_lft(const struct sim_node *node)
{
	return node->nvidia.ar_flags & AR_ENABLE && node->nvidia.lft == LFT_REFUSED_UNDER_AR;
}

void nvidia_blank(struct sim_node *node)
{
	node->nvidia.ar_flags = node->nvidia.hashing_flags = 0;
	memset(node->nvidia.vport_lids, 0, sizeof(node->nvidia.vport_lids));
}
