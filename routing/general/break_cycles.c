/*
 * Works on one LID at a time, outward from its switch. A switch is routed once its next hop is a
 * routed neighbour and its turns close no cycle on its lane, so no forwarding loop can form.
 * Switches that stay open are tried again with more and more freedom.
 */
#include "break_cycles.h"

#include "spanning_tree.h"

enum { OPEN = UINT32_MAX };

/* Search steps that may be spent on changes to the order: so many, and more for large tables. */
enum { STEPS_BASE = 20000000, STEPS_PER_ENTRY = 50 };

enum { ROUNDS_MAX = 8 }; /* over the LIDs that were reopened */

/* For one LID: how often a chain of switches may be rerouted, and how long it may be. */
enum { CHAINS_MAX = 32, CHAIN_MAX = 5 };

enum freedom {
	MAY_MOVE = 1,	 /* to another neighbour */
	MAY_STRETCH = 2, /* beyond the shortest length */
	MAY_REORDER = 4,
	MAY_CHANGE_LANE = 8,
	MAY_REOPEN = 16, /* with that: the other routes of the pair are then checked again */
};

struct cycle_breaker {
	struct solution *solution;
	const struct network *net;
	struct cdg *cdg;
	const struct fixed_lanes *fixed;
	uint64_t step_budget;
	bool *done;	   /* by LID */
	bool *adapters;	   /* by switch: it has some */
	uint32_t *detours; /* by port of the graph: routes moved onto it */

	/* The current LID; the arrays are by switch. */
	const struct graph_end *end;
	unsigned lid;
	const struct link **next;
	uint32_t *length; /* OPEN until routed */
	uint8_t *safe;	  /* the lanes on which its route is known to be */
	uint32_t *open, open_count;
	uint32_t *nearest; /* all switches, nearest to `nearest_to` first */
	int32_t nearest_to;
};

static uint8_t *pair_lane(const struct cycle_breaker *s, uint32_t a, uint32_t b)
{
	return &s->solution->pair_lanes[(size_t)a * s->net->size + b];
}

/* Puts on trial the turns of the route that starts with this link. Its peer must be routed. */
static bool try_route(struct cycle_breaker *s, const struct link *first, unsigned lane,
		      bool reorder)
{
	for (const struct link *in = first, *out; (out = s->next[in->peer]); in = out) {
		if (!cdg_add(s->cdg, lane, in, out, reorder))
			return false;
		if (s->safe[in->peer] >> lane & 1)
			break;
	}
	return true;
}

/* Likewise for the routes that are done from one switch to another. */
static bool try_done_routes(struct cycle_breaker *s, uint32_t from, uint32_t to, unsigned lane,
			    bool reorder)
{
	const struct graph *graph = s->net->graph;

	for (unsigned p = 0; p <= graph->switches[to].port_count; p++) {
		int32_t at = graph_port(graph, to, p)->end;
		const struct graph_end *end = at == GRAPH_NONE ? NULL : &graph->ends[at];

		for (unsigned i = 0; end && i < 1U << end->lmc; i++) {
			uint8_t *const *tables = s->solution->tables;
			unsigned lid = end->lid + i;
			const struct link *in = network_link(s->net, from, tables[from][lid]), *out;

			for (; s->done[lid] &&
			       (out = network_link(s->net, in->peer, tables[in->peer][lid]));
			     in = out)
				if (!cdg_add(s->cdg, lane, in, out, reorder))
					return false;
		}
	}
	return true;
}

static void reopen_lids(struct cycle_breaker *s, uint32_t sw)
{
	for (unsigned lid = 0; lid <= s->net->graph->top_lid; lid++)
		if (lid_switch(s->net->graph, lid) == (int32_t)sw)
			s->done[lid] = false;
}

static bool change_lane(struct cycle_breaker *s, uint32_t sw, const struct link *link,
			unsigned freedom)
{
	uint32_t target = s->end->sw;
	bool reorder = freedom & MAY_REORDER;

	if (s->fixed && s->fixed->of_pair[(size_t)target * s->net->size + sw] != NOT_FIXED)
		return false;

	for (unsigned i = 1; i <= s->cdg->lanes; i++) {
		unsigned lane = (*pair_lane(s, sw, target) + i) % s->cdg->lanes;
		bool safe =
			try_route(s, link, lane, reorder) &&
			(freedom & MAY_REOPEN || (try_done_routes(s, sw, target, lane, reorder) &&
						  try_done_routes(s, target, sw, lane, reorder)));

		if (!cdg_end_trial(s->cdg, safe))
			continue;
		*pair_lane(s, sw, target) = *pair_lane(s, target, sw) = lane;
		if (freedom & MAY_REOPEN) {
			reopen_lids(s, sw);
			reopen_lids(s, target);
		}
		return true;
	}
	return false;
}

static bool take_link(struct cycle_breaker *s, uint32_t sw, const struct link *link,
		      unsigned freedom)
{
	bool exempt = s->solution->foreign && (!s->adapters[sw] || s->end->kind == END_SWITCH);
	const uint8_t *lane = pair_lane(s, s->end->sw, sw);

	if (!exempt &&
	    !(freedom & MAY_CHANGE_LANE ?
		      change_lane(s, sw, link, freedom) :
		      cdg_end_trial(s->cdg, try_route(s, link, *lane, freedom & MAY_REORDER))))
		return false;
	s->next[sw] = link;
	s->length[sw] = s->length[link->peer] + 1;
	for (uint32_t at = sw; !exempt && s->next[at] && !(s->safe[at] >> *lane & 1);
	     at = s->next[at]->peer)
		s->safe[at] |= 1U << *lane;
	return true;
}

/* The shortest first; among those the link in use, then the one with the fewest detours. */
static bool take_best_link(struct cycle_breaker *s, uint32_t sw, unsigned freedom)
{
	const struct link *links[PORT_LIMIT];
	uint32_t *detours = s->detours + s->net->graph->switches[sw].first_port;
	uint8_t *entry = &s->solution->tables[sw][s->lid];
	uint32_t longest = freedom & MAY_STRETCH ?
				   OPEN :
				   distance_hops(s->solution->distances, s->end->sw, sw);
	unsigned count = 0;

	for_each_link (link, s->net, sw)
		if (s->length[link->peer] < longest)
			links[count++] = link;
	while (count) {
		uint64_t least = UINT64_MAX;
		unsigned best = 0;

		for (unsigned i = 0; i < count; i++) {
			uint64_t key = (uint64_t)s->length[links[i]->peer] << 32 |
				       (links[i]->port == *entry ? 0 : detours[links[i]->port] + 1);

			if (key < least) {
				least = key;
				best = i;
			}
		}
		if (take_link(s, sw, links[best], freedom)) {
			detours[links[best]->port] += links[best]->port != *entry;
			*entry = links[best]->port;
			return true;
		}
		links[best] = links[--count];
	}
	return false;
}

static bool route_switch(struct cycle_breaker *s, uint32_t sw, unsigned freedom)
{
	if (s->cdg->steps > s->step_budget)
		freedom &= ~MAY_REORDER;
	if (freedom & MAY_MOVE)
		return take_best_link(s, sw, freedom);

	const struct link *link = network_link(s->net, sw, s->solution->tables[sw][s->lid]);

	return link && s->length[link->peer] != OPEN && take_link(s, sw, link, freedom);
}

/* Each switch tries the freedoms in turn. Returns whether all are routed. */
static bool route_open(struct cycle_breaker *s, const uint8_t *freedoms, unsigned count)
{
	for (uint32_t before = 0; s->open_count && s->open_count != before;) {
		before = s->open_count;
		s->open_count = 0;
		for (uint32_t i = 0; i < before; i++) {
			unsigned tried = 0;

			while (tried < count && !route_switch(s, s->open[i], freedoms[tried]))
				tried++;
			if (tried == count)
				s->open[s->open_count++] = s->open[i];
		}
	}
	return !s->open_count;
}

/* Returns whether all its routes are safe as they are. */
static bool take_lid(struct cycle_breaker *s, const struct graph_end *end, unsigned lid)
{
	static const uint8_t keep = 0;
	uint32_t size = s->net->size;

	if (s->nearest_to != end->sw)
		sort_by_distance(s->solution->distances, size, end->sw, s->nearest);
	s->nearest_to = end->sw;
	s->end = end;
	s->lid = lid;
	s->open_count = size - 1;
	memcpy(s->open, s->nearest + 1, s->open_count * sizeof(*s->open));
	memset(s->length, UINT8_MAX, size * sizeof(*s->length));
	memset(s->safe, 0, size);
	s->length[end->sw] = 0;
	s->next[end->sw] = NULL;
	s->solution->tables[end->sw][lid] = end->sw_port;
	return route_open(s, &keep, 1);
}

/* Lanes go by switch, so what is safe for one LID of a switch is safe for all. */
static bool copy_sibling(struct cycle_breaker *s)
{
	const struct graph *graph = s->net->graph;
	/* In another manager's tables, the routes to a switch itself need not be safe. */
	int first_port = s->solution->foreign ? 1 : 0;

	for (int p = graph->switches[s->end->sw].port_count; p >= first_port; p--) {
		int32_t end = graph_port(graph, s->end->sw, p)->end;

		if (end == GRAPH_NONE || !s->done[graph->ends[end].lid])
			continue;
		for (uint32_t sw = 0; sw < s->net->size; sw++)
			if (sw != (uint32_t)s->end->sw)
				s->solution->tables[sw][s->lid] =
					s->solution->tables[sw][graph->ends[end].lid];
		return true;
	}
	return false;
}

/* The last switch of the chain turns to `link`, whose peer keeps its route. */
static bool try_chain(struct cycle_breaker *s, const uint32_t *chain, unsigned count,
		      const struct link *link)
{
	bool safe = s->length[link->peer] != OPEN;

	for (const struct link *on = link; safe && on; on = s->next[on->peer])
		for (unsigned i = 0; i < count; i++)
			safe &= on->peer != chain[i];
	for (unsigned i = count; safe && i--;)
		safe = try_route(s, s->next[chain[i]], *pair_lane(s, s->end->sw, chain[i]), true);
	return cdg_end_trial(s->cdg, safe);
}

/* Extends the chain to `length` switches, all of which take a new route along it. */
// NOLINTNEXTLINE(misc-no-recursion): at most CHAIN_MAX deep
static bool push_chain(struct cycle_breaker *s, uint32_t *chain, unsigned count, unsigned length)
{
	const struct distances *distances = s->solution->distances;
	uint32_t sw = chain[count - 1];
	const struct link *old = s->next[sw];

	s->safe[sw] = 0;
	for_each_link (link, s->net, sw) {
		bool open = link->peer != (uint32_t)s->end->sw &&
			    !network_is_parallel(s->net, sw, link) &&
			    (count < 2 || distance_hops(distances, s->end->sw, link->peer) <=
						  distance_hops(distances, s->end->sw, chain[0]));

		for (unsigned i = 0; i < count; i++)
			open &= link->peer != chain[i];
		s->next[sw] = link;
		chain[count] = link->peer;
		s->cdg->steps += length;
		if (count == length ? try_chain(s, chain, count, link) :
				      open && s->cdg->steps < s->step_budget &&
					      push_chain(s, chain, count + 1, length)) {
			s->solution->tables[sw][s->lid] = link->port;
			return true;
		}
	}
	s->next[sw] = old;
	return false;
}

/* An open switch that no neighbour's route suits makes the next few switches change theirs. */
static bool reroute_chain(struct cycle_breaker *s)
{
	uint32_t chain[CHAIN_MAX + 1] = { s->open[0] };

	for (unsigned length = 2; length <= CHAIN_MAX; length++)
		if (push_chain(s, chain, 1, length))
			return true;
	return false;
}

static const struct link *spanning_tree_link(const struct cycle_breaker *s, uint32_t sw)
{
	return network_link(s->net, sw, spanning_tree_port(s->net->graph, s->solution->upward, sw));
}

/*
 * Lays an open switch's route along the spanning tree, where it is safe on any lane and so stays.
 * Routes that ran through the switches on the way may have to be found again.
 */
static void escape(struct cycle_breaker *s)
{
	g_autofree const struct link **down = g_new0(const struct link *, s->net->size);
	const struct link *link;

	for (uint32_t sw = s->end->sw; (link = spanning_tree_link(s, sw)); sw = link->peer)
		down[link->peer] = &s->net->links[link->back];
	for (uint32_t sw = s->open[0]; sw != (uint32_t)s->end->sw; sw = link->peer) {
		link = down[sw] ?: spanning_tree_link(s, sw);
		g_assert(link); /* only the root has no way up, and it has one down */
		s->solution->tables[sw][s->lid] = link->port;
	}
}

enum {
	ANY_LINK = MAY_MOVE | MAY_STRETCH,
	ANY_LANE = ANY_LINK | MAY_CHANGE_LANE,
	PASS_COUNT = 6,
};

/* The freedoms that open switches are given, one more in each pass. */
static const struct escalation {
	bool escapes;
	unsigned passes_before_copying; /* the routes of another LID of the same switch */
	uint8_t freedoms[PASS_COUNT];
} escalations[] = {
	[BREAK_BY_DETOUR] = { false,
			      2,
			      { MAY_MOVE, ANY_LINK, ANY_LANE, ANY_LANE | MAY_REOPEN,
				ANY_LINK | MAY_REORDER, ANY_LANE | MAY_REORDER | MAY_REOPEN } },
	[BREAK_BY_REORDER] = { false,
			       4,
			       { MAY_REORDER, MAY_MOVE | MAY_REORDER, ANY_LINK,
				 ANY_LINK | MAY_REORDER, ANY_LANE | MAY_REORDER,
				 ANY_LANE | MAY_REORDER | MAY_REOPEN } },
	[BREAK_IN_REPAIR] = { false,
			      4,
			      { MAY_MOVE, MAY_MOVE | MAY_REORDER, ANY_LINK,
				ANY_LINK | MAY_REORDER } },
	[BREAK_BY_ESCAPE] = { true,
			      3,
			      { MAY_MOVE, MAY_MOVE | MAY_CHANGE_LANE, ANY_LINK, ANY_LANE,
				ANY_LINK | MAY_REORDER, ANY_LANE | MAY_REORDER } },
	[BREAK_BY_ESCAPE_IN_REPAIR] = { true,
					4,
					{ MAY_MOVE, MAY_MOVE | MAY_REORDER, ANY_LINK,
					  ANY_LINK | MAY_REORDER } },
};

static bool escalate(struct cycle_breaker *s, const struct escalation *escalation)
{
	for (unsigned count = 1; count <= PASS_COUNT; count++)
		if (route_open(s, escalation->freedoms, count) ||
		    (count == escalation->passes_before_copying && copy_sibling(s)))
			return true;
	return false;
}

static bool route_lid(struct cycle_breaker *s, const struct graph_end *end, unsigned lid,
		      enum break_strategy strategy)
{
	for (unsigned chains = 0; !take_lid(s, end, lid) && !escalate(s, &escalations[strategy]);) {
		if (escalations[strategy].escapes)
			escape(s);
		else if (!reroute_chain(s) || ++chains == CHAINS_MAX)
			return false;
	}
	return true;
}

/* Routes that equal those of a done LID of the same switch add no turns, and need no walk. */
static void take_safe_lids(struct cycle_breaker *s)
{
	const struct graph *graph = s->net->graph;
	g_autofree uint16_t *last_done = g_new0(uint16_t, s->net->size); /* by switch */

	for (unsigned lid = 0; lid <= graph->top_lid; lid++) {
		const struct graph_end *end = lid_owner(graph, lid);

		s->done[lid] = true;
		if (!end || end->sw == GRAPH_NONE)
			continue;
		if (!s->solution->foreign &&
		    lids_go_alike(graph, s->solution->routes.tables, lid, last_done[end->sw]))
			s->solution->tables[end->sw][lid] = end->sw_port;
		else if (take_lid(s, end, lid))
			last_done[end->sw] = lid;
		else
			s->done[lid] = false;
	}
}

struct cycle_breaker *cycle_breaker_new(struct solution *solution, struct cdg *cdg)
{
	const struct graph *graph = cdg->net->graph;
	struct cycle_breaker *s = g_new(struct cycle_breaker, 1);
	uint32_t size = cdg->net->size;

	*s = (struct cycle_breaker){
		.solution = solution,
		.net = cdg->net,
		.cdg = cdg,
		.step_budget = STEPS_BASE + (uint64_t)STEPS_PER_ENTRY * size * graph->top_lid,
		.done = g_new0(bool, graph->top_lid + 1),
		.adapters = g_new0(bool, size),
		.detours = g_new0(uint32_t, graph->port_count),
		.next = g_new0(const struct link *, size),
		.length = g_new(uint32_t, size),
		.safe = g_new(uint8_t, size),
		.open = g_new(uint32_t, size),
		.nearest = g_new(uint32_t, size),
		.nearest_to = GRAPH_NONE,
	};
	for (uint32_t sw = 0; sw < size; sw++)
		s->adapters[sw] = graph_has_senders(graph, sw);
	take_safe_lids(s);
	return s;
}

/* One LID of each switch comes first, for the others can always follow it; then the hosts. */
enum batch { BATCH_FIRST, BATCH_HOSTS, BATCH_REST };

static bool route_batch(struct cycle_breaker *s, enum batch batch, enum break_strategy strategy)
{
	const struct graph *graph = s->net->graph;
	g_autofree bool *served = g_new0(bool, s->net->size);

	for (unsigned lid = 0; lid <= graph->top_lid; lid++) {
		const struct graph_end *end = lid_owner(graph, lid);

		if (!end || end->sw == GRAPH_NONE || (batch == BATCH_FIRST && served[end->sw]) ||
		    (batch == BATCH_HOSTS && (lid != end->lid || !end_carries_data(end))))
			continue;
		served[end->sw] = true;
		if (s->done[lid])
			continue;

		/* Further LIDs are only spread as far as that costs no turns. */
		bool further = lid != end->lid && strategy == BREAK_BY_REORDER;

		if ((s->cdg->steps > s->step_budget && !escalations[strategy].escapes) ||
		    !route_lid(s, end, lid, further ? BREAK_BY_DETOUR : strategy))
			return false;
		s->done[lid] = true;
	}
	return true;
}

bool break_cycles(struct cycle_breaker *s, enum break_strategy strategy,
		  const struct fixed_lanes *fixed)
{
	s->fixed = fixed;
	for (unsigned round = 0; round < ROUNDS_MAX && !cycle_breaker_is_done(s); round++) {
		for (unsigned i = 0; i < ROUNDS_MAX; i++)
			if (!route_batch(s, BATCH_FIRST, strategy))
				return false;
		if (!route_batch(s, BATCH_HOSTS, strategy) || !route_batch(s, BATCH_REST, strategy))
			return false;
	}

	return cycle_breaker_is_done(s);
}

bool cycle_breaker_is_done(const struct cycle_breaker *s)
{
	return !memchr(s->done, false, s->net->graph->top_lid + 1);
}

void cycle_breaker_free(struct cycle_breaker *s)
{
	g_free(s->done);
	g_free(s->adapters);
	g_free(s->detours);
	g_free(s->next);
	g_free(s->length);
	g_free(s->safe);
	g_free(s->open);
	g_free(s->nearest);
	g_free(s);
}
