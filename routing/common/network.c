/* Builds the engines' view of a graph: usable links, and hosts in the order of their names. */
#include "network.h"

#include <string.h>

/*
 * Each cable is entered at its far end. Switches are visited in order, so lists come out sorted by
 * peer.
 */
static void file_links(struct network *net)
{
	const struct graph *graph = net->graph;
	g_autofree uint32_t *next = g_memdup2(net->first_link, (net->size + 1) * sizeof(*next));

	for (uint32_t sw = 0; sw < net->size; sw++) {
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
			const struct graph_port *port = graph_port(graph, sw, p);

			if (!port_is_usable(port))
				continue;

			uint32_t at = next[port->peer]++;

			net->link_at[graph->switches[port->peer].first_port + port->peer_port] =
				(int32_t)at;
			net->links[at] = (struct link){
				.peer = sw,
				.back = graph->switches[sw].first_port + p,
				.cost = (float)MAX(link_usable_mbps(port->mode), 1),
				.port = port->peer_port,
			};
		}
	}
}

struct network *network_new(const struct graph *graph)
{
	struct network *net = g_new0(struct network, 1);
	float fastest = 0;

	net->graph = graph;
	net->size = graph->switch_count;
	net->first_link = g_new0(uint32_t, net->size + 1);
	net->link_at = g_new(int32_t, graph->port_count + 1);
	memset(net->link_at, GRAPH_NONE, graph->port_count * sizeof(*net->link_at));
	for (uint32_t sw = 0; sw < net->size; sw++) {
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
			net->link_count += port_is_usable(graph_port(graph, sw, p));
		net->first_link[sw + 1] = net->link_count;
	}
	net->links = g_new0(struct link, net->link_count + 1);
	file_links(net);
	for (uint32_t l = 0; l < net->link_count; l++)
		fastest = MAX(fastest, net->links[l].cost);
	for (struct link *link = net->links; link < net->links + net->link_count; link++) {
		link->back = net->link_at[link->back];
		link->cost = fastest / link->cost;
	}
	return net;
}

void network_free(struct network *net)
{
	g_free(net->links);
	g_free(net->first_link);
	g_free(net->link_at);
	g_free(net->hosts);
	g_free(net->compute_nodes);
	g_free(net);
}

static GHashTable *guid_set(const GArray *guids)
{
	GHashTable *set = g_hash_table_new(guid_hash, g_int64_equal);

	for (unsigned i = 0; guids && i < guids->len; i++)
		g_hash_table_add(set, &g_array_index(guids, uint64_t, i));
	return set;
}

static bool listed(GHashTable *set, const struct graph_end *end)
{
	return g_hash_table_contains(set, &end->guid) ||
	       g_hash_table_contains(set, &end->node_guid);
}

void network_list_hosts(struct network *net, const struct routing_options *options)
{
	if (net->hosts)
		return;

	const struct graph *graph = net->graph;
	g_autoptr(GHashTable) compute = guid_set(options->compute_guids);
	g_autoptr(GHashTable) io = guid_set(options->io_guids);
	g_autoptr(GPtrArray) others = g_ptr_array_new();

	net->hosts = g_new(const struct graph_end *, graph->end_count + 1);
	net->compute_nodes = g_new0(uint32_t, net->size + 1);
	for (struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++) {
		if (!end_carries_data(end) || end->sw == GRAPH_NONE)
			continue;
		if (end->kind != END_HOST || listed(io, end) ||
		    (g_hash_table_size(compute) && !listed(compute, end))) {
			g_ptr_array_add(others, end);
			continue;
		}
		net->hosts[net->compute_count++] = end;
		net->compute_nodes[end->sw]++;
	}
	qsort(net->hosts, net->compute_count, sizeof(const struct graph_end *), compare_end_names);
	g_ptr_array_sort(others, compare_end_names);
	net->host_count = net->compute_count;
	for (unsigned i = 0; i < others->len; i++)
		net->hosts[net->host_count++] = others->pdata[i];
}

void network_search(const struct network *net, uint32_t *hops)
{
	g_autofree uint32_t *queue = g_new(uint32_t, net->size);
	uint32_t count = 0;

	for (uint32_t sw = 0; sw < net->size; sw++)
		if (!hops[sw])
			queue[count++] = sw;
	for (uint32_t i = 0; i < count; i++) {
		for_each_link (link, net, queue[i]) {
			if (hops[link->peer] != UNREACHED)
				continue;
			hops[link->peer] = hops[queue[i]] + 1;
			queue[count++] = link->peer;
		}
	}
}

uint32_t *network_hops_from(const struct network *net, uint32_t from)
{
	uint32_t *hops = g_new0(uint32_t, net->size);

	for (uint32_t sw = 0; sw < net->size; sw++)
		hops[sw] = sw == from ? 0 : UNREACHED;
	network_search(net, hops);
	return hops;
}

bool network_is_connected(const struct network *net)
{
	g_autofree uint32_t *hops = network_hops_from(net, 0);

	for (uint32_t sw = 0; sw < net->size; sw++)
		if (hops[sw] == UNREACHED)
			return false;
	return true;
}

bool network_is_uniform(const struct network *net)
{
	for (uint32_t l = 0; l < net->link_count; l++)
		if (net->links[l].cost > 1)
			return false;
	for (uint32_t h = 1; h < net->compute_count; h++)
		if (net->compute_nodes[net->hosts[h]->sw] != net->compute_nodes[net->hosts[0]->sw])
			return false;
	return true;
}

const struct link *least_loaded(const struct link *const *choices, unsigned count,
				const uint32_t *load, unsigned start)
{
	const struct link *best = NULL;
	float least = G_MAXFLOAT;

	g_assert(count);
	for (unsigned i = 0, at = start % count; i < count; i++, at = at + 1 < count ? at + 1 : 0) {
		float weight = (float)(load[choices[at]->port] + 1) * choices[at]->cost;

		if (weight < least) {
			least = weight;
			best = choices[at];
		}
	}
	return best;
}
