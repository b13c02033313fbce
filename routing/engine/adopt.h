/* Routes from tables that were made before: by us, by another manager, or by an administrator. */
#pragma once

#include "common/solution.h"

/* All return verified routes, or NULL. `tables` is by switch, with NULL for a blank one. */

/* Our own. Takes the outline that their record gave. */
struct solution *adopt_own(struct solution *outline, const struct network *net,
			   const uint8_t *const *tables);

/* Anyone's, with as few changes as make them safe. `ours` are fresh routes for the same graph. */
struct solution *adopt_foreign(const struct network *net, const uint8_t *const *tables,
			       const struct solution *ours);

/* options->table_dump as it is. Only routes to switches are added, where it has none. */
struct solution *adopt_dump(const struct network *net, const struct routing_options *options,
			    GError **error);
