/* Reads what a successor needs beside the tables: the record that routes_record() writes. */
#pragma once

#include "general/fixed_lanes.h"

/* NULL if it is damaged or of another version. The rest is for the same `net`. */
struct routes_record *record_read(GBytes *bytes, const struct network *net);
void record_free(struct routes_record *record);

uint64_t record_options_digest(const struct routes_record *record);
unsigned record_lanes(const struct routes_record *record);
struct known_lanes *record_known_lanes(const struct routes_record *record);
struct fixed_lanes *record_fixed_lanes(const struct routes_record *record,
				       const struct network *net);

/* Routes with no tables yet, or NULL if the fabric has since gained switches or cables. */
struct solution *record_outline(const struct routes_record *record, const struct network *net);
/* For ranks_new(), by switch. NULL unless the routes were our own, on a tree. For g_free(). */
uint32_t *record_tree_ranks(const struct routes_record *record, const struct network *net);
