/*
 * Congestion control of annex A10. Its MADs go by LID, so they need routes and Active links, and
 * a device that lacks the class may be silent. They are therefore sent beside the sweeps, and no
 * repair waits for them.
 */
#pragma once

#include "apply/reconciler.h"
#include "plan/congestion.h"

struct congestion *congestion_new(struct sm *sm);
void congestion_free(struct congestion *congestion);
/* Has these nodes compared with the policy soon, if that asks for congestion control. */
void congestion_request(struct congestion *congestion, const GPtrArray *nodes);
/* Drops all that is under way. For a change of policy or of role. */
void congestion_stop(struct congestion *congestion);

/* For the rows. */
send_fn congestion_send;
answered_fn congestion_info_answered, congestion_adapter_answered;
unsigned congestion_info_size(const struct port *port, unsigned block);
unsigned congestion_setting_size(const struct port *port, unsigned block);
