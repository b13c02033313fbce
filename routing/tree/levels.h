/* The levels of a fat tree or dragonfly+, found from where the hosts are. */
#pragma once

#include "common/network.h"

enum { LEVELS_MAX = 8 };

/*
 * By switch, 0 for a leaf; NULL if the fabric is not built in levels. `roots`, if any of them is in
 * the fabric, are the top level. Needs network_list_hosts().
 */
uint8_t *levels_find(const struct network *net, const GArray *roots);

/* Such as "fat tree of 3 levels". The caller frees it. */
char *levels_describe(const struct network *net, const uint8_t *levels);
