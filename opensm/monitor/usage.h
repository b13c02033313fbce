/* How a port was used between readings of its counters. Spans that follow one another add up. */
#pragma once

#include <glib.h>
#include <stdint.h>

struct usage {
	float sent_ms;	 /* what it sent would take so long at line rate */
	float waited_ms; /* it had data, and no credit to send it */
	uint32_t span_ms;
	uint32_t errors; /* of the signal */
};

static inline struct usage usage_sum(struct usage a, struct usage b)
{
	return (struct usage){ a.sent_ms + b.sent_ms, a.waited_ms + b.waited_ms,
			       MIN((uint64_t)a.span_ms + b.span_ms, UINT32_MAX),
			       MIN((uint64_t)a.errors + b.errors, UINT32_MAX) };
}

/* Shares of line rate, from 0 to 1. */

static inline float usage_sent(struct usage usage)
{
	return usage.span_ms ? MIN(usage.sent_ms / (float)usage.span_ms, 1) : 0;
}

static inline float usage_waited(struct usage usage)
{
	return usage.span_ms ? MIN(usage.waited_ms / (float)usage.span_ms, 1) : 0;
}

/* Shares spent waiting. Every loaded fabric has some waits; from the second on, jobs feel them. */
#define WAITING_SHARE 0.0001F
#define CONGESTED_SHARE 0.05F
