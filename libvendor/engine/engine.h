/* What the engine's files share. */
#pragma once

#include "pacing.h"

enum lane_id {
	LANE_DIRECTED,
	LANE_URGENT,
	LANE_SA,
	LANE_PERFORMANCE,
	LANE_REPLICATION,
	LANE_COUNT,
};

struct mad_engine {
	struct loop *loop;
	struct transport *transport;
	struct mad_limits limits;
	struct mad_counters counters;
	uint64_t lease_ms;
	uint64_t lossy_until_us;
	uint32_t last_tid;

	struct lane lanes[LANE_COUNT];
	struct smp_queue urgent;
	GHashTable *destinations; /* class and LID to the queue of LID-routed requests */
	GQueue all, in_flight, ended;

	struct timer *deadline; /* no later than the earliest of those in flight */
	uint64_t deadline_us;
	struct timer *reaper;

	GArray *listeners;
};

struct listener {
	uint8_t mad_class;
	uint16_t attribute;
	mad_listener_fn *listen;
	void *arg;
};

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
/* False if the route is too long for an SMP. */
bool directed_build(const struct transaction *transaction, uint8_t *mad);
/* Takes note of a response; false if it shows that another port is there. */
bool directed_heard(const struct transaction *transaction, const uint8_t *mad);

/* The transport's callback. */
void engine_receive(void *arg, const struct mad_message *arrived);
/* A response, or a request of ours that the kernel has given up. False if none awaited it. */
bool engine_match(struct mad_engine *engine, const struct mad_message *message);
