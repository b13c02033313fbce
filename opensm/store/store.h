/* The store keeps the ledger on disk, in one SQLite file for each port GUID. */
#pragma once

#include "core/events.h"
#include "ledger/ledger.h"

struct store;

/*
 * Loads the ledger and follows it from then on. Never fails: a damaged file is set aside once its
 * sound records are read, and while the disk refuses writes the store says so once and keeps
 * trying.
 */
struct store *store_open(struct loop *loop, struct events *events, struct ledger *ledger,
			 const char *state_dir, const char *runtime_dir, uint64_t port_guid);
/* Writes what is left. It calls loop_drain(), and needs the ledger and the events still. */
void store_close(struct store *store);

/* Whether what was loaded holds all that our last run acknowledged, as a master to its end. */
bool store_was_whole(const struct store *store);
/* Says whether the ledger is a master's whole state, and so may be found whole by the next run. */
void store_vouch(struct store *store, bool whole);

/* Why nothing is being written; NULL if all is well. */
const char *store_trouble(const struct store *store);
