/*
 * Queries that outlast a turn of the loop: long tables, and tables that are read from the devices.
 *
 * Every query gets a short first slice as it arrives, which is all that most need. Of the rest a
 * few run at once, in slices, and one at most for each requester; that bounds their memory. The
 * others wait as letters, and start afresh when their turn comes.
 */
#include "core/pass.h"
#include "sa/admin.h"

enum { JOBS_AT_ONCE = 4, WAITING_PER_PORT = 64 };
enum { FIRST_SLICE_WORK = 256, SLICE_WORK = 4096, JOB_MAX_WORK = 1 << 24 };
enum { FETCH_WINDOW = 4, FETCH_MAX_SMPS = 1 << 17, FETCH_MAX_MS = 30000 };

/*
 * The kernel holds a table until the client has acknowledged it, or for seconds if it never does.
 * So after a burst, a port's tables are paced: 32 MiB a second.
 */
enum { TABLE_BYTES_PER_MS = 32 << 10, TABLE_BURST_MS = 8000, PACE_POLL_MS = 10 };

struct job {
	struct jobs *jobs;
	struct letter letter;
	struct query query;
	uint64_t work;

	/* Once the records are listed, their data is fetched. */
	struct pass *pass;
	uint32_t next_record;
	uint64_t deadline_ms;
	bool cancelled;
};

struct jobs {
	struct sa *sa;
	GQueue running; /* of struct job; the next slice is the first's */
	struct backlog *waiting;
	struct timer *pacer;
	uint64_t *paid_until_ms; /* by LID: when the tables sent so far are paid for */
};

static void wake(void *sa)
{
	sa_wake(sa);
}

struct jobs *jobs_new(struct sa *sa)
{
	struct jobs *jobs = g_new0(struct jobs, 1);

	jobs->sa = sa;
	jobs->waiting = backlog_new(WAITING_PER_PORT);
	jobs->pacer = timer_new(sa->sm->loop, wake, sa);
	jobs->paid_until_ms = g_new0(uint64_t, LID_UNICAST_MAX + 1);
	return jobs;
}

static void job_free(struct job *job)
{
	g_queue_remove(&job->jobs->running, job);
	query_clear(&job->query);
	g_free(job);
}

void jobs_cancel(struct jobs *jobs)
{
	backlog_clear(jobs->waiting);
	for (GList *at = jobs->running.head, *next; at; at = next) {
		struct job *job = at->data;

		next = at->next;
		job->cancelled = true;
		if (job->pass)
			pass_stop(job->pass);
		else
			job_free(job);
	}
}

void jobs_free(struct jobs *jobs)
{
	for (struct job *job; (job = g_queue_peek_head(&jobs->running));) {
		if (job->pass)
			pass_abandon(job->pass);
		job_free(job);
	}
	backlog_free(jobs->waiting);
	timer_free(jobs->pacer);
	g_free(jobs->paid_until_ms);
	g_free(jobs);
}

static bool is_overdrawn(const struct jobs *jobs, unsigned lid)
{
	return jobs->paid_until_ms[lid] > loop_now_ms(jobs->sa->sm->loop) + TABLE_BURST_MS;
}

static void send_answer(struct jobs *jobs, struct query *query)
{
	size_t cost_ms = query_reply(query) / TABLE_BYTES_PER_MS;
	uint64_t *paid_until_ms = &jobs->paid_until_ms[query->request.letter->requester_lid];

	if (cost_ms)
		*paid_until_ms = MAX(*paid_until_ms, loop_now_ms(jobs->sa->sm->loop)) + cost_ms;
}

/* False if the requester has gone. */
static bool resume(struct job *job)
{
	job->query.request.port = sa_sender(job->jobs->sa, job->letter.requester_lid);
	return job->query.request.port && !job->cancelled;
}

static void give_up(struct job *job, const char *why)
{
	const struct request *request = &job->query.request;

	job->query.status = refuse(request, SA_NO_RESOURCES, &sa_refused, request->port,
				   "query refused: %s asked for %ss that %s; it must name a port",
				   port_label(request->port).text, request->type->name, why);
}

static pass_reply_fn fetched;

/* Sends one SMP, unless none is left to send. */
static void fetch_next(struct job *job)
{
	struct query *query = &job->query;
	struct sa *sa = job->jobs->sa;

	while (job->next_record < query->count && !job->pass->stopped) {
		struct smp_request smp = { .method = METHOD_GET, .tag = job->next_record++ };
		uint8_t *record = query_record(query, smp.tag);
		struct port *port = query->request.type->locate(sa, record, &smp);

		if (port) {
			pass_send(job->pass, port, &smp, fetched);
			return;
		}
	}
}

static void fetched(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	struct job *job = pass->arg;
	const struct record_type *type = job->query.request.type;
	uint8_t *record = query_record(&job->query, request->tag);

	if (reply->outcome == MAD_OK)
		memcpy(record + RECORD_BLOCK, reply->data, type->size - RECORD_BLOCK);
	else
		wire_set(record, RECORD_LID, 0);
	if (loop_now_ms(pass->sm->loop) > job->deadline_ms)
		pass_stop(pass);
	fetch_next(job);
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
	struct job *job = pass->arg;

	if (resume(job)) {
		if (pass->incomplete)
			give_up(job, "the devices did not deliver in time");
		else
			keep_matches(&job->query);
		send_answer(job->jobs, &job->query);
	}
	sa_wake(job->jobs->sa);
	job_free(job);
}

static bool needs_fetch(const struct query *query)
{
	return query->request.type->locate && query->count && !query->status;
}

static void start_fetch(struct job *job)
{
	struct sm *sm = job->jobs->sa->sm;

	job->deadline_ms = loop_now_ms(sm->loop) + FETCH_MAX_MS;
	job->pass = pass_start(sm, NULL, NULL, fetch_ended, job);
	for (unsigned i = 0; i < FETCH_WINDOW; i++)
		fetch_next(job);
}

static void finish_listing(struct job *job)
{
	if (needs_fetch(&job->query)) {
		start_fetch(job);
		return;
	}
	send_answer(job->jobs, &job->query);
	job_free(job);
}

static bool must_wait(void *arg, unsigned lid)
{
	struct jobs *jobs = arg;

	for (GList *at = jobs->running.head; at; at = at->next)
		if (((struct job *)at->data)->letter.requester_lid == lid)
			return true;
	return is_overdrawn(jobs, lid);
}

static struct job *job_new(struct jobs *jobs, const struct query *query)
{
	struct job *job = g_new(struct job, 1);

	*job = (struct job){ jobs, *query->request.letter, *query };
	job->query.request.letter = &job->letter;
	g_queue_push_tail(&jobs->running, job);
	return job;
}

static void start_waiting(struct jobs *jobs)
{
	struct letter letter;
	struct query query;

	while (jobs->running.length < JOBS_AT_ONCE &&
	       backlog_take(jobs->waiting, must_wait, jobs, &letter))
		if (!letter_is_stale(jobs->sa, &letter) &&
		    request_open(jobs->sa, &letter, &query.request)) {
			query_open(&query);
			job_new(jobs, &query);
		}
}

static struct job *next_to_run(struct jobs *jobs)
{
	start_waiting(jobs);
	if (backlog_length(jobs->waiting))
		timer_start(jobs->pacer, PACE_POLL_MS);
	for (GList *at = jobs->running.head; at; at = at->next)
		if (!((struct job *)at->data)->pass)
			return at->data;
	return NULL;
}

static void run_slice(struct job *job)
{
	struct query *query = &job->query;
	bool listed = query_advance(query, SLICE_WORK);

	job->work += SLICE_WORK;
	if (!query->status && query->request.type->locate && query->count > FETCH_MAX_SMPS)
		give_up(job, "would take too many SMPs to read");
	else if (!listed && job->work >= JOB_MAX_WORK)
		give_up(job, "would take too long to find");
	if (listed || query->status)
		finish_listing(job);
}

bool jobs_advance(struct jobs *jobs)
{
	struct job *job = next_to_run(jobs);

	if (!job)
		return false;
	g_queue_remove(&jobs->running, job);
	g_queue_push_tail(&jobs->running, job);
	if (resume(job))
		run_slice(job);
	else
		job_free(job);
	return next_to_run(jobs);
}

static bool can_start_now(struct jobs *jobs, unsigned lid)
{
	return jobs->running.length < JOBS_AT_ONCE && !backlog_length(jobs->waiting) &&
	       !must_wait(jobs, lid);
}

void jobs_submit(struct jobs *jobs, struct query *query)
{
	const struct letter *letter = query->request.letter;

	query_open(query);
	if ((query->request.method == METHOD_GET || !is_overdrawn(jobs, letter->requester_lid)) &&
	    query_advance(query, FIRST_SLICE_WORK) && !needs_fetch(query)) {
		send_answer(jobs, query);
		return;
	}
	if (can_start_now(jobs, letter->requester_lid)) {
		run_slice(job_new(jobs, query));
	} else {
		query_clear(query);
		jobs->sa->counters.shed += !backlog_add(jobs->waiting, letter);
	}
	if (jobs->running.length || backlog_length(jobs->waiting))
		sa_wake(jobs->sa);
}
