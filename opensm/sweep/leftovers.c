#include "sweep/leftovers.h"

#include "apply/adaptive.h"
#include "sweep/vendor_reads.h"
#include "sweep/vports.h"

enum { RECHECK_MS = 5 * 60 * 1000 };

struct leftovers {
	struct sweeper *sweeper;
	struct timer *timer;
	struct readings *readings; /* while the step runs */
	bool recheck;		   /* what was found is due to be read again */
	bool retry;		   /* a port could not be reached in the last sweep */
};

static void time_to_recheck(void *arg)
{
	struct leftovers *leftovers = arg;
	struct sweeper *sweeper = leftovers->sweeper;

	leftovers->recheck = true;
	if (sweeper->sm->state == SM_MASTER && !sweeper->status.paused)
		sweeper_start_soon(sweeper);
}

struct leftovers *leftovers_new(struct sweeper *sweeper)
{
	struct leftovers *leftovers = g_new0(struct leftovers, 1);

	leftovers->sweeper = sweeper;
	leftovers->timer = timer_new(sweeper->sm->loop, time_to_recheck, leftovers);
	return leftovers;
}

void leftovers_free(struct leftovers *leftovers)
{
	g_clear_pointer(&leftovers->readings, readings_free);
	timer_free(leftovers->timer);
	g_free(leftovers);
}

static void plan_recheck(struct leftovers *leftovers)
{
	const struct ledger *ledger = leftovers->sweeper->sm->ledger;

	if (!timer_running(leftovers->timer) && ledger_count(ledger, LEDGER_ADAPTIVE))
		timer_start(leftovers->timer, RECHECK_MS);
}

/* A blank port names no manager, and virtual ports run only while their physical port does. */
static bool may_have_had_another_manager(const struct sweeper *sweeper, const struct port *port)
{
	const struct sm *sm = sweeper->sm;
	unsigned sm_lid = wire_get(port->info, PI_SM_LID);

	if (!lid_is_unicast(sm_lid) || (!port->node->sw && !port_carries_traffic(port)))
		return false;
	if (!is_taking_over(sweeper))
		return !port->vendor_known ||
		       (port->end->own.in_service && sm_lid != sweeper->own_lid);
	return !port->vendor_known && (sweeper->role == SWEEPER_TAKING_OVER_COLD ||
				       (sm_lid != wire_get(sm->fabric->self->info, PI_LID) &&
					sm_lid != sm->predecessor_lid));
}

static bool is_due(const struct leftovers *leftovers, const struct port *port)
{
	const struct sweeper *sweeper = leftovers->sweeper;

	if (!vendor_reads_apply(port->node))
		return false;
	if (port->node->sw && sweeper->sm->policy->routing.adaptive && !port->node->sw->ar.asked)
		return true;
	if (port->node->sw && (leftovers->recheck || !port->vendor_known) &&
	    (port->node->sw->adaptive || adaptive_is_recorded(sweeper->sm, port->node)))
		return true;
	return may_have_had_another_manager(sweeper, port) ||
	       vports_await_inquiry(sweeper->sm, port);
}

/* Returns the nodes that have a port to read. */
static GPtrArray *choose_ports(struct leftovers *leftovers)
{
	struct sm *sm = leftovers->sweeper->sm;
	GPtrArray *nodes = g_ptr_array_new();

	for_each_node (node, sm->fabric) {
		bool chosen = false;

		if (!node->present ||
		    !(node->needs_setup || leftovers->recheck || leftovers->retry))
			continue;
		for_each_port (port, node) {
			if (!port->end || !port->end->reachable || !port->known)
				continue;
			if (is_due(leftovers, port))
				readings_add(leftovers->readings, port);
			if (g_hash_table_contains(leftovers->readings->by_port, port))
				chosen = true;
			else
				port->vendor_known = true;
		}
		if (chosen)
			g_ptr_array_add(nodes, node);
	}
	return nodes;
}

static void take_in(struct sm *sm, struct port *port, const struct reading *reading)
{
	struct virtualization *state = &port->end->virtualization;

	if (reading->has_vports) {
		state->mode = MAX(state->mode, VIRTUALIZATION_OFF);
		state->stale = true;
		state->failures = 0;
		node_request_setup(port->node);
	} else if (!port->node->sw && state->mode == VIRTUALIZATION_UNKNOWN) {
		state->mode = reading->unanswered ? VIRTUALIZATION_UNKNOWN : VIRTUALIZATION_ABSENT;
		state->failures = reading->unanswered != 0;
	}
	port->vendor_known = !reading->unreachable;
	if (reading->unreachable)
		sm_notify(sm, node_suspected, port->node);
}

/* Returns whether every port could be reached. */
static bool take_in_all(struct leftovers *leftovers, const GPtrArray *nodes)
{
	struct sm *sm = leftovers->sweeper->sm;
	bool reached = true;

	for_each_pointer (struct node, node, nodes)
		for_each_port (port, node) {
			struct reading *reading =
				g_hash_table_lookup(leftovers->readings->by_port, port);

			if (!reading)
				continue;
			if (node->sw && reading->unanswered && !reading->unreachable)
				reading->unreachable = adaptive_note_silence(sm, node);
			take_in(sm, port, reading);
			reached &= !reading->unreachable;
		}
	return reached;
}

static void end_step(struct leftovers *leftovers)
{
	g_clear_pointer(&leftovers->readings, readings_free);
	plan_recheck(leftovers);
}

/* LIDs wait one sweep for a port that was not reached, and no longer: it may never answer. */
static void read_ended(struct pass *pass)
{
	struct sweeper *sweeper = pass->creator;
	struct leftovers *leftovers = sweeper->leftovers;

	if (!pass->stopped) {
		bool reached = take_in_all(leftovers, pass->nodes);

		if (!reached && !leftovers->retry)
			sweep_set_state(sweeper, SWEEP_ABORTED);
		leftovers->retry = !reached;
		leftovers->recheck = false;
	}
	end_step(leftovers);
	sweep_continue(sweeper);
}

enum progress leftovers_read(struct sweeper *sweeper)
{
	struct leftovers *leftovers = sweeper->leftovers;
	struct sm *sm = sweeper->sm;

	if (sm->state != SM_MASTER || !discovery_connected(sweeper->discovery) ||
	    !sm->fabric->self->known)
		return STEP_DONE;
	leftovers->readings = readings_new();

	g_autoptr(GPtrArray) nodes = choose_ports(leftovers);

	if (!nodes->len) {
		leftovers->recheck = leftovers->retry = false;
		end_step(leftovers);
		return STEP_DONE;
	}

	struct pass *pass =
		sweep_start_pass(sweeper, nodes, vendor_read, read_ended, leftovers->readings);

	pass->patient = pass->few_at_a_time = true;
	return STEP_WAITS;
}
