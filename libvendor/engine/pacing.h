/*
 * Which request may be sent next. Requests wait in a queue per destination, and queues take turns
 * in a pacer, which has a window. Pacers never wait for each other.
 */
#pragma once

#include <glib.h>

#include "mad_engine.h"
#include "window.h"

enum stage {
	STAGE_WAITING,
	STAGE_SENT,
	STAGE_BACKING_OFF, /* it was answered as busy, and keeps its place in the window */
	STAGE_ENDED,	   /* its callback is due */
};

struct transaction {
	GList owned;  /* among all of the engine's */
	GList staged; /* among those in flight, or those that have ended */
	struct transaction *next;
	struct pacer *pacer;
	struct smp_queue *queue;
	uint64_t deadline_us;
	uint32_t tid;
	/* For retransmit.c, of this attempt. */
	struct {
		uint64_t first_us, last_us; /* when it was sent, and its last copy */
		uint64_t copy_due_us;	    /* UINT64_MAX: never */
		uint8_t copies;
		uint8_t places;	 /* that its copies take in the node's window */
		bool overtaken;	 /* the node has answered a later request */
		uint16_t window; /* that it filled; 0 if it left room */
	} sent;
	uint32_t sent_ms, path_digest; /* of this attempt, if the request has an identity */
	unsigned timeout_ms;
	unsigned attempts, attempt_limit; /* a limit of 0: the engine's */
	uint8_t busy_replies;
	uint8_t mad_class;
	enum stage stage;
	enum mad_outcome outcome;
	bool cancelled;
	bool checking;	  /* this attempt asks who is there, in the request's stead */
	bool lost;	  /* an attempt went unanswered */
	bool under_quota; /* it counts as one of the pacer's suspects */

	/* Of a LID-routed request, only the method, attribute, modifier, owner and subject. */
	struct smp_request request;
	struct routed {
		struct mad_address to;
		mad_done_fn *done;
		uint8_t mad[MAD_SIZE];
	} routed[]; /* one, or none for a directed SMP */
};

struct ready_queues {
	struct smp_queue *head, *tail;
};

/*
 * A destination is suspect from a loss until its next answer. Each attempt at a dead one holds a
 * place for a whole timeout, so suspects together never get all of the window. Blind probes
 * share that quota, which does not grow with the window, since many may reach one node.
 */
struct pacer {
	struct ready_queues healthy, suspects;
	struct window window;
	unsigned node_window;
	unsigned in_flight, suspects_in_flight;
};

/* Whether one more request may be on its way to a destination. */
bool pacing_has_place(const struct pacer *pacer, const struct smp_queue *queue);
/* What has been sent before goes to the front of its queue. */
void pacing_enqueue(struct transaction *transaction);
/* Takes the next request that the windows allow, and counts it as in flight. */
struct transaction *pacing_take(struct pacer *pacer, const GQueue *in_flight);
/* Gives back what pacing_take() counted in the pacer. The queue's count is the next call's. */
void pacing_leave_pacer(struct transaction *transaction);
void pacing_release(struct pacer *pacer, struct smp_queue *queue);

/* Moves a queue's cancelled requests to `ended`, counted in the queue. Then tidy the pacer. */
void pacing_purge(struct smp_queue *queue, GQueue *ended);
void pacer_tidy(struct pacer *pacer);
