/* SL2VL and VL arbitration tables, for the policy and for routing's lanes. */
#pragma once

#include "core/pass.h"

/* Writes the tables that differ from what was last written. `pass->arg` is a struct goal. */
pass_visit_fn qos_write;
/* Has the verifier judge the routes under the tables that qos_write() makes. For any thread. */
bool qos_verify(const struct policy *policy, const struct routes *routes, unsigned sl_stride,
		GError **error);
/* Sets VLHighLimit in the PortInfo that is about to be written to a port. */
void qos_port_settings(const struct sm *sm, const struct port *port, uint8_t *port_info);
