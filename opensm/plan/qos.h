/* SL2VL and VL arbitration tables, for the policy and for routing's lanes. */
#pragma once

#include "plan/desired.h"

enum { SL2VL_SIZE = SL_COUNT / 2, SL2VL_ALL_INPUTS = 1 << 9 }; /* the latter as an input port */
enum { ARBITRATION_LOW = 1, ARBITRATION_HIGH = 3 }; /* the first of each table's two blocks */

plan_fn plan_sl2vl, plan_vl_arbitration;
/* Has the verifier judge the routes under the tables that plan_sl2vl() makes. For any thread. */
bool qos_verify(const struct policy *policy, const struct routes *routes, unsigned sl_stride,
		GError **error);
/* Sets VLHighLimit in the PortInfo that is about to be written to a port. */
void qos_port_settings(const struct sm *sm, const struct port *port, uint8_t *port_info);
