/* A design has names and no GUIDs. It gets those of the live nodes that have its names. */
#include <string.h>

#include "cabling.h"
#include "config/text.h"
#include "report/snapshot.h"

/* By the name in lower case: the nodes that it could mean. */
static GHashTable *index_new(void)
{
	return g_hash_table_new_full(g_str_hash, g_str_equal, g_free,
				     (GDestroyNotify)g_ptr_array_unref);
}

static GPtrArray *nodes_named(GHashTable *index, const char *name)
{
	char *key = g_ascii_strdown(name, -1);
	GPtrArray *nodes = g_hash_table_lookup(index, key);

	if (nodes)
		g_free(key);
	else
		g_hash_table_insert(index, key, nodes = g_ptr_array_new());
	return nodes;
}

/* "gpu7.example.org mlx5_0" is also "gpu7 mlx5_0", "gpu7.example.org" and "gpu7". */
static void add_aliases(GHashTable *index, struct topology_node *node)
{
	g_autofree char *word = short_name(node);
	g_autofree char *host =
		g_strndup(word, node->type == NODE_SWITCH ? strlen(word) : strcspn(word, "."));
	g_autofree char *adapter = g_strconcat(host, node->name + strcspn(node->name, " "), NULL);
	const char *const aliases[] = { word, host, adapter };

	for (size_t i = 0; i < G_N_ELEMENTS(aliases); i++) {
		GPtrArray *nodes = nodes_named(index, aliases[i]);

		if (!nodes->len || nodes->pdata[nodes->len - 1] != node)
			g_ptr_array_add(nodes, node);
	}
}

bool identify_design(struct topology *design, const struct topology *live, GError **error)
{
	g_autoptr(GHashTable) by_name = index_new(), by_alias = index_new();

	for (uint32_t i = 0; i < live->node_count; i++) {
		g_ptr_array_add(nodes_named(by_name, live->nodes[i]->name), live->nodes[i]);
		add_aliases(by_alias, live->nodes[i]);
	}
	for (uint32_t i = 0; i < design->node_count; i++) {
		struct topology_node *node = design->nodes[i];

		if (node->guid != topology_made_up_guid(i))
			continue;

		const GPtrArray *found = nodes_named(by_name, node->name);

		if (!found->len)
			found = nodes_named(by_alias, node->name);
		g_hash_table_remove(design->by_guid, &node->guid);
		node->guid = 0;
		if (!found->len)
			continue;

		const struct topology_node *match = found->pdata[0];
		const struct topology_node *rival = topology_find(design, match->guid);

		if (found->len > 1)
			return fail(error,
				    "%s could be any of %u nodes, such as %s; give the whole name, "
				    "or tell them apart in the node name map",
				    quote(node->name).text, found->len, quote(match->name).text);
		if (rival)
			return fail(error, "%s and %s are the same node; call it by one name",
				    quote(rival->name).text, quote(node->name).text);
		node->guid = match->guid;
		node->type = match->type;
		g_hash_table_insert(design->by_guid, &node->guid, node);
	}
	return true;
}
