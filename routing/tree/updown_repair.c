/*
 * An entry can only have gone wrong where a distance or a cable changed. So a repair looks at the
 * rewired switches, and elsewhere only at the LIDs of switches whose distance from there or from a
 * neighbour changed.
 */
#include "updown_repair.h"

#include "routing/parallel.h"

struct job {
	struct solution *solution;
	const struct network *net;
	const struct solution *previous, *baseline; /* NULL when repairing tables in place */
	const struct graph_diff *from_previous, *from_baseline;
	bool *whole;	    /* by switch: look at all LIDs; NULL: at every switch */
	int32_t *targets;   /* by LID: its switch, or GRAPH_NONE */
	uint16_t *suspects; /* the LIDs to look at elsewhere */
	uint32_t suspect_count;
	uint64_t *shifted; /* by switch: the column_bit() of each of its distances that changed */
};

struct row {
	const struct job *job;
	uint32_t sw;
	const uint8_t *baseline; /* its table there */
	bool own;		 /* the table may be written */
	uint32_t added[PORT_LIMIT];
	int32_t target; /* that the choices are for */
	unsigned choice_count;
	const struct link *choices[PORT_LIMIT];
};

/* A 64-bit filter: columns that share a bit only cause a needless check. */
static uint64_t column_bit(size_t column)
{
	return 1ULL << column % 64;
}

static inline bool leads(const struct job *job, uint32_t sw, unsigned port, uint32_t target)
{
	const struct link *link = network_link(job->net, sw, port);

	return link && leads_closer(job->solution->distances, sw, link, target);
}

/*
 * A new LID should avoid the ports of the hosts on its switch, and still more those of its own
 * port's other LIDs.
 */
static void count_siblings(const struct row *row, const struct graph_end *end, unsigned lid,
			   uint32_t *load)
{
	const struct graph *graph = row->job->net->graph;
	const uint8_t *table = row->job->solution->tables[row->sw];

	for (unsigned p = 1; p <= graph->switches[end->sw].port_count; p++) {
		int32_t sibling = graph_port(graph, end->sw, p)->end;

		if (sibling != GRAPH_NONE && end_carries_data(&graph->ends[sibling]))
			load[table[graph->ends[sibling].lid]]++;
	}
	for (unsigned other = end->lid; other < lid; other++)
		load[table[other]] += PORT_LIMIT;
}

static uint8_t choose(struct row *row, unsigned lid)
{
	const struct job *job = row->job;
	const struct graph_end *end = lid_owner(job->net->graph, lid);

	if (row->target != end->sw) {
		row->target = end->sw;
		row->choice_count = list_next_hops(job->solution->distances, job->net, row->sw,
						   end->sw, row->choices);
	}
	if (row->choice_count > 1 && end_carries_data(end) &&
	    (!job->previous || job->from_previous->new_lids[lid])) {
		const uint8_t *levels = job->solution->levels;
		uint32_t load[PORT_LIMIT] = { 0 };
		/* A spine gets one host of each leaf, and must not send them all the same way. */
		unsigned first = levels && levels[row->sw] ? switch_salt(job->net, end->sw) : 0;

		count_siblings(row, end, lid, load);
		return least_loaded(row->choices, row->choice_count, load, first)->port;
	}

	unsigned start = switch_salt(job->net, row->sw) + lid;
	uint8_t port = least_loaded(row->choices, row->choice_count, row->added, start)->port;

	row->added[port] += end_carries_data(end);
	return port;
}

static uint8_t right_entry(struct row *row, unsigned lid, uint8_t entry)
{
	const struct job *job = row->job;
	int32_t target = job->targets[lid];

	if (target == GRAPH_NONE)
		return NO_ROUTE;
	if (target == (int32_t)row->sw)
		return lid_owner(job->net->graph, lid)->sw_port;
	if (row->baseline && !job->from_baseline->new_lids[lid] &&
	    leads(job, row->sw, row->baseline[lid], target))
		return row->baseline[lid];
	if (job->previous && job->from_previous->new_lids[lid])
		return choose(row, lid);
	return leads(job, row->sw, entry, target) ? entry : choose(row, lid);
}

static void put(struct row *row, unsigned lid, uint8_t entry)
{
	uint8_t **table = &row->job->solution->tables[row->sw];

	if ((*table)[lid] == entry)
		return;
	if (!row->own) {
		uint8_t *shared = *table;

		*table = shared_table_new(row->job->net->graph, shared, SIZE_MAX);
		shared_table_unref(shared);
		row->own = true;
	}
	(*table)[lid] = entry;
}

static void open_row(struct row *row, const struct job *job, uint32_t sw)
{
	row->job = job;
	row->sw = sw;
	row->baseline = job->baseline ? job->baseline->tables[job->from_baseline->was[sw]] : NULL;
	row->own = !job->previous;
	row->target = GRAPH_NONE;
	row->choice_count = 0;
	memset(row->added, 0, sizeof(row->added));
}

static void repair_entry(struct row *row, unsigned lid)
{
	const struct solution *solution = row->job->solution;

	if (!solution->off_rank || !solution->off_rank[lid])
		put(row, lid, right_entry(row, lid, solution->tables[row->sw][lid]));
}

static void repair_suspects(struct row *row)
{
	const struct job *job = row->job;
	const uint32_t *columns = job->solution->distances->columns;
	uint64_t shifted = job->shifted[row->sw];

	for_each_link (link, job->net, row->sw)
		shifted |= job->shifted[link->peer];
	for (uint32_t i = 0; i < job->suspect_count; i++) {
		unsigned lid = job->suspects[i];

		if (job->from_previous->new_lids[lid] ||
		    shifted & column_bit(columns[job->targets[lid]]))
			repair_entry(row, lid);
	}
}

static void repair_row(void *context, uint32_t sw)
{
	const struct job *job = context;
	struct row row;

	open_row(&row, job, sw);
	if (job->whole && !job->whole[sw]) {
		repair_suspects(&row);
		return;
	}
	for (unsigned lid = 0; lid < graph_table_size(job->net->graph); lid++)
		repair_entry(&row, lid);
}

/*
 * For LIDs whose foreign routes disobey the ranks: where an entry leads nowhere, the whole route
 * from there is made to lead closer. The other entries stay, and can only run into that route.
 */
static void repair_dead_foreign_entries(const struct job *job, uint32_t from,
					enum repair_scope scope)
{
	const struct graph *graph = job->net->graph;
	struct row row;

	for (unsigned lid = 0; lid <= graph->top_lid; lid++) {
		if (!job->solution->off_rank[lid] ||
		    (scope == REPAIR_DEAD_SWITCH && lid_owner(graph, lid)->kind != END_SWITCH) ||
		    (job->targets[lid] != (int32_t)from &&
		     network_link(job->net, from, job->solution->tables[from][lid])))
			continue;
		for (uint32_t sw = from;;) {
			uint8_t entry;

			open_row(&row, job, sw);
			entry = right_entry(&row, lid, job->solution->tables[sw][lid]);
			put(&row, lid, entry);
			if (job->targets[lid] == (int32_t)sw)
				break;
			sw = network_link(job->net, sw, entry)->peer;
		}
	}
}

static int32_t *list_targets(const struct graph *graph)
{
	int32_t *targets = g_new0(int32_t, graph_table_size(graph));

	for (unsigned lid = 0; lid < graph_table_size(graph); lid++)
		targets[lid] = lid_switch(graph, lid);
	return targets;
}

static bool *find_off_rank_lids(const struct job *job)
{
	const struct graph *graph = job->net->graph;
	bool *off_rank = g_new0(bool, graph_table_size(graph));

	for (uint32_t sw = 0; sw < job->net->size; sw++) {
		for (unsigned lid = 0; lid <= graph->top_lid; lid++) {
			uint8_t entry = job->solution->tables[sw][lid];
			int32_t target = job->targets[lid];

			if (target == (int32_t)sw)
				off_rank[lid] |= entry != lid_owner(graph, lid)->sw_port;
			else if (target != GRAPH_NONE && !off_rank[lid])
				off_rank[lid] = !leads(job, sw, entry, target);
		}
	}
	return off_rank;
}

void updown_repair_in_place(struct solution *solution, const struct network *net,
			    enum repair_scope scope)
{
	g_autofree int32_t *targets = list_targets(net->graph);
	struct job job = { .solution = solution, .net = net, .targets = targets };

	if (scope != REPAIR_ALL)
		solution->off_rank = find_off_rank_lids(&job);
	parallel_for(net->size, 4 * graph_table_size(net->graph), repair_row, &job);
	for (uint32_t sw = 0; solution->off_rank && sw < net->size; sw++)
		repair_dead_foreign_entries(&job, sw, scope);
}

static void find_suspects(struct job *job)
{
	const struct graph_diff *change = job->from_previous;
	const struct distances *distances = job->solution->distances,
			       *before = job->previous->distances;
	g_autofree bool *differs = g_new0(bool, distances->width); /* by column */

	for (uint32_t sw = 0; sw < job->net->size; sw++) {
		const uint16_t *row = distance_row(distances, sw);
		const uint16_t *old =
			change->was[sw] == GRAPH_NONE ? row : distance_row(before, change->was[sw]);

		job->whole[sw] = neighbours_changed(distances, job->net, sw, before, change);
		for (size_t column = 0; old != row && column < distances->width; column++) {
			if (row[column] == old[column])
				continue;
			differs[column] = true;
			job->shifted[sw] |= column_bit(column);
		}
	}
	for (unsigned lid = 0; lid < graph_table_size(job->net->graph); lid++)
		if (change->new_lids[lid] || (job->targets[lid] != GRAPH_NONE &&
					      differs[distances->columns[job->targets[lid]]]))
			job->suspects[job->suspect_count++] = lid;
}

/* A switch that has returned starts from its table in the baseline. */
static void borrow_tables(const struct job *job)
{
	const struct graph *graph = job->net->graph;

	for (uint32_t sw = 0; sw < job->net->size; sw++) {
		int32_t was = job->from_previous->was[sw];
		const struct solution *from = was == GRAPH_NONE ? job->baseline : job->previous;
		const uint8_t *table =
			from->tables[was == GRAPH_NONE ? job->from_baseline->was[sw] : was];
		size_t size = graph_table_size(from->routes.graph);

		job->solution->tables[sw] = size == graph_table_size(graph) ?
						    shared_table_ref(table) :
						    shared_table_new(graph, table, size);
	}
}

static bool *keep_off_rank_lids(const struct job *job)
{
	bool *off_rank = g_new0(bool, graph_table_size(job->net->graph));

	for (unsigned lid = 0; lid <= job->net->graph->top_lid; lid++)
		off_rank[lid] = job->targets[lid] != GRAPH_NONE &&
				!job->from_previous->new_lids[lid] && job->previous->off_rank[lid];
	return off_rank;
}

void updown_repair(struct solution *outline, const struct network *net,
		   const struct solution *previous, const struct graph_diff *from_previous,
		   const struct solution *baseline, const struct graph_diff *from_baseline)
{
	g_autofree int32_t *targets = list_targets(net->graph);
	g_autofree bool *whole = g_new0(bool, net->size);
	g_autofree uint16_t *suspects = g_new(uint16_t, graph_table_size(net->graph));
	g_autofree uint64_t *shifted = g_new0(uint64_t, net->size);
	struct job job = {
		.solution = outline,
		.net = net,
		.previous = previous,
		.baseline = baseline,
		.from_previous = from_previous,
		.from_baseline = from_baseline,
		.whole = whole,
		.targets = targets,
		.suspects = suspects,
		.shifted = shifted,
	};

	if (previous->off_rank && outline->foreign)
		outline->off_rank = keep_off_rank_lids(&job);
	if ((previous->off_rank && !outline->foreign) || baseline != solution_baseline(previous))
		job.whole = NULL;
	else
		find_suspects(&job);
	borrow_tables(&job);

	/* Most of a local repair is copying the tables that change, often into fresh pages. */
	size_t size = graph_table_size(net->graph);

	parallel_for(net->size, job.whole ? 8UL * job.suspect_count + size / 8 : size, repair_row,
		     &job);
	for (uint32_t sw = 0; outline->off_rank && sw < net->size; sw++)
		if (from_previous->rewired[sw])
			repair_dead_foreign_entries(&job, sw, REPAIR_DEAD);
}
