/*
 * How an SL is divided between QoS and routing: SL = level * stride + lane.
 *
 * A connection keeps its SL for as long as it lives. While every level is 0, an SL is its lane
 * whatever the stride, so the stride follows the number of lanes. Once QoS may have given out other
 * levels, another stride would move connections to other lanes, so it stays as it is.
 */
#pragma once

#include "ledger/ledger.h"
#include "routing/routes.h"

/* All zeros where no connection has an SL from us or from a predecessor. */
struct sl_layout {
	uint8_t stride; /* at least the number of lanes */
	bool fixed;	/* QoS has been on with this stride */
};

/* The layout for routes with so many lanes, which follow those that had `before`. */
struct sl_layout sl_layout_next(struct sl_layout before, unsigned lanes, bool qos);

void sl_layout_store(struct ledger *ledger, struct sl_layout layout, unsigned lanes);
/* The layout of the master that wrote `memo`, which may be NULL. `qos` is from our own policy. */
struct sl_layout sl_layout_load(const struct ledger *ledger, GBytes *memo, bool qos);
