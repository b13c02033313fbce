/* LIDs for virtual ports, from those that physical ports have left. */
#include "plan/lids.h"
#include "plan/vports.h"

static const struct event_type no_lid_event = { "virtual_port_no_lid", SEVERITY_ERROR,
						RATE_LIMITED };

/* Of the live ones that need a LID of their own, those that have none within the limit. */
static GPtrArray *list_waiting_vports(struct sm *sm, GPtrArray *nodes, unsigned limit)
{
	GPtrArray *waiting = g_ptr_array_new();

	for_each_end_port (port, nodes)
		for_each_vport (vport, sm->fabric, port) {
			const struct endpoint *endpoint = &vport->endpoint;

			if (vport_is_admitted(vport) && wire_get(vport->info, VPI_NEEDS_LID) &&
			    (!endpoint->lid || endpoint->shares_lid || endpoint->lid > limit))
				g_ptr_array_add(waiting, vport);
		}
	return waiting;
}

/* They get the LIDs that nobody has, and then those of virtual ports that are Down. */
static void grant_to_vports(struct sm *sm, const GPtrArray *waiting, unsigned limit)
{
	g_autofree uint64_t *reserved = lids_reserved(sm);
	guint next = 0;

	for (int evicting = false; evicting <= true; evicting++)
		for (unsigned lid = evicting ? 1 : first_safe_lid(sm->fabric);
		     lid <= limit && next < waiting->len; lid++) {
			const struct endpoint *holder = sm->fabric->by_lid[lid];
			struct vport *vport = waiting->pdata[next];

			if (holder ? !evicting || !as_vport(holder) ||
					     vport_is_live(as_vport(holder)) :
				     reserved[lid] != 0)
				continue;
			if (holder)
				vport_lose_lid(sm, as_vport(holder));
			vport_retire(sm, vport);
			fabric_set_lid(sm->fabric, &vport->endpoint, lid, 0);
			vport_record(sm, vport);
			next++;
		}
	if (next < waiting->len) {
		const struct endpoint *first = waiting->pdata[next];

		emit(sm->events, &no_lid_event, first->port,
		     "no LID is left for %u virtual ports, %s among them; lower lmc or stop some guests",
		     waiting->len - next, endpoint_label(first).text);
	}
}

/* One that needs no LID uses that of the index which it names, or else its port's. */
static void share_lids(struct sm *sm, const struct port *port)
{
	for_each_vport (vport, sm->fabric, port) {
		const struct vport *lender =
			port_vport(sm->fabric, port, wire_get(vport->info, VPI_LID_INDEX));
		bool lends = lender && wire_get(lender->info, VPI_NEEDS_LID);
		uint16_t lid = lends ? lender->endpoint.lid : port->end->own.lid;

		if (!vport_is_admitted(vport) || wire_get(vport->info, VPI_NEEDS_LID) ||
		    vport->stale || (vport->endpoint.shares_lid && vport->endpoint.lid == lid))
			continue;
		vport_retire(sm, vport);
		vport_share_lid(sm->fabric, vport, lid);
		vport_record(sm, vport);
	}
}

void vports_assign_lids(struct sm *sm, GPtrArray *nodes)
{
	unsigned limit = lids_limit(sm->fabric, NULL);
	g_autoptr(GPtrArray) waiting = list_waiting_vports(sm, nodes, limit);

	if (waiting->len)
		grant_to_vports(sm, waiting, limit);
	for_each_end_port (port, nodes)
		share_lids(sm, port);
}
