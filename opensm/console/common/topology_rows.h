/* The rows of the reply to `topology`, written and read. See docs/internals/console.md. */
#pragma once

#include <glib.h>

#include "console/common/fields.h"
#include "routing/graph.h"

/* Of an end port. */
struct port_address {
	uint64_t guid;
	uint16_t lid;
	uint8_t lmc;
	bool given; /* a switch's external ports have none */
};

struct node_row {
	uint64_t guid, system_guid;
	const char *name;
	const char *location; /* may be NULL */
	enum end_kind kind;
	uint32_t vendor_id;
	uint16_t device_id;
	uint8_t port_count;

	/* Of a switch. */
	uint8_t level; /* from 1 for a leaf; 0 if unknown */
	bool enhanced_port0, drained;
	struct port_address address;
};

struct cable_row {
	struct cable_end {
		uint64_t node_guid;
		uint8_t port;
		struct port_address address;
		uint64_t load; /* the pairs of hosts whose packets leave by this end */
	} from, to;
	struct link_mode mode;
	const char *health;
};

void write_node_row(GString *out, const struct node_row *node);
void write_cable_row(GString *out, const struct cable_row *cable);

/* False for a row of another kind. Texts stay in the fields' line. */
bool read_node_row(const struct fields *row, struct node_row *node);
bool read_cable_row(const struct fields *row, struct cable_row *cable);

/* host, router, helper or switch */
const char *end_kind_name(enum end_kind kind);
/* In any letter case. False if it is none of those. */
bool end_kind_parse(const char *name, enum end_kind *kind);
