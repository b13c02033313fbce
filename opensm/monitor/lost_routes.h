/*
 * Whose routes a cable carried when it was lost, slowed, damped or drained. The repair takes them
 * off it, so the tables in force no longer say whom its trouble has hit.
 */
#pragma once

#include "core/sm.h"

/* Of one direction of a cable. Immutable, and counted with g_atomic_rc_box. */
struct lost_route {
	struct event_place places[2]; /* the end that sent comes first */
	uint64_t lost_ms;	      /* wall clock */
	unsigned source_count, destination_count;
	uint64_t guids[]; /* of the switches where packets entered, and then of the ports they were
			     for */
};

struct lost_routes;

struct lost_routes *lost_routes_new(struct sm *sm);
/* After loop_drain(). */
void lost_routes_free(struct lost_routes *lost);
/* Called by manager/order.c. */
void lost_routes_on_published(struct lost_routes *lost);

/* The latest few hundred. It is the caller's own, so a worker may read it. */
GPtrArray *lost_routes_list(const struct lost_routes *lost);
