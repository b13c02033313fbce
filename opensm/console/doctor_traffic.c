/* Findings that come from rates, and those about a time in the past. */
#include "console/doctor.h"
#include "monitor/monitor.h"

enum { PPM = 1000000, MINUTE_MS = 60 * 1000, MANY_WAITS = 100 * 1000 * 1000 };

static struct port_rates rates_of(const struct port_facts *facts, const struct port *port)
{
	return scope_rates(facts->doctor->scope, facts->doctor->manager, port);
}

/* Until a port has been watched for a while, the total is all there is to go by. */
static uint64_t undated_waits(const struct port_facts *facts, struct port_rates rates)
{
	if (!rates.read_ms || rates.usage.span_ms > MINUTE_MS)
		return 0;

	uint64_t waits =
		counter_total(monitor_counters(facts->doctor->manager->monitor, facts->port),
			      COUNTER_TRANSMIT_WAIT);

	return waits >= MANY_WAITS ? waits : 0;
}

/* Whoever asks about a job wants to know of any waits; otherwise only congestion is news. */
static uint64_t score_waits(const struct port_facts *facts)
{
	const struct scope *scope = facts->doctor->scope;

	if (!facts->port->number || !scope_sends_by(scope, facts->port))
		return 0;

	struct port_rates rates = rates_of(facts, facts->port);

	if (rates.worst_waited >= (scope->job ? WAITING_SHARE : CONGESTED_SHARE))
		return (uint64_t)(rates.worst_waited * PPM);
	return scope->job && undated_waits(facts, rates) ?
		       g_bit_storage(undated_waits(facts, rates)) :
		       0;
}

static void explain_waits(const struct port_facts *facts, struct finding *finding)
{
	const struct scope *scope = facts->doctor->scope;
	const struct port *peer = facts->port->peer;
	struct port_rates rates = rates_of(facts, facts->port);
	bool congested = rates.worst_waited >= CONGESTED_SHARE;

	if (congested && (scope->job || scope->past))
		finding->rank = RANK_CONGESTED;
	tell(finding->problem, congested ? "%s is congested" : "%s has had to wait",
	     port_label(facts->port).text);
	if (rates.worst_waited < WAITING_SHARE) {
		tell(finding->evidence,
		     "It counted %s ticks with data but no credit to send it, all from before this manager first read them.",
		     scaled_text(undated_waits(facts, rates), "").text);
	} else {
		tell(finding->evidence,
		     "Over %s, it had data but no credit to send it for %.3g%% of the time, and sent at %.0f%% of line rate.",
		     span_text(rates.usage.span_ms).text, 100 * usage_waited(rates.usage),
		     100 * usage_sent(rates.usage));
	}
	if (rates.worst_waited > 2 * usage_waited(rates.usage) && scope->past)
		tell(finding->evidence, " The worst was %.3g%%, in the minutes before %s.",
		     100 * rates.worst_waited, clock_text(rates.worst_ms).text);
	else if (rates.worst_waited > 2 * usage_waited(rates.usage))
		tell(finding->evidence, " Lately it was %.3g%%.", 100 * rates.worst_waited);
	if (peer && !peer->node->sw)
		tell(finding->remedy,
		     "%s takes in data more slowly than it comes: look at its PCIe link, memory and CPU.",
		     peer->node->name);
	else
		tell(finding->remedy,
		     "The cause lies beyond this cable: flows that meet, a slow link or a slow receiver. `ibsmctl top` shows the busiest ports.");
}

const struct link_check traffic_checks[] = {
	{ "congestion", score_waits, RANK_WAITS, .explain = explain_waits, .each_end = true },
	{ NULL },
};

static uint64_t score_past_errors(const struct port_facts *facts)
{
	return facts->port->number ? rates_of(facts, facts->port).usage.errors : 0;
}

static void explain_past_errors(const struct port_facts *facts, struct finding *finding)
{
	if (finding->score < NOTABLE_ERRORS)
		finding->rank = RANK_FEW_ERRORS;
}

/* A cable's events are filed under whichever end they name first. */
static uint64_t score_past_drops(const struct port_facts *facts)
{
	return facts->events->drops;
}

/* One that trained slow before that time counts if it still is. */
static uint64_t score_past_degrading(const struct port_facts *facts)
{
	const struct past_event *event = facts->events->last_degraded;

	return event && (event->wall_ms >= facts->doctor->scope->since_ms || facts->link.degraded);
}

static void quote_logged(GString *text, const struct past_event *event)
{
	if (event)
		tell(text, "Logged at %s: %s", clock_text(event->wall_ms).text, event->text);
}

static void explain_past_drops(const struct port_facts *facts, struct finding *finding)
{
	tell(finding->problem, "%s", count_text(finding->score, "time", "s").text);
	quote_logged(finding->evidence, facts->events->last_drop);
}

static void explain_past_degrading(const struct port_facts *facts, struct finding *finding)
{
	quote_logged(finding->evidence, facts->events->last_degraded);
}

#define AS_IT_IS_NOW "`ibsmctl links {target}` shows how it is now."

const struct link_check past_checks[] = {
	{ "link_errors", score_past_errors, RANK_ERRORS, "the link at {port} had a bad signal",
	  "It counted {score} errors in that time.", AS_IT_IS_NOW, explain_past_errors,
	  .each_end = true },
	{ "dropped_link", score_past_drops, RANK_DROPPED_EARLIER, "the link at {port} went down ",
	  NULL, AS_IT_IS_NOW, explain_past_drops, .each_end = true },
	{ "degraded_link", score_past_degrading, RANK_DEGRADED, "the link at {port} ran slow", NULL,
	  AS_IT_IS_NOW, explain_past_degrading, .each_end = true },
	{ NULL },
};
