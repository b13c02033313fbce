/*
 * Begins a stage of the rollout: finds a ranking of the channels that suits both the tables in
 * force and the target, as far as can be. Entries in force that go against it are withdrawn. That
 * only takes turns away, so it is safe in any order. Blank switches are written in the same wave.
 */
#include "transition.h"

struct stage;

/* Packets for `lid` go from `sw` over `in`, and from its far end on over `out`. */
struct routed_turn {
	uint32_t sw;
	unsigned lid, lane;
	const struct graph_port *in, *out;
};

typedef void turn_fn(struct stage *stage, const struct routed_turn *turn);

struct stage {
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

/* Whether packets from some host pass a switch, whose own route must not be a loop. */
// NOLINTNEXTLINE(misc-no-recursion): no deeper than a route is long
static bool carries_hosts(const struct transition *transition, uint32_t sw, unsigned lid)
{
	const struct graph *graph = transition->graph;

	for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
		const struct graph_port *port = graph_port(graph, sw, p);

		if (port->end != GRAPH_NONE && end_carries_data(&graph->ends[port->end]))
			return true;
		if (port->peer != GRAPH_NONE &&
		    transition->state[port->peer][lid] == port->peer_port &&
		    carries_hosts(transition, port->peer, lid))
			return true;
	}
	return false;
}

static void withdraw(struct stage *stage, uint32_t sw, unsigned lid)
{
	struct transition *transition = stage->transition;

	if (!stage->withdrawn)
		stage->withdrawn =
			g_new0(bool, transition->graph->switch_count * transition->block_count);
	stage->withdrawn[sw * transition->block_count + lid / LFT_BLOCK_SIZE] = true;
	if (works(transition, sw, lid)) {
		transition->interrupted++;
		if (!transition->cuts_hosts && is_host_lid(transition->graph, lid))
			transition->cuts_hosts = carries_hosts(transition, sw, lid);
	}
	edit_state(transition, sw)[lid] = NO_ROUTE;
	changed_in(transition, lid / LFT_BLOCK_SIZE)[sw] = true;
}

/* Turns over cables that are not active yet carry nothing, so they have no say in the ranks. */
static void note_turn(struct stage *stage, const struct routed_turn *turn)
{
	struct turns *turns = &stage->transition->turns;
	uint32_t from = trunk_channel(stage->transition, turn->in, turn->lane);
	uint32_t to = trunk_channel(stage->transition, turn->out, turn->lane);

	stage->descends |= turns->ranks[from] >= turns->ranks[to];
	if (!is_pending(stage->transition, turn->in) && !is_pending(stage->transition, turn->out))
		turns_add(turns, from, to);
}

static void note_made(struct stage *stage, const struct routed_turn *turn)
{
	turns_add(&stage->made, trunk_channel(stage->transition, turn->in, turn->lane),
		  trunk_channel(stage->transition, turn->out, turn->lane));
}

/* Of the turn's two entries, one that is of no use, or else one that must change anyway. */
static void withdraw_if_descending(struct stage *stage, const struct routed_turn *turn)
{
	const struct transition *transition = stage->transition;
	const uint32_t *ranks = transition->turns.ranks;
	uint32_t first = turn->sw, second = turn->in->peer, lid = turn->lid;

	if (ranks[trunk_channel(transition, turn->in, turn->lane)] <
	    ranks[trunk_channel(transition, turn->out, turn->lane)])
		return;

	bool keep_first = differs(transition, second, lid) &&
			  (!works(transition, second, lid) ||
			   (!differs(transition, first, lid) && works(transition, first, lid)));

	withdraw(stage, keep_first ? second : first, lid);
}

static void follow(struct stage *stage, struct routed_turn turn, turn_fn *visit)
{
	const struct transition *transition = stage->transition;
	const uint8_t **state = transition->state;

	for (; !(stage->lanes_seen[turn.sw] >> turn.lane & 1); turn.sw = turn.in->peer) {
		stage->lanes_seen[turn.sw] |= 1U << turn.lane;
		turn.in = trunk_at(transition->graph, turn.sw, state[turn.sw][turn.lid]);
		if (!turn.in)
			return;
		turn.out =
			trunk_at(transition->graph, turn.in->peer, state[turn.in->peer][turn.lid]);
		if (turn.out)
			visit(stage, &turn);
		if (forwarding_has_one_lane(transition->target))
			return;
	}
}

static void add_near(struct stage *stage, bool *listed, uint32_t sw)
{
	if (!listed[sw])
		stage->near[stage->near_count++] = sw;
	listed[sw] = true;
}

/* With one lane, only a changed switch and its neighbours make turns of their own. */
static void list_near(struct stage *stage, size_t block)
{
	const struct graph *graph = stage->transition->graph;
	g_autofree bool *listed = g_new0(bool, graph->switch_count);

	stage->near_count = 0;
	if (!forwarding_has_one_lane(stage->transition->target)) {
		for (uint32_t sw = 0; sw < graph->switch_count; sw++)
			add_near(stage, listed, sw);
		return;
	}
	for_each_changed (sw, stage->transition, block) {
		add_near(stage, listed, sw);
		for (unsigned p = 1; p <= graph->switches[sw].port_count; p++)
			if (trunk_at(graph, sw, p))
				add_near(stage, listed, graph_port(graph, sw, p)->peer);
	}
}

static void visit_lid(struct stage *stage, unsigned lid, turn_fn *visit)
{
	const struct transition *transition = stage->transition;
	const struct graph_end *end = lid_owner(transition->graph, lid);

	for (uint32_t i = 0; i < stage->near_count; i++)
		stage->lanes_seen[stage->near[i]] = 0;
	for (uint32_t i = 0; i < stage->near_count; i++) {
		uint32_t sw = stage->near[i];
		int lane = sending_lane(transition, sw, end);

		/* Routes that do not count are not ranked, so a broken one may be a loop. */
		if (lane != GRAPH_NONE)
			follow(stage, (struct routed_turn){ sw, lid, lane }, visit);
		else if (transition->state[sw][lid] != NO_ROUTE && differs(transition, sw, lid) &&
			 !works(transition, sw, lid))
			withdraw(stage, sw, lid);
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
static void visit_turns(struct stage *stage, turn_fn *visit)
{
	const struct transition *transition = stage->transition;

	for (size_t block = 0; block < transition->block_count; block++) {
		uint64_t lids = changing_lids(transition, block);

		if (lids)
			list_near(stage, block);
		for_each_bit (i, lids)
			visit_lid(stage, block * LFT_BLOCK_SIZE + i, visit);
	}
}

static void withdraw_unused_lid(struct stage *stage, unsigned lid, const bool *has_host)
{
	const struct transition *transition = stage->transition;
	const struct graph *graph = transition->graph;
	uint32_t *used = memset(stage->lanes_seen, 0, graph->switch_count * sizeof(*used));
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
			withdraw(stage, sw, lid);
}

/*
 * Withdraws the old entries that no packet between hosts uses. Routes from and to switches make
 * most of the turns that block others, and a short gap in them harms no job.
 */
static void withdraw_unused(struct stage *stage)
{
	const struct graph *graph = stage->transition->graph;
	g_autofree bool *has_host = g_new0(bool, graph->switch_count);

	for (const struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		has_host[end->sw] |= end_carries_data(end);
	for (size_t block = 0; block < stage->transition->block_count; block++)
		for_each_bit (i, changing_lids(stage->transition, block))
			withdraw_unused_lid(stage, block * LFT_BLOCK_SIZE + i, has_host);
}

/* On one lane a channel is a port, and two tables tell whether a turn is made. */
static bool is_made(struct stage *stage, uint32_t from, uint32_t to)
{
	const struct transition *transition = stage->transition;
	const struct graph *graph = transition->graph;
	size_t size = graph_table_size(graph);

	if (!forwarding_has_one_lane(transition->target)) {
		if (!stage->made.graph) {
			turns_init(&stage->made, graph, transition->turns.vls);
			for (unsigned lid = 0; lid < size; lid++)
				visit_lid(stage, lid, note_made);
		}
		return turns_have(&stage->made, from, to);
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
	struct stage *stage = arg;
	const uint32_t *ranks = stage->transition->goal->ranks;

	if (ranks[from] >= ranks[to])
		return PRICE_WITHDRAWN;
	if (stage->kind == STAGE_FORCED || trees_may_turn(stage->transition, from, to) ||
	    is_made(stage, from, to))
		return PRICE_NEVER;
	return PRICE_POSTPONED;
}

static void write_first_wave(const struct stage *stage, unsigned wave, uint32_t sw)
{
	struct transition *transition = stage->transition;
	const uint8_t *state = transition->state[sw];
	size_t count = transition->block_count;

	if (is_blank(transition, sw)) {
		add_write(transition, wave, (struct table_write){ sw, 0, count, state });
		return;
	}
	for (size_t block = 0; stage->withdrawn && block < count; block++)
		if (stage->withdrawn[sw * count + block])
			add_write(transition, wave,
				  (struct table_write){ sw, block, 1,
							state + block * LFT_BLOCK_SIZE });
}

void begin_stage(struct transition *transition, enum stage_kind kind)
{
	uint32_t count = transition->graph->switch_count;
	g_autofree uint32_t *near = g_new(uint32_t, count);
	g_autofree uint32_t *lanes_seen = g_new(uint32_t, count);
	struct stage stage = { transition, near, .lanes_seen = lanes_seen, .kind = kind };

	if (kind == STAGE_HOSTS_ONLY)
		withdraw_unused(&stage);
	visit_turns(&stage, note_turn);
	transition->is_last =
		turns_rank_at_a_price(&transition->turns, price, &stage) != PRICE_POSTPONED;
	if (stage.descends)
		visit_turns(&stage, withdraw_if_descending);
	for (uint32_t sw = 0, wave = transition->waves->len; sw < count; sw++)
		write_first_wave(&stage, wave, sw);
	turns_clear(&stage.made);
	g_free(stage.withdrawn);
}
