/* plan --jobs: what `job start` would gain. */
#include "config/text.h"
#include "console/common/host_list.h"
#include "console/common/json.h"
#include "plan.h"

/* The daemon routes for one job at a time. With more than this many, a few are taken together. */
enum { STARTS_MAX = 256, WARNINGS_MAX = 20 };

struct reader {
	const struct graph *graph;
	const char *path;
	GPtrArray *jobs;
	json_t *warnings;
};

/* A line is a host list, perhaps after a name, as `squeue -o '%i %N'` prints them. */
static bool read_job(struct reader *reader, const char *line, unsigned number, GError **error)
{
	g_auto(GStrv) names = host_list_expand(line, error);

	if (!names)
		return fail_in(error, reader->path, number);

	struct job *job = job_new("", number, 0);
	g_autoptr(GPtrArray) unknown = g_ptr_array_new();

	g_ptr_array_extend_and_steal(job->hosts, hosts_find(reader->graph, names, unknown));
	if (unknown->len && unknown->pdata[0] == names[0] && g_str_has_prefix(line, names[0]) &&
	    g_ascii_isspace(line[strlen(names[0])]))
		g_ptr_array_remove_index(unknown, 0);
	if (unknown->len && json_array_size(reader->warnings) < WARNINGS_MAX) {
		g_autofree char *skipped = hosts_unknown_text(unknown);
		g_autofree char *text = g_strdup_printf("%s:%u: %s", reader->path, number, skipped);

		json_array_append_new(reader->warnings, json_foreign_text(text));
	}
	jobs_take_hosts(reader->jobs, job, NULL, NULL);
	if (job->hosts->len)
		g_ptr_array_add(reader->jobs, job);
	else
		job_free(job);
	return true;
}

static bool read_jobs(struct reader *reader, GError **error)
{
	g_autofree char *text = read_text(reader->path, FILE_SIZE_MAX, error);
	struct lines lines = { text };

	if (!text)
		return false;
	for (const char *line; (line = next_line(&lines));) {
		if (lines.number > JOBS_MAX)
			return fail(error, "%s has over %d lines", reader->path, JOBS_MAX);
		if (!read_job(reader, line, lines.number, error))
			return false;
	}
	return reader->jobs->len ||
	       fail(error, "%s names no host of this fabric; each line is a job's host list",
		    reader->path);
}

static const struct routes *start_all(const struct routes *plain,
				      const struct routing_options *options, const GPtrArray *jobs,
				      GError **error)
{
	g_autoptr(GPtrArray) started = g_ptr_array_new();
	const struct routes *routes = routes_ref(plain);
	guint together = (jobs->len + STARTS_MAX - 1) / STARTS_MAX;

	while (routes && started->len < jobs->len) {
		struct routing_request request = { plain->graph, options, routes, .jobs = started };

		for (guint i = 0; i < together && started->len < jobs->len; i++)
			g_ptr_array_add(started, jobs->pdata[started->len]);
		routes = routes_compute(&request, error);
		routes_unref(request.previous);
	}
	return routes;
}

static json_t *describe_bandwidths(const struct routes *routes, const GPtrArray *jobs)
{
	g_autofree struct job_forecast *each = jobs_forecast(routes->graph, routes->tables, jobs);
	json_t *bandwidths = json_object();

	for (enum collective collective = 0; collective < COLLECTIVES; collective++)
		json_object_set_new(bandwidths, collective_keys[collective],
				    json_real(jobs_mean_bandwidth(jobs, each, collective)));
	return bandwidths;
}

json_t *describe_jobs(const struct forecast *forecast, const struct routing_options *options,
		      const char *path, GError **error)
{
	g_autoptr(GPtrArray) jobs = g_ptr_array_new_with_free_func(job_free);
	json_auto_t *warnings = json_array();
	struct reader reader = { forecast->graph, path, jobs, warnings };
	const struct routes *fitted = read_jobs(&reader, error) ?
					      start_all(forecast->routes, options, jobs, error) :
					      NULL;

	if (!fitted)
		return NULL;

	json_t *figures = json_pack("{si sO so so}", "count", jobs->len, "warnings", warnings,
				    "before", describe_bandwidths(forecast->routes, jobs), "after",
				    describe_bandwidths(fitted, jobs));

	routes_unref(fitted);
	return figures;
}
