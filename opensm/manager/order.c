/*
 * Who is called when. Each function is one hook of core/sm.h or of the ledger, and calls the parts
 * in the order that they rely on. No part registers with another.
 */
#include "manager/order.h"

#include "apply/mft.h"
#include "core/host_cables.h"
#include "ha/ha.h"
#include "mcast/groups.h"
#include "monitor/lost_routes.h"
#include "monitor/monitor.h"
#include "monitor/replacements.h"
#include "monitor/shared_events.h"
#include "sa/sa.h"
#include "sweep/sweeper.h"
#include "tenants/tenants.h"

#define tell_observers(sm, news)                                                 \
	for (guint at = 0; at < (sm)->observers->len; at++) {                    \
		const struct sm_observer *to =                                   \
			&g_array_index((sm)->observers, struct sm_observer, at); \
		if (to->news)                                                    \
			to->news(to->arg);                                       \
	}

static struct manager *parts(struct sm *sm)
{
	return (struct manager *)((char *)sm - offsetof(struct manager, sm));
}

/* The trees note which cables moved before the election can end our service. */
static void discovered(struct sm *sm)
{
	mft_on_discovered(parts(sm)->mft);
	ha_on_discovered(parts(sm)->ha);
}

static void pkeys_known(struct sm *sm)
{
	ha_on_pkeys_known(parts(sm)->ha);
}

/* The trees forget their tables before groups change; the SA finds the groups loaded. */
static void serving_changed(struct sm *sm)
{
	mft_on_serving_changed(parts(sm)->mft);
	groups_on_serving_changed(parts(sm)->groups);
	tenants_on_serving_changed(parts(sm)->tenants);
	sa_on_serving_changed(parts(sm)->sa);
	monitor_on_serving_changed(parts(sm)->monitor);
}

/* New lanes may change the groups, which the trees are then planned for. */
static void published(struct sm *sm)
{
	if (sm->config->observe) { /* another manager's routes: nothing is planned on them */
		lost_routes_on_published(parts(sm)->lost_routes);
		tell_observers(sm, published);
		return;
	}
	groups_on_published(parts(sm)->groups);
	mft_on_published(parts(sm)->mft);
	ha_on_published(parts(sm)->ha);
	lost_routes_on_published(parts(sm)->lost_routes);
	tell_observers(sm, published);
}

/* Registrations of absent ports go before the ledger is declared complete. */
static void settled(struct sm *sm)
{
	replacements_on_settled(sm, parts(sm)->history);
	if (sm->config->observe) {
		monitor_on_settled(parts(sm)->monitor);
		tell_observers(sm, settled);
		return;
	}
	host_cables_record(sm);
	groups_on_settled(parts(sm)->groups);
	sa_on_settled(parts(sm)->sa);
	ha_on_settled(parts(sm)->ha);
	monitor_on_settled(parts(sm)->monitor);
	tell_observers(sm, settled);
}

static void port_arrived(struct sm *sm, struct port *port)
{
	sa_on_port_arrived(parts(sm)->sa, port_endpoint(port));
	ha_on_port_arrived(parts(sm)->ha, port);
}

static void vport_arrived(struct sm *sm, struct endpoint *endpoint)
{
	sa_on_port_arrived(parts(sm)->sa, endpoint);
}

/* Subscribers hear of the groups that a port took along before they hear of the port. */
static void endpoint_left(struct sm *sm, struct endpoint *base)
{
	groups_on_port_left(parts(sm)->groups, base);
	sa_on_port_left(parts(sm)->sa, base);
}

static void vport_suspected(struct sm *sm, struct port *port, unsigned index)
{
	sweeper_on_vport_suspected(parts(sm)->sweeper, port, index);
}

static void port_left(struct sm *sm, struct port *port)
{
	endpoint_left(sm, port_endpoint(port));
	ha_on_port_left(parts(sm)->ha, port);
}

static void trapped(struct sm *sm, struct port *issuer, const uint8_t *notice)
{
	sa_on_trapped(parts(sm)->sa, issuer, notice);
}

static void node_suspected(struct sm *sm, struct node *node)
{
	sweeper_on_node_suspected(parts(sm)->sweeper, node);
}

static void unknown_member(struct sm *sm, struct port *port)
{
	ha_on_unknown_member(parts(sm)->ha, port);
}

static void own_link_changed(struct sm *sm, bool up)
{
	sweeper_on_own_link_changed(parts(sm)->sweeper, up);
	ha_on_own_link_changed(parts(sm)->ha, up);
}

static void reconfigured(struct sm *sm)
{
	groups_on_reconfigured(parts(sm)->groups);
	sweeper_on_reconfigured(parts(sm)->sweeper);
	ha_on_reconfigured(parts(sm)->ha);
	monitor_on_reconfigured(parts(sm)->monitor);
	tell_observers(sm, reconfigured);
}

static void group_changed(struct sm *sm, const struct group *group, bool created)
{
	sa_on_group_changed(parts(sm)->sa, group, created);
}

static void mlid_changed(struct sm *sm, uint16_t mlid, uint64_t port_guid, bool receives)
{
	mft_on_mlid_changed(parts(sm)->mft, mlid, port_guid, receives);
}

static void list_managers(struct sm *sm, GArray *records)
{
	g_autoptr(GArray) managers = ha_managers(parts(sm)->ha);

	for (guint i = 0; i < managers->len; i++) {
		const struct manager_info *info = &g_array_index(managers, struct manager_info, i);
		struct sa_manager record = { info->guid, info->activity, info->priority,
					     info->state };

		if (info->answered && !info->silent_ms)
			g_array_append_val(records, record);
	}
}

static void count_lagging_standbys(struct sm *sm, unsigned *count)
{
	g_autoptr(GArray) managers = ha_managers(parts(sm)->ha);

	for_each_element (const struct manager_info, manager, managers)
		*count += !manager->is_self && manager->is_ibsmd && !manager->silent_ms &&
			  manager->trust == MANAGER_TRUSTED && manager->state != SM_NOT_ACTIVE &&
			  manager->replica != REPLICA_IN_STEP;
}

static const struct sm_hooks hooks = {
	.discovered = discovered,
	.pkeys_known = pkeys_known,
	.serving_changed = serving_changed,
	.published = published,
	.settled = settled,
	.port_arrived = port_arrived,
	.port_left = port_left,
	.vport_arrived = vport_arrived,
	.vport_left = endpoint_left,
	.vport_suspected = vport_suspected,
	.trapped = trapped,
	.node_suspected = node_suspected,
	.unknown_member = unknown_member,
	.own_link_changed = own_link_changed,
	.reconfigured = reconfigured,
	.group_changed = group_changed,
	.mlid_changed = mlid_changed,
	.list_managers = list_managers,
	.count_lagging_standbys = count_lagging_standbys,
};

static void record_changed(void *sm, const struct ledger_record *record)
{
	tenants_on_record_changed(parts(sm)->tenants, record);
	sweeper_on_record_changed(parts(sm)->sweeper, record);
	ha_on_record_changed(parts(sm)->ha, record);
	shared_events_on_record_changed(parts(sm)->shared_events, record);
}

static enum ledger_standing standing(void *sm)
{
	return ha_standing(parts(sm)->ha);
}

void manager_connect(struct manager *manager)
{
	manager->sm.hooks = &hooks;
	ledger_watch(manager->sm.ledger, record_changed, &manager->sm);
	ledger_ask_standing(manager->sm.ledger, standing, &manager->sm);
}

void manager_disconnect(struct manager *manager)
{
	manager->sm.hooks = NULL;
	ledger_watch(manager->sm.ledger, NULL, NULL);
}
