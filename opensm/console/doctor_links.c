/* Findings about cables that drop, are down, are slow, or have been set aside. */
#include "console/doctor.h"
#include "console/lookup.h"
#include "sweep/sweeper.h"

/* With so many other cables that keep dropping, the switch is the likelier cause. */
enum { SWITCH_AT_FAULT = 3 };

struct label port_in_command(const struct patient *patient, const struct port *port)
{
	return port_argument(patient->exam->sm->fabric, port);
}

void advise_new_cable(const struct patient *patient, GString *remedy)
{
	struct label port = port_in_command(patient, patient->port);

	if (port_is_trunk(patient->port) && !patient->vitals.drained)
		tell(remedy, "Move the traffic off it with `ibsmctl drain %s`. ", port.text);
	tell(remedy,
	     "Reseat the cable at both ends, clean it if it is optical, and replace it if that does not help.");
}

void advise_clearing(const struct patient *patient, GString *remedy)
{
	tell(remedy, " Afterwards, `ibsmctl counters clear %s` starts the count afresh.",
	     port_in_command(patient, patient->port).text);
}

const struct port *far_end(const struct patient *patient)
{
	struct event_place last = patient->vitals.drops.peer;

	return patient->port->peer ?:
		       fabric_place(patient->exam->sm->fabric, last.node_guid, last.port);
}

/* A cable that is down has two loose ends, and is told from one: a switch's, and the lower GUID. */
static bool speaks_for_cable(const struct patient *patient)
{
	const struct port *port = patient->port, *far = far_end(patient);

	if (port->peer || !far || !far->node->present || far->peer)
		return true;
	return port->node->sw && (!far->node->sw || port->node->guid <= far->node->guid);
}

static bool keeps_dropping(const struct patient *patient)
{
	const struct drops *drops = &patient->vitals.drops;
	bool twice_lately = patient->port->peer && drops->in_hour > 1;

	return (drops->in_day >= FLAPPING_DROPS || twice_lately) && !patient->vitals.disabled &&
	       speaks_for_cable(patient);
}

static uint64_t weigh_drops(const struct patient *patient, bool of_hosts)
{
	if (!keeps_dropping(patient))
		return 0;

	const struct port *far = far_end(patient);

	return (far && !far->node->sw) == of_hosts ? patient->vitals.drops.in_day + 1 : 0;
}

static uint64_t weigh_dropping_host(const struct patient *patient)
{
	return weigh_drops(patient, true);
}

static uint64_t weigh_flapping_link(const struct patient *patient)
{
	return weigh_drops(patient, false);
}

static unsigned dropping_neighbours(const struct patient *patient)
{
	unsigned count = 0;

	for_each_port (port, patient->port->node)
		count += port != patient->port && port->number &&
			 port_vitals(patient->exam->manager, port).drops.in_day >= FLAPPING_DROPS;
	return count;
}

/* Returns whether the cable shows a bad signal too. */
static bool describe_drops(const struct patient *patient, struct finding *finding)
{
	const struct drops *drops = &patient->vitals.drops;
	const struct port *far = far_end(patient);
	bool lately = drops->in_hour >= FLAPPING_DROPS || patient->vitals.damped_for_ms;
	unsigned neighbours = dropping_neighbours(patient);

	finding->rank = lately			       ? RANK_DROPPING :
			drops->in_day < FLAPPING_DROPS ? RANK_DROPPED_TWICE :
							 RANK_DROPPED_EARLIER;
	if (finding->rank == RANK_DROPPED_TWICE)
		tell(finding->remedy, "A restart of the node can cause this. If there was none: ");
	if (far && !patient->port->peer) {
		tell(finding->place, " <-> %s", port_label(far).text);
		finding->places[1] = drops->peer;
	}
	tell(finding->evidence, "The link went down %s in the last %s",
	     count_text(drops->in_day, "time", "s").text,
	     drops->in_day == drops->in_hour ? "hour" : "24 hours");
	if (drops->last)
		tell(finding->evidence, ", most recently %s ago",
		     age_text(patient->exam, drops->last->wall_ms).text);
	tell(finding->evidence, ". It is %s now.", patient->port->peer ? "up" : "down");
	if (patient->vitals.damped_for_ms)
		tell(finding->evidence, " Routes avoid it for another %s.",
		     span_text(patient->vitals.damped_for_ms).text);
	if (neighbours >= SWITCH_AT_FAULT) {
		tell(finding->evidence, " %u other links of %s keep dropping too.", neighbours,
		     patient->port->node->name);
		tell(finding->remedy,
		     "Unless those nodes were being restarted, suspect the switch itself first: its power, temperature and firmware. ");
	}

	bool noisy = describe_signal(patient, finding->evidence) >= NOTABLE_ERRORS;

	if (!far && drops->last)
		tell(finding->evidence, " Last logged: %s", drops->last->text);
	return noisy;
}

static const char *dropping(const struct finding *finding)
{
	return finding->rank == RANK_DROPPED_TWICE ? "twice dropped" : "keeps dropping";
}

static unsigned spare_port(const struct patient *patient)
{
	for_each_port (port, patient->port->node)
		if (port->number && port != patient->port && port_state(port) == PORT_DOWN &&
		    wire_get(port->info, PI_PHYS_STATE) != PHYS_DISABLED &&
		    !history_drops(patient->exam->manager->history, port).in_day)
			return port->number;
	return 0;
}

static void explain_dropping_host(const struct patient *patient, struct finding *finding)
{
	const struct port *host = far_end(patient);
	bool noisy = describe_drops(patient, finding);
	unsigned spare = spare_port(patient);

	tell(finding->problem, "%s %s off %s", port_label(host).text, dropping(finding),
	     port_label(patient->port).text);
	if (noisy)
		tell(finding->remedy, "The errors point at the cable. ");
	advise_new_cable(patient, finding->remedy);
	if (spare)
		tell(finding->remedy,
		     " If it still drops, move it to port %u, which is free: if the drops follow,",
		     spare);
	else
		tell(finding->remedy,
		     " If it still drops, swap ports with a healthy host: if the drops follow,");
	tell(finding->remedy,
	     " look at the host (restarts, `dmesg`, the adapter's slot, cooling and firmware); if they stop, the switch port is bad.");
	advise_clearing(patient, finding->remedy);
}

static void explain_flapping_link(const struct patient *patient, struct finding *finding)
{
	describe_drops(patient, finding);
	tell(finding->problem, "the link at %s %s", port_label(patient->port).text,
	     dropping(finding));
	advise_new_cable(patient, finding->remedy);
	tell(finding->remedy, " Until then, `ibsmctl port disable %s` keeps it down.",
	     port_in_command(patient, patient->port).text);
	advise_clearing(patient, finding->remedy);
}

static uint64_t weigh_degraded(const struct patient *patient)
{
	if (!patient->vitals.degraded)
		return 0;
	return 100ULL * link_nominal_mbps(link_best_mode(patient->port)) /
		       link_nominal_mbps(port_mode(patient->port)) +
	       1;
}

static void explain_degraded(const struct patient *patient, struct finding *finding)
{
	struct link_mode mode = port_mode(patient->port), best = link_best_mode(patient->port);

	finding->rank = RANK_DEGRADED;
	tell(finding->problem, "the link at %s runs at %s instead of %s",
	     port_label(patient->port).text, mode_label(mode).text, mode_label(best).text);
	tell(finding->evidence, "It carries %g Gb/s, where both ends can do %g.",
	     link_nominal_mbps(mode) / 1000.0, link_nominal_mbps(best) / 1000.0);
	tell(finding->remedy,
	     "`ibsmctl port reset %s` trains it again. If it comes back the same, %s",
	     port_in_command(patient, patient->port).text,
	     mode.width < best.width ?
		     "some of its lanes are dead: reseat the cable, then replace it." :
		     "check that the cable is rated for the higher speed and that both ends have it enabled (`ibportstate`).");
}

/* A cable that dropped and has not come back. The latest weighs most. */
static uint64_t weigh_lost_link(const struct patient *patient)
{
	const struct port *port = patient->port;
	const struct drops *drops = &patient->vitals.drops;

	if (port->peer || !drops->in_day || !drops->last || drops->in_day >= FLAPPING_DROPS ||
	    patient->vitals.disabled || port->blocked)
		return 0;

	const struct port *far = far_end(patient);
	bool moved = far && far->peer;

	return !moved && speaks_for_cable(patient) ? drops->last->wall_ms : 0;
}

static void explain_lost_link(const struct patient *patient, struct finding *finding)
{
	const struct port *far = far_end(patient);
	const struct past_event *last = patient->vitals.drops.last;

	finding->rank = far && !far->node->sw ? RANK_ABSENT_NODE : RANK_CABLING;
	finding->places[1] = patient->vitals.drops.peer;
	if (far)
		tell(finding->place, " <-> %s", port_label(far).text);
	if (far && !far->node->present)
		tell(finding->problem, "%s has left the fabric", far->node->name);
	else
		tell(finding->problem, "the link at %s is down", port_label(patient->port).text);
	tell(finding->evidence, "Logged %s ago: %s", age_text(patient->exam, last->wall_ms).text,
	     last->text);
	tell(finding->remedy,
	     "Check the power at the far end, then the cable. If it is meant to be gone, `ibsmctl counters clear %s` forgets it.",
	     port_in_command(patient, patient->port).text);
}

static uint64_t weigh_disabled(const struct patient *patient)
{
	return patient->vitals.disabled && patient->port->node->sw;
}

static void explain_disabled(const struct patient *patient, struct finding *finding)
{
	finding->rank = RANK_SET_ASIDE;
	tell(finding->problem, "%s is disabled", port_label(patient->port).text);
	tell(finding->evidence, "No link can come up on it.");
	tell(finding->remedy, "When it is wanted again: `ibsmctl port enable %s`.",
	     port_in_command(patient, patient->port).text);
}

/* A drained switch is one finding, not one for each of its cables. */
static uint64_t weigh_drained(const struct patient *patient)
{
	const struct sm *sm = patient->exam->sm;
	const struct port *port = patient->port;

	if (!port->number)
		return drain_is_set(sm, port);
	return patient->vitals.drained && starts_cable(port) &&
	       !drain_is_set(sm, port_owner(port)) &&
	       !(port_is_trunk(port) && drain_is_set(sm, port_owner(port->peer)));
}

static void explain_drained(const struct patient *patient, struct finding *finding)
{
	finding->rank = RANK_SET_ASIDE;
	tell(finding->problem, "%s is drained", port_label(patient->port).text);
	tell(finding->evidence, "Routes avoid it, so the other cables carry more.");
	tell(finding->remedy, "When the work is done: `ibsmctl undrain %s`.",
	     port_in_command(patient, patient->port).text);
}

const struct link_check cable_checks[] = {
	{ "dropping_host", false, weigh_dropping_host, explain_dropping_host },
	{ "flapping_link", false, weigh_flapping_link, explain_flapping_link },
	{ "degraded_link", false, weigh_degraded, explain_degraded },
	{ "lost_link", false, weigh_lost_link, explain_lost_link },
	{ "disabled_port", false, weigh_disabled, explain_disabled },
	{ "drained", true, weigh_drained, explain_drained },
	{ NULL },
};
