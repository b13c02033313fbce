/*
 * The schedule of the counter poll. One poll visits every node once, each at its own time within
 * the interval. Only a few nodes are visited at once.
 */
#include "monitor/private.h"
#include "monitor/rate_history.h"
#include "sweep/sweeper.h"

enum {
	NODES_AT_ONCE = 8,
	TICK_MS = 500,		/* nodes that fall due within it share a wake-up */
	REST_US_PER_PORT = 500, /* after a hurried poll */
	REST_MAX_MS = 1000,
	FIRST_POLL_MS_PER_PORT = 15,
	PERIOD_MIN_MS = 290 * 1000, /* so that polls five minutes apart each end one */
};

/* When a fabric with something missing is polled all the same. */
enum { INCOMPLETE_FABRIC_MS = 30 * 1000 };

/* A node's place in the poll. */
struct poll_slot {
	uint64_t guid;
	unsigned ports_before;
};

static void begin_poll(struct monitor *monitor)
{
	agents_drop_stale(monitor);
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
	if (!agent_ask_next_port(monitor, agent))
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

void monitor_visit_ended(struct monitor *monitor, struct agent *agent)
{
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
	monitor->agents = g_hash_table_new_full(guid_hash, g_int64_equal, NULL, agent_free);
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
	struct port_counters *counters = agent_counters(agent, port);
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
	struct port_counters *counters = agent_counters(agent_for(monitor, port->node), port);

	if (!counters)
		return;
	counters_forget_errors(counters);
	if (monitor->sm->config->observe)
		return;
	counters->must_clear = true;
	monitor_read(monitor, port);
}
