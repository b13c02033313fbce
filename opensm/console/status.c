/* The `status` and `sms` commands: this manager at a glance, and all of them. */
#include <unistd.h>

#include "console/commands.h"
#include "console/common/adaptive.h"
#include "console/health.h"
#include "console/partitions.h"
#include "ha/ha.h"
#include "mcast/groups.h"
#include "monitor/monitor.h"
#include "sa/sa.h"
#include "store/store.h"
#include "sweep/sweeper.h"

struct fabric_counts {
	struct census census;
	struct absentees absentees;
	unsigned adaptive, declined; /* switches */
};

const char *sm_state_name(enum sm_state state)
{
	static const char *const names[] = { "inactive", "discovering", "standby", "master" };

	return state < G_N_ELEMENTS(names) ? names[state] : "unknown";
}

const char *own_state_name(const struct sm *sm)
{
	return sm->config->observe ? "observer" : sm_state_name(sm->state);
}

static json_t *describe_manager(const struct sm *sm, const struct manager_info *info)
{
	static const char *const trusts[] = { "trusted", "wrong-key", "not-allowed" };
	static const char *const replicas[] = { "none", "copying", "in-step" };
	const struct port *port = fabric_port(sm->fabric, info->guid);

	return json_pack("{ss so si ss si sb sb ss sb sI ss sI sI sb}", "node",
			 port ? port_label(port).text : "", "port_guid", json_guid(info->guid),
			 "lid", port ? port->end->own.lid : 0, "state",
			 info->is_self	? own_state_name(sm) :
			 info->answered ? sm_state_name(info->state) :
					  "silent",
			 "priority", info->priority, "self", info->is_self, "ibsmd", info->is_ibsmd,
			 "trust", trusts[info->trust], "unknown", info->unknown, "silent_ms",
			 (json_int_t)info->silent_ms, "replica", replicas[info->replica],
			 "lag_records", (json_int_t)info->lag_records, "lag_ms",
			 (json_int_t)info->lag_ms, "config_differs", info->config_differs);
}

static json_t *describe_managers(const struct manager *manager)
{
	g_autoptr(GArray) infos = ha_managers(manager->ha);
	json_t *managers = json_array();

	for_each_element (struct manager_info, info, infos)
		json_array_append_new(managers, describe_manager(&manager->sm, info));
	return managers;
}

void show_managers(struct call *call)
{
	json_t *managers = describe_managers(call->manager);

	for (size_t i = 0; i < json_array_size(managers); i++)
		call_row(call, json_incref(json_array_get(managers, i)));
	json_decref(managers);
}

static json_t *json_count(uint64_t count)
{
	return json_integer((json_int_t)count);
}

static json_t *describe_absentees(const struct absentees *absentees)
{
	json_t *first = json_array();

	for (size_t i = 0; i < MIN(absentees->count, G_N_ELEMENTS(absentees->first)); i++)
		json_array_append_new(
			first,
			json_pack("{so so}", "port_guid", json_guid(absentees->first[i].port_guid),
				  "partition", json_foreign_text(absentees->first[i].partition)));
	return json_pack("{si so}", "count", absentees->count, "first", first);
}

static json_t *describe_fabric(const struct census *census)
{
	json_t *problems = json_object();

	for (enum health health = 0; health_is_problem(health); health++)
		if (census->links[health])
			json_object_set_new(problems, health_name(health),
					    json_count(census->links[health]));
	return json_pack("{si si si si si si so}", "switches", census->switches, "hosts",
			 census->hosts, "routers", census->routers, "helpers", census->helpers,
			 "absent", census->absent, "links", census->cables, "problems", problems);
}

static json_t *describe_routing(const struct sm *sm, const struct fabric_counts *count)
{
	char **engines = sm->policy->routing.engines;
	g_autofree char *asked = engines ? g_strjoinv(",", engines) : g_strdup("auto");

	if (!sm->routes)
		return json_pack("{ss}", "asked", asked);

	json_t *adaptive = describe_adaptive(sm->routes);

	if (adaptive)
		json_object_update_new(adaptive, json_pack("{si si}", "switches", count->adaptive,
							   "declined", count->declined));
	return json_pack("{ss ss so so si so*}", "asked", asked, "engine", sm->routes->engine,
			 "reason", json_foreign_text(sm->routes->reason), "structure",
			 json_foreign_text(sm->routes->structure), "lanes", sm->routes->lanes,
			 "adaptive", adaptive);
}

static json_t *describe_sweeps(const struct sweeper_status *sweeper)
{
	return json_pack("{sb sb so so so so so so so}", "busy", sweeper->busy, "paused",
			 sweeper->paused, "rounds", json_count(sweeper->sweeps), "full",
			 json_count(sweeper->full_sweeps), "repairs", json_count(sweeper->repairs),
			 "traps", json_count(sweeper->traps), "routes_moved",
			 json_count(sweeper->routes_moved), "last_round_us",
			 json_count(sweeper->last_sweep_us), "last_routing_us",
			 json_count(sweeper->last_routing_us));
}

static json_t *describe_sa(const struct manager *manager)
{
	const struct sa_counters *sa = sa_counters(manager->sa);

	return json_pack("{sb so so so si si si si}", "serving", manager->sm.serving, "requests",
			 json_count(sa->requests), "refusals", json_count(sa->refusals),
			 "joins_refused", json_count(sa->joins_refused), "groups",
			 groups_count(manager->groups), "members",
			 groups_member_count(manager->groups), "services", sa->services,
			 "subscriptions", sa->subscriptions);
}

static json_t *describe_mads(const struct mad_counters *mads)
{
	return json_pack("{so so so so}", "smp_gets", json_count(mads->smp_gets), "smp_sets",
			 json_count(mads->smp_sets), "retries", json_count(mads->retries),
			 "timeouts", json_count(mads->timeouts));
}

static json_t *describe_polling(const struct monitor_status *poll)
{
	return json_pack("{sb si si so}", "polling", poll->polling, "interval_ms",
			 poll->interval_ms, "ports", poll->ports, "rounds",
			 json_count(poll->polls));
}

static void write_status(struct call *call)
{
	const struct fabric_counts *count = call->state;
	const struct manager *manager = call->manager;
	const struct sm *sm = call->sm;
	const struct sweeper_status *sweeper = sweeper_status(manager->sweeper);
	struct manager_info self = ha_self(manager->ha);
	bool up = sm->serving && sweeper->up;
	const struct {
		const char *key;
		json_t *value;
	} fields[] = {
		{ "version", json_string(IBSMD_VERSION) },
		{ "pid", json_integer(getpid()) },
		{ "uptime_ms", json_count(MAX(loop_wall_ms(sm->loop), manager->started_ms) -
					  manager->started_ms) },
		{ "state", json_string(own_state_name(sm)) },
		{ "observer", describe_observer(manager) },
		{ "up", json_boolean(up) },
		{ "missing", json_foreign_text(up ? NULL : sweeper->missing) },
		{ "port", json_foreign_text(call->scheduler->host.port_name) },
		{ "port_guid", json_guid(sm->transport->port_guid) },
		{ "lid", json_integer(sm->fabric->self ? sm->fabric->self->end->own.lid : 0) },
		{ "subnet_prefix", json_guid(sm->policy->subnet_prefix) },
		{ "priority", json_integer(self.priority) },
		{ "fabric", describe_fabric(&count->census) },
		{ "routing", describe_routing(sm, count) },
		{ "sweeps", describe_sweeps(sweeper) },
		{ "sa", describe_sa(manager) },
		{ "mads", describe_mads(mad_engine_counters(sm->mad)) },
		{ "counters", describe_polling(monitor_status(manager->monitor)) },
		{ "managers", describe_managers(manager) },
		{ "config_differs", json_boolean(self.config_differs) },
		{ "reload_error",
		  json_foreign_text(manager->reload_error ? manager->reload_error->message :
							    NULL) },
		{ "store_error",
		  json_foreign_text(manager->store ? store_trouble(manager->store) : NULL) },
		{ "absent_members", describe_absentees(&count->absentees) },
	};

	call->result = json_object();
	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		json_object_set_new(call->result, fields[i].key, fields[i].value);
}

static void count_node(struct call *call, struct node *node)
{
	struct fabric_counts *count = call->state;

	census_add(&count->census, call->manager, node);
	if (node->sw && node->present) {
		count->adaptive += node->sw->adaptive == ADAPTIVE_OURS;
		count->declined += node->sw->ar.declined != NULL;
	}
}

static void count_absentees(struct call *call)
{
	struct fabric_counts *count = call->state;

	call->step = absentees_count(&count->absentees, call->sm) ? count_absentees : write_status;
}

void show_status(struct call *call)
{
	call_keep(call, g_new0(struct fabric_counts, 1), g_free);
	call_visit(call, count_node, count_absentees);
}
