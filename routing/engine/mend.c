/*
 * An entry can only have gone wrong where a distance or a cable changed. So a repair looks at the
 * rewired switches, and elsewhere only at the LIDs of switches whose distance from there or from a
 * neighbour changed.
 */
#include "mend.h"

#include "fill.h"
#include "routing/parallel.h"

struct job {
	struct solution *solution;
	const struct net *net;
	const struct solution *previous, *home; /* NULL when mending tables in place */
	const struct change *from_previous, *from_home;
	bool *whole;	    /* by switch: look at all LIDs; NULL: at every switch */
	int32_t *targets;   /* by LID: its switch, or GRAPH_NONE */
	uint16_t *suspects; /* the LIDs to look at elsewhere */
	uint32_t suspect_count;
	uint64_t *shifted; /* by switch: the column_bit() of each of its distances that changed */
};

struct row {
	const struct job *job;
	uint32_t sw;
	const uint8_t *home; /* its table there */
	bool own;	     /* the table may be written */
	uint32_t added[PORT_LIMIT];
	int32_t target; /* that the choices are for */
	unsigned choice_count;
	const struct link *choices[PORT_LIMIT];
};

/* Columns share their bits, which only costs a needless look now and then. */
static uint64_t column_bit(size_t column)
{
	return 1ULL << column % 64;
}

static inline bool leads(const struct job *job, uint32_t sw, unsigned port, uint32_t target)
{
	const struct link *link = net_link(job->net, sw, port);

	return link && reach_leads(job->solution->reach, sw, link, target);
}

/* The hosts beside a new one, and the other LIDs of its port, should go different ways. */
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
		row->choice_count = reach_choices(job->solution->reach, job->net, row->sw, end->sw,
						  row->choices);
	}
	if (row->choice_count > 1 && end_carries_data(end) &&
	    (!job->previous || job->from_previous->new_lids[lid])) {
		uint32_t load[PORT_LIMIT] = { 0 };

		count_siblings(row, end, lid, load);
		return least_loaded(row->choices, row->choice_count, load, 0)->port;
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
	if (row->home && !job->from_home->new_lids[lid] &&
	    leads(job, row->sw, row->home[lid], target))
		return row->home[lid];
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
	row->home = job->home ? job->home->tables[job->from_home->was[sw]] : NULL;
	row->own = !job->previous;
	row->target = GRAPH_NONE;
	row->choice_count = 0;
	memset(row->added, 0, sizeof(row->added));
}

static void mend_entry(struct row *row, unsigned lid)
{
	const struct solution *solution = row->job->solution;

	if (!solution->strays || !solution->strays[lid])
		put(row, lid, right_entry(row, lid, solution->tables[row->sw][lid]));
}

static void mend_suspects(struct row *row)
{
	const struct job *job = row->job;
	const uint32_t *columns = job->solution->reach->columns;
	uint64_t shifted = job->shifted[row->sw];

	for_each_link (link, job->net, row->sw)
		shifted |= job->shifted[link->peer];
	for (uint32_t i = 0; i < job->suspect_count; i++) {
		unsigned lid = job->suspects[i];

		if (job->from_previous->new_lids[lid] ||
		    shifted & column_bit(columns[job->targets[lid]]))
			mend_entry(row, lid);
	}
}

static void mend_row(void *context, uint32_t sw)
{
	const struct job *job = context;
	struct row row;

	open_row(&row, job, sw);
	if (job->whole && !job->whole[sw]) {
		mend_suspects(&row);
		return;
	}
	for (unsigned lid = 0; lid < graph_table_size(job->net->graph); lid++)
		mend_entry(&row, lid);
}

/*
 * Where a stray LID's entry leads nowhere, the whole route from there is made to lead closer. Its
 * other entries stay, and can only run into that route.
 */
static void mend_dead_strays(const struct job *job, uint32_t from, enum mend_scope scope)
{
	const struct graph *graph = job->net->graph;
	struct row row;

	for (unsigned lid = 0; lid <= graph->top_lid; lid++) {
		if (!job->solution->strays[lid] ||
		    (scope == MEND_DEAD_SWITCH && lid_owner(graph, lid)->kind != END_SWITCH) ||
		    (job->targets[lid] != (int32_t)from &&
		     net_link(job->net, from, job->solution->tables[from][lid])))
			continue;
		for (uint32_t sw = from;;) {
			uint8_t entry;

			open_row(&row, job, sw);
			entry = right_entry(&row, lid, job->solution->tables[sw][lid]);
			put(&row, lid, entry);
			if (job->targets[lid] == (int32_t)sw)
				break;
			sw = net_link(job->net, sw, entry)->peer;
		}
	}
}

static int32_t *list_targets(const struct graph *graph)
{
	int32_t *targets = g_new0(int32_t, graph_table_size(graph));

	for (unsigned lid = 0; lid < graph_table_size(graph); lid++)
		targets[lid] = lid_owner(graph, lid) ? lid_owner(graph, lid)->sw : GRAPH_NONE;
	return targets;
}

static bool *find_strays(const struct job *job)
{
	const struct graph *graph = job->net->graph;
	bool *strays = g_new0(bool, graph_table_size(graph));

	for (uint32_t sw = 0; sw < job->net->size; sw++) {
		for (unsigned lid = 0; lid <= graph->top_lid; lid++) {
			uint8_t entry = job->solution->tables[sw][lid];
			int32_t target = job->targets[lid];

			if (target == (int32_t)sw)
				strays[lid] |= entry != lid_owner(graph, lid)->sw_port;
			else if (target != GRAPH_NONE && !strays[lid])
				strays[lid] = !leads(job, sw, entry, target);
		}
	}
	return strays;
}

void mend_tables(struct solution *solution, const struct net *net, enum mend_scope scope)
{
	g_autofree int32_t *targets = list_targets(net->graph);
	struct job job = { .solution = solution, .net = net, .targets = targets };

	if (scope != MEND_ALL)
		solution->strays = find_strays(&job);
	parallel_for(net->size, 4 * graph_table_size(net->graph), mend_row, &job);
	for (uint32_t sw = 0; solution->strays && sw < net->size; sw++)
		mend_dead_strays(&job, sw, scope);
}

static void find_suspects(struct job *job)
{
	const struct change *change = job->from_previous;
	const struct reach *reach = job->solution->reach, *before = job->previous->reach;
	g_autofree bool *differs = g_new0(bool, reach->width); /* by column */

	for (uint32_t sw = 0; sw < job->net->size; sw++) {
		const uint16_t *row = reach_row(reach, sw);
		const uint16_t *old =
			change->was[sw] == GRAPH_NONE ? row : reach_row(before, change->was[sw]);

		job->whole[sw] = reach_is_upset(reach, job->net, sw, before, change);
		for (size_t column = 0; old != row && column < reach->width; column++) {
			if (row[column] == old[column])
				continue;
			differs[column] = true;
			job->shifted[sw] |= column_bit(column);
		}
	}
	for (unsigned lid = 0; lid < graph_table_size(job->net->graph); lid++)
		if (change->new_lids[lid] ||
		    (job->targets[lid] != GRAPH_NONE && differs[reach->columns[job->targets[lid]]]))
			job->suspects[job->suspect_count++] = lid;
}

/* A switch that has returned starts from its table at home. */
static void borrow_tables(const struct job *job)
{
	const struct graph *graph = job->net->graph;

	for (uint32_t sw = 0; sw < job->net->size; sw++) {
		int32_t was = job->from_previous->was[sw];
		const struct solution *from = was == GRAPH_NONE ? job->home : job->previous;
		const uint8_t *table =
			from->tables[was == GRAPH_NONE ? job->from_home->was[sw] : was];
		size_t size = graph_table_size(from->routes.graph);

		job->solution->tables[sw] = size == graph_table_size(graph) ?
						    shared_table_ref(table) :
						    shared_table_new(graph, table, size);
	}
}

static bool *keep_strays(const struct job *job)
{
	bool *strays = g_new0(bool, graph_table_size(job->net->graph));

	for (unsigned lid = 0; lid <= job->net->graph->top_lid; lid++)
		strays[lid] = job->targets[lid] != GRAPH_NONE &&
			      !job->from_previous->new_lids[lid] && job->previous->strays[lid];
	return strays;
}

void mend_repair(struct solution *outline, const struct net *net, const struct solution *previous,
		 const struct change *from_previous, const struct change *from_home)
{
	g_autofree int32_t *targets = list_targets(net->graph);
	g_autofree bool *whole = g_new0(bool, net->size);
	g_autofree uint16_t *suspects = g_new(uint16_t, graph_table_size(net->graph));
	g_autofree uint64_t *shifted = g_new0(uint64_t, net->size);
	struct job job = {
		.solution = outline,
		.net = net,
		.previous = previous,
		.home = solution_home(previous),
		.from_previous = from_previous,
		.from_home = from_home,
		.whole = whole,
		.targets = targets,
		.suspects = suspects,
		.shifted = shifted,
	};

	if (previous->strays && outline->foreign)
		outline->strays = keep_strays(&job);
	if (previous->strays && !outline->foreign)
		job.whole = NULL;
	else
		find_suspects(&job);
	borrow_tables(&job);

	/* Most of a local repair is copying the tables that change, often into fresh pages. */
	size_t size = graph_table_size(net->graph);

	parallel_for(net->size, job.whole ? 8UL * job.suspect_count + size / 8 : size, mend_row,
		     &job);
	for (uint32_t sw = 0; outline->strays && sw < net->size; sw++)
		if (from_previous->rewired[sw])
			mend_dead_strays(&job, sw, MEND_DEAD);
}
