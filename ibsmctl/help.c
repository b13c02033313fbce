/* The `help` command, written from the table of views. */
#include <stdio.h>
#include <string.h>

#include "arguments.h"
#include "views.h"

enum { NAME_COLUMNS = 30 };

static void print_overview(const struct cli *cli)
{
	puts("Usage: ibsmctl [--json] [-S SOCKET] [--color WHEN] [COMMAND]\n"
	     "Looks at and steers a running ibsmd. With no command, it is interactive.");
	for (const struct view *view = views; view->summary; view++) {
		const char *options = strstr(view->synopsis, "[-");
		int length = (int)(options ? (size_t)(options - view->synopsis) :
					     strlen(view->synopsis));

		if (view->section)
			print_toned(cli, TONE_BOLD, "\n%s\n", view->section);
		printf("  %s ", view->name);
		print_toned(cli, TONE_DIM, "%-*.*s", NAME_COLUMNS - (int)strlen(view->name), length,
			    view->synopsis);
		printf(" %s\n", view->summary);
	}
	puts("\nA NODE is a name, a GUID or a LID. `ibsmctl help COMMAND` lists a command's options.");
}

static void print_command(const struct cli *cli, const struct view *view)
{
	g_auto(GStrv) words = synopsis_words(view->synopsis);
	struct table *table = table_new(cli, "\t");

	print_toned(cli, TONE_BOLD, "ibsmctl %s", view->name);
	printf("%s%s\n  %c%s.\n", *view->synopsis ? " " : "", view->synopsis,
	       g_ascii_toupper(*view->summary), view->summary + 1);
	for (unsigned i = 0; words[i]; i += 1 + takes_value(words, i)) {
		const struct argument *argument = argument_find(words[i]);

		if (!argument)
			continue;
		if (argument->letter)
			table_cell(table, TONE_PLAIN, "    -%c, %s", argument->letter, words[i]);
		else
			table_cell(table, TONE_PLAIN, "    %s", words[i]);
		table_text(table, TONE_DIM, argument->help);
	}
	table_print(table);
}

static bool is_about(const struct view *view, const char *topic)
{
	size_t length = strcspn(topic, " ");

	return !*topic ||
	       (!strncmp(view->name, topic, length) && strcspn(view->name, " ") == length);
}

int help_command(struct cli *cli, int argc, char **argv)
{
	const char *topic = argc > 1 ? argv[1] : "";
	json_t *list = json_array();
	unsigned found = 0;

	for (const struct view *view = views; view->summary; view++) {
		if (!is_about(view, topic))
			continue;
		if (cli->json)
			json_array_append_new(list, json_pack("{ss ss ss}", "command", view->name,
							      "arguments", view->synopsis,
							      "summary", view->summary));
		else if (*topic)
			print_command(cli, view);
		found++;
	}
	if (found && cli->json)
		cli_print_json(json_incref(list));
	else if (!*topic)
		print_overview(cli);
	json_decref(list);
	return found ? EXIT_FINE :
		       cli_fail(cli,
				g_error_new(CLI_ERROR, EXIT_USAGE,
					    "there is no command '%s'; try `ibsmctl help`", topic));
}
