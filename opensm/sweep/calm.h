/*
 * Has the routes reviewed once the fabric has been calm for a while. The review runs on a worker
 * beside the sweeps, so it holds up no repair, and the next sweep writes what comes of it.
 */
#pragma once

#include "routing/review.h"

struct sweeper;

struct calm *calm_new(struct sweeper *sweeper);
void calm_free(struct calm *calm);

/* Of each new target of a master, with the review that went into it or NULL. */
void calm_note_routes(struct calm *calm, const struct routes *routes, const struct review *review);

bool calm_has_review(const struct calm *calm);
/* For the next routes_compute(); NULL if there is none. The caller frees it. */
struct review *calm_take_review(struct calm *calm);
