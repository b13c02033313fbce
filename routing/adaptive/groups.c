/* Makes the port groups of a set of routes: all shortest up/down ways, or else parallel cables. */
#include "routing/adaptive.h"

#include "common/solution.h"
#include "glib_extras.h"
#include "routing/parallel.h"
#include "verify/turns.h"

/* The most credit loops that are broken by taking parallel cables out of their groups. */
enum { CYCLES_MAX = 64 };

static struct port_groups *begin_groups(const struct routes *routes, unsigned count)
{
	const struct graph *graph = routes->graph;
	struct port_groups *groups = g_new0(struct port_groups, 1);
	unsigned radix = 0;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		radix = MAX(radix, graph->switches[sw].port_count);
	groups->graph = graph;
	groups->tables = routes->tables;
	groups->by_port = !count;
	groups->count = count ?: radix + 1;
	groups->words = radix / 64 + 1;
	groups->masks =
		g_new0(uint64_t, (size_t)graph->switch_count * groups->count * groups->words);
	groups->numbers = g_new0(uint16_t, graph_table_size(graph));
	return groups;
}

void port_groups_free(struct port_groups *groups)
{
	if (!groups)
		return;
	if (groups->turns)
		turns_clear(groups->turns);
	g_free(groups->turns);
	g_free(groups->masks);
	g_free(groups->numbers);
	g_free(groups->leaf_guids);
	g_free(groups);
}

static bool may_be_adaptive(const struct graph *graph, unsigned lid)
{
	return lid_owner(graph, lid) && lid_owner(graph, lid)->kind == END_HOST;
}

/* Of int32_t, by number: the leaf, or GRAPH_NONE. Fills `numbers`, which is by switch. */
static GArray *number_leaves(const struct graph *graph, const struct port_groups *previous,
			     uint16_t *numbers)
{
	GArray *leaves = g_array_new(false, false, sizeof(int32_t));
	int32_t none = GRAPH_NONE;
	guint free = 1;

	g_array_append_val(leaves, none);
	for (unsigned number = 1; previous && previous->leaf_guids && number < previous->count;
	     number++) {
		int32_t sw = graph_find_switch(graph, previous->leaf_guids[number]);

		g_array_append_val(leaves, sw);
		if (sw != GRAPH_NONE)
			numbers[sw] = number;
	}
	for (int32_t sw = 0; sw < (int32_t)graph->switch_count; sw++) {
		if (numbers[sw] || !graph_has_senders(graph, sw))
			continue;
		while (free < leaves->len && g_array_index(leaves, int32_t, free) != GRAPH_NONE)
			free++;
		g_array_set_size(leaves, MAX(leaves->len, free + 1));
		g_array_index(leaves, int32_t, free) = sw;
		numbers[sw] = free;
	}
	return leaves;
}

struct ways {
	struct port_groups *groups;
	const struct network *net;
	const struct distances *distances;
	const int32_t *leaves; /* by number */
};

static void list_ways(void *context, uint32_t sw)
{
	const struct ways *ways = context;
	const struct distances *distances = ways->distances;
	const uint16_t *keys = distance_row(distances, sw);
	size_t count = ways->groups->count, words = ways->groups->words;

	for_each_link (link, ways->net, sw) {
		const uint16_t *peer_keys = distance_row(distances, link->peer);
		uint64_t *word = group_mask(ways->groups, sw, 0) + link->port / 64;
		uint16_t key_bits = distance_mask(distances, sw, link->peer);
		unsigned bit = link->port % 64;

		for (size_t number = 1; number < count; number++) {
			if (ways->leaves[number] == GRAPH_NONE)
				continue;

			uint32_t column = distances->columns[ways->leaves[number]];
			uint64_t closer =
				keys_lead_closer(keys[column], peer_keys[column], key_bits);

			word[number * words] |= closer << bit;
		}
	}
}

static struct port_groups *group_by_leaf(const struct routes *routes, const struct network *net,
					 const struct port_groups *previous)
{
	const struct graph *graph = routes->graph;
	g_autofree uint16_t *numbers = g_new0(uint16_t, graph->switch_count);
	g_autoptr(GArray) leaves = number_leaves(graph, previous, numbers);
	struct port_groups *groups = begin_groups(routes, leaves->len);
	struct ways ways = { groups, net, solution_of(routes)->distances, (int32_t *)leaves->data };

	groups->leaf_guids = g_new0(uint64_t, groups->count);
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		if (numbers[sw])
			groups->leaf_guids[numbers[sw]] = graph->switches[sw].guid;
	for (unsigned lid = 1; lid <= graph->top_lid; lid++)
		if (may_be_adaptive(graph, lid))
			groups->numbers[lid] = numbers[lid_switch(graph, lid)];
	parallel_for_switches(graph, (size_t)groups->count * net->link_count / net->size, list_ways,
			      &ways);
	if (verify_groups(groups, routes->verified, NULL, NULL))
		return groups;
	port_groups_free(groups);
	return NULL;
}

/* Gives each of the cables from a switch to one neighbour a group of them all, or none. */
static void bundle(struct port_groups *groups, const struct network *net, uint32_t sw,
		   uint32_t peer, bool together)
{
	for_each_link (link, net, sw) {
		uint64_t *mask = group_mask(groups, sw, link->port);

		if (link->peer != peer)
			continue;
		memset(mask, 0, groups->words * sizeof(*mask));
		for_each_link (other, net, sw)
			if (together && other->peer == peer)
				mask[other->port / 64] |= 1ULL << other->port % 64;
	}
}

/* How far apart the cables of a port's group are in the order that the static routes ascend. */
static uint32_t rank_spread(const struct port_groups *groups, const uint32_t *ranks, uint32_t port)
{
	const struct graph_port *back = &groups->graph->ports[far_port(groups->graph, port)];
	const uint64_t *mask = group_mask(groups, back->peer, back->peer_port);
	uint32_t first = port - back->peer_port, low = UINT32_MAX, high = 0;

	for (unsigned word = 0; word < groups->words; word++)
		for_each_bit (bit, mask[word]) {
			low = MIN(low, ranks[first + word * 64 + bit]);
			high = MAX(high, ranks[first + word * 64 + bit]);
		}
	return high > low ? high - low : 0;
}

/*
 * Routes may rely on two parallel cables being different channels, as at a ring's dateline. This
 * splits the groups of a cycle that are likeliest to be such, or all of them.
 */
static bool split_bundles(struct port_groups *groups, const struct network *net,
			  const uint32_t *ranks, const GArray *cycle, bool all)
{
	uint32_t widest = 0;

	for_each_element (uint32_t, port, cycle)
		widest = MAX(widest, rank_spread(groups, ranks, *port));
	for_each_element (uint32_t, port, cycle)
		if (all || rank_spread(groups, ranks, *port) == widest)
			bundle(groups, net, net->graph->ports[far_port(net->graph, *port)].peer,
			       net->graph->ports[*port].peer, false);
	return widest;
}

static struct port_groups *group_by_port(const struct routes *routes, const struct network *net)
{
	struct port_groups *groups = begin_groups(routes, 0);

	for (unsigned lid = 1; lid <= routes->graph->top_lid; lid++)
		groups->numbers[lid] = may_be_adaptive(routes->graph, lid);
	for (uint32_t sw = 0; sw < net->size; sw++)
		for_each_link (link, net, sw)
			if (network_is_parallel(net, sw, link))
				bundle(groups, net, sw, link->peer, true);
	for (unsigned tries = 0; tries < CYCLES_MAX; tries++) {
		g_autoptr(GArray) cycle = NULL;

		if (verify_groups(groups, routes->verified, &cycle, NULL))
			return groups;
		if (!cycle || !split_bundles(groups, net, routes->verified->turns.ranks, cycle,
					     tries >= CYCLES_MAX / 2))
			break;
	}
	port_groups_free(groups);
	return NULL;
}

/* The SA gives a path the MTU of its static route. */
static bool has_one_mtu(const struct graph *graph)
{
	unsigned mtus = 0;

	for (uint32_t port = 0; port < graph->port_count; port++)
		if (port_is_usable(&graph->ports[port]))
			mtus |= 1U << graph->ports[port].mtu;
	return !(mtus & (mtus - 1));
}

static bool any_choice(const struct port_groups *groups)
{
	for (uint32_t sw = 0; sw < groups->graph->switch_count; sw++)
		if (groups_offer_choice(groups, sw))
			return true;
	return false;
}

static const char *obstacle(const struct routes *routes)
{
	if (routes->graph->switch_count < 2)
		return "there is no cable between switches";
	if (routes->lanes > 1)
		return "the routes use several VLs; set max_lanes to 1";
	if (!forwarding_has_one_lane(verified_forwarding(routes->verified)))
		return "the routes are not ibsmd's own; `ibsmctl rebalance` replaces inherited ones";
	return has_one_mtu(routes->graph) ? NULL : "the cables between switches differ in MTU";
}

struct port_groups *port_groups_new(const struct routes *routes, const struct port_groups *previous,
				    const char **why_not)
{
	if ((*why_not = obstacle(routes)))
		return NULL;

	struct network *net = network_new(routes->graph);
	struct port_groups *groups = solution_of(routes)->method == METHOD_UP_DOWN ?
					     group_by_leaf(routes, net, previous) :
					     NULL;

	groups = groups ?: group_by_port(routes, net);
	network_free(net);
	/* A fault that leaves a tree no choice is no reason to take every switch's tables down. */
	if (groups && (any_choice(groups) || (previous && !groups->by_port)))
		return groups;
	*why_not = groups ? "no switch has a choice of up/down routes or of parallel cables" :
			    "a choice among the parallel cables would close credit loops";
	port_groups_free(groups);
	return NULL;
}

bool groups_offer_choice(const struct port_groups *groups, uint32_t sw)
{
	for (unsigned number = 1; number < groups->count; number++)
		if (group_size(groups, sw, number) > 1)
			return true;
	return false;
}

struct next_hops group_hops(const struct port_groups *groups, uint32_t sw, unsigned lid,
			    uint8_t ports[UINT8_MAX])
{
	const uint64_t *mask = group_mask(groups, sw, group_number(groups, sw, lid));
	unsigned count = 0;

	for (unsigned word = 0; word < groups->words; word++)
		for_each_bit (bit, mask[word])
			ports[count++] = word * 64 + bit;
	return count ? (struct next_hops){ ports, count } : next_hops(groups->tables[sw], lid);
}
