/* The nodes and cables of a described fabric, as people name them. */
#pragma once

#include "routing/topology.h"

struct place {
	const struct topology_node *node;
	unsigned port; /* 0: the whole node */
};

/*
 * Reads what console/common/naming.h describes, and appends each struct place. LIDs are the file's
 * until plan_offline().
 */
bool place_parse(const struct topology *topology, const char *text, GArray *places, GError **error);
/* "leaf3", or "leaf3 port 7 <-> spine1 port 3" */
char *place_label(struct place place);
