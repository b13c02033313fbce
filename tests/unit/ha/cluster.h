/* A small fat tree with up to three managers on different leaves, and hosts that join groups. */
#pragma once

#include <string.h>

#include "ha/ha.h"
#include "manager/manager.h"
#include "sim/sim.h"
#include "tests.h"

enum { LEAVES = 4, HOSTS_PER_LEAF = 3, HOSTS = LEAVES * HOSTS_PER_LEAF, GROUPS = 64 };

/*
 * As a kernel does, a host asks until its join is acknowledged, and from then on never again
 * unless its link drops or it is told to register again.
 */
struct host_join {
	struct sim_port *port;
	unsigned group;
	bool wanted, acknowledged, asking, outdated;
	unsigned tries;
};

struct cluster {
	struct sim *sim;
	struct host_join memberships[HOSTS][GROUPS];
	struct timer *retry;
	bool gives_up; /* write: after four tries a host asks no more, until it is told to */
	void *arg;     /* write: the test's own, since sim->arg is the cluster */
};

struct cluster *cluster_new(uint64_t seed);
void cluster_free(struct cluster **cluster);
#define with_cluster(name, seed) \
	__attribute__((cleanup(cluster_free))) struct cluster *name = cluster_new(seed)

struct sim_port *first_host_of(struct cluster *cluster, unsigned leaf);
/* Starts a manager with a store on a leaf's first host, and waits for nothing. */
struct sim_manager *start_on(struct cluster *cluster, unsigned leaf, const char *yaml);
/* The same, and waits until the fabric is whole and the manager is master or in step. */
struct sim_manager *add_manager(struct cluster *cluster, unsigned leaf, const char *yaml);

void join(struct cluster *cluster, unsigned host, unsigned group);
/* Every host joins, and is acknowledged. Zeroes the fabric's counts once it is quiet again. */
void join_all(struct cluster *cluster, unsigned group);
/* A host whose link drops forgets what it had joined. */
void unplug_host(struct cluster *cluster, struct sim_port *port);
/* Pulls or returns the cables between a leaf and the spines. */
void isolate_leaf(struct cluster *cluster, unsigned leaf, bool isolated);

/* Waits for a whole fabric with one master, which must know and reach every member. */
struct sim_manager *assert_recovers(struct cluster *cluster);
/* Since the counts were zeroed: no reregistration, link reset or change of route. */
void assert_undisturbed(const struct cluster *cluster);

static inline enum sm_state state_of(const struct sim_manager *manager)
{
	return manager->manager->sm.state;
}

static inline bool in_step(const struct sim_manager *standby)
{
	return ha_self(standby->manager->ha).replica == REPLICA_IN_STEP;
}

/* What one manager knows of another; zeros if nothing. */
struct manager_info view_of(const struct sim_manager *viewer, const struct sim_port *other);

#define assert_event(manager, type, words)                                                     \
	ck_assert_msg(strstr(sim_last_event(manager, type), words), "%s: \"%s\" lacks \"%s\"", \
		      type, sim_last_event(manager, type), words)
