#include "plan/lids.h"

#include <string.h>

#include "model/vport.h"

struct assignment {
	struct sm *sm;
	GPtrArray *waiting; /* ports without a LID */
	uint64_t *reserved; /* by LID: the GUID that the ledger keeps it for */
	unsigned limit;
	bool afresh;
	lid_moved_fn *moved;
	lid_evict_fn *evict;
};

/* One source of LIDs: the LID that it has for a port, or 0. */
typedef unsigned lid_source_fn(const struct assignment *assignment, const struct port *port);

unsigned lids_limit(const struct fabric *fabric, const struct node **smallest)
{
	unsigned limit = LID_UNICAST_MAX;

	for_each_node (node, fabric) {
		unsigned capacity =
			node->present && node->sw ? wire_get(node->sw->info, SI_LINEAR_CAP) : 0;

		if (capacity && capacity - 1 < limit) {
			limit = capacity - 1;
			if (smallest)
				*smallest = node;
		}
	}
	return limit;
}

static unsigned wanted_lmc(const struct sm *sm, const struct port *port)
{
	const struct switch_state *sw = port->node->sw;

	if (sw && !(sm->policy->lmc_on_switches && wire_get(sw->info, SI_ENHANCED_PORT0)))
		return 0;
	return sm->policy->lmc;
}

static unsigned shown_lid(const struct port *port)
{
	unsigned lid = wire_get(port->info, PI_LID);

	return lid_is_unicast(lid) ? lid : 0;
}

/* Who may be made to give up a LID. A virtual port that is Down counts as absent. */
enum { EVICT_NOBODY, EVICT_ABSENT = 1, EVICT_VIRTUAL = 2 };

static bool may_evict(const struct endpoint *holder, unsigned evict)
{
	if (as_vport(holder))
		return evict & (vport_is_live(as_vport(holder)) ? EVICT_VIRTUAL : EVICT_ABSENT);
	return evict & EVICT_ABSENT && !port_reachable(holder->port);
}

static bool is_free(const struct fabric *fabric, unsigned lid, unsigned lmc, unsigned evict)
{
	if (!lid || lid % (1U << lmc) || lid + (1U << lmc) - 1 > LID_UNICAST_MAX)
		return false;
	for (unsigned i = 0; i < 1U << lmc; i++) {
		const struct endpoint *holder = fabric->by_lid[lid + i];

		if (holder && !may_evict(holder, evict))
			return false;
	}
	return true;
}

static unsigned recorded_lid(const struct assignment *assignment, const struct port *port)
{
	size_t size;
	const void *record = ledger_get(assignment->sm->ledger, LEDGER_LID,
					NUMBER_KEY(port_endpoint(port)->guid), &size);

	return record && size == LID_RECORD_SIZE ? wire_get(record, LID_RECORD_BASE) : 0;
}

static void note_reservation(void *arg, const struct ledger_record *record)
{
	uint64_t *reserved = arg;

	if (record->key_size != sizeof(uint64_t) || record->value_size != LID_RECORD_SIZE)
		return;

	unsigned lid = wire_get(record->value, LID_RECORD_BASE);
	unsigned end = lid + (1U << (wire_get(record->value, LID_RECORD_LMC) & 7));

	for (; lid < end && lid <= LID_UNICAST_MAX; lid++)
		reserved[lid] = ledger_key_number(record);
}

uint64_t *lids_reserved(const struct sm *sm)
{
	uint64_t *reserved = g_new0(uint64_t, LID_UNICAST_MAX + 1);

	ledger_each(sm->ledger, LEDGER_LID, note_reservation, reserved);
	return reserved;
}

static bool is_reserved(const struct assignment *assignment, const struct port *port, unsigned lid)
{
	for (unsigned i = 0; i < 1U << wanted_lmc(assignment->sm, port); i++)
		if (lid + i <= LID_UNICAST_MAX && assignment->reserved[lid + i] &&
		    assignment->reserved[lid + i] != port_endpoint(port)->guid)
			return true;
	return false;
}

/* Another port's record loses its LID only if it has none other by now. */
static void cancel_reservation(struct assignment *assignment, unsigned lid)
{
	uint64_t guid = assignment->reserved[lid];
	const struct endpoint *other = fabric_base_endpoint(assignment->sm->fabric, guid);

	if (guid && !(other && other->lid))
		ledger_delete(assignment->sm->ledger, LEDGER_LID, NUMBER_KEY(guid));
}

static void grant(struct assignment *assignment, struct port *port, unsigned lid)
{
	struct sm *sm = assignment->sm;
	unsigned lmc = wanted_lmc(sm, port), shown = shown_lid(port);
	uint8_t record[LID_RECORD_SIZE] = { 0 };

	for (unsigned i = 0; i < 1U << lmc; i++)
		if (as_vport(sm->fabric->by_lid[lid + i]))
			assignment->evict(sm, as_vport(sm->fabric->by_lid[lid + i]));
	fabric_set_lid(sm->fabric, port_endpoint(port), lid, lmc);
	for (unsigned i = 0; i < 1U << lmc; i++) {
		cancel_reservation(assignment, lid + i);
		assignment->reserved[lid + i] = port_endpoint(port)->guid;
	}
	wire_set(record, LID_RECORD_BASE, lid);
	wire_set(record, LID_RECORD_LMC, lmc);
	ledger_put(sm->ledger, LEDGER_LID, NUMBER_KEY(port_endpoint(port)->guid), record,
		   sizeof(record));
	if (shown && shown != lid && port_carries_traffic(port))
		assignment->moved(sm, port, shown, assignment->afresh);
}

static unsigned active_and_recorded(const struct assignment *assignment, const struct port *port)
{
	unsigned lid = shown_lid(port);

	return port_carries_traffic(port) && lid == recorded_lid(assignment, port) ? lid : 0;
}

static unsigned active(const struct assignment *assignment, const struct port *port)
{
	return port_carries_traffic(port) ? shown_lid(port) : 0;
}

static unsigned recorded(const struct assignment *assignment, const struct port *port)
{
	unsigned lid = recorded_lid(assignment, port);

	return lid <= assignment->limit ? lid : 0;
}

static unsigned shown(const struct assignment *assignment, const struct port *port)
{
	unsigned lid = shown_lid(port);

	return lid <= assignment->limit && !is_reserved(assignment, port, lid) ? lid : 0;
}

static void drop_served(GPtrArray *waiting)
{
	guint kept = 0;

	for (guint i = 0; i < waiting->len; i++)
		if (!port_endpoint(waiting->pdata[i])->lid)
			waiting->pdata[kept++] = waiting->pdata[i];
	g_ptr_array_set_size(waiting, (gint)kept);
}

static void grant_from(struct assignment *assignment, lid_source_fn *source)
{
	for_each_pointer (struct port, port, assignment->waiting) {
		unsigned lid = source(assignment, port), lmc = wanted_lmc(assignment->sm, port);
		/* A virtual port's LID is taken away only by a port that is Active with it. */
		bool runs = lid == active(assignment, port) && lmc <= wire_get(port->info, PI_LMC);

		if (is_free(assignment->sm->fabric, lid, lmc,
			    EVICT_ABSENT | (runs ? EVICT_VIRTUAL : 0)))
			grant(assignment, port, lid);
	}
	drop_served(assignment->waiting);
}

/* Ports that we cannot see, behind a blocked link, may hold any LID that the switches forward. */
unsigned first_safe_lid(const struct fabric *fabric)
{
	unsigned top = 0;
	bool blocked = false;

	for_each_node (node, fabric) {
		if (!node->sw || !node->present || !port_carries_traffic(&node->ports[0]))
			continue;
		if (wire_get(node->sw->info, SI_LINEAR_TOP) <= LID_UNICAST_MAX)
			top = MAX(top, wire_get(node->sw->info, SI_LINEAR_TOP));
		for_each_port (port, node)
			blocked |= port->blocked;
	}
	return blocked ? top + 1 : 1;
}

/* Hands out the lowest free LIDs. Hosts leave enough for the switches, which come after them. */
static void grant_free(struct assignment *assignment, unsigned evict)
{
	struct fabric *fabric = assignment->sm->fabric;
	bool keep_reserved = evict == EVICT_NOBODY;
	unsigned first = keep_reserved && !assignment->afresh ? first_safe_lid(fabric) : 1;
	unsigned next[2] = { first, first }; /* where to look for a single LID and for a range */
	long spare = 0;

	for (unsigned lid = 1; lid <= assignment->limit; lid++)
		spare += is_free(fabric, lid, 0, evict | EVICT_ABSENT);
	for_each_pointer (const struct port, port, assignment->waiting)
		spare -= port->node->sw ? 1 << wanted_lmc(assignment->sm, port) : 0;
	for_each_pointer (struct port, port, assignment->waiting) {
		unsigned lmc = wanted_lmc(assignment->sm, port), *lid = &next[lmc > 0];

		if (!port->node->sw && port != fabric->self && spare < 1 << lmc)
			continue;
		while (*lid <= assignment->limit &&
		       (!is_free(fabric, *lid, lmc, evict) ||
			(keep_reserved && is_reserved(assignment, port, *lid))))
			++*lid;
		if (*lid + (1U << lmc) - 1 > assignment->limit)
			continue;
		grant(assignment, port, *lid);
		spare -= port->node->sw ? 0 : 1 << lmc;
	}
	drop_served(assignment->waiting);
}

static int by_name(const struct port *a, const struct port *b)
{
	return strverscmp(a->node->name, b->node->name) ?:
		       guid_order(port_endpoint(a)->guid, port_endpoint(b)->guid);
}

struct candidate {
	struct port *port;
	const struct port *leader; /* the first by name of the waiting hosts on its switch */
	int rank;
};

static int by_place(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	if (a->rank != b->rank)
		return a->rank - b->rank;
	return a->leader == b->leader ? by_name(a->port, b->port) : by_name(a->leader, b->leader);
}

/*
 * Our own port, then the hosts leaf by leaf, then the switches. Neighbours share table blocks,
 * so a repair writes few, and the result does not depend on the order of discovery.
 */
static void sort_waiting(const struct fabric *fabric, GPtrArray *waiting)
{
	g_autoptr(GHashTable) leaders = g_hash_table_new(NULL, NULL);
	g_autofree struct candidate *candidates = g_new(struct candidate, waiting->len);

	for_each_pointer (struct port, port, waiting) {
		struct port *leader =
			port->peer ? g_hash_table_lookup(leaders, port->peer->node) : NULL;

		if (port->peer && (!leader || by_name(port, leader) < 0))
			g_hash_table_insert(leaders, port->peer->node, port);
	}
	for (guint i = 0; i < waiting->len; i++) {
		struct port *port = waiting->pdata[i];

		candidates[i].port = port;
		candidates[i].leader =
			port->peer ? g_hash_table_lookup(leaders, port->peer->node) : port;
		candidates[i].rank = port == fabric->self ? -1 : port->node->sw != NULL;
	}
	qsort(candidates, waiting->len, sizeof(*candidates), by_place);
	for (guint i = 0; i < waiting->len; i++)
		waiting->pdata[i] = candidates[i].port;
}

static bool keeps_its_lid(const struct assignment *assignment, const struct port *port)
{
	const struct endpoint *own = port_endpoint(port);
	unsigned running = active(assignment, port);

	return own->lid && own->lmc == wanted_lmc(assignment->sm, port) &&
	       own->lid == recorded_lid(assignment, port) &&
	       (running ? running == own->lid : own->lid <= assignment->limit);
}

static void serve_ports(struct assignment *assignment)
{
	static lid_source_fn *const sources[] = { active_and_recorded, active, recorded, shown };

	assignment->reserved = lids_reserved(assignment->sm);
	sort_waiting(assignment->sm->fabric, assignment->waiting);
	for (size_t i = 0; i < G_N_ELEMENTS(sources) && !assignment->afresh; i++)
		grant_from(assignment, sources[i]);
	grant_free(assignment, EVICT_NOBODY);
	grant_free(assignment, EVICT_ABSENT);
	if (assignment->waiting->len)
		grant_free(assignment, EVICT_ABSENT | EVICT_VIRTUAL);
}

unsigned lids_assign(struct sm *sm, GPtrArray *nodes, bool afresh, lid_moved_fn *moved,
		     lid_evict_fn *evict)
{
	g_autoptr(GPtrArray) waiting = g_ptr_array_new();
	struct assignment assignment = { sm,	 waiting, NULL, lids_limit(sm->fabric, NULL),
					 afresh, moved,	  evict };

	if (afresh)
		ledger_clear(sm->ledger, LEDGER_LID);
	for_each_pointer (struct node, node, nodes)
		for_each_port (port, node) {
			if (!port_endpoint(port) || !port_reachable(port) || !port->known ||
			    keeps_its_lid(&assignment, port))
				continue;
			fabric_set_lid(sm->fabric, port_endpoint(port), 0, 0);
			g_ptr_array_add(waiting, port);
		}
	if (waiting->len)
		serve_ports(&assignment);
	g_free(assignment.reserved);
	return waiting->len;
}

void lids_observe(struct sm *sm, GPtrArray *nodes)
{
	for_each_pointer (struct node, node, nodes)
		for_each_port (port, node) {
			unsigned lid = shown_lid(port), lmc = wire_get(port->info, PI_LMC);

			if (!port_endpoint(port) || !port_reachable(port) ||
			    (port_endpoint(port)->lid == lid && port_endpoint(port)->lmc == lmc))
				continue;
			fabric_set_lid(sm->fabric, port_endpoint(port), 0, 0);
			if (is_free(sm->fabric, lid, lmc, EVICT_ABSENT | EVICT_VIRTUAL))
				fabric_set_lid(sm->fabric, port_endpoint(port), lid, lmc);
		}
}
