/* The store's SQLite file. Every call may block; one thread at a time may use a database. */
#pragma once

#include "ledger/ledger.h"

struct database;

#define DATABASE_ERROR g_quark_from_static_string("database")

enum database_error {
	DATABASE_UNAVAILABLE, /* the disk's fault: worth another try */
	DATABASE_UNUSABLE,    /* the file's: damaged, or not of our version */
};

/*
 * Reads the file into the ledger without changing it, and returns database_batches(): 0 if there
 * is no file, or on an error. Of a damaged file it loads the records that match their checksums.
 */
uint64_t database_load(const char *path, struct ledger *ledger, GError **error);

/* Opens it for writing. Creates the file and its folder if need be. */
struct database *database_open(const char *path, GError **error);
void database_close(struct database *database);

/* One transaction. */
bool database_write(struct database *database, GBytes *batch, GError **error);
/*
 * Rises by one with each batch. The first sets it to the time in microseconds, so that a database
 * counts higher than any that it replaced.
 */
uint64_t database_batches(const struct database *database);

/* False if something else has deleted, replaced or written its files since we opened them. */
bool database_is_in_place(const struct database *database);

/* Renames whatever files a closed database has. */
bool database_move(const char *path, const char *new_path);
