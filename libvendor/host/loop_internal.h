/* What the umad reader needs of the loop, beyond its public face. */
#pragma once

#include "host.h"

bool loop_has_due_timers(const struct loop *loop);
/* Whether offloaded work has yet to be reported done. */
bool loop_has_jobs(const struct loop *loop);
