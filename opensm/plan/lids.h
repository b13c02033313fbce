/* Which port gets which LIDs. */
#pragma once

#include "core/sm.h"

struct vport;

/* Takes the LID of a virtual port away, since a physical port needs it. */
typedef void lid_evict_fn(struct sm *sm, struct vport *vport);

/* Told of a port that is running with another LID than the one that it has just been given. */
typedef void lid_moved_fn(struct sm *sm, const struct port *port, unsigned old_lid, bool afresh);

/*
 * Gives LIDs to the reachable ports of `nodes`, in the model and the ledger. In order of right, a
 * port gets the LID that it is Active with, the one that it had, the one that it shows, or a
 * free one; with `afresh`, only the last. Returns how many ports are left without.
 */
unsigned lids_assign(struct sm *sm, GPtrArray *nodes, bool afresh, lid_moved_fn *moved,
		     lid_evict_fn *evict);

/* For a standby: the model takes the LIDs that the ports show. */
void lids_observe(struct sm *sm, GPtrArray *nodes);

/* The highest LID that every switch's table can hold, and the switch that sets this limit. */
unsigned lids_limit(const struct fabric *fabric, const struct node **smallest);

/* A new array, by LID, of the port GUIDs that the ledger keeps each for. */
uint64_t *lids_reserved(const struct sm *sm);
/* The lowest LID that no port which we cannot see may be using. */
unsigned first_safe_lid(const struct fabric *fabric);
