/* Judges tables that another manager wrote, whatever they hold. Pure and thread-safe. */
#pragma once

#include "routing/routes.h"

enum hole_cause {
	HOLE_NO_ENTRY,
	HOLE_DEAD_PORT, /* it has no link, or one that is not Active */
	HOLE_WRONG_END, /* the packet is delivered to another port than its LID's */
	HOLE_CIRCLE,	/* a forwarding loop */
};

/* A place where packets between hosts are lost. */
struct black_hole {
	uint32_t sw;
	uint8_t port; /* the entry, which may be NO_ROUTE or a port that the switch lacks */
	enum hole_cause cause;
	uint16_t lid;	/* the first that is lost here */
	uint64_t pairs; /* of a sender and a LID */
};

struct audit {
	/*
	 * The tables, with each entry that does not arrive replaced by one that does, so that
	 * whatever follows routes can follow these. They are not verified: never write them.
	 */
	const struct routes *routes;
	GArray *black_holes; /* those that lose the most pairs first */
	uint64_t lost_pairs;
	/* Entries that do not arrive, but that no packet between hosts starts with. */
	uint64_t other_lost_entries;
	/*
	 * The cables of a credit loop among adapters that all send on one VL, or NULL. LIDs that
	 * some adapter cannot reach are left out of the search.
	 */
	char *credit_loop;
};

/* `tables` is by switch, each graph_table_size() bytes. Every switch has a LID. */
struct audit *audit_new(const struct graph *graph, const uint8_t *const *tables);
void audit_free(struct audit *audit);
