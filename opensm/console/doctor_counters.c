/* Findings that come from the error counters at the two ends of a cable. */
#include "console/doctor.h"
#include "monitor/monitor.h"

enum { MANY_ERRORS = 1000, MANY_PACKETS = 100, RECENT_MS = 60 * 60 * 1000 };

/* Sets of counters. */
enum {
	DISCARDS = 1 << COUNTER_DISCARD,
	VIOLATIONS = 1 << COUNTER_TRANSMIT_CONSTRAINT | 1 << COUNTER_RECEIVE_CONSTRAINT,
	SIDE_EFFECTS = 1 << COUNTER_REMOTE_PHYSICAL | 1 << COUNTER_SWITCH_RELAY |
		       1 << COUNTER_VL15_DROPPED,
	FAILURES = 1 << COUNTER_LINK_DOWNED,
};

/* Sums some counters of a port and, unless `text` is NULL, lists them there. */
static struct error_count errors_of(const struct doctor *doctor, const struct port *port,
				    unsigned set, GString *text)
{
	const struct monitor *monitor = doctor->manager->monitor;
	struct error_count errors =
		port ? monitor_error_count(monitor, port, set) : (struct error_count){ 0 };

	if (!text || !errors.count)
		return errors;

	const char *separator = text->len ? " " : "";

	for (enum counter counter = 0; counter < ERROR_COUNTERS; counter++) {
		uint64_t count = monitor_error_count(monitor, port, set & 1U << counter).count;

		if (count) {
			tell(text, "%s%" PRIu64 " %s", separator, count,
			     counter_facts(counter)->phrase);
			separator = ", ";
		}
	}
	if (errors.rose_ms)
		tell(text, " at %s, last seen rising %s ago.", port_label(port).text,
		     age_text(doctor, errors.rose_ms).text);
	else
		tell(text, " at %s, all from before this manager first read them.",
		     port_label(port).text);
	return errors;
}

static struct error_count cable_errors(const struct port_facts *facts, unsigned set, GString *text)
{
	struct error_count near = errors_of(facts->doctor, facts->port, set, text);
	struct error_count far = errors_of(facts->doctor, facts->port->peer, set, text);

	return (struct error_count){ near.count + far.count, MAX(near.rose_ms, far.rose_ms) };
}

uint64_t describe_signal(const struct port_facts *facts, GString *text)
{
	return cable_errors(facts, COUNTERS_SIGNAL, text).count;
}

static uint64_t score_errors(const struct port_facts *facts)
{
	return facts->link.disabled ? 0 : facts->link.physical_errors;
}

static void explain_errors(const struct port_facts *facts, struct finding *finding)
{
	struct error_count errors = cable_errors(facts, COUNTERS_SIGNAL, finding->evidence);
	bool few = errors.count < NOTABLE_ERRORS;

	if (few)
		finding->rank = RANK_FEW_ERRORS;
	else if (errors.count >= MANY_ERRORS && errors.rose_ms + RECENT_MS > facts->doctor->wall_ms)
		finding->rank = RANK_MANY_ERRORS;
	tell(finding->problem, few ? "has had a few errors" : "has a bad signal");
	tell_of(facts, finding->remedy,
		few ? "A few are normal when a link trains. Act only if they keep rising. {clear}" :
		      "{cable} {clear}");
}

static uint64_t score_counters(const struct port_facts *facts)
{
	return cable_errors(facts, facts->check->counters, NULL).count;
}

/* Errors of unknown age and a few lost packets are only a note. */
static void list_counters(const struct port_facts *facts, struct finding *finding)
{
	struct error_count errors = cable_errors(facts, facts->check->counters, finding->evidence);

	if (!errors.rose_ms || errors.count < MANY_PACKETS)
		finding->rank = RANK_OLD_ERRORS;
}

/* The device counts failures that we missed, being too short or before our time. */
static uint64_t unseen_failures(const struct port_facts *facts)
{
	struct error_count near = errors_of(facts->doctor, facts->port, FAILURES, NULL);
	struct error_count far = errors_of(facts->doctor, facts->port->peer, FAILURES, NULL);
	uint64_t count = MAX(near.count, far.count);
	unsigned least = near.rose_ms || far.rose_ms ? FLAPPING_DROPS : NOTABLE_ERRORS;

	if (facts->link.drops.in_day >= FLAPPING_DROPS)
		return 0; /* it is reported as flapping */
	return count >= least + facts->link.drops.asked ? count : 0;
}

static void explain_failures(const struct port_facts *facts, struct finding *finding)
{
	if (cable_errors(facts, FAILURES, finding->evidence).rose_ms)
		finding->rank = RANK_DROPPED_EARLIER;
}

const struct link_check counter_checks[] = {
	{ "link_errors", score_errors, RANK_ERRORS, "the link at {port} ",
	  .explain = explain_errors },
	{ "discards", score_counters, RANK_LOST_PACKETS,
	  "packets were discarded on the link at {port}", NULL,
	  "A port discards while its link is down, when its neighbour stops taking packets, or when they exceed its MTU. If the link has stayed up, look for a hung or overloaded node at the far end. {clear}",
	  list_counters, .counters = DISCARDS },
	{ "partition_violations", score_counters, RANK_LOST_PACKETS,
	  "packets outside its partitions were stopped on the link at {port}", NULL,
	  "A node uses a P_Key that this port does not hold. Compare its interfaces with `ibsmctl partitions`. {clear}",
	  list_counters, .counters = VIOLATIONS },
	{ "link_failures", unseen_failures, RANK_FEW_ERRORS,
	  "the link at {port} has failed more often than this manager saw", NULL,
	  "Each restart of a node counts as a failure. If restarts do not explain these: {cable} {clear}",
	  explain_failures },
	{ "other_errors", score_counters, RANK_OLD_ERRORS,
	  "the link at {port} has seen the effects of trouble elsewhere", NULL,
	  "This cable is not the cause: look for a link with errors, a node that has left, or a tool that floods the fabric with queries. {clear}",
	  list_counters, .counters = SIDE_EFFECTS },
	{ NULL },
};
