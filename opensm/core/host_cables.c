/*
 * LEDGER_HOST_CABLE. Key: the node GUID and the number of the port that faces the host. Value: a
 * byte, 1 if the administrator trusts the cable, then the last port GUIDs that were seen on it,
 * the latest first, and 0 for none.
 */
#include "core/host_cables.h"

#include <string.h>

#include "core/place_key.h"

/* More than one, since hosts whose cables were swapped both still hold their old keys. */
enum { GUIDS_KEPT = 4 };
enum { AT_TRUSTED = 0, AT_GUIDS = 1, VALUE_SIZE = AT_GUIDS + GUIDS_KEPT * sizeof(uint64_t) };

static uint64_t guid_at(const uint8_t *value, unsigned index)
{
	return wire_get(value + AT_GUIDS + index * sizeof(uint64_t), WIRE_BYTES(0, 8));
}

static const uint8_t *value_of(const struct sm *sm, const struct port *port)
{
	size_t size = 0;
	const uint8_t *value = ledger_get(sm->ledger, LEDGER_HOST_CABLE, PLACE_KEY(port), &size);

	return size == VALUE_SIZE ? value : NULL;
}

static void store(struct sm *sm, const struct port *port, const uint8_t *value)
{
	ledger_put(sm->ledger, LEDGER_HOST_CABLE, PLACE_KEY(port), value, VALUE_SIZE);
}

bool host_cable_is_suspect(const struct sm *sm, const struct port *port)
{
	const uint8_t *value = sm->config->m_key_per_port ? value_of(sm, port) : NULL;

	return value && !value[AT_TRUSTED];
}

void host_cable_trust(struct sm *sm, const struct port *port)
{
	const uint8_t *old = value_of(sm, port);
	uint8_t value[VALUE_SIZE];

	if (!old)
		return;
	memcpy(value, old, VALUE_SIZE);
	value[AT_TRUSTED] = true;
	store(sm, port, value);
}

struct search {
	uint64_t port_guid;
	GArray *places;
};

static void add_if_seen(void *arg, const struct ledger_record *record)
{
	struct search *search = arg;
	struct event_place place = ledger_key_place(record);

	for (unsigned i = 0; record->value_size == VALUE_SIZE && i < GUIDS_KEPT; i++)
		if (guid_at(record->value, i) == search->port_guid) {
			g_array_append_val(search->places, place);
			return;
		}
}

GArray *host_cables_of(const struct sm *sm, uint64_t port_guid)
{
	struct search search = { port_guid, g_array_new(false, false, sizeof(struct event_place)) };

	ledger_each(sm->ledger, LEDGER_HOST_CABLE, add_if_seen, &search);
	return search.places;
}

struct port *host_cable_port(const struct sm *sm, const struct ledger_record *record)
{
	struct event_place place = ledger_key_place(record);

	return fabric_place(sm->fabric, place.node_guid, place.port);
}

static void record_host(struct sm *sm, struct port *host)
{
	const uint8_t *old = value_of(sm, host->peer);
	bool is_same = old && guid_at(old, 0) == host->end->own.guid;
	uint8_t value[VALUE_SIZE] = { 0 };

	/* Trust lasts until it has been of use. */
	if (is_same && (!old[AT_TRUSTED] || host->end->m_key_unknown))
		return;
	if (old) {
		size_t shift = is_same ? 0 : sizeof(uint64_t);

		memcpy(value + AT_GUIDS + shift, old + AT_GUIDS, VALUE_SIZE - AT_GUIDS - shift);
	}
	wire_set(value + AT_GUIDS, WIRE_BYTES(0, 8), host->end->own.guid);
	store(sm, host->peer, value);
}

/* A switch that was taken in while the keys were shared stays when they are private again. */
static void trust_if_trunk(void *sm, const struct ledger_record *record)
{
	const struct port *port = host_cable_port(sm, record);

	if (port && port_is_trunk(port))
		host_cable_trust(sm, port);
}

void host_cables_record(struct sm *sm)
{
	if (!sm->config->m_key_per_port) {
		ledger_each(sm->ledger, LEDGER_HOST_CABLE, trust_if_trunk, sm);
		return;
	}
	for_each_node (node, sm->fabric)
		for (unsigned i = 1; !node->sw && i <= node->port_count; i++)
			if (node->ports[i].peer && port_reachable(&node->ports[i]))
				record_host(sm, &node->ports[i]);
}
