/*
 * The reconciler reads blocks of the devices' attributes, compares them with the desired state,
 * writes those that differ, and deals with refusals. apply/attributes.c has a row for each
 * attribute. See docs/internals/reconciler.md.
 */
#pragma once

#include "core/pass.h"
#include "plan/desired.h"

/* Rows are named by attribute ID. SwitchInfo has a row for each of its two writers. */
enum { LINEAR_TOP = ATTR_SWITCH_INFO, MULTICAST_TOP = ATTR_SWITCH_INFO | 1 << 16 };

/* When a sweep writes an attribute. */
enum phase {
	PHASE_NONE,	  /* it is only read, or a rule of order decides */
	PHASE_PARTITIONS, /* before ports get their LIDs, while routes are being computed */
	PHASE_LINKS,	  /* before links are armed */
	PHASE_ROUTES,	  /* after the last wave of routes, before the hosts' links go Active */
	/* After the sweep, and beside the next ones. */
	PHASE_CONGESTION,
	PHASE_CONGESTION_TABLES,
};

enum verdict {
	VERDICT_SHOWN,	 /* a Get was answered */
	VERDICT_TAKEN,	 /* the answer to a Set shows what was sent */
	VERDICT_IGNORED, /* it shows something else */
	VERDICT_REFUSED, /* with an error status */
	VERDICT_LOST,	 /* no answer: a Set may have landed */
	VERDICT_UNSENT,
};

/* What follows when a device refuses or ignores a block. All but the first raise an event. */
enum refusal {
	REFUSAL_EXCUSED,
	REFUSAL_STANDS,	    /* those bytes are not sent again */
	REFUSAL_POSTPONED,  /* they are sent again when the node is next set up */
	REFUSAL_RETRIED,    /* the pass is incomplete, so another follows */
	REFUSAL_COSTS_LINK, /* likewise, and after a few in a row the link is left out */
	REFUSAL_COSTS_NODE, /* likewise for the whole node */
};

/* How an SMP ended. The row's `answered` may change the last four fields. */
struct answer {
	struct pass *pass;
	struct port *port;
	unsigned block;
	bool is_set;
	const uint8_t *sent, *shown; /* `shown` is NULL without a good reply */
	const uint8_t *held; /* what the block holds by this answer; NULL if it does not say */
	enum verdict verdict;
	enum refusal refusal;
	const char *advice;
};

typedef bool compare_fn(const struct port *port, unsigned block, const uint8_t *wanted,
			const uint8_t *held);
typedef const uint8_t *held_fn(const struct port *port, unsigned block);
typedef void answered_fn(struct answer *answer);
typedef void send_fn(struct pass *pass, struct port *port, struct smp_request *request,
		     pass_reply_fn *then);

struct attribute {
	uint32_t id;
	const char *name; /* for messages: "refuses its ..." */
	/* How many bytes of a block the port has: 0 if it lacks the block, or the attribute. */
	unsigned (*size)(const struct port *port, unsigned block);
	uint32_t (*modifier)(const struct port *port, unsigned block); /* by default the block */
	unsigned wildcard; /* a block that stands for all, and can only be written; 0 if none */
	send_fn *send;	   /* for another class than that of SMPs */

	plan_fn *plan;
	enum phase phase;
	compare_fn *same; /* whether no Set is needed; by default, whether the bytes are equal */
	compare_fn *took; /* whether a Set has worked, by its answer; by default `same` */

	enum refusal refusal;
	struct event_type event;
	const char *advice; /* the end of the event's message */

	bool own_form;	       /* it is kept outside model/cache.h, by `answered` */
	held_fn *held;	       /* reads that form; NULL for a block that is unknown */
	answered_fn *answered; /* called once the cache is up to date */
};

/* The table. It ends with an ID of 0. */
extern const struct attribute attributes[];

/* Write all rows of a phase. For links and routes, `pass->arg` is a struct goal. */
pass_visit_fn reconcile_partitions, reconcile_links, reconcile_routes;
void reconcile_phase(struct pass *pass, struct node *node, enum phase phase);

/* Reads the blocks that are unknown. `then` is as for reconcile_get(). */
void reconcile_read(struct pass *pass, struct port *port, uint32_t id, pass_reply_fn *then);
/* Writes a block unless the port holds it or has refused it for good. Returns whether it did. */
bool reconcile_write(struct pass *pass, struct port *port, uint32_t id, unsigned block,
		     const uint8_t *data);

/* These send whatever the cache holds. A `then` other than NULL must call reconcile_answer(). */
void reconcile_get(struct pass *pass, struct port *port, uint32_t id, unsigned block,
		   pass_reply_fn *then);
void reconcile_set(struct pass *pass, struct port *port, uint32_t id, unsigned block,
		   const uint8_t *data, pass_reply_fn *then);
enum verdict reconcile_answer(struct pass *pass, struct port *port,
			      const struct smp_request *request, const struct smp_reply *reply);

/* For those who only read. */
unsigned block_size(const struct port *port, uint32_t id, unsigned block);
uint32_t block_modifier(const struct port *port, uint32_t id, unsigned block);
const uint8_t *block_held(const struct port *port, uint32_t id, unsigned block);

/* Leaves the pass incomplete, and has the next discovery read the port. */
void port_doubt(struct pass *pass, struct port *port);
