/*
 * Builds the shapes. Random choices are drawn as Python's `random` draws them, so that a script
 * that writes topology files can make the very same fabric from the same seed.
 */
#include "support/shapes.h"

#include <glib.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_SIZES = 4, MAX_PORTS = 254, SERIALS = (1 << 20) - 1, HOST = -2 };

#define FIRST_GUID 0x0002c90300000000ULL

struct socket {
	int peer; /* a switch, HOST or GRAPH_NONE */
	uint8_t peer_port;
	bool slow;
};

struct box {
	uint64_t guid;
	int index; /* in the graph */
	unsigned port_count;
	struct socket ports[MAX_PORTS + 1];
};

struct draft {
	GArray *boxes;
	GArray *hosts; /* of struct graph_place */
	GRand *rand;
};

static struct box *box_at(const struct draft *draft, unsigned sw)
{
	return &g_array_index(draft->boxes, struct box, sw);
}

static unsigned random_below(GRand *rand, unsigned limit)
{
	unsigned value;

	do
		value = g_rand_int(rand) >> (32 - g_bit_storage(limit));
	while (value >= limit);
	return value;
}

/* `count` different numbers below `limit`. */
static unsigned *random_sample(GRand *rand, unsigned limit, unsigned count)
{
	unsigned *sample = g_new(unsigned, count);
	double few = 21 + (count > 5 ? pow(4, ceil(log(count * 3) / log(4))) : 0);
	g_autofree unsigned *used = g_new0(unsigned, limit); /* one more than what took its place */

	for (unsigned i = 0; i < count; i++) {
		unsigned left = limit <= few ? limit - i : limit, at;

		do
			at = random_below(rand, left);
		while (limit > few && used[at]);
		sample[i] = used[at] ? used[at] - 1 : at;
		used[at] = used[left - 1] ?: left;
	}
	return sample;
}

static uint8_t add_port(struct draft *draft, unsigned sw, int peer)
{
	struct box *box = box_at(draft, sw);

	g_assert(box->port_count < MAX_PORTS);
	box->ports[++box->port_count].peer = peer;
	return box->port_count;
}

static void add_cable(struct draft *draft, unsigned a, unsigned b)
{
	uint8_t port_a = add_port(draft, a, (int)b), port_b = add_port(draft, b, (int)a);

	box_at(draft, a)->ports[port_a].peer_port = port_b;
	box_at(draft, b)->ports[port_b].peer_port = port_a;
}

/* Returns the first. */
static unsigned add_switches(struct draft *draft, unsigned count, unsigned hosts_each)
{
	unsigned first = draft->boxes->len;

	g_array_set_size(draft->boxes, first + count);
	for (unsigned i = 0; i < count * hosts_each; i++) {
		unsigned sw = first + i / hosts_each;
		struct graph_place host = { sw, add_port(draft, sw, HOST) };

		g_array_append_val(draft->hosts, host);
	}
	return first;
}

static void join_all(struct draft *draft, unsigned low, unsigned low_count, unsigned high,
		     unsigned high_count, unsigned parallel)
{
	for (unsigned a = low; a < low + low_count; a++)
		for (unsigned i = 0; i < high_count * parallel; i++)
			add_cable(draft, a, high + i / parallel);
}

static void draw_pair(struct draft *draft, const unsigned *size)
{
	g_array_set_size(draft->hosts, 2);
}

static void draw_star(struct draft *draft, const unsigned *size)
{
	add_switches(draft, 1, size[0]);
}

static void draw_ft2(struct draft *draft, const unsigned *size)
{
	add_switches(draft, size[0], size[2]);
	join_all(draft, 0, size[0], add_switches(draft, size[1], 0), size[1], size[3] ?: 1);
}

static void draw_ft3(struct draft *draft, const unsigned *size)
{
	unsigned half = size[0] / 2, pods = size[1] ?: size[0];
	unsigned low = add_switches(draft, pods * half, half);
	unsigned middle = add_switches(draft, pods * half, 0);
	unsigned top = add_switches(draft, half * half, 0);

	for (unsigned first = 0; first < pods * half; first += half) {
		join_all(draft, low + first, half, middle + first, half, 1);
		for (unsigned plane = 0; plane < half; plane++)
			join_all(draft, middle + first + plane, 1, top + plane * half, half, 1);
	}
}

static void draw_dragonfly(struct draft *draft, const unsigned *size)
{
	unsigned groups = size[0], width = size[1];
	unsigned low = add_switches(draft, groups * width, size[2]);
	unsigned top = add_switches(draft, groups * width, 0);

	for (unsigned group = 0; group < groups; group++)
		join_all(draft, low + group * width, width, top + group * width, width, 1);
	for (unsigned a = 0; a < groups; a++)
		for (unsigned b = a + 1; b < groups; b++)
			for (unsigned i = 0; i < width; i++)
				add_cable(draft, top + a * width + i, top + b * width + i);
}

static void add_axis(struct draft *draft, unsigned length, unsigned stride, bool wrap)
{
	for (unsigned sw = 0; sw < draft->boxes->len; sw++) {
		unsigned at = sw / stride % length;

		if (at + 1 < length)
			add_cable(draft, sw, sw + stride);
		else if (wrap && length > 2)
			add_cable(draft, sw, sw - at * stride);
	}
}

static void draw_grid(struct draft *draft, const unsigned *size, bool wrap)
{
	add_switches(draft, size[0] * size[1] * size[2], size[3]);
	add_axis(draft, size[0], size[1] * size[2], wrap);
	add_axis(draft, size[1], size[2], wrap);
	add_axis(draft, size[2], 1, wrap);
}

static void draw_torus(struct draft *draft, const unsigned *size)
{
	draw_grid(draft, size, true);
}

static void draw_mesh(struct draft *draft, const unsigned *size)
{
	draw_grid(draft, size, false);
}

static void draw_hypercube(struct draft *draft, const unsigned *size)
{
	add_switches(draft, 1U << size[0], size[1]);
	for (unsigned axis = 0; axis < size[0]; axis++)
		add_axis(draft, 2, 1U << axis, false);
}

static void draw_random(struct draft *draft, const unsigned *size)
{
	unsigned count = size[0], loose = count * (size[1] - 2);
	g_autofree unsigned *ends = g_new(unsigned, loose);

	add_switches(draft, count, size[2]);
	for (unsigned sw = 0; sw < count; sw++)
		add_cable(draft, sw, (sw + 1) % count);
	for (unsigned i = 0; i < loose; i++)
		ends[i] = i % count;
	for (unsigned left = loose; left > 1; left--) {
		unsigned other = random_below(draft->rand, left), kept = ends[other];

		ends[other] = ends[left - 1];
		ends[left - 1] = kept;
	}
	for (unsigned i = 0; i + 1 < loose; i += 2)
		if (ends[i] != ends[i + 1])
			add_cable(draft, ends[i], ends[i + 1]);
}

static void draw(struct draft *draft, const char *name)
{
	static const struct {
		const char *name;
		void (*draw)(struct draft *draft, const unsigned *size);
	} kinds[] = {
		{ "pair", draw_pair }, { "star", draw_star },		{ "ft2", draw_ft2 },
		{ "ft3", draw_ft3 },   { "dfp", draw_dragonfly },	{ "torus", draw_torus },
		{ "mesh", draw_mesh }, { "hypercube", draw_hypercube }, { "random", draw_random },
	};
	g_auto(GStrv) words = g_strsplit_set(name, ":,", 1 + MAX_SIZES);
	unsigned size[MAX_SIZES] = { 0 };

	for (unsigned i = 0; words[i + 1]; i++)
		size[i] = strtoul(words[i + 1], NULL, 10);
	for (size_t i = 0; i < G_N_ELEMENTS(kinds); i++)
		if (!strcmp(words[0], kinds[i].name)) {
			kinds[i].draw(draft, size);
			return;
		}
	g_error("no such shape: %s", name);
}

static bool joined(const struct draft *draft, int from, int to)
{
	g_autofree bool *seen = g_new0(bool, draft->boxes->len);
	g_autofree int *queue = g_new(int, draft->boxes->len + 1);

	queue[0] = from;
	for (unsigned head = 0, size = 1; head < size && !seen[to]; head++) {
		const struct box *box = box_at(draft, queue[head]);

		for (unsigned p = 1; p <= box->port_count; p++) {
			int peer = box->ports[p].peer;

			if (peer >= 0 && !seen[peer]) {
				seen[peer] = true;
				queue[size++] = peer;
			}
		}
	}
	return seen[to];
}

typedef void cable_fn(struct draft *draft, struct socket *near, struct socket *far);

static void cut_unless_last(struct draft *draft, struct socket *near, struct socket *far)
{
	int a = far->peer, b = near->peer;

	near->peer = far->peer = GRAPH_NONE;
	if (!joined(draft, a, b)) {
		near->peer = b;
		far->peer = a;
	}
}

static void slow_down(struct draft *draft, struct socket *near, struct socket *far)
{
	near->slow = far->slow = true;
}

static void change_some_cables(struct draft *draft, double percent, cable_fn *change)
{
	g_autoptr(GPtrArray) trunks = g_ptr_array_new();

	for (unsigned sw = 0; sw < draft->boxes->len; sw++)
		for (unsigned p = 1; p <= box_at(draft, sw)->port_count; p++) {
			struct socket *near = &box_at(draft, sw)->ports[p];
			char own[16], other[16];

			snprintf(own, sizeof(own), "%u", sw);
			snprintf(other, sizeof(other), "%d", near->peer);
			if (near->peer >= 0 && strcmp(own, other) < 0)
				g_ptr_array_add(trunks, near);
		}

	unsigned count = lrint(trunks->len * percent / 100);
	g_autofree unsigned *chosen = random_sample(draft->rand, trunks->len, count);

	for (unsigned i = 0; i < count; i++) {
		struct socket *near = trunks->pdata[chosen[i]];

		change(draft, near, &box_at(draft, near->peer)->ports[near->peer_port]);
	}
}

static int compare_guids(const void *left, const void *right)
{
	const struct graph_switch *a = left, *b = right;

	return (a->guid > b->guid) - (a->guid < b->guid);
}

static void fill_switches(const struct draft *draft, struct graph *graph, uint8_t vls)
{
	for (unsigned sw = 0; sw < graph->switch_count; sw++) {
		graph->switches[sw].guid = box_at(draft, sw)->guid;
		graph->switches[sw].port_count = box_at(draft, sw)->port_count;
	}
	if (graph->switch_count)
		qsort(graph->switches, graph->switch_count, sizeof(*graph->switches),
		      compare_guids);
	for (unsigned sw = 0, first = 0; sw < graph->switch_count; sw++) {
		box_at(draft, sw)->index = graph_find_switch(graph, box_at(draft, sw)->guid);
		graph->switches[sw].first_port = first;
		first += graph->switches[sw].port_count + 1;
	}
	for (unsigned sw = 0; sw < graph->switch_count; sw++) {
		const struct box *box = box_at(draft, sw);

		for (unsigned p = 1; p <= box->port_count; p++) {
			const struct socket *socket = &box->ports[p];
			struct graph_port *port = graph_port(graph, box->index, p);

			port->vls = vls;
			if (socket->peer < 0)
				continue;
			port->peer = box_at(draft, socket->peer)->index;
			port->peer_port = socket->peer_port;
			port->mode = (struct link_mode){ 4, socket->slow ? SPEED_EDR : SPEED_HDR };
			port->mtu = MTU_4096;
		}
	}
}

/* Appends an end, with the next free LIDs. */
static void add_end(struct graph *graph, struct graph_end end, const char *prefix, unsigned number)
{
	const struct graph_end *last = graph->end_count ? &graph->ends[graph->end_count - 1] : NULL;
	unsigned free_lid = last ? last->lid + (1U << last->lmc) : 1, span = 1U << end.lmc;

	end.lid = (free_lid + span - 1) / span * span;
	end.guid = end.node_guid + (end.kind != END_SWITCH);
	end.mode = (struct link_mode){ 4, SPEED_HDR };
	end.mtu = MTU_4096;
	snprintf(end.name, sizeof(end.name), "%s%u", prefix, number);
	graph->ends[graph->end_count++] = end;
}

static void fill_ends(const struct draft *draft, struct graph *graph, const unsigned *serials,
		      const struct shape_options *options)
{
	graph->end_count = 0;
	for (unsigned h = 0; h < draft->hosts->len; h++) {
		struct graph_place at = g_array_index(draft->hosts, struct graph_place, h);
		struct graph_end end = { .node_guid = FIRST_GUID + (serials[h] + 1) * 16ULL,
					 .sw = at.port ? box_at(draft, at.sw)->index : GRAPH_NONE,
					 .sw_port = at.port,
					 .lmc = options->lmc };

		add_end(graph, end, "h", h);
	}
	for (unsigned sw = 0; sw < graph->switch_count; sw++) {
		const struct box *box = box_at(draft, sw);
		struct graph_end end = { .node_guid = box->guid,
					 .sw = box->index,
					 .kind = END_SWITCH };

		add_end(graph, end, "s", sw);
		if (!options->sharp)
			continue;
		end.node_guid += 8;
		end.kind = END_HELPER;
		end.sw_port = box->port_count;
		end.lmc = options->lmc;
		add_end(graph, end, "Aggregation Node ", sw);
	}
}

struct graph *shape_new(const char *name, const struct shape_options *options)
{
	uint32_t seed = options->seed ?: 1, port_count = 0;
	g_autoptr(GRand) rand = g_rand_new_with_seed_array(&seed, 1);
	g_autoptr(GArray) boxes = g_array_new(false, true, sizeof(struct box));
	g_autoptr(GArray) hosts = g_array_new(false, true, sizeof(struct graph_place));
	struct draft draft = { boxes, hosts, rand };

	draw(&draft, name);

	g_autofree unsigned *serials = random_sample(rand, SERIALS, hosts->len + boxes->len);

	change_some_cables(&draft, options->cut_percent, cut_unless_last);
	change_some_cables(&draft, options->slow_percent, slow_down);
	for (unsigned sw = 0; sw < boxes->len; sw++) {
		if (options->sharp)
			add_port(&draft, sw, HOST);
		box_at(&draft, sw)->guid = FIRST_GUID + (serials[hosts->len + sw] + 1) * 16ULL;
		port_count += box_at(&draft, sw)->port_count + 1;
	}

	struct graph *graph = graph_new(boxes->len, port_count, hosts->len + 2 * boxes->len);

	fill_switches(&draft, graph, options->vls ?: 8);
	fill_ends(&draft, graph, serials, options);
	graph_finalise(graph);
	return graph;
}

int32_t shape_switch(const struct graph *graph, unsigned number)
{
	g_autofree char *name = g_strdup_printf("s%u", number);

	for (uint32_t e = 0; e < graph->end_count; e++)
		if (!strcmp(graph->ends[e].name, name))
			return graph->ends[e].sw;
	return GRAPH_NONE;
}

void shape_flag_cable(struct graph *graph, struct graph_place place, unsigned flags)
{
	struct graph_port *port = graph_port(graph, place.sw, place.port);

	port->flags = graph_port(graph, port->peer, port->peer_port)->flags = flags;
}

struct graph *shape_with_cable(struct graph *graph, unsigned a, unsigned b)
{
	int32_t ends[] = { shape_switch(graph, a), shape_switch(graph, b) };
	struct graph *more = graph_copy(graph);
	struct graph_port cable = { .peer = GRAPH_NONE };

	more->ports = g_renew(struct graph_port, more->ports, graph->port_count + 2);
	more->port_count = 0;
	for (int32_t sw = 0; sw < (int32_t)graph->switch_count; sw++) {
		more->switches[sw].first_port = more->port_count;
		for (unsigned p = 0; p <= graph->switches[sw].port_count; p++) {
			more->ports[more->port_count++] = *graph_port(graph, sw, p);
			if (graph_port(graph, sw, p)->peer != GRAPH_NONE)
				cable = *graph_port(graph, sw, p);
		}
		more->switches[sw].port_count += sw == ends[0] || sw == ends[1];
		more->port_count += sw == ends[0] || sw == ends[1];
	}
	for (int i = 0; i < 2; i++) {
		cable.peer = ends[!i];
		cable.peer_port = more->switches[ends[!i]].port_count;
		*graph_port(more, ends[i], more->switches[ends[i]].port_count) = cable;
	}
	graph_unref(graph);
	return more;
}
