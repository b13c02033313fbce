/* The report: one HTML file with its style, its script and the fabric as data inside. */
#include <string.h>

#include "console/common/json.h"
#include "snapshot.h"

/* The files of this folder, by way of embed.py. */
extern const char page_html[], page_css[], layout_js[], drawing_js[], page_js[];

static unsigned first_lid(const struct topology_node *node)
{
	for (unsigned p = 0; p <= node->port_count; p++)
		if (node->ports[p].lid)
			return node->ports[p].lid;
	return 0;
}

/* Arrays rather than objects keep a large fabric's page small; page.js names the columns. */
static json_t *list_nodes(const struct snapshot *snapshot)
{
	json_t *nodes = json_array();

	for (uint32_t i = 0; i < snapshot->topology->node_count; i++) {
		const struct topology_node *node = snapshot->topology->nodes[i];
		const struct node_row *row = snapshot_node(snapshot, i);
		g_autofree char *label = short_name(node);

		json_array_append_new(nodes, json_pack("[osssiib]", json_guid(node->guid),
						       node->name, label, end_kind_name(row->kind),
						       snapshot_level(snapshot, node),
						       first_lid(node), row->drained));
	}
	return nodes;
}

static json_t *list_cables(const struct snapshot *snapshot)
{
	json_t *cables = json_array();

	for (guint i = 0; i < snapshot->cables->len; i++) {
		const struct cable *cable = snapshot_cable(snapshot, i);
		const struct cable_row *row = &cable->row;

		json_array_append_new(
			cables, json_pack("[iiiiissII]", cable->from->index, row->from.port,
					  cable->to->index, row->to.port, row->mode.width,
					  speed_facts(row->mode.speed)->name, row->health,
					  (json_int_t)row->from.load, (json_int_t)row->to.load));
	}
	return cables;
}

/* Without a '<', no text from the fabric can end the element that holds the data. */
static char *data_text(const struct snapshot *snapshot, json_t *findings, const char *source)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *written = g_date_time_format(now, "%F %R %Z");
	json_auto_t *data =
		json_pack("{ss ss ss ss ss so so sO?}", "source", source, "written", written,
			  "manager", text_at(snapshot->result, "manager_guid"), "engine",
			  text_at(snapshot->result, "engine"), "structure",
			  text_at(snapshot->result, "structure"), "nodes", list_nodes(snapshot),
			  "cables", list_cables(snapshot), "findings", findings);
	g_autofree char *text = json_dumps(data, JSON_COMPACT | JSON_ENSURE_ASCII);
	g_auto(GStrv) pieces = g_strsplit(text, "<", 0);

	return g_strjoinv("\\u003c", pieces);
}

/* The page's policy allows the one script with this digest, and nothing from the network. */
static char *script_digest(const char *script)
{
	g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA256);
	uint8_t digest[32];
	size_t size = sizeof(digest);

	g_checksum_update(checksum, (const uint8_t *)script, -1);
	g_checksum_get_digest(checksum, digest, &size);
	return g_base64_encode(digest, size);
}

char *page_text(const struct snapshot *snapshot, json_t *findings, const char *source)
{
	GString *page = g_string_new(page_html);
	g_autofree char *script = g_strconcat(layout_js, drawing_js, page_js, NULL);
	g_autofree char *digest = script_digest(script);
	g_autofree char *data = data_text(snapshot, findings, source);

	g_string_replace(page, "@DIGEST@", digest, 1);
	g_string_replace(page, "@STYLE@", page_css, 1);
	g_string_replace(page, "@SCRIPT@", script, 1);
	g_string_replace(page, "@DATA@", data, 1); /* last: it may hold any text */
	return g_string_free(page, false);
}
