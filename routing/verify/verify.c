/*
 * Checks each entry by itself, collects the turns that the entries make, and ranks the channels:
 * the test for deadlock of Dally and Seitz, "Deadlock-free message routing in multiprocessor
 * interconnection networks", 1987.
 *
 * If every entry delivers or leads to another switch, a packet arrives unless it loops. Where all
 * traffic shares one lane, a forwarding loop is also a cycle of turns, so no path is ever followed
 * and one pass over the tables does it all.
 */
#include <string.h>

#include "changes.h"
#include "messages.h"
#include "routing/parallel.h"
#include "turns.h"

struct check {
	struct verified *verified;
	const struct forwarding *forwarding;
	const struct graph *graph;
	size_t block_count;
	int32_t *homes;	     /* by LID: its switch, or GRAPH_NONE */
	uint8_t *last_ports; /* by LID: the entry at its switch; with no switch, at all of them */
	struct changes changes;
	int32_t *wrong_lids; /* by switch: the first that it has a wrong entry for, or GRAPH_NONE */
	uint32_t *marks;     /* by switch: scratch space */
	GError **error;
};

#define fail(check, code, ...) (g_set_error((check)->error, VERIFY_ERROR, code, __VA_ARGS__), false)

static bool refuse_entry(const struct check *check, uint32_t sw, unsigned lid)
{
	const struct graph *graph = check->graph;
	const struct graph_end *end = lid_owner(graph, lid);
	unsigned out = check->forwarding->tables[sw][lid];
	struct name name = switch_name(graph, sw);

	if (!end)
		return fail(check, VERIFY_NO_ROUTE,
			    "%s sends LID %u, which no port has, to port %u", name.text, lid, out);
	if (out == NO_ROUTE)
		return fail(check, VERIFY_NO_ROUTE, "%s has no route to %s (LID %u)", name.text,
			    end->name, lid);

	bool excluded = out <= graph->switches[sw].port_count &&
			graph_port(graph, sw, out)->flags & LINK_EXCLUDED;

	return fail(check, excluded ? VERIFY_EXCLUDED : VERIFY_NO_ROUTE,
		    "%s sends LID %u to port %u, which %s %s", name.text, lid, out,
		    excluded ? "is drained or damped, on the way to" : "does not lead to",
		    end->name);
}

static void add_one_lane_turn(struct check *check, uint32_t port, unsigned next)
{
	const struct graph *graph = check->graph;
	const struct graph_switch *peer = &graph->switches[graph->ports[port].peer];

	if (next <= peer->port_count && graph->ports[peer->first_port + next].peer != GRAPH_NONE)
		turns_add(&check->verified->turns, port, peer->first_port + next);
}

static bool ends_here(const struct check *check, uint32_t sw, size_t lid)
{
	return (check->homes[lid] == GRAPH_NONE) | (check->homes[lid] == (int32_t)sw);
}

/*
 * The first LID of a block whose entry is wrong, or GRAPH_NONE. `beyond` has, by port number, the
 * table of the switch that a usable cable leads to.
 */
static int32_t check_block(struct check *check, uint32_t sw, size_t block,
			   const uint8_t *const *beyond)
{
	const uint8_t *table = check->forwarding->tables[sw], *last_ports = check->last_ports;
	const struct turns *turns = &check->verified->turns;
	uint32_t first_port = check->graph->switches[sw].first_port;
	size_t words = forwarding_has_one_lane(check->forwarding) ? turns->row_words : 0;
	size_t first = block * LFT_BLOCK_SIZE, end = first + LFT_BLOCK_SIZE;
	const uint64_t *rows = turns_row(turns, first_port);
	uint8_t misses = 0;

	/* Twice over the LIDs that end here, because the first loop can be vectorised. */
	for (size_t lid = first; lid < end; lid++)
		misses |= ends_here(check, sw, lid) & (table[lid] != last_ports[lid]);
	for (size_t lid = first; misses; lid++)
		if (ends_here(check, sw, lid) && table[lid] != last_ports[lid])
			return (int32_t)lid;

	for (size_t lid = first; lid < end; lid++) {
		size_t out = table[lid];

		if (G_UNLIKELY(!beyond[out])) {
			if (!ends_here(check, sw, lid))
				return (int32_t)lid;
			continue;
		}

		size_t next = beyond[out][lid];

		if (next / 64 < words && G_UNLIKELY(!row_has(rows + out * words, next)))
			add_one_lane_turn(check, first_port + out, next);
	}
	return GRAPH_NONE;
}

static void check_table(void *context, uint32_t sw)
{
	struct check *check = context;
	const bool *changed = &check->changes.blocks[sw * check->block_count];
	int32_t wrong = check->wrong_lids[sw] = GRAPH_NONE;

	if (!memchr(changed, true, check->block_count))
		return;

	const uint8_t *beyond[UINT8_MAX + 1] = { NULL };

	for (unsigned p = 1; p <= check->graph->switches[sw].port_count && p != NO_ROUTE; p++) {
		const struct graph_port *port = graph_port(check->graph, sw, p);

		if (port_is_usable(port))
			beyond[p] = check->forwarding->tables[port->peer];
	}
	for (size_t block = 0; block < check->block_count && wrong == GRAPH_NONE; block++)
		if (changed[block])
			wrong = check_block(check, sw, block, beyond);
	check->wrong_lids[sw] = wrong;
}

static bool check_entries(struct check *check)
{
	uint32_t count = check->graph->switch_count;
	size_t marked = 0;

	for (size_t i = 0; i < count * check->block_count; i++)
		marked += check->changes.blocks[i];
	parallel_for_switches(check->graph, marked * LFT_BLOCK_SIZE / MAX(count, 1), check_table,
			      check);
	for (uint32_t sw = 0; sw < count; sw++)
		if (check->wrong_lids[sw] != GRAPH_NONE)
			return refuse_entry(check, sw, check->wrong_lids[sw]);
	return true;
}

static uint32_t exit_port(const struct check *check, uint32_t sw, unsigned lid)
{
	return check->graph->switches[sw].first_port + check->forwarding->tables[sw][lid];
}

static bool check_arrival(struct check *check, unsigned lid)
{
	const struct graph *graph = check->graph;
	uint32_t *walks = memset(check->marks, 0, graph->switch_count * sizeof(*walks));

	for (uint32_t walk = 1; walk <= graph->switch_count; walk++) {
		int32_t sw = (int32_t)walk - 1;

		for (; sw != GRAPH_NONE && !walks[sw];
		     sw = graph->ports[exit_port(check, sw, lid)].peer)
			walks[sw] = walk;
		if (sw != GRAPH_NONE && walks[sw] == walk)
			return fail(
				check, VERIFY_FORWARDING_LOOP,
				"forwarding loop: packets for %s (LID %u) leave %s by port %u and come back",
				lid_owner(graph, lid)->name, lid, switch_name(graph, sw).text,
				check->forwarding->tables[sw][lid]);
	}
	return true;
}

static bool check_vl(const struct check *check, uint32_t sw, unsigned number, unsigned lane)
{
	uint32_t port = check->graph->switches[sw].first_port + number;
	unsigned vls = CLAMP(check->graph->ports[port].vls, 1, DATA_VLS_MAX);

	return lane < vls ||
	       fail(check, VERIFY_BAD_LANE, "%s port %u carries lane %u, but its cable has %u VLs",
		    switch_name(check->graph, sw).text, number, lane, vls);
}

/* Follows one sender's packets until they join others on the same lane. */
static bool follow_lane(struct check *check, int32_t sw, unsigned lid, unsigned lane)
{
	uint32_t *lanes_seen = check->marks, before = UINT32_MAX;

	while (sw != check->homes[lid]) {
		uint32_t port = exit_port(check, sw, lid);
		uint32_t channel = lane_channel(check->verified, port, lane);
		bool joined = lanes_seen[sw] >> lane & 1;

		if (!joined && !check_vl(check, sw, check->forwarding->tables[sw][lid], lane))
			return false;
		if (before != UINT32_MAX)
			turns_add(&check->verified->turns, before, channel);
		if (joined)
			break;
		lanes_seen[sw] |= 1U << lane;
		before = channel;
		sw = check->graph->ports[port].peer;
	}
	return true;
}

static bool follow_lanes(struct check *check, unsigned lid, const bool *senders)
{
	const struct graph *graph = check->graph;
	const struct graph_end *end = lid_owner(graph, lid);

	memset(check->marks, 0, graph->switch_count * sizeof(*check->marks));
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		int lane = senders[sw] ? forwarding_lane(check->forwarding, sw, end) : GRAPH_NONE;

		if (lane >= (int)check->forwarding->lanes)
			return fail(check, VERIFY_BAD_LANE,
				    "the path from %s to %s is on lane %d, but there are %u lanes",
				    switch_name(graph, sw).text, end->name, lane,
				    check->forwarding->lanes);
		if (lane != GRAPH_NONE && !follow_lane(check, (int32_t)sw, lid, lane))
			return false;
	}
	return true;
}

bool *forwarding_senders(const struct forwarding *forwarding)
{
	const struct graph *graph = forwarding->graph;
	bool *senders = g_new(bool, graph->switch_count);

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		senders[sw] = !forwarding->adapters_only || graph_has_senders(graph, sw);
	return senders;
}

/* Whether all switches but the one that both LIDs end at send them out of the same port. */
static bool same_exits(const struct check *check, unsigned lid, unsigned other)
{
	const uint8_t *const *tables = check->forwarding->tables;
	uint32_t sw = check->graph->switch_count;

	while (sw &&
	       (tables[sw - 1][lid] == tables[sw - 1][other] || ends_here(check, sw - 1, lid)))
		sw--;
	return !sw;
}

/*
 * A LID that is routed like an earlier one of the same switch adds no new turn, so it is skipped.
 * `last_checked` has that earlier LID for each switch, or 0.
 */
static bool check_lid(struct check *check, unsigned lid, const bool *senders,
		      uint16_t *last_checked)
{
	int32_t home = check->homes[lid];

	if (home == GRAPH_NONE ||
	    (last_checked[home] && same_exits(check, lid, last_checked[home])))
		return true;
	if (forwarding_lane(check->forwarding, home, lid_owner(check->graph, lid)) != GRAPH_NONE)
		last_checked[home] = lid;
	return check_arrival(check, lid) && follow_lanes(check, lid, senders);
}

static bool check_paths(struct check *check)
{
	g_autofree bool *senders = forwarding_senders(check->forwarding);
	g_autofree uint16_t *last_checked = g_new0(uint16_t, check->graph->switch_count);

	for (size_t block = 0; block < check->block_count; block++) {
		bool changed = false;

		for (uint32_t sw = 0; sw < check->graph->switch_count; sw++)
			changed |= check->changes.blocks[sw * check->block_count + block];
		for (unsigned i = 0; changed && i < LFT_BLOCK_SIZE; i++)
			if (!check_lid(check, block * LFT_BLOCK_SIZE + i, senders, last_checked))
				return false;
	}
	return true;
}

static bool add_multicast_turns(struct check *check, uint32_t sw)
{
	const struct graph *graph = check->graph;
	uint32_t first = graph->switches[sw].first_port;

	for (unsigned p = 1; p <= graph->switches[sw].port_count; p++) {
		if (!carries_multicast(graph, check->forwarding->upward, first + p))
			continue;
		if (graph->ports[first + p].flags & LINK_EXCLUDED)
			return fail(check, VERIFY_EXCLUDED,
				    "multicast may use %s port %u, which is drained or damped",
				    switch_name(graph, sw).text, p);
		if (!check_vl(check, sw, p, 0))
			return false;
	}
	turns_add_multicast(&check->verified->turns, check->forwarding->upward, sw);
	return true;
}

/*
 * Every switch but one must have an upward cable, and no two may each be above the other. A longer
 * circle of upward cables is found later, as a cycle of turns.
 */
static bool check_multicast(struct check *check)
{
	const struct graph *graph = check->graph;
	const bool *upward = check->forwarding->upward;
	uint32_t tops = 0, *above = memset(check->marks, 0, graph->switch_count * sizeof(*above));

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		const struct graph_switch *at = &graph->switches[sw];
		uint32_t first = at->first_port + 1, last = at->first_port + at->port_count;
		bool is_top = true;

		for (uint32_t port = first; port <= last; port++)
			if (upward[port] && graph->ports[port].peer != GRAPH_NONE) {
				above[graph->ports[port].peer] = sw + 1;
				is_top = false;
			}
		for (uint32_t port = first; port <= last; port++) {
			int32_t peer = graph->ports[port].peer;

			if (peer == GRAPH_NONE ?
				    upward[port] :
				    upward[far_port(graph, port)] && above[peer] == sw + 1)
				return fail(check, VERIFY_BAD_MULTICAST,
					    "multicast has no clear direction at %s port %u",
					    switch_name(graph, sw).text, port - at->first_port);
		}
		if (is_top && tops++)
			return fail(check, VERIFY_BAD_MULTICAST,
				    "multicast from %s cannot reach every switch",
				    switch_name(graph, sw).text);
		if (check->changes.switches[sw] && !add_multicast_turns(check, sw))
			return false;
	}
	return true;
}

/* A forwarding loop is a cycle too, and the plainer thing to report. */
static bool refuse_cycle(struct check *check, const GArray *cycle)
{
	for (unsigned lid = 1; check->error && lid <= check->graph->top_lid; lid++)
		if (check->homes[lid] != GRAPH_NONE && !check_arrival(check, lid))
			return false;
	report_credit_loop(&check->verified->turns, cycle, check->error);
	return false;
}

static bool check_marked(struct check *check)
{
	/* Multicast first: on a tree it makes nearly all turns, and adds them more cheaply. */
	if (check->forwarding->upward && !check_multicast(check))
		return false;
	if (!check_entries(check))
		return false;
	if (!forwarding_has_one_lane(check->forwarding) && !check_paths(check))
		return false;

	g_autoptr(GArray) cycle = turns_rank(&check->verified->turns);

	return !cycle || refuse_cycle(check, cycle);
}

static bool check_everything(struct check *check)
{
	turns_clear(&check->verified->turns);
	turns_init(&check->verified->turns, check->graph, check->forwarding->lanes);
	memset(check->changes.blocks, true, check->graph->switch_count * check->block_count);
	memset(check->changes.switches, true, check->graph->switch_count);
	return check_marked(check);
}

/*
 * The quick check after a repair. It keeps the earlier turns, so a cycle that it finds may include
 * some that nothing makes: false only means that everything must be checked.
 */
static bool check_changes(struct check *check, const struct verified *earlier)
{
	if (!earlier)
		return false;

	g_autofree int32_t *was = graph_match_switches(check->graph, earlier->forwarding.graph);

	turns_init(&check->verified->turns, check->graph, check->forwarding->lanes);
	return mark_changes(&earlier->forwarding, check->forwarding, was, &check->changes) &&
	       turns_inherit(&check->verified->turns, &earlier->turns, was) && check_marked(check);
}

struct verified *verify_forwarding(const struct forwarding *forwarding,
				   const struct verified *earlier, GError **error)
{
	const struct graph *graph = forwarding->graph;
	size_t size = graph_table_size(graph), block_count = size / LFT_BLOCK_SIZE;
	g_autofree int32_t *homes = g_new(int32_t, size);
	g_autofree uint8_t *last_ports = g_new(uint8_t, size);
	g_autofree bool *changed = g_malloc0(graph->switch_count * block_count + 1);
	g_autofree bool *rewired = g_new0(bool, graph->switch_count + 1);
	g_autofree int32_t *wrong_lids = g_new0(int32_t, graph->switch_count + 1);
	g_autofree uint32_t *marks = g_new(uint32_t, graph->switch_count + 1);
	struct verified *verified = g_new0(struct verified, 1);
	struct check check = {
		.verified = verified,
		.forwarding = forwarding,
		.graph = graph,
		.block_count = block_count,
		.homes = homes,
		.last_ports = last_ports,
		.changes = { changed, rewired },
		.wrong_lids = wrong_lids,
		.marks = marks,
	};

	verified->forwarding = *forwarding;
	for (unsigned lid = 0; lid < size; lid++) {
		const struct graph_end *end = lid_owner(graph, lid);

		homes[lid] = end ? end->sw : GRAPH_NONE;
		last_ports[lid] = end ? end->sw_port : NO_ROUTE;
	}
	if (check_changes(&check, earlier))
		return verified;
	check.error = error;
	if (check_everything(&check))
		return verified;
	verified_free(verified);
	return NULL;
}

const struct forwarding *verified_forwarding(const struct verified *verified)
{
	return &verified->forwarding;
}

void verified_free(struct verified *verified)
{
	if (!verified)
		return;
	turns_clear(&verified->turns);
	g_free(verified);
}
