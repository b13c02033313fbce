/* Lists the records of any type that match a request, in steps, and sends them. */
#include "sa/private.h"

enum { TABLE_FIRST_BYTES = 16384 };

static size_t reply_size(const struct query *query, size_t count)
{
	return SA_HEADER_SIZE + count * query->request.type->size;
}

static uint8_t *reply_of(struct query *query)
{
	return query->table ?: query->small_reply;
}

uint8_t *query_record(struct query *query, uint32_t index)
{
	return reply_of(query) + reply_size(query, index);
}

static bool make_room(struct query *query, size_t size)
{
	if (size > TABLE_MAX_BYTES)
		return false;

	size_t room = MAX(query->table_room * 2, TABLE_FIRST_BYTES);
	uint8_t *table = g_try_realloc(query->table, room);

	if (!table)
		return false;
	if (!query->table)
		memcpy(table, query->small_reply, MAD_SIZE);
	query->table = table;
	query->table_room = room;
	return true;
}

bool query_is_over(const struct query *query)
{
	return query->status || (query->single && query->count);
}

void query_add(struct query *query, const uint8_t *record)
{
	const struct request *request = &query->request;
	size_t size = reply_size(query, query->count + 1);

	if (query_is_over(query))
		return;
	if (query->count && request->method == METHOD_GET && !request->type->data_bits)
		query->status = SA_TOO_MANY_RECORDS;
	else if (size > MAX(query->table_room, MAD_SIZE) && !make_room(query, size))
		query->status =
			refuse(request, SA_NO_RESOURCES, "query",
			       "asked for a table of %ss that exceeds %u MiB; it must name a port",
			       request->type->name, TABLE_MAX_BYTES >> 20);
	else
		memcpy(query_record(query, query->count++), record, request->type->size);
}

void query_offer_by(struct query *query, uint64_t bits, const uint8_t *record)
{
	query->request.sa->work++;
	if (pattern_mismatch(&query->request.pattern, bits, record) == MATCHED)
		query_add(query, record);
}

void query_offer(struct query *query, const uint8_t *record)
{
	query_offer_by(query, UINT64_MAX, record);
}

static void narrow_to(struct query *query, uint32_t first_lid, uint32_t last_lid)
{
	query->lids.next = MAX(query->lids.next, first_lid);
	query->lids.last = MIN(query->lids.last, last_lid);
}

void query_narrow(struct query *query, const struct endpoint *endpoint)
{
	uint16_t lid = endpoint ? endpoint->lid : 0;

	narrow_to(query, lid, lid);
}

void query_narrow_to_node(struct query *query, const struct node *node)
{
	uint32_t first_lid = UINT32_MAX, last_lid = 0;

	for (unsigned number = 0; node && number <= node->port_count; number++) {
		const struct endpoint *own = port_endpoint(&node->ports[number]);

		if (own && own->lid) {
			first_lid = MIN(first_lid, own->lid);
			last_lid = MAX(last_lid, own->lid);
		}
	}
	narrow_to(query, first_lid, last_lid);
}

struct endpoint *query_next_endpoint(struct query *query, struct lid_cursor *cursor)
{
	const struct fabric *fabric = query->request.sm->fabric;

	while (cursor->next <= cursor->last) {
		uint32_t lid = cursor->next++;
		struct endpoint *base = fabric->by_lid[lid];

		query->request.sa->work += !!base;
		if (base && base->lid == lid && request_sees(&query->request, base))
			return base;
	}
	return NULL;
}

void *query_next_item(struct query *query, struct index_range range, size_t key_size)
{
	GTreeNode *node = query->begun ? index_after(range, query->after) : index_start(range);

	if (!node)
		return NULL;
	query->begun = true;
	memcpy(query->after, g_tree_node_key(node), key_size);
	return g_tree_node_value(node);
}

void query_open(struct query *query)
{
	const struct request *request = &query->request;
	const struct pattern *pattern = &request->pattern;
	const struct fabric *fabric = request->sm->fabric;

	memset(&query->lids, 0, sizeof(*query) - offsetof(struct query, lids));
	query->lids = query->sources = (struct lid_cursor){ 1, fabric->top_lid };
	if (request->type->of_port && pattern_has(pattern, RECORD_LID_BIT))
		query_narrow(query,
			     fabric_endpoint_at(fabric, wire_get(pattern->wanted, RECORD_LID)));
	if (request->type->trusted_only && !request->trusted)
		query->status = refuse(
			request, SA_INVALID, "query",
			"asked for %ss without being trusted; that takes the SA key and, with the well-known key, full membership of the default partition",
			request->type->name);
	else if (request->type->open)
		query->status = request->type->open(query);
}

static bool step(struct query *query)
{
	const struct record_type *type = query->request.type;

	if (type->step)
		return type->step(query);

	const struct endpoint *base = query_next_endpoint(query, &query->lids);
	uint8_t record[SA_DATA_SIZE] = {};

	if (!base)
		return false;
	wire_set(record, RECORD_LID, base->lid);
	if (!as_vport(base))
		type->of_port(query, base->port, record);
	else if (type->of_vport)
		type->of_vport(query, as_vport(base), record);
	return true;
}

bool query_advance(struct query *query, unsigned work)
{
	struct sa *sa = query->request.sa;

	for (uint64_t end = sa->work + work; !query_is_over(query); sa->work++) {
		if (sa->work >= end)
			return false;
		if (!step(query))
			break;
	}
	return true;
}

void query_clear(struct query *query)
{
	g_clear_pointer(&query->table, g_free);
}

size_t query_reply(struct query *query)
{
	const struct request *request = &query->request;
	uint8_t *mad = reply_of(query);
	size_t length = MAD_SIZE;

	if (!query->status && request->method == METHOD_GET && query->count != 1)
		query->status = query->count ? SA_TOO_MANY_RECORDS : SA_NO_RECORDS;
	if (query->status) {
		reply_status(request, query->status);
		query_clear(query);
		return length;
	}
	reply_header(request, SA_OK, mad);
	if (request->method == METHOD_GET) {
		memset(query_record(query, 1), 0, MAD_SIZE - reply_size(query, 1));
	} else {
		length = reply_size(query, query->count);
		wire_set(mad, SA_RMPP_VERSION, 1);
		wire_set(mad, SA_RMPP_TYPE, RMPP_TYPE_DATA);
		wire_set(mad, SA_RMPP_ACTIVE, 1);
		if (!query->count)
			wire_set(mad, SA_STRIDE, 0);
	}
	if (request->method == METHOD_GET_MULTI)
		wire_set(mad, MAD_ATTRIBUTE, SA_PATH_RECORD);
	mad_answer(request->sm->mad, &request->packet->from, mad, length);
	query_clear(query);
	return length;
}
