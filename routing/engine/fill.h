/* Fresh tables, each entry a link that leads closer. */
#pragma once

#include "ib/guid.h"
#include "planes.h"
#include "reach.h"

/*
 * Makes each switch's table, with the entry for every port's base LID. With `planes`, hosts are
 * striped over them. Returns how many entries for hosts had a choice that no stripe settled.
 */
uint64_t fill_tables(const struct net *net, const struct reach *reach, const struct planes *planes,
		     uint8_t **tables);

/* Gives each further LID of a port the next choice after the one before it. */
void fill_further_lids(const struct net *net, const struct reach *reach,
		       const struct planes *planes, uint8_t **tables);

/* The choice with the least `load` by port for its rate; among equals the first from `start`. */
const struct link *least_loaded(const struct link *const *choices, unsigned count,
				const uint32_t *load, unsigned start);

/* A number that differs between switches and stays when others come and go. */
static inline unsigned switch_salt(const struct net *net, uint32_t sw)
{
	return guid_hash(&net->graph->switches[sw].guid) >> 8;
}
