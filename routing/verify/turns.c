/* Stores turns and ranks their channels, by Kahn's topological sort (1962). */
#include "turns.h"

#include <string.h>

void turns_init(struct turns *turns, const struct graph *graph, unsigned vls)
{
	unsigned radix = 0;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		radix = MAX(radix, graph->switches[sw].port_count);
	*turns = (struct turns){
		.graph = graph,
		.vls = vls,
		.row_words = ((radix + 1) * vls + 63) / 64,
		.channel_count = graph->port_count * vls,
	};
	turns->rows = g_new0(uint64_t, (size_t)turns->channel_count * turns->row_words);
	turns->ranks = g_new0(uint32_t, turns->channel_count);
}

void turns_copy(struct turns *turns, const struct turns *from)
{
	size_t count = from->channel_count;

	*turns = *from;
	turns->rows = g_memdup2(from->rows, count * from->row_words * sizeof(*from->rows));
	turns->ranks = g_memdup2(from->ranks, count * sizeof(*from->ranks));
}

static void inherit_switch(struct turns *turns, uint32_t sw, const struct turns *from,
			   const int32_t *was)
{
	const struct graph_switch *at = &turns->graph->switches[sw];
	uint32_t first = at->first_port, old = from->graph->switches[was[sw]].first_port;
	size_t vls = turns->vls, channels = (at->port_count + 1) * vls;
	size_t row_size = turns->row_words * sizeof(*turns->rows);

	memcpy(&turns->ranks[first * vls], &from->ranks[old * vls],
	       channels * sizeof(*turns->ranks));
	memcpy(turns_row(turns, first * vls), turns_row(from, old * vls), channels * row_size);
	for (unsigned p = 1; p <= at->port_count; p++)
		if (from->graph->ports[old + p].peer != GRAPH_NONE &&
		    !port_kept_cable(&turns->graph->ports[first + p], &from->graph->ports[old + p],
				     was))
			memset(turns_row(turns, (first + p) * vls), 0, vls * row_size);
}

bool turns_inherit(struct turns *turns, const struct turns *from, const int32_t *was)
{
	if (turns->vls != from->vls || turns->row_words != from->row_words)
		return false;
	turns->ranked = from->ranked;
	for (uint32_t sw = 0; sw < turns->graph->switch_count; sw++) {
		if (was[sw] == GRAPH_NONE)
			turns->ranked = false;
		else
			inherit_switch(turns, sw, from, was);
	}
	return true;
}

void turns_clear(struct turns *turns)
{
	g_clear_pointer(&turns->rows, g_free);
	g_clear_pointer(&turns->ranks, g_free);
}

bool turns_have(const struct turns *turns, uint32_t from, uint32_t to)
{
	return row_has(turns_row(turns, from), to - first_after(turns, from));
}

static void toggle_turn(struct turns *turns, uint32_t from, uint32_t to)
{
	uint32_t bit = to - first_after(turns, from);

	turns_row(turns, from)[bit / 64] ^= 1ULL << bit % 64;
}

static void add_turn(struct turns *turns, uint32_t from, uint32_t to, uint32_t bit)
{
	turns_row(turns, from)[bit / 64] |= 1ULL << bit % 64;
	if (__atomic_load_n(&turns->ranked, __ATOMIC_RELAXED) &&
	    turns->ranks[from] >= turns->ranks[to])
		__atomic_store_n(&turns->ranked, false, __ATOMIC_RELAXED);
}

void turns_add(struct turns *turns, uint32_t from, uint32_t to)
{
	add_turn(turns, from, to, to - first_after(turns, from));
}

void turns_add_multicast(struct turns *turns, const bool *upward, uint32_t sw)
{
	const struct graph *graph = turns->graph;
	uint32_t first = graph->switches[sw].first_port, ports[UINT8_MAX], count = 0;

	for (uint32_t port = first + 1; port <= first + graph->switches[sw].port_count; port++)
		if (carries_multicast(graph, upward, port))
			ports[count++] = port;
	for (const uint32_t *in = ports; in < ports + count; in++) {
		uint32_t from = far_port(graph, *in) * turns->vls;

		for (const uint32_t *out = ports; out < ports + count; out++)
			if (multicast_joins(graph, upward, *in, *out))
				add_turn(turns, from, *out * turns->vls,
					 (*out - first) * turns->vls);
	}
}

struct sort {
	struct turns *turns;
	uint32_t *waiting; /* by channel: turns into it from channels without a rank */
	uint32_t *queue;
	uint32_t queued, ranked;
	uint32_t stuck;	  /* no channel below it is waiting */
	uint32_t *visits; /* by channel: the last search for a cycle that passed it */
	uint32_t searches;
	turn_price_fn *price; /* NULL: a cycle ends the sort */
	void *arg;
	unsigned lowest_price;
};

static void stop_waiting(struct sort *sort, uint32_t channel)
{
	if (!--sort->waiting[channel])
		sort->queue[sort->queued++] = channel;
}

/* Counts the turns out of a channel where they lead, or takes them off again. */
static inline void count_turns(struct sort *sort, uint32_t channel, bool add)
{
	const uint64_t *row = turns_row(sort->turns, channel);
	uint32_t first = first_after(sort->turns, channel);

	for (unsigned w = 0; w < sort->turns->row_words; w++)
		for (uint64_t word = row[w]; word; word &= word - 1) {
			uint32_t next = first + w * 64 + __builtin_ctzll(word);

			if (add)
				sort->waiting[next]++;
			else
				stop_waiting(sort, next);
		}
}

/* Ranks all that no cycle holds up. True if that is all. */
static bool drain(struct sort *sort)
{
	while (sort->ranked < sort->queued) {
		uint32_t channel = sort->queue[sort->ranked++];

		sort->turns->ranks[channel] = sort->ranked;
		count_turns(sort, channel, false);
	}
	return sort->ranked == sort->turns->channel_count;
}

static uint32_t switch_of_port(const struct graph *graph, uint32_t port)
{
	uint32_t low = 0, high = graph->switch_count;

	while (high - low > 1) {
		uint32_t middle = (low + high) / 2;

		*(graph->switches[middle].first_port <= port ? &low : &high) = middle;
	}
	return low;
}

/* A waiting channel has a turn into it from another waiting one. */
static uint32_t waiting_before(const struct sort *sort, uint32_t channel)
{
	const struct turns *turns = sort->turns;
	const struct graph *graph = turns->graph;
	uint32_t sw = switch_of_port(graph, channel / turns->vls);

	for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
		const struct graph_port *port = graph_port(graph, sw, p);

		if (port->peer == GRAPH_NONE)
			continue;

		uint32_t first = far_port(graph, port - graph->ports) * turns->vls;

		for (uint32_t from = first; from < first + turns->vls; from++)
			if (sort->waiting[from] && turns_have(turns, from, channel))
				return from;
	}
	g_assert_not_reached();
}

static GArray *find_cycle(struct sort *sort)
{
	GArray *cycle = g_array_new(false, false, sizeof(uint32_t));

	while (!sort->waiting[sort->stuck])
		sort->stuck++;

	uint32_t channel = sort->stuck, search = ++sort->searches;

	for (; sort->visits[channel] != search; channel = waiting_before(sort, channel))
		sort->visits[channel] = search;
	do {
		g_array_append_val(cycle, channel);
		channel = waiting_before(sort, channel);
	} while (channel != g_array_index(cycle, uint32_t, 0));
	return cycle;
}

static void break_cycle(struct sort *sort, const GArray *cycle)
{
	const uint32_t *channels = (const uint32_t *)cycle->data;
	unsigned lowest = UINT_MAX, cheapest = 0;

	g_assert(cycle->len);

	for (guint i = 0; i < cycle->len && lowest; i++) {
		unsigned price =
			sort->price(sort->arg, channels[(i + 1) % cycle->len], channels[i]);

		if (price < lowest) {
			lowest = price;
			cheapest = i;
		}
	}
	toggle_turn(sort->turns, channels[(cheapest + 1) % cycle->len], channels[cheapest]);
	stop_waiting(sort, channels[cheapest]);
	sort->lowest_price = MIN(sort->lowest_price, lowest);
}

static GArray *sort_channels(struct sort *sort)
{
	uint32_t count = sort->turns->channel_count;
	g_autofree uint32_t *waiting = sort->waiting = g_new0(uint32_t, count);
	g_autofree uint32_t *queue = sort->queue = g_new(uint32_t, count);
	G_GNUC_UNUSED g_autofree uint32_t *visits = sort->visits = g_new0(uint32_t, count);

	for (uint32_t channel = 0; channel < count; channel++)
		count_turns(sort, channel, true);
	for (uint32_t channel = 0; channel < count; channel++)
		if (!waiting[channel])
			queue[sort->queued++] = channel;
	while (!drain(sort)) {
		g_autoptr(GArray) cycle = find_cycle(sort);

		if (!sort->price)
			return g_steal_pointer(&cycle);
		break_cycle(sort, cycle);
	}
	sort->turns->ranked = true;
	return NULL;
}

GArray *turns_rank(struct turns *turns)
{
	return turns->ranked ? NULL : sort_channels(&(struct sort){ turns });
}

unsigned turns_rank_at_a_price(struct turns *turns, turn_price_fn *price, void *arg)
{
	struct sort sort = { turns, .price = price, .arg = arg, .lowest_price = UINT_MAX };

	if (!turns->ranked)
		sort_channels(&sort);
	return sort.lowest_price;
}
