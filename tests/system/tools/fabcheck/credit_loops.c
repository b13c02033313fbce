/* Looks for a cycle among the dependencies of channels. */
#include <infiniband/umad.h>
#include <string.h>

#include "fabcheck.h"

enum { DATA_VLS = 8, PATHS_MAX = 500000 };
enum { PATH_BY_SLID = 1 << 5, PATH_TABLE_ROOM = 4 << 20, SA_TIMEOUT_MS = 10000 };
enum colour { UNSEEN, ON_PATH, DONE };

struct waits {
	const struct fabric *fabric;
	int vls;
	bool *edges; /* [channel][vl][next port][next vl] */
};

struct sl2vl {
	bool known;
	uint8_t nibbles[8];
};

struct waits *waits_new(const struct fabric *fabric, int vls)
{
	struct waits *waits = g_new(struct waits, 1);
	size_t edges = (size_t)fabric->channel_count * vls * fabric->radix * vls;

	*waits = (struct waits){ fabric, vls, g_new0(bool, edges) };
	return waits;
}

void waits_free(struct waits *waits)
{
	g_free(waits->edges);
	g_free(waits);
}

static bool *edge(const struct waits *waits, int channel, int vl, int port, int next_vl)
{
	size_t from = (size_t)channel * waits->vls + vl;

	return &waits->edges[(from * waits->fabric->radix + port) * waits->vls + next_vl];
}

void waits_add(struct waits *waits, int channel, int vl, int next_channel, int next_vl)
{
	*edge(waits, channel, vl, waits->fabric->channels[next_channel].port, next_vl) = true;
}

static bool cycle_from(const struct waits *waits, uint8_t *colours, int channel, int vl)
{
	const struct fabric *fabric = waits->fabric;
	uint8_t *colour = &colours[channel * waits->vls + vl];
	int to = fabric->channels[channel].to;

	if (*colour != UNSEEN)
		return *colour == ON_PATH;
	*colour = ON_PATH;
	for (int port = 0; port < fabric->radix; port++)
		for (int next = 0; next < waits->vls; next++)
			if (*edge(waits, channel, vl, port, next) &&
			    cycle_from(waits, colours, fabric->switches[to].first_channel + port,
				       next))
				return true;
	*colour = DONE;
	return false;
}

bool waits_have_cycle(const struct waits *waits)
{
	int count = waits->fabric->channel_count * waits->vls;
	g_autofree uint8_t *colours = g_malloc0(count);

	for (int i = 0; i < count; i++)
		if (cycle_from(waits, colours, i / waits->vls, i % waits->vls))
			return true;
	return false;
}

/* Asks the SA for the paths from one LID to all others. `sls` is by LID, and NONE without a path.
 */
static void read_sls(const struct fabric *fabric, int slid, int sls[UNICAST_LIDS])
{
	ib_portid_t sa = { .lid = fabric->sm_lid, .qp = 1, .qkey = IB_DEFAULT_QP1_QKEY };
	ib_rpc_t rpc = { .mgtclass = IB_SA_CLASS,
			 .method = IB_MAD_METHOD_GET_TABLE,
			 .attr = { IB_SA_ATTR_PATHRECORD },
			 .mask = PATH_BY_SLID,
			 .datasz = IB_SA_PR_RECSZ,
			 .dataoffs = IB_SA_DATA_OFFS };
	uint8_t wanted[IB_SA_PR_RECSZ] = { 0 };
	int port = mad_rpc_portid(fabric->mad), length = PATH_TABLE_ROOM;
	g_autofree void *umad = g_malloc0(umad_size() + length);
	uint8_t *reply = umad_get_mad(umad);

	for (int lid = 0; lid <= fabric->top_lid; lid++)
		sls[lid] = NONE;
	mad_set_field(wanted, 0, IB_SA_PR_SLID_F, slid);
	mad_build_pkt(umad, &rpc, &sa, NULL, wanted);
	umad_send(port, mad_rpc_class_agent(fabric->mad, IB_SA_CLASS), umad, IB_MAD_SIZE,
		  SA_TIMEOUT_MS, 0);
	if (umad_recv(port, umad, &length, SA_TIMEOUT_MS) < 0 || umad_status(umad))
		return;
	for (int at = IB_SA_DATA_OFFS; at + IB_SA_PR_RECSZ <= length; at += IB_SA_PR_RECSZ)
		sls[mad_get_field(reply, at, IB_SA_PR_DLID_F) % UNICAST_LIDS] =
			(int)mad_get_field(reply, at, IB_SA_PR_SL_F);
}

/* NONE if the port does not run the VL that the SL maps to. */
static int lane(const struct fabric *fabric, struct sl2vl *maps, int in, int channel, int sl)
{
	const struct channel *out = &fabric->channels[channel];
	ibnd_node_t *node = fabric->switches[out->from].node;
	struct sl2vl *map = &maps[channel * fabric->radix + in];

	if (!map->known) {
		uint8_t data[IB_SMP_DATA_SIZE];

		read_smp(fabric, node, IB_ATTR_SLVL_TABLE, in << 8 | out->port, data);
		memcpy(map->nibbles, data, sizeof(map->nibbles));
		map->known = true;
	}

	int vl = map->nibbles[sl / 2] >> (sl % 2 ? 0 : 4) & 0xf;
	int running = (1 << port_field(node->ports[out->port], IB_PORT_OPER_VLS_F)) / 2;

	return vl < MIN(DATA_VLS, running) ? vl : NONE;
}

static bool add_path(struct waits *waits, struct sl2vl *maps, const struct end *from, int dlid,
		     int sl)
{
	const struct fabric *fabric = waits->fabric;
	int in = from->sw_port, last = NONE, last_vl = 0;

	if (sl == NONE)
		return false;
	for (int c = route(fabric, from->sw, dlid); fabric->channels[c].to != NONE;
	     c = route(fabric, fabric->channels[c].to, dlid)) {
		const struct channel *out = &fabric->channels[c];
		int vl = lane(fabric, maps, in, c, sl);

		if (vl == NONE)
			return false;
		if (last != NONE)
			waits_add(waits, last, last_vl, c, vl);
		last = c;
		last_vl = vl;
		in = far_port(&fabric->switches[out->from], out->port)->portnum;
	}
	return true;
}

/* Past 700 hosts, sources are sampled. */
bool cycle_across_lanes(const struct fabric *fabric)
{
	g_autofree struct sl2vl *maps =
		g_new0(struct sl2vl, (size_t)fabric->channel_count * fabric->radix);
	g_autofree int *sls = g_new0(int, UNICAST_LIDS);
	struct waits *waits = waits_new(fabric, DATA_VLS);
	const struct end *ends = fabric->ends;
	int stride = 1 + (int)((long)fabric->hosts * fabric->hosts / PATHS_MAX);
	bool broken = false;

	for (int a = fabric->hosts - 1, sources = 1; a >= 0 && !broken; a -= stride, sources++) {
		read_sls(fabric, ends[a].lid, sls);
		for (int b = 0; b < fabric->hosts && !broken; b++)
			broken = ends[a].sw != ends[b].sw &&
				 !add_path(waits, maps, &ends[a], ends[b].lid, sls[ends[b].lid]);
		/* A search is dear, but a cycle mostly shows early: look at each power of two. */
		if (!(sources & (sources - 1)))
			broken = broken || waits_have_cycle(waits);
	}
	broken = broken || waits_have_cycle(waits);
	waits_free(waits);
	return broken;
}
