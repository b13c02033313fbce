/*
 * Dijkstra's algorithm, outward from the LID's switch. A table has one entry for all who pass, so a
 * switch can be stranded: no neighbour's route may follow the link to it. It then gets a path of
 * its own, which is pinned, and the routes that this displaces are found again. Where pins leave no
 * path it escapes along the spanning tree, as in Nue (Domke, Hoefler and Matsuoka, "Routing on the
 * Dependency Graph", 2016).
 */
#include "router.h"

#include "spanning_tree.h"

#define HOP_PRICE 0.6F
#define PEAK_PRICE 0.15F
/* A hop over a link with the usual load costs about this. */
#define USUAL_PRICE 2.0F
/* A repair would rather leave an entry as it is. */
#define KEPT_ENTRY_DISCOUNT 0.5F

/* Search steps that may be spent on changes to the order: so many, and more for large tables. */
enum { STEPS_BASE = 20000000, STEPS_PER_ENTRY = 50 };

struct offer {
	float key;
	uint32_t link;
};

/* How the search for a path came to a link. */
struct trail {
	const struct link *before;
	uint32_t search;
	float cost;
	uint8_t lanes; /* of the switches on the way */
};

struct router_scratch {
	struct offer *heap; /* from index 1; a link is in it once at most */
	uint32_t heap_size;
	uint32_t *stack, *children; /* by switch */
	float *flow;		    /* by switch */
	const struct link **path;
	struct trail *trails; /* by link */
	uint32_t search;
	bool *has_adapters; /* by switch */
};

static void push(struct router_scratch *s, float key, uint32_t link)
{
	uint32_t at = ++s->heap_size;

	for (; at > 1 && s->heap[at / 2].key > key; at /= 2)
		s->heap[at] = s->heap[at / 2];
	s->heap[at] = (struct offer){ key, link };
}

static uint32_t pop(struct router_scratch *s)
{
	struct offer last = s->heap[s->heap_size--];
	uint32_t link = s->heap[1].link, at = 1;

	for (uint32_t child; (child = 2 * at) <= s->heap_size; at = child) {
		child += child < s->heap_size && s->heap[child + 1].key < s->heap[child].key;
		if (s->heap[child].key >= last.key)
			break;
		s->heap[at] = s->heap[child];
	}
	s->heap[at] = last;
	return link;
}

static uint32_t source_of(const struct router *r, const struct link *link)
{
	return r->net->links[link->back].peer;
}

static bool is_routed(const struct router *r, uint32_t sw)
{
	return r->hops[sw].state >= HOP_ROUTED;
}

static unsigned lane_of(const struct router *r, uint32_t sw)
{
	return *pair_lane(r->solution, r->end->sw, sw);
}

/* Its lane as a bit. In another manager's tables only routes between adapters must be safe. */
static unsigned lanes_needed(const struct router *r, uint32_t sw)
{
	if (r->solution->foreign && (!r->scratch->has_adapters[sw] || r->end->kind == END_SWITCH))
		return 0;
	return 1U << lane_of(r, sw);
}

static uint64_t descents_over(const struct router *r, const struct link *link)
{
	const struct hop *peer = &r->hops[link->peer];

	return peer->next ? descents_add(peer->descents, r->cdg, link, peer->next) : 0;
}

static bool add_turns(struct router *r, uint32_t sw, const struct link *first)
{
	const struct graph *graph = r->net->graph;
	uint64_t budget = STEPS_BASE + (uint64_t)STEPS_PER_ENTRY * r->net->size * graph->top_lid;
	unsigned lane = lane_of(r, sw), bit = lanes_needed(r, sw);

	for (const struct link *in = first, *out; bit && (out = r->hops[in->peer].next); in = out) {
		if (!cdg_add(r->cdg, lane, in, out, r->cdg->steps < budget))
			return cdg_end_trial(r->cdg, false);
		if (r->hops[in->peer].added & bit)
			break;
	}
	for (struct hop *hop = &r->hops[first->peer]; hop->next && bit & ~hop->added;
	     hop = &r->hops[hop->next->peer])
		hop->added |= bit;
	return cdg_end_trial(r->cdg, true);
}

/* The link's peer must be routed. Can fail only in a repair. */
static bool set_next_hop(struct router *r, uint32_t sw, const struct link *link)
{
	if (r->adds_turns && !add_turns(r, sw, link))
		return false;
	r->hops[sw] = (struct hop){
		.next = link,
		.descents = r->adds_turns ? 0 : descents_over(r, link),
		.cost = r->hops[link->peer].cost + r->price[link - r->net->links],
		.state = HOP_ROUTED,
		.added = lanes_needed(r, sw),
	};
	return true;
}

/* Offers an open switch the link to a routed neighbour. */
static void offer(struct router *r, uint32_t sw, const struct link *link)
{
	uint32_t index = link - r->net->links;
	float key = r->hops[link->peer].cost + r->price[index];

	if (link->closing)
		return;
	if (r->adds_turns) {
		if (r->solution->tables[sw][r->lid] == link->port)
			key -= r->price[index] * KEPT_ENTRY_DISCOUNT;
		push(r->scratch, key, index);
		return;
	}
	if (key >= r->hops[sw].offer)
		return;

	uint64_t all = descents_over(r, link);
	unsigned descents = descents_on(all, lane_of(r, sw));

	key += (float)descents * r->descent_price;
	for (; all; all >>= 8)
		key += descents_on(all, 0) ? r->lane_price : 0;
	if ((descents && r->descent_price <= 0) || key >= r->hops[sw].offer)
		return;
	r->hops[sw].offer = key;
	push(r->scratch, key, index);
}

static void spread(struct router *r)
{
	const struct network *net = r->net;

	for (uint32_t sw = 0; sw < net->size; sw++) {
		if (is_routed(r, sw))
			continue;
		r->hops[sw].offer = G_MAXFLOAT;
		for_each_link (link, net, sw)
			if (is_routed(r, link->peer))
				offer(r, sw, link);
	}
	while (r->scratch->heap_size) {
		const struct link *link = &net->links[pop(r->scratch)];
		uint32_t sw = source_of(r, link);

		if (is_routed(r, sw) || !set_next_hop(r, sw, link))
			continue;
		for_each_link (out, net, sw)
			if (!is_routed(r, out->peer))
				offer(r, out->peer, &net->links[out->back]);
	}
}

/* The open switch nearest to the target, or GRAPH_NONE. */
static int32_t find_stranded(const struct router *r)
{
	const uint16_t *keys = distance_row(r->solution->distances, r->end->sw);
	int32_t nearest = GRAPH_NONE;

	for (uint32_t sw = 0; sw < r->net->size; sw++)
		if (!is_routed(r, sw) && (nearest == GRAPH_NONE || keys[sw] < keys[nearest]))
			nearest = (int32_t)sw;
	return nearest;
}

/* Opens a switch and all whose routes pass it. */
static void detach(struct router *r, uint32_t from)
{
	uint32_t *stack = r->scratch->stack, depth = 1;

	for (stack[0] = from; depth;) {
		uint32_t sw = stack[--depth];

		r->hops[sw] = (struct hop){ .state = HOP_OPEN };
		for_each_link (link, r->net, sw)
			if (r->hops[link->peer].next == &r->net->links[link->back])
				stack[depth++] = link->peer;
	}
}

/* Lays the first `count` links of scratch->path, which go forward and end at a routed switch. */
static void lay_path(struct router *r, uint32_t count, enum hop_state state)
{
	const struct link **path = r->scratch->path;

	while (count--) {
		uint32_t sw = source_of(r, path[count]);

		if (r->hops[sw].next == path[count])
			continue;
		detach(r, sw);
		set_next_hop(r, sw, path[count]);
	}
	for (struct hop *hop = &r->hops[source_of(r, path[0])]; hop->next;
	     hop = &r->hops[hop->next->peer])
		hop->state = MAX(hop->state, state);
}

static bool joins_route(const struct router *r, const struct link *in, unsigned lanes)
{
	if (!is_routed(r, in->peer))
		return false;
	for (const struct link *out; (out = r->hops[in->peer].next); in = out)
		if (lanes & ~cdg_forward(r->cdg, in, out))
			return false;
	return true;
}

static void extend_trail(struct router *r, uint32_t sw, const struct link *in)
{
	struct router_scratch *s = r->scratch;
	struct trail from = in ? s->trails[in - r->net->links] : (struct trail){ 0 };
	unsigned lanes = from.lanes | 1U << lane_of(r, sw);

	for_each_link (out, r->net, sw) {
		uint32_t index = out - r->net->links;
		unsigned left = distance_hops(r->solution->distances, r->end->sw, out->peer);

		if (out->closing || s->trails[index].search == s->search ||
		    (in && lanes & ~cdg_forward(r->cdg, in, out)))
			continue;
		s->trails[index] =
			(struct trail){ in, s->search, from.cost + r->price[index], lanes };
		push(s, s->trails[index].cost + USUAL_PRICE * (float)left, index);
	}
}

/*
 * A* search over links. No path visits a switch twice: any link that it could take from there on
 * the second visit was reached on the first.
 */
static bool pin_path(struct router *r, uint32_t from)
{
	struct router_scratch *s = r->scratch;
	const struct link *links = r->net->links, *last = NULL;
	uint32_t count = 0;

	s->search++;
	extend_trail(r, from, NULL);
	while (!last && s->heap_size) {
		const struct link *link = &links[pop(s)];

		if (joins_route(r, link, s->trails[link - links].lanes))
			last = link;
		else if (r->hops[link->peer].state < HOP_PINNED)
			extend_trail(r, link->peer, link);
	}
	s->heap_size = 0;
	if (!last)
		return false;
	for (const struct link *link = last; link; link = s->trails[link - links].before)
		count++;
	for (uint32_t i = count; i--; last = s->trails[last - links].before)
		s->path[i] = last;
	lay_path(r, count, HOP_PINNED);
	return true;
}

static void escape(struct router *r, uint32_t from)
{
	const struct link **path = r->scratch->path;

	lay_path(r, spanning_tree_path(r->net, r->solution->upward, from, r->end->sw, path),
		 HOP_ESCAPED);
}

bool router_complete(struct router *r)
{
	int32_t stranded;

	for (spread(r); (stranded = find_stranded(r)) != GRAPH_NONE; spread(r)) {
		if (pin_path(r, stranded))
			continue;
		if (!r->solution->escapes)
			return false;
		escape(r, stranded);
	}
	for (uint32_t sw = 0; sw < r->net->size; sw++)
		r->solution->tables[sw][r->lid] =
			r->hops[sw].next ? r->hops[sw].next->port : r->end->sw_port;
	return true;
}

static const struct link *table_link(const struct router *r, uint32_t sw)
{
	return network_link(r->net, sw, r->solution->tables[sw][r->lid]);
}

void router_begin(struct router *r, unsigned lid)
{
	r->end = lid_owner(r->net->graph, lid);
	r->lid = lid;
	r->solution->tables[r->end->sw][lid] = r->end->sw_port;
	memset(r->hops, 0, r->net->size * sizeof(*r->hops));
	r->hops[r->end->sw].state = HOP_ESCAPED;
}

void router_read(struct router *r, unsigned lid)
{
	router_begin(r, lid);
	for (uint32_t sw = 0; sw < r->net->size; sw++)
		r->hops[sw].next = table_link(r, sw);
}

bool router_keep(struct router *r, unsigned lid)
{
	const struct link **path = r->scratch->path, *link;
	uint32_t kept = 1;

	router_begin(r, lid);
	for (uint32_t first = 0; first < r->net->size; first++) {
		uint32_t count = 0;

		for (uint32_t sw = first; r->hops[sw].state == HOP_UNSEEN; sw = link->peer) {
			r->hops[sw].state = HOP_OPEN;
			link = table_link(r, sw);
			if (!link || link->closing)
				break;
			path[count++] = link;
		}
		while (count-- && is_routed(r, path[count]->peer) &&
		       set_next_hop(r, source_of(r, path[count]), path[count]))
			kept++;
	}
	return kept == r->net->size;
}

/* The price is what one more flow adds to the crowding, and more on the busiest links. */
static void add_load(struct router *r, uint32_t link, float load)
{
	float cost = r->net->links[link].cost;
	float share = MAX(r->load[link] += load, 0) * cost / r->usual_load;

	r->price[link] =
		cost * (HOP_PRICE + share * (1 + PEAK_PRICE * share * share) + r->surcharge[link]);
}

void router_surcharge(struct router *r, uint32_t link, float surcharge)
{
	r->surcharge[link] = surcharge;
	add_load(r, link, 0);
}

void router_carry(struct router *r, float hosts)
{
	uint32_t *children = r->scratch->children, *queue = r->upstream_first, count = 0;
	float *flow = memcpy(r->scratch->flow, r->senders, r->net->size * sizeof(*flow));

	for (uint32_t sw = 0; sw < r->net->size; sw++)
		if (r->hops[sw].next)
			children[r->hops[sw].next->peer]++;
	for (uint32_t sw = 0; sw < r->net->size; sw++)
		if (!children[sw])
			queue[count++] = sw;
	for (uint32_t i = 0; i < count; i++) {
		const struct link *link = r->hops[queue[i]].next;

		if (!link)
			continue;
		add_load(r, link - r->net->links, hosts * flow[queue[i]]);
		flow[link->peer] += flow[queue[i]];
		if (!--children[link->peer])
			queue[count++] = link->peer;
	}
}

static void find_usual(struct router *r)
{
	double hops = 0, pairs = 0, capacity = 0;

	for (uint32_t a = 0; a < r->net->size; a++)
		for (uint32_t b = 0; b < a; b++) {
			double count = 2.0 * r->senders[a] * r->senders[b];

			pairs += count;
			hops += count * distance_hops(r->solution->distances, a, b);
		}
	for (uint32_t l = 0; l < r->net->link_count; l++)
		capacity += 1 / r->net->links[l].cost;
	r->usual_load = (float)MAX(hops / MAX(capacity, 1), 1);
	r->usual_hops = (float)MAX(hops / MAX(pairs, 1), 1);
}

struct router *router_new(struct solution *solution, struct cdg *cdg)
{
	const struct network *net = cdg->net;
	const struct graph *graph = net->graph;
	struct router *r = g_new0(struct router, 1);
	struct router_scratch *s = r->scratch = g_new0(struct router_scratch, 1);

	r->solution = solution;
	r->net = net;
	r->cdg = cdg;
	r->senders = g_new0(float, net->size);
	r->load = g_new0(float, net->link_count);
	r->price = g_new0(float, net->link_count);
	r->surcharge = g_new0(float, net->link_count);
	r->hops = g_new0(struct hop, net->size);
	r->upstream_first = g_new0(uint32_t, net->size);
	s->heap = g_new0(struct offer, net->link_count + 1);
	s->stack = g_new0(uint32_t, net->size);
	s->children = g_new0(uint32_t, net->size);
	s->flow = g_new0(float, net->size);
	s->path = g_new0(const struct link *, 2UL * net->size);
	s->trails = g_new0(struct trail, net->link_count);
	s->has_adapters = g_new0(bool, net->size);
	for (const struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (end->sw != GRAPH_NONE) {
			r->senders[end->sw] += end_carries_data(end);
			s->has_adapters[end->sw] |= end->kind != END_SWITCH;
		}
	find_usual(r);
	for (uint32_t l = 0; l < net->link_count; l++)
		add_load(r, l, 0);
	return r;
}

void router_free(struct router *r)
{
	struct router_scratch *s = r->scratch;

	g_free(s->heap);
	g_free(s->stack);
	g_free(s->children);
	g_free(s->flow);
	g_free(s->path);
	g_free(s->trails);
	g_free(s->has_adapters);
	g_free(s);
	g_free(r->senders);
	g_free(r->load);
	g_free(r->price);
	g_free(r->surcharge);
	g_free(r->hops);
	g_free(r->upstream_first);
	g_free(r);
}
