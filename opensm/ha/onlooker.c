/*
 * An observer takes no part in the election. It only reads the SMInfo of the ports that are marked
 * as a manager's, as sminfo(8) does: with no key, and nothing of itself.
 */
#include "core/pass.h"
#include "ha/internal.h"

static const struct event_type master_event = { "master_seen", SEVERITY_INFO, RATE_LIMITED };
static const struct event_type no_master_event = { "master_lost", SEVERITY_WARNING };

static void answered(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	struct onlooker *onlooker = pass->arg;
	struct manager_info manager = { .guid = port->end->own.guid };

	if (reply->outcome == MAD_OK) {
		struct sm_info info = sm_info_read(reply->data, SM_INFO_REPLY);

		manager.answered = true;
		manager.state = info.state;
		manager.priority = info.priority;
		manager.activity = info.activity;
		manager.is_ibsmd = info.is_ibsmd;
	}
	g_array_append_val(onlooker->draft, manager);
}

static int by_guid(const void *a, const void *b)
{
	return guid_order(((const struct manager_info *)a)->guid,
			  ((const struct manager_info *)b)->guid);
}

static void all_answered(struct pass *pass)
{
	struct onlooker *onlooker = pass->arg;
	GArray *managers = onlooker->draft;
	uint64_t master = 0;

	onlooker->draft = onlooker->managers;
	onlooker->managers = managers;
	g_array_sort(managers, by_guid);
	for_each_element (const struct manager_info, manager, managers)
		if (manager->state == SM_MASTER && (!master || manager->guid == onlooker->master))
			master = manager->guid;

	const struct port *port = fabric_port(pass->sm->fabric, master ?: onlooker->master);

	if (port && master && master != onlooker->master)
		emit(pass->sm->events, &master_event, port, "observing: the master is on %s",
		     port_label(port).text);
	else if (port && !master)
		emit(pass->sm->events, &no_master_event, port,
		     "the master on %s is gone or does not answer, and an observer does not take over",
		     port_label(port).text);
	onlooker->master = master;
}

void onlooker_poll(struct ha *ha, bool even_if_early)
{
	struct onlooker *onlooker = &ha->onlooker;
	unsigned interval_ms = ha->sm->config->sweep_interval_ms;

	onlooker->due |= even_if_early ||
			 (interval_ms && ha_now_ms(ha) - onlooker->polled_ms >= interval_ms / 2);
	if (!onlooker->due || onlooker->pass)
		return;
	onlooker->due = false;
	onlooker->polled_ms = ha_now_ms(ha);
	g_array_set_size(onlooker->draft, 0);
	pass_keep(&onlooker->pass, pass_start(ha->sm, NULL, NULL, all_answered, onlooker))
		->patient = true;
	for_each_reachable_port (port, ha->sm->fabric)
		if (port->known && port_can(port, CAP_IS_SM))
			pass_get(onlooker->pass, port, ATTR_SM_INFO, 0, answered);
}
