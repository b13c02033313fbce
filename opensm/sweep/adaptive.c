#include "sweep/adaptive.h"

#include <string.h>

#include "apply/adaptive.h"
#include "apply/adaptive_setup.h"
#include "apply/adaptive_tables.h"
#include "routing/adaptive.h"
#include "sweep/vendor_reads.h"

static const struct event_type on_event = { "adaptive_routing_on", SEVERITY_INFO, RATE_LIMITED };

/* Notes by LID whose packets may arrive out of order. If that has changed, all entries are due. */
static void list_receivers(struct sweeper *sweeper, struct goal *goal)
{
	const struct fabric *fabric = sweeper->sm->fabric;
	g_autofree bool *old = sweeper->adaptive.reorders;
	bool *reorders = sweeper->adaptive.reorders = g_new0(bool, LID_UNICAST_MAX + 1);

	for (unsigned lid = 1; lid <= fabric->top_lid; lid++)
		reorders[lid] =
			fabric_port_at(fabric, lid) && fabric_port_at(fabric, lid)->end->reorders;
	goal->reorders = reorders;
	if (old && !memcmp(old, reorders, (LID_UNICAST_MAX + 1) * sizeof(*old)))
		return;
	for_each_node (node, fabric)
		if (node->sw)
			node->sw->ar.in_step = false;
}

/* In a sweep */

static bool same_groups(const struct port_groups *a, int32_t in_a, const struct port_groups *b,
			int32_t in_b)
{
	return a->count == b->count && a->words == b->words && a->tables[in_a] == b->tables[in_b] &&
	       a->graph->top_lid == b->graph->top_lid &&
	       !memcmp(a->numbers, b->numbers, (a->graph->top_lid + 1UL) * sizeof(*a->numbers)) &&
	       !memcmp(group_mask(a, in_a, 0), group_mask(b, in_b, 0),
		       (size_t)a->count * a->words * sizeof(*a->masks));
}

/* Our own switches hold no port in a group that the published routes do not have there. */
static void make_way_at_ours(struct pass *pass, struct node *node, const struct routing_task *task)
{
	struct adaptive_switch *ar = &node->sw->ar;
	int32_t was = task->groups_last ? graph_find_switch(task->published->graph, node->guid) :
					  GRAPH_NONE;

	if (was != GRAPH_NONE && ar->in_step &&
	    same_groups(task->published->groups, was, task->routes->groups, node->sw->index))
		return;
	ar->in_step = false;
	if (was == GRAPH_NONE || ar->rigid)
		adaptive_suspend(pass, node);
	else
		adaptive_narrow(pass, node);
}

/* Whether its LFT is to be believed. If not, that is written whole before the switch uses it. */
static bool lft_was_kept_up(const struct sm *sm, const struct node *node)
{
	if (!sm->policy->routing.adaptive && adaptive_recorded_blocks(sm, node) < 0)
		return false;
	for (unsigned lid = 1; lid < node->sw->lft_size; lid++)
		if (node->sw->lft[lid] && node->sw->lft[lid] <= node->port_count)
			return true;
	return false;
}

static void make_way(struct pass *pass, struct node *node)
{
	const struct sweep *sweep = &((struct sweeper *)pass->creator)->sweep;
	struct switch_state *sw = node->sw;

	if (sw->adaptive == ADAPTIVE_FOREIGN && lft_was_kept_up(pass->sm, node))
		sw->adaptive = ADAPTIVE_INHERITED;
	if (sw->adaptive == ADAPTIVE_OURS)
		make_way_at_ours(pass, node, &sweep->task);
	else if (sw->adaptive == ADAPTIVE_INHERITED &&
		 (!sweep->task.routes->groups || sweep->adds_turns))
		adaptive_suspend(pass, node);
}

static void way_made(struct pass *pass)
{
	if (pass->incomplete)
		sweep_set_state(pass->creator, SWEEP_ABORTED);
	sweep_continue(pass->creator);
}

enum progress make_way_for_routes(struct sweeper *sweeper)
{
	struct sweep *sweep = &sweeper->sweep;
	bool any = false, unknown = false;

	for_each_pointer (const struct node, node, sweep->switches) {
		any |= node->sw->adaptive != ADAPTIVE_OFF;
		unknown |= node->sw->adaptive == ADAPTIVE_FOREIGN;
	}
	if (!any)
		return STEP_DONE;
	/* The verifier has seen neither those tables nor those trees. */
	sweep->task.groups_last &= !unknown && !sweep->goal.trees.tables.blocks;
	sweep->adds_turns = changes_routes(&sweep->task);
	list_receivers(sweeper, &sweep->goal);
	sweep_start_pass(sweeper, sweep->switches, make_way, way_made, &sweep->goal);
	return STEP_WAITS;
}

/* Between sweeps */

static void start_round(struct sweeper *sweeper);

static void report(struct sweeper *sweeper)
{
	unsigned on = 0, all = 0;

	for_each_node (node, sweeper->sm->fabric) {
		all += node->present && node->sw;
		on += node->present && node->sw && node->sw->adaptive == ADAPTIVE_OURS;
	}
	if (on && sweeper->adaptive.turned_on)
		emit(sweeper->sm->events, &on_event, NULL,
		     "adaptive routing on: at %u of %u switches", on, all);
	sweeper->adaptive.turned_on = false;
}

/* Whatever leaves a round incomplete also starts a sweep, after which they go on. */
static void round_ended(struct pass *pass)
{
	struct sweeper *sweeper = pass->creator;

	if (sweeper->wanted)
		sweeper_start_soon(sweeper);
	else if (sweeper->adaptive.has_worked && !pass->incomplete)
		start_round(sweeper);
	else if (!pass->incomplete)
		report(sweeper);
}

static void take_step(struct pass *pass, struct node *node)
{
	struct adaptive_work *work = &((struct sweeper *)pass->creator)->adaptive;
	bool was_off = node->sw->adaptive == ADAPTIVE_OFF;

	if (lft_is_known(node, work->goal.graph))
		work->has_worked |= adaptive_take_step(pass, node);
	work->turned_on |= was_off && node->sw->adaptive == ADAPTIVE_OURS;
}

static void start_pass(struct sweeper *sweeper, GPtrArray *nodes, pass_visit_fn *visit,
		       pass_done_fn *done, void *arg)
{
	struct pass *pass = pass_start(sweeper->sm, nodes, visit, done, arg);

	pass->creator = sweeper;
	pass->patient = true;
	pass_keep(&sweeper->adaptive.pass, pass);
}

/* A host that does not say that it can reorder packets is taken not to. */
static void hosts_read(struct pass *pass)
{
	struct adaptive_work *work = &((struct sweeper *)pass->creator)->adaptive;

	for_each_end_port (port, pass->nodes)
		port->end->reorders_known |=
			!pass->stopped && g_hash_table_contains(work->readings->by_port, port);
	g_clear_pointer(&work->readings, readings_free);
	work->has_worked = true;
	pass->incomplete = pass->stopped;
	round_ended(pass);
}

static bool read_hosts(struct sweeper *sweeper)
{
	g_autoptr(GPtrArray) hosts = g_ptr_array_new();
	struct readings *readings = readings_new();

	readings->capabilities_only = true;
	for_each_node (node, sweeper->sm->fabric) {
		guint before = g_hash_table_size(readings->by_port);

		for_each_port (port, node)
			if (!node->sw && port_reachable(port) && !port->end->reorders_known &&
			    vendor_reads_apply(node))
				readings_add(readings, port);
		if (g_hash_table_size(readings->by_port) > before)
			g_ptr_array_add(hosts, node);
	}
	if (!hosts->len) {
		readings_free(readings);
		return false;
	}
	sweeper->adaptive.readings = readings;
	start_pass(sweeper, hosts, vendor_read, hosts_read, readings);
	sweeper->adaptive.pass->few_at_a_time = true;
	return true;
}

/* No switch is turned on beside one whose tables are yet to be read, or to be turned off. */
static GPtrArray *choose_switches(const struct sm *sm)
{
	g_autoptr(GPtrArray) capable = g_ptr_array_new();
	g_autoptr(GPtrArray) inherited = g_ptr_array_new();
	bool stopping = false;

	for_each_node (node, sm->fabric) {
		if (!node->present || !node->sw || !node->sw->ar.capable)
			continue;
		g_ptr_array_add(capable, node);
		if (node->sw->adaptive == ADAPTIVE_INHERITED)
			g_ptr_array_add(inherited, node);
		stopping |= node->sw->adaptive == ADAPTIVE_TO_STOP;
	}
	return g_ptr_array_ref(inherited->len || stopping ? inherited : capable);
}

/* A round takes one step at each switch. */
static void start_round(struct sweeper *sweeper)
{
	struct adaptive_work *work = &sweeper->adaptive;
	const struct sm *sm = sweeper->sm;

	if (sweeper->halted || sweeper->role != SWEEPER_LEADING)
		return;

	g_autoptr(GPtrArray) switches = choose_switches(sm);

	if (!switches->len || (sm->routes->groups && read_hosts(sweeper)))
		return;
	work->goal = (struct goal){ sm->routes->graph, sm->routes };
	work->has_worked = false;
	list_receivers(sweeper, &work->goal);
	start_pass(sweeper, switches, take_step, round_ended, &work->goal);
}

void adaptive_resume(struct sweeper *sweeper)
{
	const struct sm *sm = sweeper->sm;

	/* Groups that go with tables that are only trusted could close a loop with the real ones.
	 */
	if (sweeper->status.reading_back)
		return;
	if (!sweeper->wanted && (sm->routes->groups || ledger_count(sm->ledger, LEDGER_ADAPTIVE)))
		start_round(sweeper);
}

bool adaptive_yields(struct sweeper *sweeper)
{
	if (sweeper->adaptive.pass)
		pass_stop(sweeper->adaptive.pass);
	return !sweeper->adaptive.pass;
}

bool sweeper_hold_adaptive(struct sweeper *sweeper, bool held)
{
	if (sweeper->adaptive.held == held)
		return false;
	sweeper->adaptive.held = held;
	sweeper->sm->fabric->version++;
	sweeper_start_soon(sweeper);
	return true;
}

bool sweeper_is_static(const struct sweeper *sweeper)
{
	const struct sm *sm = sweeper->sm;

	for_each_node (node, sm->fabric)
		if (node->present && node->sw && node->sw->adaptive != ADAPTIVE_OFF &&
		    node->sw->adaptive != ADAPTIVE_STUCK && adaptive_recorded_blocks(sm, node) >= 0)
			return false;
	return true;
}

void adaptive_work_clear(struct adaptive_work *work)
{
	g_clear_pointer(&work->readings, readings_free);
	g_free(work->reorders);
}
