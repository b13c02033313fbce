/* The `topology` command: every node and cable, with all that a drawing or a dump of it needs. */
#include "console/commands.h"
#include "console/health.h"
#include "console/survey.h"
#include "sweep/sweep.h"

enum { SURVEY_CHECK_MS = 5 };

struct end_keys {
	const char *guid, *port, *port_guid, *lid, *lmc;
};

static const struct end_keys from_keys = { "from_guid", "from_port", "from_port_guid", "from_lid",
					   "from_lmc" };
static const struct end_keys to_keys = { "to_guid", "to_port", "to_port_guid", "to_lid", "to_lmc" };
static const struct end_keys own_keys = { .port_guid = "port_guid", .lid = "lid", .lmc = "lmc" };

static void write_address(GString *out, const struct end_keys *keys, const struct end_port *end)
{
	if (!end)
		return;
	row_guid(out, keys->port_guid, end->guid);
	row_number(out, keys->lid, end->lid);
	row_number(out, keys->lmc, end->lmc);
}

static void write_end(GString *out, const struct end_keys *keys, const struct port *port)
{
	row_guid(out, keys->guid, port->node->guid);
	row_number(out, keys->port, port->number);
	write_address(out, keys, port->end);
}

static void write_cable(struct call *call, const struct port *port)
{
	enum health health = port_vitals(call->manager, port).health;
	struct link_mode mode = port_mode(port);

	row_begin(call->out);
	row_text(call->out, "kind", "cable");
	write_end(call->out, &from_keys, port);
	write_end(call->out, &to_keys, port->peer);
	row_number(call->out, "lanes", mode.lanes);
	row_text(call->out, "speed", speed_facts(mode.speed)->name);
	row_text(call->out, "health", health == HEALTH_INACTIVE ? "down" : health_name(health));
	row_number(call->out, "load_out", survey_load(call->state, port));
	row_number(call->out, "load_in", survey_load(call->state, port->peer));
	row_end(call->out);
}

static void write_node(struct call *call, struct node *node)
{
	GString *out = call->out;

	if (!node->present)
		return;
	row_begin(out);
	row_text(out, "kind", "node");
	row_guid(out, "guid", node->guid);
	row_text(out, "name", node->name);
	row_text(out, "type", node_type_name(node));
	row_number(out, "ports", node->port_count);
	row_number(out, "vendor_id", wire_get(node->info, NI_VENDOR_ID));
	row_number(out, "device_id", wire_get(node->info, NI_DEVICE_ID));
	row_guid(out, "system_guid", wire_get(node->info, NI_SYSTEM_GUID));
	if (node->sw) {
		write_address(out, &own_keys, node->ports[0].end);
		row_flag(out, "enhanced_port0", wire_get(node->sw->info, SI_ENHANCED_PORT0));
		row_number(out, "level", survey_level(call->state, node));
		row_flag(out, "drained", drain_is_set(call->sm, &node->ports[0]));
	}
	row_end(out);
	for_each_port (port, node)
		if (port->peer && port->peer->node->present && starts_cable(port))
			write_cable(call, port);
}

static void list_topology(struct call *call)
{
	const struct routes *routes = call->sm->routes;
	const struct port *self = call->sm->fabric->self;

	call->result =
		json_pack("{so ss ss}", "manager_guid", json_guid(self ? self->node->guid : 0),
			  "engine", routes ? routes->engine : "none", "structure",
			  routes ? routes->structure : "not routed yet");
	call_visit(call, write_node, NULL);
}

static void check_survey(struct call *call)
{
	call->state = surveyor_get(call->desk->surveyor);
	if (call->state || !call->sm->routes)
		call->step = call->then;
	else
		call_sleep(call, SURVEY_CHECK_MS, check_survey);
}

void await_survey(struct call *call, step_fn *then)
{
	call->free_state = survey_unref;
	call->then = then;
	call->step = check_survey;
}

void show_topology(struct call *call)
{
	await_survey(call, list_topology);
}
