/* A fabric to be drawn, exported or compared: the rows of `topology`, indexed. */
#pragma once

#include "../cli.h"
#include "console/common/topology_rows.h"
#include "routing/topology.h"

struct snapshot {
	json_t *result;		   /* of the reply: "engine", "structure" and "manager_guid" */
	struct topology *topology; /* its nodes in natural order of name */
	GArray *nodes;		   /* of struct node_row, by a node's index */
	GArray *cables;		   /* of struct cable, in the order of their first nodes */
	GStringChunk *texts;
};

struct cable {
	struct cable_row row;
	const struct topology_node *from, *to;
};

struct snapshot *snapshot_of_daemon(const struct cli *cli, GError **error);
/* What a daemon would say of an ibnetdiscover file's fabric; `routed` adds levels and loads. */
struct snapshot *snapshot_of_file(const char *path, bool routed, GError **error);
/* It may be NULL. */
void snapshot_free(struct snapshot *snapshot);

/* For those two: rows are added in any order, then indexed. Nonsensical ones are dropped. */
struct snapshot *snapshot_new(void);
void snapshot_add_node(struct snapshot *snapshot, struct node_row row);
void snapshot_add_cable(struct snapshot *snapshot, struct cable_row row);
void snapshot_index(struct snapshot *snapshot);

static inline struct node_row *snapshot_node(const struct snapshot *snapshot, guint index)
{
	return &g_array_index(snapshot->nodes, struct node_row, index);
}

static inline struct cable *snapshot_cable(const struct snapshot *snapshot, guint index)
{
	return &g_array_index(snapshot->cables, struct cable, index);
}

/* From 1 for a leaf; 0 for all but switches. */
unsigned snapshot_level(const struct snapshot *snapshot, const struct topology_node *node);

/* "leaf3" of "MF0;leaf3:MQM8700/U1", and "node7" of "node7 mlx5_0". */
char *short_name(const struct topology_node *node);

char *dot_text(const struct snapshot *snapshot);
/* Of the hosts in the list or, if that is "", of all. */
char *slurm_text(const struct snapshot *snapshot, const char *host_list, bool yaml, GError **error);
/* `replies` are the daemon's other ones, by the page's names; `source` is where all is from. */
char *page_text(const struct snapshot *snapshot, json_t *replies, const char *source);
