#include "views.h"

#include <stdio.h>
#include <string.h>

#include "arguments.h"
#include "config/text.h"

static command_fn version_command;

const struct view views[] = {
	{ "status", "", "this manager and its fabric at a glance", show_status, .section = "Look" },
	{ "doctor",
	  "[--job JOB] [--hosts HOSTLIST] [--since TIME] [--until TIME] [--topology FILE] [--all]",
	  "what is wrong, or slows a job: worst first, and what to do", show_doctor },
	{ "top",
	  "[NODE [PORT]] [--job JOB] [--hosts HOSTLIST] [--since TIME] [--until TIME] [--top N] [--once]",
	  "the busiest and the most congested ports, live", show_top },
	{ "events",
	  "[NODE [PORT]] [--follow] [--since TIME] [--last COUNT] [--severity LEVEL] [--event NAME] [--node NODE]",
	  "what has happened, also before a restart", show_events },
	{ "event-types", "", "the types of events, with the latest of each", show_listing },
	{ "changes", "[--since TIME] [--all]", "what has changed since yesterday", show_changes },
	{ "sms", "", "all subnet managers, and how far behind each standby is", show_listing },
	{ "nodes", "[NODE] [--type TYPE]", "switches, hosts and routers", show_listing },
	{ "ports", "[NODE [PORT]] [--type TYPE] [--problems]",
	  "ports, their states and their neighbours", show_listing },
	{ "vports", "[NODE [PORT]] [--problems]", "virtual ports (SR-IOV)", show_listing },
	{ "links", "[NODE [PORT]] [--problems]", "cables and their health", show_listing },
	{ "inventory", "", "device models and firmware versions, and the odd ones out",
	  show_listing },
	{ "inventory nodes", "[NODE] [--problems]", "each device's model, firmware and location",
	  show_listing },
	{ "inventory cables", "[NODE [PORT]]", "the vendor, part and serial number of cables",
	  show_listing },
	{ "counters", "[NODE [PORT]] [--problems]", "the traffic and errors of ports",
	  show_listing },
	{ "path", "FROM TO [--pkey PKEY]", "each hop between two nodes, or why there is no path",
	  show_each_path },
	{ "routes", "SWITCH [PORT]", "a switch's forwarding table", show_each_listing },
	{ "balance", "[SWITCH]", "how routes are spread over the cables", show_listing },
	{ "audit", "", "on an observer: the master's tables, and what ibsmd would gain",
	  show_audit },
	{ "jobs", "", "jobs, and the bandwidth that their collectives can expect", show_listing },
	{ "groups", "", "multicast groups", show_listing },
	{ "members", "MGID", "the members of a multicast group", show_listing },
	{ "partitions", "[PARTITION]", "partitions, or the members of one", show_listing },
	{ "partition of", "NODE [PORT]", "the partitions that a host is in", show_listing },
	{ "services", "", "registered services", show_listing },
	{ "config show", "", "the settings in force, and where each came from", show_config },

	{ "sweep", "[NODE]", "read the fabric, or a node, again", show_message, .section = "Act" },
	{ "sweep off", "", "stop reacting to changes", show_message },
	{ "sweep on", "", "react to changes again", show_message },
	{ "rebalance", "[--new-lanes] [--dry-run] [--force]", "compute all routes afresh",
	  show_message },
	{ "reload", "[--dry-run]", "read the configuration files again", show_reload },
	{ "drain", "SWITCH [PORT] [--dry-run] [--force]", "move all routes off a switch or cable",
	  show_each_message },
	{ "undrain", "SWITCH [PORT] [--dry-run] [--force]", "use it again", show_each_message },
	{ "forget", "NODE [PORT]", "stop missing a node or a cable that is gone for good",
	  show_message },
	{ "job start", "JOB HOSTLIST", "fit the routes to a job's hosts to its collectives",
	  show_message },
	{ "job end", "JOB", "forget a job; no route moves", show_message },
	{ "port disable", "NODE [PORT]", "take a link down, and keep it down", show_each_message },
	{ "port enable", "NODE [PORT]", "let it come up again", show_each_message },
	{ "port reset", "NODE [PORT]", "make a link train again", show_each_message },
	{ "port trust", "NODE [PORT]", "accept what you have moved to a host's cable",
	  show_each_message },
	{ "port key", "NODE [PORT]", "print a port's M_Key", show_each_message },
	{ "handover", "[NODE]", "make a standby the master", show_message },
	{ "priority", "[PRIORITY]", "show or set this manager's priority, 0 to 15", show_message },
	{ "log-level", "[LEVEL]", "show or set it: error, warning, info or debug", show_message },
	{ "counters poll", "", "read all port counters now", show_message },
	{ "counters clear", "[NODE [PORT]]", "forget errors and drops, after a repair",
	  show_message },
	{ "counters interval", "[INTERVAL]", "show or set how often they are read; 0 is never",
	  show_message },

	{ "partition create",
	  "PARTITION [MEMBERS]... [--pkey PKEY] [--membership KIND] [--index0] [--ipoib] [--mtu BYTES] [--rate GBPS] [--sl SL]",
	  "make a partition that no file states", show_partition_change, .section = "Tenants" },
	{ "partition add",
	  "PARTITION MEMBERS... [--membership KIND] [--index0] [--no-index0] [--replace] [--create]",
	  "add ports to it, or change their membership", show_partition_change },
	{ "partition remove", "PARTITION MEMBERS...", "take ports out of it",
	  show_partition_change },
	{ "partition set",
	  "PARTITION [--name NAME] [--ipoib] [--no-ipoib] [--mtu BYTES] [--rate GBPS] [--sl SL]",
	  "change its settings", show_partition_change },
	{ "partition delete", "PARTITION", "delete it, with all its members",
	  show_partition_change },
	{ "partition restore", "[PARTITION]", "give members that a takeover withheld their keys",
	  show_partition_change },
	{ "partition check", "[NODE]", "read the P_Key tables back, and check isolation",
	  show_partition_check },
	{ "partition export", "[SYNTAX]", "all partitions, as YAML or as partitions.conf",
	  show_partition_export },

	{ "metrics", "[--traffic DETAIL] [--brief]", "metrics in Prometheus' format", show_metrics,
	  .section = "Export" },
	{ "topology", "[FORMAT] [--format FORMAT] [--from FILE] [--hosts HOSTLIST]",
	  "the fabric as ibnetdiscover text, JSON, Graphviz or for Slurm", show_topology },
	{ "report", "[--output FILE] [--from FILE] [--job JOB] [--hosts HOSTLIST]",
	  "one HTML page: the fabric drawn, with the findings", show_report },
	{ "backup", "BACKUP", "save LIDs, keys, tenants and drains to a file", show_backup },
	{ "restore", "BACKUP [--state-dir FOLDER]", "bring them back, here or on another host",
	  show_restore },
	{ "guid2lid", "", "the LIDs, as OpenSM's file of that name", show_partition_export },
	{ "survey", "[--output FILE]", "device models, firmware and tested facts, for a bug report",
	  show_survey },

	{ "plan",
	  "FILE [--fail NODE[:PORT]]... [--engine ENGINES] [--lmc N] [--lanes N] [--jobs FILE] [--tables FILE] [--top N]",
	  "route an ibnetdiscover file, and judge the result", show_plan,
	  .section = "With no daemon" },
	{ "config convert", "[FLAG]...", "OpenSM's files and flags as YAML",
	  .run = convert_command },
	{ "help", "[COMMAND]", "this list, or one command's arguments", .run = help_command },
	{ "version", "", "the version of ibsmctl", .run = version_command },
	{ "complete", "[WORD]...", NULL, .run = complete_command },
	{ NULL },
};

static int version_command(struct cli *cli, int argc, char **argv)
{
	puts(cli->json ? "{\"version\": \"" IBSMD_VERSION "\"}" : "ibsmctl " IBSMD_VERSION);
	return EXIT_FINE;
}

const struct view *view_find(char *const *words, int count, int *used)
{
	g_autofree char *two = count > 1 ? g_strjoin(" ", words[0], words[1], NULL) : NULL;

	for (*used = MIN(count, 2); *used; --*used)
		for (const struct view *view = views; view->name; view++)
			if (g_str_equal(view->name, *used == 2 ? two : words[0]))
				return view;
	return NULL;
}

static int fail_no_command(const struct cli *cli, const char *word)
{
	static const char *const from_opensm[][2] = {
		{ "resweep", "sweep" },		{ "update_desc", "sweep" },
		{ "reroute", "rebalance" },	{ "loglevel", "log-level" },
		{ "querylid", "ports LID" },	{ "portstatus", "ports --problems" },
		{ "switchbalance", "balance" }, { "lidbalance", "balance" },
		{ "dump_conf", "config show" }, { "dump_portguid", "ports" },
		{ "perfmgr", "counters" },
	};
	g_autoptr(GString) near = g_string_new(NULL);
	struct guess guess = { word };

	for (size_t i = 0; i < G_N_ELEMENTS(from_opensm); i++)
		if (g_str_equal(word, from_opensm[i][0]))
			g_string_printf(near, "`%s`", from_opensm[i][1]);
	for (const struct view *view = near->len ? NULL : views; view && view->name; view++) {
		const char *space = strchr(view->name, ' ');

		if (view->summary && (!strncmp(view->name, word, MIN(strlen(word), 4)) ||
				      (space && g_str_equal(space + 1, word))))
			g_string_append_printf(near, "%s`%s`", near->len ? ", " : "", view->name);
		if (view->summary)
			guess_consider(&guess, view->name);
	}
	if (!near->len && guess.best)
		g_string_printf(near, "`%s`", guess.best);
	return cli_fail(cli, g_error_new(CLI_ERROR, EXIT_USAGE, "there is no command '%s'; try %s",
					 word, near->len ? near->str : "`ibsmctl help`"));
}

int run_line(struct cli *cli, int argc, char **argv)
{
	int used;
	const struct view *view = view_find(argv, argc, &used);

	if (!view)
		return fail_no_command(cli, argv[0]);

	/* Parsers reorder and drop words, so they get a copy of the list. */
	int count = argc - used + 1;
	g_autofree char **words = g_memdup2(argv + used - 1, (count + 1) * sizeof(*argv));

	words[0] = (char *)view->name;
	if (view->run)
		return view->run(cli, count, words);

	json_auto_t *request = parse_arguments(cli, view->synopsis, count, words);
	GError *error = NULL;
	int code = request ? view->show(cli, request, &error) : EXIT_USAGE;

	return error ? cli_fail(cli, error) : code;
}
