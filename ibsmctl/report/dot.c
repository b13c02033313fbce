/* The fabric for Graphviz: a row for each level, and unhealthy cables in red. */
#include <inttypes.h>
#include <string.h>

#include "snapshot.h"

/* Labels know backslash escapes and HTML entities. */
static void put_label(GString *out, const char *text)
{
	for (; *text; text++) {
		if (*text == '"' || *text == '\\')
			g_string_append_c(out, '\\');
		g_string_append_c(out, *text);
		if (*text == '&')
			g_string_append(out, "amp;");
	}
}

static void put_level(GString *out, const struct snapshot *snapshot, unsigned level)
{
	g_string_append_printf(out, "\t{\n\t\trank=same\n\t\tnode [shape=%s]\n",
			       level ? "box, style=filled, fillcolor=lightblue" : "ellipse");
	for (uint32_t i = 0; i < snapshot->topology->node_count; i++) {
		const struct topology_node *node = snapshot->topology->nodes[i];

		if (snapshot_level(snapshot, node) != level)
			continue;
		g_string_append_printf(out, "\t\t\"0x%016" PRIx64 "\" [label=\"", node->guid);
		put_label(out, node->name);
		g_string_append(out, "\"]\n");
	}
	g_string_append(out, "\t}\n");
}

/* The upper end comes first, which is how dot learns which way is up. */
static void put_cable(GString *out, const struct snapshot *snapshot, const struct cable *cable)
{
	bool rises = snapshot_level(snapshot, cable->from) < snapshot_level(snapshot, cable->to);
	const struct topology_node *upper = rises ? cable->to : cable->from;
	unsigned number = rises ? cable->row.to.port : cable->row.from.port;
	const struct topology_port *port = &upper->ports[number];
	const char *health = cable->row.health;

	g_string_append_printf(out,
			       "\t\"0x%016" PRIx64 "\" -- \"0x%016" PRIx64 "\" "
			       "[tooltip=\"port %u to port %u, %ux %s\"",
			       upper->guid, port->peer->guid, number, port->peer_port,
			       port->mode.width, speed_facts(port->mode.speed)->name);
	if (strcmp(health, "ok") != 0) {
		g_string_append(out, ", color=red, penwidth=2, label=\"");
		put_label(out, health);
		g_string_append_c(out, '"');
	}
	g_string_append(out, "]\n");
}

char *dot_text(const struct snapshot *snapshot)
{
	GString *out = g_string_new("graph fabric {\n\tranksep=2\n\tedge [color=gray50]\n");
	unsigned top = 0;

	for (uint32_t i = 0; i < snapshot->topology->node_count; i++)
		top = MAX(top, snapshot_level(snapshot, snapshot->topology->nodes[i]));
	for (unsigned level = top + 1; level--;)
		put_level(out, snapshot, level);
	for (guint i = 0; i < snapshot->cables->len; i++)
		put_cable(out, snapshot, snapshot_cable(snapshot, i));
	g_string_append(out, "}\n");
	return g_string_free(out, false);
}
