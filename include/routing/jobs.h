/* The jobs that run on a fabric, and the bandwidth that their collectives can expect. */
#pragma once

#include <glib.h>

#include "routing/graph.h"

struct job_host {
	char *name;
	GArray *guids; /* of uint64_t: its adapters' ports. The nth talks to the nth of other hosts.
			*/
};

struct job {
	char *name;
	uint64_t id;	     /* differs between starts, also of one name */
	uint64_t started_ms; /* wall clock */
	GPtrArray *hosts;    /* of struct job_host, in rank order */
};

struct job_host *job_host_new(const char *name);
void job_host_free(void *host);
/* With no hosts. */
struct job *job_new(const char *name, uint64_t id, uint64_t started_ms);
void job_free(void *job);

enum { JOBS_MAX = 65535 };

typedef void job_loss_fn(void *arg, const struct job *job, unsigned hosts_lost);

/*
 * Takes the taker's hosts out of `jobs`, and tells `lost`, which may be NULL, of each job that had
 * some. One with none left is then removed.
 */
void jobs_take_hosts(GPtrArray *jobs, const struct job *taker, job_loss_fn *lost, void *arg);

enum collective { COLLECTIVE_RING, COLLECTIVE_BUTTERFLY, COLLECTIVE_ALL_TO_ALL, COLLECTIVES };

/* How JSON names the bandwidth of each. */
extern const char *const collective_keys[COLLECTIVES];

struct job_forecast {
	/* Shares of line rate, if all jobs run that collective and each waits for its slowest flow.
	 */
	double bandwidth[COLLECTIVES];
	/* The cable that slows its ring most, or else its all-to-all. GRAPH_NONE if none does. */
	int32_t worst_switch;
	uint8_t worst_port;
};

/* One for each of `jobs`, under verified tables. For g_free(). */
struct job_forecast *jobs_forecast(const struct graph *graph, const uint8_t *const *tables,
				   const GPtrArray *jobs);
/* The mean over hosts. */
double jobs_mean_bandwidth(const GPtrArray *jobs, const struct job_forecast *forecasts,
			   enum collective collective);
