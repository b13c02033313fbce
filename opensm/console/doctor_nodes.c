/* Findings about nodes that are left out, stuck or locked out. */
#include "console/doctor.h"
#include "monitor/monitor.h"

static void quote_event(const struct patient *patient, uint64_t number, GString *text)
{
	const struct past_event *event = history_at(patient->exam->manager->history, number);

	if (event)
		tell(text, "%sLogged %s ago: %s", text->len ? " " : "",
		     age_text(patient->exam, event->wall_ms).text, event->text);
}

static uint64_t weigh_duplicate(const struct patient *patient)
{
	return patient->port->node->present && patient->port->blocked == BLOCK_DUPLICATE_GUID;
}

static void explain_duplicate(const struct patient *patient, struct finding *finding)
{
	finding->rank = RANK_DUPLICATE_GUID;
	tell(finding->problem, "the node behind %s has a duplicate GUID",
	     port_label(patient->port).text);
	tell(finding->evidence,
	     "Another node has the same GUID, so this one is kept off the fabric.");
	quote_event(patient, patient->mentions->last_blocked, finding->evidence);
	tell(finding->remedy,
	     "Give it a GUID of its own: with the vendor's firmware tool (`mstflint`) or, for a virtual function, on its hypervisor. Cloned firmware images and virtual machines are the usual cause.");
}

static uint64_t weigh_blocked(const struct patient *patient)
{
	const struct port *port = patient->port;

	return port->node->present && port->blocked > BLOCK_DUPLICATE_GUID;
}

static void explain_blocked(const struct patient *patient, struct finding *finding)
{
	finding->rank = RANK_SILENT;
	tell(finding->problem, "the node behind %s cannot be used", port_label(patient->port).text);
	quote_event(patient, patient->mentions->last_blocked, finding->evidence);
	tell(finding->remedy, "It %s. Then `ibsmctl port reset %s` tries it again.",
	     block_reason(patient->port->blocked), port_in_command(patient, patient->port).text);
}

static uint64_t weigh_silent(const struct patient *patient)
{
	return patient->port->node->present && patient->port->blocked == BLOCK_SILENT;
}

static void explain_silent(const struct patient *patient, struct finding *finding)
{
	const struct port *far = far_end(patient);

	finding->rank = RANK_SILENT;
	tell(finding->problem, "the node behind %s does not answer",
	     port_label(patient->port).text);
	if (far)
		tell(finding->problem, "; it was %s", far->node->name);
	tell(finding->evidence,
	     "The link is up, but management packets get no reply, so the node is kept off the fabric.");
	tell(finding->remedy,
	     "Try `ibsmctl port reset %s`. If it stays silent, its firmware has hung (restart the node), its driver is not loaded, or it is locked with an M_Key that this manager does not have.",
	     port_in_command(patient, patient->port).text);
}

static uint64_t weigh_stuck(const struct patient *patient)
{
	return patient->exam->settled && patient->vitals.inactive &&
	       !patient->vitals.damped_for_ms && !patient->port->blocked &&
	       !patient->port->peer->blocked;
}

static void explain_stuck(const struct patient *patient, struct finding *finding)
{
	const struct port *port = patient->port, *peer = port->peer;
	const struct port *behind = port_state(peer) <= port_state(port) ? peer : port;

	finding->rank = RANK_STUCK;
	tell(finding->problem, "%s is stuck in %s", port_label(behind).text,
	     port_state(behind) == PORT_ARMED ? "Armed" : "Init");
	tell(finding->evidence,
	     "The link has trained, but carries no traffic: %s is %s and %s is %s.",
	     port_label(port).text, port_state_name(port), port_label(peer).text,
	     port_state_name(peer));
	tell(finding->remedy,
	     "`ibsmctl events %s` shows which setting it lost or refused. Try `ibsmctl port reset %s`; if it sticks again, check the node's M_Key and firmware.",
	     port_in_command(patient, behind).text, port_in_command(patient, port).text);
}

static uint64_t weigh_refusals(const struct patient *patient)
{
	return patient->mentions->refusals;
}

static void explain_refusals(const struct patient *patient, struct finding *finding)
{
	finding->rank = RANK_LOCKED_OUT;
	tell(finding->problem, "%s was refused a multicast join", port_label(patient->port).text);
	tell(finding->evidence, "Without its broadcast group, an IPoIB interface has no carrier.");
	quote_event(patient, patient->mentions->last_refusal, finding->evidence);
	tell(finding->remedy,
	     "Compare `ibsmctl ports %s` with `ibsmctl groups`. If the port is too slow for the group, mend its link or lower the partition's rate or mtu; if it is not in the partition, add it. Then `ibsmctl reload`.",
	     port_in_command(patient, patient->port).text);
}

static uint64_t weigh_left_out_keys(const struct patient *patient)
{
	const struct port *port = patient->port;

	return port->node->present && port->pkeys ? port->pkeys->left_out : 0;
}

static void explain_left_out_keys(const struct patient *patient, struct finding *finding)
{
	finding->rank = RANK_LOCKED_OUT;
	tell(finding->problem, "the P_Key table of %s is full", port_label(patient->port).text);
	tell(finding->evidence, "%u of its partitions did not fit.",
	     patient->port->pkeys->left_out);
	tell(finding->remedy, "Make it a member of fewer partitions, then `ibsmctl reload`.");
}

static uint64_t weigh_adaptive(const struct patient *patient)
{
	const struct node *node = patient->port->node;

	return node->present && node->sw && !patient->port->number &&
	       node->sw->adaptive == ADAPTIVE_STUCK;
}

static void explain_adaptive(const struct patient *patient, struct finding *finding)
{
	finding->rank = RANK_STUCK;
	tell(finding->problem, "the switch %s will not turn adaptive routing off",
	     patient->port->node->name);
	tell(finding->evidence,
	     "Another manager turned it on. The switch may forward by that manager's tables, which no repair reaches.");
	tell(finding->remedy, "Restart the switch.");
}

static uint64_t weigh_mute(const struct patient *patient)
{
	const struct port *port = patient->port;

	return port->end && port->end->own.in_service &&
	       monitor_is_unanswered(patient->exam->manager->monitor, port);
}

static void explain_mute(const struct patient *patient, struct finding *finding)
{
	finding->rank = RANK_MUTE;
	tell(finding->problem, "%s has stopped answering", port_label(patient->port).text);
	tell(finding->evidence,
	     "It used to answer queries for its counters, and left the latest unanswered.");
	tell(finding->remedy,
	     "`ibsmctl sweep %s` shows whether it answers at all. If it does, look for a lossy link on the way, with `ibsmctl links --problems`.",
	     port_in_command(patient, patient->port).text);
}

static uint64_t weigh_switch(const struct patient *patient, bool dropping)
{
	const struct node *node = patient->port->node;
	unsigned drops =
		patient->port->number ? 0 : switch_drops(patient->exam->manager, node).in_day;

	if (dropping)
		return drops >= FLAPPING_DROPS ? drops : 0;
	return drops && drops < FLAPPING_DROPS && !node->present;
}

static uint64_t weigh_dropping_switch(const struct patient *patient)
{
	return weigh_switch(patient, true);
}

static uint64_t weigh_lost_switch(const struct patient *patient)
{
	return weigh_switch(patient, false);
}

static unsigned hosts_cut_off(const struct patient *patient)
{
	unsigned count = 0;

	for_each_node (node, patient->exam->sm->fabric)
		for (unsigned i = 1; !node->sw && !node->present && i <= node->port_count; i++)
			count += node->ports[i].end &&
				 node->ports[i].end->last_switch_guid == patient->port->node->guid;
	return count;
}

static void explain_switch(const struct patient *patient, struct finding *finding)
{
	const struct node *node = patient->port->node;
	struct drops drops = switch_drops(patient->exam->manager, node);
	unsigned hosts = node->present ? 0 : hosts_cut_off(patient);

	if (drops.in_day >= FLAPPING_DROPS) {
		finding->rank = drops.in_hour >= FLAPPING_DROPS || hosts ? RANK_DROPPING :
									   RANK_DROPPED_EARLIER;
		tell(finding->problem, "the switch %s keeps dropping off the fabric", node->name);
		tell(finding->evidence, "It vanished %u times in the last 24 hours. ",
		     drops.in_day);
	} else {
		finding->rank = hosts ? RANK_SILENT : RANK_CABLING;
		tell(finding->problem, "the switch %s has left the fabric", node->name);
	}
	tell(finding->evidence, "All its links went down together %s ago%s.",
	     age_text(patient->exam, drops.last->wall_ms).text,
	     node->present ? "; it is back now" : "");
	if (hosts)
		tell(finding->evidence, " %u host%s cut off with it.", hosts,
		     hosts == 1 ? " is" : "s are");
	tell(finding->remedy,
	     "Look at the switch rather than its cables: its power supplies, fans and log.");
	advise_clearing(patient, finding->remedy);
}

const struct link_check node_checks[] = {
	{ "dropping_switch", true, weigh_dropping_switch, explain_switch },
	{ "lost_switch", true, weigh_lost_switch, explain_switch },
	{ "unanswered_poll", true, weigh_mute, explain_mute },
	{ "duplicate_guid", true, weigh_duplicate, explain_duplicate },
	{ "silent_node", true, weigh_silent, explain_silent },
	{ "unusable_node", true, weigh_blocked, explain_blocked },
	{ "stuck_port", false, weigh_stuck, explain_stuck },
	{ "refused_join", true, weigh_refusals, explain_refusals },
	{ "pkey_table_full", true, weigh_left_out_keys, explain_left_out_keys },
	{ "adaptive_routing_stuck", true, weigh_adaptive, explain_adaptive },
	{ NULL },
};
