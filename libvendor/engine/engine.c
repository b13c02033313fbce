/* The life of a request: its attempts, its deadline and its end. */
#include "engine.h"

#include <string.h>

enum {
	KERNEL_GRACE_MS = 10, /* its own notice of a timeout should come first */
	BURST_MS = 10,	      /* of the rate limit: what is saved up between two wake-ups */
	BUSY_REPLIES_MAX = 8, /* the pause after each starts at 2 ms and doubles */
};

/* Together they stay below the kernel's 128 send slots a QP, and below what ibsim can buffer. */
static const struct {
	uint8_t window, node_window;
} fixed_pacers[PACER_COUNT] = {
	[PACER_URGENT] = { 16, 16 },
	[PACER_SA] = { 16, 2 },
	[PACER_PERFORMANCE] = { 8, 2 },
	[PACER_REPLICATION] = { 48, 16 },
};

static void *destination_key(unsigned mad_class, unsigned lid)
{
	return GUINT_TO_POINTER(mad_class << 16 | lid);
}

static bool is_directed(const struct transaction *transaction)
{
	return transaction->mad_class == CLASS_SMP_DIRECTED;
}

/* The timer is left running when replies come, so it costs one start per timeout, not per SMP. */
static void watch(struct mad_engine *engine, uint64_t deadline_us, uint64_t now_us)
{
	if (deadline_us >= engine->deadline_us)
		return;
	engine->deadline_us = deadline_us;
	timer_start(engine->deadline,
		    deadline_us > now_us ? (deadline_us - now_us + 999) / 1000 : 0);
}

static void end_later(struct mad_engine *engine, struct transaction *transaction,
		      enum mad_outcome outcome)
{
	pacing_leave_pacer(transaction);
	transaction->stage = STAGE_ENDED;
	transaction->outcome = outcome;
	g_queue_push_tail_link(&engine->ended, &transaction->staged);
	timer_start(engine->reaper, 0);
}

static bool lacks_lease(const struct mad_engine *engine, const struct transaction *transaction,
			uint64_t now_us)
{
	if (only_reads(engine))
		return transaction->request.method != METHOD_GET;
	return (class_is_smp(transaction->mad_class) ||
		transaction->mad_class == CLASS_CONGESTION) &&
	       transaction->request.method == METHOD_SET &&
	       transaction->request.attribute != ATTR_SM_INFO && now_us / 1000 >= engine->lease_ms;
}

static bool is_over_rate(const struct mad_engine *engine)
{
	return only_reads(engine) &&
	       engine->paid_until_ns > (loop_now_us(engine->loop) + BURST_MS * 1000ULL) * 1000;
}

static bool must_wait(const struct mad_engine *engine, const struct pacer *pacer)
{
	bool held = engine->hold_ms && loop_now_ms(engine->loop) >= engine->hold_ms &&
		    mad_engine_may_write(engine);

	if (pacer == &engine->pacers[PACER_DIRECTED])
		return held || is_over_rate(engine);
	return pacer == &engine->pacers[PACER_URGENT] && is_over_rate(engine);
}

static void count_attempt(struct mad_counters *counters, const struct transaction *transaction)
{
	counters->retries += transaction->attempts > 0;
	if (class_is_smp(transaction->mad_class)) {
		counters->smp_gets += question_of(transaction).method == METHOD_GET;
		counters->smp_sets += question_of(transaction).method == METHOD_SET;
	}
}

/* A send that fails is a loss like any other: its deadline paces the next attempt. */
static void transmit(struct mad_engine *engine, struct transaction *transaction, uint8_t *mad)
{
	static const struct mad_address permissive = { .lid = LID_PERMISSIVE };
	const struct mad_address *to =
		is_directed(transaction) ? &permissive : &transaction->routed->to;

	if (only_reads(engine) && class_is_smp(transaction->mad_class))
		engine->paid_until_ns =
			MAX(engine->paid_until_ns, loop_now_us(engine->loop) * 1000) +
			engine->smp_cost_ns;
	wire_set(mad, MAD_TID, transaction->tid);
	if (engine->transport->send(engine->transport, to, mad, MAD_SIZE,
				    retransmit_timeout_ms(transaction), 0))
		engine->counters.send_failures++;
}

static uint64_t next_due_us(const struct transaction *transaction)
{
	return MIN(transaction->deadline_us, transaction->sent.copy_due_us);
}

static void attempt(struct mad_engine *engine, struct transaction *transaction)
{
	uint8_t smp[MAD_SIZE], *mad = smp;
	uint64_t now_us = loop_now_us(engine->loop);

	if (lacks_lease(engine, transaction, now_us)) {
		end_later(engine, transaction, MAD_CANCELLED);
		return;
	}

	bool was_checking = transaction->checking;

	directed_choose(transaction, now_us);
	/* An identity check and a probe both read NodeInfo, so only the TID tells them apart. */
	if (!transaction->tid || transaction->checking != was_checking) {
		engine->last_tid = engine->last_tid + TID_STEP ?: TID_STEP;
		transaction->tid = engine->last_tid;
	}
	if (!is_directed(transaction)) {
		mad = transaction->routed->mad;
	} else if (!directed_build(transaction, mad)) {
		end_later(engine, transaction, MAD_SILENT);
		return;
	}
	count_attempt(&engine->counters, transaction);
	transaction->attempts++;
	transaction->stage = STAGE_SENT;
	transaction->deadline_us =
		now_us + (retransmit_timeout_ms(transaction) + KERNEL_GRACE_MS) * 1000ULL;
	retransmit_begin(engine, transaction, now_us);
	g_queue_push_tail_link(&engine->in_flight, &transaction->staged);
	watch(engine, next_due_us(transaction), now_us);
	transmit(engine, transaction, mad);
}

static void send_copy(struct mad_engine *engine, struct transaction *transaction, uint64_t now_us)
{
	uint8_t smp[MAD_SIZE];

	if (transaction->cancelled || lacks_lease(engine, transaction, now_us) ||
	    must_wait(engine, transaction->pacer) || !directed_is_current(transaction, now_us) ||
	    !directed_build(transaction, smp)) {
		transaction->sent.copy_due_us = UINT64_MAX;
	} else if (retransmit_take_copy(engine, transaction, now_us)) {
		count_attempt(&engine->counters, transaction);
		transmit(engine, transaction, smp);
	}
}

static struct transaction *take_next(struct mad_engine *engine, struct pacer *pacer)
{
	if (!must_wait(engine, pacer))
		return pacing_take(pacer, &engine->in_flight);
	if (!timer_running(engine->refill))
		timer_start(engine->refill, BURST_MS / 2);
	return NULL;
}

static void pump(struct mad_engine *engine, struct pacer *pacer)
{
	for (struct transaction *next; (next = take_next(engine, pacer));)
		attempt(engine, next);
	engine->counters.window = engine->pacers[PACER_DIRECTED].window.size;
	engine->counters.in_flight = engine->pacers[PACER_DIRECTED].in_flight;
}

static void refill(void *arg)
{
	struct mad_engine *engine = arg;

	pump(engine, &engine->pacers[PACER_URGENT]);
	pump(engine, &engine->pacers[PACER_DIRECTED]);
}

static unsigned status_of(const struct mad_message *response)
{
	bool directed = wire_get(response->mad, MAD_CLASS) == CLASS_SMP_DIRECTED;

	return wire_get(response->mad, directed ? SMP_STATUS : MAD_STATUS);
}

static void tell_smp_owner(struct transaction *transaction, enum mad_outcome outcome,
			   const struct mad_message *response)
{
	struct smp_reply reply = {
		.outcome = outcome,
		.status = response ? status_of(response) : 0,
		.attempts = MIN(transaction->attempts, UINT8_MAX),
		.round_trip_us = response ? MAX(response->received_us, transaction->sent.first_us) -
						    transaction->sent.first_us :
					    0,
		.data = response && outcome == MAD_OK ? response->mad + SMP_DATA : NULL,
	};

	transaction->request.done(&transaction->request, &reply);
}

/* The window is refilled before the owner hears, so smp_has_room() is exact in its callback. */
static void finish(struct mad_engine *engine, struct transaction *transaction,
		   enum mad_outcome outcome, const struct mad_message *response)
{
	struct smp_request *request = &transaction->request;

	g_queue_unlink(&engine->all, &transaction->owned);
	pacing_release(transaction->pacer, transaction->queue);
	if (request->urgent) {
		pacing_release(&engine->pacers[PACER_DIRECTED], request->queue);
		pump(engine, &engine->pacers[PACER_DIRECTED]);
	}
	pump(engine, transaction->pacer);
	if (is_directed(transaction)) {
		tell_smp_owner(transaction, outcome, response);
	} else {
		if (smp_queue_idle(transaction->queue))
			g_hash_table_remove(engine->destinations,
					    destination_key(transaction->mad_class,
							    transaction->routed->to.lid));
		transaction->routed->done(request->owner, request->subject, outcome, response);
	}
	g_free(transaction);
}

/* Reports only those that had ended before, so owners that try again cannot hold the loop. */
static void reap(void *arg)
{
	struct mad_engine *engine = arg;

	for (guint due = engine->ended.length; due; due--) {
		struct transaction *transaction = g_queue_pop_head_link(&engine->ended)->data;

		finish(engine, transaction, transaction->outcome, NULL);
	}
}

/* Ends the attempt in flight. The request keeps its place in its destination's window. */
static void end_attempt(struct mad_engine *engine, struct transaction *transaction)
{
	g_queue_unlink(&engine->in_flight, &transaction->staged);
	transaction->queue->in_flight -= transaction->sent.places;
	pacing_leave_pacer(transaction);
}

static bool attempts_left(const struct mad_engine *engine, const struct transaction *transaction)
{
	bool lossy = fabric_is_lossy(engine, loop_now_us(engine->loop));
	unsigned limit =
		transaction->attempt_limit ?: (engine->limits.retries + 1) * (lossy ? 2 : 1);

	return transaction->attempts - transaction->busy_replies < limit &&
	       transaction->busy_replies < BUSY_REPLIES_MAX;
}

static void next_attempt(struct mad_engine *engine, struct transaction *transaction)
{
	if (transaction->cancelled) {
		finish(engine, transaction, MAD_CANCELLED, NULL);
	} else if (!attempts_left(engine, transaction)) {
		engine->counters.timeouts++;
		finish(engine, transaction, MAD_SILENT, NULL);
	} else {
		pacing_enqueue(transaction);
		pacing_release(transaction->pacer, transaction->queue);
		pump(engine, transaction->pacer);
	}
}

static void try_again(struct mad_engine *engine, struct transaction *transaction)
{
	end_attempt(engine, transaction);
	if (transaction->stage == STAGE_SENT) {
		transaction->lost = true;
		transaction->queue->suspect = !transaction->request.urgent;
	}
	next_attempt(engine, transaction);
}

static struct transaction *first_overdue(const struct mad_engine *engine, uint64_t now_us)
{
	for (const GList *link = engine->in_flight.head; link; link = link->next)
		if (next_due_us(link->data) <= now_us)
			return link->data;
	return NULL;
}

static void expire(void *arg)
{
	struct mad_engine *engine = arg;
	uint64_t now_us = loop_now_us(engine->loop);

	for (struct transaction *late; (late = first_overdue(engine, now_us));) {
		if (late->deadline_us > now_us) {
			send_copy(engine, late, now_us);
			continue;
		}
		if (late->stage == STAGE_SENT)
			late->tid = next_variant(late->tid);
		try_again(engine, late);
	}
	engine->deadline_us = UINT64_MAX;
	for (const GList *link = engine->in_flight.head; link; link = link->next)
		watch(engine, next_due_us(link->data), now_us);
}

static void answered(struct mad_engine *engine, struct transaction *transaction,
		     const struct mad_message *response)
{
	unsigned status = status_of(response);
	uint64_t now_us = response->received_us;

	transaction->queue->suspect = false;
	if (status == STATUS_BUSY) {
		transaction->stage = STAGE_BACKING_OFF;
		transaction->sent.copy_due_us = UINT64_MAX;
		transaction->deadline_us = now_us + (1000U << ++transaction->busy_replies);
		watch(engine, transaction->deadline_us, now_us);
		return;
	}
	if (transaction->pacer == &engine->pacers[PACER_DIRECTED])
		retransmit_learn(engine, transaction, response);
	end_attempt(engine, transaction);

	bool right_port = directed_heard(transaction, response->mad);

	if (!transaction->checking) {
		finish(engine, transaction, status ? MAD_REFUSED : MAD_OK, response);
	} else if (!right_port) {
		finish(engine, transaction, MAD_SILENT, NULL);
	} else {
		transaction->attempts--;
		transaction->lost = false;
		next_attempt(engine, transaction);
	}
}

static bool concerns(const struct transaction *transaction, const struct mad_message *message)
{
	struct question asked = question_of(transaction);
	const uint8_t *mad = message->mad;
	unsigned method = wire_get(mad, MAD_METHOD);
	unsigned reply_method =
		asked.method == METHOD_SET ? METHOD_GET_RESP : asked.method | METHOD_RESPONSE;

	if (wire_get(mad, MAD_CLASS) != transaction->mad_class ||
	    wire_get(mad, MAD_ATTRIBUTE) != asked.attribute)
		return false;
	/* The notice of a loss may bear the method of the request, or that of the lost reply. */
	if (message->timed_out)
		return transaction->stage == STAGE_SENT &&
		       wire_get(mad, MAD_TID_LOW) == transaction->tid &&
		       (method == asked.method || method == reply_method);
	if (class_is_smp(transaction->mad_class) &&
	    (wire_get(mad, MAD_MODIFIER) ^ asked.modifier) & ~PORT_INFO_EXTENDED_SPEEDS)
		return false;
	if (!is_directed(transaction) && message->address.lid != transaction->routed->to.lid)
		return false;
	if (transaction->stage == STAGE_BACKING_OFF && status_of(message) == STATUS_BUSY)
		return false;
	return method == reply_method;
}

/* Replies come nearly in the order of sending, so the search ends near the head. */
bool engine_match(struct mad_engine *engine, const struct mad_message *message)
{
	uint32_t tid = wire_get(message->mad, MAD_TID_LOW);

	for (const GList *link = engine->in_flight.head; link; link = link->next) {
		struct transaction *transaction = link->data;

		if ((transaction->tid ^ tid) > TID_VARIANT || !concerns(transaction, message))
			continue;
		if (message->timed_out)
			try_again(engine, transaction);
		else
			answered(engine, transaction, message);
		return true;
	}
	return false;
}

static void submit(struct mad_engine *engine, struct transaction *transaction)
{
	transaction->owned.data = transaction->staged.data = transaction;
	transaction->timeout_ms = transaction->timeout_ms ?: MAX(engine->limits.timeout_ms, 1);
	g_queue_push_tail_link(&engine->all, &transaction->owned);
	pacing_enqueue(transaction);
	pump(engine, transaction->pacer);
}

void smp_submit(struct mad_engine *engine, const struct smp_request *request)
{
	struct transaction *transaction = g_new(struct transaction, 1);

	*transaction = (struct transaction){
		.pacer = &engine->pacers[request->urgent ? PACER_URGENT : PACER_DIRECTED],
		.queue = request->urgent ? &engine->urgent : request->queue,
		.mad_class = CLASS_SMP_DIRECTED,
		.timeout_ms = request->timeout_ms,
		.attempt_limit = request->attempts,
		.request = *request,
	};
	/* An urgent request skips its node's queue, but must keep the node from being freed. */
	request->queue->in_flight += request->urgent;
	submit(engine, transaction);
}

static enum pacer_id pacer_of(unsigned mad_class)
{
	switch (mad_class) {
	case CLASS_SA:
		return PACER_SA;
	case CLASS_REPLICATION:
		return PACER_REPLICATION;
	default:
		return PACER_PERFORMANCE;
	}
}

void mad_request(struct mad_engine *engine, const struct mad_address *to, const uint8_t *mad,
		 unsigned timeout_ms, unsigned retries, mad_done_fn *done, void *owner,
		 void *subject)
{
	struct transaction *transaction = g_malloc(sizeof(*transaction) + sizeof(struct routed));
	unsigned mad_class = wire_get(mad, MAD_CLASS);
	void *key = destination_key(mad_class, to->lid);
	struct smp_queue *queue = g_hash_table_lookup(engine->destinations, key);

	if (!queue) {
		queue = g_new0(struct smp_queue, 1);
		g_hash_table_insert(engine->destinations, key, queue);
	}
	*transaction = (struct transaction){
		.pacer = &engine->pacers[pacer_of(mad_class)],
		.queue = queue,
		.mad_class = mad_class,
		.timeout_ms = timeout_ms,
		.attempt_limit = retries + 1,
		.request = { .method = wire_get(mad, MAD_METHOD),
			     .attribute = wire_get(mad, MAD_ATTRIBUTE),
			     .modifier = wire_get(mad, MAD_MODIFIER),
			     .owner = owner,
			     .subject = subject },
	};
	transaction->routed->to = *to;
	transaction->routed->done = done;
	memcpy(transaction->routed->mad, mad, MAD_SIZE);
	submit(engine, transaction);
}

static void after_purge(struct mad_engine *engine)
{
	for (unsigned i = 0; i < PACER_COUNT; i++)
		pacer_tidy(&engine->pacers[i]);
	if (engine->ended.length)
		timer_start(engine->reaper, 0);
}

void smp_cancel(struct mad_engine *engine, const void *owner)
{
	for (GList *link = engine->all.head; link; link = link->next) {
		struct transaction *transaction = link->data;

		transaction->cancelled |= transaction->request.owner == owner;
	}
	for (GList *link = engine->all.head; link; link = link->next) {
		struct transaction *transaction = link->data;

		if (transaction->cancelled && transaction->stage == STAGE_WAITING)
			pacing_purge(transaction->queue, &engine->ended);
	}
	after_purge(engine);
}

void smp_flush(struct mad_engine *engine, struct smp_queue *queue)
{
	for (struct transaction *waiting = queue->head; waiting; waiting = waiting->next)
		waiting->cancelled = true;
	pacing_purge(queue, &engine->ended);
	after_purge(engine);
}

bool smp_has_room(const struct mad_engine *engine)
{
	return engine->pacers[PACER_DIRECTED].in_flight <
		       engine->pacers[PACER_DIRECTED].window.size &&
	       !must_wait(engine, &engine->pacers[PACER_DIRECTED]);
}

void mad_engine_lease(struct mad_engine *engine, uint64_t until_ms)
{
	engine->lease_ms = until_ms;
}

void mad_engine_hold(struct mad_engine *engine, uint64_t from_ms)
{
	engine->hold_ms = from_ms;
}

bool mad_engine_may_write(const struct mad_engine *engine)
{
	return loop_now_ms(engine->loop) < engine->lease_ms && !only_reads(engine);
}

/* A second may begin with a burst, and one SMP is sent before it is paid for. */
void mad_engine_observe(struct mad_engine *engine, unsigned smps_per_second)
{
	engine->smp_cost_ns = (1000 + BURST_MS) * 1000000ULL / MAX(smps_per_second - 1, 1) + 1;
}

const struct mad_counters *mad_engine_counters(const struct mad_engine *engine)
{
	return &engine->counters;
}

void mad_engine_set_limits(struct mad_engine *engine, const struct mad_limits *limits)
{
	engine->limits = *limits;
	window_set_limit(&engine->pacers[PACER_DIRECTED].window, limits->total_window);
	engine->pacers[PACER_DIRECTED].node_window = MAX(limits->node_window, 1);
	pump(engine, &engine->pacers[PACER_DIRECTED]);
}

struct mad_engine *mad_engine_new(struct loop *loop, struct transport *transport,
				  const struct mad_limits *limits)
{
	struct mad_engine *engine = g_new0(struct mad_engine, 1);

	engine->loop = loop;
	engine->transport = transport;
	engine->last_tid = loop_random(loop) & ~TID_VARIANT;
	engine->destinations = g_hash_table_new_full(NULL, NULL, NULL, g_free);
	engine->listeners = g_array_new(false, false, sizeof(struct mad_listener));
	engine->deadline = timer_new(loop, expire, engine);
	engine->deadline_us = UINT64_MAX;
	engine->refill = timer_new(loop, refill, engine);
	engine->reaper = timer_new(loop, reap, engine);
	for (unsigned i = 0; i < PACER_COUNT; i++) {
		engine->pacers[i].window.size = fixed_pacers[i].window;
		engine->pacers[i].node_window = fixed_pacers[i].node_window;
	}
	mad_engine_set_limits(engine, limits);
	transport->receive = engine_receive;
	transport->receiver = engine;
	return engine;
}

/* Touches no caller's queue: the nodes may be gone already. */
void mad_engine_free(struct mad_engine *engine)
{
	engine->transport->receive = NULL;
	for (GList *link; (link = g_queue_pop_head_link(&engine->all));)
		g_free(link->data);
	timer_free(engine->deadline);
	timer_free(engine->reaper);
	timer_free(engine->refill);
	g_hash_table_destroy(engine->destinations);
	g_array_unref(engine->listeners);
	g_free(engine);
}
