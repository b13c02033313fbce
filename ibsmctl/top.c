/* The `top` command: two tables, which a terminal is shown anew until Ctrl-C. */
#include <stdio.h>
#include <unistd.h>

#include "console/common/words.h"
#include "monitor/usage.h"
#include "views.h"

enum { REFRESH_S = 2 };

#define PPM_IN_PERCENT 1e4
#define CLEAR_SCREEN "\033[H\033[J"

static void share_cell(struct table *table, const json_t *row, const char *key, bool is_bad)
{
	double percent = (double)number_at(row, key) / PPM_IN_PERCENT;

	table_cell(table, is_bad && percent >= 100 * CONGESTED_SHARE ? TONE_WARN : TONE_PLAIN,
		   "%.*f%%", percent > 0 && percent < 10 ? 2 : 0, percent);
}

static void add_row(struct table *table, const json_t *row)
{
	int64_t age_ms = g_get_real_time() / 1000 - number_at(row, "read_ms");

	table_text(table, TONE_PLAIN, text_at(row, "node"));
	table_cell(table, TONE_PLAIN, "%lld", number_at(row, "port"));
	table_text(table, TONE_PLAIN, *text_at(row, "peer") ? text_at(row, "peer") : "-");
	table_cell(table, TONE_PLAIN, "%.1f", (double)number_at(row, "sent_mbps") / 1000);
	share_cell(table, row, "sent_ppm", false);
	share_cell(table, row, "waited_ppm", true);
	share_cell(table, row, "worst_waited_ppm", true);
	table_text(table, TONE_DIM, span_text(number_at(row, "span_ms")).text);
	table_text(table, TONE_DIM,
		   !number_at(row, "read_ms") ? "-" :
		   age_ms < 1000	      ? "now" :
						span_text(age_ms).text);
}

static void print_list(const struct cli *cli, const json_t *rows, const char *list,
		       const char *title)
{
	struct table *table =
		table_new(cli, "NODE\t>PORT\tTO\t>Gb/s\t>SENT\t>WAITED\t>WORST\t>OVER\t>AGE");
	unsigned count = 0;

	for (size_t i = 0; i < json_array_size(rows); i++) {
		if (g_str_equal(text_at(json_array_get(rows, i), "list"), list)) {
			add_row(table, json_array_get(rows, i));
			count++;
		}
	}
	print_toned(cli, TONE_BOLD, "%s%s\n", title, count ? "" : ": none");
	table_print(table);
}

int show_top(struct cli *cli, json_t *request, GError **error)
{
	const json_t *top = json_object_get(request, "top");
	bool all = top && !json_integer_value(top);
	bool live = json_object_del(request, "once") && isatty(STDOUT_FILENO) && !all &&
		    !json_object_get(request, "since_ms");

	if (cli->json)
		return show_listing(cli, request, error);
	do {
		json_auto_t *result = daemon_ask(cli, request, error);
		const json_t *rows = json_object_get(result, "rows");

		if (!result)
			break;
		fputs(live ? CLEAR_SCREEN : "", stdout);
		print_list(cli, rows, all ? "" : "busy", all ? "All ports" : "Busiest ports");
		if (!all)
			print_list(cli, rows, "congested", "\nPorts that wait to send");
		if (*text_at(result, "message"))
			print_toned(cli, TONE_DIM, "Note: %s.\n", text_at(result, "message"));
		fflush(stdout);
	} while (live && !sleep(REFRESH_S) && !cli_interrupted);
	return EXIT_FINE;
}
