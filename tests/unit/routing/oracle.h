/*
 * A slow and plain judge of forwarding tables, to test the verifier and the write order against.
 * It follows every packet from every switch, and shares no code with them.
 */
#pragma once

#include "routing/multicast.h"

struct verdict {
	bool forwarding_loop, credit_loop;
	bool bad_cable;	 /* a packet takes a excluded cable, or a VL that its cable lacks */
	unsigned broken; /* pairs of a switch and a LID with no way between them */
};

struct trial {
	struct forwarding forwarding; /* a NULL table drops everything */
	bool pending_drops;
	bool *arrives;			/* out, if given: by switch * graph_table_size() + LID */
	const struct tree_switch *tree; /* if given, its `wanted` masks make turns too */
};

struct verdict judge(const struct trial *trial);

static inline bool is_sound(struct verdict verdict)
{
	return !verdict.forwarding_loop && !verdict.credit_loop && !verdict.bad_cable &&
	       !verdict.broken;
}

/* Tables that a test may change. */
struct copy {
	struct forwarding forwarding;
	uint8_t **tables;
};

/* What the switches of `graph` hold if `routes`, of any graph or NULL, were written. */
struct copy copy_tables(const struct graph *graph, const struct forwarding *routes);
void copy_free(struct copy *copy);
