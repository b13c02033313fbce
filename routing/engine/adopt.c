/*
 * Tables alone do not say which turns multicast and later repairs may use. Most keep to an up/down
 * order between adapters, so that is tried first; otherwise the turns are read from the tables.
 */
#include "adopt.h"

#include "general/lanes.h"
#include "routing/table_dump.h"
#include "tree/levels.h"
#include "tree/updown.h"
#include "tree/updown_repair.h"

static struct solution *repaired(struct solution *outline, const struct network *net,
				 const uint8_t *const *tables, enum repair_scope scope,
				 GError **error)
{
	outline->foreign = scope != REPAIR_ALL;
	solution_own_tables(outline, tables);
	updown_repair_in_place(outline, net, scope);
	return solution_verify(outline, NULL, error);
}

static struct solution *completed(struct solution *outline, const struct network *net,
				  const uint8_t *const *tables, bool may_move)
{
	solution_own_tables(outline, tables);
	for (unsigned lid = 0; lid < graph_table_size(net->graph); lid++)
		for (uint32_t sw = 0; !lid_owner(net->graph, lid) && sw < net->size; sw++)
			outline->tables[sw][lid] = NO_ROUTE;
	return solution_verify(lanes_complete(outline, net, may_move), NULL, NULL);
}

static struct solution *completed_on_one_lane(const struct network *net,
					      const uint8_t *const *tables, bool may_move)
{
	struct solution *outline = lanes_outline(net, 1);

	outline->foreign = true;
	return completed(outline, net, tables, may_move);
}

struct solution *adopt_own(struct solution *outline, const struct network *net,
			   const uint8_t *const *tables)
{
	if (outline->method == METHOD_LANES)
		return completed(outline, net, tables, true);
	return repaired(outline, net, tables, outline->foreign ? REPAIR_DEAD : REPAIR_ALL, NULL);
}

struct solution *adopt_foreign(const struct network *net, const uint8_t *const *tables,
			       const struct solution *ours)
{
	if (ours->method == METHOD_LANES)
		return completed_on_one_lane(net, tables, true);

	struct solution *kept =
		repaired(updown_outline_like(ours, net), net, tables, REPAIR_DEAD, NULL);

	if (kept)
		return kept;
	if (ours->levels)
		return repaired(updown_outline_like(ours, net), net, tables, REPAIR_ALL, NULL);
	return completed_on_one_lane(net, tables, true);
}

struct solution *adopt_dump(const struct network *net, const struct routing_options *options,
			    GError **error)
{
	uint8_t *levels = levels_find(net, options->root_guids);
	struct solution *draft = updown_outline_afresh(net, levels);
	struct solution *solution = NULL;

	draft->foreign = true;
	solution_own_tables(draft, NULL);
	if (table_dump_load(options->table_dump, net->graph, draft->tables, error)) {
		updown_repair_in_place(draft, net, REPAIR_DEAD_SWITCH);
		solution = solution_verify(solution_ref(draft), NULL, error) ?:
				   completed_on_one_lane(net, draft->routes.tables, false);
	}
	if (solution)
		g_clear_error(error);
	solution_unref(draft);
	return solution;
}
