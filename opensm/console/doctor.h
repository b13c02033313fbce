/*
 * The doctor's parts. doctor.c runs the checks, and each doctor_*.c knows one family of
 * faults: how to tell them, how to say them, and what to do.
 */
#pragma once

#include "console/call.h"
#include "console/common/words.h"
#include "console/health.h"
#include "console/partitions.h"
#include "console/scope.h"
#include "finding_rank.h"

struct finding {
	const char *kind;
	unsigned rank;	/* enum rank */
	uint64_t score; /* orders findings of equal rank */
	struct event_place places[2];
	GString *place, *problem, *evidence, *remedy;
};

/* What the history says of one port. */
struct port_events {
	struct event_place place;
	struct past_event *last_blocked, *last_refusal; /* references, or NULL */
	unsigned refusals;
	struct past_event *last_drop,
		*last_degraded; /* these and `drops` are of the scope's time */
	unsigned drops;
};

/* One run of the doctor. */
struct doctor {
	const struct manager *manager;
	const struct sm *sm;
	struct scope *scope;
	struct job_study *study; /* doctor_job.c's */
	uint64_t wall_ms;
	bool own_link_down;
	bool settled; /* the master, between sweeps: a port that is not Active is stuck */
	unsigned starts, unclean_starts; /* within the hour */
	bool stopped;			 /* the last run, as far as the history has been read */
	GHashTable *events;		 /* by place */
	struct worst_ports *worst;	 /* for each link check */
	unsigned check_count;
	struct absentees absentees;
	GPtrArray *findings;
};

/* A port, with what is known of it. */
struct port_facts {
	const struct doctor *doctor;
	const struct port *port;
	struct link_status link;
	const struct port_events *events; /* never NULL */
	const struct link_check *check;	  /* the one that is looking */
};

/*
 * One kind of finding, looked for at every port. In its texts these stand for:
 *
 *   {port}    the port, and {node} its node
 *   {target}  the port as a command names it
 *   {score}   what score() gave
 *   {cable}   the advice to replace the cable, and {clear} that to clear the counts afterwards
 */
struct link_check {
	const char *kind;
	/* 0 if all is well; otherwise more for worse. It must be quick. */
	uint64_t (*score)(const struct port_facts *facts);
	enum rank rank;
	const char *problem, *evidence, *remedy;
	/* Runs after those texts are in the finding, and may add to them or change its rank. */
	void (*explain)(const struct port_facts *facts, struct finding *finding);
	bool each_end;	   /* otherwise a cable is checked once, from the end that starts it */
	unsigned counters; /* the set that it is about, if any */
};

#define FORGET "If it is meant to be gone: `ibsmctl forget {target}`."

/* Each ends with a row that has no kind. */
extern const struct link_check cable_checks[], counter_checks[], node_checks[];
extern const struct link_check traffic_checks[], past_checks[];

/* vports.c, for a row of those. */
uint64_t score_vports(const struct port_facts *facts);
void explain_vports(const struct port_facts *facts, struct finding *finding);

/* True if our own link is down, so that nothing else is known. */
bool check_own_link(struct doctor *doctor);
void check_managers(struct doctor *doctor);
/* Adds to the findings of a scope with a job, and then takes the next step. */
void check_job(struct call *call, call_step_fn *then);
void job_study_free(struct job_study *study);
void check_tenants(struct doctor *doctor);
/* audit.c: for an observer, the master and its tables. */
void check_observed(struct doctor *doctor);

struct finding *add_finding(struct doctor *doctor, const char *kind, enum rank rank,
			    const char *place);

/* One about this manager. */
struct finding *add_own(struct doctor *doctor, const char *kind, enum rank rank);

/* Appends to a text of a finding. */
#define tell(text, ...) g_string_append_printf(text, __VA_ARGS__)

/* How long ago that was. */
struct phrase age_text(const struct doctor *doctor, uint64_t wall_ms);

/* The far end of the cable, even while it is down; NULL if the model has lost it. */
const struct port *far_end(const struct port_facts *facts);
/* Appends a text with the placeholders of struct link_check filled in. */
void tell_of(const struct port_facts *facts, GString *text, const char *pattern);
/* Lists the errors of the signal at both ends of the cable, and returns their sum. */
uint64_t describe_signal(const struct port_facts *facts, GString *text);
