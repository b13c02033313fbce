/* What monitor.c, which says when a node is visited, shares with agents.c, which visits it. */
#pragma once

#include "monitor/counters.h"
#include "monitor/monitor.h"

/* A node's performance agent. */
struct agent {
	uint64_t guid;
	uint64_t reported_ms;
	struct pma_sources sources; /* both empty until its capabilities are known */
	unsigned stuck;		    /* the counters of `port` that are stuck at their maximum */
	uint16_t port;		    /* being read */
	uint16_t tick;		    /* see pma_tick(); 0 if it is not known */
	uint8_t question;
	uint8_t silent_port; /* where the last visit met silence; 0 if it did not */
	uint8_t port_count;
	bool visited; /* just now */
	bool queued;  /* in `urgent` */
	bool urgent;  /* this visit came from there */
	bool tick_asked;
	struct usage_totals before;   /* of `port` */
	struct port_counters ports[]; /* from port 1 */
};

struct monitor {
	struct sm *sm;
	struct sweeper *sweeper;
	struct monitor_status status;
	unsigned configured_ms;
	GHashTable *agents;	 /* by node GUID */
	GHashTable *with_errors; /* those that have had errors: few, so that it stays in the CPU's
				    cache */
	GQueue urgent;		 /* agents that are visited out of turn */
	uint64_t urgent_began_ms, urgent_rested_ms;
	struct timer *timer, *rest;

	GArray *slots; /* of the poll; NULL between polls */
	guint next;
	unsigned visiting;
	uint64_t began_ms;
	bool hurry_next;
	uint64_t rested_ms; /* no hurried poll before this */
};

/* agents.c */
struct agent *agent_for(struct monitor *monitor, const struct node *node);
void agent_free(void *arg);
/* Those of nodes that have gone. No visit may be under way. */
void agents_drop_stale(struct monitor *monitor);
/* False if no port is left. Otherwise the visit goes on until monitor_visit_ended(). */
bool agent_ask_next_port(struct monitor *monitor, struct agent *agent);
/* NULL if `agent` is, or has no such port. */
struct port_counters *agent_counters(struct agent *agent, const struct port *port);

/* monitor.c */
void monitor_visit_ended(struct monitor *monitor, struct agent *agent);
