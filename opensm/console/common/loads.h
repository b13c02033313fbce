/* What routes say of a fabric: the level of each switch and the load of each cable. */
#pragma once

#include "routing/routes.h"

struct loads;

/* It holds nothing of the routes but their graph, and is counted with loads_ref(). */
struct loads *loads_new(const struct routes *routes);
struct loads *loads_ref(struct loads *loads);
void loads_unref(void *loads);

/* These give 0 for a node that is not a switch of those routes, or if `loads` is NULL. */

/* From 1 for a leaf. */
unsigned loads_level(const struct loads *loads, uint64_t node_guid);
/* The pairs of hosts whose packets leave by this port for another switch. */
uint64_t loads_of_port(const struct loads *loads, uint64_t node_guid, unsigned port);
