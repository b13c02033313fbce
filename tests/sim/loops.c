/*
 * The model's own search for loops, in what the switches hold at this instant. It shares nothing
 * with the product's verifier.
 */
#include "fields.h"

enum { PORTS_MAX = 256, WORD_BITS = 64 };

/* The way out of a switch that a packet takes to another switch; NULL if it goes no further. */
static struct sim_port *onward(const struct sim_node *node, unsigned lid)
{
	unsigned exit = sim_route(node, lid);

	if (exit == NO_ROUTE || !carries_data(&node->ports[exit]))
		return NULL;
	return is_switch(node->ports[exit].peer->node) ? &node->ports[exit] : NULL;
}

char *find_forwarding_loop(struct sim_node *from, unsigned first_lid, unsigned last_lid)
{
	for (unsigned lid = first_lid; lid <= MIN(last_lid, from->linear_top); lid++) {
		const struct sim_port *out = onward(from, lid);

		for (guint hops = 0; out && hops < from->sim->switches->len; hops++)
			out = onward(out->peer->node, lid);
		if (!out)
			continue;
		GString *text = g_string_new(NULL);

		g_string_printf(text, "LID %u circles:", lid);
		const struct sim_port *at = out;

		do
			g_string_append_printf(text, " %s[%u]", at->node->name, at->number);
		while ((at = onward(at->peer->node, lid)) != out);
		return g_string_free(text, false);
	}
	return NULL;
}

/* One direction of a cable, and the exits of the next switch that packets on it wait for. */
struct channel {
	uint64_t waits_for[PORTS_MAX / WORD_BITS];
	uint32_t seen_lid;
	enum { UNVISITED, ON_PATH, CLEARED } visit;
};

struct dependencies {
	struct channel *channels;
	uint32_t *first; /* by switch */
	GString *cycle;
	const struct sim_port *cycle_start;
};

static struct channel *channel_of(const struct dependencies *all, const struct sim_port *out)
{
	return &all->channels[all->first[out->node->index] + out->number];
}

static void add_flow(const struct dependencies *all, const struct sim_node *from, unsigned lid)
{
	for (const struct sim_port *out = onward(from, lid), *next; out; out = next) {
		struct channel *channel = channel_of(all, out);

		if (channel->seen_lid == lid)
			return;
		channel->seen_lid = lid;
		next = onward(out->peer->node, lid);
		if (next)
			channel->waits_for[next->number / WORD_BITS] |= 1ULL
									<< next->number % WORD_BITS;
	}
}

static bool reaches_cycle(struct dependencies *all, const struct sim_port *out)
{
	struct channel *channel = channel_of(all, out);

	if (channel->visit == ON_PATH) {
		all->cycle = g_string_new(NULL);
		all->cycle_start = out;
	}
	if (channel->visit != UNVISITED)
		return channel->visit == ON_PATH;
	channel->visit = ON_PATH;
	for (unsigned word = 0; word < G_N_ELEMENTS(channel->waits_for); word++)
		for (uint64_t bits = channel->waits_for[word]; bits; bits &= bits - 1) {
			if (!reaches_cycle(all, &out->peer->node->ports[word * WORD_BITS +
									__builtin_ctzll(bits)]))
				continue;
			if (all->cycle_start)
				g_string_append_printf(all->cycle, " %s[%u]", out->node->name,
						       out->number);
			if (all->cycle_start == out)
				all->cycle_start = NULL;
			return true;
		}
	channel->visit = CLEARED;
	return false;
}

static bool is_live_adapter(const struct sim_port *port)
{
	return carries_data(port) && is_switch(port->peer->node) && lid_is_unicast(port->lid);
}

static bool uses_lane(const struct sim_port *from, unsigned lid, int lane)
{
	const GByteArray *lanes = from->inner ? from->inner->lanes : NULL;

	return lane < 0 || (lanes && lid < lanes->len && lanes->data[lid] == lane);
}

/* Data flows between adapters. Lane -1 is all of it, and then one source stands for its switch. */
static void add_flows(struct sim *sim, const struct dependencies *all, int lane)
{
	g_autoptr(GPtrArray) sources = g_ptr_array_new();
	uint32_t mark = ++sim->inner->last_mark;

	for_each_node (host, sim->hosts)
		for_each_port (port, host)
			if (is_live_adapter(port) &&
			    (lane >= 0 || port->peer->node->mark != mark)) {
				port->peer->node->mark = mark;
				g_ptr_array_add(sources, port);
			}
	for_each_node (host, sim->hosts)
		for_each_port (port, host)
			for (unsigned lid = port->lid; is_live_adapter(port) && owns_lid(port, lid);
			     lid++)
				for (guint i = 0; i < sources->len; i++) {
					const struct sim_port *from = sources->pdata[i];

					if (uses_lane(from, lid, lane))
						add_flow(all, from->peer->node, lid);
				}
}

static char *find_in_lane(struct sim *sim, int lane)
{
	g_autofree uint32_t *first = g_new0(uint32_t, sim->switches->len + 1);

	for_each_node (node, sim->switches)
		first[node->index + 1] = first[node->index] + node->spec.port_count + 1;

	g_autofree struct channel *channels = g_new0(struct channel, first[sim->switches->len]);
	struct dependencies all = { channels, first };

	add_flows(sim, &all, lane);
	for_each_node (node, sim->switches)
		for_each_port (port, node)
			if (reaches_cycle(&all, port))
				return g_string_free(
					g_string_prepend(all.cycle,
							 "a credit loop runs backwards through"),
					false);
	return NULL;
}

/* Tables that are safe with all packets on one lane are safe with any. */
char *find_credit_loop(struct sim *sim)
{
	char *found = find_in_lane(sim, -1);

	if (!found || !sim->inner->lanes)
		return found;
	g_clear_pointer(&found, g_free);
	for (unsigned lane = 0; lane < sim->inner->lanes && !found; lane++)
		found = find_in_lane(sim, (int)lane);
	return found;
}

bool forwards(const struct sim_node *node)
{
	for_each_port (port, node)
		if (carries_data(port))
			return true;
	return false;
}

/* A new forwarding loop must pass through the switch that changed. */
void watch_loops(struct sim_node *node, unsigned first_lid, unsigned last_lid)
{
	struct sim *sim = node->sim;

	if (!sim->conditions.watch_loops || sim->violations || !is_switch(node) || !forwards(node))
		return;
	g_autofree char *loop =
		find_forwarding_loop(node, first_lid, last_lid) ?: find_credit_loop(sim);

	if (loop)
		violate(sim, "after a write to %s, %s", node->name, loop);
}
