#include "console/offload.h"

/* It waits in scheduler->offloads. The first there is with the worker. */
struct offload {
	struct console_scheduler *scheduler;
	struct call *call; /* NULL once its client has left */
	call_step_fn *prepare;
	loop_fn *work;
	void *state;
	GDestroyNotify free_state;
};

static void start_first(struct console_scheduler *scheduler);

static void run(void *arg)
{
	struct offload *offload = arg;

	offload->work(offload->state);
}

static void finish_first(struct console_scheduler *scheduler)
{
	g_autofree struct offload *offload = g_queue_pop_head(&scheduler->offloads);

	if (offload->call)
		call_wake(offload->call);
	else if (offload->free_state)
		offload->free_state(offload->state);
}

static void ran(void *arg)
{
	struct console_scheduler *scheduler = ((struct offload *)arg)->scheduler;

	finish_first(scheduler);
	start_first(scheduler);
}

static void start_first(struct console_scheduler *scheduler)
{
	struct offload *offload;

	while ((offload = g_queue_peek_head(&scheduler->offloads))) {
		offload->prepare(offload->call);
		if (offload->call->state && !offload->call->error) {
			offload->state = offload->call->state;
			loop_offload(scheduler->sm->loop, run, ran, offload);
			return;
		}
		finish_first(scheduler);
	}
}

void call_offload(struct call *call, call_step_fn *prepare, loop_fn *work, call_step_fn *then)
{
	struct console_scheduler *scheduler = call->scheduler;
	struct offload *offload = g_new(struct offload, 1);

	*offload = (struct offload){ scheduler, call, prepare, work };
	call_sleep(call, 0, then);
	g_queue_push_tail(&scheduler->offloads, offload);
	if (scheduler->offloads.length == 1)
		start_first(scheduler);
}

void call_cancel_offload(struct call *call)
{
	GQueue *offloads = &call->scheduler->offloads;

	for (GList *link = offloads->head; link; link = link->next) {
		struct offload *offload = link->data;

		if (offload->call != call)
			continue;
		if (link == offloads->head) {
			offload->call = NULL;
			offload->free_state = call->free_state;
			call->state = NULL;
		} else {
			g_free(offload);
			g_queue_delete_link(offloads, link);
		}
		return;
	}
}
