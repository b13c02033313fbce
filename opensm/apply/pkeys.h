/* Keeps port->pkeys in step with the blocks of the P_Key table, and reports what does not fit. */
#pragma once

#include "apply/reconciler.h"

/* Reads the tables that are unknown. A standby does so too. */
pass_visit_fn pkeys_read;
/*
 * Whether an end port and its guard are known to hold just what they should. If `pkey` is not 0,
 * they may still wait for the keys of other partitions.
 */
bool pkeys_are_written(const struct sm *sm, struct port *port, uint16_t pkey);

/* For the table's row. */
plan_fn pkeys_plan;
compare_fn pkeys_same;
answered_fn pkeys_answered;
