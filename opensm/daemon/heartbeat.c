/*
 * A timer beats on the loop. A late beat reports a stall that is over; a thread that misses the
 * beats reports one that goes on.
 */
#include "daemon/heartbeat.h"

#include <stdatomic.h>
#include <string.h>
#include <systemd/sd-daemon.h>

#include "sweep/sweeper.h"

enum { BEAT_MS = 250, STALL_MS = 1000, STUCK_S = 5, BEATS_PER_WATCHDOG = 4 };

struct heartbeat {
	struct loop *loop;
	struct events *events;
	struct manager *const *manager;
	struct log *log;
	struct timer *timer;
	uint64_t last_beat_ms;
	uint64_t watchdog_us; /* 0: systemd does not watch */
	uint64_t last_ping_ms;
	char *status;

	GThread *watcher;
	GAsyncQueue *stop;
	atomic_uint silent_s;
};

static const struct event_type loop_stalled = { "loop_stalled", SEVERITY_WARNING };
static const struct event_type loop_stuck = { "loop_stuck", SEVERITY_ERROR };

/* Counts its own waits rather than the clock, so that a frozen process is not called stuck. */
static void *watch(void *arg)
{
	struct heartbeat *heartbeat = arg;

	while (!g_async_queue_timeout_pop(heartbeat->stop, G_TIME_SPAN_SECOND))
		if (++heartbeat->silent_s == STUCK_S)
			log_urgent(
				heartbeat->log, &loop_stuck,
				"the event loop is stuck and the fabric unattended; restart ibsmd");
	return NULL;
}

static char *describe(const struct manager *manager)
{
	if (!manager)
		return g_strdup("waiting for the port's adapter");

	const struct sweeper_status *status = sweeper_status(manager->sweeper);

	if (manager->sm.config->observe)
		return g_strdup("observing");
	if (manager->sm.state == SM_STANDBY)
		return g_strdup("standby");
	if (manager->sm.state != SM_MASTER)
		return g_strdup(status->missing ?: "not master");
	if (status->up)
		return g_strdup("master, subnet up");
	return g_strconcat("master, ", status->missing ?: "configuring the subnet", NULL);
}

static void tell_systemd(struct heartbeat *heartbeat, uint64_t now_ms)
{
	char *status = describe(*heartbeat->manager);

	if (g_strcmp0(status, heartbeat->status))
		sd_notifyf(false, "STATUS=%s", g_strdelimit(status, "\n", ' '));
	g_free(heartbeat->status);
	heartbeat->status = status;

	if (heartbeat->watchdog_us && now_ms - heartbeat->last_ping_ms >=
					      heartbeat->watchdog_us / 1000 / BEATS_PER_WATCHDOG) {
		sd_notify(false, "WATCHDOG=1");
		heartbeat->last_ping_ms = now_ms;
	}
}

static void beat(void *arg)
{
	struct heartbeat *heartbeat = arg;
	uint64_t now_ms = loop_now_ms(heartbeat->loop);
	uint64_t gap_ms = now_ms - heartbeat->last_beat_ms;

	if (gap_ms >= BEAT_MS + STALL_MS)
		emit(heartbeat->events, &loop_stalled, NULL,
		     "the event loop stalled for %.1f s; was the process frozen, or the host "
		     "overloaded or swapping?",
		     (double)(gap_ms - BEAT_MS) / 1000);
	heartbeat->last_beat_ms = now_ms;
	heartbeat->silent_s = 0;
	tell_systemd(heartbeat, now_ms);
	timer_start(heartbeat->timer, BEAT_MS);
}

struct heartbeat *heartbeat_start(struct loop *loop, struct events *events, struct log *log,
				  struct manager *const *manager)
{
	struct heartbeat *heartbeat = g_new0(struct heartbeat, 1);

	heartbeat->loop = loop;
	heartbeat->events = events;
	heartbeat->manager = manager;
	heartbeat->log = log;
	heartbeat->timer = timer_new(loop, beat, heartbeat);
	heartbeat->last_beat_ms = loop_now_ms(loop);
	heartbeat->stop = g_async_queue_new();
	heartbeat->watcher = g_thread_new("heartbeat", watch, heartbeat);
	sd_watchdog_enabled(false, &heartbeat->watchdog_us);
	timer_start(heartbeat->timer, 0);
	return heartbeat;
}

void heartbeat_stop(struct heartbeat *heartbeat)
{
	g_async_queue_push(heartbeat->stop, heartbeat);
	g_thread_join(heartbeat->watcher);
	g_async_queue_unref(heartbeat->stop);
	timer_free(heartbeat->timer);
	g_free(heartbeat->status);
	g_free(heartbeat);
}
