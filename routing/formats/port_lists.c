/*
 * Reads the dumps that have a line for each port: those of `ibnetdiscover -p`, of `iblinkinfo` with
 * or without -l, and opensm-subnet.lst, whose form ibdiagnet2.lst has too.
 */
#include <inttypes.h>
#include <string.h>

#include "topology_reader.h"

/* One side of a line. */
struct listed_port {
	enum node_type type;
	unsigned lid, port;
	uint64_t guid;
	/* Only a .lst has these. */
	uint64_t node_guid;
	unsigned port_count;
};

static char *id_of(uint64_t guid)
{
	return g_strdup_printf("%" PRIx64, guid);
}

static bool scan_type(struct scanner *in, enum node_type *type)
{
	*type = scan_word(in, "SW") ? NODE_SWITCH :
		scan_word(in, "CA") ? NODE_CA :
		scan_word(in, "RT") ? NODE_ROUTER :
				      0;
	return *type;
}

/* SW 19 6 0x00066a00ec002dea */
static bool scan_listed_port(struct scanner *in, struct listed_port *end)
{
	return scan_type(in, &end->type) && scan_decimal(in, &end->lid) &&
	       scan_decimal(in, &end->port) && scan_hex(in, &end->guid);
}

/* Where a list gives no port counts, a node has as many as its highest port says. */
static struct topology_node *listed_node(struct topology_reader *reader,
					 const struct listed_port *end, const char *name)
{
	g_autofree char *id = id_of(end->node_guid ?: end->guid);
	struct topology_node *node = g_hash_table_lookup(reader->by_id, id);
	unsigned port_count = MAX(end->port, end->port_count);

	if (!end->port || port_count > NODE_PORTS_MAX) {
		scan_fail(&reader->in, "ports are numbered 1 to %d, not %u", NODE_PORTS_MAX,
			  end->port ? port_count : 0);
		return NULL;
	}
	if (!node && !(node = reader_add_node(reader, end->type, id, end->node_guid ?: end->guid,
					      port_count, name)))
		return NULL;
	topology_widen(reader->topology, node, end->port);

	struct topology_port *owner = &node->ports[node->type == NODE_SWITCH ? 0 : end->port];

	owner->guid = end->guid;
	owner->lid = end->lid <= LID_UNICAST_MAX ? end->lid : 0;
	return node;
}

/* ... 4x QDR - CA 196 1 0x001175000077ca2a ( 'leaf1' - 'node190 HCA-1' ), or ... 4x SDR 'leaf1' */
static bool read_listed_cable(struct topology_reader *reader)
{
	static const char between[] = "' - '";
	struct scanner *in = &reader->in;
	struct listed_port near = { 0 }, far = { 0 };

	scan_listed_port(in, &near);

	struct claim claim = { .port = near.port, .line = in->line };

	reader->topology->ports_only = true;
	scan_mode(in, &claim.mode);
	while (!scan_done(in) && *in->at != '-' && *in->at != '\'')
		in->at++; /* a rate that ibnetdiscover could not name */

	bool cabled = scan_word(in, "-");

	if (cabled && (!scan_listed_port(in, &far) || !scan_word(in, "(")))
		return scan_fail(in, "expected the far end's type, LID, port and GUID");

	g_autofree char *name = scan_quoted(in, '\'', true);
	char *split = name && cabled ? strstr(name, between) : NULL;

	if (!name || (cabled && !split))
		return scan_fail(in, "expected descriptions in quotes; was the line wrapped?");
	if (!split)
		return listed_node(reader, &near, name);
	*split = 0;
	claim.node = listed_node(reader, &near, name);
	if (!claim.node || !listed_node(reader, &far, split + strlen(between)))
		return false;
	claim.peer_id = id_of(far.guid);
	claim.peer_port = far.port;
	g_array_append_val(reader->claims, claim);
	return true;
}

/* A lane's Gb/s, as signalled (53.125) or as named (50). Leaves an unknown one alone. */
static void scan_lane_rate(struct scanner *in, unsigned width, struct link_mode *mode)
{
	unsigned gbps = 0;
	bool has_rate = scan_decimal(in, &gbps);

	for (unsigned speed = 0; has_rate && speed < SPEED_COUNT; speed++)
		if (speed != SPEED_FDR10 && speed_facts(speed)->nominal_mbps / 1000 <= gbps)
			*mode = (struct link_mode){ width, speed };
	if (gbps <= 10 && scan_past(in, "FDR10"))
		*mode = (struct link_mode){ width, SPEED_FDR10 };
}

static bool scan_field(struct scanner *in, const char *key, uint64_t *value)
{
	return scan_word(in, key) && scan_word(in, ":") && scan_hex(in, value);
}

/* { CA Ports:01 SystemGUID:.. NodeGUID:.. PortGUID:.. VenID:.. DevID:.. Rev:.. {h1} LID:.. PN:01 }
 */
static struct topology_node *read_lst_end(struct topology_reader *reader, unsigned *port)
{
	struct scanner *in = &reader->in;
	struct listed_port end = { 0 };
	uint64_t ports, system, vendor, device, revision, lid, number;
	bool good = scan_word(in, "{") && scan_type(in, &end.type) && scan_past(in, "Ports:") &&
		    scan_hex(in, &ports) && scan_field(in, "SystemGUID", &system) &&
		    scan_field(in, "NodeGUID", &end.node_guid) &&
		    scan_field(in, "PortGUID", &end.guid) && scan_field(in, "VenID", &vendor) &&
		    scan_field(in, "DevID", &device) && scan_field(in, "Rev", &revision) &&
		    scan_word(in, "{");
	const char *start = in->at;

	good = good && scan_past(in, "} LID:");

	g_autofree char *name = good ? g_strndup(start, in->at - start - strlen("} LID:")) : NULL;

	if (!good || !scan_hex(in, &lid) || !scan_field(in, "PN", &number) || !scan_word(in, "}")) {
		scan_fail(in, "expected two ends, each from '{ CA Ports:' to 'PN:01 }'; was the "
			      "line wrapped?");
		return NULL;
	}
	end.lid = MIN(lid, UINT16_MAX);
	end.port = *port = MIN(number, UINT16_MAX);
	end.port_count = MIN(ports, UINT16_MAX);

	struct topology_node *node = listed_node(reader, &end, name);

	if (node) {
		node->system_guid = system;
		node->vendor_id = vendor;
		node->device_id = device >> 16 ?: device; /* OpenSM pads a switch's on the right */
	}
	return node;
}

/* Two ends, then PHY=4x LOG=ACT SPD=25 */
static bool read_lst_cable(struct topology_reader *reader)
{
	struct scanner *in = &reader->in;
	struct claim claim = { .line = in->line };
	unsigned width;

	claim.node = read_lst_end(reader, &claim.port);

	const struct topology_node *far =
		claim.node ? read_lst_end(reader, &claim.peer_port) : NULL;

	if (!far)
		return false;
	if (scan_word(in, "PHY=") && scan_width(in, &width) && scan_past(in, "SPD="))
		scan_lane_rate(in, width, &claim.mode);
	claim.peer_id = id_of(far->guid);
	g_array_append_val(reader->claims, claim);
	return true;
}

/* Switch: 0x0002c903007b78b0 leaf1:, or CA: node1 HCA-1: */
static bool scan_heading(struct scanner *in, enum node_type *type, uint64_t *guid)
{
	if (scan_word(in, "Switch")) {
		*type = NODE_SWITCH;
		scan_word(in, ":"); /* old versions have none */
		return scan_word(in, "0x") && scan_hex(in, guid);
	}
	return scan_type(in, type) && scan_word(in, ":");
}

static bool read_heading(struct topology_reader *reader)
{
	struct scanner *in = &reader->in;

	scan_heading(in, &reader->heading_type, &reader->heading_guid);
	if (scan_done(in))
		*reader->heading = 0;
	else
		g_snprintf(reader->heading, sizeof(reader->heading), "%.*s",
			   (int)(in->line_end - in->at) - (in->line_end[-1] == ':'), in->at);
	return true;
}

/* 19 34[  ], after a GUID if there is one. */
static bool scan_link_end(struct scanner *in, struct listed_port *end, char **name)
{
	if (scan_word(in, "0x") && scan_hex(in, &end->guid) && name) {
		struct scanner left = *in;

		scan_past(&left, "==(");
		left.line_end = left.at;
		left.at = in->at;
		*name = scan_quoted(&left, '"', true);
		in->at = left.at;
	}
	return scan_decimal(in, &end->lid) && scan_decimal(in, &end->port) && scan_word(in, "[") &&
	       scan_past(in, "]");
}

/* With -l nothing gives a node's type, but only a switch has several ports with one GUID. */
static struct topology_node *line_node(struct topology_reader *reader, struct listed_port *end,
				       const char *name)
{
	struct topology_node *node = topology_find(reader->topology, end->guid);

	if (node && node->type == NODE_CA && end->port != node->port_count) {
		node->type = NODE_SWITCH;
		node->ports[node->port_count] = (struct topology_port){ 0 };
	}
	end->type = NODE_CA;
	return listed_node(reader, end, name);
}

/* Without -l, the far end of a cable is given by its LID alone. */
static char *lid_id(unsigned lid)
{
	return g_strdup_printf("lid %u", lid);
}

static struct topology_node *headed_node(struct topology_reader *reader, struct listed_port *end)
{
	end->type = reader->heading_type;
	if (end->type == NODE_SWITCH)
		end->guid = reader->heading_guid;
	if (!end->type || !end->guid) {
		scan_fail(&reader->in, "a port with no Switch or CA line above it; is the start of "
				       "the dump missing?");
		return NULL;
	}

	struct topology_node *node = listed_node(reader, end, reader->heading);
	g_autofree char *id = lid_id(end->lid);
	const struct topology_node *holder = g_hash_table_lookup(reader->by_id, id) ?: node;

	if (node && (holder != node || !lid_is_unicast(end->lid))) {
		scan_fail(
			&reader->in,
			"%s has no LID of its own, so its cables cannot be told; use `iblinkinfo -l`",
			node->name);
		return NULL;
	}
	g_hash_table_insert(reader->by_id, g_steal_pointer(&id), node);
	return node;
}

/* 2 1[  ] ==( 4X 14.0625 Gbps Active/ LinkUp)==> 19 34[  ] "leaf1" ( ) */
static bool read_link_info(struct topology_reader *reader)
{
	struct scanner *in = &reader->in;
	struct listed_port near = { 0 }, far = { 0 };
	struct claim claim = { .line = in->line };
	g_autofree char *name = NULL;
	unsigned width;

	reader->topology->ports_only = true;
	if (!scan_link_end(in, &near, &name) || !scan_word(in, "==("))
		return scan_fail(in, "expected a LID and a port; was the line above wrapped?");

	struct scanner link = *in;
	bool whole = scan_past(in, ")==>");

	link.line_end = in->at;
	if (scan_width(&link, &width))
		scan_lane_rate(&link, width, &claim.mode);

	bool cabled = whole && scan_link_end(in, &far, NULL);

	if (!whole || !scan_past(in, "\""))
		return scan_fail(in, "expected the far end; was the line wrapped?");
	claim.node = name ? line_node(reader, &near, name) : headed_node(reader, &near);
	if (!claim.node || !cabled)
		return claim.node;
	claim.port = near.port;
	claim.peer_port = far.port;
	claim.peer_id = far.guid ? id_of(far.guid) : lid_id(far.lid);
	g_array_append_val(reader->claims, claim);
	return true;
}

list_line_fn *port_list_reader(struct scanner line)
{
	struct listed_port end;
	const char *start = line.at;

	if (scan_listed_port(&line, &end))
		return read_listed_cable;
	line.at = start;
	if (scan_word(&line, "{") && scan_type(&line, &end.type))
		return read_lst_cable;
	line.at = start;
	if (scan_heading(&line, &end.type, &end.guid))
		return read_heading;
	line.at = start;
	return !scan_done(&line) && g_ascii_isdigit(*line.at) && scan_past(&line, "==(") ?
		       read_link_info :
		       NULL;
}
