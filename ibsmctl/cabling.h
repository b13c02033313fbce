/* How the fabric differs from a saved ibnetdiscover file. */
#pragma once

#include "cli.h"

/* Appends a finding for each difference. Errors outside CLI_ERROR are about the file. */
bool compare_cabling(struct cli *cli, const char *path, json_t *findings, GError **error);

json_t *add_finding(json_t *findings, unsigned rank, const char *kind, const char *place,
		    const char *problem, const char *evidence, const char *remedy);
