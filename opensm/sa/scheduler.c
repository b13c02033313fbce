/*
 * Queries that take more than one turn of the loop: long tables, and tables read from devices.
 *
 * Every query gets a short first slice as it arrives, which is all that most need. The rest need a
 * slot, and a port has one at most; that bounds their memory. Slots go to the ports that have used
 * least of late, as in a decay-usage CPU scheduler, and a light user preempts a heavy one. A query
 * that waits or is preempted is kept only as its request, and starts afresh.
 */
#include "core/pass.h"
#include "sa/private.h"

enum { TABLE_SLOTS = 4, WAITING_PER_PORT = 64 };
enum { FIRST_SLICE_WORK = 256, SLICE_WORK = 4096, TABLE_MAX_WORK = 1 << 24 };
enum { FETCH_WINDOW = 4, FETCH_MAX_SMPS = 1 << 17, FETCH_MAX_MS = 30000 };
enum { SMP_WORK = 64, WORK_PER_LID = 8, USAGE_HALF_LIFE_MS = 10000 };

/*
 * The kernel holds a table until the client has acknowledged it, or for seconds if it never does.
 * So after a burst, a port's tables are paced: 32 MiB a second.
 */
enum { TABLE_BYTES_PER_MS = 32 << 10, TABLE_BURST_MS = 8000, PACE_POLL_MS = 10 };

struct task {
	struct scheduler *scheduler;
	struct sa_packet packet;
	struct query query;
	uint64_t work;
	uint64_t serial; /* the order in which tasks began */

	/* Once the records are listed, their data is fetched. */
	struct pass *pass;
	uint32_t next_record;
	uint64_t deadline_ms;
	bool cancelled;
};

/* What a port's tables have cost. */
struct account {
	uint64_t paid_until_ms; /* when those sent so far will have drained, at the paced rate */
	uint32_t usage;		/* work, as of `period`; it halves with each later one */
	uint32_t period;
};

struct scheduler {
	struct sa *sa;
	GQueue running; /* of struct task; the next slice is the first's */
	struct backlog *waiting;
	struct timer *pacer;
	struct account *accounts; /* by LID */
	uint64_t serial;
};

static void wake(void *sa)
{
	sa_wake(sa);
}

struct scheduler *scheduler_new(struct sa *sa)
{
	struct scheduler *scheduler = g_new0(struct scheduler, 1);

	scheduler->sa = sa;
	scheduler->waiting = backlog_new(WAITING_PER_PORT);
	scheduler->pacer = timer_new(sa->sm->loop, wake, sa);
	scheduler->accounts = g_new0(struct account, LID_UNICAST_MAX + 1);
	return scheduler;
}

static void task_free(struct task *task)
{
	g_queue_remove(&task->scheduler->running, task);
	query_clear(&task->query);
	g_free(task);
}

/* A task with SMPs in flight is freed when they have ended. */
static void task_cancel(struct task *task)
{
	task->cancelled = true;
	if (task->pass)
		pass_stop(task->pass);
	else
		task_free(task);
}

void scheduler_cancel(struct scheduler *scheduler)
{
	backlog_clear(scheduler->waiting);
	for (GList *at = scheduler->running.head, *next; at; at = next) {
		next = at->next;
		task_cancel(at->data);
	}
}

void scheduler_free(struct scheduler *scheduler)
{
	for (struct task *task; (task = g_queue_peek_head(&scheduler->running));) {
		if (task->pass)
			pass_abandon(task->pass);
		task_free(task);
	}
	backlog_free(scheduler->waiting);
	timer_free(scheduler->pacer);
	g_free(scheduler->accounts);
	g_free(scheduler);
}

static uint32_t *usage_of(struct scheduler *scheduler, unsigned lid)
{
	struct account *account = &scheduler->accounts[lid];
	uint32_t period = loop_now_ms(scheduler->sa->sm->loop) / USAGE_HALF_LIFE_MS;

	account->usage = (uint64_t)account->usage >> MIN(period - account->period, 32);
	account->period = period;
	return &account->usage;
}

static uint32_t *task_usage(const struct task *task)
{
	return usage_of(task->scheduler, task->packet.requester_lid);
}

static void charge(struct task *task, uint64_t work)
{
	uint32_t *usage = task_usage(task);

	task->work += work;
	*usage = MIN(*usage + work, UINT32_MAX);
}

static bool is_overdrawn(const struct scheduler *scheduler, unsigned lid)
{
	return scheduler->accounts[lid].paid_until_ms >
	       loop_now_ms(scheduler->sa->sm->loop) + TABLE_BURST_MS;
}

static void send_answer(struct scheduler *scheduler, struct query *query)
{
	size_t cost_ms = query_reply(query) / TABLE_BYTES_PER_MS;
	uint64_t *paid_until_ms =
		&scheduler->accounts[query->request.packet->requester_lid].paid_until_ms;

	if (cost_ms)
		*paid_until_ms =
			MAX(*paid_until_ms, loop_now_ms(scheduler->sa->sm->loop)) + cost_ms;
}

/* False if the requester has gone. */
static bool resume(struct task *task)
{
	task->query.request.requester = sa_requester(task->scheduler->sa, &task->packet.from);
	return task->query.request.requester && !task->cancelled;
}

static void give_up(struct task *task, const char *why)
{
	const struct request *request = &task->query.request;

	task->query.status =
		refuse(request, SA_NO_RESOURCES, "query",
		       "asked for %ss that %s; it must name a port", request->type->name, why);
}

static pass_reply_fn fetched;

/* Sends one SMP, unless none is left to send. */
static void fetch_next(struct task *task)
{
	struct query *query = &task->query;
	struct sa *sa = task->scheduler->sa;

	while (task->next_record < query->count && !task->pass->stopped) {
		struct smp_request smp = { .method = METHOD_GET, .tag = task->next_record++ };
		uint8_t *record = query_record(query, smp.tag);
		struct port *port = query->request.type->locate(sa, record, &smp);

		if (port) {
			charge(task, SMP_WORK);
			pass_send(task->pass, port, &smp, fetched);
			return;
		}
	}
}

static void fetched(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	struct task *task = pass->arg;
	const struct record_type *type = task->query.request.type;
	uint8_t *record = query_record(&task->query, request->tag);

	if (reply->outcome == MAD_OK)
		memcpy(record + RECORD_BLOCK, reply->data, type->size - RECORD_BLOCK);
	else
		wire_set(record, RECORD_LID, 0);
	if (loop_now_ms(pass->sm->loop) > task->deadline_ms)
		pass_stop(pass);
	fetch_next(task);
}

/* A record with LID 0 is one that the device does not have. */
static void keep_matches(struct query *query)
{
	const struct request *request = &query->request;
	const struct record_type *type = request->type;
	uint32_t listed = query->count;

	query->count = 0;
	for (uint32_t i = 0; i < listed; i++) {
		uint8_t *record = query_record(query, i);

		if (type->amend)
			type->amend(request->sa, record);
		if (wire_get(record, RECORD_LID) &&
		    pattern_mismatch(&request->pattern, type->data_bits, record) == MATCHED)
			memmove(query_record(query, query->count++), record, type->size);
	}
}

static void fetch_ended(struct pass *pass)
{
	struct task *task = pass->arg;

	if (resume(task)) {
		if (pass->incomplete)
			give_up(task, "the devices did not deliver in time");
		else
			keep_matches(&task->query);
		send_answer(task->scheduler, &task->query);
	}
	sa_wake(task->scheduler->sa);
	task_free(task);
}

static bool needs_fetch(const struct query *query)
{
	return query->request.type->locate && query->count && !query->status;
}

static void start_fetch(struct task *task)
{
	struct sm *sm = task->scheduler->sa->sm;

	task->deadline_ms = loop_now_ms(sm->loop) + FETCH_MAX_MS;
	task->pass = pass_start(sm, NULL, NULL, fetch_ended, task);
	for (unsigned i = 0; i < FETCH_WINDOW; i++)
		fetch_next(task);
}

static void finish_listing(struct task *task)
{
	if (needs_fetch(&task->query)) {
		start_fetch(task);
		return;
	}
	send_answer(task->scheduler, &task->query);
	task_free(task);
}

static bool must_wait(const struct scheduler *scheduler, unsigned lid)
{
	for (GList *at = scheduler->running.head; at; at = at->next)
		if (((struct task *)at->data)->packet.requester_lid == lid)
			return true;
	return is_overdrawn(scheduler, lid);
}

static uint64_t rank_of(void *scheduler, unsigned lid)
{
	return must_wait(scheduler, lid) ? UINT64_MAX : *usage_of(scheduler, lid);
}

static struct task *task_new(struct scheduler *scheduler, const struct query *query)
{
	struct task *task = g_new(struct task, 1);

	*task = (struct task){ scheduler, *query->request.packet, *query,
			       .serial = scheduler->serial++ };
	task->query.request.packet = &task->packet;
	g_queue_push_tail(&scheduler->running, task);
	return task;
}

static bool has_free_slot(const struct scheduler *scheduler)
{
	unsigned used = 0;

	for (GList *at = scheduler->running.head; at; at = at->next)
		used += !((struct task *)at->data)->cancelled;
	return used < TABLE_SLOTS;
}

/*
 * The heaviest user's task, or NULL. Two kinds are spared, so that preemption cannot keep all
 * tables from ending: the oldest, and one that has done no more than list a few records a port.
 */
static struct task *preemptible(const struct scheduler *scheduler)
{
	uint64_t grace = SLICE_WORK + (uint64_t)WORK_PER_LID * scheduler->sa->sm->fabric->top_lid;
	uint64_t oldest = UINT64_MAX;
	struct task *heaviest = NULL;

	for (GList *at = scheduler->running.head; at; at = at->next)
		if (!((struct task *)at->data)->cancelled)
			oldest = MIN(oldest, ((struct task *)at->data)->serial);
	for (GList *at = scheduler->running.head; at; at = at->next) {
		struct task *task = at->data;

		if (!task->cancelled && task->serial != oldest && task->work > grace &&
		    (!heaviest || *task_usage(task) > *task_usage(heaviest)))
			heaviest = task;
	}
	return heaviest;
}

static void defer(struct scheduler *scheduler, const struct sa_packet *packet)
{
	scheduler->sa->counters.shed += !backlog_add(scheduler->waiting, packet);
}

/* With no slot free, a port preempts one that has used more than twice as much. */
static void start_waiting(struct scheduler *scheduler)
{
	struct sa_packet packet;
	struct query query;

	while (backlog_length(scheduler->waiting)) {
		bool has_slot = has_free_slot(scheduler);
		struct task *victim = has_slot ? NULL : preemptible(scheduler);
		uint64_t below = has_slot ? UINT64_MAX : victim ? *task_usage(victim) / 2 : 0;

		if (!backlog_take_least(scheduler->waiting, rank_of, scheduler, below, &packet))
			return;
		if (packet_is_stale(scheduler->sa, &packet) ||
		    !request_open(scheduler->sa, &packet, &query.request))
			continue;
		if (victim) {
			defer(scheduler, &victim->packet);
			task_cancel(victim);
		}
		query_open(&query);
		task_new(scheduler, &query);
	}
}

static struct task *next_to_run(struct scheduler *scheduler)
{
	start_waiting(scheduler);
	if (backlog_length(scheduler->waiting))
		timer_start(scheduler->pacer, PACE_POLL_MS);
	for (GList *at = scheduler->running.head; at; at = at->next)
		if (!((struct task *)at->data)->pass)
			return at->data;
	return NULL;
}

static void run_slice(struct task *task)
{
	struct query *query = &task->query;
	uint64_t before = query->request.sa->work;
	bool listed = query_advance(query, SLICE_WORK);

	charge(task, query->request.sa->work - before);
	if (!query->status && query->request.type->locate && query->count > FETCH_MAX_SMPS)
		give_up(task, "would take too many SMPs to read");
	else if (!listed && task->work >= TABLE_MAX_WORK)
		give_up(task, "would take too long to find");
	if (listed || query->status)
		finish_listing(task);
}

bool scheduler_advance(struct scheduler *scheduler)
{
	struct task *task = next_to_run(scheduler);

	if (!task)
		return false;
	g_queue_remove(&scheduler->running, task);
	g_queue_push_tail(&scheduler->running, task);
	if (resume(task))
		run_slice(task);
	else
		task_free(task);
	return next_to_run(scheduler);
}

static bool can_start_now(struct scheduler *scheduler, unsigned lid)
{
	return has_free_slot(scheduler) && !backlog_length(scheduler->waiting) &&
	       !must_wait(scheduler, lid);
}

void scheduler_submit(struct scheduler *scheduler, struct query *query)
{
	const struct sa_packet *packet = query->request.packet;

	query_open(query);
	if ((query->request.method == METHOD_GET ||
	     !is_overdrawn(scheduler, packet->requester_lid)) &&
	    query_advance(query, FIRST_SLICE_WORK) && !needs_fetch(query)) {
		send_answer(scheduler, query);
		return;
	}
	if (can_start_now(scheduler, packet->requester_lid)) {
		run_slice(task_new(scheduler, query));
	} else {
		query_clear(query);
		defer(scheduler, packet);
	}
	if (scheduler->running.length || backlog_length(scheduler->waiting))
		sa_wake(scheduler->sa);
}
