/*
 * The verifier for adaptive routing. It collects the turns of every port of every group. As with
 * static routes on one lane, a forwarding loop is also a cycle of turns, so no path is followed.
 */
#include "messages.h"
#include "routing/adaptive.h"
#include "routing/parallel.h"

/* A rollout that changes more entries is not examined, since that would hold it up. */
enum { CHANGES_MAX = 1 << 19 };

static void add_port(uint64_t *mask, unsigned port)
{
	mask[port / 64] |= 1ULL << port % 64;
}

struct group_check {
	const struct port_groups *groups;
	int32_t *homes;	      /* by LID: its switch, or GRAPH_NONE */
	uint32_t *wrong_lids; /* by switch: the first that it has a wrong group for, or 0 */
};

/* False unless the port is a cable that new routes may use. */
static bool add_turns_after(const struct group_check *check, uint32_t sw, unsigned number,
			    unsigned lid)
{
	const struct port_groups *groups = check->groups;
	const struct graph_switch *at = &groups->graph->switches[sw];

	if (number > at->port_count || !port_is_usable(graph_port(groups->graph, sw, number)))
		return false;

	int32_t peer = graph_port(groups->graph, sw, number)->peer;
	const uint64_t *onward = group_mask(groups, peer, group_number(groups, peer, lid));
	uint64_t *row = turns_row(groups->turns, at->first_port + number), any = 0;

	for (unsigned word = 0; word < groups->words; word++) {
		row[word] |= onward[word];
		any |= onward[word];
	}
	if (!any && peer != check->homes[lid])
		add_port(row, groups->tables[peer][lid]);
	return true;
}

/* The LIDs that share a leaf's group make the same turns, so `seen` has those that are done. */
static bool check_group(const struct group_check *check, uint32_t sw, unsigned lid, bool *seen)
{
	const struct port_groups *groups = check->groups;
	unsigned number = group_number(groups, sw, lid), fixed = groups->tables[sw][lid];

	if (number >= groups->count)
		return false;

	const uint64_t *mask = group_mask(groups, sw, number);

	if (check->homes[lid] == (int32_t)sw)
		return !group_size(groups, sw, number);
	if (!row_has(mask, fixed))
		return (!number || groups->by_port) && !group_size(groups, sw, number) &&
		       add_turns_after(check, sw, fixed, lid);
	if (seen[number])
		return true;
	seen[number] = !groups->by_port;
	for (unsigned word = 0; word < groups->words; word++)
		for_each_bit (bit, mask[word])
			if (!add_turns_after(check, sw, word * 64 + bit, lid))
				return false;
	return true;
}

static void check_switch(void *context, uint32_t sw)
{
	const struct group_check *check = context;
	g_autofree bool *seen = g_new0(bool, check->groups->count);

	for (unsigned lid = 1; lid <= check->groups->graph->top_lid; lid++) {
		if (check->homes[lid] != GRAPH_NONE && !check_group(check, sw, lid, seen)) {
			check->wrong_lids[sw] = lid;
			return;
		}
	}
}

static bool check_groups(struct port_groups *groups, GError **error)
{
	const struct graph *graph = groups->graph;
	g_autofree int32_t *homes = g_new(int32_t, graph->top_lid + 1);
	g_autofree uint32_t *wrong_lids = g_new0(uint32_t, graph->switch_count);

	for (unsigned lid = 0; lid <= graph->top_lid; lid++)
		homes[lid] = lid_owner(graph, lid) ? lid_owner(graph, lid)->sw : GRAPH_NONE;
	parallel_for_switches(graph, 4UL * graph->top_lid, check_switch,
			      &(struct group_check){ groups, homes, wrong_lids });
	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		if (!wrong_lids[sw])
			continue;
		g_set_error(
			error, VERIFY_ERROR, VERIFY_NO_ROUTE,
			"the group of %s for LID %u lacks its static route, or has a port that may not lead to %s",
			switch_name(graph, sw).text, wrong_lids[sw],
			lid_owner(graph, wrong_lids[sw])->name);
		return false;
	}
	return true;
}

bool verify_groups(struct port_groups *groups, const struct verified *verified, GArray **cycle,
		   GError **error)
{
	const bool *upward = verified->forwarding.upward;

	if (groups->turns)
		turns_clear(groups->turns);
	else
		groups->turns = g_new(struct turns, 1);
	turns_init(groups->turns, groups->graph, 1);
	for (uint32_t sw = 0; upward && sw < groups->graph->switch_count; sw++)
		turns_add_multicast(groups->turns, upward, sw);
	if (!check_groups(groups, error))
		return false;

	g_autoptr(GArray) found = turns_rank(groups->turns);

	if (!found)
		return true;
	report_credit_loop(groups->turns, found, error);
	if (cycle)
		*cycle = g_steal_pointer(&found);
	return false;
}

/* A rollout, wave by wave. */
struct replay {
	const struct port_groups *from, *to;
	const int32_t *was;		 /* by switch: its index in `from` */
	const uint8_t **before, **after; /* by switch: its table around the present wave */
	struct turns turns;
	size_t changes;
};

/* The ports by which a switch may send a LID on during the wave. */
static void list_exits(const struct replay *replay, uint32_t sw, unsigned lid, uint64_t *exits)
{
	const struct port_groups *from = replay->from, *to = replay->to;
	const uint64_t *new = group_mask(to, sw, group_number(to, sw, lid));
	int32_t was = replay->was[sw];
	unsigned last = to->graph->switches[sw].port_count;

	memset(exits, 0, PORT_MASK_WORDS_MAX * sizeof(*exits));
	for (unsigned word = 0; was != GRAPH_NONE && word < to->words; word++)
		exits[word] = new[word] & group_mask(from, was, group_number(from, was, lid))[word];
	if (replay->before[sw][lid] <= last)
		add_port(exits, replay->before[sw][lid]);
	if (replay->after[sw][lid] <= last)
		add_port(exits, replay->after[sw][lid]);
}

static void add_row(struct turns *turns, uint32_t port, const uint64_t *exits)
{
	for (unsigned word = 0; word < turns->row_words; word++)
		turns_row(turns, port)[word] |= exits[word];
}

static void add_turns_around(struct replay *replay, uint32_t sw, unsigned lid)
{
	const struct graph *graph = replay->to->graph;
	uint64_t here[PORT_MASK_WORDS_MAX], there[PORT_MASK_WORDS_MAX];

	list_exits(replay, sw, lid, here);
	for (unsigned number = 1; number <= graph->switches[sw].port_count; number++) {
		uint32_t port = graph->switches[sw].first_port + number;

		if (graph->ports[port].peer == GRAPH_NONE)
			continue;
		list_exits(replay, graph->ports[port].peer, lid, there);
		if (row_has(here, number))
			add_row(&replay->turns, port, there);
		if (row_has(there, graph->ports[port].peer_port))
			add_row(&replay->turns, far_port(graph, port), here);
	}
}

/* `copies` owns those of the tables that a wave has changed. */
static void replay_wave(struct replay *replay, const struct wave *wave, uint8_t **copies)
{
	const struct table_write *end = wave->writes + wave->count;
	size_t size = graph_table_size(replay->to->graph);

	for (const struct table_write *write = wave->writes; write < end; write++) {
		if (replay->after[write->sw] == replay->before[write->sw])
			replay->after[write->sw] = g_memdup2(replay->before[write->sw], size);
		memcpy((uint8_t *)replay->after[write->sw] + (size_t)write->block * LFT_BLOCK_SIZE,
		       write->ports, (size_t)write->block_count * LFT_BLOCK_SIZE);
	}
	for (const struct table_write *write = wave->writes; write < end; write++)
		for (unsigned lid = write->block * LFT_BLOCK_SIZE;
		     lid < (write->block + write->block_count) * (unsigned)LFT_BLOCK_SIZE; lid++)
			if (replay->before[write->sw][lid] != replay->after[write->sw][lid] &&
			    ++replay->changes <= CHANGES_MAX)
				add_turns_around(replay, write->sw, lid);
	for (const struct table_write *write = wave->writes; write < end; write++) {
		if (replay->after[write->sw] == replay->before[write->sw])
			continue;
		g_free(copies[write->sw]);
		replay->before[write->sw] = copies[write->sw] = (uint8_t *)replay->after[write->sw];
	}
}

static bool replay_is_safe(struct replay *replay, const struct rollout *rollout)
{
	const struct graph *graph = replay->to->graph;
	g_autofree uint8_t **copies = g_new0(uint8_t *, graph->switch_count);

	for (uint32_t port = 0; port < graph->port_count; port++)
		add_row(&replay->turns, port, turns_row(replay->to->turns, port));
	for (size_t i = 0; i < rollout->wave_count && replay->changes <= CHANGES_MAX; i++)
		replay_wave(replay, &rollout->waves[i], copies);
	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		g_free(copies[sw]);
	replay->turns.ranked = false;

	g_autoptr(GArray) cycle = turns_rank(&replay->turns);

	return !cycle && replay->changes <= CHANGES_MAX;
}

/* The old turns count too, since multicast trees are changed last. */
bool verify_groups_during(const struct rollout *rollout, const uint8_t *const *in_force,
			  const struct port_groups *from, const struct port_groups *to)
{
	if (!from || !to || from->by_port != to->by_port || rollout->barred || rollout->cuts_hosts)
		return false;

	const struct graph *graph = to->graph;
	g_autofree int32_t *was = graph_match_switches(graph, from->graph);
	g_autofree const uint8_t **before = g_new(const uint8_t *, graph->switch_count);
	g_autofree const uint8_t **after = g_new(const uint8_t *, graph->switch_count);
	struct replay replay = { from, to, was, before, after };

	for (uint32_t sw = 0; sw < graph->switch_count; sw++)
		before[sw] = after[sw] = in_force[sw] ?: to->tables[sw];
	turns_init(&replay.turns, graph, 1);

	bool safe =
		turns_inherit(&replay.turns, from->turns, was) && replay_is_safe(&replay, rollout);

	turns_clear(&replay.turns);
	return safe;
}
