/*
 * Transactions on top of a transport: TIDs, deadlines, retries and pacing.
 *
 * VL15 has no flow control, so SMPs wait in a queue per node and are sent within a window per
 * node and a total window that shrinks on loss. Nodes take turns. Each request ends in exactly
 * one call of its `done`, never from inside the call that submitted it.
 */
#pragma once

#include "ib/smp.h"
#include "loop.h"
#include "transport.h"

struct mad_engine;

struct mad_limits {
	unsigned node_window;
	unsigned total_window;
	unsigned timeout_ms; /* per attempt */
	unsigned retries;    /* the attempts are doubled while the fabric is seen to lose SMPs */
};

enum mad_outcome {
	MAD_OK,
	MAD_REFUSED,   /* answered, with a status other than busy */
	MAD_SILENT,    /* no answer to any attempt, or only busy */
	MAD_CANCELLED, /* a Set may have arrived all the same, if `attempts` is not 0 */
};

/* A directed route, as a chain. It is read at each attempt, so retries follow a new one. */
struct smp_route {
	const struct smp_route *via; /* NULL: our own port */
	uint8_t exit_port;	     /* of the node at `via` */
};

/* A node's line of waiting SMPs. Starts zeroed; the fields are the engine's. */
struct smp_queue {
	struct transaction *head, *tail;
	struct smp_queue *next;
	uint32_t in_flight;
	uint32_t round_trip_us; /* the longest of late; 0 before its first answer. Anyone may read
				   it. */
	bool scheduled;
	bool suspect;
	bool congested; /* it is slow, or holds a needless copy, so it gets one SMP at a time */
};

/*
 * Who is meant to be at the end of a route. A moved cable sends a route to another node, and the
 * news may be lost. So before each attempt over a route that is new or has been quiet for long
 * enough, the engine reads NodeInfo; if another port answers, the request ends as MAD_SILENT.
 */
struct smp_identity {
	uint64_t port_guid;
	uint32_t heard_ms, path_digest; /* the engine's; they start zeroed */
};

struct smp_request;

struct smp_reply {
	enum mad_outcome outcome;
	uint16_t status;
	uint8_t attempts;
	uint32_t round_trip_us; /* of the last attempt, if it was answered */
	const uint8_t *data;	/* SMP_DATA_SIZE bytes, when MAD_OK */
};

struct smp_request {
	struct smp_queue *queue; /* this and the route outlive the request */
	const struct smp_route *route;
	uint8_t beyond; /* not 0: one hop further, out of this port */
	bool blind; /* who is there is not known, so `queue` cannot keep it from being overrun */
	uint8_t method;
	uint16_t attribute;
	uint32_t modifier;
	uint64_t m_key;
	bool m_key_is_private; /* the check of `identity` goes without it */
	/* If set, the request ends as MAD_SILENT rather than follow its route to another cable. */
	struct smp_route last_hop;
	uint16_t timeout_ms; /* 0: the engine's */
	uint8_t attempts;    /* 0: the engine's */
	bool urgent;	     /* sent at once, outside the total window: for SMInfo and liveness */
	uint8_t data[SMP_DATA_SIZE];
	struct smp_identity *identity; /* NULL: whoever is there. It outlives the request. */

	void (*done)(const struct smp_request *request, const struct smp_reply *reply);
	void *owner;
	void *subject; /* this and the rest are the caller's */
	void (*then)(void);
	uint32_t tag;
	bool m_key_is_guess;
};

/* `response` is NULL unless the outcome is MAD_OK or MAD_REFUSED. */
typedef void mad_done_fn(void *owner, void *subject, enum mad_outcome outcome,
			 const struct mad_message *response);
/* The message has at least MAD_SIZE readable bytes, zero past its length. */
typedef void mad_listener_fn(void *arg, const struct mad_message *request);

struct mad_counters {
	uint64_t smp_gets, smp_sets, retries, timeouts, strays, malformed, received, send_failures;
	unsigned window, in_flight;
};

struct mad_engine *mad_engine_new(struct loop *loop, struct transport *transport,
				  const struct mad_limits *limits);
/* Outstanding requests are dropped without a call. */
void mad_engine_free(struct mad_engine *engine);
void mad_engine_set_limits(struct mad_engine *engine, const struct mad_limits *limits);
const struct mad_counters *mad_engine_counters(const struct mad_engine *engine);

/*
 * The right to write. A Set other than SMInfo whose attempt falls after this time is cancelled,
 * so a standby (0, the start) cannot write and a master that was frozen stops by itself.
 */
void mad_engine_lease(struct mad_engine *engine, uint64_t until_ms);
/* From this time on, and while the lease lasts, only urgent SMPs are sent. The others wait. 0:
 * never. */
void mad_engine_hold(struct mad_engine *engine, uint64_t from_ms);
bool mad_engine_may_write(const struct mad_engine *engine);
/*
 * From now on nothing but Gets leaves the port, in any class and whatever the lease: other requests
 * are cancelled, and answers dropped. No second has more SMPs than this, repeats included.
 */
void mad_engine_observe(struct mad_engine *engine, unsigned smps_per_second);

/*
 * Copies the request. Requests in one queue are first sent in the order of submission, and a Set
 * never overlaps another request for the same attribute and modifier.
 */
void smp_submit(struct mad_engine *engine, const struct smp_request *request);
/*
 * Ends an owner's unsent requests, mad_request()'s too, as cancelled on the loop's next turn.
 * Those in flight get no further attempt.
 */
void smp_cancel(struct mad_engine *engine, const void *owner);
/* Ends a node's unsent requests as cancelled, whoever owns them, on the loop's next turn. */
void smp_flush(struct mad_engine *engine, struct smp_queue *queue);
/* Notes that this port has just shown its GUID at the end of this route. */
void smp_identify(const struct mad_engine *engine, struct smp_identity *identity,
		  const struct smp_route *route, uint64_t port_guid);
/* True while a request for an idle node would be sent at once. */
bool smp_has_room(const struct mad_engine *engine);

static inline bool smp_queue_idle(const struct smp_queue *queue)
{
	return !queue->head && !queue->in_flight;
}

/*
 * A LID-routed request of MAD_SIZE bytes; the engine sets its TID. The SA, replication and the
 * other classes have a window each, in which destinations take turns.
 */
void mad_request(struct mad_engine *engine, const struct mad_address *to, const uint8_t *mad,
		 unsigned timeout_ms, unsigned retries, mad_done_fn *done, void *owner,
		 void *subject);

/* Sends what expects no answer: responses (RMPP if so flagged), Trap and TrapRepress. */
void mad_answer(struct mad_engine *engine, const struct mad_address *to, const uint8_t *mad,
		size_t length);

/*
 * Hands over unsolicited MADs of a class; with an attribute other than 0, only those. A Get or
 * Set that nobody listens for is answered as unsupported. A NULL listener ends the listening.
 */
void mad_listen(struct mad_engine *engine, enum mad_class mad_class, uint16_t attribute,
		mad_listener_fn *listener, void *arg);
