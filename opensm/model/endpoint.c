/* The model's indexes of endpoints: by GUID, by LID, and for guests by the port that carries them.
 */
#include "model/vport.h"

static int guest_order(const void *left, const void *right, void *unused)
{
	const struct endpoint *a = left, *b = right;

	return guid_order(a->port_guid, b->port_guid) ?: a->kind - b->kind ?: a->index - b->index;
}

static void free_guest(void *guest)
{
	if (as_vport(guest))
		vport_forget(guest);
	g_free(guest);
}

void endpoints_init(struct fabric *fabric)
{
	fabric->by_port_guid = g_hash_table_new(guid_hash, g_int64_equal);
	fabric->by_guest_guid = g_hash_table_new(guid_hash, g_int64_equal);
	fabric->guests = g_tree_new_full(guest_order, NULL, free_guest, NULL);
	fabric->by_lid = g_new0(struct endpoint *, LID_UNICAST_MAX + 1);
}

void endpoints_clear(struct fabric *fabric)
{
	g_hash_table_unref(fabric->by_port_guid);
	g_hash_table_unref(fabric->by_guest_guid);
	g_tree_unref(fabric->guests);
	g_free(fabric->by_lid);
}

struct endpoint *fabric_guest(const struct fabric *fabric, uint64_t guid)
{
	return g_hash_table_lookup(fabric->by_guest_guid, &guid);
}

struct endpoint *fabric_endpoint(const struct fabric *fabric, uint64_t guid)
{
	return g_hash_table_lookup(fabric->by_port_guid, &guid) ?: fabric_guest(fabric, guid);
}

struct endpoint *fabric_base_endpoint(const struct fabric *fabric, uint64_t guid)
{
	struct endpoint *endpoint = fabric_endpoint(fabric, guid);

	return endpoint && endpoint->kind != ENDPOINT_ALIAS ? endpoint : NULL;
}

struct port *fabric_port(const struct fabric *fabric, uint64_t port_guid)
{
	const struct endpoint *own = g_hash_table_lookup(fabric->by_port_guid, &port_guid);

	return own ? own->port : NULL;
}

void fabric_set_lid(struct fabric *fabric, struct endpoint *endpoint, uint16_t lid, uint8_t lmc)
{
	if (endpoint->shares_lid)
		endpoint->lid = endpoint->shares_lid = 0;
	if (endpoint->lid == lid && endpoint->lmc == lmc)
		return;
	for (unsigned i = 0; endpoint->lid && i < 1U << endpoint->lmc; i++)
		fabric->by_lid[endpoint->lid + i] = NULL;
	endpoint->lid = lid;
	endpoint->lmc = lmc;
	for (unsigned i = 0; lid && i < 1U << lmc; i++) {
		struct endpoint *loser = fabric->by_lid[lid + i];

		if (loser) {
			memset(&fabric->by_lid[loser->lid], 0, sizeof(void *) << loser->lmc);
			loser->lid = loser->lmc = 0;
		}
		fabric->by_lid[lid + i] = endpoint;
		fabric->top_lid = MAX(fabric->top_lid, lid + i);
	}
	fabric->version++;
}

struct endpoint *fabric_add_guest(struct fabric *fabric, const struct endpoint *like)
{
	struct endpoint *guest = g_new(struct endpoint, 1);

	*guest = (struct endpoint){ like->guid, like->port_guid,
				    fabric_port(fabric, like->port_guid), .index = like->index,
				    .kind = like->kind };
	g_tree_insert(fabric->guests, guest, guest);
	if (guest->guid)
		g_hash_table_add(fabric->by_guest_guid, guest);
	return guest;
}

void fabric_remove_guest(struct fabric *fabric, struct endpoint *guest)
{
	fabric_set_lid(fabric, guest, 0, 0);
	g_hash_table_remove(fabric->by_guest_guid, guest);
	g_tree_remove(fabric->guests, guest);
}

void fabric_remove_guests(struct fabric *fabric, enum endpoint_kind kind)
{
	for (struct endpoint *guest = fabric_next_guest(fabric, NULL), *next; guest; guest = next) {
		next = fabric_next_guest(fabric, guest);
		if (guest->kind == kind)
			fabric_remove_guest(fabric, guest);
	}
}

struct endpoint *fabric_guest_at(const struct fabric *fabric, uint64_t port_guid,
				 enum endpoint_kind kind, unsigned index)
{
	struct endpoint like = { .port_guid = port_guid, .kind = kind, .index = index };

	return g_tree_lookup(fabric->guests, &like);
}

struct endpoint *fabric_next_guest(const struct fabric *fabric, const struct endpoint *after)
{
	GTreeNode *next = after ? g_tree_upper_bound(fabric->guests, after) :
				  g_tree_node_first(fabric->guests);

	return next ? g_tree_node_value(next) : NULL;
}

struct endpoint *fabric_next_alias(const struct fabric *fabric, const struct endpoint *after)
{
	struct endpoint *next = fabric_next_guest(fabric, after);

	return next && next->port_guid == after->port_guid && next->kind == ENDPOINT_ALIAS ? next :
											     NULL;
}

bool endpoint_can_send(const struct endpoint *endpoint)
{
	return endpoint->in_service ||
	       (endpoint->kind == ENDPOINT_OWN && endpoint->port->end->reachable);
}

void endpoint_ask_to_reregister(struct endpoint *endpoint)
{
	if (as_vport(endpoint))
		as_vport(endpoint)->registered_with = 0;
	else
		endpoint->port->end->must_reregister = true;
	if (endpoint->port)
		node_request_setup(endpoint->port->node);
}

bool endpoint_will_reregister(const struct endpoint *endpoint)
{
	const struct port *port = endpoint->port;

	return port && port->end->must_reregister && port_can(port, CAP_CLIENT_REREGISTER);
}

static void tell_guests(const struct fabric *fabric, const struct endpoint *own, struct port *port)
{
	for (struct endpoint *guest = fabric_next_guest(fabric, own);
	     guest && guest->port_guid == own->guid; guest = fabric_next_guest(fabric, guest))
		guest->port = port;
}

void endpoints_attach(struct fabric *fabric, struct port *port, uint64_t port_guid)
{
	struct endpoint *own = &port->end->own;

	own->guid = own->port_guid = port_guid;
	own->port = port;
	port->end->fabric = fabric;
	g_hash_table_add(fabric->by_port_guid, own);
	tell_guests(fabric, own, port);
}

void endpoints_detach(struct fabric *fabric, struct port *port)
{
	struct endpoint *own = &port->end->own;

	fabric_set_lid(fabric, own, 0, 0);
	if (fabric_port(fabric, own->guid) != port)
		return;
	g_hash_table_remove(fabric->by_port_guid, own);
	tell_guests(fabric, own, NULL);
}
