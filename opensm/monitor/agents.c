/* A visit to a node's performance agent, which is asked one thing at a time, and what it has told.
 */
#include "monitor/private.h"

enum { REPORT_GAP_MS = 60 * 60 * 1000 };

static const struct event_type port_errors = { "port_errors", SEVERITY_WARNING, RATE_LIMITED };

/* What a port may be asked, in this order. */
enum question {
	ASK_CAPABILITIES,
	ASK_NARROW,
	ASK_WIDE,
	ASK_TICK,
	ASK_CLEAR_NARROW,
	ASK_CLEAR_WIDE,
	QUESTIONS
};

static const enum pma_attribute attributes[] = {
	[ASK_CAPABILITIES] = PMA_CLASS_PORT_INFO,      [ASK_NARROW] = PMA_PORT_COUNTERS,
	[ASK_WIDE] = PMA_PORT_COUNTERS_EXTENDED,       [ASK_CLEAR_NARROW] = PMA_PORT_COUNTERS,
	[ASK_CLEAR_WIDE] = PMA_PORT_COUNTERS_EXTENDED, [ASK_TICK] = PMA_PORT_SAMPLES_CONTROL,
};

static mad_done_fn answered;

static bool is_polled(const struct port *port)
{
	const struct end_port *end = port_owner(port)->end;

	return port->peer && port_state(port) == PORT_ACTIVE && end && end->own.in_service;
}

/* NULL if the port has gone since it was asked, or we are no longer to ask. */
static struct port *agent_port(const struct monitor *monitor, const struct agent *agent)
{
	struct node *node = fabric_node(monitor->sm->fabric, agent->guid);

	if (!monitor->status.polling || !node || agent->port > node->port_count ||
	    !is_polled(&node->ports[agent->port]))
		return NULL;
	return &node->ports[agent->port];
}

static bool capabilities_known(const struct agent *agent)
{
	return agent->sources.narrow || agent->sources.wide;
}

/*
 * The counters that a question clears on the device. Other monitors read them too, so that is done
 * only on the administrator's order, or to a counter that is stuck and so tells nobody anything.
 */
static unsigned to_clear(const struct sm *sm, const struct agent *agent, enum question question)
{
	unsigned ordered = agent->ports[agent->port - 1].must_clear ? COUNTERS_ERRORS : 0;

	if (!mad_engine_may_write(sm->mad))
		return 0;
	if (question == ASK_CLEAR_NARROW)
		return ordered | (sm->config->clear_stuck_counters ? agent->stuck : 0);
	return question == ASK_CLEAR_WIDE ? ordered & agent->sources.wide : 0;
}

static bool is_needed(const struct sm *sm, const struct agent *agent, enum question question)
{
	switch (question) {
	case ASK_CAPABILITIES:
		return !capabilities_known(agent);
	case ASK_NARROW:
		return agent->sources.narrow;
	case ASK_WIDE:
		return agent->sources.wide;
	case ASK_TICK:
		return !agent->tick_asked &&
		       counter_total(&agent->ports[agent->port - 1], COUNTER_TRANSMIT_WAIT);
	default:
		return to_clear(sm, agent, question);
	}
}

/* Asks the first question from `question` on that is needed. False if there is none. */
static bool ask_from(struct monitor *monitor, struct agent *agent, const struct port *port,
		     enum question question)
{
	const struct sm *sm = monitor->sm;

	while (question < QUESTIONS && !is_needed(sm, agent, question))
		question++;
	if (question == QUESTIONS)
		return false;

	struct mad_address to = sm_address_of(sm, port_owner(port)->end->own.lid);
	uint8_t mad[MAD_SIZE];

	agent->question = question;
	pma_request(mad, attributes[question], agent->port, to_clear(sm, agent, question));
	mad_request(sm->mad, &to, mad, sm->config->mad.timeout_ms, 1, answered, monitor, agent);
	return true;
}

bool agent_ask_next_port(struct monitor *monitor, struct agent *agent)
{
	agent->stuck = 0;
	while (++agent->port <= agent->port_count) {
		const struct port *port = agent_port(monitor, agent);
		struct port_counters *counters = &agent->ports[agent->port - 1];
		bool skipped = !port || (agent->urgent && !counters->wanted);

		counters->wanted = false;
		if (skipped)
			continue;
		agent->before = counters_totals(counters);
		return ask_from(monitor, agent, port, ASK_CAPABILITIES);
	}
	return false;
}

static void report_errors(struct monitor *monitor, struct agent *agent, const struct port *port,
			  unsigned risen)
{
	const struct sm *sm = monitor->sm;
	uint64_t now_ms = loop_now_ms(sm->loop);

	if (!(risen & COUNTERS_SIGNAL) ||
	    (agent->reported_ms && now_ms < agent->reported_ms + REPORT_GAP_MS))
		return;

	enum counter first = __builtin_ctz(risen & COUNTERS_SIGNAL);
	struct error_count errors = monitor_error_count(monitor, port, 1U << first);

	agent->reported_ms = now_ms;
	emit(sm->events, &port_errors, port,
	     "link errors: %s: %" PRIu64 " %s at %s; see `ibsmctl doctor`", link_label(port).text,
	     errors.count, counter_facts(first)->phrase, port_label(port).text);
}

/* The answer to a clearing is a reading like any other. */
static void take_reading(struct monitor *monitor, struct agent *agent, const struct port *port,
			 const uint8_t *mad)
{
	struct port_counters *counters = &agent->ports[port->number - 1];
	bool wide = attributes[agent->question] == PMA_PORT_COUNTERS_EXTENDED;
	unsigned wanted = wide ? agent->sources.wide : agent->sources.narrow;
	struct counter_changes changes =
		counters_take(counters, mad, wanted, loop_wall_ms(monitor->sm->loop));

	agent->stuck |= changes.stuck;
	if (counters->tallied & COUNTERS_ERRORS)
		g_hash_table_insert(monitor->with_errors, &agent->guid, agent);
	if (counters->must_clear) {
		counters_forget_errors(counters);
		if (agent->question >= ASK_CLEAR_NARROW && wanted & COUNTERS_ERRORS)
			counters->must_clear = false;
	} else {
		report_errors(monitor, agent, port, changes.risen);
		monitor->status.saturations += changes.newly_stuck;
	}
}

static bool was_ever_read(const struct agent *agent)
{
	for (unsigned i = 0; i < agent->port_count; i++)
		if (agent->ports[i].read_ms)
			return true;
	return false;
}

/* `mad` is NULL if the agent refused. Returns the question to go on with. */
static enum question take_answer(struct monitor *monitor, struct agent *agent,
				 const struct port *port, const uint8_t *mad)
{
	if (agent->question == ASK_CAPABILITIES) {
		agent->sources = pma_sources(mad);
	} else if (agent->question == ASK_TICK) {
		agent->tick_asked = true;
		agent->tick = mad ? pma_tick(mad) : 0;
	} else if (mad) {
		take_reading(monitor, agent, port, mad);
	} else if (agent->question == ASK_NARROW) {
		return QUESTIONS;
	} else if (agent->question == ASK_WIDE && !was_ever_read(agent)) {
		/* It claims counters that it does not have. */
		agent->sources = pma_sources(NULL);
		return ASK_NARROW;
	}
	return agent->question + 1;
}

struct agent *agent_for(struct monitor *monitor, const struct node *node)
{
	struct agent *agent = g_hash_table_lookup(monitor->agents, &node->guid);

	if (!agent) {
		agent = g_malloc0(sizeof(*agent) + node->port_count * sizeof(agent->ports[0]));
		agent->guid = node->guid;
		agent->port_count = node->port_count;
		g_hash_table_insert(monitor->agents, &agent->guid, agent);
	}
	return agent;
}

void agent_free(void *arg)
{
	struct agent *agent = arg;

	for (unsigned i = 0; i < agent->port_count; i++)
		g_free(agent->ports[i].tallies);
	g_free(agent);
}

static gboolean is_stale(void *guid, void *value, void *fabric)
{
	const struct agent *agent = value;
	const struct node *node = fabric_node(fabric, agent->guid);

	return !agent->queued && (!node || node->port_count != agent->port_count);
}

void agents_drop_stale(struct monitor *monitor)
{
	g_hash_table_foreach_remove(monitor->with_errors, is_stale, monitor->sm->fabric);
	g_hash_table_foreach_remove(monitor->agents, is_stale, monitor->sm->fabric);
}

static void answered(void *owner, void *subject, enum mad_outcome outcome,
		     const struct mad_message *response)
{
	struct monitor *monitor = owner;
	struct agent *agent = subject;
	const struct port *port = agent_port(monitor, agent);
	bool good = outcome == MAD_OK &&
		    pma_answers(response->mad, attributes[agent->question], agent->port);
	/* The counters do without the tick, however the agent declines to tell it. */
	bool heard = response || agent->question == ASK_TICK;

	monitor->status.unanswered += !good && agent->question != ASK_TICK;
	agent->silent_port = !heard && outcome == MAD_SILENT && port ? agent->port : 0;
	if (heard && port) {
		enum question next = take_answer(monitor, agent, port, good ? response->mad : NULL);

		if (ask_from(monitor, agent, port, next))
			return;
		if (good || agent->question > ASK_WIDE)
			counters_add_usage(&agent->ports[agent->port - 1], &agent->before, port,
					   agent->tick);
	}
	/* A silent node is left until the next poll. */
	if (heard && agent_ask_next_port(monitor, agent))
		return;
	monitor_visit_ended(monitor, agent);
}

struct port_counters *agent_counters(struct agent *agent, const struct port *port)
{
	if (!agent || !port->number || port->number > agent->port_count)
		return NULL;
	return &agent->ports[port->number - 1];
}

const struct port_counters *monitor_counters(const struct monitor *monitor, const struct port *port)
{
	const struct port_counters *counters =
		agent_counters(g_hash_table_lookup(monitor->agents, &port->node->guid), port);

	return counters && counters->read_ms ? counters : NULL;
}

const struct port_counters *monitor_errors(const struct monitor *monitor, const struct port *port)
{
	return agent_counters(g_hash_table_lookup(monitor->with_errors, &port->node->guid), port);
}

struct error_count monitor_error_count(const struct monitor *monitor, const struct port *port,
				       unsigned set)
{
	const struct port_counters *counters = monitor_errors(monitor, port);

	if (!counters || !(counters->tallied & set))
		return (struct error_count){ 0 };
	return counters_error_count(counters, set, loop_wall_ms(monitor->sm->loop));
}

bool monitor_is_unanswered(const struct monitor *monitor, const struct port *port)
{
	const struct agent *agent = g_hash_table_lookup(monitor->agents, &port->node->guid);

	return monitor->status.polling && agent && capabilities_known(agent) &&
	       agent->silent_port && (port->node->sw || agent->silent_port == port->number);
}
