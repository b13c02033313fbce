/*
 * The way of a link from Init to Active: arm both ends, confirm, activate. Trunks, the cables
 * between switches, go first, and the cables of hosts and routers last.
 */
#pragma once

#include "core/pass.h"

pass_visit_fn trunks_arm, trunks_activate, hosts_arm, hosts_activate;
/* Whether a port comes up with the trunks. */
bool port_joins_switches(const struct port *port);
/* Checks that an armed cable still leads where it did. Moved after this, it falls back to Init. */
pass_visit_fn links_confirm;

/*
 * Retrains the cables to switches that were left out. Routes are planned as if those led nowhere,
 * so while they forward by their old tables, new ones could close a loop.
 */
pass_visit_fn trunks_fence;
