/* Any text as a dump of forwarding tables, for one switch with two hosts. */
#include "routing/table_dump.h"
#include "plan/offline.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char fabric[] = "Switch 4 \"s\"\n[1] \"h\"[1]\n[2] \"h\"[2]\nCa 2 \"h\"\n";
	struct topology *topology = topology_parse(fabric, sizeof(fabric) - 1, "fuzz", NULL);
	const struct graph *graph = plan_offline(topology, size % 8, NULL);
	g_autofree uint8_t *table = g_malloc(graph_table_size(graph));
	g_autoptr(GBytes) text = g_bytes_new_static(data, size);

	if (table_dump_load(text, graph, &table, NULL))
		for (size_t lid = 0; lid < graph_table_size(graph); lid++)
			g_assert(table[lid] == NO_ROUTE || table[lid] <= 4);
	graph_unref(graph);
	topology_free(topology);
	return 0;
}
