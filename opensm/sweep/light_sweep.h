/*
 * The light sweep, for what no trap told us: it watches our own link, asks each switch in turn
 * whether a port has changed, reads end ports now and then, and tries blocked links again. The work
 * is spread evenly over time and runs beside the sweeps, which never wait for it.
 */
#pragma once

#include "core/pass.h"

struct light_sweep;
struct sweeper;

struct light_sweep *light_sweep_new(struct sweeper *sweeper);
void light_sweep_free(struct light_sweep *light_sweep);
/* Has the node read again if its name has changed. `pass->arg` is the sweeper. */
pass_reply_fn light_sweep_compare_description;
