/* Any text as ibnetdiscover's output. What is accepted makes a graph, and can be written and read.
 */
#include <string.h>

#include "plan/offline.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	g_autoptr(GError) error = NULL;
	struct topology *topology = topology_parse((const char *)data, size, "fuzz", &error);

	g_assert(!topology != !error);
	if (!topology)
		return 0;

	g_autofree char *text = topology_text(topology);
	struct topology *again = topology_parse(text, strlen(text), "again", &error);

	g_assert_no_error(error);
	g_assert(again->node_count == topology->node_count);

	const struct graph *graph = plan_offline(topology, size % 8, NULL);

	if (graph)
		graph_unref(graph);
	topology_free(again);
	topology_free(topology);
	return 0;
}
