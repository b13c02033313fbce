/*
 * Drives the rounds: observe, plan, apply, publish. Cold start, repair, restart, takeover and
 * reload are the same round on a different starting model. Unless we are master, rounds only read.
 */
#pragma once

#include "plan/shun.h"

struct mft;
struct sweep;

struct sweep_status {
	bool up; /* every port found is Active and routed, and nothing is missing */
	bool busy;
	bool paused;
	const char *missing; /* when not up: what and why */
	uint64_t rounds, full_sweeps, repairs, traps, routes_moved;
	uint64_t last_round_us, last_routing_us;
};

/* Starts discovery on the loop's next turn. */
struct sweep *sweep_new(struct sm *sm, struct mft *mft);
/* For shutdown: starts nothing more, so that the loop can be drained. */
void sweep_halt(struct sweep *sweep);
void sweep_free(struct sweep *sweep);
const struct sweep_status *sweep_status(const struct sweep *sweep);

/*
 * The election's verdicts; it sets sm->state and the MAD engine's lease first.
 *
 * sweep_lead() makes the SA answer from the standby's snapshot if there is one, points all ports
 * at us, and then reads back whatever the old master may have changed. Unless `state_whole`,
 * hosts are asked to register again. sweep_follow() stops serving and writing.
 */
void sweep_lead(struct sweep *sweep, bool state_whole);
void sweep_follow(struct sweep *sweep);
/* Carries on after the lease had lapsed. Without a lease, a master's rounds end after observing. */
void sweep_resume(struct sweep *sweep);

/* While paused, traps and the periodic check start no round; what is asked for still runs. */
void sweep_pause(struct sweep *sweep, bool paused);

/* Reads every node and cable again. */
void sweep_everything(struct sweep *sweep);
/* Reads one node again, and checks the way to it. */
void sweep_node(struct sweep *sweep, struct node *node);

enum rebalance {
	REBALANCE_NOTHING,
	REBALANCE_ROUTES,
	REBALANCE_LANES, /* too; connections that run on their old SLs can then form credit loops */
};

/* Computes the routes afresh instead of repairing them. */
void sweep_rebalance(struct sweep *sweep, enum rebalance what);

/* Calls back after the next round that starts from now on and runs to its end. */
void sweep_when_settled(struct sweep *sweep, loop_fn *then, void *arg);
void sweep_cancel_wait(struct sweep *sweep, void *arg);

/* Moves all routes off a cable between switches, or with port 0 off a whole switch; or back. */
bool sweep_drain(struct sweep *sweep, struct port *port, bool drain, GError **error);

enum port_action { PORT_ACTION_ENABLE, PORT_ACTION_DISABLE, PORT_ACTION_RESET };

/* Acts on the switch's end of the cable. Refuses what would cut the manager off. */
bool sweep_port_action(struct sweep *sweep, struct port *port, enum port_action action,
		       GError **error);
