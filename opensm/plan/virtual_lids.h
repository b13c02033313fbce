/*
 * The LIDs that another manager gave to virtual ports (SR-IOV) that are still running. The ledger
 * keeps them, and the model has each as an endpoint of its physical port. That is routed like any
 * other, but never put in service, so the SA does not know it.
 */
#pragma once

#include "core/sm.h"

/*
 * Returns false if it is reserved already, or another port is running with it. A port that is not
 * running loses it.
 */
bool virtual_lid_reserve(struct sm *sm, unsigned lid, const struct port *owner);
void virtual_lid_release(struct sm *sm, unsigned lid);
/* Brings the model in line with the ledger, which an earlier master may have written. */
void virtual_lids_load(struct sm *sm);

/* `visit` may release the one that it is given. */
typedef void virtual_lid_fn(void *arg, unsigned lid, uint64_t owner_guid);
void virtual_lids_each(const struct sm *sm, virtual_lid_fn *visit, void *arg);
