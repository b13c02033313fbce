/* The part of a graph that new routes may use, laid out for the engines' inner loops. */
#pragma once

#include "routing/routes.h"

enum { PORT_LIMIT = 256 };

/* One direction of a cable between switches. */
struct link {
	uint32_t peer;
	uint32_t back; /* the other direction */
	float cost;    /* 1 at the fastest rate of the fabric, 2 at half of it */
	uint8_t port;
};

struct net {
	const struct graph *graph;
	uint32_t size; /* switches */
	uint32_t link_count;
	struct link *links;   /* by switch, then peer, then port */
	uint32_t *first_link; /* by switch, and one more */
	int32_t *link_at;     /* by port of the graph, or GRAPH_NONE */

	/* After net_list_hosts(). Workers are the hosts that run jobs. */
	const struct graph_end **hosts; /* workers in order of name, then I/O nodes and routers */
	uint32_t host_count, worker_count;
	uint32_t *workers; /* how many, by switch */
};

#define for_each_link(it, net, sw)                                                     \
	for (const struct link *it = (net)->links + (net)->first_link[sw],             \
			       *it##_end = (net)->links + (net)->first_link[(sw) + 1]; \
	     (it) < it##_end; (it)++)

struct net *net_new(const struct graph *graph);
void net_free(struct net *net);

void net_list_hosts(struct net *net, const struct routing_options *options);

enum { UNREACHED = INT32_MAX };

/* Spreads outward from the switches whose `hops` is 0; the others must hold UNREACHED. */
void net_spread(const struct net *net, uint32_t *hops);
/* The hops from one switch to each. The caller frees them. */
uint32_t *net_hops_from(const struct net *net, uint32_t sw);
bool net_is_connected(const struct net *net);
/* All links have one rate, and all switches with workers have equally many. */
bool net_is_even(const struct net *net);

static inline uint32_t net_degree(const struct net *net, uint32_t sw)
{
	return net->first_link[sw + 1] - net->first_link[sw];
}

/* NULL unless a usable cable leaves by that port. Takes any byte. */
static inline const struct link *net_link(const struct net *net, uint32_t sw, unsigned port)
{
	const struct graph_switch *at = &net->graph->switches[sw];
	int32_t link = port <= at->port_count ? net->link_at[at->first_port + port] : GRAPH_NONE;

	return link == GRAPH_NONE ? NULL : &net->links[link];
}

/* Whether the link before this one leads to the same neighbour. */
static inline bool net_is_parallel(const struct net *net, uint32_t sw, const struct link *link)
{
	return link > net->links + net->first_link[sw] && link[-1].peer == link->peer;
}
