/*
 * Queue pairs hold indexes into a port's P_Key table, so a key stays where it is found, unless
 * index 0 is at stake. The switch port that faces an end port gets the same keys, and drops all
 * others: a host cannot be trusted to police itself.
 */
#include "plan/pkeys.h"

enum enforcement pkeys_enforcement(const struct sm *sm, const struct port *port)
{
	const struct switch_state *sw = port->node->sw;

	if (!sw || !port->number || !port->peer || port->peer->node->sw ||
	    !port_pkey_capacity(port))
		return ENFORCE_OFF;

	unsigned able = (wire_get(sw->info, SI_CAN_ENFORCE_INBOUND) ? ENFORCE_INBOUND : 0) |
			(wire_get(sw->info, SI_CAN_ENFORCE_OUTBOUND) ? ENFORCE_OUTBOUND : 0);

	/* The tables serve nothing else, so a switch that names no direction is tried in both. */
	return sm->policy->enforcement & (able ?: ENFORCE_BOTH);
}

struct port *pkeys_guard(const struct sm *sm, const struct port *port)
{
	return port->peer && pkeys_enforcement(sm, port->peer) ? port->peer : NULL;
}

static uint16_t key_at(const struct pkey_table *table, unsigned slot)
{
	return slot < table->count ? table->keys[slot] : 0;
}

/* A table being planned. */
struct layout {
	const struct pkey_table *old;
	unsigned size;
	uint16_t *keys;
	GArray *unplaced; /* of uint16_t: wanted, and in no slot yet */
};

/* Gives each unplaced key the slot where the old table has it, in the bits of `mask`. */
static void keep_slots(struct layout *layout, uint16_t mask)
{
	uint16_t *wanted = (uint16_t *)layout->unplaced->data;
	unsigned used = MIN(layout->old->count, layout->size), left = 0;

	for (guint i = 0; i < layout->unplaced->len; i++) {
		unsigned slot = 0;

		while (slot < used &&
		       ((layout->old->keys[slot] ^ wanted[i]) & mask || layout->keys[slot]))
			slot++;
		if (slot < used)
			layout->keys[slot] = wanted[i];
		else
			wanted[left++] = wanted[i];
	}
	g_array_set_size(layout->unplaced, left);
}

/*
 * A queue pair may still hold the index of a key that has gone, and must not find itself in
 * another partition. So new keys take unused slots first, then old holes, and last the slots that
 * are being emptied now. The default key alone goes to index 0 whenever that is free.
 */
static void fill_slots(struct layout *layout)
{
	const uint16_t *wanted = (uint16_t *)layout->unplaced->data;
	guint next = 0, count = layout->unplaced->len;

	if (count && (wanted[0] & PKEY_BASE) == PKEY_DEFAULT && !layout->keys[0])
		layout->keys[0] = wanted[next++];
	for (unsigned turn = 0; turn < 3; turn++)
		for (unsigned slot = turn ? 0 : layout->old->count;
		     slot < layout->size && next < count; slot++)
			if (!layout->keys[slot] && (turn == 2 || !key_at(layout->old, slot)))
				layout->keys[slot] = wanted[next++];
	g_array_remove_range(layout->unplaced, 0, next);
}

/* Without the default key a port cannot reach the SA, so in a full table another makes way. */
static void keep_room_for_default(struct layout *layout)
{
	uint16_t *first = (uint16_t *)layout->unplaced->data;

	if (!layout->unplaced->len || (*first & PKEY_BASE) != PKEY_DEFAULT)
		return;
	for (unsigned slot = 0; slot < layout->size; slot++)
		if ((layout->keys[slot] & PKEY_BASE) == PKEY_DEFAULT)
			return;

	uint16_t evicted = layout->keys[layout->size - 1];

	layout->keys[layout->size - 1] = *first;
	*first = evicted;
}

static bool holds_key(const uint16_t *keys, unsigned count, uint16_t key)
{
	for (unsigned slot = 0; slot < count; slot++)
		if (keys[slot] == key)
			return true;
	return false;
}

static void give_slot(struct layout *layout, unsigned slot, uint16_t key, uint16_t mask)
{
	for (guint i = 0; i < layout->unplaced->len; i++) {
		if ((g_array_index(layout->unplaced, uint16_t, i) ^ key) & mask)
			continue;
		layout->keys[slot] = g_array_index(layout->unplaced, uint16_t, i);
		g_array_remove_index(layout->unplaced, i);
		return;
	}
}

/* A new key does not push an old one out of a full table, even to be first. */
static void put_first(struct layout *layout, uint16_t first)
{
	if (first && (first ^ key_at(layout->old, 0)) & PKEY_BASE &&
	    (layout->unplaced->len <= layout->size ||
	     holds_key(layout->old->keys, layout->old->count, first)))
		give_slot(layout, 0, first, UINT16_MAX);
}

/* The key that has lost index 0 stays near it, so that one Set changes both slots. */
static void place_displaced(struct layout *layout)
{
	unsigned slot = 0;

	while (slot < layout->size && layout->keys[slot])
		slot++;
	if (slot && slot < layout->size && (layout->keys[0] ^ key_at(layout->old, 0)) & PKEY_BASE)
		give_slot(layout, slot, key_at(layout->old, 0), PKEY_BASE);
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

static void want_blocks(struct desired *desired, struct port *port, unsigned first_block,
			const struct pkey_table *table)
{
	for (unsigned first = 0; first < table->count; first += PKEY_BLOCK_SIZE) {
		uint8_t data[SMP_DATA_SIZE] = { 0 };

		for (unsigned i = 0; i < PKEY_BLOCK_SIZE && first + i < table->count; i++)
			wire_set(data, WIRE_BYTES(2 * i, 2), table->keys[first + i]);
		desired->want(desired, port, first_block + first / PKEY_BLOCK_SIZE, data);
	}
}

/* At a switch port a full key lets the limited one through too, and slots are scarce. */
static void list_for_guard(const struct pkey_table *table, GArray *keys)
{
	g_array_set_size(keys, 0);
	for (unsigned slot = 0; slot < table->count; slot++) {
		uint16_t key = table->keys[slot];
		bool covered = !key;

		for (unsigned other = 0; !covered && !(key & PKEY_FULL) && other < table->count;
		     other++)
			covered = table->keys[other] == (key | PKEY_FULL);
		if (!covered)
			g_array_insert_val(keys, (key & PKEY_BASE) == PKEY_DEFAULT ? 0 : keys->len,
					   key);
	}
}

struct pkey_table *lay_out_pkeys(const struct pkey_table *old, unsigned capacity, uint16_t first,
				 GArray *wanted)
{
	unsigned size = MIN(capacity, old->count + wanted->len);
	struct pkey_table *table = g_malloc0(sizeof(*table) + size * sizeof(*table->keys));
	struct layout layout = { old, size, table->keys, wanted };

	put_first(&layout, first);
	keep_slots(&layout, UINT16_MAX);
	keep_slots(&layout, PKEY_BASE);
	place_displaced(&layout);
	fill_slots(&layout);
	keep_room_for_default(&layout);
	table->count = size;
	table->left_out = MIN(wanted->len, UINT16_MAX);
	return table;
}

/* A table that is known. A switch's external port has no `owner`. */
struct table_place {
	struct port *port;
	const struct endpoint *owner;
	const struct pkey_table *held;
	unsigned capacity, first_block;
};

static struct left_out plan_table(struct desired *desired, struct table_place place, GArray *wanted)
{
	uint16_t first = 0;

	if (place.port->one_membership)
		drop_limited_twins(place.held, wanted);
	if (place.owner) {
		struct policy_port member = sm_policy_port(desired->sm, place.owner);

		first = policy_first_pkey(desired->sm->policy, &member, wanted,
					  key_at(place.held, 0));
	}

	g_autofree struct pkey_table *table =
		lay_out_pkeys(place.held, place.capacity, first, wanted);
	struct left_out left_out = { wanted->len,
				     wanted->len ? g_array_index(wanted, uint16_t, 0) : 0 };

	want_blocks(desired, place.port, place.first_block, table);
	list_for_guard(table, wanted);
	return left_out;
}

struct left_out plan_pkey_table(struct desired *desired, struct port *port, GArray *wanted)
{
	struct table_place place = { port, port_endpoint(port), port->pkeys,
				     port_pkey_capacity(port) };

	return plan_table(desired, place, wanted);
}

struct left_out plan_vport_pkey_table(struct desired *desired, const struct vport *vport,
				      GArray *wanted)
{
	struct table_place place = { vport->endpoint.port, &vport->endpoint, vport->pkeys,
				     vport_pkey_capacity(vport), vport_block_number(vport, 0) };

	return plan_table(desired, place, wanted);
}

void pkeys_port_settings(const struct sm *sm, const struct port *port, uint8_t *port_info)
{
	enum enforcement wanted = pkeys_enforcement(sm, port);

	if (port->end || (wanted && !port_pkeys_known(port)))
		return;
	wire_set(port_info, PI_ENFORCE_INBOUND, !!(wanted & ENFORCE_INBOUND));
	wire_set(port_info, PI_ENFORCE_OUTBOUND, !!(wanted & ENFORCE_OUTBOUND));
}

static bool is_loaded(const struct sm *sm, const struct port *port)
{
	return !port || port_pkeys_known(port) || (!port->end && !pkeys_enforcement(sm, port));
}

bool pkeys_loaded(const struct sm *sm, const struct port *port)
{
	return is_loaded(sm, port) && is_loaded(sm, port->peer);
}
