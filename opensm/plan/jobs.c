#include "plan/jobs.h"

#include "config/text.h"

static const struct event_type started_event = { "job_started", SEVERITY_INFO };
static const struct event_type ended_event = { "job_ended", SEVERITY_INFO };
static const struct event_type lost_hosts_event = { "job_lost_hosts", SEVERITY_INFO };

/*
 * LEDGER_JOB. Key: the name. Value: these fields, and then the hosts in rank order. Each has the
 * fields below, its name, and 8 bytes for each GUID.
 */
enum { JOB_ID = WIRE_BYTES(0, 8), JOB_STARTED_MS = WIRE_BYTES(8, 8), JOB_HEAD_SIZE = 16 };
enum { HOST_NAME_SIZE = WIRE_BYTES(0, 1), HOST_GUID_COUNT = WIRE_BYTES(1, 2), HOST_HEAD_SIZE = 3 };
enum { HOST_GUID = WIRE_BYTES(0, 8) };

static uint8_t *grow(GByteArray *bytes, size_t size)
{
	g_byte_array_set_size(bytes, bytes->len + size);
	return memset(bytes->data + bytes->len - size, 0, size);
}

static void save(struct ledger *ledger, const struct job *job)
{
	g_autoptr(GByteArray) value = g_byte_array_new();
	uint8_t *head = grow(value, JOB_HEAD_SIZE);

	wire_set(head, JOB_ID, job->id);
	wire_set(head, JOB_STARTED_MS, job->started_ms);
	for (guint rank = 0; rank < job->hosts->len; rank++) {
		const struct job_host *host = job->hosts->pdata[rank];

		head = grow(value, HOST_HEAD_SIZE);
		wire_set(head, HOST_NAME_SIZE, strlen(host->name));
		wire_set(head, HOST_GUID_COUNT, host->guids->len);
		g_byte_array_append(value, (uint8_t *)host->name, strlen(host->name));
		for (guint i = 0; i < host->guids->len; i++)
			wire_set(grow(value, sizeof(uint64_t)), HOST_GUID,
				 g_array_index(host->guids, uint64_t, i));
	}
	ledger_put(ledger, LEDGER_JOB, job->name, strlen(job->name), value->data, value->len);
}

/* Returns where the next host starts; `end` if this one is cut short. */
static const uint8_t *load_host(struct job *job, const uint8_t *at, const uint8_t *end)
{
	size_t name_size = wire_get(at, HOST_NAME_SIZE), count = wire_get(at, HOST_GUID_COUNT);

	at += HOST_HEAD_SIZE;
	if ((size_t)(end - at) < name_size + count * sizeof(uint64_t))
		return end;

	g_autofree char *name = printable(at, name_size);
	struct job_host *host = job_host_new(name);

	for (at += name_size; count--; at += sizeof(uint64_t))
		g_array_append_vals(host->guids, &(uint64_t){ wire_get(at, HOST_GUID) }, 1);
	g_ptr_array_add(job->hosts, host);
	return at;
}

static void load(void *arg, const struct ledger_record *record)
{
	const uint8_t *at = record->value, *end = at + record->value_size;
	GPtrArray *jobs = arg;

	if (record->value_size < JOB_HEAD_SIZE || jobs->len == JOBS_MAX)
		return;

	g_autofree char *name = g_utf8_make_valid(record->key, (gssize)record->key_size);
	struct job *job = job_new(name, wire_get(at, JOB_ID), wire_get(at, JOB_STARTED_MS));

	for (at += JOB_HEAD_SIZE; end - at >= HOST_HEAD_SIZE;)
		at = load_host(job, at, end);
	g_ptr_array_add(jobs, job);
}

GPtrArray *jobs_load(struct ledger *ledger)
{
	GPtrArray *jobs = g_ptr_array_new_with_free_func(job_free);

	ledger_each(ledger, LEDGER_JOB, load, jobs);
	return jobs;
}

struct start {
	struct sm *sm;
	const struct job *job;
};

static void lost_hosts(void *arg, const struct job *job, unsigned count)
{
	const struct start *start = arg;
	struct sm *sm = start->sm;

	if (job->hosts->len) {
		save(sm->ledger, job);
		emit(sm->events, &lost_hosts_event, NULL, "job %s takes %u of the hosts of job %s",
		     start->job->name, count, job->name);
	} else {
		ledger_delete(sm->ledger, LEDGER_JOB, job->name, strlen(job->name));
		emit(sm->events, &ended_event, NULL,
		     "job %s ended: job %s has the last of its hosts", job->name, start->job->name);
	}
}

bool jobs_start(struct sm *sm, const struct job *job, GError **error)
{
	ledger_delete(sm->ledger, LEDGER_JOB, job->name, strlen(job->name));

	g_autoptr(GPtrArray) jobs = jobs_load(sm->ledger);

	jobs_take_hosts(jobs, job, lost_hosts, &(struct start){ sm, job });
	if (jobs->len == JOBS_MAX)
		return fail(error, "there are %d jobs already; end some", JOBS_MAX);
	save(sm->ledger, job);
	emit(sm->events, &started_event, NULL, "job %s started on %u host%s", job->name,
	     job->hosts->len, job->hosts->len == 1 ? "" : "s");
	if (job->hosts->len > 1 && routes_can_follow_jobs(sm->routes))
		sm->fabric->version++;
	return true;
}

bool jobs_end(struct sm *sm, const char *name)
{
	size_t size;

	if (!ledger_get(sm->ledger, LEDGER_JOB, name, strlen(name), &size))
		return false;
	ledger_delete(sm->ledger, LEDGER_JOB, name, strlen(name));
	emit(sm->events, &ended_event, NULL, "job %s ended", name);
	return true;
}
