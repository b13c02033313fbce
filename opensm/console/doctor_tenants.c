/* Whether any hosts can talk, and whether tenants are kept apart by more than good conduct. */
#include "console/doctor.h"
#include "mcast/partitions.h"
#include "plan/graph.h"
#include "plan/pkeys.h"

enum { WELL_KNOWN_KEY = 1 }; /* the default of sm_key and sa_key */

/* Hosts that are not full members of the default partition. Two of them are kept apart. */
struct tenant_hosts {
	unsigned count, unguarded;
	const struct port *first_unguarded; /* its switch port does not check P_Keys */
};

static struct tenant_hosts find_tenant_hosts(const struct sm *sm)
{
	struct tenant_hosts hosts = { 0 };

	for_each_node (node, sm->fabric)
		for_each_port (port, node) {
			if (node->sw || !port->peer || !port->end->own.in_service ||
			    endpoint_pkey(sm, &port->end->own, PKEY_DEFAULT) & PKEY_FULL)
				continue;
			hosts.count++;
			if (!pkeys_guard(sm, port) && !hosts.unguarded++)
				hosts.first_unguarded = port;
		}
	return hosts;
}

static void add(struct doctor *doctor, const char *kind, const char *cause, const char *evidence,
		const char *remedy)
{
	struct finding *finding = add_own(doctor, kind, RANK_SETTINGS);

	tell(finding->problem, "tenants are kept apart only by trust: %s", cause);
	tell(finding->evidence, "%s", evidence);
	tell(finding->remedy, "%s", remedy);
}

static void check_enforcement(struct doctor *doctor, const struct tenant_hosts *hosts)
{
	if (!(doctor->sm->policy->enforcement & ENFORCE_INBOUND)) {
		add(doctor, "no_enforcement", "switches do not check what hosts send",
		    "Only a host's own adapter keeps it from sending with another tenant's P_Key.",
		    "Set partition_enforcement to both, then `ibsmctl reload`.");
		return;
	}
	if (!hosts->unguarded)
		return;

	const struct port *facing = hosts->first_unguarded->peer;
	struct finding *finding =
		add_finding(doctor, "no_enforcement", RANK_SETTINGS, port_label(facing).text);

	event_places(facing, finding->places);
	tell(finding->problem, "tenants are kept apart only by trust: %s cannot enforce partitions",
	     facing->node->name);
	tell(finding->evidence,
	     "Behind such switches, only the adapter keeps a host from sending with another tenant's P_Key. This holds for %s, such as %s.",
	     count_text(hosts->unguarded, "port", "s").text,
	     port_label(hosts->first_unguarded).text);
	tell(finding->remedy, "Move those hosts to a switch that enforces partitions.");
}

/* A manager's port is left out: it is a full member of the default partition in any policy. */
static void check_any_can_talk(struct doctor *doctor)
{
	enum { SEEN = 1, SEEN_FULL = 2 };
	g_autofree uint8_t *seen = g_malloc0(PKEY_BASE + 1);
	unsigned hosts = 0;

	for_each_end_port (port, doctor->sm->fabric->nodes) {
		const struct pkey_table *table = port->pkeys;

		if (plan_end_kind(port->node) != END_HOST || port_can(port, CAP_IS_SM) ||
		    !port->end->own.in_service || !table)
			continue;
		for (unsigned i = 0; i < table->count; i++)
			if (seen[table->keys[i] & PKEY_BASE] &
			    (table->keys[i] & PKEY_FULL ? SEEN : SEEN_FULL))
				return;
		for (unsigned i = 0; i < table->count; i++)
			seen[table->keys[i] & PKEY_BASE] |=
				SEEN | (table->keys[i] & PKEY_FULL ? SEEN_FULL : 0);
		seen[0] = 0; /* an empty slot */
		hosts++;
	}
	if (hosts < 2 || g_tree_nnodes(doctor->sm->fabric->guests))
		return;

	struct finding *finding = add_own(doctor, "no_shared_partition", RANK_LOCKED_OUT);

	tell(finding->problem, "no two hosts can talk to each other");
	tell(finding->evidence,
	     "Apart from the managers', no two of the %u host ports share a partition in which one is a full member.",
	     hosts);
	tell(finding->remedy,
	     "See `ibsmctl partitions`. A member is limited unless it is stated to be full, as in `ALL=full`. Correct the partitions, then `ibsmctl reload`.");
}

void check_tenants(struct doctor *doctor)
{
	const struct config *config = doctor->sm->config;
	struct tenant_hosts hosts = find_tenant_hosts(doctor->sm);

	if (hosts.count < 2)
		return;
	check_any_can_talk(doctor);
	if (!config->m_key_per_port)
		add(doctor, config->m_key ? "shared_m_key" : "no_m_key",
		    config->m_key ? "all ports share one M_Key" : "ports have no M_Key",
		    config->m_key ?
			    "Root on any host can read it, and then rewrite every P_Key table." :
			    "Root on any host can rewrite every P_Key table.",
		    "Set m_key_per_port and m_key_secrets on all managers, then `ibsmctl reload`.");
	if (config->sm_key <= WELL_KNOWN_KEY)
		add(doctor, "well_known_sm_key", "the SM_Key is well known",
		    "A manager that a tenant starts has it too.",
		    "Give all managers the same random sm_key, then `ibsmctl reload`.");
	if (config->sa_key == WELL_KNOWN_KEY)
		add(doctor, "well_known_sa_key", "the SA key is well known",
		    "Any full member of the default partition can change other hosts' aliases and services.",
		    "Give all managers the same random sa_key, then `ibsmctl reload`.");
	if (!config->allowed_managers)
		add(doctor, "any_manager_allowed", "any port may run a manager",
		    "One that has the SM_Key and a higher priority is handed the subnet.",
		    "List the port GUIDs of your managers in allowed_managers, then `ibsmctl reload`.");
	check_enforcement(doctor, &hosts);
}
