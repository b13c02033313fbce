/* Findings about nodes that are left out, stuck or locked out. */
#include "console/doctor.h"
#include "console/lookup.h"
#include "monitor/monitor.h"
#include "plan/exclusion.h"

static void quote_event(const struct port_facts *facts, const struct past_event *event,
			GString *text)
{
	if (event)
		tell(text, "%sLogged %s ago: %s", text->len ? " " : "",
		     age_text(facts->doctor, event->wall_ms).text, event->text);
}

static uint64_t score_duplicate(const struct port_facts *facts)
{
	return facts->port->node->present && block_of(facts->port) == BLOCK_DUPLICATE_GUID;
}

static void quote_blocking(const struct port_facts *facts, struct finding *finding)
{
	quote_event(facts, facts->events->last_blocked, finding->evidence);
}

static uint64_t score_blocked(const struct port_facts *facts)
{
	const struct port *port = facts->port;

	return port->node->present && block_of(port) > BLOCK_DUPLICATE_GUID;
}

static void explain_blocked(const struct port_facts *facts, struct finding *finding)
{
	quote_blocking(facts, finding);
	tell(finding->remedy, "It %s. ", block_reason(block_of(facts->port)));
	if (block_of(facts->port) != BLOCK_WAS_HOST)
		tell_of(facts, finding->remedy,
			"Then `ibsmctl port reset {target}` tries it again.");
}

static uint64_t score_silent(const struct port_facts *facts)
{
	return facts->port->node->present && block_of(facts->port) == BLOCK_SILENT;
}

static void name_last_node(const struct port_facts *facts, struct finding *finding)
{
	if (far_end(facts))
		tell(finding->problem, "; it was %s", far_end(facts)->node->name);
}

static uint64_t score_stuck(const struct port_facts *facts)
{
	return facts->doctor->settled && facts->link.inactive && !facts->link.damped_for_ms &&
	       !block_of(facts->port) && !block_of(facts->port->peer);
}

static void explain_stuck(const struct port_facts *facts, struct finding *finding)
{
	const struct port *port = facts->port, *peer = port->peer;
	const struct port *behind = port_state(peer) <= port_state(port) ? peer : port;

	tell(finding->problem, "%s is stuck in %s", port_label(behind).text,
	     port_state(behind) == PORT_ARMED ? "Armed" : "Init");
	tell(finding->evidence,
	     "The link has trained, but carries no traffic: %s is %s and %s is %s.",
	     port_label(port).text, port_state_name(port), port_label(peer).text,
	     port_state_name(peer));
	tell(finding->remedy, "`ibsmctl events %s` shows which setting it lost or refused. ",
	     port_argument(facts->doctor->sm->fabric, behind).text);
	tell_of(facts, finding->remedy,
		"Try `ibsmctl port reset {target}`; if it sticks again, check the node's M_Key and firmware.");
}

static uint64_t score_refusals(const struct port_facts *facts)
{
	return facts->events->refusals;
}

static void quote_refusal(const struct port_facts *facts, struct finding *finding)
{
	quote_event(facts, facts->events->last_refusal, finding->evidence);
}

static uint64_t score_left_out_keys(const struct port_facts *facts)
{
	const struct port *port = facts->port;

	return port->node->present && port->pkeys ? port->pkeys->left_out : 0;
}

static uint64_t score_adaptive(const struct port_facts *facts)
{
	const struct node *node = facts->port->node;

	return node->present && node->sw && !facts->port->number &&
	       node->sw->adaptive == ADAPTIVE_STUCK;
}

static uint64_t score_declined(const struct port_facts *facts)
{
	const struct node *node = facts->port->node;

	return node->present && node->sw && !facts->port->number && node->sw->ar.declined;
}

static uint64_t score_unanswered(const struct port_facts *facts)
{
	const struct port *port = facts->port;

	return port->end && port->end->own.in_service &&
	       monitor_is_unanswered(facts->doctor->manager->monitor, port);
}

static unsigned drops_of_switch(const struct port_facts *facts)
{
	const struct port *port = facts->port;

	return port->number ? 0 : switch_drops(facts->doctor->manager, port->node).in_day;
}

static uint64_t score_dropping_switch(const struct port_facts *facts)
{
	unsigned drops = drops_of_switch(facts);

	return drops >= FLAPPING_DROPS ? drops : 0;
}

static uint64_t score_lost_switch(const struct port_facts *facts)
{
	const struct port *port = facts->port;

	return !port->number && switch_is_lost(facts->doctor->manager, port->node) &&
	       !drain_is_set(facts->doctor->sm, port) && !score_dropping_switch(facts);
}

/*
 * A host that is gone, though no lost cable tells of it: it did not come back with its switch, or
 * another host was moved to its port.
 */
static uint64_t score_lost_host(const struct port_facts *facts)
{
	const struct port *port = facts->port;

	if (port->node->sw || port->node->present || port->node->forgotten || !port->end)
		return 0;

	const struct port *last = fabric_last_place(facts->doctor->sm->fabric, port);

	if (last &&
	    (!last->node->present || block_of(last) || disable_is_set(facts->doctor->sm, last)))
		return 0;
	return port->end->cut_off || (facts->link.drops.recent && last && last->peer);
}

static void explain_lost_host(const struct port_facts *facts, struct finding *finding)
{
	const struct port *last = fabric_last_place(facts->doctor->sm->fabric, facts->port);

	if (last)
		finding->places[1] = (struct event_place){ last->node->guid, last->number };
	if (last && last->peer)
		tell(finding->evidence, "%s is now on its port, %s.", port_label(last->peer).text,
		     port_label(last).text);
	else
		tell(finding->evidence, "It was cut off with %s, and has not come back.",
		     last ? last->node->name : "its switch");
}

static unsigned hosts_cut_off(const struct port_facts *facts)
{
	unsigned count = 0;

	for_each_node (node, facts->doctor->sm->fabric)
		for (unsigned i = 1; !node->sw && !node->present && i <= node->port_count; i++)
			count += node->ports[i].end &&
				 node->ports[i].end->last_switch_guid == facts->port->node->guid;
	return count;
}

static void explain_switch(const struct port_facts *facts, struct finding *finding)
{
	const struct node *node = facts->port->node;
	struct drops drops = history_drops(facts->doctor->manager->history, facts->port);
	unsigned hosts = node->present ? 0 : hosts_cut_off(facts);

	if (hosts || drops.in_hour >= FLAPPING_DROPS)
		finding->rank = drops.in_day >= FLAPPING_DROPS ? RANK_DROPPING : RANK_SILENT;
	tell(finding->evidence, "All its links went down together %s ago%s.",
	     age_text(facts->doctor, drops.last->wall_ms).text,
	     node->present ? "; it is back now" : "");
	if (hosts)
		tell(finding->evidence, " %u host%s cut off with it.", hosts,
		     hosts == 1 ? " is" : "s are");
	tell(finding->remedy,
	     "Look at the switch rather than its cables: its power supplies, fans and log. ");
	tell_of(facts, finding->remedy, node->present ? "{clear}" : FORGET);
}

const struct link_check node_checks[] = {
	{ "dropping_switch", score_dropping_switch, RANK_DROPPED_EARLIER,
	  "the switch {node} keeps dropping off the fabric",
	  "It vanished {score} times in the last 24 hours. ", NULL, explain_switch,
	  .each_end = true },
	{ "lost_switch", score_lost_switch, RANK_CABLING, "the switch {node} has left the fabric",
	  .explain = explain_switch, .each_end = true },
	{ "lost_host", score_lost_host, RANK_ABSENT_NODE, "{node} has left the fabric", NULL,
	  "Check its power, then its cable. " FORGET, explain_lost_host, .each_end = true },
	{ "unanswered_poll", score_unanswered, RANK_MUTE, "{port} has stopped answering",
	  "It used to answer queries for its counters, and left the latest unanswered.",
	  "`ibsmctl sweep {target}` shows whether it answers at all. If it does, look for a lossy link on the way, with `ibsmctl links --problems`.",
	  .each_end = true },
	{ "duplicate_guid", score_duplicate, RANK_DUPLICATE_GUID,
	  "the node behind {port} has a duplicate GUID",
	  "Another node has the same GUID, so this one is kept off the fabric.",
	  "Give it a GUID of its own: with the vendor's firmware tool (`mstflint`) or, for a virtual function, on its hypervisor. Cloned firmware images and virtual machines are the usual cause.",
	  quote_blocking, .each_end = true },
	{ "silent_node", score_silent, RANK_SILENT, "the node behind {port} does not answer",
	  "The link is up, but management packets get no reply, so the node is kept off the fabric.",
	  "Try `ibsmctl port reset {target}`. If it stays silent, its firmware has hung (restart the node), its driver is not loaded, or it is locked with an M_Key that this manager does not have.",
	  name_last_node, .each_end = true },
	{ "unusable_node", score_blocked, RANK_SILENT, "the node behind {port} cannot be used",
	  .explain = explain_blocked, .each_end = true },
	{ "stuck_port", score_stuck, RANK_STUCK, .explain = explain_stuck },
	{ "refused_join", score_refusals, RANK_LOCKED_OUT, "{port} was refused a multicast join",
	  "Without its broadcast group, an IPoIB interface has no carrier.",
	  "Compare `ibsmctl ports {target}` with `ibsmctl groups`. If the port is too slow for the group, repair its link or lower the partition's rate or mtu; if it is not in the partition, add it. Then `ibsmctl reload`.",
	  quote_refusal, .each_end = true },
	{ "pkey_table_full", score_left_out_keys, RANK_LOCKED_OUT,
	  "the P_Key table of {port} is full", "{score} of its partitions did not fit.",
	  "Make it a member of fewer partitions, then `ibsmctl reload`.", .each_end = true },
	{ "virtual_ports_kept_out", score_vports, RANK_LOCKED_OUT,
	  "virtual ports of {port} are kept out of the subnet", .explain = explain_vports,
	  .each_end = true },
	{ "adaptive_routing_stuck", score_adaptive, RANK_STUCK,
	  "the switch {node} will not turn adaptive routing off",
	  "The switch may forward by old adaptive tables, which no repair reaches.",
	  "Restart the switch.", .each_end = true },
	{ "adaptive_routing_declined", score_declined, RANK_DEGRADED,
	  "the switch {node} keeps to static routes",
	  "It claims adaptive routing, but does not behave as ibsmd expects. Its event says how.",
	  "Send the file from `ibsmctl survey` with a bug report. `ibsmctl reload` tries again.",
	  .each_end = true },
	{ NULL },
};
