/* The key of a ledger record about a place: a node's GUID, and the number of one of its ports. */
#pragma once

#include "core/events.h"
#include "ledger/ledger.h"
#include "model/fabric.h"

enum { PLACE_NODE_GUID = WIRE_BYTES(0, 8), PLACE_PORT = WIRE_BYTES(8, 1), PLACE_KEY_SIZE = 9 };

struct place_key {
	uint8_t bytes[PLACE_KEY_SIZE];
};

static inline struct place_key place_key(uint64_t node_guid, unsigned port)
{
	struct place_key key = { 0 };

	wire_set(key.bytes, PLACE_NODE_GUID, node_guid);
	wire_set(key.bytes, PLACE_PORT, port);
	return key;
}

/* The `key` and `key_size` arguments. */
#define PLACE_KEY(port) PLACE_KEY_AT((port)->node->guid, (port)->number)
#define PLACE_KEY_AT(node_guid, port) place_key(node_guid, port).bytes, PLACE_KEY_SIZE

/* Zeros if the key is no such key. */
static inline struct event_place ledger_key_place(const struct ledger_record *record)
{
	if (record->key_size != PLACE_KEY_SIZE)
		return (struct event_place){ 0 };
	return (struct event_place){ wire_get(record->key, PLACE_NODE_GUID),
				     wire_get(record->key, PLACE_PORT) };
}
