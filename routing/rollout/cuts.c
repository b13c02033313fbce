/* Replays a rollout to name the routes that it interrupts. */
#include "routing/rollout.h"

enum fate { UNKNOWN, ARRIVES, MAY_BE_LOST };

/* While a wave lands, each switch may hold its entry from before the wave or from after it. */
struct replay {
	const struct graph *graph;
	uint8_t (*before)[LFT_BLOCK_SIZE], (*after)[LFT_BLOCK_SIZE]; /* one block, by switch */
	uint8_t *fates;						     /* of one LID, by switch */
	uint64_t *lost; /* by switch: the LIDs of the block, a bit each */
};

static bool may_be_lost(struct replay *replay, uint32_t sw, unsigned offset);

static bool may_be_lost_beyond(struct replay *replay, uint32_t sw, unsigned port, unsigned offset)
{
	if (port == NO_ROUTE)
		return true;

	int32_t peer = graph_port(replay->graph, sw, port)->peer;

	return peer != GRAPH_NONE && may_be_lost(replay, peer, offset);
}

static bool may_be_lost(struct replay *replay, uint32_t sw, unsigned offset)
{
	if (replay->fates[sw] == UNKNOWN) {
		replay->fates[sw] = MAY_BE_LOST; /* if the way leads back here */
		if (!may_be_lost_beyond(replay, sw, replay->before[sw][offset], offset) &&
		    !may_be_lost_beyond(replay, sw, replay->after[sw][offset], offset))
			replay->fates[sw] = ARRIVES;
	}
	return replay->fates[sw] == MAY_BE_LOST;
}

/* Returns the LIDs of the block that have no entry on some switch, before or after. */
static uint64_t land_wave(struct replay *replay, const struct wave *wave, unsigned block)
{
	uint32_t count = replay->graph->switch_count;
	uint64_t withdrawn = 0;

	memcpy(replay->before, replay->after, count * sizeof(*replay->after));
	for (const struct table_write *write = wave->writes; write < wave->writes + wave->count;
	     write++) {
		if (block < write->block || block >= write->block + write->block_count)
			continue;
		memcpy(replay->after[write->sw],
		       write->ports + (size_t)(block - write->block) * LFT_BLOCK_SIZE,
		       LFT_BLOCK_SIZE);
		for (unsigned offset = 0; offset < LFT_BLOCK_SIZE; offset++)
			if (replay->before[write->sw][offset] == NO_ROUTE ||
			    replay->after[write->sw][offset] == NO_ROUTE)
				withdrawn |= UINT64_C(1) << offset;
	}
	return withdrawn;
}

static void replay_block(struct replay *replay, const struct rollout *rollout, unsigned block)
{
	const struct graph *graph = replay->graph;

	for (size_t i = 0; i < rollout->wave_count; i++) {
		for_each_bit (offset, land_wave(replay, &rollout->waves[i], block)) {
			unsigned lid = block * LFT_BLOCK_SIZE + offset;
			const struct graph_end *end = lid_owner(graph, lid);

			if (!end || !end_carries_data(end) || end->absent || end->lid != lid)
				continue;
			memset(replay->fates, UNKNOWN, graph->switch_count);
			for (uint32_t sw = 0; sw < graph->switch_count; sw++)
				replay->lost[sw] |= (uint64_t)may_be_lost(replay, sw, offset)
						    << offset;
		}
	}
}

GArray *rollout_cuts(const struct rollout *rollout, const struct graph *graph,
		     const uint8_t *const *in_force)
{
	uint32_t count = graph->switch_count;
	GArray *cuts = g_array_new(false, false, sizeof(struct cut_route));
	g_autofree void *before = g_malloc_n(count, LFT_BLOCK_SIZE);
	g_autofree void *after = g_malloc_n(count, LFT_BLOCK_SIZE);
	g_autofree uint8_t *fates = g_malloc(count);
	g_autofree uint64_t *lost = g_new(uint64_t, count);
	struct replay replay = { graph, before, after, fates, lost };

	for (unsigned first = 0; rollout->cuts_hosts && first <= graph->top_lid;
	     first += LFT_BLOCK_SIZE) {
		for (uint32_t sw = 0; sw < count; sw++) {
			memcpy(replay.after[sw], in_force[sw] + first, LFT_BLOCK_SIZE);
			lost[sw] = 0;
		}
		replay_block(&replay, rollout, first / LFT_BLOCK_SIZE);
		for (uint32_t sw = 0; sw < count; sw++)
			for_each_bit (offset, graph_has_senders(graph, sw) ? lost[sw] : 0)
				g_array_append_vals(cuts, &(struct cut_route){ sw, first + offset },
						    1);
	}
	return cuts;
}
