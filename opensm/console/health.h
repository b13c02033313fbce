/* One judgement of a port and its cable, for the listings, the metrics and the doctor alike. */
#pragma once

#include "manager/manager.h"
#include "monitor/history.h"

/* Worst first. */
enum health {
	HEALTH_DUPLICATE,
	HEALTH_SILENT,
	HEALTH_UNUSABLE, /* what is behind it answers nonsense, or is too far away */
	HEALTH_DAMPED,
	HEALTH_FLAPPING,
	HEALTH_INACTIVE, /* it has a link, but is not Active */
	HEALTH_ERRORS,
	HEALTH_DEGRADED,
	HEALTH_DISABLED,
	HEALTH_DRAINED,
	HEALTH_OK,
	HEALTH_NO_LINK,
	HEALTH_UNSEEN, /* an adapter's port that was never reached: down, or on another subnet */
	HEALTH_COUNT,
};

/* A host that is restarted drops its link once or twice; training one costs a few errors. */
enum { FLAPPING_DROPS = 3, NOTABLE_ERRORS = 10 };

struct link_status {
	enum health health;
	struct drops drops;
	uint64_t damped_for_ms;
	uint64_t physical_errors; /* held against either end */
	bool inactive, degraded, disabled, drained;
};

/* Of a port other than a switch's port 0. */
struct link_status link_status(const struct manager *manager, const struct port *port);

/* The times that a switch vanished with several cables at once. Those are not the cables' fault. */
struct drops switch_drops(const struct manager *manager, const struct node *node);
/* Whether it vanished so within the day, drained or not, and is still gone. */
bool switch_is_lost(const struct manager *manager, const struct node *node);

/* Why the node behind a port is left out, also while it is being tried again. */
enum port_block block_of(const struct port *port);

/*
 * Whether a port's cable dropped within the day, is still down, is not drained, disabled or moved,
 * and did not go with a lost switch. `far` is the other end, or NULL if the model has lost it.
 */
bool cable_is_lost(const struct manager *manager, const struct port *port,
		   const struct link_status *link, const struct port *far);
/* A cable that is down has two loose ends, and is reported once: from a switch, by lower GUID. */
bool reports_cable(const struct port *port, const struct port *far);

bool own_link_is_down(const struct sm *sm);

const char *health_name(enum health health);
const char *port_state_name(const struct port *port);

static inline bool health_is_problem(enum health health)
{
	return health < HEALTH_OK;
}

/* Whether a cable is listed from this end: a switch's before an adapter's. True with no cable. */
bool starts_cable(const struct port *port);

struct census {
	unsigned switches, hosts, routers, helpers, absent, cables;
	unsigned links[HEALTH_COUNT];
};

void census_add(struct census *census, const struct manager *manager, const struct node *node);
