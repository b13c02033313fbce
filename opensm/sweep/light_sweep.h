/*
 * The light sweep, for what no trap told us: it watches our own link, asks each switch in turn
 * whether a port has changed, reads end ports now and then, and tries blocked links again. The work
 * is spread evenly over time and runs beside the sweeps, which never wait for it.
 */
#pragma once

struct light_sweep;
struct sweeper;

struct light_sweep *light_sweep_new(struct sweeper *sweeper);
void light_sweep_free(struct light_sweep *light_sweep);
