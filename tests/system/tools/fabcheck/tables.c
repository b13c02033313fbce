/* Reads the forwarding tables, which are most of a check's SMPs, many blocks at a time. */
#include <infiniband/umad.h>
#include <string.h>

#include "fabcheck.h"

enum { WINDOW = 64, TIMEOUT_MS = 1000 };

/* Blocks are numbered through all switches, and a request's TID is its block's number plus 1. */
struct reading {
	const struct fabric *fabric;
	unsigned per_switch, count;
	bool *arrived;
	void *umad;
};

static struct sw *owner(const struct reading *reading, unsigned block)
{
	return &reading->fabric->switches[block / reading->per_switch];
}

static uint8_t *place(const struct reading *reading, unsigned block)
{
	return owner(reading, block)->lft + (size_t)(block % reading->per_switch) * LFT_BLOCK;
}

static void ask(const struct reading *reading, unsigned block)
{
	struct ibmad_port *mad = reading->fabric->mad;
	ib_rpc_t rpc = { .mgtclass = IB_SMI_DIRECT_CLASS,
			 .method = IB_MAD_METHOD_GET,
			 .attr = { IB_ATTR_LINEARFORWTBL, block % reading->per_switch },
			 .trid = block + 1 };

	memset(reading->umad, 0, umad_size() + IB_MAD_SIZE);
	mad_build_pkt(reading->umad, &rpc, &owner(reading, block)->node->path_portid, NULL, NULL);
	umad_send(mad_rpc_portid(mad), mad_rpc_class_agent(mad, IB_SMI_DIRECT_CLASS), reading->umad,
		  IB_MAD_SIZE, TIMEOUT_MS, 0);
}

/* False if nothing came, not even word of a failure. */
static bool receive(const struct reading *reading)
{
	uint8_t *reply = umad_get_mad(reading->umad);
	int length = IB_MAD_SIZE;

	if (umad_recv(mad_rpc_portid(reading->fabric->mad), reading->umad, &length, TIMEOUT_MS) < 0)
		return false;

	uint32_t block = (uint32_t)mad_get_field64(reply, 0, IB_MAD_TRID_F) - 1;

	if (block < reading->count && !umad_status(reading->umad) &&
	    !mad_get_field(reply, 0, IB_DRSMP_STATUS_F)) {
		memcpy(place(reading, block), reply + IB_SMP_DATA_OFFS, LFT_BLOCK);
		reading->arrived[block] = true;
	}
	return true;
}

static void read_blocks(const struct reading *reading)
{
	for (unsigned sent = 0, ended = 0; ended < reading->count; ended++) {
		while (sent < MIN(reading->count, ended + WINDOW))
			ask(reading, sent++);
		if (!receive(reading))
			break;
	}
	for (unsigned block = 0; block < reading->count; block++)
		if (!reading->arrived[block])
			read_smp(reading->fabric, owner(reading, block)->node,
				 IB_ATTR_LINEARFORWTBL, block % reading->per_switch,
				 place(reading, block));
}

void read_tables(const struct fabric *fabric)
{
	unsigned per_switch = fabric->top_lid / LFT_BLOCK + 1;
	unsigned count = per_switch * fabric->switch_count;
	g_autofree bool *arrived = g_new0(bool, count + 1);
	g_autofree void *umad = g_malloc(umad_size() + IB_MAD_SIZE);

	for (int s = 0; s < fabric->switch_count; s++)
		fabric->switches[s].lft = g_malloc0_n(per_switch, LFT_BLOCK);
	read_blocks(&(struct reading){ fabric, per_switch, count, arrived, umad });
	for (int s = 0; s < fabric->switch_count; s++) {
		const struct sw *sw = &fabric->switches[s];
		int top = (int)mad_get_field(sw->node->switchinfo, 0, IB_SW_LINEAR_FDB_TOP_F);

		for (int lid = top + 1; lid <= fabric->top_lid; lid++)
			sw->lft[lid] = NO_ROUTE;
	}
}
