/* The daemon's commands for one port or switch, given a host list or a server: once for each. */
#include <stdio.h>

#include "views.h"

enum { PATHS_MAX = 4096 };

/*
 * The nodes that an argument lists, as the rows of `expand`. If it lists no more than one, there is
 * one row with the argument itself, so that the command says what it always would.
 */
static json_t *expand(const struct cli *cli, const json_t *request, const char *key)
{
	json_auto_t *question =
		json_pack("{ss ss}", "command", "expand", "node", text_at(request, key));
	json_auto_t *result = daemon_ask(cli, question, NULL);
	json_t *rows = json_object_get(result, "rows");

	if (json_array_size(rows) > 1)
		return json_incref(rows);
	return json_pack("[{ss}]", "argument", text_at(request, key));
}

static void fill_in(json_t *request, const char *key, const json_t *nodes, size_t index)
{
	json_object_set(request, key, json_object_get(json_array_get(nodes, index), "argument"));
}

/* In JSON, several replies make an array. */
static int show_nth(struct cli *cli, json_t *request, view_fn *show, size_t nth, size_t count)
{
	GError *error = NULL;

	if (cli->json && count > 1)
		puts(nth ? "," : "[");

	int code = show(cli, request, &error);

	if (error)
		code = cli_fail(cli, error);
	if (cli->json && count > 1 && (nth + 1 == count || code > EXIT_UNHEALTHY))
		puts("]");
	return code;
}

static int show_each(struct cli *cli, json_t *request, view_fn *show)
{
	json_auto_t *nodes = expand(cli, request, "node");
	size_t count = json_array_size(nodes);
	int code = EXIT_FINE;

	if (count > 1 && flag_at(request, "dry_run") && !cli->json)
		print_toned(cli, TONE_DIM, "Each is judged alone, not with the others.\n");
	for (size_t i = 0; i < count && code == EXIT_FINE && !cli_interrupted; i++) {
		if (count > 1 && !cli->json)
			print_toned(cli, TONE_BOLD, "%s:%c",
				    text_at(json_array_get(nodes, i), "node"),
				    show == show_listing ? '\n' : ' ');
		fill_in(request, "node", nodes, i);
		code = show_nth(cli, request, show, i, count);
	}
	return code;
}

int show_each_message(struct cli *cli, json_t *request, GError **error)
{
	return show_each(cli, request, show_message);
}

int show_each_listing(struct cli *cli, json_t *request, GError **error)
{
	return show_each(cli, request, show_listing);
}

/* Two lists of one length pair off, as the rails of two servers do. Otherwise each meets all. */
int show_each_path(struct cli *cli, json_t *request, GError **error)
{
	json_auto_t *from = expand(cli, request, "from");
	json_auto_t *to = expand(cli, request, "to");
	size_t width = json_array_size(to);
	bool paired = json_array_size(from) == width;
	size_t count = paired ? width : json_array_size(from) * width;
	int worst = EXIT_FINE;

	if (count > PATHS_MAX)
		g_set_error(error, CLI_ERROR, EXIT_USAGE, "that is %zu paths, and %d is the most",
			    count, PATHS_MAX);
	for (size_t i = 0; i < count && !*error && worst <= EXIT_UNHEALTHY && !cli_interrupted;
	     i++) {
		fill_in(request, "from", from, paired ? i : i / width);
		fill_in(request, "to", to, i % width);

		int code = show_nth(cli, request, show_path, i, count);

		worst = MAX(worst, code);
	}
	return worst;
}
