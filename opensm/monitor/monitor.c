/*
 * The schedule of the counter poll. One poll visits every node once, each at its own time within
 * the interval. A node is asked one thing at a time, and only a few nodes at once.
 */
#include "monitor/monitor.h"

#include "monitor/counters.h"
#include "monitor/rate_history.h"
#include "sweep/sweeper.h"

enum {
	NODES_AT_ONCE = 8,
	TICK_MS = 500,		/* nodes that fall due within it share a wake-up */
	REST_US_PER_PORT = 500, /* after a hurried poll */
	REST_MAX_MS = 1000,
	FIRST_POLL_MS_PER_PORT = 15,
	REPORT_GAP_MS = 60 * 60 * 1000,
	PERIOD_MIN_MS = 290 * 1000, /* so that polls five minutes apart each end one */
};

/* When a fabric with something missing is polled all the same. */
enum { INCOMPLETE_FABRIC_MS = 30 * 1000 };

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

/* A node's performance agent. */
struct agent {
	uint64_t guid;
	uint64_t reported_ms;
	struct pma_sources sources; /* both empty until its capabilities are known */
	unsigned stuck;		    /* the counters of `port` that are stuck at their maximum */
	uint16_t port;		    /* being read */
	uint16_t tick;		    /* see pma_tick(); 0 if it is not known */
	uint8_t question;
	uint8_t silent_port; /* where the last visit met silence; 0 if it did not */
	uint8_t port_count;
	bool visited; /* just now */
	bool queued;  /* in `urgent` */
	bool urgent;  /* this visit came from there */
	bool tick_asked;
	struct usage_totals before;   /* of `port` */
	struct port_counters ports[]; /* from port 1 */
};

/* A node's place in the poll. */
struct poll_slot {
	uint64_t guid;
	unsigned ports_before;
};

struct monitor {
	struct sm *sm;
	struct sweeper *sweeper;
	struct monitor_status status;
	unsigned configured_ms;
	GHashTable *agents;	 /* by node GUID */
	GHashTable *with_errors; /* those that have had errors: few, so that it stays in the CPU's
				    cache */
	GQueue urgent;		 /* agents that are visited out of turn */
	uint64_t urgent_began_ms, urgent_rested_ms;
	struct timer *timer, *rest;

	GArray *slots; /* of the poll; NULL between polls */
	guint next;
	unsigned visiting;
	uint64_t began_ms;
	bool hurry_next;
	uint64_t rested_ms; /* no hurried poll before this */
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

static bool ask_next_port(struct monitor *monitor, struct agent *agent)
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

static struct agent *agent_for(struct monitor *monitor, const struct node *node)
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

static void free_agent(void *arg)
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

static void begin_poll(struct monitor *monitor)
{
	g_hash_table_foreach_remove(monitor->with_errors, is_stale, monitor->sm->fabric);
	g_hash_table_foreach_remove(monitor->agents, is_stale, monitor->sm->fabric);
	monitor->slots = g_array_new(false, false, sizeof(struct poll_slot));
	monitor->next = 0;
	monitor->began_ms = loop_now_ms(monitor->sm->loop);
	monitor->status.hurried = monitor->hurry_next;
	monitor->hurry_next = false;
	monitor->status.ports = 0;
	for_each_node (node, monitor->sm->fabric) {
		struct poll_slot slot = { node->guid, monitor->status.ports };

		for_each_port (port, node)
			monitor->status.ports += port->peer != NULL;
		g_array_append_val(monitor->slots, slot);
	}
}

/* Saves the usage since the last period ended, if that is at least so long ago. */
static void end_period(struct monitor *monitor, uint64_t least_ms)
{
	uint64_t began_ms = monitor->status.period_began_ms,
		 wall_ms = loop_wall_ms(monitor->sm->loop);
	GHashTableIter each;
	struct agent *agent;

	if (!began_ms || (began_ms <= wall_ms && wall_ms < began_ms + least_ms))
		return;

	struct rate_period *period = rate_period_new(began_ms, wall_ms);

	g_hash_table_iter_init(&each, monitor->agents);
	while (g_hash_table_iter_next(&each, NULL, (void **)&agent)) {
		for (unsigned number = 1; number <= agent->port_count; number++) {
			struct port_counters *counters = &agent->ports[number - 1];

			rate_period_add(period, (struct event_place){ agent->guid, number },
					counters->period);
			counters->previous_period = counters->period;
			counters->period = (struct usage){ 0 };
			counters->read_whole &= sm_is_watching(monitor->sm);
		}
	}
	rate_period_save(period, monitor->sm);
	monitor->status.period_began_ms = sm_is_watching(monitor->sm) ? wall_ms : 0;
}

static void end_visit(struct monitor *monitor, struct agent *agent)
{
	uint64_t now_ms = loop_now_ms(monitor->sm->loop);

	monitor->visiting--;
	if (agent->urgent && !--monitor->status.urgent) {
		monitor->urgent_rested_ms =
			now_ms + MIN((now_ms - monitor->urgent_began_ms) / 2, REST_MAX_MS);
		if (!monitor->status.interval_ms)
			end_period(monitor, PERIOD_MIN_MS);
	}
	agent->visited = agent->urgent = false;
}

static void begin_visit(struct monitor *monitor, struct agent *agent)
{
	if (!monitor->status.period_began_ms)
		monitor->status.period_began_ms = loop_wall_ms(monitor->sm->loop);
	monitor->visiting++;
	agent->visited = true;
	agent->port = 0;
	if (!ask_next_port(monitor, agent))
		end_visit(monitor, agent);
}

/* A visit under way may have passed the port that is wanted, so its agent waits for another. */
static void visit_urgent(struct monitor *monitor)
{
	struct agent *agent;

	while (monitor->visiting < NODES_AT_ONCE && (agent = g_queue_peek_head(&monitor->urgent)) &&
	       !agent->visited) {
		g_queue_pop_head(&monitor->urgent);
		agent->queued = false;
		agent->urgent = true;
		begin_visit(monitor, agent);
	}
}

/* Starts the visits that are due. Returns the time to the next, or 0 if none is waiting for it. */
static uint64_t visit_nodes(struct monitor *monitor, uint64_t now_ms)
{
	uint64_t span_ms = monitor->status.interval_ms;

	/* Errors can be dated only after a first reading, so a small fabric gets that early. */
	if (!monitor->status.polls)
		span_ms = MIN(span_ms, (uint64_t)monitor->status.ports * FIRST_POLL_MS_PER_PORT);
	while (monitor->next < monitor->slots->len && monitor->visiting < NODES_AT_ONCE) {
		const struct poll_slot *slot =
			&g_array_index(monitor->slots, struct poll_slot, monitor->next);
		const struct node *node = fabric_node(monitor->sm->fabric, slot->guid);
		uint64_t due_ms = monitor->began_ms +
				  span_ms * slot->ports_before / MAX(monitor->status.ports, 1);

		if (!monitor->status.hurried && due_ms > now_ms)
			return MAX(due_ms - now_ms, MIN(TICK_MS, span_ms / 16));
		monitor->next++;
		if (node && !agent_for(monitor, node)->visited)
			begin_visit(monitor, agent_for(monitor, node));
	}
	return 0;
}

static void drop_poll(struct monitor *monitor)
{
	g_clear_pointer(&monitor->slots, g_array_unref);
	monitor->status.hurried = false;
}

/* Between polls, with nothing in flight. False while it is too early for the next. */
static bool may_begin(struct monitor *monitor, uint64_t now_ms)
{
	uint64_t due_ms = monitor->hurry_next ? monitor->rested_ms :
			  monitor->began_ms   ? monitor->began_ms + monitor->status.interval_ms :
						now_ms;

	if (!monitor->hurry_next && !monitor->status.interval_ms)
		return false;
	if (due_ms > now_ms)
		timer_start(monitor->timer, due_ms - now_ms);
	return due_ms <= now_ms;
}

static void proceed(void *arg)
{
	struct monitor *monitor = arg;
	uint64_t now_ms = loop_now_ms(monitor->sm->loop);

	monitor->status.polling = sm_is_watching(monitor->sm);
	if (!monitor->status.polling)
		return;
	if (!timer_running(monitor->rest))
		visit_urgent(monitor);
	if (!monitor->slots) {
		if (monitor->visiting || !may_begin(monitor, now_ms))
			return;
		begin_poll(monitor);
	}

	uint64_t wait_ms = visit_nodes(monitor, now_ms);

	if (wait_ms) {
		timer_start(monitor->timer, wait_ms);
	} else if (!monitor->visiting) {
		monitor->status.polls++;
		end_period(monitor, PERIOD_MIN_MS);
		if (monitor->status.hurried) {
			monitor->status.polled_ms = now_ms;
			monitor->rested_ms =
				now_ms +
				MIN(monitor->status.ports * REST_US_PER_PORT / 1000, REST_MAX_MS);
		}
		drop_poll(monitor);
		timer_start(monitor->timer, 0);
	}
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
	if (heard && ask_next_port(monitor, agent))
		return;
	end_visit(monitor, agent);
	if (monitor->status.polling)
		proceed(monitor);
}

void monitor_on_settled(struct monitor *monitor)
{
	if (monitor->status.polling)
		return;
	if (sweeper_status(monitor->sweeper)->up) {
		monitor->status.polling = sm_is_watching(monitor->sm);
		timer_start(monitor->timer, MIN(TICK_MS, monitor->status.interval_ms));
	} else if (!timer_running(monitor->timer)) {
		timer_start(monitor->timer, INCOMPLETE_FABRIC_MS);
	}
}

void monitor_on_serving_changed(struct monitor *monitor)
{
	if (!sm_is_watching(monitor->sm))
		end_period(monitor, 1);
	monitor->status.polling = false;
	monitor->began_ms = 0;
	monitor->hurry_next = false;
	drop_poll(monitor);
	timer_stop(monitor->timer);
	timer_stop(monitor->rest);
}

void monitor_on_reconfigured(struct monitor *monitor)
{
	if (monitor->configured_ms == monitor->sm->config->counter_interval_ms)
		return;
	monitor->configured_ms = monitor->sm->config->counter_interval_ms;
	monitor_set_interval(monitor, monitor->configured_ms);
}

struct monitor *monitor_new(struct sm *sm, struct sweeper *sweeper)
{
	struct monitor *monitor = g_new0(struct monitor, 1);

	monitor->sm = sm;
	monitor->sweeper = sweeper;
	monitor->configured_ms = sm->config->counter_interval_ms;
	monitor->status.interval_ms = monitor->configured_ms;
	monitor->agents = g_hash_table_new_full(guid_hash, g_int64_equal, NULL, free_agent);
	monitor->with_errors = g_hash_table_new(guid_hash, g_int64_equal);
	monitor->timer = timer_new(sm->loop, proceed, monitor);
	monitor->rest = timer_new(sm->loop, proceed, monitor);
	return monitor;
}

void monitor_free(struct monitor *monitor)
{
	end_period(monitor, 1);
	timer_free(monitor->rest);
	timer_free(monitor->timer);
	drop_poll(monitor);
	g_queue_clear(&monitor->urgent);
	g_hash_table_unref(monitor->with_errors);
	g_hash_table_unref(monitor->agents);
	g_free(monitor);
}

const struct monitor_status *monitor_status(const struct monitor *monitor)
{
	return &monitor->status;
}

static struct port_counters *counters_in(struct agent *agent, const struct port *port)
{
	if (!agent || !port->number || port->number > agent->port_count)
		return NULL;
	return &agent->ports[port->number - 1];
}

const struct port_counters *monitor_counters(const struct monitor *monitor, const struct port *port)
{
	const struct port_counters *counters =
		counters_in(g_hash_table_lookup(monitor->agents, &port->node->guid), port);

	return counters && counters->read_ms ? counters : NULL;
}

const struct port_counters *monitor_errors(const struct monitor *monitor, const struct port *port)
{
	return counters_in(g_hash_table_lookup(monitor->with_errors, &port->node->guid), port);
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

void monitor_set_interval(struct monitor *monitor, unsigned interval_ms)
{
	monitor->status.interval_ms = interval_ms;
	if (!monitor->status.hurried) {
		drop_poll(monitor);
		monitor->began_ms = 0;
	}
	if (monitor->status.polling)
		timer_start(monitor->timer, 0);
}

uint64_t monitor_poll_now(struct monitor *monitor)
{
	if (!sm_is_watching(monitor->sm))
		return monitor->status.polls;
	if (!monitor->status.hurried)
		drop_poll(monitor);
	monitor->hurry_next = true;
	timer_start(monitor->timer, 0);
	return monitor->status.polls + (monitor->slots ? 2 : 1);
}

void monitor_read(struct monitor *monitor, const struct port *port)
{
	struct agent *agent = agent_for(monitor, port->node);
	struct port_counters *counters = counters_in(agent, port);
	uint64_t now_ms = loop_now_ms(monitor->sm->loop);

	if (!counters)
		return;
	counters->wanted = true;
	if (agent->queued)
		return;
	agent->queued = true;
	g_queue_push_tail(&monitor->urgent, agent);
	if (!monitor->status.urgent++)
		monitor->urgent_began_ms = MAX(now_ms, monitor->urgent_rested_ms);
	timer_start(monitor->rest, MAX(now_ms, monitor->urgent_began_ms) - now_ms);
}

void monitor_clear(struct monitor *monitor, const struct port *port)
{
	struct port_counters *counters = counters_in(agent_for(monitor, port->node), port);

	if (!counters)
		return;
	counters_forget_errors(counters);
	if (monitor->sm->config->observe)
		return;
	counters->must_clear = true;
	monitor_read(monitor, port);
}
