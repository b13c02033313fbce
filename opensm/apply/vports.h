/* What is written to a virtual port: its P_Key table, and in VPortInfo its LID and state. */
#pragma once

#include "apply/reconciler.h"
#include "model/vport.h"

/* Reads those tables of a port's virtual ports that are unknown. */
void vport_pkeys_read(struct pass *pass, struct port *port);
/* Makes Active those that have their P_Keys and routes, and asks those to register that must. */
pass_visit_fn vports_activate;

/* For the rows. A block of VPortInfo is an index; vport_block_number() gives those of the tables.
 */
plan_fn vport_pkeys_plan;
held_fn vport_pkeys_held;
compare_fn vport_pkeys_same, vport_info_took;
answered_fn vport_pkeys_answered, vport_set_answered;
