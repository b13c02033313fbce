/*
 * Slurm's topology.conf, for its tree plugin. A line lists either nodes or switches, and a job can
 * span only nodes that have a switch above them in common.
 */
#include <inttypes.h>
#include <string.h>

#include "snapshot.h"

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-"

struct writer {
	const struct snapshot *snapshot;
	GString *out;
	GHashTable *taken;
	const char **names; /* by node: set once a switch has its line */
	bool *has_parent;
	unsigned nameless_hosts;
};

/* An adapter that nobody has named describes its model instead. */
static char *host_name(const struct topology_node *node)
{
	char *name = short_name(node);

	if (!g_ascii_isalnum(*name) || name[strspn(name, NAME_CHARACTERS)] ||
	    !strcmp(name, "localhost") || strstr(node->name, "Mellanox Technologies"))
		g_clear_pointer(&name, g_free);
	return name;
}

static const char *unique_name(struct writer *writer, const char *wish, uint64_t guid)
{
	char *name = g_strcanon(g_strdup(*wish ? wish : "switch"), NAME_CHARACTERS, '_');

	while (g_hash_table_contains(writer->taken, name)) {
		g_autofree char *plain = name;

		name = g_strdup_printf("%s_%" PRIx64, plain, guid);
	}
	g_hash_table_add(writer->taken, name);
	return name;
}

static void put_line(struct writer *writer, const char *name, const char *key, GPtrArray *members)
{
	g_ptr_array_sort(members, natural_order);
	g_string_append_printf(writer->out, "SwitchName=%s %s", name, key);
	for (guint i = 0; i < members->len; i++)
		if (!i || strcmp(members->pdata[i], members->pdata[i - 1]) != 0)
			g_string_append_printf(writer->out, "%c%s", i ? ',' : '=',
					       (char *)members->pdata[i]);
	g_string_append_c(writer->out, '\n');
}

static void gather(struct writer *writer, const struct topology_node *node, GPtrArray *hosts,
		   GPtrArray *children)
{
	for (unsigned p = 1; p <= node->port_count; p++) {
		const struct topology_node *peer = node->ports[p].peer;

		if (peer && topology_kind(peer) == END_HOST) {
			char *name = host_name(peer);

			writer->nameless_hosts += !name;
			if (name)
				g_ptr_array_add(hosts, name);
		} else if (peer && writer->names[peer->index] &&
			   snapshot_level(writer->snapshot, peer) <
				   snapshot_level(writer->snapshot, node)) {
			g_ptr_array_add(children, (char *)writer->names[peer->index]);
			writer->has_parent[peer->index] = true;
		}
	}
}

/* The hosts of a switch that also has switches below it get a leaf of their own. */
static void put_switch(struct writer *writer, const struct topology_node *node)
{
	g_autoptr(GPtrArray) hosts = g_ptr_array_new_with_free_func(g_free);
	g_autoptr(GPtrArray) children = g_ptr_array_new();
	g_autofree char *wish = short_name(node);

	gather(writer, node, hosts, children);
	if (!hosts->len && !children->len)
		return;

	const char *name = writer->names[node->index] = unique_name(writer, wish, node->guid);

	if (hosts->len && children->len) {
		g_autofree char *leaf_wish = g_strconcat(name, "_hosts", NULL);
		const char *leaf = unique_name(writer, leaf_wish, node->guid);

		put_line(writer, leaf, "Nodes", hosts);
		g_ptr_array_add(children, (char *)leaf);
	}
	put_line(writer, name, children->len ? "Switches" : "Nodes",
		 children->len ? children : hosts);
}

static bool has_hosts(const struct topology_node *node)
{
	for (unsigned p = 1; p <= node->port_count; p++)
		if (node->ports[p].peer && topology_kind(node->ports[p].peer) == END_HOST)
			return true;
	return false;
}

/* The switches with hosts at and below this one that are not yet marked with `mark`. */
static unsigned count_below(const struct writer *writer, const struct topology_node *node,
			    uint32_t *marks, uint32_t mark)
{
	if (marks[node->index] == mark || !writer->names[node->index])
		return 0;
	marks[node->index] = mark;

	unsigned count = has_hosts(node), level = snapshot_level(writer->snapshot, node);

	for (unsigned p = 1; p <= node->port_count; p++) {
		const struct topology_node *peer = node->ports[p].peer;

		if (peer && snapshot_level(writer->snapshot, peer) < level)
			count += count_below(writer, peer, marks, mark);
	}
	return count;
}

static void put_root_if_needed(struct writer *writer)
{
	const struct topology *topology = writer->snapshot->topology;
	g_autofree uint32_t *marks = g_new0(uint32_t, topology->node_count);
	g_autoptr(GPtrArray) tops = g_ptr_array_new();
	unsigned with_hosts = 0;

	for (uint32_t i = 0; i < topology->node_count; i++)
		with_hosts += writer->names[i] && has_hosts(topology->nodes[i]);
	for (uint32_t i = 0; i < topology->node_count; i++) {
		if (!writer->names[i] || writer->has_parent[i])
			continue;
		if (count_below(writer, topology->nodes[i], marks, i + 1) == with_hosts)
			return;
		g_ptr_array_add(tops, (char *)writer->names[i]);
	}
	if (!tops->len)
		return;
	g_string_append(writer->out,
			"# No switch is above all hosts; this one lets jobs span them.\n");
	put_line(writer, unique_name(writer, "fabric", 0), "Switches", tops);
}

char *slurm_text(const struct snapshot *snapshot)
{
	const struct topology *topology = snapshot->topology;
	g_autoptr(GHashTable) taken = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
	g_autofree const char **names = g_new0(const char *, topology->node_count);
	g_autofree bool *has_parent = g_new0(bool, topology->node_count);
	struct writer writer = { snapshot, g_string_new("# For TopologyPlugin=topology/tree\n"),
				 taken, names, has_parent };

	for (unsigned level = 1, top = 1; level <= top; level++) {
		for (uint32_t i = 0; i < topology->node_count; i++) {
			unsigned own = snapshot_level(snapshot, topology->nodes[i]);

			top = MAX(top, own);
			if (own == level)
				put_switch(&writer, topology->nodes[i]);
		}
	}
	put_root_if_needed(&writer);
	if (writer.nameless_hosts)
		g_string_append_printf(
			writer.out,
			"# Left out: %u adapter ports whose description does not start "
			"with a host name.\n",
			writer.nameless_hosts);
	return g_string_free(writer.out, false);
}
