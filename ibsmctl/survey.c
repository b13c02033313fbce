/* The `survey` command: writes the daemon's result to a file, and sums it up. */
#include <stdio.h>

#include "views.h"

static const char default_file[] = "ibsmd-survey.json";

static void print_summary(const struct cli *cli, const json_t *facts, const char *file)
{
	struct table *table = table_new(cli, "FACT\tVERDICT\t>AGREE\t>DISAGREE\tREASON");

	for (size_t i = 0; i < json_array_size(facts); i++) {
		const json_t *fact = json_array_get(facts, i);

		table_text(table, TONE_PLAIN, text_at(fact, "fact"));
		table_text(table, number_at(fact, "disagree") ? TONE_BAD : TONE_PLAIN,
			   text_at(fact, "verdict"));
		table_cell(table, TONE_PLAIN, "%lld", number_at(fact, "agree"));
		table_cell(table, TONE_PLAIN, "%lld", number_at(fact, "disagree"));
		table_text(table, TONE_DIM, text_at(fact, "reason"));
	}
	table_print(table);
	print_toned(cli, TONE_PLAIN, "\nwrote %s, which has no names, GUIDs or keys\n", file);
}

int show_survey(struct cli *cli, json_t *request, GError **error)
{
	g_autofree char *path =
		g_strdup(json_string_value(json_object_get(request, "output")) ?: default_file);

	json_object_del(request, "output");

	json_auto_t *survey = daemon_call(cli, request, NULL, NULL, error);
	g_autofree char *json = survey ? json_dumps(survey, JSON_INDENT(2)) : NULL;
	g_autofree char *text = g_strconcat(json, "\n", NULL);
	g_autofree char *shown = g_filename_display_name(path);

	if (!survey || !write_text(path, text, error) || !strcmp(path, "-"))
		return EXIT_FINE;
	if (cli->json)
		cli_print_json(json_incref(survey));
	else
		print_summary(cli, json_object_get(survey, "facts"), shown);
	return EXIT_FINE;
}
