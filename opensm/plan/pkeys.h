/* What P_Key tables should hold: those of end ports, and of the switch ports facing them. */
#pragma once

#include "model/vport.h"
#include "plan/desired.h"

/* Keys for which a table has no room. */
struct left_out {
	unsigned count;
	uint16_t first;
};

/*
 * A new table, to g_free(), with the keys in `wanted` (of uint16_t), and `first` at index 0 unless
 * it is 0. Leaves in `wanted` those that found no room.
 */
struct pkey_table *lay_out_pkeys(const struct pkey_table *old, unsigned capacity, uint16_t first,
				 GArray *wanted);
/*
 * Finds slots for the keys in `wanted` (of uint16_t), in a table that is known. Leaves there what
 * the port's guard must hold.
 */
struct left_out plan_pkey_table(struct desired *desired, struct port *port, GArray *wanted);
struct left_out plan_vport_pkey_table(struct desired *desired, const struct vport *vport,
				      GArray *wanted);
/* The directions in which a switch's external port is to check keys. */
enum enforcement pkeys_enforcement(const struct sm *sm, const struct port *port);
/* The switch port that enforces an end port's keys, if there is one. */
struct port *pkeys_guard(const struct sm *sm, const struct port *port);
/* Sets the enforcement bits in the PortInfo that is about to be written to a port. */
void pkeys_port_settings(const struct sm *sm, const struct port *port, uint8_t *port_info);
/*
 * Whether a port may carry traffic: the tables at both ends of its cable are known, and no write
 * to them has failed. Ask after PHASE_PARTITIONS.
 */
bool pkeys_loaded(const struct sm *sm, const struct port *port);
