/*
 * The survey asks the devices, with Gets alone, whether the facts that we only infer hold for them.
 * Its result has nothing that tells one site from another: no name, GUID, LID or key.
 */
#pragma once

#include <jansson.h>

#include "core/sm.h"

struct survey;

struct survey *survey_new(struct sm *sm);
/* Sends nothing. The MAD engine must go too, before the loop turns again. */
void survey_free(struct survey *survey);

/* Does nothing while one runs. */
void survey_start(struct survey *survey);
/* That of the last one; NULL while one runs. */
json_t *survey_result(const struct survey *survey);
