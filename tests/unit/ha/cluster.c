#include "cluster.h"

#include "ib/sa.h"
#include "mcast/groups.h"

enum { JOIN_TIMEOUT_MS = 3000, TRIES = 4, RETRY_MS = 50, RECOVERY_MS = 300000 };
enum { MASK_TO_CREATE = 0x130c7, QKEY = 0x1234 };

static void write_mgid(unsigned group, uint8_t *mgid)
{
	memset(mgid, 0, GID_SIZE);
	wire_set(mgid, WIRE_BYTES(0, 4), 0xff15abcd);
	wire_set(mgid, WIRE_BYTES(12, 4), group + 1);
}

static void answered(void *arg, const uint8_t *reply, size_t length)
{
	struct host_join *membership = arg;

	membership->asking = false;
	membership->acknowledged = reply && !wire_get(reply, MAD_STATUS) && !membership->outdated;
}

static void ask(const struct cluster *cluster, struct host_join *membership)
{
	uint8_t record[MCMEMBER_RECORD_SIZE] = { 0 }, mad[MAD_SIZE];

	if (!membership->wanted || membership->acknowledged || membership->asking ||
	    membership->port->state != PORT_ACTIVE)
		return;
	if (cluster->gives_up && membership->tries++ >= TRIES)
		return;
	write_mgid(membership->group, record + MCM_MGID);
	wire_set(record, WIRE_BYTES(MCM_PORT_GID, 8), LINK_LOCAL_PREFIX);
	wire_set(record, WIRE_BYTES(MCM_PORT_GID + 8, 8), membership->port->guid);
	wire_set(record, MCM_QKEY, QKEY);
	wire_set(record, MCM_PKEY, PKEY_FULL | PKEY_DEFAULT);
	wire_set(record, MCM_JOIN_STATE, JOIN_FULL);
	sim_sa_mad(mad, METHOD_SET, SA_MCMEMBER_RECORD, MASK_TO_CREATE, record, sizeof(record));
	membership->asking = true;
	membership->outdated = false;
	sim_send(membership->port, 0, mad, JOIN_TIMEOUT_MS, answered, membership);
}

static void retry(void *arg)
{
	struct cluster *cluster = arg;

	timer_start(cluster->retry, RETRY_MS);
	for (unsigned host = 0; host < HOSTS; host++)
		for (unsigned group = 0; group < GROUPS; group++)
			ask(cluster, &cluster->memberships[host][group]);
}

static void forget(void *arg, struct sim_port *port)
{
	struct cluster *cluster = arg;

	for (unsigned host = 0; host < HOSTS; host++) {
		if (sim_host(cluster->sim, host) != port)
			continue;
		for (unsigned group = 0; group < GROUPS; group++) {
			cluster->memberships[host][group].acknowledged = false;
			cluster->memberships[host][group].outdated = true;
			cluster->memberships[host][group].tries = 0;
		}
	}
}

struct cluster *cluster_new(uint64_t seed)
{
	struct cluster *cluster = g_new0(struct cluster, 1);
	g_autofree char *shape = g_strdup_printf("ft2:%d,2,%d", LEAVES, HOSTS_PER_LEAF);

	g_setenv("OSM_CACHE_DIR", "/nonexistent", true); /* no guid2lid of this machine's */
	cluster->sim = sim_from_shape(shape, seed);
	cluster->sim->reregistered = forget;
	cluster->sim->arg = cluster;
	for (unsigned host = 0; host < HOSTS; host++)
		for (unsigned group = 0; group < GROUPS; group++)
			cluster->memberships[host][group] =
				(struct host_join){ sim_host(cluster->sim, host), group };
	cluster->retry = timer_new(cluster->sim->loop, retry, cluster);
	timer_start(cluster->retry, RETRY_MS);
	return cluster;
}

void cluster_free(struct cluster **cluster)
{
	timer_free((*cluster)->retry);
	sim_free((*cluster)->sim);
	g_free(*cluster);
}

struct sim_port *first_host_of(struct cluster *cluster, unsigned leaf)
{
	return sim_host(cluster->sim, leaf * HOSTS_PER_LEAF);
}

struct sim_manager *start_on(struct cluster *cluster, unsigned leaf, const char *yaml)
{
	return sim_start_with_state(first_host_of(cluster, leaf), yaml);
}

struct sim_manager *add_manager(struct cluster *cluster, unsigned leaf, const char *yaml)
{
	struct sim_manager *manager = start_on(cluster, leaf, yaml);

	ck_assert(sim_wait(cluster->sim, 5000, state_of(manager) == SM_MASTER || in_step(manager)));
	sim_run(cluster->sim, 2000);
	sim_assert_settles(cluster->sim);
	return manager;
}

void join(struct cluster *cluster, unsigned host, unsigned group)
{
	cluster->memberships[host][group].wanted = true;
	ask(cluster, &cluster->memberships[host][group]);
}

static bool all_acknowledged(const struct cluster *cluster)
{
	for (unsigned host = 0; host < HOSTS; host++)
		for (unsigned group = 0; group < GROUPS; group++)
			if (cluster->memberships[host][group].wanted &&
			    !cluster->memberships[host][group].acknowledged)
				return false;
	return true;
}

static void await_acknowledgements(struct cluster *cluster)
{
	for (unsigned waited_ms = 0; !all_acknowledged(cluster); waited_ms += RETRY_MS) {
		ck_assert_msg(waited_ms < RECOVERY_MS, "seed %" PRIu64 ": a join stays unanswered",
			      cluster->sim->seed);
		sim_run(cluster->sim, RETRY_MS);
	}
}

void join_all(struct cluster *cluster, unsigned group)
{
	for (unsigned host = 0; host < HOSTS; host++)
		join(cluster, host, group);
	await_acknowledgements(cluster);
	sim_assert_settles(cluster->sim);
	cluster->sim->counts = (struct sim_counts){ 0 };
}

void unplug_host(struct cluster *cluster, struct sim_port *port)
{
	sim_unplug(port);
	forget(cluster, port);
}

void isolate_leaf(struct cluster *cluster, unsigned leaf, bool isolated)
{
	g_autofree char *name = g_strdup_printf("s%u", leaf);
	struct sim_node *node = sim_node(cluster->sim, name);

	for (unsigned number = 1; number <= node->spec.port_count; number++) {
		struct sim_port *port = &node->ports[number], *far = port->peer ?: port->last_peer;

		if (far && far->node->spec.type == NODE_SWITCH && isolated == !!port->peer)
			(isolated ? sim_unplug : sim_replug)(port);
	}
}

static void assert_group_is_served(struct cluster *cluster, const struct groups *groups,
				   unsigned number)
{
	const struct sim_port *sender = NULL;
	uint8_t mgid[GID_SIZE];

	write_mgid(number, mgid);

	const struct group *group = groups_find(groups, mgid);

	for (unsigned host = 0; host < HOSTS; host++) {
		struct sim_port *port = cluster->memberships[host][number].port;

		if (!cluster->memberships[host][number].acknowledged)
			continue;
		ck_assert_msg(group && groups_member(groups, group, port->guid),
			      "seed %" PRIu64 ": the join of h%u to group %u is lost",
			      cluster->sim->seed, host, number);
		ck_assert_msg(sender ? port->multicasts == 1 : sim_multicast(port, group->mlid),
			      "seed %" PRIu64 ": h%u gets %u copies of a packet to group %u",
			      cluster->sim->seed, host, port->multicasts, number);
		sender = sender ?: port;
	}
}

struct sim_manager *assert_recovers(struct cluster *cluster)
{
	do {
		await_acknowledgements(cluster);
		sim_assert_settles_in(cluster->sim, RECOVERY_MS);
	} while (!all_acknowledged(cluster));

	struct sim_manager *master = sim_master(cluster->sim);

	ck_assert(master);
	for (unsigned group = 0; group < GROUPS; group++)
		assert_group_is_served(cluster, master->manager->groups, group);
	return master;
}

void assert_undisturbed(const struct cluster *cluster)
{
	const struct sim_counts *counts = &cluster->sim->counts;

	ck_assert_uint_eq(counts->reregisters, 0);
	ck_assert_uint_eq(counts->link_resets, 0);
	ck_assert_uint_eq(counts->sets_of[SIM_KIND(ATTR_LFT)], 0);
}

struct manager_info view_of(const struct sim_manager *viewer, const struct sim_port *other)
{
	g_autoptr(GArray) managers = ha_managers(viewer->manager->ha);

	for (guint i = 0; i < managers->len; i++)
		if (g_array_index(managers, struct manager_info, i).guid == other->guid)
			return g_array_index(managers, struct manager_info, i);
	return (struct manager_info){ 0 };
}
