/* What NVIDIA's devices say of their make: the firmware's version, and whether they have planes. */
#include "fields.h"

/* As rdma-core's vendstat declares it. It follows the MAD's header. */
struct general_info {
	uint8_t key[8], hardware[32];
	uint8_t reserved, version[3], rest_of_firmware[32];
	uint32_t wide_version[3];
};

int firmware_serve(struct packet *packet)
{
	const struct sim_node *node = packet->to->node;
	struct general_info info = { 0 };

	if (!node->firmware[0])
		return NO_REPLY;
	if (get(packet->mad, IB_MAD_ATTRID_F) != 0x17)
		return STATUS_BAD_ATTRIBUTE;
	for (unsigned i = 0; i < 3; i++) {
		info.version[i] = node->firmware[i];
		info.wide_version[i] = GUINT32_TO_BE(node->firmware[i]);
	}
	memcpy(packet->mad + IB_VENDOR_RANGE1_DATA_OFFS, &info, sizeof(info));
	return 0;
}

/* Index 0 has the template that labels ports, and index 1 that of planes. */
int hierarchy_serve(const struct sim_node *node, uint32_t modifier, uint8_t *data)
{
	unsigned index = modifier >> 8;

	if (!(node->spec.capabilities_on >> 31))
		violate(node->sim, "%s was asked for HierarchyInfo, which it never claimed",
			node->name);
	if (index > node->has_planes)
		return STATUS_BAD_VALUE;
	data[7] = 3 + index;
	data[8] = data[9] = node->has_planes;
	return 0;
}
