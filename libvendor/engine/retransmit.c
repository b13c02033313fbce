/*
 * Early retransmission of directed SMPs, timed by measured round trips.
 *
 * Most nodes answer in a thousandth of the timeout, so waiting for all of it makes each loss dear.
 * Once the fabric has been seen to lose SMPs, an attempt that is overdue for its node is sent
 * again as a copy. Copies are not attempts: a node is given up only after every full timeout.
 *
 * The node may be merely slow, with the original still in its VL15 buffer. So a copy needs a free
 * place in the node's window, unless the node has answered a later request, which shows that the
 * original is gone (the idea of TCP's RACK, RFC 8985).
 */
#include "engine.h"

enum {
	COPY_FLOOR_US = 5000,
	COPY_ROUND_TRIPS = 4, /* the wait for the first copy; it doubles with each */
	COPIES_MAX = 3,
	SLOW_SHARE =
		4, /* a node is slow if it takes more than one part in so many of the timeout */
	LOSSY_FOR_US = 10 * G_USEC_PER_SEC,
};

/* At a slow node, an attempt may have to wait for one that was sent before it. */
unsigned retransmit_timeout_ms(const struct transaction *transaction)
{
	const struct smp_queue *queue = transaction->queue;

	if (!queue->congested || transaction->request.timeout_ms)
		return transaction->timeout_ms;
	return transaction->timeout_ms + queue->round_trip_us / 1000;
}

static uint64_t copy_wait_us(const struct mad_engine *engine, const struct transaction *transaction)
{
	uint64_t round_trip_us = transaction->queue->round_trip_us;

	if (!round_trip_us || transaction->request.beyond)
		round_trip_us = MAX(round_trip_us, engine->round_trip_us);
	return MAX(COPY_ROUND_TRIPS * round_trip_us, COPY_FLOOR_US) << transaction->sent.copies;
}

void retransmit_begin(const struct mad_engine *engine, struct transaction *transaction,
		      uint64_t now_us)
{
	transaction->sent = (typeof(transaction->sent)){ .first_us = now_us,
							 .last_us = now_us,
							 .copy_due_us = UINT64_MAX };
	if (transaction->pacer->in_flight >= transaction->pacer->window.size)
		transaction->sent.window = transaction->pacer->window.size;
	if (transaction->pacer == &engine->pacers[PACER_DIRECTED] &&
	    !transaction->request.timeout_ms && !transaction->lost &&
	    !transaction->queue->suspect && fabric_is_lossy(engine, now_us))
		transaction->sent.copy_due_us = now_us + copy_wait_us(engine, transaction);
}

bool retransmit_take_copy(const struct mad_engine *engine, struct transaction *transaction,
			  uint64_t now_us)
{
	bool replaces = transaction->sent.overtaken && !transaction->sent.copies;
	bool goes = replaces || pacing_has_place(transaction->pacer, transaction->queue);

	if (goes) {
		transaction->queue->in_flight += !replaces;
		transaction->sent.places += !replaces;
		transaction->sent.copies++;
		transaction->sent.last_us = now_us;
		transaction->tid = next_variant(transaction->tid);
	}
	transaction->sent.copy_due_us = transaction->sent.copies < COPIES_MAX ?
						now_us + copy_wait_us(engine, transaction) :
						UINT64_MAX;
	return goes;
}

/* Rises at once and falls slowly, since a node takes longer over some attributes than others. */
static void follow_peak(uint32_t *peak_us, uint32_t sample_us)
{
	*peak_us = MAX(sample_us, *peak_us - *peak_us / 4);
}

/*
 * Attempts share a TID, so a reply after a timeout may answer an earlier one. Unless it is prompt,
 * the node is taken to be that slow (Karn's rule).
 */
static void measure(struct mad_engine *engine, const struct transaction *transaction,
		    uint64_t sent_us, uint64_t now_us)
{
	uint64_t sample_us = now_us > sent_us ? now_us - sent_us : 1;

	if (transaction->lost && sample_us > COPY_FLOOR_US)
		sample_us += transaction->timeout_ms * 1000ULL;
	sample_us = MIN(sample_us, engine->limits.timeout_ms * 1000ULL);
	follow_peak(&engine->round_trip_us, sample_us);
	if (!transaction->request.beyond || transaction->checking)
		follow_peak(&transaction->queue->round_trip_us, sample_us);
}

static void mark_overtaken(const struct transaction *answered, uint64_t sent_us)
{
	for (const GList *link = answered->staged.prev; link; link = link->prev) {
		struct transaction *earlier = link->data;

		earlier->sent.overtaken |=
			earlier->queue == answered->queue && earlier->sent.last_us <= sent_us;
	}
}

void retransmit_learn(struct mad_engine *engine, struct transaction *transaction,
		      const struct mad_message *response)
{
	struct smp_queue *queue = transaction->queue;
	uint64_t now_us = response->received_us, timeout_us = engine->limits.timeout_ms * 1000ULL;
	bool to_last = wire_get(response->mad, MAD_TID_LOW) == transaction->tid;
	uint64_t sent_us = to_last ? transaction->sent.last_us : transaction->sent.first_us;
	/* Missing a timeout that was shorter than the engine's is no sign of loss. */
	bool lost = (transaction->lost && transaction->timeout_ms >= engine->limits.timeout_ms) ||
		    (transaction->sent.copies && to_last);

	measure(engine, transaction, sent_us, now_us);
	queue->congested = queue->round_trip_us > timeout_us / SLOW_SHARE ||
			   (transaction->sent.copies && !to_last);
	if (lost) {
		window_note_loss(&transaction->pacer->window, now_us, timeout_us);
		engine->lossy_until_us = now_us + LOSSY_FOR_US;
	} else {
		window_note_reply(&transaction->pacer->window, transaction->sent.window,
				  now_us > sent_us ? now_us - sent_us : 0, now_us);
	}
	if (fabric_is_lossy(engine, now_us))
		mark_overtaken(transaction, sent_us);
}
