/*
 * The seal: a small file beside the store that says "it holds all that its master acknowledged".
 *
 * It is apart from the database so that it can be broken when the database cannot be written. It
 * names the host's boot, since commits do not wait for the disk, and counts the batches written,
 * since SQLite drops a damaged log in silence. It says when it was written, which in a restored
 * copy differs from the inode's change time: no backup tool can set that. Where the disk is
 * read-only and it cannot be removed, a file in the runtime folder voids it.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct seal;

struct seal_contents {
	uint64_t batches;
	int64_t served_ms; /* when the SA last answered hosts, by loop_now_ms() */
};

struct seal *seal_new(const char *store_path, const char *runtime_dir);
/* Leaves the file as it is. */
void seal_free(struct seal *seal);

/*
 * Returns why the seal does not hold for a database of `contents->batches`, or NULL after setting
 * `contents->served_ms`. To be called before anything writes to the database.
 */
const char *seal_check(const struct seal *seal, const char *guid2lid, uint64_t now_ms,
		       struct seal_contents *contents);
/* Does nothing if we have made it already. Not while another thread uses the seal. */
void seal_make(struct seal *seal, const struct seal_contents *contents);
/* On any thread. It never brings a broken seal back. */
void seal_update(const struct seal *seal, const struct seal_contents *contents);
/* On any thread. False if the file that we made has been deleted or replaced. */
bool seal_is_in_place(const struct seal *seal);
void seal_break(struct seal *seal);
