/*
 * Reads forwarding tables from text. OpenSM and the diagnostic tools write the same two lines:
 *
 *   Unicast lids [0-9] of switch Lid 3 guid 0x0002c903007b78b0 ('leaf1'):
 *   0x0001 007 # Channel Adapter portguid 0x0002c90300080e85: 'node1 HCA-1'
 */
#include "routing/table_dump.h"

#include <string.h>

#include "ib/guid.h"
#include "scanner.h"

struct dump_reader {
	struct scanner in;
	const struct graph *graph;
	uint8_t *const *tables;
	GHashTable *ends; /* by port GUID */
	bool *loaded;	  /* by switch */
	int32_t sw;	  /* whose table is open; GRAPH_NONE if that is not in the graph */
	bool in_table, in_multicast;
	unsigned tables_seen, tables_loaded;
};

static bool read_heading(struct dump_reader *reader)
{
	struct scanner *in = &reader->in;
	uint64_t guid;

	if (!scan_past(in, "guid") || !scan_hex(in, &guid))
		return scan_fail(in, "expected the switch's GUID; was the line wrapped?");
	reader->sw = graph_find_switch(reader->graph, guid);
	reader->in_table = true;
	reader->in_multicast = false;
	reader->tables_seen++;
	if (reader->sw == GRAPH_NONE)
		return true;
	if (reader->loaded[reader->sw])
		return scan_fail(in, "a second table for switch 0x%016" PRIx64, guid);
	reader->loaded[reader->sw] = true;
	reader->tables_loaded++;
	return true;
}

/* Where an entry belongs now: 0 if its port has left the fabric. */
static unsigned present_lid(struct dump_reader *reader, unsigned lid)
{
	uint64_t guid;

	if (!scan_past(&reader->in, "portguid") || !scan_hex(&reader->in, &guid) || !guid)
		return graph_table_size(reader->graph) > lid ? lid : 0;

	const struct graph_end *end = g_hash_table_lookup(reader->ends, &guid);

	return end ? end->lid + (lid & ((1U << end->lmc) - 1)) : 0;
}

static bool read_entry(struct dump_reader *reader)
{
	struct scanner *in = &reader->in;
	uint64_t lid;
	unsigned port;

	if (!reader->in_table)
		return scan_fail(in, "an entry with no 'Unicast lids' line above it");
	if (!scan_hex(in, &lid))
		return scan_fail(in, "expected a LID");
	if (lid > UINT32_MAX) /* the port GUID of the entry above */
		return scan_fail(in, "expected a LID, not a GUID; was the line above wrapped?");
	if (lid > LID_UNICAST_MAX)
		return scan_fail(in, "0x%" PRIx64 " is not a unicast LID", lid);
	scan_word(in, ":");
	if (scan_word(in, "UNREACHABLE"))
		return true;
	if (!scan_decimal(in, &port) || port > NO_ROUTE)
		return scan_fail(in, "expected a port number after the LID");
	if (reader->sw == GRAPH_NONE || port == NO_ROUTE || !lid)
		return true;

	const struct graph_switch *sw = &reader->graph->switches[reader->sw];
	unsigned now = present_lid(reader, lid);

	if (port > sw->port_count)
		return scan_fail(in, "switch 0x%016" PRIx64 " has no port %u", sw->guid, port);
	if (now)
		reader->tables[reader->sw][now] = port;
	return true;
}

static bool read_line(struct dump_reader *reader)
{
	struct scanner *in = &reader->in;

	if (scan_word(in, "0x"))
		return reader->in_multicast || read_entry(reader);
	if (scan_word(in, "Unicast"))
		return read_heading(reader);
	if (scan_word(in, "Multicast"))
		reader->in_multicast = true;
	return true;
}

bool table_dump_load(GBytes *text, const struct graph *graph, uint8_t *const *tables,
		     GError **error)
{
	g_autoptr(GHashTable) ends = g_hash_table_new(guid_hash, g_int64_equal);
	g_autofree bool *loaded = g_new0(bool, graph->switch_count);
	struct dump_reader reader = {
		.graph = graph, .tables = tables, .ends = ends, .loaded = loaded
	};

	for (uint32_t e = 0; e < graph->end_count; e++)
		g_hash_table_insert(ends, &graph->ends[e].guid, &graph->ends[e]);
	for (uint32_t s = 0; s < graph->switch_count; s++)
		memset(tables[s], NO_ROUTE, graph_table_size(graph));

	if (!scanner_init(&reader.in, g_bytes_get_data(text, NULL), g_bytes_get_size(text),
			  "table dump", error))
		return false;
	while (scan_line(&reader.in))
		if (!read_line(&reader))
			return false;

	reader.in.line = 0;
	if (!reader.tables_seen)
		return scan_fail(&reader.in, "no tables found; expected opensm-lfts.dump or the "
					     "output of dump_fts");
	if (!reader.tables_loaded && graph->switch_count)
		return scan_fail(&reader.in, "none of its %u switches is on this fabric",
				 reader.tables_seen);
	return true;
}
