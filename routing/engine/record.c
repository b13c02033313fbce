/* The record is a little-endian GVariant, so that reading it is safe whatever it holds. */
#include "record.h"

#include "general/lanes.h"
#include "general/spanning_tree.h"
#include "tree/levels.h"
#include "tree/ranks.h"
#include "tree/updown.h"

/*
 * Version, digest of the options, method, foreign, unknown SLs, lanes, late hosts, usable links,
 * engine, reason, structure; by switch its GUID, rank or multicast port, and level; lanes by pair
 * of switches. With lanes, switches that are cut off are listed too.
 */
#define RECORD_TYPE "(ytybbyuusssatauayay)"
#define RECORD_FORMAT "(ytybbyuu&s&s&s@at@au@ay@ay)"

enum { RECORD_VERSION = 1 };

enum { UNREVIEWED_GROWTH = 1 << 30 }; /* a flag in the count of late hosts */

struct routes_record {
	GVariant *value, *arrays[4];
	const char *engine, *reason, *structure;
	uint64_t digest;
	uint32_t late_hosts, links;
	uint8_t method, lane_count;
	gboolean foreign, unknown_sls;
	const uint32_t *places;
	const uint8_t *levels;
	struct known_lanes *known;
	int32_t *was;  /* by switch: its place in the arrays, or GRAPH_NONE */
	bool complete; /* it knows all switches, and had no fewer cables */
};

static GVariant *little_endian(GVariant *value)
{
	g_autoptr(GVariant) held = g_variant_ref_sink(value);

	return G_BYTE_ORDER == G_LITTLE_ENDIAN ? g_variant_ref(held) : g_variant_byteswap(held);
}

static GVariant *array_of(const char *type, const void *items, size_t count, size_t size)
{
	return g_variant_new_fixed_array(G_VARIANT_TYPE(type), items, items ? count : 0, size);
}

GBytes *routes_record(const struct routes *routes)
{
	const struct solution *solution = solution_of(routes);
	const struct graph *graph = routes->graph;
	const struct known_lanes *known = solution->known_lanes;
	size_t size = known ? known->count : graph->switch_count;
	g_autofree uint64_t *guids = g_new(uint64_t, size);
	g_autofree uint32_t *places = g_new0(uint32_t, size);
	uint32_t links = 0;

	for (size_t i = 0; i < size; i++) {
		guids[i] = known ? known->guids[i] : graph->switches[i].guid;

		int32_t sw = graph_find_switch(graph, guids[i]);

		if (sw != GRAPH_NONE)
			places[i] = solution->method == METHOD_UP_DOWN ?
					    solution->distances->ranks[sw] :
					    spanning_tree_port(graph, solution->upward, sw);
	}
	for (uint32_t port = 0; port < graph->port_count; port++)
		links += port_is_usable(&graph->ports[port]);

	uint32_t late_hosts =
		solution->late_hosts | (routes->drift == DRIFT_GROWTH ? UNREVIEWED_GROWTH : 0);
	g_autofree char *reason = g_utf8_make_valid(routes->reason, -1);
	g_autoptr(GVariant) record = little_endian(g_variant_new(
		RECORD_FORMAT, RECORD_VERSION, solution->options_digest, solution->method,
		solution->foreign, solution->unknown_sls, routes->lanes, late_hosts, links,
		routes->engine, reason, routes->structure,
		array_of("t", guids, size, sizeof(*guids)),
		array_of("u", places, size, sizeof(*places)),
		array_of("y", routes->levels, size, 1),
		array_of("y", known ? known->of_pair : NULL, known_pair(size, 0), 1)));

	return g_variant_get_data_as_bytes(record);
}

unsigned routes_record_lanes(GBytes *record)
{
	g_autoptr(GVariant) value =
		g_variant_new_from_bytes(G_VARIANT_TYPE(RECORD_TYPE), record, false);
	uint8_t version, lanes;

	g_variant_get(value, RECORD_FORMAT, &version, NULL, NULL, NULL, NULL, &lanes, NULL, NULL,
		      NULL, NULL, NULL, NULL, NULL, NULL, NULL);
	return version == RECORD_VERSION && lanes <= ROUTES_MAX_LANES ? lanes : 0;
}

/* The record's GUIDs are in order, like the graph's. */
static void match_switches(struct routes_record *record, const struct network *net,
			   const uint64_t *guids, size_t count)
{
	record->was = g_new(int32_t, net->size);
	record->complete = record->links >= net->link_count;
	for (uint32_t sw = 0, at = 0; sw < net->size; sw++) {
		uint64_t guid = net->graph->switches[sw].guid;

		while (at < count && guids[at] < guid)
			at++;
		record->was[sw] = at < count && guids[at] == guid ? (int32_t)at : GRAPH_NONE;
		record->complete &= record->was[sw] != GRAPH_NONE;
	}
}

struct routes_record *record_read(GBytes *bytes, const struct network *net)
{
	struct routes_record *record = g_new0(struct routes_record, 1);
	GVariant **arrays = record->arrays;
	gsize switches, places, levels, pairs;
	uint8_t version;

	record->value =
		little_endian(g_variant_new_from_bytes(G_VARIANT_TYPE(RECORD_TYPE), bytes, false));
	g_variant_get(record->value, RECORD_FORMAT, &version, &record->digest, &record->method,
		      &record->foreign, &record->unknown_sls, &record->lane_count,
		      &record->late_hosts, &record->links, &record->engine, &record->reason,
		      &record->structure, &arrays[0], &arrays[1], &arrays[2], &arrays[3]);

	const uint64_t *guids = g_variant_get_fixed_array(arrays[0], &switches, sizeof(*guids));

	record->places = g_variant_get_fixed_array(arrays[1], &places, sizeof(*record->places));
	record->levels = g_variant_get_fixed_array(arrays[2], &levels, 1);

	const uint8_t *lanes = g_variant_get_fixed_array(arrays[3], &pairs, 1);

	if (version != RECORD_VERSION || !switches || places != switches ||
	    (levels && levels != switches) || !record->lane_count ||
	    record->lane_count > ROUTES_MAX_LANES ||
	    pairs != (record->lane_count > 1 ? known_pair(switches, 0) : 0)) {
		record_free(record);
		return NULL;
	}
	record->known = known_lanes_new(guids, switches);
	if (pairs)
		memcpy(record->known->of_pair, lanes, pairs);
	match_switches(record, net, guids, switches);
	return record;
}

void record_free(struct routes_record *record)
{
	if (!record)
		return;
	for (size_t i = 0; i < G_N_ELEMENTS(record->arrays); i++)
		g_variant_unref(record->arrays[i]);
	g_variant_unref(record->value);
	if (record->known)
		g_atomic_rc_box_release(record->known);
	g_free(record->was);
	g_free(record);
}

uint64_t record_options_digest(const struct routes_record *record)
{
	return record->digest;
}

unsigned record_lanes(const struct routes_record *record)
{
	return record->lane_count;
}

struct known_lanes *record_known_lanes(const struct routes_record *record)
{
	return record->known;
}

struct fixed_lanes *record_fixed_lanes(const struct routes_record *record,
				       const struct network *net)
{
	struct fixed_lanes *fixed = fixed_lanes_new(net->graph, record->lane_count);

	fixed->unknown_sls = record->unknown_sls;
	fixed_lanes_add(fixed, record->known, net->graph);
	return fixed;
}

/* False if two are the same. */
static bool read_ranks(const struct routes_record *record, const struct network *net,
		       uint32_t *ranks)
{
	g_autoptr(GHashTable) seen = g_hash_table_new(g_int_hash, g_int_equal);

	for (uint32_t sw = 0; sw < net->size; sw++) {
		ranks[sw] = record->was[sw] == GRAPH_NONE ? RANK_OF_NEW + sw :
							    record->places[record->was[sw]];
		if (!g_hash_table_add(seen, &ranks[sw]))
			return false;
	}
	return true;
}

static struct solution *outline_up_down(const struct routes_record *record,
					const struct network *net)
{
	g_autofree uint32_t *ranks = g_new0(uint32_t, net->size);
	g_autofree uint8_t *levels = record->levels ? g_new(uint8_t, net->size) : NULL;

	if (!read_ranks(record, net, ranks))
		return NULL;
	for (uint32_t sw = 0; levels && sw < net->size; sw++)
		levels[sw] = MIN(record->levels[record->was[sw]], LEVELS_MAX - 1);

	uint32_t *sound = ranks_are_sound(net, ranks) ? g_steal_pointer(&ranks) :
							ranks_new(net, levels, ranks);

	return updown_outline(net, g_steal_pointer(&levels), distances_new(net, sound));
}

static struct solution *outline_lanes(const struct routes_record *record, const struct network *net)
{
	struct solution *outline = lanes_outline(net, record->lane_count);
	g_autofree struct fixed_lanes *fixed = record_fixed_lanes(record, net);

	fixed_lanes_apply(fixed, outline);
	outline->upward = g_new0(bool, net->graph->port_count);
	for (uint32_t sw = 0; sw < net->size; sw++)
		spanning_tree_flag(net->graph, outline->upward, sw,
				   record->places[record->was[sw]]);
	return outline;
}

struct solution *record_outline(const struct routes_record *record, const struct network *net)
{
	if (!record->complete)
		return NULL;

	struct solution *outline = record->method == METHOD_LANES ? outline_lanes(record, net) :
								    outline_up_down(record, net);

	if (outline) {
		outline->foreign = record->foreign;
		outline->unknown_sls = record->unknown_sls;
		outline->late_hosts = record->late_hosts & UINT16_MAX;
		outline->routes.drift =
			record->late_hosts & UNREVIEWED_GROWTH ? DRIFT_GROWTH : DRIFT_FAULTS;
		solution_explain(outline, record->engine, record->structure, record->reason);
	}
	return outline;
}

uint32_t *record_tree_ranks(const struct routes_record *record, const struct network *net)
{
	if (!record->levels || record->method != METHOD_UP_DOWN || record->foreign)
		return NULL;

	g_autofree uint32_t *ranks = g_new0(uint32_t, net->size);

	return read_ranks(record, net, ranks) ? g_steal_pointer(&ranks) : NULL;
}
