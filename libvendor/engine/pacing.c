/* Chooses the next request to send: destinations take turns, within the windows. */
#include "pacing.h"

enum { WINDOW_FLOOR = 4 };

void lane_set_limits(struct lane *lane, unsigned window, unsigned node_window)
{
	lane->window = lane->window_limit = MAX(window, 1);
	lane->node_window = MAX(node_window, 1);
}

/*
 * Only a loss that a retry made good shrinks the window. Silence says that a node is gone, not
 * that buffers are full.
 */
void lane_adapt(struct lane *lane, bool after_loss, uint64_t now_us, uint64_t epoch_us)
{
	if (!after_loss) {
		if (lane->window < lane->window_limit && ++lane->clean_replies >= lane->window) {
			lane->window++;
			lane->clean_replies = 0;
		}
	} else if (!lane->shrunk_us || now_us - lane->shrunk_us >= epoch_us) {
		lane->window = MAX(lane->window / 2, MIN(WINDOW_FLOOR, lane->window_limit));
		lane->clean_replies = 0;
		lane->shrunk_us = now_us;
	}
}

static void rota_append(struct rota *rota, struct smp_queue *queue)
{
	queue->next = NULL;
	queue->scheduled = true;
	*(rota->head ? &rota->tail->next : &rota->head) = queue;
	rota->tail = queue;
}

static struct smp_queue *rota_pop(struct rota *rota)
{
	struct smp_queue *queue = rota->head;

	if (queue) {
		rota->head = queue->next;
		queue->scheduled = false;
	}
	return queue;
}

static void schedule(struct lane *lane, struct smp_queue *queue)
{
	if (queue->head && !queue->scheduled && queue->in_flight < lane->node_window)
		rota_append(queue->suspect ? &lane->suspects : &lane->healthy, queue);
}

static void append(struct smp_queue *queue, struct transaction *transaction)
{
	transaction->next = NULL;
	*(queue->head ? &queue->tail->next : &queue->head) = transaction;
	queue->tail = transaction;
}

void pacing_enqueue(struct transaction *transaction)
{
	struct smp_queue *queue = transaction->queue;

	if (transaction->stage != STAGE_WAITING && queue->head) {
		transaction->next = queue->head;
		queue->head = transaction;
	} else {
		append(queue, transaction);
	}
	transaction->stage = STAGE_WAITING;
	schedule(transaction->lane, queue);
}

/*
 * Whether an SMP must wait for one in flight to the same node: for an identity check, or because
 * the retry of an older Set could undo a newer one.
 */
static bool overlaps(const struct transaction *next, const GQueue *in_flight)
{
	if (!next->request.queue || next->request.urgent || !next->queue->in_flight)
		return false;
	for (const GList *link = in_flight->tail; link; link = link->prev) {
		const struct transaction *sent = link->data;

		if (sent->queue != next->queue)
			continue;
		if (sent->checking)
			return true;
		if (sent->request.modifier == next->request.modifier &&
		    sent->request.attribute == next->request.attribute &&
		    (sent->request.method == METHOD_SET || next->request.method == METHOD_SET))
			return true;
	}
	return false;
}

static struct smp_queue *next_turn(struct lane *lane)
{
	unsigned quota = MAX(lane->window - MAX(lane->window / 4, 1), 1);

	if (lane->in_flight >= lane->window)
		return NULL;
	if (lane->suspects.head && lane->suspects_in_flight < quota)
		return rota_pop(&lane->suspects);
	return rota_pop(&lane->healthy);
}

struct transaction *pacing_take(struct lane *lane, const GQueue *in_flight)
{
	for (struct smp_queue *queue; (queue = next_turn(lane));) {
		struct transaction *transaction = queue->head;

		/* The end of what is in flight schedules it again. */
		if (queue->in_flight >= lane->node_window || overlaps(transaction, in_flight))
			continue;
		queue->head = transaction->next;
		queue->in_flight++;
		lane->in_flight++;
		transaction->under_quota = queue->suspect;
		lane->suspects_in_flight += transaction->under_quota;
		schedule(lane, queue);
		return transaction;
	}
	return NULL;
}

void pacing_leave_lane(struct transaction *transaction)
{
	transaction->lane->in_flight--;
	transaction->lane->suspects_in_flight -= transaction->under_quota;
}

void pacing_release(struct lane *lane, struct smp_queue *queue)
{
	queue->in_flight--;
	schedule(lane, queue);
}

void pacing_purge(struct smp_queue *queue, GQueue *ended)
{
	struct transaction *rest = g_steal_pointer(&queue->head);

	while (rest) {
		struct transaction *transaction = rest;

		rest = transaction->next;
		if (!transaction->cancelled) {
			append(queue, transaction);
			continue;
		}
		queue->in_flight++;
		transaction->stage = STAGE_ENDED;
		transaction->outcome = MAD_CANCELLED;
		g_queue_push_tail_link(ended, &transaction->staged);
	}
}

static void rota_tidy(struct rota *rota)
{
	struct rota old = *rota;

	rota->head = NULL;
	for (struct smp_queue *queue; (queue = rota_pop(&old));)
		if (queue->head)
			rota_append(rota, queue);
}

void lane_tidy(struct lane *lane)
{
	rota_tidy(&lane->healthy);
	rota_tidy(&lane->suspects);
}
