/* What NVIDIA's devices say of their make: their firmware, their cables, and any planes. */
#include "fields.h"

/* As rdma-core's vendstat declares it. It follows the MAD's header. */
struct general_info {
	uint8_t key[8], hardware[32];
	uint8_t reserved, version[3], build[12];
	char psid[16];
	uint32_t ini_version;
	uint32_t wide_version[3];
};

int firmware_serve(struct packet *packet)
{
	const struct sim_node *node = packet->to->node;
	struct general_info info = { .psid = "MT_0000000223" };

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

/* As Linux's mlx4 driver declares it. */
struct cable_info {
	uint8_t i2c_address, page;
	uint16_t address, reserved, size;
	uint8_t reserved2[8], data[48];
};

static void put_label(uint8_t *at, const char *text)
{
	for (unsigned i = 0; i < 16; i++)
		at[i] = *text ? *text++ : ' ';
}

int module_serve(const struct sim_node *node, uint32_t port, uint8_t *data)
{
	bool osfp = node->modules == MODULES_OSFP;
	uint8_t memory[256] = { [128] = osfp ? 0x19 : 0x11 };
	struct cable_info info;

	memcpy(&info, data, sizeof(info));
	port = node->modules == MODULES_PORT_IGNORED ? 1 : port;

	unsigned address = GUINT16_FROM_BE(info.address), size = GUINT16_FROM_BE(info.size);
	g_autofree char *serial = g_strdup_printf("%s-%u", node->name, port);

	if (node->modules <= MODULES_SILENT)
		return node->modules == MODULES_SILENT ? NO_REPLY : STATUS_BAD_ATTRIBUTE;
	if (!port || port > node->spec.port_count)
		return 1 << 8;
	if (!node->ports[port].peer)
		return 3 << 8;
	if (info.i2c_address != 0x50 || info.page || size > 48 || address + size > 256)
		return 6 << 8;
	put_label(memory + (osfp ? 0x81 : 0x94),
		  node->modules == MODULES_GARBLED ? "\033[2J" : "Mellanox");
	put_label(memory + (osfp ? 0x94 : 0xa8), "MFS1S00-H030E-LL");
	put_label(memory + (osfp ? 0xa6 : 0xc4), serial);
	memcpy(info.data, memory + address - 4 * (node->modules == MODULES_DATA_ELSEWHERE), size);
	memcpy(data, &info, sizeof(info));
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
