/*
 * Ties of priority with another vendor's manager. The standard gives the subnet to the lower GUID,
 * but at the default priority that is any stray OpenSM, which would open every partition.
 */
#pragma once

#include "ha/internal.h"

/* Whether a peer is of another vendor, and outranks us by its GUID alone. */
bool tie_with(const struct peer *peer);
/* Whether a peer is shown our priority plus one, or it would ask for the subnet without end. */
bool tie_raises_priority(const struct peer *peer);
/*
 * The same for a poll from a part of the fabric that has just been joined to ours. A master there
 * decides on its first answer who is to hand over, before we know its rank.
 */
bool tie_is_possible(const struct ha *ha, const struct port *origin);
/* For a second master: whether it is to hand over although its GUID is the lower. */
bool tie_outbid(struct peer *rival);
