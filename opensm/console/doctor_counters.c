/* Findings that come from the error counters at the two ends of a cable. */
#include "console/doctor.h"
#include "monitor/monitor.h"

enum { MANY_ERRORS = 1000, MANY_PACKETS = 100, RECENT_MS = 60 * 60 * 1000 };

/* Sets of counters. */
enum {
	DISCARDS = 1 << COUNTER_DISCARD,
	VIOLATIONS = 1 << COUNTER_TRANSMIT_CONSTRAINT | 1 << COUNTER_RECEIVE_CONSTRAINT,
	ECHOES = 1 << COUNTER_REMOTE_PHYSICAL | 1 << COUNTER_SWITCH_RELAY |
		 1 << COUNTER_VL15_DROPPED,
	FAILURES = 1 << COUNTER_LINK_DOWNED,
};

/* Sums some counters of a port and, unless `text` is NULL, lists them there. */
static struct charge charge_of(const struct exam *exam, const struct port *port, unsigned set,
			       GString *text)
{
	const struct monitor *monitor = exam->manager->monitor;
	struct charge charge = port ? monitor_charge(monitor, port, set) : (struct charge){ 0 };

	if (!text || !charge.count)
		return charge;

	const char *separator = text->len ? " " : "";

	for (enum counter counter = 0; counter < ERROR_COUNTERS; counter++) {
		uint64_t count = monitor_charge(monitor, port, set & 1U << counter).count;

		if (count) {
			tell(text, "%s%" PRIu64 " %s", separator, count,
			     counter_facts(counter)->phrase);
			separator = ", ";
		}
	}
	if (charge.rose_ms)
		tell(text, " at %s, last seen rising %s ago.", port_label(port).text,
		     age_text(exam, charge.rose_ms).text);
	else
		tell(text, " at %s, all from before this manager first looked.",
		     port_label(port).text);
	return charge;
}

static struct charge cable_charge(const struct patient *patient, unsigned set, GString *text)
{
	struct charge near = charge_of(patient->exam, patient->port, set, text);
	struct charge far = charge_of(patient->exam, patient->port->peer, set, text);

	return (struct charge){ near.count + far.count, MAX(near.rose_ms, far.rose_ms) };
}

uint64_t describe_signal(const struct patient *patient, GString *text)
{
	return cable_charge(patient, COUNTERS_SIGNAL, text).count;
}

static uint64_t weigh_errors(const struct patient *patient)
{
	return patient->vitals.disabled ? 0 : patient->vitals.physical_errors;
}

static void explain_errors(const struct patient *patient, struct finding *finding)
{
	struct charge charge = cable_charge(patient, COUNTERS_SIGNAL, finding->evidence);

	tell(finding->problem, "the link at %s %s", port_label(patient->port).text,
	     charge.count < NOTABLE_ERRORS ? "has had a few errors" : "has a bad signal");
	if (charge.count < NOTABLE_ERRORS) {
		finding->rank = RANK_FEW_ERRORS;
		tell(finding->remedy,
		     "A few are normal when a link trains. Act only if they keep rising.");
	} else {
		bool rising = charge.rose_ms + RECENT_MS > patient->exam->wall_ms;

		finding->rank =
			charge.count >= MANY_ERRORS && rising ? RANK_MANY_ERRORS : RANK_ERRORS;
		advise_new_cable(patient, finding->remedy);
	}
	advise_clearing(patient, finding->remedy);
}

static uint64_t weigh_discards(const struct patient *patient)
{
	return cable_charge(patient, DISCARDS, NULL).count;
}

static enum rank rank_of_losses(struct charge charge)
{
	return charge.rose_ms && charge.count >= MANY_PACKETS ? RANK_LOST_PACKETS : RANK_OLD_ERRORS;
}

static void explain_discards(const struct patient *patient, struct finding *finding)
{
	finding->rank = rank_of_losses(cable_charge(patient, DISCARDS, finding->evidence));
	tell(finding->problem, "packets were discarded on the link at %s",
	     port_label(patient->port).text);
	tell(finding->remedy,
	     "A port discards while its link is down, when its neighbour stops taking packets, or when they exceed its MTU. If the link has stayed up, look for a hung or overloaded node at the far end.");
	advise_clearing(patient, finding->remedy);
}

static uint64_t weigh_violations(const struct patient *patient)
{
	return cable_charge(patient, VIOLATIONS, NULL).count;
}

static void explain_violations(const struct patient *patient, struct finding *finding)
{
	finding->rank = rank_of_losses(cable_charge(patient, VIOLATIONS, finding->evidence));
	tell(finding->problem, "packets outside its partitions were stopped on the link at %s",
	     port_label(patient->port).text);
	tell(finding->remedy,
	     "A node uses a P_Key that this port does not hold. Compare its interfaces with `ibsmctl partitions`.");
	advise_clearing(patient, finding->remedy);
}

/* The device counts failures that we missed, being too short or before our time. */
static uint64_t unseen_failures(const struct patient *patient)
{
	struct charge near = charge_of(patient->exam, patient->port, FAILURES, NULL);
	struct charge far = charge_of(patient->exam, patient->port->peer, FAILURES, NULL);
	uint64_t count = MAX(near.count, far.count);
	unsigned least = near.rose_ms || far.rose_ms ? FLAPPING_DROPS : NOTABLE_ERRORS;

	if (patient->vitals.drops.in_day >= FLAPPING_DROPS)
		return 0; /* it is reported as flapping */
	return count >= least + patient->vitals.drops.asked ? count : 0;
}

static void explain_failures(const struct patient *patient, struct finding *finding)
{
	struct charge charge = cable_charge(patient, FAILURES, finding->evidence);

	finding->rank = charge.rose_ms ? RANK_DROPPED_EARLIER : RANK_FEW_ERRORS;
	tell(finding->problem, "the link at %s has failed more often than this manager saw",
	     port_label(patient->port).text);
	tell(finding->remedy,
	     "Each restart of a node counts as a failure. If restarts do not explain these: ");
	advise_new_cable(patient, finding->remedy);
	advise_clearing(patient, finding->remedy);
}

static uint64_t weigh_echoes(const struct patient *patient)
{
	return cable_charge(patient, ECHOES, NULL).count;
}

static void explain_echoes(const struct patient *patient, struct finding *finding)
{
	finding->rank = RANK_OLD_ERRORS;
	cable_charge(patient, ECHOES, finding->evidence);
	tell(finding->problem, "the link at %s has seen the effects of trouble elsewhere",
	     port_label(patient->port).text);
	tell(finding->remedy,
	     "This cable is not the cause: look for a link with errors, a node that has left, or a tool that floods the fabric with queries.");
	advise_clearing(patient, finding->remedy);
}

const struct link_check counter_checks[] = {
	{ "link_errors", false, weigh_errors, explain_errors },
	{ "discards", false, weigh_discards, explain_discards },
	{ "partition_violations", false, weigh_violations, explain_violations },
	{ "link_failures", false, unseen_failures, explain_failures },
	{ "other_errors", false, weigh_echoes, explain_echoes },
	{ NULL },
};
