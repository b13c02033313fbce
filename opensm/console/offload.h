/*
 * Long computations of calls. They run on a worker one at a time, in the order asked for, so that
 * however many clients there are, a repair finds a free worker.
 */
#pragma once

#include "console/call.h"

/*
 * Sleeps until the call's computation is due. `prepare` then runs on the loop, and writes no row.
 * It either fails the call, or puts the input into call->state and sets call->free_state. `work`
 * gets that state on the worker, and `then` is the call's next step. With no state, `work` is
 * skipped. If the client leaves meanwhile, the state is freed on the loop once the work has ended.
 */
void call_offload(struct call *call, call_step_fn *prepare, loop_fn *work, call_step_fn *then);
/* For call_free(). */
void call_cancel_offload(struct call *call);
