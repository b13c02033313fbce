/* What routing sees of a fabric. Built once, then immutable and shared between threads. */
#pragma once

#include "ib/rate.h"
#include "ib/smp.h"

enum { GRAPH_NONE = -1, GRAPH_NAME_SIZE = NODE_DESCRIPTION_SIZE + 1 };

enum link_flag {
	LINK_EXCLUDED = 1, /* damped or drained: it forwards, but new tables must not use it */
	LINK_PENDING = 2,  /* not Active yet: it drops packets until the rollout activates it */
	LINK_STRANGER = 4, /* Active towards a node that was left out, and that may still send */
	LINK_ODD = 8,	   /* excluded by routing itself, because it does not fit the tree */
};

/* One port of a switch. Both ends of a cable hold the same mode, MTU, VLs and flags. */
struct graph_port {
	int32_t peer; /* the switch at the far end, or GRAPH_NONE; loopback cables are left out */
	int32_t end;  /* the end port here (on port 0, the switch's own), or GRAPH_NONE */
	uint8_t peer_port;
	uint8_t flags;
	struct link_mode mode;
	uint8_t mtu; /* a code */
	uint8_t vls; /* a count */
};

struct graph_switch {
	uint64_t guid;
	uint32_t first_port; /* where its port 0 is in graph.ports */
	uint8_t port_count;  /* without port 0 */
};

enum end_kind {
	END_HOST,
	END_ROUTER,
	END_HELPER, /* an adapter inside a switch (SHARP): reachable, but no job runs on it */
	END_SWITCH,
};

/* A port that owns LIDs. */
struct graph_end {
	uint64_t guid; /* of the port */
	uint64_t node_guid;
	int32_t sw; /* GRAPH_NONE on a fabric of two hosts back to back */
	uint16_t lid;
	uint8_t lmc;
	uint8_t sw_port;
	uint8_t kind;
	bool absent; /* switched off for now; routed like the rest, so its return moves nothing */
	struct link_mode mode;
	uint8_t mtu;
	char name[GRAPH_NAME_SIZE];
};

/* A further LID of an end, anywhere in the LID space. Every switch forwards it as it does `base`.
 */
struct virtual_lid {
	uint16_t lid, base;
};

/* The switches are connected without the excluded links. */
struct graph {
	struct graph_switch *switches; /* in order of GUID */
	struct graph_port *ports;
	struct graph_end *ends; /* in order of LID */
	int32_t *end_of_lid;	/* 0 to top_lid: an end, or GRAPH_NONE */
	struct virtual_lid
		*virtual_lids; /* in order of LID; the caller may give some, from g_new() */
	uint32_t switch_count, port_count, end_count, virtual_lid_count;
	uint16_t top_lid;
};

/*
 * The caller fills the switches (GUID, port_count and first_port), the ends and the cables
 * between switches, then calls graph_finalise(), which derives the rest from the ends.
 */
struct graph *graph_new(uint32_t switch_count, uint32_t port_count, uint32_t end_count);
void graph_finalise(struct graph *graph);
struct graph *graph_copy(const struct graph *graph);
/* From a draft whose switches and ends are in any order. Ends with LID 0 are left out. */
struct graph *graph_sorted(const struct graph *draft);
const struct graph *graph_ref(const struct graph *graph);
void graph_unref(const struct graph *graph);

int32_t graph_find_switch(const struct graph *graph, uint64_t guid);
/* By switch: its index in `before`, or GRAPH_NONE unless it had the same ports there. For g_free().
 */
int32_t *graph_match_switches(const struct graph *graph, const struct graph *before);

static inline struct graph_port *graph_port(const struct graph *graph, uint32_t sw, unsigned port)
{
	return &graph->ports[graph->switches[sw].first_port + port];
}

static inline bool end_carries_data(const struct graph_end *end)
{
	return end->kind == END_HOST || end->kind == END_ROUTER;
}

/* Whether a port has the cable to another switch that it had, with `was` as matched above. */
static inline bool port_kept_cable(const struct graph_port *port, const struct graph_port *old,
				   const int32_t *was)
{
	return port->peer != GRAPH_NONE && old->peer != GRAPH_NONE &&
	       was[port->peer] == old->peer && port->peer_port == old->peer_port;
}

static inline bool port_is_usable(const struct graph_port *port)
{
	return port->peer != GRAPH_NONE && !(port->flags & LINK_EXCLUDED);
}

/* NULL if no port has it. Takes any LID. */
static inline const struct graph_end *lid_owner(const struct graph *graph, unsigned lid)
{
	int32_t end = lid <= graph->top_lid ? graph->end_of_lid[lid] : GRAPH_NONE;

	return end == GRAPH_NONE ? NULL : &graph->ends[end];
}

/* Whether adapters' traffic can enter the fabric at a switch. */
bool graph_has_senders(const struct graph *graph, uint32_t sw);

#define for_each_bit(bit, mask)                                       \
	for (uint64_t bit##_left = (mask), bit;                       \
	     bit##_left && (bit = __builtin_ctzll(bit##_left), true); \
	     bit##_left &= bit##_left - 1)

/* Bytes in a forwarding table that covers the graph: whole blocks. */
static inline size_t graph_table_size(const struct graph *graph)
{
	return ((size_t)graph->top_lid / LFT_BLOCK_SIZE + 1) * LFT_BLOCK_SIZE;
}

/* The first block from `block` on in which two tables of `count` blocks differ, or `count`. */
size_t next_difference(const uint8_t *a, const uint8_t *b, size_t block, size_t count);

#define for_each_difference(block, a, b, count)                                 \
	for (size_t block = next_difference(a, b, 0, count); (block) < (count); \
	     (block) = next_difference(a, b, (block) + 1, count))

/* Whether two LIDs are of one switch, and every other switch sends them the same way. */
bool lids_go_alike(const struct graph *graph, const uint8_t *const *tables, unsigned a, unsigned b);

/* For qsort() of pointers to ends: in natural order of name (h2 before h10), as jobs rank them. */
int compare_end_names(const void *a, const void *b);

/* The kind of an adapter, from the little that tells a SHARP node from a host. */
enum end_kind graph_adapter_kind(const char *description, unsigned device_id);
