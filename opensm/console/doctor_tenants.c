/* Whether tenants are kept apart by more than their own good conduct. */
#include "console/doctor.h"
#include "mcast/partitions.h"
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

void check_tenants(struct doctor *doctor)
{
	const struct config *config = doctor->sm->config;
	struct tenant_hosts hosts = find_tenant_hosts(doctor->sm);

	if (hosts.count < 2)
		return;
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
