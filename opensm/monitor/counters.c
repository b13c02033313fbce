#include "monitor/counters.h"

#include <string.h>

#include "ib/nvidia.h"

enum { PMA_DATA = 64, BYTES_PER_DATA_UNIT = 4 };

#define PMA_BYTES(offset, count) WIRE_BYTES(PMA_DATA + (offset), count)

enum {
	PMA_CAPABILITIES = PMA_BYTES(2, 2),
	PMA_CAPABILITIES2 = WIRE_BITS(PMA_DATA + 4, 0, 27),
	PMA_PORT_SELECT = PMA_BYTES(1, 1),
	PMA_TICK = PMA_BYTES(2, 1),
	PMA_COUNTER_SELECT = PMA_BYTES(2, 2),
	PMA_COUNTER_SELECT2 = PMA_BYTES(18, 1),
	PMA_WIDE_COUNTER_SELECT2 = PMA_BYTES(4, 4), /* its bits start with the errors */
};

enum { QUANTUM_TICK = 8, LATEST_SPAN_MIN_MS = 200 };

enum { PMA_CAN_WIDE = 1 << 9, PMA_CAN_WIDE_DATA = 1 << 10, PMA_CAN_WAIT = 1 << 12 };
enum { PMA_CAN2_WIDE_ERRORS = 1 << 1 }; /* and the transmit wait */

static const struct {
	struct counter_facts facts;
	wire_field narrow, wide; /* in PortCounters and in PortCountersExtended */
} layout[COUNTER_COUNT] = {
	{ { "symbol", "symbol errors" }, PMA_BYTES(4, 2), PMA_BYTES(72, 8) },
	{ { "link_recovery", "link recoveries" }, PMA_BYTES(6, 1), PMA_BYTES(80, 8) },
	{ { "link_downed", "link failures" }, PMA_BYTES(7, 1), PMA_BYTES(88, 8) },
	{ { "receive", "receive errors" }, PMA_BYTES(8, 2), PMA_BYTES(96, 8) },
	{ { "remote_physical", "packets damaged upstream" }, PMA_BYTES(10, 2), PMA_BYTES(104, 8) },
	{ { "switch_relay", "packets with no route" }, PMA_BYTES(12, 2), PMA_BYTES(112, 8) },
	{ { "discard", "discarded packets" }, PMA_BYTES(14, 2), PMA_BYTES(120, 8) },
	{ { "transmit_constraint", "outbound partition violations" },
	  PMA_BYTES(16, 1),
	  PMA_BYTES(128, 8) },
	{ { "receive_constraint", "inbound partition violations" },
	  PMA_BYTES(17, 1),
	  PMA_BYTES(136, 8) },
	{ { "link_integrity", "link integrity errors" },
	  WIRE_BITS(PMA_DATA + 19, 0, 4),
	  PMA_BYTES(144, 8) },
	{ { "buffer_overrun", "buffer overruns" },
	  WIRE_BITS(PMA_DATA + 19, 4, 4),
	  PMA_BYTES(152, 8) },
	{ { "vl15_dropped", "dropped management packets" }, PMA_BYTES(22, 2), PMA_BYTES(160, 8) },
	{ { "transmit_bytes", "bytes sent" }, PMA_BYTES(24, 4), PMA_BYTES(8, 8) },
	{ { "receive_bytes", "bytes received" }, PMA_BYTES(28, 4), PMA_BYTES(16, 8) },
	{ { "transmit_packets", "packets sent" }, PMA_BYTES(32, 4), PMA_BYTES(24, 8) },
	{ { "receive_packets", "packets received" }, PMA_BYTES(36, 4), PMA_BYTES(32, 8) },
	{ { "transmit_wait_ticks", "ticks spent waiting to send" },
	  PMA_BYTES(40, 4),
	  PMA_BYTES(168, 8) },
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
	if (attribute == PMA_PORT_COUNTERS_EXTENDED) {
		wire_set(mad, PMA_WIDE_COUNTER_SELECT2, clear & COUNTERS_ERRORS);
		return;
	}
	wire_set(mad, PMA_COUNTER_SELECT, clear);
	wire_set(mad, PMA_COUNTER_SELECT2, clear >> COUNTER_TRANSMIT_WAIT);
}

struct pma_sources pma_sources(const uint8_t *mad)
{
	unsigned can = mad ? wire_get(mad, PMA_CAPABILITIES) : 0;
	unsigned all = COUNTERS_ERRORS | COUNTERS_DATA | (can & PMA_CAN_WAIT ? COUNTERS_WAIT : 0);
	unsigned wide = 0;

	if (can & (PMA_CAN_WIDE | PMA_CAN_WIDE_DATA))
		wide = wire_get(mad, PMA_CAPABILITIES2) & PMA_CAN2_WIDE_ERRORS ? all :
										 COUNTERS_DATA;
	return (struct pma_sources){ all & ~wide, wide };
}

unsigned pma_tick(const uint8_t *mad)
{
	return wire_get(mad, PMA_TICK) + 1;
}

bool pma_answers(const uint8_t *mad, enum pma_attribute attribute, unsigned port)
{
	unsigned selected = wire_get(mad, PMA_PORT_SELECT);

	/* Linux answers for some adapters itself, and leaves PortSelect 0. */
	return wire_get(mad, MAD_ATTRIBUTE) == attribute &&
	       (attribute == PMA_CLASS_PORT_INFO || !selected || selected == port);
}

struct tally {
	uint64_t total;	 /* of a traffic counter, only what it held before its resets */
	uint64_t recent; /* errors seen to happen, with no pause as long as TROUBLE_MEMORY_MS */
	uint64_t rose_ms : 63; /* wall clock; 0 if it has not risen since our first reading */
	uint64_t stuck : 1;    /* at its maximum, so the errors may well go on unseen */
	uint64_t reading;      /* of an error counter */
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
static bool take_error(struct port_counters *counters, enum counter counter, uint64_t reading,
		       bool stuck, uint64_t wall_ms)
{
	if (!reading && !find_tally(counters, counter))
		return false;

	struct tally *tally = need_tally(counters, counter);
	uint64_t rise = reading >= tally->reading ? reading - tally->reading : reading;

	tally->reading = reading;
	tally->stuck = stuck;
	tally->total += rise;
	if (!rise || !counters->read_ms)
		return false;
	if (tally->rose_ms + TROUBLE_MEMORY_MS < wall_ms)
		tally->recent = 0;
	tally->recent += rise;
	tally->rose_ms = wall_ms;
	return true;
}

struct counter_changes counters_take(struct port_counters *counters, const uint8_t *mad,
				     unsigned wanted, uint64_t wall_ms)
{
	bool wide = wire_get(mad, MAD_ATTRIBUTE) == PMA_PORT_COUNTERS_EXTENDED;
	struct counter_changes changes = { 0 };

	for (enum counter counter = 0; counter < COUNTER_COUNT; counter++) {
		if (!(wanted & 1U << counter))
			continue;

		wire_field field = wide ? layout[counter].wide : layout[counter].narrow;
		uint64_t reading = wire_get(mad, field);
		bool stuck = !wide && reading == (1ULL << wire_width(field)) - 1;
		uint64_t total_before = counter_total(counters, counter);

		if (counter >= ERROR_COUNTERS)
			take_traffic(counters, counter, reading);
		else if (take_error(counters, counter, reading, stuck, wall_ms))
			changes.risen |= 1U << counter;
		if (stuck) {
			changes.stuck |= 1U << counter;
			changes.newly_stuck |= counter_total(counters, counter) != total_before;
		}
	}
	counters->read_ms = wall_ms;
	return changes;
}

struct usage_totals counters_totals(const struct port_counters *counters)
{
	struct usage_totals totals = { counters->read_ms,
				       counter_total(counters, COUNTER_TRANSMIT_BYTES),
				       counter_total(counters, COUNTER_TRANSMIT_WAIT) };

	for_each_bit (counter, counters->tallied & COUNTERS_SIGNAL)
		totals.errors += counter_total(counters, counter);
	return totals;
}

/*
 * A tick is some symbol times, in each of which every lane could have sent a byte. NVIDIA's Quantum
 * switches instead count 8 bytes for the whole port, as ibdiagnet's manual says. That is the
 * shortest tick known, so it stands in for one that is not told.
 */
static unsigned bytes_per_tick(const struct port *port, unsigned tick)
{
	bool quantum = tick == QUANTUM_TICK && port->node->sw &&
		       wire_get(port->node->info, NI_VENDOR_ID) == VENDOR_NVIDIA;

	return !tick || quantum ? QUANTUM_TICK : tick * port_mode(port).width;
}

void counters_add_usage(struct port_counters *counters, const struct usage_totals *before,
			const struct port *port, unsigned tick)
{
	struct usage_totals now = counters_totals(counters);
	float bytes_per_ms = (float)link_usable_mbps(port_mode(port)) * 1000 / 8;
	bool follows = counters->read_whole && now.read_ms >= before->read_ms;

	counters->read_whole = true;
	if (!follows)
		return;

	struct usage usage = {
		(float)(now.sent - before->sent) / bytes_per_ms,
		(float)(now.waits - before->waits) * (float)bytes_per_tick(port, tick) /
			bytes_per_ms,
		MIN(now.read_ms - before->read_ms, UINT32_MAX),
		MIN(now.errors - MIN(before->errors, now.errors), UINT32_MAX),
	};

	/* A very short span would be mostly the jitter of the two readings. */
	counters->latest =
		usage.span_ms < LATEST_SPAN_MIN_MS ? usage_sum(counters->latest, usage) : usage;
	counters->period = usage_sum(counters->period, usage);
}

void counters_forget_errors(struct port_counters *counters)
{
	counters->latest.errors = counters->period.errors = counters->previous_period.errors = 0;
	for (unsigned i = 0; i < tallies_before(counters, ERROR_COUNTERS); i++)
		counters->tallies[i] = (struct tally){ .reading = counters->tallies[i].reading };
}

uint64_t counter_total(const struct port_counters *counters, enum counter counter)
{
	const struct tally *tally = find_tally(counters, counter);

	return (tally ? tally->total : 0) +
	       (counter >= ERROR_COUNTERS ? counters->traffic[counter - ERROR_COUNTERS] : 0);
}

struct error_count counters_error_count(const struct port_counters *counters, unsigned set,
					uint64_t wall_ms)
{
	struct error_count errors = { 0 };

	for (unsigned left = set & counters->tallied; left; left &= left - 1) {
		const struct tally *tally = find_tally(counters, __builtin_ctz(left));

		if (tally->rose_ms && tally->rose_ms + TROUBLE_MEMORY_MS < wall_ms && !tally->stuck)
			continue;
		errors.count += tally->rose_ms ? tally->recent : tally->total;
		errors.rose_ms = MAX(errors.rose_ms, tally->rose_ms);
	}
	return errors;
}
