/*
 * Routes are verified as if each lane were a VL of its own. This repeats the search for a cycle on
 * the VLs that the SL2VL tables really choose, for every SL of every lane.
 */
#include "messages.h"
#include "turns.h"

/* The most VLs that a cable between switches has; 0 if a table names one that its cable lacks. */
static unsigned count_vls(const struct graph *graph, const struct sl2vl *tables, GError **error)
{
	unsigned most = 1;

	for (uint32_t port = 0; port < graph->port_count; port++)
		for (unsigned sl = 0; graph->ports[port].peer != GRAPH_NONE && sl < SL_COUNT;
		     sl++) {
			unsigned vl = tables[port].vls[sl], vls = MAX(graph->ports[port].vls, 1);

			if (vl >= DATA_VLS_MAX) /* the SL is dropped */
				continue;
			if (vl >= vls) {
				g_set_error(error, VERIFY_ERROR, VERIFY_BAD_LANE,
					    "%s maps SL %u to VL %u, but its cable has %u VLs",
					    trunk_name(graph, port).text, sl, vl, vls);
				return 0;
			}
			most = MAX(most, vl + 1);
		}
	return most;
}

/* Adds the turns between VLs that one turn between lanes stands for. */
static void map_turn(struct turns *on_vls, const struct turns *on_lanes, uint32_t from, uint32_t to,
		     const struct sl2vl *tables, unsigned sl_stride)
{
	uint32_t in = from / on_lanes->vls, out = to / on_lanes->vls;

	if (on_lanes->graph->ports[out].peer == GRAPH_NONE) /* a turn from before a fault */
		return;
	for (unsigned sl = from % on_lanes->vls; sl < SL_COUNT; sl += sl_stride)
		if (tables[in].vls[sl] < DATA_VLS_MAX && tables[out].vls[sl] < DATA_VLS_MAX)
			turns_add(on_vls, in * on_vls->vls + tables[in].vls[sl],
				  out * on_vls->vls + tables[out].vls[sl]);
}

static bool is_acyclic(const struct turns *on_lanes, const struct sl2vl *tables, unsigned sl_stride,
		       unsigned vls, GError **error)
{
	struct turns on_vls;

	turns_init(&on_vls, on_lanes->graph, vls);
	for (uint32_t from = 0; from < on_lanes->channel_count; from++)
		for_each_turn (to, on_lanes, from)
			map_turn(&on_vls, on_lanes, from, to, tables, sl_stride);

	g_autoptr(GArray) cycle = turns_rank(&on_vls);

	if (cycle)
		report_credit_loop(&on_vls, cycle, error);
	turns_clear(&on_vls);
	return !cycle;
}

bool verify_sl2vl(const struct verified *verified, const struct sl2vl *tables, unsigned sl_stride,
		  GError **error)
{
	unsigned vls = count_vls(verified->forwarding.graph, tables, error);

	/* With one lane the ports themselves have no cycle, so no choice of VLs can make one. */
	if (!vls || verified->forwarding.lanes == 1 ||
	    is_acyclic(&verified->turns, tables, sl_stride, vls, NULL))
		return vls;

	/* After a repair the graph also holds turns that nothing makes: look again without them. */
	struct verified *exact = verify_forwarding(&verified->forwarding, NULL, error);
	bool safe = exact && is_acyclic(&exact->turns, tables, sl_stride, vls, error);

	verified_free(exact);
	return safe;
}
