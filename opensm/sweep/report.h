/* Says what sweeps found and did, and whether the subnet is up. */
#pragma once

#include "discovery/discovery.h"
#include "sweep/sweeper.h"

struct report;

/* Keeps `status->up`, `missing`, `repairs` and `routes_moved`. */
struct report *report_new(struct sm *sm, struct sweeper_status *status);
void report_free(struct report *report);

/* Takes over `change->what`; the event waits until we know what was done about it. */
void report_change(struct report *report, struct change *change, uint64_t since_us);
void report_routes_moved(struct report *report, uint64_t moved);
/* Emits the waiting changes. With `repaired_us` 0 nothing is done yet: only overdue ones go. */
void report_changes(struct report *report, uint64_t repaired_us);

/* Says whether the subnet is up. `trouble` is what the sweep itself knows to be wrong, or NULL. */
void report_health(struct report *report, const char *trouble);
/* For an observer: emits the waiting changes, and notes whether all ports are in use. */
void report_observed(struct report *report);
/* Notes blocked links without judging, for a sweep that did not get to its end. */
void report_note_blocks(struct report *report);
void report_not_up(struct report *report, const char *missing, bool say);
/* Of struct event_place. */
const GArray *report_blocked(const struct report *report);
