#include "apply/adaptive_tables.h"

#include <string.h>

#include "apply/adaptive.h"
#include "ib/nvidia.h"
#include "routing/adaptive.h"

static const struct event_type declined_event = { "adaptive_routing_declined", SEVERITY_WARNING,
						  RATE_LIMITED };

static const uint16_t attribute_of[ADAPTIVE_TABLES] = { ATTR_AR_GROUPS, ATTR_AR_LFT };

/* What the switch holds */

static struct adaptive_block *block_at(struct adaptive_switch *ar, enum adaptive_table table,
				       unsigned block)
{
	GArray **blocks = &ar->tables[table];

	*blocks = *blocks ?: g_array_new(false, true, sizeof(struct adaptive_block));
	if (block >= (*blocks)->len)
		g_array_set_size(*blocks, block + 1);
	return &g_array_index(*blocks, struct adaptive_block, block);
}

/* NULL if it is unknown. */
static const uint8_t *held(const struct node *node, enum adaptive_table table, unsigned block)
{
	const GArray *blocks = node->sw->ar.tables[table];

	if (!blocks || block >= blocks->len)
		return NULL;

	const struct adaptive_block *at = &g_array_index(blocks, struct adaptive_block, block);

	return at->state == BLOCK_UNKNOWN ? NULL : at->data;
}

/* 0 if the entry is static. */
static unsigned entry_group(const uint8_t *entry)
{
	return wire_get(entry, AR_ENTRY_STATE) == AR_STATE_STATIC ? 0 :
								    wire_get(entry, AR_ENTRY_GROUP);
}

static unsigned held_group(const struct node *node, unsigned lid)
{
	const uint8_t *block = held(node, TABLE_ENTRIES, lid / AR_LFT_BLOCK_SIZE);

	return block ? entry_group(block + (size_t)(lid % AR_LFT_BLOCK_SIZE) * AR_ENTRY_SIZE) : 0;
}

/* The field for 64 ports of a group, in its block. */
static wire_field mask_word(unsigned number, unsigned word)
{
	return WIRE_BYTES((number % AR_SUBGROUPS_PER_BLOCK + 1) * AR_SUBGROUP_SIZE - 8 * (word + 1),
			  8);
}

static uint64_t held_ports(const struct node *node, unsigned number, unsigned word)
{
	const uint8_t *block = held(node, TABLE_GROUPS, number / AR_SUBGROUPS_PER_BLOCK);

	return block ? wire_get(block, mask_word(number, word)) : 0;
}

unsigned adaptive_ports(const struct node *node, unsigned lid, uint8_t ports[UINT8_MAX])
{
	unsigned number = node->sw->adaptive == ADAPTIVE_OURS ? held_group(node, lid) : 0,
		 count = 0;

	for (unsigned word = 0; number && word < PORT_MASK_WORDS_MAX; word++)
		for_each_bit (bit, held_ports(node, number, word))
			if (word * 64 + bit <= node->port_count && count < UINT8_MAX)
				ports[count++] = word * 64 + bit;
	return count;
}

/* What it should hold */

struct wish {
	struct pass *pass;
	struct node *node;
	const struct port_groups *groups; /* may be NULL */
	bool narrows;			  /* nothing may be added to what the switch holds */
	unsigned blocks[ADAPTIVE_TABLES];
	unsigned group_count; /* as far as the switch has room */
	bool *usable;	      /* by number: the group has, or keeps, a port */
};

static uint64_t wanted_ports(const struct wish *wish, unsigned number, unsigned word)
{
	if (number >= wish->group_count || word >= wish->groups->words)
		return 0;

	uint64_t ports = group_mask(wish->groups, wish->node->sw->index, number)[word];

	return wish->narrows ? ports & held_ports(wish->node, number, word) : ports;
}

static struct wish wish_new(struct pass *pass, struct node *node, bool narrows)
{
	const struct goal *goal = pass->arg;
	struct wish wish = { pass, node, goal->routes->groups, narrows };

	if (wish.groups)
		wish.group_count =
			MIN(wish.groups->count, wire_get(node->sw->ar.info, AR_GROUP_CAP));
	wish.blocks[TABLE_GROUPS] = MAX((int)(wish.group_count + 1) / AR_SUBGROUPS_PER_BLOCK,
					adaptive_recorded_blocks(pass->sm, node));
	wish.blocks[TABLE_ENTRIES] = graph_table_size(goal->graph) / AR_LFT_BLOCK_SIZE;
	wish.usable = g_new0(bool, wish.group_count + 1);
	for (unsigned number = 1; number < wish.group_count; number++)
		for (unsigned word = 0; word < wish.groups->words; word++)
			wish.usable[number] |= wanted_ports(&wish, number, word) != 0;
	return wish;
}

typedef struct wish scoped_wish;

static void wish_clear(struct wish *wish)
{
	g_free(wish->usable);
}

G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(scoped_wish, wish_clear)

/* A group in use is never emptied, since no source says what a switch then does. */
static void fill_groups(const struct wish *wish, unsigned block, uint8_t *data)
{
	for (unsigned i = 0; i < AR_SUBGROUPS_PER_BLOCK; i++) {
		unsigned number = block * AR_SUBGROUPS_PER_BLOCK + i;
		bool stays = wish->narrows && !(number < wish->group_count && wish->usable[number]);

		for (unsigned word = 0; word < PORT_MASK_WORDS_MAX; word++)
			wire_set(data, mask_word(number, word),
				 stays ? held_ports(wish->node, number, word) :
					 wanted_ports(wish, number, word));
	}
}

static void put_entry(uint8_t *entry, unsigned port, unsigned number)
{
	number = port == NO_ROUTE ? 0 : number;
	memset(entry, 0, AR_ENTRY_SIZE);
	wire_set(entry, AR_ENTRY_STATE, number ? AR_STATE_FREE : AR_STATE_STATIC);
	wire_set(entry, AR_ENTRY_PORT, port);
	wire_set(entry, AR_ENTRY_GROUP, number);
}

/* The static ports are those of the LFT that the switch holds. */
static void fill_entries(const struct wish *wish, unsigned block, uint8_t *data)
{
	const struct goal *goal = wish->pass->arg;
	const struct switch_state *sw = wish->node->sw;

	for (unsigned i = 0, lid = block * AR_LFT_BLOCK_SIZE; i < AR_LFT_BLOCK_SIZE; i++, lid++) {
		unsigned number = wish->groups && goal->reorders[lid] ?
					  group_number(wish->groups, sw->index, lid) :
					  0;

		if (number >= wish->group_count || !wish->usable[number] ||
		    (wish->narrows && number != held_group(wish->node, lid)))
			number = 0;
		put_entry(data + (size_t)i * AR_ENTRY_SIZE,
			  lid < sw->lft_size ? sw->lft[lid] : NO_ROUTE, number);
	}
}

/* As in the LFT, any entry that leads out of no cable will do for "no route". */
bool adaptive_entries_same(const struct port *port, unsigned block, const uint8_t *wanted,
			   const uint8_t *shown)
{
	if (!memcmp(wanted, shown, SMP_DATA_SIZE))
		return true;
	for (unsigned at = block ? 0 : AR_ENTRY_SIZE; at < SMP_DATA_SIZE; at += AR_ENTRY_SIZE) {
		unsigned out = wire_get(shown + at, AR_ENTRY_PORT);
		bool routed = wire_get(wanted + at, AR_ENTRY_PORT) != NO_ROUTE;

		if (entry_group(wanted + at) != entry_group(shown + at) ||
		    (routed ? out != wire_get(wanted + at, AR_ENTRY_PORT) ||
				      wire_get(wanted + at, AR_ENTRY_STATE) !=
					      wire_get(shown + at, AR_ENTRY_STATE) :
			      out && out <= port->node->port_count))
			return false;
	}
	return true;
}

static bool same(const struct node *node, enum adaptive_table table, unsigned block,
		 const uint8_t *wanted, const uint8_t *shown)
{
	return shown &&
	       (table == TABLE_GROUPS ? !memcmp(wanted, shown, SMP_DATA_SIZE) :
					adaptive_entries_same(node->ports, block, wanted, shown));
}

/* Answers */

void adaptive_decline(struct sm *sm, struct node *node, const char *why)
{
	if (node->sw->ar.declined)
		return;
	node->sw->ar.declined = why;
	emit(sm->events, &declined_event, node->ports,
	     "adaptive routing declined: %s keeps to static routes, as it %s", node->name, why);
	if (node->sw->adaptive == ADAPTIVE_OFF)
		adaptive_doubt_lft(sm, node); /* the two tables may share their memory */
	else
		adaptive_request_stop(sm, node);
}

bool adaptive_answers(struct pass *pass, struct node *node, const struct smp_reply *reply)
{
	struct adaptive_switch *ar = &node->sw->ar;

	if (reply->outcome == MAD_OK || reply->outcome == MAD_REFUSED) {
		ar->silences = 0;
		return true;
	}
	if (reply->outcome != MAD_SILENT)
		return false;
	smp_flush(pass->sm->mad, &node->queue);
	sm_notify(pass->sm, node_suspected, node);
	if (++ar->silences >= ADAPTIVE_SILENCES_MAX)
		adaptive_decline(pass->sm, node, "does not answer for its adaptive tables");
	return false;
}

static void take_answer(struct answer *answer, enum adaptive_table table)
{
	struct node *node = answer->port->node;
	struct switch_state *sw = node->sw;
	struct adaptive_block *block = block_at(&sw->ar, table, answer->block);
	bool disagrees = answer->verdict == VERDICT_IGNORED || answer->verdict == VERDICT_REFUSED ||
			 (answer->verdict == VERDICT_SHOWN && block->state == BLOCK_WRITTEN &&
			  !same(node, table, answer->block, block->data, answer->shown));

	if (answer->held) {
		memcpy(block->data, answer->held, SMP_DATA_SIZE);
		block->state = answer->is_set ? BLOCK_WRITTEN : BLOCK_READ;
	} else if (answer->verdict == VERDICT_LOST && answer->is_set) {
		block->state = BLOCK_UNKNOWN;
	}
	if (!disagrees)
		return;
	answer->pass->incomplete = true;
	if (sw->adaptive == ADAPTIVE_OFF) {
		adaptive_decline(answer->pass->sm, node,
				 answer->verdict == VERDICT_REFUSED ?
					 "refuses its adaptive tables" :
					 "shows other adaptive tables than were written");
		return;
	}

	const struct goal *goal = answer->pass->arg;

	/* A switch may also ignore what lies above its LinearFDBTop. */
	sw->ar.rigid |= wire_get(sw->info, SI_LINEAR_TOP) >= goal->graph->top_lid;
	adaptive_request_stop(answer->pass->sm, node);
}

void adaptive_groups_answered(struct answer *answer)
{
	take_answer(answer, TABLE_GROUPS);
}

void adaptive_entries_answered(struct answer *answer)
{
	take_answer(answer, TABLE_ENTRIES);
}

static void answered(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	adaptive_answers(pass, port->node, reply);
	reconcile_answer(pass, port, request, reply);
}

/* Reading and writing */

/* Returns whether any block differs from the wish. */
static bool compare(const struct wish *wish, enum adaptive_table table, bool writes)
{
	uint8_t data[SMP_DATA_SIZE] = { 0 };
	bool differs = false;

	for (unsigned block = 0; block < wish->blocks[table]; block++) {
		const uint8_t *shown = held(wish->node, table, block);

		if (table == TABLE_GROUPS && wish->narrows && !shown) /* no entry keeps to them */
			continue;
		(table == TABLE_GROUPS ? fill_groups : fill_entries)(wish, block, data);
		if (same(wish->node, table, block, data, shown))
			continue;
		differs = true;
		if (writes)
			reconcile_set(wish->pass, wish->node->ports, attribute_of[table], block,
				      data, answered);
	}
	return differs;
}

void adaptive_narrow(struct pass *pass, struct node *node)
{
	g_auto(scoped_wish) wish = wish_new(pass, node, true);

	compare(&wish, TABLE_GROUPS, true);
	compare(&wish, TABLE_ENTRIES, true);
}

void adaptive_follow_lft(struct pass *pass, struct node *node, unsigned lft_block,
			 const uint8_t *ports)
{
	uint8_t data[SMP_DATA_SIZE];

	if (node->sw->adaptive != ADAPTIVE_OURS)
		return;
	for (unsigned i = 0, lid = lft_block * LFT_BLOCK_SIZE; i < LFT_BLOCK_SIZE; i++, lid++) {
		unsigned block = lid / AR_LFT_BLOCK_SIZE, place = lid % AR_LFT_BLOCK_SIZE;

		put_entry(data + (size_t)place * AR_ENTRY_SIZE, ports[i], held_group(node, lid));
		if (place < AR_LFT_BLOCK_SIZE - 1 ||
		    same(node, TABLE_ENTRIES, block, data, held(node, TABLE_ENTRIES, block)))
			continue;
		node->sw->ar.in_step = false;
		reconcile_set(pass, node->ports, ATTR_AR_LFT, block, data, answered);
	}
}

bool adaptive_write(struct pass *pass, struct node *node, enum adaptive_table table)
{
	g_auto(scoped_wish) wish = wish_new(pass, node, false);

	adaptive_record_blocks(pass->sm, node, wish.blocks[TABLE_GROUPS]);
	return compare(&wish, table, true);
}

bool adaptive_differs(struct pass *pass, struct node *node)
{
	g_auto(scoped_wish) wish = wish_new(pass, node, false);

	adaptive_record_blocks(pass->sm, node, wish.blocks[TABLE_GROUPS]);
	return compare(&wish, TABLE_GROUPS, false) || compare(&wish, TABLE_ENTRIES, false);
}

bool adaptive_read(struct pass *pass, struct node *node, unsigned state)
{
	g_auto(scoped_wish) wish = wish_new(pass, node, false);
	bool any = false;

	for (enum adaptive_table table = 0; table < ADAPTIVE_TABLES; table++) {
		for (unsigned block = 0; block < wish.blocks[table]; block++) {
			if (block_at(&node->sw->ar, table, block)->state != state)
				continue;
			any = true;
			reconcile_get(pass, node->ports, attribute_of[table], block, answered);
		}
	}
	return any;
}
