/* The `survey` command. Calls that overlap share one survey. */
#include "survey/survey.h"

#include "console/commands.h"

enum { CHECK_MS = 20 };

static void await_survey(struct call *call)
{
	call->result = json_deep_copy(survey_result(call->manager->survey));
	if (!call->result)
		call_sleep(call, CHECK_MS, await_survey);
}

void do_survey(struct call *call)
{
	if (!call->sm->fabric->self || !call->sm->fabric->self->known) {
		call_fail(call, FAULT_REFUSED, "the fabric has not been discovered yet");
		return;
	}
	survey_start(call->manager->survey);
	call->step = await_survey;
}
