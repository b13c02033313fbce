#include "monitor/counters.h"

#include <string.h>

enum { PMA_DATA = 64, BYTES_PER_DATA_UNIT = 4 };

#define PMA_BYTES(offset, count) WIRE_BYTES(PMA_DATA + (offset), count)

enum {
	PMA_CAPABILITIES = PMA_BYTES(2, 2),
	PMA_PORT_SELECT = PMA_BYTES(1, 1),
	PMA_COUNTER_SELECT = PMA_BYTES(2, 2),
	PMA_COUNTER_SELECT2 = PMA_BYTES(18, 1),
};

enum { PMA_CAN_WIDE = 1 << 9, PMA_CAN_WIDE_DATA = 1 << 10, PMA_CAN_WAIT = 1 << 12 };

static const struct {
	struct counter_facts facts;
	wire_field narrow, wide; /* in PortCounters and in PortCountersExtended */
} layout[COUNTER_COUNT] = {
	{ { "symbol", "symbol errors" }, PMA_BYTES(4, 2) },
	{ { "link_recovery", "link recoveries" }, PMA_BYTES(6, 1) },
	{ { "link_downed", "link failures" }, PMA_BYTES(7, 1) },
	{ { "receive", "receive errors" }, PMA_BYTES(8, 2) },
	{ { "remote_physical", "packets damaged upstream" }, PMA_BYTES(10, 2) },
	{ { "switch_relay", "packets with no route" }, PMA_BYTES(12, 2) },
	{ { "discard", "discarded packets" }, PMA_BYTES(14, 2) },
	{ { "transmit_constraint", "outbound partition violations" }, PMA_BYTES(16, 1) },
	{ { "receive_constraint", "inbound partition violations" }, PMA_BYTES(17, 1) },
	{ { "link_integrity", "link integrity errors" }, WIRE_BITS(PMA_DATA + 19, 0, 4) },
	{ { "buffer_overrun", "buffer overruns" }, WIRE_BITS(PMA_DATA + 19, 4, 4) },
	{ { "vl15_dropped", "dropped management packets" }, PMA_BYTES(22, 2) },
	{ { "transmit_bytes", "bytes sent" }, PMA_BYTES(24, 4), PMA_BYTES(8, 8) },
	{ { "receive_bytes", "bytes received" }, PMA_BYTES(28, 4), PMA_BYTES(16, 8) },
	{ { "transmit_packets", "packets sent" }, PMA_BYTES(32, 4), PMA_BYTES(24, 8) },
	{ { "receive_packets", "packets received" }, PMA_BYTES(36, 4), PMA_BYTES(32, 8) },
	{ { "transmit_wait_ticks", "ticks spent waiting to send" }, PMA_BYTES(40, 4) },
};

const struct counter_facts *counter_facts(enum counter counter)
{
	return &layout[counter].facts;
}

void pma_request(uint8_t *mad, enum pma_attribute attribute, unsigned port, unsigned clear)
{
	mad_begin(mad, CLASS_PERFORMANCE, clear ? METHOD_SET : METHOD_GET, attribute, 0);
	if (attribute == PMA_CLASS_PORT_INFO)
		return;
	wire_set(mad, PMA_PORT_SELECT, port);
	wire_set(mad, PMA_COUNTER_SELECT, clear);
	wire_set(mad, PMA_COUNTER_SELECT2, clear >> COUNTER_TRANSMIT_WAIT);
}

unsigned pma_narrow_counters(const uint8_t *mad)
{
	unsigned can = wire_get(mad, PMA_CAPABILITIES);

	return COUNTERS_ERRORS | (can & (PMA_CAN_WIDE | PMA_CAN_WIDE_DATA) ? 0 : COUNTERS_DATA) |
	       (can & PMA_CAN_WAIT ? COUNTERS_WAIT : 0);
}

bool pma_answers(const uint8_t *mad, enum pma_attribute attribute, unsigned port)
{
	unsigned selected = wire_get(mad, PMA_PORT_SELECT);

	/* Linux answers for some adapters itself, and leaves PortSelect 0. */
	return wire_get(mad, MAD_ATTRIBUTE) == attribute &&
	       (attribute == PMA_CLASS_PORT_INFO || !selected || selected == port);
}

struct tally {
	uint64_t total;	  /* of a traffic counter, only what it held before its resets */
	uint64_t recent;  /* errors seen to happen, with no pause as long as TROUBLE_MEMORY_MS */
	uint64_t rose_ms; /* wall clock; 0 if it has not risen since our first look */
	uint16_t reading; /* of an error counter */
};

static unsigned tallies_before(const struct port_counters *counters, enum counter counter)
{
	return __builtin_popcount(counters->tallied & ((1U << counter) - 1));
}

static struct tally *find_tally(const struct port_counters *counters, enum counter counter)
{
	return counters->tallied >> counter & 1 ?
		       &counters->tallies[tallies_before(counters, counter)] :
		       NULL;
}

static struct tally *need_tally(struct port_counters *counters, enum counter counter)
{
	unsigned at = tallies_before(counters, counter);

	if (!find_tally(counters, counter)) {
		unsigned count = tallies_before(counters, COUNTER_COUNT);

		counters->tallies = g_renew(struct tally, counters->tallies, count + 1);
		memmove(&counters->tallies[at + 1], &counters->tallies[at],
			(count - at) * sizeof(struct tally));
		counters->tallies[at] = (struct tally){ 0 };
		counters->tallied |= 1U << counter;
	}
	return &counters->tallies[at];
}

/* Counters never wrap, so a lower reading means a reset, and all of it is new. */
static void take_traffic(struct port_counters *counters, enum counter counter, uint64_t reading)
{
	uint64_t *last = &counters->traffic[counter - ERROR_COUNTERS];

	if (counter == COUNTER_TRANSMIT_BYTES || counter == COUNTER_RECEIVE_BYTES)
		reading *= BYTES_PER_DATA_UNIT;
	if (reading < *last)
		need_tally(counters, counter)->total += *last;
	*last = reading;
}

/* True if it was seen to rise. */
static bool take_error(struct port_counters *counters, enum counter counter, uint16_t reading,
		       uint64_t wall_ms)
{
	if (!reading && !find_tally(counters, counter))
		return false;

	struct tally *tally = need_tally(counters, counter);
	unsigned rise = reading >= tally->reading ? reading - tally->reading : reading;

	tally->reading = reading;
	tally->total += rise;
	if (!rise || !counters->read_ms)
		return false;
	if (tally->rose_ms + TROUBLE_MEMORY_MS < wall_ms)
		tally->recent = 0;
	tally->recent += rise;
	tally->rose_ms = wall_ms;
	return true;
}

struct intake counters_take(struct port_counters *counters, const uint8_t *mad, unsigned wanted,
			    uint64_t wall_ms)
{
	bool wide = wire_get(mad, MAD_ATTRIBUTE) == PMA_PORT_COUNTERS_EXTENDED;
	struct intake intake = { 0 };

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
		if (!(wanted & 1U << counter))
			continue;

		wire_field field = wide ? layout[counter].wide : layout[counter].narrow;
		uint64_t reading = wire_get(mad, field);

		if (!wide && reading >= 3ULL << (wire_width(field) - 2))
			intake.full |= 1U << counter;
		if (counter >= ERROR_COUNTERS)
			take_traffic(counters, counter, reading);
		else if (take_error(counters, counter, reading, wall_ms))
			intake.risen |= 1U << counter;
	}
	counters->read_ms = wall_ms;
	return intake;
}

void counters_forget_errors(struct port_counters *counters)
{
	for (unsigned i = 0; i < tallies_before(counters, ERROR_COUNTERS); i++)
		counters->tallies[i] = (struct tally){ .reading = counters->tallies[i].reading };
}

uint64_t counter_total(const struct port_counters *counters, enum counter counter)
{
	const struct tally *tally = find_tally(counters, counter);

	return (tally ? tally->total : 0) +
	       (counter >= ERROR_COUNTERS ? counters->traffic[counter - ERROR_COUNTERS] : 0);
}

struct charge counters_charge(const struct port_counters *counters, unsigned set, uint64_t wall_ms)
{
	struct charge charge = { 0 };

	for (unsigned left = set & counters->tallied; left; left &= left - 1) {
		const struct tally *tally = find_tally(counters, __builtin_ctz(left));

		if (tally->rose_ms && tally->rose_ms + TROUBLE_MEMORY_MS < wall_ms)
			continue;
		charge.count += tally->rose_ms ? tally->recent : tally->total;
		charge.rose_ms = MAX(charge.rose_ms, tally->rose_ms);
	}
	return charge;
}
