/*
 * Finds what NVIDIA's manager leaves in devices and no standard attribute shows: switches with
 * adaptive routing on, and adapters that can have virtual ports, which sweep/vports.c then reads.
 *
 * A port is asked only if another manager may have set it up, or the policy wants virtual ports,
 * and only if its device is of a kind that can have them. An error or silence means that it has
 * not. What was found is read again from time to time, to notice when it has gone.
 */
#pragma once

#include "sweep/state.h"

struct leftovers *leftovers_new(struct sweeper *sweeper);
void leftovers_free(struct leftovers *leftovers);
/* Between discovery and the assignment of LIDs. */
step_fn leftovers_read;
