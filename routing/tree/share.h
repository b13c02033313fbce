/* Moves no more routes than it takes to give a new cable its share, or to relieve a slow one. */
#pragma once

#include "common/solution.h"
#include "routing/quality.h"

/*
 * Up/down routes `kept`, with the paths that `fresh` ones take over links which `kept` leaves
 * nearly idle, and round links which it overloads. Both are for the switches and ends of `net`,
 * and come with their quality. Not verified; NULL if there is no such link.
 */
struct solution *share_links(const struct network *net, const struct solution *kept,
			     const struct quality *kept_quality, const struct solution *fresh,
			     const struct quality *fresh_quality);
