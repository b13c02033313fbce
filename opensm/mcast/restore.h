/* Loads what clients registered with an earlier master, or with us before a restart. */
#pragma once

#include "core/sm.h"

/* False if the record makes no sense. */
typedef bool restore_fn(void *arg, const struct ledger_record *record);

/* Loads nothing unless we are serving. Records that `load` refuses are deleted and reported. */
void restore(struct sm *sm, enum ledger_kind kind, const char *what, restore_fn *load, void *arg);
