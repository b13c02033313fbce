#include "console/desk.h"

#include "console/surveyor.h"

enum { CROWD = 3, LONG_TURN_US = 100, REST_MS = 1 };

static void give_turn(void *arg)
{
	struct desk *desk = arg;
	struct turn *turn = g_queue_peek_head(&desk->turns);

	if (!turn)
		return;
	desk_leave(desk, turn);

	uint64_t began_us = loop_now_us(desk->sm->loop);

	turn->take(turn->arg);

	/* A loop that never sleeps competes for a core with the threads that bring it MADs. */
	bool rest = desk->turns.length >= CROWD &&
		    loop_now_us(desk->sm->loop) - began_us >= LONG_TURN_US;

	if (desk->turns.length)
		timer_start(desk->timer, rest ? REST_MS : 0);
}

static void forget_config(void *arg)
{
	struct desk *desk = arg;

	g_clear_pointer(&desk->config_text, g_bytes_unref);
}

static const struct sm_hooks hooks = { .reconfigured = forget_config };

struct desk *desk_new(struct manager *manager, const struct console_host *host)
{
	struct desk *desk = g_new0(struct desk, 1);

	desk->manager = manager;
	desk->sm = &manager->sm;
	desk->host = *host;
	desk->surveyor = surveyor_new(desk->sm);
	desk->timer = timer_new(desk->sm->loop, give_turn, desk);
	sm_listen(desk->sm, &hooks, desk);
	return desk;
}

void desk_free(struct desk *desk)
{
	sm_unlisten(desk->sm, &hooks, desk);
	forget_config(desk);
	surveyor_free(desk->surveyor);
	timer_free(desk->timer);
	g_free(desk);
}

void desk_queue(struct desk *desk, struct turn *turn)
{
	if (turn->link.data)
		return;
	turn->link.data = turn;
	g_queue_push_tail_link(&desk->turns, &turn->link);
	if (!timer_running(desk->timer))
		timer_start(desk->timer, 0);
}

void desk_leave(struct desk *desk, struct turn *turn)
{
	if (!turn->link.data)
		return;
	g_queue_unlink(&desk->turns, &turn->link);
	turn->link.data = NULL;
}
