/*
 * Reads what ibnetdiscover prints: records of nodes with a line for each cabled port. Other lines
 * go to port_lists.c, and those that mean nothing there (prompts, warnings, chassis headings) are
 * skipped. Cables are plugged in at the end, when all nodes are known.
 */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "cable_list.h"
#include "topology_reader.h"

enum { LMC_LIMIT = 7 };

static const struct {
	const char *record;
	enum node_type type;
} node_words[] = {
	{ "Switch", NODE_SWITCH },
	{ "Ca", NODE_CA },
	{ "Hca", NODE_CA },
	{ "Rt", NODE_ROUTER },
};

bool scan_width(struct scanner *in, unsigned *width)
{
	return scan_decimal(in, width) && scan_word(in, "x") &&
	       (*width == 1 || *width == 2 || *width == 4 || *width == 8 || *width == WIDTH_MAX);
}

bool scan_mode(struct scanner *in, struct link_mode *mode)
{
	struct scanner ahead = *in;
	unsigned width;

	if (!scan_width(&ahead, &width))
		return false;
	for (unsigned speed = 0; speed < SPEED_COUNT; speed++) {
		if (scan_word(&ahead, speed_facts(speed)->name)) { /* FDR10 comes before FDR */
			*mode = (struct link_mode){ width, speed };
			*in = ahead;
			return true;
		}
	}
	return false;
}

/* LIDs are only shown, never trusted: a fresh port has 0 or 65535. */
static void scan_lid(struct scanner *in, struct topology_port *port)
{
	unsigned lid, lmc;

	if (scan_word(in, "lid") && scan_decimal(in, &lid) && lid <= LID_UNICAST_MAX)
		port->lid = lid;
	if (scan_word(in, "lmc") && scan_decimal(in, &lmc) && lmc <= LMC_LIMIT)
		port->lmc = lmc;
}

static void scan_port_guid(struct scanner *in, uint64_t *guid)
{
	if (scan_word(in, "(") && scan_hex(in, guid))
		scan_word(in, ")");
}

/* [7], [7][ext 3] or [1](2c90300080e85) */
static bool scan_port(struct scanner *in, unsigned *port, uint64_t *guid)
{
	if (!scan_word(in, "[") || !scan_decimal(in, port) || !scan_word(in, "]"))
		return false;
	if (scan_word(in, "[ext"))
		scan_past(in, "]");
	scan_port_guid(in, guid);
	return true;
}

bool within_limits(const struct scanner *in, const struct topology *topology, unsigned claims)
{
	if (topology->node_count > TOPOLOGY_NODES_MAX)
		return scan_fail(in, "more than %d nodes", TOPOLOGY_NODES_MAX);
	if (topology->port_count > TOPOLOGY_PORTS_MAX || claims > TOPOLOGY_PORTS_MAX)
		return scan_fail(in, "more than %d ports", TOPOLOGY_PORTS_MAX);
	return true;
}

struct topology_node *reader_add_node(struct topology_reader *reader, enum node_type type,
				      const char *id, uint64_t guid, unsigned port_count,
				      const char *name)
{
	struct topology_node *node = topology_add(reader->topology, type, guid, port_count, name);

	if (!node || !g_hash_table_insert(reader->by_id, g_strdup(id), node))
		scan_fail(&reader->in,
			  "node 0x%016" PRIx64 " is described a second time; are these two dumps?",
			  guid);
	else if (strlen(node->name) > NAME_BYTES_MAX)
		scan_fail(&reader->in, "the description is longer than %d bytes", NAME_BYTES_MAX);
	else
		return node;
	return NULL;
}

/*
 * IDs are "S-GUID", but files written by hand for ibsim use any name and may have no GUIDs. The ID
 * goes first: ibdiagnet gives all chips of a director the chassis's GUID in switchguid=.
 */
static uint64_t guid_for(const struct topology_reader *reader, const char *id)
{
	guint64 guid;

	if (strlen(id) == strlen("S-0002c903007b78b0") && id[1] == '-' &&
	    g_ascii_string_to_unsigned(id + 2, 16, 1, UINT64_MAX, &guid, NULL))
		return guid;
	return reader->preamble.guid ?: topology_made_up_guid(reader->topology->node_count);
}

/* 36 "S-0002c903007b78b0" # "leaf1" enhanced port 0 lid 19 lmc 0 */
static bool read_node(struct topology_reader *reader, enum node_type type, unsigned port_count)
{
	struct scanner *in = &reader->in;
	g_autofree char *id = scan_quoted(in, '"', false);
	g_autofree char *name = NULL;

	if (!id)
		return scan_fail(in, "expected the node's ID in double quotes");
	if (!port_count || port_count > NODE_PORTS_MAX)
		return scan_fail(in, "a node has 1 to %d ports, not %u", NODE_PORTS_MAX,
				 port_count);
	if (scan_word(in, "#") && !scan_done(in) && *in->at == '"' &&
	    !(name = scan_quoted(in, '"', true)))
		return scan_fail(in, "the description has no closing quote; was the line wrapped?");

	g_autofree char *key = g_ascii_strdown(id, -1);
	struct topology_node *node =
		reader_add_node(reader, type, key, guid_for(reader, id), port_count, name ?: id);

	if (!node)
		return false;
	node->vendor_id = reader->preamble.vendor_id;
	node->device_id = reader->preamble.device_id;
	node->system_guid = reader->preamble.system_guid;
	if (type == NODE_SWITCH) {
		node->ports[0].guid = reader->preamble.port_guid ?: node->guid;
		node->enhanced_port0 = scan_word(in, "enhanced");
		if (scan_past(in, "port") && scan_word(in, "0"))
			scan_lid(in, &node->ports[0]);
	}
	reader->preamble = (struct preamble){ 0 };
	reader->node = node;
	reader->stray_line = 0;
	return true;
}

/* [1](2c9030001) "S-0002c903007b78b0"[8] # lid 101 lmc 0 "leaf1" lid 19 4xFDR */
static bool read_cable(struct topology_reader *reader, unsigned port, uint64_t port_guid)
{
	struct scanner *in = &reader->in;
	struct claim claim = { .node = reader->node, .port = port, .line = in->line };
	g_autofree char *peer_id = scan_quoted(in, '"', false);
	unsigned peer_lid;

	if (!claim.node) /* without a peer it is a shell's job number or prompt */
		return !peer_id || scan_fail(in, "a port with no Switch or Ca line above it; is "
						 "the start of the dump missing?");
	if (reader->stray_line) {
		in->line = reader->stray_line;
		return scan_fail(in, "expected a port of %s; was the line above wrapped?",
				 claim.node->name);
	}
	if (!peer_id || !scan_port(in, &claim.peer_port, &claim.peer_guid))
		return scan_fail(in, "expected the far end, such as \"S-0002c903007b78b0\"[8]");
	if (!port || port > claim.node->port_count)
		return scan_fail(in, "%s has no port %u", claim.node->name, port);

	scan_word(in, "#");
	if (claim.node->type != NODE_SWITCH) {
		claim.node->ports[port].guid = port_guid;
		scan_lid(in, &claim.node->ports[port]);
	}
	g_free(scan_quoted(in, '"', true));
	if (scan_word(in, "lid"))
		scan_decimal(in, &peer_lid);
	scan_mode(in, &claim.mode);
	claim.peer_id = g_ascii_strdown(peer_id, -1);
	g_array_append_val(reader->claims, claim);
	return true;
}

static bool read_preamble(struct topology_reader *reader)
{
	struct preamble *to = &reader->preamble;
	const struct {
		const char *key;
		uint64_t *value;
	} keys[] = {
		{ "vendid", &to->vendor_id }, { "devid", &to->device_id },
		{ "switchguid", &to->guid },  { "sysimgguid", &to->system_guid },
		{ "caguid", &to->guid },      { "rtguid", &to->guid },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(keys); i++) {
		struct scanner in = reader->in;

		if (scan_word(&in, keys[i].key) && scan_word(&in, "=") &&
		    scan_hex(&in, keys[i].value)) {
			scan_port_guid(&in, &to->port_guid);
			reader->node = NULL;
			return true;
		}
	}
	return false;
}

/* What the tool and its libraries write to the terminal in the middle of a dump. */
static bool is_chatter(struct scanner *in)
{
	return scan_word(in, "#") || scan_word(in, "ibwarn") || scan_word(in, "DR path") ||
	       scan_past(in, ".c:");
}

static bool read_line(struct topology_reader *reader)
{
	struct scanner *in = &reader->in;
	const char *start = in->at;
	uint64_t port_guid = 0;
	unsigned number;

	if (scan_done(in))
		return true;
	if (scan_port(in, &number, &port_guid))
		return read_cable(reader, number, port_guid);
	in->at = start;

	list_line_fn *read_listed = port_list_reader(*in);

	if (read_listed)
		return read_listed(reader);
	for (size_t i = 0; i < G_N_ELEMENTS(node_words); i++) {
		if (scan_word(in, node_words[i].record) && scan_decimal(in, &number))
			return read_node(reader, node_words[i].type, number);
		in->at = start;
	}
	if (!read_preamble(reader) && !is_chatter(in) && !reader->stray_line)
		reader->stray_line = in->line;
	return true;
}

bool end_is_free(const struct scanner *in, const struct topology_node *node, unsigned port,
		 const struct topology_node *peer, unsigned peer_port)
{
	const struct topology_port *at = &node->ports[port];

	if (!at->peer || (at->peer == peer && at->peer_port == peer_port))
		return true;
	return scan_fail(in, "%s port %u is cabled to both %s port %u and %s port %u", node->name,
			 port, at->peer->name, at->peer_port, peer->name, peer_port);
}

static bool plug_in(struct topology_reader *reader, const struct claim *claim)
{
	struct topology_node *node = claim->node;
	struct topology_node *peer = g_hash_table_lookup(reader->by_id, claim->peer_id);

	reader->in.line = claim->line;
	if (!peer)
		return scan_fail(&reader->in,
				 "%s port %u leads to a node that is not described; is the dump "
				 "cut short?",
				 node->name, claim->port);
	if (!claim->peer_port || claim->peer_port > peer->port_count)
		return scan_fail(&reader->in, "%s has no port %u", peer->name, claim->peer_port);
	if (peer == node && claim->peer_port == claim->port)
		return true; /* a loopback plug */
	if (!end_is_free(&reader->in, node, claim->port, peer, claim->peer_port) ||
	    !end_is_free(&reader->in, peer, claim->peer_port, node, claim->port))
		return false;

	struct topology_port *far = &peer->ports[claim->peer_port];

	topology_link(node, claim->port, peer, claim->peer_port,
		      far->mode.width ? far->mode : claim->mode);
	if (peer->type != NODE_SWITCH && !far->guid)
		far->guid = claim->peer_guid;
	return true;
}

static struct link_mode commonest_mode(const GArray *claims)
{
	unsigned counts[WIDTH_MAX + 1][SPEED_COUNT] = { 0 };
	struct link_mode best = { 4, SPEED_SDR };

	for (guint i = 0; i < claims->len; i++) {
		struct link_mode mode = g_array_index(claims, struct claim, i).mode;

		if (mode.width && ++counts[mode.width][mode.speed] > counts[best.width][best.speed])
			best = mode;
	}
	return best;
}

/* Old dumps have no port GUIDs; adapters count theirs up from the node's. */
static void fill_gaps(struct topology *topology, struct link_mode usual)
{
	for (uint32_t i = 0; i < topology->node_count; i++) {
		struct topology_node *node = topology->nodes[i];

		for (unsigned p = 1; p <= node->port_count; p++) {
			struct topology_port *port = &node->ports[p];

			if (port->peer && !port->mode.width) {
				topology_link(node, p, port->peer, port->peer_port, usual);
				topology->unrated_cables++;
			}
			if (port->peer && node->type != NODE_SWITCH && !port->guid)
				port->guid = node->guid + p;
		}
	}
}

static bool read_all(struct topology_reader *reader)
{
	bool is_list = g_regex_match_simple("\\.[ct]sv$", reader->in.origin,
					    G_REGEX_CASELESS | G_REGEX_RAW, 0);

	if (is_list && !read_cable_list(&reader->in, reader->topology))
		return false;
	while (!is_list && scan_line(&reader->in))
		if (!read_line(reader) ||
		    !within_limits(&reader->in, reader->topology, reader->claims->len))
			return false;
	reader->in.line = 0;
	if (!reader->topology->node_count)
		return scan_fail(&reader->in,
				 "no nodes found; expected the output of `ibnetdiscover` or "
				 "`iblinkinfo`, opensm-subnet.lst, or a .csv file");
	for (guint i = 0; i < reader->claims->len; i++)
		if (!plug_in(reader, &g_array_index(reader->claims, struct claim, i)))
			return false;
	fill_gaps(reader->topology, commonest_mode(reader->claims));
	return true;
}

static void clear_claim(void *claim)
{
	g_free(((struct claim *)claim)->peer_id);
}

/* A web page makes them of blanks, also within names and between quotes. NULL if there are none. */
static char *replace_no_break_spaces(const char *text, size_t *size)
{
	const char *end = text + *size;

	if (!*size || *size > TOPOLOGY_BYTES_MAX || !memmem(text, *size, "\xc2\xa0", 2))
		return NULL;

	char *copy = g_malloc(*size);

	for (*size = 0; text < end; text++) {
		bool is_space = end - text >= 2 && !memcmp(text, "\xc2\xa0", 2);

		copy[(*size)++] = is_space ? ' ' : *text;
		text += is_space;
	}
	return copy;
}

struct topology *topology_parse(const char *text, size_t size, const char *origin, GError **error)
{
	g_autoptr(GHashTable) by_id = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autoptr(GArray) claims = g_array_new(false, false, sizeof(struct claim));
	struct topology_reader reader = { .topology = topology_new(),
					  .by_id = by_id,
					  .claims = claims };
	g_autofree char *plain = replace_no_break_spaces(text, &size);

	g_array_set_clear_func(claims, clear_claim);
	if (scanner_init(&reader.in, plain ?: text, size, origin, error) &&
	    (size <= TOPOLOGY_BYTES_MAX ||
	     scan_fail(&reader.in, "larger than %d MiB", TOPOLOGY_BYTES_MAX >> 20)) &&
	    read_all(&reader))
		return reader.topology;
	topology_free(reader.topology);
	return NULL;
}

/* Not g_file_get_contents(): a pipe may have no end. */
struct topology *topology_load(const char *path, GError **error)
{
	bool piped = !strcmp(path, "-");
	FILE *file = piped ? stdin : fopen(path, "re");
	g_autoptr(GString) text = g_string_new(NULL);
	struct topology *topology = NULL;
	char block[1 << 16];

	while (file && !feof(file) && !ferror(file) && text->len <= TOPOLOGY_BYTES_MAX)
		g_string_append_len(text, block, (gssize)fread(block, 1, sizeof(block), file));
	if (!file || ferror(file))
		g_set_error(error, G_FILE_ERROR, g_file_error_from_errno(errno), "%s: %s", path,
			    g_strerror(errno));
	else
		topology = topology_parse(text->str, text->len, piped ? "standard input" : path,
					  error);
	if (file && !piped)
		fclose(file);
	return topology;
}
