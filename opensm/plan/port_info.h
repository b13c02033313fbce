/* What a port's PortInfo should hold. */
#pragma once

#include "core/sm.h"

/* A port's PortInfo, made harmless to write: several fields mean something else in a Set. */
void port_info_start(const struct port *port, uint8_t *info);
/* All that the policy and the routes in force want of a port, with no change of state. */
void plan_port_info(const struct sm *sm, const struct port *port, uint8_t *info);
/* Of the fields that the plan sets. Some do not read back, so this tells what was written. */
uint32_t port_info_digest(const uint8_t *info);
/* Whether the port neither shows these settings nor has accepted them. */
bool port_info_differs(const struct port *port, const uint8_t *wanted);
/* Likewise for the planned ones. */
bool port_needs_settings(const struct sm *sm, const struct port *port);
/* Whether its MTU, VLs, widths or speeds are to change. Both ends take those before either is
 * armed. */
bool port_needs_link_parameters(const struct sm *sm, const struct port *port);
/* What the port shows, in the form of a Set. */
void port_info_shown(const struct port *port, uint8_t *info);
