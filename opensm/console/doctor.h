/*
 * The doctor's parts. doctor.c runs the examination, and each doctor_*.c knows one family of
 * faults: how to tell them, how to say them, and what to do.
 */
#pragma once

#include "console/call.h"
#include "console/common/words.h"
#include "console/health.h"
#include "console/partitions.h"
#include "finding_rank.h"

struct finding {
	const char *kind;
	unsigned rank;	 /* enum rank */
	uint64_t weight; /* orders findings of equal rank */
	struct event_place places[2];
	GString *place, *problem, *evidence, *remedy;
};

/* What the history says of one port. */
struct mentions {
	struct event_place place;
	uint64_t last_blocked, last_refusal; /* numbers of events, or 0 */
	unsigned refusals;
};

/* One run of the doctor. */
struct exam {
	const struct manager *manager;
	const struct sm *sm;
	uint64_t wall_ms;
	bool blind;   /* our own link is down */
	bool settled; /* the master, between sweeps: a port that is not Active is stuck */
	unsigned starts, unclean_starts; /* within the hour */
	bool stopped;			 /* the last run, as far as the history has been read */
	GHashTable *mentions;		 /* by place */
	struct suspects *suspects;	 /* for each link check */
	unsigned check_count;
	struct absentees absentees;
	GPtrArray *findings;
};

/* A port, with what is known of it. */
struct patient {
	const struct exam *exam;
	const struct port *port;
	struct vitals vitals;
	const struct mentions *mentions; /* never NULL */
};

/* One kind of finding, looked for at every port. */
struct link_check {
	const char *kind;
	bool each_end; /* otherwise a cable is examined once, from the end that starts it */
	/* 0 if all is well; otherwise more for worse. It must be quick. */
	uint64_t (*weigh)(const struct patient *patient);
	/* The finding's place is the cable, unless this changes it. */
	void (*explain)(const struct patient *patient, struct finding *finding);
};

/* Each ends with a row that has no kind. */
extern const struct link_check cable_checks[], counter_checks[], node_checks[];

/* True if our own link is down, so that nothing else is known. */
bool examine_own_link(struct exam *exam);
void examine_managers(struct exam *exam);

struct finding *exam_add(struct exam *exam, const char *kind, const char *place);

/* Appends to a text of a finding. */
#define tell(text, ...) g_string_append_printf(text, __VA_ARGS__)

/* How long ago that was. */
struct phrase age_text(const struct exam *exam, uint64_t wall_ms);

/* The far end of the cable, even while it is down; NULL if the model has lost it. */
const struct port *far_end(const struct patient *patient);
/* A port, as a command in a remedy names it. A remedy is pasted, so it has no other names. */
struct label port_in_command(const struct patient *patient, const struct port *port);
void advise_new_cable(const struct patient *patient, GString *remedy);
void advise_clearing(const struct patient *patient, GString *remedy);
/* Lists the errors of the signal at both ends of the cable, and returns their sum. */
uint64_t describe_signal(const struct patient *patient, GString *text);
