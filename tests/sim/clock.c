/* Virtual time, and loop.h on it. One agenda, a binary heap, serves every loop of a fabric. */
#include <stdio.h>

#include "model.h"

enum { TURN_US = 5, START_US = 1000000, THAW_SPREAD_US = 50 };
#define WALL_EPOCH_MS 1700000000000ULL

struct entry {
	uint64_t at_us, sequence;
	struct timer *timer;
};

struct job {
	struct timer timer;
	loop_fn *work, *done;
	void *arg;
};

static bool earlier(const struct entry *a, const struct entry *b)
{
	return a->at_us != b->at_us ? a->at_us < b->at_us : a->sequence < b->sequence;
}

static void place(struct entry *heap, uint32_t slot, struct entry entry)
{
	heap[slot] = entry;
	entry.timer->slot = slot;
}

/* Puts an entry into the hole at `slot`, or wherever above or below it belongs. */
static void sift(GArray *agenda, uint32_t slot, struct entry entry)
{
	struct entry *heap = (struct entry *)agenda->data;

	for (; slot > 1 && earlier(&entry, &heap[slot / 2]); slot /= 2)
		place(heap, slot, heap[slot / 2]);
	for (uint32_t child; (child = slot * 2) < agenda->len; slot = child) {
		child += child + 1 < agenda->len && earlier(&heap[child + 1], &heap[child]);
		if (!earlier(&heap[child], &entry))
			break;
		place(heap, slot, heap[child]);
	}
	place(heap, slot, entry);
}

void timer_stop(struct timer *timer)
{
	GArray *agenda = timer->loop->sim->inner->agenda;

	if (timer->held)
		g_queue_remove(&timer->loop->held, timer);
	timer->held = false;
	if (!timer->slot)
		return;
	struct entry last = g_array_index(agenda, struct entry, agenda->len - 1);

	g_array_set_size(agenda, agenda->len - 1);
	if (last.timer != timer)
		sift(agenda, timer->slot, last);
	timer->slot = 0;
}

void timer_start_us(struct timer *timer, uint64_t delay_us)
{
	struct sim_inner *inner = timer->loop->sim->inner;

	timer_stop(timer);
	g_array_set_size(inner->agenda, inner->agenda->len + 1);
	sift(inner->agenda, inner->agenda->len - 1,
	     (struct entry){ inner->now_us + delay_us, inner->sequence++, timer });
}

void timer_start(struct timer *timer, uint64_t delay_ms)
{
	timer_start_us(timer, delay_ms ? delay_ms * 1000 : TURN_US);
}

struct timer *timer_new(struct loop *loop, loop_fn *expired, void *arg)
{
	struct timer timer = { .loop = loop, .expired = expired, .arg = arg };

	return g_memdup2(&timer, sizeof(timer));
}

bool timer_running(const struct timer *timer)
{
	return timer->slot || timer->held;
}

void timer_free(struct timer *timer)
{
	if (timer)
		timer_stop(timer);
	g_free(timer);
}

bool sim_step(struct sim *sim, uint64_t until_us)
{
	struct sim_inner *inner = sim->inner;
	const struct entry *next = &g_array_index(inner->agenda, struct entry, 1);

	if (inner->agenda->len == 1 || next->at_us > until_us) {
		inner->now_us = MAX(inner->now_us, until_us);
		return false;
	}
	struct timer *timer = next->timer;

	inner->now_us = next->at_us;
	timer_stop(timer);
	timer->held = timer->loop->frozen;
	if (timer->held)
		g_queue_push_tail(&timer->loop->held, timer);
	else
		timer->expired(timer->arg);
	return true;
}

void sim_run_us(struct sim *sim, uint64_t us)
{
	uint64_t until_us = sim_now_us(sim) + us;

	while (sim_step(sim, until_us))
		;
}

void sim_run(struct sim *sim, uint64_t ms)
{
	sim_run_us(sim, ms * 1000);
}

uint64_t sim_now_us(const struct sim *sim)
{
	return sim->inner->now_us;
}

uint64_t loop_now_us(struct loop *loop)
{
	return sim_now_us(loop->sim);
}

uint64_t loop_wall_ms(struct loop *loop)
{
	return WALL_EPOCH_MS + loop_now_ms(loop);
}

/* SplitMix64, so that a seed replays on any version of GLib. */
uint64_t loop_random(struct loop *loop)
{
	uint64_t mixed = loop->sim->inner->random_state += 0x9e3779b97f4a7c15ULL;

	mixed = (mixed ^ mixed >> 30) * 0xbf58476d1ce4e5b9ULL;
	mixed = (mixed ^ mixed >> 27) * 0x94d049bb133111ebULL;
	return mixed ^ mixed >> 31;
}

uint32_t sim_random(struct sim *sim, uint32_t bound)
{
	return (loop_random(sim->loop) >> 32) * bound >> 32;
}

void sim_seeds(int *first, int *last)
{
	const char *text = g_getenv("SIM_SEEDS");
	char *rest;

	if (!text)
		return;
	*first = *last = (int)g_ascii_strtoll(text, &rest, 10);
	if (*rest == '-')
		*last = (int)g_ascii_strtoll(rest + 1, &rest, 10);
	if (*rest || *first < 1 || *last < *first)
		g_error("SIM_SEEDS must be a seed from 1 up, or a range such as 1-10000");
}

bool chance(struct sim *sim, unsigned percent)
{
	return percent && sim_random(sim, 100) < percent;
}

/* The work runs at the last moment, so input that the loop changed meanwhile shows. */
static void run_job(void *arg)
{
	struct job *job = arg;

	timer_stop(&job->timer);
	g_queue_remove(&job->timer.loop->jobs, job);
	job->work(job->arg);
	job->done(job->arg);
	g_free(job);
}

void loop_offload(struct loop *loop, loop_fn *work, loop_fn *done, void *arg)
{
	struct job *job = g_new(struct job, 1);

	*job = (struct job){ { loop, run_job, job }, work, done, arg };
	g_queue_push_tail(&loop->jobs, job);
	timer_start_us(&job->timer, TURN_US + sim_random(loop->sim, loop->sim->conditions.work_us));
}

void loop_offload_brief(struct loop *loop, loop_fn *work, loop_fn *done, void *arg)
{
	loop_offload(loop, work, done, arg);
	if (loop->sim->conditions.work_us <= LOOP_BRIEF_US && chance(loop->sim, 50))
		run_job(g_queue_peek_tail(&loop->jobs));
}

void loop_drain(struct loop *loop)
{
	while (loop->jobs.length)
		run_job(g_queue_peek_head(&loop->jobs));
}

struct loop *virtual_loop_new(struct sim *sim)
{
	struct loop *loop = g_new0(struct loop, 1);

	loop->sim = sim;
	return loop;
}

/* As after SIGCONT, overdue timers and waiting MADs come in no particular order. */
void virtual_loop_thaw(struct loop *loop)
{
	loop->frozen = false;
	while (loop->held.length)
		timer_start_us(g_queue_peek_head(&loop->held),
			       sim_random(loop->sim, THAW_SPREAD_US));
}

void virtual_loop_free(struct loop *loop)
{
	const GArray *agenda = loop->sim->inner->agenda;

	loop_drain(loop);
	for (guint slot = 1; slot < agenda->len; slot++)
		if (g_array_index(agenda, struct entry, slot).timer->loop == loop)
			g_error("a manager left a timer running when it was freed");
	g_queue_clear(&loop->held);
	g_free(loop);
}

void clock_init(struct sim *sim)
{
	sim->inner->now_us = START_US;
	sim->inner->random_state = sim->seed;
	sim->inner->agenda = g_array_new(false, false, sizeof(struct entry));
	g_array_set_size(sim->inner->agenda, 1);
	sim->inner->log_level = (int)g_ascii_strtoll(g_getenv("SIM_LOG") ?: "0", NULL, 10);
	sim->loop = virtual_loop_new(sim);
}

void clock_finish(struct sim *sim)
{
	GArray *agenda = sim->inner->agenda;

	loop_drain(sim->loop);
	while (agenda->len > 1) {
		struct timer *timer = g_array_index(agenda, struct entry, agenda->len - 1).timer;

		timer_stop(timer);
		if (timer->heads_block)
			g_free(timer);
	}
	virtual_loop_free(sim->loop);
	g_array_unref(agenda);
}

void sim_log(const struct sim *sim, const char *format, ...)
{
	va_list arguments;

	if (!sim->inner->log_level)
		return;
	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	g_printerr("%11.6f %s\n", (double)sim_now_us(sim) / 1e6, text);
}
