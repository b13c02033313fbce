/*
 * GUIDInfoRecords, and the alias GUIDs that ports register through them for virtual functions.
 * An alias is an endpoint in the model. It outlasts its port's absence, and is written back when
 * the port returns.
 *
 * A slot whose alias was revoked is kept as vacated until the port has been seen to clear it: an
 * unplugged adapter keeps its GUIDInfo, and would answer to an alias that has moved elsewhere.
 *
 * LEDGER_ALIAS  key: SLOT_*  value: STORED_*; the flag is left out unless it is set. A vacated slot
 * holds an unused GUID, so that a manager that knows no flag overwrites the old alias too.
 */
#include "apply/reconciler.h"
#include "mcast/restore.h"
#include "sa/private.h"

enum { SLOT_PORT_GUID = WIRE_BYTES(0, 8), SLOT_INDEX = WIRE_BYTES(8, 1), SLOT_SIZE = 9 };
enum { STORED_ALIAS = WIRE_BYTES(0, 8), STORED_SIZE = 8 };
enum { STORED_VACATED = WIRE_BYTES(STORED_SIZE, 1), STORED_LONG_SIZE = STORED_SIZE + 1 };
enum { WRITE_WINDOW = 16 };

#define GUID_BITS ((SA_BIT(GUID_BLOCK_SIZE) - 1) << GIR_GUID_BIT)

/* GUIDs that the SA chooses are locally administered EUI-64s. */
#define CHOSEN_GUID_BASE 0x0200000000000000ULL

struct aliases {
	struct sa *sa;
	struct fabric *fabric;
	GTree *vacated; /* of slots */

	/* Blocks that a port may not hold yet, each as its first slot. */
	GTree *unwritten, *lost;
	uint64_t last_written; /* a port's GUID: ports take turns, in the order of these */
	struct pass *pass;
};

static void make_slot(uint8_t *slot, uint64_t port_guid, unsigned index)
{
	memset(slot, 0, SLOT_SIZE);
	wire_set(slot, SLOT_PORT_GUID, port_guid);
	wire_set(slot, SLOT_INDEX, index);
}

static struct endpoint *alias_at(const struct aliases *aliases, uint64_t port_guid, unsigned index)
{
	return fabric_guest_at(aliases->fabric, port_guid, ENDPOINT_ALIAS, index);
}

/* Puts what we know of a block into a record, over whatever is there. */
static void overlay(const struct aliases *aliases, uint64_t port_guid, uint8_t *record)
{
	unsigned first = wire_get(record, GIR_BLOCK) * GUID_BLOCK_SIZE;

	for (unsigned i = 0; i < GUID_BLOCK_SIZE; i++) {
		const struct endpoint *alias = alias_at(aliases, port_guid, first + i);

		if (alias || first + i == 0)
			wire_set(record, GIR_GUID(i), alias ? alias->guid : port_guid);
	}
}

/* Writing */

static void add_slot(GTree *slots, uint64_t port_guid, unsigned index)
{
	uint8_t *slot = g_malloc(SLOT_SIZE);

	make_slot(slot, port_guid, index);
	g_tree_replace(slots, slot, slot);
}

static void note_block(GTree *blocks, uint64_t port_guid, unsigned index)
{
	add_slot(blocks, port_guid, index - index % GUID_BLOCK_SIZE);
}

static const uint8_t *next_unwritten(const struct aliases *aliases)
{
	return index_first((struct index_range){ aliases->unwritten, aliases->last_written + 1, UINT64_MAX }) ?:
		       index_first(index_all(aliases->unwritten));
}

/* Forgets the vacated slots that a port's reply shows empty, unless another write is due. */
static void confirm_vacated(struct aliases *aliases, uint64_t port_guid, unsigned block,
			    const uint8_t *data)
{
	uint8_t slot[SLOT_SIZE], record[BLOCK_RECORD_SIZE] = {};

	make_slot(slot, port_guid, block * GUID_BLOCK_SIZE);
	if (g_tree_lookup(aliases->unwritten, slot))
		return;
	memcpy(record + RECORD_BLOCK, data, SMP_DATA_SIZE);
	for (unsigned i = 0; i < GUID_BLOCK_SIZE; i++) {
		make_slot(slot, port_guid, block * GUID_BLOCK_SIZE + i);
		if (!wire_get(record, GIR_GUID(i)) && g_tree_remove(aliases->vacated, slot))
			ledger_delete(aliases->sa->sm->ledger, LEDGER_ALIAS, slot, SLOT_SIZE);
	}
}

static pass_reply_fn written;

/* Sends one Set, unless none is left to send. A port that is away gets its blocks on return. */
static void write_next(struct aliases *aliases)
{
	for (const uint8_t *slot; !aliases->pass->stopped && (slot = next_unwritten(aliases));) {
		struct port *port =
			fabric_port(aliases->sa->sm->fabric, wire_get(slot, SLOT_PORT_GUID));
		unsigned block = wire_get(slot, SLOT_INDEX) / GUID_BLOCK_SIZE;
		uint8_t record[BLOCK_RECORD_SIZE] = {};

		aliases->last_written = wire_get(slot, SLOT_PORT_GUID);
		g_tree_remove(aliases->unwritten, slot);
		if (!port || !port_reachable(port))
			continue;
		wire_set(record, GIR_BLOCK, block);
		overlay(aliases, port_endpoint(port)->guid, record);
		reconcile_set(aliases->pass, port, ATTR_GUID_INFO, block, record + RECORD_BLOCK,
			      written);
		return;
	}
}

static void written(struct pass *pass, struct port *port, const struct smp_request *request,
		    const struct smp_reply *reply)
{
	struct aliases *aliases = pass->arg;

	reconcile_answer(pass, port, request, reply);
	if (reply->outcome == MAD_OK && pass->sm->serving)
		confirm_vacated(aliases, port_endpoint(port)->guid, request->modifier, reply->data);
	else if (reply->outcome != MAD_REFUSED && pass->sm->serving)
		note_block(aliases->lost, port_endpoint(port)->guid,
			   request->modifier * GUID_BLOCK_SIZE);
	write_next(aliases);
}

static void start_writing(struct aliases *aliases);

static void writing_ended(struct pass *pass)
{
	struct aliases *aliases = pass->arg;

	aliases->pass = NULL;
	start_writing(aliases);
}

static void start_writing(struct aliases *aliases)
{
	if (aliases->pass || !g_tree_nnodes(aliases->unwritten))
		return;
	aliases->pass = pass_start(aliases->sa->sm, NULL, NULL, writing_ended, aliases);
	aliases->pass->patient = true;
	for (unsigned i = 0; i < WRITE_WINDOW; i++)
		write_next(aliases);
}

static void note_slot(struct aliases *aliases, const uint8_t *slot)
{
	note_block(aliases->unwritten, wire_get(slot, SLOT_PORT_GUID), wire_get(slot, SLOT_INDEX));
}

/* GLib 2.68 lacks g_tree_remove_all(). */
static void empty_index(GTree *index)
{
	g_tree_destroy(g_tree_ref(index));
}

void aliases_retry(struct aliases *aliases)
{
	for_each_indexed (at, index_all(aliases->lost))
		note_slot(aliases, g_tree_node_key(at));
	empty_index(aliases->lost);
	start_writing(aliases);
}

/* Registering */

static struct endpoint *add_alias(struct aliases *aliases, const uint8_t *slot, uint64_t guid)
{
	struct endpoint like = { guid, wire_get(slot, SLOT_PORT_GUID),
				 .index = wire_get(slot, SLOT_INDEX), .kind = ENDPOINT_ALIAS };

	g_tree_remove(aliases->vacated, slot);
	aliases->sa->counters.aliases++;
	note_slot(aliases, slot);
	return fabric_add_guest(aliases->fabric, &like);
}

static uint64_t choose_guid(const struct aliases *aliases)
{
	uint64_t guid;

	do
		guid = CHOSEN_GUID_BASE | loop_random(aliases->sa->sm->loop) >> 8;
	while (fabric_endpoint(aliases->fabric, guid));
	return guid;
}

static void add_vacated(struct aliases *aliases, const uint8_t *slot)
{
	add_slot(aliases->vacated, wire_get(slot, SLOT_PORT_GUID), wire_get(slot, SLOT_INDEX));
	note_slot(aliases, slot);
}

static void revoke_alias(struct aliases *aliases, struct endpoint *alias)
{
	struct sa *sa = aliases->sa;
	uint8_t slot[SLOT_SIZE], value[STORED_LONG_SIZE] = {};

	groups_expel(sa->groups, alias->port_guid, alias->guid);
	services_drop(sa->services, alias->guid);
	if (sa_is_present(sa, alias->port_guid))
		report_endpoint(sa->reports, alias, false);
	make_slot(slot, alias->port_guid, alias->index);
	wire_set(value, STORED_ALIAS, choose_guid(aliases));
	wire_set(value, STORED_VACATED, 1);
	ledger_put(sa->sm->ledger, LEDGER_ALIAS, slot, SLOT_SIZE, value, sizeof(value));
	add_vacated(aliases, slot);
	sa->counters.aliases--;
	fabric_remove_guest(aliases->fabric, alias);
}

/* With a GUID of 0 the SA chooses. False if it is another port's. */
static bool assign(struct aliases *aliases, uint64_t port_guid, unsigned index, uint64_t guid)
{
	struct endpoint *old = alias_at(aliases, port_guid, index);
	uint8_t slot[SLOT_SIZE], value[STORED_SIZE] = {};

	make_slot(slot, port_guid, index);
	if (old && (!guid || guid == old->guid)) {
		note_slot(aliases, slot);
		return true;
	}
	guid = guid ?: choose_guid(aliases);

	/* An alias of a port that is away may move, as its virtual machine has. */
	struct endpoint *moved = fabric_endpoint(aliases->fabric, guid);

	if (moved &&
	    (moved->kind != ENDPOINT_ALIAS || sa_is_present(aliases->sa, moved->port_guid)))
		return false;
	if (old)
		revoke_alias(aliases, old);
	if (moved)
		revoke_alias(aliases, moved);
	wire_set(value, STORED_ALIAS, guid);
	ledger_put(aliases->sa->sm->ledger, LEDGER_ALIAS, slot, SLOT_SIZE, value, sizeof(value));
	report_endpoint(aliases->sa->reports, add_alias(aliases, slot, guid), true);
	return true;
}

static enum sa_status check_change(const struct request *request, const struct endpoint *own)
{
	const struct pattern *pattern = &request->pattern;
	unsigned first = wire_get(pattern->wanted, GIR_BLOCK) * GUID_BLOCK_SIZE;
	unsigned slots = (pattern->mask & GUID_BITS) >> GIR_GUID_BIT;

	if (!pattern_has(pattern, RECORD_LID_BIT) || !pattern_has(pattern, GIR_BLOCK_BIT))
		return SA_INSUFFICIENT_COMPONENTS;
	if (!request_sees(request, own))
		return SA_NO_RECORDS;
	if (as_vport(own) || as_vport(request->requester))
		return refuse(request, SA_DENIED, "alias GUID",
			      "asked for one, and virtual ports can neither have nor set them");
	if (own != request->requester && !request->trusted)
		return refuse(request, SA_DENIED, "alias GUID",
			      "may alter those of %s only with the SA key",
			      port_label(own->port).text);

	unsigned capacity = wire_get(own->port->info, PI_GUID_CAP);
	unsigned last = first + g_bit_storage(slots) - 1;
	bool names_own = !first && slots & 1;

	if (!names_own && last < capacity)
		return SA_OK;
	emit(request->sm->events, &sa_refused, own->port,
	     "alias GUID refused: %s named index %u, but its table has %u entries and the first is its own GUID",
	     port_label(own->port).text, names_own ? 0 : last, capacity);
	return SA_INVALID;
}

/* The reply is the block as it now stands, with 0 for each GUID that was refused. */
static enum sa_status change_block(const struct request *request, uint8_t *record)
{
	struct aliases *aliases = request->sa->aliases;
	const uint8_t *wanted = request->pattern.wanted;
	const struct endpoint *own =
		fabric_endpoint_at(aliases->fabric, wire_get(wanted, RECORD_LID));
	unsigned first = wire_get(wanted, GIR_BLOCK) * GUID_BLOCK_SIZE, refused = 0;
	enum sa_status status = check_change(request, own);

	if (status)
		return status;
	for (unsigned i = 0; i < GUID_BLOCK_SIZE; i++) {
		struct endpoint *old = alias_at(aliases, own->guid, first + i);
		uint64_t guid = wire_get(wanted, GIR_GUID(i));

		if (!pattern_has(&request->pattern, GIR_GUID_BIT + i))
			continue;
		if (request->method == METHOD_DELETE && old) {
			revoke_alias(aliases, old);
		} else if (request->method == METHOD_SET &&
			   !assign(aliases, own->guid, first + i, guid)) {
			refused |= 1U << i;
			emit(request->sm->events, &sa_refused, own->port,
			     "alias GUID refused: %s asked for 0x%016" PRIx64 ", which is in use",
			     port_label(own->port).text, guid);
		}
	}
	start_writing(aliases);
	memcpy(record, wanted, wire_offset(GIR_BLOCK) + 1);
	overlay(aliases, own->guid, record);
	for (unsigned i = 0; i < GUID_BLOCK_SIZE; i++)
		if (refused >> i & 1)
			wire_set(record, GIR_GUID(i), 0);
	return SA_OK;
}

/* Listing */

static const struct component components[] = {
	[GIR_BLOCK_BIT] = { GIR_BLOCK },
	[GIR_GUID_BIT] = { GIR_GUID(0) },
	{ GIR_GUID(1) },
	{ GIR_GUID(2) },
	{ GIR_GUID(3) },
	{ GIR_GUID(4) },
	{ GIR_GUID(5) },
	{ GIR_GUID(6) },
	{ GIR_GUID(7) },
};

static void list_blocks(struct query *query, const struct port *port, uint8_t *record)
{
	for (unsigned first = 0; first < wire_get(port->info, PI_GUID_CAP);
	     first += GUID_BLOCK_SIZE) {
		wire_set(record, GIR_BLOCK, first / GUID_BLOCK_SIZE);
		query_offer_by(query, ~GUID_BITS, record);
	}
}

static struct port *locate_guids(struct sa *sa, uint8_t *record, struct smp_request *smp)
{
	if (record_vport(sa, record)) /* it was listed with its data */
		return NULL;
	return locate_block(record_port(sa, record, 0), ATTR_GUID_INFO, wire_get(record, GIR_BLOCK),
			    record, smp);
}

/* An alias shows from when it is granted, though the port may not hold it yet. */
static void amend_block(struct sa *sa, uint8_t *record)
{
	const struct port *port = record_port(sa, record, 0);

	if (port && !record_vport(sa, record))
		overlay(sa->aliases, port_endpoint(port)->guid, record);
}

const struct record_type guid_info_records = {
	"GUIDInfoRecord",	SA_GUID_INFO_RECORD,	      BLOCK_RECORD_SIZE,
	COMPONENTS(components), .of_port = list_blocks,	      .locate = locate_guids,
	.amend = amend_block,	.data_bits = GUID_BITS,	      .set = change_block,
	.remove = change_block, .of_vport = list_vport_guids,
};

/* Returning ports, and loading */

void aliases_restore(struct aliases *aliases, const struct endpoint *own)
{
	struct endpoint *namesake = fabric_guest(aliases->fabric, own->guid);

	if (namesake && namesake->kind == ENDPOINT_ALIAS)
		revoke_alias(aliases, namesake);
	for_each_indexed (at, index_at(aliases->vacated, own->guid))
		note_slot(aliases, g_tree_node_key(at));
	for_each_alias (alias, aliases->fabric, own)
		note_block(aliases->unwritten, own->guid, alias->index);
	start_writing(aliases);
}

static bool load_alias(void *aliases, const struct ledger_record *record)
{
	if (record->key_size != SLOT_SIZE || record->value_size < STORED_SIZE)
		return false;

	uint64_t guid = wire_get(record->value, STORED_ALIAS);

	if (!guid || !wire_get(record->key, SLOT_INDEX) || !wire_get(record->key, SLOT_PORT_GUID) ||
	    fabric_guest(((struct aliases *)aliases)->fabric, guid))
		return false;
	if (record->value_size >= STORED_LONG_SIZE && wire_get(record->value, STORED_VACATED))
		add_vacated(aliases, record->key);
	else
		add_alias(aliases, record->key, guid);
	return true;
}

/* All are written again once the fabric has settled: the last master may have died first. */
void aliases_load(struct aliases *aliases)
{
	struct sm *sm = aliases->sa->sm;

	if (aliases->pass)
		pass_stop(aliases->pass);
	fabric_remove_guests(aliases->fabric, ENDPOINT_ALIAS);
	empty_index(aliases->vacated);
	empty_index(aliases->unwritten);
	empty_index(aliases->lost);
	aliases->sa->counters.aliases = 0;
	restore(sm, LEDGER_ALIAS, "alias GUIDs", load_alias, aliases);
}

struct aliases *aliases_new(struct sa *sa)
{
	struct aliases *aliases = g_new(struct aliases, 1);

	*aliases = (struct aliases){
		.sa = sa,
		.fabric = sa->sm->fabric,
		.vacated = index_new(SLOT_SIZE, g_free),
		.unwritten = index_new(SLOT_SIZE, g_free),
		.lost = index_new(SLOT_SIZE, g_free),
	};
	return aliases;
}

void aliases_free(struct aliases *aliases)
{
	if (aliases->pass)
		pass_abandon(aliases->pass);
	g_tree_unref(aliases->vacated);
	g_tree_unref(aliases->lost);
	g_tree_unref(aliases->unwritten);
	g_free(aliases);
}
