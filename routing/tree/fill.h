/* Fresh tables, each entry a link that leads closer. */
#pragma once

#include "common/distances.h"
#include "spine_groups.h"

/*
 * Makes each switch's table, with the entry for every port's base LID. With `groups`, hosts follow
 * D-mod-K. Returns how many entries for hosts had several next hops and were chosen by load
 * instead.
 */
uint64_t fill_tables(const struct network *net, const struct distances *distances,
		     const struct spine_groups *groups, uint8_t **tables);

/* With LMC: gives each further LID of a port the next hop after that of the LID before it. */
void fill_further_lids(const struct network *net, const struct distances *distances,
		       const struct spine_groups *groups, uint8_t **tables);
