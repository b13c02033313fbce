/* The bytes of a batch of ledger changes, as docs/internals/replication.md describes them. Pure. */
#pragma once

#include "ledger/ledger.h"

enum batch_type { BATCH_CHANGES, BATCH_COPY };

GByteArray *batch_new(enum batch_type type);
void batch_append(GByteArray *batch, const struct ledger_record *record);
/* What batch_append() adds. */
size_t batch_record_size(const struct ledger_record *record);

bool batch_is_copy(GBytes *batch);
/* Reads the record at `*offset`, 0 for the first, and moves on. False at the end or at rubbish. */
bool batch_next(GBytes *batch, size_t *offset, struct ledger_record *record);
/* Skips the kinds of later versions. False if it met a malformed record. `visit` may be NULL. */
bool batch_each(GBytes *batch, ledger_record_fn *visit, void *arg);
