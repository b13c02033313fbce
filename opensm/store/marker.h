/*
 * The marker: a small file (.seal) beside the database. While it is valid, the database holds all
 * that its master acknowledged. docs/internals/store.md lists what makes it invalid.
 *
 * It is a file of its own so that it can be removed when the database cannot be written. It holds:
 * - the host's boot ID, because commits do not wait for the disk;
 * - the number of batches written, because SQLite drops a damaged log in silence;
 * - when it was written, because a restored copy has another inode change time, which no backup
 *   tool can set.
 * If a read-only disk keeps it from being removed, a file in the runtime folder voids it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct marker;

struct marker_contents {
	uint64_t batches;
	int64_t served_ms; /* when the SA last answered hosts, by loop_now_ms() */
};

struct marker *marker_new(const char *store_path, const char *runtime_dir);
/* Leaves the file as it is. */
void marker_free(struct marker *marker);

/*
 * Returns why the marker does not hold for a database of `contents->batches`, or NULL after setting
 * `contents->served_ms`. To be called before anything writes to the database.
 */
const char *marker_check(const struct marker *marker, const char *guid2lid, uint64_t now_ms,
			 struct marker_contents *contents);
/* Does nothing if we have made it already. Not while another thread uses the marker. */
void marker_make(struct marker *marker, const struct marker_contents *contents);
/* On any thread. It never brings a removed marker back. */
void marker_update(const struct marker *marker, const struct marker_contents *contents);
/* On any thread. False if the file that we made has been deleted or replaced. */
bool marker_is_in_place(const struct marker *marker);
void marker_remove(struct marker *marker);
