#include "sweep/planes.h"

#include "ib/nvidia.h"
#include "sweep/report.h"
#include "sweep/state.h"

enum { INDEXES_MAX = 4 };

static const struct event_type refused_event = { "multi_plane", SEVERITY_ERROR };

static bool is_xdr_switch(const struct node *node)
{
	return node->sw && node->present && port_can2(node->ports, CAP2_XDR);
}

static void got_hierarchy(struct pass *pass, struct port *port, const struct smp_request *request,
			  const struct smp_reply *reply)
{
	unsigned index = request->modifier >> HIERARCHY_INDEX_SHIFT;

	if (reply->outcome == MAD_CANCELLED)
		return;
	port->node->plane_signs |= PLANES_ASKED;
	if (reply->outcome != MAD_OK)
		return;
	if (wire_get(reply->data, HIERARCHY_TEMPLATE) == TEMPLATE_SWITCH_PLANES)
		port->node->plane_signs |= PLANES_BY_TEMPLATE;
	else if (index < MIN(wire_get(reply->data, HIERARCHY_TOP_INDEX), INDEXES_MAX - 1))
		pass_get(pass, port, ATTR_HIERARCHY_INFO,
			 request->modifier + (1 << HIERARCHY_INDEX_SHIFT), got_hierarchy);
}

static void ask_hierarchy(struct pass *pass, struct node *node)
{
	pass_get(pass, node->ports, ATTR_HIERARCHY_INFO, 1, got_hierarchy); /* index 0 of port 1 */
}

static void asked(struct pass *pass)
{
	sweep_continue(pass->creator);
}

enum progress planes_read(struct sweeper *sweeper)
{
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();

	for_each_node (node, sweeper->sm->fabric)
		if (is_xdr_switch(node) && !(node->plane_signs & PLANES_ASKED) &&
		    wire_get(node->ports[0].info, PI_CAPABILITIES) & CAP_HIERARCHY_INFO)
			g_ptr_array_add(nodes, node);
	if (!nodes->len)
		return STEP_DONE;
	sweep_start_pass(sweeper, nodes, ask_hierarchy, asked, NULL)->patient = true;
	return STEP_WAITS;
}

/* The switches that have planes. */
static GPtrArray *find_switches(const struct fabric *fabric)
{
	g_autoptr(GHashTable) systems = guid_set_new();
	GPtrArray *found = g_ptr_array_new();

	for_each_node (node, fabric) {
		uint64_t system = is_xdr_switch(node) ? wire_get(node->info, NI_SYSTEM_GUID) : 0;
		struct node *sibling = system ? g_hash_table_lookup(systems, &system) : NULL;

		if (sibling) {
			node->plane_signs |= PLANES_BY_SYSTEM_GUID;
			sibling->plane_signs |= PLANES_BY_SYSTEM_GUID;
		} else if (system) {
			g_hash_table_insert(systems, g_memdup2(&system, sizeof(system)), node);
		}
	}
	for (guint i = 0; g_hash_table_size(systems) && i < fabric->nodes->len; i++) {
		struct node *node = fabric->nodes->pdata[i];

		if (node->present && node->plane_signs & PLANES_SHOWN)
			g_ptr_array_add(found, node);
	}
	return found;
}

/* Whether the fabric is this switch's, rather than one that it has strayed into. */
static bool is_essential(const struct sm *sm, const struct node *node)
{
	const struct port *self = sm->fabric->self;

	for_each_port (port, node)
		if (port->peer && !(port->peer->node->plane_signs & PLANES_SHOWN) &&
		    port->peer->node->sw && port_carries_traffic(port->peer))
			return true;
	return node == self->node || (self->peer && self->peer->node == node) ||
	       sm->config->observe;
}

enum progress planes_refuse(struct sweeper *sweeper)
{
	struct sm *sm = sweeper->sm;
	g_autoptr(GPtrArray) found = find_switches(sm->fabric);

	for_each_pointer (struct node, node, found) {
		if (sm->refusal || sm->state == SM_MASTER || !is_essential(sm, node))
			continue;
		sm->refusal = g_strdup_printf(
			"%s is a multi-plane XDR switch, which ibsmd cannot run, since the rules for routing and activating planes are not public",
			node->name);
		emit(sm->events, &refused_event, node->ports, "fabric refused: %s; %s", sm->refusal,
		     sm->config->observe ?
			     "its tables are not judged" :
			     "this manager writes nothing and has left the election; use NVIDIA's");
	}
	if (sm->refusal)
		report_not_up(sweeper->report, sm->refusal, false);
	if (sm->refusal || !found->len)
		return STEP_DONE;
	for_each_pointer (struct node, node, found)
		discovery_leave_out(sweeper->discovery, node, BLOCK_PLANES);
	sweeper->wanted = true;
	return STEP_ENDS_SWEEP;
}
