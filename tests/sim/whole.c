/* Is the fabric whole? Judged from the devices alone, never from what a manager believes. */
#include "config/config.h"
#include "fields.h"
#include "ib/guid.h"

enum { QUIET_MS = 1000, RECHECK_MS = 250 };

/* What one manager can reach. */
struct part {
	struct sim *sim;
	GHashTable *shared_guids;
	GPtrArray *ends, *switches;
	uint32_t mark;
};

static GHashTable *find_shared_guids(struct sim *sim)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(guid_hash, g_int64_equal);
	GHashTable *shared = g_hash_table_new(guid_hash, g_int64_equal);

	for_each_node (node, sim->nodes)
		if (!node->off && !g_hash_table_add(seen, &node->spec.guid))
			g_hash_table_add(shared, &node->spec.guid);
	return shared;
}

static bool is_excused(const struct part *part, const struct sim_node *node)
{
	return node->silent || g_hash_table_contains(part->shared_guids, &node->spec.guid);
}

static void reach(struct part *part, struct sim_port *at)
{
	struct sim_port *end = end_port(at);

	if (end->mark == part->mark || is_excused(part, at->node))
		return;
	end->mark = part->mark;
	g_ptr_array_add(part->ends, end);
	if (is_switch(at->node))
		g_ptr_array_add(part->switches, at->node);
}

static void explore(struct part *part, struct sim_port *from)
{
	reach(part, from);
	if (has_link(from))
		reach(part, from->peer);
	for (guint i = 0; i < part->switches->len; i++)
		for_each_port (port, (struct sim_node *)part->switches->pdata[i])
			if (has_link(port))
				reach(part, port->peer);
}

static char *flaw_at(const struct sim_port *port, const char *format, ...) G_GNUC_PRINTF(2, 3);
static char *flaw_at(const struct sim_port *port, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	g_autofree char *text = g_strdup_vprintf(format, arguments);

	va_end(arguments);
	return g_strdup_printf("%s port %u %s", port->node->name, port->number, text);
}

static char *check_link(const struct part *part, const struct sim_port *port)
{
	const struct sim_port *peer = port->number ? port->peer : port;

	if (port->number ? !has_link(port) || is_excused(part, peer->node) : is_base_port0(port))
		return NULL;
	unsigned mtu = get(port->info, IB_PORT_NEIGHBOR_MTU_F),
		 vls = get(port->info, IB_PORT_OPER_VLS_F);

	if (port->state != PORT_ACTIVE)
		return flaw_at(port, "is in state %u, not Active", port->state);
	if (mtu != MIN(port->node->spec.mtu, peer->node->spec.mtu))
		return flaw_at(port, "has a NeighborMTU of %u bytes", mtu_bytes(mtu));
	if (vls != get(peer->info, IB_PORT_OPER_VLS_F))
		return flaw_at(port, "and the far end run different numbers of VLs");
	return NULL;
}

static char *check_subnet(const struct sim_port *end, const struct sim_port *master)
{
	unsigned sm_sl = get(end->info, IB_PORT_SMSL_F);
	uint64_t prefix = get64(master->info, IB_PORT_GID_PREFIX_F);

	if (end->sm_lid != master->lid)
		return flaw_at(end, "takes LID %u for its manager's, not %u", end->sm_lid,
			       master->lid);
	if (get64(end->info, IB_PORT_GID_PREFIX_F) != prefix)
		return flaw_at(end, "has another subnet prefix than its manager");
	if (end->state != PORT_ACTIVE)
		return NULL;
	if (end->cached.sm_lid != master->lid || end->cached.sm_sl != sm_sl)
		return flaw_at(end, "had no event, so its clients still ask LID %u on SL %u",
			       end->cached.sm_lid, end->cached.sm_sl);
	if (end->cached.prefix != prefix && has_capability(end, CAP_CLIENT_REREGISTER))
		return flaw_at(end, "did not register again, so its clients keep the old prefix");
	return NULL;
}

static char *check_end(const struct part *part, const struct sim_port *end,
		       const struct sim_port *master, const struct sim_port **owners)
{
	if (!lid_is_unicast(end->lid))
		return flaw_at(end, "has no LID");

	char *flaw = check_subnet(end, master);

	if (flaw)
		return flaw;
	for (unsigned lid = end->lid; owns_lid(end, lid); lid++) {
		if (owners[lid])
			return flaw_at(end, "shares LID %u with %s", lid, owners[lid]->node->name);
		owners[lid] = end;
	}
	for_each_port (port, end->node)
		if (!flaw && end_port(port) == end)
			flaw = check_link(part, port);
	return flaw;
}

/* A switch has the mark `on_path` while it is tried, and one more once it is known to lead there.
 */
static bool leads_to(struct sim_node *node, const struct sim_port *end, unsigned lid,
		     uint32_t on_path)
{
	uint8_t exits[SIM_EXITS_MAX];

	if (node->mark >= on_path)
		return node->mark > on_path;
	node->mark = on_path;
	if (sim_is_adaptive(node, lid) && !end->node->nvidia.reorders)
		return false;
	for (unsigned i = sim_exits(node, lid, exits); i--;) {
		const struct sim_port *out = exits[i] == NO_ROUTE ? NULL : &node->ports[exits[i]];

		if (out != end &&
		    !(out && out->number && carries_data(out) &&
		      (is_switch(out->peer->node) ? leads_to(out->peer->node, end, lid, on_path) :
						    out->peer == end)))
			return false;
	}
	node->mark++;
	return true;
}

static uint32_t new_walk(struct sim *sim)
{
	return (sim->inner->last_mark += 2) - 1;
}

bool sim_always_arrives(struct sim_node *from, const struct sim_port *end, unsigned lid)
{
	return leads_to(from, end, lid, new_walk(from->sim));
}

static bool has_speaker(const struct sim_node *node)
{
	for_each_port (port, node)
		if (port_has_manager(port) || (has_link(port) && !is_switch(port->peer->node)))
			return true;
	return false;
}

/* Two switches need a route between them only if one has a host or a manager. */
static char *check_routes(const struct part *part)
{
	g_autofree bool *speaks = g_new(bool, part->sim->switches->len);

	for_each_node (node, part->switches)
		speaks[node->index] = has_speaker(node);
	for (guint i = 0; i < part->ends->len; i++) {
		const struct sim_port *end = part->ends->pdata[i];
		bool for_all = end->number || port_has_manager(end);

		for (unsigned lid = end->lid; owns_lid(end, lid); lid++) {
			uint32_t mark = new_walk(part->sim);

			for_each_node (node, part->switches)
				if ((for_all || speaks[node->index]) &&
				    !leads_to(node, end, lid, mark))
					return flaw_at(end, "(LID %u) cannot be reached from %s",
						       lid, node->name);
		}
	}
	return NULL;
}

static char *check_part(const struct part *part, const struct sim_port *from)
{
	const struct sim_port *master = NULL;

	for (guint i = 0; i < part->sim->managers->len; i++) {
		const struct sim_manager *manager = part->sim->managers->pdata[i];

		if (manager->port->mark != part->mark || !part->sim->inner->is_master(manager))
			continue;
		if (master)
			return flaw_at(manager->port, "and %s are both masters",
				       master->node->name);
		master = manager->port;
	}
	if (!master)
		return flaw_at(from, "runs a manager, but there is no master");

	g_autofree const struct sim_port **owners =
		g_new0(const struct sim_port *, LID_UNICAST_MAX + 1);
	char *flaw = NULL;

	for (guint i = 0; i < part->ends->len && !flaw; i++)
		flaw = check_end(part, part->ends->pdata[i], master, owners);
	for (guint i = 0; i < part->ends->len && !flaw; i++)
		flaw = check_vports(part->ends->pdata[i], part->switches, owners);
	return flaw ?: check_routes(part);
}

static char *check_parts(struct sim *sim)
{
	g_autoptr(GHashTable) shared_guids = find_shared_guids(sim);
	uint32_t mark_before = sim->inner->unmanaged_mark = sim->inner->last_mark;
	char *flaw = NULL;

	for (guint i = 0; i < sim->managers->len && !flaw; i++) {
		const struct sim_manager *manager = sim->managers->pdata[i];
		struct sim_port *port = manager->port;

		if (!manager->manager || manager->frozen || manager->config->observe ||
		    port->mark > mark_before || port->node->off)
			continue;
		g_autoptr(GPtrArray) ends = g_ptr_array_new();
		g_autoptr(GPtrArray) switches = g_ptr_array_new();
		struct part part = { sim, shared_guids, ends, switches, ++sim->inner->last_mark };

		explore(&part, port);
		if (ends->len > 1 || switches->len)
			flaw = check_part(&part, port);
		else
			port->mark = 0;
	}
	return flaw;
}

const char *sim_flaw(struct sim *sim)
{
	if (sim->violations)
		return sim->violation;
	g_free(sim->inner->flaw);
	sim->inner->flaw = check_parts(sim) ?: find_credit_loop(sim);
	return sim->inner->flaw;
}

bool sim_is_managed(const struct sim_port *port)
{
	return port->mark > port->node->sim->inner->unmanaged_mark;
}

const char *sim_settle(struct sim *sim, unsigned limit_ms)
{
	uint64_t began_us = sim_now_us(sim);
	const char *flaw;

	do {
		sim_run(sim, RECHECK_MS);
		if (sim->violations)
			return sim->violation;
		if (sim_now_us(sim) - MAX(sim->counts.last_write_us, began_us) < QUIET_MS * 1000ULL)
			flaw = "the writing does not end";
		else
			flaw = sim_flaw(sim);
	} while (flaw && sim_now_us(sim) - began_us < MAX(limit_ms, QUIET_MS) * 1000ULL);
	return flaw ? sim_flaw(sim) ?: flaw : NULL;
}
