#include "manager/manager.h"

#include "apply/mft.h"
#include "core/pass.h"
#include "core/policy_record.h"
#include "ha/ha.h"
#include "manager/order.h"
#include "mcast/groups.h"
#include "monitor/history.h"
#include "monitor/lost_routes.h"
#include "monitor/monitor.h"
#include "monitor/shared_events.h"
#include "sa/sa.h"
#include "store/store.h"
#include "survey/survey.h"
#include "sweep/sweeper.h"
#include "tenants/tenants.h"

static const struct event_type warning_event = { "config_warning", SEVERITY_WARNING };
static const struct event_type reloaded_event = { "reloaded", SEVERITY_INFO };
static const struct event_type refused_event = { "reload_refused", SEVERITY_ERROR };

static void tell_warnings(struct sm *sm)
{
	for (guint i = 0; i < sm->config->warnings->len; i++)
		emit(sm->events, &warning_event, NULL, "%s",
		     (char *)sm->config->warnings->pdata[i]);
}

/*
 * A start must not open up a fabric that our last run had partitioned. If no file states any, we
 * cannot tell a host that lost one from a standby that never had one; both keep that policy.
 */
static bool follow_last_run(struct sm *sm, GError **error)
{
	const struct policy *last = sm_recorded_policy(sm);

	if (!last)
		return true;

	bool may = config_may_replace(sm->config, last, error);

	if (may && !config_states_partitions(sm->config) && policy_isolates(last)) {
		emit(sm->events, &warning_event, NULL,
		     "no file states any partitions, so the partitions, QoS and routing of the last run stay in force; to change them, state the partitions and reload");
		sm_set_policy(sm, last);
	}
	policy_unref(last);
	return may;
}

/* Refusing to start would leave the subnet without a manager. */
static void protect_tenants(struct sm *sm)
{
	g_autoptr(GError) conflict = NULL;

	if (tenants_allow_policy(sm->tenant_table, sm->policy, &conflict))
		return;

	const struct policy *last = sm_recorded_policy(sm);

	emit(sm->events, &refused_event, NULL,
	     "%s; until then, the partitions, QoS and routing of the last run stay in force",
	     conflict->message);
	if (last)
		sm_set_policy(sm, last);
	policy_unref(last);
}

static void open_core(struct manager *manager, const struct config *config)
{
	struct sm *sm = &manager->sm;

	sm->config = config_ref(config);
	sm->policy = policy_ref(config->policy);
	sm->observers = g_array_new(false, false, sizeof(struct sm_observer));
	sm->m_keys = g_array_new(false, false, sizeof(uint64_t));
	sm->m_key_secrets = g_ptr_array_new_with_free_func(g_free);
	sm->fabric = fabric_new();
	sm->ledger = ledger_new();
	sm->mad = mad_engine_new(sm->loop, sm->transport, &config->mad);
	manager->history = history_open(sm);
	if (config->observe) /* and what a manager has stored here is left as it is */
		mad_engine_observe(sm->mad, config->observe_rate);
	else if (config->state_dir)
		manager->store = store_open(sm->loop, sm->events, sm->ledger, config->state_dir,
					    config->runtime_dir, sm->transport->port_guid);
}

static void close_core(struct manager *manager)
{
	struct sm *sm = &manager->sm;

	g_clear_pointer(&manager->store, store_close);
	history_close(manager->history);
	mad_engine_free(sm->mad);
	ledger_free(sm->ledger);
	fabric_free(sm->fabric);
	g_clear_pointer(&sm->routes, routes_unref);
	g_array_unref(sm->m_keys);
	g_ptr_array_unref(sm->m_key_secrets);
	g_array_unref(sm->observers);
	g_free(sm->refusal);
	policy_unref(sm->policy);
	config_unref(sm->config);
	g_clear_error(&manager->reload_error);
	g_free(manager);
}

struct manager *manager_new(struct loop *loop, struct transport *transport, struct events *events,
			    const struct config *config, GError **error)
{
	struct manager *manager = g_new0(struct manager, 1);
	struct sm *sm = &manager->sm;

	sm->loop = loop;
	sm->transport = transport;
	sm->events = events;
	manager->started_ms = loop_wall_ms(loop);
	open_core(manager, config);
	if (!follow_last_run(sm, error)) {
		close_core(manager);
		return NULL;
	}
	tell_warnings(sm);
	manager->groups = groups_new(sm);
	manager->mft = mft_new(sm, manager->groups);
	manager->tenants = tenants_new(sm, manager->groups);
	protect_tenants(sm);
	manager->sweeper = sweeper_new(sm, manager->mft, manager->tenants);
	manager->sa = sa_new(sm, manager->groups);
	manager->ha = ha_new(sm, manager->sweeper, manager->store);
	manager->monitor = monitor_new(sm, manager->sweeper);
	manager->shared_events = shared_events_new(sm, manager->history);
	manager->lost_routes = lost_routes_new(sm);
	manager->survey = survey_new(sm);
	manager_connect(manager);
	return manager;
}

const struct config *manager_read_config(struct manager *manager, GError **error)
{
	const struct config *config = config_reload(manager->sm.config, error);

	if (config && !(config_may_replace(config, manager->sm.policy, error) &&
			tenants_allow_policy(manager->sm.tenant_table, config->policy, error)))
		g_clear_pointer(&config, config_unref);
	return config;
}

void manager_reconfigure(struct manager *manager, const struct config *config, const char *who)
{
	struct sm *sm = &manager->sm;
	const struct config *old = sm->config;

	sm->config = config_ref(config);
	g_clear_error(&manager->reload_error);
	tell_warnings(sm);
	mad_engine_set_limits(sm->mad, &config->mad);
	tenants_note_reload(manager->tenants, config->policy, who);
	if (config->observe)
		mad_engine_observe(sm->mad, config->observe_rate);
	sm_set_policy(sm, config->policy);
	config_unref(old);
}

bool manager_reload(struct manager *manager, const char *who, GError **error)
{
	g_clear_error(&manager->reload_error);

	const struct config *config = manager_read_config(manager, &manager->reload_error);

	if (!config) {
		emit(manager->sm.events, &refused_event, NULL,
		     "%s; the running configuration is unchanged", manager->reload_error->message);
		g_propagate_error(error, g_error_copy(manager->reload_error));
		return false;
	}
	manager_reconfigure(manager, config, who);
	config_unref(config);
	emit(manager->sm.events, &reloaded_event, NULL, "configuration reloaded");
	return true;
}

void manager_stop(struct manager *manager, loop_fn *stopped, void *arg)
{
	ha_stop(manager->ha, stopped, arg);
}

void manager_free(struct manager *manager)
{
	manager_disconnect(manager);
	sweeper_halt(manager->sweeper);
	mad_engine_lease(manager->sm.mad, 0);
	shared_events_free(manager->shared_events);
	monitor_free(manager->monitor);
	ha_free(manager->ha);
	loop_drain(manager->sm.loop);
	lost_routes_free(manager->lost_routes);
	sa_free(manager->sa);
	sweeper_free(manager->sweeper);
	tenants_free(manager->tenants);
	mft_free(manager->mft);
	groups_free(manager->groups);
	survey_free(manager->survey);
	passes_abandon(&manager->sm);
	close_core(manager);
}
