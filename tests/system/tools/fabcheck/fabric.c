/* Discovers the fabric, and judges its ports' states and LIDs. */
#include <stdio.h>
#include <string.h>

#include "fabcheck.h"

enum { PORT_ACTIVE = 4, SMP_ATTEMPTS = 20, DISCOVERY_WINDOW = 32 };

void read_smp(const struct fabric *fabric, ibnd_node_t *node, unsigned attribute, unsigned modifier,
	      uint8_t data[IB_SMP_DATA_SIZE])
{
	for (int attempt = 0; attempt < SMP_ATTEMPTS; attempt++)
		if (smp_query_via(data, &node->path_portid, attribute, modifier, 0, fabric->mad))
			return;
	fprintf(stderr, "fabcheck: %s does not answer for attribute %#x\n", node->nodedesc,
		attribute);
	exit(EXIT_UNREADABLE);
}

int port_field(ibnd_port_t *port, enum MAD_FIELDS name)
{
	return (int)mad_get_field(port->info, 0, name);
}

static ibnd_port_t *peer_of(const ibnd_node_t *node, int port)
{
	return node->ports[port] ? node->ports[port]->remoteport : NULL;
}

ibnd_port_t *far_port(const struct sw *sw, int port)
{
	return peer_of(sw->node, port);
}

static bool is_worker(const ibnd_node_t *node)
{
	return !strstr(node->nodedesc, "Aggregation Node");
}

static int number_order(uint64_t a, uint64_t b)
{
	return (a > b) - (a < b);
}

static int switch_order(const void *a, const void *b)
{
	return number_order(((const struct sw *)a)->node->guid, ((const struct sw *)b)->node->guid);
}

static int host_order(const void *first, const void *second)
{
	const ibnd_port_t *a = ((const struct end *)first)->port;
	const ibnd_port_t *b = ((const struct end *)second)->port;

	if (is_worker(a->node) != is_worker(b->node))
		return is_worker(a->node) ? -1 : 1;
	return strverscmp(a->node->nodedesc, b->node->nodedesc) ?: number_order(a->guid, b->guid);
}

static int switch_index(const struct fabric *fabric, ibnd_node_t *node)
{
	const struct sw key = { .node = node };
	const struct sw *found =
		bsearch(&key, fabric->switches, fabric->switch_count, sizeof(key), switch_order);

	return found ? (int)(found - fabric->switches) : NONE;
}

static void add_end(struct fabric *fabric, ibnd_port_t *port, int sw, int sw_port)
{
	if (!port)
		exit(EXIT_UNREADABLE); /* a switch that left during the discovery */
	fabric->ends[fabric->end_count++] = (struct end){
		.port = port,
		.sw = sw,
		.sw_port = sw_port,
		.lid = port_field(port, IB_PORT_LID_F),
		.lid_count = 1 << port_field(port, IB_PORT_LMC_F),
	};
}

static void list_ends(struct fabric *fabric, const ibnd_fabric_t *found)
{
	long inactive = 0;

	for (ibnd_node_t *node = found->nodes; node; node = node->next) {
		for (int p = 1; p <= node->numports; p++) {
			const ibnd_port_t *far = peer_of(node, p);

			inactive +=
				far && port_field(node->ports[p], IB_PORT_STATE_F) != PORT_ACTIVE;
			if (!far || node->type == IB_NODE_SWITCH)
				continue;
			add_end(fabric, node->ports[p], switch_index(fabric, far->node),
				far->portnum);
			fabric->workers += is_worker(node);
		}
	}
	fabric->hosts = fabric->end_count;
	qsort(fabric->ends, fabric->hosts, sizeof(*fabric->ends), host_order);
	for (int s = 0; s < fabric->switch_count; s++)
		add_end(fabric, fabric->switches[s].node->ports[0], s, 0);

	add_count(fabric, "hosts", fabric->hosts);
	add_count(fabric, "switches", fabric->switch_count);
	add_count(fabric, "inactive_ports", inactive);
}

static double gigabits(ibnd_port_t *port)
{
	static const int lanes[32] = { [1] = 1, [2] = 4, [4] = 8, [8] = 12, [16] = 2 };
	int extended = port_field(port, IB_PORT_LINK_SPEED_EXT_ACTIVE_F);
	double lane =
		extended ? 12.5 * extended : 2 * port_field(port, IB_PORT_LINK_SPEED_ACTIVE_F);

	return MAX(1, lanes[port_field(port, IB_PORT_LINK_WIDTH_ACTIVE_F) % 32] * lane);
}

static void list_channels(struct fabric *fabric)
{
	double fastest = 1;

	for (int s = 0; s < fabric->switch_count; s++) {
		struct sw *sw = &fabric->switches[s];

		sw->first_channel = fabric->channel_count;
		fabric->radix = MAX(fabric->radix, sw->node->numports + 1);
		for (int p = 0; p <= sw->node->numports; p++) {
			const ibnd_port_t *far = far_port(sw, p);
			int to = far ? switch_index(fabric, far->node) : NONE;
			double rate = to == NONE ? 1 : gigabits(sw->node->ports[p]);

			fabric->channels[fabric->channel_count++] =
				(struct channel){ s, to, p, rate };
			fastest = MAX(fastest, rate);
			sw->hosts += far && to == NONE;
			sw->workers += far && to == NONE && is_worker(far->node);
		}
	}
	for (int c = 0; c < fabric->channel_count; c++)
		fabric->channels[c].rate /= fastest;
}

static void check_lids(struct fabric *fabric)
{
	g_autofree bool *taken = g_new0(bool, UNICAST_LIDS);
	long bad = 0, strays = 0;

	if (!fabric->end_count)
		exit(EXIT_UNREADABLE);
	fabric->sm_lid = port_field(fabric->ends[0].port, IB_PORT_SMLID_F);
	for (const struct end *end = fabric->ends; end < fabric->ends + fabric->end_count; end++) {
		strays += port_field(end->port, IB_PORT_SMLID_F) != fabric->sm_lid;
		for (int lid = end->lid; lid < end->lid + end->lid_count; lid++) {
			if (!lid || lid >= UNICAST_LIDS || taken[lid]) {
				bad++;
				continue;
			}
			taken[lid] = true;
			fabric->top_lid = MAX(fabric->top_lid, lid);
		}
	}
	add_count(fabric, "sm_lid", fabric->sm_lid);
	add_count(fabric, "bad_lids", bad);
	add_count(fabric, "other_sm_lid", strays);
}

void fabric_read(struct fabric *fabric)
{
	int classes[] = { IB_SMI_CLASS, IB_SMI_DIRECT_CLASS, IB_SA_CLASS };
	struct ibnd_config config = { .max_smps = DISCOVERY_WINDOW };
	const ibnd_fabric_t *found = ibnd_discover_fabric(NULL, 0, NULL, &config);
	size_t ports = 1;

	fabric->mad = mad_rpc_open_port(NULL, 0, classes, G_N_ELEMENTS(classes));
	if (!found || !fabric->mad)
		exit(EXIT_UNREADABLE);
	for (const ibnd_node_t *node = found->nodes; node; node = node->next)
		ports += node->numports + 1;
	fabric->figures = json_object();
	fabric->switches = g_new0(struct sw, ports);
	fabric->channels = g_new0(struct channel, ports);
	fabric->ends = g_new0(struct end, ports);

	for (ibnd_node_t *node = found->switches; node; node = node->type_next)
		fabric->switches[fabric->switch_count++].node = node;
	qsort(fabric->switches, fabric->switch_count, sizeof(*fabric->switches), switch_order);
	list_ends(fabric, found);
	list_channels(fabric);
	check_lids(fabric);
	read_tables(fabric);
}
