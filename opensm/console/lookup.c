#include "console/lookup.h"

#include <stdio.h>
#include <string.h>

#include "console/commands.h"
#include "console/common/naming.h"

enum { EXPANSION_MAX = 1024 };

static void search_model(const void *arg, struct node_search *search)
{
	const struct fabric *fabric = arg;

	if (!search->number) {
		for_each_node (node, fabric)
			search_offer(search, node->name, node->guid);
		return;
	}

	const struct node *node = fabric_node(fabric, search->number);
	const struct port *port = fabric_port(fabric, search->number);

	if (!node && !port && search->number <= LID_UNICAST_MAX)
		port = fabric_port_at(fabric, search->number);
	if (port) {
		node = port->node;
		search->numbered_port = port->number;
	}
	if (node)
		g_array_append_val(search->guids, node->guid);
}

static struct node *selected_node(const struct call *call, guint index)
{
	return fabric_node(call->sm->fabric, g_array_index(call->nodes, uint64_t, index));
}

static bool select_named(struct call *call, const char *text, bool single)
{
	struct node_search search = search_nodes(search_model, call->sm->fabric, text, single);
	int64_t port = call_integer(call, "port", search.port ?: search.numbered_port);

	if (call->nodes)
		g_array_unref(call->nodes);
	call->nodes = search.guids;
	call->named = true;
	call->port = MIN(port, UINT16_MAX);
	if (*search.remark && (single || !call->nodes->len))
		return call_fail(call, FAULT_NOT_FOUND, "%s", search.remark);
	if (*search.remark)
		call_say(call, "%s", search.remark);
	if (!call->nodes->len)
		return call_fail(
			call, FAULT_NOT_FOUND,
			"no node has the name, GUID or LID '%s'; `ibsmctl nodes` lists them", text);
	if (search.port && search.port != port)
		return call_fail(call, FAULT_USAGE, "two ports are given: '%s' and %" PRId64, text,
				 port);
	for (guint i = 0; i < call->nodes->len; i++)
		if (call->port <= selected_node(call, i)->port_count)
			return true;
	return call_fail(call, FAULT_NOT_FOUND, "%s has no such port: its last is %u",
			 selected_node(call, 0)->name, selected_node(call, 0)->port_count);
}

bool knows_node(const struct call *call)
{
	g_autoptr(GArray) guids =
		search_nodes(search_model, call->sm->fabric, call_string(call, "node"), false)
			.guids;

	return guids->len;
}

bool select_nodes(struct call *call)
{
	if (call_string(call, "node"))
		return select_named(call, call_string(call, "node"), false);
	return !call_integer(call, "port", 0) ||
	       call_fail(call, FAULT_USAGE, "a port number needs a node");
}

bool is_selected(const struct call *call, uint64_t node_guid, unsigned port)
{
	if (!call->named)
		return true;
	return (!call->port || call->port == port) && search_found(call->nodes, node_guid);
}

bool is_listed(const struct call *call, const struct port *port)
{
	return port->number && (port->node->present || call->named) &&
	       (!call->port || call->port == port->number);
}

static const char *name_in_model(const void *fabric, uint64_t guid)
{
	return fabric_node(fabric, guid)->name;
}

/* A replaced adapter leaves an absent namesake behind, which is not the one that is meant. */
static struct node *only_node(struct call *call, const char *text)
{
	struct node *present = NULL;
	unsigned present_count = 0;

	for (guint i = 0; i < call->nodes->len; i++)
		if (selected_node(call, i)->present && !present_count++)
			present = selected_node(call, i);
	if (call->nodes->len == 1 || present_count == 1)
		return present ?: selected_node(call, 0);

	g_autofree char *message =
		search_ambiguity(text, call->nodes, name_in_model, call->sm->fabric);

	call_fail(call, FAULT_NOT_FOUND, "%s", message);
	return NULL;
}

/* An adapter's one cabled port or, if it has none, the one that last had a cable. */
static struct port *only_port(struct call *call, struct node *node)
{
	struct port *best = &node->ports[MIN(1, node->port_count)];
	unsigned cabled = 0;

	for_each_port (port, node) {
		if (port->peer || (!cabled && port->end))
			best = port;
		cabled += port->peer != NULL;
	}
	if (cabled <= 1)
		return best;
	call_fail(call, FAULT_USAGE, "%s has %u cabled ports; say which, as in '%s:%u'", node->name,
		  cabled, node->name, best->number);
	return NULL;
}

struct port *select_port(struct call *call, const char *key)
{
	const char *text = call_string(call, key);
	struct node *node = select_named(call, text, true) ? only_node(call, text) : NULL;

	if (!node)
		return NULL;
	if (call->port > node->port_count) {
		call_fail(call, FAULT_NOT_FOUND, "%s has no port %u", node->name, call->port);
		return NULL;
	}
	return call->port || node->sw ? &node->ports[call->port] : only_port(call, node);
}

static int compare_node_names(const void *a, const void *b)
{
	return strverscmp((*(struct node *const *)a)->name, (*(struct node *const *)b)->name);
}

/*
 * Commands that take one node are repeated for a list, and for a server's adapters. What is merely
 * ambiguous gives no rows: a pattern, switches that share a first word, or namesakes.
 */
void show_expansion(struct call *call)
{
	const char *text = call_string(call, "node");
	struct node_search search = search_nodes(search_model, call->sm->fabric, text, true);
	g_autoptr(GArray) guids = search.guids;
	g_autoptr(GPtrArray) nodes = g_ptr_array_new();
	g_autoptr(GHashTable) present = g_hash_table_new(g_str_hash, g_str_equal);

	if (*search.remark || guids->len > EXPANSION_MAX || (!search.listed && strpbrk(text, "*?")))
		return;
	for_each_element (const uint64_t, guid, guids) {
		struct node *node = fabric_node(call->sm->fabric, *guid);

		if ((node->sw && !search.listed) ||
		    (node->present && !g_hash_table_add(present, node->name)))
			return;
	}
	for_each_element (const uint64_t, guid, guids) {
		struct node *node = fabric_node(call->sm->fabric, *guid);

		if (node->present || !g_hash_table_contains(present, node->name))
			g_ptr_array_add(nodes, node);
	}
	g_ptr_array_sort(nodes, compare_node_names);
	for_each_pointer (const struct node, node, nodes)
		call_row(call, json_pack("{ss so}", "node", node->name, "argument",
					 search.port ? json_sprintf("0x%016" PRIx64 ":%u",
								    node->guid, search.port) :
						       json_guid(node->guid)));
}

/* Whether a name is safe inside single quotes, and can be taken for nothing but this node. */
static bool can_stand_for(const struct fabric *fabric, const struct node *node, const char *name)
{
	static const char *const after_sweep[] = { "on", "off", NULL };

	if (!name || !g_ascii_isalpha(*name) || strpbrk(name, "'`\\") ||
	    g_strv_contains(after_sweep, name))
		return false;

	struct node_search search = search_nodes(search_model, fabric, name, true);
	g_autoptr(GArray) guids = search.guids;

	return guids->len == 1 && g_array_index(guids, uint64_t, 0) == node->guid && !search.port;
}

struct label port_argument(const struct fabric *fabric, const struct port *port)
{
	const struct node *node = port->node;
	g_autofree char *system = system_name(node->name);
	const char *name = can_stand_for(fabric, node, system)	   ? system :
			   can_stand_for(fabric, node, node->name) ? node->name :
								     NULL;
	struct label label;
	int length = name ? snprintf(label.text, sizeof(label.text),
				     name[plain_length(name)] ? "'%.200s'" : "%.200s", name) :
			    snprintf(label.text, sizeof(label.text), "0x%016" PRIx64, node->guid);

	if (port->number && node->port_count > 1)
		snprintf(label.text + length, sizeof(label.text) - length, " %u", port->number);
	return label;
}
