/*
 * Applies a peer's batch to the ledger in slices, since a full copy may hold millions of records.
 * Kinds that stay with each manager are left alone.
 */
#pragma once

#include "ledger/ledger.h"

struct update;

/* NULL if the batch is malformed. */
struct update *update_new(struct ledger *ledger, GBytes *batch);
/* Puts or deletes up to so many records. True once the whole batch is in the ledger. */
bool update_step(struct update *update, size_t records);
/* Applies what is left first, so that no batch stays half applied. */
void update_finish(struct update *update);
