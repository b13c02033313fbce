/* Plays the hosts' IPoIB, with requests laid out by libibmad. */
#include "services.h"

#include "sim/fields.h"

/* The masks of the Linux kernel's IPoIB. */
enum { PATH_MASK = 0x340c, JOIN_MASK = 0x10083, PATH_PKEY = WIRE_BYTES(50, 2) };

/* The manager may still be starting, or giving up a silent switch among slow ones. */
enum { PATIENCE_MS = 120000, RETRY_MS = 500 };

static void put_gid(uint8_t *record, enum MAD_FIELDS field, const struct sim_port *port)
{
	uint64_t gid[] = { htobe64(LINK_LOCAL_PREFIX), htobe64(port->guid) };

	mad_set_array(record, 0, field, gid);
}

/* One field of the reply's record; 0 if the request keeps failing. */
static unsigned ask(struct sim_port *from, const uint8_t *mad, enum MAD_FIELDS field)
{
	for (unsigned ms = 0; ms < PATIENCE_MS; ms += RETRY_MS) {
		g_autoptr(GBytes) reply = sim_call(from, 0, mad);
		const uint8_t *answer = reply ? g_bytes_get_data(reply, NULL) : NULL;

		if (answer && !get(answer, IB_MAD_STATUS_F))
			return get(answer + IB_SA_DATA_OFFS, field);
		sim_run(from->node->sim, RETRY_MS);
	}
	return 0;
}

static unsigned lid_of(struct sim_port *from, const struct sim_port *to)
{
	uint8_t mad[MAD_SIZE], *record = mad + IB_SA_DATA_OFFS;

	sim_sa_mad(mad, METHOD_GET, IB_SA_ATTR_PATHRECORD, PATH_MASK, NULL, 0);
	put_gid(record, IB_SA_PR_SGID_F, from);
	put_gid(record, IB_SA_PR_DGID_F, to);
	put(record, IB_SA_PR_NPATH_F, 1);
	wire_set(record, PATH_PKEY, PKEY_FULL | PKEY_DEFAULT);
	return ask(from, mad, IB_SA_PR_DLID_F);
}

static unsigned join_broadcast(struct sim_port *port)
{
	uint64_t mgid[] = { htobe64(0xff12401bffff0000), htobe64(0xffffffff) };
	uint8_t mad[MAD_SIZE], *record = mad + IB_SA_DATA_OFFS;

	sim_sa_mad(mad, METHOD_SET, IB_SA_ATTR_MCRECORD, JOIN_MASK, NULL, 0);
	mad_set_array(record, 0, IB_SA_MCM_MGID_F, mgid);
	put_gid(record, IB_SA_MCM_PORTGID_F, port);
	put(record, IB_SA_MCM_PKEY_F, PKEY_FULL | PKEY_DEFAULT);
	put(record, IB_SA_MCM_JOIN_STATE_F, 1);
	return ask(port, mad, IB_SA_MCM_MLID_F);
}

static bool all_hear(const GPtrArray *hosts, unsigned mlid)
{
	bool heard = sim_multicast(hosts->pdata[0], mlid);

	for (guint i = 1; i < hosts->len; i++)
		heard &= ((struct sim_port *)hosts->pdata[i])->multicasts == 1;
	return heard;
}

char *try_services(struct sim_manager *master)
{
	struct sim *sim = master->port->node->sim;
	g_autoptr(GPtrArray) hosts = g_ptr_array_new();
	unsigned mlid = 0;

	for_each_node (node, sim->hosts)
		if (sim_is_managed(&node->ports[1]))
			g_ptr_array_add(hosts, &node->ports[1]);
	for (guint i = 0; i < hosts->len; i++) {
		struct sim_port *host = hosts->pdata[i],
				*other = hosts->pdata[(i + 1) % hosts->len];

		if (lid_of(host, other) != other->lid)
			return g_strdup_printf("%s gets no path to %s", host->node->name,
					       other->node->name);
		mlid = join_broadcast(host);
		if (!mlid)
			return g_strdup_printf("%s cannot join the broadcast group",
					       host->node->name);
	}
	for (unsigned ms = 0; hosts->len && !all_hear(hosts, mlid); ms += RETRY_MS) {
		if (ms > PATIENCE_MS)
			return g_strdup("a broadcast circles, or does not reach each host once");
		sim_run(sim, RETRY_MS);
	}
	return NULL;
}
