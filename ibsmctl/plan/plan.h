/* A plan is put together as JSON, which is then printed as it is or for people. */
#pragma once

#include "../cli.h"
#include "forecast.h"

json_t *count_fabric(const struct forecast *forecast);
json_t *describe_levels(const struct forecast *forecast);
json_t *describe_routing(const struct forecast *forecast);
json_t *describe_traffic(const struct forecast *forecast, unsigned busiest_count);
/* Starts the jobs of a file one after another, and compares their bandwidth with and without. */
json_t *describe_jobs(const struct forecast *forecast, const struct routing_options *options,
		      const char *path, GError **error);
json_t *find_oddities(const struct forecast *forecast);

/* Lists are cut after `shown` entries. */
void print_plan(const struct cli *cli, const json_t *plan, unsigned shown);

/* Steals the text. */
static inline void append_string(json_t *array, char *text)
{
	json_array_append_new(array, json_string(text));
	g_free(text);
}
