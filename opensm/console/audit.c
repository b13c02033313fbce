/* What an observer says of the master's tables: the `audit` command, and the doctor's findings. */
#include "console/commands.h"
#include "console/doctor.h"
#include "console/offload.h"
#include "ha/ha.h"
#include "routing/quality.h"
#include "sweep/watch.h"

enum { HOLES_NAMED = 10, PATIENCE_MS = 10 * 1000, CHECK_MS = 20 };

/* One set of routes, beside the master's. */
struct verdict {
	const struct routes *routes; /* NULL if there are none */
	GError *error;
	struct quality *quality;
	uint64_t moved; /* entries for hosts */
};

enum { MASTERS, TAKEOVER, REBALANCE, VERDICTS };

struct comparison {
	const struct policy *policy;
	GPtrArray *tables; /* the master's, holes and all */
	struct verdict verdicts[VERDICTS];
};

static const struct watch_status *status_of(const struct manager *manager)
{
	return sweeper_watch_status(manager->sweeper);
}

static void free_comparison(void *arg)
{
	struct comparison *comparison = arg;

	for (struct verdict *at = comparison->verdicts; at < comparison->verdicts + VERDICTS;
	     at++) {
		g_clear_pointer(&at->routes, routes_unref);
		g_clear_error(&at->error);
		quality_free(at->quality);
	}
	g_ptr_array_unref(comparison->tables);
	policy_unref(comparison->policy);
	g_free(comparison);
}

static uint64_t count_moved(const struct routes *routes, const uint8_t *const *tables)
{
	const struct graph *graph = routes->graph;
	uint64_t moved = 0;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned lid = 1; lid <= graph->top_lid; lid++) {
			const struct graph_end *end = lid_owner(graph, lid);

			moved += end && end_carries_data(end) && !end->absent &&
				 routes->tables[sw][lid] != tables[sw][lid];
		}
	return moved;
}

/* The same calls as a master's first sweep makes, and then `rebalance`. */
static void compare(void *arg)
{
	struct comparison *comparison = arg;
	struct verdict *verdicts = comparison->verdicts;
	const uint8_t *const *tables = (const uint8_t *const *)comparison->tables->pdata;
	struct routing_options options = comparison->policy->routing;
	struct routing_request request = { verdicts[MASTERS].routes->graph, &options,
					   .inherited = tables };

	options.no_more_lanes = comparison->policy->qos;
	verdicts[TAKEOVER].routes = routes_compute(&request, &verdicts[TAKEOVER].error);
	request = (struct routing_request){ request.graph, &options, verdicts[TAKEOVER].routes,
					    .rebalance = true };
	verdicts[REBALANCE].routes = routes_compute(&request, &verdicts[REBALANCE].error);
	for (struct verdict *at = verdicts; at < verdicts + VERDICTS; at++) {
		if (!at->routes)
			continue;
		at->quality = quality_new(at->routes->graph, at->routes->tables);
		at->moved = count_moved(at->routes, tables);
	}
}

static json_t *describe_holes(const struct audit *audit)
{
	const struct graph *graph = audit->routes->graph;
	json_t *holes = json_array();

	for (guint i = 0; i < MIN(audit->black_holes->len, HOLES_NAMED); i++) {
		const struct black_hole *hole =
			&g_array_index(audit->black_holes, struct black_hole, i);
		g_autofree char *text = black_hole_text(graph, hole);

		json_array_append_new(holes,
				      json_pack("{so si sI so}", "node_guid",
						json_guid(graph->switches[hole->sw].guid), "port",
						hole->port, "lost_routes", (json_int_t)hole->pairs,
						"text", json_foreign_text(text)));
	}
	return holes;
}

static void prepare(struct call *call)
{
	const struct watch_status *status = status_of(call->manager);
	const struct audit *audit = status->audit;
	GPtrArray *tables = audit ? watch_tables(call->sm->fabric, audit->routes->graph) : NULL;

	if (!tables || status->obstacle) {
		g_clear_pointer(&tables, g_ptr_array_unref);
		call_fail(call, FAULT_REFUSED, "the tables cannot be judged yet: %s",
			  status->obstacle ?: "they are still being read");
		return;
	}

	struct comparison *comparison =
		call_keep(call, g_new0(struct comparison, 1), free_comparison);

	comparison->policy = policy_ref(call->sm->policy);
	comparison->tables = tables;
	comparison->verdicts[MASTERS].routes = routes_ref(audit->routes);
	call->result = json_pack("{sI sb sI sI si so so}", "audited_ms",
				 (json_int_t)status->audited_ms, "current", status->current,
				 "lost_routes", (json_int_t)audit->lost_pairs, "other_lost_entries",
				 (json_int_t)audit->other_lost_entries, "black_hole_count",
				 audit->black_holes->len, "black_holes", describe_holes(audit),
				 "credit_loop", json_foreign_text(audit->credit_loop));
}

static json_t *describe_verdict(const struct verdict *verdict)
{
	const struct quality *quality = verdict->quality;

	if (!quality)
		return json_pack("{so}", "error", json_foreign_text(verdict->error->message));
	return json_pack("{ss so sI sf sf sI sf}", "engine", verdict->routes->engine, "reason",
			 json_foreign_text(verdict->routes->reason), "routes_moved",
			 (json_int_t)verdict->moved, "shift_bandwidth", quality->shift_bandwidth,
			 "random_bandwidth", quality->random_bandwidth, "busiest_link",
			 (json_int_t)quality->busiest_link, "stretch", quality->stretch);
}

static void write_comparison(struct call *call)
{
	static const char *const keys[] = { "master", "takeover", "rebalance" };
	struct comparison *comparison = call->state;

	comparison->verdicts[MASTERS].moved = 0;
	for (unsigned i = 0; i < VERDICTS; i++)
		json_object_set_new(call->result, keys[i],
				    describe_verdict(&comparison->verdicts[i]));
}

static void await_audit(struct call *call)
{
	if (status_of(call->manager)->reading && loop_now_ms(call->sm->loop) < call->deadline_ms)
		call_sleep(call, CHECK_MS, await_audit);
	else
		call_offload(call, prepare, compare, write_comparison);
}

void show_audit(struct call *call)
{
	call->deadline_ms = loop_now_ms(call->sm->loop) + PATIENCE_MS;
	if (status_of(call->manager))
		call->step = await_audit;
	else
		call_fail(
			call, FAULT_REFUSED,
			"audit is for an observer (ibsmd --observe); a master's own routes are verified, and `ibsmctl rebalance --dry-run` shows their bandwidth");
}

json_t *describe_observer(const struct manager *manager)
{
	const struct watch_status *status = status_of(manager);

	if (!status)
		return json_null();

	const struct audit *audit = status->audit;

	return json_pack(
		"{si sI sI sb sb so sI sb}", "smps_per_second", manager->sm.config->observe_rate,
		"cables_ms", (json_int_t)status->spans_ms[ROUND_CABLES], "all_ms",
		(json_int_t)MAX(status->spans_ms[ROUND_ENDS], status->spans_ms[ROUND_TABLES]),
		"audited", audit != NULL, "current", status->current, "obstacle",
		json_foreign_text(status->obstacle), "lost_routes",
		(json_int_t)(audit ? audit->lost_pairs : 0), "credit_loop",
		audit && audit->credit_loop);
}

static void tell_age(const struct doctor *doctor, struct finding *finding)
{
	const struct watch_status *status = status_of(doctor->manager);

	if (!status->current)
		tell(finding->evidence,
		     " That was %s ago; the fabric has changed meanwhile, and is being read again.",
		     age_text(doctor, status->audited_ms).text);
}

static void explain_hole(struct doctor *doctor, const struct audit *audit,
			 const struct black_hole *hole)
{
	const struct graph *graph = audit->routes->graph;
	g_autofree char *text = black_hole_text(graph, hole);
	struct finding *finding =
		add_finding(doctor, "black_hole", RANK_BLACK_HOLE,
			    graph->ends[graph_port(graph, hole->sw, 0)->end].name);
	bool has_port = hole->port <= graph->switches[hole->sw].port_count;

	finding->score = hole->pairs;
	finding->places[0] =
		(struct event_place){ graph->switches[hole->sw].guid, has_port ? hole->port : 0 };
	tell(finding->problem, "%s", text);
	tell(finding->evidence,
	     "By the master's tables, %s between hosts end here, of %" PRIu64
	     " that do not arrive.",
	     count_text(hole->pairs, "route", "s").text, audit->lost_pairs);
	tell_age(doctor, finding);
	tell(finding->remedy,
	     "The master may still be repairing. If it lasts, look at its log, and make it sweep.");
}

static void check_tables(struct doctor *doctor)
{
	const struct watch_status *status = status_of(doctor->manager);
	const struct audit *audit = status->audit;
	struct finding *finding;

	if (!audit || status->obstacle) {
		finding = add_finding(doctor, "tables_unread",
				      status->obstacle ? RANK_MUTE : RANK_SET_ASIDE, "the tables");
		tell(finding->problem, "the master's tables have not been judged");
		tell(finding->evidence, "%s.", status->obstacle ?: "They are still being read");
		tell(finding->remedy, "`ibsmctl status` shows when they have been.");
		return;
	}
	for (guint i = 0; i < MIN(audit->black_holes->len, HOLES_NAMED); i++)
		explain_hole(doctor, audit,
			     &g_array_index(audit->black_holes, struct black_hole, i));
	if (!audit->credit_loop)
		return;
	finding = add_finding(doctor, "credit_loop", RANK_CREDIT_LOOP, "the tables");
	tell(finding->problem, "the master's routes can deadlock");
	tell(finding->evidence,
	     "Where adapters all send on one VL, as MPI and NCCL do by default, there is a %s.",
	     audit->credit_loop);
	tell_age(doctor, finding);
	tell(finding->remedy,
	     "Give the master a routing engine that is free of credit loops on one VL, or let ibsmd route: `ibsmctl audit` shows what that would change.");
}

static void check_masters(struct doctor *doctor)
{
	g_autoptr(GArray) infos = ha_managers(doctor->manager->ha);
	g_autoptr(GString) names = g_string_new(NULL);
	unsigned masters = 0;

	for_each_element (const struct manager_info, info, infos) {
		const struct port *port = fabric_port(doctor->sm->fabric, info->guid);

		if (port && info->state == SM_MASTER)
			tell(names, "%s%s", masters++ ? " and on " : "", port_label(port).text);
	}
	if (masters == 1)
		return;

	struct finding *finding =
		add_finding(doctor, masters ? "two_masters" : "no_master",
			    masters ? RANK_RIVAL_MANAGER : RANK_NO_MASTER, "the subnet");

	tell(finding->problem, "the subnet has %s", masters ? "several masters" : "no master");
	if (masters)
		tell(finding->evidence, "There is one on %s.", names->str);
	else
		tell(finding->evidence,
		     "No manager answers as master, and an observer never takes over.");
	tell(finding->remedy, masters ? "Give them the same SM_Key, or stop all but one." :
					"Start one; `ibsmctl sms` lists those that are running.");
}

void check_observed(struct doctor *doctor)
{
	check_masters(doctor);
	check_tables(doctor);
}
