/* What the sweep's files share. */
#pragma once

#include "apply/lft.h"
#include "observe/observer.h"
#include "plan/sl_layout.h"
#include "routing/rollout.h"
#include "sweep/sweep.h"

/* Routing and its write order, computed on a worker from input that nothing changes meanwhile. */
struct routing_job {
	const struct graph *graph;
	const struct policy *policy;
	const struct routes *previous;
	const struct routes *published; /* what the multicast trees in force were planned on */
	const uint8_t **in_force;
	GBytes *memo;
	struct sl_layout sl_layout; /* of the connections that are running, then of `routes` */
	enum rebalance rebalance;
	bool adopt, reuse, order_writes;

	const struct routes *routes;
	struct rollout *rollout;
	GError *error;
};

/* What a step of a round that is not a plain pass answers. */
enum progress {
	STEP_DONE,
	STEP_WAITS,	  /* it will call round_continue() when it is done */
	STEP_WAITS_AGAIN, /* the same, but then it is to be taken once more */
	STEP_ENDS_ROUND,  /* there is no need of the steps after it */
};

struct round {
	size_t next_step;
	GPtrArray *nodes;    /* the unsettled ones; all, once the number of lanes changes */
	GPtrArray *switches; /* in the graph's order */
	struct pass *pass;
	struct routing_job job;
	struct goal goal;
	size_t waves_done;
	struct mad_counters before;
	uint64_t started_us, routing_started_us, published_us;
	uint64_t version; /* of the fabric, when the graph was made */
	bool as_master;
	bool routing;	  /* the worker has the job */
	bool awaiting;	  /* and the round waits for it */
	bool aborted;	  /* it takes no further step */
	bool interrupted; /* aborted, because news of a change had waited too long */
	bool incomplete;  /* something is left for the next round */
	bool published;
};

struct sweep {
	struct sm *sm;
	struct mft *mft;
	struct observer *observer;
	struct patrol *patrol;
	struct digests *digests;
	struct leftovers *leftovers;
	struct report *report;
	struct sweep_status status;

	struct round round;
	const struct routes *target; /* the latest computed; published once it is written */
	struct sl_layout sl_layout;  /* the target's */
	uint64_t planned_version;    /* of the fabric, when the target was computed */
	unsigned unjudged_rounds;    /* in a row that have not said whether the subnet is up */
	uint16_t own_lid;	     /* the one that ports were last told */
	char *routing_error;

	bool halted;
	bool wanted;	   /* another round is due */
	bool interrupted;  /* the last round was, so this one is not */
	bool followed;	   /* another manager may have written since we last read everything */
	bool inheriting;   /* a new master, until it first publishes */
	bool state_whole;  /* and the ledger holds every registration that hosts have made */
	bool has_assigned; /* LIDs, since this process started */
	bool target_void;  /* it was computed in another role */
	enum rebalance rebalance;
	bool new_lanes; /* may have been published since ports were last checked against them */
	bool recheck;	/* look for changes from before traps were sent to us */

	struct timer *starter, *interrupter, *undamper;
	uint64_t start_ms, ended_ms; /* of the next round and of the last */
	uint64_t hold_off_ms;	     /* between rounds, while changes keep coming */
	uint64_t retry_ms;	     /* between rounds, while they end incomplete */
	uint64_t heed_strangers_ms;  /* until then, traps from unknown LIDs start nothing */
	GPtrArray *passes;	     /* those outside rounds */
	struct pass *claim;
	unsigned claim_stage;
	GArray *waiters;
};

/* sweep.c */
void sweep_start_soon(struct sweep *sweep);
void sweep_unsettle_all(struct sweep *sweep);
/* Something was seen to change: look at a node soon, cutting a long round short. */
void sweep_suspect(struct sweep *sweep, struct node *node, enum check checks);
void sweep_round_ended(struct sweep *sweep);
/* A pass outside the rounds, whose `arg` is the sweep. Its `done` must call sweep_pass_ended(). */
struct pass *sweep_pass(struct sweep *sweep, GPtrArray *nodes, pass_visit_fn *visit,
			pass_done_fn *done);
pass_done_fn sweep_pass_ended;

/* round.c */
void round_start(struct sweep *sweep);
loop_fn round_continue;
void round_abort(struct sweep *sweep);
void round_clear(struct round *round);

typedef enum progress step_fn(struct sweep *sweep);

/* planning.c */
step_fn plan_round, start_routing, await_routing;
void record_memo(struct sm *sm);

/* service.c */
void note_reregistration(struct sweep *sweep);
step_fn order_around_trees;
step_fn publish, follow_lanes;
void announce_ports(struct sweep *sweep);
void set_serving(struct sm *sm, bool serving);

/* claim.c */
bool claim_is_possible(const struct sweep *sweep);
void claim_start(struct sweep *sweep);

/* keys.c */
void keys_refresh(struct sm *sm);
/* Returns whether the configured key was new to the ledger. */
bool keys_record(struct sm *sm);

/* traps.c */
mad_listener_fn handle_trap;
