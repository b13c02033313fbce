/*
 * Orders the changes within each block of LIDs, wave by wave.
 *
 * An entry may change in a wave if every turn that it can then make ascends, whichever of the
 * wave's other writes have landed, and if it does not trade a route that works for one that does
 * not yet. In the last stage, on one lane, some entry always may: first those whose channel's rank
 * rises, highest first, then those whose rank falls, lowest first. With several, a LID's routes may
 * block one another, and are then withdrawn for one wave.
 *
 * It is a loop-free ordered update as in Francois and Bonaventure, "Avoiding transient loops during
 * the convergence of link-state routing protocols", 2007, extended from switches to channels.
 */
#include "transition.h"

/* A switch whose block has yet to reach the target. */
struct mover {
	uint32_t sw;
	uint64_t left; /* the entries that have not */
	bool moves;    /* in this wave */
	uint8_t before[LFT_BLOCK_SIZE], after[LFT_BLOCK_SIZE];
};

enum reach { REACH_UNKNOWN, REACH_WORKS, REACH_BROKEN };

/* What is known in this wave about one LID at one switch. */
struct cell {
	uint32_t wave_stamp;
	uint32_t reach;
	uint32_t floors[]; /* by lane: 1 + the highest rank that packets come from; 0: none come */
};

struct order {
	struct transition *transition;
	size_t first_lid;
	struct mover *movers;
	uint32_t mover_count;
	struct mover **mover_at; /* by switch */
	uint8_t *cells;		 /* by entry, then switch */
	size_t cell_size;
	uint32_t wave_stamp;
	uint32_t *search_stamps, search_stamp; /* by switch */
};

static const uint8_t *target_block(const struct order *order, uint32_t sw)
{
	return order->transition->target->tables[sw] + order->first_lid;
}

static struct cell *cell_at(const struct order *order, uint32_t sw, unsigned entry)
{
	size_t index = (size_t)entry * order->transition->graph->switch_count + sw;
	struct cell *cell = (struct cell *)(order->cells + index * order->cell_size);

	if (cell->wave_stamp != order->wave_stamp) {
		memset(cell, 0, order->cell_size);
		cell->wave_stamp = order->wave_stamp;
	}
	return cell;
}

/* The cables by which a switch may forward during this wave. Returns how many. */
static unsigned possible_exits(const struct order *order, uint32_t sw, unsigned entry,
			       const struct graph_port *exits[2])
{
	const struct mover *mover = order->mover_at[sw];
	const struct graph *graph = order->transition->graph;
	unsigned before = (mover ? mover->before : target_block(order, sw))[entry], count = 0;

	if ((exits[count] = trunk_at(graph, sw, before)))
		count++;
	if (mover && mover->after[entry] != before &&
	    (exits[count] = trunk_at(graph, sw, mover->after[entry])))
		count++;
	return count;
}

/* True if packets arrive at the start of this wave. They then do throughout it. */
static bool works(const struct order *order, uint32_t sw, unsigned entry)
{
	const struct graph *graph = order->transition->graph;
	struct cell *cell = cell_at(order, sw, entry);

	if (cell->reach == REACH_UNKNOWN) {
		const struct mover *mover = order->mover_at[sw];
		unsigned out = (mover ? mover->before : target_block(order, sw))[entry];
		const struct graph_port *trunk = trunk_at(graph, sw, out);

		cell->reach = REACH_BROKEN;
		if (trunk ? works(order, trunk->peer, entry) :
			    delivers(lid_owner(graph, order->first_lid + entry), sw, out))
			cell->reach = REACH_WORKS;
	}
	return cell->reach == REACH_WORKS;
}

static uint32_t rank_of(const struct order *order, const struct graph_port *trunk, unsigned lane)
{
	return order->transition->turns.ranks[trunk_channel(order->transition, trunk, lane)];
}

/* Notes that packets reach a switch from a channel of this rank (0: they start there). */
static void carry(const struct order *order, uint32_t sw, unsigned entry, unsigned lane,
		  uint32_t rank)
{
	uint32_t *floor = &cell_at(order, sw, entry)->floors[lane];
	const struct graph_port *exits[2];
	unsigned count = *floor ? 0 : possible_exits(order, sw, entry, exits);

	*floor = MAX(*floor, rank + 1);
	for (unsigned i = 0; i < count; i++)
		carry(order, exits[i]->peer, entry, lane, rank_of(order, exits[i], lane));
}

/* True if packets that take this cable ascend from there on. */
static bool ascends(const struct order *order, const struct graph_port *trunk, unsigned entry,
		    unsigned lane)
{
	const struct graph_port *exits[2];
	unsigned count = possible_exits(order, trunk->peer, entry, exits);
	bool joins_others = cell_at(order, trunk->peer, entry)->floors[lane];

	for (unsigned i = 0; i < count; i++)
		if (rank_of(order, exits[i], lane) <= rank_of(order, trunk, lane) ||
		    !(joins_others || ascends(order, exits[i], entry, lane)))
			return false;
	return true;
}

static bool may_reach(const struct order *order, uint32_t from, uint32_t to, unsigned entry)
{
	const struct graph_port *exits[2];

	if (from == to || order->search_stamps[from] == order->search_stamp)
		return from == to;
	order->search_stamps[from] = order->search_stamp;
	for (unsigned i = possible_exits(order, from, entry, exits); i--;)
		if (may_reach(order, exits[i]->peer, to, entry))
			return true;
	return false;
}

static bool may_change(struct order *order, uint32_t sw, unsigned entry)
{
	const struct forwarding *target = order->transition->target;
	const struct graph_port *trunk =
		trunk_at(target->graph, sw, target_block(order, sw)[entry]);
	const uint32_t *floors = cell_at(order, sw, entry)->floors;

	if (!trunk)
		return true;
	for (unsigned lane = 0; lane < target->lanes; lane++)
		if (floors[lane] && (rank_of(order, trunk, lane) < floors[lane] ||
				     !ascends(order, trunk, entry, lane)))
			return false;
	if (!works(order, trunk->peer, entry) && works(order, sw, entry))
		return false;

	/* Ranks rule out forwarding loops only for packets on a lane. */
	order->search_stamp++;
	return !target->adapters_only || !may_reach(order, trunk->peer, sw, entry);
}

static void change(const struct order *order, struct mover *mover, unsigned entry)
{
	const struct forwarding *target = order->transition->target;
	unsigned out = target_block(order, mover->sw)[entry];
	const struct graph_port *trunk = trunk_at(target->graph, mover->sw, out);

	mover->after[entry] = out;
	mover->left &= ~(1ULL << entry);
	mover->moves = true;
	for (unsigned lane = 0; trunk && lane < target->lanes; lane++)
		if (cell_at(order, mover->sw, entry)->floors[lane])
			carry(order, trunk->peer, entry, lane, rank_of(order, trunk, lane));
}

static void send(const struct order *order, uint32_t sw, uint64_t entries)
{
	const struct transition *transition = order->transition;

	for_each_bit (entry, entries) {
		int lane = sending_lane(transition, sw,
					lid_owner(transition->graph, order->first_lid + entry));

		if (lane != GRAPH_NONE)
			carry(order, sw, entry, lane, 0);
	}
}

static void send_from_neighbours(const struct order *order, const struct mover *mover)
{
	const struct graph *graph = order->transition->graph;

	for (unsigned p = 1; p <= graph->switches[mover->sw].port_count; p++)
		if (trunk_at(graph, mover->sw, p))
			send(order, graph_port(graph, mover->sw, p)->peer, mover->left);
}

/*
 * With one lane a turn is made by two entries alone. Those that have reached the target make the
 * target's turns with a mover's new entries, which need no check in the last stage.
 */
static void send_packets(const struct order *order)
{
	bool one_lane = forwarding_has_one_lane(order->transition->target);
	uint64_t entries = 0;

	for (const struct mover *mover = order->movers; mover < order->movers + order->mover_count;
	     mover++) {
		entries |= mover->left;
		if (one_lane)
			send(order, mover->sw, mover->left);
		if (one_lane && !order->transition->is_last)
			send_from_neighbours(order, mover);
	}
	for (uint32_t sw = 0; !one_lane && sw < order->transition->graph->switch_count; sw++)
		send(order, sw, entries);
}

static void change_whole(struct order *order, struct mover *mover)
{
	for_each_bit (entry, mover->left)
		if (!may_change(order, mover->sw, entry))
			return;
	for_each_bit (entry, mover->left)
		change(order, mover, entry);
}

static void change_part(struct order *order, struct mover *mover)
{
	for_each_bit (entry, mover->left)
		if (may_change(order, mover->sw, entry))
			change(order, mover, entry);
}

static void withdraw(struct order *order, struct mover *mover, bool working)
{
	for_each_bit (entry, mover->left) {
		if (mover->before[entry] == NO_ROUTE || works(order, mover->sw, entry) != working)
			continue;
		mover->after[entry] = NO_ROUTE;
		mover->moves = true;
		order->transition->interrupted += working;
		order->transition->cuts_hosts |=
			working && is_host_lid(order->transition->graph, order->first_lid + entry);
	}
}

static void withdraw_broken(struct order *order, struct mover *mover)
{
	withdraw(order, mover, false);
}

static void withdraw_working(struct order *order, struct mover *mover)
{
	withdraw(order, mover, true);
}

/* Uses the cheapest means by which anything moves. Only the last stage withdraws. */
static bool choose_moves(struct order *order)
{
	static void (*const means[])(struct order * order, struct mover * mover) = {
		change_whole,
		change_part,
		withdraw_broken,
		withdraw_working,
	};
	size_t count = order->transition->is_last ? G_N_ELEMENTS(means) : 2;
	bool moves = false;

	order->wave_stamp++;
	send_packets(order);
	for (size_t i = 0; i < count && !moves; i++)
		for (uint32_t m = 0; m < order->mover_count; m++) {
			means[i](order, &order->movers[m]);
			moves |= order->movers[m].moves;
		}
	g_assert(moves || !order->transition->is_last);
	return moves;
}

static void write_moves(struct order *order, unsigned wave)
{
	struct transition *transition = order->transition;
	uint32_t kept = 0;

	for (struct mover *mover = order->movers; mover < order->movers + order->mover_count;
	     mover++) {
		struct table_write write = { mover->sw, order->first_lid / LFT_BLOCK_SIZE, 1,
					     target_block(order, mover->sw) };

		if (mover->moves) {
			if (mover->left)
				write.ports = mover->after;
			add_write(transition, wave, write);
			memcpy(mover->before, mover->after, LFT_BLOCK_SIZE);
			mover->moves = false;
			if (!transition->is_last)
				set_state(transition, mover->sw, write.block, mover->after);
		}
		order->mover_at[mover->sw] = mover->left ? &order->movers[kept] : NULL;
		if (mover->left)
			order->movers[kept++] = *mover;
	}
	order->mover_count = kept;
}

static void find_movers(struct order *order, size_t block)
{
	const struct transition *transition = order->transition;

	order->first_lid = block * LFT_BLOCK_SIZE;
	for_each_changed (sw, transition, block) {
		const uint8_t *start = transition->state[sw] + order->first_lid;
		struct mover *mover = &order->movers[order->mover_count];

		*mover = (struct mover){ sw, block_differences(start, target_block(order, sw)) };
		if (!mover->left)
			continue;
		memcpy(mover->before, start, LFT_BLOCK_SIZE);
		memcpy(mover->after, start, LFT_BLOCK_SIZE);
		order->mover_at[sw] = mover;
		order->mover_count++;
	}
}

bool order_changes(struct transition *transition)
{
	size_t count = transition->graph->switch_count;
	size_t cell_size = sizeof(struct cell) + transition->target->lanes * sizeof(uint32_t);
	g_autofree struct mover *movers = g_new(struct mover, count);
	g_autofree struct mover **mover_at = g_new0(struct mover *, count);
	g_autofree uint8_t *cells = g_malloc0_n(count * LFT_BLOCK_SIZE, cell_size);
	g_autofree uint32_t *search_stamps = g_new0(uint32_t, count);
	struct order order = {
		transition,	.movers = movers,	.mover_at = mover_at,
		.cells = cells, .cell_size = cell_size, .search_stamps = search_stamps
	};
	unsigned first_wave = transition->waves->len;
	bool done = true;

	for (size_t block = 0; block < transition->block_count; block++) {
		find_movers(&order, block);
		for (unsigned wave = first_wave; order.mover_count && choose_moves(&order); wave++)
			write_moves(&order, wave);
		done &= !order.mover_count;
		while (order.mover_count)
			mover_at[movers[--order.mover_count].sw] = NULL;
	}
	return done;
}
