/* What routes say of a fabric: the level of each switch and the load of each cable. */
#pragma once

#include "routing/routes.h"

struct survey;

/* It holds nothing of the routes but their graph, and is counted with survey_ref(). */
struct survey *survey_new(const struct routes *routes);
struct survey *survey_ref(struct survey *survey);
void survey_unref(void *survey);

/* These give 0 for a node that is not one of the survey's switches, or if it is NULL. */

/* From 1 for a leaf. */
unsigned survey_level(const struct survey *survey, uint64_t node_guid);
/* The pairs of hosts whose packets leave by this port for another switch. */
uint64_t survey_load(const struct survey *survey, uint64_t node_guid, unsigned port);
