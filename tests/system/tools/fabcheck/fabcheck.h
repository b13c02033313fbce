/* A fabric as read back from its devices. A channel is one direction of a switch port's cable. */
#pragma once

#include <glib.h>
#include <infiniband/ibnetdisc.h>
#include <infiniband/mad.h>
#include <jansson.h>
#include <stdbool.h>

enum { NONE = -1, UNICAST_LIDS = 0xc000, NO_ROUTE = 255, LFT_BLOCK = 64, EXIT_UNREADABLE = 2 };

struct sw {
	ibnd_node_t *node;
	int first_channel; /* that of port 0 */
	int hosts;
	int workers; /* hosts but for SHARP adapters, which carry no job's traffic */
	uint8_t *lft;
};

struct channel {
	int from, to; /* switches; `to` is NONE towards a host or nothing */
	int port;
	double rate; /* as a share of the fastest cable between switches */
};

/* A port that owns LIDs. */
struct end {
	ibnd_port_t *port;
	int sw, sw_port;
	int lid, lid_count;
};

struct fabric {
	struct ibmad_port *mad;
	struct sw *switches; /* by GUID */
	struct channel *channels;
	struct end *ends; /* workers by name, the other hosts, then switches */
	int switch_count, channel_count, end_count, hosts, workers;
	int radix; /* the most ports of a switch, with port 0 */
	int top_lid, sm_lid;
	json_t *figures;
};

/* Exits if the fabric cannot be read. It lasts as long as the process. */
void fabric_read(struct fabric *fabric);
void read_tables(const struct fabric *fabric);
void read_smp(const struct fabric *fabric, ibnd_node_t *node, unsigned attribute, unsigned modifier,
	      uint8_t data[IB_SMP_DATA_SIZE]);
int port_field(ibnd_port_t *port, enum MAD_FIELDS name);
ibnd_port_t *far_port(const struct sw *sw, int port);

/* The channel on which a switch forwards a LID, or NONE. */
static inline int route(const struct fabric *fabric, int sw, int lid)
{
	const struct sw *at = &fabric->switches[sw];
	int port = lid <= fabric->top_lid ? at->lft[lid] : NO_ROUTE;

	return port <= at->node->numports ? at->first_channel + port : NONE;
}

static inline void add_count(const struct fabric *fabric, const char *name, long count)
{
	json_object_set_new(fabric->figures, name, json_integer(count));
}

static inline void add_ratio(const struct fabric *fabric, const char *name, double ratio)
{
	json_object_set_new(fabric->figures, name, json_real(ratio));
}

/* Which channel and VL waits for which. */
struct waits *waits_new(const struct fabric *fabric, int vls);
void waits_add(struct waits *waits, int channel, int vl, int next_channel, int next_vl);
bool waits_have_cycle(const struct waits *waits);
void waits_free(struct waits *waits);
/* With the SA's SLs and the switches' SL2VL tables. All hosts must be routed. */
bool cycle_across_lanes(const struct fabric *fabric);

/* True if all hosts reach each other. */
bool check_routes(const struct fabric *fabric);
void check_traffic(const struct fabric *fabric);
void check_multicast(const struct fabric *fabric, int mlid);
/* Counts what has moved since the file was written, if it exists, and writes it anew. */
void check_snapshot(const struct fabric *fabric, const char *path);
