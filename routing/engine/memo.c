/* The memo is a little-endian GVariant, so that reading it is safe whatever it holds. */
#include "memo.h"

#include "backbone.h"
#include "lanes.h"
#include "levels.h"
#include "ranks.h"
#include "updown.h"

/*
 * Version, digest of the options, method, foreign, unknown SLs, lanes, late hosts, usable links,
 * engine, reason, structure; by switch its GUID, rank or multicast port, and level; lanes by pair
 * of switches.
 */
#define MEMO_TYPE "(ytybbyuusssatauayay)"
#define MEMO_FORMAT "(ytybbyuu&s&s&s@at@au@ay@ay)"

enum { MEMO_VERSION = 1 };

struct memo {
	GVariant *value, *arrays[4];
	const char *engine, *reason, *structure;
	uint64_t digest;
	uint32_t late_hosts, links;
	uint8_t method, lane_count;
	gboolean foreign, unknown_sls;
	const uint32_t *places;
	const uint8_t *levels, *lanes;
	int32_t *was;  /* by switch: its place in the arrays, or GRAPH_NONE */
	bool complete; /* it knows all switches, and had no fewer cables */
};

static size_t pair_index(size_t a, size_t b)
{
	return MAX(a, b) * (MAX(a, b) - 1) / 2 + MIN(a, b);
}

static GVariant *little_endian(GVariant *value)
{
	g_autoptr(GVariant) held = g_variant_ref_sink(value);

	return G_BYTE_ORDER == G_LITTLE_ENDIAN ? g_variant_ref(held) : g_variant_byteswap(held);
}

static GVariant *array_of(const char *type, const void *items, size_t count, size_t size)
{
	return g_variant_new_fixed_array(G_VARIANT_TYPE(type), items, items ? count : 0, size);
}

GBytes *routes_memo(const struct routes *routes)
{
	const struct solution *solution = solution_of(routes);
	const struct graph *graph = routes->graph;
	size_t size = graph->switch_count, pairs = routes->lanes > 1 ? pair_index(size, 0) : 0;
	g_autofree uint64_t *guids = g_new(uint64_t, size);
	g_autofree uint32_t *places = g_new(uint32_t, size);
	g_autofree uint8_t *lanes = g_new(uint8_t, pairs);
	uint32_t links = 0;

	for (uint32_t sw = 0; sw < size; sw++) {
		guids[sw] = graph->switches[sw].guid;
		places[sw] = solution->method == METHOD_UP_DOWN ?
				     solution->reach->ranks[sw] :
				     backbone_port(graph, solution->upward, sw);
		for (uint32_t other = 0; pairs && other < sw; other++)
			lanes[pair_index(sw, other)] = routes_lane(routes, sw, other);
	}
	for (uint32_t port = 0; port < graph->port_count; port++)
		links += port_is_usable(&graph->ports[port]);

	g_autofree char *reason = g_utf8_make_valid(routes->reason, -1);
	g_autoptr(GVariant) memo = little_endian(g_variant_new(
		MEMO_FORMAT, MEMO_VERSION, solution->options_digest, solution->method,
		solution->foreign, solution->unknown_sls, routes->lanes, solution->late_hosts,
		links, routes->engine, reason, routes->structure,
		array_of("t", guids, size, sizeof(*guids)),
		array_of("u", places, size, sizeof(*places)),
		array_of("y", routes->levels, size, 1), array_of("y", lanes, pairs, 1)));

	return g_variant_get_data_as_bytes(memo);
}

unsigned routes_memo_lanes(GBytes *memo)
{
	g_autoptr(GVariant) value =
		g_variant_new_from_bytes(G_VARIANT_TYPE(MEMO_TYPE), memo, false);
	uint8_t version, lanes;

	g_variant_get(value, MEMO_FORMAT, &version, NULL, NULL, NULL, NULL, &lanes, NULL, NULL,
		      NULL, NULL, NULL, NULL, NULL, NULL, NULL);
	return version == MEMO_VERSION && lanes <= ROUTES_MAX_LANES ? lanes : 0;
}

/* The memo's GUIDs are in order, like the graph's. */
static void match_switches(struct memo *memo, const struct net *net, const uint64_t *guids,
			   size_t count)
{
	memo->was = g_new(int32_t, net->size);
	memo->complete = memo->links >= net->link_count;
	for (uint32_t sw = 0, at = 0; sw < net->size; sw++) {
		uint64_t guid = net->graph->switches[sw].guid;

		while (at < count && guids[at] < guid)
			at++;
		memo->was[sw] = at < count && guids[at] == guid ? (int32_t)at : GRAPH_NONE;
		memo->complete &= memo->was[sw] != GRAPH_NONE;
	}
}

struct memo *memo_read(GBytes *bytes, const struct net *net)
{
	struct memo *memo = g_new0(struct memo, 1);
	GVariant **arrays = memo->arrays;
	gsize switches, places, levels, pairs;
	uint8_t version;

	memo->value =
		little_endian(g_variant_new_from_bytes(G_VARIANT_TYPE(MEMO_TYPE), bytes, false));
	g_variant_get(memo->value, MEMO_FORMAT, &version, &memo->digest, &memo->method,
		      &memo->foreign, &memo->unknown_sls, &memo->lane_count, &memo->late_hosts,
		      &memo->links, &memo->engine, &memo->reason, &memo->structure, &arrays[0],
		      &arrays[1], &arrays[2], &arrays[3]);

	const uint64_t *guids = g_variant_get_fixed_array(arrays[0], &switches, sizeof(*guids));

	memo->places = g_variant_get_fixed_array(arrays[1], &places, sizeof(*memo->places));
	memo->levels = g_variant_get_fixed_array(arrays[2], &levels, 1);
	memo->lanes = g_variant_get_fixed_array(arrays[3], &pairs, 1);
	if (version != MEMO_VERSION || places != switches || (levels && levels != switches) ||
	    !memo->lane_count || memo->lane_count > ROUTES_MAX_LANES ||
	    pairs != (memo->lane_count > 1 ? pair_index(switches, 0) : 0)) {
		memo_free(memo);
		return NULL;
	}
	match_switches(memo, net, guids, switches);
	return memo;
}

void memo_free(struct memo *memo)
{
	if (!memo)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(memo->arrays); i++)
		g_variant_unref(memo->arrays[i]);
	g_variant_unref(memo->value);
	g_free(memo->was);
	g_free(memo);
}

uint64_t memo_options_digest(const struct memo *memo)
{
	return memo->digest;
}

unsigned memo_lanes(const struct memo *memo)
{
	return memo->lane_count;
}

struct pins *memo_pins(const struct memo *memo, const struct net *net)
{
	struct pins *pins = pins_new(net->graph, memo->lane_count);
	const int32_t *was = memo->was;

	pins->unknown_sls = memo->unknown_sls;
	for (size_t a = 0; a < net->size; a++)
		for (size_t b = 0; was[a] != GRAPH_NONE && b < net->size; b++)
			if (was[b] != GRAPH_NONE)
				pins->of_pair[a * net->size + b] =
					a == b || !memo->lanes ?
						0 :
						memo->lanes[pair_index(was[a], was[b])] %
							pins->lanes;
	return pins;
}

static struct solution *outline_up_down(const struct memo *memo, const struct net *net)
{
	g_autofree uint32_t *ranks = g_new0(uint32_t, net->size);
	g_autofree uint8_t *levels = memo->levels ? g_new(uint8_t, net->size) : NULL;
	g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);

	for (uint32_t sw = 0; sw < net->size; sw++) {
		ranks[sw] = memo->places[memo->was[sw]];
		if (!g_hash_table_add(seen, &ranks[sw]))
			return NULL;
		if (levels)
			levels[sw] = MIN(memo->levels[memo->was[sw]], LEVELS_MAX - 1);
	}

	uint32_t *sound = ranks_are_sound(net, ranks) ? g_steal_pointer(&ranks) :
							ranks_new(net, levels, ranks);

	return updown_outline(net, g_steal_pointer(&levels), reach_new(net, sound));
}

static struct solution *outline_lanes(const struct memo *memo, const struct net *net)
{
	struct solution *outline = lanes_outline(net, memo->lane_count);
	g_autofree struct pins *pins = memo_pins(memo, net);

	pins_apply(pins, outline);
	outline->upward = g_new0(bool, net->graph->port_count);
	for (uint32_t sw = 0; sw < net->size; sw++)
		backbone_flag(net->graph, outline->upward, sw, memo->places[memo->was[sw]]);
	return outline;
}

struct solution *memo_outline(const struct memo *memo, const struct net *net)
{
	if (!memo->complete)
		return NULL;

	struct solution *outline = memo->method == METHOD_LANES ? outline_lanes(memo, net) :
								  outline_up_down(memo, net);

	if (outline) {
		outline->foreign = memo->foreign;
		outline->unknown_sls = memo->unknown_sls;
		outline->late_hosts = memo->late_hosts;
		solution_explain(outline, memo->engine, memo->structure, memo->reason);
	}
	return outline;
}
