/*
 * Some devices take a PortInfo and then show other values. The master records that, so that its
 * successor does not write again to ports that show just what they showed then.
 */
#pragma once

#include "core/sm.h"

/* These deal with a switch's ports, and with the end ports that are cabled to it. */
void accepted_record(struct sm *sm, struct node *node);
void accepted_inherit(struct sm *sm, struct node *node);
