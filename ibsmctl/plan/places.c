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

/* Adapters that share a host's name, and differ in the rest. */
static bool is_server(const struct topology *topology, const char *text, const GArray *guids)
{
	g_autoptr(GHashTable) names = g_hash_table_new(g_str_hash, g_str_equal);

	for_each_element (const uint64_t, guid, guids) {
		const struct topology_node *node = topology_find(topology, *guid);

		if (node->type == NODE_SWITCH || !g_hash_table_add(names, (char *)node->name))
			return false;
	}
	return !strpbrk(text, "*?");
}

bool place_parse(const struct topology *topology, const char *text, GArray *places, GError **error)
{
	g_autofree char *name = g_strstrip(g_strdup(text));
	struct node_search search = search_nodes(search_file, topology, name, true);
	g_autoptr(GArray) found = search.guids;

	if (*search.remark)
		return fail(error, "%s", search.remark);
	if (!found->len)
		return fail(
			error,
			"no node in the file goes by '%s'; give --fail once for each NODE or NODE:PORT",
			name);
	if (found->len > 1 && !search.listed && !is_server(topology, name, found)) {
		g_autofree char *message = search_ambiguity(name, found, name_in_file, topology);

		return fail(error, "%s", message);
	}
	for_each_element (const uint64_t, guid, found) {
		struct place place = { topology_find(topology, *guid), search.port };

		if (place.port &&
		    (place.port > place.node->port_count || !place.node->ports[place.port].peer))
			return fail(error, "%s has no cable at port %u", place.node->name,
				    place.port);
		g_array_append_val(places, place);
	}
	return true;
}

char *place_label(struct place place)
{
	const struct topology_port *port = &place.node->ports[place.port];

	if (!place.port)
		return g_strdup(place.node->name);
	return g_strdup_printf("%s port %u <-> %s port %u", place.node->name, place.port,
			       port->peer->name, port->peer_port);
}
