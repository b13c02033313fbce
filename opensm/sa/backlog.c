/*
 * Requests that must wait, in a queue for each requester. The queues take turns, and one whose
 * request was costly sits some out (surplus round robin: Adiseshu, Parulkar and Varghese, 1996).
 */
#include "sa/private.h"

enum { WORK_PER_TURN = 16 };

struct port_queue {
	unsigned lid;
	unsigned turns_owed;
	GQueue packets;
	GList in_turn;
};

struct backlog {
	GHashTable *queues; /* by LID */
	GQueue turns;
	unsigned length, per_port;
};

static void free_queue(void *arg)
{
	struct port_queue *queue = arg;

	g_queue_clear_full(&queue->packets, g_free);
	g_free(queue);
}

struct backlog *backlog_new(unsigned per_port)
{
	struct backlog *backlog = g_new0(struct backlog, 1);

	backlog->queues = g_hash_table_new_full(g_int_hash, g_int_equal, NULL, free_queue);
	backlog->per_port = per_port;
	return backlog;
}

void backlog_clear(struct backlog *backlog)
{
	g_hash_table_remove_all(backlog->queues);
	g_queue_init(&backlog->turns);
	backlog->length = 0;
}

void backlog_free(struct backlog *backlog)
{
	g_hash_table_unref(backlog->queues);
	g_free(backlog);
}

unsigned backlog_length(const struct backlog *backlog)
{
	return backlog->length;
}

bool backlog_add(struct backlog *backlog, const struct sa_packet *packet)
{
	unsigned lid = packet->requester_lid;
	struct port_queue *queue = g_hash_table_lookup(backlog->queues, &lid);

	if (!queue) {
		queue = g_new(struct port_queue, 1);
		*queue = (struct port_queue){ lid, .in_turn.data = queue };
		g_hash_table_insert(backlog->queues, &queue->lid, queue);
		g_queue_push_tail_link(&backlog->turns, &queue->in_turn);
	}
	if (queue->packets.length >= places_per_port(backlog->length, backlog->per_port))
		return false;
	g_queue_push_tail(&queue->packets, g_memdup2(packet, sizeof(*packet)));
	backlog->length++;
	return true;
}

static void take_from(struct backlog *backlog, struct port_queue *queue, struct sa_packet *packet)
{
	struct sa_packet *first = g_queue_pop_head(&queue->packets);

	*packet = *first;
	g_free(first);
	backlog->length--;
	g_queue_unlink(&backlog->turns, &queue->in_turn);
	if (queue->packets.length)
		g_queue_push_tail_link(&backlog->turns, &queue->in_turn);
	else
		g_hash_table_remove(backlog->queues, &queue->lid);
}

bool backlog_take(struct backlog *backlog, struct sa_packet *packet)
{
	struct port_queue *queue;

	while ((queue = g_queue_peek_head(&backlog->turns)) && queue->turns_owed) {
		queue->turns_owed--;
		g_queue_push_tail_link(&backlog->turns, g_queue_pop_head_link(&backlog->turns));
	}
	if (queue)
		take_from(backlog, queue, packet);
	return queue;
}

void backlog_charge(struct backlog *backlog, unsigned lid, uint64_t work)
{
	struct port_queue *queue = g_hash_table_lookup(backlog->queues, &lid);

	if (queue)
		queue->turns_owed = work / WORK_PER_TURN;
}

bool backlog_take_least(struct backlog *backlog, backlog_rank_fn *rank_of, void *arg,
			uint64_t below, struct sa_packet *packet)
{
	struct port_queue *best = NULL;

	for (GList *at = backlog->turns.head; at && below; at = at->next) {
		struct port_queue *queue = at->data;
		uint64_t rank = rank_of(arg, queue->lid);

		if (rank < below) {
			below = rank;
			best = queue;
		}
	}
	if (best)
		take_from(backlog, best, packet);
	return best;
}
