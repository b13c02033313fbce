#include "ledger/waiters.h"

struct waiter {
	uint64_t number;
	waiter_fn *then;
	void *arg;
};

void waiters_add(struct waiters *waiters, uint64_t number, waiter_fn *then, void *arg)
{
	struct waiter waiter = { number, then, arg };

	g_queue_push_tail(&waiters->queue, g_memdup2(&waiter, sizeof(waiter)));
}

bool waiters_wake_one(struct waiters *waiters, uint64_t up_to, bool reached)
{
	struct waiter *waiter = g_queue_peek_head(&waiters->queue);

	if (!waiter || waiter->number > up_to)
		return false;
	g_queue_pop_head(&waiters->queue);
	waiter->then(waiter->arg, reached);
	g_free(waiter);
	return true;
}

void waiters_wake(struct waiters *waiters, uint64_t up_to, bool reached)
{
	while (waiters_wake_one(waiters, up_to, reached))
		;
}

void waiters_cancel(struct waiters *waiters, void *arg)
{
	for (GList *link = waiters->queue.head, *next; link; link = next) {
		struct waiter *waiter = link->data;

		next = link->next;
		if (waiter->arg == arg) {
			g_queue_delete_link(&waiters->queue, link);
			g_free(waiter);
		}
	}
}

void waiters_clear(struct waiters *waiters)
{
	g_queue_clear_full(&waiters->queue, g_free);
}
