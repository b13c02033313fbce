/*
 * The model's own search for loops, in what the switches hold at this instant. It shares nothing
 * with the product's verifier.
 */
#include "fields.h"
#include "glib_extras.h"

enum { WORD_BITS = 64 };

/* NULL unless a packet that takes this exit reaches another switch. */
static struct sim_port *onward(const struct sim_node *node, unsigned exit)
{
	if (exit == NO_ROUTE || !carries_data(&node->ports[exit]))
		return NULL;
	return is_switch(node->ports[exit].peer->node) ? &node->ports[exit] : NULL;
}

/* `marks` is by switch: twice the LID while it is on the path, and one more once it is cleared. */
static bool circles(const struct sim_node *node, unsigned lid, uint32_t *marks, GString *text)
{
	uint8_t exits[SIM_EXITS_MAX];

	if (marks[node->index] >= 2 * lid)
		return marks[node->index] == 2 * lid;
	marks[node->index] = 2 * lid;
	for (unsigned i = sim_exits(node, lid, exits); i--;) {
		const struct sim_port *out = onward(node, exits[i]);

		if (out && circles(out->peer->node, lid, marks, text)) {
			g_string_append_printf(text, " %s[%u]", node->name, out->number);
			return true;
		}
	}
	marks[node->index]++;
	return false;
}

char *find_forwarding_loop(struct sim_node *from, unsigned first_lid, unsigned last_lid)
{
	g_autofree uint32_t *marks = g_new0(uint32_t, from->sim->switches->len);
	g_autoptr(GString) text = g_string_new(NULL);

	for (unsigned lid = MAX(first_lid, 1); lid <= MIN(last_lid, from->linear_top); lid++)
		if (circles(from, lid, marks, text))
			return g_strdup_printf("LID %u circles, backwards through%s", lid,
					       text->str);
	return NULL;
}

/* One VL of one direction of a cable, and the exits of the next switch that its packets wait for.
 */
struct channel {
	uint32_t seen_lid;
	uint16_t seen_sls; /* of that LID */
	enum { UNVISITED, ON_PATH, CLEARED } visit;
};

struct dependencies {
	struct sim *sim;
	unsigned vls; /* 1: SLs are disregarded, as if all packets shared one VL */
	struct channel *channels;
	uint64_t *waits_for; /* by channel, a row with a bit for each port and VL */
	size_t row_words;
	uint32_t *first; /* by switch: the index of its port 0 among all ports */
	uint64_t *taken; /* by switch, a row: the exits of the present LID */
	GString *cycle;
	const struct channel *cycle_start;
};

static size_t index_of(const struct dependencies *all, const struct sim_port *out, unsigned vl)
{
	return (size_t)(all->first[out->node->index] + out->number) * all->vls + vl;
}

/* By the table that the switch holds for the two ports. */
static unsigned vl_of(const struct dependencies *all, const struct sim_port *in,
		      struct sim_port *out, unsigned sl)
{
	if (all->vls == 1)
		return 0;
	return sim_block(out, IB_ATTR_SLVL_TABLE, in->number)[sl / 2] >> (sl % 2 ? 0 : 4) & 15;
}

static void add_wait(const struct dependencies *all, const struct sim_port *out, unsigned vl,
		     const struct sim_port *next, unsigned next_vl)
{
	unsigned bit = next->number * all->vls + next_vl;

	if (vl != VL_DISCARD && next_vl != VL_DISCARD)
		all->waits_for[index_of(all, out, vl) * all->row_words + bit / WORD_BITS] |=
			1ULL << bit % WORD_BITS;
}

/* Packets reach a switch by `in`. Unless they enter the fabric there, they were on `last_vl`. */
static void add_flow(const struct dependencies *all, const struct sim_port *in, unsigned last_vl,
		     unsigned lid, unsigned sl)
{
	uint8_t exits[SIM_EXITS_MAX];

	for (unsigned i = sim_exits(in->node, lid, exits); i--;) {
		struct sim_port *out = onward(in->node, exits[i]);
		unsigned vl = out ? vl_of(all, in, out, sl) : VL_DISCARD;

		if (vl == VL_DISCARD)
			continue;
		add_wait(all, in->peer, last_vl, out, vl);

		struct channel *channel = &all->channels[index_of(all, out, vl)];

		if (channel->seen_lid != lid)
			*channel = (struct channel){ lid };
		if (channel->seen_sls >> sl & 1)
			continue;
		channel->seen_sls |= 1U << sl;
		add_flow(all, out->peer, vl, lid, sl);
	}
}

/* The same where SLs are disregarded, which lets each switch be visited once. Gives its exits. */
static const uint64_t *add_flow_on_one_vl(const struct dependencies *all, struct sim_node *node,
					  unsigned lid)
{
	size_t own = index_of(all, node->ports, 0), words = all->row_words; /* no packet takes it */
	uint64_t *taken = &all->taken[node->index * words];
	uint8_t exits[SIM_EXITS_MAX];

	if (all->channels[own].seen_lid == lid)
		return taken;
	all->channels[own].seen_lid = lid;
	memset(taken, 0, words * sizeof(*taken));

	unsigned count = sim_exits(node, lid, exits);

	for (unsigned i = 0; i < count; i++)
		if (onward(node, exits[i]))
			taken[exits[i] / WORD_BITS] |= 1ULL << exits[i] % WORD_BITS;
	for (unsigned i = 0; i < count; i++) {
		const struct sim_port *out = onward(node, exits[i]);
		const uint64_t *next = out ? add_flow_on_one_vl(all, out->peer->node, lid) : NULL;

		for (size_t word = 0; next && word < words; word++)
			all->waits_for[index_of(all, out, 0) * words + word] |= next[word];
	}
	return taken;
}

static bool reaches_cycle(struct dependencies *all, const struct sim_port *out, unsigned vl)
{
	struct channel *channel = &all->channels[index_of(all, out, vl)];
	const uint64_t *row = &all->waits_for[index_of(all, out, vl) * all->row_words];

	if (channel->visit == ON_PATH) {
		all->cycle = g_string_new(NULL);
		all->cycle_start = channel;
	}
	if (channel->visit != UNVISITED)
		return channel->visit == ON_PATH;
	channel->visit = ON_PATH;
	for (unsigned word = 0; word < all->row_words; word++)
		for (uint64_t bits = row[word]; bits; bits &= bits - 1) {
			unsigned bit = word * WORD_BITS + __builtin_ctzll(bits);

			if (!reaches_cycle(all, &out->peer->node->ports[bit / all->vls],
					   bit % all->vls))
				continue;
			if (all->cycle_start)
				g_string_append_printf(all->cycle, " %s[%u] VL %u", out->node->name,
						       out->number, vl);
			if (all->cycle_start == channel)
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

/* On the SLs of the connections to `host_lid`: a guest's paths are its host's. */
static void add_flows_to(const struct dependencies *all, const GPtrArray *sources, unsigned lid,
			 unsigned host_lid)
{
	for_each_pointer (const struct sim_port, from, sources) {
		unsigned sl = all->vls > 1 ? connection_sl(from, host_lid) : 0;

		if (all->vls == 1)
			add_flow_on_one_vl(all, from->peer->node, lid);
		else if (sl != NO_SL)
			add_flow(all, from->peer, VL_DISCARD, lid, sl);
	}
}

/* Data flows between adapters. Where SLs are disregarded, one source stands for its switch. */
static void add_flows(const struct dependencies *all)
{
	g_autoptr(GPtrArray) sources = g_ptr_array_new();
	uint32_t mark = ++all->sim->inner->last_mark;

	for_each_node (host, all->sim->hosts)
		for_each_port (port, host)
			if (is_live_adapter(port) &&
			    (all->vls > 1 || port->peer->node->mark != mark)) {
				port->peer->node->mark = mark;
				g_ptr_array_add(sources, port);
			}
	for_each_node (host, all->sim->hosts)
		for_each_port (port, host) {
			if (!is_live_adapter(port))
				continue;
			for (unsigned lid = port->lid; owns_lid(port, lid); lid++)
				add_flows_to(all, sources, lid, lid);
			for_each_guest (vport, port)
				if (vport->state == PORT_ACTIVE && !vport->shares_lid)
					add_flows_to(all, sources, vport->lid, port->lid);
		}
}

/* The MLIDs of one block that a switch sends out of a port, a bit each. */
static uint32_t mlids_out_of(struct sim_port *out, unsigned block)
{
	const struct sim_node *node = out->node;
	unsigned first = LID_MULTICAST_MIN + block * MFT_BLOCK_SIZE;
	uint32_t mlids = 0;

	if (!carries_data(out) || !is_switch(out->peer->node))
		return 0;

	const uint8_t *masks = sim_block(node->ports, IB_ATTR_MULTICASTFORWTBL,
					 out->number / PORTS_PER_MASK << 28 | block);
	unsigned bit = out->number % PORTS_PER_MASK;

	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		mlids |= (masks[2 * i + (bit < 8)] >> bit % 8 & 1U) << i;
	if (node->multicast_top && node->multicast_top < first + MFT_BLOCK_SIZE - 1)
		mlids &=
			node->multicast_top < first ? 0 : (2U << (node->multicast_top - first)) - 1;
	return mlids;
}

/* Packets on `sl` leave by `out` and then by `next`, whichever port they came in by. */
static void add_copies(const struct dependencies *all, struct sim_port *out, struct sim_port *next,
		       unsigned sl)
{
	for_each_port (in, out->node)
		if (in != out && carries_data(in))
			add_wait(all, out, vl_of(all, in, out, sl), next,
				 vl_of(all, out->peer, next, sl));
}

static void add_multicast(const struct dependencies *all, unsigned block)
{
	const struct sim *sim = all->sim;
	const uint8_t *sls = &sim->inner->group_sls[block * MFT_BLOCK_SIZE];
	g_autofree uint32_t *mlids = g_new(uint32_t, all->first[sim->switches->len]);

	for_each_node (node, sim->switches)
		for_each_port (out, node)
			mlids[all->first[node->index] + out->number] = mlids_out_of(out, block);
	for_each_node (node, sim->switches)
		for_each_port (out, node) {
			uint32_t sent = mlids[all->first[node->index] + out->number];

			if (!sent)
				continue;
			for_each_port (next, out->peer->node) {
				uint32_t both = next == out->peer ?
							0 :
							sent & mlids[all->first[next->node->index] +
								     next->number];

				if (both && all->vls == 1)
					add_wait(all, out, 0, next, 0);
				for (; both && all->vls > 1; both &= both - 1)
					add_copies(all, out, next, sls[__builtin_ctz(both)]);
			}
		}
}

static char *find_cycle(struct sim *sim, unsigned vls)
{
	g_autofree uint32_t *first = g_new0(uint32_t, sim->switches->len + 1);
	unsigned ports = 0;

	for_each_node (node, sim->switches) {
		first[node->index + 1] = first[node->index] + node->spec.port_count + 1;
		ports = MAX(ports, node->spec.port_count + 1U);
	}

	size_t count = (size_t)first[sim->switches->len] * vls, words = ports * vls / WORD_BITS + 1;
	g_autofree struct channel *channels = g_new0(struct channel, count);
	g_autofree uint64_t *waits_for = g_new0(uint64_t, count * words);
	g_autofree uint64_t *taken = g_new(uint64_t, sim->switches->len * words);
	struct dependencies all = { sim, vls, channels, waits_for, words, first, taken };

	add_flows(&all);
	for (unsigned block = 0; block < sim->inner->mft_blocks; block++)
		add_multicast(&all, block);
	for_each_node (node, sim->switches)
		for_each_port (port, node)
			for (unsigned vl = 0; vl < vls; vl++)
				if (reaches_cycle(&all, port, vl))
					return g_string_free(
						g_string_prepend(
							all.cycle,
							"a credit loop runs backwards through"),
						false);
	return NULL;
}

/* Tables that are safe with all packets on one VL are safe with any SLs. */
char *find_credit_loop(struct sim *sim)
{
	char *found = find_cycle(sim, 1);

	if (!found || !sim->inner->follows_connections)
		return found;
	g_free(found);
	return find_cycle(sim, DATA_VLS_MAX);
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
