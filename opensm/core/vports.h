/* Puts virtual ports in service and takes them out, and keeps them in the ledger. */
#pragma once

#include "core/sm.h"
#include "model/vport.h"

/* To be called after any change to its GUID, LID, service or `registered_with`. */
void vport_record(struct sm *sm, const struct vport *vport);
/* Whether the ledger has virtual ports as on at this port. They are then kept on. */
bool virtualization_is_recorded(const struct sm *sm, const struct port *port);
void virtualization_record(struct sm *sm, const struct port *port, bool on);
/* Brings the model in line with the ledger, which another master has written. */
void vports_load(struct sm *sm);

/* Whether a GUID may be used on a port, as far as the settings and the tenants go. */
enum vport_refusal vport_check_place(const struct sm *sm, uint64_t guid, const struct port *host);

/* Tells subscribers of one that is in service and Active, unless they know. */
void vport_announce(struct sm *sm, struct vport *vport);
/* Takes it out of service, if it was in. */
void vport_retire(struct sm *sm, struct vport *vport);
/* It is Down. It stays in the model only if it has a GUID to return with. */
void vport_went_down(struct sm *sm, struct vport *vport);
/* Its LID is needed elsewhere. If it is running, a later sweep gives it another. */
void vport_lose_lid(struct sm *sm, struct vport *vport);
void vport_remove(struct sm *sm, struct vport *vport);
