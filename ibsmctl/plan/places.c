#include "places.h"

#include "../cli.h"
#include "config/text.h"
#include "console/common/naming.h"

static bool has_number(const struct topology_node *node, uint64_t number)
{
	for (unsigned p = 0; p <= node->port_count; p++)
		if (node->ports[p].guid == number || node->ports[p].lid == number)
			return true;
	return node->guid == number;
}

static void search_file(const void *arg, struct node_search *search)
{
	const struct topology *topology = arg;

	for (uint32_t i = 0; i < topology->node_count; i++) {
		const struct topology_node *node = topology->nodes[i];

		if (!search->number)
			search_offer(search, node->name, node->guid);
		else if (has_number(node, search->number))
			g_array_append_val(search->guids, node->guid);
	}
}

static const char *name_in_file(const void *topology, uint64_t guid)
{
	return topology_find(topology, guid)->name;
}

bool place_parse(const struct topology *topology, const char *text, struct place *place,
		 GError **error)
{
	g_autofree char *name = g_strstrip(g_strdup(text));
	struct node_search search = search_nodes(search_file, topology, name, true);
	g_autoptr(GArray) found = search.guids;

	if (!found->len)
		return fail(
			error,
			"no node in the file goes by '%s'; give --fail once for each NODE or NODE:PORT",
			name);
	if (found->len > 1) {
		g_autofree char *message = search_ambiguity(name, found, name_in_file, topology);

		return fail(error, "%s", message);
	}
	*place = (struct place){ topology_find(topology, g_array_index(found, uint64_t, 0)),
				 search.port };
	return !place->port ||
	       (place->port <= place->node->port_count && place->node->ports[place->port].peer) ||
	       fail(error, "%s has no cable at port %u", place->node->name, place->port);
}

char *place_label(struct place place)
{
	const struct topology_port *port = &place.node->ports[place.port];

	if (!place.port)
		return g_strdup(place.node->name);
	return g_strdup_printf("%s port %u <-> %s port %u", place.node->name, place.port,
			       port->peer->name, port->peer_port);
}
