/* Threads that live for one loop, so that no state outlasts a call. */
#include "routing/parallel.h"

#include <glib.h>

enum { THREADS_MAX = 8, STEPS_PER_THREAD = 1 << 20 };

struct parallel_loop {
	void (*work)(void *context, uint32_t i);
	void *context;
	uint32_t count;
	const uint32_t *order; /* NULL: counting up */
	int next;
};

static void *run(void *data)
{
	struct parallel_loop *loop = data;

	for (uint32_t i; (i = g_atomic_int_add(&loop->next, 1)) < loop->count;)
		loop->work(loop->context, loop->order ? loop->order[i] : i);
	return NULL;
}

static void run_on_threads(struct parallel_loop *loop, size_t steps_each)
{
	size_t wanted =
		MIN(loop->count * steps_each / STEPS_PER_THREAD, MIN(loop->count, THREADS_MAX));
	GThread *threads[THREADS_MAX];
	size_t started = 0;

	if (wanted > 1)
		wanted = MIN(wanted, g_get_num_processors());
	while (started + 1 < wanted &&
	       (threads[started] = g_thread_try_new("routing", run, loop, NULL)))
		started++;
	run(loop);
	while (started)
		g_thread_join(threads[--started]);
}

void parallel_for(uint32_t count, size_t steps_each, void (*work)(void *context, uint32_t i),
		  void *context)
{
	run_on_threads(&(struct parallel_loop){ work, context, count }, steps_each);
}

/* Breadth first from a switch with a host, which in a tree goes pod by pod. */
static uint32_t *order_switches(const struct graph *graph)
{
	uint32_t *order = g_new(uint32_t, graph->switch_count), count = 0;
	g_autofree bool *listed = g_new0(bool, graph->switch_count);

	for (uint32_t e = 0; !count && e < graph->end_count; e++)
		if (end_carries_data(&graph->ends[e]) && graph->ends[e].sw != GRAPH_NONE)
			listed[order[count++] = graph->ends[e].sw] = true;
	for (uint32_t i = 0; i < count && count < graph->switch_count; i++) {
		for (unsigned p = 1; p <= graph->switches[order[i]].port_count; p++) {
			int32_t peer = graph_port(graph, order[i], p)->peer;

			if (peer != GRAPH_NONE && !listed[peer])
				listed[order[count++] = peer] = true;
		}
	}
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		if (!listed[sw])
			order[count++] = sw;
	return order;
}

void parallel_for_switches(const struct graph *graph, size_t steps_each,
			   void (*work)(void *context, uint32_t sw), void *context)
{
	g_autofree uint32_t *order = order_switches(graph);

	run_on_threads(&(struct parallel_loop){ work, context, graph->switch_count, order },
		       steps_each);
}
