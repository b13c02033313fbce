/* The `metrics` command: Prometheus' text format. docs/monitoring.md lists the families. */
#include "console/commands.h"
#include "console/health.h"
#include "ha/ha.h"
#include "mcast/groups.h"
#include "monitor/monitor.h"
#include "routing/tiers.h"
#include "sa/sa.h"
#include "store/store.h"
#include "sweep/watch.h"

enum { TEXT_PIECE_BYTES = 8192 };

#define REPORTED_WAIT_SHARE 0.01F

enum traffic_detail { TRAFFIC_NONE, TRAFFIC_SWITCHES, TRAFFIC_PORTS };

const char *const traffic_details[] = { "none", "switches", "ports", NULL };

struct scrape {
	enum traffic_detail detail;
	const struct graph *graph; /* NULL, like `levels`, before the first routes */
	uint8_t *levels;
	int32_t level; /* of the node being written */
	GString *text;
	GString *opening;   /* of the samples of the node being written, up to the port's number */
	const char *family; /* the one being written, without "ibsmd_" */
	struct census census;
	unsigned pass;
};

static void free_scrape(void *arg)
{
	struct scrape *scrape = arg;

	g_clear_pointer(&scrape->graph, graph_unref);
	g_free(scrape->levels);
	g_string_free(scrape->text, true);
	g_string_free(scrape->opening, true);
	g_free(scrape);
}

static void family(struct scrape *scrape, const char *name, const char *help)
{
	scrape->family = name;
	g_string_append_printf(scrape->text, "# HELP ibsmd_%s %s\n# TYPE ibsmd_%s %s\n", name, help,
			       name, g_str_has_suffix(name, "_total") ? "counter" : "gauge");
}

/* `opening` is the label's name with what goes before and after it, as in ",port=". */
static void label(struct scrape *scrape, const char *opening, const char *value)
{
	append_text(scrape->text, opening);
	append_quoted(scrape->text, value);
}

static void end_sample(struct scrape *scrape, uint64_t value)
{
	append_text(scrape->text, "} ");
	append_number(scrape->text, value);
	g_string_append_c(scrape->text, '\n');
}

static void end_share(struct scrape *scrape, float share)
{
	char number[G_ASCII_DTOSTR_BUF_SIZE];

	g_string_append_printf(scrape->text, "} %s\n",
			       g_ascii_formatd(number, sizeof(number), "%.4f", share));
}

static void sample(struct scrape *scrape, const char *opening, const char *name, uint64_t value)
{
	append_text(scrape->text, "ibsmd_");
	append_text(scrape->text, scrape->family);
	label(scrape, opening, name);
	end_sample(scrape, value);
}

static void single(struct scrape *scrape, const char *name, const char *help, double value)
{
	char number[G_ASCII_DTOSTR_BUF_SIZE];

	family(scrape, name, help);
	g_string_append_printf(scrape->text, "ibsmd_%s %s\n", name,
			       g_ascii_formatd(number, sizeof(number), "%.15g", value));
}

static void write_singles(struct scrape *scrape, const struct manager *manager)
{
	const struct sweeper_status *sweeper = sweeper_status(manager->sweeper);
	const struct mad_counters *mads = mad_engine_counters(manager->sm.mad);
	const struct monitor_status *poll = monitor_status(manager->monitor);
	const struct sa_counters *sa = sa_counters(manager->sa);
	const struct {
		const char *name, *help;
		uint64_t value;
	} rows[] = {
		{ "subnet_up", "1 if this is the master and nothing is missing.",
		  manager->sm.serving && sweeper->up },
		{ "start_time_seconds", "When the process started.", manager->started_ms / 1000 },
		{ "reload_failed", "1 if the last reload was refused.",
		  manager->reload_error != NULL },
		{ "store_failing", "1 if state is not being saved.",
		  manager->store && store_trouble(manager->store) },
		{ "sweeps_paused", "1 after ibsmctl sweep off.", sweeper->paused },
		{ "rounds_total", "Sweeps of the fabric.", sweeper->sweeps },
		{ "full_sweeps_total", "Sweeps that read everything.", sweeper->full_sweeps },
		{ "repairs_total", "Repairs of the routes.", sweeper->repairs },
		{ "routes_moved_total", "Table entries that changed port.", sweeper->routes_moved },
		{ "traps_total", "Traps received.", sweeper->traps },
		{ "smp_gets_total", "SMP Gets sent.", mads->smp_gets },
		{ "smp_sets_total", "SMP Sets sent.", mads->smp_sets },
		{ "mad_retries_total", "MADs sent again.", mads->retries },
		{ "mad_timeouts_total", "MADs never answered.", mads->timeouts },
		{ "mad_malformed_total", "MADs dropped as malformed.", mads->malformed },
		{ "sa_shed_total", "SA requests dropped as stale or in a flood.", sa->shed },
		{ "sa_joins_total", "Multicast joins.", sa->joins },
		{ "sa_joins_refused_total", "Multicast joins refused.", sa->joins_refused },
		{ "services", "Registered services.", sa->services },
		{ "subscriptions", "Subscriptions to traps.", sa->subscriptions },
		{ "multicast_groups", "Multicast groups.", groups_count(manager->groups) },
		{ "multicast_members", "Memberships of all groups.",
		  groups_member_count(manager->groups) },
		{ "port_polls_total", "Polls of all port counters.", poll->polls },
		{ "port_polls_unanswered_total", "Counter queries with no usable answer.",
		  poll->unanswered },
		{ "port_saturations_total", "Times that a port's counters were found stuck.",
		  poll->saturations },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(rows); i++)
		single(scrape, rows[i].name, rows[i].help, (double)rows[i].value);
	single(scrape, "last_round_seconds", "Length of the last sweep.",
	       (double)sweeper->last_sweep_us / 1e6);
	single(scrape, "last_routing_seconds", "Length of the last route computation.",
	       (double)sweeper->last_routing_us / 1e6);
}

static void write_audit(struct scrape *scrape, const struct manager *manager)
{
	const struct watch_status *status = sweeper_watch_status(manager->sweeper);

	if (!status || !status->audit)
		return;
	single(scrape, "observed_lost_routes",
	       "Routes between hosts that the master's tables lose.",
	       (double)status->audit->lost_pairs);
	single(scrape, "observed_credit_loop", "1 if the master's tables can deadlock on one VL.",
	       status->audit->credit_loop != NULL);
}

static void write_managers(struct scrape *scrape, const struct manager *manager)
{
	g_autoptr(GArray) infos = ha_managers(manager->ha);
	unsigned in_step = 0, unknown = 0, differing = 0, masters = 0;

	for_each_element (const struct manager_info, info, infos) {
		in_step += info->state == SM_STANDBY && info->replica == REPLICA_IN_STEP;
		unknown += info->unknown && !info->is_self;
		differing += info->config_differs;
		masters += info->state == SM_MASTER;
	}
	if (manager->sm.config->observe)
		single(scrape, "observed_masters", "Managers that answer an observer as master.",
		       masters);
	write_audit(scrape, manager);
	family(scrape, "build_info", "The version.");
	sample(scrape, "{version=", IBSMD_VERSION, 1);
	family(scrape, "state", "1 for this manager's state in the election.");
	for (enum sm_state state = SM_NOT_ACTIVE; state <= SM_MASTER; state++)
		sample(scrape, "{state=", sm_state_name(state), state == manager->sm.state);
	single(scrape, "standbys_in_step", "Standbys that hold all of the master's state.",
	       in_step);
	single(scrape, "unknown_managers", "Managers that are not trusted or not known.", unknown);
	single(scrape, "differing_managers", "Managers whose files are not the policy in force.",
	       differing);
}

static void write_activity(struct scrape *scrape, const struct manager *manager)
{
	const struct sa_attribute_counters *attributes = sa_counters(manager->sa)->attributes;
	const GArray *counts = history_counts(manager->history);

	family(scrape, "sa_requests_total", "SA requests.");
	for (unsigned i = 0; i < SA_ATTRIBUTE_COUNT; i++)
		if (attributes[i].name)
			sample(scrape, "{attribute=", attributes[i].name, attributes[i].requests);
	family(scrape, "sa_refusals_total", "SA requests answered with an error.");
	for (unsigned i = 0; i < SA_ATTRIBUTE_COUNT; i++)
		if (attributes[i].name)
			sample(scrape, "{attribute=", attributes[i].name, attributes[i].refusals);
	family(scrape, "events_total", "Events.");
	for_each_element (const struct event_count, count, counts)
		sample(scrape, "{type=", count->type->name, count->count);
}

static void write_census(struct scrape *scrape)
{
	const struct census *census = &scrape->census;

	family(scrape, "nodes", "Nodes on the fabric.");
	sample(scrape, "{type=", "switch", census->switches);
	sample(scrape, "{type=", "host", census->hosts);
	sample(scrape, "{type=", "router", census->routers);
	sample(scrape, "{type=", "helper", census->helpers);
	single(scrape, "absent_nodes", "Nodes that have left the fabric.", census->absent);
	family(scrape, "links", "Cables, by the worst that is wrong with them.");
	for (enum health health = 0; health <= HEALTH_OK; health++)
		sample(scrape, "{health=", health_name(health), census->links[health]);
}

/* 0 for an adapter, 1 for a leaf, and so on; GRAPH_NONE for a switch that has no routes. */
static int32_t level_of(const struct scrape *scrape, const struct node *node)
{
	if (!node->sw)
		return 0;

	int32_t sw = scrape->graph ? graph_find_switch(scrape->graph, node->guid) : GRAPH_NONE;

	return sw == GRAPH_NONE ? GRAPH_NONE : scrape->levels[sw];
}

static void level_label(struct scrape *scrape, const char *opening, int32_t level)
{
	append_text(scrape->text, opening);
	append_text(scrape->text, "\"");
	if (level != GRAPH_NONE)
		append_number(scrape->text, level);
	append_text(scrape->text, "\"");
}

static void open_node(struct scrape *scrape, const struct node *node)
{
	append_text(scrape->opening, "ibsmd_");
	append_text(scrape->opening, scrape->family);
	append_text(scrape->opening, "{node=");
	append_quoted(scrape->opening, node->name);
	append_text(scrape->opening, ",guid=");
	append_hex(scrape->opening, node->guid, 16);
	scrape->level = level_of(scrape, node);
}

static void begin_node_sample(struct scrape *scrape, const struct node *node)
{
	if (!scrape->opening->len)
		open_node(scrape, node);
	append_bytes(scrape->text, scrape->opening->str, scrape->opening->len);
}

static void begin_switch_sample(struct scrape *scrape, const struct node *node)
{
	begin_node_sample(scrape, node);
	level_label(scrape, ",level=", scrape->level);
}

static void begin_port_sample(struct scrape *scrape, const struct port *port)
{
	begin_node_sample(scrape, port->node);
	append_text(scrape->text, ",port=\"");
	append_number(scrape->text, port->number);
	append_text(scrape->text, "\"");
}

/* `peer` may be NULL. */
static void begin_cable_sample(struct scrape *scrape, const struct port *port,
			       const struct port *peer)
{
	begin_port_sample(scrape, port);
	level_label(scrape, ",level=", scrape->level);
	label(scrape, ",peer=", peer ? port_label(peer).text : "");
	level_label(scrape, ",peer_level=", peer ? level_of(scrape, peer->node) : GRAPH_NONE);
}

/* The cables of a switch that is gone are no news of their own, nor is one that was drained. */
static void write_lost_cable(struct call *call, const struct port *port, enum counter unused)
{
	if (port->peer || !port->node->present)
		return;

	struct link_status link = link_status(call->manager, port);
	const struct port *far =
		fabric_place(call->sm->fabric, link.drops.peer.node_guid, link.drops.peer.port);

	if (!cable_is_lost(call->manager, port, &link, far) ||
	    (far && far->node->sw && !far->node->present))
		return;
	begin_cable_sample(call->state, port, far);
	end_sample(call->state, 1);
}

static void write_lost_switch(struct call *call, const struct port *port, enum counter unused)
{
	if (port->node->present || !history_drops(call->manager->history, port).recent ||
	    drain_is_set(call->sm, port))
		return;
	begin_node_sample(call->state, port->node);
	end_sample(call->state, 1);
}

static struct usage usage_of(const struct call *call, const struct port *port)
{
	const struct port_counters *counters =
		port->peer && sm_is_watching(call->sm) ?
			monitor_counters(call->manager->monitor, port) :
			NULL;

	return counters ? recent_usage(counters) : (struct usage){ 0 };
}

static void write_recent_errors(struct call *call, const struct port *port, enum counter unused)
{
	if (!monitor_errors(call->manager->monitor, port) || !usage_of(call, port).errors)
		return;
	begin_cable_sample(call->state, port, port->peer);
	end_sample(call->state, usage_of(call, port).errors);
}

static void write_waiting(struct call *call, const struct port *port, enum counter unused)
{
	float share = usage_waited(usage_of(call, port));

	if (share < REPORTED_WAIT_SHARE)
		return;
	begin_cable_sample(call->state, port, port->peer);
	end_share(call->state, share);
}

static void write_switch_total(struct call *call, const struct port *own, enum counter counter)
{
	uint64_t total = 0;

	for_each_port (port, own->node) {
		const struct port_counters *counters =
			monitor_counters(call->manager->monitor, port);

		total += counters ? counter_total(counters, counter) : 0;
	}
	if (!total)
		return;
	begin_switch_sample(call->state, own->node);
	end_sample(call->state, total);
}

static void write_busiest(struct call *call, const struct port *own, enum counter unused)
{
	float busiest = 0;

	if (!own->node->present || !sm_is_watching(call->sm))
		return;
	for_each_port (port, own->node)
		busiest = MAX(busiest, usage_sent(usage_of(call, port)));
	begin_switch_sample(call->state, own->node);
	end_share(call->state, busiest);
}

static void write_problem(struct call *call, const struct port *port, enum counter unused)
{
	if (!starts_cable(port) || !port->node->present)
		return;

	enum health health = link_status(call->manager, port).health;

	if (!health_is_problem(health))
		return;
	begin_port_sample(call->state, port);
	label(call->state, ",peer=", port->peer ? port_label(port->peer).text : "");
	label(call->state, ",health=", health_name(health));
	end_sample(call->state, 1);
}

static void write_errors(struct call *call, const struct port *port, enum counter unused)
{
	const struct port_counters *counters = monitor_errors(call->manager->monitor, port);

	for (enum counter counter = 0; counters && counter < ERROR_COUNTERS; counter++) {
		if (!counter_total(counters, counter))
			continue;
		begin_port_sample(call->state, port);
		label(call->state, ",counter=", counter_facts(counter)->name);
		end_sample(call->state, counter_total(counters, counter));
	}
}

static void write_traffic(struct call *call, const struct port *port, enum counter counter)
{
	const struct port_counters *counters = monitor_counters(call->manager->monitor, port);

	if (counters) {
		begin_cable_sample(call->state, port, port->peer);
		end_sample(call->state, counter_total(counters, counter));
	}
}

/* A family's samples must stand together, so each takes a pass over the fabric. */
static const struct port_family {
	const char *name, *help;
	void (*write)(struct call *call, const struct port *port, enum counter counter);
	enum counter counter;
	enum traffic_detail detail; /* the least that has it */
	bool of_switches;	    /* `write` gets their port 0; otherwise all other ports */
} passes[] = {
	{ "link_problem", "1 for each cable that has a problem.", write_problem },
	{ "port_errors_total", "A port's error counters, where not 0.", write_errors },
	{ "link_down", "1 for each cable that dropped within the day, and is still down.",
	  write_lost_cable },
	{ "switch_down", "1 for each switch that left within the day, and is still gone.",
	  write_lost_switch, .of_switches = true },
	{ "port_recent_errors",
	  "Errors of the signal in the last five to ten minutes, where not 0.",
	  write_recent_errors },
	{ "port_wait_ratio",
	  "The share of the last five to ten minutes spent waiting to send, from 0.01.",
	  write_waiting },
	{ "switch_transmit_bytes_total", "Bytes sent by all of a switch's ports.",
	  write_switch_total, COUNTER_TRANSMIT_BYTES, TRAFFIC_SWITCHES, true },
	{ "switch_transmit_wait_ticks_total", "Ticks that they waited.", write_switch_total,
	  COUNTER_TRANSMIT_WAIT, TRAFFIC_SWITCHES, true },
	{ "switch_busiest_port_ratio",
	  "The highest share of line rate among them, in the last five to ten minutes.",
	  write_busiest, 0, TRAFFIC_SWITCHES, true },
	{ "port_transmit_bytes_total", "Bytes sent.", write_traffic, COUNTER_TRANSMIT_BYTES,
	  TRAFFIC_PORTS },
	{ "port_receive_bytes_total", "Bytes received.", write_traffic, COUNTER_RECEIVE_BYTES,
	  TRAFFIC_PORTS },
	{ "port_transmit_packets_total", "Packets sent.", write_traffic, COUNTER_TRANSMIT_PACKETS,
	  TRAFFIC_PORTS },
	{ "port_receive_packets_total", "Packets received.", write_traffic, COUNTER_RECEIVE_PACKETS,
	  TRAFFIC_PORTS },
	{ "port_transmit_wait_ticks_total", "Ticks with data but no credit to send it.",
	  write_traffic, COUNTER_TRANSMIT_WAIT, TRAFFIC_PORTS },
};

static void flush(struct call *call, size_t least)
{
	struct scrape *scrape = call->state;

	if (scrape->text->len >= least) {
		call_text(call, scrape->text->str);
		g_string_truncate(scrape->text, 0);
	}
}

static void write_node(struct call *call, struct node *node)
{
	const struct scrape *scrape = call->state;
	const struct port_family *pass = &passes[scrape->pass - 1];

	g_string_truncate(scrape->opening, 0);
	for_each_port (port, node)
		if (!port->number == pass->of_switches)
			pass->write(call, port, pass->counter);
	flush(call, TEXT_PIECE_BYTES);
}

static bool has_problems(const struct census *census)
{
	for (enum health health = 0; health_is_problem(health); health++)
		if (census->links[health])
			return true;
	return false;
}

static void next_pass(struct call *call)
{
	struct scrape *scrape = call->state;
	const struct port_family *pass = &passes[scrape->pass];

	if (scrape->pass++ == G_N_ELEMENTS(passes) || pass->detail > scrape->detail) {
		flush(call, 0);
		return;
	}
	family(scrape, pass->name, pass->help);
	if (pass->write == write_problem && !has_problems(&scrape->census))
		call->step = next_pass;
	else
		call_visit(call, write_node, next_pass);
}

static void write_summary(struct call *call)
{
	write_managers(call->state, call->manager);
	write_singles(call->state, call->manager);
	write_activity(call->state, call->manager);
	write_census(call->state);
	call->step = next_pass;
}

static void count_node(struct call *call, struct node *node)
{
	struct scrape *scrape = call->state;

	census_add(&scrape->census, call->manager, node);
}

static void begin_scrape(struct call *call)
{
	struct scrape *scrape = call_keep(call, g_new0(struct scrape, 1), free_scrape);

	scrape->text = g_string_new(NULL);
	scrape->opening = g_string_new(NULL);
	if (call->sm->routes) {
		scrape->graph = graph_ref(call->sm->routes->graph);
		scrape->levels = routes_tiers(call->sm->routes);
	}

	const char *traffic = call_flag(call, "brief")	   ? "none" :
			      call_string(call, "traffic") ?:
							     "ports";

	while (!g_str_equal(traffic_details[scrape->detail], traffic))
		scrape->detail++;
	call_visit(call, count_node, write_summary);
}

void show_metrics(struct call *call)
{
	if (g_strv_contains(traffic_details, call_string(call, "traffic") ?: "ports"))
		freshen_counters(call, begin_scrape);
	else
		call_fail(call, FAULT_USAGE, TRAFFIC_HINT);
}
