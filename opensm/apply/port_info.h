/* The Set that gives a port its settings or moves its state, and the check of the answer. */
#pragma once

#include "apply/reconciler.h"
#include "plan/port_info.h"

/* Whether we know enough of a port, and it has what it needs, to be written to. */
bool port_is_writable(const struct port *port);
/*
 * Writes all that the policy wants of a port. Nothing is sent if it holds that already, unless
 * there is a `state` to go to or its clients are to `reregister`.
 */
void port_write(struct pass *pass, struct port *port, enum port_state state, bool reregister);

/* For the attribute's row. */
compare_fn port_info_took;
answered_fn port_info_answered;
