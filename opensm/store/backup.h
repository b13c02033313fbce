/*
 * Backups. One is a database as the store writes it, so a copy of a store is a backup too. To be
 * restored, it is put into the state folder, where the next store_open() finds it.
 */
#pragma once

#include "ledger/ledger.h"

/* A batch with all of the ledger, keys included. */
GBytes *backup_take(struct ledger *ledger);
/* The file is private, and appears whole or not at all. */
bool backup_write(const char *path, GBytes *batch, GError **error);
/* NULL unless all of it is sound. */
struct ledger *backup_read(const char *path, GError **error);

/* Where a backup waits to be restored. */
char *backup_waiting_path(const char *state_dir);
