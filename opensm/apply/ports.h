/* The settings of ports. Each visit writes only to those ports of its node that need it. */
#pragma once

#include "core/pass.h"

/* LID, prefix, keys and the manager's LID, for end ports; with them, their link parameters. */
pass_visit_fn ports_address_own, ports_address;
/* Link parameters of the switches' external ports. */
pass_visit_fn ports_configure;
/* Asks the clients on Active ports flagged `must_reregister` to register again. */
pass_visit_fn ports_reregister;

/* Disables a port (PHYS_DISABLED), enables it (PHYS_POLLING) or makes it retrain (no change). */
void port_set_physical(struct pass *pass, struct port *port, unsigned physical_state,
		       pass_reply_fn *then);
