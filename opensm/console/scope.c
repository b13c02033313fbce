#include "console/scope.h"

#include "config/text.h"
#include "console/commands.h"
#include "console/common/host_list.h"
#include "console/common/words.h"
#include "console/lookup.h"
#include "console/offload.h"
#include "monitor/lost_routes.h"
#include "monitor/monitor.h"
#include "monitor/rate_history.h"
#include "plan/jobs.h"
#include "routing/cable_use.h"

enum { READ_PATIENCE_MS = 800, READ_CHECK_MS = 2, HOUR_MS = 60 * 60 * 1000 };

/* A bit for each port number. */
struct node_use {
	uint64_t guid;
	uint64_t cables[4], exits[4];
};

static void clear_scope(void *arg)
{
	struct scope *scope = arg;

	g_clear_pointer(&scope->routes, routes_unref);
	g_clear_pointer(&scope->jobs, g_ptr_array_unref);
	g_clear_pointer(&scope->missing, g_ptr_array_unref);
	g_clear_pointer(&scope->lost_routes, g_ptr_array_unref);
	g_clear_pointer(&scope->past, g_hash_table_unref);
	g_clear_pointer(&scope->nodes, g_hash_table_unref);
	g_clear_error(&scope->error);
	g_free(scope->job_name);
	g_free(scope->host_list);
	g_free(scope->folder);
}

void scope_unref(void *scope)
{
	g_rc_box_release_full(scope, clear_scope);
}

static struct node_use *use_of(struct scope *scope, uint64_t guid)
{
	return guid_set_obtain(scope->nodes, guid, sizeof(struct node_use));
}

static void add_end(struct scope *scope, uint64_t guid, unsigned port, bool sends)
{
	struct node_use *use = use_of(scope, guid);

	use->cables[0] |= 1;
	use->cables[port / 64] |= 1ULL << port % 64;
	use->exits[port / 64] |= (uint64_t)sends << port % 64;
}

static void add_exits(struct scope *scope)
{
	const struct graph *graph = scope->routes->graph;
	g_autofree bool *exits = job_exits(scope->routes, scope->job);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		for (unsigned number = 1; number <= graph->switches[sw].port_count; number++) {
			const struct graph_port *port = graph_port(graph, sw, number);

			if (!exits[port - graph->ports])
				continue;
			add_end(scope, graph->switches[sw].guid, number, true);
			if (port->peer != GRAPH_NONE)
				add_end(scope, graph->switches[port->peer].guid, port->peer_port,
					false);
		}
	}
}

static bool has_any(GHashTable *set, const uint64_t *guids, unsigned count)
{
	while (count--)
		if (g_hash_table_contains(set, &guids[count]))
			return true;
	return false;
}

/* Adds the job's adapters, and the cables that carried its routes until lately. */
static void add_ends(struct scope *scope)
{
	const struct graph *graph = scope->routes->graph;
	g_autofree uint32_t *job_of = jobs_of_ends(graph, scope->jobs);
	g_autoptr(GHashTable) guids = g_hash_table_new(guid_hash, g_int64_equal);
	g_autoptr(GHashTable) leaves = g_hash_table_new(guid_hash, g_int64_equal);

	for (uint32_t i = 0; i < graph->end_count; i++) {
		struct graph_end *end = &graph->ends[i];

		if (!job_of[i] || scope->jobs->pdata[job_of[i] - 1] != scope->job)
			continue;

		struct node_use *use = use_of(scope, end->node_guid);

		memset(use->cables, UINT8_MAX, sizeof(use->cables));
		memset(use->exits, UINT8_MAX, sizeof(use->exits));
		g_hash_table_add(guids, &end->guid);
		if (end->sw != GRAPH_NONE)
			g_hash_table_add(leaves, &graph->switches[end->sw].guid);
	}
	for_each_pointer (const struct lost_route, route, scope->lost_routes) {
		if (route->lost_ms < scope->lost_since_ms ||
		    !has_any(leaves, route->guids, route->source_count) ||
		    !has_any(guids, route->guids + route->source_count, route->destination_count))
			continue;
		for (int end = 0; end < 2; end++)
			add_end(scope, route->places[end].node_guid, route->places[end].port,
				false);
	}
	for_each_pointer (const struct job_host, host, scope->job->hosts) {
		bool whole = true;

		for_each_element (const uint64_t, guid, host->guids)
			whole &= g_hash_table_contains(guids, guid);
		if (!whole)
			g_ptr_array_add(scope->missing, g_strdup(host->name));
	}
}

static void list_hosts(struct scope *scope)
{
	g_auto(GStrv) names = host_list_expand(scope->host_list, &scope->error);

	if (!names)
		return;

	struct job *job = job_new("", 0, 0);
	g_autoptr(GPtrArray) unknown = g_ptr_array_new();

	g_ptr_array_extend_and_steal(job->hosts, hosts_find(scope->routes->graph, names, unknown));
	for_each_pointer (const char, name, unknown)
		g_ptr_array_add(scope->missing, g_strdup(name));
	jobs_take_hosts(scope->jobs, job, NULL, NULL);
	g_ptr_array_add(scope->jobs, job);
	scope->job = job;
}

static void work_out(void *arg)
{
	struct scope *scope = arg;

	if (scope->host_list)
		list_hosts(scope);
	if (scope->job) {
		add_exits(scope);
		add_ends(scope);
	}
	if (scope->until_ms)
		scope->past = rate_history_read(scope->folder, scope->since_ms, scope->until_ms,
						&scope->covered_ms);
}

static void prepare(struct call *call)
{
	struct scope *scope = call->state;

	if (!scope->job_name && !scope->host_list)
		return;
	scope->routes = routes_ref(call->sm->routes);
	scope->jobs = jobs_load(call->sm->ledger);
	scope->missing = g_ptr_array_new_with_free_func(g_free);
	scope->nodes = guid_set_new();
	scope->lost_routes = lost_routes_list(call->manager->lost_routes);
	for_each_pointer (const struct job, job, scope->jobs)
		if (!g_strcmp0(job->name, scope->job_name))
			scope->job = job;
	scope->lost_since_ms = scope->until_ms ? scope->since_ms :
			       scope->job      ? scope->job->started_ms :
						 loop_wall_ms(call->sm->loop) - HOUR_MS;
	if (scope->job_name && !scope->job)
		call_fail(
			call, FAULT_NOT_FOUND,
			"there is no job %s; `ibsmctl jobs` lists those that run, and for any other, give its hosts with --hosts",
			quote(scope->job_name).text);
}

static void read_node(struct call *call, struct node *node)
{
	for_each_port (port, node)
		if (port->peer && is_listed(call, port) && scope_has(call->state, port))
			monitor_read(call->manager->monitor, port);
}

static void await_readings(struct call *call)
{
	struct scope *scope = call->state;

	scope->unread = monitor_status(call->manager->monitor)->urgent;
	if (scope->unread && loop_now_ms(call->sm->loop) < call->deadline_ms)
		call_sleep(call, READ_CHECK_MS, await_readings);
	else
		call->step = scope->then;
}

/* False if the call failed. */
static bool select_job(struct call *call, struct scope *scope)
{
	if (scope->error || (!scope->job->hosts->len && !scope->missing->len))
		return call_fail(call, FAULT_USAGE, "%s",
				 scope->error ? scope->error->message : "the host list is empty");
	if (!scope->job->hosts->len) {
		g_autofree char *text = hosts_unknown_text(scope->missing);

		return call_fail(call, FAULT_NOT_FOUND, "%s", text);
	}
	if (call->nodes)
		return true;

	GHashTableIter each;
	void *guid;

	call->nodes = g_array_new(false, false, sizeof(uint64_t));
	for (g_hash_table_iter_init(&each, scope->nodes);
	     g_hash_table_iter_next(&each, &guid, NULL);)
		g_array_append_vals(call->nodes, guid, 1);
	return true;
}

static void read_afresh(struct call *call)
{
	struct scope *scope = call->state;
	const struct monitor_status *status = monitor_status(call->manager->monitor);
	uint64_t wall_ms = loop_wall_ms(call->sm->loop);

	if (scope->jobs && !select_job(call, scope))
		return;

	/* The period under way is not on the disk yet. */
	scope->has_period = status->period_began_ms && status->period_began_ms < scope->until_ms;
	if (scope->has_period)
		scope->covered_ms +=
			MAX(wall_ms, status->period_began_ms) - status->period_began_ms;
	if (scope->past || !sm_is_watching(call->sm) || !status->interval_ms)
		call->step = scope->then;
	else if (call->nodes)
		call_visit(call, read_node, await_readings);
	else
		freshen_counters(call, scope->then);
}

/* False if the call failed. */
static bool read_request(struct call *call, struct scope *scope)
{
	uint64_t wall_ms = loop_wall_ms(call->sm->loop);
	int64_t since_ms = call_integer(call, "since_ms", -1);

	scope->job_name = g_strdup(call_string(call, "job"));
	scope->host_list = g_strdup(call_string(call, "hosts"));
	if (scope->job_name && scope->host_list)
		return call_fail(call, FAULT_USAGE, "give a job or hosts, not both");
	if (since_ms < 0)
		return call_integer(call, "until_ms", -1) < 0 ||
		       call_fail(call, FAULT_USAGE, "--until needs --since");
	scope->since_ms = since_ms;
	scope->until_ms = MIN((uint64_t)call_integer(call, "until_ms", INT64_MAX), wall_ms);
	scope->folder = rate_history_folder(call->sm);
	return scope->since_ms < scope->until_ms ||
	       call_fail(call, FAULT_USAGE,
			 "--since must be in the past, and before --until; "
			 "a time of day is the last time that the clock showed it");
}

void await_scope(struct call *call, call_step_fn *then)
{
	struct scope *scope = call_keep(call, g_rc_box_new0(struct scope), scope_unref);

	scope->then = then;
	call->deadline_ms = loop_now_ms(call->sm->loop) + READ_PATIENCE_MS;
	if (!read_request(call, scope))
		return;

	bool of_job = scope->job_name || scope->host_list;

	if (!of_job && !scope->until_ms)
		call->step = read_afresh;
	else if (!of_job || (call->sm->routes && (sm_is_watching(call->sm) || scope->until_ms)))
		call_offload(call, prepare, work_out, read_afresh);
	else
		call_fail(
			call, FAULT_NOT_MASTER,
			"this needs the master, with its routes in place; `ibsmctl sms` says where it is");
}

static bool has_bit(const uint64_t *bits, unsigned number)
{
	return bits[number / 64] >> number % 64 & 1;
}

bool scope_has(const struct scope *scope, const struct port *port)
{
	const struct node_use *use =
		scope->job ? g_hash_table_lookup(scope->nodes, &port->node->guid) : NULL;

	return !scope->job || (use && has_bit(use->cables, port->number));
}

bool scope_sends_by(const struct scope *scope, const struct port *port)
{
	const struct node_use *use =
		scope->job ? g_hash_table_lookup(scope->nodes, &port->node->guid) : NULL;

	return !scope->job || (use && has_bit(use->exits, port->number));
}

struct port_rates scope_rates(const struct scope *scope, const struct manager *manager,
			      const struct port *port)
{
	static const struct past_usage idle;
	const struct port_counters *counters =
		sm_is_watching(&manager->sm) ? monitor_counters(manager->monitor, port) : NULL;

	if (!scope->past && !counters)
		return (struct port_rates){ 0 };
	if (!scope->past)
		return (struct port_rates){ recent_usage(counters), counters->latest,
					    MAX(usage_waited(recent_usage(counters)),
						usage_waited(counters->latest)),
					    .read_ms = counters->read_ms };

	struct event_place place = { port->node->guid, port->number };
	const struct past_usage *past = g_hash_table_lookup(scope->past, &place) ?: &idle;
	struct usage period =
		counters && scope->has_period ? counters->period : (struct usage){ 0 };
	struct usage sum = usage_sum(past->sum, period);

	sum.span_ms = MIN(MAX(scope->covered_ms, sum.span_ms), UINT32_MAX);
	if (counters && usage_waited(period) > past->worst_waited)
		return (struct port_rates){ sum, sum, usage_waited(period), counters->read_ms };
	return (struct port_rates){ sum, sum, past->worst_waited, past->worst_ms };
}

void scope_describe(struct call *call, const struct scope *scope)
{
	uint64_t asked_ms = scope->until_ms - scope->since_ms;

	if (scope->past && scope->covered_ms < asked_ms * 9 / 10)
		call_say(
			call,
			"this manager has rates for %s of those %s; each keeps a week's, from when it was master",
			span_text(scope->covered_ms).text, span_text(asked_ms).text);
	else if (!scope->past && !sm_is_watching(call->sm))
		call_say(call, "only the master reads counters");
	else if (!scope->past && !monitor_status(call->manager->monitor)->interval_ms)
		call_say(call, "counters are not polled; `ibsmctl counters interval 5m` begins it");
	else if (scope->unread)
		call_say(call, "the counters of %s could not be read afresh in time; ask again",
			 count_text(scope->unread, "node", "s").text);
}
