/* Keeps port->pkeys in step with the blocks of the P_Key table, and reports what does not fit. */
#pragma once

#include "apply/reconciler.h"
#include "model/vport.h"

/* Reads the tables that are unknown. A standby does so too. */
pass_visit_fn pkeys_read;
/* Takes `port->pkeys`, if there is one, as current without reading it. */
void pkeys_trust(struct fabric *fabric, struct port *port);
/*
 * Whether an end port and its guard are known to hold just what they should. If `pkey` is not 0,
 * they may still wait for the keys of other partitions.
 */
bool pkeys_are_written(const struct sm *sm, struct port *port, uint16_t pkey);

/* The same for a virtual port's own table. One that is Down or refused awaits no keys. */
bool vport_pkeys_are_written(const struct sm *sm, struct vport *vport, uint16_t pkey);
/* Its table must be known. */
void pkeys_plan_vport(struct desired *desired, struct vport *vport);
/* Compares a block of two tables with so many slots. */
bool pkey_blocks_equal(const uint8_t *a, const uint8_t *b, unsigned block, unsigned capacity);

/* For the table's row. */
plan_fn pkeys_plan;
compare_fn pkeys_same;
answered_fn pkeys_answered;
