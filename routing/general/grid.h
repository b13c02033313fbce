/* Meshes, tori and hypercubes, whole or with parts missing. A ring of four is two dimensions. */
#pragma once

#include "common/network.h"

enum { GRID_DIMENSIONS_MAX = 16 };

struct grid {
	unsigned dimensions;
	int32_t sizes[GRID_DIMENSIONS_MAX];
	bool wraps[GRID_DIMENSIONS_MAX];
	int32_t (*places)[GRID_DIMENSIONS_MAX]; /* by switch: coordinates, from 0 */
	uint8_t *headings; /* by link: twice its dimension, plus 1 if it leads backward */
	bool whole;
};

/* NULL if the fabric is none. */
struct grid *grid_find(const struct network *net);
void grid_free(struct grid *grid);

/* Such as "6x6x6 torus". The caller frees it. */
char *grid_describe(const struct grid *grid);
