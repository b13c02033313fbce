/* What the sweep's files share. */
#pragma once

#include "apply/lft.h"
#include "discovery/discovery.h"
#include "plan/sl_layout.h"
#include "routing/rollout.h"
#include "sweep/sweeper.h"
#include "tenants/tenants.h"

/* Routing and its write order, computed on a worker from input that nothing changes meanwhile. */
struct routing_task {
	const struct graph *graph;
	const struct policy *policy;
	const struct routes *previous;
	struct review *review;
	const struct routes *published; /* what the multicast trees in force were planned on */
	const uint8_t **in_force;
	GBytes *memo;
	GPtrArray *jobs;	    /* of struct job */
	struct sl_layout sl_layout; /* of the connections that are running, then of `routes` */
	enum rebalance rebalance;
	bool adopt, reuse, order_writes, keeps_static;

	const struct routes *routes;
	struct rollout *rollout;
	bool groups_last; /* the published port groups, once narrowed, are safe during the rollout
			   */
	GError *error;
};

/* What a step of a sweep that is not a plain pass answers. */
enum progress {
	STEP_DONE,
	STEP_WAITS,	  /* it will call sweep_continue() when it is done */
	STEP_WAITS_AGAIN, /* the same, but then it is to be taken once more */
	STEP_ENDS_SWEEP,  /* there is no need of the steps after it */
};

/* Until a sweep ends, its state only moves down this list. See docs/internals/sweep.md. */
enum sweep_state {
	SWEEP_IDLE,
	SWEEP_RUNNING,
	SWEEP_INCOMPLETE,  /* it goes on, but leaves something for the next sweep */
	SWEEP_ABORTED,	   /* it takes no further step */
	SWEEP_INTERRUPTED, /* aborted, because news of a change had waited too long */
};

/* The worker thread, while it reads or fills a sweep's routing task. */
enum worker_state {
	WORKER_IDLE,
	WORKER_BUSY,
	WORKER_AWAITED, /* and the sweep continues when it is done */
};

struct sweep {
	enum sweep_state state;
	enum worker_state worker;
	bool as_master;
	bool adds_turns; /* it changes a route or activates a cable */
	size_t next_step;
	GPtrArray *nodes;    /* those that need setup; all, once the number of lanes changes */
	GPtrArray *switches; /* in the graph's order */
	struct pass *pass;
	struct routing_task task;
	struct goal goal;
	size_t waves_done;
	struct mad_counters before;
	uint64_t started_us, routing_started_us;
	uint64_t published_us; /* 0 until the SA answers from this sweep's routes */
	uint64_t version;      /* of the fabric, when the graph was made */
};

/* What the election last told the sweeper. docs/internals/sweep.md has a drawing. */
enum sweeper_role {
	SWEEPER_STARTING,
	SWEEPER_FOLLOWING,	  /* another manager may be writing */
	SWEEPER_TAKING_OVER,	  /* a new master, until it first publishes */
	SWEEPER_TAKING_OVER_COLD, /* the same, but the ledger may lack what hosts have registered */
	SWEEPER_LEADING,
};

/* What runs between sweeps for adaptive routing: see adaptive.h. */
struct adaptive_work {
	struct pass *pass;
	struct goal goal;
	bool *reorders;		   /* by LID */
	struct readings *readings; /* while hosts are asked */
	bool has_worked;	   /* in this round, so another follows */
	bool turned_on;		   /* some switch, since that was last reported */
	bool held;		   /* see sweeper_hold_adaptive() */
};

/* Where the tables come from that a new master has not read, until it has published. */
enum table_source { TABLES_READ, TABLES_OF_SNAPSHOT, TABLES_OF_FILE };

struct sweeper {
	struct sm *sm;
	struct mft *mft;
	struct tenants *tenants;
	struct discovery *discovery;
	struct light_sweep *light_sweep;
	struct calm *calm;
	struct congestion *congestion;
	struct digests *digests;
	struct leftovers *leftovers;
	struct read_back *read_back;
	struct saved_tables *saved_tables;
	GHashTable *surveys; /* apply/virtualization.h */
	struct report *report;
	struct watch *watch; /* NULL unless this is an observer */
	struct sweeper_status status;

	struct adaptive_work adaptive;
	struct sweep sweep;
	const struct routes *target; /* the latest computed; published once it is written */
	struct sl_layout sl_layout;  /* the target's */
	uint64_t planned_version;    /* of the fabric, when the target was computed */
	uint64_t sweeps_before_role; /* those that began in an earlier one */
	unsigned sweeps_unreported;  /* in a row that have not said whether the subnet is up */
	uint16_t own_lid;	     /* the one that ports were last told */
	char *routing_error;

	enum sweeper_role role;
	enum table_source table_source;
	bool halted;
	bool wanted;	   /* another sweep is due */
	bool interrupted;  /* the last sweep was, so this one is not */
	bool lids_settled; /* we or another manager have assigned them: reassign_lids is spent */
	bool target_void;  /* it was computed in another role */
	enum rebalance rebalance;
	bool drains_changed; /* since the last graph was made */
	bool new_lanes;	  /* may have been published since ports were last checked against them */
	bool vports_wait; /* for a GUID that is in use, so every sweep decides on them again */
	bool recheck;	  /* search for changes from before traps were sent to us */

	struct timer *starter, *interrupter, *undamper;
	uint64_t start_ms, ended_ms; /* of the next sweep and of the last */
	uint64_t hold_off_ms;	     /* between sweeps, while changes keep coming */
	uint64_t retry_ms;	     /* between sweeps, while they end incomplete */
	uint64_t unknown_traps_ms;   /* until then, traps from unknown LIDs start nothing */
	struct pass *claim;
	unsigned claim_stage;
	struct waiters waiters;
};

static inline bool is_taking_over(const struct sweeper *sweeper)
{
	return sweeper->role == SWEEPER_TAKING_OVER || sweeper->role == SWEEPER_TAKING_OVER_COLD;
}

/* sweeper.c */
void sweeper_set_role(struct sweeper *sweeper, enum sweeper_role role);
void sweeper_start_soon(struct sweeper *sweeper);
void sweeper_set_up_all(struct sweeper *sweeper);
/* Something was seen to change: read a node soon, cutting a long sweep short. */
void sweeper_suspect(struct sweeper *sweeper, struct node *node, enum check checks);
void sweeper_sweep_ended(struct sweeper *sweeper);

/* sweep.c */
/* A state earlier in the list than the present one is ignored, but for SWEEP_IDLE. */
void sweep_set_state(struct sweeper *sweeper, enum sweep_state state);
void sweep_start(struct sweeper *sweeper);
loop_fn sweep_continue;
bool changes_routes(const struct routing_task *task);
void sweep_abort(struct sweeper *sweeper);
/* Runs a pass as the present step. Its `creator` is the sweeper. */
struct pass *sweep_start_pass(struct sweeper *sweeper, GPtrArray *nodes, pass_visit_fn *visit,
			      pass_done_fn *done, void *arg);

typedef enum progress step_fn(struct sweeper *sweeper);

/* planning.c */
step_fn hold_election, plan_sweep, start_routing, await_routing;
/* Whether the worker is busy. If so, it will call sweep_continue() when it is done. */
bool must_await_worker(struct sweep *sweep);
void record_routing_state(struct sm *sm);
/* Fills in a task that has its graph, tables in force, `rebalance` and `order_writes`. */
void routing_task_init(struct routing_task *task, const struct sweeper *sweeper, bool running);
void routing_task_run(struct routing_task *task);
void routing_task_clear(struct routing_task *task);

/* planes.c */
step_fn planes_read, planes_refuse;

/* actions.c */
/* Hosts that are away no longer hold a share of the cables. Returns the end ports that did. */
GPtrArray *release_absent_hosts(struct fabric *fabric);

/* publish.c */
/* Whether it shows its LID, and is Active. */
bool end_port_is_usable(const struct port *port);
void note_reregistration(struct sweeper *sweeper);
step_fn order_around_trees;
step_fn publish, follow_lanes;
void announce_ports(struct sweeper *sweeper);
void set_serving(struct sm *sm, bool serving);

/* claim.c */
/* Whether the standby's snapshot is good enough to answer from. */
bool claim_is_possible(const struct sweeper *sweeper);
void claim_start(struct sweeper *sweeper);

/* takeover.c */
void takeover_start(struct sweeper *sweeper, bool after_standby);
void takeover_stop(struct sweeper *sweeper);
/* The model may be wrong anywhere: has the next sweep read everything before it writes. */
void takeover_distrust(struct sweeper *sweeper);
/* `is_whole`: the claim came to its last stage, so the ports that it missed are `stale`. */
void takeover_note_claimed(struct sweeper *sweeper, bool is_whole);
/* After each sweep: starts the claim or the read-back, if one is due. */
void takeover_next_stage(struct sweeper *sweeper);
/* Tells a successor whether the digests describe the fabric. */
void takeover_note_rest(struct sweeper *sweeper, bool at_rest);
step_fn end_needless_first_repair, inherit_accepted;

/* keys.c */
void keys_refresh(struct sm *sm);
/* Returns whether a configured key or secret was new to the ledger. */
bool keys_record(struct sm *sm);
void keys_note_record(struct sweeper *sweeper, const struct ledger_record *record);

/* traps.c */
mad_listener_fn handle_trap;
