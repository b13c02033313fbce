/*
 * The loop on libuv.
 *
 * Timers do not call back from libuv's timer phase. They become due there and fire after the poll
 * phase, so that after a stall the replies that are waiting are seen before their deadlines.
 */
#include "loop_internal.h"

struct loop {
	uv_loop_t uv;
	uv_check_t after_poll;
	uv_idle_t hurry; /* active while timers are due, to keep the poll from blocking */
	GQueue due;
	uint64_t turn;
	GQueue jobs; /* whose `done` has not run */
	GRand *random;
};

struct timer {
	uv_timer_t uv;
	struct loop *loop;
	loop_fn *expired;
	void *arg;
	GList link;
	uint64_t due_turn; /* 0: not due */
};

struct offloaded_work {
	uv_work_t request;
	GAsyncQueue *worked; /* gets the job when its work has run */
	bool ended;
	struct loop *loop;
	loop_fn *work, *done;
	void *arg;
};

uint64_t loop_now_us(struct loop *loop)
{
	return uv_hrtime() / 1000;
}

uint64_t loop_wall_ms(struct loop *loop)
{
	return g_get_real_time() / 1000;
}

uint64_t loop_random(struct loop *loop)
{
	uint64_t high = g_rand_int(loop->random);

	return high << 32 | g_rand_int(loop->random);
}

struct timer *timer_new(struct loop *loop, loop_fn *expired, void *arg)
{
	struct timer *timer = g_new(struct timer, 1);

	*timer = (struct timer){ .loop = loop, .expired = expired, .arg = arg, .link.data = timer };
	uv_timer_init(&loop->uv, &timer->uv);
	timer->uv.data = timer;
	return timer;
}

static void keep_turning(uv_idle_t *idle)
{
}

static void make_due(uv_timer_t *uv)
{
	struct timer *timer = uv->data;

	timer->due_turn = timer->loop->turn;
	g_queue_push_tail_link(&timer->loop->due, &timer->link);
	uv_idle_start(&timer->loop->hurry, keep_turning);
}

static void fire_due(uv_check_t *check)
{
	struct loop *loop = check->data;
	uint64_t turn = loop->turn++;

	for (struct timer *timer;
	     (timer = g_queue_peek_head(&loop->due)) && timer->due_turn <= turn;) {
		timer_stop(timer);
		timer->expired(timer->arg);
	}
	if (!loop->due.length)
		uv_idle_stop(&loop->hurry);
}

void timer_start(struct timer *timer, uint64_t delay_ms)
{
	timer_stop(timer);
	if (!delay_ms) {
		make_due(&timer->uv);
		return;
	}
	uv_update_time(&timer->loop->uv);
	uv_timer_start(&timer->uv, make_due, delay_ms, 0);
}

void timer_stop(struct timer *timer)
{
	if (timer->due_turn)
		g_queue_unlink(&timer->loop->due, &timer->link);
	timer->due_turn = 0;
	uv_timer_stop(&timer->uv);
}

bool timer_running(const struct timer *timer)
{
	return timer->due_turn || uv_is_active((const uv_handle_t *)&timer->uv);
}

static void free_closed_timer(uv_handle_t *handle)
{
	g_free(handle->data);
}

void timer_free(struct timer *timer)
{
	if (!timer)
		return;
	timer_stop(timer);
	uv_close((uv_handle_t *)&timer->uv, free_closed_timer);
}

bool loop_has_due_timers(const struct loop *loop)
{
	return loop->due.length;
}

bool loop_has_jobs(const struct loop *loop)
{
	return loop->jobs.length;
}

static void run_job(uv_work_t *request)
{
	struct offloaded_work *job = request->data;

	job->work(job->arg);
	g_async_queue_push(job->worked, job);
}

static void end_job(struct loop *loop, struct offloaded_work *job)
{
	g_queue_remove(&loop->jobs, job);
	job->ended = true;
	job->done(job->arg);
}

static void job_returned(uv_work_t *request, int status)
{
	struct offloaded_work *job = request->data;

	if (!job->ended)
		end_job(job->loop, g_async_queue_pop(job->worked));
	g_async_queue_unref(job->worked);
	g_free(job);
}

void loop_offload(struct loop *loop, loop_fn *work, loop_fn *done, void *arg)
{
	struct offloaded_work *job = g_new(struct offloaded_work, 1);

	*job = (struct offloaded_work){
		.loop = loop, .work = work, .done = done, .arg = arg, .request.data = job
	};
	job->worked = g_async_queue_new();
	g_queue_push_tail(&loop->jobs, job);
	uv_queue_work(&loop->uv, &job->request, run_job, job_returned);
}

void loop_offload_brief(struct loop *loop, loop_fn *work, loop_fn *done, void *arg)
{
	loop_offload(loop, work, done, arg);

	struct offloaded_work *job = g_queue_peek_tail(&loop->jobs);

	if (g_async_queue_timeout_pop(job->worked, LOOP_BRIEF_US))
		end_job(loop, job);
}

/* Without running the loop, which would fire timers and deliver MADs too. */
void loop_drain(struct loop *loop)
{
	for (struct offloaded_work *job; (job = g_queue_peek_head(&loop->jobs));)
		end_job(loop, g_async_queue_pop(job->worked));
}

struct loop *loop_new(void)
{
	struct loop *loop = g_new0(struct loop, 1);
	int error = uv_loop_init(&loop->uv);

	if (error)
		g_error("cannot create the event loop: %s", uv_strerror(error));
	uv_idle_init(&loop->uv, &loop->hurry);
	uv_check_init(&loop->uv, &loop->after_poll);
	loop->after_poll.data = loop;
	uv_check_start(&loop->after_poll, fire_due);
	loop->turn = 1;
	loop->random = g_rand_new();
	return loop;
}

void loop_run(struct loop *loop)
{
	uv_run(&loop->uv, UV_RUN_DEFAULT);
}

void loop_stop(struct loop *loop)
{
	uv_stop(&loop->uv);
}

uv_loop_t *loop_uv(struct loop *loop)
{
	return &loop->uv;
}

static void close_handle(uv_handle_t *handle, void *arg)
{
	if (!uv_is_closing(handle))
		uv_close(handle, NULL);
}

void loop_free(struct loop *loop)
{
	loop_drain(loop);
	uv_walk(&loop->uv, close_handle, NULL);
	while (uv_run(&loop->uv, UV_RUN_DEFAULT))
		;
	uv_loop_close(&loop->uv);
	g_rand_free(loop->random);
	g_free(loop);
}
