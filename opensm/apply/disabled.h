/* Keeps down the switch ports that an administrator has disabled, which a reboot would undo. */
#pragma once

#include "core/pass.h"

/* Whether the link of this port must not be brought up. Our own always may. */
bool link_stays_down(const struct sm *sm, const struct port *port);
/* Leaves the pass incomplete if that has changed the fabric. */
pass_visit_fn ports_keep_disabled;
