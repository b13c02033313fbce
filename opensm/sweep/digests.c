#include "sweep/digests.h"

#include <string.h>
#include <xxhash.h>

#include "apply/pkeys.h"
#include "sweep/accepted.h"
#include "sweep/state.h"

/*
 * LEDGER_SWITCH. Key: its GUID. Value: 32-bit digests, first of its cables and hosts, then one
 * for each slice of its table. Block b belongs to slice b % SLICES.
 */
enum { SLICES = 16, DIGEST_SIZE = 4, RECORD_SIZE = (1 + SLICES) * DIGEST_SIZE };
enum { CABLES_DIGEST = WIRE_BYTES(0, DIGEST_SIZE) };
#define SLICE_DIGEST(slice) WIRE_BYTES((1 + (slice)) * DIGEST_SIZE, DIGEST_SIZE)

enum { LFT_BLOCKS = (LID_UNICAST_MAX + 1) / LFT_BLOCK_SIZE };

/* A standby lets changes gather for this long, since catching up is not free. */
enum { GATHER_MS = 500 };

struct digests {
	struct sweeper *sweeper;
	GHashTable *changed; /* GUIDs of switches */
	bool routing_changed;
	bool inherited; /* they are the last master's, and we have written no table since */
	struct timer *timer;
	unsigned finds[LFT_BLOCKS]; /* on how many switches each block has turned out changed */
};

static uint64_t mix(uint64_t digest, uint64_t value)
{
	uint64_t big_endian = GUINT64_TO_BE(value);

	return XXH3_64bits_withSeed(&big_endian, sizeof(big_endian), digest);
}

static uint64_t mix_end(uint64_t digest, const struct port *port)
{
	static const wire_field fields[] = { PI_LID, PI_LMC, PI_PREFIX };

	for (size_t i = 0; i < G_N_ELEMENTS(fields); i++)
		digest = mix(digest, wire_get(port->info, fields[i]));
	for (unsigned i = 0; port->pkeys && i < port->pkeys->count; i++)
		if (port->pkeys->keys[i] & PKEY_BASE)
			digest = mix(digest, i << 16 | port->pkeys->keys[i]);
	return digest;
}

static uint32_t digest_cables(const struct node *node)
{
	uint64_t digest = mix_end(0, &node->ports[0]);

	for_each_port (port, node) {
		if (!port->peer)
			continue;
		digest = mix(digest, port->peer->node->guid);
		digest = mix(digest, (uint64_t)link_usable_mbps(port_mode(port)) << 32 |
					     port->number << 16 | port->peer->number << 8 |
					     port_state(port));
		if (port->peer->end)
			digest = mix_end(digest, port->peer);
	}
	return (uint32_t)digest;
}

/* The blocks that a digest covers: those up to the switch's top, as far as we hold them. */
static unsigned covered_blocks(const struct switch_state *sw)
{
	return MIN(sw->lft_size / LFT_BLOCK_SIZE,
		   wire_get(sw->info, SI_LINEAR_TOP) / LFT_BLOCK_SIZE + 1);
}

static uint32_t digest_slice(const struct switch_state *sw, unsigned slice)
{
	uint32_t digest = 0;

	for (size_t block = slice, end = covered_blocks(sw); block < end; block += SLICES)
		digest ^= XXH3_64bits_withSeed(sw->lft + block * LFT_BLOCK_SIZE, LFT_BLOCK_SIZE,
					       block * LFT_BLOCK_SIZE);
	return digest;
}

static void describe(const struct node *node, uint8_t *record)
{
	wire_set(record, CABLES_DIGEST, digest_cables(node));
	for (unsigned slice = 0; slice < SLICES; slice++)
		wire_set(record, SLICE_DIGEST(slice), digest_slice(node->sw, slice));
}

void digests_record(struct digests *digests, const GPtrArray *nodes)
{
	struct sm *sm = digests->sweeper->sm;

	g_autoptr(GHashTable) set_up = g_hash_table_new(NULL, NULL);

	for_each_pointer (struct node, node, nodes)
		for_each_port (port, node) {
			struct node *at =
				port->peer && !port->node->sw ? port->peer->node : port->node;

			if (!at->sw || !g_hash_table_add(set_up, at))
				continue;
			at->sw->rewritten = true;
			if (!digests->sweeper->status.repairs_first)
				accepted_record(sm, at);
		}
	for_each_node (node, sm->fabric) {
		uint8_t record[RECORD_SIZE] = { 0 };

		if (node->sw && !node->present) {
			ledger_delete(sm->ledger, LEDGER_SWITCH, NUMBER_KEY(node->guid));
			ledger_delete(sm->ledger, LEDGER_ACCEPTED, NUMBER_KEY(node->guid));
		}
		if (!node->sw || !node->present || !node->sw->rewritten)
			continue;
		node->sw->rewritten = false;
		describe(node, record);
		ledger_put(sm->ledger, LEDGER_SWITCH, NUMBER_KEY(node->guid), record,
			   sizeof(record));
	}
}

static void read_cables_again(struct sweeper *sweeper, struct node *node)
{
	discovery_request(sweeper->discovery, node, CHECK_ALL);
	node->sw->info_stale = true;
	node_request_setup(node);
	for_each_port (port, node) {
		struct port *end = port->end ? port : port->peer;

		if (!end || !end->end)
			continue;
		discovery_request(sweeper->discovery, end->node,
				  CHECK_OWN_PORTS | CHECK_DESCRIPTION);
		port_doubt_pkeys(end);
		node_request_setup(end->node);
	}
}

static void read_top_again(struct sweeper *sweeper, struct node *node)
{
	node->sw->info_stale = true;
	discovery_request(sweeper->discovery, node, CHECK_SWITCH);
}

/* What the master has recorded of a switch; NULL if nothing. */
static const uint8_t *record_of(const struct sm *sm, const struct node *node)
{
	size_t size;
	const uint8_t *record =
		ledger_get(sm->ledger, LEDGER_SWITCH, NUMBER_KEY(node->guid), &size);

	return size == RECORD_SIZE ? record : NULL;
}

static void set_slice_stale(struct switch_state *sw, unsigned slice, bool stale)
{
	for (unsigned block = slice, end = covered_blocks(sw); block < end; block += SLICES)
		block_set_stale(sw, block, stale);
}

/* Returns whether anything differs. */
static bool compare(struct sweeper *sweeper, struct node *node)
{
	const uint8_t *record = record_of(sweeper->sm, node);

	if (!record)
		return false;

	bool differs = digest_cables(node) != wire_get(record, CABLES_DIGEST);

	if (differs)
		read_cables_again(sweeper, node);
	for (unsigned slice = 0; slice < SLICES; slice++) {
		if (digest_slice(node->sw, slice) == wire_get(record, SLICE_DIGEST(slice)))
			continue;
		differs = true;
		set_slice_stale(node->sw, slice, true);
		if (slice >= covered_blocks(node->sw)) /* its top has risen */
			read_top_again(sweeper, node);
	}
	return differs;
}

/* Tenants and virtual ports change P_Key tables with no new digest. */
static bool digests_cover_pkeys(const struct sm *sm)
{
	return !sm->tenant_revision && !ledger_count(sm->ledger, LEDGER_VIRTUALIZATION);
}

static void vouch_for_switch(struct sweeper *sweeper, struct node *node, bool cables_are_old)
{
	struct sm *sm = sweeper->sm;
	const uint8_t *record = record_of(sm, node);
	bool same_cables = record && digest_cables(node) == wire_get(record, CABLES_DIGEST);

	if (!same_cables && cables_are_old)
		read_cables_again(sweeper, node);
	for (unsigned slice = 0; record && slice < SLICES; slice++)
		if (digest_slice(node->sw, slice) == wire_get(record, SLICE_DIGEST(slice)))
			set_slice_stale(node->sw, slice, false);
	if (!same_cables || !digests_cover_pkeys(sm))
		return;
	for_each_port (port, node) {
		pkeys_trust(sm->fabric, port);
		if (port_far_end(port))
			pkeys_trust(sm->fabric, port->peer);
	}
}

void digests_vouch(struct digests *digests, bool cables_are_old)
{
	digests->inherited = true;
	for_each_node (node, digests->sweeper->sm->fabric)
		if (node->present && node->sw && port_carries_traffic(&node->ports[0]))
			vouch_for_switch(digests->sweeper, node, cables_are_old);
}

void digests_expire(struct digests *digests)
{
	digests->inherited = false;
}

/* Of a slice's stale blocks, the one that has changed on most other switches; -1 if none. */
static int likeliest_block(const struct digests *digests, const struct switch_state *sw,
			   unsigned slice)
{
	int best = -1;

	for (unsigned block = slice, end = covered_blocks(sw); block < end; block += SLICES)
		if (block_is_stale(sw, block) &&
		    (best < 0 || digests->finds[block] > digests->finds[best]))
			best = (int)block;
	return best;
}

static pass_reply_fn got_block;

static void search_slice(struct pass *pass, struct node *node, unsigned slice)
{
	struct sweeper *sweeper = pass->creator;
	const uint8_t *record = record_of(sweeper->sm, node);

	if (!record)
		return;

	int block = likeliest_block(sweeper->digests, node->sw, slice);

	if (digest_slice(node->sw, slice) == wire_get(record, SLICE_DIGEST(slice)))
		set_slice_stale(node->sw, slice, false);
	else if (block >= 0)
		reconcile_get(pass, node->ports, ATTR_LFT, block, got_block);
	else /* all of it has been read, so its top may have moved */
		read_top_again(sweeper, node);
}

static void got_block(struct pass *pass, struct port *port, const struct smp_request *request,
		      const struct smp_reply *reply)
{
	struct sweeper *sweeper = pass->creator;
	const uint8_t *table = port->node->sw->lft;
	unsigned block = request->modifier;

	if (reply->outcome != MAD_OK) /* it stays unknown, for lft_read() */
		return;
	sweeper->digests->finds[block] +=
		memcmp(table + (size_t)block * LFT_BLOCK_SIZE, reply->data, LFT_BLOCK_SIZE) != 0;
	reconcile_answer(pass, port, request, reply);
	search_slice(pass, port->node, block % SLICES);
}

void digests_read(struct pass *pass, struct node *node)
{
	const struct sweeper *sweeper = pass->creator;

	pass->few_at_a_time = true;
	if (!port_carries_traffic(&node->ports[0]) ||
	    (sweeper->sweep.as_master && !sweeper->digests->inherited))
		return;
	for (unsigned slice = 0; slice < SLICES; slice++)
		if (likeliest_block(sweeper->digests, node->sw, slice) >= 0)
			search_slice(pass, node, slice);
}

static void catch_up(void *arg)
{
	struct digests *digests = arg;
	struct sweeper *sweeper = digests->sweeper;
	bool differs = digests->routing_changed;

	if (sweeper->sm->state == SM_MASTER)
		return;
	if (sweeper->status.busy) {
		timer_start(digests->timer, GATHER_MS);
		return;
	}
	digests->routing_changed = false;
	if (!sweeper->sm->routes && differs) { /* first the tables, then the comparison */
		sweeper_start_soon(sweeper);
		timer_start(digests->timer, GATHER_MS);
		return;
	}
	memset(digests->finds, 0, sizeof(digests->finds));
	for_each_node (node, sweeper->sm->fabric)
		if (node->present && node->sw &&
		    g_hash_table_contains(digests->changed, &node->guid))
			differs |= compare(sweeper, node);
	g_hash_table_remove_all(digests->changed);
	if (differs)
		sweeper_start_soon(sweeper);
}

void digests_note_record(struct digests *digests, const struct ledger_record *record)
{
	struct sm *sm = digests->sweeper->sm;

	if (sm->state == SM_MASTER || !record->value)
		return;
	if (record->kind == LEDGER_SWITCH && ledger_key_number(record))
		guid_set_obtain(digests->changed, ledger_key_number(record), sizeof(uint64_t));
	else if (record->kind == LEDGER_ROUTING)
		digests->routing_changed = true;
	else
		return;
	if (!timer_running(digests->timer))
		timer_start(digests->timer, GATHER_MS);
}

struct digests *digests_new(struct sweeper *sweeper)
{
	struct digests *digests = g_new0(struct digests, 1);

	digests->sweeper = sweeper;
	digests->changed = guid_set_new();
	digests->timer = timer_new(sweeper->sm->loop, catch_up, digests);
	return digests;
}

void digests_free(struct digests *digests)
{
	g_hash_table_unref(digests->changed);
	timer_free(digests->timer);
	g_free(digests);
}
