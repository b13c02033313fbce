#include "messages.h"

#include <inttypes.h>

enum { CYCLE_CHANNELS_SHOWN = 8 };

struct name switch_name(const struct graph *graph, uint32_t sw)
{
	int32_t end = graph_port(graph, sw, 0)->end;
	struct name name;

	g_snprintf(name.text, sizeof(name.text), "%s (0x%016" PRIx64 ")",
		   end == GRAPH_NONE ? "switch" : graph->ends[end].name, graph->switches[sw].guid);
	return name;
}

struct name trunk_name(const struct graph *graph, uint32_t port)
{
	const struct graph_port *back = &graph->ports[far_port(graph, port)];
	struct name name;

	g_snprintf(name.text, sizeof(name.text), "%s port %u", switch_name(graph, back->peer).text,
		   back->peer_port);
	return name;
}

void report_credit_loop(const struct turns *turns, const GArray *cycle, GError **error)
{
	g_autoptr(GString) text = g_string_new(NULL);

	for (guint i = 0; i < MIN(cycle->len, CYCLE_CHANNELS_SHOWN); i++) {
		uint32_t channel = g_array_index(cycle, uint32_t, cycle->len - 1 - i);

		g_string_append_printf(text, "%s%s VL %u", i ? " -> " : "",
				       trunk_name(turns->graph, channel / turns->vls).text,
				       channel % turns->vls);
	}
	g_set_error(error, VERIFY_ERROR, VERIFY_CREDIT_LOOP, "credit loop of %u cables: %s%s",
		    cycle->len, text->str, cycle->len > CYCLE_CHANNELS_SHOWN ? " -> ..." : "");
}
