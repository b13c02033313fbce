/* What a port's PortInfo should hold, and the Set that writes it and checks the answer. */
#pragma once

#include "core/pass.h"

/* Whether we know enough of a port, and it has what it needs, to be written to. */
bool port_is_writable(const struct port *port);
/* Whether it has a state, MTU and VLs to speak of: a switch's base port 0 has none. */
bool port_has_link(const struct port *port);

/* A port's PortInfo, made harmless to write: several fields mean something else in a Set. */
void port_info_start(const struct port *port, uint8_t *info);
/* Whether it holds anything other than the policy and the routes in force want of it. */
bool port_needs_settings(const struct sm *sm, const struct port *port);
/*
 * Writes all that the policy wants of a port. Nothing is sent if it holds that already, unless
 * there is a `state` to go to or its clients are to `reregister`.
 */
void port_write(struct pass *pass, struct port *port, enum port_state state, bool reregister);
/* Leaves the pass incomplete, and has the next discovery read the port. */
void port_doubt(struct pass *pass, struct port *port);
