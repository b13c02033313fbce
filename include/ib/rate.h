/* Link speeds and widths, and the codes for rates, MTUs and VL counts. */
#pragma once

#include <stdint.h>

enum link_speed {
	SPEED_SDR,
	SPEED_DDR,
	SPEED_QDR,
	SPEED_FDR10,
	SPEED_FDR,
	SPEED_EDR,
	SPEED_HDR,
	SPEED_NDR,
	SPEED_XDR,
	SPEED_COUNT,
};

struct link_mode {
	uint8_t width; /* 1x, 2x, 4x, 8x or 12x */
	uint8_t speed; /* enum link_speed */
};

struct speed_facts {
	const char *name;
	uint32_t nominal_mbps; /* at 1x, as sold and as rate codes count */
	uint32_t usable_mbps;  /* at 1x, after line coding */
};

static inline const struct speed_facts *speed_facts(enum link_speed speed)
{
	static const struct speed_facts facts[SPEED_COUNT] = {
		{ "SDR", 2500, 2000 },	   { "DDR", 5000, 4000 },     { "QDR", 10000, 8000 },
		{ "FDR10", 10000, 10000 }, { "FDR", 14000, 13640 },   { "EDR", 25000, 25000 },
		{ "HDR", 50000, 50000 },   { "NDR", 100000, 100000 }, { "XDR", 200000, 200000 },
	};

	return &facts[speed];
}

static inline uint32_t link_nominal_mbps(struct link_mode mode)
{
	return mode.width * speed_facts(mode.speed)->nominal_mbps;
}

static inline uint32_t link_usable_mbps(struct link_mode mode)
{
	return mode.width * speed_facts(mode.speed)->usable_mbps;
}

enum { RATE_CODE_MIN = 2, RATE_CODE_MAX = 24 };

/* Rate codes are not in order of speed: compare what this returns. 0 for an unknown code. */
static inline uint32_t rate_code_mbps(unsigned code)
{
	static const uint32_t mbps[RATE_CODE_MAX + 1] = {
		0,	0,	2500,  10000,  30000,  5000,   20000,	40000,	60000,
		80000,	120000, 14000, 56000,  112000, 168000, 25000,	100000, 200000,
		300000, 28000,	50000, 400000, 600000, 800000, 1200000,
	};

	return code <= RATE_CODE_MAX ? mbps[code] : 0;
}

/* The fastest code that does not exceed a nominal rate; the slowest if all do. */
static inline unsigned rate_code(uint32_t mbps)
{
	static const uint8_t fastest_first[] = { 24, 23, 22, 21, 18, 17, 14, 10, 13, 16, 9,
						 8,  12, 20, 7,	 4,  19, 15, 6,	 11, 3,	 5 };

	for (unsigned i = 0; i < sizeof(fastest_first); i++)
		if (rate_code_mbps(fastest_first[i]) <= mbps)
			return fastest_first[i];
	return RATE_CODE_MIN;
}

enum { MTU_256 = 1, MTU_512, MTU_1024, MTU_2048, MTU_4096 };

static inline unsigned mtu_bytes(unsigned code)
{
	return 128U << code;
}

enum { VLS_CODE_MAX = 5, DATA_VLS_MAX = 15, SL_COUNT = 16 };

/* VLCap and OperationalVLs: codes 1 to 5 stand for 1, 2, 4, 8 and 15 data VLs. */
static inline unsigned vl_count(unsigned code)
{
	return code >= VLS_CODE_MAX ? DATA_VLS_MAX : code ? 1U << (code - 1) : 1;
}
