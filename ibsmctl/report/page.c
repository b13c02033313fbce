/* The data of the report, as opensm/console/page/fabric.js takes it. */
#include "console/common/json.h"
#include "console/page/frame.h"
#include "snapshot.h"

/* Arrays rather than objects keep a large fabric's page small. */
static json_t *list_nodes(const struct snapshot *snapshot)
{
	json_t *nodes = json_array();

	for (uint32_t i = 0; i < snapshot->topology->node_count; i++) {
		const struct node_row *row = snapshot_node(snapshot, i);

		json_array_append_new(
			nodes,
			json_pack("[ossibiioo]", json_guid(row->guid),
				  snapshot->topology->nodes[i]->name, end_kind_name(row->kind),
				  row->level, row->drained, row->address.lid, row->address.lmc,
				  row->address.given ? json_guid(row->address.guid) : json_null(),
				  json_foreign_text(row->location)));
	}
	return nodes;
}

static json_t *list_end(const struct topology_node *node, const struct cable_end *end)
{
	if (!end->address.given)
		return json_pack("[iiI]", node->index, end->port, (json_int_t)end->load);
	return json_pack("[iiIiio]", node->index, end->port, (json_int_t)end->load,
			 end->address.lid, end->address.lmc, json_guid(end->address.guid));
}

static json_t *list_cables(const struct snapshot *snapshot)
{
	json_t *cables = json_array();

	for (guint i = 0; i < snapshot->cables->len; i++) {
		const struct cable *cable = snapshot_cable(snapshot, i);
		const struct cable_row *row = &cable->row;

		json_array_append_new(cables,
				      json_pack("[oosisi]", list_end(cable->from, &row->from),
						list_end(cable->to, &row->to), row->health,
						row->mode.width, speed_facts(row->mode.speed)->name,
						link_nominal_mbps(row->mode)));
	}
	return cables;
}

char *page_text(const struct snapshot *snapshot, json_t *replies, const char *source)
{
	g_autoptr(GDateTime) now = g_date_time_new_now_local();
	g_autofree char *written = g_date_time_format(now, "%F %R %Z");
	json_auto_t *data = json_pack("{ss ss sO so so}", "source", source, "written", written,
				      "topology", snapshot->result, "nodes", list_nodes(snapshot),
				      "cables", list_cables(snapshot));

	json_object_update(data, replies);

	g_autofree char *text = json_dumps(data, JSON_COMPACT | JSON_ENSURE_ASCII);

	return page_frame(text);
}
