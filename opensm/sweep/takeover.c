/*
 * What a new master reads, and in which order. If the last one was at rest, its digests vouch for
 * our model, and the read-back comes last. docs/internals/election.md has the stages.
 *
 * LEDGER_AT_REST: one empty record, with a zero byte as its key, while no sweep is unfinished.
 */
#include "sweep/accepted.h"
#include "sweep/digests.h"
#include "sweep/read_back.h"
#include "sweep/saved_tables.h"
#include "sweep/state.h"

void takeover_note_rest(struct sweeper *sweeper, bool at_rest)
{
	if (at_rest)
		ledger_put(sweeper->sm->ledger, LEDGER_AT_REST, "", 1, "", 0);
	else
		ledger_delete(sweeper->sm->ledger, LEDGER_AT_REST, "", 1);
}

static void distrust_nodes(struct fabric *fabric)
{
	for_each_node (node, fabric) {
		if (!node->present)
			continue;
		node_distrust(node);
		if (node->sw)
			node->sw->info_stale = true;
	}
}

void takeover_distrust(struct sweeper *sweeper)
{
	takeover_stop(sweeper);
	sweep_abort(sweeper);
	sweeper->target_void = true;
	distrust_nodes(sweeper->sm->fabric);
	sweeper_read_all(sweeper);
}

void takeover_stop(struct sweeper *sweeper)
{
	sweeper->table_source = TABLES_READ;
	sweeper->status.repairs_first = false;
	read_back_stop(sweeper->read_back);
	digests_expire(sweeper->digests);
}

void takeover_start(struct sweeper *sweeper, bool after_standby)
{
	struct sm *sm = sweeper->sm;
	bool trusts =
		sweeper->role == SWEEPER_TAKING_OVER && ledger_count(sm->ledger, LEDGER_AT_REST);

	sweeper->recheck = true;
	if (trusts && !after_standby) {
		sweeper->table_source = TABLES_OF_FILE;
		saved_tables_load(sm);
		digests_vouch(sweeper->digests, false);
	} else if (trusts && claim_is_possible(sweeper) && sm->fabric->self->peer &&
		   sm->fabric->self->peer->node->sw) {
		sweeper->table_source = TABLES_OF_SNAPSHOT;
		sweeper->status.repairs_first = true;
		distrust_nodes(sm->fabric);
		digests_vouch(sweeper->digests, true);
		discovery_request_all(sweeper->discovery, CHECK_SWITCH);
		set_serving(sm, true);
	} else if (after_standby) {
		takeover_distrust(sweeper);
		if (claim_is_possible(sweeper))
			claim_start(sweeper);
	}
}

/* What comes up needs its ports set up first, which is left to the sweep after the claim. */
static bool has_links_to_bring_up(const struct fabric *fabric)
{
	for_each_node (node, fabric)
		for_each_port (port, node)
			if (node->present && port_is_trunk(port) && port_state(port) != PORT_ACTIVE)
				return true;
	return false;
}

/* By the snapshot's routes, whose graph has every cable that ran then. */
static bool has_lost_links(const struct sm *sm)
{
	const struct graph *graph = sm->routes->graph;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		for (unsigned number = 1; number <= graph->switches[sw].port_count; number++) {
			const struct port *port =
				fabric_place(sm->fabric, graph->switches[sw].guid, number);

			if (graph_port(graph, sw, number)->peer != GRAPH_NONE &&
			    !(port && port->peer))
				return true;
		}
	return false;
}

enum progress end_needless_first_repair(struct sweeper *sweeper)
{
	const struct sm *sm = sweeper->sm;

	if (!sweeper->status.repairs_first)
		return STEP_DONE;
	return has_lost_links(sm) && !has_links_to_bring_up(sm->fabric) ? STEP_DONE :
									  STEP_ENDS_SWEEP;
}

void takeover_note_claimed(struct sweeper *sweeper, bool is_whole)
{
	struct sm *sm = sweeper->sm;

	if (sweeper->table_source != TABLES_OF_SNAPSHOT)
		return;
	/* Until now, traps went to the last master. */
	sweeper->recheck = false;
	discovery_request_all(sweeper->discovery, CHECK_SWITCH);
	for_each_end_port (port, sm->fabric->nodes) {
		if (port->end->must_reregister) { /* a third manager has been at work */
			takeover_distrust(sweeper);
			return;
		}
		if (port->stale || !is_whole)
			discovery_request(sweeper->discovery, port->node, CHECK_OWN_PORTS);
	}
}

enum progress inherit_accepted(struct sweeper *sweeper)
{
	for (guint i = 0; sweeper->table_source && i < sweeper->sweep.switches->len; i++)
		accepted_inherit(sweeper->sm, sweeper->sweep.switches->pdata[i]);
	return STEP_DONE;
}

void takeover_next_stage(struct sweeper *sweeper)
{
	if (sweeper->status.repairs_first) {
		sweeper->status.repairs_first = false;
		sweeper_set_up_all(sweeper);
		claim_start(sweeper);
	} else if (sweeper->table_source && sweeper->role == SWEEPER_LEADING) {
		read_back_start(sweeper->read_back, sweeper->table_source == TABLES_OF_SNAPSHOT);
		sweeper->table_source = TABLES_READ;
	}
}
