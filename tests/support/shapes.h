/*
 * Fabrics of known shapes, as graphs:
 *
 *   pair            two hosts, one cable, no switch
 *   star:H          one switch, H hosts
 *   ft2:L,S,H[,P]   L leaves with H hosts each, S spines, P cables per leaf and spine
 *   ft3:K[,PODS]    three levels of K-port switches
 *   dfp:G,L,H       dragonfly+: G groups of L leaves and L spines, H hosts a leaf
 *   torus:X,Y,Z,H   H hosts a switch; torus:6,1,1,2 is a ring
 *   mesh:X,Y,Z,H    the same without the cables that wrap round
 *   hypercube:D,H   D dimensions
 *   random:S,D,H    S switches of degree D cabled at random
 *
 * Hosts are named h0, h1, ... in cabling order, and switches s0, s1, ... with leaves first. LIDs
 * follow the names, hosts first. GUIDs are shuffled, so their order says nothing about position.
 */
#pragma once

#include "routing/damage.h"

struct shape_options {
	double cut_percent;  /* of the cables between switches; the fabric stays connected */
	double slow_percent; /* of those left, at half the rate of the others (4x HDR) */
	uint32_t seed;	     /* 0 means 1 */
	uint8_t lmc;
	uint8_t vls; /* 0 means 8 */
	bool sharp;  /* an adapter inside every switch */
};

/* shape("ft3:16") or shape("ft3:16", .cut_percent = 1, .seed = 7). Aborts on a bad name. */
#define shape(name, ...) shape_new(name, &(struct shape_options){ __VA_ARGS__ })
struct graph *shape_new(const char *name, const struct shape_options *options);

/* The index of the switch named s<number>, or GRAPH_NONE. */
int32_t shape_switch(const struct graph *graph, unsigned number);

/* Takes the graph, and returns one with a further cable between switches s<a> and s<b>. */
struct graph *shape_with_cable(struct graph *graph, unsigned a, unsigned b);

/* Sets the flags of both ends of a cable. */
void shape_flag_cable(struct graph *graph, struct graph_place place, unsigned flags);
