/* The commands that explain unicast routing: a switch's table, the balance, and one path. */
#include "apply/adaptive_tables.h"
#include "console/commands.h"
#include "console/common/naming.h"
#include "console/health.h"
#include "console/load_cache.h"
#include "console/lookup.h"
#include "console/places.h"
#include "routing/walk.h"
#include "sa/sa.h"

enum { LIDS_PER_STEP = 64 };

/* By what the switch holds, as far as we have written or read it. */
static struct next_hops exits_of(const struct node *node, unsigned lid)
{
	return node->sw->lft && lid < node->sw->lft_size ? next_hops(node->sw->lft, lid) :
							   (struct next_hops){ 0 };
}

static unsigned exit_port(const struct node *node, unsigned lid)
{
	struct next_hops hops = exits_of(node, lid);

	return hops.count && hops.ports[0] <= node->port_count ? hops.ports[0] : NO_ROUTE;
}

/* Such as "3-6,9"; NULL unless the switch has a group for the LID. */
static char *group_text(const struct node *node, unsigned lid)
{
	uint8_t ports[UINT8_MAX];
	unsigned count = node->sw ? adaptive_ports(node, lid, ports) : 0;
	GString *text = count ? g_string_new(NULL) : NULL;

	for (unsigned first = 0, last = 0; first < count; first = ++last) {
		while (last + 1 < count && ports[last + 1] == ports[last] + 1)
			last++;
		g_string_append_printf(text, "%s%u", first ? "," : "", ports[first]);
		if (last > first)
			g_string_append_printf(text, "-%u", ports[last]);
	}
	return text ? g_string_free(text, false) : NULL;
}

static void write_route(struct call *call, const struct node *node, unsigned lid)
{
	const struct port *target = fabric_port_at(call->sm->fabric, lid);
	unsigned number = exit_port(node, lid);

	if (!target || (call->port && number != call->port))
		return;
	row_begin(call->out);
	row_number(call->out, "lid", lid);
	row_text(call->out, "destination", port_label(target).text);
	row_guid(call->out, "destination_guid", target->end->own.guid);
	if (number != NO_ROUTE)
		row_number(call->out, "port", number);
	if (number != NO_ROUTE && node->ports[number].peer)
		row_peer(call->out, node->ports[number].peer);

	g_autofree char *group = group_text(node, lid);

	if (group)
		row_text(call->out, "adaptive_ports", group);
	row_end(call->out);
}

static void write_routes(struct call *call)
{
	const struct fabric *fabric = call->sm->fabric;
	const struct node *node = fabric_node(fabric, g_array_index(call->nodes, uint64_t, 0));

	if (!node || !node->sw) {
		call_fail(call, FAULT_NOT_FOUND, "the switch has left the fabric");
		return;
	}
	for (unsigned i = 0; i < LIDS_PER_STEP && call->cursor < fabric->top_lid; i++)
		write_route(call, node, ++call->cursor);
	if (call->cursor < fabric->top_lid)
		call->step = write_routes;
}

void show_routes(struct call *call)
{
	const struct port *port = select_port(call, "node");

	if (!port)
		return;
	if (!port->node->sw) {
		call_fail(call, FAULT_USAGE, "%s is not a switch; try `ibsmctl path`",
			  port->node->name);
	} else if (!port->node->sw->lft) {
		call_fail(call, FAULT_REFUSED, "this manager has not read the table of %s yet",
			  port->node->name);
	} else {
		g_array_index(call->nodes, uint64_t, 0) = port->node->guid;
		call->step = write_routes;
	}
}

static void write_balance(struct call *call, struct node *node)
{
	unsigned lids[NO_ROUTE + 1] = { 0 };

	if (!node->sw || !node->present)
		return;
	for (unsigned lid = 1; node->sw->lft && lid < node->sw->lft_size; lid++)
		lids[node->sw->lft[lid]]++;
	for_each_port (port, node) {
		if (!port_is_trunk(port) || (call->port && call->port != port->number))
			continue;
		row_begin(call->out);
		row_port(call->out, port);
		row_peer(call->out, port->peer);
		row_number(call->out, "lids", lids[port->number]);
		row_number(call->out, "pairs",
			   loads_of_port(call->state, node->guid, port->number));
		row_end(call->out);
	}
}

static void list_balance(struct call *call)
{
	call_visit(call, write_balance, NULL);
}

void show_balance(struct call *call)
{
	if (select_nodes(call))
		await_loads(call, list_balance);
}

static json_t *describe_end(const struct port *port)
{
	return json_pack("{ss so si}", "node", port_label(port).text, "port_guid",
			 json_guid(port->end ? port->end->own.guid : 0), "lid",
			 port->end ? port->end->own.lid : 0);
}

static json_t *describe_hop(const struct call *call, const struct port *port, unsigned lid)
{
	g_autofree char *group = group_text(port->node, lid);

	return json_pack("{ss so si ss so si ss si ss ss*}", "node", port->node->name, "node_guid",
			 json_guid(port->node->guid), "port", port->number, "peer",
			 port->peer->node->name, "peer_guid", json_guid(port->peer->node->guid),
			 "peer_port", port->peer->number, "mode", mode_label(port_mode(port)).text,
			 "mtu", mtu_bytes(link_mtu(port)), "health",
			 health_name(link_status(call->manager, port).health), "adaptive_ports",
			 group);
}

/* A walk through the model. Its places are the ports by which the packet arrives. */
struct trace {
	const struct call *call;
	const struct port *from, *to;
	unsigned lid;
	json_t *hops;
	char *failure;
};

/* Keeps the first. Returns NULL, which ends the branch. */
static const void *fail_trace(struct trace *trace, char *failure)
{
	if (trace->failure)
		g_free(failure);
	else
		trace->failure = failure;
	return NULL;
}

static const void *lack_route(struct trace *trace, const struct node *node)
{
	return fail_trace(trace,
			  g_strdup_printf("%s has no route to LID %u", node->name, trace->lid));
}

static struct next_hops trace_exits(void *arg, const void *place)
{
	struct trace *trace = arg;
	const struct port *at = place;

	if (!at->node->sw)
		return (struct next_hops){ &at->number, 1 };

	struct next_hops hops = exits_of(at->node, trace->lid);

	if (!hops.count)
		lack_route(trace, at->node);
	return hops;
}

static const void *trace_cable(void *arg, const void *place, unsigned number)
{
	struct trace *trace = arg;
	const struct node *node = ((const struct port *)place)->node;

	if (!number || number > node->port_count)
		return lack_route(trace, node);

	const struct port *out = &node->ports[number], *in = out->peer;

	if (!in)
		return fail_trace(trace, g_strdup_printf("%s has no link", port_label(out).text));
	if (json_array_size(trace->hops) > SMP_MAX_HOPS)
		return fail_trace(trace, g_strdup("the tables lead in a circle"));
	json_array_append_new(trace->hops, describe_hop(trace->call, out, trace->lid));
	if (port_owner(in) == trace->to)
		return NULL;
	if (!in->node->sw && in != trace->from)
		return fail_trace(trace,
				  g_strdup_printf("the route ends at %s", port_label(in).text));
	return in;
}

/* Follows the tables. Returns why the packet does not arrive, or NULL. */
static char *trace(const struct call *call, const struct port *from, const struct port *to,
		   unsigned lid, json_t *hops)
{
	static const struct route_walker walker = { trace_exits, trace_cable };
	struct trace trace = { call, from, to, lid, hops };

	walk_routes(&walker, &trace, from == to ? NULL : from);
	return trace.failure;
}

static char *unusable(const struct fabric *fabric, const struct port *port)
{
	const struct end_port *end = port->end;
	const struct port *last = fabric_last_place(fabric, port);

	if (end && end->own.in_service)
		return NULL;
	if (end && end->reachable)
		return g_strdup_printf("%s is not in service: its state is %s",
				       port_label(port).text, port_state_name(port));
	if (!end && port->node->present)
		return g_strdup_printf(
			"%s is not on this subnet; if it is up, its cable belongs to another, which needs a manager of its own",
			port_label(port).text);
	return g_strdup_printf("%s has no link%s%s", port_label(port).text,
			       last ? "; it was last cabled to " : "",
			       last ? port_label(last).text : "");
}

/* With LMC, each of a port's LIDs has its own route: follow the one that was named. */
static unsigned wanted_lid(const struct call *call, const struct port *to)
{
	uint64_t lid = node_number(call_string(call, "to"));

	return lid <= LID_UNICAST_MAX && fabric_port_at(call->sm->fabric, lid) == to ?
		       lid :
		       to->end->own.lid;
}

static char *add_path_record(struct call *call, struct port *from, struct port *to)
{
	struct sa_path path;
	const char *reason = sa_path(call->manager->sa, port_endpoint(from), port_endpoint(to),
				     call_integer(call, "pkey", 0), &path);

	if (reason)
		return g_strdup(reason);
	json_object_update_new(call->result,
			       json_pack("{si si si so}", "sl", path.sl, "mtu", mtu_bytes(path.mtu),
					 "rate_mbps", rate_code_mbps(path.rate), "pkey",
					 json_sprintf("0x%04x", path.pkey)));
	return NULL;
}

void show_path(struct call *call)
{
	struct port *from = select_port(call, "from");
	struct port *to = from ? select_port(call, "to") : NULL;
	int64_t pkey = call_integer(call, "pkey", PKEY_DEFAULT);

	if (!to)
		return;
	if (pkey > UINT16_MAX || !(pkey & PKEY_BASE)) {
		call_fail(call, FAULT_USAGE, "a P_Key is from 0x0001 to 0xffff, and not 0x8000");
		return;
	}
	from = port_owner(from);
	to = port_owner(to);

	json_t *hops = json_array();
	const struct fabric *fabric = call->sm->fabric;
	g_autofree char *reason = unusable(fabric, from) ?: unusable(fabric, to);

	call->result = json_pack("{so so so}", "from", describe_end(from), "to", describe_end(to),
				 "hops", hops);
	if (!reason)
		reason = trace(call, from, to, wanted_lid(call, to), hops);
	if (!reason && !call->sm->config->observe) /* else its SL and P_Key are not ours to say */
		reason = add_path_record(call, from, to);
	json_object_set_new(call->result, "found", json_boolean(!reason));
	if (reason)
		json_object_set_new(call->result, "reason", json_string(reason));
}
