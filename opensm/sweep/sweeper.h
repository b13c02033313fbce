/*
 * Drives the sweeps: discover, plan, apply, publish. Cold start, repair, restart, takeover and
 * reload are the same sweep on a different starting model. Unless we are master, sweeps only read.
 */
#pragma once

#include "plan/exclusion.h"

struct mft;
struct sweeper;
struct tenants;

struct sweeper_status {
	bool up; /* every port found is Active and routed, and nothing is missing */
	bool busy;
	bool paused;
	bool repairs_first;  /* a new master sweeps only for lost cables, before it claims the ports
			      */
	bool reading_back;   /* it compares the fabric with what it has taken on trust */
	const char *missing; /* when not up: what and why */
	uint64_t sweeps, full_sweeps, repairs, traps, routes_moved;
	uint64_t last_sweep_us, last_routing_us;
};

/* Starts discovery on the loop's next turn. */
struct sweeper *sweeper_new(struct sm *sm, struct mft *mft, struct tenants *tenants);
/* For shutdown: starts nothing more, so that the loop can be drained. */
void sweeper_halt(struct sweeper *sweeper);
void sweeper_free(struct sweeper *sweeper);
const struct sweeper_status *sweeper_status(const struct sweeper *sweeper);

/* Called by manager/order.c; core/sm.h says when. */
void sweeper_on_node_suspected(struct sweeper *sweeper, struct node *node);
void sweeper_on_vport_suspected(struct sweeper *sweeper, struct port *port, unsigned index);
void sweeper_on_own_link_changed(struct sweeper *sweeper, bool up);
void sweeper_on_reconfigured(struct sweeper *sweeper);
void sweeper_on_record_changed(struct sweeper *sweeper, const struct ledger_record *record);

/*
 * The election's decisions; it sets sm->state and the MAD engine's lease first.
 *
 * sweeper_lead() starts the stages of takeover.c. Unless `ledger_complete`, hosts are asked to
 * register again. sweeper_follow() stops serving and writing.
 */
void sweeper_lead(struct sweeper *sweeper, bool ledger_complete);
void sweeper_follow(struct sweeper *sweeper);
/* Carries on after the lease had lapsed. Without a lease, a master's sweeps end after discovery. */
void sweeper_resume(struct sweeper *sweeper);

/* While paused, traps and the light sweep start no sweep; what is asked for still runs. */
void sweeper_pause(struct sweeper *sweeper, bool paused);

/* While held, routes are static whatever the policy says. Returns whether that is a change. */
bool sweeper_hold_adaptive(struct sweeper *sweeper, bool held);
/* Whether no switch is left that routes by adaptive tables of ours, and can be turned off. */
bool sweeper_is_static(const struct sweeper *sweeper);

/* Reads every node and cable again. */
void sweeper_read_all(struct sweeper *sweeper);
/* Reads one node again, and checks the way to it. */
void sweeper_read_node(struct sweeper *sweeper, struct node *node);

enum rebalance {
	REBALANCE_NOTHING,
	REBALANCE_ROUTES,
	REBALANCE_LANES, /* too; connections that run on their old SLs can then form credit loops */
};

/* Computes the routes afresh instead of repairing them. */
void sweeper_rebalance(struct sweeper *sweeper, enum rebalance what);

/* Calls back after the next sweep that starts from now on and runs to its end. */
void sweeper_when_settled(struct sweeper *sweeper, waiter_fn *then, void *arg);
void sweeper_cancel_wait(struct sweeper *sweeper, void *arg);

/* Moves all routes off a cable between switches, or with port 0 off a whole switch; or back. */
bool sweeper_drain(struct sweeper *sweeper, struct port *port, bool drain, GError **error);

enum port_action { PORT_ACTION_ENABLE, PORT_ACTION_DISABLE, PORT_ACTION_RESET };

/* Acts on the switch's end of the cable. Refuses what would cut the manager off. */
bool sweeper_port_action(struct sweeper *sweeper, struct port *port, enum port_action action,
			 GError **error);
/* Vouches for what is on the cable of a port; see core/host_cables.h. For a master. */
bool sweeper_trust_cable(struct sweeper *sweeper, struct port *port, GError **error);
