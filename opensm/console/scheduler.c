#include "console/scheduler.h"

#include "console/load_cache.h"

enum { CROWD = 3, LONG_TURN_US = 100, REST_MS = 1 };

static void give_turn(void *arg)
{
	struct console_scheduler *scheduler = arg;
	struct turn *turn = g_queue_peek_head(&scheduler->turns);

	if (!turn)
		return;
	scheduler_leave(scheduler, turn);

	uint64_t began_us = loop_now_us(scheduler->sm->loop);

	turn->take(turn->arg);

	/* A loop that never sleeps competes for a core with the threads that bring it MADs. */
	bool rest = scheduler->turns.length >= CROWD &&
		    loop_now_us(scheduler->sm->loop) - began_us >= LONG_TURN_US;

	if (scheduler->turns.length)
		timer_start(scheduler->timer, rest ? REST_MS : 0);
}

static void forget_config(void *arg)
{
	struct console_scheduler *scheduler = arg;

	g_clear_pointer(&scheduler->config_text, g_bytes_unref);
}

static const struct sm_observer observer = { .reconfigured = forget_config };

struct console_scheduler *console_scheduler_new(struct manager *manager,
						const struct console_host *host)
{
	struct console_scheduler *scheduler = g_new0(struct console_scheduler, 1);

	scheduler->manager = manager;
	scheduler->sm = &manager->sm;
	scheduler->host = *host;
	scheduler->load_cache = load_cache_new(scheduler->sm);
	scheduler->timer = timer_new(scheduler->sm->loop, give_turn, scheduler);
	sm_observe(scheduler->sm, &observer, scheduler);
	return scheduler;
}

void console_scheduler_free(struct console_scheduler *scheduler)
{
	if (scheduler->offloads.length)
		loop_drain(scheduler->sm->loop);
	sm_unobserve(scheduler->sm, scheduler);
	forget_config(scheduler);
	load_cache_free(scheduler->load_cache);
	timer_free(scheduler->timer);
	g_free(scheduler);
}

void scheduler_queue(struct console_scheduler *scheduler, struct turn *turn)
{
	if (turn->link.data)
		return;
	turn->link.data = turn;
	g_queue_push_tail_link(&scheduler->turns, &turn->link);
	if (!timer_running(scheduler->timer))
		timer_start(scheduler->timer, 0);
}

void scheduler_leave(struct console_scheduler *scheduler, struct turn *turn)
{
	if (!turn->link.data)
		return;
	g_queue_unlink(&scheduler->turns, &turn->link);
	turn->link.data = NULL;
}
