/* The `vports` command, and what the doctor says of virtual ports. */
#include "console/commands.h"
#include "console/doctor.h"
#include "console/lookup.h"
#include "console/places.h"
#include "model/vport.h"

static const char *state_name(const struct vport *vport)
{
	if (!vport_is_live(vport))
		return "down";
	if (vport->refusal)
		return vport->refusal == VPORT_LEFT_ALONE ? "left-alone" : "refused";
	if (vport->failures >= VPORT_FAILURES_TOLERATED)
		return "stuck";
	return vport->endpoint.in_service ? "active" : "init";
}

/* NULL if nothing is wrong. */
static const char *problem_of(const struct vport *vport)
{
	if (!vport_is_live(vport))
		return NULL;
	if (vport->refusal == VPORT_LEFT_ALONE)
		return objection_reason(vport->endpoint.port->end->virtualization.objection);
	if (vport->refusal)
		return vport_refusal_reason(vport->refusal);
	if (vport->failures >= VPORT_FAILURES_TOLERATED)
		return "it does not take its settings; check the adapter's firmware";
	return vport->endpoint.guid && !vport->endpoint.lid ? "no LID is left for it" : NULL;
}

static void write_vport(struct call *call, const struct vport *vport)
{
	g_autofree char *description = printable(vport->description, NODE_DESCRIPTION_SIZE);
	g_autoptr(GString) keys = g_string_new(NULL);

	for (unsigned i = 0; vport->pkeys && i < vport->pkeys->count; i++)
		if (vport->pkeys->keys[i])
			g_string_append_printf(keys, "%s0x%04x", keys->len ? " " : "",
					       vport->pkeys->keys[i]);
	row_begin(call->out);
	row_port(call->out, vport->endpoint.port);
	row_number(call->out, "index", vport->endpoint.index);
	row_guid(call->out, "port_guid", wire_get(vport->info, VPI_GUID));
	if (vport->endpoint.lid)
		row_number(call->out, "lid", vport->endpoint.lid);
	row_flag(call->out, "shares_lid", vport->endpoint.shares_lid);
	row_text(call->out, "state", state_name(vport));
	row_text(call->out, "pkeys", keys->str);
	row_text(call->out, "description", description);
	row_text(call->out, "problem", problem_of(vport) ?: "");
	row_end(call->out);
}

static void write_vports(struct call *call, struct node *node)
{
	for_each_port (port, node)
		for_each_vport (vport, call->sm->fabric, port)
			if (is_listed(call, port) &&
			    (problem_of(vport) || !call_flag(call, "problems")))
				write_vport(call, vport);
}

void show_vports(struct call *call)
{
	if (select_nodes(call))
		call_visit(call, write_vports, NULL);
}

uint64_t score_vports(const struct port_facts *facts)
{
	const struct port *port = facts->port;
	unsigned count = port->end && port->end->virtualization.objection;

	for_each_vport (vport, facts->doctor->sm->fabric, port)
		count += problem_of(vport) != NULL;
	return count;
}

void explain_vports(const struct port_facts *facts, struct finding *finding)
{
	enum objection objection = facts->port->end->virtualization.objection;

	if (objection) {
		tell(finding->evidence, "The adapter is left alone, since %s.",
		     objection_reason(objection));
		tell(finding->remedy,
		     "Report its model and firmware version to ibsmd's maintainers.");
		return;
	}
	for_each_vport (vport, facts->doctor->sm->fabric, facts->port)
		if (problem_of(vport) && !finding->evidence->len)
			tell(finding->evidence, "At index %u, %s.", vport->endpoint.index,
			     problem_of(vport));
	tell_of(facts, finding->remedy, "`ibsmctl vports {target} --problems` lists them.");
}
