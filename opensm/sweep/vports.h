/* When virtual ports are read, and their part in the steps of a sweep. */
#pragma once

#include "sweep/state.h"

/* Before LIDs are assigned: reads the ports that are due, and admits their virtual ports. */
step_fn survey_vports;
/* As routes are published: those that are running are served from them. */
void publish_vports(struct sweeper *sweeper);
/* Once hosts are Active. Those that have only now become so get another sweep. */
step_fn activate_vports;

/* For the light sweep: compares a port's virtual ports with the model. An audit reads each. */
void vports_poll(struct pass *pass, struct port *port, bool audit);
/* Whether an adapter is yet to be asked if it can have them, because the policy says on or off. */
bool vports_await_inquiry(const struct sm *sm, const struct port *port);

/* 0 unless the trap is about a virtual port. It may be generic or the vendor's. */
unsigned vport_trap_number(const uint8_t *notice);
void vports_take_trap(struct sweeper *sweeper, struct port *issuer, const uint8_t *notice);
