/*
 * Which virtual ports are let into the subnet. Partitions name a virtual port by its GUID, which
 * its host chooses, so a GUID is admitted only where it can be nobody else's.
 */
#pragma once

#include "core/vports.h"

/* What would be decided for a live one now. */
enum vport_refusal vport_judge(const struct sm *sm, const struct vport *vport);
/*
 * Decides on a port's virtual ports that are in this state or a higher one, and lets those that are
 * running keep their LIDs. Returns whether any waits for a GUID that another guest is using.
 */
bool vports_admit(struct sm *sm, struct port *port, enum port_state least, bool taking_over);
/* After lids_assign(), for the same nodes. */
void vports_assign_lids(struct sm *sm, GPtrArray *nodes);
/* Appends the uint16_t P_Keys that it should hold: none unless it is live and admitted. */
void vport_wanted_pkeys(const struct sm *sm, const struct vport *vport, GArray *keys);
/* Adds those of all its virtual ports to the keys that the switch port facing a port must hold. */
void add_guests_pkeys(const struct sm *sm, const struct port *port, GArray *keys);
