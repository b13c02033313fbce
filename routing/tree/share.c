/* Each entry that is taken over leads closer under the old ranks, so the mixture is safe too. */
#include "share.h"

/* Idle: under 1/IDLE_SHARE of its fresh load. Overloaded: that much over the fresh busiest link. */
enum { IDLE_SHARE = 3 };

struct sharing {
	const struct network *net;
	const struct solution *kept, *fresh;
	struct solution *draft;
	bool *idle;	   /* by port of the graph */
	int64_t *excess;   /* likewise: the pairs to be moved off it */
	uint32_t *senders; /* by switch: its hosts */
};

static uint32_t exit_of(const struct sharing *job, const struct solution *routes, uint32_t sw,
			unsigned lid)
{
	return job->net->graph->switches[sw].first_port + routes->tables[sw][lid];
}

static uint32_t next_switch(const struct sharing *job, const struct solution *routes, uint32_t sw,
			    unsigned lid)
{
	return job->net->graph->ports[exit_of(job, routes, sw, lid)].peer;
}

static bool is_better_afresh(const struct sharing *job, uint32_t from, uint32_t to, unsigned lid)
{
	bool better = false;

	for (uint32_t sw = from; sw != to; sw = next_switch(job, job->kept, sw, lid))
		better |= job->excess[exit_of(job, job->kept, sw, lid)] > 0;
	for (uint32_t sw = from; sw != to; sw = next_switch(job, job->fresh, sw, lid)) {
		const struct link *link = network_link(job->net, sw, job->fresh->tables[sw][lid]);
		uint32_t port = exit_of(job, job->fresh, sw, lid);

		if (!link || !leads_closer(job->kept->distances, sw, link, to) ||
		    job->excess[port] > 0)
			return false;
		better |= job->idle[port];
	}
	return better;
}

/* All senders decide before any moves, as they share the entries further on. */
static void share_lid(struct sharing *job, uint32_t to, unsigned lid, bool counts)
{
	g_autoptr(GArray) moving = g_array_new(false, false, sizeof(uint32_t));

	for (uint32_t from = 0; from < job->net->size; from++)
		if (job->senders[from] && is_better_afresh(job, from, to, lid))
			g_array_append_val(moving, from);
	for (guint i = 0; i < moving->len; i++) {
		uint32_t from = g_array_index(moving, uint32_t, i);

		for (uint32_t sw = from; counts && sw != to;
		     sw = next_switch(job, job->kept, sw, lid))
			job->excess[exit_of(job, job->kept, sw, lid)] -= job->senders[from];
		for (uint32_t sw = from; sw != to; sw = next_switch(job, job->fresh, sw, lid))
			solution_set_entry(job->draft, sw, lid, job->fresh->tables[sw][lid]);
	}
}

struct solution *share_links(const struct network *net, const struct solution *kept,
			     const struct quality *kept_quality, const struct solution *fresh,
			     const struct quality *fresh_quality)
{
	const struct graph *graph = net->graph;
	g_autofree bool *idle = g_new0(bool, graph->port_count);
	g_autofree int64_t *excess = g_new0(int64_t, graph->port_count);
	g_autofree uint32_t *senders = g_new0(uint32_t, net->size);
	uint64_t busiest = fresh_quality->busiest_link;
	bool any = false;

	for (uint32_t port = 0; port < graph->port_count; port++) {
		idle[port] = kept_quality->load[port] * IDLE_SHARE < fresh_quality->load[port];
		if (quality_link_load(kept_quality, graph, port) > busiest + busiest / IDLE_SHARE)
			excess[port] =
				(int64_t)(kept_quality->load[port] - fresh_quality->load[port]);
		any |= idle[port] || excess[port];
	}
	if (!any)
		return NULL;

	struct sharing job = { net, kept, fresh, solution_draft(kept), idle, excess, senders };
	const struct graph_end *last = graph->ends + graph->end_count;

	for (const struct graph_end *end = graph->ends; end < last; end++)
		senders[end->sw] += end_carries_data(end);
	for (const struct graph_end *end = graph->ends; end < last; end++)
		for (unsigned i = 0; end_carries_data(end) && i < 1U << end->lmc; i++)
			share_lid(&job, end->sw, end->lid + i, i + 1 == 1U << end->lmc);
	return job.draft;
}
