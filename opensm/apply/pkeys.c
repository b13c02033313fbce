#include "apply/pkeys.h"

#include <string.h>

#include "apply/vports.h"
#include "model/cache.h"
#include "plan/pkeys.h"
#include "plan/vports.h"
#include "policy/rules.h"

static const struct event_type table_full = { "pkey_table_full", SEVERITY_ERROR };
static const struct event_type pair_refused = { "pkey_pair_refused", SEVERITY_WARNING,
						RATE_LIMITED };

static uint16_t key_in(const struct port *port, const uint8_t *block, unsigned slot)
{
	return pkey_in_block(block, slot, port_pkey_capacity(port));
}

bool pkey_blocks_equal(const uint8_t *a, const uint8_t *b, unsigned block, unsigned capacity)
{
	for (unsigned slot = block * PKEY_BLOCK_SIZE; slot < (block + 1) * PKEY_BLOCK_SIZE; slot++)
		if (pkey_in_block(a, slot, capacity) != pkey_in_block(b, slot, capacity))
			return false;
	return true;
}

bool pkeys_same(const struct port *port, unsigned block, const uint8_t *wanted, const uint8_t *held)
{
	return pkey_blocks_equal(wanted, held, block, port_pkey_capacity(port));
}

/* A table is read to its end: a key left in a high block would let its port into a partition. */
void pkeys_read(struct pass *pass, struct node *node)
{
	for_each_port (port, node) {
		if (!port->end || !port->end->reachable)
			continue;

		struct port *guard = pkeys_guard(pass->sm, port);

		reconcile_read(pass, port, ATTR_PKEY_TABLE, NULL);
		if (guard)
			reconcile_read(pass, guard, ATTR_PKEY_TABLE, NULL);
		vport_pkeys_read(pass, port);
	}
}

static bool is_held(const struct sm *sm, uint16_t pkey)
{
	return g_hash_table_contains(sm->held_pkeys, NULL) ||
	       g_hash_table_contains(sm->held_pkeys, GUINT_TO_POINTER(pkey));
}

/* Takes out of `keys` what the table may not gain yet. Returns whether there is any such. */
static bool hold_back(const struct sm *sm, const struct pkey_table *table, GArray *keys)
{
	bool any = false;

	for (guint i = g_hash_table_size(sm->held_pkeys) ? keys->len : 0; i--;) {
		uint16_t *key = &g_array_index(keys, uint16_t, i), pkey = *key & PKEY_BASE;
		enum membership held = keys_membership(table->keys, table->count, pkey);

		if (pkey == PKEY_DEFAULT || held & MEMBER_FULL || (held && *key == pkey) ||
		    !is_held(sm, pkey))
			continue;
		any = true;
		if (held && keys_membership((uint16_t *)keys->data, keys->len, pkey) == MEMBER_FULL)
			*key = pkey;
		else
			g_array_remove_index(keys, i);
	}
	return any;
}

/* `owner` is the endpoint whose table it is, or with `guard` the one that it faces. */
static void note_left_out(const struct desired *desired, const struct endpoint *owner,
			  const struct port *guard, struct pkey_table *table,
			  struct left_out left_out)
{
	if (desired->incomplete)
		return;
	if (left_out.count && left_out.count != table->left_out)
		emit(desired->sm->events, &table_full, guard ?: owner->port,
		     "P_Key table full: %s%s holds %u keys, so %u did not fit (the first is 0x%04x) and those partitions are closed to it; put it in fewer",
		     guard ? "the switch port of " : "", endpoint_label(owner).text,
		     as_vport(owner) ? vport_pkey_capacity(as_vport(owner)) :
				       port_pkey_capacity(guard ?: owner->port),
		     left_out.count, left_out.first);
	table->left_out = MIN(left_out.count, UINT16_MAX);
}

static void plan_table(struct desired *desired, struct port *port, GArray *keys)
{
	if (!port_pkeys_known(port)) {
		desired->incomplete = true;
		return;
	}

	bool held_back = hold_back(desired->sm, port->pkeys, keys);
	struct left_out left_out = plan_pkey_table(desired, port, keys);

	desired->incomplete |= held_back;
	note_left_out(desired, port_endpoint(port->end ? port : port->peer),
		      port->end ? NULL : port, port->pkeys, left_out);
}

void pkeys_plan_vport(struct desired *desired, struct vport *vport)
{
	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));

	vport_wanted_pkeys(desired->sm, vport, keys);
	desired->incomplete |= hold_back(desired->sm, vport->pkeys, keys);
	note_left_out(desired, &vport->endpoint, NULL, vport->pkeys,
		      plan_vport_pkey_table(desired, vport, keys));
}

void pkeys_plan(struct desired *desired, struct port *port)
{
	if (!port->end)
		return;

	g_autoptr(GArray) keys = g_array_new(false, false, sizeof(uint16_t));
	struct policy_port member = sm_policy_port(desired->sm, port_endpoint(port));
	struct port *guard = pkeys_guard(desired->sm, port);

	policy_pkeys(desired->sm->policy, &member, keys);
	plan_table(desired, port, keys);
	if (!guard)
		return;
	add_guests_pkeys(desired->sm, port, keys);
	plan_table(desired, guard, keys);
}

struct comparison {
	struct desired desired;
	bool differs;
};

static void compare_block(struct desired *desired, struct port *port, unsigned block,
			  const uint8_t *data)
{
	((struct comparison *)desired)->differs |=
		!pkeys_same(port, block, data, block_held(port, ATTR_PKEY_TABLE, block));
}

bool pkeys_are_written(const struct sm *sm, struct port *port, uint16_t pkey)
{
	struct comparison comparison = { { .sm = sm, .want = compare_block } };
	const struct port *guard = pkeys_guard(sm, port);

	if (!port_pkeys_known(port) || (guard && !port_pkeys_known(guard)))
		return false;
	pkeys_plan(&comparison.desired, port);
	return !comparison.differs &&
	       (!comparison.desired.incomplete || (pkey && !is_held(sm, pkey)));
}

static void compare_vport_block(struct desired *desired, struct port *port, unsigned block,
				const uint8_t *data)
{
	((struct comparison *)desired)->differs |=
		!vport_pkeys_same(port, block, data, vport_pkeys_held(port, block));
}

bool vport_pkeys_are_written(const struct sm *sm, struct vport *vport, uint16_t pkey)
{
	struct comparison comparison = { { .sm = sm, .want = compare_vport_block } };

	if (!vport_is_admitted(vport))
		return true;
	if (!vport_pkeys_known(vport))
		return false;
	pkeys_plan_vport(&comparison.desired, vport);
	return !comparison.differs &&
	       (!comparison.desired.incomplete || (pkey && !is_held(sm, pkey)));
}

/* The old keys stay in use until the last block has been read. */
static void store_if_whole(struct port *port)
{
	const uint8_t *data;

	if (cache_count_held(port, ATTR_PKEY_TABLE) * PKEY_BLOCK_SIZE < port_pkey_capacity(port))
		return;
	port->pkeys = port->pkeys ?: g_new0(struct pkey_table, 1);
	port->pkeys->count = 0;
	for (unsigned block = 0; (data = block_held(port, ATTR_PKEY_TABLE, block)); block++)
		pkey_table_store(&port->pkeys, port_pkey_capacity(port), block, data);
}

/* Whether the answer to a Set lacks a key, and has that partition's other membership. */
static bool dropped_half_a_pair(const struct answer *answer)
{
	const struct port *port = answer->port;
	unsigned first = answer->block * PKEY_BLOCK_SIZE, end = first + PKEY_BLOCK_SIZE;

	for (unsigned slot = first; slot < end; slot++) {
		uint16_t key = key_in(port, answer->sent, slot);

		if (!key || key_in(port, answer->shown, slot))
			continue;
		for (unsigned other = first; other < end; other++)
			if (key_in(port, answer->shown, other) == (key ^ PKEY_FULL))
				return true;
	}
	return false;
}

void pkeys_answered(struct answer *answer)
{
	struct port *port = answer->port;

	if (!answer->is_set) {
		if (answer->held)
			store_if_whole(port);
		return;
	}
	if (answer->verdict == VERDICT_TAKEN && port->pkeys) {
		pkey_table_store(&port->pkeys, port_pkey_capacity(port), answer->block,
				 answer->held);
		return;
	}
	if (answer->verdict == VERDICT_IGNORED && !port->one_membership &&
	    dropped_half_a_pair(answer)) {
		port->one_membership = true;
		answer->refusal = REFUSAL_EXCUSED;
		emit(answer->pass->sm->events, &pair_refused, port,
		     "%s cannot hold a partition's full and limited P_Keys together, so it gets the full one",
		     port_label(port).text);
	}
	/* With its table unknown, a new link stays down. */
	cache_forget(port, ATTR_PKEY_TABLE);
	g_clear_pointer(&port->pkeys, g_free);
	answer->pass->incomplete = true;
}

void pkeys_trust(struct fabric *fabric, struct port *port)
{
	for (unsigned first = 0; port->pkeys && first < port_pkey_capacity(port);
	     first += PKEY_BLOCK_SIZE) {
		uint8_t data[SMP_DATA_SIZE] = { 0 };

		for (unsigned i = 0; i < PKEY_BLOCK_SIZE && first + i < port->pkeys->count; i++)
			wire_set(data, WIRE_BYTES(2 * i, 2), port->pkeys->keys[first + i]);
		cache_put(fabric, port, ATTR_PKEY_TABLE, first / PKEY_BLOCK_SIZE, CACHED_HELD,
			  data);
	}
}
