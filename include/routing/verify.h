/*
 * The verifier. It shares no code with the engines and believes nothing that they say.
 *
 * It passes tables in which every switch reaches every LID, over no excluded cable, and in which no
 * cycle of channels can wait on itself (a credit loop), whatever multicast trees are added.
 */
#pragma once

#include <glib.h>

#include "routing/graph.h"

/* All that decides which way a packet takes, and on which VLs. */
struct forwarding {
	const struct graph *graph;
	const uint8_t *const *tables; /* by switch, graph_table_size() bytes: exit port by LID */

	unsigned lanes; /* at least 1; between switches, a lane is the VL of its number */
	const uint8_t *pair_lanes; /* by source switch * switch_count + target switch; NULL: 0 */

	/*
	 * By port of the graph: the cables that multicast may use, each marked at one end. All
	 * switches but one have a marked port. Any tree in which no switch uses two of its marked
	 * ports is verified, on lane 0. NULL leaves multicast out.
	 */
	const bool *upward;

	/*
	 * For tables made elsewhere: only traffic between adapters must be free of credit loops.
	 * Other managers let the rare packets from and to switches turn where they like.
	 */
	bool adapters_only;
};

#define VERIFY_ERROR g_quark_from_static_string("verify")

enum verify_error {
	VERIFY_NO_ROUTE,
	VERIFY_EXCLUDED,
	VERIFY_FORWARDING_LOOP,
	VERIFY_BAD_LANE,
	VERIFY_BAD_MULTICAST,
	VERIFY_CREDIT_LOOP,
};

/* The channel dependency graph of tables that passed. It borrows all that its `struct forwarding`
 * points to. */
struct verified;

/*
 * NULL, with the place and the cause, unless all is well. With an `earlier` result, which may be of
 * any graph, only what differs from it is examined; the verdict is the same.
 */
struct verified *verify_forwarding(const struct forwarding *forwarding,
				   const struct verified *earlier, GError **error);

/* The VL that each SL takes out of a port; 15 drops it. */
struct sl2vl {
	uint8_t vls[SL_COUNT];
};

/*
 * Whether verified routes are free of credit loops under these tables, given by port of the graph.
 * A path on lane n may have any SL that leaves the remainder n when divided by `sl_stride`.
 */
bool verify_sl2vl(const struct verified *verified, const struct sl2vl *tables, unsigned sl_stride,
		  GError **error);

const struct forwarding *verified_forwarding(const struct verified *verified);
void verified_free(struct verified *verified);
