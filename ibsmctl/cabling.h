/* How the fabric differs from a saved ibnetdiscover file, or from a design. */
#pragma once

#include "cli.h"
#include "routing/topology.h"

/* Appends a finding for each difference. Errors outside CLI_ERROR are about the file. */
bool compare_cabling(struct cli *cli, const char *path, json_t *findings, GError **error);

json_t *add_finding(json_t *findings, unsigned rank, const char *kind, const char *place,
		    const char *problem, const char *evidence, const char *remedy);

/* design.c: a node that has only a name gets the GUID of its live namesake, or else 0. */
bool identify_design(struct topology *design, const struct topology *live, GError **error);
