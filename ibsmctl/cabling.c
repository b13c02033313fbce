#include "cabling.h"

#include "console/common/json.h"
#include "finding_rank.h"
#include "ib/guid.h"
#include "model/fabric.h"
#include "report/snapshot.h"

enum { DIFFERENCES_MAX = 1000 };

struct cabling_diff {
	const char *path;
	const struct topology *saved, *live;
	GHashTable *live_by_port_guid;
	bool *known; /* by index of live node: the file has it */
	json_t *findings;
	const struct snapshot *snapshot; /* of `live` */
	bool design;			 /* the file has names and no GUIDs */
	unsigned count;
};

/* A port of either fabric; with no node, nowhere. */
struct end {
	const struct topology_node *node;
	unsigned port;
};

json_t *add_finding(json_t *findings, unsigned rank, const char *kind, const char *place,
		    const char *problem, const char *evidence, const char *remedy)
{
	const char *const texts[][2] = { { "kind", kind },
					 { "place", place },
					 { "problem", problem },
					 { "evidence", evidence },
					 { "remedy", remedy } };
	json_t *finding = json_pack("{ss si}", "severity", rank_severity(rank), "harm", rank);

	for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
		json_object_set_new(finding, texts[i][0], json_foreign_text(texts[i][1]));
	json_array_append_new(findings, finding);
	return finding;
}

static struct end far_end(struct end end)
{
	if (!end.node || end.port > end.node->port_count)
		return (struct end){ 0 };
	return (struct end){ end.node->ports[end.port].peer, end.node->ports[end.port].peer_port };
}

static char *name_of(struct end end)
{
	if (end.node->type != NODE_SWITCH && end.node->port_count == 1)
		return g_strdup(end.node->name);
	return g_strdup_printf("%s port %u", end.node->name, end.port);
}

static struct end live_end(const struct cabling_diff *comparison, struct end saved)
{
	const struct topology_node *node = topology_find(comparison->live, saved.node->guid);

	if (comparison->saved->ports_only && saved.node->type != NODE_SWITCH)
		node = g_hash_table_lookup(comparison->live_by_port_guid, &saved.node->guid) ?:
											       node;
	return (struct end){ node, saved.port };
}

static const char *accepting(const struct cabling_diff *comparison)
{
	return comparison->design ?
		       "If it is meant, change the design." :
		       "If it is meant, save the cabling again with `ibsmctl topology`.";
}

/* `at` is a port of the live fabric. Frees the two texts. */
static void differ(struct cabling_diff *comparison, enum rank rank, const char *kind, struct end at,
		   char *problem, char *evidence, const char *remedy)
{
	if (comparison->count++ < DIFFERENCES_MAX) {
		g_autofree char *place = name_of(at);
		g_autofree char *advice = g_strconcat(remedy, accepting(comparison), NULL);
		const char *location =
			snapshot_node(comparison->snapshot, at.node->index)->location;
		json_t *finding = add_finding(comparison->findings, rank, kind, place, problem,
					      evidence, advice);

		if (location)
			json_object_set_new(finding, "location", json_foreign_text(location));
		json_object_set_new(finding, "node_guid", json_guid(at.node->guid));
		json_object_set_new(finding, "port", json_integer(at.port));
	}
	g_free(problem);
	g_free(evidence);
}

static void compare_modes(struct cabling_diff *comparison, struct end saved, struct end live)
{
	struct link_mode was = saved.node->ports[saved.port].mode,
			 is = live.node->ports[live.port].mode;

	if (comparison->saved->unrated_cables || link_nominal_mbps(is) >= link_nominal_mbps(was))
		return;

	g_autofree char *near = name_of(live), *far = name_of(far_end(live));

	differ(comparison, RANK_DEGRADED, "slower_cable", live,
	       g_strdup_printf("the cable from %s to %s is slower than it was", near, far),
	       g_strdup_printf("It runs at %s; %s has %s.", mode_label(is).text, comparison->path,
			       mode_label(was).text),
	       "Reseat or replace the cable. ");
}

/* `near` is on the live fabric, and should lead to `saved_far`. */
static void compare_cable(struct cabling_diff *comparison, struct end near, struct end saved_far)
{
	struct end far = live_end(comparison, saved_far), found = far_end(near),
		   moved = far_end(far);
	g_autofree char *here = name_of(near), *wanted = name_of(saved_far);
	g_autofree char *other = found.node ? name_of(found) : NULL;
	bool stranger = found.node && !far.node && !comparison->known[found.node->index];
	char *evidence = g_strdup_printf("In %s, %s leads to %s; now it leads to %s.",
					 comparison->path, here, wanted, other ?: "nothing");

	if (moved.node) {
		g_autofree char *there = name_of(moved);

		differ(comparison, RANK_CABLING, "moved_cable", near,
		       g_strdup_printf("%s is cabled to %s instead of %s", wanted, there, here),
		       evidence, "Move the cable back. ");
	} else if (stranger && !saved_far.node->guid) {
		g_autofree char *remedy = g_strdup_printf(
			"If that is %s, add this to the node name map: 0x%016" PRIx64 " \"%s\". ",
			saved_far.node->name, found.node->guid, saved_far.node->name);

		differ(comparison, RANK_CABLING, "replaced_node", near,
		       g_strdup_printf("%s has the place of %s", other, wanted), evidence, remedy);
	} else if (stranger) {
		differ(comparison, RANK_NEW_CABLE, "replaced_node", near,
		       g_strdup_printf("a node with a new GUID, 0x%016" PRIx64
				       ", has the place of %s",
				       found.node->guid, wanted),
		       evidence,
		       "Partitions and name maps that list the old GUID need the new one. ");
	} else if (far.node) {
		differ(comparison, RANK_CABLING, "missing_cable", near,
		       g_strdup_printf("the cable from %s to %s is missing", here, wanted),
		       evidence,
		       "Check that it is plugged in at both ends, and that neither port is disabled. ");
	} else {
		differ(comparison, RANK_CABLING, "missing_node", near,
		       g_strdup_printf("%s is missing from the fabric", saved_far.node->name),
		       evidence, "Check its power, then its cables. ");
	}
}

/* Notes which nodes are missing, so that each is reported once however many cables it had. */
static void compare_saved_port(struct cabling_diff *comparison, struct end saved, bool *reported)
{
	struct end saved_far = far_end(saved);

	if (saved.node->type != NODE_SWITCH && saved_far.node->type == NODE_SWITCH) {
		saved_far = saved;
		saved = far_end(saved_far);
	}

	struct end near = live_end(comparison, saved), far = live_end(comparison, saved_far);

	if (!near.node && !far.node)
		return;
	if (!near.node) {
		near = far;
		far.node = NULL;
		saved_far = saved;
	}
	if (far.node && far_end(near).node == far.node && far_end(near).port == far.port)
		compare_modes(comparison, saved, near);
	else if (far.node || !reported[saved_far.node->index])
		compare_cable(comparison, near, saved_far);
	reported[saved_far.node->index] |= !far.node;
}

/* Whether the file has a cable at a live port; `cabled` has an entry for each that it has. */
static bool was_cabled(GHashTable *cabled, struct end end)
{
	return g_hash_table_contains(cabled, &end.node->ports[end.port]);
}

static void find_new_cables(struct cabling_diff *comparison, GHashTable *cabled)
{
	for (uint32_t i = 0; i < comparison->live->node_count; i++) {
		for (struct end end = { comparison->live->nodes[i], 1 };
		     end.port <= end.node->port_count; end.port++) {
			if (!topology_cable_starts(end.node, end.port) || was_cabled(cabled, end) ||
			    was_cabled(cabled, far_end(end)))
				continue;
			if (comparison->design && (topology_kind(end.node) == END_HELPER ||
						   topology_kind(far_end(end).node) == END_HELPER))
				continue; /* that link is inside a switch */

			g_autofree char *near = name_of(end), *far = name_of(far_end(end));

			differ(comparison, RANK_NEW_CABLE, "new_cable", end,
			       g_strdup_printf("the cable from %s to %s is new", near, far),
			       g_strdup_printf("%s does not have it.", comparison->path), "");
		}
	}
}

static void index_live_ports(struct cabling_diff *comparison)
{
	for (uint32_t i = 0; i < comparison->live->node_count; i++) {
		struct topology_node *node = comparison->live->nodes[i];

		for (unsigned port = 1; node->type != NODE_SWITCH && port <= node->port_count;
		     port++)
			g_hash_table_insert(comparison->live_by_port_guid, &node->ports[port].guid,
					    node);
	}
}

/* Fills `known` and `cabled`. False if the two fabrics have no node in common. */
static bool match_nodes(struct cabling_diff *comparison, GHashTable *cabled)
{
	bool related = false;

	for (uint32_t i = 0; i < comparison->saved->node_count; i++) {
		const struct topology_node *saved = comparison->saved->nodes[i];
		const struct topology_node *live = live_end(comparison, (struct end){ saved }).node;

		if (!live)
			continue;
		related = comparison->known[live->index] = true;
		for (unsigned port = 1; port <= MIN(saved->port_count, live->port_count); port++)
			if (saved->ports[port].peer)
				g_hash_table_add(cabled, &live->ports[port]);
	}
	return related;
}

static bool compare(const char *path, const struct topology *saved, const struct snapshot *snapshot,
		    bool design, json_t *findings)
{
	const struct topology *live = snapshot->topology;
	g_autoptr(GHashTable) by_port_guid = g_hash_table_new(guid_hash, g_int64_equal);
	g_autoptr(GHashTable) cabled = g_hash_table_new(NULL, NULL);
	g_autofree bool *known = g_new0(bool, live->node_count);
	g_autofree bool *reported = g_new0(bool, saved->node_count);
	struct cabling_diff comparison = { path,  saved,    live,     by_port_guid,
					   known, findings, snapshot, design };

	index_live_ports(&comparison);
	if (!match_nodes(&comparison, cabled))
		return false;
	for (uint32_t i = 0; i < saved->node_count; i++)
		for (unsigned port = 1; port <= saved->nodes[i]->port_count; port++)
			if (topology_cable_starts(saved->nodes[i], port))
				compare_saved_port(&comparison,
						   (struct end){ saved->nodes[i], port }, reported);
	find_new_cables(&comparison, cabled);
	if (comparison.count > DIFFERENCES_MAX) {
		g_autofree char *evidence =
			g_strdup_printf("There are %u differences, of which %d are listed.",
					comparison.count, DIFFERENCES_MAX);

		add_finding(findings, RANK_CABLING, "cabling", path, "the cabling differs widely",
			    evidence, accepting(&comparison));
	}
	return true;
}

bool compare_cabling(struct cli *cli, const char *path, json_t *findings, GError **error)
{
	struct topology *saved = topology_load(path, error);
	struct snapshot *live = saved ? snapshot_of_daemon(cli, error) : NULL;
	bool design = live && topology_find(saved, topology_made_up_guid(0));
	bool identified = live && identify_design(saved, live->topology, error);
	bool related = identified && compare(path, saved, live, design, findings);

	if (live && !identified)
		g_prefix_error(error, "%s: ", path);
	else if (live && !related)
		g_set_error(error, G_FILE_ERROR, G_FILE_ERROR_INVAL,
			    "%s describes another fabric: none of its nodes is on this one", path);
	snapshot_free(live);
	topology_free(saved);
	return related;
}
