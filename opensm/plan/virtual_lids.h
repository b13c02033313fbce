/*
 * The LIDs that another manager gave to virtual ports (SR-IOV) that are still running. No port is
 * given one, and each is routed like its physical port's. They are in the ledger and not in the
 * model, so that the SA never takes a guest for its hypervisor.
 */
#pragma once

#include "core/sm.h"

/* The GUID of the physical port that has a virtual LID; 0 if it is not one. */
uint64_t virtual_lid_owner(const struct sm *sm, unsigned lid);
/*
 * Returns false if it is reserved already, or another port is running with it. A port that is not
 * running loses it.
 */
bool virtual_lid_reserve(struct sm *sm, unsigned lid, const struct port *owner);
void virtual_lid_release(struct sm *sm, unsigned lid);

/* In order of LID. `visit` may release the one that it is given. */
typedef void virtual_lid_fn(void *arg, unsigned lid, uint64_t owner_guid);
void virtual_lids_each(const struct sm *sm, virtual_lid_fn *visit, void *arg);
