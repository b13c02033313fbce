#include "apply/vports.h"

#include "apply/pkeys.h"
#include "apply/virtualization.h"
#include "core/vports.h"
#include "plan/pkeys.h"

static const struct event_type stuck_event = { "virtual_port_stuck", SEVERITY_ERROR, RATE_LIMITED };

static bool is_writable(const struct vport *vport)
{
	return vport_is_live(vport) && vport->described && !vport->stale &&
	       vport->failures < VPORT_FAILURES_TOLERATED;
}

/* The next sweep reads it again. After a few failures in a row that is left to the light sweep. */
static void count_failure(struct sm *sm, struct vport *vport, const char *what)
{
	struct port *port = vport->endpoint.port;

	if (vport->failures >= VPORT_FAILURES_TOLERATED)
		return;
	if (++vport->failures == VPORT_FAILURES_TOLERATED)
		emit(sm->events, &stuck_event, port,
		     "virtual port stuck: %s does not take its %s; check the adapter's firmware",
		     endpoint_label(&vport->endpoint).text, what);
	sm_notify(sm, vport_suspected, port, vport->endpoint.index);
}

/* What a guest's port does says nothing against its host, which must not be left out for it. */
void vport_set_answered(struct answer *answer)
{
	if (answer->is_set && answer->verdict == VERDICT_LOST && answer->port->node->write_failures)
		answer->port->node->write_failures--;
}

/* P_Keys */

static struct vport *block_owner(const struct port *port, unsigned block)
{
	return port_vport(port->end->fabric, port, block / VPORT_PKEY_BLOCKS_MAX);
}

const uint8_t *vport_pkeys_held(const struct port *port, unsigned block)
{
	const struct vport *vport = block_owner(port, block);

	return vport ? vport_pkey_block(vport, block % VPORT_PKEY_BLOCKS_MAX) : NULL;
}

bool vport_pkeys_same(const struct port *port, unsigned block, const uint8_t *wanted,
		      const uint8_t *held)
{
	const struct vport *vport = block_owner(port, block);

	return !vport || pkey_blocks_equal(wanted, held, block % VPORT_PKEY_BLOCKS_MAX,
					   vport_pkey_capacity(vport));
}

void vport_pkeys_read(struct pass *pass, struct port *port)
{
	if (!port_takes_vport_sets(port))
		return;
	for_each_vport (vport, pass->sm->fabric, port) {
		if (!is_writable(vport))
			continue;
		if (!vport_pkey_capacity(vport))
			count_failure(pass->sm, vport,
				      "P_Keys, as it shows no usable PartitionCap");
		for (unsigned block = 0; block * PKEY_BLOCK_SIZE < vport_pkey_capacity(vport);
		     block++)
			if (!vport_pkey_block(vport, block))
				reconcile_get(pass, port, ATTR_VPORT_PKEY_TABLE,
					      vport_block_number(vport, block), NULL);
	}
}

void vport_pkeys_plan(struct desired *desired, struct port *port)
{
	if (!port_takes_vport_sets(port))
		return;
	for_each_vport (vport, desired->sm->fabric, port)
		if (is_writable(vport) && vport_pkeys_known(vport))
			pkeys_plan_vport(desired, vport);
}

/*
 * Gets cannot tell where a Set will land if every table but the physical port's is empty. With
 * the modifier's halves swapped it lands in that table, so after the first one we look there.
 */
static void got_own_block(struct pass *pass, struct port *port, const struct smp_request *request,
			  const struct smp_reply *reply)
{
	const uint8_t *known = block_held(port, ATTR_PKEY_TABLE, request->modifier);

	if (reply->outcome != MAD_OK || !known) {
		port->end->virtualization.first_set_checked = false;
	} else if (pkeys_same(port, request->modifier, request->data, reply->data) &&
		   !pkeys_same(port, request->modifier, known, reply->data)) {
		port->end->virtualization.final = true;
		virtualization_object(pass->sm, port, OBJECTION_STRAY_SET);
		port_doubt_pkeys(port);
		sm_notify(pass->sm, vport_suspected, port, 0);
	}
}

static void check_first_set(const struct answer *answer, unsigned index)
{
	struct virtualization *state = &answer->port->end->virtualization;
	struct smp_request request = { .method = METHOD_GET,
				       .attribute = ATTR_PKEY_TABLE,
				       .modifier = index };

	if (state->first_set_checked || !block_size(answer->port, ATTR_PKEY_TABLE, index))
		return;
	state->first_set_checked = true;
	memcpy(request.data, answer->sent, SMP_DATA_SIZE); /* for the comparison */
	pass_send(answer->pass, answer->port, &request, got_own_block);
}

void vport_pkeys_answered(struct answer *answer)
{
	struct sm *sm = answer->pass->sm;
	unsigned block = answer->block % VPORT_PKEY_BLOCKS_MAX;
	struct vport *vport = block_owner(answer->port, answer->block);

	vport_set_answered(answer);
	if (!vport)
		return;
	if (answer->verdict != VERDICT_SHOWN && answer->verdict != VERDICT_TAKEN) {
		vport->pkey_blocks_known &= ~(1U << block);
		if (answer->verdict != VERDICT_UNSENT && !vport->stale)
			count_failure(sm, vport, "P_Keys");
		return;
	}

	const uint8_t *known = vport_pkey_block(vport, block);

	if (!answer->is_set && known &&
	    !vport_pkeys_same(answer->port, answer->block, known, answer->held)) {
		vport->pkey_blocks_known = 0;
		count_failure(sm, vport, "P_Keys");
	}
	vport_store_pkeys(vport, block, answer->held);
	if (answer->is_set)
		check_first_set(answer, vport->endpoint.index);
}

/* LID and state. Index 0 has no struct vport, and needs at most to be made Active. */

bool vport_info_took(const struct port *port, unsigned index, const uint8_t *sent,
		     const uint8_t *shown)
{
	unsigned state = wire_get(sent, VPI_STATE);

	return (!state || wire_get(shown, VPI_STATE) == state) &&
	       (!wire_get(sent, VPI_NEEDS_LID) ||
		wire_get(shown, VPI_LID) == wire_get(sent, VPI_LID));
}

static pass_reply_fn got_info;

/* Active is tried first. Where Init refuses that, Armed comes before it from then on. */
static void write_info(struct pass *pass, struct port *port, unsigned index, const uint8_t *shown)
{
	struct vport *vport = port_vport(pass->sm->fabric, port, index);
	enum port_state state = wire_get(shown, VPI_STATE);
	bool arms = state == PORT_INIT && port->end->virtualization.arms_first;
	uint8_t data[SMP_DATA_SIZE];

	memcpy(data, shown, SMP_DATA_SIZE);
	wire_set(data, VPI_STATE,
		 state == PORT_ACTIVE ? PORT_NO_CHANGE :
		 arms		      ? PORT_ARMED :
					PORT_ACTIVE);
	wire_set(data, VPI_REREGISTER, state == PORT_ACTIVE);
	if (vport && !vport->endpoint.shares_lid)
		wire_set(data, VPI_LID, vport->endpoint.lid);
	if (vport && !arms) /* its first request to the SA may overtake the reply */
		vport->endpoint.in_service = true;
	reconcile_set(pass, port, ATTR_VPORT_INFO, index, data, got_info);
}

static void give_up(struct pass *pass, struct port *port, struct vport *vport)
{
	if (vport && !vport->announced)
		vport_retire(pass->sm, vport);
	if (pass->stopped)
		return;
	if (vport)
		count_failure(pass->sm, vport, "LID and state");
	else /* the light sweep tries again */
		port->end->virtualization.failures = VPORT_FAILURES_TOLERATED;
}

/* Its guest may have restarted since its P_Keys were written, and have lost them. */
static void came_up(struct pass *pass, struct port *port, struct vport *vport)
{
	if (!vport->announced)
		reconcile_get(pass, port, ATTR_VPORT_PKEY_TABLE, vport_block_number(vport, 0),
			      NULL);
	vport->failures = 0;
	vport->registered_with = pass->sm->fabric->self->end->own.lid;
	vport->endpoint.in_service = true;
	vport_announce(pass->sm, vport);
	vport_record(pass->sm, vport);
}

/* The P_Keys were written for a GUID, so no other may go Active with them. */
static bool is_as_planned(const struct port *port, const struct vport *vport, const uint8_t *shown)
{
	if (!vport)
		return wire_get(shown, VPI_GUID) == port->end->own.guid &&
		       wire_get(shown, VPI_STATE) > PORT_DOWN;
	return wire_get(shown, VPI_GUID) == vport->endpoint.guid &&
	       wire_get(shown, VPI_NEEDS_LID) != vport->endpoint.shares_lid &&
	       wire_get(shown, VPI_STATE) >= vport_state(vport) &&
	       wire_get(shown, VPI_STATE) <= PORT_ACTIVE;
}

static void got_info(struct pass *pass, struct port *port, const struct smp_request *request,
		     const struct smp_reply *reply)
{
	struct virtualization *state = &port->end->virtualization;
	unsigned index = request->modifier >> VPORT_INDEX_SHIFT;
	struct vport *vport = port_vport(pass->sm->fabric, port, index);
	enum verdict verdict = reconcile_answer(pass, port, request, reply);
	bool answered = verdict == VERDICT_SHOWN || verdict == VERDICT_TAKEN;

	if (index && !vport)
		return;
	if ((verdict == VERDICT_REFUSED || verdict == VERDICT_IGNORED) &&
	    request->method == METHOD_SET &&
	    (vport ? vport_state(vport) : state->index0_state) == PORT_INIT) {
		state->arms_first = wire_get(request->data, VPI_STATE) == PORT_ACTIVE;
		if (state->arms_first) {
			reconcile_get(pass, port, ATTR_VPORT_INFO, index, got_info);
			return;
		}
	}
	if (!answered || !is_as_planned(port, vport, reply->data)) {
		give_up(pass, port, vport);
		return;
	}
	if (vport)
		memcpy(vport->info, reply->data, VPORT_INFO_SIZE);
	else
		state->index0_state = wire_get(reply->data, VPI_STATE);
	if (wire_get(reply->data, VPI_STATE) != PORT_ACTIVE || (vport && verdict == VERDICT_SHOWN))
		write_info(pass, port, index, reply->data);
	else if (vport)
		came_up(pass, port, vport);
}

static bool is_due(const struct sm *sm, const struct vport *vport)
{
	if (!is_writable(vport) || !vport_is_admitted(vport) || !vport->endpoint.lid ||
	    !vport_pkeys_known(vport))
		return false;
	return vport_state(vport) != PORT_ACTIVE || !vport_has_its_lid(vport) ||
	       vport->registered_with != sm->fabric->self->end->own.lid;
}

/* A Set writes the whole attribute, so each starts from a fresh Get. */
void vports_activate(struct pass *pass, struct node *node)
{
	for_each_port (port, node) {
		if (!port->end || !port->end->own.in_service || !pkeys_loaded(pass->sm, port))
			continue;

		const struct virtualization *state = &port->end->virtualization;

		if (!state->objection &&
		    (state->index0_state == PORT_INIT || state->index0_state == PORT_ARMED))
			reconcile_get(pass, port, ATTR_VPORT_INFO, 0, got_info);
		if (!port_takes_vport_sets(port))
			continue;
		for_each_vport (vport, pass->sm->fabric, port)
			if (is_due(pass->sm, vport))
				reconcile_get(pass, port, ATTR_VPORT_INFO, vport->endpoint.index,
					      got_info);
	}
}
