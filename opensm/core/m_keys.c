#include "core/m_keys.h"

#include <string.h>

#include "core/host_cables.h"

/* What is hashed. Ports keep their keys across upgrades, so this never changes. */
enum {
	INPUT_PORT_GUID = WIRE_BYTES(0, 8),
	INPUT_FAR_NODE_GUID = WIRE_BYTES(8, 8),
	INPUT_FAR_PORT = WIRE_BYTES(16, 1),
	INPUT_SIZE = 17,
};
enum { SHA256_SIZE = 32 };

static const struct event_type exposed_event = { "m_key_exposed", SEVERITY_ERROR, RATE_LIMITED };
static const struct event_type locked_event = { "m_key_unknown", SEVERITY_WARNING, RATE_LIMITED };

/* The first 64 bits of HMAC-SHA-256. */
static uint64_t derive(const char *secret, const struct port *port, struct event_place far_end)
{
	uint8_t input[INPUT_SIZE] = { 0 }, digest[SHA256_SIZE];
	g_autoptr(GHmac) hmac =
		g_hmac_new(G_CHECKSUM_SHA256, (const guchar *)secret, strlen(secret));

	wire_set(input, INPUT_PORT_GUID, port->end->own.guid);
	wire_set(input, INPUT_FAR_NODE_GUID, far_end.node_guid);
	wire_set(input, INPUT_FAR_PORT, far_end.port);
	g_hmac_update(hmac, input, sizeof(input));
	g_hmac_get_digest(hmac, digest, &(gsize){ sizeof(digest) });
	return wire_get(digest, WIRE_BYTES(0, 8)) ?: 1; /* 0 would be no key */
}

/* A host can claim any GUID, but not another cable. A switch has many, so none is in its key. */
static struct event_place far_end_of(const struct port *port)
{
	if (port->node->sw || !port->peer)
		return (struct event_place){ 0 };
	return (struct event_place){ port->peer->node->guid, port->peer->number };
}

bool m_key_is_private(const struct sm *sm, uint64_t key)
{
	if (!key || !sm->m_key_secrets->len)
		return false;
	for (guint i = 0; i < sm->m_keys->len; i++)
		if (key == g_array_index(sm->m_keys, uint64_t, i))
			return false;
	return true;
}

uint64_t m_key_wanted(const struct sm *sm, const struct port *port)
{
	if (!sm->config->m_key_per_port)
		return sm->config->m_key;
	if (!port->node->sw && !port->peer) /* our own, while it has no link */
		return port->end->m_key;
	return derive(sm->config->m_key_secrets[0], port, far_end_of(port));
}

static void add_private_keys(const struct sm *sm, const struct port *port,
			     struct event_place far_end, GArray *keys)
{
	for (guint i = 0; i < sm->m_key_secrets->len; i++) {
		uint64_t key = derive(sm->m_key_secrets->pdata[i], port, far_end);

		g_array_append_val(keys, key);
	}
}

/* A host whose cable was moved still holds the key of the old one. */
static void add_keys_of_former_cables(const struct sm *sm, const struct port *port, GArray *keys)
{
	g_autoptr(GArray) places = host_cables_of(sm, port->end->own.guid);
	struct event_place present = far_end_of(port);

	for (guint i = 0; i < places->len; i++) {
		struct event_place former = g_array_index(places, struct event_place, i);

		if (former.node_guid != present.node_guid || former.port != present.port)
			add_private_keys(sm, port, former, keys);
	}
}

GArray *m_key_guesses(const struct sm *sm, const struct port *port)
{
	GArray *keys = g_array_new(false, false, sizeof(uint64_t));
	bool is_own = port == sm->fabric->self;

	add_private_keys(sm, port, far_end_of(port), keys);
	if (keys->len && !port->node->sw &&
	    (is_own || (port->peer && !host_cable_is_suspect(sm, port->peer))))
		add_keys_of_former_cables(sm, port, keys);
	for (guint i = 0; i < sm->m_keys->len; i++)
		if (g_array_index(sm->m_keys, uint64_t, i))
			g_array_append_val(keys, g_array_index(sm->m_keys, uint64_t, i));
	return keys;
}

void m_key_attach(const struct sm *sm, const struct port *port, uint64_t key,
		  struct smp_request *request)
{
	request->m_key_is_private = m_key_is_private(sm, key);
	/* NodeInfo is asked when we do not know who will answer. */
	request->m_key =
		request->m_key_is_private && request->attribute == ATTR_NODE_INFO ? 0 : key;
	if (request->m_key_is_private)
		request->identity = &port->end->identity;
	if (sm->m_key_secrets->len && !port->node->sw && !request->last_hop.via)
		request->last_hop = port->end->route;
}

bool m_key_may_go_by_lid(const struct sm *sm, const struct port *port)
{
	const struct end_port *end = port->end;

	if (end->m_key_unknown)
		return false;
	/* Until a port is in service, the switches may send its LID anywhere. */
	return !m_key_is_private(sm, end->m_key) ||
	       (sm->routes && end->reachable && end->own.in_service);
}

void m_key_learn(struct sm *sm, struct port *port, const uint8_t *port_info)
{
	struct end_port *end = port->end;
	uint64_t key = wire_get(port_info, PI_M_KEY);
	bool unknown = m_key_is_hidden(port_info);

	if (!sm->m_key_secrets->len)
		return;
	if (unknown && !end->m_key_unknown && (port->node->sw || port->peer))
		emit(sm->events, &locked_event, port,
		     "%s holds an M_Key that this manager cannot derive; if you have moved its cable, run `ibsmctl port trust` on its switch port; otherwise add the missing one to m_key_secrets, or restart the node",
		     port_label(port).text);
	if (sm->config->m_key_per_port && key && !wire_get(port_info, PI_M_KEY_PROTECTION) &&
	    key == m_key_wanted(sm, port))
		emit(sm->events, &exposed_event, port,
		     "%s has shown its M_Key to anyone who asked, as it does when its lease has run out; change m_key_secrets",
		     port_label(port).text);
	end->m_key_unknown = unknown;
	if (!unknown)
		end->m_key = key;
}
