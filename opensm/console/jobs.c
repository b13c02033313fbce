/* job start, job end and jobs. */
#include "plan/jobs.h"

#include "config/text.h"
#include "console/commands.h"
#include "console/common/host_list.h"
#include "console/common/words.h"
#include "console/offload.h"

static void warn(struct call *call, const char *text)
{
	if (!call->result)
		call->result = json_pack("{s[]}", "warnings");
	json_array_append_new(json_object_get(call->result, "warnings"), json_foreign_text(text));
}

static void fail_as_deposed(struct call *call)
{
	call_fail(call, FAULT_NOT_MASTER,
		  "this manager is no longer the master; repeat the command there");
}

static void stored(void *arg, bool reached)
{
	struct call *call = arg;

	if (!reached)
		call->step = fail_as_deposed;
	call_wake(call);
}

/* Takes the next step once the change would outlast this manager. */
static void await_store(struct call *call, call_step_fn *then)
{
	if (call->sm->config->observe) { /* it stores nothing */
		call->step = then;
		return;
	}
	call_sleep(call, 0, then);
	ledger_when_safe(call->sm->ledger, stored, call);
}

/* NULL if the call failed. */
static struct job *read_job(struct call *call)
{
	const char *name = call_string(call, "job");
	g_autoptr(GError) error = NULL;
	g_auto(GStrv) names = check_name(name, &error) ?
				      host_list_expand(call_string(call, "hosts"), &error) :
				      NULL;

	if (!names || !*names) {
		call_fail(call, FAULT_USAGE, "%s",
			  error ? error->message : "the host list is empty");
		return NULL;
	}

	struct loop *loop = call->sm->loop;
	struct job *job = job_new(name, loop_random(loop), loop_wall_ms(loop));
	g_autoptr(GPtrArray) unknown = g_ptr_array_new();

	g_ptr_array_extend_and_steal(job->hosts,
				     hosts_find(call->sm->routes->graph, names, unknown));

	g_autofree char *skipped = hosts_unknown_text(unknown);

	if (!job->hosts->len) {
		call_fail(call, FAULT_NOT_FOUND, "%s", skipped);
		g_clear_pointer(&job, job_free);
	} else if (unknown->len) {
		warn(call, skipped);
	}
	return job;
}

static void await_routes(struct call *call)
{
	const struct job *job = call->state;

	await_sweep(call, "job %s started on %s", job->name,
		    count_text(job->hosts->len, "host", "s").text);
}

void do_job_start(struct call *call)
{
	struct job *job = read_job(call);
	GError *error = NULL;

	if (!job)
		return;
	call_keep(call, job, job_free);
	if (!routes_can_follow_jobs(call->sm->routes) && !call->sm->config->observe)
		warn(call,
		     "routes follow jobs only where they go up and down, as on trees; here they stay");
	if (jobs_start(call->sm, job, &error))
		await_store(call, await_routes);
	else
		call_refuse(call, error);
}

static void say_ended(struct call *call)
{
	call_say(call, "job %s ended", call_string(call, "job"));
}

/* A scheduler cannot know that later jobs took all of a job's hosts, so none is no fault. */
void do_job_end(struct call *call)
{
	const char *name = call_string(call, "job");

	if (jobs_end(call->sm, name))
		await_store(call, say_ended);
	else
		call_say(call, "there is no job %s; nothing changed", quote(name).text);
}

struct job_listing {
	const struct routes *routes;
	GPtrArray *jobs;
	struct job_forecast *forecasts;
};

static void free_listing(void *arg)
{
	struct job_listing *listing = arg;

	routes_unref(listing->routes);
	g_ptr_array_unref(listing->jobs);
	g_free(listing->forecasts);
	g_free(listing);
}

static void gather(struct call *call)
{
	if (!sm_is_watching(call->sm)) {
		fail_as_deposed(call);
		return;
	}

	struct job_listing *listing = call_keep(call, g_new(struct job_listing, 1), free_listing);

	*listing =
		(struct job_listing){ routes_ref(call->sm->routes), jobs_load(call->sm->ledger) };
}

static void forecast(void *arg)
{
	struct job_listing *listing = arg;

	listing->forecasts =
		jobs_forecast(listing->routes->graph, listing->routes->tables, listing->jobs);
}

static json_t *describe_worst_cable(struct call *call, const struct graph *graph,
				    const struct job_forecast *forecast)
{
	if (forecast->worst_switch == GRAPH_NONE)
		return json_object();

	uint64_t guid = graph->switches[forecast->worst_switch].guid;
	const struct port *port = fabric_place(call->sm->fabric, guid, forecast->worst_port);

	return json_pack("{ss* so si}", "worst_cable", port ? link_label(port).text : NULL,
			 "node_guid", json_guid(guid), "port", forecast->worst_port);
}

static void write_job(struct call *call)
{
	const struct job_listing *listing = call->state;

	if (call->cursor == listing->jobs->len)
		return;

	const struct job *job = listing->jobs->pdata[call->cursor];
	const struct job_forecast *forecast = &listing->forecasts[call->cursor++];
	json_t *row = json_pack("{ss si sI}", "job", job->name, "hosts", job->hosts->len,
				"started_ms", (json_int_t)job->started_ms);

	for (enum collective collective = 0; collective < COLLECTIVES; collective++)
		json_object_set_new(row, collective_keys[collective],
				    json_real(forecast->bandwidth[collective]));
	json_object_update_new(row, describe_worst_cable(call, listing->routes->graph, forecast));
	call_row(call, row);
	call->step = write_job;
}

void show_jobs(struct call *call)
{
	call_offload(call, gather, forecast, write_job);
}
