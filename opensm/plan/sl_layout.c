#include "plan/sl_layout.h"

/* A record of LEDGER_ROUTING. Key: this byte. Value: a byte for each field. */
static const uint8_t record_key = 1;

enum { FIELD_STRIDE, FIELD_FIXED, FIELD_LANES, FIELD_COUNT };

struct sl_layout sl_layout_next(struct sl_layout before, unsigned lanes, bool qos)
{
	return (struct sl_layout){ MAX(before.fixed ? before.stride : 1U, lanes),
				   before.fixed || qos };
}

void sl_layout_store(struct ledger *ledger, struct sl_layout layout, unsigned lanes)
{
	const uint8_t value[FIELD_COUNT] = { layout.stride, layout.fixed, lanes };

	if (layout.fixed || lanes > 1)
		ledger_put(ledger, LEDGER_ROUTING, &record_key, 1, value, sizeof(value));
	else /* the memo says it all */
		ledger_delete(ledger, LEDGER_ROUTING, &record_key, 1);
}

/*
 * Version 0.2.0 has the number of lanes as its stride. It writes no such record and keeps one that
 * it finds, so a record counts only beside a memo with the number of lanes that it was written for.
 */
struct sl_layout sl_layout_load(const struct ledger *ledger, GBytes *memo, bool qos)
{
	size_t size;
	const uint8_t *value = ledger_get(ledger, LEDGER_ROUTING, &record_key, 1, &size);
	unsigned lanes = memo ? routes_record_lanes(memo) : 0;

	if (!lanes)
		return (struct sl_layout){ 0 };
	if (value && size >= FIELD_COUNT && value[FIELD_LANES] == lanes)
		return (struct sl_layout){ MIN(value[FIELD_STRIDE], ROUTES_MAX_LANES),
					   value[FIELD_FIXED] };
	return (struct sl_layout){ lanes, qos };
}
