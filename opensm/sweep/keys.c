/*
 * The M_Keys that ports may hold. A port that was away when the key changed still has the old
 * one, so old keys are kept and tried.
 *
 * LEDGER_M_KEY. Key: the M_Key. Value: a zero byte.
 * LEDGER_M_KEY_SECRET. Key: the secret's digits. Value: 4 bytes that count up with each new secret.
 */
#include <string.h>

#include "core/host_cables.h"
#include "sweep/state.h"

/* Each further key lengthens the wait for a silent node. */
enum { KEYS_KEPT = 8 };
/* Each further secret costs one Get, and only at a port whose key is not known. */
enum { SECRETS_KEPT = 32 };
enum { SECRET_SERIAL = WIRE_BYTES(0, 4), SECRET_VALUE_SIZE = 4 };

static const struct event_type trusted_event = { "port_action", SEVERITY_INFO };

struct stored_secret {
	uint32_t serial;
	char *digits;
};

static void clear_secret(void *secret)
{
	g_free(((struct stored_secret *)secret)->digits);
}

static void list_secret(void *secrets, const struct ledger_record *record)
{
	if (record->value_size != SECRET_VALUE_SIZE)
		return;

	struct stored_secret secret = { wire_get(record->value, SECRET_SERIAL),
					g_strndup(record->key, record->key_size) };

	g_array_append_val(secrets, secret);
}

static int newest_first(const void *a, const void *b)
{
	const struct stored_secret *left = a, *right = b;

	return (left->serial < right->serial) - (left->serial > right->serial);
}

static GArray *stored_secrets(const struct sm *sm)
{
	GArray *secrets = g_array_new(false, false, sizeof(struct stored_secret));

	g_array_set_clear_func(secrets, clear_secret);
	ledger_each(sm->ledger, LEDGER_M_KEY_SECRET, list_secret, secrets);
	g_array_sort(secrets, newest_first);
	return secrets;
}

static void add_secret(GPtrArray *secrets, const char *digits)
{
	if (!g_ptr_array_find_with_equal_func(secrets, digits, g_str_equal, NULL))
		g_ptr_array_add(secrets, g_strdup(digits));
}

static void refresh_secrets(struct sm *sm)
{
	g_autoptr(GArray) stored = stored_secrets(sm);

	g_ptr_array_set_size(sm->m_key_secrets, 0);
	for (char **digits = sm->config->m_key_secrets; digits && *digits; digits++)
		add_secret(sm->m_key_secrets, *digits);
	for (guint i = 0; i < stored->len; i++)
		add_secret(sm->m_key_secrets,
			   g_array_index(stored, struct stored_secret, i).digits);
}

static bool record_secret(struct sm *sm, const char *digits)
{
	if (ledger_get(sm->ledger, LEDGER_M_KEY_SECRET, digits, strlen(digits), NULL))
		return false;

	g_autoptr(GArray) stored = stored_secrets(sm);
	const struct stored_secret *secrets = (struct stored_secret *)stored->data;
	uint8_t value[SECRET_VALUE_SIZE] = { 0 };

	for (guint i = SECRETS_KEPT - 1; i < stored->len; i++)
		ledger_delete(sm->ledger, LEDGER_M_KEY_SECRET, secrets[i].digits,
			      strlen(secrets[i].digits));
	wire_set(value, SECRET_SERIAL, stored->len ? secrets[0].serial + 1 : 0);
	ledger_put(sm->ledger, LEDGER_M_KEY_SECRET, digits, strlen(digits), value, sizeof(value));
	return true;
}

static void add_key(void *arg, const struct ledger_record *record)
{
	GArray *keys = arg;

	if (record->key_size != sizeof(uint64_t))
		return;

	uint64_t key = wire_get(record->key, WIRE_BYTES(0, 8));

	if (key != g_array_index(keys, uint64_t, 0))
		g_array_append_val(keys, key);
}

void keys_refresh(struct sm *sm)
{
	g_array_set_size(sm->m_keys, 0);
	g_array_append_val(sm->m_keys, sm->config->m_key);
	ledger_each(sm->ledger, LEDGER_M_KEY, add_key, sm->m_keys);
	refresh_secrets(sm);
}

static void drop_if_unused(void *arg, const struct ledger_record *record)
{
	struct sm *sm = arg;

	if (ledger_count(sm->ledger, LEDGER_M_KEY) < KEYS_KEPT)
		return;
	for_each_node (node, sm->fabric)
		for_each_port (port, node)
			if (port->end && record->key_size == sizeof(uint64_t) &&
			    port->end->m_key == wire_get(record->key, WIRE_BYTES(0, 8)))
				return;
	ledger_delete(sm->ledger, LEDGER_M_KEY, record->key, record->key_size);
}

static bool record_shared_key(struct sm *sm)
{
	uint64_t key = GUINT64_TO_BE(sm->config->m_key);
	size_t size;

	if (!key || ledger_get(sm->ledger, LEDGER_M_KEY, &key, sizeof(key), &size))
		return false;
	ledger_each(sm->ledger, LEDGER_M_KEY, drop_if_unused, sm);
	ledger_put(sm->ledger, LEDGER_M_KEY, &key, sizeof(key), "", 1);
	return true;
}

bool keys_record(struct sm *sm)
{
	bool changed = record_shared_key(sm);

	for (char **digits = sm->config->m_key_secrets; digits && *digits; digits++)
		changed |= record_secret(sm, *digits);
	if (changed)
		keys_refresh(sm);
	return changed;
}

static void probe_again(struct sweeper *sweeper, struct port *port)
{
	port->peer_known = false;
	port->stale = true;
	sweeper_read_node(sweeper, port->node);
}

/* A new standby has read the fabric before it learns where hosts have been. */
void keys_note_record(struct sweeper *sweeper, const struct ledger_record *record)
{
	struct port *port =
		record->kind == LEDGER_HOST_CABLE ? host_cable_port(sweeper->sm, record) : NULL;

	if (port && port_is_trunk(port) && host_cable_is_suspect(sweeper->sm, port))
		probe_again(sweeper, port);
}

static bool trust_cable(struct sweeper *sweeper, struct port *port)
{
	if (!host_cable_is_suspect(sweeper->sm, port))
		return false;
	host_cable_trust(sweeper->sm, port);
	emit(sweeper->sm->events, &trusted_event, port, "trusting what is cabled to %s",
	     port_label(port).text);
	if (port->blocked)
		discovery_unblock(sweeper->discovery, port);
	if (port->peer)
		sweeper_suspect(sweeper, port->peer->node, CHECK_OWN_PORTS);
	sweeper_start_soon(sweeper);
	return true;
}

bool sweeper_trust_cable(struct sweeper *sweeper, struct port *port, GError **error)
{
	struct fabric *fabric = sweeper->sm->fabric;
	struct port *facing = port->node->sw ? NULL : port->peer ?: fabric_last_place(fabric, port);

	if (facing && trust_cable(sweeper, facing))
		return true;
	if ((port->node->sw || port == fabric->self) && trust_cable(sweeper, port))
		return true;
	g_set_error(error, SM_ERROR, 0, "the cable of %s is not under suspicion: %s",
		    port_label(port).text,
		    sweeper->sm->config->m_key_per_port ?
			    "no host has been seen on it, or it is trusted already" :
			    "m_key_per_port is off");
	return false;
}
