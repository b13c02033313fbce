/* The attributes by which NVIDIA's devices show their capabilities; it passes the others on. */
#include "fields.h"

enum { GENERAL_INFO = 0xff17 };

static void put_bytes(uint8_t *at, unsigned size, uint64_t value)
{
	for (; size--; value >>= 8)
		at[size] = value & 0xff;
}

bool is_nvidia_attribute(unsigned attribute)
{
	return attribute == GENERAL_INFO || is_adaptive_attribute(attribute) ||
	       is_vport_attribute(attribute);
}

int nvidia_serve(struct sim_port *port, unsigned attribute, uint32_t modifier, bool set,
		 uint8_t *data)
{
	struct sim_node *node = port->node;

	if (attribute != GENERAL_INFO && (node->nvidia.support != NVIDIA_ANSWERS ||
					  is_adaptive_attribute(attribute) != is_switch(node)))
		violate(node->sim, "%s was sent attribute %#x, which it never claimed", node->name,
			attribute);
	if (set && attribute == GENERAL_INFO)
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
	return vports_serve(port, attribute, modifier, set, data);
}

void nvidia_blank(struct sim_node *node)
{
	adaptive_blank(node);
	for_each_port (port, node) {
		port->virtualized = port->vports_changed = false;
		vports_restart(port);
	}
}
