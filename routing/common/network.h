/*
 * The interconnection network: the switches and usable cables of a graph, as adjacency lists for
 * the engines' inner loops.
 */
#pragma once

#include "ib/guid.h"
#include "routing/routes.h"

enum { PORT_LIMIT = 256 };

/* One direction of a cable between switches: a channel, in the papers. */
struct link {
	uint32_t peer;
	uint32_t back; /* the other direction */
	float cost;    /* 1 at the fastest rate of the fabric, 2 at half of it */
	uint8_t port;
	bool closing; /* it is being drained: its turns count, but no route may take it */
};

struct network {
	const struct graph *graph;
	uint32_t size; /* switches */
	uint32_t link_count;
	struct link *links;   /* by switch, then peer, then port */
	uint32_t *first_link; /* by switch, and one more */
	int32_t *link_at;     /* by port of the graph, or GRAPH_NONE */

	/* Set by network_list_hosts(). Compute nodes are the hosts that run jobs. */
	const struct graph_end **hosts; /* compute nodes by name, then I/O nodes and routers */
	uint32_t host_count, compute_count;
	uint32_t *compute_nodes; /* how many, by switch */
};

#define for_each_link(it, net, sw)                                                     \
	for (const struct link *it = (net)->links + (net)->first_link[sw],             \
			       *it##_end = (net)->links + (net)->first_link[(sw) + 1]; \
	     (it) < it##_end; (it)++)

struct network *network_new(const struct graph *graph);
void network_free(struct network *net);

void network_list_hosts(struct network *net, const struct routing_options *options);

enum { UNREACHED = INT32_MAX };

/* Breadth-first search from all switches whose `hops` is 0; the others must hold UNREACHED. */
void network_search(const struct network *net, uint32_t *hops);
/* The hops from one switch to each. The caller frees them. */
uint32_t *network_hops_from(const struct network *net, uint32_t sw);
bool network_is_connected(const struct network *net);
/* All links have one rate, and all switches with compute nodes have equally many. */
bool network_is_uniform(const struct network *net);

/* The switch that a LID's port is on, or GRAPH_NONE. */
static inline int32_t lid_switch(const struct graph *graph, unsigned lid)
{
	return lid_owner(graph, lid) ? lid_owner(graph, lid)->sw : GRAPH_NONE;
}

static inline uint32_t network_degree(const struct network *net, uint32_t sw)
{
	return net->first_link[sw + 1] - net->first_link[sw];
}

/* NULL unless a usable cable leaves by that port. Takes any byte. */
static inline const struct link *network_link(const struct network *net, uint32_t sw, unsigned port)
{
	const struct graph_switch *at = &net->graph->switches[sw];
	int32_t link = port <= at->port_count ? net->link_at[at->first_port + port] : GRAPH_NONE;

	return link == GRAPH_NONE ? NULL : &net->links[link];
}

/* Whether the link before this one leads to the same neighbour. */
static inline bool network_is_parallel(const struct network *net, uint32_t sw,
				       const struct link *link)
{
	return link > net->links + net->first_link[sw] && link[-1].peer == link->peer;
}

/* The choice with the least `load` by port for its rate; among equals the first from `start`. */
const struct link *least_loaded(const struct link *const *choices, unsigned count,
				const uint32_t *load, unsigned start);

/* A number that differs between switches and stays when others come and go. */
static inline unsigned switch_salt(const struct network *net, uint32_t sw)
{
	return guid_hash(&net->graph->switches[sw].guid) >> 8;
}
