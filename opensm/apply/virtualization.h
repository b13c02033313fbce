/*
 * Reads a port's virtual ports into the model, and turns them on or off.
 *
 * Where the modifiers hold the index is inferred, so it is proven by Gets at each port before a
 * virtual port there is written to. See docs/internals/virtual-ports.md.
 */
#pragma once

#include "core/pass.h"

/* For the `arg` of a pass that surveys ports. */
GHashTable *surveys_new(void);
/* `stale` is set again at the port if the survey does not get to its end. */
void virtualization_survey(struct pass *pass, struct port *port);

/* Whether they should be on at a port that can have them. */
bool virtualization_is_wanted(const struct sm *sm, const struct port *port);
/* Leaves a port's virtual ports alone from now on, and says why. */
void virtualization_object(struct sm *sm, struct port *port, enum objection objection);
