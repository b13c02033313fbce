/* Times the verifier, the write order and a broadcast tree. Usage: rollout [SHAPE [LANES]] */
#include "routing/rollout.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "routing/multicast.h"
#include "support/shapes.h"

static double lap_ms(gint64 *since_us)
{
	gint64 started_us = *since_us;

	*since_us = g_get_monotonic_time();
	return (double)(*since_us - started_us) / 1000;
}

static const struct routes *route(struct graph *graph, const struct routes *previous,
				  unsigned lanes)
{
	struct routing_options options = { .max_lanes = lanes };
	GError *error = NULL;
	const struct routes *routes =
		routes_compute(&(struct routing_request){ graph, &options, previous }, &error);

	if (!routes)
		g_error("%s", error->message);
	graph_unref(graph);
	return routes;
}

/* Copies, as the daemon has them. Adds up the blocks that differ. */
static GPtrArray *tables_in_force(const struct routes *from, const struct routes *to,
				  size_t *changed)
{
	GPtrArray *tables = g_ptr_array_new_with_free_func(g_free);
	size_t size = graph_table_size(to->graph);

	for (uint32_t sw = 0; sw < to->graph->switch_count; sw++) {
		int32_t old = from ? graph_find_switch(from->graph, to->graph->switches[sw].guid) :
				     GRAPH_NONE;
		uint8_t *table = NULL;

		if (old != GRAPH_NONE) {
			table = memset(g_malloc(size), NO_ROUTE, size);
			memcpy(table, from->tables[old], MIN(size, graph_table_size(from->graph)));
		}
		for (size_t at = 0; at < size; at += LFT_BLOCK_SIZE)
			*changed += !table ||
				    memcmp(table + at, to->tables[sw] + at, LFT_BLOCK_SIZE) != 0;
		g_ptr_array_add(tables, table);
	}
	return tables;
}

static void measure(const char *change, const struct routes *from, const struct routes *to)
{
	size_t changed = 0, written = 0;
	g_autoptr(GPtrArray) tables = tables_in_force(from, to, &changed);
	gint64 since_us = g_get_monotonic_time();

	verified_free(verify_forwarding(verified_forwarding(to->verified),
					from ? from->verified : NULL, NULL));

	double verify_ms = lap_ms(&since_us);
	struct rollout *rollout = rollout_new(to, (const uint8_t *const *)tables->pdata, from);
	double order_ms = lap_ms(&since_us);

	for (size_t wave = 0; wave < rollout->wave_count; wave++)
		for (size_t i = 0; i < rollout->waves[wave].count; i++)
			written += rollout->waves[wave].writes[i].block_count;
	printf("%-12s %9.1f %9.1f %8zu %8zu %6zu %11llu\n", change, verify_ms, order_ms, changed,
	       written, rollout->wave_count, (unsigned long long)rollout->interrupted);
	rollout_free(rollout);
}

static void flag_returning(struct graph *graph, struct graph_place place)
{
	for (unsigned p = 1; p <= graph->switches[place.sw].port_count; p++)
		if ((!place.port || p == place.port) &&
		    graph_port(graph, place.sw, p)->peer != GRAPH_NONE)
			shape_flag_cable(graph, (struct graph_place){ place.sw, p }, LINK_PENDING);
}

static void lose_and_restore(const struct routes *whole, struct graph_place place, unsigned lanes)
{
	const struct routes *damaged = route(graph_without(whole->graph, &place, 1), whole, lanes);
	struct graph *graph = graph_without(whole->graph, NULL, 0);

	flag_returning(graph, place);

	const struct routes *restored = route(graph, damaged, lanes);

	measure(place.port ? "cable down" : "switch down", whole, damaged);
	measure(place.port ? "cable up" : "switch up", damaged, restored);
	routes_unref(damaged);
	routes_unref(restored);
}

static void drain(const struct routes *whole, struct graph_place place, unsigned lanes)
{
	struct graph *graph = graph_without(whole->graph, NULL, 0);

	shape_flag_cable(graph, place, LINK_EXCLUDED);

	const struct routes *drained = route(graph, whole, lanes);

	measure("drain", whole, drained);
	routes_unref(drained);
}

static void measure_broadcast(const struct routes *routes)
{
	const struct graph *graph = routes->graph;
	g_autofree struct tree_switch *tree = g_new0(struct tree_switch, graph->switch_count);

	for (const struct graph_end *end = graph->ends; end < graph->ends + graph->end_count; end++)
		if (end->kind == END_HOST) {
			tree[end->sw].has_member = true;
			port_set_add(&tree[end->sw].wanted, end->sw_port);
		}

	gint64 since_us = g_get_monotonic_time();

	multicast_plan(verified_forwarding(routes->verified), LID_MULTICAST_MIN, tree);
	printf("broadcast tree: %.2f ms\n", lap_ms(&since_us));
}

int main(int argc, char **argv)
{
	unsigned lanes = argc > 2 ? strtoul(argv[2], NULL, 10) : ROUTES_MAX_LANES;
	const struct routes *whole = route(shape(argc > 1 ? argv[1] : "ft3:36"), NULL, lanes);
	const struct graph *graph = whole->graph;

	printf("%-12s %9s %9s %8s %8s %6s %11s\n", "", "verify ms", "order ms", "changed",
	       "written", "waves", "interrupted");
	measure("cold start", NULL, whole);

	/* In a tree of three levels: a leaf, a spine and a top switch. */
	for (unsigned tenths = 1; tenths < 10; tenths += 4) {
		uint32_t sw = shape_switch(graph, graph->switch_count * tenths / 10);
		struct graph_place cable = { sw, graph->switches[sw].port_count };

		lose_and_restore(whole, cable, lanes);
		drain(whole, cable, lanes);
		lose_and_restore(whole, (struct graph_place){ sw, 0 }, lanes);
	}
	measure_broadcast(whole);
	routes_unref(whole);
	return EXIT_SUCCESS;
}
