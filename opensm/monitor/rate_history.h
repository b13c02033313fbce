/*
 * The ports' usage in past periods, as a folder of files in the state folder: one for each period,
 * for up to a week and up to RATE_HISTORY_BYTES. None of it is held in memory.
 */
#pragma once

#include "core/sm.h"
#include "monitor/usage.h"

enum { RATE_HISTORY_BYTES = 256 << 20, RATE_HISTORY_MS = 7 * 24 * 60 * 60 * 1000 };

/* For g_free(); NULL if there is no state folder. */
char *rate_history_folder(const struct sm *sm);

/* A period while it is put together. */
struct rate_period;

struct rate_period *rate_period_new(uint64_t from_ms, uint64_t to_ms);
/* The ports of one node must follow one another. */
void rate_period_add(struct rate_period *period, struct event_place place, struct usage usage);
/* Writes it on a worker, deletes what it pushes out, and frees it. */
void rate_period_save(struct rate_period *period, const struct sm *sm);

struct past_usage {
	struct event_place place;
	struct usage sum; /* its span leaves out the periods in which the port was idle */
	float worst_waited;
	uint64_t worst_ms; /* when the period with that share ended */
};

/*
 * Adds up the periods that overlap a time, in a table of struct past_usage by place, and says how
 * long they are together. It reads the disk, so it is for a worker. `folder` may be NULL.
 */
GHashTable *rate_history_read(const char *folder, uint64_t from_ms, uint64_t to_ms,
			      uint64_t *covered_ms);
