/*
 * Slurm's topology.conf and topology.yaml, for its tree plugin.
 *
 * Slurm wants a tree, in which a switch has either nodes or switches below it. So switches that
 * have mostly the same things below them become one: the leaves of all rails of a set of servers,
 * the spines of a pod, the cores. Each host or group goes to the group with most cables to it.
 */
#include <inttypes.h>
#include <string.h>

#include "config/text.h"
#include "console/common/host_list.h"
#include "glib_extras.h"
#include "snapshot.h"

#define NAME_CHARACTERS G_CSET_A_2_Z G_CSET_a_2_z G_CSET_DIGITS "._-"

/* Slurm allows 64, and a GUID may be appended. */
enum { WISH_BYTES_MAX = 40 };

/* A host, or a group of switches that Slurm sees as one. */
struct branch {
	char *name;
	struct branch *parent;
	GPtrArray *candidates; /* for that: a group for each switch that is cabled to it */

	/* Of a group. */
	GPtrArray *switches; /* their names */
	GPtrArray *members;  /* the names of those whose parent it is */
	bool of_hosts;
	unsigned size;	/* of how many branches it is a candidate */
	unsigned tally; /* 0 between counts */
};

struct tree {
	const struct snapshot *snapshot;
	GHashTable *hosts;  /* by name */
	bool only_listed;   /* no host is added to those */
	GPtrArray *groups;  /* lowest first */
	GHashTable *taken;  /* their names */
	struct branch **of; /* by a switch's index: its highest group so far */
	unsigned nameless_ports;
};

static struct branch *branch_new(const char *name)
{
	struct branch *branch = g_new(struct branch, 1);

	*branch = (struct branch){ .name = g_strdup(name),
				   .candidates = g_ptr_array_new(),
				   .switches = g_ptr_array_new_with_free_func(g_free),
				   .members = g_ptr_array_new() };
	return branch;
}

static void branch_free(void *arg)
{
	struct branch *branch = arg;

	g_ptr_array_unref(branch->candidates);
	g_ptr_array_unref(branch->switches);
	g_ptr_array_unref(branch->members);
	g_free(branch->name);
	g_free(branch);
}

static bool is_host_name(const char *name)
{
	return g_ascii_isalnum(*name) && !name[strspn(name, NAME_CHARACTERS)];
}

static struct branch *add_host(struct tree *tree, const char *name)
{
	struct branch *host = g_hash_table_lookup(tree->hosts, name);

	if (!host && !tree->only_listed) {
		host = branch_new(name);
		g_hash_table_insert(tree->hosts, host->name, host);
	}
	return host;
}

/* An adapter that nobody has named describes its model instead. */
static struct branch *host_of(struct tree *tree, const struct topology_node *adapter)
{
	g_autofree char *name = short_name(adapter);

	if (is_host_name(name) && strcmp(name, "localhost") != 0 &&
	    !strstr(adapter->name, "Mellanox Technologies"))
		return add_host(tree, name);
	tree->nameless_ports++;
	return NULL;
}

static char *switch_name(const struct topology_node *node)
{
	g_autofree char *name = short_name(node);

	return g_strcanon(g_strndup(*name ? name : "switch", WISH_BYTES_MAX), NAME_CHARACTERS, '_');
}

static struct branch *add_group(struct tree *tree, const char *wish, uint64_t guid)
{
	g_autofree char *name = g_strdup(wish);

	for (; g_hash_table_contains(tree->taken, name); guid++) {
		g_free(name);
		name = g_strdup_printf("%s_%" PRIx64, wish, guid);
	}

	struct branch *group = branch_new(name);

	g_hash_table_add(tree->taken, group->name);
	g_ptr_array_add(tree->groups, group);
	return group;
}

/* The highest branch above this one; NULL for a group that has lost all its members to others. */
static struct branch *top_of(struct branch *branch)
{
	if (branch && !branch->members->len)
		return NULL;
	while (branch && branch->parent)
		branch = branch->parent;
	return branch;
}

static bool is_below(const struct tree *tree, const struct topology_node *peer,
		     const struct topology_node *node)
{
	return peer && peer->type == NODE_SWITCH &&
	       snapshot_level(tree->snapshot, peer) < snapshot_level(tree->snapshot, node);
}

static void add_once(GPtrArray *branches, struct branch *branch)
{
	if (branch && !g_ptr_array_find(branches, branch, NULL))
		g_ptr_array_add(branches, branch);
}

/* The hosts of a switch, or else the groups below it, which include that of its own hosts. */
static GPtrArray *branches_below(struct tree *tree, const struct topology_node *node, bool hosts)
{
	GPtrArray *below = g_ptr_array_new();

	for (unsigned p = 1; p <= node->port_count; p++) {
		const struct topology_node *peer = node->ports[p].peer;

		if (hosts && peer && topology_kind(peer) == END_HOST)
			add_once(below, host_of(tree, peer));
		else if (!hosts && is_below(tree, peer, node))
			add_once(below, top_of(tree->of[peer->index]));
	}
	if (!hosts && below->len)
		add_once(below, top_of(tree->of[node->index]));
	return below;
}

/* The group that has most of these below it, while they are most of what it has. */
static struct branch *group_like(const GPtrArray *below)
{
	g_autoptr(GPtrArray) groups = g_ptr_array_new();
	struct branch *like = NULL;

	for_each_pointer (const struct branch, branch, below) {
		g_autoptr(GHashTable) seen = g_hash_table_new(NULL, NULL);

		for_each_pointer (struct branch, group, branch->candidates)
			if (g_hash_table_add(seen, group) && !group->tally++)
				g_ptr_array_add(groups, group);
	}
	for_each_pointer (struct branch, group, groups) {
		if (!like && 2 * group->tally > MAX(below->len, group->size))
			like = group;
		group->tally = 0;
	}
	return like;
}

static void adopt(struct branch *parent, struct branch *branch)
{
	branch->parent = parent;
	g_ptr_array_add(parent->members, branch->name);
}

static void choose_parent(struct branch *branch)
{
	struct branch *best = branch->candidates->pdata[0];

	for_each_pointer (struct branch, group, branch->candidates)
		if (++group->tally > best->tally)
			best = group;
	for_each_pointer (struct branch, group, branch->candidates)
		group->tally = 0;
	adopt(best, branch);
}

/* Groups the switches of one level by the groups below them; for level 1, all by their hosts. */
static void group_level(struct tree *tree, unsigned level)
{
	const struct topology *topology = tree->snapshot->topology;
	g_autoptr(GPtrArray) orphans = g_ptr_array_new();

	for (uint32_t i = 0; i < topology->node_count; i++) {
		const struct topology_node *node = topology->nodes[i];
		unsigned own = snapshot_level(tree->snapshot, node);

		if (!own || (level > 1 && own != level))
			continue;

		g_autoptr(GPtrArray) below = branches_below(tree, node, level == 1);
		g_autofree char *name = switch_name(node);
		g_autofree char *wish = g_strconcat(name, own > level ? "_hosts" : "", NULL);

		if (!below->len)
			continue;

		struct branch *group = group_like(below) ?: add_group(tree, wish, node->guid);

		tree->of[i] = group;
		group->of_hosts = level == 1;
		g_ptr_array_add(group->switches, g_steal_pointer(&name));
		for_each_pointer (struct branch, branch, below) {
			if (!branch->candidates->len)
				g_ptr_array_add(orphans, branch);
			group->size += !g_ptr_array_find(branch->candidates, group, NULL);
			g_ptr_array_add(branch->candidates, group);
		}
	}
	for_each_pointer (struct branch, branch, orphans)
		choose_parent(branch);
}

/* A job can span only nodes that have a switch above them in common. */
static void add_root_if_needed(struct tree *tree)
{
	g_autoptr(GPtrArray) tops = g_ptr_array_new();

	for_each_pointer (struct branch, group, tree->groups)
		if (top_of(group) == group)
			g_ptr_array_add(tops, group);

	struct branch *root = tops->len > 1 ? add_group(tree, "fabric", 0) : NULL;

	for (guint i = 0; root && i < tops->len; i++)
		adopt(root, tops->pdata[i]);
}

static void put_group(GString *out, const struct branch *group, bool yaml)
{
	g_autofree char *switches = host_list_text(group->switches);
	g_autofree char *members = host_list_text(group->members);
	const char *indent = yaml ? "      " : "";

	if (!group->switches->len)
		g_string_append_printf(
			out, "%s# No switch is above all hosts; this one lets jobs span them.\n",
			indent);
	else if (group->switches->len > 1)
		g_string_append_printf(out, "%s# %u switches: %s\n", indent, group->switches->len,
				       switches);
	if (yaml)
		g_string_append_printf(out, "%s- switch: \"%s\"\n%s  %s: \"%s\"\n", indent,
				       group->name, indent, group->of_hosts ? "nodes" : "children",
				       members);
	else
		g_string_append_printf(out, "SwitchName=%s %s=%s\n", group->name,
				       group->of_hosts ? "Nodes" : "Switches", members);
}

static void put_omissions(GString *out, const struct tree *tree)
{
	g_autoptr(GPtrArray) unknown = g_ptr_array_new();
	GHashTableIter hosts;
	struct branch *host;

	g_hash_table_iter_init(&hosts, tree->hosts);
	while (g_hash_table_iter_next(&hosts, NULL, (void **)&host))
		if (!host->parent)
			g_ptr_array_add(unknown, host->name);

	g_autofree char *list = host_list_text(unknown);

	if (unknown->len)
		g_string_append_printf(out, "# Left out: %s, which no adapter is named after.\n",
				       list);
	if (tree->nameless_ports)
		g_string_append_printf(
			out,
			"# Left out: %u adapter ports whose description does not start "
			"with a host name.\n",
			tree->nameless_ports);
}

static bool list_hosts(struct tree *tree, const char *list, GError **error)
{
	g_auto(GStrv) names = host_list_expand(list, error);

	for (GStrv name = names; name && *name; name++) {
		if (!is_host_name(*name))
			return fail(error, "%s is not a host's name", quote(*name).text);
		add_host(tree, *name);
	}
	tree->only_listed = *list;
	return names;
}

char *slurm_text(const struct snapshot *snapshot, const char *host_list, bool yaml, GError **error)
{
	const struct topology *topology = snapshot->topology;
	g_autoptr(GHashTable) hosts =
		g_hash_table_new_full(host_hash, same_host, NULL, branch_free);
	g_autoptr(GPtrArray) groups = g_ptr_array_new_with_free_func(branch_free);
	g_autoptr(GHashTable) taken = g_hash_table_new(g_str_hash, g_str_equal);
	g_autofree struct branch **of = g_new0(struct branch *, topology->node_count);
	struct tree tree = { snapshot, hosts, false, groups, taken, of };
	unsigned top = 1;

	if (!list_hosts(&tree, host_list, error))
		return NULL;
	for (uint32_t i = 0; i < topology->node_count; i++)
		top = MAX(top, snapshot_level(snapshot, topology->nodes[i]));
	for (unsigned level = 1; level <= top; level++)
		group_level(&tree, level);
	if (!groups->len) {
		fail(error, "no switch has an adapter that is named after %s",
		     *host_list ? "one of those hosts" : "its host, as rdma-ndd does it");
		return NULL;
	}
	add_root_if_needed(&tree);

	GString *out = g_string_new(
		yaml ? "- topology: fabric\n  cluster_default: true\n  tree:\n    switches:\n" :
		       "# For TopologyPlugin=topology/tree\n");

	for_each_pointer (const struct branch, group, groups)
		if (group->members->len)
			put_group(out, group, yaml);
	put_omissions(out, &tree);
	return g_string_free(out, false);
}
