/*
 * Begins a stage: finds a ranking of the channels that suits both the tables in force and the
 * target, as far as can be. Entries in force that go against it are withdrawn. That only takes
 * turns away, so it is safe in any order. Blank switches are written in the same wave.
 */
#include "transition.h"

struct clearing;

/* Packets for `lid` go from `sw` over `in`, and from its far end on over `out`. */
struct turn {
	uint32_t sw;
	unsigned lid, lane;
	const struct graph_port *in, *out;
};

typedef void turn_fn(struct clearing *clearing, const struct turn *turn);

struct clearing {
	struct transition *transition;
	uint32_t *near; /* the switches whose packets may make a turn that the target lacks */
	uint32_t near_count;
	uint32_t *lanes_seen; /* by switch, for the LID at hand */
	bool descends;	      /* some turn may go against the ranks */
	enum stage_kind kind;
	struct turns made; /* with several lanes: all turns of `state`, made on demand */
	bool *withdrawn;   /* by switch, then block; NULL if nothing is */
};

/* What it costs to rank a turn downward. */
enum { PRICE_POSTPONED, PRICE_WITHDRAWN, PRICE_NEVER };

static bool is_blank(const struct transition *transition, uint32_t sw)
{
	return !transition->activated && !transition->in_force[sw];
}

static bool is_pending(const struct transition *transition, const struct graph_port *trunk)
{
	return !transition->activated && trunk->flags & LINK_PENDING;
}

static bool works(const struct transition *transition, uint32_t sw, unsigned lid)
{
	const struct graph *graph = transition->graph;

	for (uint32_t hops = 0; hops < graph->switch_count && !is_blank(transition, sw); hops++) {
		unsigned out = transition->state[sw][lid];
		const struct graph_port *trunk = trunk_at(graph, sw, out);

		if (!trunk || is_pending(transition, trunk))
			return delivers(lid_owner(graph, lid), sw, out);
		sw = trunk->peer;
	}
	return false;
}

static bool differs(const struct transition *transition, uint32_t sw, unsigned lid)
{
	return transition->state[sw][lid] != transition->target->tables[sw][lid];
}

static void withdraw(struct clearing *clearing, uint32_t sw, unsigned lid)
{
	struct transition *transition = clearing->transition;

	if (!clearing->withdrawn)
		clearing->withdrawn =
			g_new0(bool, transition->graph->switch_count * transition->block_count);
	clearing->withdrawn[sw * transition->block_count + lid / LFT_BLOCK_SIZE] = true;
	transition->interrupted += works(transition, sw, lid);
	edit_state(transition, sw)[lid] = NO_ROUTE;
	changed_in(transition, lid / LFT_BLOCK_SIZE)[sw] = true;
}

/* Turns over cables that are not active yet carry nothing, so they have no say in the ranks. */
static void note_turn(struct clearing *clearing, const struct turn *turn)
{
	struct turns *turns = &clearing->transition->turns;
	uint32_t from = trunk_channel(clearing->transition, turn->in, turn->lane);
	uint32_t to = trunk_channel(clearing->transition, turn->out, turn->lane);

	clearing->descends |= turns->ranks[from] >= turns->ranks[to];
	if (!is_pending(clearing->transition, turn->in) &&
	    !is_pending(clearing->transition, turn->out))
		turns_add(turns, from, to);
}

static void note_made(struct clearing *clearing, const struct turn *turn)
{
	turns_add(&clearing->made, trunk_channel(clearing->transition, turn->in, turn->lane),
		  trunk_channel(clearing->transition, turn->out, turn->lane));
}

/* Of the turn's two entries, one that is of no use, or else one that must change anyway. */
static void withdraw_if_descending(struct clearing *clearing, const struct turn *turn)
{
	const struct transition *transition = clearing->transition;
	const uint32_t *ranks = transition->turns.ranks;
	uint32_t first = turn->sw, second = turn->in->peer, lid = turn->lid;

	if (ranks[trunk_channel(transition, turn->in, turn->lane)] <
	    ranks[trunk_channel(transition, turn->out, turn->lane)])
		return;

	bool keep_first = differs(transition, second, lid) &&
			  (!works(transition, second, lid) ||
			   (!differs(transition, first, lid) && works(transition, first, lid)));

	withdraw(clearing, keep_first ? second : first, lid);
}

static void follow(struct clearing *clearing, struct turn turn, turn_fn *visit)
{
	const struct transition *transition = clearing->transition;
	const uint8_t **state = transition->state;

	for (; !(clearing->lanes_seen[turn.sw] >> turn.lane & 1); turn.sw = turn.in->peer) {
		clearing->lanes_seen[turn.sw] |= 1U << turn.lane;
		turn.in = trunk_at(transition->graph, turn.sw, state[turn.sw][turn.lid]);
		if (!turn.in)
			return;
		turn.out =
			trunk_at(transition->graph, turn.in->peer, state[turn.in->peer][turn.lid]);
		if (turn.out)
			visit(clearing, &turn);
		if (forwarding_is_flat(transition->target))
			return;
	}
}

static void add_near(struct clearing *clearing, bool *listed, uint32_t sw)
{
	if (!listed[sw])
		clearing->near[clearing->near_count++] = sw;
	listed[sw] = true;
}

/* With one lane, only a changed switch and its neighbours make turns of their own. */
static void list_near(struct clearing *clearing, size_t block)
{
	const struct graph *graph = clearing->transition->graph;
	g_autofree bool *listed = g_new0(bool, graph->switch_count);

	clearing->near_count = 0;
	if (!forwarding_is_flat(clearing->transition->target)) {
		for (uint32_t sw = 0; sw < graph->switch_count; sw++)
			add_near(clearing, listed, sw);
		return;
	}
	for_each_changed (sw, clearing->transition, block) {
		add_near(clearing, listed, sw);
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
			if (trunk_at(graph, sw, p))
				add_near(clearing, listed, graph_port(graph, sw, p)->peer);
	}
}

static void visit_lid(struct clearing *clearing, unsigned lid, turn_fn *visit)
{
	const struct transition *transition = clearing->transition;
	const struct graph_end *end = lid_owner(transition->graph, lid);

	for (uint32_t i = 0; i < clearing->near_count; i++)
		clearing->lanes_seen[clearing->near[i]] = 0;
	for (uint32_t i = 0; i < clearing->near_count; i++) {
		uint32_t sw = clearing->near[i];
		int lane = sending_lane(transition, sw, end);

		/* Ranks say nothing of packets on no lane, whose dead route may be a loop. */
		if (lane != GRAPH_NONE)
			follow(clearing, (struct turn){ sw, lid, lane }, visit);
		else if (transition->state[sw][lid] != NO_ROUTE && differs(transition, sw, lid) &&
			 !works(transition, sw, lid))
			withdraw(clearing, sw, lid);
	}
}

static uint64_t changing_lids(const struct transition *transition, size_t block)
{
	size_t at = block * LFT_BLOCK_SIZE;
	uint64_t lids = 0;

	for_each_changed (sw, transition, block)
		lids |= block_differences(transition->state[sw] + at,
					  transition->target->tables[sw] + at);
	return lids;
}

/* Visits at least the turns of `state` that the target does not make. */
static void visit_turns(struct clearing *clearing, turn_fn *visit)
{
	const struct transition *transition = clearing->transition;

	for (size_t block = 0; block < transition->block_count; block++) {
		uint64_t lids = changing_lids(transition, block);

		if (lids)
			list_near(clearing, block);
		for_each_bit (i, lids)
			visit_lid(clearing, block * LFT_BLOCK_SIZE + i, visit);
	}
}

static void thin_out_lid(struct clearing *clearing, unsigned lid, const bool *has_host)
{
	const struct transition *transition = clearing->transition;
	const struct graph *graph = transition->graph;
	uint32_t *used = memset(clearing->lanes_seen, 0, graph->switch_count * sizeof(*used));
	const struct graph_end *end = lid_owner(graph, lid);

	for (uint32_t first = 0; end && end_carries_data(end) && first < graph->switch_count;
	     first++)
		for (uint32_t sw = first; has_host[first] && !used[sw];) {
			const struct graph_port *trunk =
				trunk_at(graph, sw, transition->state[sw][lid]);

			used[sw] = true;
			sw = trunk ? (uint32_t)trunk->peer : sw;
		}
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		if (!used[sw] && differs(transition, sw, lid) &&
		    transition->state[sw][lid] != NO_ROUTE)
			withdraw(clearing, sw, lid);
}

/* It is mostly the routes from and to switches that turn oddly, and they can spare a moment. */
static void thin_out(struct clearing *clearing)
{
	const struct graph *graph = clearing->transition->graph;
	g_autofree bool *has_host = g_new0(bool, graph->switch_count);

	for (const struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		has_host[end->sw] |= end_carries_data(end);
	for (size_t block = 0; block < clearing->transition->block_count; block++)
		for_each_bit (i, changing_lids(clearing->transition, block))
			thin_out_lid(clearing, block * LFT_BLOCK_SIZE + i, has_host);
}

/* On one lane a channel is a port, and two tables tell whether a turn is made. */
static bool is_made(struct clearing *clearing, uint32_t from, uint32_t to)
{
	const struct transition *transition = clearing->transition;
	const struct graph *graph = transition->graph;
	size_t size = graph_table_size(graph);

	if (!forwarding_is_flat(transition->target)) {
		if (!clearing->made.graph) {
			turns_init(&clearing->made, graph, transition->turns.vls);
			for (unsigned lid = 0; lid < size; lid++)
				visit_lid(clearing, lid, note_made);
		}
		return turns_have(&clearing->made, from, to);
	}

	const struct graph_port *back = &graph->ports[far_port(graph, from)];
	int32_t middle = graph->ports[from].peer;
	const uint8_t *first = transition->state[back->peer], *second = transition->state[middle];
	uint8_t in = back->peer_port, out = to - graph->switches[middle].first_port, made = 0;

	for (size_t lid = 0; lid < size; lid++)
		made |= (first[lid] == in) & (second[lid] == out);
	return made;
}

static unsigned price(void *arg, uint32_t from, uint32_t to)
{
	struct clearing *clearing = arg;
	const uint32_t *ranks = clearing->transition->goal->ranks;

	if (ranks[from] >= ranks[to])
		return PRICE_WITHDRAWN;
	if (clearing->kind == STAGE_FORCED || trees_may_turn(clearing->transition, from, to) ||
	    is_made(clearing, from, to))
		return PRICE_NEVER;
	return PRICE_POSTPONED;
}

static void write_cleared(const struct clearing *clearing, unsigned wave, uint32_t sw)
{
	struct transition *transition = clearing->transition;
	const uint8_t *state = transition->state[sw];
	size_t count = transition->block_count;

	if (is_blank(transition, sw)) {
		add_write(transition, wave, (struct table_write){ sw, 0, count, state });
		return;
	}
	for (size_t block = 0; clearing->withdrawn && block < count; block++)
		if (clearing->withdrawn[sw * count + block])
			add_write(transition, wave,
				  (struct table_write){ sw, block, 1,
							state + block * LFT_BLOCK_SIZE });
}

void begin_stage(struct transition *transition, enum stage_kind kind)
{
	uint32_t count = transition->graph->switch_count;
	g_autofree uint32_t *near = g_new(uint32_t, count);
	g_autofree uint32_t *lanes_seen = g_new(uint32_t, count);
	struct clearing clearing = { transition, near, .lanes_seen = lanes_seen, .kind = kind };

	if (kind == STAGE_THINNED)
		thin_out(&clearing);
	visit_turns(&clearing, note_turn);
	transition->is_last =
		turns_rank_at_a_price(&transition->turns, price, &clearing) != PRICE_POSTPONED;
	if (clearing.descends)
		visit_turns(&clearing, withdraw_if_descending);
	for (uint32_t sw = 0, wave = transition->waves->len; sw < count; sw++)
		write_cleared(&clearing, wave, sw);
	turns_clear(&clearing.made);
	g_free(clearing.withdrawn);
}
