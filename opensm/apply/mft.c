/*
 * Writes the multicast tables, in rounds: read what is unknown, plan, cut, graft, set the tops.
 *
 * While cables are cut out of a tree, the switches hold part of the old one; cables are grafted on
 * only when they hold nothing but part of the new one. So there is never a loop.
 *
 * Most joins and leaves cut no cable, and graft at most one branch. A round that has only such
 * patches to write looks at no switch but theirs.
 */
#include "apply/mft.h"

#include <string.h>

#include "apply/mft_plan.h"

enum {
	QUIET_MS = 2,	   /* joins are gathered until they pause for so long, */
	BATCH_MAX_MS = 50, /* or the first has waited this long */
	RETRY_MIN_MS = 100,
	RETRY_MAX_MS = 30000,
	INHERIT_MS = 30000,
};

typedef void step_fn(struct mft *mft);

struct mft {
	struct sm *sm;
	struct groups *groups;
	const struct routes *routes; /* the last that were published */
	struct timer *starter, *inheritance;
	uint64_t batch_started_ms; /* 0: no change waits */
	unsigned retry_ms;
	unsigned blocks; /* those that we look after */
	bool must_cut;	 /* a tree may use a port that was barred since the routes were published */
	bool must_plan;	 /* patches will not do for the next round */
	bool unchecked;	 /* the tables that a restart found may show members that the store lacks */
	GArray *patched; /* of uint64_t: the GUIDs of switches */
	struct waiters waiters;

	/* Sets of MLIDs, a word for each block. */
	uint32_t dirty[MFT_BLOCKS_MAX];	  /* for the next round */
	uint32_t planned[MFT_BLOCKS_MAX]; /* in this round */
	uint32_t wanting[MFT_BLOCKS_MAX]; /* the routes could not serve all members */
	uint32_t uncut[MFT_BLOCKS_MAX];	  /* a switch may forward where the new tree does not */

	/* The round. */
	bool running, again, failed;
	bool cut_short;	      /* a switch was silent, so Sets went unsent */
	step_fn *const *step; /* the next; a list ends with NULL */
	uint64_t number;      /* counts from 1 */
	struct pass *pass;
};

typedef void switch_fn(struct mft *mft, struct node *node);
typedef void cell_fn(struct mft *mft, struct node *node, unsigned block, unsigned position);

static void advance(struct mft *mft);

static void each_switch(struct mft *mft, switch_fn *visit)
{
	const struct graph *graph = mft->sm->routes->graph;

	for (uint32_t sw = 0; sw < graph->switch_count; sw++) {
		struct node *node = fabric_node(mft->sm->fabric, graph->switches[sw].guid);

		if (node && node->sw)
			visit(mft, node);
	}
}

static void each_planned_cell(struct mft *mft, struct node *node, cell_fn *visit)
{
	for (unsigned block = 0; block < mft->blocks; block++)
		for (unsigned position = 0; mft->planned[block] && mft_cell(node, block, position);
		     position++)
			visit(mft, node, block, position);
}

static void pass_ended(struct pass *pass)
{
	struct mft *mft = pass->arg;

	mft->pass = NULL;
	mft->failed |= pass->incomplete;
	mft->cut_short |= pass->stopped;
	advance(mft);
}

static void submit(struct mft *mft, struct node *node, uint32_t id, unsigned block,
		   const uint8_t *data)
{
	if (!node->present) {
		mft->failed = true;
		return;
	}
	if (!mft->pass)
		mft->pass = pass_start(mft->sm, NULL, NULL, pass_ended, mft);
	if (data)
		reconcile_set(mft->pass, node->ports, id, block, data, NULL);
	else
		reconcile_get(mft->pass, node->ports, id, block, NULL);
}

static void read_switch(struct mft *mft, struct node *node)
{
	const struct mft_state *state = mft_cover(node, mft->blocks);

	for (unsigned block = 0; block < state->blocks; block++)
		for (unsigned position = 0; position < state->positions; position++) {
			if (mft_cell(node, block, position)->known)
				continue;
			mft->planned[block] = UINT32_MAX;
			submit(mft, node, ATTR_MFT, mft_cell_number(block, position), NULL);
		}
}

static void read_unknown(struct mft *mft)
{
	unsigned used = groups_top_mlid(mft->groups) - LID_UNICAST_MAX;

	mft->blocks = MAX(mft->blocks, (used + MFT_BLOCK_SIZE - 1) / MFT_BLOCK_SIZE);
	each_switch(mft, read_switch);
}

static void take_dirty(struct mft *mft)
{
	for (unsigned block = 0; block < mft->blocks; block++) {
		mft->planned[block] |= mft->dirty[block];
		mft->dirty[block] = 0;
	}
}

static void check_members(struct mft *mft, struct node *node)
{
	struct port *port = mft->unchecked ? mft_surplus_receiver(node) : NULL;

	if (!port)
		return;
	mft->unchecked = false;
	timer_start(mft->inheritance, INHERIT_MS);
	sm_notify(mft->sm, unknown_member, port);
}

static void plan(struct mft *mft)
{
	if (mft->unchecked) {
		mft_plan(mft->sm, mft->groups, mft->planned, mft->blocks, false, mft->wanting);
		each_switch(mft, check_members);
		mft->unchecked = false;
	}
	for (unsigned block = 0; block < mft->blocks; block++)
		mft->wanting[block] &= ~mft->planned[block];
	mft_plan(mft->sm, mft->groups, mft->planned, mft->blocks, timer_running(mft->inheritance),
		 mft->wanting);
}

static void check_cell(struct mft *mft, struct node *node, unsigned block, unsigned position)
{
	const struct mft_cell *cell = mft_cell(node, block, position);

	mft->uncut[block] |= cell->known ? mft_surplus(node, cell, position) : UINT32_MAX;
}

static void check_switch(struct mft *mft, struct node *node)
{
	each_planned_cell(mft, node, check_cell);
	if (!node->sw->mft)
		memset(mft->uncut, 0xff, sizeof(mft->uncut));
}

static void find_uncut(struct mft *mft)
{
	memset(mft->uncut, 0, sizeof(mft->uncut));
	each_switch(mft, check_switch);
}

/* Writes all that is safe now. */
static void write_cell(struct mft *mft, struct node *node, unsigned block, unsigned position)
{
	const struct mft_cell *cell = mft_cell(node, block, position);
	uint16_t masks[MFT_BLOCK_SIZE];
	uint8_t data[SMP_DATA_SIZE];

	if (!cell->known || !memcmp(cell->held, cell->wanted, sizeof(cell->held)))
		return;

	uint16_t ends = mft_end_ports(node, position);

	for (unsigned i = 0; i < MFT_BLOCK_SIZE; i++)
		masks[i] = cell->wanted[i] &
			   (mft->uncut[block] >> i & 1 ? cell->held[i] | ends : UINT16_MAX);
	if (!memcmp(masks, cell->held, sizeof(masks)))
		return;
	mft_encode(masks, data);
	submit(mft, node, ATTR_MFT, mft_cell_number(block, position), data);
}

static void cut_cell(struct mft *mft, struct node *node, unsigned block, unsigned position)
{
	if (mft_surplus(node, mft_cell(node, block, position), position))
		write_cell(mft, node, block, position);
}

static void cut_switch(struct mft *mft, struct node *node)
{
	each_planned_cell(mft, node, cut_cell);
}

static void cut(struct mft *mft)
{
	each_switch(mft, cut_switch);
}

static void graft_switch(struct mft *mft, struct node *node)
{
	each_planned_cell(mft, node, write_cell);
}

static void graft(struct mft *mft)
{
	each_switch(mft, graft_switch);
	for (unsigned block = 0; block < mft->blocks; block++)
		mft->failed |= mft->uncut[block] & mft->planned[block];
}

/* The last round succeeded, and patches only add cables: there is nothing to cut. */
static void write_patches(struct mft *mft)
{
	memset(mft->uncut, 0, sizeof(mft->uncut));
	for (guint i = 0; i < mft->patched->len; i++) {
		struct node *node =
			fabric_node(mft->sm->fabric, g_array_index(mft->patched, uint64_t, i));

		if (node && node->sw && node->sw->mft) {
			node->sw->mft->patched = false;
			graft_switch(mft, node);
		}
	}
	g_array_set_size(mft->patched, 0);
}

/*
 * The top moves by whole blocks, so few new groups cost a Set on every switch. It rises only over
 * blocks that are free of loops, and does not fall over inherited trees while they are kept.
 */
static void set_top(struct mft *mft, struct node *node)
{
	const struct mft_state *state = node->sw->mft;
	unsigned held = wire_get(node->sw->info, SI_MULTICAST_TOP), blocks = 0;
	unsigned capacity = wire_get(node->sw->info, SI_MULTICAST_CAP);
	uint8_t data[SMP_DATA_SIZE];

	if (!state || !port_can(&node->ports[0], CAP_MULTICAST_TOP))
		return;
	while (blocks < state->blocks && !mft->uncut[blocks])
		blocks++;

	unsigned top =
		MIN(LID_UNICAST_MAX + MIN(blocks * MFT_BLOCK_SIZE, capacity), LID_MULTICAST_MAX);
	bool may_fall = blocks == state->blocks && !timer_running(mft->inheritance) &&
			mft->sm->config->use_mfttop && !state->top_refused;

	if ((top < held || !held) && !may_fall)
		top = held;
	if (top == held && !state->top_unsure)
		return;
	/* LinearFDBTop would be written too. */
	if (!node->present || node->sw->info_stale ||
	    wire_get(node->sw->info, SI_LINEAR_TOP) == TOP_UNKNOWN) {
		mft->failed = true;
		return;
	}
	switch_settings(node, data);
	wire_set(data, SI_MULTICAST_TOP, top);
	switch_set_begins(node, data);
	submit(mft, node, MULTICAST_TOP, 0, data);
}

static void set_tops(struct mft *mft)
{
	each_switch(mft, set_top);
}

static void end_round(struct mft *mft)
{
	bool failed = mft->failed && mft->sm->serving;

	for (unsigned block = 0; failed && block < mft->blocks; block++)
		mft->dirty[block] |= mft->planned[block];
	memset(mft->planned, 0, sizeof(mft->planned));
	mft->must_plan |= failed;
	mft->retry_ms = failed ? CLAMP(2 * mft->retry_ms, RETRY_MIN_MS, RETRY_MAX_MS) : 0;

	/* Whoever is called may ask for the next round, which must not start inside this one. */
	waiters_wake(&mft->waiters, mft->number, !mft->cut_short);
	mft->running = false;
	if (mft->again)
		timer_start(mft->starter, 0);
	else if (failed && !timer_running(mft->starter))
		timer_start(mft->starter, mft->retry_ms);
}

static void advance(struct mft *mft)
{
	while (!mft->pass && *mft->step && mft->sm->serving)
		(*mft->step++)(mft);
	if (!mft->pass)
		end_round(mft);
}

static void start_round(void *arg)
{
	static step_fn *const patching[] = { take_dirty, write_patches, NULL };
	static step_fn *const planning[] = {
		read_unknown, take_dirty, plan, find_uncut, cut, find_uncut, graft, set_tops, NULL,
	};
	struct mft *mft = arg;

	mft->again = mft->running;
	if (mft->running)
		return;
	timer_stop(mft->starter);
	mft->batch_started_ms = 0;
	mft->running = true;
	mft->failed = mft->cut_short = false;
	mft->step = mft->must_plan || mft->must_cut ? planning : patching;
	mft->must_plan = false;
	mft->number++;
	advance(mft);
}

static void start_soon(struct mft *mft)
{
	mft->must_plan = true;
	if (mft->sm->serving)
		timer_start(mft->starter, 0);
}

/* While inherited trees are kept, only the plan knows whether a port may be taken out. */
static bool patch(struct mft *mft, unsigned index, uint64_t port_guid, bool receives)
{
	if (mft->must_plan || (!receives && timer_running(mft->inheritance)))
		return false;

	bool whole = !mlids_has(mft->wanting, index);

	return mft_patch(mft->sm, index, port_guid, receives, whole, mft->patched);
}

void mft_on_mlid_changed(struct mft *mft, uint16_t mlid, uint64_t port_guid, bool receives)
{
	uint64_t now_ms = loop_now_ms(mft->sm->loop);

	mlids_add(mft->dirty, mlid - LID_MULTICAST_MIN);
	mft->must_plan = !patch(mft, mlid - LID_MULTICAST_MIN, port_guid, receives);
	if (!mft->batch_started_ms)
		mft->batch_started_ms = now_ms;
	if (now_ms - mft->batch_started_ms < BATCH_MAX_MS || !timer_running(mft->starter))
		timer_start(mft->starter, QUIET_MS);
}

static void inheritance_ended(void *arg)
{
	struct mft *mft = arg;

	groups_expel_unrenewed(mft->groups);
	memset(mft->dirty, 0xff, sizeof(mft->dirty));
	start_soon(mft);
}

static void find_rewired(struct mft *mft, struct node *node)
{
	mft->must_plan |= !node->sw->mft; /* it may hold anything */
	if (node->needs_setup)
		mft->must_cut |=
			mft_bar_rewired(node, mft->sm->routes->graph, mft->blocks, mft->dirty);
}

void mft_on_discovered(struct mft *mft)
{
	if (mft->sm->serving)
		each_switch(mft, find_rewired);
}

/* A switch outside the routes misses our writes, so it is read again if it returns. */
void mft_on_published(struct mft *mft)
{
	mft->must_cut = false;
	for_each_node (node, mft->sm->fabric) {
		if (!node->sw || !node->sw->mft)
			continue;
		node->sw->mft->barred = (struct port_set){ 0 };
		if (graph_find_switch(mft->sm->routes->graph, node->guid) == GRAPH_NONE)
			g_clear_pointer(&node->sw->mft, g_free);
	}
	if (mft->routes)
		mft_find_affected(mft->sm, mft->routes, mft->dirty);
	for (unsigned block = 0; block < mft->blocks; block++)
		mft->dirty[block] |= mft->wanting[block];
	routes_unref(mft->routes);
	mft->routes = routes_ref(mft->sm->routes);
	start_soon(mft);
}

/* Another master may write, or has written. */
void mft_on_serving_changed(struct mft *mft)
{
	for_each_node (node, mft->sm->fabric)
		if (node->sw)
			g_clear_pointer(&node->sw->mft, g_free);
	mft->blocks = 0;
	mft->unchecked = !mft->sm->predecessor_lid;
	if (mft->pass)
		pass_stop(mft->pass);
	if (!mft->sm->serving)
		timer_stop(mft->inheritance);
	start_soon(mft);
}

struct mft *mft_new(struct sm *sm, struct groups *groups)
{
	struct mft *mft = g_new0(struct mft, 1);

	mft->sm = sm;
	mft->groups = groups;
	mft->starter = timer_new(sm->loop, start_round, mft);
	mft->inheritance = timer_new(sm->loop, inheritance_ended, mft);
	mft->patched = g_array_new(false, false, sizeof(uint64_t));
	return mft;
}

void mft_free(struct mft *mft)
{
	if (mft->pass)
		pass_abandon(mft->pass);
	timer_free(mft->starter);
	timer_free(mft->inheritance);
	routes_unref(mft->routes);
	g_array_unref(mft->patched);
	waiters_clear(&mft->waiters);
	g_free(mft);
}

void mft_when_written(struct mft *mft, waiter_fn *then, void *arg)
{
	waiters_add(&mft->waiters, mft->number + 1, then, arg);
	mft->must_plan = true;
	start_round(mft);
}

void mft_keep_inherited(struct mft *mft)
{
	timer_start(mft->inheritance, INHERIT_MS);
	groups_await_rejoins(mft->groups);
}

void mft_bar(struct mft *mft, const struct graph *graph, const bool *barred)
{
	for (uint32_t sw = 0; barred && mft->sm->serving && sw < graph->switch_count; sw++) {
		struct node *node = fabric_node(mft->sm->fabric, graph->switches[sw].guid);

		for (unsigned p = 1; node && node->sw && p <= graph->switches[sw].port_count; p++)
			if (barred[graph->switches[sw].first_port + p])
				mft->must_cut |= mft_bar_port(node, p, mft->blocks, mft->dirty);
	}
}

bool mft_blocks_activation(const struct mft *mft)
{
	return mft->must_cut;
}
