/*
 * The `cloudx` requests of OpenStack's driver, networking-mlnx. A Neutron network is the partition
 * "neutron-ID", and a port is a full member of it at index 0.
 *
 * The records of LEDGER_NEUTRON are text:
 *
 *	flat NETWORK		a network that has no partition
 *	port NETWORK PORT	the GUID that the port last had
 *	guid NETWORK GUID	the port that last had the GUID, and alone may take it out
 *
 * They are written after the partition has changed. If the master dies between the two, the driver
 * has no reply and repeats its request.
 */
#include "api/body.h"
#include "api/routes.h"
#include "config/text.h"

/* The driver polls a job for each change. Ours are made before the reply, so one job serves all. */
#define FINISHED_JOB "1"

enum { ID_LENGTH_MAX = 64, GUID_OCTETS = 8 };

/* What a request is about. The strings are the request's, but for the GUIDs. */
struct subject {
	const char *network, *port;
	json_int_t pkey; /* of a network; 0 if it is flat */
	char *guid;	 /* that the port is to have; NULL: none */
	char *old_guid;	 /* that it is to lose; NULL: none */
};

static void free_subject(void *arg)
{
	g_autofree struct subject *subject = arg;

	g_free(subject->guid);
	g_free(subject->old_guid);
}

static struct subject *begin(struct exchange *exchange)
{
	exchange->free_state = free_subject;
	return exchange->state = g_new0(struct subject, 1);
}

static char *record_key(const struct subject *subject, const char *sort, const char *item)
{
	return g_strjoin(" ", sort, subject->network, item, NULL);
}

/* NULL if there is none. */
static char *recall(const struct exchange *exchange, const char *sort, const char *item)
{
	g_autofree char *key = record_key(exchange->state, sort, item);
	size_t size;
	const char *value =
		ledger_get(exchange->sm->ledger, LEDGER_NEUTRON, key, strlen(key), &size);

	return value ? g_utf8_make_valid(value, (gssize)size) : NULL;
}

static bool may_write(struct exchange *exchange)
{
	return ledger_standing(exchange->sm->ledger) == LEDGER_MASTER ||
	       exchange_fail(exchange, API_UNAVAILABLE, "the master has changed; ask again");
}

/* A NULL value deletes the record. */
static void record(struct exchange *exchange, const char *sort, const char *item, const char *value)
{
	g_autofree char *key = record_key(exchange->state, sort, item);

	if (!may_write(exchange))
		return;
	if (value)
		ledger_put(exchange->sm->ledger, LEDGER_NEUTRON, key, strlen(key), value,
			   strlen(value));
	else
		ledger_delete(exchange->sm->ledger, LEDGER_NEUTRON, key, strlen(key));
}

static json_t *command_for_network(const struct exchange *exchange, const char *name)
{
	const struct subject *subject = exchange->state;

	return json_pack("{ss ss+}", "command", name, "partition", "neutron-", subject->network);
}

static void reply_with_job(struct exchange *exchange)
{
	exchange->status = API_ACCEPTED;
	exchange_reply(exchange, json_string("app/jobs/" FINISHED_JOB));
}

void get_neutron_job(struct exchange *exchange)
{
	if (g_str_equal(exchange->parameters[0], FINISHED_JOB))
		exchange_reply(exchange,
			       json_pack("{ss ss}", "ID", FINISHED_JOB, "Status", "Completed"));
	else
		exchange_fail(exchange, API_NOT_FOUND, "no such job");
}

/* `given` is the path's, or NULL to take the body's. */
static const char *read_id(struct exchange *exchange, const char *given, const char *key)
{
	const char *id = given ?: json_string_value(body_required(exchange, key, BODY_TEXT)) ?: "";

	if (strlen(id) > ID_LENGTH_MAX || !g_regex_match_simple("^[\\w-]+\\z", id, G_REGEX_RAW, 0))
		exchange_fail(exchange, API_BAD_REQUEST, "\"%s\" must be a UUID, not %s", key,
			      quote(id).text);
	return id;
}

/* Networks */

static void finish_network(struct exchange *exchange)
{
	const struct subject *subject = exchange->state;

	record(exchange, "flat", NULL, subject->pkey ? NULL : "yes");
	exchange_await_ledger(exchange, reply_with_job);
}

/* Creating is refused if the P_Key is in use, so two tenants never come to share one. */
static void create_partition(struct exchange *exchange)
{
	const struct subject *subject = exchange->state;

	if (!subject->pkey) {
		finish_network(exchange);
		return;
	}

	json_t *command = command_for_network(exchange, "partition-create");

	json_object_set_new(command, "pkey", json_sprintf("0x%04x", (unsigned)subject->pkey));
	json_object_set_new(command, "ipoib", json_true());
	exchange_ask(exchange, command, NULL, finish_network);
}

static void replace_partition(struct exchange *exchange)
{
	if (exchange->result)
		exchange_fail(exchange, API_BAD_REQUEST, "another partition has the new P_Key");
	exchange_ask(exchange, command_for_network(exchange, "partition-delete"), NULL,
		     create_partition);
}

static void compare_partition(struct exchange *exchange)
{
	const struct subject *subject = exchange->state;
	const char *pkey = json_string_value(json_object_get(exchange->result, "pkey"));

	if (!pkey)
		create_partition(exchange);
	else if (g_ascii_strtoll(pkey, NULL, 0) == subject->pkey)
		finish_network(exchange);
	else if (json_integer_value(json_object_get(exchange->result, "named")))
		exchange_fail(exchange, API_BAD_REQUEST,
			      "the network has P_Key %s, which cannot change while it has ports",
			      pkey);
	else
		exchange_try(exchange,
			     json_pack("{ss sI}", "command", "partition-members", "partition",
				       subject->pkey),
			     replace_partition);
}

static json_int_t read_segmentation_id(struct exchange *exchange)
{
	const char *type =
		json_string_value(body_optional(exchange, "provider:network_type", BODY_TEXT));

	if (!g_strcmp0(type, "flat"))
		return 0;
	if (type && !g_str_equal(type, "vlan"))
		exchange_fail(exchange, API_BAD_REQUEST,
			      "\"provider:network_type\" must be vlan or flat");

	json_int_t id = json_integer_value(
		body_required(exchange, "provider:segmentation_id", BODY_INTEGER));

	if (id < 1 || id >= PKEY_DEFAULT)
		exchange_fail(
			exchange, API_BAD_REQUEST,
			"\"provider:segmentation_id\" is the P_Key, so it must be from 1 to %d",
			PKEY_DEFAULT - 1);
	return id;
}

void put_neutron_network(struct exchange *exchange)
{
	struct subject *subject = begin(exchange);

	subject->network = read_id(exchange, exchange->parameters[0], "id");
	subject->pkey = read_segmentation_id(exchange);
	if (!exchange->failed)
		exchange_try(exchange, command_for_network(exchange, "partition-members"),
			     compare_partition);
}

static void forget_if_in_network(void *arg, const struct ledger_record *found)
{
	struct exchange *exchange = arg;
	const char *network = ((struct subject *)exchange->state)->network;
	const char *key = (const char *)found->key + strlen("port ");
	size_t size = found->key_size - MIN(found->key_size, strlen("port ")),
	       length = strlen(network);

	if (size >= length && !memcmp(key, network, length) &&
	    (size == length || key[length] == ' '))
		ledger_delete(exchange->sm->ledger, LEDGER_NEUTRON, found->key, found->key_size);
}

static void forget_network(struct exchange *exchange)
{
	if (may_write(exchange))
		ledger_each(exchange->sm->ledger, LEDGER_NEUTRON, forget_if_in_network, exchange);
	exchange_await_ledger(exchange, reply_with_job);
}

void delete_neutron_network(struct exchange *exchange)
{
	begin(exchange)->network = read_id(exchange, exchange->parameters[0], "id");
	exchange_try(exchange, command_for_network(exchange, "partition-delete"), forget_network);
}

/* Ports */

/* The last 8 octets of a DHCP client ID. NULL for a shorter one, which is an Ethernet port's. */
static char *guid_in_client_id(struct exchange *exchange, const char *client_id)
{
	g_auto(GStrv) octets = g_strsplit(client_id, ":", -1);
	unsigned count = g_strv_length(octets);
	uint64_t guid = 0;

	for (unsigned i = 0; i < count; i++) {
		guint64 octet = 0;

		if (!g_ascii_string_to_unsigned(octets[i], 16, 0, UINT8_MAX, &octet, NULL))
			exchange_fail(exchange, API_BAD_REQUEST,
				      "the DHCP client ID %s is not octets between colons",
				      quote(client_id).text);
		guid = guid << 8 | octet;
	}
	return count >= GUID_OCTETS ? g_strdup_printf("0x%016" PRIx64, guid) : NULL;
}

/* NULL if the port has none. */
static char *read_guid(struct exchange *exchange)
{
	const json_t *options = body_optional(exchange, "extra_dhcp_opts", BODY_LIST);

	for (size_t i = 0; i < json_array_size(options); i++) {
		const json_t *option = json_array_get(options, i);
		const char *name = json_string_value(json_object_get(option, "opt_name"));
		const char *value = json_string_value(json_object_get(option, "opt_value"));

		if (value && (!g_strcmp0(name, "client-id") || !g_strcmp0(name, "61")) &&
		    json_integer_value(json_object_get(option, "ip_version")) != 6)
			return guid_in_client_id(exchange, value);
	}
	return NULL;
}

static json_t *command_for_guid(const struct exchange *exchange, const char *name, const char *guid)
{
	json_t *command = command_for_network(exchange, name);

	json_object_set_new(command, "guids", json_pack("[s]", guid));
	return command;
}

static void finish_port(struct exchange *exchange)
{
	const struct subject *subject = exchange->state;

	if (subject->old_guid)
		record(exchange, "guid", subject->old_guid, NULL);
	if (subject->guid)
		record(exchange, "guid", subject->guid, subject->port);
	record(exchange, "port", subject->port, subject->guid);
	exchange_await_ledger(exchange, reply_with_job);
}

static void remove_old_guid(struct exchange *exchange)
{
	struct subject *subject = exchange->state;
	g_autofree char *owner =
		subject->old_guid ? recall(exchange, "guid", subject->old_guid) : NULL;

	if (!g_strcmp0(subject->old_guid, subject->guid) ||
	    (owner && !g_str_equal(owner, subject->port)))
		g_clear_pointer(&subject->old_guid, g_free);
	if (subject->old_guid)
		exchange_try(exchange,
			     command_for_guid(exchange, "partition-remove", subject->old_guid),
			     finish_port);
	else
		finish_port(exchange);
}

static void check_network(struct exchange *exchange)
{
	const struct subject *subject = exchange->state;
	g_autofree char *flat = recall(exchange, "flat", NULL);

	if (exchange->result)
		remove_old_guid(exchange);
	else if (flat)
		reply_with_job(exchange);
	else
		exchange_fail(
			exchange, API_BAD_REQUEST,
			"the network %s is not known here; change its description with `openstack network set`, and Neutron will send it",
			subject->network);
}

/* NULL if the exchange has failed. */
static struct subject *read_port(struct exchange *exchange)
{
	struct subject *subject = begin(exchange);

	subject->port = read_id(exchange, exchange->parameters[0], "id");
	subject->network = read_id(exchange, NULL, "network_id");
	subject->guid = read_guid(exchange);
	if (exchange->failed)
		return NULL;
	subject->old_guid = recall(exchange, "port", subject->port);
	return subject;
}

static void set_port_guid(struct exchange *exchange, const struct subject *subject)
{
	if (!subject->guid) {
		remove_old_guid(exchange);
		return;
	}

	json_t *command = command_for_guid(exchange, "partition-add", subject->guid);

	json_object_set_new(command, "membership", json_string("full"));
	json_object_set_new(command, "index0", json_true());
	exchange_try(exchange, command, check_network);
}

void add_neutron_port(struct exchange *exchange)
{
	const struct subject *subject = read_port(exchange);

	if (subject)
		set_port_guid(exchange, subject);
}

/* The driver also sends updates of a port that it has deleted, because it has left its host. */
void update_neutron_port(struct exchange *exchange)
{
	const json_t *host = body_optional(exchange, "binding:host_id", BODY_TEXT);
	const struct subject *subject = read_port(exchange);

	if (subject && (subject->old_guid || json_string_length(host)))
		set_port_guid(exchange, subject);
	else if (subject)
		reply_with_job(exchange);
}

void delete_neutron_port(struct exchange *exchange)
{
	struct subject *subject = read_port(exchange);

	if (!subject)
		return;
	if (!subject->old_guid)
		subject->old_guid = g_steal_pointer(&subject->guid);
	g_clear_pointer(&subject->guid, g_free);
	remove_old_guid(exchange);
}
