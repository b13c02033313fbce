/*
 * Queue pairs hold indexes into a port's P_Key table, so a table is read before it is written and
 * a key stays where it is found. It is read to its end, since a forgotten key in a high block would
 * let its port into a partition. The switch port that faces an end port gets the same keys, and
 * drops all others: a host cannot be trusted to police itself.
 */
#include "apply/pkeys.h"

#include <string.h>

static const struct event_type table_full = { "pkey_table_full", SEVERITY_ERROR };
static const struct event_type pair_refused = { "pkey_pair_refused", SEVERITY_WARNING,
						RATE_LIMITED };
static const struct event_type table_refused = { "pkey_table_refused", SEVERITY_ERROR,
						 RATE_LIMITED };

enum { MODIFIER_PORT_SHIFT = 16 };

static unsigned capacity(const struct port *port)
{
	if (port->end)
		return MAX(wire_get(port->node->info, NI_PARTITION_CAP), 1);
	return wire_get(port->node->sw->info, SI_ENFORCEMENT_CAP);
}

/* The directions in which a switch's external port is to check keys. */
static enum enforcement enforcement(const struct sm *sm, const struct port *port)
{
	const struct switch_state *sw = port->node->sw;

	if (!sw || !port->number || !port->peer || port->peer->node->sw || !capacity(port))
		return ENFORCE_OFF;

	unsigned able = (wire_get(sw->info, SI_CAN_ENFORCE_INBOUND) ? ENFORCE_INBOUND : 0) |
			(wire_get(sw->info, SI_CAN_ENFORCE_OUTBOUND) ? ENFORCE_OUTBOUND : 0);

	/* The tables serve nothing else, so a switch that has them and names no direction is tried.
	 */
	return sm->policy->enforcement & (able ?: ENFORCE_BOTH);
}

/* The switch port that enforces an end port's keys, if there is one. */
static struct port *guard(const struct sm *sm, const struct port *port)
{
	return port->peer && enforcement(sm, port->peer) ? port->peer : NULL;
}

static bool is_known(const struct port *port)
{
	return port->pkeys && !port->pkeys_stale;
}

static uint32_t modifier(const struct port *port, unsigned block)
{
	return (port->end ? 0 : (uint32_t)port->number << MODIFIER_PORT_SHIFT) | block;
}

static unsigned block_of(const struct smp_request *request)
{
	return request->modifier & UINT16_MAX;
}

static uint16_t key_at(const struct pkey_table *table, unsigned slot)
{
	return slot < table->count ? table->keys[slot] : 0;
}

/* An empty slot may read as 0x8000, and one beyond the table as anything. */
static uint16_t key_in(const struct port *port, const uint8_t *block, unsigned slot)
{
	uint16_t key = wire_get(block, WIRE_BYTES(slot % PKEY_BLOCK_SIZE * 2, 2));

	return key & PKEY_BASE && slot < capacity(port) ? key : 0;
}

/* Takes in a block as the port gave it. The table never shrinks, so holes at its end are known. */
static void store_block(const struct port *port, struct pkey_table **table, unsigned block,
			const uint8_t *data)
{
	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++) {
		unsigned slot = block * PKEY_BLOCK_SIZE + i, count = (*table)->count;
		uint16_t key = key_in(port, data, slot);

		if (key && slot >= count) {
			*table = g_realloc(*table, sizeof(**table) + (slot + 1) * sizeof(key));
			memset((*table)->keys + count, 0, (slot - count) * sizeof(key));
			(*table)->count = slot + 1;
		}
		if (slot < (*table)->count)
			(*table)->keys[slot] = key;
	}
}

static void report_refusal(struct pass *pass, const struct port *port,
			   const struct smp_request *request, const struct smp_reply *reply)
{
	emit(pass->sm->events, &table_refused, port,
	     "%s will not %s block %u of its P_Key table (status 0x%04x); a new link there stays down until it does",
	     port_label(port).text, request->method == METHOD_SET ? "take" : "show",
	     block_of(request), reply->status);
}

static void block_read(struct pass *pass, struct port *port, const struct smp_request *request,
		       const struct smp_reply *reply)
{
	unsigned next = block_of(request) + 1;

	if (reply->outcome == MAD_REFUSED)
		report_refusal(pass, port, request, reply);
	if (reply->outcome != MAD_OK || !port->pkeys_partial) {
		g_clear_pointer(&port->pkeys_partial, g_free);
		pass->incomplete = true;
		return;
	}
	store_block(port, &port->pkeys_partial, block_of(request), reply->data);
	if (next * PKEY_BLOCK_SIZE < capacity(port)) {
		pass_get(pass, port, ATTR_PKEY_TABLE, modifier(port, next), block_read);
		return;
	}
	port->pkeys_partial->left_out = port->pkeys ? port->pkeys->left_out : 0;
	g_free(port->pkeys);
	port->pkeys = g_steal_pointer(&port->pkeys_partial);
	port->pkeys_stale = false;
}

static void read_table(struct pass *pass, struct port *port)
{
	if (!port || is_known(port))
		return;
	g_free(port->pkeys_partial);
	port->pkeys_partial = g_new0(struct pkey_table, 1);
	pass_get(pass, port, ATTR_PKEY_TABLE, modifier(port, 0), block_read);
}

void pkeys_read(struct pass *pass, struct node *node)
{
	for_each_port (port, node) {
		if (!port->end || !port->end->reachable)
			continue;

		struct port *facing = guard(pass->sm, port);

		/* Whoever changed the one table may have changed the other. */
		if (facing && facing->pkeys && port->pkeys_stale)
			facing->pkeys_stale = true;
		read_table(pass, port);
		read_table(pass, facing);
	}
}

/* A table being planned. */
struct layout {
	const struct pkey_table *old;
	unsigned size;
	uint16_t *keys;
	GArray *homeless; /* of uint16_t: wanted, and in no slot yet */
};

/* Gives each homeless key the slot where the old table has it, in the bits of `mask`. */
static void keep_slots(struct layout *layout, uint16_t mask)
{
	uint16_t *wanted = (uint16_t *)layout->homeless->data;
	unsigned used = MIN(layout->old->count, layout->size), left = 0;

	for (guint i = 0; i < layout->homeless->len; i++) {
		unsigned slot = 0;

		while (slot < used &&
		       ((layout->old->keys[slot] ^ wanted[i]) & mask || layout->keys[slot]))
			slot++;
		if (slot < used)
			layout->keys[slot] = wanted[i];
		else
			wanted[left++] = wanted[i];
	}
	g_array_set_size(layout->homeless, left);
}

/*
 * A queue pair may still hold the index of a key that has gone, and must not find itself in
 * another partition. So new keys take unused slots first, then old holes, and last the slots that
 * are being emptied now. The default key alone goes to index 0 whenever that is free.
 */
static void fill_slots(struct layout *layout)
{
	const uint16_t *wanted = (uint16_t *)layout->homeless->data;
	guint next = 0, count = layout->homeless->len;

	if (count && (wanted[0] & PKEY_BASE) == PKEY_DEFAULT && !layout->keys[0])
		layout->keys[0] = wanted[next++];
	for (unsigned turn = 0; turn < 3; turn++)
		for (unsigned slot = turn ? 0 : layout->old->count;
		     slot < layout->size && next < count; slot++)
			if (!layout->keys[slot] && (turn == 2 || !key_at(layout->old, slot)))
				layout->keys[slot] = wanted[next++];
	g_array_remove_range(layout->homeless, 0, next);
}

/* Without the default key a port cannot reach the SA, so in a full table another makes way. */
static void keep_room_for_default(struct layout *layout)
{
	uint16_t *first = (uint16_t *)layout->homeless->data;

	if (!layout->homeless->len || (*first & PKEY_BASE) != PKEY_DEFAULT)
		return;
	for (unsigned slot = 0; slot < layout->size; slot++)
		if ((layout->keys[slot] & PKEY_BASE) == PKEY_DEFAULT)
			return;

	uint16_t evicted = layout->keys[layout->size - 1];

	layout->keys[layout->size - 1] = *first;
	*first = evicted;
}

/* A partition that asks for index 0 gets it while no queue pair can be using the table. */
static void put_first(const struct sm *sm, const struct port *port, struct layout *layout)
{
	if (!port->end || port->node->sw || port == sm->fabric->self ||
	    port_state(port) == PORT_ACTIVE || layout->size < 2)
		return;
	for (guint i = 0; i < layout->homeless->len; i++) {
		uint16_t key = g_array_index(layout->homeless, uint16_t, i);

		if (policy_pkey_goes_first(sm->policy, key)) {
			layout->keys[0] = key;
			g_array_remove_index(layout->homeless, i);
			return;
		}
	}
}

static bool holds_key(const uint16_t *keys, unsigned count, uint16_t key)
{
	for (unsigned slot = 0; slot < count; slot++)
		if (keys[slot] == key)
			return true;
	return false;
}

/* Whether the answer to a Set lacks a key, and has that partition's other membership. */
static bool dropped_half_a_pair(const struct port *port, unsigned first, const uint8_t *sent,
				const uint8_t *answer)
{
	uint16_t kept[PKEY_BLOCK_SIZE];

	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++)
		kept[i] = key_in(port, answer, first + i);
	for (unsigned i = 0; i < PKEY_BLOCK_SIZE; i++) {
		uint16_t key = key_in(port, sent, first + i);

		if (key && !kept[i] && holds_key(kept, PKEY_BLOCK_SIZE, key ^ PKEY_FULL))
			return true;
	}
	return false;
}

/*
 * Drops each limited key that follows its full one, which reaches everyone whom it would. A pair
 * that the port holds already stays.
 */
static void drop_limited_twins(const struct pkey_table *held, GArray *wanted)
{
	for (guint i = 1; i < wanted->len; i++) {
		const uint16_t *pair = &g_array_index(wanted, uint16_t, i - 1);

		if (pair[0] == (pair[1] | PKEY_FULL) && (pair[1] & PKEY_BASE) != PKEY_DEFAULT &&
		    !(holds_key(held->keys, held->count, pair[0]) &&
		      holds_key(held->keys, held->count, pair[1])))
			g_array_remove_index(wanted, i);
	}
}

static void block_written(struct pass *pass, struct port *port, const struct smp_request *request,
			  const struct smp_reply *reply)
{
	unsigned first = block_of(request) * PKEY_BLOCK_SIZE;
	bool taken = reply->outcome == MAD_OK;

	for (unsigned slot = first; taken && slot < first + PKEY_BLOCK_SIZE; slot++)
		taken = key_in(port, reply->data, slot) == key_in(port, request->data, slot);
	if (taken && port->pkeys) {
		store_block(port, &port->pkeys, block_of(request), request->data);
		return;
	}
	if (reply->outcome == MAD_OK && !port->one_membership &&
	    dropped_half_a_pair(port, first, request->data, reply->data)) {
		port->one_membership = true;
		emit(pass->sm->events, &pair_refused, port,
		     "%s cannot hold a partition's full and limited P_Keys together, so it gets the full one",
		     port_label(port).text);
	} else if (!taken && (reply->outcome == MAD_OK || reply->outcome == MAD_REFUSED)) {
		report_refusal(pass, port, request, reply);
	}
	g_clear_pointer(&port->pkeys, g_free);
	pass->incomplete = true;
}

static void write_blocks(struct pass *pass, struct port *port, const struct layout *layout)
{
	for (unsigned first = 0; first < layout->size && port->pkeys; first += PKEY_BLOCK_SIZE) {
		uint8_t data[SMP_DATA_SIZE] = { 0 };
		bool differs = false;

		for (unsigned i = 0; i < PKEY_BLOCK_SIZE && first + i < layout->size; i++) {
			wire_set(data, WIRE_BYTES(2 * i, 2), layout->keys[first + i]);
			differs |= layout->keys[first + i] != key_at(port->pkeys, first + i);
		}
		if (differs)
			pass_set(pass, port, ATTR_PKEY_TABLE,
				 modifier(port, first / PKEY_BLOCK_SIZE), data, block_written);
	}
}

static void report_left_out(struct sm *sm, struct port *port, const GArray *left_out)
{
	if (left_out->len && left_out->len != port->pkeys->left_out)
		emit(sm->events, &table_full, port,
		     "P_Key table full: %s%s holds %u keys, so %u did not fit (the first is 0x%04x) and those partitions are closed to it; put it in fewer",
		     port->end ? "" : "the switch port of ",
		     port_label(port->end ? port : port->peer).text, capacity(port), left_out->len,
		     g_array_index(left_out, uint16_t, 0));
	port->pkeys->left_out = MIN(left_out->len, UINT16_MAX);
}

/* At a switch port a full key lets the limited one through too, and slots are scarce. */
static void list_for_guard(const struct layout *layout, GArray *keys)
{
	g_array_set_size(keys, 0);
	for (unsigned slot = 0; slot < layout->size; slot++) {
		uint16_t key = layout->keys[slot];
		bool covered = !key;

		for (unsigned other = 0; !covered && !(key & PKEY_FULL) && other < layout->size;
		     other++)
			covered = layout->keys[other] == (key | PKEY_FULL);
		if (!covered)
			g_array_insert_val(keys, (key & PKEY_BASE) == PKEY_DEFAULT ? 0 : keys->len,
					   key);
	}
}

/* Brings a table to hold `wanted`, and leaves there what the switch port facing it must hold. */
static void write_table(struct pass *pass, struct port *port, GArray *wanted)
{
	if (!is_known(port)) {
		pass->incomplete = true;
		return;
	}
	if (port->one_membership)
		drop_limited_twins(port->pkeys, wanted);

	unsigned size = MIN(capacity(port), port->pkeys->count + wanted->len);
	g_autofree uint16_t *keys = g_new0(uint16_t, size);
	struct layout layout = { port->pkeys, size, keys, wanted };

	put_first(pass->sm, port, &layout);
	keep_slots(&layout, UINT16_MAX);
	keep_slots(&layout, PKEY_BASE);
	fill_slots(&layout);
	keep_room_for_default(&layout);
	report_left_out(pass->sm, port, wanted);
	write_blocks(pass, port, &layout);

	list_for_guard(&layout, wanted);
}

void pkeys_write(struct pass *pass, struct node *node)
{
	for_each_port (port, node) {
		if (!port->end || !port->end->reachable)
			continue;

		g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));
		struct policy_port member = sm_policy_port(pass->sm, port_endpoint(port));
		struct port *facing = guard(pass->sm, port);

		policy_pkeys(pass->sm->policy, &member, keys);
		write_table(pass, port, keys);
		if (facing)
			write_table(pass, facing, keys);
	}
}

void pkeys_port_settings(const struct sm *sm, const struct port *port, uint8_t *port_info)
{
	enum enforcement wanted = enforcement(sm, port);

	if (port->end || (wanted && !is_known(port)))
		return;
	wire_set(port_info, PI_ENFORCE_INBOUND, !!(wanted & ENFORCE_INBOUND));
	wire_set(port_info, PI_ENFORCE_OUTBOUND, !!(wanted & ENFORCE_OUTBOUND));
}

static bool is_loaded(const struct sm *sm, const struct port *port)
{
	return !port || is_known(port) || (!port->end && !enforcement(sm, port));
}

bool pkeys_loaded(const struct sm *sm, const struct port *port)
{
	return is_loaded(sm, port) && is_loaded(sm, port->peer);
}
