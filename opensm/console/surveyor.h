/* Has the routes in force surveyed on a worker when first wanted, and shares it until they change.
 */
#pragma once

#include "console/call.h"
#include "console/common/survey.h"

struct surveyor *surveyor_new(struct sm *sm);
void surveyor_free(struct surveyor *surveyor);

/* Takes the next step with a struct survey, or NULL if there are no routes, in call->state. */
void await_survey(struct call *call, step_fn *then);
