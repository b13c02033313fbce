/* What a successor needs beside the tables, as routes_memo() writes it. */
#pragma once

#include "pins.h"

/* NULL if it is damaged or of another version. The rest is for the same `net`. */
struct memo *memo_read(GBytes *bytes, const struct net *net);
void memo_free(struct memo *memo);

uint64_t memo_options_digest(const struct memo *memo);
unsigned memo_lanes(const struct memo *memo);
struct pins *memo_pins(const struct memo *memo, const struct net *net);

/* Routes with no tables yet, or NULL if the fabric has since gained switches or cables. */
struct solution *memo_outline(const struct memo *memo, const struct net *net);
