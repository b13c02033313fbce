/* Requests that must wait: a queue per requester, and the queues take turns. */
#include "sa/private.h"

/* Past the total a port still gets a few places, so no flood can shut it out. */
enum { PACKETS_IN_ALL = 65536, PACKETS_ASSURED = 4 };

struct port_queue {
	unsigned lid;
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
	unsigned places = backlog->length < PACKETS_IN_ALL ? backlog->per_port : PACKETS_ASSURED;

	if (!queue) {
		queue = g_new(struct port_queue, 1);
		*queue = (struct port_queue){ lid, .in_turn.data = queue };
		g_hash_table_insert(backlog->queues, &queue->lid, queue);
		g_queue_push_tail_link(&backlog->turns, &queue->in_turn);
	}
	if (queue->packets.length >= places)
		return false;
	g_queue_push_tail(&queue->packets, g_memdup2(packet, sizeof(*packet)));
	backlog->length++;
	return true;
}

bool backlog_take(struct backlog *backlog, bool (*must_wait)(void *arg, unsigned lid), void *arg,
		  struct sa_packet *packet)
{
	GList *turn = backlog->turns.head;

	while (turn && must_wait && must_wait(arg, ((struct port_queue *)turn->data)->lid))
		turn = turn->next;
	if (!turn)
		return false;

	struct port_queue *queue = turn->data;
	struct sa_packet *first = g_queue_pop_head(&queue->packets);

	*packet = *first;
	g_free(first);
	backlog->length--;
	g_queue_unlink(&backlog->turns, turn);
	if (queue->packets.length)
		g_queue_push_tail_link(&backlog->turns, turn);
	else
		g_hash_table_remove(backlog->queues, &queue->lid);
	return true;
}
