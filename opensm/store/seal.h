/*
 * The seal: a small file beside the store that says "it holds all that its master acknowledged".
 *
 * It is apart from the database so that it can be broken when the database cannot be written. It
 * names the host's boot, since commits do not wait for the disk, and counts the batches written,
 * since SQLite drops a damaged log in silence. Where the disk is read-only and it cannot be
 * removed, a file in the runtime folder voids it; both last until the next boot.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct seal;

struct seal *seal_new(const char *store_path, const char *runtime_dir);
/* Leaves the file as it is. */
void seal_free(struct seal *seal);

/* False also if the file at `newer_voids` was written after the seal. */
bool seal_holds(const struct seal *seal, uint64_t batches, const char *newer_voids);
/* Does nothing if we have made it already. Not while another thread is in seal_update(). */
void seal_make(struct seal *seal, uint64_t batches);
/* On any thread. It never brings a broken seal back. */
void seal_update(const struct seal *seal, uint64_t batches);
void seal_break(struct seal *seal);
