/*
 * The cables that have led to hosts, remembered while each port has its own M_Key.
 *
 * Root on a host can answer a probe with any GUID and node type. So such a cable is suspect from
 * then on: it gets only keys that were made for it, and no switch is believed to be on it.
 */
#pragma once

#include "core/sm.h"

/* `port` is the end that faces the host, here and below. */
bool host_cable_is_suspect(const struct sm *sm, const struct port *port);
/* The administrator vouches for what is on the cable now, until a host is next seen on it. */
void host_cable_trust(struct sm *sm, const struct port *port);
/* Of struct event_place: the ports behind which a host has been seen with this port GUID. */
GArray *host_cables_of(const struct sm *sm, uint64_t port_guid);
/* The port of the model that a LEDGER_HOST_CABLE record is about; NULL if there is none. */
struct port *host_cable_port(const struct sm *sm, const struct ledger_record *record);

/* Records the cables of the hosts that are present. For a master that has finished a sweep. */
void host_cables_record(struct sm *sm);
