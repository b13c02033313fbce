#include "console/common/survey.h"

#include "routing/quality.h"
#include "routing/tiers.h"

struct survey {
	const struct graph *graph;
	uint64_t *loads; /* by port of the graph */
	uint8_t *levels; /* by switch */
};

struct survey *survey_new(const struct routes *routes)
{
	struct survey *survey = g_rc_box_new(struct survey);

	survey->graph = graph_ref(routes->graph);
	survey->loads = quality_loads(routes->graph, routes->tables);
	survey->levels = routes_tiers(routes);
	return survey;
}

struct survey *survey_ref(struct survey *survey)
{
	return g_rc_box_acquire(survey);
}

static void clear_survey(void *arg)
{
	struct survey *survey = arg;

	g_free(survey->loads);
	g_free(survey->levels);
	graph_unref(survey->graph);
}

void survey_unref(void *survey)
{
	if (survey)
		g_rc_box_release_full(survey, clear_survey);
}

static int32_t find_switch(const struct survey *survey, uint64_t node_guid)
{
	return survey ? graph_find_switch(survey->graph, node_guid) : GRAPH_NONE;
}

unsigned survey_level(const struct survey *survey, uint64_t node_guid)
{
	int32_t sw = find_switch(survey, node_guid);

	return sw == GRAPH_NONE ? 0 : survey->levels[sw];
}

uint64_t survey_load(const struct survey *survey, uint64_t node_guid, unsigned port)
{
	int32_t sw = find_switch(survey, node_guid);

	if (sw == GRAPH_NONE || port > survey->graph->switches[sw].port_count)
		return 0;
	return survey->loads[survey->graph->switches[sw].first_port + port];
}
