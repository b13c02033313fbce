/* The `changes` command: what is different now first, and then what has passed. */
#include <inttypes.h>
#include <stdio.h>

#include "console/common/words.h"
#include "views.h"

enum { SHOWN_OF_A_KIND = 10 };

static const struct section {
	const char *subject, *change, *title;
} sections[] = {
	{ NULL, "replaced", "Nodes that were replaced" },
	{ "switch", "gone", "Switches that are gone" },
	{ "switch", "new", "New switches, or back from before" },
	{ "cable", "down", "Cables that are down" },
	{ "cable", "new", "New cables, or back from before" },
	{ "switch", "back", "Switches that went and came back" },
	{ "cable", "back", "Cables that dropped and came back" },
	{ "switch", "came and went", "Switches that came and went" },
	{ "cable", "came and went", "Cables that came and went" },
	{ NULL, "", "Other events" },
};

static void print_section(const struct cli *cli, const struct section *section, const json_t *rows,
			  bool all)
{
	struct table *table = table_new(cli, "\t>\t");
	json_auto_t *counts = json_object();
	unsigned shown = 0, hidden = 0;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		const json_t *row = json_array_get(rows, i);
		const char *subject = text_at(row, "subject");

		if (!g_str_equal(text_at(row, "change"), section->change) ||
		    (section->subject && !g_str_equal(subject, section->subject)))
			continue;
		json_object_set_new(counts, subject, json_integer(number_at(counts, subject) + 1));
		if (number_at(counts, subject) > SHOWN_OF_A_KIND && !all) {
			hidden++;
			continue;
		}
		shown++;
		table_cell(table, TONE_DIM, "  %s", clock_text(number_at(row, "last_ms")).text);
		if (number_at(row, "count") < 2)
			table_text(table, TONE_DIM, "");
		else if (section->subject)
			table_text(table, TONE_DIM,
				   count_text(number_at(row, "count"), "time", "s").text);
		else /* the earlier ones may have said something else */
			table_cell(table, TONE_DIM, "last of %" PRId64,
				   (int64_t)number_at(row, "count"));
		table_text(table, tone_of(text_at(row, "severity")), text_at(row, "text"));
	}
	if (shown)
		print_toned(cli, TONE_BOLD, "%s\n", section->title);
	table_print(table);
	if (hidden)
		print_toned(cli, TONE_DIM, "  and %u more; add --all for them\n", hidden);
}

int show_changes(struct cli *cli, json_t *request, GError **error)
{
	bool all = !json_object_del(request, "all");

	if (cli->json)
		return show_listing(cli, request, error);

	json_auto_t *result = daemon_ask(cli, request, error);
	const json_t *rows = json_object_get(result, "rows");

	for (size_t i = 0; i < G_N_ELEMENTS(sections); i++)
		print_section(cli, &sections[i], rows, all);
	if (result && !json_array_size(rows))
		puts("Nothing has changed.");
	if (*text_at(result, "message"))
		print_toned(cli, TONE_DIM, "Note: %s.\n", text_at(result, "message"));
	return EXIT_FINE;
}
