#include "traffic.h"

#include <math.h>
#include <string.h>

#include "ib/guid.h"

/* `index_of` is by switch, and all 0 before and after. */
static void find_sources(struct rail *rail, uint32_t *index_of)
{
	rail->sources = g_array_new(false, false, sizeof(struct bundle));
	rail->source_of = g_new0(uint32_t, rail->host_count);
	for (unsigned rank = 0; rank < rail->host_count; rank++) {
		if (!rail->ends[rank])
			continue;

		struct bundle empty = { rail->ends[rank]->sw };

		if (!index_of[empty.source])
			index_of[empty.source] = g_array_append_val(rail->sources, empty)->len;
		rail->source_of[rank] = index_of[empty.source] - 1;
		g_array_index(rail->sources, struct bundle, rail->source_of[rank]).all_to_all +=
			1.0F / (float)(rail->host_count - 1);
	}
	for (guint i = 0; i < rail->sources->len; i++)
		index_of[g_array_index(rail->sources, struct bundle, i).source] = 0;
}

/* Gives the rail its ends. False if no two hosts have so many adapters. */
static bool find_ends(struct rail *rail, const struct job *job, unsigned nth, GHashTable *by_guid)
{
	unsigned count = 0;

	rail->ends = g_new0(const struct graph_end *, rail->host_count);
	for (unsigned rank = 0; rank < rail->host_count; rank++) {
		const GArray *guids = ((struct job_host *)job->hosts->pdata[rank])->guids;

		if (nth >= guids->len)
			continue;
		rail->ends[rank] =
			g_hash_table_lookup(by_guid, &g_array_index(guids, uint64_t, nth));
		count++;
	}
	if (count < 2)
		g_free(rail->ends);
	return count >= 2;
}

static struct load *idle_loads(const struct graph *graph)
{
	struct load *loads = g_new0(struct load, graph->port_count);
	uint32_t fastest = 0;

	for (uint32_t i = 0; i < graph->port_count; i++)
		if (graph->ports[i].peer != GRAPH_NONE)
			fastest = MAX(fastest, link_usable_mbps(graph->ports[i].mode));
	for (uint32_t i = 0; i < graph->port_count; i++)
		if (graph->ports[i].peer != GRAPH_NONE)
			loads[i].slowness =
				(float)fastest / (float)link_usable_mbps(graph->ports[i].mode);
	return loads;
}

struct traffic *traffic_new(const struct graph *graph, const GPtrArray *jobs)
{
	g_autoptr(GHashTable) by_guid = g_hash_table_new(guid_hash, g_int64_equal);
	g_autofree uint32_t *index_of = g_new0(uint32_t, graph->switch_count);
	struct traffic *traffic = g_new(struct traffic, 1);

	*traffic = (struct traffic){ graph,
				     g_array_new(false, false, sizeof(struct rail)),
				     idle_loads(graph),
				     g_malloc0_n(graph->port_count, sizeof(*traffic->phase_loads)),
				     g_new0(struct job_load, jobs->len),
				     g_new(struct bundle, graph->switch_count) };
	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (end->kind == END_HOST && end->sw != GRAPH_NONE)
			g_hash_table_insert(by_guid, &end->guid, end);
	for (guint i = 0; i < jobs->len; i++) {
		const struct job *job = jobs->pdata[i];
		struct rail rail = { i, job->hosts->len, g_bit_storage(job->hosts->len - 1) };

		traffic->jobs[i].weight = sqrtf((float)rail.host_count);
		for (unsigned nth = 0; find_ends(&rail, job, nth, by_guid); nth++) {
			find_sources(&rail, index_of);
			g_array_append_val(traffic->rails, rail);
		}
	}
	return traffic;
}

void traffic_free(struct traffic *traffic)
{
	for_each_rail (rail, traffic) {
		g_array_unref(rail->sources);
		g_free(rail->source_of);
		g_free(rail->ends);
	}
	g_array_unref(traffic->rails);
	g_free(traffic->bundles);
	g_free(traffic->jobs);
	g_free(traffic->phase_loads);
	g_free(traffic->loads);
	g_free(traffic);
}

static void add_flow(struct traffic *traffic, const struct rail *rail, unsigned from,
		     unsigned phase)
{
	if (from < rail->host_count && rail->ends[from])
		traffic->bundles[rail->source_of[from]].phases |= 1U << phase;
}

unsigned traffic_bundles(struct traffic *traffic, const struct rail *rail, unsigned rank)
{
	if (!rail->ends[rank])
		return 0;
	memcpy(traffic->bundles, rail->sources->data, rail->sources->len * sizeof(struct bundle));
	add_flow(traffic, rail, (rank ?: rail->host_count) - 1, RING_PHASE);
	for (unsigned phase = 0, bit = 0; phase < BUTTERFLY_PHASES; phase++) {
		add_flow(traffic, rail, rank ^ 1U << bit, phase);
		bit = bit + 1 < rail->bits ? bit + 1 : 0;
	}
	return rail->sources->len;
}

/* All bundles take a hop in turn, so that the reads of the tables need not wait for one another. */
static void add_bundles(struct traffic *traffic, const uint8_t *const *tables,
			const struct rail *rail, unsigned rank)
{
	const struct graph_end *to = rail->ends[rank];
	struct bundle *bundles = traffic->bundles;

	for (unsigned count = traffic_bundles(traffic, rail, rank), left = 0; count;
	     count = left, left = 0)
		for (unsigned i = 0; i < count; i++) {
			if (bundles[i].source == (uint32_t)to->sw)
				continue;

			uint32_t port = exit_towards(traffic->graph, tables, bundles[i].source, to);

			load_change(traffic, port, rail->job, &bundles[i], 1);
			bundles[left] = bundles[i];
			bundles[left++].source = traffic->graph->ports[port].peer;
		}
}

void traffic_add_all(struct traffic *traffic, const uint8_t *const *tables)
{
	for_each_rail (rail, traffic)
		for (unsigned rank = 0; rank < rail->host_count; rank++)
			add_bundles(traffic, tables, rail, rank);
}
