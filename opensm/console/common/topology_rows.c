#include "console/common/topology_rows.h"

#include "console/common/row.h"

struct address_keys {
	const char *guid, *lid, *lmc;
};

struct end_keys {
	const char *node_guid, *port, *load;
	struct address_keys address;
};

static const struct address_keys own_keys = { "port_guid", "lid", "lmc" };
static const struct end_keys from_keys = {
	"from_guid", "from_port", "load_out", { "from_port_guid", "from_lid", "from_lmc" }
};
static const struct end_keys to_keys = {
	"to_guid", "to_port", "load_in", { "to_port_guid", "to_lid", "to_lmc" }
};

static const char *const kind_names[] = {
	[END_HOST] = "host",
	[END_ROUTER] = "router",
	[END_HELPER] = "helper",
	[END_SWITCH] = "switch",
};

const char *end_kind_name(enum end_kind kind)
{
	return kind_names[kind];
}

bool end_kind_parse(const char *name, enum end_kind *kind)
{
	for (size_t i = 0; i < G_N_ELEMENTS(kind_names); i++) {
		if (!g_ascii_strcasecmp(name, kind_names[i])) {
			*kind = i;
			return true;
		}
	}
	return false;
}

static void write_address(GString *out, const struct address_keys *keys,
			  const struct port_address *address)
{
	if (!address->given)
		return;
	row_guid(out, keys->guid, address->guid);
	row_number(out, keys->lid, address->lid);
	row_number(out, keys->lmc, address->lmc);
}

static struct port_address read_address(const struct fields *row, const struct address_keys *keys)
{
	if (!field(row, keys->guid))
		return (struct port_address){ 0 };
	return (struct port_address){ field_number(row, keys->guid), field_number(row, keys->lid),
				      field_number(row, keys->lmc), true };
}

void write_node_row(GString *out, const struct node_row *node)
{
	row_begin(out);
	row_text(out, "kind", "node");
	row_guid(out, "guid", node->guid);
	row_text(out, "name", node->name);
	if (node->location)
		row_foreign_text(out, "location", node->location);
	row_text(out, "type", end_kind_name(node->kind));
	row_number(out, "ports", node->port_count);
	row_number(out, "vendor_id", node->vendor_id);
	row_number(out, "device_id", node->device_id);
	row_guid(out, "system_guid", node->system_guid);
	if (node->kind == END_SWITCH) {
		write_address(out, &own_keys, &node->address);
		row_flag(out, "enhanced_port0", node->enhanced_port0);
		row_number(out, "level", node->level);
		row_flag(out, "drained", node->drained);
	}
	row_end(out);
}

bool read_node_row(const struct fields *row, struct node_row *node)
{
	if (!field_is(row, "kind", "node"))
		return false;
	*node = (struct node_row){
		.guid = field_number(row, "guid"),
		.system_guid = field_number(row, "system_guid"),
		.name = field(row, "name") ?: "",
		.location = field(row, "location"),
		.vendor_id = field_number(row, "vendor_id"),
		.device_id = field_number(row, "device_id"),
		.port_count = field_number(row, "ports"),
		.level = field_number(row, "level"),
		.enhanced_port0 = field_is(row, "enhanced_port0", "true"),
		.drained = field_is(row, "drained", "true"),
		.address = read_address(row, &own_keys),
	};
	return end_kind_parse(field(row, "type") ?: "", &node->kind);
}

static void write_end(GString *out, const struct end_keys *keys, const struct cable_end *end)
{
	row_guid(out, keys->node_guid, end->node_guid);
	row_number(out, keys->port, end->port);
	write_address(out, &keys->address, &end->address);
}

static struct cable_end read_end(const struct fields *row, const struct end_keys *keys)
{
	return (struct cable_end){ field_number(row, keys->node_guid),
				   field_number(row, keys->port), read_address(row, &keys->address),
				   field_number(row, keys->load) };
}

void write_cable_row(GString *out, const struct cable_row *cable)
{
	row_begin(out);
	row_text(out, "kind", "cable");
	write_end(out, &from_keys, &cable->from);
	write_end(out, &to_keys, &cable->to);
	row_number(out, "lanes", cable->mode.width);
	row_text(out, "speed", speed_facts(cable->mode.speed)->name);
	row_number(out, "rate_mbps", link_nominal_mbps(cable->mode));
	row_text(out, "health", cable->health);
	row_number(out, from_keys.load, cable->from.load);
	row_number(out, to_keys.load, cable->to.load);
	row_end(out);
}

bool read_cable_row(const struct fields *row, struct cable_row *cable)
{
	if (!field_is(row, "kind", "cable"))
		return false;

	const char *speed = field(row, "speed") ?: "";

	*cable = (struct cable_row){
		.from = read_end(row, &from_keys),
		.to = read_end(row, &to_keys),
		.mode.width = field_number(row, "lanes"),
		.health = field(row, "health") ?: "",
	};
	for (enum link_speed each = 0; each < SPEED_COUNT; each++)
		if (g_str_equal(speed, speed_facts(each)->name))
			cable->mode.speed = each;
	return true;
}
