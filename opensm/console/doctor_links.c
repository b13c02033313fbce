/* Findings about cables that drop, are down, are slow, or have been set aside. */
#include "console/doctor.h"
#include "sweep/sweeper.h"

/* With so many other cables that keep dropping, the switch is the likelier cause. */
enum { SWITCH_AT_FAULT = 3 };

const struct port *far_end(const struct port_facts *facts)
{
	struct event_place last = facts->link.drops.peer;

	return facts->port->peer ?:
				   fabric_place(facts->doctor->sm->fabric, last.node_guid, last.port);
}

static bool keeps_dropping(const struct port_facts *facts)
{
	const struct drops *drops = &facts->link.drops;
	bool twice_lately = facts->port->peer && drops->in_hour > 1;

	return (drops->in_day >= FLAPPING_DROPS || twice_lately) && !facts->link.disabled &&
	       reports_cable(facts->port, far_end(facts));
}

static uint64_t score_drops(const struct port_facts *facts, bool of_hosts)
{
	if (!keeps_dropping(facts))
		return 0;

	const struct port *far = far_end(facts);

	return (far && !far->node->sw) == of_hosts ? facts->link.drops.in_day + 1 : 0;
}

static uint64_t score_dropping_host(const struct port_facts *facts)
{
	return score_drops(facts, true);
}

static uint64_t score_flapping_link(const struct port_facts *facts)
{
	return score_drops(facts, false);
}

static unsigned dropping_neighbours(const struct port_facts *facts)
{
	unsigned count = 0;

	for_each_port (port, facts->port->node)
		count += port != facts->port && port->number &&
			 link_status(facts->doctor->manager, port).drops.in_day >= FLAPPING_DROPS;
	return count;
}

/* Returns whether the cable shows a bad signal too. */
static bool describe_drops(const struct port_facts *facts, struct finding *finding)
{
	const struct drops *drops = &facts->link.drops;
	const struct port *far = far_end(facts);
	bool lately = drops->in_hour >= FLAPPING_DROPS || facts->link.damped_for_ms;
	unsigned neighbours = dropping_neighbours(facts);

	finding->rank = lately			       ? RANK_DROPPING :
			drops->in_day < FLAPPING_DROPS ? RANK_DROPPED_TWICE :
							 RANK_DROPPED_EARLIER;
	if (finding->rank == RANK_DROPPED_TWICE)
		tell(finding->remedy, "A restart of the node can cause this. If there was none: ");
	if (far && !facts->port->peer) {
		tell(finding->place, " <-> %s", port_label(far).text);
		finding->places[1] = drops->peer;
	}
	tell(finding->evidence, "The link went down %s in the last %s",
	     count_text(drops->in_day, "time", "s").text,
	     drops->in_day == drops->in_hour ? "hour" : "24 hours");
	if (drops->last)
		tell(finding->evidence, ", most recently %s ago",
		     age_text(facts->doctor, drops->last->wall_ms).text);
	tell(finding->evidence, ". It is %s now.", facts->port->peer ? "up" : "down");
	if (facts->link.damped_for_ms)
		tell(finding->evidence, " Routes avoid it for another %s.",
		     span_text(facts->link.damped_for_ms).text);
	if (neighbours >= SWITCH_AT_FAULT) {
		tell(finding->evidence, " %u other links of %s keep dropping too.", neighbours,
		     facts->port->node->name);
		tell(finding->remedy,
		     "Unless those nodes were being restarted, suspect the switch itself first: its power, temperature and firmware. ");
	}

	bool noisy = describe_signal(facts, finding->evidence) >= NOTABLE_ERRORS;

	if (!far && drops->last)
		tell(finding->evidence, " Last logged: %s", drops->last->text);
	return noisy;
}

static const char *dropping(const struct finding *finding)
{
	return finding->rank == RANK_DROPPED_TWICE ? "twice dropped" : "keeps dropping";
}

static unsigned spare_port(const struct port_facts *facts)
{
	for_each_port (port, facts->port->node)
		if (port->number && port != facts->port && port_state(port) == PORT_DOWN &&
		    wire_get(port->info, PI_PHYS_STATE) != PHYS_DISABLED &&
		    !history_drops(facts->doctor->manager->history, port).in_day)
			return port->number;
	return 0;
}

static void explain_dropping_host(const struct port_facts *facts, struct finding *finding)
{
	const struct port *host = far_end(facts);
	bool noisy = describe_drops(facts, finding);
	unsigned spare = spare_port(facts);

	tell(finding->problem, "%s %s off %s", port_label(host).text, dropping(finding),
	     port_label(facts->port).text);
	if (noisy)
		tell(finding->remedy, "The errors point at the cable. ");
	tell_of(facts, finding->remedy, "{cable}");
	if (spare)
		tell(finding->remedy,
		     " If it still drops, move it to port %u, which is free: if the drops follow,",
		     spare);
	else
		tell(finding->remedy,
		     " If it still drops, swap ports with a healthy host: if the drops follow,");
	tell_of(facts, finding->remedy,
		" look at the host (restarts, `dmesg`, the adapter's slot, cooling and firmware); if they stop, the switch port is bad. {clear}");
}

static void explain_flapping_link(const struct port_facts *facts, struct finding *finding)
{
	describe_drops(facts, finding);
	tell(finding->problem, "the link at %s %s", port_label(facts->port).text,
	     dropping(finding));
	tell_of(facts, finding->remedy,
		"{cable} Until then, `ibsmctl port disable {target}` keeps it down. {clear}");
}

static uint64_t score_degraded(const struct port_facts *facts)
{
	if (!facts->link.degraded)
		return 0;
	return 100ULL * link_nominal_mbps(link_best_mode(facts->port)) /
		       link_nominal_mbps(port_mode(facts->port)) +
	       1;
}

static void explain_degraded(const struct port_facts *facts, struct finding *finding)
{
	struct link_mode mode = port_mode(facts->port), best = link_best_mode(facts->port);

	tell(finding->problem, "%s instead of %s", mode_label(mode).text, mode_label(best).text);
	tell(finding->evidence, "It carries %g Gb/s, where both ends can do %g.",
	     link_nominal_mbps(mode) / 1000.0, link_nominal_mbps(best) / 1000.0);
	tell(finding->remedy,
	     mode.width < best.width ?
		     "some of its lanes are dead: reseat the cable, then replace it." :
		     "check that the cable is rated for the higher speed and that both ends have it enabled (`ibportstate`).");
}

/* A cable that dropped and has not come back. The latest scores highest. */
static uint64_t score_lost_link(const struct port_facts *facts)
{
	const struct drops *drops = &facts->link.drops;

	return drops->in_day < FLAPPING_DROPS && cable_is_lost(facts->doctor->manager, facts->port,
							       &facts->link, far_end(facts)) ?
		       drops->last->wall_ms :
		       0;
}

static void explain_lost_link(const struct port_facts *facts, struct finding *finding)
{
	const struct port *far = far_end(facts);
	const struct past_event *last = facts->link.drops.last;

	if (far && !far->node->sw)
		finding->rank = RANK_ABSENT_NODE;
	finding->places[1] = facts->link.drops.peer;
	if (far)
		tell(finding->place, " <-> %s", port_label(far).text);
	if (far && !far->node->present)
		tell(finding->problem, "%s has left the fabric", far->node->name);
	else
		tell(finding->problem, "the link at %s is down", port_label(facts->port).text);
	tell(finding->evidence, "Logged %s ago: %s", age_text(facts->doctor, last->wall_ms).text,
	     last->text);
}

static uint64_t score_disabled(const struct port_facts *facts)
{
	return facts->link.disabled && facts->port->node->sw;
}

/* A drained switch is one finding, not one for each of its cables. */
static uint64_t score_drained(const struct port_facts *facts)
{
	const struct sm *sm = facts->doctor->sm;
	const struct port *port = facts->port;

	if (!port->number)
		return drain_is_set(sm, port);
	return facts->link.drained && starts_cable(port) && !drain_is_set(sm, port_owner(port)) &&
	       !(port_is_trunk(port) && drain_is_set(sm, port_owner(port->peer)));
}

static void explain_drained(const struct port_facts *facts, struct finding *finding)
{
	const struct port *port = facts->port;

	if (port->number ? !port->peer : !port->node->present)
		tell(finding->evidence, " It is down now.");
}

static uint64_t score_odd_cable(const struct port_facts *facts)
{
	const struct routes *routes = facts->doctor->sm->routes;
	const struct port *port = facts->port;

	if (!routes || !port_is_trunk(port))
		return 0;

	int32_t sw = graph_find_switch(routes->graph, port->node->guid);

	return sw != GRAPH_NONE && port->number <= routes->graph->switches[sw].port_count &&
	       graph_port(routes->graph, sw, port->number)->flags & LINK_ODD;
}

static void explain_odd_cable(const struct port_facts *facts, struct finding *finding)
{
	tell(finding->problem, "the cable from %s to %s does not fit the tree",
	     port_label(facts->port).text, port_label(facts->port->peer).text);
}

const struct link_check cable_checks[] = {
	{ "dropping_host", score_dropping_host, .explain = explain_dropping_host },
	{ "flapping_link", score_flapping_link, .explain = explain_flapping_link },
	{ "degraded_link", score_degraded, RANK_DEGRADED, "the link at {port} runs at ", NULL,
	  "`ibsmctl port reset {target}` trains it again. If it comes back the same, ",
	  explain_degraded },
	{ "lost_link", score_lost_link, RANK_CABLING, NULL, NULL,
	  "Check the power at the far end, then the cable. " FORGET, explain_lost_link },
	{ "odd_cable", score_odd_cable, RANK_CABLING, NULL,
	  "It stays on a level, skips one, or leads into another pod. No route uses it, because it would draw far more traffic than it can carry.",
	  "Check both ends against the cabling plan, and move or pull it.", explain_odd_cable },
	{ "disabled_port", score_disabled, RANK_SET_ASIDE, "{port} is disabled",
	  "No link can come up on it.",
	  "When it is wanted again: `ibsmctl port enable {target}`." },
	{ "drained", score_drained, RANK_SET_ASIDE, "{port} is drained",
	  "Routes avoid it, so the other cables carry more.",
	  "When the work is done: `ibsmctl undrain {target}`.", explain_drained, .each_end = true },
	{ NULL },
};
