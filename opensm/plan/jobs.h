/* The jobs that a scheduler has told us of. They live in the ledger, and so outlast a manager. */
#pragma once

#include "core/sm.h"
#include "routing/jobs.h"

/* Of struct job, in order of name. It is the caller's own, so a worker may read it. */
GPtrArray *jobs_load(struct ledger *ledger);
/* Replaces a job of that name, and takes its hosts from others. The next sweep routes for it. */
bool jobs_start(struct sm *sm, const struct job *job, GError **error);
/* False if there is no such job. */
bool jobs_end(struct sm *sm, const char *name);
