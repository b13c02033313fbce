#include "support/cluster_jobs.h"

#include <math.h>
#include <string.h>

enum { STARTS_TO_SCATTER = 2000 };

static GPtrArray *list_hosts(const struct graph *graph)
{
	g_autoptr(GPtrArray) ends = g_ptr_array_new();
	GPtrArray *hosts = g_ptr_array_new_with_free_func(job_host_free);
	struct job_host *host = NULL;

	for (uint32_t i = 0; i < graph->end_count; i++)
		if (graph->ends[i].kind == END_HOST)
			g_ptr_array_add(ends, &graph->ends[i]);
	g_ptr_array_sort(ends, compare_end_names);
	for (guint i = 0; i < ends->len; i++) {
		const struct graph_end *end = ends->pdata[i];
		g_autofree char *name = g_strndup(end->name, strcspn(end->name, " "));

		if (!host || !g_str_equal(host->name, name))
			g_ptr_array_add(hosts, host = job_host_new(name));
		g_array_append_val(host->guids, end->guid);
	}
	return hosts;
}

static unsigned count_free(const struct cluster_jobs *cluster)
{
	unsigned count = cluster->hosts->len;

	for (guint i = 0; i < cluster->running->len; i++)
		count -= ((struct job *)cluster->running->pdata[i])->hosts->len;
	return count;
}

static void end_one(struct cluster_jobs *cluster)
{
	guint index = g_rand_int_range(cluster->random, 0, (int)cluster->running->len);

	for (guint i = 0; i < cluster->hosts->len; i++)
		if (cluster->job_of[i] == ((struct job *)cluster->running->pdata[index])->id)
			cluster->job_of[i] = 0;
	g_ptr_array_remove_index(cluster->running, index);
}

void cluster_jobs_start_one(struct cluster_jobs *cluster)
{
	unsigned wish = (unsigned)lround(exp2(g_rand_double_range(cluster->random, 3, 8)));
	unsigned size = MIN(wish, MAX(2, cluster->hosts->len / 4));
	struct job *job = job_new("job", ++cluster->starts, 0);

	while (count_free(cluster) < size)
		end_one(cluster);
	g_ptr_array_set_free_func(job->hosts, NULL);
	for (guint i = 0; job->hosts->len < size; i++) {
		if (cluster->job_of[i])
			continue;
		cluster->job_of[i] = job->id;
		g_ptr_array_add(job->hosts, cluster->hosts->pdata[i]);
	}
	g_ptr_array_add(cluster->running, job);
}

struct cluster_jobs *cluster_jobs_new(const struct graph *graph, unsigned seed)
{
	struct cluster_jobs *cluster = g_new0(struct cluster_jobs, 1);

	cluster->running = g_ptr_array_new_with_free_func(job_free);
	cluster->hosts = list_hosts(graph);
	cluster->job_of = g_new0(uint64_t, cluster->hosts->len);
	cluster->random = g_rand_new_with_seed(seed);
	while (cluster->starts < STARTS_TO_SCATTER)
		cluster_jobs_start_one(cluster);
	return cluster;
}

void cluster_jobs_free(struct cluster_jobs *cluster)
{
	g_ptr_array_unref(cluster->running);
	g_ptr_array_unref(cluster->hosts);
	g_rand_free(cluster->random);
	g_free(cluster->job_of);
	g_free(cluster);
}
