/*
 * Time, timers, randomness and background work: all that the manager takes from the system,
 * apart from MADs. libvendor implements it on libuv; tests/sim links its own, in virtual time.
 * Everything here is called on the loop's thread, and calls back on it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct loop;
struct timer;

enum { LOOP_BRIEF_US = 5000 };

typedef void loop_fn(void *arg);

/* Monotonic and read afresh, so it jumps when the process was frozen. Never 0. */
uint64_t loop_now_us(struct loop *loop);
uint64_t loop_wall_ms(struct loop *loop);
uint64_t loop_random(struct loop *loop);

static inline uint64_t loop_now_ms(struct loop *loop)
{
	return loop_now_us(loop) / 1000;
}

struct timer *timer_new(struct loop *loop, loop_fn *expired, void *arg);
/* Fires once, replacing an earlier start. With 0 it fires after waiting MADs had their turn. */
void timer_start(struct timer *timer, uint64_t delay_ms);
void timer_stop(struct timer *timer);
bool timer_running(const struct timer *timer);
void timer_free(struct timer *timer);

/* Runs `work` on another thread, then `done` on the loop. Both always run, also at shutdown. */
void loop_offload(struct loop *loop, loop_fn *work, loop_fn *done, void *arg);
/*
 * The same for work that usually takes less time than waking the loop does. It waits up to
 * LOOP_BRIEF_US, and if the work has ended by then, calls `done` before it returns.
 */
void loop_offload_brief(struct loop *loop, loop_fn *work, loop_fn *done, void *arg);
/* Returns once all offloaded work and its `done` have run. For shutdown only. */
void loop_drain(struct loop *loop);
