/* Seeded faults for three managers: kills, freezes and splits, while hosts come and go. */
#pragma once

#include "cluster.h"

enum { MANAGERS = 3 };

struct run {
	struct cluster *cluster;
	void (*pause)(struct run *run); /* lets time pass between two faults */
	/* Managers are never split, and the last that holds all changes is left running. */
	bool keeps_a_ledger;

	struct sim_manager *managers[MANAGERS];
	bool stopping[MANAGERS];
	unsigned spells; /* so far */
};

static inline unsigned roll(const struct run *run, unsigned bound)
{
	return sim_random(run->cluster->sim, bound);
}

bool is_awake(const struct run *run, unsigned which);
/* Each gets a random priority and these lines of YAML. Two seeds in five route adaptively. */
void start_managers(struct run *run, const char *settings);
/* Some faults. Then all is mended, until the fabric is whole and both standbys are in step. */
void spell(struct run *run);
