/* The jobs of a busy cluster: 8 to 256 hosts each, first fit, scattered by those that have ended.
 */
#pragma once

#include "routing/jobs.h"

struct cluster_jobs {
	GPtrArray *running; /* of struct job, oldest first */
	GPtrArray *hosts;   /* of struct job_host, in natural order of name */
	uint64_t *job_of;   /* by host: a job's id, or 0 */
	uint64_t starts;
	GRand *random;
};

/* Full already. */
struct cluster_jobs *cluster_jobs_new(const struct graph *graph, unsigned seed);
void cluster_jobs_free(struct cluster_jobs *cluster);
/* Ends jobs at random until there is room. */
void cluster_jobs_start_one(struct cluster_jobs *cluster);
