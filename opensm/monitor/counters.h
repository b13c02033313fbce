/* The performance agent's attributes, and how readings become totals. Private to the monitor. */
#pragma once

#include "monitor/monitor.h"

enum pma_attribute {
	PMA_CLASS_PORT_INFO = 0x01,
	PMA_PORT_SAMPLES_CONTROL = 0x10,
	PMA_PORT_COUNTERS = 0x12,
	PMA_PORT_COUNTERS_EXTENDED = 0x1d,
};

/* Sets of counters. */
enum {
	COUNTERS_ERRORS = (1 << ERROR_COUNTERS) - 1,
	COUNTERS_WAIT = 1 << COUNTER_TRANSMIT_WAIT,
	COUNTERS_DATA = COUNTERS_WAIT - 1 - COUNTERS_ERRORS,
};

/* Fills MAD_SIZE bytes: a Get or, with counters to clear, a Set. */
void pma_request(uint8_t *mad, enum pma_attribute attribute, unsigned port, unsigned clear);

/* The counters to take from PortCounters, and those from PortCountersExtended. */
struct pma_sources {
	unsigned narrow, wide;
};

/* From a ClassPortInfo; with NULL, what every agent must have. */
struct pma_sources pma_sources(const uint8_t *mad);
/* Whether a response is about the attribute and port that were asked for. */
bool pma_answers(const uint8_t *mad, enum pma_attribute attribute, unsigned port);

/* From a PortSamplesControl: the symbol times in a tick of the transmit wait. */
unsigned pma_tick(const uint8_t *mad);

struct counter_changes {
	unsigned risen;	  /* the error counters that rose */
	unsigned stuck;	  /* the narrow counters that are at their maximum, and count no more */
	bool newly_stuck; /* one of those was not at the last reading */
};

/* Adds the counters in `wanted` from a PortCounters or PortCountersExtended response. */
struct counter_changes counters_take(struct port_counters *counters, const uint8_t *mad,
				     unsigned wanted, uint64_t wall_ms);

/* The totals that a usage is made of. */
struct usage_totals {
	uint64_t read_ms, sent, waits, errors;
};

struct usage_totals counters_totals(const struct port_counters *counters);
/* After all of a port's counters have been taken. `tick` is 0 if the node has not told it. */
void counters_add_usage(struct port_counters *counters, const struct usage_totals *before,
			const struct port *port, unsigned tick);
void counters_forget_errors(struct port_counters *counters);
struct error_count counters_error_count(const struct port_counters *counters, unsigned set,
					uint64_t wall_ms);
