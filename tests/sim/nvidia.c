/* The attributes by which NVIDIA's devices show adaptive routing and virtual ports. */
#include "fields.h"

enum { GENERAL_INFO = 0xff17 };
enum { VIRTUALIZATION_INFO = 0xffb0, VPORT_INFO = 0xffb1, VPORT_STATE = 0xffb3 };

static void put_bytes(uint8_t *at, unsigned size, uint64_t value)
{
	for (; size--; value >>= 8)
		at[size] = value & 0xff;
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
	return attribute == GENERAL_INFO || is_adaptive_attribute(attribute) ||
	       attribute == VIRTUALIZATION_INFO || attribute == VPORT_INFO ||
	       attribute == VPORT_STATE;
}

int nvidia_serve(struct sim_port *port, unsigned attribute, uint32_t modifier, bool set,
		 uint8_t *data)
{
	struct sim_node *node = port->node;

	if (attribute != GENERAL_INFO && (node->nvidia.support != NVIDIA_ANSWERS ||
					  is_adaptive_attribute(attribute) != is_switch(node)))
		violate(node->sim, "%s was sent attribute %#x, which it never claimed", node->name,
			attribute);
	if (set && !is_adaptive_attribute(attribute))
		violate(node->sim, "%s was sent a Set of attribute %#x", node->name, attribute);
	if (node->nvidia.support != NVIDIA_ANSWERS)
		return node->nvidia.support == NVIDIA_SILENT ? NO_REPLY : STATUS_BAD_ATTRIBUTE;
	if (attribute == GENERAL_INFO) {
		put_bytes(data, 4, modifier != 4 ? 0 : is_switch(node) ? 1 << 2 : 1 << 15);
		data[0] |= modifier == 4 && node->nvidia.reorders ? 0x40 : 0;
		return 0;
	}
	if (is_adaptive_attribute(attribute))
		return adaptive_serve(node, attribute, modifier, set, data);
	return serve_adapter(port, attribute, modifier, data);
}

void nvidia_blank(struct sim_node *node)
{
	adaptive_blank(node);
	memset(node->nvidia.vport_lids, 0, sizeof(node->nvidia.vport_lids));
}
