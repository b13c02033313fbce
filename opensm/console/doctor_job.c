/*
 * What the doctor adds about a job: whose traffic fills its congested cables, and what its routes
 * and placement cost it. The last two are forecasts, so they rank below all that was measured.
 */
#include "console/doctor.h"
#include "console/offload.h"
#include "routing/cable_use.h"
#include "routing/tiers.h"
#include "routing/walk.h"

enum { CABLES_EXPLAINED = 5, USERS_NAMED = 4, HOSTS_NAMED = 20 };

#define FULL_SHARE 0.9F
#define NOTABLE_MBPS 1000.0

/* Of a port of the graph. */
struct port_load {
	float sent_mbps, received_mbps;
	bool is_bottleneck; /* it is full, or is congested */
};

/* One job, or the hosts that are in none. */
struct user {
	uint32_t job; /* as jobs_of_ends() has it */
	double sending_mbps, crossing_mbps;
	bool crosses;
};

struct job_study {
	struct doctor *doctor;
	const struct graph *graph;
	struct port_load *loads;
	uint32_t *job_of;
	GArray *users; /* of struct user, by job */
	double all_sending_mbps;
	struct event_place roots[CABLES_EXPLAINED];
	struct finding *congested[CABLES_EXPLAINED];
	unsigned congested_count;
	struct job_forecast forecast;
	unsigned leaves, leaves_needed;
	call_step_fn *then;

	/* Of the cable that is being explained. */
	const struct graph_port *cable;
	struct event_place *root;
	unsigned root_hops;
	const struct graph_end *busiest; /* of the destinations that are in no job */
	double busiest_mbps;
};

void job_study_free(struct job_study *study)
{
	g_free(study->loads);
	g_free(study);
}

static const struct port_load *load_at(const struct job_study *study, const struct graph_end *end)
{
	return &study->loads[study->graph->switches[end->sw].first_port + end->sw_port];
}

/* A queue backs up against the flow, so it starts at the last bottleneck on the way. */
static void seek_root(struct job_study *study, const struct graph_end *to)
{
	const struct graph *graph = study->graph;
	const uint8_t *const *tables = study->doctor->scope->routes->tables;
	unsigned hops = 1;

	for (int32_t sw = study->cable->peer; sw != GRAPH_NONE; hops++) {
		unsigned number = next_hop_of_flow(next_hops(tables[sw], to->lid), 0);
		const struct graph_port *port = graph_port(graph, sw, number);

		if (study->loads[port - graph->ports].is_bottleneck && hops > study->root_hops) {
			*study->root = (struct event_place){ graph->switches[sw].guid, number };
			study->root_hops = hops;
		}
		sw = port->peer;
	}
}

/*
 * A gravity model: what an adapter receives comes from the others of its job, or from anyone if it
 * is in none, in proportion to what they send.
 */
static void weigh_crossing(void *arg, const struct graph_end *to, const uint32_t *sources,
			   unsigned count)
{
	struct job_study *study = arg;
	const struct graph *graph = study->graph;
	struct user *user =
		&g_array_index(study->users, struct user, study->job_of[to - graph->ends]);
	double upstream_mbps = 0;
	bool crosses = false;

	for (unsigned i = 0; i < count; i++) {
		for (unsigned number = graph->switches[sources[i]].port_count; number; number--) {
			const struct graph_port *port = graph_port(graph, sources[i], number);

			if (!carries_host(graph, port) ||
			    (user->job && study->job_of[port->end] != user->job))
				continue;
			crosses = true;
			upstream_mbps += study->loads[port - graph->ports].received_mbps;
		}
	}
	if (!crosses)
		return;

	double mbps = load_at(study, to)->sent_mbps * upstream_mbps /
		      MAX(user->job ? user->sending_mbps : study->all_sending_mbps, 1);

	user->crosses = true;
	user->crossing_mbps += mbps;
	if (!user->job && mbps > study->busiest_mbps) {
		study->busiest = to;
		study->busiest_mbps = mbps;
	}
	seek_root(study, to);
}

static int heaviest_first(const void *a, const void *b)
{
	const struct user *one = a, *other = b;

	return (one->crossing_mbps < other->crossing_mbps) -
	       (one->crossing_mbps > other->crossing_mbps);
}

static void name_users(const struct job_study *study, GString *text)
{
	const struct scope *scope = study->doctor->scope;
	g_autoptr(GArray) users = g_array_copy(study->users);
	unsigned named = 0;

	g_array_sort(users, heaviest_first);
	for_each_element (const struct user, user, users) {
		const struct job *job = user->job ? scope->jobs->pdata[user->job - 1] : NULL;

		if (!user->crosses || (!job && user->crossing_mbps < NOTABLE_MBPS) ||
		    named++ >= USERS_NAMED)
			continue;
		tell(text, named == 1 ? " Routed over it: " : ", ");
		if (!job)
			tell(text, "traffic to hosts in no job, most of it to %s",
			     study->busiest->name);
		else
			tell(text, "%s%s", *job->name ? "job " : "these hosts", job->name);
		if (user->crossing_mbps >= NOTABLE_MBPS)
			tell(text, " (about %.0f Gb/s)", user->crossing_mbps / 1000);
	}
	if (named > USERS_NAMED)
		tell(text, " and %u more", named - USERS_NAMED);
	tell(text, named ? "." : "");
}

static void explain_cable(struct job_study *study, unsigned index)
{
	const struct graph *graph = study->graph;
	struct finding *finding = study->congested[index];
	struct event_place place = finding->places[0];
	int32_t sw = graph_find_switch(graph, place.node_guid);

	if (sw == GRAPH_NONE || place.port > graph->switches[sw].port_count)
		return;
	for_each_element (struct user, user, study->users)
		*user = (struct user){ user->job, user->sending_mbps };
	study->cable = graph_port(graph, sw, place.port);
	study->root = &study->roots[index];
	study->root_hops = 0;
	study->busiest_mbps = 0;
	each_crossing(study->doctor->scope->routes, sw, place.port, weigh_crossing, study);
	name_users(study, finding->evidence);
}

static void explain_cables(struct job_study *study)
{
	const struct graph *graph = study->graph;
	g_autoptr(GArray) users = study->users = g_array_new(false, false, sizeof(struct user));

	for (uint32_t job = 0; job <= study->doctor->scope->jobs->len; job++)
		g_array_append_vals(users, &(struct user){ job }, 1);
	for (uint32_t i = 0; i < graph->end_count; i++) {
		if (!end_carries_data(&graph->ends[i]) || graph->ends[i].sw == GRAPH_NONE)
			continue;

		float mbps = load_at(study, &graph->ends[i])->received_mbps;

		g_array_index(users, struct user, study->job_of[i]).sending_mbps += mbps;
		study->all_sending_mbps += mbps;
	}
	for (unsigned i = 0; i < study->congested_count; i++)
		explain_cable(study, i);
}

/* The leaves of the hosts' first adapters, and how few as large as the largest would do. */
static void count_leaves(struct job_study *study)
{
	const struct graph *graph = study->graph;
	g_autoptr(GHashTable) first = g_hash_table_new(guid_hash, g_int64_equal);
	unsigned largest = 1;

	for_each_pointer (const struct job_host, host, study->doctor->scope->job->hosts)
		if (host->guids->len)
			g_hash_table_add(first, host->guids->data);
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		unsigned hosts = 0, ours = 0;

		for (unsigned number = 1; number <= graph->switches[sw].port_count; number++) {
			const struct graph_port *port = graph_port(graph, sw, number);

			hosts += carries_host(graph, port);
			ours += carries_host(graph, port) &&
				g_hash_table_contains(first, &graph->ends[port->end].guid);
		}
		study->leaves += ours > 0;
		largest = MAX(largest, ours ? hosts : 0);
	}
	study->leaves_needed = (g_hash_table_size(first) + largest - 1) / largest;
}

static void study_job(void *arg)
{
	const struct doctor *doctor = arg;
	const struct scope *scope = doctor->scope;
	struct job_study *study = doctor->study;
	g_autofree uint32_t *job_of = study->job_of = jobs_of_ends(study->graph, scope->jobs);
	guint index = 0;

	if (study->congested_count)
		explain_cables(study);
	count_leaves(study);
	if (scope->past)
		return;

	g_autofree struct job_forecast *forecasts =
		jobs_forecast(study->graph, scope->routes->tables, scope->jobs);

	g_ptr_array_find(scope->jobs, scope->job, &index);
	study->forecast = forecasts[index];
}

static void check_routes(struct doctor *doctor)
{
	const struct job_study *study = doctor->study;
	double ring = study->forecast.bandwidth[COLLECTIVE_RING];

	if (doctor->scope->past || ring >= FULL_SHARE)
		return;

	const struct port *port = fabric_place(
		doctor->sm->fabric, study->graph->switches[study->forecast.worst_switch].guid,
		study->forecast.worst_port);

	if (!port)
		return;

	struct finding *finding =
		add_finding(doctor, "poor_routes", RANK_POOR_ROUTES, link_label(port).text);

	event_places(port, finding->places);
	tell(finding->problem, "the routes would hold a ring to %.0f%% of line rate", 100 * ring);
	tell(finding->evidence,
	     "This cable has the least room for its flows, if all jobs run rings in the order of their hosts.");
	tell(finding->remedy, "%s",
	     *doctor->scope->job->name || !routes_can_follow_jobs(doctor->scope->routes) ?
		     "Mend any cables nearby that are down or slow, or list the hosts of each leaf together." :
		     "`ibsmctl job start JOB HOSTLIST` fits the routes to these hosts.");
}

static void check_hosts(struct doctor *doctor)
{
	const struct job_study *study = doctor->study;
	const GPtrArray *missing = doctor->scope->missing;
	struct finding *finding;

	if (study->leaves > 2 * study->leaves_needed) {
		finding = add_finding(doctor, "scattered_hosts", RANK_SCATTERED, "");
		tell(finding->problem, "the hosts are spread over %u leaves, where %u would do",
		     study->leaves, study->leaves_needed);
		tell(finding->evidence, "So more of their traffic shares cables with other jobs.");
		tell(finding->remedy,
		     "Give the scheduler the topology, as `ibsmctl topology slurm` prints it.");
	}
	if (!missing->len)
		return;
	finding = add_finding(doctor, "missing_hosts", RANK_LOCKED_OUT, "");
	for (guint i = 0; i < MIN(missing->len, HOSTS_NAMED); i++)
		tell(finding->place, "%s%s", i ? ", " : "", (char *)missing->pdata[i]);
	tell(finding->place, missing->len > HOSTS_NAMED ? ", ..." : "");
	tell(finding->problem, "the fabric lacks adapters of %s",
	     count_text(missing->len, "host", "s").text);
	tell(finding->remedy,
	     "Check the names with `ibsmctl nodes`. `ibsmctl doctor` tells of switches that are gone.");
}

static void add_job_findings(struct call *call)
{
	struct doctor *doctor = call->state;
	const struct job_study *study = doctor->study;

	for (unsigned i = 0; i < study->congested_count; i++) {
		const struct port *root = fabric_place(call->sm->fabric, study->roots[i].node_guid,
						       study->roots[i].port);

		if (root)
			tell(study->congested[i]->evidence, " The queue seems to start at %s.",
			     link_label(root).text);
	}
	check_routes(doctor);
	check_hosts(doctor);
	call->step = study->then;
}

static void gather_loads(struct call *call, struct node *node)
{
	const struct doctor *doctor = call->state;
	const struct graph *graph = doctor->study->graph;
	int32_t sw = node->sw ? graph_find_switch(graph, node->guid) : GRAPH_NONE;

	for_each_port (port, node) {
		if (sw == GRAPH_NONE || !port->peer ||
		    port->number > graph->switches[sw].port_count)
			continue;

		struct port_rates out = scope_rates(doctor->scope, call->manager, port);
		struct port_rates in = scope_rates(doctor->scope, call->manager, port->peer);
		float mbps = (float)link_usable_mbps(port_mode(port));

		doctor->study->loads[graph->switches[sw].first_port + port->number] =
			(struct port_load){ usage_sent(out.latest) * mbps,
					    usage_sent(in.latest) * mbps,
					    usage_sent(out.latest) >= FULL_SHARE ||
						    out.worst_waited >= CONGESTED_SHARE };
	}
}

static void prepare_nothing(struct call *call)
{
}

static void begin_study(struct call *call)
{
	call_offload(call, prepare_nothing, study_job, add_job_findings);
}

void check_job(struct call *call, call_step_fn *then)
{
	struct doctor *doctor = call->state;
	struct job_study *study = doctor->study = g_new(struct job_study, 1);

	*study = (struct job_study){ doctor, doctor->scope->routes->graph, .then = then };
	for_each_pointer (struct finding, finding, doctor->findings) {
		/* Elsewhere a host may be off on purpose, but not in a job. */
		if (finding->rank == RANK_ABSENT_NODE)
			finding->rank = RANK_CABLING;
		if (g_str_equal(finding->kind, "congestion") &&
		    study->congested_count < CABLES_EXPLAINED)
			study->congested[study->congested_count++] = finding;
	}
	call->step = begin_study;
	if (!study->congested_count)
		return;
	study->loads = g_new0(struct port_load, study->graph->port_count);
	g_clear_pointer(&call->nodes, g_array_unref);
	call_visit(call, gather_loads, begin_study);
}
