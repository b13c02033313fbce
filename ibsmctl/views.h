/* The commands of ibsmctl: one table, from which parsing, help and completion all follow. */
#pragma once

#include "daemon.h"
#include "table.h"

/*
 * Carries out the request that a command line stood for, and returns an enum exit_code, unless it
 * sets the error. It never exits: the interactive mode runs many.
 */
typedef int view_fn(struct cli *cli, json_t *request, GError **error);

/* For a command with words of its own. argv[0] is its name, and argv[argc] is NULL. */
typedef int command_fn(struct cli *cli, int argc, char **argv);

struct view {
	const char *name; /* one word or two; the daemon's command has '-' between them */
	/* Words of arguments.c's table, with brackets around what is optional. */
	const char *synopsis;
	const char *summary;
	view_fn *show;
	command_fn *run;     /* instead of `show`, for a command that parses its own line */
	const char *section; /* in the help, from this one on */
};

/* The last has no name. */
extern const struct view views[];

/* The view that the first words name, and how many of them do. */
const struct view *view_find(char *const *words, int count, int *used);
/* Runs a command line that has no global options; argv[0] is the command. */
int run_line(struct cli *cli, int argc, char **argv);

/* listings.c: the commands that answer with rows. */
view_fn show_listing;
/* Prints the rows as a table, and returns the result, with their number as "count". */
json_t *print_listing(struct cli *cli, json_t *request, GError **error);

/* replies.c */
/* Prints the result, as JSON if that is wanted, and returns it. */
json_t *print_result(struct cli *cli, json_t *request,
		     void (*print)(const struct cli *cli, const json_t *result), GError **error);
view_fn show_message, show_reload, show_path, show_events, show_config;
view_fn show_partition_change, show_partition_check, show_partition_export;
command_fn convert_command;

/* each.c: show_message(), show_listing() and show_path(), for each node of a list. */
view_fn show_each_message, show_each_listing, show_each_path;

/* Each in a file of its name. */
view_fn show_status, show_doctor, show_top, show_changes, show_metrics;
view_fn show_audit, show_survey;
view_fn show_backup, show_restore;
command_fn help_command, complete_command;
/* plan/plan.c and report/commands.c */
view_fn show_plan, show_topology, show_report;
/* Writes in place, so that the path may be a pipe or a device; "-" is standard output. */
bool write_text(const char *path, const char *text, GError **error);

/*
 * doctor.c: the doctor's result, its rows worst first, with the cabling compared against a
 * saved ibnetdiscover file: this one or, if NULL, the one that the daemon's config names.
 */
json_t *ask_doctor(struct cli *cli, const char *saved_path, GError **error);

/* shell.c */
int run_shell(struct cli *cli);
/* complete.c: what may follow `words` and starts with `prefix`. */
GPtrArray *completions(struct cli *cli, char *const *words, int count, const char *prefix);
