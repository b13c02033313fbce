/*
 * A pass: SMPs to many nodes, then one call when all have ended.
 *
 * Nodes are visited only as fast as the MAD engine can send, so memory stays small on any fabric.
 * A pass addresses ports, finds their M_Key, and skips the rest of a node that has gone silent.
 */
#pragma once

#include "core/sm.h"

struct pass;

/* Called whatever the outcome, and may send more. A Set that did not succeed may have landed. */
typedef void pass_reply_fn(struct pass *pass, struct port *port, const struct smp_request *request,
			   const struct smp_reply *reply);
typedef void pass_visit_fn(struct pass *pass, struct node *node);
/* The pass is freed on return. May be NULL. */
typedef void pass_done_fn(struct pass *pass);

struct pass {
	struct sm *sm;
	void *arg;
	void *creator;	 /* a second context pointer, for any callback */
	bool incomplete; /* something went unanswered or was cancelled; a reply may set it too */
	bool stopped;	 /* also by itself, once a switch or many hosts were silent */
	bool patient;	 /* set by its creator: a timeout stops nothing, and is left to the reply */
	bool few_at_a_time; /* it is in no hurry, or its early replies save later SMPs */

	/* Private. */
	GPtrArray *nodes;
	guint next;
	unsigned outstanding, silences;
	pass_visit_fn *visit;
	pass_done_fn *done;
	struct timer *starter;
	struct pass **holder;
	GList in_sm;
};

/*
 * Starts on the loop's next turn. `nodes` is referenced, and may be NULL for a pass that only
 * carries what its creator sends now. They must be present: a discovery may free an absent one.
 * Those that leave before their turn are skipped.
 */
struct pass *pass_start(struct sm *sm, GPtrArray *nodes, pass_visit_fn *visit, pass_done_fn *done,
			void *arg);
/* Stores a pass in `*holder`, which becomes NULL again just before `done` is called. */
struct pass *pass_keep(struct pass **holder, struct pass *pass);
/* Sends nothing more; `done` follows when what is in flight has ended. */
void pass_stop(struct pass *pass);
/* Frees a running pass with no further call. For shutdown, when the MAD engine goes too. */
void pass_abandon(struct pass *pass);
/* The same for all that are left once the manager's parts have been freed. */
void passes_abandon(struct sm *sm);

/* For a Get whose answer shows who gave it, so the route is not checked first. */
void pass_get_unchecked(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
			pass_reply_fn *then);
void pass_get(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
	      pass_reply_fn *then);
/* `data` has SMP_DATA_SIZE bytes. */
void pass_set(struct pass *pass, struct port *port, uint16_t attribute, uint32_t modifier,
	      const void *data, pass_reply_fn *then);
/* Asks who is at the far end of a port's cable. */
void pass_probe(struct pass *pass, struct port *port, pass_reply_fn *then);
/* For the rest of a request's fields; the pass fills its address, key and callback. */
void pass_send(struct pass *pass, struct port *port, struct smp_request *request,
	       pass_reply_fn *then);
/* These enclose a mad_request() whose owner is the pass, which ends no sooner than that. */
void pass_hold(struct pass *pass);
void pass_release(struct pass *pass);
