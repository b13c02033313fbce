/* What all management datagrams share: the header, addresses and the LID space. */
#pragma once

#include <string.h>

#include "ib/wire.h"

enum { MAD_SIZE = 256, MAD_HEADER_SIZE = 24, GID_SIZE = 16 };

enum {
	MAD_BASE_VERSION = WIRE_BYTES(0, 1),
	MAD_CLASS = WIRE_BYTES(1, 1),
	MAD_CLASS_VERSION = WIRE_BYTES(2, 1),
	MAD_METHOD = WIRE_BYTES(3, 1),
	MAD_STATUS = WIRE_BYTES(4, 2),
	MAD_TID = WIRE_BYTES(8, 8),
	MAD_TID_LOW = WIRE_BYTES(12, 4), /* the kernel owns the upper half of a request's TID */
	MAD_ATTRIBUTE = WIRE_BYTES(16, 2),
	MAD_MODIFIER = WIRE_BYTES(20, 4),
};

enum mad_class {
	CLASS_SMP_LID = 0x01,
	CLASS_SA = 0x03,
	CLASS_PERFORMANCE = 0x04,
	CLASS_NVIDIA = 0x0a,
	CLASS_REPLICATION = 0x0d, /* a vendor class: state between ibsmd instances */
	CLASS_CONGESTION = 0x21,
	CLASS_SMP_DIRECTED = 0x81,
};

enum mad_method {
	METHOD_GET = 0x01,
	METHOD_SET = 0x02,
	METHOD_SEND = 0x03,
	METHOD_TRAP = 0x05,
	METHOD_REPORT = 0x06,
	METHOD_TRAP_REPRESS = 0x07,
	METHOD_GET_TABLE = 0x12,
	METHOD_GET_MULTI = 0x14,
	METHOD_DELETE = 0x15,
	METHOD_RESPONSE = 0x80, /* a flag */
	METHOD_GET_RESP = 0x81,
};

enum mad_status {
	STATUS_BUSY = 0x01,
	STATUS_BAD_VERSION = 0x04,
	STATUS_BAD_METHOD = 0x08,
	STATUS_BAD_ATTRIBUTE = 0x0c,
	STATUS_BAD_VALUE = 0x1c,
};

enum {
	LID_UNICAST_MAX = 0xbfff,
	LID_MULTICAST_MIN = 0xc000,
	LID_MULTICAST_MAX = 0xfffe,
	LID_PERMISSIVE = 0xffff,
};

enum { PKEY_FULL = 0x8000, PKEY_BASE = 0x7fff, PKEY_DEFAULT = 0x7fff };

#define GSI_QKEY 0x80010000U
#define LINK_LOCAL_PREFIX 0xfe80000000000000ULL

/* Begins a request of MAD_SIZE bytes, all zero but for what its header says that it is. */
static inline void mad_begin(uint8_t *mad, enum mad_class mad_class, enum mad_method method,
			     uint16_t attribute, uint32_t modifier)
{
	memset(mad, 0, MAD_SIZE);
	wire_set(mad, MAD_BASE_VERSION, 1);
	wire_set(mad, MAD_CLASS, mad_class);
	wire_set(mad, MAD_CLASS_VERSION,
		 mad_class == CLASS_SA || mad_class == CLASS_CONGESTION ? 2 : 1);
	wire_set(mad, MAD_METHOD, method);
	wire_set(mad, MAD_ATTRIBUTE, attribute);
	wire_set(mad, MAD_MODIFIER, modifier);
}

static inline bool lid_is_unicast(unsigned lid)
{
	return lid && lid <= LID_UNICAST_MAX;
}
