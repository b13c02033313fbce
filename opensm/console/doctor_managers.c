/* What can be wrong with the managers of a subnet, and with this one's settings. */
#include "console/commands.h"
#include "console/doctor.h"
#include "ha/ha.h"
#include "store/store.h"
#include "sweep/sweeper.h"

enum { FREQUENT_STARTS = 4, LAG_MS = 5000, HUNG_MS = 800 };

static struct finding *add_at(struct doctor *doctor, const char *kind, enum rank rank,
			      uint64_t port_guid)
{
	const struct port *port = fabric_port(doctor->sm->fabric, port_guid);
	struct finding *finding =
		add_finding(doctor, kind, rank, port ? port_label(port).text : NULL);

	if (port)
		finding->places[0] = (struct event_place){ port->node->guid, port->number };
	else
		tell(finding->place, "0x%016" PRIx64, port_guid);
	return finding;
}

struct finding *add_own(struct doctor *doctor, const char *kind, enum rank rank)
{
	return add_at(doctor, kind, rank, doctor->sm->transport->port_guid);
}

static void explain_unknown_manager(struct doctor *doctor, const struct manager_info *other)
{
	bool rival = other->state == SM_MASTER && doctor->sm->state == SM_MASTER;
	struct finding *finding =
		add_at(doctor, rival ? "two_masters" : "unknown_manager",
		       rival ? RANK_RIVAL_MANAGER : RANK_UNKNOWN_MANAGER, other->guid);
	const char *why = !other->answered		      ? "It has never answered a poll." :
			  other->trust == MANAGER_WRONG_KEY   ? "Its SM_Key is not ours." :
			  other->trust == MANAGER_NOT_ALLOWED ? "It is not in allowed_managers." :
			  other->is_ibsmd		      ? "It is an ibsmd." :
					    "It is not an ibsmd, so it shares no state with us.";

	tell(finding->problem, "%s runs on %s",
	     rival ? "a second master" : "an unknown subnet manager", finding->place->str);
	tell(finding->evidence, "Port 0x%016" PRIx64, other->guid);
	if (other->answered)
		tell(finding->evidence, " is %s with priority %u", sm_state_name(other->state),
		     other->priority);
	else
		tell(finding->evidence, " is marked as a manager's");
	tell(finding->evidence, ". %s", why);
	tell(finding->remedy,
	     "If it should not be there, stop it (`systemctl disable --now opensm`, or in the switch's settings). If it should, give it the same sm_key and list its port in allowed_managers.");
}

static void check_standby(struct doctor *doctor, const struct manager_info *other)
{
	struct finding *finding;

	if (other->config_differs) {
		finding = add_at(doctor, "config_differs", RANK_SETTINGS, other->guid);
		tell(finding->problem,
		     "the files of the manager on %s differ from the policy in force",
		     finding->place->str);
		tell(finding->evidence,
		     "As master it keeps the running partitions, QoS and routing only until its next reload.");
		tell(finding->remedy,
		     "Compare `ibsmctl config show` on the managers, copy the right files to all, and `ibsmctl reload` on each.");
	}
	if (other->is_self || other->state != SM_STANDBY || doctor->sm->state != SM_MASTER)
		return;
	if (other->lacks_secret) {
		finding = add_at(doctor, "standby_lacks_secret", RANK_STANDBY_UNFIT, other->guid);
		tell(finding->problem, "the standby on %s cannot derive the ports' M_Keys",
		     finding->place->str);
		tell(finding->evidence,
		     "It is not handed the subnet. Should it take over, no port would obey it.");
		tell(finding->remedy,
		     "Give it this manager's m_key_secrets and reload it. If it is OpenSM or ibsmd 0.2.0, replace or stop it.");
	}
	if (MAX(other->silent_ms, other->lag_ms) < LAG_MS)
		return;
	finding = add_at(doctor, "standby_behind", RANK_STANDBY_UNFIT, other->guid);
	tell(finding->problem, "the standby on %s is not keeping up", finding->place->str);
	tell(finding->evidence, "It has %s for %s.",
	     other->silent_ms ? "not answered" : "been behind",
	     span_text(MAX(other->silent_ms, other->lag_ms)).text);
	tell(finding->remedy, "Look at that host's load and link, and at `ibsmctl status` there.");
}

static void explain_silent_master(struct doctor *doctor, const struct manager_info *other)
{
	bool replaced = doctor->sm->state == SM_MASTER;
	struct finding *finding =
		add_at(doctor, "silent_master", replaced ? RANK_STANDBY_UNFIT : RANK_NO_MASTER,
		       other->guid);

	tell(finding->problem, "the %smaster on %s does not answer", replaced ? "former " : "",
	     finding->place->str);
	tell(finding->evidence, "It has missed its polls for at least %s. %s",
	     span_text(other->silent_ms).text,
	     replaced ?
		     "This manager has taken over." :
		     "Until a standby takes over, no new connection can be made and no fault is repaired.");
	tell(finding->remedy,
	     "Look at that host's load and link. If its manager hangs, kill it: a standby waits for a hung one, but not for a dead one.");
}

static void check_election(struct doctor *doctor)
{
	g_autoptr(GArray) infos = ha_managers(doctor->manager->ha);
	unsigned masters = 0, standbys = 0;
	struct finding *finding;

	for (guint i = 0; i < infos->len; i++) {
		const struct manager_info *info = &g_array_index(infos, struct manager_info, i);
		bool rival = info->state == SM_MASTER && doctor->sm->state == SM_MASTER;

		masters += info->state == SM_MASTER;
		standbys += info->state == SM_STANDBY && info->trust == MANAGER_TRUSTED;
		if (info->state == SM_MASTER && info->silent_ms >= HUNG_MS)
			explain_silent_master(doctor, info);
		else if (!info->is_self && (info->unknown || rival))
			explain_unknown_manager(doctor, info);
		else
			check_standby(doctor, info);
	}
	if (!masters) {
		finding = add_own(doctor, "no_master", RANK_NO_MASTER);
		tell(finding->problem, "the subnet has no master");
		tell(finding->evidence, "This manager is %s, and sees no master.",
		     sm_state_name(doctor->sm->state));
		tell(finding->remedy,
		     "An election takes a few seconds. If it lasts, `ibsmctl sms` and `ibsmctl events` show whom this manager is waiting for.");
	} else if (!standbys && doctor->sm->state == SM_MASTER) {
		finding = add_own(doctor, "no_standby", RANK_NO_STANDBY);
		tell(finding->problem, "there is no standby manager");
		tell(finding->evidence,
		     "If this host stops, traffic flows on, but no new connection can be made and no fault is repaired.");
		tell(finding->remedy,
		     "Start ibsmd on a second host, with the same files. It needs no other set-up.");
	}
}

static void check_subnet(struct doctor *doctor)
{
	const struct sweeper_status *sweeper = sweeper_status(doctor->manager->sweeper);
	bool explained = false;
	struct finding *finding;

	for_each_pointer (struct finding, earlier, doctor->findings)
		explained |= earlier->rank >= RANK_STUCK;
	if (doctor->sm->state == SM_MASTER && !sweeper->up && !explained) {
		finding = add_own(doctor, "incomplete", RANK_INCOMPLETE);
		tell(finding->problem, "the subnet is not fully up");
		tell(finding->evidence, "%s", sweeper->missing ?: "It is still being brought up.");
		tell(finding->remedy,
		     "The manager keeps trying; `ibsmctl events --follow` shows what stops it.");
	}
	if (doctor->sm->refusal) {
		finding = add_own(doctor, "multi_plane", RANK_REFUSED_FABRIC);
		tell(finding->problem, "ibsmd cannot run this fabric");
		tell(finding->evidence, "%s.", doctor->sm->refusal);
		tell(finding->remedy,
		     "Use NVIDIA's manager. If that switch is removed, restart ibsmd.");
	}
	if (sweeper->paused) {
		finding = add_own(doctor, "sweeps_off", RANK_SETTINGS);
		tell(finding->problem, "sweeps are switched off");
		tell(finding->evidence, "No fault is repaired, and no new host comes up.");
		tell(finding->remedy, "`ibsmctl sweep on`");
	}
}

static void check_settings(struct doctor *doctor)
{
	const struct manager *manager = doctor->manager;
	const char *trouble = manager->store ? store_trouble(manager->store) : NULL;
	const struct absentees *absent = &doctor->absentees;
	struct finding *finding;

	if (manager->reload_error) {
		finding = add_own(doctor, "reload_refused", RANK_SETTINGS);
		tell(finding->problem, "the configuration files are broken");
		tell(finding->evidence, "The last reload was refused, and a restart would fail: %s",
		     manager->reload_error->message);
		tell(finding->remedy,
		     "Correct the file, check it with `ibsmctl reload --dry-run`, then `ibsmctl reload`.");
	}
	if (trouble) {
		finding = add_own(doctor, "store_failing", RANK_STORE);
		tell(finding->problem, "the manager's state is not being saved");
		tell(finding->evidence, "%s", trouble);
		tell(finding->remedy,
		     "Make room in %s, or correct its permissions. Saving resumes by itself.",
		     doctor->sm->config->state_dir);
	}
	if (absent->count) {
		finding = add_own(doctor, "absent_member", RANK_ABSENT_MEMBER);
		tell(finding->problem, "partitions name ports that are not on the fabric");
		tell(finding->evidence, "%u in all, such as 0x%016" PRIx64 " in partition %s.",
		     absent->count, absent->first[0].port_guid, absent->first[0].partition);
		tell(finding->remedy,
		     "Unless they are switched off, look for a replaced adapter, or a node GUID where the port's is needed. `ibsmctl partitions NAME` lists them.");
	}
}

static void check_roots(struct doctor *doctor)
{
	const GArray *roots = doctor->sm->policy->routing.root_guids;
	unsigned absent = 0;
	uint64_t first = 0;

	for (guint i = 0; roots && doctor->sm->routes && i < roots->len; i++) {
		uint64_t guid = g_array_index(roots, uint64_t, i);
		const struct node *node = fabric_node(doctor->sm->fabric, guid);

		/* One that has only just left is missed as a switch. */
		if (!(node && node->sw) && !absent++)
			first = guid;
	}
	if (!absent)
		return;

	struct finding *finding = add_own(doctor, "absent_root", RANK_SETTINGS);

	tell(finding->problem, "the root GUIDs name switches that are not on the fabric");
	tell(finding->evidence, "%u of %u, such as 0x%016" PRIx64 ". %s", absent, roots->len, first,
	     absent == roots->len ? "So they have no effect, and the cabling decides." :
				    "A top switch that is not listed may carry no routes.");
	tell(finding->remedy,
	     "Correct root_guid_file or root_guids, or remove it: the levels of a tree are found without. Then `ibsmctl reload`.");
}

static void check_restarts(struct doctor *doctor)
{
	if (doctor->starts < FREQUENT_STARTS)
		return;

	struct finding *finding = add_own(doctor, "frequent_restarts", RANK_RESTARTS);

	tell(finding->problem, "this manager keeps being restarted");
	tell(finding->evidence, "It started %u times in the last hour", doctor->starts);
	if (doctor->unclean_starts) {
		tell(finding->evidence, ", %u of them after a crash or a kill",
		     doctor->unclean_starts);
		tell(finding->remedy, "`journalctl -u 'ibsmd*'` and `dmesg` show what ended it. ");
	}
	tell(finding->evidence, ".");
	tell(finding->remedy,
	     "A restart repairs no link or host: new settings need only `ibsmctl reload`, and a new discovery of the fabric only `ibsmctl sweep`.");
}

bool check_own_link(struct doctor *doctor)
{
	const struct port *self = doctor->sm->fabric->self;

	if (!own_link_is_down(doctor->sm))
		return false;

	struct finding *finding = add_own(doctor, "own_link_down", RANK_NO_MASTER);
	const struct port *last = fabric_last_place(doctor->sm->fabric, self);

	if (last)
		tell(finding->place, " <-> %s", port_label(last).text);
	tell(finding->problem, "this manager's own port has no link");
	tell(finding->evidence, "It can neither see nor manage the fabric.");
	tell(finding->remedy,
	     "Check this host's cable, and the power of the switch that it leads to. The manager carries on by itself once the link is up.");
	return true;
}

void check_managers(struct doctor *doctor)
{
	check_subnet(doctor);
	if (doctor->sm->config->observe)
		check_observed(doctor);
	else if (!doctor->sm->refusal)
		check_election(doctor);
	check_settings(doctor);
	check_roots(doctor);
	check_tenants(doctor);
	check_restarts(doctor);
}
