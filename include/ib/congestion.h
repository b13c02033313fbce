/* The congestion control class of annex A10. */
#pragma once

#include "ib/mad.h"

enum { CC_KEY = WIRE_BYTES(24, 8), CC_DATA = 64, CC_DATA_SIZE = MAD_SIZE - CC_DATA };

enum cc_attribute {
	CC_INFO = 0x11,
	CC_SWITCH_SETTING = 0x14,
	CC_CA_SETTING = 0x16,
	CC_TABLE = 0x17,
};

/* CongestionInfo */
enum { CCI_TABLE_BLOCKS = WIRE_BYTES(2, 1) };

/* SwitchCongestionSetting. In a mask, port 0 has the last bit. */
enum {
	CCS_CONTROL_MAP = WIRE_BYTES(0, 4),
	CCS_VICTIM_MASK = 4,
	CCS_CREDIT_MASK = 36,
	CCS_THRESHOLD = WIRE_BITS(68, 0, 4),
	CCS_PACKET_SIZE = WIRE_BYTES(69, 1),
	CCS_STARVATION_THRESHOLD = WIRE_BITS(70, 0, 4),
	CCS_RETURN_DELAY = WIRE_BYTES(72, 2),
	CCS_MARKING_RATE = WIRE_BYTES(74, 2),
	CC_MASK_SIZE = 32,
	CC_MASK_PORTS = CC_MASK_SIZE * 8,
};
#define CC_MASK_PORT(number) WIRE_BITS(0, CC_MASK_PORTS - 1 - (number), 1)

/* CCS_CONTROL_MAP: the fields that a Set changes. */
enum {
	CCS_SETS_VICTIM_MASK = 1 << 0,
	CCS_SETS_CREDIT_MASK = 1 << 1,
	CCS_SETS_THRESHOLD = 1 << 2,  /* and the packet size */
	CCS_SETS_STARVATION = 1 << 3, /* its threshold and the return delay */
	CCS_SETS_MARKING_RATE = 1 << 4,
	CCS_SETS_ALL = 0x1f,
};

/* CACongestionSetting. The control map has a bit for each SL whose entry a Set changes. */
enum { CCA_PER_SL = WIRE_BITS(1, 7, 1), CCA_CONTROL_MAP = WIRE_BYTES(2, 2) };
#define CCA_TIMER(sl) WIRE_BYTES(4 + 8 * (sl), 2)
#define CCA_INCREASE(sl) WIRE_BYTES(6 + 8 * (sl), 1)
#define CCA_TRIGGER_THRESHOLD(sl) WIRE_BYTES(7 + 8 * (sl), 1)
#define CCA_MINIMUM(sl) WIRE_BYTES(8 + 8 * (sl), 1)

/* A block of the CongestionControlTable. Each names the last index of the whole table. */
enum { CCT_LAST_INDEX = WIRE_BYTES(0, 2), CCT_BLOCK_SIZE = 64 };
#define CCT_ENTRY(index) WIRE_BYTES(4 + 2 * (index), 2)

/* An entry, or the return delay: a shift above a multiplier. */
enum { CC_MULTIPLIER_BITS = 14, CC_MULTIPLIER_MAX = 0x3fff, CC_SHIFT_MAX = 3 };
