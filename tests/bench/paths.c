/*
 * The SA with no transport, on one core: requests are handed to a manager on a modelled fabric
 * as its port would hand them over, and its replies are counted and dropped. Times are of the CPU,
 * and include the modelled fabric's where SMPs are sent.
 *
 *	paths [SHAPE [SETTINGS]]	(ft3:24 by default)
 *
 * Lone joins come 3 ms apart, so their time includes the polls of the whole fabric that fall
 * between them, unless the settings turn those off.
 */
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

#include "ib/sa.h"
#include "manager/manager.h"
#include "mcast/groups.h"
#include "sim/sim.h"

enum { REQUESTS = 16384, PATH_GETS = 2000000, TABLES = 200, SETTLE_MS = 600000 };
enum { RDMA_CM_MASK = 0x780f, IBACM_TABLE_MASK = 0x3808, BROADCAST_JOIN_MASK = 0x10083 };
enum { CREATE_MASK = 0x130c7 };

struct request {
	uint16_t lid;
	uint8_t mad[MAD_SIZE];
};

static struct sim *sim;
static struct sim_manager *master;
static typeof(((struct transport *)NULL)->send) send_on;
static uint64_t replies, reply_bytes;
static unsigned last_status;

static int count_reply(struct transport *transport, const struct mad_address *to,
		       const uint8_t *mad, size_t length, unsigned timeout_ms, unsigned retries)
{
	if (wire_get(mad, MAD_CLASS) != CLASS_SA)
		return send_on(transport, to, mad, length, timeout_ms, retries);
	last_status = wire_get(mad, MAD_STATUS);
	replies++;
	reply_bytes += length;
	return 0;
}

static void try(const struct request *request)
{
	struct mad_message message = {
		{ .qpn = 1, .lid = request->lid }, request->mad, MAD_SIZE, loop_now_us(master->loop)
	};
	uint64_t before = replies;

	master->transport->receive(master->transport->receiver, &message);
	if (replies == before && !sim_wait(sim, 60000, replies > before))
		g_error("a request went unanswered");
}

static void call(const struct request *request)
{
	try(request);
	if (last_status)
		g_error("a request was refused with status 0x%x", last_status);
}

static const struct sim_port *any_host(void)
{
	return sim_host(sim, sim_random(sim, sim->hosts->len));
}

static void ask_path(struct request *request, unsigned method, uint64_t mask)
{
	const struct sim_port *source = any_host();
	uint8_t record[PATH_RECORD_SIZE] = {};

	gid_set(record + PR_SGID, LINK_LOCAL_PREFIX, source->guid);
	gid_set(record + PR_DGID, LINK_LOCAL_PREFIX, any_host()->guid);
	wire_set(record, PR_REVERSIBLE, 1);
	wire_set(record, PR_PATH_COUNT, 1);
	wire_set(record, PR_PKEY, PKEY_FULL | PKEY_DEFAULT);
	sim_sa_mad(request->mad, method, SA_PATH_RECORD, mask, record, sizeof(record));
	request->lid = source->lid;
}

static double cpu_s(void)
{
	return (double)clock() / CLOCKS_PER_SEC;
}

static void time_paths(const char *name, unsigned method, uint64_t mask, unsigned count)
{
	struct request *requests = g_new(struct request, REQUESTS);

	for (unsigned i = 0; i < REQUESTS; i++)
		ask_path(&requests[i], method, mask);
	reply_bytes = 0;

	double began = cpu_s();

	for (unsigned i = 0; i < count; i++)
		call(&requests[i % REQUESTS]);

	uint64_t paths = method == METHOD_GET ? count : reply_bytes / PATH_RECORD_SIZE;

	printf("%-24s %12.0f\n", name, (double)paths / (cpu_s() - began));
	g_free(requests);
}

/* Each of these fills in the record of one port's request, and gives the mask. */
typedef uint64_t record_fn(const struct sim_port *port, uint8_t *record);

static uint64_t broadcast(const struct sim_port *port, uint8_t *record)
{
	memcpy(record, groups_at(master->manager->groups, LID_MULTICAST_MIN)->terms.mgid, GID_SIZE);
	gid_set(record + MCM_PORT_GID, LINK_LOCAL_PREFIX, port->guid);
	wire_set(record, MCM_PKEY, PKEY_FULL | PKEY_DEFAULT);
	wire_set(record, MCM_JOIN_STATE, JOIN_FULL);
	return BROADCAST_JOIN_MASK;
}

static uint64_t solicited_node(const struct sim_port *port, uint8_t *record)
{
	broadcast(port, record);
	wire_set(record, MGID_SIGNATURE, SIGNATURE_IPV6);
	wire_set(record, GID_GUID, 0x1ff000000 + port->lid);
	wire_set(record, MCM_QKEY, 0x0b1b);
	return CREATE_MASK;
}

static uint64_t memberships(const struct sim_port *port, uint8_t *record)
{
	broadcast(port, record);
	return SA_BIT(MCM_PORT_GID_BIT);
}

static uint64_t service_by_id(const struct sim_port *port, uint8_t *record)
{
	wire_set(record, SR_ID, port->lid);
	gid_set(record + SR_GID, LINK_LOCAL_PREFIX, port->guid);
	snprintf((char *)record + SR_NAME, SR_NAME_SIZE, "service %u", port->lid);
	return SA_BIT(SR_ID_BIT);
}

static uint64_t service(const struct sim_port *port, uint8_t *record)
{
	return service_by_id(port, record) | SA_BIT(SR_GID_BIT) | SA_BIT(SR_NAME_BIT);
}

/* As srp_daemon does. */
static uint64_t subscription(const struct sim_port *port, uint8_t *record)
{
	wire_set(record, II_FIRST_LID, LID_PERMISSIVE);
	wire_set(record, II_GENERIC, 1);
	wire_set(record, II_SUBSCRIBE, 1);
	wire_set(record, II_TYPE, NOTICE_SUBNET_MANAGEMENT);
	wire_set(record, II_TRAP, TRAP_PORT_ARRIVED);
	wire_set(record, II_PRODUCER, PRODUCER_CLASS_MANAGER);
	return 0;
}

static uint64_t subscriber(const struct sim_port *port, uint8_t *record)
{
	gid_set(record + IIR_GID, LINK_LOCAL_PREFIX, port->guid);
	return SA_BIT(IIR_GID_BIT);
}

/* Every host asks once. After a pause, each change of a tree is written by itself. */
static void time_hosts(const char *name, unsigned method, unsigned attribute, record_fn *fill,
		       unsigned pause_us)
{
	double began = cpu_s();

	for (unsigned i = 0; i < sim->hosts->len; i++) {
		struct request request = { sim_host(sim, i)->lid };
		uint8_t record[SA_DATA_SIZE] = {};
		uint64_t mask = fill(sim_host(sim, i), record);

		sim_sa_mad(request.mad, method, attribute, mask, record, sizeof(record));
		call(&request);
		sim_run_us(sim, pause_us);
	}
	sim_run(sim, 100);
	printf("%-24s %12.0f\n", name, sim->hosts->len / (cpu_s() - began));
}

static void time_whole_tables(void)
{
	static const struct {
		const char *name;
		unsigned attribute;
	} types[] = {
		{ "Node", SA_NODE_RECORD },
		{ "PortInfo", SA_PORT_INFO_RECORD },
		{ "Link", SA_LINK_RECORD },
		{ "SwitchInfo", SA_SWITCH_INFO_RECORD },
		{ "SMInfo", SA_SM_INFO_RECORD },
		{ "LFT", SA_LFT_RECORD },
		{ "MFT", SA_MFT_RECORD },
		{ "P_KeyTable", SA_PKEY_TABLE_RECORD },
		{ "SL2VL", SA_SL2VL_RECORD },
		{ "VLArb", SA_VL_ARBITRATION_RECORD },
		{ "GUIDInfo", SA_GUID_INFO_RECORD },
		{ "Path", SA_PATH_RECORD },
		{ "MCMember", SA_MCMEMBER_RECORD },
		{ "Service", SA_SERVICE_RECORD },
		{ "InformInfo", SA_INFORM_INFO_RECORD },
	};

	for (size_t i = 0; i < G_N_ELEMENTS(types); i++) {
		struct request request = { any_host()->lid };
		double began = cpu_s();

		sim_sa_mad(request.mad, METHOD_GET_TABLE, types[i].attribute, 0, NULL, 0);
		wire_set(request.mad, SA_KEY, SA_WELL_KNOWN_KEY);
		reply_bytes = 0;
		try(&request);
		printf("%-10s table_ms %17.2f  %" PRIu64 " bytes, status 0x%x\n", types[i].name,
		       (cpu_s() - began) * 1000, reply_bytes, last_status);
	}
}

static void time_registrations(void)
{
	time_hosts("subscriptions_per_s", METHOD_SET, SA_INFORM_INFO, subscription, 0);
	time_hosts("subscriber_gets_per_s", METHOD_GET, SA_INFORM_INFO_RECORD, subscriber, 0);
	time_hosts("services_per_s", METHOD_SET, SA_SERVICE_RECORD, service, 0);
	time_hosts("service_gets_per_s", METHOD_GET, SA_SERVICE_RECORD, service_by_id, 0);
	time_hosts("lone_joins_per_s", METHOD_SET, SA_MCMEMBER_RECORD, broadcast, 3000);
	time_hosts("leaves_per_s", METHOD_DELETE, SA_MCMEMBER_RECORD, broadcast, 0);
	time_hosts("joins_per_s", METHOD_SET, SA_MCMEMBER_RECORD, broadcast, 0);
	time_hosts("new_groups_per_s", METHOD_SET, SA_MCMEMBER_RECORD, solicited_node, 100);
	time_hosts("member_tables_per_s", METHOD_GET_TABLE, SA_MCMEMBER_RECORD, memberships, 0);
}

static void time_loading(void)
{
	struct sm *sm = &master->manager->sm;

	/* What a new master does before it answers. */
	sm->serving = false;
	sm_notify(sm, serving_changed);
	sm->serving = true;

	double began = cpu_s();

	sm_notify(sm, serving_changed);
	printf("%-24s %12.1f\n", "load_members_ms", (cpu_s() - began) * 1000);
	printf("%-24s %12u\n", "members", groups_member_count(master->manager->groups));
}

int main(int argc, char **argv)
{
	sim = sim_from_shape(argc > 1 ? argv[1] : "ft3:24", 1);
	master = sim_start(sim_host(sim, 0), argc > 2 ? argv[2] : "");

	const char *flaw = sim_settle(sim, SETTLE_MS);

	if (flaw) {
		fprintf(stderr, "%s\n", flaw);
		return EXIT_FAILURE;
	}
	send_on = master->transport->send;
	master->transport->send = count_reply;
	time_paths("path_gets_per_s", METHOD_GET, RDMA_CM_MASK, PATH_GETS);
	time_paths("table_paths_per_s", METHOD_GET_TABLE, IBACM_TABLE_MASK, TABLES);
	time_registrations();
	time_whole_tables();
	time_loading();
	sim_free(sim);
	return EXIT_SUCCESS;
}
