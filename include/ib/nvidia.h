/*
 * The SMPs of NVIDIA's (Mellanox's) devices that show adaptive routing and virtual ports. Their
 * layouts are from the openly licensed headers of NVIDIA's OpenSM, and are untried on hardware.
 */
#pragma once

#include "ib/wire.h"

enum { VENDOR_NVIDIA = 0x0002c9 };

/* Device IDs rise with each generation. */
enum { DEVICE_CONNECTX4 = 0x1013, DEVICE_SWITCHX = 0xc738 };

enum {
	ATTR_GENERAL_INFO = 0xff17,
	ATTR_AR_INFO = 0xff20,
	ATTR_AR_GROUPS = 0xff21,
	ATTR_AR_LFT = 0xff23,
	ATTR_VIRTUALIZATION_INFO = 0xffb0,
	ATTR_VPORT_INFO = 0xffb1,
	ATTR_VNODE_INFO = 0xffb2,
	ATTR_VPORT_STATE = 0xffb3,
	ATTR_VNODE_DESCRIPTION = 0xffb4,
	ATTR_VPORT_PKEY_TABLE = 0xffb6,
};

/* GeneralInfo, with this modifier, is a mask of capabilities. */
enum { GENERAL_INFO_CAPABILITIES = 4 };
enum { GI_CAPABILITIES = WIRE_BYTES(0, 4) };
enum { GI_ADAPTIVE_ROUTING = 1 << 2, GI_VIRTUALIZATION = 1 << 15, GI_OUT_OF_ORDER = 1 << 30 };

/* ARInfo. A switch forwards by tables other than its LFT while one of these bits is set. */
enum { AR_FLAGS = WIRE_BYTES(3, 1), AR_HASHING_FLAGS = WIRE_BYTES(22, 1) };
enum { AR_ON = 1 << 0, AR_FAST_RECOVERY_ON = 1 << 4, AR_NOTIFICATIONS_ON = 1 << 5 };
enum { AR_PFRN_ON = 1 << 4, AR_WEIGHTS_ON = 1 << 6, AR_HASHING_ON = 1 << 7 };
enum {
	AR_ALL_ON = AR_ON | AR_FAST_RECOVERY_ON | AR_NOTIFICATIONS_ON,
	AR_ALL_HASHING_ON = AR_PFRN_ON | AR_WEIGHTS_ON | AR_HASHING_ON,
};
enum { AR_FAST_RECOVERY_CAPABLE = 1 << 3 }; /* in AR_FLAGS too */
enum {
	AR_PER_TRANSPORT_CAPABLE = WIRE_BITS(0, 2, 1),
	AR_PER_SL_ON = WIRE_BITS(0, 3, 1),
	AR_PER_SL_CAPABLE = WIRE_BITS(0, 4, 1),
	AR_SUBGROUPS_ACTIVE = WIRE_BITS(2, 4, 4), /* the count, or one less: no source says */
	AR_GROUP_TOP = WIRE_BITS(4, 8, 12),
	AR_GROUP_CAP = WIRE_BITS(4, 20, 12),
	AR_SL_MASK = WIRE_BYTES(8, 2),
	AR_TRANSPORTS_EXCLUDED = WIRE_BITS(15, 4, 4), /* from bit 0: UD, RC, UC, DC */
};

/* A block of the group table is two subgroups, each a mask of ports. */
enum { AR_SUBGROUP_SIZE = 32, AR_SUBGROUPS_PER_BLOCK = 2 };
#define AR_SUBGROUP_PORT(subgroup, port) \
	WIRE_BITS(((subgroup) + 1) * AR_SUBGROUP_SIZE - 1 - (port) / 8, 7 - (port) % 8, 1)

/* The adaptive forwarding table: an entry for each LID. */
enum { AR_LFT_BLOCK_SIZE = 16, AR_ENTRY_SIZE = 4 };
enum {
	AR_ENTRY_STATE = WIRE_BITS(0, 0, 2),
	AR_ENTRY_TABLE = WIRE_BITS(0, 4, 4),
	AR_ENTRY_PORT = WIRE_BYTES(1, 1), /* the static one */
	AR_ENTRY_GROUP = WIRE_BYTES(2, 2),
};
enum ar_state { AR_STATE_BOUNDED, AR_STATE_FREE, AR_STATE_STATIC, AR_STATE_HASHED };

/* VirtualizationInfo */
enum {
	VI_CAPACITY = WIRE_BYTES(0, 2),
	VI_TOP_INDEX = WIRE_BYTES(2, 2),
	VI_ENABLED = WIRE_BITS(4, 0, 1),
	VI_REREGISTER = WIRE_BITS(4, 1, 1),
	VI_STATE_CHANGED = WIRE_BITS(4, 2, 1),
};

/* Where a modifier holds a virtual port's index. This is inferred, and proven at each port. */
enum { VPORT_INDEX_SHIFT = 16 };

enum { VPORT_STATES_PER_BLOCK = 128 };
#define VPORT_STATE(index) WIRE_BITS(0, (index) % VPORT_STATES_PER_BLOCK * 4, 4)

/* VPortInfo */
enum {
	VPI_STATE = WIRE_BITS(0, 0, 4),
	VPI_REREGISTER = WIRE_BITS(0, 4, 1),
	VPI_NEEDS_LID = WIRE_BITS(0, 5, 1),
	VPI_HAS_CM = WIRE_BITS(3, 7, 1),
	VPI_PKEY_VIOLATIONS = WIRE_BYTES(4, 2),
	VPI_QKEY_VIOLATIONS = WIRE_BYTES(6, 2),
	VPI_LID = WIRE_BYTES(8, 2),
	VPI_LID_INDEX = WIRE_BYTES(10, 2), /* of the virtual port whose LID it shares */
	VPI_GUID = WIRE_BYTES(12, 8),
	VPORT_INFO_SIZE = 20,
};

/* VNodeInfo */
enum {
	VNI_PARTITION_CAP = WIRE_BYTES(0, 2),
	VNI_LOCAL_PORT = WIRE_BYTES(2, 1),
	VNI_PORT_COUNT = WIRE_BYTES(3, 1),
	VNI_NODE_GUID = WIRE_BYTES(4, 8),
	VNODE_INFO_SIZE = 12,
};

enum {
	TRAP_VPORT_CHANGE = 1144,
	TRAP_VPORT_STATE = 1146,
	TRAP_VPORT_BAD_PKEY = 1257,
	TRAP_VPORT_BAD_QKEY = 1258,
};
enum {
	NOTICE_CHANGED_VPORT = WIRE_BYTES(22, 2),
	NOTICE_VIOLATED_VPORT = WIRE_BYTES(60, 2),
	NOTICE_VENDOR_TRAP = WIRE_BYTES(62, 2), /* the number, if the Notice is not generic */
};

/* HierarchyInfo, of a switch whose port 0 has this capability. The modifier's low byte is a port.
 */
enum { ATTR_HIERARCHY_INFO = 0x1e, HIERARCHY_INDEX_SHIFT = 8 };
#define CAP_HIERARCHY_INFO 0x80000000U
enum { HIERARCHY_TEMPLATE = WIRE_BYTES(0, 8), HIERARCHY_TOP_INDEX = WIRE_BYTES(9, 1) };
enum { TEMPLATE_SWITCH_PLANES = 4 };

/* GeneralInfo of CLASS_NVIDIA, as rdma-core's vendstat reads it. Offsets are in the whole MAD. */
enum { VS_GENERAL_INFO = 0x17, VS_FW_PSID_OFFSET = 80 };
enum {
	VS_FW_MAJOR = WIRE_BYTES(65, 1),
	VS_FW_MINOR = WIRE_BYTES(66, 1),
	VS_FW_SUBMINOR = WIRE_BYTES(67, 1),
	VS_FW_WIDE_MAJOR = WIRE_BYTES(100, 4),
	VS_FW_WIDE_MINOR = WIRE_BYTES(104, 4),
	VS_FW_WIDE_SUBMINOR = WIRE_BYTES(108, 4),
};

/* The memory of a port's cable or transceiver, as Linux's mlx4 driver reads it. */
enum { ATTR_MODULE_INFO = 0xff60, MODULE_DATA_OFFSET = 16, MODULE_DATA_SIZE = 48 };
enum {
	MODULE_I2C = WIRE_BYTES(0, 1),
	MODULE_ADDRESS = WIRE_BYTES(2, 2),
	MODULE_SIZE = WIRE_BYTES(6, 2),
};
/* Errors, in the high byte of the MAD's status. */
enum { MODULE_ERROR_SHIFT = 8, MODULE_ERROR_MASK = 0x7f };
enum { MODULE_UNPLUGGED = 3, MODULE_NO_MEMORY = 4, MODULE_BUSY = 9 };
