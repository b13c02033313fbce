/*
 * The channel dependency graph. A channel is one VL of one exit port. A turn says that a packet in
 * one channel may wait for another, at the next switch. There is no credit loop exactly if the
 * channels can be ranked so that every turn ascends.
 */
#pragma once

#include <string.h>

#include "routing/verify.h"

struct turns {
	const struct graph *graph;
	unsigned vls;
	unsigned row_words;
	uint32_t channel_count;
	uint64_t *rows;	 /* by channel: a bit for each channel of the switch that it leads to */
	uint32_t *ranks; /* by channel, from 1 */
	bool ranked;	 /* every turn ascends */
};

struct verified {
	struct forwarding forwarding;
	struct turns turns; /* ranked; at least those in use */
};

void turns_init(struct turns *turns, const struct graph *graph, unsigned vls);
void turns_copy(struct turns *turns, const struct turns *from);
/*
 * Gives new turns those of an older graph, as far as their cables are left, and their ranks. `was`
 * matches the switches. False if the two are laid out differently.
 */
bool turns_inherit(struct turns *turns, const struct turns *from, const int32_t *was);
void turns_clear(struct turns *turns);

/*
 * Both channels are of cables between switches, and `to` starts where `from` ends. Threads may add
 * turns at once, from different channels.
 */
void turns_add(struct turns *turns, uint32_t from, uint32_t to);
bool turns_have(const struct turns *turns, uint32_t from, uint32_t to);
/* Adds every turn that a multicast tree may make at a switch, on lane 0. */
void turns_add_multicast(struct turns *turns, const bool *upward, uint32_t sw);

/* Ranks the channels. Returns NULL, or else a cycle of channels (uint32_t), last one first. */
GArray *turns_rank(struct turns *turns);

typedef unsigned turn_price_fn(void *arg, uint32_t from, uint32_t to);

/*
 * Ranks them whatever it takes: each cycle loses its cheapest turn. Returns the lowest price paid,
 * or UINT_MAX if there was no cycle.
 */
unsigned turns_rank_at_a_price(struct turns *turns, turn_price_fn *price, void *arg);

static inline uint64_t *turns_row(const struct turns *turns, uint32_t channel)
{
	return &turns->rows[(size_t)channel * turns->row_words];
}

static inline bool row_has(const uint64_t *row, size_t bit)
{
	return row[bit / 64] >> bit % 64 & 1;
}

/* The channel that bit 0 of a channel's row stands for. */
static inline uint32_t first_after(const struct turns *turns, uint32_t channel)
{
	int32_t peer = turns->graph->ports[channel / turns->vls].peer;

	return peer == GRAPH_NONE ? 0 : turns->graph->switches[peer].first_port * turns->vls;
}

/* Each channel `to` that packets in `from` may wait for. `break` does not leave it. */
#define for_each_turn(to, turns, from)                                                \
	for (uint32_t to##_word = 0, to; to##_word < (turns)->row_words; to##_word++) \
		for_each_bit (to##_bit, turns_row(turns, from)[to##_word])            \
			if ((to) = first_after(turns, from) + to##_word * 64 + to##_bit, true)

/* The far end of a cable between switches. Both are ports of the graph. */
static inline uint32_t far_port(const struct graph *graph, uint32_t port)
{
	return graph->switches[graph->ports[port].peer].first_port + graph->ports[port].peer_port;
}

static inline bool carries_multicast(const struct graph *graph, const bool *upward, uint32_t port)
{
	return graph->ports[port].peer != GRAPH_NONE &&
	       (upward[port] || upward[far_port(graph, port)]);
}

/* A tree may join two ports of a switch that lead to different neighbours, unless both lead up. */
static inline bool multicast_joins(const struct graph *graph, const bool *upward, uint32_t a,
				   uint32_t b)
{
	return !(upward[a] && upward[b]) && graph->ports[a].peer != graph->ports[b].peer;
}

/* With one lane for all traffic, an entry and the next one make a turn, whoever sent the packet. */
static inline bool forwarding_has_one_lane(const struct forwarding *forwarding)
{
	return forwarding->lanes == 1 && !forwarding->pair_lanes && !forwarding->adapters_only;
}

static inline uint32_t lane_channel(const struct verified *verified, uint32_t port, unsigned lane)
{
	return port * verified->turns.vls + lane;
}

/* By switch: whether the traffic that starts there counts for credit loops. For g_free(). */
bool *forwarding_senders(const struct forwarding *forwarding);

/* The lane of a sender's packets to an end, or GRAPH_NONE if they do not count. */
static inline int forwarding_lane(const struct forwarding *forwarding, uint32_t sender,
				  const struct graph_end *to)
{
	if (forwarding->adapters_only && to->kind == END_SWITCH)
		return GRAPH_NONE;
	if (!forwarding->pair_lanes)
		return 0;
	return forwarding->pair_lanes[(size_t)sender * forwarding->graph->switch_count + to->sw];
}
