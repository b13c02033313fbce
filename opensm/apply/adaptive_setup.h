/*
 * Brings a switch's adaptive routing to what the published routes ask for: sets it up and turns it
 * on, widens its groups after a repair, or clears it away. `pass->arg` is a struct goal.
 */
#pragma once

#include "core/pass.h"

/* Sends the SMPs of the next step, whose answers decide the one after. False if there is none. */
bool adaptive_take_step(struct pass *pass, struct node *node);
