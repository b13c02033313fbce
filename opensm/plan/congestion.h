/* What the attributes of congestion control should hold. */
#pragma once

#include "ib/congestion.h"
#include "plan/desired.h"

/* The reconciler's IDs for them, which must differ from those of SMPs. */
enum congestion_row {
	CONGESTION_ROWS = CLASS_CONGESTION << 8,
	CONGESTION_INFO = CONGESTION_ROWS + CC_INFO,
	CONGESTION_SWITCH = CONGESTION_ROWS + CC_SWITCH_SETTING,
	CONGESTION_ADAPTER = CONGESTION_ROWS + CC_CA_SETTING,
	CONGESTION_TABLE = CONGESTION_ROWS + CC_TABLE,
};

/* The entries that the policy's table has, and that the port has room for. */
unsigned congestion_table_length(const struct policy *policy);
unsigned congestion_table_room(const struct port *port);

/* Writes the CC_DATA_SIZE bytes of a Set into a buffer of zeros. */
void congestion_encode(const struct policy *policy, const struct port *port,
		       enum congestion_row row, unsigned block, uint8_t *data);
/*
 * These blocks are larger than the reconciler's, so it knows each by a digest of the fields that
 * the policy sets. Writes the SMP_DATA_SIZE bytes that stand for what a device has shown.
 */
void congestion_digest(const struct policy *policy, const struct port *port,
		       enum congestion_row row, unsigned block, const uint8_t *shown,
		       uint8_t *digest);

plan_fn plan_congestion_switch, plan_congestion_adapter, plan_congestion_table;
