/*
 * Finds what NVIDIA's manager leaves in devices and no standard attribute shows: switches with
 * adaptive routing on, and the LIDs of virtual ports.
 *
 * Only a port that another manager may have set up is asked, and only if its device is of a kind
 * that can have them. An error or silence means that it has not. What was found is read again
 * from time to time, to notice when it has gone.
 */
#pragma once

#include "sweep/state.h"

struct leftovers *leftovers_new(struct sweeper *sweeper);
void leftovers_free(struct leftovers *leftovers);
/* Between discovery and the assignment of LIDs. */
step_fn leftovers_read;
