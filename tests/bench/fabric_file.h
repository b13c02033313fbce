/* The fabric that a benchmark's argument names: a shape, with @CUT_PERCENT, or a file. */
#pragma once

#include "plan/offline.h"
#include "support/shapes.h"

static inline const struct graph *fabric_named(const char *argument, unsigned seed)
{
	g_auto(GStrv) parts = g_strsplit(argument, "@", 2);
	g_autoptr(GError) error = NULL;

	if (!g_file_test(parts[0], G_FILE_TEST_EXISTS))
		return shape(parts[0], .cut_percent = parts[1] ? g_ascii_strtod(parts[1], NULL) : 0,
			     .seed = seed);

	struct topology *topology = topology_load(parts[0], &error);
	const struct graph *graph = topology ? plan_offline(topology, 0, &error) : NULL;

	if (!graph)
		g_error("%s", error->message);
	topology_free(topology);
	return graph;
}
