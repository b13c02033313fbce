#include "console/commands.h"

#include <string.h>

enum need {
	ANYONE = 0,
	CHANGES = 1,	      /* root or the daemon's user */
	CHANGES_IF_GIVEN = 2, /* the same, unless it has no argument and so only asks */
	MASTER = 4,
	OR_OBSERVER = 16, /* with MASTER, for what writes nothing to the fabric */
};

struct command {
	const char *name;
	call_step_fn *handler;
	unsigned needs;
	/*
	 * Each "name:type ": s is a string, i an integer, b a boolean, a an array of strings;
	 * capital if required.
	 */
	const char *arguments;
};

static call_step_fn show_help;

#define TENANT_SETTINGS "name:s ipoib:b mtu:i rate:s sl:i "
#define TENANT_MEMBERS "guids:a hosts:a membership:s index0:b "

static const struct command commands[] = {
	{ "help", show_help, ANYONE, "" },
	{ "status", show_status, ANYONE, "" },
	{ "sms", show_managers, ANYONE, "" },
	{ "nodes", show_nodes, ANYONE, "node:s type:s " },
	{ "expand", show_expansion, ANYONE, "node:S " },
	{ "ports", show_ports, ANYONE, "node:s port:i type:s problems:b " },
	{ "vports", show_vports, MASTER, "node:s port:i problems:b " },
	{ "links", show_links, ANYONE, "node:s port:i problems:b " },
	{ "counters", show_counters, ANYONE, "node:s port:i problems:b " },
	{ "routes", show_routes, ANYONE, "node:S port:i " },
	{ "balance", show_balance, ANYONE, "node:s " },
	{ "path", show_path, MASTER | OR_OBSERVER, "from:S to:S pkey:i " },
	{ "jobs", show_jobs, MASTER | OR_OBSERVER, "" },
	{ "groups", show_groups, MASTER, "" },
	{ "members", show_members, MASTER, "group:S " },
	{ "services", show_services, MASTER, "" },
	{ "partitions", show_partitions, ANYONE, "partition:s " },
	{ "partition-members", show_partition_members, ANYONE, "partition:s " },
	{ "partition-of", show_partitions_of, ANYONE, "node:S port:i " },
	{ "partition-export", show_partition_export, ANYONE, "format:s " },
	{ "partition-check", do_partition_check, CHANGES | MASTER, "node:s " },
	{ "partition-create", do_partition_change, CHANGES | MASTER,
	  "partition:S pkey:s " TENANT_SETTINGS TENANT_MEMBERS "by:s " },
	{ "partition-add", do_partition_change, CHANGES | MASTER,
	  "partition:S create:b replace:b " TENANT_SETTINGS TENANT_MEMBERS "by:s " },
	{ "partition-set", do_partition_change, CHANGES | MASTER,
	  "partition:S " TENANT_SETTINGS "by:s " },
	{ "partition-remove", do_partition_change, CHANGES | MASTER,
	  "partition:S guids:a hosts:a by:s " },
	{ "partition-delete", do_partition_change, CHANGES | MASTER, "partition:S by:s " },
	{ "partition-restore", do_partition_change, CHANGES | MASTER, "partition:s by:s " },
	{ "events", show_events, ANYONE,
	  "node:s port:i type:s severity:s since_ms:i last:i after:i follow:b " },
	{ "event-types", show_event_types, ANYONE, "" },
	{ "changes", show_changes, ANYONE, "since_ms:i " },
	{ "topology", show_topology, ANYONE, "" },
	{ "losses", show_losses, ANYONE, "" },
	{ "doctor", show_doctor, ANYONE, "job:s hosts:s since_ms:i until_ms:i " },
	{ "top", show_top, ANYONE, "node:s port:i job:s hosts:s since_ms:i until_ms:i top:i " },
	{ "audit", show_audit, ANYONE, "" },
	{ "survey", do_survey, CHANGES, "" },
	{ "inventory", show_inventory, CHANGES | MASTER | OR_OBSERVER, "" },
	{ "inventory-nodes", show_inventory, CHANGES | MASTER | OR_OBSERVER, "node:s problems:b " },
	{ "inventory-cables", show_inventory_cables, CHANGES | MASTER | OR_OBSERVER,
	  "node:s port:i " },
	{ "metrics", show_metrics, ANYONE, "brief:b traffic:s " },
	{ "config-show", show_config, ANYONE, "" },
	{ "log-level", do_log_level, CHANGES_IF_GIVEN, "level:s " },
	{ "priority", do_priority, CHANGES_IF_GIVEN, "priority:i " },
	{ "counters-interval", do_interval, CHANGES_IF_GIVEN, "interval_ms:i " },
	{ "counters-poll", do_poll, CHANGES | MASTER | OR_OBSERVER, "" },
	{ "counters-clear", do_clear, CHANGES | MASTER | OR_OBSERVER, "node:s port:i " },
	{ "reload", do_reload, CHANGES, "dry_run:b " },
	{ "sweep", do_sweep, CHANGES, "node:s " },
	{ "sweep-off", do_sweep_switch, CHANGES | MASTER, "" },
	{ "sweep-on", do_sweep_switch, CHANGES, "" },
	{ "rebalance", do_reroute, CHANGES | MASTER, "new_lanes:b dry_run:b force:b " },
	{ "job-start", do_job_start, CHANGES | MASTER | OR_OBSERVER, "job:S hosts:S " },
	{ "job-end", do_job_end, CHANGES | MASTER | OR_OBSERVER, "job:S " },
	{ "handover", do_handover, CHANGES | MASTER, "node:s " },
	{ "drain", do_reroute, CHANGES | MASTER, "node:S port:i dry_run:b force:b " },
	{ "undrain", do_reroute, CHANGES | MASTER, "node:S port:i dry_run:b force:b " },
	{ "backup", do_backup, CHANGES, "" },
	{ "restore", do_restore, CHANGES | MASTER, "dry_run:b " },
	{ "guid2lid", show_guid2lid, ANYONE, "" },
	{ "forget", do_forget, CHANGES | MASTER | OR_OBSERVER, "node:S port:i " },
	{ "port-enable", do_port_action, CHANGES | MASTER, "node:S port:i " },
	{ "port-disable", do_port_action, CHANGES | MASTER, "node:S port:i " },
	{ "port-reset", do_port_action, CHANGES | MASTER, "node:S port:i " },
	{ "port-trust", do_port_trust, CHANGES | MASTER, "node:S port:i " },
	{ "port-key", show_port_key, CHANGES | MASTER, "node:S port:i " },
};

static void show_help(struct call *call)
{
	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++) {
		g_autofree char *arguments = g_strchomp(g_strdup(commands[i].arguments));

		row_begin(call->out);
		row_text(call->out, "command", commands[i].name);
		row_text(call->out, "arguments", arguments);
		row_flag(call->out, "changes", commands[i].needs & (CHANGES | CHANGES_IF_GIVEN));
		row_end(call->out);
	}
}

static bool is_list_of_strings(const json_t *value)
{
	for (size_t i = 0; i < json_array_size(value); i++)
		if (!json_is_string(json_array_get(value, i)))
			return false;
	return json_is_array(value);
}

/* A LID is as good a name for a node as any, and one string as good as a list. NULL: it stays. */
static json_t *converted(json_t *value, char type)
{
	if (g_ascii_tolower(type) == 'a' && json_is_string(value))
		return json_pack("[O]", value);
	if (g_ascii_tolower(type) == 's' && json_is_integer(value))
		return json_sprintf("%lld", json_integer_value(value));
	if (g_ascii_tolower(type) == 's' && json_is_real(value))
		return json_sprintf("%g", json_real_value(value));
	return NULL;
}

/* NULL if the value suits the type; otherwise what it should be. */
static const char *misfit(const json_t *value, char type)
{
	switch (g_ascii_tolower(type)) {
	case 's':
		return json_is_string(value) && json_string_length(value) ? NULL : "a word or name";
	case 'a':
		return is_list_of_strings(value) ? NULL : "a list of strings";
	case 'i':
		return json_is_integer(value) && json_integer_value(value) >= 0 ?
			       NULL :
			       "a whole number, 0 or more";
	default:
		return json_is_boolean(value) ? NULL : "true or false";
	}
}

static bool check_arguments(struct call *call, const struct command *command)
{
	size_t known = 1;

	for (const char *at = command->arguments; *at; at = strchr(at, ' ') + 1) {
		int length = (int)strcspn(at, ":");
		char type = at[length + 1];
		json_t *value = json_object_getn(call->request, at, length);
		json_t *better = converted(value, type);

		if (better)
			json_object_setn_new(call->request, at, length, value = better);
		known += value != NULL;
		if ((value || g_ascii_isupper(type)) && misfit(value, type))
			return call_fail(call, FAULT_USAGE, "%s: \"%.*s\" must be %s",
					 command->name, length, at, misfit(value, type));
	}
	return known == json_object_size(call->request) ||
	       call_fail(call, FAULT_USAGE, "%s: unknown argument; it takes: %s", command->name,
			 *command->arguments ? command->arguments : "none");
}

static void fail_as_not_master(struct call *call, const struct command *command)
{
	if (call->sm->config->observe && !(command->needs & OR_OBSERVER))
		call_fail(call, FAULT_NOT_MASTER,
			  "%s needs the master, and this ibsmd only observes", command->name);
	else if (call->sm->config->observe)
		call_fail(call, FAULT_NOT_MASTER,
			  "the tables are still being read; try %s again in a moment",
			  command->name);
	else if (call->sm->state == SM_MASTER)
		call_fail(call, FAULT_NOT_MASTER,
			  "the fabric is still being brought up; try %s again in a moment",
			  command->name);
	else
		call_fail(
			call, FAULT_NOT_MASTER,
			"%s needs the master, and this manager is %s; `ibsmctl sms` says where the master is",
			command->name, sm_state_name(call->sm->state));
}

void command_dispatch(struct call *call, bool may_change)
{
	const char *name = call_string(call, "command");
	const struct command *command = NULL;

	for (size_t i = 0; i < G_N_ELEMENTS(commands); i++)
		if (!g_strcmp0(name, commands[i].name))
			command = &commands[i];
	if (!command) {
		call_fail(call, FAULT_USAGE, "no such command; {\"command\":\"help\"} lists them");
		return;
	}
	if (!check_arguments(call, command))
		return;

	bool changes = command->needs & CHANGES ||
		       (command->needs & CHANGES_IF_GIVEN && json_object_size(call->request) > 1);
	bool observes =
		command->needs & OR_OBSERVER && call->sm->config->observe && call->sm->routes;

	if (changes && !may_change)
		call_fail(call, FAULT_DENIED, "%s needs root or the user that ibsmd runs as", name);
	else if (command->needs & MASTER && !call->sm->serving && !observes)
		fail_as_not_master(call, command);
	else
		call->step = command->handler;
}
