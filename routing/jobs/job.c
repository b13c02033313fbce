#include "ib/guid.h"
#include "routing/jobs.h"

struct job_host *job_host_new(const char *name)
{
	struct job_host *host = g_new(struct job_host, 1);

	*host = (struct job_host){ g_strdup(name), g_array_new(false, false, sizeof(uint64_t)) };
	return host;
}

void job_host_free(void *host)
{
	g_array_unref(((struct job_host *)host)->guids);
	g_free(((struct job_host *)host)->name);
	g_free(host);
}

struct job *job_new(const char *name, uint64_t id, uint64_t started_ms)
{
	struct job *job = g_new(struct job, 1);

	*job = (struct job){ g_strdup(name), id, started_ms,
			     g_ptr_array_new_with_free_func(job_host_free) };
	return job;
}

void job_free(void *job)
{
	g_ptr_array_unref(((struct job *)job)->hosts);
	g_free(((struct job *)job)->name);
	g_free(job);
}

static bool is_among(const struct job_host *host, GHashTable *guids)
{
	for (guint i = 0; i < host->guids->len; i++)
		if (g_hash_table_contains(guids, &g_array_index(host->guids, uint64_t, i)))
			return true;
	return false;
}

void jobs_take_hosts(GPtrArray *jobs, const struct job *taker, job_loss_fn *lost, void *arg)
{
	g_autoptr(GHashTable) taken = g_hash_table_new(guid_hash, g_int64_equal);

	for (guint rank = 0; rank < taker->hosts->len; rank++) {
		const GArray *guids = ((struct job_host *)taker->hosts->pdata[rank])->guids;

		for (guint i = 0; i < guids->len; i++)
			g_hash_table_add(taken, &g_array_index(guids, uint64_t, i));
	}
	for (guint i = jobs->len; i--;) {
		struct job *job = jobs->pdata[i];
		guint before = job->hosts->len;

		for (guint rank = before; rank--;)
			if (is_among(job->hosts->pdata[rank], taken))
				g_ptr_array_remove_index(job->hosts, rank);
		if (lost && job->hosts->len < before)
			lost(arg, job, before - job->hosts->len);
		if (!job->hosts->len)
			g_ptr_array_remove_index(jobs, i);
	}
}
