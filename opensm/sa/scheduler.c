/*
 * Queries that outlast a turn of the loop: long tables, and tables that are read from the devices.
 *
 * Every query gets a short first slice as it arrives, which is all that most need. Of the rest a
 * few run at once, in slices, and one at most for each requester; that bounds their memory. The
 * others wait as packets, and start afresh when their turn comes.
 */
#include "core/pass.h"
#include "sa/private.h"

enum { TABLE_SLOTS = 4, WAITING_PER_PORT = 64 };
enum { FIRST_SLICE_WORK = 256, SLICE_WORK = 4096, TABLE_MAX_WORK = 1 << 24 };
enum { FETCH_WINDOW = 4, FETCH_MAX_SMPS = 1 << 17, FETCH_MAX_MS = 30000 };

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

	/* Once the records are listed, their data is fetched. */
	struct pass *pass;
	uint32_t next_record;
	uint64_t deadline_ms;
	bool cancelled;
};

struct scheduler {
	struct sa *sa;
	GQueue running; /* of struct task; the next slice is the first's */
	struct backlog *waiting;
	struct timer *pacer;
	uint64_t *paid_until_ms; /* by LID: when the tables sent so far are paid for */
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
	scheduler->paid_until_ms = g_new0(uint64_t, LID_UNICAST_MAX + 1);
	return scheduler;
}

static void task_free(struct task *task)
{
	g_queue_remove(&task->scheduler->running, task);
	query_clear(&task->query);
	g_free(task);
}

void scheduler_cancel(struct scheduler *scheduler)
{
	backlog_clear(scheduler->waiting);
	for (GList *at = scheduler->running.head, *next; at; at = next) {
		struct task *task = at->data;

		next = at->next;
		task->cancelled = true;
		if (task->pass)
			pass_stop(task->pass);
		else
			task_free(task);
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
	g_free(scheduler->paid_until_ms);
	g_free(scheduler);
}

static bool is_overdrawn(const struct scheduler *scheduler, unsigned lid)
{
	return scheduler->paid_until_ms[lid] >
	       loop_now_ms(scheduler->sa->sm->loop) + TABLE_BURST_MS;
}

static void send_answer(struct scheduler *scheduler, struct query *query)
{
	size_t cost_ms = query_reply(query) / TABLE_BYTES_PER_MS;
	uint64_t *paid_until_ms = &scheduler->paid_until_ms[query->request.packet->requester_lid];

	if (cost_ms)
		*paid_until_ms =
			MAX(*paid_until_ms, loop_now_ms(scheduler->sa->sm->loop)) + cost_ms;
}

/* False if the requester has gone. */
static bool resume(struct task *task)
{
	task->query.request.port = sa_sender(task->scheduler->sa, task->packet.requester_lid);
	return task->query.request.port && !task->cancelled;
}

static void give_up(struct task *task, const char *why)
{
	const struct request *request = &task->query.request;

	task->query.status = refuse(request, SA_NO_RESOURCES, &sa_refused, request->port,
				    "query refused: %s asked for %ss that %s; it must name a port",
				    port_label(request->port).text, request->type->name, why);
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

static bool must_wait(void *arg, unsigned lid)
{
	struct scheduler *scheduler = arg;

	for (GList *at = scheduler->running.head; at; at = at->next)
		if (((struct task *)at->data)->packet.requester_lid == lid)
			return true;
	return is_overdrawn(scheduler, lid);
}

static struct task *task_new(struct scheduler *scheduler, const struct query *query)
{
	struct task *task = g_new(struct task, 1);

	*task = (struct task){ scheduler, *query->request.packet, *query };
	task->query.request.packet = &task->packet;
	g_queue_push_tail(&scheduler->running, task);
	return task;
}

static void start_waiting(struct scheduler *scheduler)
{
	struct sa_packet packet;
	struct query query;

	while (scheduler->running.length < TABLE_SLOTS &&
	       backlog_take(scheduler->waiting, must_wait, scheduler, &packet))
		if (!packet_is_stale(scheduler->sa, &packet) &&
		    request_open(scheduler->sa, &packet, &query.request)) {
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
	bool listed = query_advance(query, SLICE_WORK);

	task->work += SLICE_WORK;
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
	return scheduler->running.length < TABLE_SLOTS && !backlog_length(scheduler->waiting) &&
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
		scheduler->sa->counters.shed += !backlog_add(scheduler->waiting, packet);
	}
	if (scheduler->running.length || backlog_length(scheduler->waiting))
		sa_wake(scheduler->sa);
}
