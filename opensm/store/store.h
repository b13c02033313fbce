/* The store keeps the ledger on disk, in one SQLite file for each port GUID. */
#pragma once

#include "core/events.h"
#include "ledger/ledger.h"

struct store;

/*
 * Loads the ledger and follows it from then on. Never fails: a damaged file is set aside once its
 * sound records are read, and while the disk refuses writes the store says so once and keeps
 * trying. Files that are deleted or replaced meanwhile are written anew.
 */
struct store *store_open(struct loop *loop, struct events *events, struct ledger *ledger,
			 const char *state_dir, const char *runtime_dir, uint64_t port_guid);
/* Writes what is left. It calls loop_drain(), and needs the ledger and the events still. */
void store_close(struct store *store);

/* Why what was loaded may lack something that our last run acknowledged; NULL if it cannot. */
const char *store_doubt(const struct store *store);
/* When the SA last answered from this ledger, by loop_now_ms(): at first, in the last run. */
int64_t store_served_ms(const struct store *store);
void store_note_served(struct store *store);
/* Says whether the ledger is a master's complete state, which the next run may then rely on. */
void store_set_complete(struct store *store, bool complete);

/* Why nothing is being written; NULL if all is well. */
const char *store_trouble(const struct store *store);
