/* Chooses the next request to send: destinations take turns, within the windows. */
#include "pacing.h"

static void turns_append(struct ready_queues *turns, struct smp_queue *queue)
{
	queue->next = NULL;
	queue->scheduled = true;
	*(turns->head ? &turns->tail->next : &turns->head) = queue;
	turns->tail = queue;
}

static struct smp_queue *turns_pop(struct ready_queues *turns)
{
	struct smp_queue *queue = turns->head;

	if (queue) {
		turns->head = queue->next;
		queue->scheduled = false;
	}
	return queue;
}

bool pacing_has_place(const struct pacer *pacer, const struct smp_queue *queue)
{
	return queue->in_flight < (queue->congested ? 1 : pacer->node_window);
}

static bool is_under_quota(const struct smp_queue *queue)
{
	return queue->suspect || queue->head->request.blind;
}

static void schedule(struct pacer *pacer, struct smp_queue *queue)
{
	if (queue->head && !queue->scheduled && pacing_has_place(pacer, queue))
		turns_append(is_under_quota(queue) ? &pacer->suspects : &pacer->healthy, queue);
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
	schedule(transaction->pacer, queue);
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

static struct smp_queue *next_turn(struct pacer *pacer)
{
	unsigned base = MIN(pacer->window.size, WINDOW_USUAL),
		 quota = MAX(base - MAX(base / 4, 1), 1);

	if (pacer->in_flight >= pacer->window.size)
		return NULL;
	if (pacer->suspects.head && pacer->suspects_in_flight < quota)
		return turns_pop(&pacer->suspects);
	return turns_pop(&pacer->healthy);
}

struct transaction *pacing_take(struct pacer *pacer, const GQueue *in_flight)
{
	for (struct smp_queue *queue; (queue = next_turn(pacer));) {
		struct transaction *transaction = queue->head;

		/* The end of what is in flight schedules it again. */
		if (!pacing_has_place(pacer, queue) || overlaps(transaction, in_flight))
			continue;
		transaction->under_quota = is_under_quota(queue);
		queue->head = transaction->next;
		queue->in_flight++;
		pacer->in_flight++;
		pacer->suspects_in_flight += transaction->under_quota;
		schedule(pacer, queue);
		return transaction;
	}
	return NULL;
}

void pacing_leave_pacer(struct transaction *transaction)
{
	transaction->pacer->in_flight--;
	transaction->pacer->suspects_in_flight -= transaction->under_quota;
}

void pacing_release(struct pacer *pacer, struct smp_queue *queue)
{
	queue->in_flight--;
	schedule(pacer, queue);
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

static void turns_tidy(struct ready_queues *turns)
{
	struct ready_queues old = *turns;

	turns->head = NULL;
	for (struct smp_queue *queue; (queue = turns_pop(&old));)
		if (queue->head)
			turns_append(turns, queue);
}

void pacer_tidy(struct pacer *pacer)
{
	turns_tidy(&pacer->healthy);
	turns_tidy(&pacer->suspects);
}
