/* The requests about the manager and its fabric: version, settings, ports and status. */
#include "api/body.h"
#include "api/routes.h"
#include "console/common/fields.h"

/* What a key that is a secret is shown as. */
#define HIDDEN_KEY UINT64_MAX

extern const char openapi_json[];

void get_description(struct exchange *exchange)
{
	g_string_append(exchange->reply, openapi_json);
}

void get_version(struct exchange *exchange)
{
	exchange_reply(exchange, json_pack("{ss}", "ufm_release_version", IBSMD_VERSION));
}

void get_status(struct exchange *exchange)
{
	exchange_ask(exchange, json_pack("{ss}", "command", "status"), NULL, reply_with_result);
}

/*
 * Clients judge a fabric to be open if the M_Key is 0, or the SM_Key or SA key is 1, the default.
 * So a key shows as that if it protects nothing, and as HIDDEN_KEY if it does.
 */
void get_settings(struct exchange *exchange)
{
	const struct config *config = exchange->sm->config;
	bool per_port = config->m_key_per_port;

	exchange_reply(exchange, json_pack("{so so so so sb}", "subnet_prefix",
					   json_guid(exchange->sm->policy->subnet_prefix), "m_key",
					   json_guid(config->m_key || per_port ? HIDDEN_KEY : 0),
					   "sm_key", json_guid(config->sm_key > 1 ? HIDDEN_KEY : 1),
					   "sa_key", json_guid(config->sa_key > 1 ? HIDDEN_KEY : 1),
					   "m_key_per_port", per_port));
}

static const char *logical_state(const struct fields *port)
{
	return field_is(port, "state", "active") ? "Active" :
	       field_is(port, "state", "armed")	 ? "Armed" :
	       field_is(port, "state", "init")	 ? "Initialize" :
						   "Down";
}

/* UFM writes a GUID without 0x, and names a port after its GUID and number. */
static void write_port(struct exchange *exchange, char *row)
{
	GString *out = exchange->reply;
	struct fields port;

	fields_split(&port, row);

	const char *node = field(&port, "node"), *node_guid = field(&port, "node_guid") + 2;
	const char *guid = field(&port, "port_guid") ? field(&port, "port_guid") + 2 : node_guid;
	g_autofree char *name = g_strdup_printf("%s_%s", guid, field(&port, "port"));
	g_autofree char *system = g_strndup(node, strcspn(node, " "));
	const char *device = node + strlen(system) + (node[strlen(system)] == ' ');
	g_autofree char *place =
		g_strconcat(device, *device ? "/" : "", field(&port, "port"), NULL);

	exchange_separate(exchange);
	row_begin(out);
	row_text(out, "guid", guid);
	row_text(out, "name", name);
	row_text(out, "systemID", node_guid);
	row_number(out, "lid", field_number(&port, "lid"));
	row_text(out, "dname", place);
	row_text(out, "system_name", system);
	row_text(out, "physical_state",
		 g_str_equal(logical_state(&port), "Down") ? "Link Down" : "Link Up");
	row_text(out, "logical_state", logical_state(&port));
	row_end(out);
}

void get_ports(struct exchange *exchange)
{
	const char *type = g_hash_table_lookup(exchange->query, "sys_type");

	if (type && !g_ascii_strcasecmp(type, "Computer"))
		type = "host";
	else if (type && g_ascii_strcasecmp(type, "Switch") && g_ascii_strcasecmp(type, "Router")) {
		exchange_fail(exchange, API_BAD_REQUEST,
			      "sys_type must be Computer, Switch or Router");
		return;
	}
	g_string_append_c(exchange->reply, '[');
	exchange_ask(exchange, json_pack("{ss ss*}", "command", "ports", "type", type), write_port,
		     close_reply);
}
