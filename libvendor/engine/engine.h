/* What the engine's files share. */
#pragma once

#include "pacing.h"

/*
 * A retry keeps its TID, so that a late reply to an earlier attempt still counts. But where the
 * kernel may still hold that TID it would refuse the send, so the low bits change then.
 */
enum { TID_STEP = 16, TID_VARIANT = TID_STEP - 1 };

static inline uint32_t next_variant(uint32_t tid)
{
	return (tid & ~TID_VARIANT) | ((tid + 1) & TID_VARIANT);
}

enum pacer_id {
	PACER_DIRECTED,
	PACER_URGENT,
	PACER_SA,
	PACER_PERFORMANCE,
	PACER_REPLICATION,
	PACER_COUNT,
};

struct mad_engine {
	struct loop *loop;
	struct transport *transport;
	struct mad_limits limits;
	struct mad_counters counters;
	uint64_t lease_ms, hold_ms;
	uint64_t lossy_until_us;
	uint32_t round_trip_us; /* the longest of late, to any node */
	uint32_t last_tid;

	/* An observer's rate limit (GCRA, as in ITU-T I.371). */
	uint64_t smp_cost_ns; /* 0 unless this is an observer */
	uint64_t paid_until_ns;
	struct timer *refill;

	struct pacer pacers[PACER_COUNT];
	struct smp_queue urgent;
	GHashTable *destinations; /* class and LID to the queue of LID-routed requests */
	GQueue all, in_flight, ended;

	struct timer *deadline; /* no later than the earliest of those in flight */
	uint64_t deadline_us;
	struct timer *reaper;

	GArray *listeners;
};

struct mad_listener {
	uint8_t mad_class;
	uint16_t attribute;
	mad_listener_fn *listen;
	void *arg;
};

static inline bool only_reads(const struct mad_engine *engine)
{
	return engine->smp_cost_ns;
}

static inline bool class_is_smp(unsigned mad_class)
{
	return mad_class == CLASS_SMP_DIRECTED || mad_class == CLASS_SMP_LID;
}

/* What the attempt in flight asks. */
struct question {
	uint8_t method;
	uint16_t attribute;
	uint32_t modifier;
};

static inline struct question question_of(const struct transaction *transaction)
{
	const struct smp_request *request = &transaction->request;

	if (transaction->checking)
		return (struct question){ METHOD_GET, ATTR_NODE_INFO, 0 };
	return (struct question){ request->method, request->attribute, request->modifier };
}

/* Decides whether the next attempt must be a check. */
void directed_choose(struct transaction *transaction, uint64_t now_us);
/* Whether the attempt in flight could be sent again as it is, with no new check. */
bool directed_is_current(const struct transaction *transaction, uint64_t now_us);
/* False if the route is too long for an SMP. */
bool directed_build(const struct transaction *transaction, uint8_t *mad);
/* Takes note of a response; false if it shows that another port is there. */
bool directed_heard(const struct transaction *transaction, const uint8_t *mad);

/* How long an attempt may take before it counts as lost. */
unsigned retransmit_timeout_ms(const struct transaction *transaction);
/* Notes that an attempt is being sent, and sets the time of its first copy. */
void retransmit_begin(const struct mad_engine *engine, struct transaction *transaction,
		      uint64_t now_us);
/* At `copy_due_us`. True if a copy is to be sent; it has then been counted and has its TID. */
bool retransmit_take_copy(const struct mad_engine *engine, struct transaction *transaction,
			  uint64_t now_us);
/* Learns from a reply how slow its node is, and whether the fabric loses SMPs. */
void retransmit_learn(struct mad_engine *engine, struct transaction *transaction,
		      const struct mad_message *response);

static inline bool fabric_is_lossy(const struct mad_engine *engine, uint64_t now_us)
{
	return now_us < engine->lossy_until_us;
}

/* The transport's callback. */
void engine_receive(void *arg, const struct mad_message *arrived);
/* A response, or a request of ours that the kernel has given up. False if none awaited it. */
bool engine_match(struct mad_engine *engine, const struct mad_message *message);
