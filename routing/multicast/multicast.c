/*
 * Every switch of a tree has one parent, over an upward cable. The first member's way to the top of
 * the fabric comes first, and the others join the tree by the fewest cables. Cables with no member
 * beyond them, such as the upper end of that first way, are left out of the masks. This is the
 * shortest-path heuristic for Steiner trees (Takahashi and Matsuyama, 1980), on upward cables only.
 */
#include "routing/multicast.h"

#include <string.h>

struct vertex {
	uint8_t parent_port; /* 0: none */
	bool in_tree;
	uint32_t members, receivers; /* switches with some, from here down */

	/* How the search numbered `search` came here. */
	uint32_t search, choice;
	int32_t from;
	uint8_t from_port;
};

struct tree_builder {
	const struct graph *graph;
	const bool *upward;
	uint16_t mlid;
	struct vertex *vertices;
	int32_t *queue;
	uint32_t searches;
	in_tree_fn *in_tree; /* asked about switches, if the tree is not built here */
	void *arg;
};

static bool is_empty(const struct port_set *set)
{
	static const struct port_set empty;

	return !memcmp(set, &empty, sizeof(empty));
}

static bool is_upward(const struct tree_builder *builder, int32_t sw, unsigned port)
{
	return builder->upward[builder->graph->switches[sw].first_port + port];
}

static int32_t parent_of(const struct tree_builder *builder, int32_t sw)
{
	return graph_port(builder->graph, sw, builder->vertices[sw].parent_port)->peer;
}

/* A cable may be in the mask of only one end, as for a send-only branch. The lower end decides. */
static void inherit(struct tree_builder *builder, int32_t sw, const struct port_set *held)
{
	for (unsigned p = 1; p <= builder->graph->switches[sw].port_count; p++) {
		const struct graph_port *port = graph_port(builder->graph, sw, p);

		if (!port_set_has(held, p) || port->peer == GRAPH_NONE)
			continue;
		if (is_upward(builder, sw, p))
			builder->vertices[sw].parent_port = p;
		else if (is_upward(builder, port->peer, port->peer_port) &&
			 !builder->vertices[port->peer].parent_port)
			builder->vertices[port->peer].parent_port = port->peer_port;
	}
}

/* The nearest switch upward that is in the tree, or else the top. The MLID breaks ties. */
static int32_t search_upward(struct tree_builder *builder, int32_t start)
{
	struct vertex *vertices = builder->vertices;
	uint32_t search = ++builder->searches, size = 0;

	builder->queue[size++] = start;
	vertices[start].choice = builder->mlid;
	for (uint32_t head = 0;; head++) {
		g_assert(head < size); /* upward cables have no cycle, and end at the top */

		int32_t sw = builder->queue[head];
		uint32_t choice = vertices[sw].choice, count = 0;
		uint8_t ports[UINT8_MAX];

		for (unsigned p = 1; p <= builder->graph->switches[sw].port_count; p++)
			if (is_upward(builder, sw, p))
				ports[count++] = p;
		if (!count)
			return sw;
		for (unsigned i = 0; i < count; i++) {
			uint8_t port = ports[(choice + i) % count];
			int32_t peer = graph_port(builder->graph, sw, port)->peer;

			if (vertices[peer].search == search)
				continue;
			vertices[peer].search = search;
			vertices[peer].choice = choice + choice / count;
			vertices[peer].from = sw;
			vertices[peer].from_port = port;
			if (builder->in_tree)
				vertices[peer].in_tree = builder->in_tree(builder->arg, peer);
			if (vertices[peer].in_tree)
				return peer;
			builder->queue[size++] = peer;
		}
	}
}

static void graft(struct tree_builder *builder, int32_t member)
{
	struct vertex *vertices = builder->vertices;
	int32_t head = member;

	while (!vertices[head].in_tree && vertices[head].parent_port)
		head = parent_of(builder, head);
	if (!vertices[head].in_tree)
		for (int32_t sw = search_upward(builder, head); sw != head; sw = vertices[sw].from)
			vertices[vertices[sw].from].parent_port = vertices[sw].from_port;
	for (int32_t sw = member; sw != GRAPH_NONE && !vertices[sw].in_tree;
	     sw = parent_of(builder, sw))
		vertices[sw].in_tree = true;
}

/* A cable forwards in a direction if there are members behind it and receivers ahead. */
static void fill_masks(const struct tree_builder *builder, struct tree_switch *tree)
{
	int32_t count = (int32_t)builder->graph->switch_count;
	uint32_t members = 0, receivers = 0;

	for (int32_t member = 0; member < count; member++) {
		if (!tree[member].has_member)
			continue;

		bool receives = !is_empty(&tree[member].wanted);

		members++;
		receivers += receives;
		for (int32_t sw = member; sw != GRAPH_NONE; sw = parent_of(builder, sw)) {
			builder->vertices[sw].members++;
			builder->vertices[sw].receivers += receives;
		}
	}
	for (int32_t sw = 0; sw < count; sw++) {
		const struct vertex *vertex = &builder->vertices[sw];

		if (!vertex->members || vertex->members == members)
			continue;

		const struct graph_port *up = graph_port(builder->graph, sw, vertex->parent_port);

		if (vertex->receivers < receivers)
			port_set_add(&tree[sw].wanted, vertex->parent_port);
		if (vertex->receivers)
			port_set_add(&tree[up->peer].wanted, up->peer_port);
	}
}

void multicast_plan(const struct forwarding *forwarding, uint16_t mlid, struct tree_switch *tree)
{
	int32_t count = (int32_t)forwarding->graph->switch_count;
	g_autofree struct vertex *vertices = g_new0(struct vertex, count);
	g_autofree int32_t *queue = g_new(int32_t, count);
	struct tree_builder builder = { forwarding->graph, forwarding->upward, mlid, vertices,
					queue };

	for (int32_t sw = 0; sw < count; sw++)
		if (!is_empty(&tree[sw].held))
			inherit(&builder, sw, &tree[sw].held);

	/* Old branches first, so that new ones find them. */
	for (int32_t sw = 0; sw < count; sw++)
		if (tree[sw].has_member && vertices[sw].parent_port)
			graft(&builder, sw);
	for (int32_t sw = 0; sw < count; sw++)
		if (tree[sw].has_member)
			graft(&builder, sw);
	fill_masks(&builder, tree);
}

GArray *multicast_branch(const struct forwarding *forwarding, uint16_t mlid, int32_t start,
			 in_tree_fn *in_tree, void *arg)
{
	const struct graph *graph = forwarding->graph;
	g_autofree struct vertex *vertices = g_new0(struct vertex, graph->switch_count);
	g_autofree int32_t *queue = g_new0(int32_t, graph->switch_count);
	struct tree_builder builder = { graph, forwarding->upward, mlid, vertices,
					queue, .in_tree = in_tree, arg };
	int32_t sw = search_upward(&builder, start);

	if (!vertices[sw].in_tree)
		return NULL;

	GArray *ends = g_array_new(false, false, sizeof(struct branch_end));

	for (; sw != start; sw = vertices[sw].from) {
		struct branch_end lower = { vertices[sw].from, vertices[sw].from_port };
		struct branch_end upper = { sw,
					    graph_port(graph, lower.sw, lower.port)->peer_port };

		g_array_append_val(ends, upper);
		g_array_append_val(ends, lower);
	}
	return ends;
}
