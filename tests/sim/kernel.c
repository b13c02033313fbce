/*
 * Linux's MAD layer under a transport: it owns the upper half of TIDs, matches responses and
 * discards the rest, hands back the header of a request that timed out, and does RMPP.
 */
#include <errno.h>

#include "fields.h"
#include "ib/guid.h"

enum { RMPP_ACK_WAIT_MS = 2000, RMPP_SEGMENT_DATA = 200, RMPP_SEGMENT_US = 5, INBOX_MAX = 200000 };

struct endpoint {
	struct transport transport;
	struct sim_port *port;
	struct loop *loop;
	struct sim_counts *counts; /* may be NULL */
	uint32_t agent;
	bool is_sm, severed;
	unsigned smps_in_flight;
	GHashTable *waiting;
	GQueue inbox; /* what came while its process was frozen */
	struct timer *reader;
};

/* A request that awaits its response, or a table that is being transferred. */
struct waiting {
	uint64_t key;
	struct timer timer;
	struct endpoint *endpoint;
	struct mad_address to;
	unsigned timeout_ms, retries;
	bool delivered;
	size_t length;
	uint8_t mad[];
};

static uint64_t key_of(const uint8_t *mad, bool transfer, unsigned lid)
{
	uint64_t tid = get64(mad, IB_MAD_TRID_F);

	return transfer ? (tid ^ (uint64_t)lid << 47) | 1ULL << 63 :
			  (uint64_t)get(mad, IB_MAD_MGMTCLASS_F) << 32 | (uint32_t)tid;
}

static void hand_over(struct endpoint *endpoint, struct packet *packet)
{
	struct mad_message message = {
		.address = packet->source,
		.mad = packet->mad,
		.length = packet->length,
		.received_us = loop_now_us(endpoint->loop),
		.timed_out = packet->timed_out,
	};

	if (endpoint->transport.receive)
		endpoint->transport.receive(endpoint->transport.receiver, &message);
	g_free(packet);
}

static void read_inbox(void *arg)
{
	struct endpoint *endpoint = arg;

	if (endpoint->inbox.length > 1)
		timer_start_us(endpoint->reader, 1);
	hand_over(endpoint, g_queue_pop_head(&endpoint->inbox));
}

static void deliver(struct endpoint *endpoint, struct packet *packet)
{
	if (!endpoint->loop->frozen && !endpoint->inbox.length) {
		hand_over(endpoint, packet);
	} else if (endpoint->inbox.length < INBOX_MAX) {
		g_queue_push_tail(&endpoint->inbox, packet);
		if (!timer_running(endpoint->reader))
			timer_start_us(endpoint->reader, 1);
	} else {
		g_free(packet);
	}
}

static void waiting_free(void *arg)
{
	struct waiting *waiting = arg;

	waiting->endpoint->smps_in_flight -= is_smp(waiting->mad);
	timer_stop(&waiting->timer);
	g_free(waiting);
}

static void transmit(struct waiting *waiting)
{
	bool sent = network_send(
		packet_new(waiting->endpoint->port, &waiting->to, waiting->mad, waiting->length));

	waiting->delivered = sent && is_response(waiting->mad);
	timer_start_us(&waiting->timer,
		       waiting->delivered ?
			       (1 + waiting->length / RMPP_SEGMENT_DATA) * RMPP_SEGMENT_US :
			       waiting->timeout_ms * 1000ULL);
}

static void wait_over(void *arg)
{
	struct waiting *waiting = arg;
	struct endpoint *endpoint = waiting->endpoint;

	if (waiting->delivered) {
		g_hash_table_remove(endpoint->waiting, waiting);
	} else if (waiting->retries) {
		waiting->retries--;
		transmit(waiting);
	} else {
		struct packet *notice =
			packet_new(endpoint->port, &waiting->to, waiting->mad, MAD_HEADER_SIZE);

		notice->source = waiting->to;
		notice->timed_out = true;
		endpoint->port->node->sim->inner->had_timeouts = true;
		g_hash_table_remove(endpoint->waiting, waiting);
		deliver(endpoint, notice);
	}
}

static bool is_segmented(const uint8_t *mad)
{
	return get(mad, IB_MAD_MGMTCLASS_F) == IB_SA_CLASS &&
	       get(mad, IB_SA_RMPP_FLAGS_F) & IB_RMPP_FLAG_ACTIVE;
}

static const char *bad_directed(const struct endpoint *endpoint, const struct mad_address *to,
				const uint8_t *mad)
{
	unsigned hops = get(mad, IB_DRSMP_HOPCNT_F), pointer = get(mad, IB_DRSMP_HOPPTR_F);

	if (to->lid != LID_PERMISSIVE || get(mad, IB_DRSMP_DRSLID_F) != LID_PERMISSIVE ||
	    get(mad, IB_DRSMP_DRDLID_F) != LID_PERMISSIVE)
		return "a directed SMP with a LID that is not the permissive one";
	if (hops > SMP_MAX_HOPS || is_response(mad) != get(mad, IB_DRSMP_DIRECTION_F) ||
	    pointer != (is_response(mad) ? hops + 1 : 0))
		return "a directed SMP with a wrong hop count, hop pointer or direction";
	if (!is_response(mad) && hops && endpoint->port->number &&
	    mad[SMP_INITIAL_PATH + 1] != endpoint->port->number)
		return "a directed SMP that does not leave by its own port";
	return NULL;
}

static const char *bad_sa_response(const uint8_t *mad, size_t length)
{
	size_t stride = (size_t)get(mad, IB_SA_ATTROFFS_F) * 8;
	unsigned method = get(mad, IB_MAD_METHOD_F);
	bool is_table = method == IB_MAD_METHOD_GET_TABLE || method == IB_MAD_METHOD_GETMULTI;

	if (is_table && !get(mad, IB_MAD_STATUS_F) && !is_segmented(mad))
		return "a table without RMPP";
	if (!is_segmented(mad))
		return NULL;
	if (method == IB_MAD_METHOD_GET || method == IB_MAD_METHOD_DELETE)
		return "a single record with RMPP, which the kernel's client lacks";
	if (length < IB_SA_DATA_OFFS ||
	    (stride ? (length - IB_SA_DATA_OFFS) % stride : length - IB_SA_DATA_OFFS))
		return "a table that is no whole number of records";
	return NULL;
}

static const char *bad_send(const struct endpoint *endpoint, const struct mad_address *to,
			    const uint8_t *mad, size_t length, unsigned timeout_ms)
{
	enum { LEAST_SIZE = 36 }; /* the common and the RMPP header */

	if (length < LEAST_SIZE || (length > MAD_SIZE && !is_segmented(mad)))
		return "a MAD of a length that the kernel refuses";
	if (timeout_ms &&
	    (is_response(mad) || get(mad, IB_MAD_METHOD_F) == IB_MAD_METHOD_TRAP_REPRESS))
		return "a response with a timeout";
	if (!is_smp(mad) && to->qkey && to->qkey != GSI_QKEY)
		return "a MAD with a wrong Q_Key";
	if (is_directed(mad))
		return bad_directed(endpoint, to, mad);
	return get(mad, IB_MAD_MGMTCLASS_F) == IB_SA_CLASS && is_response(mad) ?
		       bad_sa_response(mad, length) :
		       NULL;
}

static void count(struct sim_counts *counts, const struct endpoint *endpoint, const uint8_t *mad)
{
	unsigned method = get(mad, IB_MAD_METHOD_F), attribute = get(mad, IB_MAD_ATTRID_F);
	bool reads = method == IB_MAD_METHOD_GET;

	counts->most_in_flight = MAX(counts->most_in_flight, endpoint->smps_in_flight);
	counts->represses += method == IB_MAD_METHOD_TRAP_REPRESS;
	counts->gets += reads;
	counts->gets_of[SIM_KIND(attribute)] += reads;
	if (method != IB_MAD_METHOD_SET)
		return;
	counts->sets++;
	counts->sets_of[SIM_KIND(attribute)]++;
	if (attribute != IB_ATTR_SMINFO) {
		counts->writes++;
		counts->last_write_us = loop_now_us(endpoint->loop);
	}
	if (attribute == IB_ATTR_PORT_INFO) {
		counts->reregisters += get(mad + IB_SMP_DATA_OFFS, IB_PORT_CLIENT_REREG_F);
		counts->link_resets += get(mad + IB_SMP_DATA_OFFS, IB_PORT_STATE_F) == PORT_DOWN;
	}
}

static int send_mad(struct transport *transport, const struct mad_address *to, const uint8_t *mad,
		    size_t length, unsigned timeout_ms, unsigned retries)
{
	struct endpoint *endpoint = (struct endpoint *)transport;
	struct sim *sim = endpoint->loop->sim;
	const char *bad = bad_send(endpoint, to, mad, length, timeout_ms);
	bool transfer = is_response(mad) && is_segmented(mad);
	uint64_t key = key_of(mad, transfer, to->lid);

	if (endpoint->severed)
		return 0;
	if (bad)
		violate(sim, "%s sent %s", endpoint->port->node->name, bad);
	if (bad || ((transfer || timeout_ms) && g_hash_table_contains(endpoint->waiting, &key)))
		return -EIO;

	struct waiting *waiting = g_malloc(sizeof(*waiting) + length);

	*waiting = (struct waiting){ key,
				     { sim->loop, wait_over, waiting },
				     endpoint,
				     *to,
				     transfer ? RMPP_ACK_WAIT_MS : timeout_ms,
				     retries,
				     .length = length };
	memcpy(waiting->mad, mad, length);
	if (!is_response(mad) && get(mad, IB_MAD_METHOD_F) != IB_MAD_METHOD_TRAP_REPRESS)
		put64(waiting->mad, IB_MAD_TRID_F, (uint64_t)endpoint->agent << 32 | (uint32_t)key);
	if (waiting->timeout_ms) {
		endpoint->smps_in_flight += is_smp(mad);
		g_hash_table_add(endpoint->waiting, waiting);
		transmit(waiting);
	} else {
		network_send(packet_new(endpoint->port, to, waiting->mad, length));
		g_free(waiting);
	}
	if (is_smp(mad) && !is_response(mad)) {
		count(&sim->counts, endpoint, mad);
		if (endpoint->counts)
			count(endpoint->counts, endpoint, mad);
	}
	return 0;
}

static struct endpoint *manager_at(const struct sim_port *port)
{
	for (const GSList *link = port->inner ? port->inner->endpoints : NULL; link;
	     link = link->next)
		if (((struct endpoint *)link->data)->is_sm)
			return link->data;
	return NULL;
}

bool port_has_manager(const struct sim_port *port)
{
	return manager_at(port);
}

/* A response must match its request's GRH or else go to the very LID that asked. */
static bool came_the_same_way(const struct mad_address *asked, const struct packet *response)
{
	if (asked->has_grh != response->source.has_grh)
		return false;
	return asked->has_grh || is_directed(response->mad) ||
	       asked->path_bits == response->source.path_bits;
}

static struct endpoint *claim_response(const struct packet *packet)
{
	uint64_t key = key_of(packet->mad, false, 0);

	for (const GSList *link = inner_of(packet->to)->endpoints; link; link = link->next) {
		struct endpoint *endpoint = link->data;

		if (endpoint->agent != get64(packet->mad, IB_MAD_TRID_F) >> 32)
			continue;
		const struct waiting *request = g_hash_table_lookup(endpoint->waiting, &key);

		if (!request || !came_the_same_way(&request->to, packet))
			return NULL;
		g_hash_table_remove(endpoint->waiting, &key);
		return endpoint;
	}
	return NULL;
}

void kernel_receive(struct packet *packet)
{
	unsigned method = get(packet->mad, IB_MAD_METHOD_F);
	bool request = !is_response(packet->mad);
	struct endpoint *endpoint = request ? manager_at(packet->to) : claim_response(packet);

	if (!is_segmented(packet->mad))
		packet->length = MAD_SIZE;
	if (request && method == IB_MAD_METHOD_REPORT)
		client_take_report(packet);
	else if (endpoint)
		deliver(endpoint, packet);
	else if (request && (method == IB_MAD_METHOD_GET || method == IB_MAD_METHOD_SET))
		network_reply(packet, STATUS_BAD_ATTRIBUTE);
	else
		g_free(packet);
}

static void reclaim(struct transport *transport)
{
	trap_local_change(((struct endpoint *)transport)->port, 0);
}

struct transport *endpoint_open(struct sim_port *port, struct loop *loop, bool is_sm,
				struct sim_counts *counts)
{
	if (is_external(port) || (is_sm && manager_at(port)))
		g_error("%s port %u cannot be opened, or has a manager already", port->node->name,
			port->number);
	struct endpoint *endpoint = g_new(struct endpoint, 1);

	*endpoint = (struct endpoint){
		.transport = { .port_guid = port->guid,
			       .port_number = port->number,
			       .send = send_mad,
			       .reclaim = reclaim },
		.port = port,
		.loop = loop,
		.counts = counts,
		.agent = ++loop->sim->inner->last_agent,
		.is_sm = is_sm,
		.waiting = g_hash_table_new_full(guid_hash, g_int64_equal, waiting_free, NULL),
		.reader = timer_new(loop, read_inbox, endpoint),
	};
	inner_of(port)->endpoints = g_slist_prepend(inner_of(port)->endpoints, endpoint);
	if (is_sm)
		trap_local_change(port, 0);
	return &endpoint->transport;
}

struct transport *sim_open(struct sim_port *port, bool is_sm)
{
	return endpoint_open(port, port->node->sim->loop, is_sm, NULL);
}

void endpoint_sever(struct transport *transport)
{
	struct endpoint *endpoint = (struct endpoint *)transport;
	struct port_inner *inner = endpoint->port->inner;

	if (endpoint->severed)
		return;
	endpoint->severed = true;
	inner->endpoints = g_slist_remove(inner->endpoints, endpoint);
	g_hash_table_destroy(endpoint->waiting);
	g_queue_clear_full(&endpoint->inbox, g_free);
	timer_free(endpoint->reader);
	if (endpoint->is_sm)
		trap_local_change(endpoint->port, 0);
}

void sim_close(struct transport *transport)
{
	endpoint_sever(transport);
	g_free(transport);
}
