/* Finds the blocks that differ, has them ordered, and gathers the writes into waves. */
#include "detour.h"
#include "transition.h"

enum { MEMORY_CHUNK_SIZE = 16384, STAGES_MAX = 32 };

struct owned_rollout {
	struct rollout public;
	GPtrArray *waves;
	GStringChunk *memory;
};

uint8_t *edit_state(struct transition *transition, uint32_t sw)
{
	if (!transition->copies[sw])
		transition->state[sw] = transition->copies[sw] =
			g_memdup2(transition->state[sw], graph_table_size(transition->graph));
	return transition->copies[sw];
}

/* A copy is dropped as soon as it equals the target, or most tables would be there three times. */
void set_state(struct transition *transition, uint32_t sw, size_t block, const uint8_t *ports)
{
	const uint8_t *target = transition->target->tables[sw];
	uint8_t *state = edit_state(transition, sw);
	size_t count = transition->block_count;

	memcpy(state + block * LFT_BLOCK_SIZE, ports, LFT_BLOCK_SIZE);
	/* Blocks are changed in order, so a difference is found sooner ahead. */
	if (next_difference(state, target, block, count) < count ||
	    next_difference(state, target, 0, block) < block)
		return;
	g_clear_pointer(&transition->copies[sw], g_free);
	transition->state[sw] = target;
}

void add_write(struct transition *transition, unsigned wave, struct table_write write)
{
	if (transition->is_a_stop || write.ports != transition->target->tables[write.sw] +
							    (size_t)write.block * LFT_BLOCK_SIZE)
		write.ports = (uint8_t *)g_string_chunk_insert_len(
			transition->memory, (const char *)write.ports,
			(gssize)write.block_count * LFT_BLOCK_SIZE);
	if (wave == transition->waves->len)
		g_ptr_array_add(transition->waves, g_array_new(false, false, sizeof(write)));
	g_array_append_val((GArray *)transition->waves->pdata[wave], write);
}

static void find_changes(struct transition *transition)
{
	size_t count = transition->block_count;

	for (uint32_t sw = 0; sw < transition->graph->switch_count; sw++) {
		const uint8_t *table = transition->target->tables[sw];
		const uint8_t *start = transition->state[sw] = transition->in_force[sw] ?: table;

		for_each_difference (block, start, table, count)
			changed_in(transition, block)[sw] = true;
	}
}

/* Returns the number of waves before activation. */
static size_t run_stages(struct transition *transition)
{
	size_t early_waves = 0;
	enum stage_kind kind = STAGE_PATIENT;
	bool done = false;

	for (unsigned stage = 1; !done; stage++) {
		turns_copy(&transition->turns, transition->goal);
		begin_stage(transition, stage < STAGES_MAX ? kind : STAGE_FORCED);

		guint waves = transition->waves->len;

		if (!transition->activated)
			early_waves = waves;
		transition->activated = true;
		done = order_changes(transition);
		turns_clear(&transition->turns);
		kind += transition->waves->len == waves;
	}
	return early_waves;
}

static int compare_writes(const void *left, const void *right)
{
	const struct table_write *a = left, *b = right;

	return a->sw != b->sw ? (a->sw > b->sw) - (a->sw < b->sw) : a->block - b->block;
}

/* Sorts the writes and joins those that follow one another. */
static struct wave gather(GArray *array)
{
	g_array_sort(array, compare_writes);

	struct table_write *writes = (struct table_write *)array->data, *last = writes;

	for (const struct table_write *write = writes + 1; write < writes + array->len; write++) {
		if (write->sw == last->sw && write->block == last->block + last->block_count &&
		    write->ports == last->ports + (size_t)last->block_count * LFT_BLOCK_SIZE)
			last->block_count += write->block_count;
		else
			*++last = *write;
	}
	return (struct wave){ writes, last - writes + 1 };
}

static struct owned_rollout *begin_rollout(void)
{
	struct owned_rollout *owned = g_new0(struct owned_rollout, 1);

	owned->waves = g_ptr_array_new_with_free_func((GDestroyNotify)g_array_unref);
	owned->memory = g_string_chunk_new(MEMORY_CHUNK_SIZE);
	return owned;
}

static struct transition begin_transition(struct owned_rollout *owned,
					  const struct verified *target,
					  const uint8_t *const *in_force)
{
	const struct graph *graph = target->forwarding.graph;
	size_t block_count = graph_table_size(graph) / LFT_BLOCK_SIZE;
	struct transition transition = {
		.verified = target,
		.target = &target->forwarding,
		.graph = graph,
		.block_count = block_count,
		.senders = forwarding_senders(&target->forwarding),
		.in_force = in_force,
		.goal = &target->turns,
		.state = g_new(const uint8_t *, graph->switch_count),
		.copies = g_new0(uint8_t *, graph->switch_count),
		.changed = g_malloc0(block_count * graph->switch_count + 1),
		.waves = owned->waves,
		.memory = owned->memory,
	};

	find_changes(&transition);
	return transition;
}

/* Adds its waves to the rollout, and frees the rest. */
static void finish_transition(struct transition *transition, struct rollout *rollout)
{
	bool is_first = !transition->activated;
	size_t early_waves = run_stages(transition);

	if (is_first)
		rollout->waves_before_activation = early_waves;
	rollout->interrupted += transition->interrupted;
	rollout->cuts_hosts |= transition->cuts_hosts;
	for (uint32_t sw = 0; sw < transition->graph->switch_count; sw++)
		g_free(transition->copies[sw]);
	turns_clear(&transition->widened);
	turns_clear(&transition->inherited);
	g_free(transition->old_upward);
	g_free(transition->senders);
	g_free(transition->state);
	g_free(transition->copies);
	g_free(transition->changed);
}

static struct rollout *finish_rollout(struct owned_rollout *owned)
{
	struct rollout *rollout = &owned->public;

	rollout->wave_count = owned->waves->len;
	rollout->waves = g_new(struct wave, rollout->wave_count);
	for (size_t i = 0; i < rollout->wave_count; i++)
		rollout->waves[i] = gather(owned->waves->pdata[i]);
	return rollout;
}

struct rollout *rollout_around_trees(const struct routes *target, const uint8_t *const *in_force,
				     const struct routes *trees_planned_on,
				     const struct multicast_tables *trees)
{
	struct owned_rollout *owned = begin_rollout();
	struct rollout *rollout = &owned->public;
	struct transition transition = begin_transition(owned, target->verified, in_force);

	if (trees_planned_on)
		rollout->barred = admit_trees(&transition, trees_planned_on);
	if (trees)
		admit_inherited_trees(&transition, trees, &rollout->barred);
	finish_transition(&transition, rollout);
	return finish_rollout(owned);
}

/* The multicast trees keep only the cables that are in every tree of the detour. */
static struct rollout *take_detour(struct detour *detour, const struct verified *target,
				   const uint8_t *const *in_force, const bool *old_upward)
{
	const struct graph *graph = target->forwarding.graph;
	struct owned_rollout *owned = begin_rollout();
	struct rollout *rollout = &owned->public;
	g_autofree bool *lasting = detour_lasting(detour);
	const struct verified *stop = NULL;

	rollout->barred = g_new0(bool, graph->port_count);
	for (uint32_t port = 0; port < graph->port_count; port++)
		if (old_upward[port] && !lasting[port])
			rollout->barred[port] = rollout->barred[far_port(graph, port)] = true;
	while (stop != target && !rollout->cuts_hosts) {
		const struct verified *next = detour_next(detour) ?: target;
		struct transition transition =
			begin_transition(owned, next, stop ? stop->forwarding.tables : in_force);

		transition.activated = stop;
		transition.is_a_stop = next != target;
		transition.old_upward = g_memdup2(lasting, graph->port_count * sizeof(*lasting));
		finish_transition(&transition, rollout);
		stop = next;
	}
	return finish_rollout(owned);
}

struct rollout *rollout_new(const struct routes *target, const uint8_t *const *in_force,
			    const struct routes *trees_planned_on)
{
	struct rollout *direct = rollout_around_trees(target, in_force, trees_planned_on, NULL);

	if (!direct->cuts_hosts || !trees_planned_on)
		return direct;

	const struct forwarding *old = &trees_planned_on->verified->forwarding;
	struct detour *detour = detour_new(old, &target->verified->forwarding);

	if (!detour)
		return direct;

	struct rollout *indirect = take_detour(detour, target->verified, in_force, old->upward);
	bool gentle = !indirect->cuts_hosts;

	detour_free(detour);
	rollout_free(gentle ? direct : indirect);
	return gentle ? indirect : direct;
}

void rollout_free(struct rollout *rollout)
{
	struct owned_rollout *owned = (struct owned_rollout *)rollout;

	if (!owned)
		return;
	g_ptr_array_unref(owned->waves);
	g_string_chunk_free(owned->memory);
	g_free(rollout->waves);
	g_free(rollout->barred);
	g_free(owned);
}
