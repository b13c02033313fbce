/*
 * Port counters: a paced poll of every linked port's performance agent, and totals that only
 * rise, whatever resets or saturates on the device.
 */
#pragma once

#include "core/sm.h"
#include "monitor/usage.h"

struct monitor;
struct sweeper;

/* The errors are in the order of their CounterSelect bits, and so are the next four. */
enum counter {
	COUNTER_SYMBOL,
	COUNTER_LINK_RECOVERY,
	COUNTER_LINK_DOWNED,
	COUNTER_RECEIVE,
	COUNTER_REMOTE_PHYSICAL,
	COUNTER_SWITCH_RELAY,
	COUNTER_DISCARD,
	COUNTER_TRANSMIT_CONSTRAINT,
	COUNTER_RECEIVE_CONSTRAINT,
	COUNTER_LINK_INTEGRITY,
	COUNTER_BUFFER_OVERRUN,
	COUNTER_VL15_DROPPED,
	COUNTER_TRANSMIT_BYTES,
	COUNTER_RECEIVE_BYTES,
	COUNTER_TRANSMIT_PACKETS,
	COUNTER_RECEIVE_PACKETS,
	COUNTER_TRANSMIT_WAIT,
	COUNTER_COUNT,
	ERROR_COUNTERS = COUNTER_TRANSMIT_BYTES,
};

/* Sets of counters have a bit for each. These tell of a bad signal on the port's own cable. */
enum {
	COUNTERS_SIGNAL = 1 << COUNTER_SYMBOL | 1 << COUNTER_LINK_RECOVERY | 1 << COUNTER_RECEIVE |
			  1 << COUNTER_LINK_INTEGRITY | 1 << COUNTER_BUFFER_OVERRUN,
};

struct counter_facts {
	const char *name;   /* in JSON and metrics */
	const char *phrase; /* after a number, in a sentence */
};

const struct counter_facts *counter_facts(enum counter counter);

/*
 * There is one for every port of the fabric, so it is small: only a counter with a past has a
 * tally. That is an error counter that has risen, or a traffic counter that has been reset.
 */
struct port_counters {
	uint64_t traffic[COUNTER_COUNT - ERROR_COUNTERS]; /* as last read */
	struct tally *tallies;				  /* one for each counter in `tallied` */
	struct usage latest;				  /* between the last two readings */
	struct usage period, previous_period;		  /* a period lasts about five minutes */
	uint64_t read_ms : 44;				  /* wall clock */
	uint64_t tallied : COUNTER_COUNT;
	uint64_t must_clear : 1;
	uint64_t wanted : 1;	 /* it is to be read ahead of the poll */
	uint64_t read_whole : 1; /* so the next reading gives a usage */
};

/* Over the last five to ten minutes. */
static inline struct usage recent_usage(const struct port_counters *counters)
{
	return usage_sum(counters->previous_period, counters->period);
}

/* It includes what the device held at the first reading. */
uint64_t counter_total(const struct port_counters *counters, enum counter counter);

/* How long a link's errors and drops count against it. */
enum { TROUBLE_MEMORY_MS = 24 * 60 * 60 * 1000 };

/* A port's recent errors, or else those whose age is unknown. */
struct error_count {
	uint64_t count;
	uint64_t rose_ms; /* wall clock; 0 if all of it is older than the first reading */
};

struct monitor_status {
	bool polling;
	bool hurried;	      /* such a poll is under way */
	unsigned interval_ms; /* 0: off */
	unsigned ports;	      /* in the latest poll */
	unsigned urgent;      /* nodes that monitor_read() and monitor_clear() have yet to finish */
	uint64_t polled_ms;   /* when the latest hurried poll ended */
	uint64_t period_began_ms; /* wall clock */
	uint64_t polls, unanswered, saturations;
};

/* Polls only as master or observer, and only once the fabric has come up. */
struct monitor *monitor_new(struct sm *sm, struct sweeper *sweeper);
/* Sends nothing. The MAD engine must go too, before the loop turns again. */
void monitor_free(struct monitor *monitor);

/* Called by manager/order.c; core/sm.h says when. */
void monitor_on_settled(struct monitor *monitor);
void monitor_on_serving_changed(struct monitor *monitor);
void monitor_on_reconfigured(struct monitor *monitor);

const struct monitor_status *monitor_status(const struct monitor *monitor);
/* NULL until the port has been read. */
const struct port_counters *monitor_counters(const struct monitor *monitor,
					     const struct port *port);

/* The same, but NULL for most ports with no errors, and quicker at finding that out. */
const struct port_counters *monitor_errors(const struct monitor *monitor, const struct port *port);
/* The sum over a set of error counters. */
struct error_count monitor_error_count(const struct monitor *monitor, const struct port *port,
				       unsigned set);

/* Whether an end port that used to answer left the latest query unanswered. */
bool monitor_is_unanswered(const struct monitor *monitor, const struct port *port);

/* Until a reload changes the configured one. */
void monitor_set_interval(struct monitor *monitor, unsigned interval_ms);
/*
 * Reads all ports at full speed, and returns the value that `polls` will then have reached.
 * Such polls rest between them, so that asking often cannot load the fabric.
 */
uint64_t monitor_poll_now(struct monitor *monitor);
/* Reads a port ahead of the poll. Such readings rest between them too. */
void monitor_read(struct monitor *monitor, const struct port *port);
/* Forgets a port's errors, and as master clears them on the device ahead of the poll. */
void monitor_clear(struct monitor *monitor, const struct port *port);
