/* Keeps port->pkeys in step with the blocks of the P_Key table, and reports what does not fit. */
#pragma once

#include "apply/reconciler.h"

/* Reads the tables that are unknown. A standby does so too. */
pass_visit_fn pkeys_read;

/* For the table's row. */
plan_fn pkeys_plan;
compare_fn pkeys_same;
answered_fn pkeys_answered;
