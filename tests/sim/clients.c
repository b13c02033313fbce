/* Hosts as the manager's clients: their requests, and the Reports that they receive. */
#include "fields.h"

enum { CALL_TIMEOUT_MS = 1000, SA_CLASS_VERSION = 2 };

struct client {
	struct transport *transport;
	GHashTable *calls; /* by the low half of the TID */
	uint32_t last_tid;
};

struct call {
	sim_reply_fn *replied;
	void *arg;
};

static void receive(void *arg, const struct mad_message *message)
{
	struct client *client = arg;
	void *key = GUINT_TO_POINTER((uint32_t)get64(message->mad, IB_MAD_TRID_F));
	struct call call = *(struct call *)g_hash_table_lookup(client->calls, key);

	g_hash_table_remove(client->calls, key);
	if (call.replied)
		call.replied(call.arg, message->timed_out ? NULL : message->mad,
			     message->timed_out ? 0 : message->length);
}

static struct client *client_of(struct sim_port *port)
{
	struct port_inner *inner = inner_of(port);

	if (!inner->client) {
		inner->client = g_new0(struct client, 1);
		inner->client->calls = g_hash_table_new_full(NULL, NULL, NULL, g_free);
		inner->client->transport = sim_open(port, false);
		inner->client->transport->receive = receive;
		inner->client->transport->receiver = inner->client;
	}
	return inner->client;
}

void client_free(struct client *client)
{
	if (!client)
		return;
	sim_close(client->transport);
	g_hash_table_destroy(client->calls);
	g_free(client);
}

void sim_sa_mad(uint8_t mad[MAD_SIZE], unsigned method, unsigned attribute, uint64_t mask,
		const void *record, size_t size)
{
	memset(mad, 0, MAD_SIZE);
	put(mad, IB_MAD_BASEVER_F, 1);
	put(mad, IB_MAD_MGMTCLASS_F, IB_SA_CLASS);
	put(mad, IB_MAD_CLASSVER_F, SA_CLASS_VERSION);
	put(mad, IB_MAD_METHOD_F, method);
	put(mad, IB_MAD_ATTRID_F, attribute);
	put64(mad, IB_SA_COMPMASK_F, mask);
	if (record)
		memcpy(mad + IB_SA_DATA_OFFS, record, size);
}

/* As the kernel's SA client does, it uses the default partition, wherever that is in its table. */
void sim_send(struct sim_port *from, unsigned lid, const uint8_t mad[MAD_SIZE], unsigned timeout_ms,
	      sim_reply_fn *replied, void *arg)
{
	struct client *client = client_of(from);
	struct mad_address to = {
		.lid = lid ?: from->cached.sm_lid,
		.sl = from->cached.sm_sl,
		.pkey_index = MAX(find_pkey(from, PKEY_DEFAULT, false), 0),
		.has_grh = from->uses_grh,
	};
	struct call call = { replied, arg };
	uint8_t request[MAD_SIZE];

	to.has_grh |= from->inner->speaker != NULL;
	memcpy(request, mad, MAD_SIZE);
	put64(request, IB_MAD_TRID_F, ++client->last_tid);
	if (client->transport->send(client->transport, &to, request, MAD_SIZE, timeout_ms, 0))
		g_error("a test sent a MAD that the kernel refuses: %s",
			from->node->sim->violation);
	if (timeout_ms)
		g_hash_table_insert(client->calls, GUINT_TO_POINTER(client->last_tid),
				    g_memdup2(&call, sizeof(call)));
}

struct result {
	bool ended;
	GBytes *reply;
};

static void keep_reply(void *arg, const uint8_t *reply, size_t length)
{
	*(struct result *)arg = (struct result){ true, reply ? g_bytes_new(reply, length) : NULL };
}

GBytes *sim_call(struct sim_port *from, unsigned lid, const uint8_t mad[MAD_SIZE])
{
	struct result result = { 0 };

	sim_send(from, lid, mad, CALL_TIMEOUT_MS, keep_reply, &result);
	while (!result.ended)
		sim_step(from->node->sim, UINT64_MAX);
	return result.reply;
}

GBytes *sim_vport_call(struct sim_vport *from, const uint8_t mad[MAD_SIZE])
{
	struct result result = { 0 };

	inner_of(from->port)->speaker = from;
	sim_send(from->port, from->sm_lid, mad, CALL_TIMEOUT_MS, keep_reply, &result);
	from->port->inner->speaker = NULL;
	while (!result.ended)
		sim_step(from->port->node->sim, UINT64_MAX);
	return result.reply;
}

void client_take_report(struct packet *packet)
{
	struct sim_port *port = packet->to;
	struct sim_report report = { .qpn = packet->dest_qpn };

	if (port->ignores_reports) {
		g_free(packet);
		return;
	}
	if (!port->reports)
		port->reports = g_array_new(false, false, sizeof(report));
	memcpy(report.notice, packet->mad + IB_SA_DATA_OFFS, sizeof(report.notice));
	g_array_append_val(port->reports, report);
	network_reply(packet, 0);
}
