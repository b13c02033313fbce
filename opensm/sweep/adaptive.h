/*
 * When adaptive routing is written. A sweep only narrows groups, or turns switches static. All that
 * widens or turns on runs between sweeps and gives way to them, so no repair waits for it.
 */
#pragma once

#include "sweep/state.h"

/* Between routing and the first write of a route. */
step_fn make_way_for_routes;

/* After a master's sweep that has published. */
void adaptive_resume(struct sweeper *sweeper);
/* Whether a sweep may start now. If not, one is started once the SMPs in flight have ended. */
bool adaptive_yields(struct sweeper *sweeper);
void adaptive_work_clear(struct adaptive_work *work);
